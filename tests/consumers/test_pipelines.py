import copy
import warnings

import pytest
import transformers

from tests.parity import needs_stock_windows

pytest.importorskip("torch")


@needs_stock_windows
@pytest.mark.parametrize("strategy", ["simple", "first", "max"])
def test_token_classification_finds_what_it_finds_with_gpt2s_own_tokenizer(
    tokenizer, hub_tokenizer, tagger, strategy
):
    text = "Xerxes flew from New York to 東京 🦜 and on to Amsterdamville, twice in 2024. " * 3
    theirs = copy.deepcopy(hub_tokenizer)
    theirs.model_max_length, theirs.pad_token = 24, theirs.eos_token
    found = []
    for candidate in (tokenizer(model_max_length=24, pad_token="<|endoftext|>"), theirs):
        tag = transformers.pipeline("token-classification", tagger.eval(), tokenizer=candidate, device="cpu")
        with warnings.catch_warnings(action="ignore"):  # about byte-level tokens having no word marker
            found.append(tag(text, aggregation_strategy=strategy, stride=6))
    assert found[0] == found[1]
    assert found[0][-1]["end"] > len(text) * 2 / 3


def test_pretrained_gpt2_streams_the_same_text(tokenizer, hub_tokenizer):
    model = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2")
    for prompt in ("The capital of France is", "日本の首都は"):
        texts = []
        for candidate in (tokenizer(), hub_tokenizer):
            streamer = transformers.TextIteratorStreamer(candidate, timeout=60)
            generate = transformers.pipeline(
                "text-generation", model, tokenizer=copy.copy(candidate), device="cpu"
            )
            [result] = generate(prompt, max_new_tokens=8, do_sample=False, streamer=streamer)
            texts.append((result["generated_text"], list(streamer)))
        assert texts[0] == texts[1]
        assert len(texts[0][0]) > len(prompt)
        assert "".join(texts[0][1]) == texts[0][0]
