"""Plug-ins for the vLLM and SGLang servers, which find them through this package's entry points.

Merely loading a plug-in imports hf_tiktoken, so AutoTokenizer gives our class for folders that we saved.
Any other model is left alone, unless the user asks: then its tokenizer goes through `speed_up` after the
server has loaded and repaired it in its usual way.
"""

import functools
import logging
import os
from pathlib import Path
from typing import Any

SPEED_UP = "HF_TIKTOKEN_SPEED_UP"
"""The environment variable that asks either server to speed up whatever tokenizer it loads."""
VLLM_MODE = "hf_tiktoken"
# vLLM shows information only from the loggers under its own name.
_VLLM_LOGGER, _SGLANG_LOGGER = "vllm.hf_tiktoken", "hf_tiktoken"


def register_with_vllm() -> None:
    """The `vllm.general_plugins` entry point. It adds `--tokenizer-mode hf_tiktoken`."""
    if _is_asked_for():
        _speed_up_in_vllm()
    try:
        from vllm.renderers.registry import RENDERER_REGISTRY
        from vllm.tokenizers.registry import TokenizerRegistry
    except ImportError:
        return  # vLLM stops if a plug-in raises, and a release without these must still start
    TokenizerRegistry.register(VLLM_MODE, __name__, VllmTokenizer.__name__)
    # vLLM finds the code that applies chat templates by the name of the tokenizer mode.
    RENDERER_REGISTRY.register(VLLM_MODE, *RENDERER_REGISTRY.renderers["hf"])


class VllmTokenizer:
    """What vLLM calls for `--tokenizer-mode hf_tiktoken`: its own `hf` mode, sped up."""

    @staticmethod
    def from_pretrained(name: str | Path, *args: Any, **options: Any) -> Any:
        """Load the tokenizer of the model `name`. vLLM supplies the arguments."""
        from vllm.tokenizers.registry import get_tokenizer

        _speed_up_in_vllm()
        return get_tokenizer(name, *args, tokenizer_mode="hf", **options)


def register_with_sglang() -> None:
    """The `sglang.srt.plugins` entry point."""
    if _is_asked_for():
        from sglang.srt.plugins.hook_registry import HookRegistry, HookType

        for loader in ("tokenizer.get_tokenizer", "processor.get_processor"):
            HookRegistry.register(f"sglang.srt.hf_transformers.{loader}", _after_sglang_loads, HookType.AFTER)


def _is_asked_for() -> bool:
    value = os.environ.get(SPEED_UP, "")
    if value.lower() in ("", "0", "false", "no", "off"):
        return False
    if value.lower() in ("1", "true", "yes", "on"):
        return True
    raise ValueError(f"{SPEED_UP} is {value!r}. Set it to 1 or 0.")


@functools.cache
def _speed_up_in_vllm() -> None:
    """Every mode that rests on transformers ends in `get_cached_tokenizer`, so one wrapper serves them all.

    It must come before that function: vLLM makes its threads' copies from the tokenizer that was passed in.
    """
    from vllm.tokenizers import hf

    cached = hf.get_cached_tokenizer
    hf.get_cached_tokenizer = functools.wraps(cached)(lambda tokenizer: cached(_sped_up_inside(tokenizer)))


def _sped_up_inside(tokenizer: Any) -> Any:
    """Some modes, such as DeepSeek's, wrap a tokenizer, and copy it by wrapping the inner one again."""
    if type(tokenizer).__reduce__ is object.__reduce__:
        return _sped_up(tokenizer, _VLLM_LOGGER)
    wrap, arguments, *state = tokenizer.__reduce__()
    return tokenizer if state else wrap(*map(_sped_up_inside, arguments))


def _after_sglang_loads(loaded: Any, *args: Any, **options: Any) -> Any:
    """`loaded` is a tokenizer, or a multimodal processor that holds one."""
    from transformers import ProcessorMixin

    if isinstance(loaded, ProcessorMixin) and hasattr(loaded, "tokenizer"):
        loaded.tokenizer = _sped_up(loaded.tokenizer, _SGLANG_LOGGER)
        return loaded
    return _sped_up(loaded, _SGLANG_LOGGER)


def _sped_up(tokenizer: Any, logger: str) -> Any:
    """Servers also load tokenizers of their own make, which are returned as they are."""
    from transformers import PreTrainedTokenizerFast

    from hf_tiktoken.transformers.speeding_up import speed_up

    if not isinstance(tokenizer, PreTrainedTokenizerFast):
        _log_once(logger, type(tokenizer).__name__, "it is not a fast tokenizer")
        return tokenizer
    faster = speed_up(tokenizer)
    _log_once(logger, faster.name_or_path, faster.engine_status().reason)
    return faster


@functools.cache
def _log_once(logger: str, name: str, reason: str | None) -> None:
    """A server may load or copy its tokenizer many times."""
    outcome = f"does not run for {name}, since {reason}" if reason else f"runs for {name}"
    logging.getLogger(logger).info("hf_tiktoken: the engine %s.", outcome)
