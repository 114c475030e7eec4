"""Splitting and truncating take any tokenizer, including those that drop or rewrite text."""

import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import split_text, truncate_text
from tests.splitting.guarantees import PIECES, TEXTS, texts_of


@functools.cache
def trained(kind):
    """A tokenizer like BERT's or T5's, with truncation and padding left on as a saved one may have them."""
    specials = ["[UNK]", "[CLS]", "[SEP]"]
    if kind == "WordPiece":
        backend, trainer = Tokenizer(models.WordPiece()), trainers.WordPieceTrainer(special_tokens=specials)
        backend.normalizer, backend.pre_tokenizer = (
            normalizers.BertNormalizer(),
            pre_tokenizers.BertPreTokenizer(),
        )
    else:
        backend = Tokenizer(models.Unigram())
        trainer = trainers.UnigramTrainer(special_tokens=specials, unk_token="[UNK]")
        backend.normalizer, backend.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
    backend.train_from_iterator(PIECES, trainer)
    backend.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    plain = Tokenizer.from_str(backend.to_str())
    backend.enable_truncation(5)
    backend.enable_padding(length=5)
    return PreTrainedTokenizerFast(tokenizer_object=backend), plain


@pytest.mark.parametrize("kind", ["WordPiece", "Unigram"])
@settings(max_examples=max(150, settings.default.max_examples))
@given(
    text=TEXTS,
    budget=st.integers(24, 40),
    overlap=st.sampled_from([0, 0, 5]),
    format=st.sampled_from(["text", "markdown"]),
)
def test_a_fast_tokenizer_of_another_kind(kind, text, budget, overlap, format):
    fast, plain = trained(kind)
    chunks = split_text(fast, text, budget, overlap, format=format)
    for chunk in chunks:
        assert chunk.n_tokens == len(plain.encode(chunk.text)) <= budget
    ends = [0, *(chunk.end for chunk in chunks)]
    assert "".join(chunk.text[end - chunk.start :] for chunk, end in zip(chunks, ends, strict=False)) == text
    for keep in ("start", "end", "ends"):
        assert len(plain.encode(truncate_text(fast, text, budget - 20, keep))) <= budget - 20


def test_every_kind_of_source(tokenizer, oracle, tmp_path):
    tokenizer().save_pretrained(tmp_path)
    file = tmp_path / "tokenizer.json"
    for source in ("gpt2", "gpt-2", oracle("gpt2"), tmp_path, file, Tokenizer.from_file(str(file))):
        assert texts_of(split_text(source, "a b c<|endoftext|>", 7)) == ["a b", " c<|endoftext|", ">"]
        assert truncate_text(source, "a b c", 2) == "a b"


@pytest.mark.parametrize("function", [split_text, truncate_text])
def test_what_is_no_tokenizer_is_refused(function):
    with pytest.raises(TypeError, match="tokenizer"):
        function(len, "text", 5)


def test_a_budget_holds_when_the_model_encodes_the_result(model_folder, corpus):
    stock = PreTrainedTokenizerFast.from_pretrained(model_folder("llama2"))
    text = "word " * 100 + corpus("zh")[0]
    assert len(stock.encode(truncate_text(stock, text, 32))) == 32
    assert len(stock.encode(truncate_text(stock, text, 32, add_special_tokens=False))) == 33
    assert all(chunk.n_tokens == len(stock.encode(chunk.text)) <= 32 for chunk in split_text(stock, text, 32))
