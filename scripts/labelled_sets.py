"""Readers for the public labelled sets in the data folder's ner/ directory."""

import json
from pathlib import Path
from typing import NamedTuple

from seqeval.metrics.sequence_labeling import get_entities

TAGGED = {
    "wnut17": ("wnut17/wnut17train.conll", "wnut17/emerging.dev.conll", "wnut17/emerging.test.annotated"),
    "uner_en": ("uner_en_ewt/en_ewt-ud-dev.iob2", "uner_en_ewt/en_ewt-ud-test.iob2"),
    "uner_zh": tuple(f"uner_zh_gsdsimp/zh_gsdsimp-ud-{part}.iob2" for part in ("train", "dev", "test")),
}
ENTITY_SETS = (*TAGGED, "stockmark")
ANSWER_SETS = ("xquad.en", "xquad.zh", "xquad.hi")


class Sentence(NamedTuple):
    text: str
    spans: list[tuple[int, int, str]]
    words: list[str] | None = None
    tags: list[str] | None = None


class Question(NamedTuple):
    question: str
    context: str
    answer: tuple[int, int]


def read_entities(data: Path, name: str) -> list[Sentence]:
    if name == "stockmark":
        records = json.loads((data / "ner" / "stockmark_ja" / "ner.json").read_text("utf-8"))
        return [
            Sentence(
                record["text"], sorted((*entity["span"], entity["type"]) for entity in record["entities"])
            )
            for record in records
        ]
    return [sentence for file in TAGGED[name] for sentence in read_tagged(data / "ner" / file)]


def read_questions(data: Path, name: str) -> list[Question]:
    articles = json.loads((data / "ner" / "xquad" / f"{name}.json").read_text("utf-8"))["data"]
    return [
        Question(item["question"], paragraph["context"], (start, start + len(answer["text"])))
        for article in articles
        for paragraph in article["paragraphs"]
        for item in paragraph["qas"]
        for answer in item["answers"][:1]
        for start in [answer["answer_start"]]
    ]


def types_of(sentences: list[Sentence]) -> set[str]:
    return {label for sentence in sentences for _, _, label in sentence.spans}


def read_tagged(path: Path) -> list[Sentence]:
    """Universal NER numbers its words and gives each sentence's text; WNUT-17 has only words and tags."""
    first_column = int(path.suffix == ".iob2")
    sentences, rows, text = [], [], None
    for line in [*path.read_text("utf-8").split("\n"), ""]:
        if first_column and line.startswith("#"):
            text = line.removeprefix("# text = ") if line.startswith("# text = ") else text
        elif line.strip():
            rows.append(line.split("\t")[first_column : first_column + 2])
        elif rows:
            words, tags = map(list, zip(*rows, strict=True))
            sentences.append(_sentence(text or " ".join(words), words, tags))
            rows, text = [], None
    return sentences


def _sentence(text: str, words: list[str], tags: list[str]) -> Sentence:
    starts, end = [], 0
    for word in words:
        starts.append(text.index(word, end))
        end = starts[-1] + len(word)
    spans = [
        (starts[first], starts[last] + len(words[last]), kind) for kind, first, last in get_entities(tags)
    ]
    return Sentence(text, spans, words, tags)
