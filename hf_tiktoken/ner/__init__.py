"""Named entities and answers: from a labelled file to token labels, and from a model back to spans.

A whole job is `read`, `encode_spans` (or `encode_words`), training with `compute_metrics`, then `predict` and
`score`. `decode_spans` reads predictions that you made yourself. Everything takes any fast tokenizer.

To read the code, start at `entities.py`. It calls the tokenizer (`tokenizing.py`), checks the spans and
finds their tokens (`placing.py`) and writes their labels (`scheme.py`). `positions.py` defines the terms.
"""

import importlib
from typing import TYPE_CHECKING

from hf_tiktoken._support.tokens import Span
from hf_tiktoken.ner.annotations import Adjustment, ScoredSpan
from hf_tiktoken.ner.reading import Example, Examples, read
from hf_tiktoken.ner.scheme import IGNORED, label_names
from hf_tiktoken.ner.scoring import Scores, compute_metrics, score

__all__ = [
    "IGNORED",
    "Adjustment",
    "AlignedBatch",
    "Example",
    "Examples",
    "ScoredSpan",
    "Scores",
    "Span",
    "compute_metrics",
    "decode_answers",
    "decode_spans",
    "encode_answers",
    "encode_spans",
    "encode_words",
    "label_names",
    "predict",
    "read",
    "score",
]

# These need transformers, which takes seconds to import, so they are imported when they are first used.
_MODULE_OF = {
    "AlignedBatch": "tokenizing",
    "decode_answers": "answers",
    "decode_spans": "decoding",
    "encode_answers": "answers",
    "encode_spans": "entities",
    "encode_words": "entities",
    "predict": "predicting",
}

if TYPE_CHECKING:
    from hf_tiktoken.ner.answers import decode_answers, encode_answers
    from hf_tiktoken.ner.decoding import decode_spans
    from hf_tiktoken.ner.entities import encode_spans, encode_words
    from hf_tiktoken.ner.predicting import predict
    from hf_tiktoken.ner.tokenizing import AlignedBatch
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
