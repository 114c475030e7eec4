"""Files with one word on each line and a blank line after each sentence: CoNLL, IOB2 and CoNLL-U."""

import re
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import NamedTuple

from hf_tiktoken.ner.reading.examples import Example, LineError, Sentence, examples_of
from hf_tiktoken.ner.scheme import ENTITY_TAG

_WORD_NUMBER = re.compile(r"[0-9]+([-.][0-9]+)?")
_TEXT_COMMENT = re.compile(r"#\s*text\s*=\s?(.*)")
_CONLLU_COLUMNS = {"upos": 3, "xpos": 4}
_CONLLU_WIDTH, _CONLLU_MISC = 10, 9
_ENTITY_IN_MISC = re.compile(rf"(?:^|\|)(?:(?i:ne|ner|name)=)?({ENTITY_TAG.pattern}?|O)(?:\||$)")


class _Line(NamedTuple):
    line: int
    content: str
    fields: list[str]


def read_conll(content: str, column: int | str | None) -> list[Example]:
    blocks = list(_blocks(content))
    if column is None and _has_tags_first([row for block in blocks for row in block]):
        blocks = [[row._replace(fields=row.fields[::-1]) for row in block] for block in blocks]
    sure_rows = [row for block in blocks for row in block if not row.content.startswith("#")]
    sure_rows = sure_rows or [
        row for block in blocks for row in block if ENTITY_TAG.fullmatch(row.fields[-1])
    ]
    if not sure_rows:
        return []
    width = len(sure_rows[0].fields)
    if width < 2:
        raise LineError(
            sure_rows[0].line,
            f"{sure_rows[0].content!r:.60} has one column. Each line needs a word and its tag, with a tab or "
            "a space between them.",
        )
    first_fields = (row.fields[0] for row in sure_rows)
    numbered = width > 2 and all(map(_WORD_NUMBER.fullmatch, first_fields))
    last_fields = {row.fields[-1] for row in sure_rows} | {"O"}

    def is_comment(row: _Line) -> bool:
        """Hashtags start with # too, but their lines have the columns of a word."""
        has_tag = row.fields[-1] in last_fields or ENTITY_TAG.fullmatch(row.fields[-1])
        return row.content.startswith("#") and (numbered or len(row.fields) != width or not has_tag)

    parts = []
    for block in blocks:
        n_comments = next((index for index, row in enumerate(block) if not is_comment(row)), len(block))
        rows = [row for row in block[n_comments:] if not (numbered and is_comment(row))]
        for row in rows:
            if len(row.fields) != width:
                raise LineError(
                    row.line,
                    f"{row.content!r:.60} has {len(row.fields)} columns, but line {sure_rows[0].line} has "
                    f"{width}. Give every word the same columns, separated by tabs if a word has a space.",
                )
        if rows:
            parts.append((block[:n_comments], rows))
    tag_of = _tag_reader(sure_rows, column, numbered)
    return examples_of([_sentence(comments, rows, tag_of, numbered) for comments, rows in parts])


def _blocks(content: str) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    # Unlike splitlines, this does not split at characters that can be words, such as U+2028.
    for number, line in enumerate([*content.split("\n"), ""], 1):
        line = line.rstrip(" \t")
        if line.strip() and not line.startswith("-DOCSTART-"):
            block.append(_Line(number, line, _fields(line)))
        elif block:
            yield block
            block = []


def _has_tags_first(rows: list[_Line]) -> bool:
    """Whether each line is a tag and then a word, as in MIT's movie and restaurant sets."""

    def holds_tags(column: int) -> bool:
        return all(row.fields[column] == "O" or ENTITY_TAG.fullmatch(row.fields[column]) for row in rows)

    return all(len(row.fields) == 2 for row in rows) and holds_tags(0) and not holds_tags(1)


def _fields(line: str) -> list[str]:
    if "\t" in line:
        fields = line.split("\t")
        return [field.strip(" ") or field for field in fields] if " " in line else fields
    fields = [field for field in line.split(" ") if field]
    # In sets that tag each character, the word can be a space.
    return [" ", *fields] if len(fields) == 1 and line.startswith(" ") else fields


def _tag_reader(rows: list[_Line], column: int | str | None, numbered: bool) -> Callable[[list[str]], str]:
    """A function from the fields of a line to its tag."""
    width = len(rows[0].fields)
    if column is not None:
        index = _CONLLU_COLUMNS.get(column.lower()) if isinstance(column, str) else column
        if index is None or not -width <= index < width or (isinstance(column, str) and not numbered):
            raise LineError(
                rows[0].line,
                f'There is no column {column!r}. Give a number from 0 to {width - 1}, or for CoNLL-U "upos" '
                'or "xpos".',
            )
        return itemgetter(index)
    if not numbered:
        return itemgetter(-1)  # in CoNLL-2003 the chunk tags come first, and look the same
    for index in range(2, width):
        if all(row.fields[index] == "O" or ENTITY_TAG.fullmatch(row.fields[index]) for row in rows):
            return itemgetter(index)
    if width < _CONLLU_WIDTH:
        return itemgetter(2)
    if any(_ENTITY_IN_MISC.search(row.fields[_CONLLU_MISC]) for row in rows):
        return lambda fields: found[1] if (found := _ENTITY_IN_MISC.search(fields[_CONLLU_MISC])) else "O"
    return itemgetter(_CONLLU_COLUMNS["upos"] if width == _CONLLU_WIDTH else -1)


def _sentence(
    comments: list[_Line], rows: list[_Line], tag_of: Callable[[list[str]], str], numbered: bool
) -> Sentence:
    text = next((found[1] for row in comments if (found := _TEXT_COMMENT.match(row.content))), None)
    if not numbered:
        words, tags = [row.fields[0] for row in rows], [tag_of(row.fields) for row in rows]
        return Sentence(words, tags, [row.line for row in rows], text)

    words, tags, lines, written = [], [], [], []
    contractions: dict[int, tuple[int, str]] = {}
    contracted_until = 0
    for line, _, fields in rows:
        number, form = fields[:2]
        if "." in number:  # an empty node, which is not in the text
            continue
        if len(words) >= contracted_until:
            written.append(form if "SpaceAfter=No" in fields[-1] else form + " ")
        if "-" in number:
            first, last = map(int, number.split("-"))
            contractions[len(words)] = max(last - first + 1, 1), form
            contracted_until = len(words) + last - first + 1
        else:
            words.append(form)
            tags.append(tag_of(fields))
            lines.append(line)
    if text is None and (contractions or any("SpaceAfter=No" in row.fields[-1] for row in rows)):
        text = "".join(written).rstrip(" ")
    return Sentence(words, tags, lines, text, contractions)
