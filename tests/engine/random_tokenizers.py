"""Random tokenizers of every kind that the engine serves, and their comparison with `tokenizers`.

The tests draw a few hundred, and scripts/fuzz.py goes on for as long as it is told.
"""

import functools
import json
from itertools import pairwise
from unittest import mock

from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, models
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

from hf_tiktoken.engine import chunks, open_encoder
from hf_tiktoken.engine.tokens import from_encodings

KINDS = ("character BPE", "WordPiece", "Unigram", "byte-level BPE")
PLAIN = [*"aaabbcA  ", " ", "ab", "1", "12", ".", ",", "▁", "猫", "犬", "é", "я"]
ODD = [
    *"\n\t\r\0\x1e\x7f\x85\xa0\u3000\u200b\u200d\ufeff\ufffd#'`_²½©™ﬁİẞΣÅ\u212a。，🦜𠮷한ｶﾞ\ufdfa\u0600",
    *"\u0301\u0323\u0338\u0344\u0316\u0f73\u0958\u093c\u094d\u0915\u09be\u09c7\u3099\u1112\u1161\u11ab",
    *("\u0651\u064e", "\u0628", "\U0001d165", "\U0001d16d", "\ufe0f", "\r\n", "  ", "##", "``", "e\u0301"),
    *("<unk>", "<0x61>", "<s>", "[M]", "b a"),
]
ADDED = ["<s>", "[M]", "ab", "b a", "Ab", "猫", "é", "▁a", "1.", "_", "\n", "  "]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]


@functools.cache
def precompiled():
    """SentencePiece's usual normalizer."""
    with open(hf_hub_download("google-t5/t5-small", "tokenizer.json"), encoding="utf-8") as file:
        saved = {
            "normalizer": json.load(file)["normalizer"],
            "model": {"type": "BPE", "vocab": {}, "merges": []},
        }
    return Tokenizer.from_str(json.dumps(saved)).normalizer


def flip(rng):
    return rng.random() < 0.5


NORMALIZERS = [
    *(
        lambda rng, kind=kind: kind()
        for kind in (n.NFC, n.NFD, n.NFKC, n.NFKD, n.Lowercase, n.StripAccents, n.Nmt)
    ),
    *[lambda rng: precompiled()] * 3,
    lambda rng: n.BertNormalizer(),
    lambda rng: n.BertNormalizer(*rng.choice([(True, True, None, False), (False, False, True, False)])),
    lambda rng: n.Strip(flip(rng), flip(rng)),
    lambda rng: n.Prepend(rng.choice(["▁", " ", "ab"])),
    *[lambda rng: n.Replace(" ", "▁")] * 2,
    lambda rng: n.Replace(rng.choice(["``", "ab", "\n", " "]), rng.choice(['"', "", "a b"])),
    lambda rng: n.Replace(
        Regex(rng.choice([" {2,}", r"\s+", r"\s+$", r"\s{2,}|[\n\r\t]", " +▁"])), rng.choice(" ▁")
    ),
    lambda rng: n.Replace(Regex(rng.choice([r"\A +| +\z", r" +\z"])), ""),
]
SPLITTERS = [
    *[lambda rng: p.Metaspace(rng.choice("▁▁▁_ "), rng.choice(["always", "first", "never"]), flip(rng))] * 4,
    *(lambda rng, kind=kind: kind() for kind in (p.BertPreTokenizer, p.Whitespace, p.WhitespaceSplit)),
    lambda rng: p.Punctuation(rng.choice(BEHAVIORS)),
    lambda rng: p.Digits(flip(rng)),
    lambda rng: p.Split(rng.choice(" ▁a"), rng.choice(BEHAVIORS)),
    lambda rng: p.Split(Regex(rng.choice(["[0-9][0-9]", r"\s+$", r" ?[a-z]+|\s+(?!\S)"])), "isolated"),
]
AFTER_BYTES = [
    lambda rng: p.Digits(flip(rng)),
    lambda rng: p.Punctuation("contiguous"),
    lambda rng: p.Split(Regex("[0-9][0-9]"), "isolated"),
]


