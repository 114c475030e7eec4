"""Decoding from the columns that `datasets.map` keeps."""

import pytest

from hf_tiktoken import ner
from tests.ner.test_spans import BIO, TRIP, TRIP_SPANS
from tests.parity import needs_stock_windows

datasets = pytest.importorskip("datasets")
TEXTS, SPANS = [TRIP, "", "🦜 in  東京", TRIP, "no"], [TRIP_SPANS, [], [(6, 8, "LOC")], TRIP_SPANS, []]
WINDOWS = {"truncation": True, "max_length": 5, "return_overflowing_tokens": True}


def mapped(tok, batch_size=2, **options):
    rows = [[dict(zip(("start", "end", "label"), span, strict=True)) for span in row] for row in SPANS]
    return datasets.Dataset.from_dict({"text": TEXTS, "spans": rows}).map(
        lambda batch: ner.encode_spans(tok, batch["text"], batch["spans"], BIO, **options),
        batched=True,
        batch_size=batch_size,
        remove_columns=["text", "spans"],
        new_fingerprint="unhashed",
    )


@pytest.mark.parametrize("batch_size", [1, 2, 9])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"padding": True},
        *(pytest.param(WINDOWS | more, marks=needs_stock_windows) for more in ({}, {"stride": 2})),
    ],
)
def test_spans_return_from_the_offsets(tokenizer, stock, batch_size, options):
    texts = datasets.Dataset.from_dict({"text": TEXTS})["text"]
    for tok in (tokenizer(pad_token="<|endoftext|>", trim_offsets=True), stock("wordpiece")):
        dataset = mapped(tok, batch_size, return_offsets_mapping=True, **options)
        for batch in (dataset, dataset[:], dataset.with_format("numpy")[:]):
            assert ner.decode_spans(batch, dataset["labels"], BIO, texts=texts) == SPANS


@pytest.mark.parametrize("side", ["left", "right"])
def test_windows_of_a_plain_call_are_merged(tokenizer, side):
    tok, options = tokenizer(truncation_side=side), {**WINDOWS, "stride": 2}
    labels = ner.encode_spans(tok, TEXTS, SPANS, BIO, **options)["labels"]
    assert ner.decode_spans(tok(TEXTS, **options), labels, BIO, texts=TEXTS) == SPANS


def test_words_return_from_the_labels(tokenizer):
    words = [["Xerxes", "left"], ["New", "York"]]
    columns = dict(ner.encode_words(tokenizer(), words, [[3, 0], [1, 2]], BIO))
    assert ner.decode_spans(columns, columns["labels"], BIO, texts=words) == [
        [(0, 1, "PER")],
        [(0, 2, "LOC")],
    ]
    with pytest.raises(ValueError, match="encode_words"):
        ner.decode_spans({"input_ids": columns["input_ids"]}, columns["labels"], BIO, texts=words)


@pytest.mark.parametrize(
    ("offsets", "texts", "message"),
    [
        (False, TEXTS, "return_offsets_mapping=True"),
        (True, TEXTS[::-1], "Example 0 has tokens beyond"),
        (True, TEXTS * 2, "5 rows for 10 texts"),
        (True, TEXTS[:2], "5 rows for 2 texts"),
    ],
)
def test_columns_that_do_not_match_are_refused(tokenizer, offsets, texts, message):
    dataset = mapped(tokenizer(), return_offsets_mapping=offsets)
    with pytest.raises(ValueError, match=message):
        ner.decode_spans(dataset[:], dataset["labels"], BIO, texts=texts)
