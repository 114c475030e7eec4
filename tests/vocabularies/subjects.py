"""Small tokenizers of every shape, and what the tests ask of each result."""

import json
import random
import re

from hypothesis import assume
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import extend_vocabulary, load
from tests import generated

ADDED = ("<|endoftext|>", "<|start|>", "<late>", "a b")
texts = st.lists(generated.texts(*ADDED), max_size=6)


def sample(seed, n_texts=20):
    rng = random.Random(seed)
    return ["".join(rng.choices([*generated.FRAGMENTS, *ADDED], k=30)) for _ in range(n_texts)]


@st.composite
def tokenizers(draw):
    """Each has tokens that no merge reaches, and special tokens with gaps between them."""
    tok = load(generated.encoding(draw(st.integers(0, 7))), add_prefix_space=draw(st.booleans()))
    if draw(st.booleans()):
        tok.add_special_tokens({"bos_token": "<|start|>"})
        tok.add_bos_token = True
    if draw(st.booleans()):
        tok.add_tokens([AddedToken("<late>", special=True), AddedToken("a b", normalized=True)])
    if draw(st.booleans()):
        return tok
    backend = Tokenizer.from_str(tok.backend_tokenizer.to_str())
    backend.model.ignore_merges = draw(st.booleans())
    if draw(st.booleans()):
        backend.normalizer = normalizers.NFC()
    if draw(st.booleans()):
        splits = [pre_tokenizers.Split(Regex(p), "isolated") for p in (r"\p{N}{1,2}", r" ?\p{L}+|\s+")]
        byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        backend.pre_tokenizer = pre_tokenizers.Sequence([*splits, byte_level])
    if draw(st.booleans()):
        backend.post_processor = processors.RobertaProcessing(("<|endoftext|>", 558), ("<|start|>", 560))
    return PreTrainedTokenizerFast(tokenizer_object=backend, **tok.special_tokens_map)


def extended(tok, texts, n_tokens):
    """By as many of `n_tokens` as the texts can supply."""
    try:
        return extend_vocabulary(tok, texts, n_tokens)
    except ValueError as error:
        most = int(re.search(r"at ([\d,]+) there", str(error))[1].replace(",", ""))
    assume(most)
    return extend_vocabulary(tok, texts, most)


def stock(tok):
    """What `tokenizers` makes of the tokenizer's file."""
    return Tokenizer.from_str(tok.backend_tokenizer.to_str())


def merges_of(tok):
    saved = json.loads(tok.backend_tokenizer.to_str())["model"]
    return [(saved["vocab"][left], saved["vocab"][right]) for left, right in saved["merges"]]
