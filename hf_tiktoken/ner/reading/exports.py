"""JSON records and datasets' rows: those of doccano, Label Studio, Prodigy and spaCy, and tagged words.

What one record leaves open, such as which key has the labels, is settled by the file as a whole.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias, cast

from hf_tiktoken.corpus.reading import FileRecord
from hf_tiktoken.ner.annotations import QuotedSpan, quoted_spans_of
from hf_tiktoken.ner.reading.examples import (
    Example,
    ReadError,
    ReadOptions,
    Sentence,
    examples_of,
    named_tags,
    places_of_words,
    running_texts,
)
from hf_tiktoken.ner.reading.offsets import SpannedText, bare, in_characters

_Fields: TypeAlias = dict[str, Any]
"""A JSON object. Its values can be of any type."""
_Placed: TypeAlias = tuple[str, _Fields]
"""A record, after its place in the file."""
_Item: TypeAlias = SpannedText | Sentence

# What reading a record raises if it lacks a part of its layout, or has one of the wrong type.
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError)
_SPAN_KEYS = ("ents", "spans", "entities", "label", "labels", "annotations")
_START_KEYS = ("start", "start_offset", "start_char", "span")
_WORD_KEYS, _TAG_KEYS = ("tokens", "words"), ("ner_tags", "tags", "labels", "label", "ner")


class _Task(NamedTuple):
    """A Label Studio task with its one chosen annotation. Projects name the text's key as they like."""

    place: str
    data: _Fields
    spans: list[QuotedSpan]
    text_key: str | None


def read_export(
    records: Iterable[FileRecord], options: ReadOptions, tag_names: Mapping[str, Sequence[str]] | None = None
) -> list[Example]:
    """`tag_names` has the names of the integer tags under each key, as a dataset knows them."""
    given = [(record.place, cast("_Fields", record.value)) for record in records]
    objects = [value for _, value in given if isinstance(value, dict)]
    keys_with_spans = {key for value in objects for key, field in value.items() if _holds_spans(field)}
    keys_with_spans -= {"tokens", "words", "sents"}  # these have offsets too
    has_regions = any(_holds_regions(value.get(key)) for key in keys_with_spans for value in objects)
    if given and options.label_key and not any(options.label_key in _label_keys(value) for value in objects):
        raise ReadError(given[0][0], f"label_key={options.label_key!r} is in no record.")

    found: list[_Item | _Task] = []
    for place, value in _one_for_each_text(given):
        try:
            if isinstance(value, list):  # spaCy's training pair
                text, annotations = value
                found.append(_spanned(place, text, annotations["entities"], in_python=True))
            elif "paragraphs" in value:
                found += [_spacy_paragraph(place, paragraph) for paragraph in value["paragraphs"]]
            elif isinstance(value.get("data"), dict):
                found += _label_studio_task(place, value, options)
            elif _is_json_min(value) and (has_regions or not keys_with_spans):
                found.append(_json_min_task(place, value, options))
            elif tagged := _tagged_words(place, value, options, tag_names or {}):
                found.append(tagged)
            else:
                found.append(_flat_record(place, value, options, keys_with_spans))
        except _MALFORMED as error:
            raise error if isinstance(error, ReadError) else _unrecognised(place, value) from None

    text_keys = _keys_with_every_quote([each for each in found if isinstance(each, _Task)])
    items = [_with_text(each, text_keys) if isinstance(each, _Task) else each for each in found]
    with_spans = iter(
        in_characters([item for item in items if isinstance(item, SpannedText)], options.offsets)
    )
    with_tags = iter(examples_of([item for item in items if isinstance(item, Sentence)], options.labels))
    return [next(with_spans if isinstance(item, SpannedText) else with_tags) for item in items]


def _unrecognised(place: str, value: object) -> ReadError:
    return ReadError(
        place,
        f"{_shown(value)} is no record of doccano, Label Studio, Prodigy or spaCy. The simplest that is read "
        'is {"text": "in Rome", "label": [[3, 7, "LOC"]]}.',
    )


def _shown(value: object) -> str:
    return f"{json.dumps(value, ensure_ascii=False, default=str):.80}"


