"""The JSON and JSON Lines files of doccano, Label Studio, Prodigy and spaCy."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hf_tiktoken.ner.annotations import quoted_spans_of
from hf_tiktoken.ner.reading.examples import Example, LineError, Sentence, examples_of
from hf_tiktoken.ner.reading.offsets import Record, in_characters

_SPAN_KEYS = ("ents", "spans", "entities", "label", "labels", "annotations")
_PYTHON_SPAN_KEYS = ("ents", "spans")  # spaCy's and Prodigy's, whose offsets always count Python characters
_WORD_KEYS, _TAG_KEYS = ("tokens", "words"), ("ner_tags", "tags", "labels")
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")


def read_export(content: str, text_key: str | None, offsets: str | None) -> list[Example]:
    found = [item for line, value in _values(content) for item in _items(line, value, text_key)]
    records = [item for item in found if isinstance(item, Record)]
    if records and len(records) == len(found) and all(record.spans is None for record in records):
        raise LineError(
            records[0].line, f"No record has spans. Put them under one of the keys {', '.join(_SPAN_KEYS)}."
        )
    with_spans = iter(in_characters(records, offsets))
    with_words = iter(examples_of([item for item in found if isinstance(item, Sentence)]))
    return [next(with_spans if isinstance(item, Record) else with_words) for item in found]


def _values(content: str) -> Iterator[tuple[int, Any]]:
    """Each value of JSON Lines, or each element of one JSON array, with the line that it starts on."""
    decode = json.JSONDecoder().raw_decode
    opening = re.match(r'\s*\[(?!\s*")', content)  # a line of spaCy's ["text", {...}] is no array of records
    at, counted, line = opening.end() if opening else 0, 0, 1
    try:
        if opening:
            json.loads(content)  # from here on, commas and the closing bracket are known to be in place
        while (at := _skip_space(content, at)) < len(content):
            if opening and content[at] in ",]":
                at += 1
                continue
            line, counted = line + content.count("\n", counted, at), at
            value, at = decode(content, at)
            yield line, value
    except json.JSONDecodeError as error:
        raise LineError(
            error.lineno, f"This is not valid JSON. {error.msg}, at column {error.colno}."
        ) from None
    except RecursionError:
        raise LineError(line, "This JSON is nested too deeply.") from None


def _skip_space(content: str, at: int) -> int:
    match = _BETWEEN_VALUES.match(content, at)
    return match.end() if match else at


def _items(line: int, value: Any, text_key: str | None) -> list[Record | Sentence]:
    """The examples in one value: none if it is rejected or unlabelled, several for a spaCy document."""
    try:
        if isinstance(value, list):  # spaCy's training pair
            text, annotations = value
            return [_record(line, text, annotations["entities"], in_python=True)]
        if "paragraphs" in value:
            return [_spacy_paragraph(line, paragraph) for paragraph in value["paragraphs"]]
        if isinstance(value.get("data"), dict):
            return _label_studio_task(line, value, text_key)
        if value.get("answer") in ("reject", "ignore"):  # Prodigy
            return []
        return [_tagged_words(line, value) or _flat_record(line, value, text_key)]
    except (TypeError, ValueError, LookupError, AttributeError):
        raise LineError(
            line,
            f"{json.dumps(value, ensure_ascii=False):.80} is no record of doccano, Label Studio, Prodigy or "
            'spaCy. The simplest that is read is {"text": "in Rome", "label": [[3, 7, "LOC"]]}.',
        ) from None


def _record(line: int, text: Any, spans: Any, *, in_python: bool = False) -> Record:
    if not isinstance(text, str):
        raise LineError(line, f"The text is {json.dumps(text):.60}, but must be a string.")
    try:
        return Record(line, text, None if spans is None else quoted_spans_of(spans, "This record"), in_python)
    except ValueError as error:
        raise LineError(line, str(error)) from None


def _flat_record(line: int, value: dict[str, Any], text_key: str | None) -> Record:
    """doccano, Prodigy, spaCy's `Doc.to_json` and Label Studio's JSON-MIN keep the text beside the spans."""
    # In JSON-MIN the key of the spans is the name that the project gave to its labels.
    keys = [key for key in _SPAN_KEYS if key in value] + [key for key in value if _holds_regions(value[key])]
    key = next((key for key in keys if value[key]), keys[0] if keys else None)
    spans = None if key is None else value[key] or []
    if (
        isinstance(spans, dict) and "start" not in spans and "start_offset" not in spans
    ):  # spaCy's span groups
        spans = [span for group in spans.values() for span in group]
    return _record(line, _text_in(line, value, text_key), spans, in_python=key in _PYTHON_SPAN_KEYS)


def _holds_regions(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and first.keys() >= {"start", "end", "labels"}


def _text_in(line: int, fields: dict[str, Any], text_key: str | None) -> Any:
    strings = [key for key in fields if isinstance(fields[key], str) and not key.endswith("_at")]
    usual = ["text", "data", *(strings if len(strings) == 1 else [])]
    for key in [text_key] if text_key else usual:
        if key in fields:
            return fields[key]
    raise LineError(
        line,
        f"This record has no {text_key or 'text'!r}. Pass text_key= with one of its keys: {list(fields)}.",
    )


def _label_studio_task(line: int, task: dict[str, Any], text_key: str | None) -> list[Record | Sentence]:
    """Of several annotations, the one marked as ground truth counts, or else the last."""
    given = task["annotations"] if "annotations" in task else task["completions"]
    annotations = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    if not annotations:
        return []
    chosen = next((each for each in annotations if each.get("ground_truth")), annotations[-1])
    # A result also holds relations, notes and choices. Marked text with no "labels" at all is refused later.
    marked = [region for region in chosen["result"] if "start" in region.get("value", ())]
    regions = [region for region in marked if "labels" in region["value"]] or marked
    targets = {region.get("to_name") for region in regions} & task["data"].keys()
    if len(targets) > 1 and text_key not in targets:
        raise LineError(line, f"This task labels the texts {sorted(targets)}. Pass text_key= to choose one.")
    text_key = text_key or next(iter(targets), None)
    regions = [region for region in regions if region.get("to_name") not in targets - {text_key}]
    return [_record(line, _text_in(line, task["data"], text_key), regions)]


def _spacy_paragraph(line: int, paragraph: dict[str, Any]) -> Record | Sentence:
    tokens = [token for sentence in paragraph.get("sentences", ()) for token in sentence["tokens"]]
    tags = [token.get("ner") for token in tokens]
    text = paragraph.get("raw")
    if text is None and tokens and all("space" in token for token in tokens):
        text = "".join(token["orth"] + token["space"] for token in tokens)
    # spaCy writes "-" for the words of an entity that does not fit them, and then only "entities" has it.
    if "entities" in paragraph and (not tokens or {None, "-"} & set(tags)):
        return _record(line, text, paragraph["entities"], in_python=True)
    return _sentence(line, [token["orth"] for token in tokens], tags, text)


def _tagged_words(line: int, value: dict[str, Any]) -> Sentence | None:
    """A row of a token classification dataset, such as {"tokens": [...], "ner_tags": [...]}."""
    words, tags = (
        next((value[key] for key in keys if key in value), None) for keys in (_WORD_KEYS, _TAG_KEYS)
    )
    if not (isinstance(words, list) and isinstance(tags, list)):
        return None
    if any(isinstance(item, list | dict) for item in [*words[:1], *tags[:1]]):
        return None
    return _sentence(line, words, tags, value.get("text"))


def _sentence(line: int, words: list[Any], tags: list[Any], text: Any) -> Sentence:
    if len(words) != len(tags):
        raise LineError(line, f"This record has {len(words)} words but {len(tags)} tags.")
    for item in [*words, *tags, text or ""]:
        if not isinstance(item, str):
            raise LineError(
                line, f'Words and tags must be strings, such as "B-LOC", but one is {item!r:.60}.'
            )
    return Sentence(words, tags, [line] * len(words), text)
