import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from hf_tiktoken import ner

BIO = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]
BILOU = ner.label_names(["LOC", "PER"], "BILOU")
TRIP = "Ann flew to New York City today"
TRIP_SPANS = [(0, 3, "PER"), (12, 25, "LOC")]


def names(row, labels=BIO):
    return " ".join("_" if label == -100 else labels[label] for label in row)


@pytest.mark.parametrize(
    ("text", "spans", "bio", "bilou"),
    [
        ("in Rome", [(3, 7, "LOC")], "O B-LOC", "O U-LOC"),
        ("a🦜b", [(1, 2, "PER")], "O B-PER I-PER I-PER O", "O B-PER I-PER L-PER O"),
        ("Rome Paris", [(5, 10, "LOC"), (0, 4, "LOC")], "B-LOC I-LOC B-LOC", "B-LOC L-LOC U-LOC"),
        ("🦜🦜", [(0, 1, "PER"), (1, 2, "PER")], "B-PER I-PER I-PER " * 2, "B-PER I-PER L-PER " * 2),
        ("in  New\nYork", [(4, 12, "LOC")], "O O B-LOC I-LOC I-LOC", "O O B-LOC I-LOC L-LOC"),
        ("", [], "", ""),
    ],
)
@pytest.mark.parametrize("trim_offsets", [False, True])
def test_spans_become_labels_and_return(tokenizer, text, spans, bio, bilou, trim_offsets):
    for labels, expected in ((BIO, bio), (BILOU, bilou)):
        batch = ner.encode_spans(tokenizer(trim_offsets=trim_offsets), [text], [spans], labels)
        assert names(batch["labels"][0], labels) == expected.strip()
        assert ner.decode_spans(batch, batch["labels"], labels) == [sorted(spans)]


def test_a_token_with_a_space_and_part_of_a_character_opens_the_entity(tokenizer):
    batch = ner.encode_spans(
        tokenizer("cl100k_base"), [" 猫"], [[(1, 2, "PER")]], BIO, return_offsets_mapping=True
    )
    assert batch["offset_mapping"] == [[(0, 2), (1, 2), (1, 2)]]
    assert names(batch["labels"][0]) == "B-PER I-PER I-PER"


@pytest.mark.parametrize("text", ["cafe\u0301 x", "cafe\u0301"])
def test_an_accent_that_nfc_absorbs_stays_in_the_span(tokenizer, text):
    batch = ner.encode_spans(tokenizer("qwen"), [text], [[(0, 5, "LOC")]], BIO)
    assert ner.decode_spans(batch, batch["labels"], BIO) == [[(0, 5, "LOC")]]


@pytest.mark.parametrize("return_tensors", [None, "np", "pt"])
def test_bos_and_padding_are_ignored(tokenizer, return_tensors):
    if return_tensors == "pt":
        pytest.importorskip("torch")
    llama = tokenizer("llama3", pad_token="<|end_of_text|>")
    spans = [[(3, 7, "LOC")], []]
    options = {"padding": True, "padding_side": "left", "return_tensors": return_tensors}
    batch = ner.encode_spans(llama, ["in Rome", "no"], spans, BIO, **options)
    assert type(batch["labels"]) is type(batch["input_ids"])
    assert [names(row) for row in batch["labels"]] == ["_ O B-LOC", "_ _ O"]
    assert ner.decode_spans(batch, batch["labels"], BIO) == spans


@pytest.mark.parametrize(
    ("spans", "reason", "expanded", "results", "dropped"),
    [
        ([(3, 6, "LOC")], "inside_token", "O B-LOC O", [(3, 7, "LOC")], "O _ O"),
        (
            [(3, 5, "LOC"), (5, 11, "PER")],
            "shared_token",
            "O B-LOC B-PER",
            [(3, 7, "LOC"), (8, 11, "PER")],
            "O _ _",
        ),
        ([(3, 5, "LOC"), (5, 7, "PER")], "shared_token", "O B-LOC O", [(3, 7, "LOC"), None], "O _ O"),
        ([(2, 8, "LOC")], "whitespace", "O B-LOC O", [(3, 7, "LOC")], "O _ O"),
        ([(2, 3, "LOC")], "empty", "O O O", [None], "O O O"),
    ],
)
def test_a_misaligned_span_follows_the_policy(tokenizer, spans, reason, expanded, results, dropped):
    arguments = tokenizer(), ["fine", "in Rome now"], [[], spans], BIO
    with pytest.raises(ValueError, match=r'Example 1: .*misaligned="expand"'):
        ner.encode_spans(*arguments)
    for policy, row, after in (("expand", expanded, results), ("drop", dropped, [None] * len(spans))):
        batch = ner.encode_spans(*arguments, misaligned=policy)
        assert names(batch["labels"][1]) == row
        assert batch.adjusted == [
            (1, span, reason, result) for span, result in zip(spans, after, strict=True)
        ]


