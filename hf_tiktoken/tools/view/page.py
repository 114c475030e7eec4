"""Tokens as HTML that needs no script and no other file."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import pairwise

from hf_tiktoken._support.tokens import Span
from hf_tiktoken.tools.view.direction import RIGHT_TO_LEFT, in_reading_order
from hf_tiktoken.tools.view.model import COLOURS, Detail, Drawing, detail
from hf_tiktoken.tools.view.segments import Segment, visible

_ROW_NAMES: dict[Detail, str] = {
    "id": "its id",
    "offsets": "its offsets (start:end, in characters)",
    "word": "the number of its word",
}
_IDS_A_BLOCK = 500
ENTITY_COLOURS = ("#6d28d9", "#9a3412", "#115e59", "#1d4ed8")

# Every rule starts with .hft, because a notebook applies these to its whole page. Only boxes set a
# text colour; the rest follows the page. Gradio and notebooks use stronger selectors, hence !important.
STYLE = """
.hft{font:14px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}
.hft p{margin:.4em 0}
.hft h3{margin:.6em 0 .3em;font-size:15px}
.hft .box{box-sizing:border-box;max-width:calc(100% - 2px);display:inline-block;vertical-align:top;
 margin:0 1px 3px;padding:0 3px;border-radius:3px;
 font:15px/1.5 ui-monospace,monospace;color:#111!important;text-align:center}
.hft .shared{outline:1px dashed #b91c1c;outline-offset:-1px}
.hft .box.dropped{color:#888!important}
.hft .box.unlearned{background:#8882;color:inherit!important;opacity:.75}
.hft .box.unknown{background:#b91c1c;color:#fff!important}
.hft .box small,.hft .box b{display:block;font-size:11px;direction:ltr;user-select:none}
.hft .box small,.hft .box mark{background:none;color:inherit!important}
.hft .box b{color:var(--entity)!important}
.hft .unknown b{background:#fff}
.hft .box mark{border-bottom:3px solid var(--entity);padding:0 0 calc(var(--lane)*4px)}
.hft .marked{display:block;padding-bottom:calc(var(--lane)*4px)}
.hft .marked,.hft .tokens bdi{color:inherit!important}
.hft .opens:before{content:"["}
.hft .closes:after{content:"]"}
.hft .note{border-left:3px solid #d97706;padding-left:.5em;word-break:break-word}
.hft .legend{margin-top:1em;padding-top:.5em;border-top:1px solid #8884;font-size:13px}
.hft .legend .box{font-size:13px;margin-right:.5em}
.hft .sides{display:flex;flex-wrap:wrap;gap:0 1.5em}
.hft .sides>section{flex:1 1 16em;min-width:0}
.hft .ids{max-height:5em;overflow:auto;margin-bottom:.6em;padding:.2em .4em;border:1px solid #8886;
 border-radius:4px;font:12px/1.5 ui-monospace,monospace;user-select:all}
.hft .ids>div{content-visibility:auto;contain-intrinsic-size:auto 60em}
.hft .ids>div:first-child,.hft .ids:focus>div{content-visibility:visible}
.hft .figures{overflow-x:auto}
.hft table{border-collapse:collapse;margin:0 0 .6em}
.hft table,.hft tr,.hft th,.hft td{border:0!important}
.hft th,.hft td{padding:.2em 0 .2em min(1.8em,2vw)!important;text-align:right!important;
 overflow-wrap:normal;word-break:normal;border-bottom:1px solid #8884!important}
.hft tr>:first-child{text-align:left!important;padding-left:0!important;min-width:6.5em;
 overflow-wrap:anywhere}
.hft td[colspan]{text-align:left!important;overflow-wrap:anywhere}
@media(max-width:480px){.hft table{font-size:12px}}
""" + "".join(f".hft .c{index}{{background:{colour}}}" for index, colour in enumerate(COLOURS))


def styled(body: str) -> str:
    """`body` with the style sheet, ready to go into any page."""
    return f'<div class="hft"><style>{STYLE}</style>{body}</div>'


def document(drawing: Drawing) -> str:
    """A whole page, which fits a phone and follows the system's light or dark mode."""
    return (
        '<!doctype html>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width,initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>Tokens of {escape(drawing.name)}</title>\n{draw(drawing)}\n"
    )


def draw(drawing: Drawing) -> str:
    """The tokenizer's name, the counts, the tokens, the notes and the legend."""
    shared = "" if "id" in drawing.details else "<br>".join(map(escape, drawing.shared_characters()))
    return styled(
        f"<h3>{escape(drawing.name)}</h3><p>{drawing.summary()}</p>{tokens(drawing)}"
        f"{shared and f'<p>{shared}</p>'}{notes(drawing.notes())}{legend([drawing])}"
    )


def tokens(drawing: Drawing, most_in_a_line: int | None = None) -> str:
    """A box for each segment, in lines that break where the text's do.

    A line that runs left to right also breaks after `most_in_a_line` boxes.
    """
    lanes = _lanes(drawing.entities)
    lines = []
    for indexes in _lines(drawing.segments):
        boxes = [_box(drawing, index, lanes) for index in indexes]
        texts = [drawing.segments[index].text for index in indexes]
        if RIGHT_TO_LEFT.search("".join(texts)):
            lines.append(in_reading_order(texts, boxes))
        else:
            size = most_in_a_line or len(boxes) or 1
            lines += [f"<div>{''.join(boxes[i : i + size])}</div>" for i in range(0, len(boxes), size)]
    return f'<div class="tokens">{"".join(lines)}</div>'


def id_list(ids: Sequence[int]) -> str:
    """All the ids as a JSON list, which one click selects."""
    # The browser lays out only the blocks in sight, which keeps a list of millions quick.
    # A selection would miss the others, so the style sheet shows them all once the list has the focus.
    blocks = (str(ids[start : start + _IDS_A_BLOCK])[1:-1] for start in range(0, len(ids), _IDS_A_BLOCK))
    return f'<div class="ids" tabindex="0"><div>[{", </div><div>".join(blocks)}]</div></div>'


def notes(messages: Iterable[str]) -> str:
    """Each distinct message as a paragraph that stands out."""
    return "".join(f'<p class="note">{escape(message)}</p>' for message in dict.fromkeys(messages))


def legend(drawings: Sequence[Drawing], *more: str) -> str:
    """Explain the rows and marks that occur in `drawings`. `more` are further paragraphs, as HTML."""
    paragraphs = [*more, *_explanations(drawings)]
    return f'<div class="legend">{"".join(f"<p>{p}</p>" for p in paragraphs)}</div>' if paragraphs else ""


def _explanations(drawings: Sequence[Drawing]) -> Iterator[str]:
    segments = [segment for drawing in drawings for segment in drawing.segments]
    if not segments:
        return
    details = drawings[0].details
    if details:
        yield f"Under each token: {', then '.join(_ROW_NAMES[name] for name in details)}."
    yield '<span class="box c0">␣ ⇥ ↵ ␍</span>are a space, a tab, a line feed and a carriage return.'
    if any(len(segment.tokens) > 1 for segment in segments):
        yield (
            '<span class="box c1 shared">dashed</span>Several tokens share these characters. '
            + (
                "Bars separate the tokens, and the last row gives the UTF-8 bytes of each in hex."
                if "id" in details
                else "The list above gives the id of each, and its UTF-8 bytes in hex."
            )
        )
    if any(segment.unknown for segment in segments):
        yield '<span class="box unknown">unknown</span>The vocabulary cannot spell this text.'
    if not all(segment.tokens for segment in segments):
        yield '<span class="box dropped">grey</span>The tokenizer drops this text.'
    if drawings[0].shows_labels:
        yield '<span class="box c2">coloured</span>These tokens are learned. Grey ones have the label -100.'
    if any(drawing.entities for drawing in drawings):
        yield "Each entity has its own underline, from [LABEL to LABEL]."


def _lines(segments: list[Segment]) -> Iterator[range]:
    ends = [index + 1 for index, segment in enumerate(segments[:-1]) if "\n" in segment.text]
    return (range(start, end) for start, end in pairwise([0, *ends, len(segments)]))


def _lanes(entities: list[Span]) -> dict[Span, int]:
    """Give each entity the first lane under the text that is free, so that underlines never overlap."""
    lanes = {}
    ends: list[int] = []
    for entity in entities:
        lane = lanes[entity] = next((n for n, end in enumerate(ends) if end <= entity.start), len(ends))
        ends[lane : lane + 1] = [entity.end]
    return lanes


def _box(drawing: Drawing, index: int, lanes: dict[Span, int]) -> str:
    segment, names = drawing.segments[index], drawing.details
    kind = "unknown" if segment.unknown else f"c{index % len(COLOURS)}" if segment.tokens else "dropped"
    if drawing.shows_labels:
        kind = f"{kind} learned" if segment.learned else "unlearned"
    if len(segment.tokens) > 1:
        kind += " shared"
        names += ("bytes",) if "id" in names else ()
    label = escape(segment.label)
    rows = [f'<small title="{n}">{" | ".join([detail(t, n) for t in segment.tokens])}</small>' for n in names]
    if segment.text and (entities := drawing.entities_by_segment.get(index)):
        label = _underlined(segment, entities, lanes)
        rows += _entity_labels(segment, entities, lanes)
    opening, closing = drawing.marks_around(index)
    return f'{opening}<span class="box {kind}" title="{segment.ids}">{label}{"".join(rows)}</span>{closing}'


def _underlined(segment: Segment, entities: list[Span], lanes: dict[Span, int]) -> str:
    """Underline by character, so that a boundary inside a token shows."""
    inner = {edge for e in entities for edge in (e.start, e.end) if segment.start < edge < segment.end}
    parts = []
    for start, end in pairwise([segment.start, *sorted(inner), segment.end]):
        marks = [f"<mark {_lane_style(lanes[e])}>" for e in entities if e.start <= start < e.end]
        text = escape(visible(segment.text[start - segment.start : end - segment.start]))
        parts += [*marks, text, "</mark>" * len(marks)]
    return f'<span class="marked" {_lane_style(max(lanes[e] for e in entities))}>{"".join(parts)}</span>'


def _entity_labels(segment: Segment, entities: list[Span], lanes: dict[Span, int]) -> Iterator[str]:
    for entity in entities:
        edges = ["opens"] * (entity.start >= segment.start) + ["closes"] * (entity.end <= segment.end)
        if edges:
            label = escape(visible(entity.label))
            yield f'<b class="{" ".join(edges)}" {_lane_style(lanes[entity])}>{label}</b>'


def _lane_style(lane: int) -> str:
    return f'style="--lane:{lane};--entity:{ENTITY_COLOURS[lane % len(ENTITY_COLOURS)]}"'
