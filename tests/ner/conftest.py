import functools
import json

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import ner, speed_up


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="set.txt", **options):
        if not isinstance(content, str | bytes):
            content = "\n".join(map(json.dumps, content))
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ner.read(tmp_path / name, **options)

    return write_and_read


@pytest.fixture(scope="session")
def stock(tokenizer):
    """stock() is the stock class on gpt2, "sped up" its `speed_up`, and "wordpiece" like BERT's."""

    @functools.cache
    def build(name="gpt2"):
        if name == "sped up":
            return speed_up(build())
        if name != "wordpiece":
            backend = Tokenizer.from_str(tokenizer(name).backend_tokenizer.to_str())
            return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<|endoftext|>")
        pieces = [
            "[PAD]",
            "[UNK]",
            "[CLS]",
            "[SEP]",
            "Ann",
            "##a",
            "R",
            "##ome",
            "in",
            "a",
            ",",
            ".",
            "東",
            "京",
        ]
        backend = Tokenizer(models.WordPiece({piece: id_ for id_, piece in enumerate(pieces)}))
        backend.normalizer = normalizers.BertNormalizer(lowercase=False)
        backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        return PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="[PAD]")

    return build
