"""tiktoken vocabularies as exact, fast Hugging Face tokenizers."""

import importlib
from typing import TYPE_CHECKING, Any

from hf_tiktoken.auto import register_when_imported
from hf_tiktoken.version import __version__ as __version__

if TYPE_CHECKING:
    from hf_tiktoken import corpus, ner
    from hf_tiktoken.chat import count_chat
    from hf_tiktoken.comparing import compare
    from hf_tiktoken.counting import count_tokens
    from hf_tiktoken.splitting import split_text
    from hf_tiktoken.tokenizer import TiktokenTokenizer, load
    from hf_tiktoken.view import show

__all__ = [
    "TiktokenTokenizer",
    "compare",
    "corpus",
    "count_chat",
    "count_tokens",
    "load",
    "ner",
    "show",
    "split_text",
]

# Each name is imported when it is first used, so that a command pays only for what it needs.
_HOMES = {
    "TiktokenTokenizer": "tokenizer",
    "load": "tokenizer",
    "count_tokens": "counting",
    "count_chat": "chat",
    "split_text": "splitting",
    "compare": "comparing",
    "show": "view",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return __all__


register_when_imported()
