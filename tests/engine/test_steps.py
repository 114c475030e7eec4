"""Any mix of the steps that the engine covers gives what `tokenizers` gives, on a small vocabulary."""

import contextlib
import functools
import json
import pickle
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers.pre_tokenizers import ByteLevel, Digits, Metaspace, Sequence, Split
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import load, speed_up
from hf_tiktoken.engine import chunks, open_encoder
from tests import generated
from tests.parity import FIELDS, compiled_path

MORE = settings(max_examples=settings().max_examples * 2)
CONTENTS = [
    "[M]",
    "ab",
    "a",
    "the",
    "猫",
    "1.",
    "b A",
    "<s>",
    "<s><",
    "é!",
    "Ka",
    "_",
    " x",
    "x ",
    "\n\n",
    "  ",
]
TEXTS = generated.texts(
    *CONTENTS,
    *(" ", "\u3000", "\x1c", "\x85", "²", "٣", "Ⅷ", "12345", "Ġ", "\u200d"),
    *("e\u0301", "\u212a", "\u0338", "\u1112\u1161", "\u0323", "\u0958", "\u0344", "\u2000"),
    max_size=24,
)
TOTAL_PATTERN = r" ?\p{L}+|\p{N}{1,3}|\s+(?!\S)|\s+|[^\s\p{L}\p{N}]+"
STEPS = {
    "digits": lambda: Digits(False),
    "each digit": lambda: Digits(True),
    "three digits": lambda: Split(Regex(r"\p{N}{1,3}"), "isolated"),
    "han": lambda: Split(Regex("[一-龥぀-ゟ]+"), "isolated"),
    "words": lambda: Split(Regex(r" ?[a-zA-Z]+|\s+(?!\S)"), "isolated"),
    "literal": lambda: Split("1.", "isolated"),
    "spaced": lambda: Split(Regex(r" a|the|\s*\n"), "isolated", invert=True),
    "only matches": lambda: Split(Regex(TOTAL_PATTERN), "removed", invert=True),
}
CHAINS = [
    (),
    *((name,) for name in STEPS),
    ("three digits", "han", "words"),
    ("words", "digits"),
    ("literal", "spaced"),
    ("only matches", "han"),
    ("spaced", "each digit", "only matches"),
]
PROCESSORS = [
    lambda: None,
    lambda: processors.ByteLevel(add_prefix_space=False, trim_offsets=True),
    lambda: processors.ByteLevel(add_prefix_space=True, trim_offsets=True),
    lambda: processors.RobertaProcessing(("</s>", 1), ("<s>", 0)),
    lambda: processors.BertProcessing(("</s>", 1), ("<s>", 0)),
]
FLAGS = ("lstrip", "rstrip", "single_word", "normalized", "special")


@functools.cache
def model(missing="", unknown=False):
    """Without the bytes of `missing`, and the tokens that hold them."""
    state = json.loads(load(generated.encoding(special_tokens={})).backend_tokenizer.to_str())["model"]
    ((spelled, _),) = ByteLevel(False, use_regex=False).pre_tokenize_str(missing) or [("", None)]
    tokens = [token for token in state["vocab"] if not set(token) & set(spelled)] + ["<unk>"] * unknown
    merges = [(left, right) for left, right in state["merges"] if left + right in tokens]
    options = {"unk_token": "<unk>", "fuse_unk": True} if unknown else {}
    return models.BPE({token: id_ for id_, token in enumerate(tokens)}, merges, **options)


def backend_of(chain=(), use_regex=True, prefix_space=False, added=(), nfc=False, processor=0, lacks=()):
    backend = Tokenizer(model(*lacks))
    steps = [STEPS[name]() for name in chain]
    if prefix_space and chain:
        steps.insert(0, Metaspace(" ", "always", split=False))
    backend.pre_tokenizer = Sequence([*steps, ByteLevel(prefix_space and not chain, use_regex=use_regex)])
    backend.normalizer, backend.decoder = normalizers.NFC() if nfc else None, decoders.ByteLevel()
    backend.post_processor = PROCESSORS[processor]()
    backend.add_tokens([AddedToken(content, **{flag: flag in on for flag in FLAGS}) for content, on in added])
    return backend


