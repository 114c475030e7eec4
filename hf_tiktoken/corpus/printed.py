"""Token ids as text: a line for each row, with spaces between its ids."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.corpus.reading.blocks import Advance, TextBlock, after_last_line, read_blocks
from hf_tiktoken.corpus.rows import TokenRows

_MOST_DIGITS = 18
_BETWEEN_IDS = " \t\f\v\xa0\u3000,[]"
_TO_SPACES = str.maketrans(dict.fromkeys(_BETWEEN_IDS, " "))
_NEXT_LIST = re.compile(r"\][ \t,]*[\[0-9]")


def as_lines(rows: TokenRows) -> bytes:
    """Each id is first written in a cell of fixed width, whose padding is then deleted all at once."""
    n_bits = int(rows.ids.max(initial=0)).bit_length()
    cells = _all_cells(n_bits).take(rows.ids) if len(rows.ids) > 2**n_bits else _cells(rows.ids, n_bits)
    ends = rows.row_starts[1:]
    is_empty = ends == rows.row_starts[:-1]
    cells.view(np.uint8)[ends[~is_empty] * cells.itemsize - 1] = ord("\n")
    return np.insert(cells, ends[is_empty], b"\n").tobytes().translate(None, b"\0")


def _cells(ids: NDArray[np.integer], n_bits: int) -> NDArray[np.bytes_]:
    """For each id, its digits and a space, padded on the left with NUL bytes."""
    width = 8 if 2**n_bits <= 10**7 else 16
    cells = np.zeros((len(ids), width), np.uint8)
    cells[:, -1], cells[:, -2] = ord(" "), ids % 10 + ord("0")
    for column in range(3, len(str(2**n_bits)) + 2):
        ids = ids // 10
        cells[:, -column] = np.where(ids, ids % 10 + ord("0"), 0)
    return cells.view(f"S{width}").ravel()


@functools.lru_cache(maxsize=2)
def _all_cells(n_bits: int) -> NDArray[np.bytes_]:
    return _cells(np.arange(2**n_bits, dtype=np.int32), n_bits)


def read_ids(path: Path, text_encoding: str, advance: Advance) -> Iterator[IdBlock]:
    """A row for each line, which may be written as a list: `[1, 2]` or `1 2`."""
    is_in_line = False
    for block in read_blocks(path, text_encoding, advance, _after_line_or_id):
        lines = block.lines()
        is_in_line = len(lines) > block.n_line_ends
        # One call reads the whole block, with -1 after each line.
        numbers = _parse(" -1 ".join([*lines, ""]), len(lines))
        _check_lists(block, lines)
        if numbers is None:
            raise _refusal(block)
        ends = np.flatnonzero(numbers < 0)
        row_ends = (ends - np.arange(len(ends)))[: block.n_line_ends]
        yield IdBlock(np.delete(numbers, ends), row_ends, f"{block.name}, line", block.first_line)
    if is_in_line:
        yield IdBlock(np.zeros(0, np.int64), np.zeros(1, np.int64), f"{block.name}, line", block.first_line)


def _after_line_or_id(chunk: bytes) -> int:
    # A line that holds a closing bracket stays whole, so that a second list on it is seen.
    return after_last_line(chunk) or (0 if b"]" in chunk else max(chunk.rfind(b" "), chunk.rfind(b",")) + 1)


def _check_lists(block: TextBlock, lines: list[str]) -> None:
    """A line is a row, so it must hold one whole list. The block's last line may go on in the next."""
    for index, line in enumerate(lines if b"[" in block.content or b"]" in block.content else ()):
        if _NEXT_LIST.search(line):
            problem = "holds several lists"
        elif line.rfind("[") > line.rfind("]") and index < block.n_line_ends:
            problem = "opens a list that goes on in the next line"
        else:
            continue
        raise ValueError(
            f"{block.name}, line {block.first_line + index} {problem}. Put each list on a line of its own."
        )


def _parse(text: str, n_lines: int) -> NDArray[np.int64] | None:
    content = text.translate(_TO_SPACES).encode()
    if content.translate(None, b"0123456789 ") != b"-" * n_lines:
        return None
    numbers = np.fromstring(content, np.int64, sep=" ")
    return numbers if numbers.max() < 10**_MOST_DIGITS else None  # NumPy clips what does not fit


def _refusal(block: TextBlock) -> ValueError:
    for number, line in enumerate(block.lines(), block.first_line):
        place = f"{block.name}, line {number}"
        for word in line.translate(_TO_SPACES).split(" "):
            if word.strip("0123456789") or len(word) > _MOST_DIGITS:
                return ValueError(
                    f"{place}: {word!r:.60} is not a token id. Give whole numbers from 0 up, with spaces or "
                    "commas between them."
                )
    raise AssertionError("the block holds only ids")
