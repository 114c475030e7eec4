"""The compiled path from texts to tokens: it prepares the kernels' rules for a Spec, and runs them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.engine import chunks
from hf_tiktoken.engine.added import AddedTokenFinder
from hf_tiktoken.engine.chunks import NO_OFFSETS, TextChunk, copy_of, encode_in_parallel
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.cutting import CutSearch, KeepsCuts, first_cut
from hf_tiktoken.engine.decoding import ByteDecoder, Decoder, TokenTable, is_byte_level
from hf_tiktoken.engine.fallback import Fallback
from hf_tiktoken.engine.kernels import structures as kernel
from hf_tiktoken.engine.kernels.structures import DECLINED, Output, Rules, Workspace, unused
from hf_tiktoken.engine.library import ASCII_HEADER, NO_LIBRARY, SHARED, find_library, kernels, pack
from hf_tiktoken.engine.passes import NeighbourSplit, PatternSplit, packed_row
from hf_tiktoken.engine.pipeline import pipeline_of
from hf_tiktoken.engine.tables import Alphabet, joint_bits
from hf_tiktoken.engine.texts import Texts, as_strings, locate
from hf_tiktoken.engine.tokens import Allowed, ShortCall, Tokens, margins_of
from hf_tiktoken.engine.workspaces import BUFFER_BYTES, LoadedModel, load_model, new_buffers
from hf_tiktoken.vocab.spec import Spec

MAX_UNBROKEN_BYTES, MAX_BUFFER_BYTES = 2**28, 2**30
MAX_RULE_SETS = 8
Kept = TypeVar("Kept")
_WINDOW_OVERLAP = 32
"""No cut can be proved near the ends of a window, so the next one covers them."""
_MOST_BYTES = np.array([1, 2, 3, 0, 4])
"""The UTF-8 bytes that a character can take, by the width of its text."""
_BYTES_OF_TEXT = [*range(0xC0), *range(0xC2, 0xF5)]


class _PackedRules(NamedTuple):
    memory: np.ndarray
    rules: Rules
    passes: object
    """This and `rules` keep alive the arrays that `memory` points to."""


def _packed(structure: tuple) -> np.ndarray:
    pack(structure, memory := np.empty(kernel.n_words(type(structure)), np.int64))
    return memory


class Engine:
    """The compiled `EncodingPath`. Raises NotCovered for a Spec that it cannot run exactly.

    The few texts that the kernels decline go to `fallback`.
    """

    def __init__(self, spec: Spec, fallback: Fallback) -> None:
        if find_library() is None:
            raise NotCovered(NO_LIBRARY)
        self._spec, self._fallback, self._pipeline = spec, fallback, pipeline_of(spec)
        self._loaded = load_model(spec.model, self._pipeline.alphabet)
        self._model, self._is_of_bytes = self._loaded.tables.model, self._pipeline.alphabet is Alphabet.BYTES
        self._finder = AddedTokenFinder(spec.added_tokens, self._loaded.tables, self._pipeline)
        self._lacks_bytes = self._is_of_bytes and DECLINED in self._model.merges.byte_ids[_BYTES_OF_TEXT]
        self._rules: dict[Allowed, _PackedRules] = {}

    @lazy
    def _table(self) -> TokenTable:
        return TokenTable(self._loaded.tables, self._spec.added_tokens, self._pipeline.alphabet)

    @lazy
    def decoder(self) -> Decoder:
        if self._is_of_bytes:
            return ByteDecoder(self._table, None if is_byte_level(self._spec) else self._fallback)
        self._fallback.spelling_of = self._table.spelling_of
        return self._fallback

    @property
    def n_ids(self) -> int:
        return self._table.n_ids

    @property
    def unknown_id(self) -> int | None:
        if self._is_of_bytes:
            return self._fallback.unknown_id if self._lacks_bytes else None
        return None if self._model.unknowns.id == DECLINED else self._model.unknowns.id

    def _rules_for(self, allowed: Allowed) -> _PackedRules:
        rules = self._rules.get(allowed)
        if rules is None:
            pipeline, splitter, tries = self._pipeline, self._pipeline.splitter, self._finder.tries(allowed)
            early, late = ([packed_row(trie)] if trie else [] for trie in tries)
            rows = [step.row for step in pipeline.passes]
            normalizing = [*early, *rows[: pipeline.n_normalizing], *late]
            rows = normalizing + rows[pipeline.n_normalizing :]
            unpacked = Rules(
                np.array(rows) if rows else unused(Rules).passes,
                len(normalizing),
                pipeline.needs_origins,
                splitter.tables.rules if isinstance(splitter, PatternSplit) else unused(Rules).split,
                splitter.as_splitter if isinstance(splitter, NeighbourSplit) else unused(Rules).neighbours,
                self._model,
            )
            rules = _PackedRules(_packed(unpacked), unpacked, (pipeline, tries))
            self._rules = {allowed: rules, **dict(list(self._rules.items())[: MAX_RULE_SETS - 1])}
        return rules

    def short_call(self, allowed: Allowed, gives: int) -> ShortCall:
        rules = self._rules_for(allowed)
        job = kernel.ShortJob(ASCII_HEADER, SHARED, rules.memory, self._loaded.workspaces[0], gives)
        return partial(kernels().encode_short, _packed(job), (job, rules))

    def encode(self, texts: Texts, allowed: Allowed, offsets: bool) -> Tokens:
        table, total = locate(texts)
        if total < 0:
            table, total = locate(texts := as_strings(texts))
        # Offsets follow from the ids of a byte-level model, unless the text was changed on its way there.
        moves_text = self._pipeline.moves_text
        job = _ChunkEncoder(self._loaded, self._rules_for(allowed), texts)
        job.traces = offsets and (moves_text or bool(self._spec.normalizer))
        output = self._run(job, table, total)
        strips = self._finder.strips and bool((output.flags >= kernel.STRIPS_LEFT).any())
        tokens = Tokens(output.ids, output.row_starts, partial(self._compute, output))
        declined = []
        if job.was_declined:
            declined = tokens.rows_with(is_declined := output.ids == DECLINED)
            output.ids[is_declined] = 0  # so that tables by id can be read until these rows are replaced
        if job.traces:
            tokens.offsets = output.offsets
        elif moves_text or job.was_normalized or strips:
            tokens = tokens.replacing(offsets=lambda: self._run(job.tracing(), table, total).offsets)
        if strips or self._oddly_spelled:
            tokens = self._with_odd_spellings(tokens, output.flags, texts, allowed, declined)
        if not declined:
            return tokens
        strings = as_strings(texts)
        return tokens.with_rows(declined, self._fallback.encode([strings[row] for row in declined], allowed))

    def _run(self, job: "_ChunkEncoder", table: np.ndarray, total: int) -> Output:
        if total + len(table) <= chunks.CHUNK_CHARACTERS:
            return job.encode(TextChunk(table), copy_of, fits=True)
        return encode_in_parallel(job.encode, chunks.divide(table, self._steps), 2 * total, job.traces)

    def _compute(self, output: Output, name: str) -> np.ndarray:
        ids, flags, _, row_starts = output
        if name == "offsets":
            offsets = np.empty((len(ids), 2), np.int32)
            kernels().fill_offsets(ids, flags, row_starts, self._table.character_counts, offsets)
            return offsets
        if name == "word_ids":
            word_ids = np.empty(len(ids), np.int32)
            kernels().fill_word_ids(flags, row_starts, word_ids)
            return word_ids
        return getattr(self._table, name).take(ids)

    @lazy
    def _oddly_spelled(self) -> list[int]:
        """The ids whose spelling is the normalized text that they were found in, and not the vocabulary's."""
        return self._finder.respelled_ids + [self._model.unknowns.id] * (self._model.kind == kernel.UNIGRAM)

    def _with_odd_spellings(
        self, tokens: Tokens, flags: np.ndarray, texts: Texts, allowed: Allowed, declined: list[int]
    ) -> Tokens:
        """Besides those ids, an added token is spelled with the white space that it takes in."""
        fallback, odd_ids, is_verbatim = self._fallback, self._oddly_spelled, not self._spec.normalizer

        def spellings() -> np.ndarray:
            is_odd = (flags >= kernel.STRIPS_LEFT) | np.isin(tokens.ids, odd_ids)
            if not is_odd.any():
                return tokens.spellings
            strings = as_strings(texts)
            if is_verbatim and not odd_ids:
                places, column = np.flatnonzero(is_odd), tokens.spellings.copy()
                rows = (tokens.row_starts.searchsorted(places, "right") - 1).tolist()
                spans = zip(rows, tokens.offsets[places].tolist(), strict=True)
                column[places] = [strings[row][start:stop] for row, (start, stop) in spans]
                return column
            rows = sorted(set(tokens.rows_with(is_odd)).difference(declined))
            return tokens.with_rows(rows, fallback.encode([strings[row] for row in rows], allowed)).spellings

        def margins() -> np.ndarray:
            column, is_odd = tokens.margins.copy(), (spelled := spellings()) != tokens.spellings
            column[is_odd] = margins_of(spelled[is_odd].tolist())
            return column

        return tokens.replacing(spellings=spellings, margins=margins)

    def find_cut(self, text: str, start: int) -> int | None:
        for first in range(start, len(text), chunks.SEARCH_CHARACTERS - _WINDOW_OVERLAP):
            if cut := first_cut(text[first : first + chunks.SEARCH_CHARACTERS], self._steps, alone=True):
                return first + cut[0]
        return None

    @lazy
    def _steps(self) -> list[KeepsCuts]:
        """All that the kernels do to a text, in order."""
        passes, middle = self._pipeline.passes, self._pipeline.n_normalizing
        early, late = ([stage] if stage.tokens else [] for stage in self._finder.stages)
        last = _LastStep(self._pipeline.splitter, self._model)
        return [*early, *passes[:middle], *late, *passes[middle:], last]


