"""Turns corpora into token ids and back, a batch at a time.

`BatchEncoder` does it inside `datasets` and Ray Data, and `ChatEncoder` does it for chats, with labels. The
`encode` and `decode` commands are built from the other modules: start at `encoding.EncodingJob`, which takes
documents from `reading` and gives rows to `token_files`.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = ["BatchEncoder", "ChatEncoder", "collate_chats"]

if TYPE_CHECKING:
    from hf_tiktoken.corpus.batch_encoder import BatchEncoder
    from hf_tiktoken.corpus.chat_encoder import ChatEncoder, collate_chats
else:
    # Imported on first use, since the commands need only parts of this package and should start quickly.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "batch_encoder" if name == "BatchEncoder" else "chat_encoder"
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
