"""`to_tiktoken` gives the tokenizer's ids on every text, or it refuses."""

import contextlib
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers

from hf_tiktoken import load
from hf_tiktoken.convert.to_tiktoken import exact_ranks, exact_vocabulary
from hf_tiktoken.vocab.spelling import ALPHABET
from tests import generated


def backend_with(*added, tokens=("ab",), **settings):
    vocab = {name: id_ for id_, name in enumerate([*ALPHABET, *tokens])}
    backend = Tokenizer(models.BPE(vocab, [("a", "b")], **settings))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.add_tokens(list(added))
    return backend


def ids_in_tiktoken(backend, text):
    return exact_vocabulary(backend, "small").to_tiktoken().encode(text, allowed_special="all")


def test_the_class_refuses_tokens_that_start_alike():
    tokenizer = load(generated.encoding())
    tokenizer.add_tokens(["東京", "東京大学"])
    with pytest.raises(ValueError, match="'東京' is the start of '東京大学'"):
        tokenizer.to_tiktoken()


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ([AddedToken("<m>", lstrip=True)], "'<m>' has lstrip"),
        ([AddedToken("<m>", rstrip=True)], "'<m>' has rstrip"),
        ([AddedToken("cat", single_word=True)], "'cat' has single_word"),
        (["x<", AddedToken("<s>", normalized=False)], "'<s>' can start inside 'x<'"),
        (["x<s>y", AddedToken("<s>", normalized=False)], "'<s>' can start inside 'x<s>y'"),
    ],
)
def test_added_tokens_that_tiktoken_matches_otherwise_are_refused_but_leave_the_ranks(added, cause):
    backend = backend_with(*added)
    with pytest.raises(ValueError, match=cause):
        exact_vocabulary(backend, "small")
    assert exact_ranks(backend, "small") == {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}


@pytest.mark.parametrize(
    ("added", "text"),
    [
        (["京大", "東京"], "東京大学 京大"),
        (["大学", "東京大学"], "東京大学 大学"),
        (["ab"], "x ab"),
        (["b"], "ab b"),
        (["Ġzz"], "Ġzz zz"),
    ],
    ids=["overlap", "ending", "ordinary token", "byte", "spelled like a token"],
)
def test_other_added_tokens_keep_their_ids(added, text):
    backend = backend_with(*added, tokens=("ab", "Ġzz"), ignore_merges=True)
    assert ids_in_tiktoken(backend, text) == backend.encode(text).ids


@given(
    st.dictionaries(st.text("abc ", min_size=1, max_size=3), st.booleans(), max_size=3),
    st.text("abc ", min_size=10, max_size=40),
)
def test_any_added_tokens_give_the_same_ids_or_are_refused(added, text):
    backend = backend_with(*(AddedToken(name, normalized=flag) for name, flag in added.items()))
    text += "".join(first[:size] + second for first in added for second in added for size in (1, 2, 3))
    with contextlib.suppress(ValueError):
        assert ids_in_tiktoken(backend, text) == backend.encode(text).ids


def test_nfc_is_left_to_the_caller_and_other_normalizers_are_refused():
    backend = backend_with()
    backend.normalizer = normalizers.NFC()
    assert ids_in_tiktoken(backend, unicodedata.normalize("NFC", "e\u0301")) == backend.encode("e\u0301").ids
    backend.add_tokens(["e\u0301!"])
    with pytest.raises(ValueError, match="not in NFC"):
        exact_vocabulary(backend, "small")
    backend = backend_with()
    backend.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    with pytest.raises(ValueError, match="Lowercase"):
        exact_vocabulary(backend, "small")


@pytest.mark.parametrize("setting", [{"dropout": 0.5}, {"end_of_word_suffix": "</w>"}])
def test_settings_of_the_model_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        exact_ranks(backend_with(**setting), "small")
