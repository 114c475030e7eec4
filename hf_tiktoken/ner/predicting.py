"""Runs a token classification model over raw texts, and chooses each word's label from its probabilities."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

import numpy as np
from tqdm.auto import tqdm

from hf_tiktoken._support.extras import require
from hf_tiktoken._support.texts import in_batches
from hf_tiktoken._support.tokens import Span, lengths_of
from hf_tiktoken.ner.annotations import ScoredSpan
from hf_tiktoken.ner.decoding import Unit, Units, check_unit
from hf_tiktoken.ner.positions import Axis, axis_of
from hf_tiktoken.ner.scheme import CLOSES, OPENS, Labels, Scheme, scheme_of
from hf_tiktoken.ner.tokenizing import AlignedBatch, CallOptions, TokenizerCall

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerFast

LONGEST_DEFAULT_WINDOW = 512
# A processor is fastest on batches that fit its cache; an accelerator needs larger ones to stay busy.
TOKENS_IN_CPU_BATCH, TOKENS_IN_ACCELERATOR_BATCH = 1024, 16384
# Starting a run of the model costs about this share of a full batch, so no batch holds more padding.
PADDING_SHARE = 1 / 32
SECONDS_BEFORE_PROGRESS = 2
# Text is seldom wrapped at fewer characters than this, so a shorter line was ended on purpose.
NARROWEST_WRAP = 40
_LINE_BREAK = re.compile(r"\n\s*(?=(\S+))")


def predict(
    model: "PreTrainedModel",
    tokenizer: "PreTrainedTokenizerFast",
    texts: Iterable[str],
    *,
    labels: Labels | None = None,
    by: Unit = "word",
    multiline: bool = False,
    max_length: int | None = None,
    stride: int | None = None,
    batch_size: int | None = None,
    progress: bool | None = None,
) -> list[list[ScoredSpan]]:
    """Find the entities in raw texts of any length.

    Long texts are read in overlapping windows. Rows of similar length are batched together, and run on the
    model's device, without dropout or gradients.

    Args:
        model: A PyTorch token classification model.
        tokenizer: The model's tokenizer: any fast one. It needs no padding token.
        texts: The raw texts.
        labels: The label names in the order of their ids. By default, the model's `id2label`.
        by: With "word", each word gets one label, so no entity stops in mid-word, and commas at an entity's
            edges are left out. In Chinese, Japanese and Thai each token counts as a word. With "token", each
            token gets a label in any script.
        multiline: Let an entity cross any line break, as an address does. By default it crosses only one
            that looks like wrapping: not a blank line, and not the end of a short line.
        max_length: The tokens in a window. By default, as many as the model takes, up to 512.
        stride: The tokens that neighbouring windows share. By default, a quarter of a window.
        batch_size: The rows in one run of the model. By default, it depends on their length and the device.
        progress: Whether work that lasts over two seconds shows a bar. By default, in a terminal or notebook.

    Returns:
        For each text, its entities in order, each with `start`, `end`, `label` and `score`.

    Raises:
        ValueError: The labels do not suit the model, or the window does not suit the model or the stride.
        TypeError: `texts` is not a list of strings.
        ImportError: PyTorch is not installed.

    Example:
        A model whose bias makes every word an entity shows the form of the result.

        >>> from hf_tiktoken import load
        >>> from transformers import GPT2Config, GPT2ForTokenClassification
        >>> config = GPT2Config(n_embd=4, n_head=1, n_layer=1, id2label={0: "O", 1: "B-PER"})
        >>> model = GPT2ForTokenClassification(config)
        >>> model.classifier.bias.data[1] = 50
        >>> predict(model, load("gpt2"), ["Xerxes, Ann"])[0][0]
        ScoredSpan(start=0, end=6, label='PER', score=1.0)
    """
    require("torch", "train")
    check_unit(by)
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be 1 or more, not {batch_size}.")
    examples = axis_of(texts, "texts", words=False).texts
    scheme = _scheme_of_model(model, labels)
    windows = _window_options(model, tokenizer, max_length, stride)
    found: list[list[ScoredSpan]] = []
    bar = tqdm(
        total=sum(map(len, examples)),
        desc="Finding entities",
        unit="char",
        unit_scale=True,
        delay=SECONDS_BEFORE_PROGRESS,
        disable=None if progress is None else not progress,
    )
    with bar, _without_dropout(model):
        for part in in_batches(examples):
            batch = TokenizerCall(tokenizer, Axis(part, words=False), windows).batch
            token_map = batch.token_map
            probabilities = np.zeros((token_map.row_starts[-1], len(scheme.names)), np.float32)
            n_characters, n_cells, n_reported = sum(map(len, part)), 0, 0
            for cells, values in _run(model, batch, batch_size):
                if values.shape[-1] != len(scheme.names):
                    raise ValueError(
                        f"The model has {values.shape[-1]} labels, but labels has {scheme.names}."
                    )
                probabilities[cells] = values
                n_cells += len(cells)
                bar.update((done := n_characters * n_cells // len(probabilities)) - n_reported)
                n_reported = done
            units = Units(token_map, by)
            ids, scores = _choose_labels(
                probabilities[token_map.best_cells], units.bounds, units.example_starts, scheme
            )
            breaks = [] if multiline else list(_deliberate_breaks(token_map.axis))
            found += _with_scores(*units.entities(ids, scheme, breaks), scores)
    return found


def _deliberate_breaks(axis: Axis) -> Iterator[int]:
    """Where text resumes after each blank line, and after each line that had room for the next word."""
    for base, text in zip(axis.bases.tolist(), axis.texts, strict=False):
        for found in _LINE_BREAK.finditer(text.rstrip()):
            line = text[text.rfind("\n", 0, found.start()) + 1 : found.start()].rstrip()
            if found[0].count("\n") > 1 or len(line) + 1 + len(found[1]) <= NARROWEST_WRAP:
                yield base + found.end()


def _with_scores(
    rows: list[list[Span]], firsts: np.ndarray, stops: np.ndarray, scores: np.ndarray
) -> list[list[ScoredSpan]]:
    """Gives the `i`th span of all the rows the mean of `scores[firsts[i]:stops[i]]`."""
    sums = np.append(0.0, np.cumsum(scores, dtype=np.float64))
    means = iter(np.minimum((sums[stops] - sums[firsts]) / (stops - firsts), 1).tolist())
    return [[ScoredSpan(*span, next(means)) for span in row] for row in rows]


def _scheme_of_model(model: "PreTrainedModel", labels: Labels | None) -> Scheme:
    if not hasattr(model, "config"):
        raise TypeError(
            f"model is {type(model).__name__}. Pass a model, such as "
            "AutoModelForTokenClassification.from_pretrained(name), then its tokenizer, then the texts."
        )
    scheme = scheme_of(cast("Labels", model.config.id2label) if labels is None else labels)
    if labels is None and all(re.fullmatch(r"LABEL_\d+", name) for name in scheme.names):
        raise ValueError(
            'The labels of this model have no names. Pass labels=["O", "B-LOC", ...], or make the model with '
            "id2label=dict(enumerate(labels))."
        )
    return scheme


def _window_options(
    model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerFast", max_length: int | None, stride: int | None
) -> CallOptions:
    positions = getattr(model.config, "max_position_embeddings", None) or -1
    # RoBERTa and its kin number their positions from after the id of padding.
    table = getattr(
        getattr(getattr(model, "base_model", None), "embeddings", None), "position_embeddings", None
    )
    if (padding_index := getattr(table, "padding_idx", None)) is not None:
        positions -= padding_index + 1
    if max_length is None:
        max_length = min(n for n in (positions, tokenizer.model_max_length, LONGEST_DEFAULT_WINDOW) if n > 0)
    elif 0 < positions < max_length:
        raise ValueError(f"max_length={max_length} is more than the {positions} tokens that the model takes.")
    room = max_length - tokenizer.num_special_tokens_to_add()
    stride = room // 4 if stride is None else stride
    if not 0 <= stride < room:
        raise ValueError(
            f"stride={stride} must be from 0 to below the {room} tokens that max_length={max_length} leaves "
            "for text."
        )
    return {"truncation": True, "max_length": max_length, "stride": stride, "return_overflowing_tokens": True}


@contextmanager
def _without_dropout(model: "PreTrainedModel") -> Iterator[None]:
    """Evaluation mode for a while, so that a call in the middle of training leaves the model as it was."""
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True


def _run(
    model: "PreTrainedModel", batch: AlignedBatch, batch_size: int | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each run of the model, the cells that it covered and the probabilities of the labels in them."""
    import torch

    row_starts, device = batch.token_map.row_starts, model.device
    lengths = lengths_of(row_starts)
    # Rows of similar length need little padding. The longest go first, so a lack of memory shows at once.
    order = np.argsort(-lengths, kind="stable")
    order = order[batch.token_map.row_counts[order] > 0]
    budget = TOKENS_IN_CPU_BATCH if device.type == "cpu" else TOKENS_IN_ACCELERATOR_BATCH
    while len(order):
        width = lengths[order[0]]
        padding = np.cumsum(width - lengths[order[: max(budget // width, 1)]])
        rows, order = np.split(order, [batch_size or np.count_nonzero(padding <= budget * PADDING_SHARE)])
        mask = np.arange(width) < lengths[rows, None]
        inputs = {"attention_mask": mask.astype(np.int64)}
        for name in batch.keys() & {"input_ids", "token_type_ids"}:
            inputs[name] = np.zeros(mask.shape, np.int64)  # the mask hides padding, so any id will do
            inputs[name][mask] = np.concatenate([batch[name][row] for row in rows.tolist()])
        if (top := inputs["input_ids"].max()) >= (getattr(model.config, "vocab_size", None) or np.inf):
            raise ValueError(
                f"The tokenizer gave the id {top}, but the model has {model.config.vocab_size:,} tokens. "
                "Pass the tokenizer that the model was trained with."
            )
        with torch.inference_mode():
            output = model(**{name: torch.from_numpy(value).to(device) for name, value in inputs.items()})
            logits = output[0] if isinstance(output, tuple) else output.logits
            if logits.shape[:-1] != mask.shape:
                raise ValueError(
                    f"{type(model).__name__} gives no labels for tokens. Load the model with "
                    "AutoModelForTokenClassification."
                )
            values = logits.float().softmax(-1).cpu().numpy()
        yield (row_starts[rows, None] + np.arange(width))[mask], values[mask]


# What an ill-formed step, such as O then I-LOC, costs in log probability. It is not ruled out, because
# models that were trained on IOB1 tags open their entities that way.
ILL_FORMED_COST = 2.0


def _choose_labels(
    probabilities: np.ndarray, bounds: np.ndarray, example_starts: np.ndarray, scheme: Scheme
) -> tuple[np.ndarray, np.ndarray]:
    """A label id for each word, and the probability of that label's entity type.

    `probabilities` has a row for each token. Word `i` has the tokens `bounds[i]:bounds[i + 1]`, and
    example `j` the words `example_starts[j]:example_starts[j + 1]`.
    """
    firsts, types = bounds[:-1], scheme.label_types[:-1]
    if not len(firsts):
        return firsts, np.zeros(0)
    of_types = probabilities @ (types[:, None] == types).astype(np.float32)
    # Many models are trained on first tokens alone, so the first outweighs the others in choosing the type.
    # It alone says whether the word opens an entity, since the later tokens of any word only continue one.
    mean = np.add.reduceat(of_types, firsts) / lengths_of(bounds)[:, None].astype(np.float32)
    of_word_types = (of_types[firsts] + mean) / 2
    tiny = np.finfo(np.float32).tiny
    gains = np.log(probabilities[firsts] / (of_types[firsts] + tiny) * of_word_types + tiny)

    ids, costs = gains.argmax(axis=1), _step_costs(scheme)
    for example in _ill_formed(ids, example_starts, costs).tolist():
        words = slice(example_starts[example], example_starts[example + 1])
        ids[words] = _best_path(gains[words], costs)
    return ids, of_word_types[np.arange(len(ids)), ids]


def _step_costs(scheme: Scheme) -> np.ndarray:
    """`costs[a, b]` is the cost of label `b` after label `a`. The last index stands for a text's edge."""
    types, roles = scheme.label_types, scheme.label_roles
    is_open = (types >= 0) & (roles & CLOSES == 0)
    # A type that has no B label can only be opened by its I label.
    continues = np.isin(types, types[roles & OPENS != 0]) & (roles & OPENS == 0)
    joins = is_open[:, None] & continues & (types[:, None] == types)
    return ILL_FORMED_COST * (~joins & (continues | (is_open[:, None] & scheme.marks_ends)))


def _ill_formed(ids: np.ndarray, example_starts: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The examples that have a step with a cost. In the others, the likeliest labels are the best path."""
    path = np.insert(ids, example_starts, -1)
    edges = example_starts + np.arange(len(example_starts))
    return np.unique(np.searchsorted(edges, np.flatnonzero(costs[path[:-1], path[1:]]), "right") - 1)


def _best_path(gains: np.ndarray, costs: np.ndarray) -> list[int]:
    """Viterbi's algorithm: the labels with the highest sum of gains, less the costs of their steps."""
    totals, inner_costs = gains[0] - costs[-1, :-1], costs[:-1, :-1]
    came_from = []
    for gain in gains[1:]:
        candidates = totals[:, None] - inner_costs
        came_from.append(candidates.argmax(axis=0))
        totals = candidates.max(axis=0) + gain
    path = [int((totals - costs[:-1, -1]).argmax())]
    for sources in reversed(came_from):
        path.append(int(sources[path[-1]]))
    return path[::-1]
