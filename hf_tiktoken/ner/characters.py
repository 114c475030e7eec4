"""What each character means for the edges of words and entities, and where running text has spaces."""

import functools
import re
import sys
import unicodedata
from collections.abc import Sequence
from itertools import chain, compress, pairwise

import numpy as np
import regex

from hf_tiktoken._support.tokens import lengths_of, starts_of

# A character's kind is a set of these bits.
SPACE = 1
PUNCTUATION = 2
WORD = 4
"""A letter or digit of a script that puts spaces between words."""
MARK = 8
"""An accent, vowel sign or joiner, which belongs to the character before it."""
UNSPACED = 16
"""Of a script that puts no spaces between words. Full-width punctuation has this bit too."""
_CLASSIFIED = 32
"""Set in every filled entry of `_KINDS`, so that 0 there means "not looked up yet"."""

# Unicode calls these punctuation, but they are part of what they stand beside: @ann, #tag, 50%.
_WORD_SIGNS = "@#%＠＃％"
_UNSPACED_SCRIPT = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3006\u3099-\u309c\u30fc\uff70\uff9e\uff9f]"
)
_MARK = regex.compile(r"[\p{M}\p{Emoji_Modifier}\u200c\u200d\uff9e\uff9f]")

# Classifying all of Unicode would take seconds, so each entry is filled when its character is first seen.
_KINDS = np.zeros(sys.maxunicode + 1, np.uint8)


@functools.lru_cache(maxsize=1 << 14)
def kind_of(character: str) -> int:
    """The bits of one character: `kind_of("、") == PUNCTUATION | UNSPACED`."""
    if character.isspace():
        return SPACE
    unspaced = UNSPACED if _UNSPACED_SCRIPT.match(character) else 0
    if _MARK.match(character):
        return MARK | unspaced
    if unicodedata.category(character).startswith("P") and character not in _WORD_SIGNS:
        return PUNCTUATION | (UNSPACED if unicodedata.east_asian_width(character) in "WFH" else unspaced)
    return unspaced or (WORD if character.isalnum() else 0)


def kinds_of(code_points: np.ndarray) -> np.ndarray:
    """`kind_of` for each code point. Test the results with `&`: they also have a bit for internal use."""
    kinds = _KINDS.take(code_points)
    if not kinds.all():
        new = np.unique(code_points[kinds == 0])
        _KINDS[new] = [kind_of(chr(code)) | _CLASSIFIED for code in new.tolist()]
        kinds = _KINDS.take(code_points)
    return kinds


def code_points_of(text: str) -> np.ndarray:
    """One number for each character, lone surrogates included."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def without_space(text: str, start: int, end: int) -> tuple[int, int]:
    """The range `start:end` less the white space at its edges. A blank range comes back empty."""
    content = text[start:end].rstrip()
    end = start + len(content)
    return end - len(content.lstrip()), end


def without_joined_punctuation(
    text: str, start: int, end: int, first_token_end: int, last_token_start: int
) -> tuple[int, int]:
    """The range of a run of tokens, less the punctuation that its outer tokens join to their content.

    The token `、日本` opens an entity at `日`. A token of nothing but punctuation keeps the mark that is
    nearest the entity, with its repeats: `.,` ends `Inc.`, and `!!` ends `K-On!!`.
    """
    start += _outer_punctuation(text[start : min(first_token_end, end)].rstrip())
    return start, end - _outer_punctuation(text[max(last_token_start, start) : end].lstrip()[::-1])


def _outer_punctuation(token: str) -> int:
    """How many leading characters of an entity's first token to leave out. Pass a last token reversed."""
    for index, character in enumerate(token):
        if not kind_of(character) & (PUNCTUATION | SPACE):
            return index
    return len(token.rstrip(token[-1:]))


_WORD_END = "\0"
"""A batch's words are joined with this, since NumPy finds it faster than Python takes each word's length."""
_FULL_WIDTH_PUNCTUATION = PUNCTUATION | UNSPACED
HANGUL = re.compile("[\u3131-\u318e\uac00-\ud7a3]")
_FROM_THAI_ON = re.compile("[\u0e00-\U0010ffff]")  # no earlier script is written without spaces


def with_separators(sentences: Sequence[Sequence[str]], separator: str) -> list[Sequence[str]]:
    """The words, with `separator` before each but the first of its sentence."""
    separated: list[Sequence[str]] = []
    for words in sentences:
        row = [separator + word for word in words]
        row[:1] = words[:1]
        separated.append(row)
    return separated


