"""The arrays that `engine/training.py` and the kernels of `training.py` share."""

from typing import NamedTuple

from hf_tiktoken.engine.kernels.structures import I32, I64, U64, I64Table

EDGE = -1
"""Fills the cells between pieces."""
BLOCK_BITS = 3
BLOCK = 1 << BLOCK_BITS
"""Each piece starts a block of this many cells, so a cell's block says how often its piece occurs."""
N_CELLS, N_PIECES = range(2)


class PieceCounts(NamedTuple):
    """The distinct pieces of a corpus, each as its ids."""

    cells: I32
    counts: I64
    """For each block, how often its piece occurs."""
    slots: U64
    """A hash table: the high half of a piece's hash, then its first block; 0 if empty."""
    sizes: I64
    """[N_CELLS] and [N_PIECES] that are in use."""


COUNT, PAIR, FIRST, STOP = range(4)
N_QUEUED, N_PLACES, FLOOR = range(3)
NO_PAIR = -1


class PairQueue(NamedTuple):
    """Pieces that are being merged, and their pairs of neighbouring tokens."""

    cells: I32
    """A token's first cell holds its id. If it covers more, the last holds `EDGE - 1 - id`."""
    counts: I64
    widths: I32
    """For each id, the cells that it covers."""
    places: I32
    """For each pair, the cells where it has started, in order."""
    heap: I64Table
    """Rows of a pair's COUNT when last counted, the PAIR as `left << 32 | right`, and its FIRST and STOP in
    `places`."""
    sizes: I64
    """[N_QUEUED] rows and [N_PLACES] places are in use. No pair that is rarer than [FLOOR] is queued."""
    totals: I64
    """This and the rest are scratch space. For each id, how often it is the neighbour."""
    cursors: I64
    distinct: I32
    found: I64


class MergeIndex(NamedTuple):
    """Merges in order of their left id and then their right one."""

    starts: I64
    """For each id, the first merge that has it on the left."""
    rights: I32
    ranks: I32
    merged_ids: I32
    """By rank."""
