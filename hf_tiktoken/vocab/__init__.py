"""Rank files, families as data, and finding files: all end in one frozen `Vocabulary`."""

from hf_tiktoken.vocab.families import FAMILIES, Family, recognise
from hf_tiktoken.vocab.sources import (
    Source,
    encoding_name_for_model,
    find_vocabulary,
    from_encoding,
    from_rank_file,
)
from hf_tiktoken.vocab.vocabulary import Vocabulary

__all__ = [
    "FAMILIES",
    "Family",
    "Source",
    "Vocabulary",
    "encoding_name_for_model",
    "find_vocabulary",
    "from_encoding",
    "from_rank_file",
    "recognise",
]
