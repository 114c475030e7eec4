"""tiktoken vocabularies as exact, fast Hugging Face tokenizers.

Start with `load` for a vocabulary, or `speed_up` for a tokenizer that you already have. docs/api.md lists
every public name, and docs/architecture.md maps the packages.
"""

import importlib
from typing import TYPE_CHECKING

from hf_tiktoken.transformers.auto import register_when_imported
from hf_tiktoken.version import __version__ as __version__

# Each name is imported when it is first used, so that a program pays only for what it needs.
_HOMES = {
    "TiktokenTokenizer": "transformers.tokenizer",
    "load": "transformers.tokenizer",
    "TokenizerLike": "transformers.tokenizer_like",
    "patch_transformers": "transformers.speeding_up",
    "speed_up": "transformers.speeding_up",
    "count_tokens": "tools.counting",
    "count_chat": "tools.chat",
    "count_request": "tools.chat",
    "trim_chat": "tools.chat",
    "split_text": "tools.splitting",
    "truncate_text": "tools.splitting",
    "compare": "tools.comparing",
    "show": "tools.view",
    "Encoding": "tools.encodings",
    "get_encoding": "tools.encodings",
    "encoding_for_model": "tools.encodings",
    "encoding_name_for_model": "tools.encodings",
    "list_encoding_names": "tools.encodings",
    "patch_tiktoken": "tools.encodings",
    "train_vocabulary": "vocabularies",
    "extend_vocabulary": "vocabularies",
    "prune_vocabulary": "vocabularies",
    "adapt_embeddings": "vocabularies",
}
__all__ = sorted([*_HOMES, "corpus", "ner"])

if TYPE_CHECKING:
    from hf_tiktoken import corpus as corpus
    from hf_tiktoken import ner as ner
    from hf_tiktoken.tools.chat import count_chat as count_chat
    from hf_tiktoken.tools.chat import count_request as count_request
    from hf_tiktoken.tools.chat import trim_chat as trim_chat
    from hf_tiktoken.tools.comparing import compare as compare
    from hf_tiktoken.tools.counting import count_tokens as count_tokens
    from hf_tiktoken.tools.encodings import Encoding as Encoding
    from hf_tiktoken.tools.encodings import encoding_for_model as encoding_for_model
    from hf_tiktoken.tools.encodings import encoding_name_for_model as encoding_name_for_model
    from hf_tiktoken.tools.encodings import get_encoding as get_encoding
    from hf_tiktoken.tools.encodings import list_encoding_names as list_encoding_names
    from hf_tiktoken.tools.encodings import patch_tiktoken as patch_tiktoken
    from hf_tiktoken.tools.splitting import split_text as split_text
    from hf_tiktoken.tools.splitting import truncate_text as truncate_text
    from hf_tiktoken.tools.view import show as show
    from hf_tiktoken.transformers.speeding_up import patch_transformers as patch_transformers
    from hf_tiktoken.transformers.speeding_up import speed_up as speed_up
    from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer as TiktokenTokenizer
    from hf_tiktoken.transformers.tokenizer import load as load
    from hf_tiktoken.transformers.tokenizer_like import TokenizerLike as TokenizerLike
    from hf_tiktoken.vocabularies import adapt_embeddings as adapt_embeddings
    from hf_tiktoken.vocabularies import extend_vocabulary as extend_vocabulary
    from hf_tiktoken.vocabularies import prune_vocabulary as prune_vocabulary
    from hf_tiktoken.vocabularies import train_vocabulary as train_vocabulary
else:
    # Hidden from type checkers, which would otherwise accept any name.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
        found = globals()[name] = getattr(module, name) if name in _HOMES else module
        return found


def __dir__() -> list[str]:
    return __all__


register_when_imported()
