"""From token ids to documents, in memory that grows neither with the input nor with one document."""

import codecs
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support import texts as batching
from hf_tiktoken.corpus.rows import find_markers
from hf_tiktoken.engine import Encoder, Markers

_NO_IDS: NDArray[np.int32] = np.zeros(0, np.int32)


class IdBlock(NamedTuple):
    """The next ids of an input. Its first row may have begun earlier, and its last may go on."""

    ids: NDArray[np.integer]
    row_ends: NDArray[np.int64]
    place: str
    """How a message starts to name a row, such as "ids.txt, line"."""
    first: int
    """The number of the first row."""
    has_rows: bool = True
    """If False, `place` and `first` are those of tokens."""

    def place_of(self, index: int) -> str:
        """Where `ids[index]` is in the input."""
        before = np.searchsorted(self.row_ends, index, "right") if self.has_rows else index
        return f"{self.place} {self.first + before}"


class Decoded(NamedTuple):
    """Each of `endings` ends a document, and `beginning` is the next part of one that goes on."""

    endings: list[str]
    beginning: str


def decode_documents(
    encoder: Encoder, blocks: Iterable[IdBlock], markers: Markers, *, packed: bool
) -> Iterator[Decoded]:
    """The documents without their markers. If they are `packed`, EOS ends each, and otherwise a row does.

    Raises ValueError, naming the place, for an id that the tokenizer does not have.
    """
    decoder = _DocumentDecoder(encoder, markers)
    for block, ends in _with_ends_at_eos(blocks, markers) if packed else ((b, b.row_ends) for b in blocks):
        for start, stop, ends_inside in _slices(len(block.ids), ends):
            try:
                decoded = decoder.feed(block.ids[start:stop], ends_inside)
            except ValueError:
                index = start + _first_unknown(encoder, block.ids[start:stop])
                name = encoder.spec.name or "The tokenizer"
                raise ValueError(
                    f"{block.place_of(index)}: {name} has no token with id {block.ids[index]}."
                ) from None
            yield decoded
    if decoder.is_in_document:
        yield decoder.feed(_NO_IDS, np.zeros(1, np.int64))


def _with_ends_at_eos(
    blocks: Iterable[IdBlock], markers: Markers
) -> Iterator[tuple[IdBlock, NDArray[np.int64]]]:
    """Each block, with the places in it where packed documents end."""
    eos, document_start = markers.after[-1], 0
    for block in blocks:
        ends = np.flatnonzero(block.ids == eos) + 1
        if markers.before == [eos]:
            # One token is both BOS and EOS. It is BOS wherever a document starts with it.
            true_ends = []
            for end in ends.tolist():
                if end - 1 != document_start:
                    true_ends.append(document_start := end)
            ends, document_start = np.array(true_ends, np.int64), document_start - len(block.ids)
        yield block, ends


def _slices(n_ids: int, ends: NDArray[np.int64]) -> Iterator[tuple[int, int, NDArray[np.int64]]]:
    """Stretches of the ids that are small enough to decode at once, each with the ends that lie in it."""
    size = batching.BATCH_CHARACTERS // 8
    for start in range(0, max(n_ids, 1), size):
        inside, ends = np.split(ends, [np.searchsorted(ends, start + size, "right")])
        yield start, start + size, inside - start


class _DocumentDecoder:
    """Holds back what the next ids may change: a possible marker, and the bytes of half a character."""

    def __init__(self, encoder: Encoder, markers: Markers) -> None:
        self._encoder, self._before, self._after = encoder, *markers
        self._held, self._has_begun = _NO_IDS, False
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")

    @property
    def is_in_document(self) -> bool:
        return self._has_begun or len(self._held) > 0

    def feed(self, new_ids: NDArray[np.integer], ends: NDArray[np.int64]) -> Decoded:
        _check_range(self._encoder, new_ids)
        ids = np.concatenate([self._held, new_ids], dtype=np.int32, casting="unsafe")
        edges = np.concatenate([[0], ends + len(self._held), [len(ids)]])
        has_before, _ = find_markers(ids, edges, self._before, ())
        has_before[0] &= not self._has_begun
        starts = edges[:-1] + len(self._before) * has_before
        _, has_after = find_markers(ids, edges, (), self._after)
        stops = np.maximum(edges[1:] - len(self._after) * has_after, starts)

        # The last document has not ended. Only byte-level tokens can be decoded without their neighbours.
        is_long = edges[-1] - edges[-2] > len(self._before) + len(self._after)
        if is_long and self._encoder.is_byte_level:
            stops[-1] = len(ids) - len(self._after)
        else:
            starts[-1] = stops[-1] = edges[-2]
        self._has_begun = bool(stops[-1] > starts[-1]) or (self._has_begun and not len(ends))
        self._held = ids[stops[-1] :]

        # Decode the markers as rows of their own, between the documents, and then keep every other row.
        row_starts = np.concatenate([[0], np.column_stack([starts, stops]).ravel(), [len(ids)]])
        if not self._encoder.is_byte_level:
            return Decoded(self._encoder.decode(ids, row_starts)[1:-2:2], "")
        array, byte_starts = self._encoder.decode_bytes(ids, row_starts)
        content, cuts = array.tobytes(), byte_starts.tolist()
        *ended, last = (content[start:stop] for start, stop in zip(cuts[1:-1:2], cuts[2::2], strict=True))
        endings = [self._utf8.decode(part, final=True) for part in ended[:1]]
        endings += [part.decode("utf-8", "replace") for part in ended[1:]]
        return Decoded(endings, self._utf8.decode(last))


def _check_range(encoder: Encoder, ids: NDArray[np.integer]) -> None:
    if len(ids) and not 0 <= int(ids.min()) <= int(ids.max()) < encoder.n_ids:
        raise ValueError("an id is out of range")


def _first_unknown(encoder: Encoder, ids: NDArray[np.integer]) -> int:
    """The index of the first id that is out of range or in a gap of the vocabulary, found by halving."""
    low, high = 0, len(ids)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _DocumentDecoder(encoder, Markers([], [])).feed(ids[low:middle], np.zeros(0, np.int64))
            low = middle
        except ValueError:
            high = middle
    return low
