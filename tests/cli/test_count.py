import json

import pytest

from hf_tiktoken.cli import inputs

TEXT = "Good morning!\r\n\r\n今日は元気 <|endoftext|>\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, n_tokens in {"docs/b.txt": 2, "docs/a/c.md": 1200, "docs/.git/x": 7, "docs/empty": 0}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(" a" * n_tokens)
    return tmp_path / "docs"


@pytest.mark.parametrize(
    ("saved_as", "options"),
    [("utf-8", []), ("utf-8-sig", []), *((name, ["--text-encoding", name]) for name in ("utf-16", "cp932"))],
)
def test_a_file_and_standard_input_count_as_tiktoken_does(run, oracle, tmp_path, saved_as, options):
    file = tmp_path / "text.txt"
    file.write_bytes(TEXT.encode(saved_as))
    for source in ([file], [], ["-"]):
        outcome = run("count", *source, "-e", "gpt2", "--json", *options, stdin=file.read_bytes())
        assert json.loads(outcome.out)["tokens"] == len(oracle("gpt2").encode_ordinary(TEXT))


@pytest.mark.parametrize(("options", "name"), [([], "o200k_base"), (["--model", "gpt-4"], "cl100k_base")])
def test_choosing_the_tokenizer(run, oracle, options, name):
    expected = len(oracle(name).encode_ordinary(TEXT))
    result = json.loads(run("count", "--json", *options, stdin=TEXT).out)
    assert (result["encoding"], result["tokens"]) == (name, expected)


def test_a_file_read_in_blocks(run, oracle, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_CHARACTERS", 211)
    result = json.loads(run("count", "-e", "gpt2", "--json", stdin=TEXT * 300).out)
    assert result["tokens"] == len(oracle("gpt2").encode_ordinary(TEXT * 300))


def test_a_folder_as_a_table_with_costs(run, folder):
    (folder / "circle").symlink_to(folder)
    assert run("count", "docs", "-e", "gpt2", "--price", "2.5").out.splitlines() == [
        "tokens      cost  file",
        " 1,200  0.003000  docs/a/c.md",
        "     2  0.000005  docs/b.txt",
        "     0  0.000000  docs/empty",
        " 1,202  0.003005  total",
    ]


@pytest.mark.parametrize(("limit", "status"), [(1202, 0), (1201, 1), (0, 1)])
def test_max_sets_the_exit_status(run, folder, limit, status):
    outcome = run("count", folder, "-e", "gpt2", "--max", limit)
    assert (outcome.status, "over the limit" in outcome.err) == (status, bool(status))
    assert "1,202" in outcome.out


def test_a_file_that_is_not_text_is_named_and_the_others_are_counted(run, folder):
    (folder / "a.png").write_bytes(b"\x89PNG")
    outcome = run("count", "docs", "-e", "gpt2", "--json", "--max", 5000)
    assert "a.png is not utf-8 text" in outcome.error
    result = json.loads(outcome.out)
    assert (result["tokens"], result["unread"]) == (1202, ["docs/a.png"])


def test_file_names_stay_text(run, folder):
    (folder / "[red]\x1b[2J\n.txt").write_text("a")
    assert r"docs/[red]\x1b[2J\n.txt" in run("count", "docs", "-e", "gpt2").out


def test_published_chat_counts(run, data, tmp_path):
    messages, with_tools = json.loads((data / "published.json").read_text("utf-8"))["chat"]
    outcome = run("count", "--chat", "-", stdin=json.dumps(messages["messages"]))
    assert (outcome.out.split()[2], outcome.err) == ("124", "")
    file = tmp_path / "request.json"
    request = {"model": "gpt-4", "messages": with_tools["messages"], "tools": with_tools["tools"]}
    file.write_text(json.dumps(request), "utf-8-sig")
    result = json.loads(run("count", "--chat", file, "--json", "--price", 10).out)
    assert (result["tokens"], result["estimated"], result["cost"]) == (105, False, 0.00105)
    assert run("count", "--chat", file, "--model", "gpt-4o", "--max", 101).status == 0
    assert run("count", "--chat", file, "--model", "gpt-4o", "--max", 100).status == 1


def test_an_estimate_says_why(run, data):
    outcome = run("count", "--chat", "-", stdin='[{"role": "tool", "content": "sunny"}]')
    assert (outcome.status, outcome.err) == (
        0,
        "This is an estimate. No published rule covers: tool results.\n",
    )


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["-e", "gpt2"], "中文".encode("gb18030"), "--text-encoding"),
        (["-e", "gpt2", "--text-encoding", "cl100k_base"], "", "chosen with --encoding"),
        (["missing.txt"], "", "missing.txt: No such file"),
        (["-e", "gpt2", "-m", "gpt-4o"], "", "only one"),
        (["--model", "no-such-model"], "", "no-such-model"),
        (["--price", "nan"], "", "--price"),
        (["--max", "many"], "", "--max"),
        (["--chat", "-", "-e", "gpt2"], "[]", "no --encoding"),
        (["--chat", "-"], "{}\n{}\n", "one JSON value"),
        (["--chat", "-"], "{}", 'no "messages"'),
        (["--chat", "-"], "5", "must be a list"),
    ],
)
def test_errors(run, arguments, stdin, message):
    outcome = run("count", *arguments, stdin=stdin)
    assert message in outcome.error
    assert outcome.out == ""
