"""Extractive question answering: answer spans to start and end positions, and back."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from transformers import PreTrainedTokenizerFast

from hf_tiktoken._support.tokens import Span, lengths_of
from hf_tiktoken.ner.placing import Placement, Policy, check_count, check_policy, covered, from_spans
from hf_tiktoken.ner.positions import axis_of
from hf_tiktoken.ner.tokenizing import AlignedBatch, CallOptions, TokenizerCall

_ANSWER = "answer"
Answer: TypeAlias = Sequence[int] | Mapping[str, object] | None
"""`(start, end)`, SQuAD's dict, or None for no answer."""


def encode_answers(
    tokenizer: PreTrainedTokenizerFast,
    questions: Iterable[str],
    contexts: Iterable[str],
    answers: Collection[Answer] | None = None,
    *,
    misaligned: Policy = "raise",
    **call_options: Unpack[CallOptions],
) -> AlignedBatch:
    """Tokenize pairs of a question and its context, and point at the first and last token of each answer.

    With `max_length`, a long context becomes several rows that overlap by `stride` tokens. A row that does
    not hold the whole answer points at its first token, or, if that is part of the context, at the token
    after the context.

    Args:
        tokenizer: Any fast tokenizer.
        questions: The questions.
        contexts: For each question, the text that may hold its answer.
        answers: For each question, `(start, end)` in its context, SQuAD's `{"text": [...], "answer_start":
            [...]}`, or None if it has no answer. Leave the argument out to get a batch for inference.
        misaligned: As in `encode_spans`.
        **call_options: Options for the tokenizer, such as `max_length`, `stride` and `padding`.

    Returns:
        The tokenizer's batch with the columns "start_positions" and "end_positions". The end is inclusive.

    Raises:
        ValueError: An answer is malformed or does not fit, or a row without the answer holds only context.
        TypeError: The questions or contexts are not lists of strings, or an option is unknown.

    Example:
        >>> from hf_tiktoken import load
        >>> batch = encode_answers(load("gpt2"), ["Where?"], ["in New York"], [(3, 11)])
        >>> batch["start_positions"], batch["end_positions"]
        ([3], [4])
    """
    axis = axis_of(contexts, "contexts", words=False)
    asked = axis_of(questions, "questions", words=False).texts
    check_count(asked, "questions", axis)
    check_policy(misaligned)
    options = call_options
    if options.get("max_length") or options.get("truncation"):
        if options.get("truncation", True) not in (True, "only_second"):
            raise ValueError('Only contexts can be cut: leave truncation out, or pass "only_second".')
        options = {"return_overflowing_tokens": True, **options, "truncation": "only_second"}
    call = TokenizerCall(tokenizer, axis, options, asked)
    if answers is None:
        return call.batch

    check_count(answers, "answers", axis)
    spans = [_spans_of(answer, axis.texts[example], example) for example, answer in enumerate(answers)]
    gold = from_spans(spans, axis, {_ANSWER: 0})
    token_map = call.batch.token_map
    placement = Placement(gold, axis, token_map.starts, token_map.ends)

    # Examples with no answer share one extra answer, appended below, which no row holds.
    answer_of = np.full(len(axis.examples), len(gold.starts))
    answer_of[gold.examples] = np.arange(len(gold.starts))
    row_answers = answer_of[token_map.row_examples]
    firsts = np.append(placement.firsts, -1)[row_answers] - token_map.row_first_tokens
    stops = np.append(placement.stops, -1)[row_answers] - token_map.row_first_tokens
    holds = (firsts >= 0) & (stops <= token_map.row_counts)

    truncated = placement.outside(*call.kept_ranges())
    truncated |= ~np.isin(np.arange(len(gold.starts)), row_answers[holds])
    kept, _, call.batch.adjusted = placement.settle(misaligned, [_ANSWER], truncated, keep_truncated=False)
    holds &= np.append(kept, False)[row_answers]

    context_starts = token_map.row_first_cells - token_map.row_starts[:-1]
    nowhere = _places_outside_context(call, context_starts, needed=~holds)
    call.add("start_positions", np.where(holds, context_starts + firsts, nowhere).tolist())
    call.add("end_positions", np.where(holds, context_starts + stops - 1, nowhere).tolist())
    return call.batch


