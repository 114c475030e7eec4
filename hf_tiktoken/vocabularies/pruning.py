"""`prune_vocabulary`: removes leaves, which are the tokens that no other token is made from."""

import heapq
import operator
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.corpus.chats.sources import template_sources
from hf_tiktoken.engine import Encoder
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike, open_for_tool
from hf_tiktoken.vocab.spec import UNASSIGNED, Spec
from hf_tiktoken.vocabularies.merge_table import GAP, MergeTable, read_table
from hf_tiktoken.vocabularies.rebuilding import fixed_ids, new_tokenizer, renumbered, with_settings
from hf_tiktoken.vocabularies.texts import TrainingTexts, batches_of

if TYPE_CHECKING:
    from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer

# A template may reject a role, or write a default system prompt only where there is none.
_CHAT_ROLES = (
    ("user",),
    ("user", "assistant"),
    ("system", "user", "assistant", "user"),
    ("user", "assistant", "tool"),
)
# Some templates write today's date, and the result must not depend on the day.
_NO_DATE = "{% macro strftime_now(format) %}1{% endmacro +%}"


def prune_vocabulary(
    tok: TokenizerLike, texts: TrainingTexts, vocab_size: int | None = None, *, progress: bool | None = None
) -> "TiktokenTokenizer":
    """Keep the bytes, the added tokens and the tokens of `texts`, with every token on the way to those.

    The texts then split exactly as before. So do the words that a chat template puts around messages, such
    as `assistant`. Any other text still round-trips, in more tokens.

    Args:
        tok: A byte-level BPE tokenizer, or anything that `load` takes. It is not changed.
        texts: As for `train_vocabulary`.
        vocab_size: The `len` of the result. Tokens that no other is made from go one at a time: first the
            one that lengthens the texts least, and of equals the highest id. None keeps what the texts need.
        progress: As for `train_vocabulary`.

    Returns:
        A new tokenizer whose ids keep their order but have no gaps. `id_map` gives the new id of each old
        one, and `adapt_embeddings` makes a model follow.

    Raises:
        ValueError: The texts are empty, `vocab_size` is out of reach, or `tok` is no byte-level BPE.

    Example:
        >>> tok = prune_vocabulary("gpt2", ["the theory"])
        >>> len(tok), tok.tokenize("the theory")
        (264, ['the', 'Ġtheory'])
    """
    encoder = open_for_tool(tok)
    spec = with_settings(encoder.spec, tok)
    table = read_table(spec)
    names = {table.settings.get("unk_token"), *spec.roles.values()} - {t.content for t in spec.added_tokens}
    named = table.ids_of(list(filter(None, names)))
    framing = encoder.encode(list(_bare_chats(spec))).ids.tolist()
    tree = _MergeTree(table, {*fixed_ids(spec), *table.byte_ids.values(), *named.values()}, framing)
    if vocab_size is not None:
        tree.check_size(vocab_size)
    kept = tree.pruned(_count_uses(encoder, texts, len(table.names), progress), vocab_size)
    old_ids, new_ids = np.flatnonzero(kept).tolist(), kept.cumsum() - 1
    rows = np.sort(tree.last_merges[kept & (tree.last_merges >= 0)])
    pruned = MergeTable([table.names[id_] for id_ in old_ids], new_ids[table.merges[rows]], table.settings)
    spec = renumbered(spec, {id_: new_ids.item(id_) for id_ in fixed_ids(spec)})
    return new_tokenizer(spec, pruned, encoder, "pruned")


def _bare_chats(spec: Spec) -> Iterator[str]:
    """Chats of one-letter messages. A model needs their framing as it learned it, and few corpora hold it."""
    for source in template_sources(None, spec).values():
        from transformers.utils.chat_template_utils import render_jinja_template

        for roles in _CHAT_ROLES:
            chat = [{"role": role, "content": "x"} for role in roles]
            options = {**spec.roles, "add_generation_prompt": roles[-1] != "assistant"}
            with suppress(Exception):  # a template is a program, and may raise anything
                rendered = render_jinja_template([chat], chat_template=_NO_DATE + source, **options)  # type: ignore[arg-type]
                yield rendered[0][0]


