"""Compare the engine with tiktoken and `tokenizers` on random tokenizers, until time is up or they differ.

Example: HF_TIKTOKEN_BOUNDS_CHECKS=1 python scripts/fuzz.py --seconds 600

Each round has one seed, which decides its tokenizers and texts. `--seed N --seconds 0` repeats one.
"""

import argparse
import faulthandler
import random
import string
import sys
import time
from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path

import regex
import tiktoken

from hf_tiktoken.engine import Encoder, open_encoder
from hf_tiktoken.engine.kernels.build import ensure_built
from hf_tiktoken.engine.kernels.naming import BOUNDS_CHECKS
from hf_tiktoken.engine.tokens import as_lists
from hf_tiktoken.vocab import FAMILIES, resolve, vocabulary_of

PATTERNS = sorted({family.pattern for family in FAMILIES.values()})
SPECIAL_TOKENS = ("<|endoftext|>", "<|end|>", "[猫]")
CONTRACTIONS = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'lL", "'Re", "'l", "'r", "''"]
SPACES = [" ", " ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", " \n", "\n ", "\n/", "\v", "\f", "\x1c"]
ASCII_CLASSES = [
    string.ascii_lowercase,
    string.ascii_uppercase,
    string.digits,
    string.punctuation,
    "".join(map(chr, [*range(33), 127])),
    *("ab", "aA", " ", " \n", "/\n", "'stlLre"),
]
OTHER_CLASSES = [
    *("éßÀſK", "жизньЖЯ", "猫犬天安门々〇", "はのカー", "ไทย้ั", "مرحبا", "ǅʰ", "\u0301\u0334"),
    *("٣²Ⅷ１", "\x85\xa0\u2028\u3000\u180e", "’—。、\ufffd", "🦜𠮷\U0010ffff"),
]
# Kernels take text in blocks and treat pieces differently by length, so lengths gather at powers of two.
RUN_LENGTHS = [*[1, 2, 3, 4, 5, 6] * 6, *range(7, 19), 23, 24, 31, 32, 33, 34, 63, 64, 65]
LONG_RUN_LENGTHS = [127, 128, 129, 255, 256, 257, 1000, 5000]


class Writer:
    """Writes texts in one random style: a few kinds of characters, and a stock of words that recur."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.foreign_share = rng.choice([0, 0, 0.002, 0.02, 0.2, 0.8])
        self.ascii = rng.sample(ASCII_CLASSES, rng.randint(2, 8))
        self.other = rng.sample(OTHER_CLASSES, rng.randint(1, 6))
        self.words = [self.new_word() for _ in range(rng.choice([30, 300, 3000]))]
        self.words += rng.choices(SPACES, k=int(len(self.words) * rng.choice([0.05, 0.5, 1])))
        self.words += rng.choices(CONTRACTIONS, k=len(self.words) // rng.choice([3, 30]))

    def new_word(self) -> str:
        rng = self.rng
        if rng.random() < 0.003:
            return rng.choice(SPECIAL_TOKENS)[: rng.choice([None, None, -1])]
        if rng.random() < self.foreign_share / 20:
            return chr(rng.choice([rng.randrange(0x80, 0xD800), rng.randrange(0xE000, 0x32000)]))
        characters = rng.choice(self.other if rng.random() < self.foreign_share else self.ascii)
        length = rng.choice(LONG_RUN_LENGTHS if rng.random() < 0.002 else RUN_LENGTHS)
        return "".join(rng.choices(characters, k=length))

    def text(self, n_words: int) -> str:
        """Recurring words are found in the engine's caches, and new ones must be merged."""
        words = self.rng.choices(self.words, k=n_words)
        for _ in range(int(n_words * self.rng.choice([0, 0.05, 0.5]))):
            words[self.rng.randrange(n_words)] = self.new_word()
        return "".join(words)

    def texts(self) -> list[str]:
        """Every tenth batch has a text that is long enough to be cut and shared between threads."""
        sizes = [*self.rng.choices([0, 1, 2, 3, 5, 8, 20], k=200), *self.rng.choices([100, 400, 3000], k=10)]
        sizes += [60_000] * (self.rng.random() < 0.1)
        self.rng.shuffle(sizes)
        return list(map(self.text, sizes))


def random_encoding(writer: Writer) -> tiktoken.Encoding:
    """Tokens are slices of text that ignore the pattern, so a cut in the wrong place changes the ids."""
    rng, sample = writer.rng, writer.text(5000).encode()
    tokens = dict.fromkeys(bytes([byte]) for byte in range(256))
    for _ in range(rng.choice([50, 1000, 8000])):
        start, length = rng.randrange(len(sample)), rng.choice([2, 2, 2, 3, 3, 4, 5, 6, 8, 9, 16, 17, 40])
        # With its prefixes, merging can reach a long token. Without them, only a whole piece gives it.
        for stop in range(2, length + 1) if rng.random() < 0.3 else [length]:
            tokens[sample[start : start + stop]] = None
    in_order = rng.sample(list(tokens), len(tokens))
    if rng.random() < 0.6:
        in_order.sort(key=len)  # as training would have it, roughly
    return tiktoken.Encoding(
        "generated",
        pat_str=rng.choice(PATTERNS),
        mergeable_ranks={token: rank for rank, token in enumerate(in_order)},
        special_tokens={name: len(tokens) + place for place, name in enumerate(SPECIAL_TOKENS)},
    )


