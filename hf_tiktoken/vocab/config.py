"""Reading a folder's configuration files, by the rules that transformers reads them by."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hf_tiktoken.vocab.spec import AddedToken, JsonObject

TEMPLATE_FILE, TEMPLATE_FOLDER = "chat_template.jinja", "additional_chat_templates"
CONFIG_FILES = (
    *("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "config.json"),
    *(TEMPLATE_FILE, f"{TEMPLATE_FOLDER}/*.jinja"),
)
CLASS_FILE = "tokenization_hy.py"
"""Hunyuan's two tokenizer classes differ only in their code. It is searched as text, and never run."""
NO_ID = -1
"""For a token that the configuration names without giving its id."""
_FLAGS = AddedToken._fields[2:]
# These classes take a tokenizer as its files have it, so their names say nothing about the model.
_GENERIC_CLASSES = ("PreTrainedTokenizer", "TokenizersBackend", "PythonBackend", "TiktokenTokenizer")
_SWITCHES = (
    *("add_bos_token", "add_eos_token", "add_bod_token", "add_eod_token"),
    *("add_prefix_space", "trim_offsets", "fix_mistral_regex"),
)
# These keys describe the files or the process that saved them, so they are not passed on to the class.
_NOT_SETTINGS = (
    *("added_tokens_decoder", "additional_special_tokens", "model_specific_special_tokens", "auto_map"),
    *("name_or_path", "init_inputs", "is_local", "vocab", "merges", "post_processor", "engine"),
)

# The defaults that transformers' model classes supply, and that those models' files therefore leave out.
_END = "<|endoftext|>"
_BERT = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_ROBERTA = _LLAMA | {"sep": "</s>", "cls": "<s>", "pad": "<pad>", "mask": "<mask>"}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_DEBERTA = _BERT | {"bos": "[CLS]", "eos": "[SEP]"}
_WITH_TYPE_IDS: JsonObject = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_PADS_LEFT: JsonObject = {"padding_side": "left"}

