"""The columns of a call's rows. Lists, tensors and row objects all read from here."""

from operator import attrgetter

import numpy as np
from numpy.typing import DTypeLike

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken._support.tokens import lengths_of, trimmed_offsets
from hf_tiktoken.engine.encoder import Encoder
from hf_tiktoken.engine.tokens import Allowed, Tokens
from hf_tiktoken.transformers.batch.arrangements import Arrangement, RowFormat, arrange
from hf_tiktoken.transformers.batch.inputs import PLAIN_TEXTS, Grouping
from hf_tiktoken.transformers.batch.rows import Cells

_ID, _TOKEN = attrgetter("id"), attrgetter("token")
_BY_SEQUENCE = {
    "attention_mask": np.array([1, 1, 0, 1]),
    "special_tokens_mask": np.array([0, 0, 1, 1]),
    "sequence_ids": np.array([0, 1, -1, -1]),
}


class Layout(Cells):
    """The rows that result from putting the tokens of a call's texts into a format."""

    def __init__(self, text_tokens: Tokens, row_format: RowFormat, grouping: Grouping = PLAIN_TEXTS) -> None:
        self.text_tokens, self.row_format, self._grouping = text_tokens, row_format, grouping

    @lazy
    def _arrangement(self) -> Arrangement:
        text_tokens, (is_pair, word_starts, _) = self.text_tokens, self._grouping
        starts = text_tokens.row_starts if word_starts is None else text_tokens.row_starts[word_starts]
        return arrange(starts, is_pair, self.row_format)

    @lazy
    def row_starts(self) -> np.ndarray:
        """Raises ValueError if the rows cannot be cut as asked."""
        return self._arrangement.row_starts

    def __reduce__(self) -> tuple[object, ...]:
        return Layout, (self.text_tokens, self.row_format, self._grouping)

    @lazy
    def samples(self) -> np.ndarray:
        """The example that each row comes from."""
        return self._arrangement.samples

    def constant(self, key: str) -> int | None:
        """The value of every cell in the output of this name, if that is known without laying rows out."""
        if self.row_format.padding:
            return None
        if key == "token_type_ids" and self._grouping.is_pair is None:
            return None if any(slot.type_id for slot in self.row_format.template.single) else 0
        return 1 if key == "attention_mask" else None

    def n_sequences(self, row: int) -> int:
        is_pair = self._grouping.is_pair
        return 1 if is_pair is None else 1 + int(is_pair[self.samples[row]])

    def overflowing(self, row: int) -> tuple[Cells, range]:
        sample = self.samples[row]
        if self.row_format.truncation is None or (row and self.samples[row - 1] == sample):
            return self, range(0)
        first, stop = self._with_overflow.samples.searchsorted([sample, sample + 1])
        return self._with_overflow, range(first + 1, stop)

    @lazy
    def _with_overflow(self) -> "Layout":
        return Layout(self.text_tokens, self.row_format._replace(overflow=True), self._grouping)

    def column(self, name: str, dtype: DTypeLike | None = None) -> np.ndarray:
        arrangement = self._arrangement
        if name == "ids":
            return arrangement.gather(self.text_tokens.ids, _ID, dtype)
        if name == "tokens":
            return arrangement.gather(self.text_tokens.spellings, _TOKEN)
        if name == "word_ids":
            return arrangement.gather(self._word_ids(), lambda _: -1, dtype)
        if name == "offsets":
            return self._offsets() if dtype is None else self._offsets().astype(dtype)
        if name == "type_ids":
            return arrangement.type_ids(dtype or np.int64)
        return arrangement.by_sequence(_BY_SEQUENCE[name], dtype or np.int8)

    def _word_ids(self) -> np.ndarray:
        """Pre-split words are encoded as texts of their own, so a token's word is then its text."""
        word_starts = self._grouping.word_starts
        if word_starts is None:
            return self.text_tokens.word_ids
        numbers = np.arange(word_starts[-1], dtype=np.int32)
        if len(word_starts) > 2:
            numbers -= word_starts[:-1].astype(np.int32).repeat(lengths_of(word_starts))
        return numbers.repeat(lengths_of(self.text_tokens.row_starts))

    def _offsets(self) -> np.ndarray:
        offsets = self._arrangement.gather(self.text_tokens.offsets, lambda _: 0)
        if self.row_format.template.trim_offsets:
            margins = self._arrangement.gather(self.text_tokens.margins, lambda _: 0)
            keep_prefix_space = self.row_format.template.keep_prefix_space
            offsets = trimmed_offsets(offsets, margins, self._arrangement.run_starts(), keep_prefix_space)
        if separator := self._grouping.separator:
            offsets = np.maximum(offsets - np.int32(len(separator)) * (self.word_ids > 0)[:, None], 0)
        return offsets


class DeferredLayout(Layout):
    """For short texts whose call needed only their ids. If more is ever read, they are encoded again."""

    _grouping = PLAIN_TEXTS

    def __init__(self, encoder: Encoder, texts: list[str], allowed: Allowed, row_format: RowFormat) -> None:
        self._encoder, self._texts, self._allowed, self.row_format = encoder, texts, allowed, row_format

    text_tokens = lazy(lambda self: self._encoder.encode(self._texts, self._allowed))
