"""Added tokens: the passes that find them."""

import functools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.convert import probing
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.cutting import CutSearch
from hf_tiktoken.engine.kernels import structures as kernel
from hf_tiktoken.engine.kernels.structures import Trie
from hf_tiktoken.engine.passes import byte_ranges
from hf_tiktoken.engine.pipeline import Pipeline
from hf_tiktoken.engine.tables import Alphabet, ModelTables, build_pairs
from hf_tiktoken.engine.tokens import WHITE_SPACE, Allowed
from hf_tiktoken.pattern import charsets
from hf_tiktoken.vocab.spec import AddedToken
from hf_tiktoken.vocab.spelling import unspell
from hf_tiktoken.vocab.steps import misread_by_decoder

MAX_ADDED_BYTES = 2**21 - 2
_NOT_IN_UTF8 = {bytes([byte]) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))}
_PAIR_SLOTS = 2**16
Points = TypeVar("Points", int, np.ndarray)


class TokenStage:
    """Finds some added tokens in text that is written in `alphabet`."""

    def __init__(self, tokens: tuple[AddedToken, ...], alphabet: Alphabet) -> None:
        self.tokens, self._contents = tokens, [alphabet.encode(token.content) for token in tokens]
        if len(set(self._contents)) < len(tokens) or not all(self._contents):
            raise NotCovered("its normalizer makes two added tokens the same, or one of them empty")
        if sum(map(len, self._contents)) > MAX_ADDED_BYTES:
            raise NotCovered(f"its added tokens have over {MAX_ADDED_BYTES:,} bytes")
        _check_stripping(tokens)
        self.strips, has_words = any(t.lstrip or t.rstrip for t in tokens), any(t.single_word for t in tokens)
        kinds = _character_kinds(has_words, alphabet) if self.strips or has_words else np.zeros(0, np.uint8)
        self._trie, self._last_nodes = _build_trie(tokens, self._contents, kinds)

    def trie(self, allowed: Allowed, names: Sequence[str]) -> Trie | None:
        """None if it would find nothing. `names` are the tokens as they were added."""
        if allowed is None:
            return self._trie if self.tokens else None
        as_text = [t.special and name not in allowed for t, name in zip(self.tokens, names, strict=True)]
        # A token that is read as text stays in the trie, since it still hides those that it overlaps.
        ends = self._trie.tokens.copy()
        ends[self._last_nodes[np.array(as_text, bool)]] |= kernel.AS_TEXT
        return None if all(as_text) else self._trie._replace(tokens=ends)

    def narrow(self, search: CutSearch) -> None:
        """No cut may fall inside a token, or change what a token or the step after it finds beside it."""
        points, (inside, last_two, last, only, standing_alone) = search.points, self._hashed
        pairs, singles = _slot(points[:-1], points[1:]), points % _PAIR_SLOTS
        is_last = only[singles] | (
            last[singles] & np.concatenate([[True], last_two[pairs] | ~search.is_known[:-1]])
        )
        search.is_known &= ~is_last
        may_cut = ~inside[pairs] & ~standing_alone[singles[1:]]
        if self.strips:
            may_cut &= self._trie.character_kinds[points[:-1]] != kernel.SPACE_CHARACTER
        search.require(may_cut)

    @lazy
    def _hashed(self) -> np.ndarray:
        """Five sets of characters or pairs of them, by their hashes. A false hit only loses a cut."""
        sets = inside, last_two, last, only, standing_alone = np.zeros((5, _PAIR_SLOTS), bool)
        for token, content in zip(self.tokens, self._contents, strict=True):
            points = list(map(ord, content.decode()))
            pairs = list(map(_slot, points, points[1:]))
            inside[pairs] = last_two[pairs[-1:]] = (last if pairs else only)[points[-1] % _PAIR_SLOTS] = True
            standing_alone[points[0] % _PAIR_SLOTS] |= token.single_word
        return sets


def _slot(before: Points, after: Points) -> Points:
    return (before * 251 + after) % _PAIR_SLOTS


# Adding a token leaves the other stage as it was, and that may hold thousands.
_stage = functools.lru_cache(maxsize=8)(TokenStage)


