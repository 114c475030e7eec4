"""`train_vocabulary` and `extend_vocabulary`. Training is extending a vocabulary that has only the bytes."""

import operator
import os
from collections import defaultdict
from dataclasses import replace
from itertools import count, pairwise
from typing import TYPE_CHECKING

import numpy as np

from hf_tiktoken.engine import Encoder
from hf_tiktoken.engine.training import Trainer
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike, open_for_tool
from hf_tiktoken.vocab import FAMILIES, Family, Spec
from hf_tiktoken.vocab.rank_file import checked_ranks
from hf_tiktoken.vocab.ranked import ranked_spec
from hf_tiktoken.vocab.spec import MAX_ID, MAX_TOKEN_BYTES, PADDING, AddedToken, SavedModel
from hf_tiktoken.vocabularies.merge_table import MergeTable, read_table, table_of_bytes
from hf_tiktoken.vocabularies.rebuilding import fixed_ids, new_tokenizer, renumbered, with_settings
from hf_tiktoken.vocabularies.texts import TrainingTexts, batches_of, progress_bar

if TYPE_CHECKING:
    from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer

_PAD = "<|pad|>"


def train_vocabulary(
    texts: TrainingTexts,
    vocab_size: int = 32768,
    like: TokenizerLike = "cl100k_base",
    *,
    progress: bool | None = None,
) -> "TiktokenTokenizer":
    """Learn a new tiktoken vocabulary: the 256 bytes, then the merged tokens, then the special ones.

    Each merge joins the commonest pair of neighbouring tokens. Of equally common pairs, it is the one with
    the lowest left id, and then the lowest right id.

    Args:
        texts: Any iterable of texts, which is read once. A `Path` among them, or one path alone, stands for
            the documents of a file, folder or glob, as `hf-tiktoken encode` reads them.
        vocab_size: The `len` of the result, bytes and special tokens included.
        like: The tokenizer whose pattern, normalizer, added tokens and settings it gets. If that pads with
            EOS or an unused id, the result pads with a new last token, `<|pad|>`.
        progress: Show a progress bar. By default long work shows one in a terminal or notebook.

    Returns:
        A tokenizer. Its `save_rank_file` writes a file from which tiktoken gives the same ids.

    Raises:
        ValueError: The texts are empty or cannot supply that many tokens, or `like` is no byte-level BPE.

    Example:
        >>> tok = train_vocabulary(["low lower lowest"], vocab_size=261, like="gpt2")
        >>> tok.tokenize("slow lowest")
        ['s', 'low', 'Ġlow', 'e', 's', 't']
    """
    family = FAMILIES.get(like.lower()) if isinstance(like, str) and not os.path.exists(like) else None
    spec = _without_ranks(family) if family else with_settings(open_for_tool(like).spec, like)
    if isinstance(spec.model, SavedModel):
        read_table(spec)  # which refuses other kinds
    table, spec = table_of_bytes(), _with_own_padding(spec)
    bytes_ = {
        token.id: table.byte_ids[token.content]
        for token in spec.added_tokens
        if token.content in table.byte_ids
    }
    others = [token.id for token in spec.added_tokens if token.id not in bytes_]
    if not fixed_ids(spec) <= {*bytes_, *others}:
        raise ValueError(
            f"{spec.name} puts an ordinary token around each text. Make it a special token first."
        )
    n_others = len(table.names) + len(others)
    n_tokens = _checked("vocab_size", vocab_size, n_others + 1, MAX_ID) - n_others
    spec = renumbered(spec, bytes_ | dict(zip(others, count(vocab_size - len(others)))))
    encoder = Encoder(replace(spec, model=table.as_model()))
    trained = _learn(table, encoder, texts, n_tokens, progress)
    if len(trained.merges) < n_tokens:
        raise _too_little_text("vocab_size", vocab_size, n_others + len(trained.merges))
    return new_tokenizer(spec, trained, encoder, "trained")


def extend_vocabulary(
    tok: TokenizerLike, texts: TrainingTexts, n_tokens: int = 3000, *, progress: bool | None = None
) -> "TiktokenTokenizer":
    """Add the merges that shorten `texts` most, after the old ones. No text gets longer.

    Args:
        tok: A byte-level BPE tokenizer, or anything that `load` takes. It is not changed.
        texts: As for `train_vocabulary`.
        n_tokens: How many tokens to add. Their ids follow the last old one.
        progress: As for `train_vocabulary`.

    Returns:
        A new tokenizer with every old id, role and setting. `adapt_embeddings` makes a model follow.

    Raises:
        ValueError: The texts are empty or cannot supply that many tokens, or `tok` is no byte-level BPE.

    Example:
        >>> tok = extend_vocabulary("gpt2", ["tokenizers"], n_tokens=1)
        >>> tok.encode("tokenizers")
        [50257]
    """
    encoder = open_for_tool(tok)
    spec = with_settings(encoder.spec, tok)
    table = read_table(spec)
    _checked("n_tokens", n_tokens, 1, MAX_ID - len(table.names))
    extended = _learn(table, encoder, texts, n_tokens, progress)
    if (n_learned := len(extended.names) - len(table.names)) < n_tokens:
        raise _too_little_text("n_tokens", n_tokens, n_learned)
    return new_tokenizer(spec, extended, encoder, "extended")


