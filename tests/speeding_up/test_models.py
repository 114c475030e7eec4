"""`speed_up` changes no result of real tokenizers of every kind, and the engine serves them all.

Set HF_TIKTOKEN_TEST_ALL=1 to check all of the text, and to copy and save the large tokenizers too.
"""

import copy
import os
import pickle
import tarfile
from operator import methodcaller

import pytest
from hypothesis import given, settings
from transformers import AutoTokenizer, LlamaTokenizer

from hf_tiktoken import speed_up
from tests import generated, parity
from tests.speeding_up.sameness import assert_same_outcome, saved_files

EVERYTHING = bool(os.environ.get("HF_TIKTOKEN_TEST_ALL"))
IN_DATA = ["cl100k_community", "deepseek_v3", "gpt_oss", "llama3_1_instruct", "qwen3"]
IN_DATA += ["claude_legacy", "gemma3", "llama2"]
ON_HUB = [
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "openai/whisper-tiny",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "sentence-transformers/all-mpnet-base-v2",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
]


@pytest.fixture(scope="module", params=IN_DATA + ON_HUB)
def pair(request, tmp_path_factory):
    """A sped-up tokenizer, and the one that it was made from."""
    source = request.param
    if source in IN_DATA:
        archive = request.getfixturevalue("data") / "models" / f"{source}.tar.xz"
        if not archive.exists():
            pytest.skip(f"needs {archive}")
        with tarfile.open(archive) as files:
            files.extractall(folder := tmp_path_factory.mktemp("model"), filter="data")
        source = folder / source
    stock = AutoTokenizer.from_pretrained(source)
    if stock.pad_token is None:
        stock.pad_token = stock.eos_token
    return speed_up(stock), stock


def test_real_text(pair, corpus):
    fast, stock = pair
    assert fast.engine_status() == (True, None)
    for language in ("en", "zh", "ja", "multi"):
        texts = corpus(language)[:: 1 if EVERYTHING else 150]
        with parity.compiled_path(only=False):
            batch, expected = (each(texts, return_offsets_mapping=True, verbose=False) for each in pair)
        is_same = batch.data == expected.data
        assert is_same, language
        for name in ("tokens", "word_ids"):
            is_same = all(
                getattr(batch[row], name) == getattr(expected[row], name) for row in range(len(texts))
            )
            assert is_same, (language, name)
        assert fast.batch_decode(batch["input_ids"]) == stock.batch_decode(batch["input_ids"])


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
def test_any_call(pair):
    added = list(pair[1].get_added_vocab())
    texts = generated.texts(*added[:3], *added[-3:], "e\u0301", "\x04", "\U00050000", "    ", max_size=8)

    @settings(max_examples=settings().max_examples * 2 // 5)
    @given(parity.calls(texts), texts)
    def check(call, text):
        arguments, options = call
        assert_same_outcome(pair, lambda tokenizer: tokenizer(*arguments, **options))
        assert_same_outcome(pair, lambda tokenizer: tokenizer.encode(*arguments, **options))
        assert_same_outcome(pair, lambda tokenizer: (tokenizer.tokenize(text), tokenizer(text).data))

    check()


def test_added_tokens_and_their_decoding(pair):
    fast, stock = pair
    added = list(stock.get_added_vocab())
    for joint in ("", " ", "a", " \n"):
        assert_same_outcome(pair, methodcaller("__call__", joint.join(added), verbose=False))
    ids = [*range(0, len(stock) + 50, 97), *stock.added_tokens_decoder]
    for skip in (False, True):
        assert fast.decode(ids, skip) == stock.decode(ids, skip)


def test_attributes_and_chat(pair):
    fast, stock = pair
    assert isinstance(fast, type(stock))
    assert (repr(fast), len(fast)) == (repr(stock), len(stock))
    for name in [*vars(stock), "all_special_ids", "special_tokens_map", "vocab_size", "added_tokens_decoder"]:
        assert name in ("_tokenizer", "deprecation_warnings") or getattr(fast, name) == getattr(
            stock, name
        ), name
    chat = [{"role": "user", "content": "今日は <|im_end|>"}]
    assert_same_outcome(pair, lambda tokenizer: tokenizer.apply_chat_template(chat).data)


def test_copies_and_saved_files(pair, tmp_path):
    fast, stock = pair
    for tokenizer in pair:
        tokenizer(["a b c d", "e"], truncation=True, max_length=7, padding=True, pad_to_multiple_of=7)
    is_small = EVERYTHING or len(stock) < 60_000
    copies = [copy.copy(fast), *([copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))] if is_small else [])]
    expected = saved_files(stock, tmp_path / "stock")
    # transformers 5.17 loads DeepSeek V3 as Llama 2, with a "▁" that has no token. The engine declines that.
    is_misloaded = isinstance(stock, LlamaTokenizer) and "▁" not in stock.get_vocab()
    for index, each in enumerate(copies):
        is_same = saved_files(each, tmp_path / str(index)) == expected
        assert is_same, index
        with parity.compiled_path(only=not is_misloaded):
            assert each.encode("Hello 2024") == stock.encode("Hello 2024")
