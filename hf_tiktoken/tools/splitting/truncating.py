"""Shortening a text to a token budget."""

from typing import Literal

from hf_tiktoken.tools.splitting.boundaries import cluster_end, cluster_start
from hf_tiktoken.tools.splitting.budget import (
    SpanCounter,
    check_text,
    count_if_it_clearly_fits,
    room_for_text,
)
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike, open_for_tool

# After this many tries that were one token too long, the steps double, which keeps the time near linear.
_SINGLE_STEPS = 4


def truncate_text(
    tokenizer: TokenizerLike,
    text: str,
    max_tokens: int,
    keep: Literal["start", "end", "ends"] = "start",
    *,
    ellipsis: str = "",
    add_special_tokens: bool = True,
) -> str:
    """Shorten a text so that it encodes to at most `max_tokens` tokens.

    No cut falls inside a character, or inside what a reader sees as one, such as a flag. Text that spells a
    special token is plain text.

    Args:
        tokenizer: Anything that `load` takes, or any fast tokenizer.
        text: The text to shorten.
        max_tokens: The most tokens in the result, when it is encoded again.
        keep: The part to keep. With "ends", the start and the end share the budget equally.
        ellipsis: Put where text was removed. It counts towards the budget.
        add_special_tokens: Leave room for the tokens that the tokenizer adds to a text, such as BOS and EOS.
            With False, the budget covers the text alone.

    Returns:
        `text` itself if it fits, and otherwise the part that is kept, which may be empty.

    Raises:
        ValueError: `keep` is unknown, or the budget cannot hold the ellipsis and the added tokens.
        TypeError: `tokenizer` is no tokenizer, `text` is no string, or `max_tokens` is not whole.

    Example:
        >>> truncate_text("gpt2", "one two three four five", 2)
        'one two'
        >>> truncate_text("gpt2", "one two three four five", 3, keep="ends", ellipsis=" ...")
        'one ... five'
    """
    check_text(text)
    if keep not in ("start", "end", "ends"):
        raise ValueError(f'keep must be "start", "end" or "ends", not {keep!r}.')
    encoder = open_for_tool(tokenizer)
    budget = room_for_text(encoder, max_tokens, add_special_tokens, least=0)
    n_kept = budget - encoder.count(ellipsis)
    if n_kept < 0:
        raise ValueError(f"The ellipsis takes {budget - n_kept} tokens, more than the budget of {budget}.")
    if count_if_it_clearly_fits(encoder, text, budget):
        return text
    counter = SpanCounter(encoder, text)
    if counter.n_tokens <= budget:
        return text
    n_tries = 0
    while n_kept > 0:
        n_head = {"start": n_kept, "end": 0, "ends": (n_kept + 1) // 2}[keep]
        result = _head(text, counter, n_head) + ellipsis + _tail(text, counter, n_kept - n_head)
        # The tokens beside a cut can differ from those that were there in the whole text.
        if encoder.count(result) <= budget:
            return result
        n_tries += 1
        n_kept -= 2 ** max(n_tries - _SINGLE_STEPS, 0)
    return ellipsis


def _head(text: str, counter: SpanCounter, n_tokens: int) -> str:
    """The whole clusters within the first `n_tokens` tokens."""
    return text[: cluster_start(text, 0, counter.start_of(n_tokens))] if n_tokens else ""


def _tail(text: str, counter: SpanCounter, n_tokens: int) -> str:
    """The whole clusters within the last `n_tokens` tokens."""
    if not n_tokens:
        return ""
    position = counter.end_of(counter.n_tokens - n_tokens - 1)
    start = cluster_start(text, 0, position)
    return text[start if start == position else cluster_end(text, start, len(text)) :]
