import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_tiktoken import ner


@pytest.mark.parametrize(("scheme", "prefixes"), [("IOB2", "BI"), ("BILOU", "BILU"), ("IOBES", "BIES")])
@settings(max_examples=40)
@given(data=st.data())
def test_scores_equal_seqevals_strict_mode(scheme, prefixes, data):
    metrics, schemes = pytest.importorskip("seqeval.metrics"), pytest.importorskip("seqeval.scheme")
    scheme = getattr(schemes, scheme)
    labels = ["O", *(f"{prefix}-{kind}" for kind in ("LOC", "PER") for prefix in prefixes)]
    tag = st.sampled_from(labels)
    pairs = st.lists(st.tuples(tag, st.none() | tag), max_size=8)
    rows = [*data.draw(st.lists(pairs, max_size=4)), [(labels[1], None), (labels[len(prefixes)], None)]]
    gold, predicted = [[a for a, _ in row] for row in rows], [[b or a for a, b in row] for row in rows]
    gold = [well_formed(row, schemes.Entities([row], scheme).entities[0]) for row in gold]
    report = metrics.classification_report(
        gold, predicted, mode="strict", scheme=scheme, output_dict=True, zero_division=0
    )
    expected = {name: pytest.approx(list(row.values())) for name, row in report.items() if "avg" not in name}
    overall = list(report["micro avg"].values())

    as_spans = (
        [
            [(each.start, each.end, each.tag) for each in row]
            for row in schemes.Entities(side, scheme).entities
        ]
        for side in (gold, predicted)
    )
    for scores in (ner.score(gold, predicted), ner.score(*as_spans)):
        assert figures(scores) == pytest.approx(overall)
        assert {name: figures(each) for name, each in scores.by_label.items()} == expected

    gold_ids, predicted_ids = np.full((len(rows), 20), -100), np.ones((len(rows), 20), int)
    for ids, side in ((gold_ids, gold), (predicted_ids, predicted)):
        for index, row in enumerate(side):
            ids[index, 1 : 2 * len(row) : 2] = [labels.index(name) for name in row]
    logits = np.eye(len(labels))[predicted_ids]
    for predictions in (predicted_ids, logits, (logits, None)):
        found = ner.compute_metrics(labels)((predictions, gold_ids))
        assert list(found.values()) == pytest.approx([*overall[:3], metrics.accuracy_score(gold, predicted)])


def well_formed(tags, entities):
    inside = {index for entity in entities for index in range(entity.start, entity.end)}
    return [tag if index in inside else "O" for index, tag in enumerate(tags)]


def test_iob1_loses_no_entity():
    gold, labels = ["I-PER", "O", "I-LOC", "B-LOC"], ner.label_names(["LOC", "PER"])
    assert figures(ner.score([gold], [["O", "O", "O", "B-LOC"]])) == [1, 1 / 3, 0.5, 3]
    assert figures(ner.score([gold[:3]], [gold[:3]])) == [1, 1, 1, 2]
    assert ner.compute_metrics(labels)(([[0, 0, 0, 1]], [[labels.index(tag) for tag in gold]]))["f1"] == 0.5


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.sampled_from(["O", "B-X", "I-X", "B-Y", "I-Y"])] * 2), max_size=12))
def test_gold_that_opens_with_i_is_scored_as_conlleval_does(pairs):
    metrics = pytest.importorskip("seqeval.metrics")
    gold, predicted = ([list(side)] for side in zip(("I-X", "I-X"), *pairs, strict=True))
    assert ner.score(gold, predicted).f1 == pytest.approx(metrics.f1_score(gold, predicted))


@pytest.mark.parametrize("tags", ["X-B X-I X-B O", "B_X I_X B_X O", "B I B O"])
def test_other_spellings_of_tags_are_scored(tags):
    assert figures(ner.score([tags.split()], [tags.split()])) == [1, 1, 1, 2]


def figures(scores):
    return [scores.precision, scores.recall, scores.f1, scores.support]


def test_any_shape_of_span_is_scored():
    gold = [[{"start": 0, "end": 3, "label": "PER"}] * 2, None]
    assert figures(ner.score(gold, [[ner.ScoredSpan(0, 3, "PER", 0.9)], []])) == [1, 1, 1, 1]
    assert figures(ner.score([], [])) == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([], "1 examples, but predicted_spans has 0"),
        ([["O"]], "same number"),
        ([[(0, 1, "X")] * 2], "both sides"),
    ],
)
def test_sides_that_do_not_match_are_refused(predicted, message):
    with pytest.raises(ValueError, match=message):
        ner.score([["O", "B-X"]], predicted)


@pytest.mark.parametrize("closed", ["S-PER O B-LOC E-LOC S-LOC", "U-PER O B-LOC L-LOC U-LOC"])
def test_the_sides_can_differ_in_whether_they_close_entities(closed):
    closed, bio = closed.split(), ["B-PER", "O", "B-LOC", "I-LOC", "O"]
    assert figures(ner.score([closed], [bio])) == [1, 2 / 3, 0.8, 3]
    assert figures(ner.score([bio], [closed])) == [2 / 3, 1, 0.8, 2]


def test_a_model_that_has_closing_labels_must_use_them():
    metrics = ner.compute_metrics(["O", "B-X", "I-X", "L-X", "U-X"])
    assert metrics(([[1, 2]], [[1, 3]]))["f1"] == 0
