"""Between a `Vocabulary` and a `tokenizers.Tokenizer`."""

from hf_tiktoken.convert.backend import build_backend, pad_token, read_backend, to_encoding

__all__ = ["build_backend", "pad_token", "read_backend", "to_encoding"]
