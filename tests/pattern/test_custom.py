"""A custom pattern splits text as it does in tiktoken, or is refused by name."""

import itertools
import re

import numpy as np
import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from hf_tiktoken import load
from hf_tiktoken.convert.dialect import reads_alike, translate
from hf_tiktoken.pattern import charsets
from hf_tiktoken.pattern.syntax import Atom
from tests import generated
from tests.convert.subjects import Subjects

REST = r"|[\s\S]"


def check(pattern, texts):
    """Every slice of the texts is a token, so the ids show the pieces."""
    slices = (t[i:j].encode() for t in texts for i, j in itertools.combinations(range(len(t) + 1), 2))
    ranks = {token: rank for rank, token in enumerate(dict.fromkeys([*generated.BYTES, *slices]))}
    encoding = tiktoken.Encoding("slices", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    subjects = Subjects(encoding)
    back = subjects.tokenizer.to_tiktoken()
    for text in texts:
        expected = encoding.encode(text)
        assert subjects.encode(text) == back.encode(text) == expected, (text, translate(pattern))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\d{1,3}+", "2024"),
        (r"\s+$", "a  \nb  \n"),
        (r"a+\z", "aa\naa"),
        (r"\w+", "a\u200db²c\u0301_"),
        (r"[[:alpha:]]+", "café"),
        (r"(?i:ss)a", "ßa SSa ſsa"),
        (r"(?i)k+", "kK\u212a"),
        (r"(?s:a.)", "a\nab"),
        (r"a.", "a\na\r"),
        (r"\pL+", "pL é"),
        (r"\xe9+", "éé"),
        (r"[\p{L}--a]+", "bca--"),
        (r"[\p{L}&&[^\p{Han}]]+", "ab猫犬"),
        (r"a{2}?b", "b aab ab"),
        (r"a{2}+a", "aaaaa"),
        (r"(?>a+)a|a{2,}?", "aaaaa"),
        (r"(?P<word>ab)+(?=c|$)", "ababc abab"),
        (r"(?:aba|abb|ab+c)|(?:a++a|a++b)", "aab abbc"),
        (r"a+ba+|a{2,}", "a aba aab"),
        (r"[]a]+|\.\+|}}", "]a].+}}"),
        (r"(?i:'s|'t|'re|'ve|'m|'ll|'d)t?", "'ſt'ﬆ'LL"),
    ],
)
def test_translated(pattern, text):
    check(pattern + REST, [text])


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"^a", "start anchor"),
        (r"\Aa", "start anchor"),
        (r"a\b", "word boundary"),
        (r"(?<=a)b", "look-behind"),
        (r"(a)\1", "back-reference"),
        (r"(?m:a$)", "group or flag"),
        (r"a(?i)b", "group or flag"),
        (r"a(?=bc)", "looks ahead by more than one"),
        (r"(?>ab|a)", "atomic group"),
        (r"(?:ab)++", "possessive repeat of a group"),
        (r"(?:a?)+b", "can be empty"),
        (r"a*", "can match empty text"),
        (r"a{3,2}", "empty repeat"),
        (r"a{,2}", "brace"),
        ("a{٢}", "brace"),
        (r"a\K", "unknown escape"),
        (r"(?:a+a|a+b)", "start with the same repeat"),
        (r"(b[a]*?.b|(?:b(?:a*?))a)", "start with the same repeat"),
        (r"a+b?a+", "same repeat on both sides"),
        (r"a+(aaa++)*?a+a{2}+", "same repeat on both sides"),
        (r"(a+(?:ba*)?)+", "same repeat on both sides"),
        (r"(a", "unclosed ("),
        (r"a)", "unmatched )"),
        (r"[a", "unclosed ["),
        (r"\p{Nonsense}", "tiktoken rejects"),
        (r"[z-a]", "tiktoken rejects"),
    ],
)
def test_refused_by_name(pattern, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        translate(pattern + REST)
    assert not reads_alike(pattern + REST)


@pytest.mark.parametrize(("pattern", "dropped"), [(r"\S+", " "), (r".", "\n"), (r"ab|[^a]", "a")])
def test_a_pattern_that_drops_text_is_refused(pattern, dropped):
    encoding = generated.encoding(pattern=pattern)
    assert encoding.encode(dropped) == []
    with pytest.raises(ValueError, match="leaves text unmatched"):
        load(encoding)


def test_a_pattern_that_the_libraries_read_differently_is_noticed():
    assert not reads_alike(r"\d{1,3}+" + REST)
    assert not reads_alike(r"\s+$" + REST)
    assert reads_alike(r"\d{1,3}" + REST)


ATOMS = st.sampled_from([*"aaab 1", r"\n", "[ab]", "[^a]", r"\s", r"\S", r"\d", r"\pL", ".", "(?i:a)"])
BOUNDS = st.sampled_from(["?", "*", "+", "+", "{2}", "{1,2}", "{0,2}", "{2,}"])
LOOKS = st.just("$") | st.builds("(?{}{})".format, st.sampled_from("=!"), ATOMS | st.just("a|$"))
REPEATS = st.builds("{}{}{}".format, ATOMS, BOUNDS, st.sampled_from(["", "", "?", "+"]))


def alternatives(items):
    return st.lists(st.lists(items, min_size=1, max_size=3).map("".join), min_size=1, max_size=3).map(
        "|".join
    )


def groups(items):
    bounds = st.just("") | st.builds("{}{}".format, BOUNDS, st.sampled_from(["", "?"]))
    return st.builds("({}{}){}".format, st.sampled_from(["?:", ""]), alternatives(items), bounds)


PATTERNS = alternatives(st.recursive(st.one_of(ATOMS, REPEATS, REPEATS, LOOKS), groups, max_leaves=4))


@given(PATTERNS, st.lists(st.text("aaabA 1\né", min_size=1, max_size=9), min_size=4, max_size=8))
def test_any_pattern_is_exact_or_refused(pattern, texts):
    try:
        translate(pattern + REST)
    except ValueError as error:
        assert re.search("empty|automaton states|same repeat", str(error))
    else:
        check(pattern + REST, [*texts, "aaaaab", "aab aba"])


@pytest.mark.parametrize(
    "source",
    [
        r"\S",
        r"[^\r\n/]",
        "(?i:k)",
        "(?i:[^s])",
        ".",
        r"\w",
        r"\p{Cn}",
        r"\p{Co}",
        r"[^\s\p{L}]",
        r"\x{50001}",
        "[[:^alpha:]]",
    ],
)
def test_probing_few_code_points_finds_what_probing_all_does(source, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_CACHE_DIR", str(tmp_path))
    points = np.r_[:0xD800, 0xE000:0x110000]
    everything = "".join(map(chr, points.tolist()))
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("all", pat_str=f"{source}{{1,9}}", mergeable_ranks=ranks, special_tokens={})
    expected = bytes(encoding.encode_ordinary(everything)).decode()
    edges = charsets.as_tiktoken_reads.__wrapped__(Atom(source))
    assert "".join(map(chr, points[charsets.contains(edges, points)].tolist())) == expected
