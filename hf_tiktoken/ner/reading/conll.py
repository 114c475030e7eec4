"""Files with one word on each line and a blank line after each sentence: CoNLL, IOB2 and CoNLL-U."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from hf_tiktoken.ner.characters import is_spelled_out
from hf_tiktoken.ner.reading.examples import (
    Example,
    ReadError,
    ReadOptions,
    Sentence,
    examples_of,
    lines_of,
)
from hf_tiktoken.ner.scheme import ENTITY_TAG, standard_tags

_WORD_NUMBER = re.compile(r"[0-9]+([-.][0-9]+)?")
_AFTER_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z-]+)?:.+")
_TEXT_COMMENT = re.compile(r"#\s*text\s*=\s?(.*)")
_CONLLU_COLUMNS = {"upos": 3, "xpos": 4}
_CONLLU_WIDTH, _CONLLU_MISC = 10, 9
_ENTITY_IN_MISC = re.compile(rf"(?:^|\|)(?:(?i:ne|ner|name)=)?({ENTITY_TAG.pattern}?|O)(?:\||$)")
_HEADER = re.compile(
    r"(?i)(\w+\s+)*(word|token|text|form|char)s?(\s+\w+)*\s+(ner|(ner?_?|bio_?)?(tag|label)s?)"
)
_WORD_WITH_TAG = re.compile(r"(?![BILUMES]_).+[/|_]([A-Za-z][\w$\]-]*|[.,:])")
_SAMPLE_SIZE = 5000  # lines that are enough to tell words from tags or from whole texts
_PLACEHOLDERS = {"_", "-", "-X-", ""}
_PARTS_OF_SPEECH = {"NOUN", "PROPN", "VERB", "ADJ", "ADV", "ADP", "DET", "PRON", "PUNCT", "NN", "NNP", "VBD"}
_PHRASES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC"}


class _Line(NamedTuple):
    line: int
    content: str
    fields: list[str]


def read_conll(name: str, content: str, options: ReadOptions) -> list[Example]:
    blocks = _unquoted(list(_blocks(content)))
    if blocks and _HEADER.fullmatch(blocks[0][0].content):
        del blocks[0][0]
    if options.column is None and _has_tags_first([row for block in blocks for row in block]):
        blocks = [[row._replace(fields=row.fields[::-1]) for row in block] for block in blocks]
    # A line that starts with # may be a comment or a hashtag, so the other lines show what a word's is like.
    sure_rows = [row for block in blocks for row in block if not row.content.startswith("#")]
    sure_rows = sure_rows or [
        row for block in blocks for row in block if ENTITY_TAG.fullmatch(row.fields[-1])
    ]
    if not sure_rows:
        return []
    width, place = len(sure_rows[0].fields), f"{name}, line {sure_rows[0].line}"
    sample = sure_rows[:_SAMPLE_SIZE]
    if 2 * sum(all(map(_WORD_WITH_TAG.fullmatch, row.fields)) for row in sample) > len(sample):
        raise ReadError(
            place,
            f"In {sure_rows[0].content!r:.60}, each word is joined to its tag. Give each word a line of its "
            "own, with a tab before its tag, and a blank line after each sentence.",
        )
    if width < 2:
        raise ReadError(
            place,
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
                raise ReadError(
                    f"{name}, line {row.line}",
                    f"{row.content!r:.60} has {len(row.fields)} columns, but line {sure_rows[0].line} has "
                    f"{width}. Give every word the same columns, separated by tabs if a word has a space.",
                )
        if rows:
            parts.append((block[:n_comments], rows))
    _check_words(place, sample, int(numbered))
    tag_of = _tag_reader(place, sure_rows, options.column, numbered)
    sentences = [_sentence(name, comments, rows, tag_of, numbered) for comments, rows in parts]
    _remove_marks(sentences)
    return examples_of(sentences, options.labels)


def _remove_marks(sentences: list[Sentence]) -> None:
    """WikiANN puts its language before each word, and Weibo NER a character's place in its word after it."""
    words = [word for sentence in sentences for word in sentence.words]
    if all(map(_AFTER_LANGUAGE.fullmatch, words)):
        for sentence in sentences:
            sentence.words = [word.partition(":")[2] for word in sentence.words]
    elif all(word[1:].isdecimal() for word in words) and is_spelled_out([word[0] for word in words]):
        for sentence in sentences:
            sentence.words = [word[0] for word in sentence.words]


def _blocks(content: str) -> Iterator[list[_Line]]:
    block: list[_Line] = []
    for number, line in enumerate([*lines_of(content), ""], 1):
        line = line.rstrip(" \t")
        # Files that were joined with `cat` have a BOM each. One that stands alone is a word.
        if not block and line.startswith("\ufeff") and not line[1:2].isspace():
            line = line[1:]
        if line.strip() and not line.startswith("-DOCSTART-"):
            block.append(_Line(number, line, _fields(line)))
        elif block:
            yield block
            block = []


def _unquoted(blocks: list[list[_Line]]) -> list[list[_Line]]:
    """R and some spreadsheets put every cell in quotes, which would make plain tags of "B-LOC" and "O"."""
    fields = (field for block in blocks for row in block for field in row.fields)
    if not all(len(field) > 1 and field[0] == field[-1] == '"' for field in fields):
        return blocks

    def unquote(row: _Line) -> _Line:
        cells = [field[1:-1].replace('""', '"') for field in row.fields]
        return _Line(row.line, "\t".join(cells), cells)

    return [list(map(unquote, block)) for block in blocks]


