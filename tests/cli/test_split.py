import base64
import errno
import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MANIFEST = ".hf-tiktoken-chunks"
TEXT = "First paragraph, with 猫.\r\n\r\nSecond one. It has two sentences.\r\n" * 8


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.name != MANIFEST}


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
    split(12, file="-", stdin=TEXT)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "--overwrite" in split(500, file="-", stdin="other").error
    assert contents(out) == before
    assert split(500, "--overwrite", file="-", stdin="other").status == 0
    assert contents(out) == {"chunk-0001.txt": b"other", "notes.txt": b"mine"}


@pytest.mark.parametrize(
    "name",
    [
        "chunk-0001.summary",
        "chunk-0001.txt",
        "chunk-0001.md.bak",
        "chunk-2024.md",
        "chunk-0000.md",
        "chunk-00001.md",
    ],
)
def test_overwrite_keeps_files_that_split_did_not_write(split, out, name):
    split(12)
    (out / name).write_text("mine")
    assert split(500, "--overwrite").status == 0
    assert contents(out) == {"chunk-0001.md": TEXT.encode(), name: b"mine"}


def test_a_replaced_chunk_keeps_its_mode(split, out):
    split(12)
    (out / "chunk-0001.md").chmod(0o600)
    split(500, "--overwrite")
    assert (out / "chunk-0001.md").stat().st_mode & 0o777 == 0o600


def test_a_file_that_could_be_taken_for_a_new_chunk_is_named(split, out):
    split(12)
    (out / "chunk-0099.md").write_text("mine")
    assert "Kept out/chunk-0099.md" in split(500, "--overwrite").err


@pytest.mark.parametrize("budget", [12, 40, 500])
@pytest.mark.parametrize("is_edit", [False, True])
def test_an_edited_chunk_or_a_file_that_continues_the_numbering_stops_the_run(split, out, budget, is_edit):
    split(40)
    mine = out / f"chunk-{2 if is_edit else len(contents(out)) + 1:04}.md"
    mine.write_bytes(mine.read_bytes().swapcase() if is_edit else b"mine")
    before = contents(out)
    assert (
        f"{mine.name} {'has been changed' if is_edit else 'is in the way'}"
        in split(budget, "--overwrite").error
    )
    assert contents(out) == before
    mine.unlink()
    assert split(budget, "--overwrite").status == 0
    assert b"".join(contents(out).values()) == TEXT.encode()


def test_numbered_files_without_a_record_are_the_users(split, out):
    out.mkdir()
    (out / "chunk-0001.md").write_text("mine")
    assert "no record" in split(12, "--overwrite").error
    assert contents(out) == {"chunk-0001.md": b"mine"}


def test_stored_chunks_are_known_and_replaced(split, out):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.4.0" / "chunks", out)
    assert split(500, "--overwrite", file="-", stdin="new").status == 0
    assert contents(out) == {"chunk-0001.txt": b"new"}


def test_chunks_of_two_suffixes_share_a_folder(split, out):
    for _ in range(2):
        assert split(500, "--overwrite").status == split(500, "--overwrite", file="-", stdin="a").status == 0
    assert contents(out) == {"chunk-0001.md": TEXT.encode(), "chunk-0001.txt": b"a"}


def test_a_folder_and_a_compressed_file_are_read(split, out):
    Path("docs").mkdir()
    Path("docs/a.md.gz").write_bytes(gzip.compress(b"# a"))
    assert split(500, file="docs").status == 0
    assert contents(out / "a.md.gz") == {"chunk-0001.md": b"# a"}


@pytest.mark.parametrize(
    "make", [lambda path: path.write_text("mine"), lambda path: path.symlink_to("../book.md"), Path.mkdir]
)
def test_a_users_file_with_a_new_chunks_name_stops_the_run(split, out, make):
    split(500)
    make(out / "chunk-0003.md")
    assert "chunk-0003.md is in the way" in split(12, "--overwrite").error
    assert sorted(path.name for path in out.glob("chunk-*")) == ["chunk-0001.md", "chunk-0003.md"]
    assert (out / "chunk-0001.md").read_bytes() == TEXT.encode()


@pytest.mark.parametrize(
    ("budget", "file", "message"),
    [
        (5, "out/chunk-0001.md", "would delete"),
        (5, "-", "is empty"),
        (1, "book.md", "budget"),
        (5, "out", "lies in the input folder"),
    ],
)
def test_bad_input_leaves_earlier_chunks(split, out, budget, file, message):
    split(12)
    before = contents(out)
    assert message in split(budget, "--overwrite", file=file).error
    assert contents(out) == before


@pytest.mark.parametrize(
    ("method", "failing_call"), [("write_bytes", 3), ("rename", 2), ("replace", 2), ("replace", 12)]
)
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
        "sys.addaudithook(lambda name, args: name == 'open' and 'new-4' in str(args[0]) and os._exit(9));"
        "main('split book.md --out out -e gpt2 --max-tokens 12 --overwrite'.split())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert {path.name: path.read_bytes() for path in out.glob("chunk-*")} == before