@pytest.mark.parametrize(
    ("side", "max_length", "row", "changes"),
    [
        ("right", 6, "B-PER O O B-LOC I-LOC I-LOC", []),
        ("right", 5, "B-PER O O B-LOC I-LOC", [(TRIP_SPANS[1], (12, 20, "LOC"))]),
        ("right", 3, "B-PER O O", [(TRIP_SPANS[1], None)]),
        ("left", 3, "B-LOC I-LOC O", [(TRIP_SPANS[0], None), (TRIP_SPANS[1], (16, 25, "LOC"))]),
    ],
)
def test_truncated_entities_are_listed(tokenizer, side, max_length, row, changes):
    options = {"misaligned": "expand", "truncation": True, "max_length": max_length}
    batch = ner.encode_spans(tokenizer(truncation_side=side), [TRIP], [TRIP_SPANS], BIO, **options)
    assert names(batch["labels"][0]) == row
    assert batch.adjusted == [(0, span, "truncated", result) for span, result in changes]


def test_a_cut_inside_a_character_is_noticed(tokenizer):
    with pytest.raises(ValueError, match="cut off"):
        ner.encode_spans(tokenizer(model_max_length=3), ["a🦜"], [[(1, 2, "PER")]], BIO, truncation=True)


def test_each_token_is_read_from_the_window_that_shows_it_best(tokenizer):
    options = {"truncation": True, "max_length": 5, "stride": 2, "return_overflowing_tokens": True}
    batch = ner.encode_spans(tokenizer(), [TRIP], [TRIP_SPANS], BIO, **options)
    assert [names(row) for row in batch["labels"]] == ["B-PER O O B-LOC I-LOC", "B-LOC I-LOC I-LOC O"]
    batch.pop("overflow_to_sample_mapping")
    wrong_at_the_inner_edges = [[3, 0, 0, 1, 0], [0, 2, 2, 0]]
    assert ner.decode_spans(batch, wrong_at_the_inner_edges, BIO) == [TRIP_SPANS]


def test_predictions_may_be_ill_formed_and_padded(tokenizer):
    texts = ["Ann flew to", "New York"]
    predictions = np.array([[4, 2, 2, 1], [2, 1, 1, 1]])
    expected = [[(0, 3, "PER"), (4, 11, "LOC")], [(0, 3, "LOC"), (4, 8, "LOC")]]
    assert (
        ner.decode_spans(ner.encode_spans(tokenizer(), texts), predictions, dict(enumerate(BIO))) == expected
    )
    assert ner.decode_spans(tokenizer()(texts), predictions, BIO, texts=texts) == expected


def test_a_batch_survives_pickling(tokenizer):
    span = {"start": 3, "end": 6, "label": "LOC"}
    batch = pickle.loads(
        pickle.dumps(ner.encode_spans(tokenizer(), ["in Rome"], [[span]], BIO, misaligned="expand"))
    )
    assert ner.decode_spans(batch, batch["labels"], BIO) == [[batch.adjusted[0].result]] == [[(3, 7, "LOC")]]


