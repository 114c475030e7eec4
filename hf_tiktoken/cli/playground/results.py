"""The lower part of the playground: the table of figures, and each tokenizer's ids and tokens."""

import re
import unicodedata
from collections.abc import Sequence
from html import escape

from hf_tiktoken.cli.playground.picker import Pick
from hf_tiktoken.tools.comparing import FRAGMENTS, Comparison, cells_of, compare, html_table
from hf_tiktoken.tools.view import page
from hf_tiktoken.tools.view.model import counted
from hf_tiktoken.tools.view.segments import visible_name

MOST_SHOWN = 5_000
_BOXES_A_BLOCK = 150
"""The browser lays out only the blocks in sight, so a key takes little longer in a long text."""
_LINE_ENDS = (
    "The browser turns Windows line ends (CRLF) into LF, which can change the count. "
    "<code>hf-tiktoken compare --file</code> reads a file as it is saved."
)


def draw(picks: Sequence[Pick], text: str, price_text: str, stamp: str) -> str:
    """The results as HTML. They carry the text's `stamp`, by which the browser can tell if they are old."""
    ready = {label: it for label, it, _ in picks if it is not None and not isinstance(it, Exception)}
    comparison = compare(ready, text, show_up_to=MOST_SHOWN)
    notes = [pick.note for pick in picks if pick.note]
    try:
        price = read_price(price_text)
    except ValueError as error:
        price = 0
        notes.append(str(error))
    notes += [note for view in comparison.views for note in view.notes()]
    if len(text) > MOST_SHOWN:
        notes.append(f"Tokens are drawn for texts of up to {MOST_SHOWN:,} characters. The ids are complete.")
    table = html_table(_cells(picks, comparison, price)) if picks else "<p>Pick a tokenizer.</p>"
    size = f"{counted(len(text), 'character')}, {counted(len(text.encode(errors='surrogatepass')), 'byte')}"
    return page.styled(
        f'<div data-stamp="{escape(stamp)}"><p class="size">{size}</p>{table}{page.notes(notes)}'
        f'<div class="sides">{_sections(comparison)}</div>'
        f"{page.legend(comparison.views, FRAGMENTS, _LINE_ENDS)}</div>"
    )


def read_price(text: str) -> float:
    """A price with a decimal point or comma, and any currency sign; 0 if there is none.

    Raises ValueError for other text, and where a comma could also separate thousands.
    """
    # NFKC turns the full-width digits of Chinese and Japanese keyboards into plain ones.
    number = "".join(
        c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Sc"
    ).strip()
    if not re.fullmatch(r"[0-9]*[.,]?[0-9]*", number):
        raise ValueError("Write the price as a plain number, such as 2.50 or 2,50.")
    price = float("0" + number.replace(",", "."))
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise ValueError(f"The price {number} is unclear. Write {number.replace(',', '')} or {price:g}.")
    return price


def _cells(picks: Sequence[Pick], comparison: Comparison, price: float) -> list[list[str]]:
    headings, *rows = cells_of(comparison.rows)
    if price:
        headings.insert(2, "price")
        for row, figures in zip(rows, comparison.rows, strict=True):
            # Enough decimals to show the price of one token.
            row.insert(2, f"{figures.tokens * price / 1e6:,.9f}".rstrip("0").rstrip("."))
    measured = iter(rows)
    table = [headings]
    for name, outcome, _ in picks:
        if outcome is None:
            table.append([visible_name(name), "Loading…"])
        elif isinstance(outcome, Exception):
            table.append([visible_name(name), "Could not load: see below"])
        else:
            table.append(next(measured))
    return table


def _sections(comparison: Comparison) -> str:
    drawn = [page.tokens(view, _BOXES_A_BLOCK) for view in comparison.views] or [""] * len(comparison.rows)
    return "".join(
        f'<section><header><h3>{escape(visible_name(row.name))}</h3><button class="copy">Copy ids</button>'
        f"</header>{page.id_list(ids.tolist())}{tokens}</section>"
        for row, ids, tokens in zip(comparison.rows, comparison.ids, drawn, strict=True)
    )
