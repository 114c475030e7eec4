"""A model's tables together with the workspaces that cache its results. Encoders of one model share them."""

import itertools
import weakref
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from hf_tiktoken.convert.live import LiveModel
from hf_tiktoken.engine import storage
from hf_tiktoken.engine.bpe import bpe_tables, rank_tables
from hf_tiktoken.engine.chunks import CHUNK_CHARACTERS
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels.structures import (
    BLOCK_MISSES,
    BLOCK_PARTS,
    CACHE_ENTRY_WORDS,
    LANES,
    MAX_ANSWER,
    PREFETCHED,
    REPEAT_BITS,
    SLACK,
    Block,
    Buffers,
    Caches,
    Clusters,
    Lanes,
    Output,
    TextBuffer,
    Workspace,
)
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.model_json import ModelJson
from hf_tiktoken.engine.subwords import unigram_tables, wordpiece_tables
from hf_tiktoken.engine.tables import Alphabet, ModelTables, new_memo, new_merge_space
from hf_tiktoken.vocab.spec import RankModel, SavedModel

BUFFER_BYTES = 8 * CHUNK_CHARACTERS
"""Enough for nearly any chunk, with its markers and after normalizing."""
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
        content, starts, reachable = self.tables.content, self.tables.model.starts, self.tables.reachable
        n_words = CACHE_ENTRY_WORDS * 2 ** min(max(2 * len(reachable), 2**16).bit_length(), 20)
        short = storage.zeros_on_huge_pages(n_words)
        kernels().seed_cache(content, starts, reachable, short)
        long = new_memo(n_words // 16 - 1, 2 * n_words, n_words // 2)
        caches = Caches(short, long, _new_block())
        clusters = Clusters(new_memo(2**14 - 1, 2**17, 2**17), np.empty(MAX_ANSWER + SLACK, np.int32))
        return Workspace(np.zeros(1, np.int64), caches, clusters, new_buffers(BUFFER_BYTES))


def _new_block() -> Block:
    def array(size: int, dtype: type = np.int32) -> np.ndarray:
        """It starts a line of the processor's cache, so that no vector straddles two."""
        spare: np.ndarray = np.zeros(size + 2 * SLACK, dtype)
        return spare[-spare.ctypes.data % storage.CACHE_LINE // spare.itemsize :]

    n = BLOCK_MISSES + PREFETCHED
    lanes = Lanes(
        array(LANES * n),
        array(LANES * n),
        array(n, np.uint64),
        array(n),
        array(n),
        array(3 * LANES * n, np.uint64),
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


def new_buffers(n_bytes: int, with_origins: bool = True) -> Buffers:
    """For text that has at most this size after any pass. Untouched pages cost nothing."""
    size = n_bytes + SLACK

    def text() -> TextBuffer:
        return TextBuffer(np.empty(size, np.uint8), np.empty(size * with_origins, np.int32))

    offsets, row_starts = np.empty((size * with_origins, 2), np.int32), np.empty(n_bytes + 1, np.int64)
    output = Output(np.empty(size, np.int32), np.empty(size, np.uint8), offsets, row_starts)
    parts, space = np.empty(size, np.uint32), new_merge_space(n_bytes)
    return Buffers(text(), text(), np.zeros(2, bool), parts, space, output)


_LOADED: weakref.WeakValueDictionary[str, LoadedModel] = weakref.WeakValueDictionary()


def load_model(model: RankModel | SavedModel, alphabet: Alphabet) -> LoadedModel:
    """From this process, the disk cache, or else the model. Raises NotCovered if the engine cannot run it.

    There is no lock for a fork to inherit: threads that race here each build the same tables.
    """
    # Only Unigram's tables depend on who wrote the JSON, and that is never byte-level.
    key = f"{model.digest} {alphabet.name} {alphabet is not Alphabet.BYTES and isinstance(model, LiveModel)}"
    loaded = _LOADED.get(key)
    if loaded is None:
        tables = storage.load(ModelTables, key)
        if tables is None:
            tables = _build_tables(model, alphabet)
            if len(tables.assigned) >= MIN_TOKENS_TO_STORE:
                storage.store(tables, key)
        loaded = _LOADED[key] = LoadedModel(tables)
    return loaded


def _build_tables(model: RankModel | SavedModel, alphabet: Alphabet) -> ModelTables:
    if isinstance(model, RankModel):
        if alphabet is not Alphabet.BYTES:
            raise NotCovered("its vocabulary is of bytes, but its pre-tokenizer is not byte-level")
        return rank_tables(model)
    saved = ModelJson(model)
    if saved.kind == "BPE":
        return bpe_tables(saved, alphabet)
    if saved.kind not in ("WordPiece", "Unigram") or alphabet is Alphabet.BYTES:
        level = "byte-level " * (alphabet is Alphabet.BYTES)
        raise NotCovered(f"its model is {level}{saved.kind}, which the engine lacks")
    return wordpiece_tables(saved, alphabet) if saved.kind == "WordPiece" else unigram_tables(model, alphabet)
