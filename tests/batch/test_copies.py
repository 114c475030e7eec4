"""A pickled tokenizer serves calls before its backend is built, and is a whole tokenizer afterwards."""

import copy
import pickle
from unittest import mock

import pytest
from tokenizers import normalizers

from hf_tiktoken import load
from hf_tiktoken.engine.backend_state import BackendState
from tests import generated
from tests.parity import assert_same_call, assert_same_data, compiled_path, stock_of

TEXTS = ["the cat <|start|> 2024", "今日は café", ""]


@pytest.fixture
def original():
    tokenizer = load(generated.encoding(), bos_token="<|start|>", add_bos_token=True, trim_offsets=True)
    tokenizer.add_tokens(["café", '","model":{'])
    return tokenizer


def test_a_worker_needs_no_backend(original):
    stock = stock_of(original)
    options = {"padding": True, "truncation": True, "max_length": 9, "return_offsets_mapping": True}
    with mock.patch.object(BackendState, "_build", side_effect=AssertionError("built")), compiled_path():
        worker = pickle.loads(pickle.dumps(copy.deepcopy(original)))
        assert assert_same_call(worker, stock, [TEXTS], options)
        rows = [{"input_ids": worker.encode(text)} for text in TEXTS]
        assert_same_data(worker.pad(rows, return_tensors="np"), stock.pad(rows, return_tensors="np"))
        assert worker.decode(rows[1]["input_ids"]) == stock.decode(rows[1]["input_ids"])
        assert len(worker) == len(stock)


@pytest.mark.parametrize(
    "edit",
    [
        lambda tokenizer: tokenizer.add_tokens(["cat"]),
        lambda tokenizer: tokenizer._tokenizer.add_tokens(["h"]),
        lambda tokenizer: setattr(tokenizer, "add_eos_token", True),
        lambda tokenizer: setattr(tokenizer.backend_tokenizer, "normalizer", normalizers.Replace("t", "a")),
        lambda tokenizer: setattr(tokenizer.backend_tokenizer.model, "ignore_merges", False),
    ],
)
def test_an_edit_reaches_shallow_copies_and_later_pickles_only(original, edit):
    before = original(TEXTS).data
    worker = pickle.loads(pickle.dumps(original))
    shallow = copy.copy(worker)
    assert worker(TEXTS).data == shallow(TEXTS).data == before
    edit(worker)
    assert original(TEXTS).data == before
    edit(original)
    expected = stock_of(original)(TEXTS).data
    for tokenizer in (worker, shallow, copy.deepcopy(worker), copy.deepcopy(original)):
        assert tokenizer(TEXTS).data == expected
        assert tokenizer.backend_tokenizer.to_str() == original.backend_tokenizer.to_str()


def test_a_copy_hashes_like_its_original_whether_built_or_not(original):
    fingerprint = pytest.importorskip("datasets.fingerprint").Hasher.hash
    duplicate = copy.deepcopy(original)
    unbuilt = fingerprint(duplicate)
    assert duplicate.get_vocab() == original.get_vocab()
    assert unbuilt == fingerprint(duplicate) == fingerprint(original)


@pytest.mark.parametrize(
    "odd_word", ["", "a\0b", "\ud83e", "<|start|>", pytest.param("猫 " * 70_000, id="long")]
)
@pytest.mark.parametrize("separator", [" ", "", "\u3000-"])
def test_many_pre_split_words_equal_few(original, odd_word, separator):
    sentences = [[], ["the", odd_word, "cat"], [], *[["今日は", "2024", "é"]] * 100, [odd_word], []]
    options = {"is_split_into_words": True, "word_separator": separator, "return_offsets_mapping": True}
    with compiled_path():
        batch = original(sentences, **options)
    for row in (0, 1, 2, 3, 4, -2, -1):
        alone = original([sentences[row]], **options)
        assert {key: column[row] for key, column in batch.items()} == {k: v[0] for k, v in alone.items()}
        assert batch[row].word_ids == alone[0].word_ids
