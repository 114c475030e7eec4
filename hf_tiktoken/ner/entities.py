"""Turns character spans and word tags into a label for each token."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, Unpack

import numpy as np
from transformers import PreTrainedTokenizerFast

from hf_tiktoken.engine.tokens import as_lists
from hf_tiktoken.ner.annotations import SpanRow
from hf_tiktoken.ner.one_example import labels_from_spans, labels_from_tags
from hf_tiktoken.ner.placing import Gold, Placement, Policy, check_count, check_policy, from_spans, from_tags
from hf_tiktoken.ner.positions import axis_of, concatenated_ranges
from hf_tiktoken.ner.scheme import IGNORED, Labels, Scheme, scheme_of
from hf_tiktoken.ner.tokenizing import AlignedBatch, CallOptions, TokenizerCall


def encode_spans(
    tokenizer: PreTrainedTokenizerFast,
    texts: Iterable[str],
    spans: Collection[SpanRow] | None = None,
    labels: Labels | None = None,
    *,
    misaligned: Policy = "raise",
    overlapping: Literal["raise", "longest"] | None = None,
    **call_options: Unpack[CallOptions],
) -> AlignedBatch:
    """Tokenize texts, and label each token from the texts' character spans.

    Args:
        tokenizer: Any fast tokenizer.
        texts: The raw texts.
        spans: For each text, its `(start, end, type)` tuples or dicts, or None if it has no entities. Leave
            the argument out to get a batch without labels, ready for a model and `decode_spans`.
        labels: The label names in the order of their ids, such as `label_names(types)`.
        misaligned: What to do with a span that the tokens cannot hold exactly: "raise", "expand" it to the
            tokens that it touches, or "drop" it and give those tokens the label -100.
        overlapping: What to do with spans that overlap: "raise", or keep the "longest". By default they
            raise only if `misaligned` is "raise".
        **call_options: Options for the tokenizer, such as `truncation`, `padding` and `return_tensors`.

    Returns:
        The tokenizer's batch with a "labels" column. Its `adjusted` lists each span that was changed.

    Raises:
        ValueError: A span is malformed, outside its text, of an unknown type, or refused by a policy.
        TypeError: `texts` is not a list of strings, or an option is unknown.

    Example:
        >>> from hf_tiktoken import load
        >>> labels = ["O", "B-LOC", "I-LOC"]
        >>> encode_spans(load("gpt2"), ["We flew to New York"], [[(11, 19, "LOC")]], labels)["labels"]
        [[0, 0, 0, 1, 2]]
    """
    axis = axis_of(texts, "texts", words=False)
    if spans is None:
        return TokenizerCall(tokenizer, axis, call_options).batch
    scheme = scheme_of(labels)
    check_policy(misaligned)
    check_count(spans, "spans", axis)
    if overlapping not in (None, "raise", "longest"):
        raise ValueError(f'overlapping must be "raise" or "longest", not {overlapping!r}.')
    if scheme.tags_every_word:
        raise ValueError(
            'labels has no "O" for the text between spans. Pass label_names(types), or use encode_words for '
            "a plain tag on each word."
        )
    call = TokenizerCall(tokenizer, axis, call_options)
    if (row := labels_from_spans(call, spans, scheme)) is not None:
        call.add("labels", [row])
        return call.batch
    keep_longest = overlapping == "longest" if overlapping else misaligned != "raise"
    gold = from_spans(spans, axis, scheme.type_ids, keep_longest=keep_longest)
    return _label(call, slice(None), gold, scheme, misaligned)


def encode_words(
    tokenizer: PreTrainedTokenizerFast,
    words: Iterable[Sequence[str]],
    tags: Sequence[Sequence[str | int]] | None = None,
    labels: Labels | None = None,
    *,
    label_all_tokens: bool = False,
    misaligned: Policy = "raise",
    **call_options: Unpack[CallOptions],
) -> AlignedBatch:
    """Tokenize lists of words, and label each word's first token from the word's tag.

    Words are spaced as in running text, with no space between Chinese, Japanese or Thai words, unless the
    call or the tokenizer has a `word_separator` of its own.

    Args:
        tokenizer: Any fast tokenizer.
        words: The words of each example.
        tags: For each word, a name in `labels` or its index. Leave it out to get a batch without labels.
        labels: The label names in the order of their ids: entity tags, or plain ones such as parts of speech.
        label_all_tokens: Label a word's later tokens too. Otherwise they get -100.
        misaligned: As in `encode_spans`. Here only truncation and words without tokens cause a misfit.
        **call_options: Options for the tokenizer, such as `truncation`, `padding` and `word_separator`.

    Returns:
        The tokenizer's batch with a "labels" column. The spans in its `adjusted` count words.

    Raises:
        ValueError: A tag is unknown, an example has more or fewer tags than words, or an entity does not fit.
        TypeError: `words` is not a list of lists of strings, or an option is unknown.

    Example:
        >>> from hf_tiktoken import load
        >>> encode_words(load("gpt2"), [["Xerxes", "left"]], [["PROPN", "VERB"]], ["VERB", "PROPN"])["labels"]
        [[1, -100, -100, 0]]
    """
    axis = axis_of(words, "words", words=True)
    if tags is None:
        return TokenizerCall(tokenizer, axis, call_options).batch
    scheme = scheme_of(labels)
    check_policy(misaligned)
    check_count(tags, "tags", axis)
    call = TokenizerCall(tokenizer, axis, call_options)
    if (row := labels_from_tags(call, tags, scheme, label_all_tokens)) is not None:
        call.add("labels", [row])
        return call.batch
    chosen = slice(None) if label_all_tokens else call.batch.token_map.first_tokens_of_words()
    return _label(call, chosen, from_tags(tags, axis, scheme), scheme, misaligned)


def _label(
    call: TokenizerCall, chosen: np.ndarray | slice, gold: Gold, scheme: Scheme, policy: Policy
) -> AlignedBatch:
    """Adds the "labels" column, in which only the `chosen` tokens have a label."""
    batch, token_map = call.batch, call.batch.token_map
    starts = token_map.starts[chosen]
    placement = Placement(gold, token_map.axis, starts, token_map.ends[chosen])
    truncated = placement.outside(*call.kept_ranges())
    kept, firsts, adjusted = placement.settle(policy, scheme.types, truncated, keep_truncated=True)
    batch.adjusted = sorted([*adjusted, *gold.overlapped], key=lambda change: (change.example, change.span))
    stops = placement.stops
    entities = firsts[kept], stops[kept], gold.types[kept], gold.examples[kept]
    if scheme.is_plain and not token_map.axis.words:
        _check_apart(scheme, *entities)
    written = scheme.write(len(starts), *entities)
    if policy == "drop":  # "O" would teach a model that these tokens are no entity
        written[concatenated_ranges(placement.firsts[~kept], (stops - placement.firsts)[~kept])] = IGNORED

    token_labels = np.full(len(token_map.starts), IGNORED)
    token_labels[chosen] = written
    cell_labels = token_map.spread(token_labels, IGNORED)
    shape = getattr(batch["input_ids"], "shape", ())
    call.add(
        "labels",
        cell_labels.reshape(shape) if len(shape) == 2 else as_lists(cell_labels, token_map.row_starts),
    )
    return batch


def _check_apart(
    scheme: Scheme, firsts: np.ndarray, stops: np.ndarray, types: np.ndarray, examples: np.ndarray
) -> None:
    """Labels with no prefix cannot show where one entity ends and the next of its type begins."""
    merging = (firsts[1:] == stops[:-1]) & (types[1:] == types[:-1]) & (examples[1:] == examples[:-1])
    if merging.any():
        at = merging.argmax()
        raise ValueError(
            f"Example {examples[at]} has two {scheme.types[types[at]]} spans in a row, which labels without "
            "B- and I- would merge. Pass label_names(labels) in their place."
        )
