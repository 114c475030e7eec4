"""Runs the `python` and `console` blocks of each page, in order, in one namespace and one empty folder."""

import os
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from hf_tiktoken.vocab import FAMILIES

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```(python|console)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMANDS = ("hf-tiktoken ", "echo ", "printf ")
NEEDS_DATA = re.compile("|".join([*FAMILIES.keys() - {"gpt2", "r50k_base"}, r"gpt-[3-9]", "count_chat"]))
OPTIONAL_LIBRARIES = {
    "chonkie": r"import chonkie",
    "datasets": r"(import|from) datasets",
    "langchain_text_splitters": r"from langchain",
    "llama_index.core": r"from llama_index",
    "pyarrow": r"pyarrow|\.parquet",
    "ray": r"import ray",
    "torch": r"torch|AutoModel|[\"']pt[\"']",
}


def blocks_of(text):
    return [(kind, textwrap.dedent(code)) for _, kind, code in BLOCK.findall(text)]


PAGES = {
    str(page.relative_to(ROOT)): blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := blocks_of(page.read_text("utf-8")))
}


def run_console(block):
    """Each command must succeed, and print the lines that follow it. "..." stands for one word."""
    before, *sessions = re.split(r"^\$ ", block, flags=re.MULTILINE)
    assert not before, "A console block starts with a command."
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for session in sessions:
        command, *lines = session.splitlines()
        assert command.startswith(COMMANDS), f"Put {command!r} in an sh block."
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        for line in lines:
            words = (r"\S+" if word == "..." else re.escape(word) for word in line.split())
            assert re.search(r"(?<!\S)" + r"\s+".join(words) + r"(?!\S)", done.stdout) or not line, command


def run_blocks(blocks, name):
    namespace = {"__name__": "example"}
    for number, (kind, code) in enumerate(blocks, 1):
        if kind == "python":
            exec(compile(code, f"{name}, block {number}", "exec"), namespace)
        else:
            run_console(code)


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, request, tmp_path, monkeypatch):
    code = "".join(code for _, code in PAGES[page])
    if NEEDS_DATA.search(code):
        request.getfixturevalue("data")
    for library, sign in OPTIONAL_LIBRARIES.items():
        if re.search(sign, code):
            pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    run_blocks(PAGES[page], page)


def test_the_api_reference_is_that_of_the_docstrings():
    rendered = runpy.run_path(str(ROOT / "scripts/api_reference.py"))["render"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == rendered, "Run python scripts/api_reference.py."


@pytest.mark.parametrize(
    "page",
    [
        "```python\nassert 1 == 2\n```",
        "- In a list:\n  ```console\n  $ echo 118\n  18\n  ```",
        "```console\n$ echo 1 | false\n```",
        "```console\n$ true\n```",
    ],
)
def test_a_wrong_example_fails(page):
    with pytest.raises(AssertionError):
        run_blocks(blocks_of(page), "page")
