"""A Vocabulary as a `tokenizers.Tokenizer` that is exact by itself, and back."""

import json
import re
from collections.abc import Iterable
from itertools import pairwise

import tiktoken
from tokenizers import AddedToken, Tokenizer, normalizers
from tokenizers.models import BPE

from hf_tiktoken.convert import components
from hf_tiktoken.convert.merges import derive_merges
from hf_tiktoken.pattern import dialect
from hf_tiktoken.pattern.automaton import compile_pattern
from hf_tiktoken.vocab import Vocabulary
from hf_tiktoken.vocab.spelling import spell, unspell

# `tokenizers` renumbers ids that follow a gap, so gaps are filled. No piece holds a raw space.
UNASSIGNED = "<|unassigned {}|>"
PADDING = "<|padding {}|>"
_FILLER = re.compile(r"<\|(?:unassigned|padding) \d+\|>")


def pad_token(vocabulary: Vocabulary) -> str | None:
    """The family's own; else an unassigned id, which differs from eos and costs no new row; else eos."""
    if "pad_token" in vocabulary.roles:
        return vocabulary.roles["pad_token"]
    if len(vocabulary.ranks) + len(vocabulary.special_tokens) == vocabulary.n_vocab:
        return vocabulary.roles.get("eos_token")
    assigned = {*vocabulary.ranks.values(), *vocabulary.special_tokens.values()}
    return PADDING.format(next(id_ for id_ in range(vocabulary.n_vocab) if id_ not in assigned))


def build_backend(vocabulary: Vocabulary, added_tokens: Iterable[AddedToken] = ()) -> Tokenizer:
    """`added_tokens` give flags to the special tokens of the same name."""
    pre_tokenizer = components.build_pre_tokenizer(
        components.Splitting(dialect.translate(vocabulary.pattern))
    )
    names = _names_by_id(vocabulary)
    merges = derive_merges(vocabulary.ranks)
    left, right = (map(names.__getitem__, merges[:, side].tolist()) for side in (0, 1))
    vocab = dict(zip(names, range(len(names)), strict=True))
    backend = Tokenizer(BPE(vocab, list(zip(left, right, strict=True)), ignore_merges=True))
    backend.pre_tokenizer = pre_tokenizer
    backend.decoder = components.build_decoder(vocabulary.special_tokens)
    if vocabulary.nfc:
        backend.normalizer = normalizers.NFC()
    # ignore_merges looks each whole piece up, as tiktoken does, but it would find special tokens too.
    if exposed := _special_token_that_is_a_piece(backend, vocabulary):
        if len(merges) < sum(len(token) > 1 for token in vocabulary.ranks):
            raise ValueError(
                f"Special token {exposed!r} is also one piece of the pattern, and {vocabulary.name} has "
                "tokens that no merge reaches; a BPE model cannot be exact with both. "
                "Rename it, for example to <|name|>."
            )
        backend.model.ignore_merges = False
    flagged = {token.content: token for token in added_tokens}
    in_order = sorted(vocabulary.special_tokens, key=vocabulary.special_tokens.__getitem__)
    backend.add_tokens(
        [flagged.get(name) or AddedToken(name, special=True, normalized=False) for name in in_order]
    )
    return backend


def _names_by_id(vocabulary: Vocabulary) -> list[str]:
    names = dict(zip(vocabulary.ranks.values(), map(spell, vocabulary.ranks), strict=True))
    for name, id_ in vocabulary.special_tokens.items():
        if unspell(name) in vocabulary.ranks:
            raise ValueError(
                f"Special token {name!r} collides with an ordinary token of {vocabulary.name} that is "
                "written the same way. Rename it, for example to <|name|>."
            )
        names[id_] = name
    padding = pad_token(vocabulary)
    for id_ in set(range(vocabulary.n_vocab)).difference(names):
        names[id_] = padding if padding == PADDING.format(id_) else UNASSIGNED.format(id_)
    return [names[id_] for id_ in range(len(names))]


def _special_token_that_is_a_piece(backend: Tokenizer, vocabulary: Vocabulary) -> str | None:
    known = vocabulary.pattern in dialect.CONVENTIONAL
    split = backend.pre_tokenizer.pre_tokenize_str
    for name in vocabulary.special_tokens:
        text = (unspell(name) or b"").decode(errors="ignore")
        if not text or spell(text.encode()) != name:
            continue
        # Under the families' patterns, whatever is a piece anywhere is one at the end of a text.
        if split(text)[0][0] == name if known else compile_pattern(vocabulary.pattern).can_match(text):
            return name
    return None


def read_backend(backend: Tokenizer, name: str = "tokenizer") -> Vocabulary:
    """The ranks, pattern and added tokens of a byte-level BPE backend."""
    splitting = components.read_splitting(backend)
    if not isinstance(backend.model, BPE) or splitting is None or not dialect.reads_alike(splitting.pattern):
        raise ValueError(
            "This tokenizer has no tiktoken form: that needs a byte-level BPE model and one split pattern "
            "that tiktoken reads the same way."
        )
    added = {token.content: id_ for id_, token in backend.get_added_tokens_decoder().items()}
    merged = {left + right for left, right in _merges(backend)} if added else set()
    ranks = {}
    for spelling, id_ in backend.get_vocab(with_added_tokens=False).items():
        token = unspell(spelling)
        if token is not None and (spelling not in added or len(token) == 1 or spelling in merged):
            ranks[token] = id_
    specials = {
        content: id_
        for content, id_ in added.items()
        if unspell(content) not in ranks and not _FILLER.fullmatch(content)
    }
    nfc = components.steps(backend.normalizer) == [{"type": "NFC"}]
    # tiktoken's own spelling of a pattern is the one that it runs fastest.
    original = {spelled: pattern for pattern, spelled in dialect.CONVENTIONAL.items() if spelled != pattern}
    return Vocabulary(name, ranks, original.get(splitting.pattern, splitting.pattern), specials, nfc=nfc)


def to_encoding(backend: Tokenizer, name: str) -> tiktoken.Encoding:
    """Refuses a backend whose merges tiktoken, which has only the ids to go by, would not follow."""
    vocabulary = read_backend(backend, name)
    ids = backend.get_vocab(with_added_tokens=False)
    merges = [(ids[left], ids[right], ids[left + right]) for left, right in _merges(backend)]
    needed = derive_merges(vocabulary.ranks).tolist()
    all_reachable = len(needed) == sum(len(token) > 1 for token in vocabulary.ranks)
    if not (
        all(first[2] <= second[2] for first, second in pairwise(merges))
        and set(merges).issuperset(map(tuple, needed))
        and (all_reachable or backend.model.ignore_merges)
    ):
        raise ValueError(
            "This tokenizer has no tiktoken form: tiktoken merges in the order of the ids, and this "
            "tokenizer's merges differ from that order. Encode with the tokenizer itself."
        )
    return vocabulary.to_tiktoken()


def _merges(backend: Tokenizer) -> list[list[str]]:
    return json.loads(backend.model.__getstate__())["merges"]