def random_texts(rng, count, sizes=(0, 1, 2, 3, 5, 8, 20, 80)):
    pieces = PLAIN * rng.choice([1, 3]) + rng.sample(ODD, rng.choice([0, 3, 8, len(ODD)]))
    return ["".join(rng.choices(pieces, k=rng.choice(sizes))) for _ in range(count)]


def random_backend(rng, kind):
    """Its tokens are slices of text as its own steps write it, so that they span spaces and other edges."""
    is_of_bytes, backend = kind == "byte-level BPE", Tokenizer(models.BPE())
    normalizers = [make(rng) for make in rng.choices(NORMALIZERS, k=rng.choice([0, 1, 1, 2, 4]))]
    splitters = [make(rng) for make in rng.choices(SPLITTERS, k=rng.choice([0, 1, 1, 2, 3]))]
    if is_of_bytes:
        after = rng.choices(AFTER_BYTES, k=rng.choice([0, 0, 1, 2]))
        splitters += [p.ByteLevel(flip(rng), use_regex=flip(rng)), *(make(rng) for make in after)]
    backend.normalizer, backend.pre_tokenizer = n.Sequence(normalizers), p.Sequence(splitters)
    normal = map(backend.normalizer.normalize_str, random_texts(rng, 12, [60]))
    sample = (
        "".join(word for text in normal for word, _ in backend.pre_tokenizer.pre_tokenize_str(text)) + "ab"
    )
    share = rng.choice([1, 1, 0.8])
    alphabet = sorted(
        p.ByteLevel.alphabet() if is_of_bytes else {c for c in sorted(set(sample)) if rng.random() < share}
    )
    if kind.endswith("BPE"):
        backend.model = random_bpe(rng, sample, alphabet, is_of_bytes)
    else:
        starts = rng.choices(range(len(sample)), k=rng.choice([20, 300]))
        slices = [sample[start : start + rng.choice([2, 2, 3, 4, 7, 20])] for start in starts]
        backend.model = (random_wordpiece if kind == "WordPiece" else random_unigram)(rng, alphabet + slices)
    flags = ("lstrip", "rstrip", "single_word", "normalized", "special")
    for content in rng.sample(ADDED, rng.choice([0, 1, 3])):
        backend.add_tokens([AddedToken(content, **{flag: rng.random() < 0.3 for flag in flags})])
    return backend


def byte_tokens(rng):
    return [f"<0x{byte:02X}>" for byte in range(rng.choice([256, 256, 0xF0]))]


def numbered(tokens):
    return {token: id_ for id_, token in enumerate(dict.fromkeys(tokens))}


def random_bpe(rng, sample, alphabet, is_of_bytes):
    tokens, merges = dict.fromkeys(alphabet), {}
    for _ in range(rng.choice([30, 3000])):
        start, middle = rng.randrange(len(sample)), rng.choice([1, 1, 1, 2, 2, 3, 5])
        left, right = sample[start:][:middle], sample[start + middle :][: rng.choice([1, 1, 2, 3, 5])]
        if left in tokens and right in tokens:
            tokens[left + right] = merges[left, right] = None
    merges = rng.sample(list(merges), len(merges)) if flip(rng) else list(merges)
    options = {"ignore_merges": rng.random() < 0.2}
    if not is_of_bytes:
        options |= {"fuse_unk": flip(rng), "byte_fallback": flip(rng)}
        options |= {"unk_token": "<unk>"} if rng.random() < 0.9 else {}
        tokens = ["<unk>", *byte_tokens(rng), *tokens, "abba"]
    return models.BPE(numbered(tokens), merges, **options)


def random_wordpiece(rng, tokens):
    prefix, limit = rng.choice(["##", "##", "", "▁"]), rng.choice([100, 100, 5])
    vocab = numbered(["<unk>", *tokens, *(prefix + token for token in tokens if rng.random() < 0.9)])
    return models.WordPiece(
        vocab, unk_token="<unk>", continuing_subword_prefix=prefix, max_input_chars_per_word=limit
    )