def test_an_empty_batch(tokenizer):
    batch = ner.encode_spans(tokenizer(), [], [], BIO)
    assert batch["labels"] == ner.decode_spans(batch, [], BIO) == []


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([(0, 4, "LOC"), (3, 7, "LOC")], r"overlapping spans \(0, 4\) and \(3, 7\)"),
        ([(3, 8, "LOC")], "outside its 7 characters"),
        ([(-1, 2, "LOC")], "outside"),
        ([(3, 3, "LOC")], "empty"),
        ([(3, 7, "CITY")], "entity type 'CITY'"),
        ([(3.0, 7, "LOC")], "integers"),
        ([{"start": 3, "end": 7}], "dicts with those keys"),
        ((3, 7, "LOC"), "a list of"),
        ("LOC", "a list of"),
        ([(3, 7, 1)], "label is a name"),
        ([(0, 7, "LOC")], "needs the label 'I-LOC'"),
    ],
)
def test_a_bad_span_names_its_example(tokenizer, spans, message):
    with pytest.raises(ValueError, match=f"Example 1 .*{message}"):
        ner.encode_spans(tokenizer(), ["fine", "in Rome"], [[], spans], ["O", "B-LOC"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "in Rome"}, "put it in a list"),
        ({"texts": [None]}, "Example 0 of texts is NoneType"),
        ({"spans": []}, "1 examples, but spans has 0"),
        ({"labels": None}, "Pass labels"),
        ({"labels": ["LOC", "VERB"]}, 'no "O"'),
        ({"labels": ["B-LOC"]}, 'must hold "O"'),
        ({"labels": {"O": 0}}, "id2label"),
        ({"misaligned": "skip"}, "not 'skip'"),
        ({"text_pair": ["x"]}, "encode_answers"),
    ],
)
def test_bad_arguments_say_what_to_pass(tokenizer, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ner.encode_spans(tokenizer(), **{"texts": ["in Rome"], "spans": [[]], "labels": BIO, **arguments})


@pytest.mark.parametrize(
    ("label_ids", "message"),
    [
        ([0, 1], "for each row"),
        ([[0]], "2 tokens, but only 1"),
        ([[0, 0], [0, 0]], "1 rows"),
        ([[0, 5]], "Example 0 has the label id 5"),
        (np.zeros((1, 2, 5)), "argmax"),
    ],
)
def test_bad_predictions_are_refused(tokenizer, label_ids, message):
    with pytest.raises(ValueError, match=message):
        ner.decode_spans(ner.encode_spans(tokenizer(), ["in Rome"]), label_ids, BIO)


@pytest.mark.parametrize(
    ("name", "text", "entity"),
    [
        ("o200k_base", "中国、日本", "日本"),
        ("o200k_base", "他说，中国很大", "中国"),
        ("cl100k_base", "Paris/London", "London"),
        ("gpt2", "Acme Inc., then", "Acme Inc."),
        ("gpt2", "Acme (UK), then", "Acme (UK)"),
        ("gpt2", "saw K-On!! then", "K-On!!"),
        ("cl100k_base", "@name said", "@name"),
    ],
)
@pytest.mark.parametrize("n_texts", [1, 2])
def test_punctuation_that_shares_a_token_is_no_part_of_it(tokenizer, name, text, entity, n_texts):
    spans = [[(text.index(entity), text.index(entity) + len(entity), "LOC")]] * n_texts
    batch = ner.encode_spans(tokenizer(name), [text] * n_texts, spans, BIO)
    assert ner.decode_spans(batch, batch["labels"], BIO) == spans


def test_a_span_that_needs_such_punctuation_is_listed(tokenizer):
    batch = ner.encode_spans(
        tokenizer("cl100k_base"), ["ASP.NET"], [[(3, 7, "LOC")]], BIO, misaligned="expand"
    )
    assert batch.adjusted == [(0, (3, 7, "LOC"), "punctuation", (4, 7, "LOC"))]


@pytest.mark.parametrize(
    "spans",
    [
        [(3, 7, "LOC"), [3, 7, "LOC"]],
        [{"id": 1, "start_offset": 3, "end_offset": 7, "label": "LOC"}],
        [{"type": "labels", "value": {"start": 3, "end": 7, "text": "Rome", "labels": ["LOC"]}}],
        [{"start": 3, "end": 7, "token_start": 1, "token_end": 1, "label": "LOC"}],
        [{"entity_group": "LOC", "score": 0.9, "word": "Rome", "start": 3, "end": 7}],
        [{"name": "Rome", "span": [3, 7], "type": "LOC"}],
        [SimpleNamespace(start=1, end=2, start_char=3, end_char=7, label=385, label_="LOC")],
        [ner.ScoredSpan(3, 7, "LOC", 0.9)],
        {"start": np.array([3]), "end": [7], "label": ["LOC"]},
        np.array([{"start": 3, "end": 7, "label": "LOC"}]),
    ],
)
def test_spans_as_tools_give_them(tokenizer, spans):
    no_spans = [None, {"start": [], "end": [], "label": []}]
    batch = ner.encode_spans(tokenizer(), ["in Rome", "no", "no"], [spans, *no_spans], BIO)
    assert (batch["labels"], batch.adjusted) == ([[0, 1], [0], [0]], [])
    assert ner.encode_spans(tokenizer(), ["in Rome"], [spans], BIO)["labels"] == [[0, 1]]


@pytest.mark.parametrize(
    "options", [{"overlapping": "longest"}, {"misaligned": "drop"}, {"misaligned": "expand"}]
)
def test_the_longest_of_overlapping_spans_is_kept(tokenizer, options):
    shorter = [(9, 15, "PER"), (12, 20, "LOC"), (12, 25, "PER")]
    spans = [*shorter[:2], *TRIP_SPANS, shorter[2], (9, 11, "PER")]
    batch = ner.encode_spans(tokenizer(), ["no", TRIP], [[], spans], BIO, **options)
    assert names(batch["labels"][1]) == "B-PER O B-PER B-LOC I-LOC I-LOC O"
    assert batch.adjusted == [(1, span, "overlap", None) for span in shorter]
    with pytest.raises(ValueError, match='overlapping="longest"'):
        ner.encode_spans(tokenizer(), [TRIP], [spans], BIO, **{**options, "overlapping": "raise"})


def test_a_span_that_quotes_another_place_is_refused(tokenizer):
    span = {"start": 5, "end": 6, "labels": ["LOC"], "text": "A"}  # in UTF-16 units, as a browser counts
    with pytest.raises(ValueError, match=r"Example 0 .* says that it is 'A', but the text has 'B'"):
        ner.encode_spans(tokenizer(), ["😀😀 A B"], [[span]], BIO)
    assert ner.encode_spans(tokenizer(), ["i in a"], [[span]], BIO)["labels"] == [[0, 0, 1]]


def test_a_span_that_prodigy_marks_as_rejected_is_left_out(tokenizer):
    spans = [
        {"start": 0, "end": 2, "label": "PER", "answer": "reject"},
        {"start": 3, "end": 7, "label": "LOC", "answer": "accept"},
    ]
    assert ner.encode_spans(tokenizer(), ["in Rome"], [spans], BIO)["labels"] == [[0, 1]]


@pytest.mark.parametrize("n_examples", [1, 2])
def test_io_labels_hold_spans_unless_two_would_merge(tokenizer, n_examples):
    labels, texts = ["O", "LOC"], ["to New York"] * n_examples
    batch = ner.encode_spans(tokenizer(), texts, [[(3, 11, "LOC")]] * n_examples, labels)
    assert batch["labels"] == [[0, 1, 1]] * n_examples
    assert (
        ner.encode_spans(tokenizer(), ["Rome"] * 2, [[(0, 4, "LOC")]] * 2, labels)["labels"] == [[1, 1]] * 2
    )
    with pytest.raises(ValueError, match=r"Example 0 has two LOC spans in a row.*label_names"):
        ner.encode_spans(tokenizer(), texts, [[(3, 6, "LOC"), (7, 11, "LOC")]] * n_examples, labels)
    assert ner.label_names(labels) == ["O", "B-LOC", "I-LOC"]


def test_a_text_whose_offsets_the_tokenizer_shifts_is_refused():
    from transformers import AutoTokenizer

    texts, spans, labels = ["Hi", "\x1b I saw Rome"], [[], [(8, 12, "LOC")]], ["O", "B-LOC"]
    shifting = AutoTokenizer.from_pretrained("google-t5/t5-small")
    assert shifting(texts[1], return_offsets_mapping=True)["offset_mapping"][-2][1] != len(texts[1])
    with pytest.raises(ValueError, match="Example 1 starts with the control character"):
        ner.encode_spans(shifting, texts, spans, labels)
    bert = AutoTokenizer.from_pretrained("google-bert/bert-base-cased")
    assert ner.encode_spans(bert, texts, spans, labels)["labels"][1] == [-100, 0, 0, 1, -100]
