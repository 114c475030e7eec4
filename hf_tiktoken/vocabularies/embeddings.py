"""`adapt_embeddings`: moves a model from one vocabulary to another that shares tokens with it."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hf_tiktoken.engine import Encoder, open_encoder
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike
from hf_tiktoken.vocab.spec import UNASSIGNED
from hf_tiktoken.vocabularies.merge_table import GAP, read_table

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

_ID_SUFFIXES = ("_token_id", "_token_ids", "_token_index", "lang_to_id", "task_to_id", "force_words_ids")
_BANS = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids")
"""Lists from which an entry that names a removed token can simply go."""


def id_map(old: TokenizerLike, new: TokenizerLike) -> dict[int, int]:
    """Give the new id of each token that two vocabularies share.

    Args:
        old: A byte-level BPE tokenizer, or anything that `load` takes.
        new: Another, such as the result of `prune_vocabulary`, or the folder in which that was saved.

    Returns:
        New ids by old id. A token that `new` lacks is left out.

    Raises:
        ValueError: One of them is no byte-level BPE.

    Example:
        >>> from hf_tiktoken import prune_vocabulary
        >>> id_map("gpt2", prune_vocabulary("gpt2", ["the theory"]))[50256]
        263
    """
    return _shared_ids(_names(open_encoder(old)), _names(open_encoder(new)))


def _names(encoder: Encoder) -> list[str]:
    names = read_table(encoder.spec).names
    for token in encoder.spec.added_tokens:
        names[token.id] = token.content
    return [UNASSIGNED.format(id_) if name == GAP else name for id_, name in enumerate(names)]


def _shared_ids(old_names: list[str], new_names: list[str]) -> dict[int, int]:
    new_ids = {name: id_ for id_, name in enumerate(new_names)}
    return {id_: new_ids[name] for id_, name in enumerate(old_names) if name in new_ids}


def adapt_embeddings(model: "PreTrainedModel", old: TokenizerLike, new: TokenizerLike) -> None:
    """Change a PyTorch model in place, so that it takes the ids of `new` and has a row for each.

    A token that both have keeps its rows, and a new one starts as the mean of the old tokens that spell it.
    That holds for the embeddings, the output head and its bias. The padding index and the ids in the model's
    config and generation config follow. With new tokens, the model still needs training.

    Args:
        model: A transformers model that was made for `old`.
        old: Its tokenizer, or anything that `load` takes.
        new: The result of `extend_vocabulary` or `prune_vocabulary`, or the folder in which it was saved.

    Raises:
        ValueError: The model has too few rows for `old`, its weights are quantized or not loaded, its
            config names a token that `new` lacks, it would take new tokens for timestamps, as Whisper
            would, or it counts positions from a padding id that moves, as RoBERTa does. The model is then
            unchanged.

    Example:
        >>> from transformers import GPT2Config, GPT2LMHeadModel
        >>> from hf_tiktoken import prune_vocabulary
        >>> model = GPT2LMHeadModel(GPT2Config(n_embd=8, n_layer=1, n_head=1))
        >>> adapt_embeddings(model, "gpt2", prune_vocabulary("gpt2", ["the theory"]))
        >>> model.config.vocab_size, model.config.eos_token_id
        (264, 263)
    """
    import torch

    old_encoder, new_encoder = open_encoder(old), open_encoder(new)
    old_names, new_names = _names(old_encoder), _names(new_encoder)
    new_ids, n_rows = _shared_ids(old_names, new_names), _checked_rows(model, len(old_names))
    _check_timestamps(model, new_ids, len(new_names))
    _check_positions(model, new_ids)
    settings = list(_moved_settings(model, new_ids, n_rows))
    sources = _sources(old_encoder, new_encoder, new_names, new_ids)
    with torch.no_grad():
        tensors = [_mean_rows(tensor, sources) for tensor in _tensors_by_id(model)]
        was_tied = _is_tied(model)
        model.resize_token_embeddings(len(new_names), mean_resizing=False)
        if _is_tied(model) and not was_tied:  # resizing goes by the config, which a checkpoint can overrule
            head = model.get_output_embeddings()
            head.weight = torch.nn.Parameter(head.weight.clone(), head.weight.requires_grad)
        for resized, tensor in zip(_tensors_by_id(model), tensors, strict=True):
            resized.copy_(tensor)
    for owner, name, value in settings:
        setattr(owner, name, value)


def _is_tied(model: "PreTrainedModel") -> bool:
    return getattr(model.get_output_embeddings(), "weight", None) is model.get_input_embeddings().weight


def _tensors_by_id(model: "PreTrainedModel") -> list["Tensor"]:
    """Those that have a row for each id. The last is BART's bias."""
    head, bias = model.get_output_embeddings(), getattr(model, "final_logits_bias", None)
    owners = (model.get_input_embeddings(), "weight"), (head, "weight"), (head, "bias")
    found = (getattr(owner, name, None) for owner, name in owners)
    distinct = {id(tensor): tensor for tensor in found if tensor is not None}
    return [*distinct.values(), *([] if bias is None else [bias[0]])]