def added_tokens(contents):
    token = st.tuples(st.sampled_from(contents), st.sets(st.sampled_from(FLAGS)))
    return st.lists(token, max_size=4, unique_by=lambda token: token[0])


SPLITTING = {"chain": st.sampled_from(CHAINS), "use_regex": st.booleans(), "prefix_space": st.booleans()}
COVERED = st.fixed_dictionaries(
    SPLITTING
    | {
        "added": added_tokens([content for content in CONTENTS if not content[0].isspace()]),
        "nfc": st.booleans(),
        "processor": st.integers(0, len(PROCESSORS) - 1),
        "lacks": st.sampled_from([(), (), ("b\0猫",), ("b\0猫", True)]),
    }
)
BATCHES = st.lists(TEXTS, min_size=1, max_size=4)


def small_chunks(wanted=True):
    sizes = {"CHUNK_CHARACTERS": 9, "SEARCH_CHARACTERS": 8}
    return mock.patch.multiple(chunks, **sizes) if wanted else contextlib.nullcontext()


def assert_same_tokens(backend, texts, **options):
    """Returns the status of the engine."""
    stock = PreTrainedTokenizerFast(tokenizer_object=backend)
    fast, expected = speed_up(stock), stock(texts, **options)
    batch = fast(texts, **options)
    for name in FIELDS:
        assert [getattr(row, name) for row in batch.encodings] == [
            getattr(row, name) for row in expected.encodings
        ], name
    singles = [fast(text, **options) for text in texts]
    assert [single["input_ids"] for single in singles] == expected["input_ids"]
    assert [single[0].offsets for single in singles] == [row.offsets for row in expected.encodings]
    for skip in (False, True):
        assert fast.batch_decode(batch["input_ids"], skip) == stock.batch_decode(batch["input_ids"], skip)
    return fast.engine_status()


