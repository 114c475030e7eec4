"""Threads, forks and Ctrl-C."""

import multiprocessing
import os
import random
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_tiktoken import load
from hf_tiktoken.convert import live
from tests import generated
from tests.parity import STOCK_READS_ALL, compiled_path, stock_of

TEXTS = [
    "".join(random.Random(seed).choices([*generated.FRAGMENTS, "<|start|>"], k=30)) for seed in range(25)
]
OPTIONS = [
    {},
    {"truncation": True, "max_length": 5},
    {"truncation": True, "max_length": 17, "stride": 3, "return_overflowing_tokens": STOCK_READS_ALL},
    {"padding": "max_length", "max_length": 200},
    {"padding": "max_length", "max_length": 150, "padding_side": "left"},
    {"split_special_tokens": True},
    {"return_offsets_mapping": True},
    {"text_pair": "the pair", "return_token_type_ids": True},
]


@pytest.mark.parametrize("engine", ["compiled", "tokenizers"])
def test_eight_threads_with_different_options(engine):
    tokenizer = load(generated.encoding(), engine=engine)
    stock, before = stock_of(tokenizer), tokenizer.backend_tokenizer.to_str()
    expected = [[stock(text, **options).data for text in TEXTS] for options in OPTIONS]

    def count_right(options, answers):
        return sum(
            tokenizer(text, **options).data == answer
            for text, answer in zip(TEXTS * 50, answers * 50, strict=True)
        )

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(count_right, OPTIONS, expected)) == 10_000
    finally:
        sys.setswitchinterval(interval)
    assert tokenizer.backend_tokenizer.to_str() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forking_while_other_threads_encode_and_start_engines():
    encoding, texts = generated.encoding(), TEXTS * 400
    tokenizer, stop = load(encoding, engine="compiled"), threading.Event()
    expected = [encoding.encode(text, allowed_special="all") for text in texts]

    def check(tokenizer):
        with compiled_path():
            assert tokenizer(texts)["input_ids"] == expected

    def keep_busy(make):
        while not stop.is_set():
            assert make()(texts)["input_ids"] == expected

    def in_child():
        check(tokenizer)
        check(load(encoding, engine="compiled"))

    with ThreadPoolExecutor(2) as pool:
        busy = [
            pool.submit(keep_busy, make)
            for make in (lambda: tokenizer, lambda: load(encoding, engine="compiled"))
        ]
        try:
            for _ in range(6):
                child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
                child.start()
                child.join(90)
                child.kill()
                assert child.exitcode == 0
        finally:
            stop.set()
    assert [future.result() for future in busy] == [None, None]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="this system has no interval timer")
@pytest.mark.parametrize("n_threads", ["1", "2"])
def test_ctrl_c_at_any_moment_leaves_the_tokenizer_working(monkeypatch, n_threads):
    monkeypatch.setenv("RAYON_NUM_THREADS", n_threads)
    encoding, texts = generated.encoding(), ["".join(TEXTS) * 200, *TEXTS]
    expected = [encoding.encode(text, allowed_special="all") for text in texts]
    tokenizer, rng = load(encoding), random.Random(0)

    def work():
        while True:
            tokenizer.add_tokens(["<|start|>"], special_tokens=True)  # so that the engine starts anew
            tokenizer.batch_decode(tokenizer(texts)["input_ids"][1:])

    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(20):
            with pytest.raises(KeyboardInterrupt):
                # It repeats, because Python drops an interrupt that arrives while it runs a finalizer.
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(0.0005, 0.02), 1)
                work()
            signal.setitimer(signal.ITIMER_REAL, 0)
            with compiled_path():
                assert tokenizer(texts)["input_ids"] == expected
                assert tokenizer.encode(texts[1]) == expected[1]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


def test_a_call_that_comes_just_before_an_edit_does_not_hide_it():
    """The edit is held up, as by a switch of threads, after the tokenizer has fetched its backend."""
    tokenizer = load(generated.encoding())
    attributes, new_id = vars(tokenizer._backend), len(tokenizer)
    add_tokens = attributes["add_tokens"]
    attributes["add_tokens"] = lambda tokens: (tokenizer.encode("a"), add_tokens(tokens))[1]
    tokenizer.add_tokens(["<new>"])
    assert tokenizer(["<new>"])["input_ids"] == [[new_id]]


def test_an_edit_that_comes_while_an_earlier_one_is_being_read_is_not_lost(monkeypatch):
    tokenizer = load(generated.encoding())
    backend, first_id, read = tokenizer.backend_tokenizer, len(tokenizer), live.acting_tokens

    def read_and_then_edit(backend):
        monkeypatch.undo()
        tokens = read(backend)
        backend.add_tokens(["<second>"])
        return tokens

    backend.add_tokens(["<first>"])
    monkeypatch.setattr(live, "acting_tokens", read_and_then_edit)
    tokenizer.encode("a")
    assert tokenizer.encode("<first><second>") == [first_id, first_id + 1]