def random_unigram(rng, tokens):
    """With few different scores, many paths tie but for rounding."""
    scores = [-rng.uniform(1, 12) for _ in range(rng.choice([2, 3, 1000]))]
    falls_back = flip(rng)
    tokens = ["<unk>", *tokens, *byte_tokens(rng) * falls_back]
    return models.Unigram([(token, rng.choice(scores)) for token in tokens], 0, falls_back)


def rows_of(tokens, name):
    column = getattr(tokens, name).tolist()
    return [column[start:stop] for start, stop in pairwise(tokens.row_starts.tolist())]


def assert_equal(what, texts, ours, right):
    """Names the shortest text whose results differ."""
    wrong = [row for row in zip(texts, ours, right, strict=True) if row[1] != row[2]]
    if wrong:
        text, got, expected = min(wrong, key=lambda row: len(row[0]))
        place = next((i for i, pair in enumerate(zip(got, expected, strict=False)) if pair[0] != pair[1]), 0)
        near = slice(max(place - 3, 0), place + 6)
        raise AssertionError(
            f"{what} differ on {len(wrong)} texts, as on {text[:300]!a}. From item {near.start} on, we give "
            f"{got[near]!a}; right is {expected[near]!a}."
        )


def assert_same_tokens(backend, texts, encoder=None, names=("ids", "offsets", "word_ids", "spellings")):
    """In a batch, with and without notice that offsets are wanted. Returns the right ids."""
    encoder = encoder or open_encoder(backend)
    assert encoder.status.running, encoder.status.reason
    right, allowed = from_encodings(backend.encode_batch(texts, add_special_tokens=False)), None
    if backend.encode_special_tokens:
        allowed = frozenset()
    tokens = encoder.encode(texts, allowed)
    for name in names:
        assert_equal(name, texts, rows_of(tokens, name), rows_of(right, name))
    traced = encoder.encode(texts, allowed, offsets=True)
    assert_equal("offsets given at once", texts, rows_of(traced, "offsets"), rows_of(right, "offsets"))
    return rows_of(right, "ids")


def check_one(rng, kind, n_texts=40):
    """Compares one random tokenizer in every way. Returns why the engine does not serve it, if so."""
    backend = random_backend(rng, kind)
    encoder, texts = open_encoder(backend), random_texts(rng, n_texts)
    if not encoder.status.running:
        return encoder.status.reason
    try:
        right = assert_same_tokens(
            backend, texts, encoder, ("ids", "offsets", "word_ids", "spellings", "margins")
        )
        assert_equal("short calls", texts, list(map(encoder.ids_of, texts)), right)
        for text, row in zip(texts, backend.encode_batch(texts), strict=True):
            found = encoder.short_call_with_offsets(None)(text)
            assert found == (row.ids, row.offsets) or encoder.short_call(None)(text) is None, ascii(text)
        longest = sorted(texts, key=len)[-3:]
        with mock.patch.multiple(chunks, CHUNK_CHARACTERS=23, SEARCH_CHARACTERS=22):
            assert_same_tokens(backend, longest, encoder)
        backend.encode_special_tokens = True
        for text, ids in zip(longest, assert_same_tokens(backend, longest, encoder), strict=True):
            cuts = {encoder.find_cut(text, start) for start in range(0, len(text), 9)} - {None}
            halves = [(text[:cut], text[cut:]) for cut in cuts]
            joined = [backend.encode(first).ids + backend.encode(second).ids for first, second in halves]
            assert_equal(
                "the halves of a cut", ["|".join(pair) for pair in halves], joined, [ids] * len(cuts)
            )
    except AssertionError as error:
        saved = json.loads(backend.to_str())
        steps = [saved[name] for name in ("normalizer", "pre_tokenizer", "added_tokens")]
        error.add_note(
            json.dumps(steps).replace(json.loads(precompiled().__getstate__())["precompiled_charsmap"], "")
        )
        raise
    return None
