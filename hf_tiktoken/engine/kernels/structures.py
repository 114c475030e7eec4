"""The arrays and constants that Python and the kernels share. Arguments are checked against these types.

A *piece* is a match of the split pattern; merges never cross its edges. A *junction* is the place between two
characters. A *part* is a piece, or a stretch of one between junctions that no token spans, so it can be
merged by itself. A *marker* is a byte that UTF-8 never uses, put into the text to stand for something else.
"""

from typing import Annotated, NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
# The number is that of the dimensions.
U8Table = Annotated[U8, 2]
U16Table = Annotated[U16, 2]
U32Table = Annotated[U32, 2]
I32Table = Annotated[I32, 2]
I64Table = Annotated[I64, 2]
I64Cube = Annotated[I64, 3]
Object = NewType("Object", int)
"""Any Python object. A kernel sees its address."""

SLACK = 96
"""Kernels read and write whole words and vectors, so every buffer has this many spare items at its end."""

# Markers.
ROW_END = 0xFF
ADDED_TOKEN = 0xFE
"""Followed by four continuation bytes, which hold 24 bits: the id, then its STRIPS flags."""
PREFIX_SPACE = 0xFD
"""Followed by a space that the caller's text does not have."""
BOUNDARY = 0xFC
"""Where an earlier split step has cut the text."""
ADDED_TOKEN_WIDTH = 5

# The flags of a token that was found.
STARTS_WORD, HAS_PREFIX_SPACE, STRIPS_LEFT, STRIPS_RIGHT = 1, 2, 4, 8

ID_BITS = 21
FLAGS_SHIFT = 24
MISSING_BYTE = 2**ID_BITS - 1
"""The id that stands in for a byte that the vocabulary lacks."""

# Each text is a row of three numbers: where its characters are, how many there are, and the bytes in each.
ADDRESS, LENGTH, WIDTH = range(3)
UTF8 = 0
"""The width of a text that is ASCII or UTF-8. Its length is in bytes."""
HAS_SURROGATE = -1


ABSENT = 2**22 - 1


class PairTable(NamedTuple):
    """A fixed hash table from a pair of numbers to a third, or to ABSENT."""

    pilots: U16
    entries: U64
    """Left (21 bits), right (21 bits) and value (22 bits). All ones is an empty entry."""


class Trie(NamedTuple):
    """Finds added tokens. Node 0 is the root, and edge `i` leads to node `i + 1`."""

    openers: Bools
    """Whether a token may start with these two bytes, of which the first is the lower."""
    lowest_opener: int
    highest_opener: int
    edges: PairTable
    tokens: I32
    """For each node, NO_TOKEN, or the id of the token that ends there plus its flags."""


NO_TOKEN = -1
LSTRIP, RSTRIP, SINGLE_WORD, AS_TEXT = (1 << ID_BITS + bit for bit in range(4))
SPACE_CHARACTER, WORD_CHARACTER = 1, 2


class AddedTokenRules(NamedTuple):
    before_normalizing: Trie
    after_normalizing: Trie
    character_kinds: U8
    """SPACE_CHARACTER, WORD_CHARACTER or 0 for each code point. Empty unless a token's flags need it."""


START, END = 0, 0
"""An automaton's first state, and the class of the end of the text, as in `pattern.automaton`."""
# A byte for each action, so that shifts can gather the actions of eight characters in one word.
CUT, ACCEPT, RESCAN = 1, 1 << 8, 1 << 16


class Matchers(NamedTuple):
    """A row for each split step, to find one match of its pattern."""

    classes: U8Table
    moves: U16Table
    """[128 * state + class] is twice (the next state + 1), plus 1 if a match ends before this character."""
    may_be_unmatched: Bools
    """For each class of the last step. Empty if that pattern matches all text."""


class Scanner(NamedTuple):
    """The last split step as an automaton that never stops: START stands for "a piece has just ended"."""

    successors: U16
    """[128 * state + class] is the next state."""
    actions: U32
    n_pair_columns: int
    pair_columns: U16
    """The same automaton taking two ASCII characters a move, which halves the chain of dependent loads."""
    pair_successors: U32
    """[n_pair_columns * state + column] is the next state, times n_pair_columns."""
    pair_actions: U32


# The ways in which the families' patterns differ on ASCII.
(
    LIKE_GPT2,
    LIKE_CL100K,
    CONTRACTION_IS_PIECE,
    CONTRACTION_ENDS_WORD,
    CUTS_BEFORE_CAPITALS,
    SINGLE_DIGITS,
    SLASH_FOLLOWS_LINE_END,
) = (1 << bit for bit in range(7))


