"""Reads labelled files, each because it has the marks of a known layout.

`conll.py` reads columns of words, `exports.py` JSON records and datasets, and `brat.py` brat's files.
Tagged words become examples in `examples.py`, and spans in `offsets.py`.
"""

import codecs
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, Protocol

from hf_tiktoken.corpus.reading import (
    FileRecord,
    NotTextError,
    json_records_in,
    list_files,
    name_of,
    read_text,
    unpacked_suffix,
)
from hf_tiktoken.ner.reading.brat import ENTITY_LINE, Discontinuous, read_brat
from hf_tiktoken.ner.reading.conll import read_conll
from hf_tiktoken.ner.reading.examples import Example, Examples, ReadOptions
from hf_tiktoken.ner.reading.exports import read_export
from hf_tiktoken.ner.reading.offsets import UNITS, Offsets
from hf_tiktoken.ner.scheme import Labels, names_of

__all__ = ["Example", "Examples", "read"]

# A CoNLL file can start with the word "[" or "{", but never with one of these pairs.
_STARTS_LIKE_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[\]{"])')
_STARTS_WITH_SPACY_PAIR = re.compile(r'\s*\[\s*"')

# Formats that are not read, and what to do with them.
_AS_DATASET = "a table. Open it with datasets.load_dataset, and pass one split."
_REFUSED_SUFFIXES = {
    ".spacy": "spaCy's binary format. Load it with DocBin, and save each doc.to_json() as a line of JSON.",
    ".parquet": _AS_DATASET,
    ".arrow": _AS_DATASET,
}
_REFUSED_STARTS = {
    "#FORMAT=WebAnno": "WebAnno TSV. In WebAnno or INCEpTION, export it as CoNLL 2002.",
    "#begin document": "CoNLL-2012, with entities in brackets. Convert them to tags such as B-PERSON.",
    "<?xml": "XML. Export it as CoNLL or JSON.",
}


class LabelledDataset(Protocol):
    """A `Dataset` or `IterableDataset` of datasets."""

    @property
    def features(self) -> Mapping[str, object] | None: ...
    def with_format(self, type: None) -> "LabelledDataset": ...
    def __iter__(self) -> Iterator[Mapping[str, object]]: ...


def read(
    path: str | os.PathLike[str] | LabelledDataset,
    *,
    column: int | Literal["upos", "xpos"] | None = None,
    text_key: str | None = None,
    label_key: str | None = None,
    labels: Labels | None = None,
    offsets: Offsets | None = None,
    discontinuous: Discontinuous = "raise",
    encoding: str = "utf-8",
) -> Examples:
    """Read labelled data: CoNLL, CoNLL-U, brat, an export of doccano, Label Studio, Prodigy or spaCy.

    The options are needed only where the data leaves something open, and then an error asks for them.

    Args:
        path: A file, which may be compressed; a glob; a folder of brat's files; or a `datasets.Dataset`.
        column: In a CoNLL file, the column of the tags, counted from 0. By default, the one with entity tags.
        text_key: In JSON, the key of the text.
        label_key: In JSON, the key of the spans or tags, or the name of one Label Studio control.
        labels: The names of integer tags, in the order of their ids. A dataset's `ClassLabel` has them.
        offsets: What the spans count: "characters" or "utf-16" units; either with "-lf" added, if CRLF counts
            once; or "words". Add "-inclusive" to "characters" or "words" if `end` is part of the span.
        discontinuous: What to do with a brat entity that has gaps: "raise", or "split" it into its parts.
        encoding: The file's text encoding.

    Returns:
        A list of examples, each with `.text` and `.spans`, and `.words` and `.tags` if the file has them.
        The list also has the columns `.texts`, `.spans`, `.words` and `.tags`, and the file's `.labels`.

    Raises:
        ValueError: The file is empty, malformed, ambiguous or of another format. The message says where.
        OSError: The file cannot be opened.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "train.conll")
        ...     _ = path.write_text("in O\\nRome B-LOC\\n")
        ...     examples = read(path)
        >>> examples.texts, examples.spans
        (['in Rome'], [[Span(start=3, end=7, label='LOC')]])
    """
    if offsets not in (None, *UNITS):
        raise ValueError(f"offsets must be one of {list(UNITS)}, not {offsets!r}.")
    if discontinuous not in ("raise", "split"):
        raise ValueError(f'discontinuous must be "raise" or "split", not {discontinuous!r}.')
    options = ReadOptions(column, text_key, label_key, offsets, None if labels is None else names_of(labels))
    if not isinstance(path, str | os.PathLike):
        return Examples(_read_dataset(path, options))
    try:
        files = _labelled_files(Path(path))
        return Examples(each for file in files for each in _read_file(file, options, discontinuous, encoding))
    except NotTextError as error:
        raise ValueError(
            f'{error.problem}. Save it as UTF-8, or name its encoding, such as encoding="utf-16" or "cp932".'
        ) from None


def _labelled_files(path: Path) -> list[Path]:
    """In brat's layout, a text and its annotations are one document, for which the .ann file stands."""
    files = []
    for file, folder in list_files([path]).items():
        if file.suffix == ".txt" and file.with_suffix(".ann").is_file():
            files.append(file.with_suffix(".ann"))
        elif folder is None or file.suffix == ".ann":
            files.append(file)
    if not files:
        raise ValueError(f"{path} is a folder without brat's .ann files. Name a file in it, or give a glob.")
    return list(dict.fromkeys(files))


def _read_file(
    file: Path, options: ReadOptions, discontinuous: Discontinuous, encoding: str
) -> list[Example]:
    name, suffix = name_of(file), unpacked_suffix(file)
    if suffix in _REFUSED_SUFFIXES:
        raise ValueError(f"{name} cannot be read, since it is {_REFUSED_SUFFIXES[suffix]}")
    content = read_text(file, encoding)
    start = content[:1000].lstrip()
    for mark, description in _REFUSED_STARTS.items():
        if start.startswith(mark):
            raise ValueError(f"{name} cannot be read, since it is {description}")

    if suffix == ".ann" or ENTITY_LINE.match(start):
        options.refuse(name, "brat's files", "column", "text_key", "label_key")
        text_file = file.with_suffix(".txt")
        if text_file == file or not text_file.is_file():
            raise ValueError(
                f"{name} holds brat's annotations, which belong in {file.stem}.ann, beside their text in "
                f"{text_file.name}."
            )
        text, has_bom = read_text(text_file, encoding), text_file.read_bytes().startswith(codecs.BOM_UTF8)
        return read_brat(name, content, text, has_bom, options.offsets, discontinuous)
    if not content.strip():
        raise ValueError(f"{name}, line 1: The file is empty.")
    if suffix in (".json", ".jsonl", ".ndjson") or _STARTS_LIKE_JSON.match(content):
        options.refuse(name, "JSON", "column")
        is_array = not _STARTS_WITH_SPACY_PAIR.match(content)
        return read_export(json_records_in(content, name, unpack_array=is_array), options)
    options.refuse(name, "columns of words", "text_key", "label_key", "offsets")
    return read_conll(name, content, options)


def _read_dataset(dataset: LabelledDataset, options: ReadOptions) -> list[Example]:
    if not hasattr(dataset, "features"):
        raise TypeError(f"read takes a path or one split of a dataset, not a {type(dataset).__name__}.")
    name = "The dataset"
    options.refuse(name, "datasets", "column")
    # A column of tags is a list whose `feature` is a ClassLabel.
    items = {key: getattr(column, "feature", None) for key, column in (dataset.features or {}).items()}
    tag_names = {key: names for key, item in items.items() if (names := getattr(item, "names", None))}
    rows = enumerate(dataset.with_format(None))
    return read_export((FileRecord(row, name, index, unit="row") for index, row in rows), options, tag_names)
