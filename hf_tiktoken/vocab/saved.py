"""From a tokenizer.json and its folder's configuration to a `Spec`.

Nearly all of such a file is its "model" object, so that part is set aside as bytes and parsed on demand.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from hf_tiktoken._support import cache
from hf_tiktoken.vocab import steps
from hf_tiktoken.vocab.config import Config, added_token
from hf_tiktoken.vocab.families import TEKKEN_PATTERN
from hf_tiktoken.vocab.spec import AddedToken, JsonObject, SavedModel, Spec, Step

COMPONENTS = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_MODEL_KEY = re.compile(rb'"model"\s*:\s*(?=\{)')
_VOCAB_KEY = re.compile(r'"vocab"\s*:\s*(?=[{\[])')
_MALFORMED = ValueError, KeyError, TypeError, AttributeError, RecursionError
"""What reading JSON of the wrong shape can raise."""
_END_OF_TEXT = "<|endoftext|>"
_SWITCHING_PREFIX = (
    "albert",
    "barthez",
    "bigbird",
    "camembert",
    "layoutxlm",
    "rembert",
    "xglm",
    "xlmroberta",
    "xlnet",
)
_CODE_DIGEST = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
_CACHED_FROM_BYTES = 200_000
"""A smaller model is parsed in less time than the disk cache is worth."""


def looks_saved(content: bytes) -> bool:
    """Whether a JSON file has a "model" object. A token cannot pass for one: its quotes would be escaped."""
    return _MODEL_KEY.search(content) is not None


def saved_spec(content: bytes, file: str, name: str, config: Config) -> Spec:
    """The tokenizer in the bytes of `file`. Raises ValueError if they are not a tokenizer.json."""
    try:
        head, text = _set_model_aside(content)
    except _MALFORMED as error:
        raise invalid_file(file, error) from None
    if head.get("version") == "2.0":
        raise ValueError(
            f"{file} is in format 2.0, which tokenizers 1.0 writes and the 0.x releases under transformers "
            'cannot read. Load the tokenizer.json that it was made from, which says "version": "1.0".'
        )
    try:
        model = SavedModel(hashlib.sha256(text).hexdigest(), partial(_parse_model, text, file), text)
        components = {key: steps.flatten(head.get(key)) for key in COMPONENTS}
        in_file = [added_token(entry, entry["id"]) for entry in head.get("added_tokens") or ()]
        defaults = config.class_roles()
        names = {token.content for token in (*in_file, *config.added_tokens, *config.named_tokens)}
        size, in_model = _look_up(model.digest, text, names.union(defaults.values()))
        call = {key: head[key] for key in ("truncation", "padding") if head.get(key)}
        # A default that the vocabulary lacks is left out: it would get an id that the model never saw.
        defaults = {role: token for role, token in defaults.items() if token in names or token in in_model}
        if "padding" in call:
            defaults["pad_token"] = call["padding"]["pad_token"]
    except _MALFORMED as error:
        raise invalid_file(file, error) from None
    added = _add({}, in_file, size, in_model)
    # Where no roles are configured, <|endoftext|> ends and pads texts, as it does for GPT-2.
    if (
        _END_OF_TEXT in added
        and not any(config.roles.values())
        and defaults.get("eos_token") in (None, _END_OF_TEXT)
    ):
        defaults = dict.fromkeys(("eos_token", "pad_token"), _END_OF_TEXT) | defaults
    roles = config.role_names(defaults)
    later = _configured_tokens(config, added, roles.values())
    added = _add(added, later, size, in_model)
    respelled = steps.respelled_tokens(components["decoder"])
    if respelled is not None and (
        misread := {t.content for t in later if steps.misread_by_decoder(t.content)}
    ):
        components["decoder"] = steps.decoder_for(respelled | misread)
    is_llama_in_name_only = config.tokenizer_class == "LlamaTokenizer" and steps.is_byte_level(
        components["pre_tokenizer"]
    )
    # Beside another model's config.json, such as Mistral's or Phi-3's, AutoTokenizer takes the file as it is.
    has_other_class = "llama" in config.class_name() and not (
        config.tokenizer_class and config.model_type in ("", "llama")
    )
    spec = Spec(
        name,
        model,
        added_tokens=tuple(sorted(added.values(), key=lambda token: token.id)),
        # AutoTokenizer, too, sets Llama's class aside for a byte-level file, such as DeepSeek's.
        settings=({} if is_llama_in_name_only else config.class_settings()) | dict(config.settings),
        saved_call=call,
        class_name="" if is_llama_in_name_only or has_other_class else config.class_name(),
        **components,  # type: ignore[arg-type]
    )
    return _with_switches(spec.with_roles(roles), config)


def invalid_file(file: str, error: BaseException) -> ValueError:
    cause = f"it has no {error}" if isinstance(error, KeyError) else error
    return ValueError(f"{file} is not a valid tokenizer.json: {cause}. Download or save it again.")


def _set_model_aside(content: bytes) -> tuple[JsonObject, bytes]:
    """Everything but the model, parsed, and the JSON of the model."""
    if (key := _MODEL_KEY.search(content)) and (end := re.search(rb"(?<=\})\s*\}\s*\Z", content[-256:])):
        try:
            head = json.loads(content[: key.end()] + b"null}")
        except ValueError:
            head = {}
        # `tokenizers` writes the model last. If all other keys came before it, the rest of the file is it.
        if head.keys() >= {"version", "truncation", "padding", "added_tokens", *COMPONENTS}:
            return head, content[key.end() : -len(end[0])]
    head = json.loads(content)
    return head, json.dumps(head.pop("model")).encode()


def _parse_model(text: bytes, file: str) -> JsonObject:
    try:
        model = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise invalid_file(file, error) from None
    # The oldest files do not name the type.
    return {"type": "BPE"} | model if "merges" in model else model


def _look_up(digest: str, text: bytes, names: Collection[str]) -> tuple[int, dict[str, int]]:
    """The size of the model's vocabulary, and the ids of those `names` that are in it."""
    key = json.dumps(["ids in a model", _CODE_DIGEST, digest, sorted(names)])
    is_large = len(text) >= _CACHED_FROM_BYTES
    if is_large and (known := cache.read(key)):
        size, ids = json.loads(bytes(known))
        return size, ids
    decoded = text.decode()
    if not (start := _VOCAB_KEY.search(decoded)):
        raise KeyError("vocab")
    vocab, _ = json.JSONDecoder().raw_decode(decoded, start.end())
    size = len(vocab)
    if isinstance(vocab, list):
        vocab = {piece: id_ for id_, (piece, _) in enumerate(vocab)}
    if not set(map(type, vocab.values())) <= {int}:
        raise TypeError("an id in its vocabulary is not a whole number")
    ids = {name: vocab[name] for name in names if name in vocab}
    if is_large:
        cache.write(key, json.dumps([size, ids]).encode())
    return size, ids


