"""Tokens for a terminal. Text goes out as Rich segments, in which markup has no meaning."""

import io
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.segment import Segment as Styled
from rich.style import Style

from hf_tiktoken.tools.view.model import COLOURS, Detail, Drawing, detail
from hf_tiktoken.tools.view.segments import visible

_STYLES = [Style(color="black", bgcolor=colour) for colour in COLOURS]
_UNKNOWN_STYLE = Style(color="bright_white", bgcolor="#b91c1c")
_UNLEARNED_STYLES = [Style(dim=True), Style(dim=True, underline=True)]
_WIDEST_PADDING = 40


def draw(drawing: Drawing, console: Console) -> Iterator[Styled]:
    """The tokens, in colour or between bars, followed by the count, any table of details, and the notes."""
    lines = [drawing.summary()]
    if drawing.details or drawing.entities:
        lines += ["", *columns(list(_token_rows(drawing)))]
    elif shared := drawing.shared_characters():
        lines += ["", "Spread over several tokens:", *(f"  {line}" for line in shared)]
    if notes := list(drawing.notes()):
        lines += ["", *notes]
    if console.color_system and not console.no_color:
        yield from _coloured(drawing)
    else:
        yield Styled("".join(_between_bars(drawing)))
        yield Styled("│" if _last_line_is_open(drawing) else "")
    yield Styled("\n" * _last_line_is_open(drawing) + "\n".join(lines) + "\n")


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines with the cells aligned. Rich's tables take a millisecond a row, and cut cells that do not fit."""
    return [
        line.rstrip() for line in map("  ".join, zip(*map(_padded, zip(*rows, strict=True)), strict=True))
    ]


def _padded(column: Sequence[str]) -> Iterator[str]:
    sizes = {cell: len(cell) if cell.isascii() else cell_len(cell) for cell in set(column)}
    # One very long token should not push every other row aside.
    width = min(max(_WIDEST_PADDING, sizes[column[0]]), max(sizes.values()))
    return map({cell: cell + " " * (width - size) for cell, size in sizes.items()}.__getitem__, column)


def as_plain_text(renderable: RenderableType) -> str:
    """What Rich prints for `renderable`, with no colour and no wrapping."""
    file = io.StringIO()
    Console(file=file, color_system=None, force_jupyter=False).print(renderable, soft_wrap=True)
    return file.getvalue().removesuffix("\n")


def _coloured(drawing: Drawing) -> Iterable[Styled]:
    for index, segment in enumerate(drawing.segments):
        style = _UNKNOWN_STYLE if segment.unknown else _STYLES[index % len(_STYLES)]
        if drawing.shows_labels:
            opening, closing = drawing.marks_around(index)
            style = style if segment.learned else _UNLEARNED_STYLES[index % 2]
            yield from (Styled(opening), Styled(segment.label, style), Styled(closing))
        else:
            yield Styled(segment.label, style if segment.tokens else None)
        if "\n" in segment.text:
            yield Styled("\n")


def _between_bars(drawing: Drawing) -> Iterator[str]:
    for index, segment in enumerate(drawing.segments):
        opening, closing = drawing.marks_around(index)
        yield f"│{opening}{segment.label}{closing}" + "│\n" * ("\n" in segment.text)


def _last_line_is_open(drawing: Drawing) -> bool:
    return bool(drawing.segments) and "\n" not in drawing.segments[-1].text


def _token_rows(drawing: Drawing) -> Iterator[list[str]]:
    shared = any(len(segment.tokens) > 1 for segment in drawing.segments)
    names: list[Detail] = ["id", *(name for name in drawing.details if name != "id")]
    if shared:
        names.append("bytes")
    yield ["text", *names, "entity" if drawing.entities else "learned" if drawing.shows_labels else ""]
    for index, segment in enumerate(drawing.segments):
        label = segment.label
        entities = " ".join(visible(entity.label) for entity in drawing.entities_by_segment.get(index, ()))
        for token in segment.tokens:
            cells = [detail(token, n) if n != "bytes" or len(segment.tokens) > 1 else "" for n in names]
            yield [label, *cells, "yes" if token.learned else entities]
            label = ""
