"""Where calls differ from the stock class on purpose, and decoding, padding, tensors and rows."""

import copy
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Encoding, decoders, processors

from hf_tiktoken import load
from hf_tiktoken.transformers.batch import cells
from tests import generated
from tests.parity import assert_same_data, assert_same_rows, compiled_decoding, compiled_path, stock_of

WORDS = ["John", "lives", "", "in", "New", "York", "2024", "猫"]


@pytest.fixture(scope="module")
def small():
    tokenizer = load(generated.encoding(), engine="compiled", bos_token="<|start|>", add_bos_token=True)
    tokenizer.add_tokens(["café", "a very long added token, of more than sixteen bytes"])
    return tokenizer, stock_of(tokenizer)


@pytest.mark.parametrize("engine", ["compiled", "tokenizers"])
@pytest.mark.parametrize("trim_offsets", [False, True])
def test_pre_split_words_are_running_text(tokenizer, engine, trim_offsets):
    ours = tokenizer(engine=engine, trim_offsets=trim_offsets)
    batch = ours(WORDS, is_split_into_words=True, return_offsets_mapping=True)
    expected = stock_of(ours)([WORDS[0], *(f" {word}" for word in WORDS[1:])], is_split_into_words=True)
    assert (batch["input_ids"], batch.word_ids()) == (expected["input_ids"], expected.word_ids())
    assert ours.decode(batch["input_ids"]) == " ".join(WORDS)
    spelled = [
        WORDS[word][start:end]
        for word, (start, end) in zip(batch.word_ids(), batch["offset_mapping"], strict=True)
    ]
    assert spelled == ["John", "lives", "", "in", "New", "York", "2024", "猫", "猫", "猫"]


@pytest.mark.parametrize(
    "options", [{}, {"padding": True, "truncation": True, "max_length": 4, "return_offsets_mapping": True}]
)
def test_an_empty_batch(small, options):
    assert not any(small[0]([], **options).values())
    assert small[0]([], **options, return_tensors="np")["input_ids"].size == 0
    assert small[0].encode_flat([]).row_starts.tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncation": True, "max_length": 5, "stride": 5}, "stride=5"),
        ({"truncation": True, "max_length": 5, "stride": 4}, "stride=4"),
        ({"truncation": "only_second", "max_length": 5}, "Second sequence not provided"),
        ({"truncation": True, "max_length": -1}, "max_length must be"),
        ({"padding": True, "padding_side": "up"}, "padding_side"),
    ],
)
def test_impossible_options_are_named(small, options, message):
    with pytest.raises(ValueError, match=message):
        small[0]("the cat sat on the mat", **options)