def _has_tags_first(rows: list[_Line]) -> bool:
    """Whether each line is a tag and then a word, as in MIT's movie and restaurant sets."""

    def holds_tags(column: int) -> bool:
        return _holds_entity_tags(Counter([row.fields[column] for row in rows[:_SAMPLE_SIZE]]))

    return (
        bool(rows)
        and all(len(row.fields) == 2 for row in rows[:_SAMPLE_SIZE])
        and not holds_tags(1)
        and holds_tags(0)
    )


def _fields(line: str) -> list[str]:
    if "\t" in line:
        fields = line.split("\t")
        fields[0] = fields[0] or " "  # the word is a space, which an editor has trimmed
        return [field.strip(" ") or field for field in fields] if " " in line else fields
    fields = [field for field in line.split(" ") if field]
    # In sets that tag each character, the word can be a space.
    return [" ", *fields] if len(fields) == 1 and line.startswith(" ") else fields


def _check_words(place: str, rows: list[_Line], column: int) -> None:
    """Refuses a file in which the words' column holds something else."""
    words = {row.fields[column] for row in rows}
    if 2 * sum(row.fields[column].count(" ") > 1 for row in rows) > len(rows):
        raise ReadError(place, "These lines hold whole texts. Each line needs one word and its tag.")
    # Words vary more than anything else in a file: more than parts of speech, and the names of documents.
    columns = zip(*(row.fields for row in rows), strict=False)
    most_varied = max(sum(map(str.isalpha, set(fields))) for fields in columns)
    n_repeats = sum(a.fields[column] == b.fields[column] for a, b in pairwise(rows))
    are_ids = len(rows[0].fields) > column + 2 and 2 * n_repeats > len(rows)
    are_tags = 2 * len(words & _PARTS_OF_SPEECH) > len(words)
    if are_ids or are_tags or words == {" "} or most_varied > 4 * len(words):
        raise ReadError(
            place,
            f"The words belong in column {column}, counted from 0, but that has {sorted(words)[:3]}. "
            "Move them there.",
        )


def _tag_reader(
    place: str, rows: list[_Line], column: int | str | None, numbered: bool
) -> Callable[[list[str]], str]:
    """A function from the fields of a line to its tag."""
    width = len(rows[0].fields)
    if column is not None:
        index = _CONLLU_COLUMNS.get(column.lower()) if isinstance(column, str) else column
        if index is None or not -width <= index < width or (isinstance(column, str) and not numbered):
            raise ReadError(
                place,
                f'There is no column {column!r}. Give a number from 0 to {width - 1}, or for CoNLL-U "upos" '
                'or "xpos".',
            )
        return itemgetter(index)
    if width == numbered + 2:
        return itemgetter(-1)

    is_conllu = numbered and width >= _CONLLU_WIDTH
    indexes = [index for index in range(numbered + 1, width) if not (is_conllu and index == _CONLLU_MISC)]
    counts = {index: Counter([row.fields[index] for row in rows]) for index in indexes}
    chunks = [index for index in indexes if _holds_chunk_tags(counts[index])]
    filled = [index for index in indexes if index not in chunks and not counts[index].keys() <= _PLACEHOLDERS]
    found = [index for index in filled if _holds_entity_tags(counts[index])]
    if numbered:
        found = found[:1]  # later columns hold the entities that are nested in these
    if not found and is_conllu:
        if any(_ENTITY_IN_MISC.search(row.fields[_CONLLU_MISC]) for row in rows):
            return lambda fields: tag[1] if (tag := _ENTITY_IN_MISC.search(fields[_CONLLU_MISC])) else "O"
        found = [index for index in filled if index > _CONLLU_MISC or counts[index].keys() == {"O"}]
        found = found or [_CONLLU_COLUMNS["upos"]]
    if not found:
        # Tags with no prefix have "O" too. So has a column of lemmas, but only where that is the word.
        with_o = [
            index
            for index in filled
            if any(row.fields[index] == "O" != row.fields[numbered].upper() for row in rows)
        ]
        found = [index for index in with_o if len(counts[index]) > 1] or with_o[:1]
    # Chunk tags are the labels only where they come last, as in CoNLL-2000.
    found = found or ([width - 1] if width - 1 in chunks else sorted(filled + chunks))
    if len(found) != 1:
        listed = " and ".join(map(str, found or indexes))
        raise ReadError(
            place,
            f"The tags of {rows[0].content!r:.60} could be in the columns {listed}, counted from 0. Pass "
            "column= with one of them.",
        )
    return itemgetter(found[0])


def _holds_entity_tags(counts: Counter[str]) -> bool:
    """Most of a column decides, so that a mistyped tag is reported, and a lemma such as "I-95" is none."""
    standard = standard_tags(counts) or {}
    n_tags = sum(counts[name] for name, tag in standard.items() if tag == "O" or ENTITY_TAG.fullmatch(tag))
    return 2 * n_tags >= counts.total()


def _holds_chunk_tags(counts: Counter[str]) -> bool:
    """Whether a column marks phrases, such as B-NP, which CoNLL-2003 does beside its entities."""
    types = {name[2:] for name in counts if ENTITY_TAG.fullmatch(name)}
    return bool(types) and (types <= _PHRASES or types >= {"NP", "VP"})


def _sentence(
    name: str, comments: list[_Line], rows: list[_Line], tag_of: Callable[[list[str]], str], numbered: bool
) -> Sentence:
    text = next((found[1] for row in comments if (found := _TEXT_COMMENT.match(row.content))), None)
    if not numbered:
        words, tags = [row.fields[0] for row in rows], [tag_of(row.fields) for row in rows]
        return Sentence(name, words, tags, text, [row.line for row in rows])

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
    return Sentence(name, words, tags, text, lines, contractions)
