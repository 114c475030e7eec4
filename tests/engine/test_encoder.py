"""What an `Encoder` takes in, and how it travels between processes."""

import functools
import itertools
import json
import pickle
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import AddedToken

from hf_tiktoken import load
from hf_tiktoken.engine import Encoder, open_encoder, reference
from hf_tiktoken.engine.library import kernels
from hf_tiktoken.engine.model_json import saved_model
from hf_tiktoken.vocab import families, resolve
from tests import generated
from tests.batch.test_parity import EDITS
from tests.engine.test_steps import small_chunks
from tests.parity import compiled_path, stock_of

pa = pytest.importorskip("pyarrow")
ENCODING, ENCODINGS = generated.encoding(), functools.cache(generated.encoding)
TEXTS = ["The cafe\u0301 <new> 猫犬 [M] <|start|>2024 the café <|endoftext|>a", "", " a"]


def rows_of(tokens):
    return [
        tokens.ids[start:stop].tolist()
        for start, stop in zip(tokens.row_starts, tokens.row_starts[1:], strict=False)
    ]


@given(
    st.lists(st.lists(generated.texts("<|start|>", max_size=20), max_size=4), max_size=3),
    st.sampled_from(["string", "large_string", "string_view"]),
    st.integers(0, 3),
    st.booleans(),
)
def test_arrow_arrays_give_what_lists_give(groups, kind, skipped, in_chunks):
    encoder, kind = open_encoder(ENCODING), getattr(pa, kind)()
    column = pa.chunked_array([pa.array(["before", *group], kind)[1:] for group in groups], kind)[skipped:]
    for texts in (column, *column.chunks):
        strings = texts.to_pylist()
        with small_chunks(in_chunks):
            tokens = encoder.encode(texts)
        assert rows_of(tokens) == [ENCODING.encode(text, allowed_special="all") for text in strings]
        assert tokens.offsets.tolist() == encoder.encode(strings).offsets.tolist()


@pytest.mark.parametrize("unit", ["the 猫 é🦜", "猫", "🦜 ", "a"])
def test_a_long_text_in_an_arrow_array(unit):
    texts = ["x", unit * (300_000 // len(unit.encode())), ""]
    with compiled_path():
        assert rows_of(open_encoder(ENCODING).encode(pa.array(texts))) == ENCODING.encode_ordinary_batch(
            texts
        )


@pytest.mark.parametrize(
    "content", [b"\xff", b"a\xe7\x8c", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90\x80\x80"]
)
def test_arrow_text_that_is_not_utf8_is_refused(content):
    with pytest.raises(ValueError, match="UTF8"):
        open_encoder(ENCODING).encode(pa.array([b"fine", content]).view(pa.string()))


@pytest.mark.parametrize(("values", "name"), [(["a", None], "NoneType"), ([1], "int"), ([b"a"], "bytes")])
def test_arrow_values_that_are_no_text_are_named(values, name):
    with pytest.raises(TypeError, match=f"one is {name}"):
        open_encoder(ENCODING).encode(pa.array(values))


@pytest.mark.parametrize("engine", ["auto", "tokenizers"])
@pytest.mark.parametrize("edit", EDITS)
def test_the_pickled_encoder_of_an_edited_tokenizer(edit, engine):
    tokenizer = load(ENCODING, engine=engine)
    EDITS[edit](tokenizer)
    stock, pickled = stock_of(tokenizer), pickle.dumps(open_encoder(tokenizer))
    expected = stock(TEXTS, add_special_tokens=False)["input_ids"]
    assert rows_of(open_encoder(tokenizer).encode(TEXTS)) == expected
    assert pickle.dumps(open_encoder(tokenizer)) == pickled, "use changes nothing"
    tokenizer.add_tokens([AddedToken("The")])
    encoder = pickle.loads(pickled)
    assert rows_of(encoder.encode(TEXTS)) == expected
    assert encoder.text_of(expected[0]) == stock.decode(expected[0])
    assert encoder.markers(eos=False).before + encoder.markers(eos=False).after == stock.encode("")
    assert pickle.dumps(encoder) == pickled


@pytest.mark.parametrize("pattern", [families.R50K_PATTERN, families.CL100K_PATTERN, families.O200K_PATTERN])
@given(st.integers(0, 3), st.lists(st.sampled_from([*generated.FRAGMENTS, "<|start|>"])).map("".join))
def test_the_engine_equals_the_reference_encoder_and_that_equals_tiktoken(pattern, seed, text):
    encoding = ENCODINGS(seed, pattern)
    expected = reference.encode(text, encoding._mergeable_ranks, pattern, encoding._special_tokens)
    assert [token.id for token in expected] == encoding.encode(text, allowed_special="all")
    with compiled_path():
        tokens = open_encoder(encoding).encode([text])
    columns = tokens.ids.tolist(), map(tuple, tokens.offsets.tolist()), tokens.word_ids.tolist()
    assert list(zip(*columns, strict=True)) == expected


def test_ctrl_c_just_after_claiming_a_workspace_leaves_it_free(monkeypatch):
    encoder, claim = Encoder(resolve(generated.encoding(7))), kernels().claim

    def interrupted(*arguments):
        claim(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(kernels(), "claim", interrupted)
    with pytest.raises(KeyboardInterrupt):
        encoder.encode(["the"])
    assert encoder.short_call(None)("the") == generated.encoding(7).encode("the")


def test_a_model_is_read_however_its_json_is_written(tmp_path):
    load(ENCODING).save_pretrained(tmp_path, portable=True)
    spec = resolve(tmp_path)
    model = spec.model.read()
    model["vocab"]['\\ "🦜\n'] = len(model["vocab"])
    lines = ["#version: 0.2", *map(" ".join, model["merges"])]
    styles = {}, {"indent": 2, "ensure_ascii": False}, {"sort_keys": True, "separators": ",:"}
    for merges, style in itertools.product([model["merges"], lines], styles):
        text = json.dumps(model | {"merges": merges}, **style).encode()
        with compiled_path():
            encoder = Encoder(replace(spec, model=saved_model(text)))
            assert rows_of(encoder.encode(TEXTS)) == ENCODING.encode_batch(TEXTS, allowed_special="all")
            assert encoder.token_bytes([len(model["vocab"]) - 1]) == ['\\ "🦜\n'.encode()]
    for faulty in (
        text[:-1],
        text[: len(text) // 2],
        text.replace(b",", b"", 1),
        text.replace(b"\\u", b"\\x"),
    ):
        with pytest.raises(ValueError):
            Encoder(replace(spec, model=saved_model(faulty)))