class AddedTokenFinder:
    """The two stages in which `tokenizers` looks for added tokens: before normalizing, and after.

    Raises NotCovered if the kernels could not be exact.
    """

    def __init__(self, tokens: Sequence[AddedToken], tables: ModelTables, pipeline: Pipeline) -> None:
        _check_ids(tokens, tables, pipeline.alphabet)
        early, late = (tuple(t for t in tokens if t.normalized == stage) for stage in (False, True))
        self._names = [[token.content for token in stage] for stage in (early, late)]
        normalize = pipeline.normalizer.normalize if pipeline.normalizer else str
        normal = tuple(token._replace(content=normalize(token.content)) for token in late)
        self.respelled_ids = [token.id for token, other in zip(late, normal, strict=True) if token != other]
        """Those of the tokens that the normalizer changes."""
        if self.respelled_ids and pipeline.alphabet is Alphabet.BYTES:
            raise NotCovered("it has an added token that its normalizer changes")
        self.stages = _stage(early, Alphabet.CHARACTERS), _stage(normal, pipeline.normal_alphabet)
        self.strips = any(stage.strips for stage in self.stages)

    def tries(self, allowed: Allowed) -> list[Trie | None]:
        return [stage.trie(allowed, names) for stage, names in zip(self.stages, self._names, strict=True)]


def _build_trie(
    tokens: Sequence[AddedToken], contents: Sequence[bytes], kinds: np.ndarray
) -> tuple[Trie, np.ndarray]:
    """The trie, and the node at which each token ends."""
    children: dict[int, int] = {}
    last_nodes = np.zeros(len(tokens), np.int64)
    for index, content in enumerate(contents):
        node = 0
        for byte in content:
            node = children.setdefault(node << 8 | byte, len(children) + 1)
        last_nodes[index] = node
    parents, labels = np.divmod(np.array(list(children), np.int64), 256)
    ends = np.full(len(children) + 1, kernel.NO_TOKEN, np.int32)
    ends[last_nodes] = [
        t.id | t.lstrip * kernel.LSTRIP | t.rstrip * kernel.RSTRIP | t.single_word * kernel.SINGLE_WORD
        for t in tokens
    ]
    openers = np.zeros((256, 256), bool)
    for first, *second in {content[:2] for content in contents}:
        openers[second or slice(None), first] = True
    edges = build_pairs(parents, labels, np.arange(len(labels)))
    onward = np.append(np.where(parents == np.arange(len(parents)), labels, 256), 256).astype(np.uint16)
    return Trie(openers.ravel(), byte_ranges(openers.max(axis=0)), edges, onward, ends, kinds), last_nodes


@functools.cache
def _character_kinds(with_words: bool, alphabet: Alphabet) -> np.ndarray:
    """Which code points are white space and, only if asked since it is slow to find, word characters."""
    kinds = np.zeros(charsets.N_CODE_POINTS, np.uint8)
    for start, stop in probing.word_characters().reshape(-1, 2) if with_words else ():
        kinds[start:stop] = kernel.WORD_CHARACTER
    kinds[[ord(space) for space in WHITE_SPACE if alphabet.holds(space)]] = kernel.SPACE_CHARACTER
    return kinds


def _check_ids(tokens: Sequence[AddedToken], tables: ModelTables, alphabet: Alphabet) -> None:
    """Spellings and decoding go by id, so an id must stand for the same text in the model as when added."""
    if any(token.id >= kernel.FIRST_STAND_IN for token in tokens):
        raise NotCovered(f"it has an id of {kernel.FIRST_STAND_IN:,} or more")
    assigned, content, starts = tables.assigned.data, tables.content.data, tables.model.starts.data
    for name, id_, *_ in tokens:
        if id_ >= len(assigned) or not assigned[id_]:
            continue
        in_model = bytes(content[starts[id_] : starts[id_ + 1]])
        if in_model == alphabet.encode(name):
            continue
        if not (alphabet is Alphabet.BYTES and misread_by_decoder(name) and in_model == unspell(name)):
            raise NotCovered(f"the added token {name!r} has the id of another token")
        if in_model not in _NOT_IN_UTF8 and id_ in tables.reachable:
            raise NotCovered(f"the added token {name!r} has the id of other bytes in the model")


def _check_stripping(tokens: Sequence[AddedToken]) -> None:
    """`tokenizers` can give the same white space to two tokens, which the kernels cannot express."""
    spaced = [token for token in tokens if token.content[0] in WHITE_SPACE]
    if any(t.lstrip and not t.content.strip(WHITE_SPACE) for t in spaced) or (
        spaced and any(token.rstrip for token in tokens)
    ):
        raise NotCovered(
            "its added tokens strip white space beside ones that start with it, as given or normalized"
        )
