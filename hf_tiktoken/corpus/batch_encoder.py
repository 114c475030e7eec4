"""The batch callable for `datasets.map` and Ray Data's `map_batches`."""

from hf_tiktoken._support.extras import require
from hf_tiktoken.corpus.batches import Batch, EncodedBatch, texts_of, with_columns
from hf_tiktoken.corpus.columns import to_columns
from hf_tiktoken.corpus.encoding import DocumentEncoder, document_markers
from hf_tiktoken.corpus.rows import pack
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike, open_for_tool


class BatchEncoder:
    """A picklable function that adds `input_ids` to a batch of texts, for `datasets` and Ray Data.

    Args:
        tokenizer: Anything that `load` takes, or any fast tokenizer. Later edits to it are not seen.
        column: The column that holds the text.
        offsets: Add `offset_mapping`, in characters.
        eos: End each document with one end-of-sequence token.
        eos_token: End each document with this special token instead of the tokenizer's own EOS.
        block_size: Pack the documents, each ended by EOS, into rows of this many tokens, and one shorter row
            for the rest of the batch. The result then has only these rows' columns, with their `length`.
        position_ids: Add `position_ids`, which start at 0 in each document and in each packed row.
        add_special_tokens: Add what the tokenizer adds, such as Llama's BOS, unless the text spells it there.
        split_special_tokens: Read a special token's name as plain text. Pass False for rendered chats.

    Raises:
        ValueError: If `block_size` is below 1 or comes with `offsets`, or the tokenizer lacks a needed EOS.
        ImportError: If pyarrow is not installed.

    Example:
        >>> BatchEncoder("gpt2", eos=True)({"text": ["Hello world"]})
        {'text': ['Hello world'], 'input_ids': [[15496, 995, 50256]]}
    """

    def __init__(
        self,
        tokenizer: TokenizerLike,
        column: str = "text",
        *,
        offsets: bool = False,
        eos: bool = False,
        eos_token: str | None = None,
        block_size: int | None = None,
        position_ids: bool = False,
        add_special_tokens: bool = True,
        split_special_tokens: bool = True,
    ) -> None:
        require("pyarrow", "arrow")
        if block_size is not None and block_size < 1:
            raise ValueError(f"block_size must be at least 1, not {block_size}.")
        if block_size and offsets:
            raise ValueError(
                "A block holds several documents, so it has no offsets. Ask for only one of the two."
            )
        encoder, eos = open_for_tool(tokenizer), eos or block_size is not None
        markers = document_markers(
            encoder, eos=eos, eos_token=eos_token, add_special_tokens=add_special_tokens
        )
        self._column, self._block_size = column, block_size
        self._encode = DocumentEncoder(encoder, markers, not split_special_tokens, offsets, position_ids)

    def __call__(self, batch: Batch) -> EncodedBatch:
        """Encode one batch.

        Args:
            batch: An Arrow table, a DataFrame, a dict of columns, or the batch that `Dataset.map` passes.

        Returns:
            The same kind of batch, with the new columns added. A dict is itself updated. For the batch of
            `Dataset.map` the result has only the new columns, as a tokenizer's has, and `map` adds the rest.

        Raises:
            TypeError: If `batch` is a single row, or is of another type.
            ValueError: If the column is missing, or one of its rows is not text.

        Example:
            >>> BatchEncoder("gpt2", block_size=3)({"text": ["Hello world", "Hello"]})
            {'input_ids': [[15496, 995, 50256], [15496, 50256]], 'length': [3, 2]}
        """
        rows = self._encode(texts_of(batch, self._column))
        if self._block_size is None:
            return with_columns(batch, to_columns(rows))
        return with_columns(batch, to_columns(pack(rows, self._block_size), lengths=True), same_rows=False)
