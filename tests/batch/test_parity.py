"""Every output equals the stock class's on the same backend."""

import contextlib
import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, normalizers, pre_tokenizers, processors

from hf_tiktoken import load
from tests import generated, parity

TEXTS = generated.texts(
    "<|endoftext|>", "<|start|>", "<new>", "café", "猫犬", "e\u0301", " [M] ", "<|end", max_size=8
)
SETUPS = {
    "plain": {},
    "bos and eos": {"bos_token": "<|start|>", "add_bos_token": True, "add_eos_token": True},
    "prefix space": {"add_prefix_space": True, "truncation_side": "left"},
    "trimmed": {"trim_offsets": True, "add_eos_token": True, "truncation_side": "left"},
    "trimmed prefix space": {"trim_offsets": True, "add_prefix_space": True},
}


def set_on_backend(name, value):
    return lambda tokenizer: setattr(tokenizer.backend_tokenizer, name, value)


def use_bos(tokenizer):
    tokenizer.bos_token, tokenizer.add_bos_token = "<|start|>", True


EDITS = {
    "added tokens": lambda t: t.add_tokens(["<new>", "café", "猫犬", "猫", "  the", "end", "<|endoftext|>a"]),
    "added special token": lambda t: t.add_special_tokens({"additional_special_tokens": ["<new>", "<|end"]}),
    "existing token added": lambda t: t.add_tokens(["a"]),
    "strip flags": lambda t: t.add_tokens(
        [AddedToken("[M]", lstrip=True, rstrip=True), AddedToken("the", single_word=True)]
    ),
    "added to the backend": lambda t: t._tokenizer.add_tokens(["2024"]),
    "nfc": set_on_backend("normalizer", normalizers.NFC()),
    "lowercase": set_on_backend("normalizer", normalizers.Lowercase()),
    "by script": set_on_backend(
        "pre_tokenizer",
        pre_tokenizers.Sequence([pre_tokenizers.UnicodeScripts(), pre_tokenizers.ByteLevel()]),
    ),
    "gpt2 splitting": set_on_backend("pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True)),
    "a space before each piece": set_on_backend(
        "pre_tokenizer", pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel()])
    ),
    "digits": set_on_backend(
        "pre_tokenizer",
        pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(add_prefix_space=False)]),
    ),
    "no whole look-up": lambda t: setattr(t.backend_tokenizer.model, "ignore_merges", False),
    "other model": lambda t: setattr(
        t.backend_tokenizer, "model", load(generated.encoding(2)).backend_tokenizer.model
    ),
    "bos": use_bos,
    "trimming": lambda t: setattr(t, "trim_offsets", True),
    "prefix space": lambda t: setattr(t, "add_prefix_space", True),
    "typed template": set_on_backend(
        "post_processor",
        processors.TemplateProcessing(
            "<|start|>:2 $A:3", "$A:1 <|start|> <|start|>:1 $B:0", [("<|start|>", 560)]
        ),
    ),
    "roberta": set_on_backend(
        "post_processor", processors.RobertaProcessing(("<|endoftext|>", 558), ("<|start|>", 560))
    ),
    "bert": set_on_backend(
        "post_processor", processors.BertProcessing(("<|endoftext|>", 558), ("<|start|>", 560))
    ),
    "trimming twice": set_on_backend("post_processor", processors.Sequence([processors.ByteLevel()] * 2)),
}
SERVED_BY_THE_BACKEND = {"by script", "trimming twice"}


@pytest.mark.parametrize("edit", EDITS)
def test_which_edits_the_engine_serves(edit):
    tokenizer = load(generated.encoding())
    EDITS[edit](tokenizer)
    status = tokenizer.engine_status()
    assert status.running == (status.reason is None) == (edit not in SERVED_BY_THE_BACKEND)


def test_the_stock_methods_windows_are_refused_only_where_it_would_lose_some():
    tokenizer, text = load(generated.encoding()), "the cat sat on 2024 mats " * 3
    EDITS["trimming twice"](tokenizer)
    ids = generated.encoding().encode(text)
    refused = pytest.raises(ValueError, match="would drop")
    with contextlib.nullcontext() if parity.STOCK_READS_ALL else refused:
        windows = tokenizer(text, truncation=True, max_length=4, return_overflowing_tokens=True)["input_ids"]
        assert windows == [ids[start : start + 4] for start in range(0, len(ids), 4)]


@functools.cache
def pair_for(setup, engine):
    tokenizer = load(generated.encoding(), engine=engine, word_separator="", **SETUPS[setup])
    stock = parity.stock_of(tokenizer)
    stock.truncation_side = tokenizer.truncation_side
    return tokenizer, stock


@pytest.mark.filterwarnings("ignore:`max_length` is ignored")
@pytest.mark.parametrize("engine", ["compiled", "tokenizers"])
@pytest.mark.parametrize("setup", SETUPS)
def test_any_call(setup, engine):
    @settings(max_examples=settings().max_examples * 2)
    @given(parity.calls(TEXTS))
    def check(call):
        parity.assert_same_call(*pair_for(setup, engine), *call)

    with parity.compiled_path() if engine == "compiled" else contextlib.nullcontext():
        check()


@settings(max_examples=settings().max_examples * 3)
@given(
    st.lists(st.sampled_from(list(EDITS)), min_size=1, max_size=3, unique=True),
    st.lists(TEXTS, min_size=4, max_size=8),
    parity.calls(TEXTS),
)
def test_edits_take_effect(edits, texts, call):
    tokenizer = load(generated.encoding(), word_separator="")
    for edit in edits:
        tokenizer("the engine has run before each edit")
        with contextlib.suppress(ValueError):  # a prefix space cannot go on other splitting
            EDITS[edit](tokenizer)
    stock = parity.stock_of(tokenizer)
    if stock.get_added_vocab() != tokenizer.get_added_vocab():  # copying renumbered them for the new model
        stock._tokenizer = tokenizer.backend_tokenizer
    # A new model can give an added token's id to another token, which the engine does not cover.
    model = stock.backend_tokenizer.model
    clash = any(
        model.id_to_token(id_) not in (None, name) for name, id_ in tokenizer.get_added_vocab().items()
    )
    # Nor does it cover "[M]", which has rstrip, beside a token that starts with a space, or once lowercased.
    stripping = "strip flags" in edits and {"added tokens", "lowercase"} & set(edits)
    uncovered = clash or stripping or SERVED_BY_THE_BACKEND & set(edits)
    with contextlib.nullcontext() if uncovered else parity.compiled_path(only=False):
        assert parity.assert_same_call(tokenizer, stock, [texts], {"return_offsets_mapping": True})
    assert parity.assert_same_call(tokenizer, stock, texts[:1], {"return_special_tokens_mask": True})
    if "trimming twice" not in edits:  # the stock method's own errors are not ours to compare
        parity.assert_same_call(tokenizer, stock, *call)
    ids = stock(texts * 20)["input_ids"]
    for skip in (False, True):
        assert tokenizer.batch_decode(ids, skip) == stock.batch_decode(ids, skip)
