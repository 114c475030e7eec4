"""Entity precision, recall and F1, from spans or from the arrays that `Trainer` collects."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from hf_tiktoken._support.tokens import starts_of
from hf_tiktoken.ner.annotations import SpanRow, spans_of
from hf_tiktoken.ner.positions import lengths_of_rows
from hf_tiktoken.ner.scheme import CLOSES, IGNORED, Labels, Scheme, are_plain, scheme_of

_Entity = tuple[int, int, int, str]
"""The index of an example, then a span of it."""


@dataclass(frozen=True)
class Scores:
    """How well predictions match the gold entities. A ratio with nothing to divide by is 0.

    Attributes:
        precision: The share of predicted entities that are right.
        recall: The share of gold entities that were found.
        f1: The harmonic mean of the two.
        support: The number of gold entities.
        by_label: The same for each entity type.

    Example:
        >>> print(score([[(0, 3, "PER"), (7, 11, "LOC")]], [[(0, 3, "PER")]]))
             precision  recall     f1  support
        LOC      0.000   0.000  0.000        1
        PER      1.000   1.000  1.000        1
        all      1.000   0.500  0.667        2
    """

    precision: float
    recall: float
    f1: float
    support: int
    by_label: Mapping[str, "Scores"] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        rows = [*self.by_label.items(), ("all", self)]
        width = max(len(name) for name, _ in rows)
        lines = (
            f"{name:{width}}  {row.precision:9.3f}  {row.recall:6.3f}  {row.f1:5.3f}  {row.support:7}"
            for name, row in rows
        )
        return "\n".join([f"{'':{width}}  precision  recall     f1  support", *lines])


def score(
    gold_spans: Iterable[SpanRow | Sequence[str]], predicted_spans: Iterable[SpanRow | Sequence[str]]
) -> Scores:
    """Score predicted entities: start, end and type must all be right.

    Tags are read as in seqeval's strict mode. If that would drop a gold entity, as with IOB1 tags, or only
    one side has closing tags, as with BIO against BIOES, both sides are read as in conlleval, where an I
    after an O opens an entity.

    Args:
        gold_spans: For each example, its spans in any shape that `encode_spans` takes, or its words' tags.
        predicted_spans: The same for the predictions, such as the result of `predict` or `decode_spans`.

    Returns:
        The scores over all entities (the micro average), with those of each type in `by_label`.

    Raises:
        ValueError: The two differ in their number of examples or tags, or a span or tag is malformed.

    Example:
        >>> score([[(3, 7, "LOC")], []], [[(3, 7, "LOC")], [(0, 2, "PER")]])
        Scores(precision=0.5, recall=1.0, f1=0.6666666666666666, support=1)
    """
    gold, predicted = list(gold_spans), list(predicted_spans)
    if len(gold) != len(predicted):
        raise ValueError(f"gold_spans has {len(gold)} examples, but predicted_spans has {len(predicted)}.")
    if not any(map(_holds_tags, chain(gold, predicted))):
        return _compare(_from_spans(gold), _from_spans(predicted))
    return _compare_tags(cast("list[Sequence[str]]", gold), cast("list[Sequence[str]]", predicted))


def _compare_tags(gold: list[Sequence[str]], predicted: list[Sequence[str]]) -> Scores:
    for example, rows in enumerate(zip(gold, predicted, strict=True)):
        if any(len(row) != len(rows[0]) or (len(row) and not _holds_tags(row)) for row in rows):
            raise ValueError(f"Example {example} needs spans on both sides, or the same number of tags.")
    names = set(chain(*gold, *predicted))
    scheme = scheme_of(sorted(names if are_plain(names) else names | {"O"}))
    gold_ids, predicted_ids = scheme.ids_of(gold), scheme.ids_of(predicted)
    # The strict rule of a scheme that closes its entities would drop every entity of one that does not.
    same_scheme = (scheme.label_roles[predicted_ids] & CLOSES).any() == scheme.marks_ends
    return _compare_ids(scheme, gold_ids, predicted_ids, lengths_of_rows(gold), same_scheme=same_scheme)


def compute_metrics(labels: Labels) -> Callable[[Sequence[ArrayLike]], dict[str, float]]:
    """Make the function that `Trainer(compute_metrics=...)` takes.

    It scores entities as `score` does, over the tokens whose label is not -100.

    Args:
        labels: The label names in the order of their ids.

    Returns:
        A function from logits (or predicted ids) and label ids to "precision", "recall", "f1" and "accuracy".

    Raises:
        ValueError: `labels` is not a valid list of labels.

    Example:
        >>> metrics = compute_metrics(["O", "B-LOC", "I-LOC"])
        >>> metrics(([[0, 1, 2, 1]], [[0, 1, 2, -100]]))
        {'precision': 1.0, 'recall': 1.0, 'f1': 1.0, 'accuracy': 1.0}
    """
    scheme = scheme_of(labels)

    def metrics(evaluation: Sequence[ArrayLike]) -> dict[str, float]:
        outputs, label_ids = evaluation[0], np.asarray(evaluation[1])
        # A model that also returns hidden states gives a tuple, with the logits first.
        predictions = np.asarray(outputs[0] if isinstance(outputs, tuple) else outputs)
        if predictions.ndim > label_ids.ndim:
            predictions = predictions.argmax(-1)
        labelled = label_ids != IGNORED
        gold, predicted = label_ids[labelled], predictions[labelled]
        if max(gold.max(initial=0), predicted.max(initial=0)) >= len(scheme.names):
            raise ValueError(f"There are label ids beyond the {len(scheme.names)} names in labels.")
        scores = _compare_ids(scheme, gold, predicted, labelled.sum(axis=1))
        accuracy = _ratio(int((gold == predicted).sum()), len(gold))
        return {"precision": scores.precision, "recall": scores.recall, "f1": scores.f1, "accuracy": accuracy}

    return metrics


def _holds_tags(row: object) -> bool:
    return isinstance(row, list | tuple | np.ndarray) and len(row) > 0 and isinstance(row[0], str)


def _from_spans(rows: Sequence[object]) -> set[_Entity]:
    return {(index, *span) for index, row in enumerate(rows) for span in spans_of(row, f"Example {index}")}


def _compare_ids(
    scheme: Scheme, gold: np.ndarray, predicted: np.ndarray, row_lengths: np.ndarray, same_scheme: bool = True
) -> Scores:
    def entities(ids: np.ndarray, *, strict: bool) -> set[_Entity]:
        runs = np.stack(scheme.read(ids, starts_of(row_lengths), strict=strict), axis=1).tolist()
        # These places count through all the rows, so they need no example to tell them apart.
        return {(0, first, stop, scheme.types[kind]) for first, stop, kind in runs}

    # Every gold entity counts. Predictions are held to the strict rule only if the gold tags keep it too.
    wanted = entities(gold, strict=False)
    is_strict = same_scheme and len(scheme.read(gold, starts_of(row_lengths), strict=True)[0]) == len(wanted)
    return _compare(wanted, entities(predicted, strict=is_strict))


def _compare(gold: set[_Entity], predicted: set[_Entity]) -> Scores:
    right, wanted, found = (
        Counter(entity[-1] for entity in side) for side in (gold & predicted, gold, predicted)
    )
    by_label = {name: _scores(right[name], wanted[name], found[name], {}) for name in sorted(wanted | found)}
    return _scores(right.total(), len(gold), len(predicted), by_label)


def _scores(right: int, wanted: int, found: int, by_label: Mapping[str, Scores]) -> Scores:
    return Scores(
        _ratio(right, found), _ratio(right, wanted), _ratio(2 * right, wanted + found), wanted, by_label
    )


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0.0
