"""The same results from the stock class, and from one example as from many."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_tiktoken import ner
from tests.ner.test_round_trip import examples, promised
from tests.ner.test_spans import BILOU, BIO
from tests.parity import STOCK_READS_ALL

WORDS = st.lists(
    st.sampled_from(["Xerxes", "in", "", ",", "北京", "在", "。", "2024", "é", "a b"]), max_size=6
)
OPTIONS = st.sampled_from(
    [
        {},
        {"truncation": True, "max_length": 5},
        {"padding": "max_length", "max_length": 80, "padding_side": "left", "return_tensors": "np"},
        {"truncation": True, "max_length": 6, "stride": 2, "return_overflowing_tokens": STOCK_READS_ALL},
    ]
)
ENCODABLE = examples().filter(lambda example: "\ud800" not in example[0])


def contents(batch, *names):
    columns = [batch[name] for name in ("input_ids", "labels", *names)]
    return [column.tolist() if hasattr(column, "tolist") else column for column in columns], batch.adjusted


@given(batch=st.lists(ENCODABLE, max_size=3), options=OPTIONS)
def test_spans_with_the_stock_class(tokenizer, stock, batch, options):
    texts, spans = [text for text, _ in batch], [row for _, row in batch]
    ours, theirs, wordpiece = (
        ner.encode_spans(tok, texts, spans, BIO, misaligned="expand", **options)
        for tok in (tokenizer(pad_token="<|endoftext|>"), stock(), stock("wordpiece"))
    )
    assert contents(ours) == contents(theirs)
    for encoded in (theirs, wordpiece):
        assert ner.decode_spans(encoded, encoded["labels"], BIO) == promised(spans, encoded.adjusted)


@given(
    words=st.lists(WORDS, max_size=3),
    options=OPTIONS,
    separator=st.sampled_from([{}, {"word_separator": ""}, {"word_separator": " "}]),
)
def test_words_with_the_stock_class(tokenizer, stock, words, options, separator):
    tags = [[index % 3 for index in range(len(row))] for row in words]
    options = {**options, **separator, "misaligned": "expand", "return_offsets_mapping": True}
    ours, theirs, sped_up = (
        contents(ner.encode_words(tok, words, tags, BIO, **options), "offset_mapping")
        for tok in (tokenizer(pad_token="<|endoftext|>"), stock(), stock("sped up"))
    )
    assert ours == theirs == sped_up


def first_of_two(encode, tok, example, gold, labels, **options):
    """Checks that an example alone gets the labels and changes that it gets in a larger batch."""
    one, two = (encode(tok, [example] * n, [gold] * n, labels, misaligned="drop", **options) for n in (1, 2))
    assert one["labels"] * 2 == two["labels"]
    assert one.adjusted == [change for change in two.adjusted if change.example == 0]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpt2", {"trim_offsets": True, "add_prefix_space": True}),
        ("qwen", {}),
        ("o200k_base", {}),
        ("wordpiece", {}),
    ],
)
@given(example=ENCODABLE, labels=st.sampled_from([BIO, BILOU]), max_length=st.sampled_from([5, 99]))
def test_one_text_is_labelled_as_in_a_batch(tokenizer, stock, name, settings, example, labels, max_length):
    tok = stock(name) if name == "wordpiece" else tokenizer(name, **settings)
    first_of_two(ner.encode_spans, tok, *example, labels, truncation=True, max_length=max_length)


@given(words=WORDS, labels=st.sampled_from([BIO, BILOU, ["O", "LOC"], ["NOUN", "VERB"]]), data=st.data())
def test_one_list_of_words_is_labelled_as_in_a_batch(tokenizer, stock, words, labels, data):
    tags = [data.draw(st.sampled_from(labels)) for _ in words]
    for tok in (tokenizer(), stock("wordpiece")):
        for label_all_tokens in (False, True):
            first_of_two(ner.encode_words, tok, words, tags, labels, label_all_tokens=label_all_tokens)


@pytest.mark.parametrize("n_texts", [1, 2])
@pytest.mark.parametrize("dropped", ["\u200b", "\0", " \ufeff", "\ufffd\xad"])
def test_characters_that_the_tokenizer_drops_are_no_part_of_an_entity(stock, dropped, n_texts):
    texts, spans = [f"in Rome{dropped} a"] * n_texts, [[(3, 7, "LOC")]] * n_texts
    batch = ner.encode_spans(stock("wordpiece"), texts, spans, BIO)
    assert ner.decode_spans(batch, batch["labels"], BIO, by="word") == spans


def test_offsets_as_an_array_for_a_sentence_with_no_words(stock):
    batch = ner.encode_words(stock(), [[]], return_offsets_mapping=True, return_tensors="np")
    assert batch["offset_mapping"].tolist() == [[]]


def test_windows_that_an_old_tokenizers_would_drop_are_refused(tokenizer, stock, monkeypatch):
    monkeypatch.setattr("hf_tiktoken.ner.tokenizing._library_drops_windows", lambda: True)
    windows, long = {"truncation": True, "max_length": 6, "return_overflowing_tokens": True}, ["a " * 9 + "a"]
    with pytest.raises(RuntimeError, match="Upgrade tokenizers"):
        ner.encode_spans(stock("wordpiece"), long, [[]], BIO, **windows)
    assert len(ner.encode_spans(stock("wordpiece"), ["a"], [[]], BIO, **windows)["labels"]) == 1
    assert len(ner.encode_spans(tokenizer(), long, [[]], BIO, **windows)["labels"]) == 2
    assert len(ner.encode_spans(stock("sped up"), long, [[]], BIO, **windows)["labels"]) == 2
