"""Between a `Spec` and a `tokenizers.Tokenizer`, which transformers calls the *backend*.

Start at `build_backend` in `backend.py`. `merges.py` derives the merges that a rank file leaves out, and
`to_tiktoken.py` is the way back. `tokenizers` and tiktoken are imported only where they are needed.
"""

from hf_tiktoken.convert.backend import Backend, build_backend, parse_backend, split_steps

__all__ = ["Backend", "build_backend", "parse_backend", "split_steps"]
