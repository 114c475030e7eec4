"""Texts that are cut into chunks, pieces that are merged in windows, and caches that fill up."""

import os
import random
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_tiktoken import load
from hf_tiktoken.engine import chunks, compiled
from hf_tiktoken.vocab import families
from tests import generated
from tests.parity import compiled_path, stock_of

PATTERNS = [families.R50K_PATTERN, families.CL100K_PATTERN, families.O200K_PATTERN, families.KIMI_PATTERN]


@pytest.fixture(scope="module")
def document(oracle):
    """A text that is long enough for the engine to reserve room for its tokens; its ids; their starts."""
    text = "".join(random.Random(0).choices(generated.FRAGMENTS, k=1_300_000))
    ids = oracle("gpt2").encode_ordinary(text)
    return text, ids, oracle("gpt2").decode_with_offsets(ids)[1]


@pytest.mark.parametrize("pattern", PATTERNS, ids=["r50k", "cl100k", "o200k", "kimi"])
@pytest.mark.parametrize("add_prefix_space", [False, True])
def test_cutting_texts_into_chunks_changes_nothing(pattern, add_prefix_space, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 9)
    monkeypatch.setattr(chunks, "SEARCH_CHARACTERS", 8)
    monkeypatch.setattr(chunks, "MIN_RESERVED", 30)
    tokenizer = load(generated.encoding(3, pattern), engine="compiled", add_prefix_space=add_prefix_space)
    tokenizer.add_tokens(["a b", "1.'"])
    stock = stock_of(tokenizer)

    @given(st.lists(generated.texts("<|start|>", "a b", "1.'", max_size=40), min_size=1, max_size=4))
    def check(texts):
        batch, expected = (each(texts, return_offsets_mapping=True) for each in (tokenizer, stock))
        assert batch.data == expected.data
        assert [row.word_ids for row in batch.encodings] == [row.word_ids for row in expected.encodings]

    with compiled_path():
        check()


@pytest.mark.parametrize(
    ("environment", "n_helpers"),
    [
        ({}, 1),
        ({"TOKENIZERS_PARALLELISM": "false", "RAYON_NUM_THREADS": "4"}, 0),
        ({"RAYON_NUM_THREADS": "1"}, 0),
        ({"RAYON_NUM_THREADS": "3"}, 2),
        ({"RAYON_NUM_THREADS": "0"}, 1),
        ({"RAYON_NUM_THREADS": "many"}, 1),
    ],
)
def test_one_large_document_is_spread_over_cores(tokenizer, document, monkeypatch, environment, n_helpers):
    for name, value in ({"TOKENIZERS_PARALLELISM": "true", "RAYON_NUM_THREADS": ""} | environment).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    text, ids, starts = document
    ours, started, start = tokenizer(), [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(start(thread)))
    batch = ours(text, return_offsets_mapping=True)
    assert batch["input_ids"] == ids
    assert [start for start, _ in batch["offset_mapping"]] == starts
    assert len(started) == n_helpers


@pytest.mark.parametrize(
    "alphabet", [" ", "a", "ab", "abcdefghij", "0123456789", "猫犬天安门", "=-", "\n ", "éß"]
)
@pytest.mark.parametrize("length", [4095, 4096, 4097, 30_000])
def test_long_unbroken_text(tokenizer, oracle, alphabet, length):
    text = "".join(random.Random(length).choices(alphabet, k=length)) + "x"
    with compiled_path():
        assert tokenizer().encode(text) == oracle("gpt2").encode_ordinary(text)


def test_a_merge_that_depends_on_the_far_end_of_a_piece():
    """Each pair outranks the one to its left, so a window's last byte decides how all of it is paired."""
    letters = [bytes([byte]) for byte in range(0x21, 0x7F)]
    path = [a + b for index, a in enumerate(letters) for b in letters[index + 1 :]]
    text = b"".join(path)[:6001]
    pairs = dict.fromkeys(text[index : index + 2] for index in reversed(range(len(text) - 1)))
    encoding = generated.tiktoken.Encoding(
        "chain",
        pat_str=r"[\s\S]+",
        mergeable_ranks={token: rank for rank, token in enumerate([*generated.BYTES, *pairs])},
        special_tokens={},
    )
    tokenizer = load(encoding, engine="compiled")
    for length in (4097, 4098, 5000, 5001, 6001):
        with compiled_path():
            assert tokenizer.encode(text[:length].decode()) == encoding.encode_ordinary(
                text[:length].decode()
            )


def test_a_million_spaces_which_tiktoken_refuses(oracle):
    tokenizer = load("gpt2")
    with compiled_path():
        ids = tokenizer.encode_flat(" " * 1_000_000 + "x").ids
    (space,), (last,) = oracle("gpt2").encode(" "), oracle("gpt2").encode(" x")
    assert ids.tolist() == [space] * 999_999 + [last]


def test_ever_new_words_neither_grow_the_caches_nor_change_ids(oracle):
    tokenizer, rng = load("gpt2", engine="compiled"), np.random.default_rng(0)
    tokenizer.encode("the first call may make a workspace " * 5000)
    held = []
    for _ in range(6):
        letters = rng.integers(ord("a"), ord("z") + 1, (30_000, 13), np.uint8)
        letters[:, 0] = ord(" ")
        texts = [part.tobytes().decode() for part in letters.reshape(6, -1)]
        expected = oracle("gpt2").encode_ordinary_batch(texts)
        tracemalloc.start()
        assert [tokenizer.encode(text) for text in texts] == expected
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert max(held[1:]) < 100_000, "each round has 390 kB of new words"


def test_many_short_rows_with_and_without_nul(tokenizer, oracle):
    for odd in ("b", "\0"):
        texts = ["a", odd, "", " 猫"] * 5000
        with compiled_path():
            assert (
                tokenizer()(texts)["input_ids"] == [oracle("gpt2").encode(text) for text in texts[:4]] * 5000
            )


def test_text_past_the_limits_is_refused(tokenizer, monkeypatch):
    monkeypatch.setattr(compiled, "MAX_UNBROKEN_BYTES", 150_000)
    monkeypatch.setattr(chunks, "MAX_TEXT_CHARACTERS", 200_000)
    with pytest.raises(ValueError, match="more than 200,000 characters"):
        tokenizer()("a " * 100_001)
    with pytest.raises(ValueError, match="without a break"):
        tokenizer()("a" * 150_001)
    with pytest.raises(ValueError, match="in a row"):
        tokenizer(engine="tokenizers")(" " * 11_000_000 + "x")
