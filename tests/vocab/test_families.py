import pytest
import tiktoken

from hf_tiktoken.vocab import FAMILIES, find_vocabulary, from_encoding, recognise
from tests import oracles

ROLES = ("bos_token", "eos_token", "pad_token", "unk_token")


def test_no_family_is_missing(data):
    assert set(FAMILIES) == {*oracles.facts(data), "gpt2"}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_its_makers_facts(data, name):
    facts = oracles.facts(data)["r50k_base" if name == "gpt2" else name]
    if name == "tekken":
        facts = {**facts, "unk_token": "<unk>"}  # mistral-common's unk_id is 0
    vocabulary = find_vocabulary(name.upper())
    specials = {
        token: id_ for token, id_ in facts["special_tokens"].items() if token != "<|reserved_200018|>"
    }
    assert vocabulary.name == name
    assert vocabulary.pattern == facts["pattern"]
    assert vocabulary.special_tokens == specials
    assert vocabulary.roles == {role: facts[role] for role in ROLES if facts.get(role)}
    assert vocabulary.nfc == (facts["normalization"] == "NFC")
    assert vocabulary.add_bos == (name in ("llama3", "llama4", "tekken"))
    assert (len(vocabulary.ranks), vocabulary.n_vocab) == (facts["n_ranks"], facts["n_vocab"])
    assert recognise(vocabulary.ranks).file.sha256 == facts["sha256"]


def test_two_swapped_ranks_are_another_vocabulary(oracle):
    ranks = dict(oracle("gpt2")._mergeable_ranks)
    assert recognise(ranks).name == "r50k_base"
    ranks[b"a"], ranks[b"b"] = ranks[b"b"], ranks[b"a"]
    assert recognise(ranks) is None


def test_a_reserved_name_gives_way_in_an_encoding():
    specials = {"<|reserved_256|>": 256, "<|real|>": 256, "<|reserved_257|>": 257}
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("small", pat_str=r"[\s\S]", mergeable_ranks=ranks, special_tokens=specials)
    assert from_encoding(encoding).special_tokens == {"<|real|>": 256, "<|reserved_257|>": 257}
