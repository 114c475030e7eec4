"""Tokens for a terminal. Text goes out as Rich segments, in which markup has no meaning."""

import io
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment as Styled
from rich.style import Style

from hf_tiktoken.view.model import Layout, detail
from hf_tiktoken.view.page import COLOURS
from hf_tiktoken.view.segments import visible

_STYLES = [Style(color="black", bgcolor=colour) for colour in COLOURS]
_WIDEST_PADDING = 40


def draw(layout: Layout, console: Console) -> Iterator[Styled]:
    lines = [layout.summary()]
    if layout.details or layout.entities:
        lines += ["", *columns(list(_token_rows(layout)))]
    elif shared := layout.shared_characters():
        lines += ["", "Spread over several tokens:", *(f"  {line}" for line in shared)]
    if notes := list(layout.notes()):
        lines += ["", *notes]
    if console.color_system and not console.no_color:
        yield from _coloured(layout)
    else:
        yield Styled("".join(f"│{s.label}{_line_end(s.text)}" for s in layout.segments))
        yield Styled("│" if _last_line_is_open(layout) else "")
    yield Styled("\n" * _last_line_is_open(layout) + "\n".join(lines) + "\n")


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the cells aligned. Rich's tables take a millisecond a row, and cut cells that do not fit."""
    sizes = {cell: cell_len(cell) for cell in {cell for row in rows for cell in row}}
    # One very long token should not push every other row aside.
    widths = [
        min(max(_WIDEST_PADDING, sizes[column[0]]), max(map(sizes.__getitem__, column)))
        for column in zip(*rows, strict=True)
    ]
    return [
        "  ".join(
            cell + " " * (width - sizes[cell]) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def as_plain_text(drawing: RenderableType) -> str:
    file = io.StringIO()
    Console(file=file, color_system=None, force_jupyter=False).print(drawing, soft_wrap=True)
    return file.getvalue().removesuffix("\n")


def _coloured(layout: Layout) -> Iterable[Styled]:
    for index, segment in enumerate(layout.segments):
        yield Styled(segment.label, _STYLES[index % len(_STYLES)] if segment.tokens else None)
        if "\n" in segment.text:
            yield Styled("\n")


def _line_end(text: str) -> str:
    return "│\n" if "\n" in text else ""


def _last_line_is_open(layout: Layout) -> bool:
    return bool(layout.segments) and "\n" not in layout.segments[-1].text


def _token_rows(layout: Layout) -> Iterator[list[str]]:
    shared = any(len(segment.tokens) > 1 for segment in layout.segments)
    names = list(dict.fromkeys(["id", *layout.details, *["bytes"] * shared]))
    yield ["text", *names, "entity" if layout.entities else ""]
    for index, segment in enumerate(layout.segments):
        label = segment.label
        entities = " ".join(visible(entity.label) for entity in layout.entities_by_segment.get(index, ()))
        for token in segment.tokens:
            cells = [detail(token, n) if n != "bytes" or len(segment.tokens) > 1 else "" for n in names]
            yield [label, *cells, entities]
            label = ""
