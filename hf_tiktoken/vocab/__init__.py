"""From whatever names a tokenizer to one frozen `Spec`. Start at `resolve`, in `sources.py`.

A *rank file* lists a tiktoken vocabulary's tokens with their ranks, which are also their ids. A *family*
adds what the file leaves out: the split pattern and the special tokens. `ranked.py` makes a Spec from
those, and `saved.py` makes one from a tokenizer.json. Neither needs transformers, tokenizers or tiktoken.
"""

from hf_tiktoken.vocab.families import FAMILIES, Family
from hf_tiktoken.vocab.folders import NoVocabulary, Source
from hf_tiktoken.vocab.rank_file import SentencePieceFile
from hf_tiktoken.vocab.ranked import vocabulary_of
from hf_tiktoken.vocab.sources import holds_ranks, resolve
from hf_tiktoken.vocab.spec import Spec, Vocabulary

__all__ = [
    "FAMILIES",
    "Family",
    "NoVocabulary",
    "SentencePieceFile",
    "Source",
    "Spec",
    "Vocabulary",
    "holds_ranks",
    "resolve",
    "vocabulary_of",
]
