import gzip
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import hf_tiktoken
from hf_tiktoken.cli import output
from hf_tiktoken.cli.arguments import command_named, fields_of, parse

COMMANDS = ("convert", "verify", "encode", "decode", "count", "split", "compare", "show", "playground")


@pytest.fixture(autouse=True)
def buffered_output(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def command(*arguments, python_options=(), **options):
    return subprocess.run([sys.executable, *python_options, "-m", "hf_tiktoken", *arguments], **options)


def test_no_arguments_lists_every_command(run):
    outcome = run()
    assert outcome.status == 0
    assert [name for name in COMMANDS if f" {name} " not in outcome.out] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example(run, name):
    outcome = run(name, "--help")
    assert outcome.status == 0
    assert f"hf-tiktoken {name}" in outcome.out.partition("Example")[2]


@pytest.mark.parametrize("arguments", [["--help"], ["count", "-e", "gpt2"]])
def test_help_and_a_small_count_import_nothing_heavy(arguments):
    done = command(
        *arguments, python_options=["-X", "importtime"], input="hi", capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert not imported & {"typer", "transformers", "numba", "torch", "gradio"}


@pytest.mark.parametrize(
    "arguments", [["cuont"], ["count", "--no-such-option"], ["split"], ["count", "a\nb\x1b[2J"]]
)
def test_a_mistake_is_one_harmless_line(run, arguments):
    assert "\x1b" not in run(*arguments).error


def test_output_is_utf8_whatever_the_locale(tmp_path):
    (tmp_path / "猫.txt").write_text("a")
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    assert (
        "猫.txt".encode()
        in command("count", tmp_path, "-e", "gpt2", env=environment, capture_output=True).stdout
    )


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = command("count", "-e", "gpt2", input=b"a", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_standard_output_is_one_line():
    with open("/dev/full", "w") as full:
        done = command("count", "-e", "gpt2", input="a", stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


def test_printable_spells_out_what_a_terminal_acts_on():
    assert output.printable("猫\x1b[0m\x9b\n\u202e\udcff") == r"猫\x1b[0m\x9b\n\u202e\udcff"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_appears_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(output, "_SECONDS_BEFORE_PROGRESS", 0)
    with output.progress("[red]Counting", 4) as advance:
        advance(1)
        for _ in range(200 if is_terminal else 4):
            if "25%" not in screen.getvalue():
                time.sleep(0.05)
    assert ("[red]Counting" in screen.getvalue() and "25%" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize("content", ["plain text\n".encode("utf-16le"), b"\0" * 64, b"a\n" * 9000 + b"\0"])
@pytest.mark.parametrize("arguments", [["count"], ["encode"], ["split", "--max-tokens", 9, "--out", "out"]])
def test_a_file_with_nul_bytes_is_not_text(run, tmp_path, monkeypatch, arguments, content):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "given.txt").write_bytes(content)
    message = run(*arguments, "given.txt", "-e", "gpt2").error
    assert "NUL bytes" in message
    assert "--text-encoding" in message


def test_line_ends_are_written_as_they_are_on_windows(monkeypatch):
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, newline="\r\n"))
    output.use_utf8()
    print("a\nb\r\n", end="", flush=True)
    assert written.getvalue() == b"a\nb\r\n"


@pytest.mark.parametrize(
    ("typed", "offered"), [("cou", "count"), ("count --excl", "--exclude"), ("count -e cl1", "cl100k_base")]
)
def test_shell_completion(run, monkeypatch, capsys, typed, offered):
    monkeypatch.setenv("_HF_TIKTOKEN_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"hf-tiktoken {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        run()
    assert capsys.readouterr().out.split() == [offered]


def test_the_reference_lists_every_option():
    page = (Path(__file__).parents[2] / "docs" / "command.md").read_text("utf-8")
    shared = page.partition("## Choosing a tokenizer")[2]
    for name in COMMANDS:
        row = next(line for line in page.splitlines() if line.startswith(f"| `{name}"))
        options = [field.label for field in fields_of(command_named(name)) if field.option.flags]
        assert [option for option in options if f"`{option}`" not in row + shared] == [], name


def test_version(run):
    assert run("--version") == (0, f"hf-tiktoken {hf_tiktoken.__version__}\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_repeated_option_is_honoured_or_refused(run, name):
    fields = fields_of(command_named(name))
    required = ["x" for field in fields if field.is_required]
    with_values = [field for field in fields if field.option.flags and field.kind is not bool]
    assert with_values
    for field in with_values:
        first, second, *_ = field.choices or "12"
        arguments = [*required, field.option.flags[0], first, field.option.flags[-1], second]
        if field.is_repeatable:
            assert list(map(str, getattr(parse(name, arguments), field.name))) == [first, second]
        else:
            assert f"{field.label} is given more than once" in run(name, *arguments).error


def test_a_flag_may_be_repeated_but_not_contradicted(run):
    assert parse("count", ["--json", "-e", "gpt2", "--json", "--encoding=gpt2"]).as_json is True
    flags = [[], ["--add-bos"], ["--no-add-bos"]]
    assert [parse("convert", ["a", "b", *flag]).add_bos for flag in flags] == [None, True, False]
    assert "more than once" in run("convert", "a", "b", "--add-bos", "--no-add-bos").error


def test_arguments_as_shells_pass_them():
    parsed = parse("count", ["a", "-egpt2", "--exclude", "--x", "-", "--format=CSV", "--", "--json"])
    assert list(map(str, parsed.paths)) == ["a", "-", "--json"]
    assert (parsed.encoding, parsed.exclude, parsed.input_format, parsed.as_json) == (
        "gpt2",
        ["--x"],
        "csv",
        False,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("count --col a", "no such option: --col. Did you mean --column?"),
        ("count --max -1", "--max must be at least 0"),
        ("count --max 1.5", "--max takes a whole number"),
        ("count --format xml", "--format takes one of text, whole"),
        ("count --max", "--max option requires"),
        ("playground --port 65536", "--port must be at most 65535"),
        ("convert gpt2", "FOLDER is missing"),
        ("show two words", "'words' is one argument too many"),
    ],
)
def test_a_wrong_argument_is_explained(run, arguments, message):
    assert message in run(*arguments.split()).error


@pytest.mark.parametrize(
    "arguments", [["show", "--ids", "-f"], ["compare", "-f"], ["count"], ["split", "--jsonl"]]
)
def test_every_command_unpacks_a_file(run, tmp_path, arguments):
    (tmp_path / "a.txt").write_bytes(b"Hello there")
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"Hello there"))
    plain, packed = (run(*arguments, tmp_path / name, "-e", "gpt2") for name in ("a.txt", "a.txt.gz"))
    assert (packed.status, packed.out.replace(".gz", "")) == (0, plain.out)
