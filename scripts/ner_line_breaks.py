"""Score three rules for line breaks in entities, on the documents of a Universal NER file in three layouts.

Example: python scripts/ner_line_breaks.py dslim/bert-base-NER DATA/ner/uner_en_ewt/en_ewt-ud-dev.iob2

Predictions of a type that the file does not use, such as MISC, are left out.
"""

import argparse
import re
from itertools import accumulate, groupby
from pathlib import Path

from transformers import AutoModelForTokenClassification, AutoTokenizer

from hf_tiktoken import ner


def documents_of(file: Path) -> list[ner.Examples]:
    names = re.findall(r"^# sent_id = (.*)-\d+$", file.read_text("utf-8"), re.MULTILINE)
    named = zip(names, ner.read(file), strict=True)
    return [ner.Examples(each for _, each in group) for _, group in groupby(named, lambda pair: pair[0])]


def wrapped(text: str) -> str:
    """Lines of up to 72 characters. Only spaces are replaced, so every span stays where it is."""
    return re.sub(r"(?=.{73})(.{1,72}) ", "\\1\n", text)


LAYOUTS = {
    "a sentence on each line": "\n".join,
    "wrapped": lambda sentences: wrapped(" ".join(sentences)),
    "both": lambda sentences: "\n".join(map(wrapped, sentences)),
}


def spans_of(document: ner.Examples) -> list[ner.Span]:
    starts = accumulate((len(text) + 1 for text in document.texts), initial=0)
    return [
        ner.Span(start + span.start, start + span.end, span.label)
        for start, spans in zip(starts, document.spans, strict=False)
        for span in spans
    ]


def cut_at_every_break(text: str, spans: list[ner.ScoredSpan]) -> list[ner.Span]:
    line = re.compile(r"\S(.*\S)?")
    return [ner.Span(*part.span(), span.label) for span in spans for part in line.finditer(text, *span[:2])]


def print_scores(model, tokenizer, documents: list[ner.Examples]) -> None:
    gold = list(map(spans_of, documents))
    types = {span.label for spans in gold for span in spans}
    for layout, lay_out in LAYOUTS.items():
        texts = [lay_out(document.texts) for document in documents]
        whole = ner.predict(model, tokenizer, texts, multiline=True)
        found = {
            "default": ner.predict(model, tokenizer, texts),
            "no break ends one": whole,
            "every break does": list(map(cut_at_every_break, texts, whole)),
        }
        for rule, rows in found.items():
            scores = ner.score(gold, [[span for span in row if span.label in types] for row in rows])
            print(f"{layout}, {rule}: F1 {scores.f1:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder, or a name on the Hub")
    parser.add_argument(
        "file", type=Path, help="a file whose sent_id comments start with the document's name"
    )
    options = parser.parse_args()
    model = AutoModelForTokenClassification.from_pretrained(options.model, dtype="bfloat16")
    print_scores(model, AutoTokenizer.from_pretrained(options.model), documents_of(options.file))


if __name__ == "__main__":
    main()
