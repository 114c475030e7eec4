"""Compares a tokenizer's every output with the stock class's on the same backend."""

import collections
import contextlib
import copy
import pickle
from unittest import mock

import numpy as np
import pytest
import tokenizers
from hypothesis import strategies as st
from transformers import PreTrainedTokenizerFast

from hf_tiktoken.engine.fallback import Fallback
from hf_tiktoken.engine.library import kernels

STOCK_READS_ALL = tokenizers.__version__ != "0.23.2"
"""That release stops reading a truncated text early. It loses overflowing tokens, cuts pairs elsewhere, and
renumbers words when it cuts on the left. So there, windows are not compared and random calls do not truncate.
"""
needs_stock_windows = pytest.mark.xfail(
    not STOCK_READS_ALL, reason="with tokenizers 0.23.2, the stock class loses windows", strict=True
)

SERVED = collections.Counter()
"""How many calls of each of these kernels have given a result."""


def _count_calls(name, direction):
    kernel = getattr(kernels(), name)

    def counting(*arguments):
        result = kernel(*arguments)
        SERVED[direction] += result is not None
        return result

    setattr(kernels(), name, counting)


# Tokenizers bind the kernels when they are made, and pytest imports this module before it makes any.
for _name in ("encode_chunk", "encode_short"):
    _count_calls(_name, "encode")
for _name in ("decode_list", "fill_bytes"):
    _count_calls(_name, "decode")

FIELDS = [
    "ids",
    "type_ids",
    "tokens",
    "offsets",
    "word_ids",
    "sequence_ids",
    "attention_mask",
    "special_tokens_mask",
    "n_sequences",
]


@contextlib.contextmanager
def compiled_path(only=True):
    """Fails unless a kernel encoded, and (with `only`) `tokenizers` did not."""
    with mock.patch.object(Fallback, "backend", autospec=True, side_effect=Fallback.backend) as fallback:
        before = SERVED["encode"]
        yield
    assert SERVED["encode"] > before
    assert not (only and fallback.called)


@contextlib.contextmanager
def compiled_decoding():
    """Fails unless a kernel decoded."""
    before = SERVED["decode"]
    yield
    assert SERVED["decode"] > before


def stock_of(tokenizer):
    """Made from a copy, since handing the backend out changes how a tokenizer looks for edits."""
    backend = copy.deepcopy(tokenizer._state.backend)
    return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token=tokenizer.pad_token)


def _optional(**choices):
    return st.fixed_dictionaries({}, optional={name: st.sampled_from(list(v)) for name, v in choices.items()})


FLAG = (True, False)
TRUNCATION = st.fixed_dictionaries(
    {
        "truncation": st.sampled_from([True, True, "only_first", "only_second", False]),
        "max_length": st.integers(0, 24),
        "stride": st.sampled_from([0, 0, 1, 2, 5]),
        "return_overflowing_tokens": st.booleans(),
    }
)
OPTIONS = st.tuples(
    _optional(
        add_special_tokens=FLAG,
        padding=(True, "max_length", False),
        padding_side=("left", "right"),
        pad_to_multiple_of=(1, 2, 4),
        return_tensors=("np",),
        return_token_type_ids=FLAG,
        return_attention_mask=FLAG,
        return_special_tokens_mask=FLAG,
        return_offsets_mapping=(True,),
        return_length=FLAG,
        split_special_tokens=FLAG,
    ),
    st.just({}) | TRUNCATION if STOCK_READS_ALL else st.just({}),
).map(lambda parts: {"verbose": False, **parts[0], **parts[1]})


@st.composite
def calls(draw, texts):
    """Positional arguments and options of one call."""
    options = draw(OPTIONS)
    sequence = texts
    if draw(st.integers(0, 3)) == 0:
        options["is_split_into_words"], sequence = True, st.lists(texts, max_size=4)
    n = draw(st.integers(1, 3))
    batch = st.lists(sequence, min_size=n, max_size=n)
    mixed = st.lists(sequence | st.tuples(sequence, sequence), min_size=1, max_size=3)
    shapes = [(sequence,), (sequence, sequence), (batch,), (batch, batch), (mixed,)]
    return draw(st.one_of([st.tuples(*shape) for shape in shapes])), options


def assert_same_rows(ours, theirs):
    assert len(ours) == len(theirs)
    for row, expected in zip(ours, theirs, strict=True):
        assert {name: getattr(row, name) for name in FIELDS} == {
            name: getattr(expected, name) for name in FIELDS
        }
        for index in range(min(len(expected) + 2, 12)):
            for name in ("token_to_sequence", "token_to_chars", "token_to_word"):
                assert getattr(row, name)(index) == getattr(expected, name)(index), name
            for name in ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"):
                for sequence in (0, 1):
                    assert getattr(row, name)(index, sequence) == getattr(expected, name)(index, sequence), (
                        name
                    )


def assert_same_data(ours, theirs):
    assert list(ours.keys()) == list(theirs.keys())
    for key, expected in theirs.items():
        assert type(ours[key]) is type(expected), key
        if isinstance(expected, list | int):
            assert ours[key] == expected, key
        else:
            assert (ours[key].dtype, ours[key].shape) == (expected.dtype, expected.shape), key
            assert [np.asarray(row).tolist() for row in ours[key]] == [
                np.asarray(row).tolist() for row in expected
            ]


def assert_same_call(tokenizer, stock, arguments, options):
    """Returns whether the call was a valid one."""
    try:
        expected = stock(*arguments, **options)
    except KeyboardInterrupt:
        raise
    except BaseException:  # a Rust panic is not an Exception
        with pytest.raises((ValueError, TypeError)):
            tokenizer(*arguments, **options)
        return False
    batch = tokenizer(*arguments, **options)
    assert_same_data(batch, expected)
    assert batch.n_sequences == expected.n_sequences
    assert_same_rows(batch.encodings, expected.encodings)
    assert_same_rows(pickle.loads(pickle.dumps(batch)).encodings[:1], expected.encodings[:1])
    if STOCK_READS_ALL:
        assert_same_rows(batch[0].overflowing[:20], expected[0].overflowing[:20])
    return True
