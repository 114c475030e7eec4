"""Which path serves a call, and that it makes no difference."""

import contextlib
import json
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, normalizers
from tokenizers.models import BPE

from hf_tiktoken import load
from hf_tiktoken.engine import Encoder, open_encoder
from hf_tiktoken.vocab import resolve
from tests import generated
from tests.parity import assert_same_call, compiled_path, stock_of

ENGINES = ["compiled", "tokenizers"]


def test_the_engine_serves_the_first_call():
    tokenizer = load(generated.encoding())
    with compiled_path():
        assert tokenizer.encode("the cat") == generated.encoding().encode("the cat")
    assert tokenizer.engine_status() == (True, None)


@pytest.mark.parametrize(("engine", "n_warnings"), [("compiled", 1), ("auto", 0), ("tokenizers", 0)])
def test_only_compiled_warns_that_the_engine_cannot_run(engine, n_warnings):
    tokenizer = load(generated.encoding(), engine=engine)
    tokenizer.backend_tokenizer.normalizer = normalizers.Replace(Regex("^THE"), "the")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for side in ("left", "right"):
            tokenizer.padding_side = side
            assert tokenizer.encode("THE") == generated.encoding().encode("the")
    assert [str(warning.message) for warning in caught] == n_warnings * [
        "engine=\"compiled\" cannot run, since the engine cannot run its pattern '^THE' exactly: "
        "it has a start anchor at position 0 ('^THE')."
    ]
    assert ("asked for" if engine == "tokenizers" else "its pattern") in tokenizer.engine_status().reason


def test_merges_in_another_order_than_their_ids():
    tokenizer = load(generated.encoding(), engine="compiled")
    state = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    tokenizer.backend_tokenizer.model = BPE(state["vocab"], [tuple(pair) for pair in state["merges"][::-1]])
    stock = stock_of(tokenizer)

    @given(generated.texts(max_size=40))
    def check(text):
        assert tokenizer.encode(text) == stock.encode(text)

    with compiled_path():
        check()


def test_dropout_goes_to_the_backend():
    tokenizer = load(
        generated.encoding(),
    )
    merged = tokenizer.encode("the the 2024")
    tokenizer.backend_tokenizer.model.dropout = 1.0
    assert len(tokenizer.encode("the the 2024")) == len("the the 2024") > len(merged)


@given(
    st.lists(
        generated.texts("e\u0301", "\u212a", "<|start|>", "\u0338", "한", "\u1112\u1161"),
        min_size=1,
        max_size=4,
    )
)
def test_text_that_nfc_changes(texts):
    tokenizer = load(generated.encoding(), engine="compiled")
    tokenizer.backend_tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens(["Ka"])
    with compiled_path(only=False):
        assert assert_same_call(tokenizer, stock_of(tokenizer), [texts], {"return_offsets_mapping": True})


@pytest.mark.parametrize("engine", ENGINES)
def test_surrogates_are_repaired_and_offsets_index_the_callers_text(tokenizer, oracle, engine):
    texts = ["a\ud800b", "x\ud83e\udd9c y\udc00", "fine"]
    batch = tokenizer(engine=engine)(texts, return_offsets_mapping=True)
    assert batch["input_ids"] == [oracle("gpt2").encode(text) for text in texts]
    assert batch["offset_mapping"][1] == [(0, 1), (1, 3), (1, 3), (1, 3), (3, 5), (5, 6)]


def test_a_lone_surrogate_in_cl100k(tokenizer):
    assert tokenizer("cl100k_base").encode("a\ud800b") == [64, 5809, 65]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("bad", [None, 3, b"bytes", ("a", "b", "c"), float("nan")])
def test_a_text_that_is_no_string_is_named(tokenizer, engine, bad):
    for call in (tokenizer(engine=engine), tokenizer(engine=engine).encode_flat):
        with pytest.raises(TypeError, match=f"one is {type(bad).__name__}"):
            call(["fine", bad])


@pytest.mark.parametrize("use_engine", [True, False])
def test_plain_encoding_equals_the_stock_class(use_engine):
    encoder = Encoder(resolve(generated.encoding()), use_engine=use_engine)
    stock = stock_of(load(generated.encoding()))

    @given(st.lists(generated.texts("<|start|>"), max_size=4), st.booleans())
    def check(texts, word_ids):
        tokens = encoder.encode_plain(texts, offsets=True, word_ids=word_ids)
        rows = [stock(text, split_special_tokens=True)[0] for text in texts]
        assert tokens.ids.tolist() == [id_ for row in rows for id_ in row.ids]
        assert tokens.offsets.tolist() == [list(span) for row in rows for span in row.offsets]
        assert not word_ids or tokens.word_ids.tolist() == [word for row in rows for word in row.word_ids]
        assert b"".join(encoder.token_bytes(tokens.ids.tolist())) == "".join(texts).encode()

    with compiled_path() if use_engine else contextlib.nullcontext():
        check()
    assert encoder.status.running == use_engine


def test_an_encoder_takes_a_run_that_tiktoken_cannot():
    assert len(open_encoder("gpt2").encode_plain([" " * 1_000_000 + "x"]).ids) == 1_000_000


def test_an_encoder_refuses_a_pattern_that_drops_text():
    with pytest.raises(ValueError, match="unmatched"):
        open_encoder(generated.encoding(pattern=r"\S+"))
