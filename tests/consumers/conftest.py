import pytest


@pytest.fixture(scope="session")
def padded(tokenizer):
    """GPT-2's vocabulary with a padding token of its own."""
    return tokenizer(pad_token="<|pad|>")


@pytest.fixture(scope="session")
def hub_tokenizer():
    """The tokenizer that ships with the pretrained GPT-2."""
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained("openai-community/gpt2")


@pytest.fixture
def tagger(padded):
    """A tiny, untrained token classifier."""
    pytest.importorskip("torch")
    from transformers import BertConfig, BertForTokenClassification, set_seed

    set_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    labels = dict(enumerate(["O", "B-LOC", "I-LOC"]))
    config = BertConfig(vocab_size=len(padded), pad_token_id=padded.pad_token_id, id2label=labels, **sizes)
    return BertForTokenClassification(config)
