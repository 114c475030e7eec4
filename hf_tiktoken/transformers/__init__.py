"""The adapter to transformers: the tokenizer class, its calls, saving, and registration with AutoTokenizer.

Start at `calls.py`, which `tokenizer.py` and `speeding_up.py` build on. The package's name is part of its
interface: chonkie, for one, recognises a transformers tokenizer by that word in the path of its class.
"""
