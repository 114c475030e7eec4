"""The forms in which texts reach the engine: a list of strings, an Arrow array, and pre-split words."""

import ctypes
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.texts import each_text
from hf_tiktoken.engine.kernels.structures import ADDRESS, LENGTH, UTF8, WIDTH
from hf_tiktoken.engine.library import ASCII_HEADER, kernels
from hf_tiktoken.engine.tokens import Tokens

if TYPE_CHECKING:
    from pyarrow import ChunkedArray

Texts: TypeAlias = "list[str] | SeparatedWords | ChunkedArray"
"""Texts that no other code can change. An Arrow array among them is known to hold valid strings."""
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_CODECS = {UTF8: "utf-8", 1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class SeparatedWords(Sequence[str]):
    """The words of many sentences, each but a sentence's first with `separator` before it.

    Making a string of each takes longer than encoding it, so the engine reads them from one joined text.
    Raises TypeError if a word is no string.
    """

    def __init__(self, sentences: Sequence[Sequence[str]], starts: np.ndarray, separator: str) -> None:
        """`starts` are the places of the sentences among all the words."""
        self._words, self._separator = list(chain.from_iterable(sentences)), separator
        self._firsts = starts[starts < len(self._words)]
        self._joined = f"\0{separator}".join(self._words)

    @lazy
    def _strings(self) -> list[str]:
        strings = [self._separator + word for word in self._words]
        for first in self._firsts.tolist():
            strings[first] = self._words[first]
        return strings

    def __len__(self) -> int:
        return len(self._words)

    def __getitem__(self, index: Any) -> Any:
        return self._strings[index]

    def to_pylist(self) -> list[str]:
        return self._strings

    def locate(self, table: np.ndarray) -> int:
        """Fill the table and return the total length; -1 if a word holds NUL, which marks their ends."""
        self._content = np.frombuffer(self._joined.encode() + b"\0", np.uint8)
        ends = np.flatnonzero(self._content == 0)
        if len(ends) != len(table):
            return -1
        starts = np.concatenate([[0], ends[:-1] + 1])
        starts[self._firsts[self._firsts > 0]] += len(self._separator.encode())
        table[:, ADDRESS], table[:, LENGTH], table[:, WIDTH] = (
            starts + self._content.ctypes.data,
            ends - starts,
            UTF8,
        )
        return int(table[:, LENGTH].sum())


def own_texts(texts: Iterable[str]) -> Texts:
    """The texts in a form that the caller cannot change, while threads or later look-ups read them."""
    if type(texts) is list:
        return texts.copy()
    if type(texts) is SeparatedWords:
        return texts
    if not type(texts).__module__.startswith("pyarrow"):
        return list(each_text(texts))
    import pyarrow as pa

    column = texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])
    if column.type not in (pa.string(), pa.large_string()) or column.null_count:
        return column.to_pylist()
    column.validate(full=True)  # the kernels rely on valid UTF-8
    return column


def as_strings(texts: Texts) -> list[str]:
    """Plain `str` objects. Raises TypeError if a text is no string."""
    if not isinstance(texts, list):
        return as_strings(texts.to_pylist())
    if set(map(type, texts)) <= {str}:
        return texts
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"Every text must be a str, but one is {type(text).__name__}.")
    return list(map(str.__str__, texts))


def repaired(texts: Sequence[str]) -> list[str]:
    """As in tiktoken, each pair of surrogates becomes its character, and each lone one U+FFFD."""
    return [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]


def repaired_in_place(text: str) -> str:
    """Every surrogate becomes U+FFFD, which moves no character."""
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def before_repair(tokens: Tokens, texts: Sequence[str]) -> Tokens:
    """The tokens of `repaired(texts)`, with offsets into `texts`."""

    def offsets() -> np.ndarray:
        moved = tokens.offsets.copy()
        for row, text in enumerate(texts):
            joined = [pair.start() - earlier for earlier, pair in enumerate(_SURROGATE_PAIR.finditer(text))]
            own = moved[tokens.row_starts[row] : tokens.row_starts[row + 1]]
            own += np.searchsorted(joined, own).astype(np.int32)
        return moved

    result = tokens.replacing(offsets=offsets)
    result.had_surrogates = True
    return result


def locate(texts: Texts) -> tuple[np.ndarray, int]:
    """The kernels' table of where the texts lie, and their total length; -1 if one is no plain `str`."""
    table = np.empty((len(texts), 3), np.int64)
    if isinstance(texts, list):
        return table, kernels().locate_strings(texts, ASCII_HEADER, table)
    if isinstance(texts, SeparatedWords):
        return table, texts.locate(table)
    first = 0
    for array in (chunk for chunk in texts.chunks if len(chunk)):
        _, offsets, content = array.buffers()
        dtype = np.int64 if array.type == "large_string" else np.int32
        edges = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset :].astype(np.int64)
        rows, first = table[first : first + len(array)], first + len(array)
        rows[:, ADDRESS] = edges[:-1] + (content.address if content else 0)
        rows[:, LENGTH], rows[:, WIDTH] = np.diff(edges), UTF8
    return table, int(table[:, LENGTH].sum())


def part_of(row: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A table of one row, for a stretch of the text that `row` locates."""
    address, _, width = row.tolist()
    return np.array([[address + start * max(width, 1), stop - start, width]], np.int64)


def read_part(row: np.ndarray, start: int, stop: int) -> str:
    """A stretch of the text that `row` locates. Broken characters at its ends become surrogates."""
    address, length, width = part_of(row, start, stop)[0].tolist()
    return ctypes.string_at(address, length * max(width, 1)).decode(_CODECS[width], _errors(width))


def length_in(row: np.ndarray, text: str) -> int:
    """The length of what `read_part` gave, in the units of `row`."""
    width = row.item(WIDTH)
    return len(text.encode(_CODECS[width], _errors(width))) // max(width, 1)


def characters_in(row: np.ndarray, start: int, stop: int) -> int:
    """How many a stretch of the text that `row` locates has."""
    address, length, width = part_of(row, start, stop)[0].tolist()
    if width != UTF8:
        return length
    return int(np.count_nonzero(np.frombuffer(ctypes.string_at(address, length), np.int8) >= -0x40))


def _errors(width: int) -> str:
    return "surrogateescape" if width == UTF8 else "surrogatepass"
