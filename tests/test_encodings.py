"""Each result and each error is compared with that of an Encoding that tiktoken itself constructs."""

import copy
import functools
import inspect
import pickle
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from tiktoken_ext import openai_public

import hf_tiktoken
from tests import oracles

NAMES = list(openai_public.ENCODING_CONSTRUCTORS)
SPECIALS = ["<|endoftext|>", "<|endofprompt|>", "<|reserved_200018|>", "<|fim_prefix|>", "<|padding 100256|>"]
PIECES = st.sampled_from([*SPECIALS, "<|", "|>", " ", "\n", "hello", "猫", "🦜", "2024", "\ud83d", "\udc4d"])
TEXTS = st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join)
CHOICES = st.just("all") | st.sets(st.sampled_from([*SPECIALS, "hello"]))
OPTIONS = st.fixed_dictionaries({}, optional={"allowed_special": CHOICES, "disallowed_special": CHOICES})
BYTES = {bytes([byte]): byte for byte in range(256)}


@pytest.fixture(scope="module")
def arguments(data):
    """arguments("o200k_base") gives what tiktoken passes to Encoding, with ranks from the data folder."""

    def read(url, expected_hash):
        return oracles.family(data, url.rpartition("/")[2].removesuffix(".tiktoken"))._mergeable_ranks

    def build(name):
        gpt2 = mock.Mock(return_value=oracles.gpt2()._mergeable_ranks)
        with mock.patch.multiple(openai_public, load_tiktoken_bpe=read, data_gym_to_mergeable_bpe_ranks=gpt2):
            return openai_public.ENCODING_CONSTRUCTORS[name]()

    return build


@pytest.fixture(scope="module")
def pair(arguments):
    return functools.cache(
        lambda name: (hf_tiktoken.get_encoding(name), tiktoken.Encoding(**arguments(name)))
    )


def outcome(encoding, method, *arguments, **options):
    try:
        result = getattr(encoding, method)(*arguments, **options)
    except (ValueError, KeyError, OverflowError) as error:
        return type(error), str(error)
    except TypeError:
        return TypeError
    return (result.dtype, result.tolist()) if isinstance(result, np.ndarray) else result


def check(encodings, method, *arguments, **options):
    ours, theirs = (outcome(encoding, method, *arguments, **options) for encoding in encodings)
    assert ours == theirs


@pytest.mark.parametrize("name", NAMES)
def test_an_encoding_is_defined_as_tiktoken_defines_it(arguments, name):
    ours, theirs = hf_tiktoken.get_encoding(name), arguments(name)
    # tiktoken's README makes a new encoding from these three attributes.
    assert ours._pat_str == theirs["pat_str"]
    assert ours._mergeable_ranks == theirs["mergeable_ranks"]
    assert ours._special_tokens == theirs["special_tokens"]
    assert ours.special_tokens_set == set(theirs["special_tokens"])
    assert ours.n_vocab == 1 + max(*theirs["mergeable_ranks"].values(), *theirs["special_tokens"].values())
    assert (ours.name, ours.eot_token) == (name, theirs["special_tokens"]["<|endoftext|>"])


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_harmony"])
@given(texts=st.lists(TEXTS, min_size=1, max_size=3), options=OPTIONS)
def test_encoding(pair, name, texts, options):
    check(pair(name), "encode", texts[0], **options)
    check(pair(name), "encode_ordinary", texts[0])
    check(pair(name), "encode_batch", texts, **options)
    check(pair(name), "encode_ordinary_batch", texts)
    check(pair(name), "encode_to_numpy", texts[0].encode(errors="replace").decode(), **options)


