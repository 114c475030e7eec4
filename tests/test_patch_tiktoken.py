import importlib.util
import os
import pickle
import subprocess
import sys

import pytest
import tiktoken
from tiktoken import encoding_for_model, get_encoding, registry

import hf_tiktoken
from hf_tiktoken import Encoding, patch_tiktoken

TINY = {
    "name": "tiny",
    "pat_str": r"\S+|\s+",
    "mergeable_ranks": {bytes([byte]): byte for byte in range(256)} | {b"ab": 256},
    "special_tokens": {"<|end|>": 257},
}
TEXT = "Tokens, 東京の天気 and emoji 🦜 in 2024.\n\n" * 20


def is_on_engine(encoding):
    return isinstance(encoding, Encoding) and encoding._engine is not None


@pytest.fixture(autouse=True)
def plug_in(monkeypatch):
    """tiktoken has loaded nothing yet, and has a plug-in that needs no download."""
    tiktoken.list_encoding_names()
    monkeypatch.setattr(registry, "ENCODINGS", {})
    monkeypatch.setitem(registry.ENCODING_CONSTRUCTORS, "tiny", lambda: TINY)


def run(script, folder, *arguments):
    (file := folder / "program.py").write_text(script, "utf-8")
    environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    done = subprocess.run([sys.executable, file, *arguments], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_functions_that_were_imported_earlier_give_our_encodings(oracle):
    with patch_tiktoken():
        encoding = get_encoding("gpt2")
        assert encoding is encoding_for_model("gpt-2") is tiktoken.get_encoding("gpt2")
    assert is_on_engine(encoding)
    assert encoding.encode(TEXT) == oracle("gpt2").encode(TEXT)


@pytest.mark.parametrize("loaded_before", [False, True])
def test_a_plug_in_is_ours_until_the_patch_is_undone(loaded_before):
    before = loaded_before and get_encoding("tiny")
    undo = patch_tiktoken()
    ours = get_encoding("tiny")
    assert is_on_engine(ours)
    assert ours.encode("abc<|end|>", allowed_special="all") == [256, 99, 257]
    assert pickle.loads(pickle.dumps(ours)).encode("abc") == [256, 99]
    undo()
    assert type(get_encoding("tiny")) is tiktoken.Encoding
    assert not loaded_before or get_encoding("tiny") is before


def test_what_a_program_put_under_a_built_in_name_is_respected(monkeypatch):
    class Own(tiktoken.Encoding):
        pass

    monkeypatch.setitem(registry.ENCODING_CONSTRUCTORS, "gpt2", lambda: TINY)
    with patch_tiktoken():
        registry.ENCODINGS["r50k_base"] = own = Own(**TINY)
        assert get_encoding("gpt2").encode("abc") == [256, 99]
        assert get_encoding("r50k_base") is own
    assert get_encoding("r50k_base") is own


def test_unknown_names_get_tiktokens_errors():
    with patch_tiktoken():
        for module in (tiktoken, hf_tiktoken):
            with pytest.raises(ValueError, match="Unknown encoding nothing"):
                module.get_encoding("nothing")
            with pytest.raises(KeyError, match="Could not automatically map nothing"):
                module.encoding_for_model("nothing")


@pytest.mark.parametrize("order", [1, -1])
def test_the_patch_stays_until_every_call_is_undone(order):
    first, second = [patch_tiktoken(), patch_tiktoken()][::order]
    first()
    first()
    assert is_on_engine(get_encoding("tiny"))
    second()
    assert not is_on_engine(get_encoding("tiny"))


WORKERS = """
import importlib, sys
from tiktoken import registry

library = importlib.import_module(sys.argv[1]).get_context(sys.argv[2])

def report(depth):
    registry.ENCODINGS["bytes"] = registry.Encoding(
        "bytes", pat_str=r"\\S+|\\s+", mergeable_ranks={bytes([n]): n for n in range(256)}, special_tokens={}
    )
    print(type(registry.get_encoding("bytes")).__module__.split(".")[0], flush=True)
    if depth:
        in_worker(depth - 1)

def in_worker(depth):
    worker = library.Process(target=report, args=(depth,))
    worker.start()
    worker.join()

if __name__ == "__main__":
    from hf_tiktoken import patch_tiktoken

    report(0)
    with patch_tiktoken():
        in_worker(1)
    in_worker(0)
"""


@pytest.mark.parametrize(
    ("library", "method"),
    [("multiprocessing", "spawn"), ("multiprocessing", "forkserver"), ("multiprocess", "spawn")],
)
def test_workers_and_their_workers_are_patched_but_importing_patches_nothing(library, method, tmp_path):
    if method not in pytest.importorskip(library).get_all_start_methods():
        pytest.skip(f"needs {method}")
    assert run(WORKERS, tmp_path, library, method) == ["tiktoken", "hf_tiktoken", "hf_tiktoken", "tiktoken"]


def test_langchain(oracle):
    splitters = pytest.importorskip("langchain_text_splitters")
    with patch_tiktoken():
        splitter = splitters.TokenTextSplitter(model_name="gpt-4o", chunk_size=50, chunk_overlap=0)
    ids = oracle("o200k_base").encode(TEXT)
    assert is_on_engine(splitter._tokenizer)
    assert splitter.split_text(TEXT) == [
        oracle("o200k_base").decode(ids[start : start + 50]) for start in range(0, len(ids), 50)
    ]


def test_llama_index(oracle, monkeypatch):
    core = pytest.importorskip("llama_index.core")
    monkeypatch.setattr(core, "global_tokenizer", None)
    with patch_tiktoken():
        encode = core.utils.get_tokenizer()
    assert is_on_engine(encode.func.__self__)
    assert encode(TEXT) == oracle("cl100k_base").encode(TEXT)


LITELLM = """
import sys
from hf_tiktoken import Encoding, patch_tiktoken

patch_tiktoken()
import litellm

seen, encode = [], Encoding.encode
Encoding.encode = lambda self, text, **options: seen.append(text) or encode(self, text, **options)
print(litellm.token_counter(model="gpt-4o", text=sys.argv[1]), sys.argv[1] in "".join(seen))
"""


def test_litellm(oracle, tmp_path):
    """In a process of its own, since importing litellm changes the environment."""
    if not importlib.util.find_spec("litellm"):
        pytest.skip("needs litellm")
    assert run(LITELLM, tmp_path, TEXT) == [str(len(oracle("o200k_base").encode(TEXT))), "True"]
