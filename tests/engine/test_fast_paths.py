"""Splitting ASCII by bit masks equals the automaton, and merging side by side equals tiktoken."""

import functools
import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_tiktoken.engine import open_encoder
from hf_tiktoken.engine.patterns import ASCII_TRAITS, SplitStep, pattern_tables
from tests import generated

PIECES = [
    *"aAsStTdDmM19 \t\n\r/'.-\x0b\x1c\x00\x7f@[`{:",
    "ll",
    "LL",
    "re",
    "vE",
    "  ",
    "\n ",
    "123",
    "'s",
    "'ll",
]
OTHERS = ["é", "É", "ſ", "猫", "\xa0", "\u0301", "٣", "<|start|>"]
PATTERNS = pytest.mark.parametrize("pattern", ASCII_TRAITS, ids=range(len(ASCII_TRAITS)))


@functools.cache
def by_masks_and_by_table(pattern):
    """In brackets a pattern is no family's, so only its automaton runs."""
    spellings = pattern, f"(?:{pattern})"
    traits = [pattern_tables(SplitStep(each, "Tiktoken")).rules.ascii_traits for each in spellings]
    assert list(map(bool, traits)) == [True, False]
    encoders = [open_encoder(generated.encoding(pattern=each)) for each in spellings]
    assert all(encoder.status.running for encoder in encoders)
    return encoders


def assert_same_pieces(pattern, texts):
    fast, table = (encoder.encode(texts) for encoder in by_masks_and_by_table(pattern))
    for name in ("row_starts", "ids", "word_ids"):
        assert np.array_equal(getattr(fast, name), getattr(table, name)), name


@PATTERNS
def test_every_short_sequence_of_kinds(pattern):
    kinds = itertools.product("aSl1 \t\n/'.", repeat=5)
    assert_same_pieces(pattern, ["".join(five) + "x and on" for five in kinds])


@PATTERNS
def test_long_random_text(pattern):
    rng = random.Random(0)
    # Few kinds in a text make long runs and rare meetings.
    alphabets = (rng.sample(PIECES, rng.randint(2, 7)) * 9 + rng.sample(OTHERS, n % 2) for n in range(3000))
    assert_same_pieces(pattern, ["".join(rng.choices(alphabet, k=150)) for alphabet in alphabets])


@given(
    st.sampled_from(list(ASCII_TRAITS)),
    st.lists(st.tuples(st.sampled_from(PIECES * 3 + OTHERS), st.sampled_from([1] * 9 + [2, 4, 61, 70]))),
)
def test_any_text(pattern, runs):
    assert_same_pieces(pattern, ["".join(piece * count for piece, count in runs) + "the end"])


@pytest.mark.parametrize("seed", range(4))
def test_many_new_words_of_every_length_that_recur(seed):
    encoding, rng = generated.encoding(seed, r"[^|]+|\|"), random.Random(seed)
    words = ["".join(rng.choices(generated.FRAGMENTS, k=rng.randint(1, 16))) for _ in range(3000)]
    text = "|".join(word for index in range(len(words)) for word in rng.choices(words[index:][:9], k=3))
    encoder = open_encoder(encoding)
    assert encoder.status.running
    for _ in ("merged", "cached"):
        assert encoder.encode([text]).ids.tolist() == encoding.encode_ordinary(text)
