import errno
import subprocess
import sys
from pathlib import Path

import pytest

TEXT = "First paragraph, with 猫.\r\n\r\nSecond one. It has two sentences.\r\n" * 8


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


@pytest.fixture
def split(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("book.md").write_bytes(TEXT.encode("utf-8-sig"))
    return lambda budget, *options, file="book.md", **streams: run(
        "split", file, "--out", "out", "-e", "gpt2", "--max-tokens", budget, *options, **streams
    )


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_the_files_sort_in_order_and_join_to_the_input(split, out, oracle):
    outcome = split(12)
    files = contents(out)
    assert b"".join(files.values()) == TEXT.encode()
    assert max(len(oracle("gpt2").encode(content.decode())) for content in files.values()) <= 12
    assert f"Wrote {len(files)} chunks: out/chunk-0001.md to chunk-00{len(files)}.md" in outcome.out


def test_ten_thousand_files_still_sort_in_order(split, out):
    text = " a" * 9_999 + " b"
    split(1, file="-", stdin=text)
    assert b"".join(contents(out).values()) == text.encode()


def test_overlap_and_separators(split, out):
    split(6, "--separator", r"\n#", file="-", stdin="a\n# b\nc\nd")
    assert contents(out) == {"chunk-0001.txt": b"a\n", "chunk-0002.txt": b"# b\nc\nd"}
    split(3, "--overlap", 1, "--overwrite", file="-", stdin="a b c d e")
    assert list(contents(out).values()) == [b"a b c", b" c d e"]


def test_an_earlier_run_is_replaced_only_on_request_and_then_wholly(split, out):
    split(12)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "--overwrite" in split(500, file="-", stdin="other").error
    assert contents(out) == before
    assert split(500, "--overwrite", file="-", stdin="other").status == 0
    assert contents(out) == {"chunk-0001.txt": b"other", "notes.txt": b"mine"}


@pytest.mark.parametrize(
    ("budget", "file", "message"),
    [
        (5, "out/chunk-0001.md", "would delete"),
        (5, "-", "is empty"),
        (1, "book.md", "budget"),
        (5, "out", "directory"),
    ],
)
def test_bad_input_leaves_earlier_chunks(split, out, budget, file, message):
    split(12)
    before = contents(out)
    assert message in split(budget, "--overwrite", file=file).error
    assert contents(out) == before


@pytest.mark.parametrize(("method", "failing_call"), [("write_bytes", 3), ("rename", 2), ("rename", 12)])
def test_a_full_disk_leaves_earlier_chunks(split, out, monkeypatch, method, failing_call):
    split(40)
    before = contents(out)
    real, calls = getattr(Path, method), []

    def failing(path, argument):
        calls.append(path)
        if len(calls) == failing_call:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, argument)

    monkeypatch.setattr(Path, method, failing)
    assert "No space left" in split(12, "--overwrite").error
    assert contents(out) == before


def test_a_kill_while_writing_leaves_earlier_chunks(split, out):
    split(40)
    before = contents(out)
    script = (
        "import os, sys; from hf_tiktoken.cli import main;"
        "sys.addaudithook(lambda name, args: name == 'open' and '0005.md' in str(args[0]) and os._exit(9));"
        "main('split book.md --out out -e gpt2 --max-tokens 12 --overwrite'.split())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert {path.name: path.read_bytes() for path in out.glob("chunk-*")} == before
