"""Tokenizing corpora: a batch callable for datasets and Ray Data, and the streams behind the commands."""

from hf_tiktoken.corpus.batch_encoder import BatchEncoder

__all__ = ["BatchEncoder"]
