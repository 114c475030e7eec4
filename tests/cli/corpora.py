"""What the tests of `encode` and `decode` share."""

import json
import sys
from pathlib import Path

import pytest

LINES = ["Hello world", "", " 東京は晴れ 🦜", "a <|endoftext|>\u2028b "]
DOCUMENTS = [*LINES, "two\r\nlines\n"]
JSON_LINES = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in DOCUMENTS)
OUTPUTS = ["ids.parquet", "ids.parquet --block-size 5 --position-ids", "ids.bin", "ids.idx"]
AS_LINES = ("--format", "text")
GPT2 = ("-e", "gpt2")
COMMAND = [sys.executable, "-m", "hf_tiktoken", "encode", *GPT2]


def snapshot(folder="."):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def write_corpus():
    """Three files that hold DOCUMENTS 12 times."""
    for folder in "in", "out", "unbroken":
        Path(folder).mkdir()
    for name in "abc":
        Path(f"in/{name}.jsonl").write_text(JSON_LINES * 4, "utf-8")


@pytest.fixture
def small_batches_in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 64)
    monkeypatch.chdir(tmp_path)
