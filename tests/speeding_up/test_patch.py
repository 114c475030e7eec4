"""`patch_transformers` reaches code that loads its own tokenizers, and leaves no trace."""

import multiprocessing
import subprocess
import sys

import pytest
from transformers import AutoProcessor, AutoTokenizer, GPT2Tokenizer, PreTrainedTokenizerFast, pipeline

from hf_tiktoken import load, patch_transformers
from tests import parity
from tests.speeding_up.sameness import saved_files

GPT2, TEXT = "openai-community/gpt2", "Hello world, 今日は"


def is_sped_up(name=GPT2):
    tokenizer = AutoTokenizer.from_pretrained(name)
    return hasattr(tokenizer, "engine_status") and tokenizer.engine_status().running


def test_it_nests_and_is_undone():
    before = dict(vars(PreTrainedTokenizerFast))
    undo = patch_transformers()
    with patch_transformers():
        assert is_sped_up()
    assert is_sped_up()
    undo()
    undo()
    assert not is_sped_up()
    assert dict(vars(PreTrainedTokenizerFast)) == before


def test_the_tokenizer_is_as_without_it(tmp_path):
    stock = GPT2Tokenizer.from_pretrained(GPT2, add_prefix_space=True)
    load("gpt2").save_pretrained(tmp_path / "ours")
    with patch_transformers():
        fast = GPT2Tokenizer.from_pretrained(GPT2, add_prefix_space=True)
        assert type(AutoTokenizer.from_pretrained(tmp_path / "ours")).__name__ == "TiktokenTokenizer"
    assert isinstance(fast, GPT2Tokenizer)
    with parity.compiled_path():
        assert parity.assert_same_call(fast, stock, [[TEXT, ""]], {"return_offsets_mapping": True})
    assert saved_files(fast, tmp_path / "fast") == saved_files(stock, tmp_path / "stock")


def test_importing_patches_nothing():
    code = f"""
from hf_tiktoken import patch_transformers
from transformers import AutoTokenizer
assert not hasattr(AutoTokenizer.from_pretrained({GPT2!r}), "engine_status")"""
    subprocess.run([sys.executable, "-c", code], check=True)


def report(answers):
    answers.put(is_sped_up())


def test_a_spawned_worker_has_it():
    context = multiprocessing.get_context("spawn")
    answers = context.Queue()
    with patch_transformers():
        worker = context.Process(target=report, args=[answers])
        worker.start()
        assert answers.get(timeout=120)
    worker.join()


def test_a_pipeline_and_a_processor():
    pytest.importorskip("torch")
    options = {"max_new_tokens": 3, "do_sample": False}
    expected = pipeline("text-generation", "distilbert/distilgpt2")(TEXT, **options)
    with patch_transformers():
        generate = pipeline("text-generation", "distilbert/distilgpt2")
        processor = AutoProcessor.from_pretrained("openai/whisper-tiny")
    with parity.compiled_path():
        assert generate(TEXT, **options) == expected
    with parity.compiled_path():
        assert processor(text=TEXT) == AutoProcessor.from_pretrained("openai/whisper-tiny")(text=TEXT)


def test_sentence_transformers():
    model_class = pytest.importorskip("sentence_transformers").SentenceTransformer
    name = "sentence-transformers/all-MiniLM-L6-v2"
    expected = model_class(name).encode([TEXT, "a"])
    with patch_transformers():
        model = model_class(name)
    assert hasattr(model.tokenizer, "engine_status")
    assert (model.encode([TEXT, "a"]) == expected).all()
