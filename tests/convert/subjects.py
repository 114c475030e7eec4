"""Runs text through both things that must be exact: the bare tokenizer.json and the compiled engine."""

from tokenizers import Tokenizer

from hf_tiktoken import load
from tests.parity import compiled_path


class Subjects:
    def __init__(self, source, **options):
        self.tokenizer = load(source, engine="compiled", **options)
        self.bare = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())

    def encode(self, text, split_special_tokens=False):
        """The ids on which the two agree."""
        with compiled_path():
            ids = self.tokenizer(text, add_special_tokens=False, split_special_tokens=split_special_tokens)
        self.bare.encode_special_tokens = split_special_tokens
        assert self.bare.encode(text, add_special_tokens=False).ids == ids["input_ids"]
        return ids["input_ids"]

    def decode(self, ids, skip_special_tokens=False):
        """The text on which the two agree."""
        text = self.tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)
        assert self.bare.decode(ids, skip_special_tokens=skip_special_tokens) == text
        return text
