"""The compiled path: texts to flat ids, and ids back to texts. Build it through `engine.start`."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from hf_tiktoken.engine.chunks import CHUNK_CHARACTERS, Chunk, Cutter, divide, in_parallel
from hf_tiktoken.engine.definition import AddedToken, Bpe, pack
from hf_tiktoken.engine.found import Found, margins_of
from hf_tiktoken.engine.kernels import from_ids, lookup, markers
from hf_tiktoken.engine.kernels.encode import SLACK, Rules, encode_chunk, new_buffers
from hf_tiktoken.engine.kernels.merge import build_merges
from hf_tiktoken.engine.kernels.split import build_splitter
from hf_tiktoken.lazy import lazy
from hf_tiktoken.pattern.automaton import compile_pattern
from hf_tiktoken.vocab.spelling import spell

MAX_UNBROKEN_BYTES = 2**28
BUFFER_BYTES = 5 * CHUNK_CHARACTERS
_ROW_END = bytes([markers.ROW_END])


class Workspace:
    """Everything that encoding writes to. One thread holds it at a time."""

    def __init__(self, caches: lookup.Caches) -> None:
        self.caches, self.buffers = caches, new_buffers(BUFFER_BYTES)


class Tables:
    """What depends only on the model and the pattern, and so outlives changes to the added tokens."""

    def __init__(self, bpe: Bpe, pattern: str) -> None:
        self.tokens, self.automaton = bpe.tokens, compile_pattern(pattern)
        content, starts = pack(bpe.tokens, SLACK)
        self.splitter = build_splitter(self.automaton, content, starts)
        merges = build_merges(bpe.byte_ids, bpe.merges)
        self.model, reachable = lookup.build_model(merges, content, starts, bpe.spelled, bpe.whole_first)
        self._new_caches = partial(lookup.seeded_caches, content, starts, reachable)
        self.idle: list[Workspace] = []

    def take_workspace(self) -> Workspace:
        try:
            return self.idle.pop()
        except IndexError:
            return Workspace(self._new_caches())


class Engine:
    def __init__(
        self, tables: Tables, added: Sequence[AddedToken] = (), add_prefix_space: bool = False
    ) -> None:
        self.tables, self._added, self._add_prefix_space = tables, added, add_prefix_space
        self._cutter = Cutter(tables.automaton, [token.content for token in added])
        self._rules: dict[frozenset[str] | None, Rules] = {}
        self._tokens = list(tables.tokens)
        self._tokens += [b""] * (max((token.id for token in added), default=0) + 1 - len(self._tokens))
        for token in added:
            self._tokens[token.id] = token.content.encode()

    def encode(self, texts: Sequence[str], allowed: frozenset[str] | None = None) -> Found:
        """Only the special tokens in `allowed` are matched; None allows them all."""
        chunks = divide(texts, self._cutter) or [Chunk([])]
        results = in_parallel(partial(self._encode_chunk, self._rules_for(allowed)), chunks)
        row_starts, total = [np.zeros(1, np.int64)], 0
        for chunk, (ids, _, row_ends) in zip(chunks, results, strict=True):
            if chunk.span is None or chunk.span.stop == len(chunk.texts[0]):
                row_starts.append(row_ends + total)
            total += len(ids)
        all_ids, flags = (np.concatenate([result[column] for result in results]) for column in (0, 1))
        starts = np.concatenate(row_starts)
        return Found(all_ids, starts, partial(self._compute, all_ids, flags, starts))

    def decode(self, ids: np.ndarray, row_starts: np.ndarray, skip_special_tokens: bool) -> list[str]:
        """`ids` are uint32. Unknown ones are dropped and broken characters replaced, as the backend does."""
        content, all_spans, plain_spans = self._decoding
        spans = plain_spans if skip_special_tokens else all_spans
        row_ends, size = np.zeros(len(row_starts), np.int64), 6 * len(ids)
        while True:
            text = np.empty(size + SLACK, np.uint8)
            room, size = size, from_ids.fill_bytes(ids, row_starts, spans, content, text, row_ends[1:])
            if size <= room:
                view = text.data
                return [
                    str(view[start:stop], "utf-8", "replace") for start, stop in pairwise(row_ends.tolist())
                ]

    def _rules_for(self, allowed: frozenset[str] | None) -> Rules:
        if (rules := self._rules.get(allowed)) is None:
            stages: tuple[dict[str, int], dict[str, int]] = ({}, {})
            for token in self._added:
                matched = allowed is None or not token.special or token.content in allowed
                stages[token.normalized][token.content] = token.id if matched else markers.SKIPPED
            first, second = (
                markers.build_trie(s if max(s.values(), default=-1) >= 0 else {}) for s in stages
            )
            rules = Rules((first, second), self._add_prefix_space, self.tables.splitter, self.tables.model)
            self._rules = {allowed: rules, **dict(list(self._rules.items())[:7])}
        return rules

    def _encode_chunk(self, rules: Rules, chunk: Chunk) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        texts = chunk.texts if chunk.span is None else [chunk.texts[0][chunk.span]]
        text = _ROW_END.join([*map(str.encode, texts), b""])
        if len(text) > MAX_UNBROKEN_BYTES:
            raise ValueError(
                f"A text runs for over {MAX_UNBROKEN_BYTES >> 20} MB without a break. Divide it."
            )
        workspace = self.tables.take_workspace()
        buffers = workspace.buffers if len(text) <= BUFFER_BYTES else new_buffers(len(text))
        buffers.text.data[: len(text)] = text
        continues = chunk.span is not None and chunk.span.start > 0
        count = encode_chunk(len(text), continues, rules, workspace.caches, buffers)
        ids, flags, row_ends = buffers.output
        result = ids[:count].copy(), flags[:count].copy(), row_ends[: len(texts)].astype(np.int64)
        self.tables.idle.append(workspace)
        return result

    def _compute(self, ids: np.ndarray, flags: np.ndarray, row_starts: np.ndarray, name: str) -> np.ndarray:
        if name == "offsets":
            offsets = np.empty((len(ids), 2), np.int32)
            from_ids.fill_offsets(ids, flags, row_starts, self._character_counts, offsets)
            return offsets
        if name == "word_ids":
            word_ids = np.empty(len(ids), np.int32)
            from_ids.fill_word_ids(flags, row_starts, word_ids)
            return word_ids
        return (self._spellings if name == "spellings" else self._margins).take(ids, axis=0)

    @lazy
    def _packed(self) -> tuple[np.ndarray, np.ndarray]:
        return pack(self._tokens, SLACK)

    @lazy
    def _character_counts(self) -> np.ndarray:
        return from_ids.character_counts(*self._packed)

    @lazy
    def _spellings(self) -> np.ndarray:
        spellings = np.array(list(map(spell, self._tokens)), object)
        for token in self._added:
            spellings[token.id] = token.content
        return spellings

    @lazy
    def _margins(self) -> np.ndarray:
        return margins_of(self._spellings.tolist())

    @lazy
    def _decoding(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """All bytes; each id's start and length in them; the same with special tokens empty."""
        content, starts = self._packed
        spans = np.stack([starts[:-1], np.diff(starts)], axis=1).astype(np.uint32)
        plain = spans.copy()
        plain[[token.id for token in self._added if token.special], 1] = 0
        return content, spans, plain
