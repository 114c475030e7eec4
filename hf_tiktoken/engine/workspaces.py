"""A model's tables together with the workspaces that cache its merges. Encoders of one model share them."""

import itertools
import weakref
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hf_tiktoken.engine import storage
from hf_tiktoken.engine.bpe import new_memo, read_bpe
from hf_tiktoken.engine.chunks import CHUNK_CHARACTERS
from hf_tiktoken.engine.kernels.structures import (
    ADDED_TOKEN_WIDTH,
    BLOCK_MISSES,
    BLOCK_PARTS,
    CACHE_ENTRY_WORDS,
    LANES,
    PREFETCHED,
    REPEAT_BITS,
    SLACK,
    Block,
    Buffers,
    Caches,
    Lanes,
    Output,
    Workspace,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.tables import ModelTables, build_tables, new_merge_space
from hf_tiktoken.vocab.spec import RankModel, SavedModel

BUFFER_BYTES = 5 * CHUNK_CHARACTERS
MIN_TOKENS_TO_STORE = 20_000
Result = TypeVar("Result")
_TICKETS = itertools.count(1)


class LoadedModel:
    def __init__(self, tables: ModelTables) -> None:
        self.tables = tables
        self.workspaces = [self._new_workspace()]
        """As many as threads have ever encoded at once. Short calls use the first."""

    def in_a_workspace(self, work: Callable[[Workspace], Result]) -> Result:
        """Runs `work` in a workspace that nothing else uses meanwhile."""
        ticket, claim = next(_TICKETS), kernels().claim
        index = 0
        while True:
            if index == len(self.workspaces):
                self.workspaces.append(self._new_workspace())
            workspace = self.workspaces[index]
            # Ctrl-C can strike just after the claim, so the ticket, and not the claim's result, says whether
            # there is anything to give back. Python does not look for signals in the two lines that do so.
            try:
                if claim(workspace.holder, ticket):
                    return work(workspace)
            finally:
                if workspace.holder[0] == ticket:
                    workspace.holder[0] = 0
            index += 1

    def _new_workspace(self) -> Workspace:
        content, starts, _, _, reachable, _ = self.tables
        n_words = CACHE_ENTRY_WORDS * 2 ** min(max(2 * len(reachable), 2**16).bit_length(), 20)
        short = storage.zeros_on_huge_pages(n_words)
        kernels().seed_cache(content, starts, reachable, short)
        long = new_memo(n_words // 16 - 1, 2 * n_words, n_words // 2)
        caches = Caches(short, long, _new_block())
        return Workspace(np.zeros(1, np.int64), caches, new_buffers(BUFFER_BYTES))


def _new_block() -> Block:
    def array(size: int, dtype: type = np.int32) -> np.ndarray:
        """It starts a line of the processor's cache, so that no vector straddles two."""
        spare: np.ndarray = np.zeros(size + 2 * SLACK, dtype)
        return spare[-spare.ctypes.data % storage.CACHE_LINE // spare.itemsize :]

    n = BLOCK_MISSES + PREFETCHED
    lanes = Lanes(
        array(LANES * n), array(LANES * n), array(n, np.uint64), array(n), array(n), array(6 * n, np.uint64)
    )
    return Block(
        keys=array(3 * PREFETCHED, np.uint64),
        hits=array(4 * BLOCK_PARTS),
        misses=array(n, np.int64),
        hashes=array(n, np.uint64),
        counts=array(n),
        sources=array(n),
        by_hash=array(2**REPEAT_BITS),
        merged=array(n),
        lanes=lanes,
    )


def new_buffers(n_bytes: int) -> Buffers:
    """Sized for the worst case, in which every other byte is an added token. Untouched pages cost nothing."""
    n_marked, n_ids = ADDED_TOKEN_WIDTH * n_bytes + SLACK, 2 * n_bytes + SLACK
    output = Output(np.empty(n_ids, np.int32), np.empty(n_ids, np.uint8), np.empty(n_bytes + 1, np.int64))
    texts = np.empty(n_marked, np.uint8), np.empty(n_marked, np.uint8)
    return Buffers(*texts, np.empty(3 * n_bytes + SLACK, np.uint32), new_merge_space(n_bytes), output)


_LOADED: weakref.WeakValueDictionary[str, LoadedModel] = weakref.WeakValueDictionary()


def find_model(digest: str) -> LoadedModel | None:
    """The model with this digest, if this process or the disk cache has it."""
    loaded = _LOADED.get(digest)
    if loaded is None and (tables := storage.load(ModelTables, digest)):
        loaded = _LOADED[digest] = LoadedModel(tables)
    return loaded


def load_model(model: RankModel | SavedModel) -> LoadedModel:
    """There is no lock for a fork to inherit: threads that race here each build the same tables."""
    loaded = find_model(model.digest)
    if loaded is None:
        tables = build_tables(read_bpe(model), isinstance(model, RankModel))
        if len(tables.assigned) >= MIN_TOKENS_TO_STORE:
            storage.store(tables, model.digest)
        loaded = _LOADED[model.digest] = LoadedModel(tables)
    return loaded