def as_running_text(sentences: Sequence[Sequence[str]]) -> list[Sequence[str]] | None:
    """The words, each with a space before it if running text has one there.

    None if all words are written apart, as they are outside Chinese, Japanese, Thai and the like.
    """
    rows = list(map(_WORD_END.join, sentences))
    text = _WORD_END.join([*compress(rows, sentences), ""])
    if text.isascii() and f" {_WORD_END}" not in text:
        return None
    spelled = [
        index
        for index, (row, words) in enumerate(zip(rows, sentences, strict=True))
        if (len(row) < 2 * len(words) or " " in row) and is_spelled_out(words)
    ]
    spaced = _spaced_by_script(sentences, text)
    for index in spelled:
        spaced = spaced or with_separators(sentences, " ")
        spaced[index] = sentences[index]
    return spaced


def is_spelled_out(words: Sequence[str]) -> bool:
    """Whether a sentence's "words" are its characters, so that it has no spaces but those among them."""
    if " " in words:
        # spaCy also makes a word of a second space, among ordinary words that still need theirs.
        are_letters = 4 * list(map(len, words)).count(1) >= 3 * len(words)
        return are_letters or not any(a[-1:].isalnum() and b[:1].isalnum() for a, b in pairwise(words))
    text = "".join(words)
    return len(text) == len(words) and bool(HANGUL.search(text) or _has_unspaced(text))


def _spaced_by_script(sentences: Sequence[Sequence[str]], text: str) -> list[Sequence[str]] | None:
    """`as_running_text` for sentences of real words. `text` has all the words, each before a `_WORD_END`."""
    if not _has_unspaced(text):
        return None
    sentence_starts = starts_of(list(map(len, sentences)))
    code_points = code_points_of(text)
    word_starts = np.append(0, np.flatnonzero(code_points == ord(_WORD_END)) + 1)
    if len(word_starts) - 1 > sentence_starts[-1]:  # a word holds that character itself
        word_starts = starts_of([len(word) + 1 for word in chain.from_iterable(sentences)])
    kinds = kinds_of(code_points)
    n_unspaced = lengths_of(np.flatnonzero(kinds & UNSPACED != 0).searchsorted(word_starts[sentence_starts]))

    result = list(sentences)
    all_apart = np.flatnonzero(n_unspaced == 0).tolist()
    for row, words in zip(all_apart, with_separators([result[row] for row in all_apart], " "), strict=True):
        result[row] = words
    spaces = _spaces_before(kinds, word_starts, sentence_starts)
    places = np.flatnonzero(spaces & (n_unspaced > 0).repeat(lengths_of(sentence_starts)))
    rows = sentence_starts.searchsorted(places, "right") - 1
    copies = {row: list(result[row]) for row in set(rows.tolist())}
    for row, at in zip(rows.tolist(), (places - sentence_starts[rows]).tolist(), strict=True):
        copies[row][at] = " " + copies[row][at]
        result[row] = copies[row]
    return result


def _has_unspaced(text: str) -> bool:
    found = _FROM_THAI_ON.search(text)
    while found and not kind_of(found[0]) & UNSPACED:
        found = _FROM_THAI_ON.search(text, found.end())
    return found is not None


def _spaces_before(kinds: np.ndarray, word_starts: np.ndarray, sentence_starts: np.ndarray) -> np.ndarray:
    """For each word of all the sentences, whether a space goes before it.

    Words are written apart, but not `在` and `北京`, and not beside full-width punctuation. In a sentence
    that is mostly Chinese, Japanese or Thai, spaces stay only inside foreign phrases: `我在New York工作`.

    `kinds` has an entry for each character of each word, and for the `_WORD_END` after it.
    """
    lengths = lengths_of(word_starts) - 1
    first, last = kinds.take(word_starts[:-1]), kinds.take(word_starts[1:] - 2)

    # Sets that tag each character spell NBA and 2024 as one word for each letter or digit.
    is_foreign = first & WORD != 0
    is_letter = is_foreign & (lengths == 1)
    if np.count_nonzero(follows_letter := is_letter[1:] & is_letter[:-1]):
        # The whole run votes once.
        is_foreign[np.setdiff1d(np.flatnonzero(follows_letter) + 1, sentence_starts)] = False
    votes = starts_of((first & (UNSPACED | PUNCTUATION) == UNSPACED).astype(np.int8) - is_foreign)
    mostly_unspaced = np.repeat(lengths_of(votes[sentence_starts]) > 0, lengths_of(sentence_starts))

    before, after = last[:-1], first[1:]
    joined = before & after & UNSPACED != 0
    for side in (before, after):
        joined |= side & _FULL_WIDTH_PUNCTUATION == _FULL_WIDTH_PUNCTUATION
    in_foreign_phrase = (before & (WORD | MARK) != 0) & (before & UNSPACED == 0) & (after & WORD != 0)
    in_foreign_phrase &= lengths[:-1] + lengths[1:] > 2
    spaces = np.zeros(len(word_starts), bool)
    spaces[1:-1] = ~joined & (in_foreign_phrase | ~mostly_unspaced[1:])
    spaces[sentence_starts] = False
    return spaces[:-1]
