"""What the alignment functions return."""

from typing import Any, NamedTuple

from transformers import BatchEncoding

from hf_tiktoken.ner.token_map import TokenMap


class Span(NamedTuple):
    """`text[start:end]`, or `words[start:end]` for pre-split input, is an entity of type `label`."""

    start: int
    end: int
    label: str


class Adjustment(NamedTuple):
    """A span that the tokens cannot hold exactly. `result` is what the labels hold in its place."""

    example: int
    span: Span
    reason: str
    result: Span | None


class AlignedBatch(BatchEncoding):
    """A `BatchEncoding` that also lists, in `adjusted`, every span that had to be changed or dropped."""

    adjusted: list[Adjustment]
    token_map: TokenMap

    @classmethod
    def of(cls, batch: BatchEncoding, token_map: TokenMap) -> "AlignedBatch":
        aligned = cls(batch.data, batch.encodings, n_sequences=batch.n_sequences)
        aligned.adjusted, aligned.token_map = [], token_map
        return aligned

    # The base class pickles only the data and the encodings.
    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