def _count_uses(encoder: Encoder, texts: TrainingTexts, n_ids: int, progress: bool | None) -> np.ndarray:
    """A text that holds a special token also counts as it splits when that is read as plain text."""
    uses, is_special = np.zeros(n_ids, np.int64), np.zeros(n_ids, bool)
    is_special[[token.id for token in encoder.spec.added_tokens if token.special]] = True
    for batch in batches_of(texts, encoder, progress):
        tokens = encoder.encode(batch)
        counts = np.bincount(tokens.ids, minlength=n_ids)
        if counts[is_special].any():
            counts = np.maximum(counts, np.bincount(encoder.encode_plain(batch).ids, minlength=n_ids))
        uses += counts
    return uses


class _MergeTree:
    """What tokens are made from. That is worked out only for those that may stay, which are often few."""

    def __init__(self, table: MergeTable, fixed: Collection[int], framing: Collection[int]) -> None:
        """The ids in `fixed` always stay, as do the text tokens in `framing`."""
        self._table, self._fixed_ids = table, fixed
        self.last_merges = np.full(len(table.names), -1)
        self._is_known = np.zeros(len(table.names), bool)
        self._unreached: dict[int, list[int]] = {}
        self._fixed = self._with_parts(np.isin(np.arange(len(table.names)), [*fixed, *framing]))

    @lazy
    def _tokens(self) -> np.ndarray:
        """All ids but the gaps."""
        filler = UNASSIGNED.partition("{")[0]
        return self._fixed | [name != GAP and not name.startswith(filler) for name in self._table.names]

    def check_size(self, size: int) -> None:
        if not self._fixed.sum() <= operator.index(size) <= self._tokens.sum():
            raise ValueError(
                f"vocab_size must be from {self._fixed.sum():,}, for the bytes, the added tokens and any "
                f"chat template's words, to {self._tokens.sum():,}, which is every token; not {size:,}."
            )

    def _parts_of(self, chosen: np.ndarray) -> np.ndarray:
        """Those of all the chosen tokens, end to end.

        A token that no merge reaches keeps what its bytes merge into. Without those, tiktoken might find a
        way to it where the list of merges has none.
        """
        unknown = np.flatnonzero(chosen & ~self._is_known)
        self.last_merges[unknown], unreached = self._table.origins(unknown)
        self._unreached |= {id_: parts for id_, parts in unreached.items() if id_ not in self._fixed_ids}
        self._is_known |= chosen
        sides = self._table.merges[self.last_merges[chosen & (self.last_merges >= 0)], :2]
        others = chain.from_iterable(parts for id_, parts in self._unreached.items() if chosen[id_])
        return np.concatenate([sides.ravel(), np.fromiter(others, np.int64)])

    def _with_parts(self, chosen: np.ndarray) -> np.ndarray:
        """The chosen tokens and every token on the way to them."""
        while not chosen[parts := self._parts_of(chosen)].all():
            chosen[parts] = True
        return chosen

    def pruned(self, uses: np.ndarray, size: int | None) -> np.ndarray:
        """Whether each id stays."""
        needed = self._with_parts(self._fixed | (uses > 0))
        if size is None:
            return needed
        kept = needed if size <= needed.sum() else self._tokens.copy()
        n_users = np.bincount(self._parts_of(kept), minlength=len(kept)) + self._fixed
        leaves = np.flatnonzero(kept & (n_users == 0)).tolist()
        users, counts, is_merged = n_users.tolist(), uses.tolist(), (self.last_merges >= 0).tolist()
        lefts, rights = np.concatenate([self._table.merges, [[0, 0, 0]]])[self.last_merges, :2].T.tolist()

        def parts(id_: int) -> Collection[int]:
            return (lefts[id_], rights[id_]) if is_merged[id_] else self._unreached.get(id_, ())

        def entry(id_: int) -> int:
            """The tokens that the texts would gain without it, and then its id, counted down."""
            return counts[id_] * (len(parts(id_)) - 1) * len(kept) + len(kept) - 1 - id_

        heap = sorted(map(entry, leaves))
        for _ in range(kept.sum() - size):
            id_ = len(kept) - 1 - heapq.heappop(heap) % len(kept)
            kept[id_] = False
            for part in parts(id_):
                counts[part] += counts[id_]
                users[part] -= 1
                if not users[part]:
                    heapq.heappush(heap, entry(part))
        return kept
