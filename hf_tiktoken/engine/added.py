"""Added tokens: the tries that find them, and the white space that some of them take in."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.kernels import structures as kernel
from hf_tiktoken.engine.kernels.structures import AddedTokenRules, Trie
from hf_tiktoken.engine.tables import ModelTables, build_pairs
from hf_tiktoken.engine.tokens import WHITE_SPACE
from hf_tiktoken.pattern import charsets
from hf_tiktoken.pattern.syntax import Atom
from hf_tiktoken.vocab.spec import AddedToken
from hf_tiktoken.vocab.spelling import unspell
from hf_tiktoken.vocab.steps import misread_by_decoder

MAX_ADDED_BYTES = 2**21 - 2
_SPACES = re.compile(f"[{WHITE_SPACE}]*")


class AddedTokenFinder:
    """Prepares the kernels' rules for finding added tokens. Raises NotCovered if they could not be exact.

    As in `tokenizers`, there are two stages: first the tokens with `normalized=False`, and then the others.
    """

    def __init__(self, tokens: Sequence[AddedToken], tables: ModelTables, nfc: bool) -> None:
        self._stages = [
            tuple(token for token in tokens if token.normalized == stage) for stage in (False, True)
        ]
        _check_ids(tokens, tables)
        for stage in self._stages:
            _check_stripping(stage)
        if nfc and not all(unicodedata.is_normalized("NFC", token.content) for token in self._stages[1]):
            raise NotCovered("it has an added token that NFC changes")
        self._tries = list(map(_build_trie, self._stages))
        self.strips = any(token.lstrip or token.rstrip for token in tokens)
        self._kinds = np.zeros(0, np.uint8)
        if self.strips or any(token.single_word for token in tokens):
            self._kinds = _character_kinds(any(token.single_word for token in tokens))

    def rules(self, allowed: frozenset[str] | None) -> AddedTokenRules:
        """Only the special tokens in `allowed` are matched; None allows them all."""
        tries = []
        for stage, (trie, last_nodes) in zip(self._stages, self._tries, strict=True):
            # A token that is read as text stays in the trie, since it still hides those that it overlaps.
            as_text = [allowed is not None and t.special and t.content not in allowed for t in stage]
            tokens = trie.tokens.copy()
            tokens[last_nodes[np.array(as_text, bool)]] |= kernel.AS_TEXT
            tries.append(trie._replace(tokens=tokens[:1] if all(as_text) else tokens))
        return AddedTokenRules(tries[0], tries[1], self._kinds)


# Adding a token leaves the other stage as it was, and that may hold thousands.
@functools.lru_cache(maxsize=8)
def _build_trie(tokens: tuple[AddedToken, ...]) -> tuple[Trie, np.ndarray]:
    """The trie, and the node at which each token ends."""
    children: dict[int, int] = {}
    last_nodes = np.zeros(len(tokens), np.int64)
    for index, token in enumerate(tokens):
        node = 0
        for byte in token.content.encode():
            node = children.setdefault(node << 8 | byte, len(children) + 1)
        last_nodes[index] = node
    parents, labels = np.divmod(np.array(list(children), np.int64), 256)
    ends = np.full(len(children) + 1, kernel.NO_TOKEN, np.int32)
    ends[last_nodes] = [
        t.id | t.lstrip * kernel.LSTRIP | t.rstrip * kernel.RSTRIP | t.single_word * kernel.SINGLE_WORD
        for t in tokens
    ]
    first_bytes, openers = labels[parents == 0], np.zeros((256, 256), bool)
    for first, *second in {token.content.encode()[:2] for token in tokens}:
        openers[second or slice(None), first] = True
    lowest, highest = int(first_bytes.min(initial=0xFF)), int(first_bytes.max(initial=0))
    return Trie(
        openers.ravel(), lowest, highest, build_pairs(parents, labels, np.arange(len(labels))), ends
    ), last_nodes


@functools.cache
def _character_kinds(with_words: bool) -> np.ndarray:
    """Which code points are white space and, only if asked since it is slow to find, word characters."""
    kinds = np.zeros(charsets.N_CODE_POINTS, np.uint8)
    # `tokenizers` tests single_word with the regex library that tiktoken also uses.
    for start, stop in charsets.as_tiktoken_reads(Atom(r"\w")).reshape(-1, 2) if with_words else ():
        kinds[start:stop] = kernel.WORD_CHARACTER
    kinds[charsets.code_points(WHITE_SPACE)] = kernel.SPACE_CHARACTER
    return kinds


def _check_ids(tokens: Sequence[AddedToken], tables: ModelTables) -> None:
    """Offsets and decoding go by id, so an id must stand for the same bytes in the model as when added."""
    if sum(len(token.content.encode()) for token in tokens) > MAX_ADDED_BYTES:
        raise NotCovered(f"its added tokens have over {MAX_ADDED_BYTES:,} bytes")
    for content, id_, *_ in tokens:
        if id_ >= kernel.MISSING_BYTE:
            raise NotCovered(f"it has an id of {kernel.MISSING_BYTE:,} or more")
        if id_ < len(tables.assigned) and tables.assigned[id_]:
            in_model = tables.content[tables.starts[id_] : tables.starts[id_ + 1]].tobytes()
            if in_model != content.encode() and (not misread_by_decoder(content) or id_ in tables.reachable):
                raise NotCovered(f"the added token {content!r} has the id of other bytes in the model")
            if in_model not in (content.encode(), unspell(content)):
                raise NotCovered(f"the added token {content!r} has the id of another token")


def _check_stripping(tokens: Sequence[AddedToken]) -> None:
    """`tokenizers` can give the same white space to two tokens, which the kernels cannot express."""
    spaced = [token for token in tokens if token.content[0] in WHITE_SPACE]
    if any(t.lstrip and not t.content.strip(WHITE_SPACE) for t in spaced) or (
        spaced and any(token.rstrip for token in tokens)
    ):
        raise NotCovered("it has added tokens that strip white space beside ones that start with it")


def stripped_spellings(text: str, tokens: Sequence[tuple[int, int, str]]) -> Iterator[str]:
    """What each token with lstrip or rstrip matched in `text`, together with the white space it took in.

    A token is given as its start, its STRIPS flags and its content. The start is counted as if the white
    space that earlier tokens took in were not in the text.
    """
    shift = 0
    for start, flags, content in tokens:
        start += shift
        end = (text.index(content, start) if flags & kernel.STRIPS_LEFT else start) + len(content)
        if flags & kernel.STRIPS_RIGHT:
            end = _SPACES.match(text, end).end()  # type: ignore[union-attr]
        shift += end - start - len(content)
        yield text[start:end]
