"""Expected values from outside this package."""

import base64
import functools
import json

import tiktoken
from huggingface_hub import hf_hub_download
from tiktoken.load import data_gym_to_mergeable_bpe_ranks
from tiktoken_ext.openai_public import r50k_pat_str


@functools.cache
def gpt2():
    files = [hf_hub_download("openai-community/gpt2", name) for name in ("merges.txt", "vocab.json")]
    ranks = data_gym_to_mergeable_bpe_ranks(*files)
    specials = {"<|endoftext|>": 50256}
    return tiktoken.Encoding("gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=specials)


@functools.cache
def facts(data):
    return json.loads((data / "vocab" / "families.json").read_text("utf-8"))


@functools.lru_cache(maxsize=4)
def family(data, name):
    entry = facts(data)[name]
    lines = (line.split() for line in (data / "vocab" / entry["file"]).read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    return tiktoken.Encoding(
        name, pat_str=entry["pattern"], mergeable_ranks=ranks, special_tokens=entry["special_tokens"]
    )
