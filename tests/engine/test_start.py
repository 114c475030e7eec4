"""Fresh processes: whichever library and disk cache the engine finds, calls give the right results."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hf_tiktoken
from hf_tiktoken._support import cache
from hf_tiktoken.engine.kernels import naming
from tests import generated

TEXT = "Caches never change 2024 ids: 今日は " + "".join(generated.FRAGMENTS) * 40 + "ab" * 3000
PROGRAM = f"""
import json, sys
from hf_tiktoken.engine import open_encoder

def report(**more):
    encoder, text = open_encoder("gpt2"), {TEXT!a}
    ids = encoder.encode([text] * 40).ids.reshape(40, -1)[-1].tolist()
    assert encoder.text_of(ids) == text and encoder.ids_of(text[:12]) == ids[:3]
    mapped = [line.split() for line in open("/proc/self/maps")] if sys.platform == "linux" else []
    mapped = {{line[-1]: line[1] for line in mapped}}
    modules = list(sys.modules)
    print(json.dumps(dict(ids=ids, reason=encoder.status.reason, mapped=mapped, modules=modules, **more)))
"""
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def start(ending="report()", cwd=None, **environment):
    return subprocess.Popen(
        [sys.executable, "-W", "always::UserWarning", "-c", PROGRAM + ending],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.fixture(scope="module")
def finish(oracle):
    """finish(process) checks the ids that it reports, and gives its report and what it warned of."""
    expected = oracle("gpt2").encode(TEXT)

    def wait_for(process):
        output, warned = process.communicate(timeout=300)
        assert process.returncode == 0 and output, warned
        report = json.loads(output)
        assert report["ids"] == expected
        return report, warned

    return wait_for


def test_nothing_is_compiled_and_transformers_is_not_imported(finish):
    report, warned = finish(start())
    assert (report["reason"], warned) == (None, "")
    assert not {"numba", "llvmlite", "transformers"} & set(report["modules"])


def test_while_python_shuts_down(finish):
    assert finish(start("import atexit; atexit.register(report)"))[0]["reason"] is None


@needs_linux
def test_a_processor_without_avx2_gets_the_baseline_library(finish):
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    for disabled, has_avx2 in (("", bool({"X86_V3", "AVX2"} & set(found))), (" ".join(found), False)):
        report, _ = finish(start(NPY_DISABLE_CPU_FEATURES=disabled))
        libraries = [Path(path).name for path in report["mapped"] if Path(path).name.startswith("kernels-")]
        assert libraries == [naming.library_path(naming.MODERN if has_avx2 else naming.BASELINE).name]


CALLS = """
import tokenizers
from hf_tiktoken import load
from transformers import PreTrainedTokenizerFast
ours = load("gpt2", add_eos_token=True)
stock = PreTrainedTokenizerFast(tokenizer_object=ours.backend_tokenizer, pad_token=ours.pad_token)
windows = tokenizers.__version__ != "0.23.2"  # with which the stock class loses some
options = dict(padding=True, truncation=True, max_length=6, stride=1, return_overflowing_tokens=windows)
for given in ({}, options, {"return_offsets_mapping": True}):
    for texts in ("Hi", ["one two three four five six seven", ""]):
        assert ours(texts, **given).data == stock(texts, **given).data
assert ours.batch_decode([[15496, 995], []]) == ["Hello world", ""]
assert not ours.engine_status().running
report()
"""


@pytest.mark.parametrize("fault", ["missing", "stale", "damaged"])
def test_without_its_library_the_package_warns_once_and_gives_the_same_results(finish, tmp_path, fault):
    package = shutil.copytree(Path(hf_tiktoken.__file__).parent, tmp_path / "hf_tiktoken")
    kernels = package / "engine" / "kernels"
    if fault == "stale":
        with open(kernels / "split.py", "a", encoding="utf-8") as source:
            source.write("# edited\n")
    for library in kernels.glob("*.so") if fault != "stale" else ():
        library.unlink() if fault == "missing" else library.write_bytes(b"no library")
    report, warned = finish(start(CALLS if fault == "missing" else "report()", cwd=tmp_path))
    assert "library is missing" in report["reason"]
    assert warned.count("UserWarning") == warned.count("runs at the stock speed") == 1


def test_a_cache_that_is_raced_for_damaged_or_unwritable(finish, tmp_path):
    folder = tmp_path / "cache"
    (tmp_path / "file").touch()  # no folder can be made under it, even by root
    racers = [start(HF_TIKTOKEN_CACHE_DIR=path) for path in (folder, folder, tmp_path / "file" / "cache")]
    assert [finish(racer)[0]["reason"] for racer in racers] == [None] * 3

    whole = {path: path.stat().st_ino for path in folder.iterdir()}
    finish(start(HF_TIKTOKEN_CACHE_DIR=folder))
    assert whole == {path: path.stat().st_ino for path in folder.iterdir()}, "a whole cache is only read"

    contents = [path.read_bytes() for path in whole]
    for shift in (0, 2):
        for index, (path, content) in enumerate(zip(whole, contents, strict=True)):
            middle = len(content) // 2
            flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
            path.write_bytes([flipped, content[:middle], contents[index - 1], b""][(index + shift) % 4])
        assert finish(start(HF_TIKTOKEN_CACHE_DIR=folder))[0]["reason"] is None


def test_writing_over_the_cache_does_not_reach_a_running_process(finish, tmp_path):
    finish(start(HF_TIKTOKEN_CACHE_DIR=tmp_path))
    ending = f"""
import pathlib
open_encoder("gpt2")
for index, path in enumerate(pathlib.Path({str(tmp_path)!r}).iterdir()):
    path.write_bytes(b"\\xff" * (index % 2) * path.stat().st_size)
report()
"""
    assert finish(start(ending, HF_TIKTOKEN_CACHE_DIR=tmp_path))[0]["reason"] is None


def test_the_cache_holds_read_only_numbers_and_never_objects(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_CACHE_DIR", str(tmp_path))
    cache.write_arrays("numbers", [np.arange(6).reshape(2, 3), np.zeros(0, bool)])
    table, empty = cache.read_arrays("numbers")
    assert (table.tolist(), table.flags.writeable, empty.dtype) == ([[0, 1, 2], [3, 4, 5]], False, bool)
    cache.write_arrays("objects", [np.array([print], object)])
    with pytest.raises(ValueError, match="OBJECT"):
        cache.read_arrays("objects")


def test_the_cache_drops_what_was_used_longest_ago_and_no_other_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 350_000)
    (tmp_path / "notes.txt").write_bytes(bytes(400_000))
    for key in "abcde":
        for path in tmp_path.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        cache.write(key, bytes(100_000))
        cache.read("a")
    assert [key for key in "abcde" if cache.read(key)] == ["a", "d", "e"]
    assert (tmp_path / "notes.txt").exists()
