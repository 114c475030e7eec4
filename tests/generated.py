"""Small vocabularies and awkward text, made on the spot."""

import base64
import random

import tiktoken
from hypothesis import strategies as st

from hf_tiktoken.vocab.families import CL100K_PATTERN

BYTES = {bytes([byte]): byte for byte in range(256)}
FRAGMENTS = [
    *"abAB 1.\n'é猫犬🦜\t\r/\u0301\u180e\xa0ſß",
    *[
        "  ",
        "the",
        " the",
        "'s",
        "'LL",
        "2024",
        "\r\n",
        "今日は",
        "天安门",
        " việc",
        "ไทย",
        "\x00",
        "\U0010ffff",
    ],
]


def texts(*extra, max_size=12):
    parts = st.sampled_from([*FRAGMENTS, *extra, *extra]) | st.characters(codec="utf-8")
    return st.lists(parts, max_size=max_size).map("".join)


def ranks(seed, n_tokens=300):
    """Tokens are slices of text, so no merge reaches some of them. Even seeds shuffle the ranks."""
    rng = random.Random(seed)
    sample = "".join(rng.choices(FRAGMENTS, k=3000)).encode()
    tokens = dict.fromkeys(BYTES)
    while len(tokens) < 256 + n_tokens:
        start, length = rng.randrange(len(sample) - 20), rng.choice([2, 2, 2, 3, 3, 4, 5, 6, 9, 18])
        tokens[sample[start : start + length]] = None
    in_order = sorted(tokens, key=len) if seed % 2 else rng.sample(list(tokens), len(tokens))
    return {token: rank for rank, token in enumerate(in_order)}


def encoding(seed=1, pattern=CL100K_PATTERN, special_tokens=None):
    specials = {"<|endoftext|>": 558, "<|start|>": 560} if special_tokens is None else special_tokens
    return tiktoken.Encoding("small", pat_str=pattern, mergeable_ranks=ranks(seed), special_tokens=specials)


def rank_file(ranks):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
