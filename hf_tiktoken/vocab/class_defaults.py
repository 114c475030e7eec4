"""The defaults that transformers' model classes supply, and that those models' files therefore leave out."""

from collections.abc import Mapping
from typing import Any

from hf_tiktoken.vocab.config import Config

_END = "<|endoftext|>"
_BERT = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_LLAMA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_ROBERTA = _LLAMA | {"sep": "</s>", "cls": "<s>", "pad": "<pad>", "mask": "<mask>"}
_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_DEBERTA = _BERT | {"bos": "[CLS]", "eos": "[SEP]"}

# By model type. A class has the name of its model type, apart from letter case and punctuation.
_ROLES = {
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
_SETTINGS: dict[str, dict[str, Any]] = {
    "bert electra ernie convbert layoutlm": {
        "model_input_names": ["input_ids", "token_type_ids", "attention_mask"]
    },
    "deberta deberta-v2": {"model_input_names": ["input_ids", "attention_mask", "token_type_ids"]},
    "llama gemma gemma2 gemma3 chatglm4 phi3small": {"padding_side": "left"},
}


def class_roles(config: Config) -> dict[str, str]:
    """The default roles of the class that `config` names, or of its model type if it names none at all."""
    return {f"{role}_token": token for role, token in _entry(_ROLES, config).items()}


def class_settings(config: Config) -> dict[str, Any]:
    """As `class_roles`, for the settings in which a class differs from the generic one."""
    return _entry(_SETTINGS, config)


def _entry(table: Mapping[str, Mapping[str, Any]], config: Config) -> dict[str, Any]:
    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.lower()))

    names_a_class = "tokenizer_class" in config.settings or config.tokenizer_class
    wanted = plain(config.tokenizer_class.removesuffix("Tokenizer") if names_a_class else config.model_type)
    return next((dict(entry) for types, entry in table.items() if wanted in map(plain, types.split())), {})
