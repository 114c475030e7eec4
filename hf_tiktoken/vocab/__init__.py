"""Rank files, families as data, and finding files: all end in one frozen `Vocabulary`."""

from hf_tiktoken.vocab.families import FAMILIES, Family, recognise
from hf_tiktoken.vocab.rank_file import SentencePieceFile
from hf_tiktoken.vocab.sources import (
    RANK_OPTIONS,
    Source,
    encoding_name_for_model,
    find_vocabulary,
    from_encoding,
    from_rank_file,
    identify,
    refuse_rank_options,
)
from hf_tiktoken.vocab.vocabulary import Vocabulary

__all__ = [
    "FAMILIES",
    "RANK_OPTIONS",
    "Family",
    "SentencePieceFile",
    "Source",
    "Vocabulary",
    "encoding_name_for_model",
    "find_vocabulary",
    "from_encoding",
    "from_rank_file",
    "identify",
    "recognise",
    "refuse_rank_options",
]