def _add(
    added: dict[str, AddedToken], tokens: Iterable[AddedToken], size: int, in_model: dict[str, int]
) -> dict[str, AddedToken]:
    """Number tokens as `tokenizers` does, which ignores the ids in the file.

    A token keeps the id that it has in the model or was given before. Any other takes the next one.
    """
    added = dict(added)
    next_id = max([size, *(token.id + 1 for token in added.values())])
    for token in tokens:
        if token.content in added:
            id_ = added[token.content].id
        elif token.content in in_model:
            id_ = in_model[token.content]
        elif token.content:
            id_, next_id = next_id, next_id + 1
        else:
            continue
        added[token.content] = token._replace(id=id_)
    return added


def _configured_tokens(config: Config, known: Collection[str], roles: Iterable[str]) -> list[AddedToken]:
    """The tokens that transformers adds to the file's, or gives other flags, on the configuration's word."""
    tokens = list(config.added_tokens)
    known = {*known, *(token.content for token in tokens)}
    for token in (*config.named_tokens, *(added_token(name, special=True) for name in roles)):
        if token.content not in known:
            known.add(token.content)
            tokens.append(token)
    return tokens


def _with_switches(spec: Spec, config: Config) -> Spec:
    """Apply the options that a model's own class would. A generic class leaves the file's steps alone."""
    pre_tokenizer, post_processor = spec.pre_tokenizer, spec.post_processor
    if not steps.is_byte_level(pre_tokenizer):
        return with_class_prefix(spec, {**config.settings, **config.switches})
    if config.switches.get("fix_mistral_regex") and pre_tokenizer[0]["type"] == "Split":
        pre_tokenizer = ({**pre_tokenizer[0], "pattern": {"Regex": TEKKEN_PATTERN}}, *pre_tokenizer[1:])
    if config.tokenizer_class or "tokenizer_class" not in config.settings:
        before = steps.adds_prefix_space(pre_tokenizer), steps.trims_offsets(post_processor)
        prefix = config.switches.get("add_prefix_space", before[0])
        trims = config.switches.get("trim_offsets", before[1])
        pre_tokenizer = steps.with_prefix_space(pre_tokenizer, prefix)
        if (prefix, trims) != before and (trims or before[1]):
            post_processor = steps.with_trimming(post_processor, trims, prefix)
    return replace(spec, pre_tokenizer=pre_tokenizer, post_processor=post_processor)


def with_class_prefix(spec: Spec, options: Mapping[str, object]) -> Spec:
    """Put SentencePiece's "▁" before texts as the model's class does, given `add_prefix_space` and `legacy`.

    Llama's files put one after every special token too, which its class does only if it is `legacy`.
    """
    name, wanted = spec.class_name, options.get("add_prefix_space")
    if name in _SWITCHING_PREFIX and wanted is not None:
        scheme = {"prepend_scheme": "always" if wanted else "never"}

        def switched(steps: Iterable[Step]) -> tuple[Step, ...]:
            # The oldest files have another field for the same thing.
            return tuple(
                {key: value for key, value in step.items() if key != "add_prefix_space"} | scheme
                if step["type"] == "Metaspace"
                else step
                for step in steps
            )

        return replace(spec, pre_tokenizer=switched(spec.pre_tokenizer), decoder=switched(spec.decoder))
    is_legacy = name == "llama" and options.get("legacy")
    is_off = any(step.get("prepend_scheme") == "never" for step in spec.pre_tokenizer)
    has_prefix = not is_off if wanted is None else wanted
    is_as_saved = is_legacy and has_prefix and any(step["type"] == "Prepend" for step in spec.normalizer)
    if name not in ("llama", "codellama") or is_as_saved or steps.is_byte_level(spec.pre_tokenizer):
        return spec
    metaspace = {"type": "Metaspace", "replacement": "▁", "split": False}
    metaspace["prepend_scheme"] = "never" if not has_prefix else "always" if is_legacy else "first"
    decoder = [step for step in spec.decoder if step["type"] != "Strip"]
    decoder += [{"type": "Strip", "content": " ", "start": 1, "stop": 0}] if has_prefix else []
    return replace(spec, normalizer=(), pre_tokenizer=(metaspace,), decoder=tuple(decoder))
