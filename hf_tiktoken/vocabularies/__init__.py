"""Training, extending and pruning a byte-level BPE vocabulary, and making a model follow.

Start at `learning.py` or `pruning.py`. Each reads a tokenizer's model as a `MergeTable`, encodes the texts
with that tokenizer (`texts.py`), and makes a tokenizer of the changed table (`rebuilding.py`).
"""

from hf_tiktoken.vocabularies.embeddings import adapt_embeddings, id_map
from hf_tiktoken.vocabularies.learning import extend_vocabulary, train_vocabulary
from hf_tiktoken.vocabularies.pruning import prune_vocabulary

__all__ = ["adapt_embeddings", "extend_vocabulary", "id_map", "prune_vocabulary", "train_vocabulary"]
