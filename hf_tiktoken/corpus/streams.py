"""Documents to ids and back, a batch at a time, in memory that does not grow with the input."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from hf_tiktoken.corpus.packing import Markers, added_by, pack_stream, surround
from hf_tiktoken.corpus.records import in_batches
from hf_tiktoken.plain import PlainEncoder, open_encoder
from hf_tiktoken.tokens import FlatTokens


class Codec:
    """With `eos`, documents get the tokens that training needs around them; without, the text's alone."""

    def __init__(self, source: str, *, eos: bool, expected_bytes: int = 0) -> None:
        self._encoder = open_encoder(source, expected_bytes)
        self._markers = _markers_of(self._encoder) if eos else Markers([], [])

    def encode(
        self, documents: Iterable[str], *, offsets: bool, block_size: int | None
    ) -> Iterator[FlatTokens]:
        batches = (
            surround(self._encoder.encode_plain(texts, offsets=offsets), self._markers)
            for texts in in_batches(documents)
        )
        return pack_stream(batches, block_size) if block_size else batches

    def decode(self, rows: Iterable[tuple[str, list[int]]]) -> Iterator[str]:
        """The documents in `(place, ids)` rows. With `eos`, that token ends a document and a row does not."""
        after = self._markers.after
        pieces: list[bytes] = []
        for place, ids in rows:
            try:
                row = self._encoder.token_bytes(ids)
            except (ValueError, LookupError, OverflowError) as error:
                raise ValueError(f"{place}: {error}") from None
            if not after:
                yield _text(row)
                continue
            start = 0
            for _ in range(ids.count(after[-1])):
                stop = ids.index(after[-1], start) + 1
                yield self._unmarked(pieces + row[start:stop])
                pieces, start = [], stop
            pieces += row[start:]
        if pieces:
            yield self._unmarked(pieces)

    def _unmarked(self, pieces: list[bytes]) -> str:
        before, after = map(self._encoder.token_bytes, self._markers)
        start = len(before) if pieces[: len(before)] == before else 0
        return _text(pieces[start : -len(after) if pieces[-len(after) :] == after else None])


def as_lines(tokens: FlatTokens) -> str:
    """A line of space-separated ids for each row."""
    ids = tokens.ids
    return "".join(
        [
            " ".join(map(str, ids[start:stop].tolist())) + "\n"
            for start, stop in pairwise(tokens.row_starts.tolist())
        ]
    )


def _markers_of(encoder: Any) -> Markers:
    if not isinstance(encoder, PlainEncoder):
        return added_by(encoder, eos=True)
    vocabulary = encoder.vocabulary
    if "eos_token" not in vocabulary.roles:
        raise ValueError(f"{vocabulary.name} has no end-of-sequence token to put between documents.")
    ids = {role: vocabulary.special_tokens[name] for role, name in vocabulary.roles.items()}
    return Markers([ids["bos_token"]] if vocabulary.add_bos else [], [ids["eos_token"]])


def _text(pieces: list[bytes]) -> str:
    return b"".join(pieces).decode("utf-8", "replace")
