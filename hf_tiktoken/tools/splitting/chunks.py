"""`split_text` and the chunks that it returns."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, overload

from hf_tiktoken.tools.splitting.boundaries import PARAGRAPH, WITHIN_PARAGRAPH, separator_levels
from hf_tiktoken.tools.splitting.budget import (
    SpanCounter,
    check_text,
    count_if_it_clearly_fits,
    room_for_text,
    whole_number,
)
from hf_tiktoken.tools.splitting.splitter import Splitter
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike, open_for_tool

_TEXT_LEVELS = (PARAGRAPH, *WITHIN_PARAGRAPH)


class Chunk(NamedTuple):
    """A part of a plain text, as `split_text` returns it.

    Attributes:
        text: The same as `document[start:end]`.
        start: The index of its first character in the document.
        end: The index after its last character.
        n_tokens: Its count when it is encoded on its own.

    Example:
        >>> split_text("gpt2", "One. Two.", max_tokens=2)[1]
        Chunk(text=' Two.', start=4, end=9, n_tokens=2)
    """

    text: str
    start: int
    end: int
    n_tokens: int

    @property
    def headings(self) -> tuple[str, ...]:
        """Always empty, so that one piece of code can handle both kinds of chunk."""
        return ()


class MarkdownChunk(NamedTuple):
    """A part of a Markdown document. It has the attributes of `Chunk`, and one more.

    Attributes:
        headings: The titles above its first text that is not itself a heading, outermost first.

    Example:
        >>> split_text("gpt2", "# Pets\\n## Cats\\nThey sleep.", format="markdown")[0].headings
        ('Pets', 'Cats')
    """

    text: str
    start: int
    end: int
    n_tokens: int
    headings: tuple[str, ...]


@overload
def split_text(
    tokenizer: TokenizerLike,
    text: str,
    max_tokens: int = ...,
    overlap: int = ...,
    *,
    separators: Sequence[str] = ...,
    format: Literal["text"] = ...,
    add_special_tokens: bool = ...,
) -> list[Chunk]: ...
@overload
def split_text(
    tokenizer: TokenizerLike,
    text: str,
    max_tokens: int = ...,
    overlap: int = ...,
    *,
    separators: Sequence[str] = ...,
    format: Literal["markdown"],
    add_special_tokens: bool = ...,
) -> list[MarkdownChunk]: ...
def split_text(
    tokenizer: TokenizerLike,
    text: str,
    max_tokens: int = 512,
    overlap: int = 0,
    *,
    separators: Sequence[str] = (),
    format: Literal["text", "markdown"] = "text",
    add_special_tokens: bool = True,
) -> list[Chunk] | list[MarkdownChunk]:
    """Cut a text into chunks that each encode, on their own, to at most `max_tokens` tokens.

    A chunk ends at the last boundary of the best kind that fits: each of `separators` in turn, then
    paragraph, line, sentence, word and character. Text that spells a special token is plain text.

    Args:
        tokenizer: Anything that `load` takes, or any fast tokenizer.
        text: The document.
        max_tokens: The most tokens in a chunk.
        overlap: The most tokens that a chunk repeats from the one before.
        separators: Literal texts to cut after by preference, best first.
        format: With "markdown", sections are the best boundaries after `separators`, a heading stays with
            its text, and a code fence or table that fits stays whole.
        add_special_tokens: Count the tokens that the tokenizer adds to a text, such as BOS and EOS, in
            `max_tokens` and in each chunk's `n_tokens`. With False, the budget covers the text alone.

    Returns:
        The chunks in order. Without overlap they join to `text` exactly. An empty text gives none.

    Raises:
        ValueError: The budget is too small for one of the text's characters, the overlap is not below the
            budget, or the format is unknown.
        TypeError: `tokenizer` is no tokenizer, `text` is no string, or a number of tokens is not whole.

    Example:
        >>> [chunk.text for chunk in split_text("gpt2", "It rained. We stayed in.", max_tokens=5)]
        ['It rained.', ' We stayed in.']
    """
    check_text(text)
    if format not in ("text", "markdown"):
        raise ValueError(f'The format must be "text" or "markdown", not {format!r}.')
    encoder = open_for_tool(tokenizer)
    budget = room_for_text(encoder, max_tokens, add_special_tokens, least=1)
    n_added = int(max_tokens) - budget
    if not 0 <= whole_number("overlap", overlap) < budget:
        raise ValueError(f"The overlap must be from 0 to {budget - 1}, below the budget, but is {overlap}.")
    preferred = separator_levels(separators)
    if format == "text":
        if n_tokens := count_if_it_clearly_fits(encoder, text, budget):
            return [Chunk(text, 0, len(text), n_tokens + n_added)]
        counter = SpanCounter(encoder, text)
        spans = Splitter(text, counter, budget, overlap, (*preferred, *_TEXT_LEVELS)).spans()
        return [Chunk(text[start:end], start, end, n_tokens + n_added) for start, end, n_tokens in spans]

    # Imported here, because loading the parser takes longer than splitting most plain texts.
    from hf_tiktoken.tools.splitting.markdown import Outline

    counter = SpanCounter(encoder, text)
    outline = Outline(text, lambda start, end: counter.count(start, end) <= budget)
    spans = Splitter(text, counter, budget, overlap, (*preferred, *outline.levels), outline).spans()
    return [
        MarkdownChunk(text[start:end], start, end, n_tokens + n_added, outline.headings_over(start, end))
        for start, end, n_tokens in spans
    ]
