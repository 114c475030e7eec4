"""What differs between systems. It is short, since scripts/try_platforms.py also runs it under emulation."""

import json
import multiprocessing
import os
import stat
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

from hf_tiktoken import load
from hf_tiktoken.engine import open_encoder
from tests import generated
from tests.cli.conftest import run  # noqa: F401
from tests.parity import compiled_path

LINES = ["Good morning! 今日は元気？", "café 🦜 2024", "a\x1ab"]  # Ctrl-Z ends a text file on Windows
TEXT = "".join(generated.FRAGMENTS) * 20 + "ab" * 3000
ON_WINDOWS = sys.platform == "win32"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, whose name fits no code page. It holds `in.txt` as Notepad saves it."""
    (path := tmp_path / "données 猫 [1]").mkdir()
    (path / "in.txt").write_bytes("".join(f"{line}\r\n" for line in LINES).encode("utf-8-sig"))
    monkeypatch.chdir(path)
    return path


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def command(*arguments, **options):
    """In a new process, whose streams start in the code page of a Western Windows."""
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    program = [sys.executable, "-W", "error::UserWarning", "-m", "hf_tiktoken", *arguments]
    return subprocess.run(program, env=environment, stderr=subprocess.PIPE, **options)


def test_the_engine_gives_tiktokens_ids_and_text(oracle, tokenizer):
    texts = [TEXT, *LINES, ""] * 4
    expected = list(map(oracle("gpt2").encode, texts))
    with compiled_path():
        assert tokenizer()(texts)["input_ids"] == expected
    assert tokenizer().batch_decode(expected) == list(map(oracle("gpt2").decode, expected))
    # A new thread has used none of its stack, which Windows grows only a page at a time.
    with compiled_path(), ThreadPoolExecutor(2) as threads:
        assert list(threads.map(tokenizer().encode, texts)) == expected


def test_a_spawned_worker_runs_the_engine(oracle):
    encoder = open_encoder("gpt2")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert worker.submit(encoder.ids_of, TEXT).result() == oracle("gpt2").encode(TEXT)
        assert worker.submit(getattr, encoder, "status").result().running


def test_convert_verify_and_saving_over_a_loaded_folder(run, folder, oracle):  # noqa: F811
    assert run("convert", "gpt2", folder / "saved").status == 0
    assert run("verify", "saved", "in.txt").status == 0
    loaded = load(str(folder / "saved"), engine="compiled")
    loaded.chat_template = template = "猫\n{{ messages[0].content }}\n"
    loaded.save_pretrained("saved")
    again = load(Path("saved"), engine="compiled")
    assert (again.encode(TEXT), again.chat_template) == (oracle("gpt2").encode(TEXT), template)


@pytest.mark.parametrize("name", ["ids.parquet", "ids.idx", "ids.bin"])
def test_encode_twice_and_decode(run, folder, name):  # noqa: F811
    for _ in range(2):
        assert (
            run("encode", "in.txt", "--format=text", "-e", "gpt2", "--eos", "-o", folder / name).status == 0
        )
        assert run("decode", name).out == "".join(f"{line}\n" for line in LINES)


def test_count_split_show_and_compare(run, folder, oracle):  # noqa: F811
    text = (folder / "in.txt").read_bytes().decode("utf-8-sig")
    ids = oracle("gpt2").encode(text)
    assert run("count", "-e", "gpt2", "*.txt", "--max", len(ids)).status == 0
    assert run("count", "-e", "gpt2", "*.txt", "--max", len(ids) - 1).status == 1
    for _ in range(2):
        assert run("split", "in.txt", "-e", "gpt2", "--out", folder / "chunks", "--overwrite").status == 0
    assert (folder / "chunks/chunk-0001.txt").read_bytes().strip() == text.strip().encode()
    assert str(ids[0]) in run("show", "-f", "in.txt", "-e", "gpt2", "--ids").out
    assert json.loads(run("compare", "-f", "in.txt", "-e", "gpt2", "--json").out)[0]["tokens"] == len(ids)


def test_vocab_learns_the_commonest_pair(run, folder):  # noqa: F811
    options = ["-e", "gpt2", "--vocab-size=259", "--hold-out=0", "-o", folder / "trained"]
    assert run("vocab", "train", *options, stdin="xyz xy\r\n" * 9).status == 0
    assert load("trained").tokenize("xyz") == ["xy", "z"]


def test_a_globs_files_are_in_the_same_order_everywhere(run, folder):  # noqa: F811
    for name in ("a", "B", "c"):
        (folder / f"{name}.md").write_text(name)
    assert run("decode", "-e", "gpt2", stdin=run("encode", "-e", "gpt2", "*.md").out).out == "B\na\nc\n"


def test_pipes_carry_utf8_and_keep_their_line_ends(folder):
    piped = (folder / "in.txt").read_bytes()
    done = command("split", "-", "--jsonl", "-e", "gpt2", input=piped, stdout=subprocess.PIPE)
    assert (done.stderr, done.stdout.count(b"\r"), "今日".encode() in done.stdout) == (b"", 0, True)
    assert json.loads(done.stdout)["text"].strip() == "\r\n".join(LINES)


def test_a_reader_that_has_had_enough_is_no_error(folder):
    reader, writer = os.pipe()
    os.close(reader)
    done = command("encode", "in.txt", "-e", "gpt2", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("held", ["ids.bin", "ids.idx"])
def test_a_token_file_that_is_mapped_is_replaced_whole_or_not_at_all(run, folder, held):  # noqa: F811
    assert run("encode", "in.txt", "--format=text", "-e", "gpt2", "-o", "ids.idx").status == 0
    before, mapped = contents(folder), np.memmap(held, mode="r")
    outcome = run("encode", "-e", "gpt2", "-o", "ids.idx", "--format=text", stdin="other")
    assert mapped.tobytes() == before[held]
    if ON_WINDOWS:
        assert f"{held}: It is in use" in outcome.error
        assert contents(folder) == before
    else:
        assert run("decode", "ids.idx").out == "other\n"


@pytest.mark.parametrize("obstacle", ["in use", "read-only"])
def test_a_tokenizer_is_replaced_whole_or_not_at_all(tokenizer, tmp_path, obstacle):
    tokenizer().save_pretrained(tmp_path)
    before, last = contents(tmp_path), tmp_path / "tokenizer_config.json"
    edited = load("gpt2")
    edited.add_tokens(["<new>"])
    with (
        open(last, "rb") as file,
        pytest.raises(PermissionError, match=obstacle) if ON_WINDOWS else nullcontext(),
    ):
        if obstacle == "read-only":
            file.close()
            last.chmod(stat.S_IREAD)
        edited.save_pretrained(tmp_path)
    if ON_WINDOWS:
        assert contents(tmp_path) == before
    else:
        assert load(tmp_path).encode("<new>") == [50257]
