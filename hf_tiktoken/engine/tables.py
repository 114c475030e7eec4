"""What the engine derives from a model of any kind. It never changes, and is kept in the disk cache."""

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import (
    DECLINED,
    ENDS_PART,
    FIRST_STAND_IN,
    GOLDEN,
    JUNCTION_BITS,
    MEMO_HEADER,
    SLACK,
    WALKS,
    WIDE,
    Joints,
    Memo,
    MergeSpace,
    Model,
    PairTable,
    Unknowns,
    unused,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.pattern.charsets import code_points
from hf_tiktoken.vocab.spelling import ALPHABET, spell

METASPACE = "▁"
NO_JOINTS = Joints(np.full(1, 0xFF, np.uint8), np.zeros(128 * 128, np.uint8))
"""For a model whose pieces cannot be cut into parts."""


class Alphabet(enum.Enum):
    """How the text that reaches a model stands to the way in which its vocabulary is written."""

    BYTES = enum.auto()
    """The vocabulary has a printable character for each byte."""
    CHARACTERS = enum.auto()
    SPACED = enum.auto()
    """As CHARACTERS, but a space in the text is "▁" in the vocabulary. No real space is left."""

    def holds(self, written: str) -> bool:
        return self is not Alphabet.SPACED or " " not in written

    def encode(self, text: str) -> bytes:
        """Characters as the kernels have them."""
        return (text.replace(METASPACE, " ") if self is Alphabet.SPACED else text).encode()

    def spell(self, token: bytes) -> str:
        """As the vocabulary writes it."""
        if self is Alphabet.BYTES:
            return spell(token)
        return token.decode().replace(" ", METASPACE) if self is Alphabet.SPACED else token.decode()


class ModelTables(NamedTuple):
    content: np.ndarray
    """The bytes of id `i` are `content[model.starts[i]:model.starts[i + 1]]`."""
    assigned: np.ndarray
    """Whether the model has each id."""
    from_ranks: int
    reachable: np.ndarray
    """The ids that the model gives for their own bytes. The cache of parts starts out with them."""
    model: Model


class Spellings(NamedTuple):
    """A vocabulary in order of id, as the kernels have it: id `i` is `content[starts[i]:starts[i + 1]]`."""

    content: np.ndarray
    starts: np.ndarray
    assigned: np.ndarray
    usable: np.ndarray
    """The ids, in order, of the tokens that are written in the alphabet. Text can never give the others."""

    @classmethod
    def of(
        cls, content: np.ndarray, starts: np.ndarray, ids: np.ndarray, alphabet: Alphabet | None
    ) -> "Spellings":
        """From tokens as the vocabulary writes them, or with no alphabet from their bytes, and their ids."""
        if ids.max(initial=0) >= FIRST_STAND_IN:
            raise NotCovered(f"it has an id of {FIRST_STAND_IN:,} or more")
        uses, is_usable = np.bincount(ids, minlength=1), np.diff(starts) > 0
        if uses.max() > 1:
            raise NotCovered("its model gives two tokens one id")
        if alphabet in (Alphabet.BYTES, Alphabet.SPACED):
            content, starts, is_usable = (_unspelled if alphabet is Alphabet.BYTES else _spaced)(
                content, starts
            )
        lengths, sources = np.zeros((2, len(uses)), np.int64)
        lengths[ids], sources[ids] = np.diff(starts), starts[:-1]
        new_starts = starts_of(lengths)
        places = (sources - new_starts[:-1]).repeat(lengths) + np.arange(new_starts[-1])
        return cls(
            np.pad(content[places], (0, SLACK)),
            new_starts,
            uses > 0,
            np.sort(ids[is_usable]).astype(np.int32),
        )

    def as_model(self, kind: int) -> Model:
        """With the members that every kind has. The others are unused."""
        widths = np.append(np.diff(self.starts).clip(max=WIDE), 1).astype(np.uint8)
        return unused(Model)._replace(
            kind=kind, starts=self.starts, widths=widths, unreachable=new_memo(0, 0, 0), joints=NO_JOINTS
        )

    def characters(self) -> tuple[np.ndarray, np.ndarray]:
        """The same as code points, and where each token starts among them."""
        text = self.content[: self.starts[-1]]
        return code_points(text.tobytes().decode()).astype(np.int64), starts_of(text & 0xC0 != 0x80)[
            self.starts
        ]


def _lacking(is_unwanted: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which tokens have bytes, but none of these."""
    lacking = np.diff(starts) > 0
    lacking[starts.searchsorted(np.flatnonzero(is_unwanted), "right") - 1] = False
    return lacking


def _unspelled(content: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bytes that tokens spell, and which tokens do. One with other characters stands for its UTF-8."""
    text, following = content[: starts[-1]], content[1 : starts[-1] + 1]
    is_first = text & 0xC0 != 0x80
    # The alphabet's characters take one byte or two, and any other gets a number past them.
    points = np.where(text < 0x80, text, (text & 0x3F).astype(np.uint16) << 6 | following & 0x3F)
    byte_of = np.full(2**12, -1, np.int16)
    byte_of[list(map(ord, ALPHABET))] = np.arange(256)
    spelled, lengths = byte_of[points], np.diff(starts)
    is_spelled = _lacking(is_first & (spelled < 0), starts)
    in_spelled = is_spelled.repeat(lengths)
    kept = is_first | ~in_spelled
    return np.where(in_spelled, spelled, text)[kept].astype(np.uint8), starts_of(kept)[starts], is_spelled


def _spaced(content: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tokens with a space for each "▁", and which of them had no real space."""
    text = content[: starts[-1]].tobytes()
    is_usable = _lacking(content[: starts[-1]] == ord(" "), starts)
    # The two spare bytes of each "▁" become one that UTF-8 never uses, and are then left out.
    marked = np.frombuffer(text.replace(METASPACE.encode(), b" \xff\xff"), np.uint8)
    return marked[marked != 0xFF], starts_of(marked != 0xFF)[starts], is_usable


def joint_bits(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The places in `Joints.spanned` of these pairs of code points."""
    return (before << 21 | after).astype(np.uint64) * np.uint64(GOLDEN) >> 40 & 2**JUNCTION_BITS - 1


def find_joints(tokens: Spellings) -> Joints:
    """The *junction invariant*: a model that joins neighbours into tokens never joins two that stand side by
    side in no token. So the text before and after them can be encoded apart.
    """
    (points, starts), is_usable = tokens.characters(), np.zeros(len(tokens.assigned), bool)
    is_usable[tokens.usable] = True
    follows = np.concatenate([is_usable.repeat(np.diff(starts)), [False]])
    follows[starts] = False
    before, after = points[np.flatnonzero(follows) - 1], points[follows[:-1]]
    spanned, ascii_ends = np.zeros(2**JUNCTION_BITS, bool), np.full(128 * 128, ENDS_PART, np.uint8)
    spanned[joint_bits(before, after)] = True
    ascii_ends[(before << 7 | after)[before | after < 128]] = 0
    return Joints(np.packbits(spanned, bitorder="little"), ascii_ends)


def unknowns_of(
    unknown_id: int, fuses: bool, id_of: Callable[[str], int] | None, alphabet: Alphabet
) -> Unknowns:
    """`id_of` finds tokens if the model falls back on bytes."""
    byte_ids = np.array([id_of(f"<0x{byte:02X}>") for byte in range(256)] if id_of else [], np.int32)
    if id_of and alphabet is Alphabet.SPACED:
        byte_ids[ord(" ")] = DECLINED  # it would need the three of "▁"
    return Unknowns(unknown_id, fuses, byte_ids)


def pack(tokens: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """All the tokens' bytes in one array, and where each starts."""
    content = np.frombuffer(b"".join([*tokens, bytes(SLACK)]), np.uint8)
    return content, starts_of(np.fromiter(map(len, tokens), np.int64, len(tokens)))


def build_pairs(left: np.ndarray, right: np.ndarray, values: np.ndarray) -> PairTable:
    """The table that maps `left[i], right[i]` to `values[i]`. The pairs must differ."""
    left, right, values = (column.astype(np.uint64) for column in (left, right, values))
    entries, buckets = (left << 21 | right) << 22 | values, np.empty(len(left), np.int64)
    size = len(entries) * 9 // 8 + 8
    while True:
        table = PairTable(np.zeros(size // 5, np.uint16), np.full(size, ~np.uint64(0)))
        kernels().find_buckets(table, entries, buckets)
        # The largest buckets are the hardest to place, so they go first.
        order = np.argsort(buckets - (np.bincount(buckets)[buckets] << 32))
        if kernels().fill_pairs(table, entries[order], buckets[order]):
            return table
        size += size // 4


def new_memo(n_entries: int, n_bytes: int, n_ids: int) -> Memo:
    """Has room for entries that hold this much in all."""
    slots = np.zeros(2 ** (2 * n_entries + 1).bit_length(), np.uint64)
    return Memo(slots, np.zeros(MEMO_HEADER + 4 * n_entries + n_bytes // 4 + n_ids + 1, np.int32))


def new_merge_space(n_bytes: int) -> MergeSpace:
    """Scratch space for giving a part of this size to the model."""
    tree, links = np.empty(4 * n_bytes + 32, np.int64), np.empty(2 * n_bytes + 2, np.int32)
    return MergeSpace(tree, links, np.empty(n_bytes + 1), np.empty(3 * WALKS, np.uint64))
