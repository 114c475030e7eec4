"""tiktoken's interface on our engine, so that a program can `import hf_tiktoken as tiktoken`.

Start at `get_encoding`, in registry.py. The class that it returns is in encoding.py.
"""

from hf_tiktoken.tools.encodings.encoding import Encoding
from hf_tiktoken.tools.encodings.registry import (
    encoding_for_model,
    encoding_name_for_model,
    get_encoding,
    list_encoding_names,
    patch_tiktoken,
)

__all__ = [
    "Encoding",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
    "patch_tiktoken",
]
