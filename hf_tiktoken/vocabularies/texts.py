"""Streams the texts that a vocabulary is made from."""

import glob
import os
from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from hf_tiktoken._support.texts import each_text
from hf_tiktoken.corpus.reading import find_files, read_documents
from hf_tiktoken.engine import Encoder

if TYPE_CHECKING:
    from tqdm import tqdm

TrainingTexts: TypeAlias = Iterable[str | os.PathLike[str]] | str | os.PathLike[str]
"""Texts, among which a `Path` stands for the documents of a file, folder or glob; or one path alone."""
BATCH_CHARACTERS = 2**19
_ARROW_ROWS = 1024
_MAX_PATH_CHARACTERS = 1024


def progress_bar(
    shown: bool | None, description: str, unit: str, total: int | None = None
) -> "tqdm[NoReturn]":
    """With None it shows only in a terminal or a notebook, once the work has taken a second."""
    from tqdm.auto import tqdm

    hidden, delay = (None, 1) if shown is None else (not shown, 0)
    return tqdm(
        desc=description, total=total, unit=unit, unit_scale=True, leave=False, disable=hidden, delay=delay
    )


def batches_of(texts: TrainingTexts, encoder: Encoder, progress: bool | None) -> Iterator[list[str]]:
    """Lists of about BATCH_CHARACTERS. Raises ValueError if there is no text at all."""
    batch: list[str] = []
    size = total = 0
    with progress_bar(progress, "Reading", " characters") as bar:
        for text in strings_of(texts):
            for passage in (
                passages(text, encoder, BATCH_CHARACTERS) if len(text) > BATCH_CHARACTERS else (text,)
            ):
                batch.append(passage)
                size += len(passage)
                if size >= BATCH_CHARACTERS:
                    yield batch
                    bar.update(size)
                    batch, size, total = [], 0, total + size
        if not total + size:
            raise ValueError("The texts are empty. Give some text like that which the vocabulary is for.")
        if batch:
            yield batch


def passages(text: str, encoder: Encoder, size: int) -> Iterator[str]:
    """The text in stretches of `size` characters or more, cut only where that changes no piece."""
    start = 0
    while encoder.status.running and (cut := encoder.find_cut(text, start + size)):
        yield text[start:cut]
        start = cut
    yield text[start:]


def strings_of(texts: TrainingTexts) -> Iterator[str]:
    """Every text that is not empty."""
    for item in _items(texts):
        if isinstance(item, str):
            if item:
                yield item
        elif isinstance(item, os.PathLike):
            for batch in chain.from_iterable(map(read_documents, find_files([Path(item)]))):
                yield from filter(None, batch if isinstance(batch, list) else batch.to_pylist())
        else:
            raise TypeError(f"Give an iterable of str or of paths, but one item is {type(item).__name__}.")


def _items(texts: TrainingTexts) -> Iterable[object]:
    if isinstance(texts, os.PathLike):
        return [texts]
    if isinstance(texts, str):
        if not texts or len(texts) > _MAX_PATH_CHARACTERS or not (os.path.exists(texts) or _is_glob(texts)):
            raise FileNotFoundError(f"There is no file {texts[:60]!r}. If that is a text, put it in a list.")
        return [Path(texts)]
    if isinstance(texts, list | tuple) and texts and all(map(_names_a_file, texts)):
        raise ValueError(
            f"{texts[0]!r} is the name of a file, but a str in a list is a text. To read files, give each as "
            "a pathlib.Path."
        )
    items = each_text(texts)  # type: ignore[arg-type]
    if isinstance(texts, Sized) and hasattr(texts, "to_pylist") and hasattr(texts, "slice"):  # Arrow
        parts = (texts.slice(start, _ARROW_ROWS).to_pylist() for start in range(0, len(texts), _ARROW_ROWS))
        return chain.from_iterable(parts)
    return items


def _is_glob(text: str) -> bool:
    return next(glob.iglob(text, recursive=True), None) is not None


def _names_a_file(item: object) -> bool:
    return isinstance(item, str) and os.path.isfile(item)
