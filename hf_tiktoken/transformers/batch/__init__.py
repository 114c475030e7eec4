"""From flat tokens to what calls return: special tokens, truncation, windows, padding, lists and tensors.

Start at `layout.py`. A `Layout` takes the tokens of a call's texts (`inputs.py`) and the format that it asked
for (`arrangements.py`), and gives each column of the rows as one flat array. `outputs.py` turns those into
lists or tensors, and `rows.py` into objects that act like `tokenizers.Encoding`. `id_rows.py` pads and
decodes the rows that come back.
"""

from hf_tiktoken.transformers.batch.rows import Cells, cells, split_rows

__all__ = ["Cells", "cells", "split_rows"]
