"""The arrays and constants that Python and the kernels share. Arguments are checked against these types.

A *piece* is what the pre-tokenizer cuts out of a text; no token crosses its edges. A *junction* is the place
between two characters. A *part* is a piece, or a stretch of one between junctions that no token spans, so it
can be encoded by itself. A *marker* is a byte that UTF-8 never uses, put into the text to stand for something
else. The *origin* of a byte is the place, in the caller's text, of the character that it comes from.
"""

import functools
import typing
from typing import Annotated, Any, NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
U8 = NDArray[np.uint8]
U16 = NDArray[np.uint16]
U32 = NDArray[np.uint32]
U64 = NDArray[np.uint64]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
F64 = NDArray[np.float64]
# The number is that of the dimensions.
U32Table = Annotated[U32, 2]
I32Table = Annotated[I32, 2]
I64Table = Annotated[I64, 2]
I64Cube = Annotated[I64, 3]
Object = NewType("Object", int)
"""Any Python object. A kernel sees its address."""


@functools.cache
def annotations_of(owner: Any) -> dict[str, Any]:
    return typing.get_type_hints(owner, include_extras=True)


def array_form(annotation: Any) -> tuple[np.dtype, int]:
    """The type of an array's items, and the number of its dimensions."""
    array, ndim = (
        typing.get_args(annotation) if typing.get_origin(annotation) is Annotated else (annotation, 1)
    )
    # NumPy has spelled NDArray[x] both as ndarray[shape, dtype[x]] and as an alias with the one argument.
    scalar = typing.get_args(array)[-1]
    return np.dtype((typing.get_args(scalar) or [scalar])[0]), ndim


@functools.cache
def n_words(annotation: Any) -> int:
    """The size of a value of this type inside a kernel, in words of eight bytes."""
    if hasattr(annotation, "_fields"):
        return sum(map(n_words, annotations_of(annotation).values()))
    return 1 if annotation in (int, Object) else 5 + 2 * array_form(annotation)[1]


@functools.cache
def unused(annotation: Any) -> Any:
    """A value of this type that is all zeros and empty arrays, for what a tokenizer has no use for."""
    if hasattr(annotation, "_fields"):
        return annotation._make(map(unused, annotations_of(annotation).values()))
    return (
        0
        if annotation in (int, Object)
        else np.zeros((0,) * array_form(annotation)[1], array_form(annotation)[0])
    )


GOLDEN = 0x9E3779B97F4A7C15
"""An odd multiplier that spreads keys evenly over a hash table."""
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
ID_MASK = DECLINED = 2**ID_BITS - 1
"""The id for text that the kernels cannot encode exactly. Its whole row goes to the fallback."""
FIRST_STAND_IN = 2**ID_BITS - 512
"""In a model of characters, this plus a byte stands for that byte of an unknown one."""

# Each text is a row of three numbers: where its characters are, how many there are, and the bytes in each.
ADDRESS, LENGTH, WIDTH = range(3)
UTF8 = 0
"""The width of a text that is ASCII or UTF-8. Its length is in bytes."""

# What a step returns in place of a size. With RAISED, a Python exception is on its way.
UNCHANGED, HAS_SURROGATE, NO_ROOM, RAISED = 0, -1, -2, -3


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
    ranges: U8
    """As in a CharacterMap, for the characters that can start a token."""
    edges: PairTable
    onward: U16
    """For each node, the byte that leads from it to the next node, or 256. That is most edges."""
    tokens: I32
    """For each node, NO_TOKEN, or the id of the token that ends there plus its flags."""
    character_kinds: U8
    """SPACE_CHARACTER, WORD_CHARACTER or 0 for each code point. Empty unless a token's flags need it."""


NO_TOKEN = -1
LSTRIP, RSTRIP, SINGLE_WORD, AS_TEXT = (1 << ID_BITS + bit for bit in range(4))
SPACE_CHARACTER, WORD_CHARACTER = 1, 2


