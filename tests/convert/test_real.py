"""Conversions of real vocabularies that are known to go wrong, with their right values."""

import functools
import json
import shutil
from importlib import resources

import pytest

from hf_tiktoken import load, ner
from tests.convert.subjects import Subjects
from tests.parity import compiled_path


@pytest.fixture(scope="module")
def real(data):
    return functools.lru_cache(maxsize=1)(Subjects)


def check_published(real, data, name):
    cases = json.loads((data / "published.json").read_text("utf-8"))["ids"]
    assert {case["encoding"] for case in cases} == {"cl100k_base", "p50k_base", "r50k_base"}
    for case in cases:
        if case["encoding"] == name:
            assert real(name).encode(case["text"]) == case["ids"]


def test_cl100k_published_ids(real, data):
    check_published(real, data, "cl100k_base")


def test_cl100k_digits_and_special_ids(real):
    assert real("cl100k_base").encode("2024") == [2366, 19]
    assert real("cl100k_base").encode("<|endoftext|><|endofprompt|>") == [100257, 100276]


def test_cl100k_gaps_are_filled_and_decode_to_their_names(real, oracle):
    cl100k = real("cl100k_base")
    assert len(cl100k.tokenizer) == cl100k.bare.get_vocab_size() == 100277
    assert cl100k.tokenizer.pad_token_id == 100256
    text = "a<|unassigned 100270|>"
    assert cl100k.decode([64, 100270]) == cl100k.decode([64, 100270], skip_special_tokens=True) == text
    assert cl100k.encode(text) == oracle("cl100k_base").encode(text)
    assert cl100k.decode([64, 100256], skip_special_tokens=True) == "a"


def test_cl100k_goes_back_to_tiktoken(real, oracle):
    back, original = real("cl100k_base").tokenizer.to_tiktoken(), oracle("cl100k_base")
    assert back._pat_str == original._pat_str
    assert back._special_tokens == original._special_tokens
    assert back._mergeable_ranks == original._mergeable_ranks


def test_r50k_published_ids(real, data):
    check_published(real, data, "r50k_base")


def test_p50k_published_ids_and_its_hole(real, data):
    check_published(real, data, "p50k_base")
    assert real("p50k_base").encode(" " * 25 + "<|endoftext|>") == [50280, 50256]
    assert real("p50k_base").decode([50280]) == " " * 25


def test_harmony_id_with_two_names(real, oracle):
    harmony = real("o200k_harmony")
    assert harmony.encode("<|endofprompt|>") == [200018]
    assert harmony.decode([200018]) == "<|endofprompt|>"
    other = "<|reserved_200018|>"
    assert harmony.encode(other) == oracle("o200k_harmony").encode_ordinary(other)


def test_llama3_tokens_outside_the_merges(real):
    llama3 = real("llama3")
    assert llama3.encode(" việc") == [100769]
    # No text has these bytes, so they go to the model itself, where ÿ spells 0xff.
    assert [token.id for token in llama3.bare.model.tokenize(".:.:ÿ")] == [100421, 187]
    assert len(json.loads(llama3.bare.to_str())["model"]["merges"]) == 128000 - 256 - 588
    assert llama3.tokenizer("")["input_ids"] == llama3.bare.encode("").ids == [128000]


def test_whisper_empty_token(real):
    whisper = real("whisper_multilingual")
    assert whisper.decode([50256]) == ""
    assert whisper.encode("<|endoftext|><|30.00|>") == [50257, 51864]


def test_tekken_json_gives_mistral_ids(data):
    tekken = pytest.importorskip("mistral_common.tokens.tokenizers.tekken")
    path = resources.files("mistral_common") / "data" / "tekken_240718.json"
    theirs, ours = tekken.Tekkenizer.from_file(path), Subjects(path)
    text = "Hello, 世界! It's 2024.\n\n  việc"
    assert ours.encode(text) == theirs.encode(text, bos=False, eos=False)
    assert ours.tokenizer(text)["input_ids"] == theirs.encode(text, bos=True, eos=False)
    assert len(ours.tokenizer) == theirs.n_words == 131072


def test_kimi_splits_han_from_other_letters(real, oracle):
    text = "Kimi是AI助手のテスト[EOT]<|im_middle|>[PAD]"
    ids = real("kimi_k2").encode(text)
    assert ids == oracle("kimi_k2").encode(text, allowed_special="all")
    assert ids[-3:] == [163593, 163601, 163839]


def test_a_file_is_recognised_by_content_not_name(data, tmp_path):
    shutil.copyfile(data / "vocab" / "o200k_base.tiktoken", tmp_path / "tokenizer.model")
    assert Subjects(tmp_path).encode("don't") == [91418]


def test_qwen_spans_cover_a_character_that_nfc_absorbs(data, oracle):
    qwen, text = load("qwen", engine="compiled"), "cafe\u0301 x"
    with compiled_path(only=False):
        batch = qwen([text])
    assert batch["input_ids"] == [oracle("qwen").encode("café x")]
    assert qwen.backend_tokenizer.encode(text).ids == batch["input_ids"][0]
    spans, labels = [[(0, 5, "LOC")]], ["O", "B-LOC", "I-LOC"]
    labelled = ner.encode_spans(qwen, [text], spans, labels)
    assert ner.decode_spans(labelled, labelled["labels"], labels) == spans