def _places_outside_context(
    call: TokenizerCall, context_starts: np.ndarray, needed: np.ndarray
) -> np.ndarray:
    """For each row, the place that means "no answer here". It must not be one that could be an answer."""
    token_map, lengths = call.batch.token_map, call.unpadded_lengths()
    left_padded = (call.options.get("padding_side") or call.tokenizer.padding_side) == "left"
    firsts = (lengths_of(token_map.row_starts) - lengths) * left_padded
    starts_with_context = (firsts == context_starts) & (token_map.row_counts > 0)
    no_place = needed & starts_with_context & (token_map.row_counts == lengths)
    if no_place.any():
        raise ValueError(
            f"Example {token_map.row_examples[no_place.argmax()]} has a row without the answer, but no token "
            "outside the context to point at: its question is empty and the tokenizer adds no BOS or EOS. "
            "Give it a question, or load the tokenizer with a bos_token and add_bos_token=True."
        )
    return firsts + token_map.row_counts * starts_with_context


def decode_answers(
    batch: AlignedBatch, start_positions: ArrayLike, end_positions: ArrayLike
) -> list[list[Span]]:
    """Turn predicted positions back into spans of the contexts.

    Args:
        batch: What `encode_answers` returned.
        start_positions: For each row, the index of the answer's first token, as a list, array or tensor.
        end_positions: For each row, the index of the answer's last token.

    Returns:
        For each question, the distinct spans that its rows point at, with the label "answer". A row that
        points outside its context gives none.

    Raises:
        TypeError: `batch` is not from `encode_answers`.
        ValueError: There is not one start and one end for each row.

    Example:
        >>> from hf_tiktoken import load
        >>> decode_answers(encode_answers(load("gpt2"), ["Where?"], ["in New York"]), [3], [4])
        [[Span(start=3, end=11, label='answer')]]
    """
    if not isinstance(batch, AlignedBatch):
        raise TypeError("decode_answers needs a batch from encode_answers.")
    token_map, axis = batch.token_map, batch.token_map.axis
    starts, ends = (
        np.array(positions.tolist() if hasattr(positions, "tolist") else positions)
        for positions in (start_positions, end_positions)
    )
    if not starts.shape == ends.shape == token_map.row_counts.shape:
        raise ValueError(
            f"Pass one start and one end position for each of the batch's {len(token_map.row_counts)} rows. "
            "For logits, pass logits.argmax(-1)."
        )
    context_starts = token_map.row_first_cells - token_map.row_starts[:-1]
    firsts, stops = starts.astype(np.int64) - context_starts, ends.astype(np.int64) + 1 - context_starts
    rows = np.flatnonzero((firsts >= 0) & (stops <= token_map.row_counts))
    shift = token_map.row_first_tokens[rows]
    lows, highs = covered(axis, token_map.starts, token_map.ends, firsts[rows] + shift, stops[rows] + shift)
    examples = token_map.row_examples[rows]
    found: list[list[Span]] = [[] for _ in axis.examples]
    bases = axis.bases[examples]
    for example, start, end in dict.fromkeys(
        map(tuple, np.c_[examples, lows - bases, highs - bases].tolist())
    ):
        if start < end:
            found[example].append(Span(start, end, _ANSWER))
    return found


def _spans_of(answer: Answer, context: str, example: int) -> list[tuple[int, int, str]]:
    if answer is None:
        return []
    try:
        if isinstance(answer, tuple | list) or not isinstance(answer, Mapping):  # the first test is quicker
            start, end = answer
            return [(start, end, _ANSWER)]
        quotes = cast("Sequence[str]", answer["text"])
        if not len(quotes):
            return []
        start, text = cast("Sequence[int]", answer["answer_start"])[0], quotes[0]
        found = context[start : start + len(text)]
    except (TypeError, ValueError, LookupError):
        raise ValueError(
            f"Example {example} has the answer {answer!r}. Give (start, end), "
            '{"text": [...], "answer_start": [...]} or None.'
        ) from None
    if found != text:
        raise ValueError(
            f"Example {example} has the answer {text!r}, but its context has {found!r} at {start}."
        )
    return [(start, start + len(text), _ANSWER)]