@given(generated.texts("<|start|>"), st.booleans())
def test_single_texts_and_flat_ids(small, text, add_special_tokens):
    tokenizer, stock = small
    expected = stock(text, add_special_tokens=add_special_tokens, return_offsets_mapping=True)
    with compiled_path():
        assert tokenizer.encode(text, add_special_tokens=add_special_tokens) == expected["input_ids"]
        assert_same_data(tokenizer(text), stock(text))
        assert_same_rows(tokenizer(text).encodings, stock(text).encodings)
        flat = tokenizer.encode_flat([text, text], offsets=True, add_special_tokens=add_special_tokens)
    assert flat.ids.tolist() == expected["input_ids"] * 2
    assert list(map(tuple, flat.offsets.tolist())) == expected["offset_mapping"] * 2
    assert flat.row_starts.tolist() == [0, len(flat.ids) // 2, len(flat.ids)]


@pytest.mark.parametrize("tensors", [None, "np", "pt"])
def test_large_batches(small, tensors):
    if tensors == "pt":
        pytest.importorskip("torch")
    texts = [
        "the café 猫 " * n + "a very long added token, of more than sixteen bytes" for n in (0, 7, 30_000)
    ]
    options = {
        "padding": True,
        "return_offsets_mapping": True,
        "return_special_tokens_mask": True,
        "return_length": True,
    }
    with compiled_path():
        batch = small[0](texts, texts[::-1], **options, return_tensors=tensors)
    assert_same_data(batch, small[1](texts, texts[::-1], **options, return_tensors=tensors))


def test_lists_hold_the_right_number_of_references(tokenizer):
    from sys import getrefcount

    # Its id must be large, since Python does not count references to small integers.
    first = tokenizer()(" café" * 1000, return_offsets_mapping=True)
    shared = first["input_ids"][1], first["offset_mapping"][1]
    before = list(map(getrefcount, shared))
    second = tokenizer()(" café" * 1000, return_offsets_mapping=True)
    assert [count - old for count, old in zip(map(getrefcount, shared), before, strict=True)] == [1000, 1]
    del second
    assert list(map(getrefcount, shared)) == before


def test_a_text_longer_than_the_model_takes_is_warned_of():
    tokenizer = load(generated.encoding(), model_max_length=3)
    tokenizer("a")
    assert not tokenizer.deprecation_warnings
    tokenizer("a b c d e")
    assert tokenizer.deprecation_warnings


@given(st.lists(st.lists(st.integers(0, 570), max_size=60), min_size=1, max_size=4), st.booleans())
def test_decoding_any_ids(small, rows, skip):
    tokenizer, stock = small
    rows = [*rows, [562, 240, 159] * 40]
    table = np.array([rows[-1], (rows[0] + rows[-1])[:120]])
    for ids in (rows, table):
        with compiled_decoding():
            assert tokenizer.batch_decode(ids, skip) == stock.batch_decode(ids, skip)
    for ids in (rows, table, table[1], table[1].tolist()):
        with compiled_decoding():
            assert tokenizer.decode(ids, skip) == stock.decode(ids, skip)


@pytest.mark.parametrize("engine", ["compiled", "tokenizers"])
def test_decoding_honours_errors_as_tiktoken_does(tokenizer, oracle, engine):
    ours, theirs = tokenizer(engine=engine), oracle("gpt2")
    whole = theirs.encode("a\ufffd 猫<|endoftext|>", allowed_special="all")
    broken = [*whole[:-2], whole[-1]]
    for errors in ("replace", "ignore", "backslashreplace", "surrogateescape"):
        expected = [theirs.decode(ids, errors) for ids in (whole, broken)]
        assert ours.batch_decode([whole, broken], errors=errors) == expected
        assert ours.decode(np.array(broken), errors=errors) == expected[1]
        assert ours.decode(broken, True, errors=errors) == theirs.decode(broken[:-1], errors)
    assert ours.decode(whole, errors="strict") == theirs.decode(whole)
    for ids in (broken, [whole, broken], np.array([broken]), broken[-2]):
        with pytest.raises(UnicodeDecodeError):
            ours.decode(ids, errors="strict")
    with pytest.raises(LookupError, match="stirct"):
        ours.decode(whole[:1], errors="stirct")


def test_errors_is_refused_where_the_decoder_does_more_than_join_bytes():
    tokenizer = load(generated.encoding())
    tokenizer.backend_tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", 1)])
    assert tokenizer.decode(tokenizer.encode(" a")) == "a"
    with pytest.raises(ValueError, match="needs a byte-level"):
        tokenizer.decode(tokenizer.encode(" a"), errors="strict")


@pytest.mark.parametrize("ids", [[5, -100], [[5, -100] * 100], np.full((2, 100), -100), -100])
def test_decoding_a_masked_label(small, ids):
    with pytest.raises(ValueError, match="masked label"):
        small[0].decode(ids)


@given(
    st.lists(st.lists(st.integers(0, 500), min_size=1, max_size=9), min_size=1, max_size=4),
    st.sets(st.sampled_from(["attention_mask", "token_type_ids", "special_tokens_mask", "label"])),
    st.sampled_from([{}, {"padding": "max_length", "max_length": 11}, {"pad_to_multiple_of": 4}]),
    st.fixed_dictionaries(
        {}, optional={"padding_side": st.just("left"), "return_attention_mask": st.just(False)}
    ),
    st.sampled_from([list, np.array]),
)
def test_padding_equals_the_stock_method(small, rows, keys, length, options, kind):
    keys -= {"attention_mask"} if "return_attention_mask" in options else set()
    examples = [
        {"input_ids": kind(ids)}
        | {key: 0.5 if key == "label" else kind([i % 2 for i in ids]) for key in sorted(keys)}
        for ids in rows
    ]
    expected = small[1].pad(copy.deepcopy(examples), **length, **options, return_tensors="np")
    # The stock method ends in this class, and ours does not.
    with mock.patch(
        "transformers.tokenization_utils_base.BatchEncoding",
        side_effect=AssertionError("the stock method ran"),
    ):
        assert_same_data(small[0].pad(examples, **length, **options, return_tensors="np"), expected)


def test_rows_become_real_encodings_and_can_be_edited(small):
    batch, expected = (
        each(["the cat", "猫"], ["a b c", "d"], truncation=True, max_length=7) for each in small
    )
    assert isinstance(batch[0].to_encoding(), Encoding)
    assert_same_rows([batch[0].to_encoding(), pickle.loads(pickle.dumps(batch[-1]))], expected.encodings)
    assert len(pickle.dumps(batch)) < 5000
    for each in (batch, expected):
        each[0].pad(12, direction="left")
    assert_same_rows(batch.encodings, expected.encodings)
    assert cells(batch).offsets.tolist() == [list(span) for row in expected.encodings for span in row.offsets]


def test_another_post_processor_goes_to_the_stock_method():
    tokenizer = load(generated.encoding(), engine="compiled")
    trimming = processors.ByteLevel(trim_offsets=True)
    framing = processors.BertProcessing(("<|endoftext|>", 558), ("<|start|>", 560))
    tokenizer.backend_tokenizer.post_processor = processors.Sequence([framing, trimming])
    with pytest.warns(UserWarning, match="cannot run, since its post-processor"):
        assert not tokenizer.engine_status().running
    stock, options = stock_of(tokenizer), {"truncation": True, "max_length": 6, "padding": True}
    for arguments in (["the cat"], ["a", "the cat"], [["a", ("b", "the cat")]]):
        assert_same_data(tokenizer(*arguments, **options), stock(*arguments, **options))
    assert tokenizer.encode_flat(["a\ud800"]).ids.tolist() == stock.encode("a\ufffd")
    assert tokenizer.backend_tokenizer.truncation is None
    with pytest.raises(ValueError, match="stride=2"):
        tokenizer("the cat sat", truncation=True, max_length=4, stride=2)


def test_look_ups_all_along_a_long_row_do_not_each_read_the_row(tokenizer):
    """Scanning the row for each of these would take minutes."""
    n_words = 150_000
    batch = tokenizer(trim_offsets=True)(" the" * n_words)
    places = range(0, n_words, 3)
    assert [tuple(batch.word_to_tokens(word)) for word in places] == [(word, word + 1) for word in places]
    assert [batch.char_to_token(4 * word + 1) for word in places] == list(places)
    assert {batch.char_to_token(4 * word) for word in places} == {None}


def test_decoding_other_containers(small):
    pandas = pytest.importorskip("pandas")
    ids = small[1].encode("the café 猫 " * 30)
    for given_ids in (
        pandas.Series(ids),
        memoryview(np.array(ids)),
        tuple(ids),
        ids[:3],
        ids[5],
        [],
        [[], []],
    ):
        assert small[0].decode(given_ids) == small[1].decode(given_ids)


@given(generated.texts("café", "<|start|>"), st.sampled_from([{}, {"max_length": 3, "truncation": True}]))
def test_encode_and_tokenize_equal_the_stock_methods(small, text, options):
    assert small[0].encode(text, **options) == small[1].encode(text, **options)
    assert small[0].tokenize(text) == small[1].tokenize(text)