class _LastStep:
    """The splitter together with the model, which may allow cuts inside a piece."""

    def __init__(self, splitter: PatternSplit | NeighbourSplit, model: kernel.Model) -> None:
        self._splitter, self._spanned = splitter, model.joints.spanned
        self._cuts_pieces = _is_local(model)

    def narrow(self, search: CutSearch) -> None:
        if isinstance(self._splitter, PatternSplit):
            self._splitter.narrow(search)
            return search.require(False)
        ends_piece, is_free = self._splitter.ends_piece(search), np.zeros_like(search.is_safe)
        if self._cuts_pieces:
            bits = joint_bits(search.points[:-1], search.points[1:])
            is_free = (self._spanned[bits >> 3] >> (bits & 7) & 1 == 0) & ~search.may_be_marked
        search.require(ends_piece | is_free)
        search.ends_piece |= ends_piece


def _is_local(model: kernel.Model) -> bool:
    """Whether the tokens on one side of a junction that no token spans never depend on the other side.

    Unigram rounds its sums, a whole piece may be looked up, and unknown characters may be fused or dropped.
    """
    unknowns = model.unknowns
    if (
        model.kind != kernel.BPE
        or model.unreachable.records[kernel.ENTRIES]
        or not len(model.merges.character_ids)
    ):
        return False
    if not len(unknowns.byte_ids):
        return unknowns.id != DECLINED and not unknowns.fuses
    is_lost = (unknowns.byte_ids == DECLINED) & (model.merges.byte_ids >= kernel.FIRST_STAND_IN)
    return not is_lost[_BYTES_OF_TEXT].any()


