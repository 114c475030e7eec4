"""Generated vocabularies: unreachable tokens, shuffled ranks, gaps and awkward special tokens."""

import runpy
from pathlib import Path

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from hf_tiktoken import load
from hf_tiktoken.convert import merges as merging
from hf_tiktoken.convert.merges import derive_merges
from hf_tiktoken.convert.to_tiktoken import exact_vocabulary
from hf_tiktoken.vocab import resolve
from hf_tiktoken.vocab.spelling import ALPHABET
from tests import generated
from tests.convert.subjects import Subjects


def encoding_of(tokens, pattern=r"[\s\S]+", special_tokens=None):
    ranks = {token: rank for rank, token in enumerate([*generated.BYTES, *map(str.encode, tokens)])}
    return tiktoken.Encoding(
        "small", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special_tokens or {}
    )


@pytest.mark.parametrize("seed", range(6))
def test_generated_vocabulary(seed):
    encoding, ranks = generated.encoding(seed), generated.ranks(seed)
    assert len(derive_merges(ranks)) < len(ranks) - 256, "some tokens should be unreachable"
    subjects = Subjects(encoding)
    tokens = [token.decode(errors="ignore") for token in ranks]
    for text in [*tokens[256:], "".join(tokens), "<|start|>".join(generated.FRAGMENTS)]:
        ids = subjects.encode(text)
        assert ids == encoding.encode(text, allowed_special="all")
        assert subjects.decode(ids) == text
    back = exact_vocabulary(subjects.bare, "back").to_tiktoken()
    assert (back._mergeable_ranks, back._special_tokens) == (ranks, encoding._special_tokens)


@given(
    st.lists(st.text("ab", min_size=2, max_size=6), unique=True, max_size=30),
    st.lists(st.text("ab", min_size=1, max_size=40), min_size=5, max_size=10),
)
def test_any_ranks_over_two_letters(tokens, texts):
    """With two letters nearly every merge overlaps another, so any slip in their order shows."""
    encoding = encoding_of(tokens)
    subjects = Subjects(encoding)
    for text in [*texts, "".join(tokens) + "a"]:
        assert subjects.encode(text) == encoding.encode(text)


def test_an_added_token_keeps_its_id_and_its_text(tmp_path):
    tokenizer = load(generated.encoding())
    assert (len(tokenizer), tokenizer.pad_token_id, tokenizer.eos_token_id) == (561, 556, 558)
    tokenizer.add_tokens(["café"])
    tokenizer.save_pretrained(tmp_path)
    subjects = Subjects(tmp_path)
    assert subjects.encode("café") == [561]
    assert subjects.decode([561]) == "café"
    assert subjects.tokenizer.to_tiktoken().encode("café", allowed_special="all") == [561]


def test_a_vocabulary_with_no_gap_pads_with_eos():
    tokenizer = load(encoding_of([], special_tokens={"<|endoftext|>": 256}))
    assert (len(tokenizer), tokenizer.pad_token_id) == (257, 256)


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"\S+|\s", "END"),
        (r"END(?=x)|[\s\S]", "ENDx"),
        # A piece only where two more characters follow.
        (r"ENDx$|END(?=x)|[\s\S]", "ENDxy"),
    ],
)
def test_a_special_token_that_is_also_a_piece_can_be_split(pattern, text):
    encoding = encoding_of(["EN"], pattern, {"END": 257})
    subjects = Subjects(encoding)
    assert subjects.encode(text, split_special_tokens=True) == encoding.encode_ordinary(text)
    assert subjects.encode(text) == encoding.encode(text, allowed_special="all")


@pytest.mark.parametrize(
    ("tokens", "name", "cause"), [(["xyz"], "END", "no merge reaches"), (["ab"], "ab", "written the same")]
)
def test_special_tokens_that_cannot_be_exact_are_refused(tokens, name, cause):
    with pytest.raises(ValueError, match=cause):
        load(encoding_of(tokens, special_tokens={name: 300}))


@pytest.mark.parametrize(
    ("tokens", "merges"),
    [
        (["ab", "bc"], [("b", "c"), ("a", "b")]),
        (["ab", "bc", "abc"], [("a", "b"), ("b", "c"), ("a", "bc")]),
        (["abc"], []),
    ],
    ids=["out of order", "another split", "unreachable"],
)
def test_merges_that_tiktoken_would_not_follow_are_refused(tokens, merges):
    backend = Tokenizer(models.BPE({name: id_ for id_, name in enumerate([*ALPHABET, *tokens])}, merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    assert backend.encode("abc").ids != encoding_of(tokens).encode("abc")
    with pytest.raises(ValueError, match="order of the ids"):
        exact_vocabulary(backend, "other")


def test_cached_merges_do_not_outlive_the_code_that_derived_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    model = resolve("gpt2").model
    assert len(merging.merges_of(model)) == 50000
    changed = Path(merging.__file__).read_text("utf-8") + "derive_merges = lambda ranks: np.zeros((1, 3))"
    (tmp_path / "changed.py").write_text(changed, "utf-8")
    assert len(runpy.run_path(tmp_path / "changed.py")["merges_of"](model)) == 1
    monkeypatch.setattr(merging, "derive_merges", None)
    assert len(merging.merges_of(model)) == 50000


def test_another_kind_of_model_has_no_tiktoken_form():
    with pytest.raises(ValueError, match="byte-level BPE"):
        exact_vocabulary(Tokenizer(models.WordLevel({"a": 0}, "a")), "other")