# The fields of a character's entry, by their lowest bit. The first eight bits are the size of its output.
LEAD, TRAIL, HOOKS_LEFT, HOOKS_RIGHT, OUTPUT = 16, 24, 32, 36, 40
CHANGES = 1 << 8
MAX_CLUSTER_BYTES, MAX_ANSWER = 256, 4096


class CharacterMap(NamedTuple):
    """A normalizer as a table.

    Two neighbours are in one cluster if the first has a hook on its right that the second has on its left.
    They may act on each other if the second has a LEAD, and that is at most the TRAIL of the first. So a
    LEAD of 1 always does.
    """

    pages: U16
    """For each 256 code points, which 256 of the entries are theirs."""
    entries: I64
    outputs: U8
    ranges: U8
    """Four ranges of bytes, as first and last. A character that changes or has a LEAD starts in one."""
    serial: int
    """Tells this table's answers from those of others."""
    ask: Object
    """From the bytes of a cluster to int32s: for each byte of its normal form, that byte plus 256 times the
    place in the cluster that it comes from. Or else DECLINED alone."""


class Stripping(NamedTuple):
    classes: U8
    left: int
    right: int


START, END = 0, 0
"""An automaton's first state, and the class of the end of the text, as in `pattern.automaton`."""
# A byte for each action, so that shifts can gather the actions of eight characters in one word.
CUT, ACCEPT, RESCAN = 1, 1 << 8, 1 << 16


class Matcher(NamedTuple):
    """Finds one match of a pattern."""

    classes: U8
    moves: U16
    """[128 * state + class] is twice (the next state + 1), plus 1 if a match ends before this character."""
    may_be_unmatched: Bools
    """For each class. Empty if the pattern matches all text."""


class Matching(NamedTuple):
    matcher: Matcher
    ranges: U8
    """As in a CharacterMap, for the characters that can start a match."""
    replacement: U8
    n_bytes: int
    """Those of the replacement; -1 to cut the text around each match in place of replacing it."""


# What happens on coming to a character. ENDS_PART starts a new part of the same piece. DROPS is highest.
CUTS, ADDS_PREFIX, ENDS_PART, DROPS = 1, 2, 4, 8
CONTINUED = 127
"""The class of what lies before a chunk that starts in the middle of a text."""


class Separation(NamedTuple):
    classes: U8
    actions: U8
    """[128 * the class before + the class]."""
    insertions: I64
    """By CUTS and ADDS_PREFIX, what goes before the character: the number of bytes, then up to six."""
    only_first: int
    """Whether only the start of a text gets the prefix, and not the start of each piece."""
    only_after_markers: int
    """Whether nothing happens anywhere else."""


PASSES = Trie, CharacterMap, Stripping, Matching, Separation


class NeighbourRules(NamedTuple):
    classes: U8
    actions: U8
    ascii_actions: U8
    """[128 * the character before + the character]."""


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
    matcher: Matcher
    scanner: Scanner
    ascii_traits: int
    """Those of the pattern; 0 if it is no family's."""


JUNCTION_BITS = 21


class Junctions(NamedTuple):
    """Where a piece can be cut into parts, for a model of bytes."""

    spanned: U8
    """A bit for the hash of the bytes around each junction that a token spans. A false hit loses a cut."""
    fragments: U16
    """For the two bytes at a junction, a bit for each (bytes before, bytes after) where a token stops."""


class Joints(NamedTuple):
    """The same for a model of characters."""

    spanned: U8
    """A bit for the hash of each two characters that are neighbours in some token."""
    ascii_ends: U8
    """[128 * the character before + the character] is ENDS_PART if they are not."""


class Merges(NamedTuple):
    byte_ids: I32
    character_ids: I32
    """By code point, or DECLINED, which is also the last item. Empty for a model of bytes."""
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


HAS_CHILDREN = 1 << ID_BITS