def require_equal(what: str, texts: Sequence[str], ours: Sequence, right: Sequence) -> None:
    """Each text has a result in `ours` and in `right`. Reports the shortest text whose results differ."""
    wrong = [row for row in zip(texts, ours, right, strict=True) if row[1] != row[2]]
    if wrong:
        text, got, expected = min(wrong, key=lambda row: len(row[0]))
        pairs = enumerate(zip(got, expected, strict=False))
        place = next((place for place, (a, b) in pairs if a != b), min(len(got), len(expected)))
        near = slice(max(place - 3, 0), place + 6)
        raise AssertionError(
            f"{what} differs on {len(wrong)} texts. The shortest has {len(text)} characters and starts "
            f"{text[:300]!a}.\nFrom item {near.start} on, we give {got[near]!a}; right is {expected[near]!a}."
        )


def token_starts(oracle: tiktoken.Encoding, ids: list[int]) -> list[int]:
    return oracle.decode_with_offsets(ids)[1]


def piece_starts(starts: list[int], word_ids: list[int]) -> list[int]:
    return [start for i, start in enumerate(starts) if i == 0 or word_ids[i] != word_ids[i - 1]]


def compare(encoder: Encoder, oracle: tiktoken.Encoding, texts: list[str]) -> None:
    if not encoder.status.running:
        raise AssertionError(f"The engine is not running: {encoder.status.reason}")
    right = list(map(oracle.encode_ordinary, texts))
    # Caches are empty for whichever call comes first, so half of the texts meet each kind of call first.
    require_equal("ids_of", texts[::2], [encoder.ids_of(t, frozenset()) for t in texts[::2]], right[::2])
    plain = encoder.encode(texts, frozenset())
    require_equal("encode", texts, as_lists(plain.ids, plain.row_starts), right)
    require_equal("count", texts, [[encoder.count(text)] for text in texts], [[len(ids)] for ids in right])
    require_equal("decode", texts, encoder.decode(plain.ids, plain.row_starts), texts)
    require_equal("text_of", texts, list(map(encoder.text_of, right)), texts)

    special = encoder.encode(texts)
    with_specials = [oracle.encode(text, allowed_special="all") for text in texts]
    require_equal("encode with specials", texts, as_lists(special.ids, special.row_starts), with_specials)

    starts = as_lists(plain.offsets[:, 0].copy(), plain.row_starts)
    require_equal("offsets", texts[::4], starts[::4], [token_starts(oracle, ids) for ids in right[::4]])

    # `regex` may know another version of Unicode than tiktoken does, so it judges ASCII texts only.
    rows = [row for row, text in enumerate(texts) if text.isascii()]
    word_ids, find_pieces = (
        as_lists(plain.word_ids, plain.row_starts),
        regex.compile(oracle._pat_str, regex.V1),
    )
    require_equal(
        "splitting",
        [texts[row] for row in rows],
        [piece_starts(starts[row], word_ids[row]) for row in rows],
        [list(accumulate(chain([0], map(len, find_pieces.findall(texts[row])))))[:-1] for row in rows],
    )


def compare_other_kinds(seed: int, texts: list[str]) -> None:
    """A few tokenizers of each kind, with random steps. One of each also gets this round's texts."""
    from tests.engine.random_tokenizers import KINDS, assert_same_tokens, check_one, random_backend

    rng = random.Random(seed)
    for kind in KINDS:
        for _ in range(5):
            check_one(rng, kind)
        if open_encoder(backend := random_backend(rng, kind)).status.running:
            assert_same_tokens(backend, texts[seed % 4 :: 4])


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="no round starts after this long")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first round")
    parser.add_argument("--family", choices=FAMILIES, help="a real vocabulary in place of the random ones")
    options = parser.parse_args()
    faulthandler.enable()
    ensure_built()
    real = options.family and vocabulary_of(resolve(options.family)).to_tiktoken()
    print(f"From seed {options.seed}, {'with' if BOUNDS_CHECKS else 'without'} bounds checks", flush=True)
    deadline, seed, n_bytes = time.monotonic() + options.seconds, options.seed, 0
    while seed == options.seed or time.monotonic() < deadline:
        writer = Writer(random.Random(seed))
        oracle, texts = real or random_encoding(writer), writer.texts()
        try:
            compare(open_encoder(oracle), oracle, texts)
            if not real:
                compare_other_kinds(seed, texts)
        except Exception:
            print(f"Seed {seed} fails. Its pattern is {oracle._pat_str}", file=sys.stderr)
            raise
        seed, n_bytes = seed + 1, n_bytes + sum(len(text.encode()) for text in texts)
    print(f"No difference in {seed - options.seed:,} rounds and {n_bytes / 1e6:,.0f} MB of text.")


if __name__ == "__main__":
    main()
