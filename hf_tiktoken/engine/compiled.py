"""The compiled path from texts to tokens: it prepares the kernels' rules for a Spec, and runs them."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.engine import chunks, rewriting
from hf_tiktoken.engine.added import AddedTokenFinder, stripped_spellings
from hf_tiktoken.engine.chunks import Cutter, TextChunk
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.decoding import ByteDecoder, Decoder, is_byte_level
from hf_tiktoken.engine.fallback import Fallback
from hf_tiktoken.engine.kernels import structures as kernel
from hf_tiktoken.engine.kernels.structures import Output, Rules
from hf_tiktoken.engine.library import ASCII_HEADER, NO_LIBRARY, SHARED, find_library, kernels
from hf_tiktoken.engine.parallel import copy_of, encode_in_parallel
from hf_tiktoken.engine.patterns import pattern_tables, read_steps
from hf_tiktoken.engine.texts import Texts, as_strings, locate
from hf_tiktoken.engine.token_table import TokenTable
from hf_tiktoken.engine.tokens import Allowed, Tokens, margins_of
from hf_tiktoken.engine.workspaces import BUFFER_BYTES, load_model, new_buffers
from hf_tiktoken.vocab.spec import Spec

MAX_UNBROKEN_BYTES = 2**28
MAX_RULE_SETS = 8
_CUT_MARGIN = 4
"""A cut keeps this far from unseen text, since NFC joins up to three characters that are not marks."""
_MOST_BYTES = np.array([1, 2, 3, 0, 4])
"""The UTF-8 bytes that a character can take, by the width of its text."""
_BYTES_OF_TEXT = [*range(0xC0), *range(0xC2, 0xF5)]


class Engine:
    """The compiled `EncodingPath`. Raises NotCovered for a Spec that it cannot run exactly."""

    def __init__(self, spec: Spec, fallback: Fallback) -> None:
        self._spec, self._fallback = spec, fallback
        self.nfc = [step["type"] for step in spec.normalizer] == ["NFC"]
        steps, self.add_prefix_space = read_steps(spec.pre_tokenizer)
        if spec.normalizer and not self.nfc:
            raise NotCovered("it has a normalizer other than NFC")
        if find_library() is None:
            raise NotCovered(NO_LIBRARY)
        self._patterns, self._model = pattern_tables(steps), load_model(spec.model)
        tables, self._added = self._model.tables, spec.added_tokens
        self._finder = AddedTokenFinder(self._added, tables, self.nfc)
        self.lacks_bytes = kernel.MISSING_BYTE in tables.model.merges.byte_ids[_BYTES_OF_TEXT]
        """If so, a text that holds such a byte gets the id MISSING_BYTE, and no right result."""
        self._rules: dict[Allowed, Rules] = {}

    @lazy
    def table(self) -> TokenTable:
        return TokenTable(self._model.tables, self._added)

    @lazy
    def decoder(self) -> Decoder:
        return ByteDecoder(self.table, None if is_byte_level(self._spec) else self._fallback)

    @property
    def n_ids(self) -> int:
        return self.table.n_ids

    @property
    def unknown_id(self) -> int | None:
        return self._fallback.unknown_id if self.lacks_bytes else None

    def find_cut(self, text: str, start: int) -> int | None:
        for first in range(start, len(text), chunks.SEARCH_CHARACTERS - 2 * _CUT_MARGIN):
            window = rewriting.repaired_in_place(text[first : first + chunks.SEARCH_CHARACTERS])
            # NFC changes which characters are neighbours, so only the stretches that it leaves alone count.
            for skipped, stretch in rewriting.normal_stretches(window) if self.nfc else [(0, window)]:
                if place := next(_proved_cuts(self, stretch), None):
                    return first + skipped + place
        return None

    @lazy
    def cutter(self) -> Cutter:
        return Cutter(self._patterns, self._added, self.add_prefix_space)

    def short_call(self, allowed: Allowed, only_count: bool) -> Callable[[str], Any]:
        """From one string to a list of its ids, or their number. It gives None for what it cannot do."""
        arguments = ASCII_HEADER, SHARED, self._rules_for(allowed), self._model.workspaces[0], only_count
        call, is_nfc = partial(kernels().encode_short, *arguments), rewriting.is_nfc
        return (lambda text: call(text) if type(text) is str and is_nfc(text) else None) if self.nfc else call

    def encode(self, texts: Texts, allowed: Allowed, offsets: bool) -> Tokens:
        if not (self.nfc or self.lacks_bytes):
            return self._encode(texts, allowed)
        return self._encode_around_odd_rows(as_strings(texts), allowed)

    def _encode_around_odd_rows(self, texts: list[str], allowed: Allowed) -> Tokens:
        """For a tokenizer that applies NFC or lacks some bytes.

        Rows are normalized for the engine. The few that it cannot encode exactly go to the fallback.
        """
        changes, normal, declined = {}, texts.copy(), set()
        if self.nfc and not all(map(rewriting.is_nfc, texts)):
            changes = {
                row: rewriting.nfc_changes(t) for row, t in enumerate(texts) if not rewriting.is_nfc(t)
            }
            for row, of_row in changes.items():
                normal[row] = rewriting.with_changes(texts[row], of_row)
            declined = {row for row, of_row in changes.items() if any(map(self._may_disturb_token, of_row))}
        while True:
            for row in declined:
                normal[row] = ""
                changes.pop(row, None)
            tokens = self._encode(normal, allowed)
            if not (self.lacks_bytes and tokens.ids.max(initial=0) == kernel.MISSING_BYTE):
                break
            declined.update(tokens.rows_with(tokens.ids == kernel.MISSING_BYTE))
        if changes:
            tokens = rewriting.before_nfc(tokens, texts, changes)
        rows = sorted(declined)
        return (
            tokens.with_rows(rows, self._fallback.encode([texts[r] for r in rows], allowed))
            if rows
            else tokens
        )

    @lazy
    def _may_disturb_token(self) -> Callable[[rewriting.Change], bool]:
        return rewriting.disturbance_test(
            [token for token in self._spec.added_tokens if not token.normalized]
        )

    def _encode(self, texts: Texts, allowed: Allowed) -> Tokens:
        """Raises UnicodeEncodeError if a text holds a surrogate."""
        table, total = locate(texts)
        if total < 0:
            table, total = locate(texts := as_strings(texts))
        rules = self._rules_for(allowed)
        if total + len(table) <= chunks.CHUNK_CHARACTERS:
            output = self._encode_chunk(rules, TextChunk(table), copy_of, fits=True)
        else:
            # After Ctrl-C a thread may outlive this call, so what it runs must keep the texts alive.
            encode = partial(self._encode_chunk, rules, owner=texts)
            output = encode_in_parallel(encode, chunks.divide(table, self.cutter), 2 * total)
        tokens = Tokens(output.ids, output.row_starts, partial(self._compute, output))
        if self._finder.strips and (output.flags >= kernel.STRIPS_LEFT).any():
            return _with_stripped_spaces(tokens, output.flags, texts)
        return tokens

    def _rules_for(self, allowed: Allowed) -> Rules:
        rules = self._rules.get(allowed)
        if rules is None:
            added, model = self._finder.rules(allowed), self._model.tables.model
            rules = Rules(added, self.add_prefix_space, self._patterns.rules, model)
            self._rules = {allowed: rules, **dict(list(self._rules.items())[: MAX_RULE_SETS - 1])}
        return rules

    def _encode_chunk(
        self,
        rules: Rules,
        chunk: TextChunk,
        keep: Callable[[Output], Any],
        fits: bool = False,
        owner: object = None,
    ) -> Any:
        """`keep` must copy what it wants of the output, whose arrays are used again for the next chunk."""
        table = chunk.table
        size = 0 if fits else int(table[:, kernel.LENGTH] @ _MOST_BYTES[table[:, kernel.WIDTH]]) + len(table)
        if size > MAX_UNBROKEN_BYTES:
            raise ValueError(
                f"A text runs for over {MAX_UNBROKEN_BYTES >> 20} MB without a break. Divide it."
            )

        def work(workspace: kernel.Workspace) -> Any:
            roomy = workspace if size <= BUFFER_BYTES else workspace._replace(buffers=new_buffers(size))
            count = kernels().encode_chunk(table, chunk.continues, rules, roomy)
            if count == kernel.HAS_SURROGATE:
                raise UnicodeEncodeError("utf-8", "\ud800", 0, 1, "surrogates not allowed")
            ids, flags, row_starts = roomy.buffers.output
            return keep(Output(ids[:count], flags[:count], row_starts[: len(table) + 1]))

        return self._model.in_a_workspace(work)

    def _compute(self, output: Output, name: str) -> np.ndarray:
        if name == "offsets":
            offsets = np.empty((len(output.ids), 2), np.int32)
            kernels().fill_offsets(*output, self.table.character_counts, offsets)
            return offsets
        if name == "word_ids":
            word_ids = np.empty(len(output.ids), np.int32)
            kernels().fill_word_ids(output.flags, output.row_starts, word_ids)
            return word_ids
        return getattr(self.table, name).take(output.ids)


def _with_stripped_spaces(tokens: Tokens, flags: np.ndarray, texts: Texts) -> Tokens:
    """An added token with lstrip or rstrip also covers the white space beside it, and is spelled with it."""
    places = np.flatnonzero(flags >= kernel.STRIPS_LEFT)

    def spellings() -> np.ndarray:
        rows = (tokens.row_starts.searchsorted(places, "right") - 1).tolist()
        facts = (column[places].tolist() for column in (tokens.offsets[:, 0], flags, tokens.spellings))
        by_row = groupby(zip(rows, zip(*facts, strict=True), strict=True), lambda entry: entry[0])
        strings, column = as_strings(texts), tokens.spellings.copy()
        column[places] = [
            spelling
            for row, entries in by_row
            for spelling in stripped_spellings(strings[row], [token for _, token in entries])
        ]
        return column

    def offsets() -> np.ndarray:
        gained = np.zeros(len(tokens.ids) + 1, np.int32)
        pairs = zip(result.spellings[places], tokens.spellings[places], strict=True)
        gained[places + 1] = [len(whole) - len(content) for whole, content in pairs]
        shifts = gained.cumsum(dtype=np.int32)
        in_earlier_rows = shifts[tokens.row_starts[:-1]].repeat(np.diff(tokens.row_starts))
        return tokens.offsets + np.stack(
            [shifts[:-1] - in_earlier_rows, shifts[1:] - in_earlier_rows], axis=1
        )

    def margins() -> np.ndarray:
        column = tokens.margins.copy()
        column[places] = margins_of(result.spellings[places].tolist())
        return column

    result = tokens.replacing(spellings=spellings, offsets=offsets, margins=margins)
    return result


def _proved_cuts(engine: Engine, text: str) -> Iterator[int]:
    """The places where `text`, which NFC does not change, can be cut whatever comes before or after it."""
    for place in engine.cutter.places(text):
        if (
            _CUT_MARGIN <= place <= len(text) - _CUT_MARGIN
            and "\ufffd" not in text[place - 1 : place + 1]  # it may stand for half of a surrogate pair
            and not (engine.add_prefix_space and text[place] != " ")
            and not (engine.nfc and any(map(unicodedata.combining, text[place - 1 : place + 2])))
        ):
            yield place