class Subwords(NamedTuple):
    """The tokens of a WordPiece or Unigram model."""

    trie: PairTable
    """From a node and a code point to a node, plus HAS_CHILDREN. A node below the root is a token's id."""
    root: int
    continuation: int
    """WordPiece: the node of the prefix, such as "##", that marks a token which goes on with a word."""
    prefix_bytes: int
    max_characters: int
    """WordPiece: those of a word. Unigram: those of a token."""
    scores: F64
    """Unigram: by id. Then the gap that makes a close call, and an unknown character's score."""


class Unknowns(NamedTuple):
    """What becomes of text that a model of characters has no token for."""

    id: int
    """That of the unknown token; DECLINED if there is none."""
    fuses: int
    """Whether a run of unknown characters counts as one."""
    byte_ids: I32
    """The tokens such as <0x0A>, if they take the place of the unknown token."""


BPE, WORDPIECE, UNIGRAM = range(3)
WIDE = 255


class Model(NamedTuple):
    kind: int
    starts: I64
    """Id `i` is spelled with `starts[i + 1] - starts[i]` bytes."""
    widths: U8
    """The bytes of text that each id covers, or WIDE for as many as spell it. The last is a stand-in's."""
    merges: Merges
    junctions: Junctions
    unreachable: Memo
    """The tokens that no merge reaches. Only a whole piece can become one."""
    joints: Joints
    subwords: Subwords
    unknowns: Unknowns


class Rules(NamedTuple):
    passes: I64Table
    """A row for each pass of step 1: the place of its type in PASSES, then the pass, packed."""
    n_normalizing: int
    """How many of the passes come before the pre-tokenizer."""
    needs_origins: int
    """Whether even the ids depend on them."""
    split: SplitRules
    neighbours: NeighbourRules
    """They take the place of `split`, unless they are empty."""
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
    """For each look-up that is under way: the key, its slot, and the place for the rank."""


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
WALKS = 512
"""How many walks down a trie go side by side. It is a power of two, and a block has no more misses."""


class MergeSpace(NamedTuple):
    tree: I64
    links: I32
    scores: F64
    walks: U64


class Output(NamedTuple):
    ids: I32
    flags: U8
    offsets: I32Table
    """Filled only when they are traced."""
    row_starts: I64


class TextBuffer(NamedTuple):
    content: U8
    origins: I32
    """One for each byte; empty where they are not followed."""


WAS_NORMALIZED, WAS_DECLINED = range(2)


class Buffers(NamedTuple):
    text: TextBuffer
    spare_text: TextBuffer
    happened: Bools
    """Whether a normalizer may have changed the last chunk, and whether any of it was declined."""
    parts: U32
    space: MergeSpace
    output: Output


class Clusters(NamedTuple):
    answers: Memo
    answer: I32


class Workspace(NamedTuple):
    """Everything that encoding writes to. One call at a time holds it, with its ticket in `holder[0]`."""

    holder: I64
    caches: Caches
    clusters: Clusters
    buffers: Buffers


SHARED_INTS, SHARED_STARTS, SHARED_WIDTHS = 2**18, 4096, 16
SHORT_TEXT = 2**14
"""The most characters that are encoded in one call from a string to a list."""


class SharedObjects(NamedTuple):
    """The addresses of the ints and (start, end) tuples that lists share; 0 until one is first needed."""

    ints: I64
    spans: I64


GIVES_IDS, GIVES_COUNT, GIVES_OFFSETS_TOO = range(3)


class ShortJob(NamedTuple):
    """All that a short call needs but its text."""

    ascii_header: int
    shared: SharedObjects
    rules: I64
    """Packed."""
    workspace: Workspace
    gives: int


class TokenBytes(NamedTuple):
    content: U8
    spans: U32Table
    """For each id, where its bytes start in `content` and how many there are."""


# Each string of a JSON text is a row of four numbers: where it starts in the text, where it ends among the
# strings that were read, how many brackets are open around it, and the whole number that it is the key of.
PLACE, STOP, DEPTH, NUMBER = range(4)
NO_NUMBER, NO_KEY = -1, -2
