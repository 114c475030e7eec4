"""`speed_up` beyond single calls: errors, state, copies, subclasses, and tokenizers that gain nothing."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers
from tokenizers.trainers import BpeTrainer
from transformers import AutoTokenizer, ByT5Tokenizer, PreTrainedTokenizerFast

from hf_tiktoken import count_tokens, load, speed_up
from tests import generated, parity
from tests.batch.test_parity import EDITS
from tests.speeding_up.sameness import assert_same_outcome, saved_files

TEXT = "the cat <|start|> sat on 2024 mats, 今日は"
pytestmark = pytest.mark.filterwarnings("ignore:`max_length` is ignored")


def new_pair():
    stock = parity.stock_of(load(generated.encoding()))
    return speed_up(stock), stock


@pytest.fixture
def pair():
    return new_pair()


ODD_USES = {
    "no text": lambda t: t(),
    "empty batch": lambda t: t([]),
    "empty words": lambda t: t([], is_split_into_words=True),
    "empty pair": lambda t: t("a", ""),
    "number": lambda t: t(3),
    "none in a batch": lambda t: t(["a", None]),
    "array of texts": lambda t: t(np.array(["a", "b"])),
    "numpy string": lambda t: t(np.str_("a")),
    "surrogate": lambda t: t("a\ud800"),
    "surrogate in tokenize": lambda t: t.tokenize("a\ud800"),
    "unequal pairs": lambda t: t(["a"], ["b", "c"]),
    "pair of lists": lambda t: t([["a", "b"], ["c", "d"]]),
    "triple": lambda t: t([("a", "b", "c")]),
    "list as the pair of a text": lambda t: t("a", ["b"]),
    "unsplit words": lambda t: t("a b", is_split_into_words=True),
    "words": lambda t: t(["the", "cat"], is_split_into_words=True),
    "our own options": lambda t: t(["a", "<|start|>"], is_split_into_words=True, word_separator=" "),
    "tiktoken's options": lambda t: t(TEXT, disallowed_special="all"),
    "unknown option": lambda t: t(TEXT, colour="red"),
    "negative length": lambda t: t(TEXT, max_length=-1),
    "float length": lambda t: t(TEXT, max_length=2.0),
    "huge length": lambda t: t(TEXT, max_length=10**30),
    "no stride": lambda t: t(TEXT, max_length=5, stride=None),
    "stride too long": lambda t: t(TEXT, max_length=3, stride=3),
    "stride far too long": lambda t: t(TEXT, max_length=3, stride=9),
    "bad side": lambda t: t(TEXT, padding=True, padding_side="up"),
    "empty side": lambda t: t(TEXT, padding=True, padding_side=""),
    "bad padding": lambda t: t(TEXT, padding="most"),
    "multiple of zero": lambda t: t(TEXT, padding=True, pad_to_multiple_of=0),
    "flag is none": lambda t: t(TEXT, add_special_tokens=None),
    "flag is a number": lambda t: t(TEXT, add_special_tokens=1),
    "words flag is none": lambda t: t(TEXT, is_split_into_words=None),
    "split flag is a number": lambda t: t(TEXT, split_special_tokens=1),
    "ragged tensors": lambda t: t(["a", TEXT], return_tensors="np"),
    "unknown tensors": lambda t: t(TEXT, return_tensors="tf"),
    "targets": lambda t: t(TEXT, text_target="a b", max_length=4),
    "by position": lambda t: t.encode(TEXT, None, False, False, True, 3),
    "encode of a list": lambda t: t.encode(["a", "b"]),
    "encode of ids": lambda t: t.encode([1, 2]),
    "encode of none": lambda t: t.encode(None),
    "tokenize a pair": lambda t: t.tokenize("a", "b"),
    "masked label": lambda t: t.decode([5, -100]),
    "errors": lambda t: t.decode([200], errors="strict"),
    "floats": lambda t: t.decode(np.array([1.0])),
    "bools": lambda t: t.decode([True]),
    "huge id": lambda t: t.decode([2**40]),
    "unknown id": lambda t: t.decode([5, 2**31]),
    "skip flag is a number": lambda t: t.decode([560], 1),
    "dict": lambda t: t.decode({"input_ids": [70]}),
    "one row to batch_decode": lambda t: t.batch_decode([70, 71]),
    "no rows": lambda t: t.batch_decode(np.zeros((0, 3), int)),
    "empty rows": lambda t: t.batch_decode(np.zeros((2, 0), int)),
    "pad on a bad side": lambda t: t.pad([{"input_ids": [1]}], padding_side="up", return_tensors="np"),
    "pad to a negative length": lambda t: t.pad([{"input_ids": [1]}], "max_length", -1, return_tensors="np"),
    "pad to a multiple of zero": lambda t: t.pad([{"input_ids": [1]}], True, None, 0, return_tensors="np"),
    "pad with labels": lambda t: t.pad([{"input_ids": [1], "labels": [1, 2]}], return_tensors="np"),
    "row past the end": lambda t: t(TEXT).word_ids(1),
    "word past the end": lambda t: t(TEXT).word_to_tokens(99),
}


@pytest.mark.parametrize("use", ODD_USES)
def test_odd_input_gets_the_same_result_or_error(pair, use):
    for _ in range(2):  # the second call finds its options already read
        assert_same_outcome(pair, ODD_USES[use])


def test_only_a_transformers_tokenizer_is_taken(pair):
    with pytest.raises(TypeError, match="For a name"):
        speed_up("gpt2")
    for ours in (pair[0], load(generated.encoding())):
        assert speed_up(ours) is ours


def test_the_given_tokenizer_is_unchanged(tmp_path):
    stock = parity.stock_of(load(generated.encoding()))
    before = saved_files(stock, tmp_path / "before"), pickle.dumps(stock), type(stock)
    fast = speed_up(stock)
    fast(TEXT, truncation=True, max_length=2, padding=True)
    fast.add_special_tokens({"pad_token": "[PAD]"})
    fast.init_kwargs["colour"], fast.backend_tokenizer.model.dropout = "red", 0.5
    assert (saved_files(stock, tmp_path / "after"), pickle.dumps(stock), type(stock)) == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda backend: setattr(backend.model, "dropout", 1.0),
        lambda backend: backend.train_from_iterator(["ab"], BpeTrainer(show_progress=False)),
        lambda backend: setattr(backend.pre_tokenizer[1], "add_prefix_space", True),
    ],
)
@pytest.mark.parametrize("first_use", ["call", "read", "pickle", "backend"])
def test_a_later_edit_to_the_given_tokenizer_does_not_reach_it(pair, edit, first_use):
    (fast, given), (_, untouched) = pair, new_pair()
    uses = {
        "call": lambda t: t(TEXT),
        "read": lambda t: (len(t), t.convert_tokens_to_ids("the"), t.get_vocab()),
        "pickle": lambda t: pickle.loads(pickle.dumps(t)).backend_tokenizer.to_str(),
        "backend": lambda t: t.backend_tokenizer.encode(TEXT).ids,
    }
    edit(given.backend_tokenizer)
    assert given(TEXT) != untouched(TEXT)
    for use in (first_use, *uses):
        assert_same_outcome((fast, untouched), uses[use])


def test_a_state_that_no_copy_can_have_is_refused():
    stock = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    stock.add_tokens(["Foo_Bar"])
    backend = stock.backend_tokenizer
    backend.normalizer.lowercase = False
    for use in (speed_up, lambda t: count_tokens(t, "Foo_Bar")):
        with pytest.raises(ValueError, match="set the normalizer again"):
            use(stock)
    backend.normalizer = backend.normalizer
    assert speed_up(stock).tokenize("Foo_Bar") == stock.tokenize("Foo_Bar") == ["Foo_Bar"]


STEPS = {name: EDITS[name] for name in EDITS.keys() - {"trimming", "prefix space"}} | {
    "plain call": lambda t: t(TEXT),
    "truncated call": lambda t: t.encode(TEXT, truncation=True, max_length=9, stride=1),
    "padded call": lambda t: t([TEXT, ""], padding=True, pad_to_multiple_of=4, padding_side="left"),
    "split call": lambda t: t(TEXT, split_special_tokens=True, padding="max_length", max_length=50),
    "unusual call": lambda t: t(TEXT, max_length=8, colour="red"),
    "tokenize": lambda t: t.tokenize(TEXT),
    "left": lambda t: setattr(t, "truncation_side", "left"),
    "new pad token": lambda t: t.add_special_tokens({"pad_token": "[PAD]"}),
    "backend truncation": lambda t: t.backend_tokenizer.enable_truncation(7),
    "backend call": lambda t: t._tokenizer.encode(TEXT).ids,
    "deep copy": lambda t: copy.deepcopy(t).backend_tokenizer.to_str(),
    "pickle": lambda t: pickle.loads(pickle.dumps(t)).backend_tokenizer.to_str(),
    "to tokens": lambda t: t.convert_tokens_to_string(t.convert_ids_to_tokens([70, 560])),
    "decode": lambda t: t.decode([70, 560, 561], True),
}


@settings(max_examples=settings().max_examples * 3 // 2)
@given(st.lists(st.sampled_from(sorted(STEPS)), max_size=6))
def test_any_series_of_calls_and_edits_leaves_the_same_backend(steps):
    pair = new_pair()
    for step in steps:
        assert_same_outcome(pair, STEPS[step])
    assert_same_outcome(pair, lambda t: (t._tokenizer.to_str(), t._tokenizer.encode_special_tokens))


def test_training_and_reloading_through_it(pair, tmp_path):
    for tokenizer in pair:
        tokenizer(TEXT, truncation=True, max_length=5)
    trained = [tokenizer.train_new_from_iterator([TEXT] * 9, 280, show_progress=False) for tokenizer in pair]
    assert saved_files(trained[0], tmp_path / "ours") == saved_files(trained[1], tmp_path / "stock")
    assert_same_outcome(trained, lambda t: t(TEXT))
    gpt2 = AutoTokenizer.from_pretrained("openai-community/gpt2")
    reloaded = [
        each.from_pretrained("openai-community/gpt2", add_prefix_space=True)
        for each in (speed_up(gpt2), gpt2)
    ]
    with parity.compiled_path():
        assert_same_outcome(reloaded, lambda t: t(TEXT))


def test_a_class_put_in_its_place_as_vllm_does(pair):
    fast, stock = pair
    cached = copy.copy(fast)
    cached.__class__ = type("Cached", (type(fast),), {"max_token_id": 5})
    for tokenizer in (cached, copy.deepcopy(cached)):
        with parity.compiled_path():
            assert (tokenizer.encode(TEXT), tokenizer.max_token_id) == (stock.encode(TEXT), 5)


def with_cached_length(tokenizer):
    """As vLLM does it: a class that is made on the spot, and so has to say how to make it again."""

    class Cached(type(tokenizer)):
        max_token_id = len(tokenizer) - 1

        def __reduce__(self):
            return with_cached_length, (tokenizer,)

    cached = copy.copy(tokenizer)
    cached.__class__ = Cached
    return cached


def test_a_given_class_with_its_own_way_of_pickling(pair):
    fast, size = speed_up(with_cached_length(pair[1])), len(pair[1])
    fast.add_tokens(["cat"])
    for each in (fast, copy.copy(fast), copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))):
        with parity.compiled_path():
            assert (each.encode("cat"), each.max_token_id) == ([size], size - 1)


class Shouting(PreTrainedTokenizerFast):
    def _encode_plus(self, text, *args, **kwargs):
        return super()._encode_plus(text.upper(), *args, **kwargs)

    def _decode(self, *args, **kwargs):
        return super()._decode(*args, **kwargs).lower()


def test_the_overrides_of_the_given_class_still_run(pair):
    stock = Shouting(tokenizer_object=pair[1].backend_tokenizer)
    fast = pickle.loads(pickle.dumps(speed_up(stock)))
    with parity.compiled_path():
        assert_same_outcome(
            (fast, stock), lambda t: (t(TEXT).data, t.tokenize(TEXT), t.decode(t.encode("A")))
        )


HASH = """
from datasets.fingerprint import Hasher
from transformers import AutoTokenizer
from hf_tiktoken import speed_up
fast = speed_up(AutoTokenizer.from_pretrained("openai-community/gpt2"))
"""


def test_datasets_hashes_it_alike_in_every_process_and_after_use():
    pytest.importorskip("datasets")
    other = subprocess.Popen(
        [sys.executable, "-c", HASH + "print(Hasher.hash(fast))"], stdout=subprocess.PIPE
    )
    exec(HASH, names := {})
    fast, hash_of = names["fast"], names["Hasher"].hash
    before = hash_of(fast)
    fast.decode(fast([TEXT], truncation=True, max_length=5)["input_ids"])
    copy.copy(fast)
    assert hash_of(fast) == before == other.communicate()[0].decode().strip()
    fast.add_tokens(["cat sat"])
    assert hash_of(fast) != before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_datasets_maps_with_it_in_two_processes(pair):
    datasets = pytest.importorskip("datasets")
    fast, stock = pair
    mapped = datasets.Dataset.from_dict({"text": [TEXT, "a"]}).map(
        lambda row: {**fast(row["text"]), "is_running": fast.engine_status().running}, num_proc=2
    )
    assert list(mapped["input_ids"]) == stock([TEXT, "a"])["input_ids"]
    assert all(mapped["is_running"])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("google-bert/bert-base-cased", "UnicodeScripts"),
        ("google-t5/t5-small", "UnicodeScripts"),
        ("slow", "not a fast"),
    ],
)
def test_other_tokenizers_work_as_before(name, reason, tmp_path):
    stock = ByT5Tokenizer() if name == "slow" else AutoTokenizer.from_pretrained(name)
    if name != "slow":
        stock.backend_tokenizer.pre_tokenizer = pre_tokenizers.UnicodeScripts()
    fast = speed_up(stock)
    assert pickle.loads(pickle.dumps(fast)).engine_status() == fast.engine_status()
    assert isinstance(fast, type(stock))
    assert not fast.engine_status().running and reason in fast.engine_status().reason

    @settings(max_examples=settings().max_examples // 4)
    @given(parity.calls(generated.texts("[MASK]", "</s>", max_size=6)))
    def check(call):
        if name == "slow" or not call[1].get("stride"):
            assert_same_outcome((fast, stock), lambda t: t(*call[0], **call[1]))

    check()
    assert_same_outcome((fast, stock), lambda t: t.decode(t.encode("Hello , world !", max_length=9)))
    assert saved_files(fast, tmp_path / "ours") == saved_files(stock, tmp_path / "stock")


@pytest.mark.parametrize("served", [True, False])
def test_windows_are_whole_with_or_without_the_engine(pair, served):
    """tokenizers 0.23.2 drops some, so the expected ones are cut from the whole text here."""
    _, stock = pair
    stock.backend_tokenizer.model.dropout = None if served else 1.0
    fast, ids = speed_up(stock), stock.encode(TEXT * 3)
    assert fast.engine_status().running == served
    windows = fast(TEXT * 3, truncation=True, max_length=8, return_overflowing_tokens=True)["input_ids"]
    assert windows == [ids[start : start + 8] for start in range(0, len(ids), 8)]


def test_a_tokenizer_with_a_step_written_in_python(pair):
    class EachCharacter:
        def pre_tokenize(self, text):
            text.split(lambda _, part: [part[i : i + 1] for i in range(len(part.normalized))])

    _, stock = pair
    stock.backend_tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(EachCharacter())
    fast, size = speed_up(stock), len(stock)
    assert_same_outcome((fast, stock), lambda t: t(TEXT))
    fast.add_tokens(["cat"])
    assert (len(stock), fast.encode("cat")) == (size, [size])


def test_with_fastokens_patched_in(tmp_path):
    fastokens = pytest.importorskip("fastokens")
    load("gpt2").save_pretrained(tmp_path)
    fastokens.patch_transformers()
    try:
        patched = AutoTokenizer.from_pretrained("openai-community/gpt2")
        ours, swapped = AutoTokenizer.from_pretrained(tmp_path), load("gpt2")
    finally:
        fastokens.unpatch_transformers()
    swapped._tokenizer = type(patched._tokenizer)(swapped._tokenizer)
    for tokenizer in (ours, swapped, speed_up(patched)):
        assert tokenizer("Hello world")["input_ids"] == tokenizer.encode("Hello world") == [15496, 995]
        assert tokenizer(["Hello world"], truncation=True, max_length=1)["input_ids"] == [[15496]]
        assert tokenizer.decode([15496, 995]) == "Hello world"
        assert tokenizer.engine_status().running == (tokenizer is ours)
        assert count_tokens(tokenizer, "Hello world") == count_tokens(patched, "Hello world") == 2
    assert swapped.encode_flat(["Hello world"]).ids.tolist() == [15496, 995]