# By model type. A class has the name of its model type, apart from letter case and punctuation.
_CLASS_ROLES = {
    "gpt2 gpt_neo gptj codegen opt phi starcoder2 whisper": _GPT2,
    "gpt_neox mamba mamba2 mpt olmo olmoe rwkv": _GPT2 | {"pad": "<|padding|>"},
    "clip": _GPT2 | {"bos": "<|startoftext|>", "pad": _END},
    "qwen2 qwen2_moe qwen3 qwen3_moe": {"eos": _END, "unk": _END, "pad": _END},
    "roberta bart longformer clap data2vec-text xlm-roberta camembert": _ROBERTA,
    "mpnet": _ROBERTA | {"unk": "[UNK]"},
    "bert distilbert electra ernie convbert layoutlm": _BERT,
    "deberta deberta-v2": _DEBERTA,
    "albert": _DEBERTA | {"unk": "<unk>", "pad": "<pad>"},
    "t5 mt5": {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
    "llama": _LLAMA,
    "gemma gemma2 gemma3": {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
}
_CLASS_SETTINGS: dict[str, JsonObject] = {
    "bert electra ernie convbert layoutlm mobilebert squeezebert markuplm": _WITH_TYPE_IDS,
    "dpr dpr-context-encoder dpr-question-encoder": _WITH_TYPE_IDS,
    "deberta deberta-v2 layoutlmv2": {"model_input_names": ["input_ids", "attention_mask", "token_type_ids"]},
    "fnet": {"model_input_names": ["input_ids", "token_type_ids"]},
    "llama code_llama gemma gemma2 gemma3 chatglm4 phi3small": _PADS_LEFT,
    "cohere cohere2 ergo siglip2 xlnet": _PADS_LEFT,
}


@dataclass(frozen=True)
class Config:
    """What the files beside a vocabulary say. The default stands for a vocabulary with none.

    Attributes:
        tokenizer_class: Without "Fast"; empty if there is none or it is a generic one.
        model_type: From config.json, as `vocab_size` is.
        added_tokens: Those that are listed with their ids, in order of id.
        roles: The token for each role, such as `eos_token`; None where the role is expressly empty.
        extra_special: The special tokens that have no role.
        switches: The options that change a step, such as `add_prefix_space`, where they are set.
        settings: The rest, for the class.
        class_code: The content of CLASS_FILE, if it is there.
    """

    tokenizer_class: str = ""
    model_type: str = ""
    vocab_size: int | None = None
    added_tokens: tuple[AddedToken, ...] = ()
    roles: Mapping[str, AddedToken | None] = field(default_factory=dict)
    extra_special: tuple[AddedToken, ...] = ()
    switches: Mapping[str, bool] = field(default_factory=dict)
    settings: JsonObject = field(default_factory=dict)
    class_code: bytes = field(default=b"", repr=False)

    @property
    def named_tokens(self) -> list[AddedToken]:
        """The tokens that are named as special. They carry no id."""
        return [*filter(None, self.roles.values()), *self.extra_special]

    def role_names(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """The text of each role's token, with `defaults` for the roles that are not mentioned."""
        kept = {role: name for role, name in defaults.items() if role not in self.roles}
        return kept | {role: token.content for role, token in self.roles.items() if token}

    def class_roles(self) -> dict[str, str]:
        """The default roles of the tokenizer's class, or of its model type if no class is named at all."""
        return {f"{role}_token": token for role, token in self._class_entry(_CLASS_ROLES).items()}

    def class_settings(self) -> JsonObject:
        """As `class_roles`, for the settings in which a class differs from the generic one."""
        return self._class_entry(_CLASS_SETTINGS)

    def class_name(self) -> str:
        """That of the class or else the model type, as `plain_name` writes it. Empty for a generic class."""
        names_a_class = "tokenizer_class" in self.settings or self.tokenizer_class
        return plain_name(
            self.tokenizer_class.removesuffix("Tokenizer") if names_a_class else self.model_type
        )

    def _class_entry(self, table: Mapping[str, JsonObject]) -> JsonObject:
        wanted = self.class_name()
        return next(
            (dict(entry) for types, entry in table.items() if wanted in map(plain_name, types.split())), {}
        )


def plain_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def read_config(folder: Path) -> Config:
    """The configuration in `folder`. Raises ValueError, naming the file, if it is malformed."""
    options, model = _read_object(folder / "tokenizer_config.json"), _read_object(folder / "config.json")
    listed_before = {}
    # Since transformers 4.34, added_tokens_decoder takes the place of these two files.
    if "added_tokens_decoder" not in options:
        options |= _read_object(folder / "special_tokens_map.json")
        listed_before = _read_object(folder / "added_tokens.json")
    options |= _read_templates(folder)
    code = (folder / CLASS_FILE).read_bytes() if (folder / CLASS_FILE).is_file() else b""
    try:
        return replace(_interpret(options, model, listed_before), class_code=code)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _malformed(folder / "tokenizer_config.json", repr(error)) from None


def added_token(entry: str | JsonObject, id_: int = NO_ID, special: bool = False) -> AddedToken:
    """A token as JSON files write one: its text, or an object with its flags."""
    entry = {"content": entry} if isinstance(entry, str) else entry
    if not isinstance(entry["content"], str):
        raise TypeError("a token's content is not text")
    special = special or bool(entry.get("special"))
    flags = {"normalized": not special} | {flag: bool(entry[flag]) for flag in _FLAGS if flag in entry}
    return AddedToken(entry["content"], id_, **flags | {"special": special})


def _interpret(options: JsonObject, model: JsonObject, listed_before: dict[str, int]) -> Config:
    extra = options.pop("extra_special_tokens", None)
    for by_role in (options.get("model_specific_special_tokens"), extra):
        options |= by_role if isinstance(by_role, dict) else {}
    more_roles = extra if isinstance(extra, dict) else {}
    extra = (extra if isinstance(extra, list) else None) or options.get("additional_special_tokens") or ()
    extra_special = tuple(added_token(entry, special=True) for entry in extra)
    roles = {
        key: added_token(value, special=True) if value else None
        for key, value in options.items()
        if (key.endswith("_token") or key in more_roles)
        and key not in (*_SWITCHES, "use_auth_token")
        and isinstance(value, str | dict | None)
    }
    special = {token.content for token in (*roles.values(), *extra_special) if token}
    listed = [added_token(name, int(id_), name in special) for name, id_ in listed_before.items()]
    listed += [
        added_token(entry, int(id_)) for id_, entry in (options.get("added_tokens_decoder") or {}).items()
    ]
    settings = {
        key: value
        for key, value in options.items()
        if key not in (*roles, *_SWITCHES, *_NOT_SETTINGS) and not key.endswith("_file")
    }
    if extra_special:
        settings["extra_special_tokens"] = [token.content for token in extra_special]
    class_name = options.get("tokenizer_class") or model.get("tokenizer_class") or ""
    return Config(
        "" if class_name.startswith(_GENERIC_CLASSES) else class_name.removesuffix("Fast"),
        str(model.get("model_type") or ""),
        model["vocab_size"] if isinstance(model.get("vocab_size"), int) else None,
        tuple(sorted(listed, key=lambda token: token.id)),
        roles,
        extra_special,
        {key: bool(options[key]) for key in _SWITCHES if options.get(key) is not None},
        settings,
    )


def _read_object(path: Path) -> JsonObject:
    if not path.is_file():
        return {}
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise _malformed(path, str(error)) from None
    if not isinstance(content, dict):
        raise _malformed(path, "it is not a JSON object")
    return content


def _malformed(path: Path, cause: str) -> ValueError:
    return ValueError(f"{path} is not a valid tokenizer configuration: {cause}")


def _read_templates(folder: Path) -> dict[str, str | dict[str, str]]:
    paths = {"default": folder / TEMPLATE_FILE}
    paths |= {path.stem: path for path in sorted((folder / TEMPLATE_FOLDER).glob("*.jinja"))}
    try:
        templates = {name: path.read_text("utf-8-sig") for name, path in paths.items() if path.is_file()}
    except UnicodeDecodeError:
        raise ValueError(f"A chat template in {folder} is not UTF-8. Save it as UTF-8.") from None
    if not templates:
        return {}
    return {"chat_template": templates["default"] if list(templates) == ["default"] else templates}