@given(
    ids=st.lists(
        st.integers(0, 100_255) | st.integers(100_250, 100_280) | st.sampled_from([-1, 2**32]), max_size=5
    ),
    errors=st.sampled_from(["replace", "strict", "ignore"]),
    container=st.sampled_from([list, tuple, np.array]),
)
def test_decoding(pair, ids, errors, container):
    encodings, tokens = pair("cl100k_base"), container(ids)
    check(encodings, "decode", tokens, errors=errors)
    check(encodings, "decode_batch", [tokens, []], errors=errors)
    check(encodings, "decode_bytes_batch", [tokens, []])
    for method in ("decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
        check(encodings, method, tokens)


@pytest.mark.parametrize(
    ("method", "argument", "options"),
    [
        ("decode", [100256], {}),
        ("decode", ["1"], {}),
        ("decode", 5, {}),
        ("decode", "", {}),
        ("decode", np.array([[1]]), {}),
        ("decode_single_token_bytes", 100256, {}),
        ("decode_tokens_bytes", [1, 100256], {}),
        ("decode_tokens_bytes", [1, "1"], {}),
        ("is_special_token", 100256, {}),
        ("is_special_token", 100257, {}),
        ("encode_single_token", "hello", {}),
        ("encode_single_token", "<|padding 100256|>", {}),
        ("encode", None, {}),
        ("encode", b"a", {}),
        ("encode", ["a"], {}),
        ("encode", "a", {"allowed_special": ["<|endoftext|>"]}),
        ("encode_ordinary", 5, {}),
        ("encode_batch", ["a", None], {}),
        ("encode_batch", [], {}),
        ("encode_batch", ("a", "b"), {"num_threads": 1}),
        ("encode_ordinary_batch", "ab", {}),
        ("encode_ordinary_batch", ["a", 5], {}),
    ],
)
def test_odd_calls(pair, method, argument, options):
    check(pair("cl100k_base"), method, argument, **options)


def test_rare_methods(pair):
    check(pair("cl100k_base"), "token_byte_values")
    ours, theirs = (encoding.encode_with_unstable("hello fanta") for encoding in pair("cl100k_base"))
    assert (ours[0], sorted(ours[1])) == (theirs[0], sorted(theirs[1]))


def test_real_text_in_batches(pair, corpus):
    texts = [text for language in ("en", "zh", "multi") for text in corpus(language)[:200]]
    ours, theirs = pair("o200k_harmony")
    ids = ours.encode_batch(iter(texts))
    assert ids == theirs.encode_batch(texts)
    assert ours.decode_batch(ids) == texts
    copies = 5_000_000 // sum(map(len, texts)) + 1  # enough for the engine to use threads
    assert ours.encode_batch(texts * copies) == ids * copies
    joined = [id_ for row in ids for id_ in row] * 3
    assert len(joined) > 100_000
    assert ours.decode(joined) == "".join(texts) * 3
    check((ours, theirs), "decode", [*joined, 300_000])


def test_methods_have_tiktokens_parameters_and_defaults():
    def parameters(owner, name):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(getattr(owner, name)).parameters.values()
        ]

    for name, _ in inspect.getmembers(tiktoken.Encoding, inspect.isfunction):
        assert parameters(hf_tiktoken.Encoding, name) == parameters(tiktoken.Encoding, name)
    for name in ("get_encoding", "encoding_for_model", "encoding_name_for_model", "list_encoding_names"):
        assert parameters(hf_tiktoken, name) == parameters(tiktoken, name)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"special_tokens": {}},
        {"special_tokens": {"[A]": 300, "<b>": 400}},
        {"pat_str": r"[a-z]+"},
        {"pat_str": r"(a)\1|[\s\S]"},
        {"mergeable_ranks": {bytes([byte]): byte for byte in range(128)}},
    ],
    ids=["plain", "no specials", "no common prefix", "drops text", "back reference", "missing bytes"],
)
def test_a_custom_encoding(changes):
    usual = {"pat_str": r"\S+|\s+", "mergeable_ranks": BYTES | {b"ab": 256}, "special_tokens": {"<b>": 300}}
    ours, theirs = (module.Encoding("mine", **usual | changes) for module in (hf_tiktoken, tiktoken))
    for encoding in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        for options in ({}, {"allowed_special": "all"}, {"disallowed_special": ()}):
            check((encoding, theirs), "encode", "aab 12 <b>ab[A]", **options)
        check((encoding, theirs), "decode", [97, 257])
        assert encoding.n_vocab == theirs.n_vocab


def test_an_encoding_of_a_plug_in(monkeypatch):
    theirs = tiktoken.Encoding("plug", pat_str=r"\S+|\s+", mergeable_ranks=BYTES, special_tokens={})
    monkeypatch.setitem(tiktoken.registry.ENCODINGS, "plug", theirs)
    assert hf_tiktoken.get_encoding("plug").encode("ab") == [97, 98]


@pytest.mark.parametrize("name", ["nope", "GPT2", "llama3", None, ["gpt2"]])
def test_an_unknown_encoding(name):
    check((hf_tiktoken, tiktoken), "get_encoding", name)


def test_model_names():
    for name in [*tiktoken.model.MODEL_TO_ENCODING, "gpt-4o-2024-05-13", "claude"]:
        check((hf_tiktoken, tiktoken), "encoding_name_for_model", name)
    assert hf_tiktoken.encoding_name_for_model("ft:gpt-4.1-2025-04-14:org::x") == "o200k_base"
    with pytest.warns(UserWarning, match="assumed"):
        assert hf_tiktoken.encoding_name_for_model("gpt-6") == "o200k_base"


def test_a_named_encoding_is_shared_and_pickles_by_name():
    encoding = hf_tiktoken.encoding_for_model("gpt2")
    assert isinstance(encoding, tiktoken.Encoding)
    assert len(pickled := pickle.dumps(encoding)) < 200
    assert pickle.loads(pickled) is encoding is hf_tiktoken.get_encoding("gpt2")


def test_the_other_tools_take_one():
    encoding = hf_tiktoken.get_encoding("gpt2")
    assert hf_tiktoken.count_tokens(encoding, "hello world") == 2
    assert hf_tiktoken.load(encoding).encode("hello world") == [31373, 995]


def test_everyday_calls_need_neither_transformers_nor_tiktokens_own_encoder():
    script = """
import sys, tiktoken._tiktoken
tiktoken._tiktoken.CoreBPE = type("Absent", (), {})
import hf_tiktoken
encoding = hf_tiktoken.get_encoding("gpt2")
assert encoding.encode("hello<|endoftext|>", allowed_special="all") == [31373, 50256]
assert encoding.decode_batch(encoding.encode_batch(["hello 猫"])) == ["hello 猫"]
assert encoding.decode_with_offsets(encoding.encode_to_numpy("a b")) == ("a b", [0, 1])
assert not {"transformers", "tokenizers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_without_the_engine_tiktoken_does_the_work():
    script = """
import hf_tiktoken.engine.compiled
hf_tiktoken.engine.compiled.find_library = lambda: None
assert not hf_tiktoken.engine.open_encoder("gpt2").status.running
encoding = hf_tiktoken.get_encoding("gpt2")
assert encoding.encode_batch(["hello world"]) == [encoding.encode("hello world")] == [[31373, 995]]
assert (encoding.decode([31373, 50256]), encoding.n_vocab) == ("hello<|endoftext|>", 50257)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