class _ChunkEncoder:
    """Encodes the chunks of one call, on any thread."""

    traces = was_normalized = was_declined = False

    def __init__(self, loaded: LoadedModel, rules: _PackedRules, texts: Texts) -> None:
        # Chunks only point to the texts, and after Ctrl-C a thread may outlive its call.
        self._loaded, self._rules, self._texts = loaded, rules, texts

    def tracing(self) -> "_ChunkEncoder":
        """One for the same call that also traces offsets."""
        other = _ChunkEncoder(self._loaded, self._rules, self._texts)
        other.traces = True
        return other

    def encode(self, chunk: TextChunk, keep: Callable[[Output], Kept], fits: bool = False) -> Kept:
        """`keep` must copy what it wants of the output, whose arrays are used again for the next chunk."""
        return self._loaded.in_a_workspace(partial(self._encode, chunk, keep, fits))

    def _encode(
        self, chunk: TextChunk, keep: Callable[[Output], Kept], fits: bool, workspace: Workspace
    ) -> Kept:
        table, first, joins_word, _ = chunk
        size = 0 if fits else int(table[:, kernel.LENGTH] @ _MOST_BYTES[table[:, kernel.WIDTH]]) + len(table)
        room, count = max(size + size // 4, BUFFER_BYTES), kernel.NO_ROOM
        while count == kernel.NO_ROOM:
            if size > MAX_UNBROKEN_BYTES or room > MAX_BUFFER_BYTES:
                raise ValueError(
                    f"A text runs for over {MAX_UNBROKEN_BYTES >> 20} MB without a break. Divide it."
                )
            if room > BUFFER_BYTES:
                workspace = workspace._replace(
                    buffers=new_buffers(room, self.traces or bool(self._rules.rules.needs_origins))
                )
            count = kernels().encode_chunk(
                table, first, joins_word, self.traces, self._rules.memory, workspace
            )
            room *= 3
        if count == kernel.HAS_SURROGATE:
            raise UnicodeEncodeError("utf-8", "\ud800", 0, 1, "surrogates not allowed")
        was_normalized, was_declined = workspace.buffers.happened.tolist()
        if was_normalized:  # only ever set, since other threads may be setting it too
            self.was_normalized = True
        if was_declined:
            self.was_declined = True
        ids, flags, offsets, row_starts = workspace.buffers.output
        offsets = offsets[:count] if self.traces else NO_OFFSETS
        return keep(Output(ids[:count], flags[:count], offsets, row_starts[: len(table) + 1]))