class SplitRules(NamedTuple):
    matchers: Matchers
    scanner: Scanner
    ascii_traits: int
    """Those of the last step's pattern; 0 if it is no family's."""


JUNCTION_BITS = 21


class Junctions(NamedTuple):
    spanned: U8
    """A bit for the hash of the bytes around each junction that a token spans. A false hit loses a cut."""
    fragments: U16
    """For the two bytes at a junction, a bit for each (bytes before, bytes after) where a token stops."""


class Merges(NamedTuple):
    byte_ids: I32
    byte_pair_ranks: I32
    """The first round's ranks, in a table small enough to stay close to the processor."""
    ranks: PairTable
    """From two ids to the rank of their merge."""
    merged_ids: I32
    """By rank. Empty if ids are in order of rank, as tiktoken's are: then they serve as the ranks."""


ENTRIES, USED, MEMO_HEADER = 0, 1, 2


class Memo(NamedTuple):
    """A bounded hash table from bytes of any length to their ids."""

    slots: U64
    """The high half of a hash, then where the record starts; 0 if empty. At most half are in use."""
    records: I32
    """After [ENTRIES] and [USED], records of: byte count, id count, the bytes in words of eight, the ids."""


class Model(NamedTuple):
    merges: Merges
    junctions: Junctions
    unreachable: Memo
    """The tokens that no merge reaches. Only a whole piece can become one."""


class Rules(NamedTuple):
    added: AddedTokenRules
    add_prefix_space: int
    split: SplitRules
    model: Model


CACHE_ENTRY_WORDS = 4
BLOCK_PARTS, BLOCK_MISSES, PREFETCHED = 8192, 384, 128
"""A block of parts ends at about either of the first two numbers. Its cache entries are fetched in groups."""
REPEAT_BITS = 12
LANES = 32


class Lanes(NamedTuple):
    """A row of LANES places for each short part that is being merged."""

    ids: I32
    ranks: I32
    """The rank of merging a place's token with the next, then the place. So the least is the merge to do."""
    live: U64
    """For each row, a bit for each place that still holds a token."""
    rows: I32
    """The rows that are not finished."""
    best: I32
    lookups: U64
    """For each of those rows, two look-ups under way: the key, its slot, and the place for the rank."""


class Block(NamedTuple):
    """Scratch space for looking up a block of parts."""

    keys: U64
    """For each part that is being fetched: its key in two words, and its bucket."""
    hits: I32
    """The ids of the parts that were in the cache."""
    misses: I64
    """For each other part: its number in the high half, and how many of `hits` come before it."""
    hashes: U64
    counts: I32
    sources: I32
    """The row of the lanes that has each miss's ids: its own, or that of an earlier one with its bytes."""
    by_hash: I32
    """The latest miss to be merged whose hash starts with these REPEAT_BITS bits."""
    merged: I32
    """The misses that need merging."""
    lanes: Lanes


class Caches(NamedTuple):
    short: U64
    """Parts of up to 15 bytes and 4 ids."""
    long: Memo
    block: Block


MERGE_WINDOW = 4096


class MergeSpace(NamedTuple):
    tree: I64
    links: I32


class Output(NamedTuple):
    ids: I32
    flags: U8
    row_starts: I64


class Buffers(NamedTuple):
    text: U8
    spare_text: U8
    parts: U32
    space: MergeSpace
    output: Output


class Workspace(NamedTuple):
    """Everything that encoding writes to. One call at a time holds it, with its ticket in `holder[0]`."""

    holder: I64
    caches: Caches
    buffers: Buffers


SHARED_INTS, SHARED_STARTS, SHARED_WIDTHS = 2**18, 4096, 16
SHORT_TEXT = 2**14
"""The most characters that are encoded in one call from a string to a list."""


class SharedObjects(NamedTuple):
    """The addresses of the ints and (start, end) tuples that lists share; 0 until one is first needed."""

    ints: I64
    spans: I64


class TokenBytes(NamedTuple):
    content: U8
    spans: U32Table
    """For each id, where its bytes start in `content` and how many there are."""


# Each string of a JSON text is a row of four numbers: where it starts in the text, where it ends among the
# strings that were read, how many brackets are open around it, and the whole number that it is the key of.
PLACE, STOP, DEPTH, NUMBER = range(4)
NO_NUMBER, NO_KEY = -1, -2
