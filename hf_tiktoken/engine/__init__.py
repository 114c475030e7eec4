"""Text to tokens and back, by the quickest path. All paths give the same answer.

Read `reference.py` first, then `encoder.py`. An `Encoder` runs a Spec on the compiled kernels (`compiled.py`,
`kernels/`) where it can, and on `tokenizers` (`fallback.py`) where it cannot. `pipeline.py` turns a Spec's
steps into the kernels' passes, and `bpe.py` and `subwords.py` turn its model into their tables.
`open_encoder` gives an Encoder for anything that a user can name or hold. Nothing here imports transformers.
"""

from typing import TYPE_CHECKING

__all__ = ["Encoder", "Markers", "open_encoder"]

if TYPE_CHECKING:
    from hf_tiktoken.engine.encoder import Encoder
    from hf_tiktoken.engine.opening import open_encoder
    from hf_tiktoken.engine.template import Markers
else:
    # The build imports `kernels` from here with none of the package's dependencies installed.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from hf_tiktoken.engine import opening, template

        return getattr(template if name == "Markers" else opening, name)
