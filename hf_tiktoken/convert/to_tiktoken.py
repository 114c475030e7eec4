"""The way back: from a `tokenizers.Tokenizer` to tiktoken's ranks, pattern and special tokens."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

from tokenizers import AddedToken, Tokenizer
from tokenizers.models import BPE

from hf_tiktoken.convert import components, dialect
from hf_tiktoken.convert.merges import derive_merges
from hf_tiktoken.vocab import Vocabulary
from hf_tiktoken.vocab.families import GPT2_PATTERN
from hf_tiktoken.vocab.rank_file import checked_ranks
from hf_tiktoken.vocab.spelling import unspell
from hf_tiktoken.vocab.steps import NFC, PREFIX_SPACE

_FILLER = re.compile(r"<\|(?:unassigned|padding) \d+\|>")
_NOT_BYTE_LEVEL = "that needs a byte-level BPE model and one split pattern that tiktoken reads the same way"


def exact_vocabulary(backend: Tokenizer, name: str) -> Vocabulary:
    """What tiktoken needs to give the ids of `backend`, with every added token as a special one.

    NFC, a prefix space, BOS and EOS are left to the caller. Raises ValueError if anything else would differ.
    """
    vocabulary = read_backend(backend, name)
    _check_model(backend, vocabulary)
    if others := [step["type"] for step in components.steps(backend.normalizer) if step != NFC]:
        raise _no_form(f"it changes text with {others[0]} before encoding, and tiktoken has no normalizer")
    added = {
        id_: token
        for id_, token in backend.get_added_tokens_decoder().items()
        if not _FILLER.fullmatch(token.content)
    }
    for cause in _matching_differences({token.content: token for token in added.values()}, vocabulary.nfc):
        raise _no_form(cause)
    return replace(vocabulary, special_tokens={token.content: id_ for id_, token in added.items()})


def exact_ranks(backend: Tokenizer, name: str) -> dict[bytes, int]:
    """The content of a rank file. Raises ValueError unless tiktoken would merge as `backend` does."""
    vocabulary = read_backend(backend, name)
    _check_model(backend, vocabulary)
    return vocabulary.ranks


def read_backend(backend: Tokenizer, name: str = "tokenizer", pattern: str | None = None) -> Vocabulary:
    """The ranks, pattern and special tokens of a byte-level BPE backend, whether or not they give its ids.

    `pattern` takes the place of the backend's own. Raises ValueError for any other kind of backend.
    """
    pattern = pattern or _only_pattern(backend)
    if not isinstance(backend.model, BPE) or pattern is None or not dialect.reads_alike(pattern):
        raise _no_form(_NOT_BYTE_LEVEL)
    added = {token.content: id_ for id_, token in backend.get_added_tokens_decoder().items()}
    merged = {left + right for left, right in _merges(backend)} if added else set()
    ranks = {}
    for spelling, id_ in backend.get_vocab(with_added_tokens=False).items():
        token = unspell(spelling)
        if token is None:
            continue
        # A model lists added tokens among its own. One is a rank too only if other text can lead to it.
        if spelling not in added or len(token) == 1 or spelling in merged or _is_other_text(token, spelling):
            ranks[token] = id_
    specials = {
        content: id_
        for content, id_ in added.items()
        if unspell(content) not in ranks and not _FILLER.fullmatch(content)
    }
    # tiktoken's own spelling of a pattern is the one that it runs fastest.
    original = {spelled: own for own, spelled in dialect.CONVENTIONAL.items() if spelled != own}
    nfc = NFC in components.steps(backend.normalizer)
    return Vocabulary(name, ranks, original.get(pattern, pattern), specials, nfc=nfc)


def _no_form(cause: str) -> ValueError:
    return ValueError(f"This tokenizer has no tiktoken form: {cause}. Encode with the tokenizer itself.")


def _is_other_text(token: bytes, spelling: str) -> bool:
    """Whether `spelling` stands for whole characters other than its own, as "Ġa" does for " a"."""
    text = token.decode(errors="ignore")
    return text != spelling and text.encode() == token


def _check_model(backend: Tokenizer, vocabulary: Vocabulary) -> None:
    for setting in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if getattr(backend.model, setting):
            raise _no_form(f"its model has {setting} set")
    checked_ranks(vocabulary.ranks, vocabulary.name)
    ids = backend.get_vocab(with_added_tokens=False)
    merges = [(ids[left], ids[right], ids[left + right]) for left, right in _merges(backend)]
    needed = derive_merges(vocabulary.ranks).tolist()
    all_reachable = len(needed) == sum(len(token) > 1 for token in vocabulary.ranks)
    if not (
        all(first[2] <= second[2] for first, second in pairwise(merges))
        and set(merges).issuperset(map(tuple, needed))
        and (all_reachable or backend.model.ignore_merges)
    ):
        raise _no_form("tiktoken merges in the order of the ids, and its merges differ from that order")


def _matching_differences(added: Mapping[str, AddedToken], nfc: bool) -> Iterator[str]:
    """Why tiktoken would find `added` elsewhere in some text.

    tiktoken takes the leftmost name exactly as it is written, and any one of those that start there.
    `tokenizers` takes the longest, and looks for tokens that are not `normalized` before all others.
    """
    for name, token in added.items():
        for flag in ("lstrip", "rstrip", "single_word"):
            if getattr(token, flag):
                yield f"the added token {name!r} has {flag} set, which tiktoken has no equal of"
        if nfc and not unicodedata.is_normalized("NFC", name):
            yield f"the added token {name!r} is not in NFC, so tiktoken would miss it in normalized text"
    for shorter, longer in pairwise(sorted(added)):
        if longer.startswith(shorter):
            yield f"the added token {shorter!r} is the start of {longer!r}, and tiktoken may match either"
    early = {name for name, token in added.items() if not token.normalized}
    early_by_start = {name[:size]: name for name in early for size in range(1, len(name) + 1)}
    for name in sorted(added.keys() - early):
        for rest in (name[start:] for start in range(1, len(name))):
            inside = (rest[:size] for size in range(1, len(rest)) if rest[:size] in early)
            if other := early_by_start.get(rest) or next(inside, None):
                yield f"the added token {other!r} can start inside {name!r}, and tiktoken would not prefer it"


def _only_pattern(backend: Tokenizer) -> str | None:
    """None if the pre-tokenizer does anything but split bytes by one pattern, after any prefix space."""
    match [step for step in components.steps(backend.pre_tokenizer) if step != PREFIX_SPACE]:
        case [{"type": "ByteLevel", "use_regex": True}]:
            return GPT2_PATTERN
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ] | [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ]:
            return pattern
    return None


def _merges(backend: Tokenizer) -> list[list[str]]:
    return json.loads(backend.model.__getstate__())["merges"]