def test_a_run_that_is_killed_among_its_renames_can_be_repeated(split, out):
    split(40)
    script = (
        "import os, sys; from hf_tiktoken.cli import main;"
        "sys.addaudithook(lambda name, args: name == 'os.rename' and 'new-4' in args[0] and os._exit(9));"
        "main('split book.md --out out -e gpt2 --max-tokens 12 --overwrite'.split())"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert split(500, "--overwrite").status == 0
    assert {path.name: path.read_bytes() for path in out.glob("chunk-*")} == {"chunk-0001.md": TEXT.encode()}


NOTES = "# Pets\n\n## Cats\n\nThey sleep.\n\n## Dogs\n\nThey bark.\n"


def records(outcome):
    assert outcome.status == 0
    return [json.loads(line) for line in outcome.out.splitlines()]


@pytest.fixture
def jsonl(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **streams: records(run("split", "--jsonl", *arguments, **streams))


@pytest.mark.parametrize(
    ("name", "options", "headings"),
    [
        ("a.md", [], ["Pets", "Dogs"]),
        ("A.MARKDOWN", [], ["Pets", "Dogs"]),
        ("a.txt", [], []),
        ("a.txt", ["--format", "markdown"], ["Pets", "Dogs"]),
        ("a.md", ["--format", "text"], []),
    ],
)
def test_the_suffix_picks_the_format_unless_it_is_given(jsonl, name, options, headings):
    Path(name).write_text(NOTES)
    assert jsonl(name, "-e", "gpt2", "--max-tokens", 16, *options)[-1]["headings"] == headings


def test_json_lines_place_each_chunk_in_its_file(jsonl, oracle):
    texts = {"a.md": NOTES, "empty.txt": "", "b.txt": TEXT + "\u2028\x85\x1b[2J\x9b"}
    for name, text in texts.items():
        Path(name).write_bytes(text.encode())
    found = jsonl(*texts, "-e", "gpt2", "--max-tokens", 16)
    for name, text in texts.items():
        own = [record for record in found if record["path"] == name]
        assert "".join(record["text"] for record in own) == text
        assert [record["number"] for record in own] == list(range(1, len(own) + 1))
        for record in own:
            assert record["text"] == text[record["start"] : record["end"]]
            assert record["n_tokens"] == len(oracle("gpt2").encode(record["text"]))


def test_each_of_many_files_gets_a_folder(split, out):
    for name in ("a", "b"):
        Path(name).mkdir()
        Path(name, "README.md").write_text(name)
    assert split(500, "a/README.md", "b/README.md", "./a/README.md").status == 0
    assert {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("chunk-*")} == {
        "a/README.md/chunk-0001.md": b"a",
        "b/README.md/chunk-0001.md": b"b",
        "book.md/chunk-0001.md": TEXT.encode(),
    }


def test_one_bad_file_among_many_is_named_and_nothing_is_written(split, out):
    Path("bird.txt").write_text("🦜", "utf-8")
    Path("plain.txt").write_text("a b c")
    assert "bird.txt: The character" in split(2, "bird.txt", file="plain.txt").error
    assert not out.exists()


@pytest.mark.parametrize("options", [[], ["--out", "out", "--jsonl"]])
def test_exactly_one_kind_of_output_is_chosen(run, options):
    assert "--jsonl" in run("split", "-", "-e", "gpt2", *options, stdin="a").error


def test_room_for_special_tokens(jsonl, data):
    found = jsonl("-", "-e", "llama3", "--max-tokens", 3, "--add-special-tokens", stdin="a b c d")
    assert [(record["text"], record["n_tokens"]) for record in found] == [("a b", 3), (" c d", 3)]
    assert jsonl("-", "-e", "llama3", "--max-tokens", 3, stdin="a b c d") == found
    assert (
        jsonl("-", "-e", "llama3", "--max-tokens", 3, "--no-special-tokens", stdin="a b c")[0]["text"]
        == "a b c"
    )


@pytest.mark.parametrize("options", [["--family", "gpt2"], ["--pattern", r"\s?\S+|\s"]])
def test_a_rank_file_of_no_known_family(jsonl, options):
    tokens = [*(bytes([byte]) for byte in range(256)), b"ab"]
    Path("mine.tiktoken").write_bytes(
        b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens))
    )
    assert [record["n_tokens"] for record in jsonl("-", "-e", "mine.tiktoken", *options, stdin="abab")] == [2]


def test_the_chunks_of_a_deleted_file_are_kept_and_named(split, out):
    Path("docs").mkdir()
    for name in "a.md", "b.md":
        Path("docs", name).write_text(name)
    split(12, file="docs")
    assert split(12, "--overwrite", file="docs").err == ""
    Path("docs/b.md").unlink()
    assert split(12, "--overwrite", file="docs").err.startswith("Kept out/b.md: ")
    assert contents(out / "b.md") == {"chunk-0001.md": b"b.md"}