@pytest.mark.parametrize("chain", CHAINS, ids=", ".join)
@settings(max_examples=settings().max_examples // 6)
@given(st.booleans(), st.booleans(), st.lists(TEXTS, min_size=8, max_size=8), st.booleans())
def test_chains_of_split_steps(chain, use_regex, prefix_space, texts, in_chunks):
    with small_chunks(in_chunks), compiled_path():
        assert_same_tokens(backend_of(chain, use_regex, prefix_space, [("[M]", ())]), texts)


@MORE
@given(COVERED, BATCHES, st.booleans(), st.booleans())
def test_any_mix_of_steps(recipe, texts, in_chunks, split_special_tokens):
    with small_chunks(in_chunks):
        status = assert_same_tokens(backend_of(**recipe), texts, split_special_tokens=split_special_tokens)
    assert status == (True, None)


@MORE
@given(
    added_tokens(CONTENTS),
    st.integers(0, 2),
    st.booleans(),
    st.lists(st.lists(st.sampled_from([*CONTENTS, *" \n\u3000b."])).map("".join), min_size=1, max_size=4),
    st.booleans(),
)
def test_added_tokens_that_strip_or_stand_alone(added, processor, prefix_space, texts, in_chunks):
    backend = backend_of(added=added, processor=processor, prefix_space=prefix_space)
    try:
        backend.encode_batch(texts)
    except BaseException as error:  # `tokenizers` panics where two tokens claim the same white space
        assert type(error).__name__ == "PanicException"
        return
    with small_chunks(in_chunks):
        status = assert_same_tokens(backend, texts)
    assert status.running or "strip white space" in status.reason


NFC_PARTS = [
    *"<s>eKa ;",
    "<s>",
    "é",
    "\u0301",
    "\u0323",
    "\u0338",
    "\u212a",
    "\u037e",
    "\u2000",
    "\u1112",
    "\u1161",
]


@MORE
@given(
    added_tokens(["<s>", "e", "Ka", "\u1eb9", "e\u0301", "\u0301", "\u1112", "하", ";", "≯"]),
    st.integers(0, 1),
    st.booleans(),
    st.lists(st.lists(st.sampled_from(NFC_PARTS), max_size=8).map("".join), min_size=8, max_size=8),
)
def test_added_tokens_that_nfc_can_make_or_break(added, processor, prefix_space, texts):
    backend = backend_of(added=added, processor=processor, prefix_space=prefix_space, nfc=True)
    status = assert_same_tokens(backend, texts)
    assert status.running or "normalizer changes" in status.reason


def test_a_special_token_does_not_take_text_that_nfc_changes_off_the_engine():
    with compiled_path():
        assert_same_tokens(
            backend_of(added=[("<|end|>", ["special"])], nfc=True), ["<|end|>cafe\u0301 " * 50]
        )


@pytest.mark.parametrize(
    ("recipe", "context"),
    [
        ({"added": [("[M]", ["single_word"])]}, "{0}[M] [M]{0} "),
        ({"added": [("[M]", ["lstrip", "rstrip"])], "processor": 1}, ".{0}[M]{0}"),
        ({"chain": ["digits"], "use_regex": False}, "1{0}"),
    ],
    ids=["word", "space", "digit"],
)
def test_what_each_code_point_counts_as(recipe, context):
    points = np.r_[:0xD800, 0xE000 : sys.maxunicode + 1]
    if settings().derandomize:  # the long profile takes them all
        points = np.r_[points[:0x3100], points[0x3100:0x20000:13], points[0x20000::499]]
    stock = PreTrainedTokenizerFast(tokenizer_object=backend_of(**recipe))
    fast = speed_up(stock)
    for group in np.array_split(points, len(points) // 2000):
        text = "".join(context.format(chr(point)) for point in group.tolist())
        with compiled_path():
            row, expected = fast(text)[0], stock(text)[0]
        is_same = (row.ids, row.offsets, row.word_ids) == (expected.ids, expected.offsets, expected.word_ids)
        assert is_same, f"from U+{group[0]:X} to U+{group[-1]:X}"


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (Split(Regex(r"\S+"), "removed", invert=True), "drops some text"),
        (Split(Regex(r"\s"), "removed"), "Split step"),
        (Split("ab", "merged_with_next"), "Split step"),
        (Split(Regex(r"(?<=a)b"), "isolated"), "its pattern"),
        (Split(Regex(r"a*"), "isolated"), "its pattern"),
        (Split("", "isolated"), "its pattern"),
    ],
)
def test_other_split_steps_go_to_tokenizers(step, reason):
    backend = backend_of()
    backend.pre_tokenizer = Sequence([step, ByteLevel(False, use_regex=False)])
    assert reason in assert_same_tokens(backend, ["the ab aab 2024\n", ""]).reason


@MORE
@given(COVERED, st.lists(TEXTS, min_size=3, max_size=3).map("".join), st.integers(0, 9))
@example({}, '{"a":[1,2],"b":{"c":null}}', 0)
def test_cutting_where_find_cut_says_changes_no_token(recipe, text, start):
    backend = backend_of(**recipe)
    encoder, encode = open_encoder(backend), functools.partial(backend.encode, add_special_tokens=False)
    cut = encoder.find_cut(text, start)
    assert cut is not None or recipe
    while cut is not None:
        assert start <= cut < len(text)
        assert encode(text[:cut]).ids + encode(text[cut:]).ids == encode(text).ids
        cut = encoder.find_cut(text, start := cut + 1)


@settings(max_examples=settings().max_examples // 2)
@given(COVERED, BATCHES, st.sampled_from([None, normalizers.Replace(Regex("(?<=a)b"), "c")]))
def test_a_pickled_encoder_gives_the_same_tokens(recipe, texts, normalizer):
    backend = backend_of(**recipe)
    backend.normalizer = normalizer or backend.normalizer
    encoder = pickle.loads(pickle.dumps(open_encoder(backend)))
    assert encoder.status.running == (normalizer is None)
    backend.post_processor = None
    tokens, rows = encoder.encode(texts), backend.encode_batch(texts)
    assert tokens.ids.tolist() == [id_ for row in rows for id_ in row.ids]
    assert tokens.offsets.tolist() == [list(span) for row in rows for span in row.offsets]
    assert encoder.decode(tokens.ids, tokens.row_starts) == [backend.decode(row.ids, False) for row in rows]