def _without_ranks(family: Family) -> Spec:
    """A family's Spec, but with only the bytes, so that its rank file need not be downloaded."""
    first = max(family.special_tokens.values()) + 1
    ranks = checked_ranks({bytes([byte]): first + byte for byte in range(256)}, family.name)
    return ranked_spec(family.name, ranks, family)


def _with_own_padding(spec: Spec) -> Spec:
    """A new vocabulary has no unused id to pad with, and collators hide an EOS that also pads."""
    added = [token for token in spec.added_tokens if token.content != PADDING.format(token.id)]
    names = {token.content for token in added}
    made_up = {token.content for token in spec.added_tokens} - names
    roles = {role: _PAD if name in made_up else name for role, name in spec.roles.items()}
    if "eos_token" in roles and roles.get("pad_token") == roles["eos_token"]:
        roles["pad_token"] = _PAD
    if _PAD in roles.values() and _PAD not in names:
        added.append(AddedToken(_PAD, max(token.id for token in spec.added_tokens) + 1))
    return replace(spec, added_tokens=tuple(added), roles=roles, saved_call={})


def _checked(name: str, number: int, least: int, most: int) -> int:
    if not least <= operator.index(number) <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,} for this tokenizer, not {number:,}.")
    return number


def _too_little_text(name: str, wanted: int, most: int) -> ValueError:
    return ValueError(
        f"The texts cannot supply {name}={wanted:,}: at {most:,} there is nothing left to merge. Give more "
        "text, or ask for fewer tokens."
    )


def _learn(
    table: MergeTable, encoder: Encoder, texts: TrainingTexts, n_tokens: int, progress: bool | None
) -> MergeTable:
    """`table`, which is the model of `encoder`, with up to `n_tokens` more."""
    trainer = Trainer()
    for batch in batches_of(texts, encoder, progress):
        trainer.count(encoder.encode(batch))
    new_ids, tokens = range(len(table.names), len(table.names) + n_tokens), _GrowingVocabulary(table, encoder)
    with progress_bar(progress, "Merging", " tokens", n_tokens) as bar:
        pairs = []
        for pair in trainer.learn(new_ids, tokens.add):
            pairs.append(pair)
            bar.update()
    merges = np.column_stack(
        [np.array(pairs, np.int64).reshape(-1, 2), np.array(new_ids[: len(pairs)], np.int64)]
    )
    return MergeTable(tokens.names, np.concatenate([table.merges, merges]), table.settings)


class _GrowingVocabulary:
    """Spells the new tokens, and turns down those that would change what an old one means.

    tiktoken joins any two neighbours that spell a token. So a token that no merge reaches must never come to
    be two tokens' worth of bytes, or tiktoken would make it where the list of merges does not.
    """

    def __init__(self, table: MergeTable, encoder: Encoder) -> None:
        added = encoder.spec.added_tokens
        self.names, self._unknown_id = table.names.copy(), encoder.unknown_id
        self._taken = {*self.names, *(token.content for token in added)}
        self._unreached_with: defaultdict[tuple[int, int], list[list[int]]] = defaultdict(list)
        for parts in table.unreached({token.id for token in added}).values():
            self._watch(parts)

    def add(self, left: int, right: int) -> bool:
        """Returns whether the pair has become the next token."""
        name = self.names[left] + self.names[right]
        if name in self._taken or len(name) > MAX_TOKEN_BYTES or self._unknown_id in (left, right):
            return False
        if unreached := self._unreached_with.get((left, right)):
            joined = [_joined(parts, left, right, len(self.names)) for parts in unreached]
            if any(len(after) <= 2 < len(parts) for parts, after in zip(unreached, joined, strict=True)):
                self._taken.add(name)
                return False
            for parts, after in zip(unreached, joined, strict=True):
                parts[:] = after
                self._watch(parts)
        self.names.append(name)
        return True

    def _watch(self, parts: list[int]) -> None:
        for pair in set(pairwise(parts)):
            if all(other is not parts for other in self._unreached_with[pair]):
                self._unreached_with[pair].append(parts)


def _joined(parts: list[int], left: int, right: int, token: int) -> list[int]:
    joined: list[int] = []
    for part in parts:
        if part == right and joined[-1:] == [left]:
            joined[-1] = token
        else:
            joined.append(part)
    return joined
