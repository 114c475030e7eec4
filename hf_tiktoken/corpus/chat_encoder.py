"""The batch callable for chats, and the collator for its rows."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hf_tiktoken._support.extras import require
from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.corpus.batches import Batch, Column, EncodedBatch, column_names, column_of, with_columns
from hf_tiktoken.corpus.chats.labelling import ChatLabeller, TrainOn
from hf_tiktoken.corpus.chats.layouts import KEYS, Fields, checked_options, read_chat
from hf_tiktoken.corpus.chats.lengths import LengthRule, Losses, TooLong, has_labels
from hf_tiktoken.corpus.chats.records import plain, plain_values
from hf_tiktoken.corpus.chats.sources import template_sources
from hf_tiktoken.corpus.columns import IDS, to_columns
from hf_tiktoken.corpus.rows import LABELS, NOT_LEARNED, POSITIONS
from hf_tiktoken.engine import Encoder
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike, open_for_tool

if TYPE_CHECKING:
    import torch


class ChatEncoder:
    """A picklable function that gives `input_ids` and `labels` for a batch of chats, for `datasets` and Ray.

    The ids are those of `apply_chat_template`, but control tokens that a message spells stay text. The labels
    are what the model would have to generate, and -100 elsewhere.

    Args:
        tokenizer: Anything that `load` takes, or any fast tokenizer, with a chat template. Later edits to it
            are not seen.
        max_length: The most tokens in a row. By default there is no limit.
        pack: Fill each row with whole chats, and add `position_ids` and `seq_lengths`.
        train_on: "assistant" for every reply, "last" for the last one, or "all" for every token.
        too_long: What to do with a chat over `max_length`: "raise", "drop" or "truncate".
        column: The column that holds the messages. By default the layout is recognised by its columns.
        chat_template_kwargs: Variables for the template, such as `enable_thinking`.

    Attributes:
        losses: How many chats this object has dropped as `too_long` or with `nothing_to_learn`, and how many
            it has `truncated`. Workers count on their own copies, so each such batch also gives a warning.

    Raises:
        ValueError: If the tokenizer has no chat template, or its replies cannot be found for sure.
        ImportError: If pyarrow is not installed.

    Example:
        >>> from hf_tiktoken import load
        >>> tok = load("gpt2")
        >>> tok.chat_template = (
        ...     "{% for m in messages %}{{ m.role }}: {{ m.content + eos_token }}{% endfor %}"
        ...     "{% if add_generation_prompt %}assistant:{% endif %}"
        ... )
        >>> ChatEncoder(tok)({"prompt": ["Hi"], "completion": ["Hello"]})["labels"]
        [[-100, -100, -100, -100, -100, -100, -100, 18435, 50256]]
    """

    def __init__(
        self,
        tokenizer: TokenizerLike,
        max_length: int | None = None,
        pack: bool = False,
        train_on: TrainOn = "assistant",
        *,
        too_long: TooLong = "raise",
        column: str | None = None,
        chat_template_kwargs: Mapping[str, object] | None = None,
    ) -> None:
        require("pyarrow", "arrow")
        rule, options = (
            LengthRule(max_length, too_long, pack),
            checked_options(plain(chat_template_kwargs or {})),
        )
        encoder = open_for_tool(tokenizer)
        self.__setstate__(
            (encoder, template_sources(tokenizer, encoder.spec), train_on, options, rule, column)
        )

    def __setstate__(
        self, state: tuple[Encoder, dict[str, str], TrainOn, Fields, LengthRule, str | None]
    ) -> None:
        encoder, sources, train_on, options, self._rule, self._column = self._state = state
        self._labeller = ChatLabeller(encoder, sources, train_on, options, _warn)
        self.losses = Losses()

    def __reduce__(self) -> tuple[Callable[..., object], tuple[type], object]:
        """Only the settings, so that `datasets` finds its cache whatever this object has seen."""
        return object.__new__, (type(self),), self._state

    def __call__(self, batch: Batch) -> EncodedBatch:
        """Encode one batch.

        Args:
            batch: An Arrow table, a DataFrame, a dict of columns, or the batch that `Dataset.map` passes.

        Returns:
            The same kind of batch with the new columns, as from `BatchEncoder`. With `pack`, or a `too_long`
            other than "raise", the rows are no longer the batch's, so the result has only the new columns.

        Raises:
            TypeError: If `batch` is a single row, or is of another type.
            ValueError: If a row is not a chat, is too long, or cannot be labelled for sure. Also if it has
                nothing to learn, unless rows may be dropped.

        Example:
            >>> encode = ChatEncoder("HuggingFaceTB/SmolLM2-135M-Instruct")
            >>> sorted(encode({"prompt": ["Hi"], "completion": ["Hello"]}))
            ['completion', 'input_ids', 'labels', 'prompt']
        """
        rendered = []
        for row, record in enumerate(self._records(batch)):
            try:
                rendered.append(self._labeller.render(read_chat(record, self._column)))
            except ValueError as error:
                raise ValueError(f"Row {row} of a batch: {error}.") from None
        chats = self._labeller.encode(rendered)
        same_rows = not self._rule.pack and self._rule.too_long == "raise"
        rows, losses = self._rule.apply(chats, self._refusal)
        if same_rows and losses.nothing_to_learn:
            raise ValueError(
                f"Row {has_labels(chats, lengths_of(chats.row_starts)).argmin()} of a batch has nothing to "
                "learn: it has no reply, or only ones of weight 0. Filter such rows out first."
            )
        if any(losses):
            self.losses = self.losses.plus(losses)
            _warn(f"{' '.join(losses.sentences())} So far: {self.losses}.")
        return with_columns(batch, to_columns(rows), same_rows=same_rows)

    def _records(self, batch: Batch) -> list[Fields]:
        present = column_names(batch)
        names = [name for name in present if name in KEYS or name == self._column]
        if not names:
            raise ValueError(
                f"The batch's columns {present} are not those of a chat. Pass the one that holds the "
                "messages as column."
            )
        columns = [column_of(batch, name) for name in names]
        if any(isinstance(column, str | None) for column in columns):
            raise TypeError(_NOT_BATCHED)
        values = dict(zip(names, map(plain_values, columns), strict=True))
        for name in values.keys() & {"messages", "conversations", "prompt", self._column}:
            if values[name] and isinstance(values[name][0], dict):
                raise TypeError(_NOT_BATCHED)
        return [dict(zip(names, row, strict=True)) for row in zip(*values.values(), strict=True)]

    def _refusal(self, row: int, length: int) -> str:
        return (
            f"Row {row} of a batch has {length:,} tokens, more than max_length={self._rule.max_length}. "
            'Raise that, or pass too_long="drop" or "truncate".'
        )


_NOT_BATCHED = "ChatEncoder takes batches, with a list of messages in each row. Pass batched=True to map."


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def collate_chats(rows: Sequence[Mapping[str, Column]]) -> "dict[str, torch.Tensor | bool]":
    """The `data_collator` for `Trainer`, for the rows of `ChatEncoder` or of `encode --chat`.

    Args:
        rows: Each has `input_ids` and `labels`, and `position_ids` if it is packed.

    Returns:
        A model's inputs. Unpacked rows are padded on the right and masked, so no padding token is needed.
        Packed rows are joined into one, with no mask and no cache: only then does transformers keep each
        chat from attending to the others.

    Example:
        >>> rows = [{"input_ids": [5, 6], "labels": [-100, 6]}, {"input_ids": [7], "labels": [7]}]
        >>> collate_chats(rows)["labels"].tolist()
        [[-100, 6], [7, -100]]
    """
    torch = require("torch", "train")
    names = [name for name in (IDS, LABELS, POSITIONS) if name in rows[0]]
    columns = {
        name: [torch.as_tensor(np.asarray(row[name], np.int64).copy()) for row in rows] for name in names
    }
    if POSITIONS in columns:
        return {name: torch.cat(parts)[None] for name, parts in columns.items()} | {"use_cache": False}
    columns["attention_mask"] = list(map(torch.ones_like, columns[IDS]))
    return {
        name: torch.nn.utils.rnn.pad_sequence(parts, True, NOT_LEARNED if name == LABELS else 0)
        for name, parts in columns.items()
    }