def _checked_rows(model: "PreTrainedModel", n_ids: int) -> int:
    for tensor in _tensors_by_id(model):
        if tensor.is_meta or not tensor.is_floating_point():
            raise ValueError("The model's embeddings are quantized or not in memory. Load it whole first.")
        if len(tensor) < n_ids:
            raise ValueError(
                f"The model has rows for {len(tensor):,} ids, but the old tokenizer has {n_ids:,}. Give the "
                "tokenizer that the model uses now, and then the new one."
            )
    return len(_tensors_by_id(model)[0])


def _check_timestamps(model: "PreTrainedModel", new_ids: Mapping[int, int], n_ids: int) -> None:
    marker = getattr(getattr(model, "generation_config", None), "no_timestamps_token_id", -1)
    if marker in new_ids and set(range(new_ids[marker], n_ids)).difference(new_ids.values()):
        raise ValueError(
            "This model generates every id after <|notimestamps|> as a timestamp, and the new tokenizer has "
            "text there. Use prune_vocabulary or train_vocabulary, which keep the timestamps last."
        )


def _check_positions(model: "PreTrainedModel", new_ids: Mapping[int, int]) -> None:
    for name, module in model.named_modules():
        index = getattr(module, "padding_idx", None)
        is_by_position = name.endswith(("position_embeddings", "embed_positions"))
        if is_by_position and isinstance(index, int) and new_ids.get(index) != index:
            raise ValueError(
                f"This model counts positions from its padding id, {index}, and the new tokenizer gives that "
                "id to another token. Use extend_vocabulary, which keeps every id, or prune_vocabulary where "
                "the padding token comes before the merged ones."
            )


def _sources(old: Encoder, new: Encoder, new_names: list[str], new_ids: Mapping[int, int]) -> list[list[int]]:
    """For each new id, the old ids that spell it."""
    old_ids = {new_id: old_id for old_id, new_id in new_ids.items()}
    added = {token.id for token in new.spec.added_tokens}

    def spelled(id_: int, name: str) -> list[int]:
        if id_ in added or " " in name:
            return old.encode_plain([name]).ids.tolist()
        # A token need not be whole characters, so it goes straight to the model.
        return [token.id for token in old.fallback.backend().model.tokenize(name)]

    return [[old_ids[id_]] if id_ in old_ids else spelled(id_, name) for id_, name in enumerate(new_names)]


def _mean_rows(tensor: "Tensor", sources: list[list[int]]) -> "Tensor":
    """A token that the old vocabulary cannot spell at all gets the mean of every row."""
    rows = tensor[[ids[0] if ids else 0 for ids in sources]]
    for id_, ids in enumerate(sources):
        if len(ids) != 1:
            rows[id_] = (tensor[ids] if ids else tensor).float().mean(0)
    return rows


def _moved_settings(
    model: "PreTrainedModel", new_ids: Mapping[int, int], n_rows: int
) -> Iterator[tuple[object, str, object]]:
    """Each attribute that holds token ids, with its owner and its new value. Nothing is changed yet."""

    def moved(value: object) -> object:
        if isinstance(value, list | tuple):
            return type(value)(map(moved, value))
        if isinstance(value, dict):
            return {key: moved(item) for key, item in value.items()}
        return new_ids[value] if type(value) is int and 0 <= value < n_rows else value

    def is_kept(entry: int | list[int]) -> bool:
        return all(id_ in new_ids for id_ in ([entry] if isinstance(entry, int) else entry))

    for owner in _configs(model):
        for name, value in vars(owner).items():
            if value is None:
                continue
            if name in _BANS:
                yield owner, name, moved(list(filter(is_kept, value))) or None
            elif name == "sequence_bias":
                entries = value.items() if isinstance(value, dict) else value
                yield owner, name, [[moved(list(ids)), bias] for ids, bias in entries if is_kept(ids)] or None
            elif name.endswith(_ID_SUFFIXES) or name == "forced_decoder_ids":
                try:
                    is_placed = name == "forced_decoder_ids"
                    yield owner, name, [[at, moved(id_)] for at, id_ in value] if is_placed else moved(value)
                except KeyError as error:
                    raise ValueError(
                        f"The model's {name} names token {error}, which the new tokenizer lacks. Put that "
                        f"token in the texts when you prune, or change {name} first."
                    ) from None
    embeddings = model.get_input_embeddings()
    for module in model.modules():
        holds_them = any(child is embeddings for child in module.children())
        shares_them = getattr(module, "weight", None) is embeddings.weight
        if (holds_them or shares_them) and (index := getattr(module, "padding_idx", None)) is not None:
            yield module, "padding_idx", new_ids.get(index)


def _configs(model: "PreTrainedModel") -> list[object]:
    """Parts of a model, such as its text model, may have their own."""
    owners = (
        getattr(part, name, None) for part in model.modules() for name in ("config", "generation_config")
    )
    return list({id(owner): owner for owner in owners if hasattr(owner, "to_dict")}.values())