def _one_for_each_text(given: Sequence[_Placed]) -> list[_Placed]:
    """Prodigy and JSON-MIN write a record for each answer or annotation, and for texts that have none."""
    kept: list[_Placed] = []
    index_of: dict[object, int] = {}
    for place, value in given:
        try:
            if _is_unlabelled(value):
                continue
            identity = _identity(value)
            index = len(kept) if identity is None else index_of.setdefault(identity, len(kept))
            if index < len(kept) and (merged := _merged(kept[index], (place, value))):
                kept[index] = merged
            else:
                kept.append((place, value))
        except _MALFORMED as error:
            raise error if isinstance(error, ReadError) else _unrecognised(place, value) from None
    return kept


def _is_unlabelled(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if "annotation_id" in value and _is_json_min(value):
        return value["annotation_id"] in (None, "")
    return value.get("answer") in ("reject", "ignore")


def _identity(value: object) -> object:
    """What the records of one text share, in the formats that can have several."""
    if not isinstance(value, dict):
        return None
    if "annotation_id" in value and _is_json_min(value):
        return value.get("id")
    return value.get("text") if value.get("answer") == "accept" else None


def _merged(earlier: _Placed, later: _Placed) -> _Placed | None:
    """A task's newest annotation, or all the spans that were accepted. A mere repeat stays a repeat."""
    (place, first), (_, second) = earlier, later
    if "annotation_id" in second:
        return max(earlier, later, key=lambda record: record[1]["annotation_id"])
    spans = first.get("spans") or [], second.get("spans") or []
    return None if spans[0] == spans[1] else (place, first | {"spans": spans[0] + spans[1]})


def _spanned(place: str, text: object, spans: object, *, in_python: bool = False) -> SpannedText:
    if not isinstance(text, str):
        raise ReadError(place, f"The text is {_shown(text)}, but must be a string.")
    quoted = _spans(place, spans)
    if isinstance(spans, list) and quoted and quoted[0][1] is None and set(map(type, spans)) == {dict}:
        # A string under a key that we do not know is surely a quote if it is its span and one character more.
        strings = {field for item in spans for field in item.values() if isinstance(field, str)}
        for index, (span, quote) in enumerate(quoted):
            own, longer = text[span.start : span.end], text[span.start : span.end + 1]
            quoted[index] = span, longer if longer in strings and own not in strings else quote
    return SpannedText(place, text, quoted, in_python)


def _spans(place: str, spans: object) -> list[QuotedSpan]:
    try:
        return quoted_spans_of(spans, "This record")
    except ValueError as error:
        raise ReadError(place, str(error)) from None


def _asks_for_text(place: str, fields: _Fields, text_key: str | None = None) -> ReadError:
    problem = f"has no {text_key!r}" if text_key else "does not show which key has the labelled text"
    return ReadError(place, f"This record {problem}. Pass text_key= with one of its keys: {list(fields)}.")


def _asks_for_labels(place: str, keys: Iterable[str]) -> ReadError:
    return ReadError(
        place,
        f"This record does not show which key has its labels. Pass label_key= with one of {list(keys)}.",
    )


# Records with the text or the words beside the labels: doccano, Prodigy, spaCy's `Doc.to_json`, data sets.


def _flat_record(place: str, value: _Fields, options: ReadOptions, keys_with_spans: set[str]) -> SpannedText:
    key = options.label_key or _span_key(place, value, keys_with_spans)
    spans = value.get(key) or []
    if key == "spans" and isinstance(spans, dict) and spans.keys().isdisjoint(_START_KEYS):  # spaCy's groups
        spans = [span for group in spans.values() for span in group]
    words = _words_in(value)
    own_key = "data" if "data" in value and "text" not in value else "text"  # doccano 1.3 calls it "data"
    if (text_key := options.text_key or own_key) not in value:
        if words is None or options.text_key:
            raise _asks_for_text(place, value, text_key)
        return _over_words(place, words, _spans(place, spans))
    in_python = words is None and (
        key == "ents" or (key == "spans" and ("answer" in value or "tokens" in value))
    )
    record = _spanned(place, value[text_key], spans, in_python=in_python)
    if words is None:
        return record
    with suppress(ReadError):
        return record._replace(
            words=words, word_places=places_of_words(Sentence(place, words, [], record.text))
        )
    # The words are not the text's own: they may be word pieces, or in lower case.
    if options.offsets in ("words", "words-inclusive"):
        return _over_words(place, words, record.spans)
    may_count_words = [span.end <= len(words) and not quote for span, quote in record.spans]
    if not options.offsets and may_count_words and all(may_count_words):
        raise ReadError(
            place,
            "This record's words differ from its text, and its spans could count either. Pass "
            'offsets="characters", "words" or "words-inclusive".',
        )
    return record


def _over_words(place: str, words: list[str], spans: Sequence[QuotedSpan]) -> SpannedText:
    [text] = running_texts([words])
    places = places_of_words(Sentence(place, words, [], text))
    return SpannedText(place, text, spans, words=words, word_places=places, has_text=False)


def _span_key(place: str, value: _Fields, keys_with_spans: set[str]) -> str:
    """The key of a record's spans. `keys_with_spans` are the keys under which any record has some."""
    known = [key for key in _SPAN_KEYS if key in value]
    used = [key for key in known if key in keys_with_spans]
    if "answer" in value and ("spans" in value or "spans" in keys_with_spans):  # Prodigy
        return "spans"
    if "ents" in used and set(used) <= {"ents", "spans"}:  # spaCy's span groups count only without entities
        return "ents"
    # doccano exports the columns that were imported with a text beside its own "label". In projects with
    # relations, its own key is "entities".
    if (
        "relations" not in value
        and "label" in value
        and ("label" in used or (value["label"] == [] and "id" in value))
    ):
        return "label"
    if len(used) == 1:
        return used[0]
    others = [key for key in value if key in keys_with_spans and key not in known]
    # Where nothing holds spans, a known key is empty or malformed. Without one, the record has no entities
    # only if the file has some.
    if used or others or not (known or keys_with_spans):
        raise _asks_for_labels(place, used or others or value)
    lists = [key for key in known if isinstance(value[key], list)]
    malformed = [key for key in lists if any(isinstance(item, list | dict) for item in value[key])]
    return [*malformed, *(key for key in lists if not value[key]), *known, "spans"][0]


def _holds_spans(field: object) -> bool:
    if isinstance(field, dict):  # the dict of lists that datasets makes, or spaCy's span groups
        groups = (group for group in field.values() if isinstance(group, list))
        return any(map(field.get, _START_KEYS)) or any(map(_holds_spans, groups))
    first = field[0] if isinstance(field, list) and field else None
    if isinstance(first, list):
        return len(first) > 2 and isinstance(first[0], int | float)
    return isinstance(first, dict) and not first.keys().isdisjoint(_START_KEYS)


def _words_in(value: _Fields) -> list[str] | None:
    """Prodigy's and spaCy's "tokens" are objects, and play no part."""
    words = next((value[key] for key in _WORD_KEYS if key in value), None)
    return words if isinstance(words, list) and set(map(type, words)) <= {str} else None


def _tagged_words(
    place: str, value: _Fields, options: ReadOptions, tag_names: Mapping[str, Sequence[str]]
) -> Sentence | None:
    """A row of a token classification dataset, such as {"tokens": [...], "ner_tags": [...]}."""
    if (words := _words_in(value)) is None:
        return None
    keys = [
        key
        for key in ([options.label_key] if options.label_key else _TAG_KEYS)
        if isinstance(tags := value.get(key), list)
        and (not isinstance(tags[0], list | dict) if tags else not words)
    ]
    if not keys:
        return None
    if len(keys) > 1 and keys[0] != "ner_tags":
        raise _asks_for_labels(place, keys)
    text = value[options.text_key] if options.text_key else value.get("text")
    return _sentence(place, words, value[keys[0]], text, options.labels or tag_names.get(keys[0]))


def _sentence(
    place: str, words: list[str], tags: list[str], text: str | None, names: Sequence[str] | None = None
) -> Sentence:
    if len(words) != len(tags):
        raise ReadError(place, f"This record has {len(words)} words but {len(tags)} tags.")
    if set(map(type, tags)) == {int}:
        tags = named_tags(place, map(int, tags), names)
    for item in [*words, *tags, text or ""]:
        if not isinstance(item, str):
            raise ReadError(
                place, f'Words and tags must be strings, such as "B-LOC", but one is {item!r:.60}.'
            )
    return Sentence(place, words, tags, text)


def _spacy_paragraph(place: str, paragraph: _Fields) -> _Item:
    sentences = paragraph.get("sentences", ()) if "entities" in paragraph else paragraph["sentences"]
    tokens = [token for sentence in sentences for token in sentence["tokens"]]
    tags = [token.get("ner") for token in tokens]
    text = paragraph.get("raw")
    if text is None and tokens and all("space" in token for token in tokens):
        text = "".join(token["orth"] + token["space"] for token in tokens)
    # spaCy writes "-" for the words of an entity that does not fit them, and then only "entities" has it.
    if "entities" in paragraph and (not tokens or {None, "-"} & set(tags)):
        return _spanned(place, text, paragraph["entities"], in_python=True)
    return _sentence(place, [token["orth"] for token in tokens], tags, text)


# Label Studio


def _label_studio_task(place: str, task: _Fields, options: ReadOptions) -> list[_Task]:
    """Of several annotations, the one marked as ground truth counts, or else the newest."""
    given = task["annotations"] if "annotations" in task else task["completions"]
    annotations = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    if not annotations:
        return []
    chosen = max(annotations[::-1], key=lambda each: (bool(each.get("ground_truth")), each.get("id") or 0))
    results = [each for each in chosen["result"] or () if options.label_key in (None, each.get("from_name"))]
    # A result names the text's tag in the project's layout, which usually has the name of its key too.
    marked = [each for each in results if "start" in each.get("value", ())]
    targets = {each.get("to_name") for each in marked} & task["data"].keys()
    if len(targets) > 1 and options.text_key not in targets:
        raise ReadError(place, f"This task labels the texts {sorted(targets)}. Pass text_key= to choose one.")
    text_key = options.text_key or next(iter(targets), None)
    regions = [each["value"] for each in marked if each.get("to_name") not in targets - {text_key}]
    # Notes and choices can have a region too. If no region has "labels", the spans are of a kind to refuse.
    labelled = [region for region in regions if "labels" in region] or regions
    return [_Task(place, task["data"], _spans(place, labelled), text_key)]


def _is_json_min(value: _Fields) -> bool:
    return ("annotator" in value and not value.keys().isdisjoint(("annotation_id", "lead_time"))) or any(
        map(_holds_regions, value.values())
    )


def _holds_regions(field: object) -> bool:
    first = field[0] if isinstance(field, list) and field else None
    return isinstance(first, dict) and "labels" in first and "start" in first


def _json_min_task(place: str, value: _Fields, options: ReadOptions) -> _Task:
    """The task's data and the results of each of the project's controls lie side by side."""
    results = [
        field for key, field in value.items() if options.label_key in (None, key) and isinstance(field, list)
    ]
    regions = [each for field in results for each in field if isinstance(each, dict) and "start" in each]
    # Spans without "labels" are notes, or were imported with the text.
    labelled = [region for region in regions if "labels" in region or options.label_key]
    return _Task(place, value, _spans(place, labelled), options.text_key)


def _label_keys(value: _Fields) -> set[str]:
    """What `label_key` can name in a record: its keys, and the controls of a Label Studio task."""
    with suppress(TypeError, LookupError, AttributeError):
        annotations = value.get("annotations") or value["completions"]
        return {*value, *(result.get("from_name") for each in annotations for result in each["result"] or ())}
    return set(value)


def _keys_with_every_quote(tasks: Sequence[_Task]) -> set[str]:
    """The keys that may hold the labelled text, going by the tasks whose spans quote it."""
    candidates = []
    for task in tasks:
        if quotes := [bare(quote) for _, quote in task.spans if quote]:
            texts = {key: bare(field) for key, field in task.data.items() if isinstance(field, str)}
            candidates.append({key for key, text in texts.items() if all(quote in text for quote in quotes)})
    return set.intersection(*candidates) if candidates else set()


def _with_text(task: _Task, quoted_keys: set[str]) -> SpannedText:
    key = task.text_key
    if key is None:
        keys = (quoted_keys & task.data.keys()) or task.data.keys()
        key = "text" if "text" in keys else next(iter(keys)) if len(keys) == 1 else None
    if key is None or key not in task.data:
        raise _asks_for_text(task.place, task.data, key)
    return _spanned(task.place, task.data[key], None)._replace(spans=task.spans)
