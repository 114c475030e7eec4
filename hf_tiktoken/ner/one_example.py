"""Labels a batch of one example with plain lists, since NumPy's cost for each call would outweigh the work.

These functions serve only an example in which everything fits. For anything else they return None, and the
general code in `entities.py` takes over. All policies and error messages are there.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import cast

from hf_tiktoken._support.tokens import Span
from hf_tiktoken.ner.annotations import SpanRow
from hf_tiktoken.ner.characters import PUNCTUATION, kind_of, without_joined_punctuation, without_space
from hf_tiktoken.ner.scheme import IGNORED, Scheme
from hf_tiktoken.ner.tokenizing import TokenizerCall

_START, _END = itemgetter(0), itemgetter(1)


def labels_from_spans(call: TokenizerCall, rows: Collection[SpanRow], scheme: Scheme) -> list[int] | None:
    """The labels of the call's only text, from its `(start, end, type)` spans in order."""
    if scheme.is_plain or not _is_one_whole_row(call):
        return None
    [text], [spans] = call.axis.texts, rows
    if type(spans) not in (list, tuple):
        return None
    if call.options.get("padding") or call.tokenizer.num_special_tokens_to_add():
        labels = [IGNORED if special else scheme.outside for special in call.batch[0].special_tokens_mask]
    else:
        labels = [scheme.outside] * len(call.batch["input_ids"][0])
    if not spans:
        return labels
    offsets = call.batch[0].offsets
    try:
        # The text's own tokens are `lowest:limit`. Around them lie BOS, EOS and padding.
        stop = labels.index(scheme.outside)
        limit = stop + labels.count(scheme.outside)
        lowest = stop
        for start, end, entity_type in cast("Sequence[Span]", spans):  # other shapes raise
            first = bisect_right(offsets, start, lowest, limit, key=_END)
            if type(start) is not int or type(end) is not int or not (stop <= first < limit and start < end):
                return None
            stop = bisect_left(offsets, end, first, limit, key=_START)
            reach, next_start = offsets[stop - 1][1], offsets[stop][0] if stop < limit else len(text)
            if text[reach:next_start].strip():  # characters that are in no token
                return None
            held = without_space(text, offsets[first][0], reach)
            if (kind_of(text[held[0]]) | kind_of(text[held[1] - 1])) & PUNCTUATION:
                held = without_joined_punctuation(text, *held, offsets[first][1], offsets[stop - 1][0])
            if held != (start, end) or not _write(labels, first, stop, scheme.ids_by_role[entity_type]):
                return None
    except (TypeError, ValueError, LookupError):
        return None
    return labels


def labels_from_tags(
    call: TokenizerCall, rows: Sequence[Sequence[str | int]], scheme: Scheme, label_all_tokens: bool
) -> list[int] | None:
    """The labels of the call's only list of words, if the tags are well-formed BIO or plain."""
    if scheme.marks_ends or not _is_one_whole_row(call):
        return None
    [words], [tags] = call.axis.examples, rows
    labels, n_words, following = [], 0, IGNORED
    try:
        for word in call.batch[0].word_ids:
            if word == n_words:
                label = scheme.ids_by_tag[tags[word]]
                if label != following and label in scheme.inner_ids:
                    return None
                labels.append(label)
                n_words, following = n_words + 1, scheme.following_ids[label]
            elif word is not None and label_all_tokens:
                labels.append(following)
            else:
                labels.append(IGNORED)
    except (TypeError, LookupError):
        return None
    return labels if n_words == len(words) == len(tags) and -1 not in labels else None


def _is_one_whole_row(call: TokenizerCall) -> bool:
    """Whether the call gave just one row, from which nothing was cut."""
    rows = call.batch["input_ids"]
    return len(rows) == 1 and len(rows[0]) < call.length_limit()


def _write(labels: list[int], first: int, stop: int, ids_by_role: list[int]) -> bool:
    """Puts an entity on `labels[first:stop]`, and says whether it has tokens and all the labels it needs."""
    inside, opening, closing, alone = ids_by_role
    run = [alone] if stop - first == 1 else [opening, *[inside] * (stop - first - 2), closing]
    labels[first:stop] = run
    return first < stop and -1 not in run
