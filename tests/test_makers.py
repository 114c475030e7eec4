"""Families whose makers publish a tokenizer of their own, checked against that tokenizer."""

import importlib
from importlib.resources import files

import pytest

from hf_tiktoken import load

ODD = [
    "",
    " ",
    "2024 12345678",
    "I'M sure they'll DON'T",
    "a \n\r\n\t  b  ",
    " việc .:.: path/\n/",
    "👩\u200d👩\u200d👧 cafe\u0301 \u180e x",
    "<s>[INST] hi [/INST]</s><|begin_of_text|><|eot_id|><|eot|>",
]


@pytest.fixture(scope="module")
def texts(corpus):
    """Odd cases, and real text in many scripts."""
    return ODD + [text for name in ("en", "zh", "ja", "multi") for text in corpus(name)[:40]]


def assert_same_ids(ours, texts, expected, **options):
    assert ours(texts, **options)["input_ids"] == expected
    backend = ours.backend_tokenizer
    backend.encode_special_tokens = options.get("split_special_tokens", False)
    assert [row.ids for row in backend.encode_batch_fast(texts)] == expected
    backend.encode_special_tokens = False


@pytest.mark.parametrize("release", ["tekken_240718.json", "tekken_240911.json"])
def test_tekken_equals_mistral_common(release, texts):
    tekken = pytest.importorskip("mistral_common.tokens.tokenizers.tekken")
    path = files("mistral_common") / "data" / release
    theirs, ours = tekken.Tekkenizer.from_file(path), load(path, engine="compiled")

    expected = [theirs.encode(text, bos=True, eos=False) for text in texts]
    # Mistral's tokenizer never reads a special token out of text.
    assert_same_ids(ours, texts, expected, split_special_tokens=True)
    assert ours.batch_decode(expected, skip_special_tokens=True) == [theirs.decode(ids) for ids in expected]
    assert len(ours) == theirs.n_words
    assert (ours.eos_token_id, ours.pad_token_id) == (theirs.eos_id, theirs.pad_id)
    specials = range(theirs.num_special_tokens)
    assert ours.convert_ids_to_tokens(list(specials)) == [theirs.id_to_piece(id_) for id_ in specials]


@pytest.mark.parametrize(("unit", "limit"), [("1234567890", 25_000), ("tokenizer ", 400_000)])
def test_llama_differs_only_past_the_length_at_which_metas_wrapper_cuts(unit, limit):
    tokenizer = pytest.importorskip("llama_models.llama3.tokenizer")
    path = files("llama_models") / "llama3" / "tokenizer.model"
    theirs, ours = tokenizer.Tokenizer(path), load(path, engine="compiled", add_bos_token=False)
    text = unit * (limit // len(unit) + 5)
    assert ours.encode(text[:limit]) == theirs.encode(text[:limit], bos=False, eos=False)
    cut = theirs.encode(text, bos=False, eos=False)
    assert ours.encode(text) == theirs.model.encode_ordinary(text) != cut
    assert ours.encode(text[:limit]) + ours.encode(text[limit:]) == cut


@pytest.mark.parametrize("family", ["llama3", "llama4"])
def test_llama_equals_llama_models(family, texts):
    pytest.importorskip("llama_models")
    path = files("llama_models") / family / "tokenizer.model"
    theirs = importlib.import_module(f"llama_models.{family}.tokenizer").Tokenizer(path)
    ours = load(path, engine="compiled")

    texts = [*texts, " x".join(theirs.special_tokens)]
    plain = [theirs.encode(text, bos=True, eos=False) for text in texts]
    assert_same_ids(ours, texts, plain, split_special_tokens=True)
    expected = [theirs.encode(text, bos=True, eos=False, allowed_special="all") for text in texts]
    assert_same_ids(ours, texts, expected)
    assert ours.batch_decode(expected) == [theirs.decode(ids) for ids in expected]
    assert len(ours) == theirs.n_words
    assert (ours.eos_token_id, ours.pad_token_id) == (theirs.eos_id, theirs.pad_id)
