"""Entity spans, word tags and answers to token labels, and predictions back to spans."""

from hf_tiktoken.ner.answers import decode_answers, encode_answers
from hf_tiktoken.ner.entities import decode_spans, encode_spans, encode_words
from hf_tiktoken.ner.results import Adjustment, AlignedBatch, Span
from hf_tiktoken.ner.scheme import IGNORED, label_names

__all__ = [
    "IGNORED",
    "Adjustment",
    "AlignedBatch",
    "Span",
    "decode_answers",
    "decode_spans",
    "encode_answers",
    "encode_spans",
    "encode_words",
    "label_names",
]
