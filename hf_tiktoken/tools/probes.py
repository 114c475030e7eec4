"""Texts that show up the ways in which a conversion from tiktoken goes wrong."""

import sys
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice, product

from hf_tiktoken.vocab import Vocabulary

_SENTENCES = (
    "hello world",
    "2024",
    "In 1969 it cost $25,400,000,000.00, or 3.14159% of 12345678901234567890.",
    "I'm sure they'll say DON'T, and he'S sure we'd've gone.",
    "camelCase HTTPServer snake_case path/to/file.txt https://example.com/?q=1&r=2",
    "def f(x):\r\n\tif x:\n        return {'a': [1, 2]}\n\n\n",
    "大模型是什么？GPT-4o于2024年发布。",
    "Good morning! 今日は元気に過ごせていますか？",
    "한국어 हिन्दी العربية ภาษาไทย Ελληνικά Русский tiếng Việt",
    "caf\u00e9 cafe\u0301 👩\u200d👩\u200d👧 🇯🇵",
)
_KINDS = ("a", "B", "7", " ", "\n", "\r", "\t", "/", "'s", "中", "\u0301", "\u00a0")


def probe_texts(vocabulary: Vocabulary) -> Iterator[str]:
    """Short, readable texts come first, so that the first difference is easy to understand."""
    yield from _SENTENCES
    yield from (f"a{name} b" for name in vocabulary.special_tokens)
    yield from (" " * length + end for length in range(1, 40) for end in ("", "x"))
    yield from ("".join(kinds) for length in (1, 2, 3) for kinds in product(_KINDS, repeat=length))
    yield from _joined(_tokens(vocabulary), "\n")
    yield from _joined(_characters(), "x")


def _tokens(vocabulary: Vocabulary) -> Iterator[str]:
    for token in sorted(vocabulary.ranks, key=vocabulary.ranks.__getitem__):
        text = token.decode(errors="ignore")
        yield text
        # A piece that is itself a token skips the merges; a doubled one needs them.
        yield text + text.lstrip()


def _characters() -> Iterator[str]:
    characters = map(chr, range(sys.maxunicode + 1))
    return (c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cs"))


def _joined(parts: Iterable[str], separator: str) -> Iterator[str]:
    parts = iter(parts)
    while group := list(islice(parts, 100)):
        yield separator.join(group)
