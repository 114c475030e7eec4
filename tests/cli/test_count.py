import base64
import gzip
import json
import subprocess

import pytest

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
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 422)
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


def test_a_named_file_that_is_not_text_is_an_error_and_the_others_are_counted(run, folder):
    (folder / "a.png").write_bytes(b"\x89PNG")
    outcome = run("count", "docs", "docs/a.png", "-e", "gpt2", "--json", "--max", 5000)
    assert "a.png, line 1: not utf-8 text" in outcome.error
    result = json.loads(outcome.out)
    assert (result["tokens"], result["unread"]) == (1202, ["docs/a.png"])


def test_binary_files_in_a_folder_are_passed_over_in_one_line(run, folder):
    binary = {
        "a.png": b"\x89PNG\r\n\x1a\n",
        "b.gz": gzip.compress(b"a tar file\0"),
        "c.bin": b"a\0",
        "d.parquet": b"PAR1\0",
        "e.pdf": b"%PDF-1.4\n%\x93\x8c\x8b\x9e\n",
    }
    for name, content in binary.items():
        (folder / name).write_bytes(content)
    outcome = run("count", "docs", "-e", "gpt2", "--json", "--max", 1202)
    assert (outcome.status, outcome.err.count("\n")) == (0, 1)
    assert "5 files (docs/a.png, docs/b.gz, docs/c.bin, ...)" in outcome.err
    assert json.loads(outcome.out)["skipped"] == [f"docs/{name}" for name in binary]


@pytest.mark.parametrize("saved_as", ["gbk", "cp932", "utf-16", "utf-16-be", "utf-32", "utf-32-be"])
def test_text_in_another_encoding_in_a_folder_fails_the_gate(run, folder, saved_as):
    bom = "\ufeff" * saved_as.endswith("-be")
    (folder / "notes").write_bytes(f"{bom}\x1b[1m日本\tin 2024\f\r\n".encode(saved_as))
    outcome = run("count", "docs", "-e", "gpt2", "--json", "--max", 1202)
    assert (outcome.status, "--text-encoding" in outcome.err) == (2, True)
    result = json.loads(outcome.out)
    assert (result["unread"], result["skipped"]) == (["docs/notes"], [])


def counted_paths(run, *arguments):
    return [
        file["path"] for file in json.loads(run("count", *arguments, "-e", "gpt2", "--json").out)["files"]
    ]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    names = (
        "a.py a.log keep.log build/x node_modules/m/i.js src/build/x src/b.log src/b.py src/gen/g.py src/s"
    )
    ignores = {
        ".gitignore": "\ufeffnode_modules/\r\n*.log\r\n!keep.log\r\n/build\r\n# a.py\r\nbad\\\r\n!\r\n",
        "src/.gitignore": "!b.log\ngen/\n!gen/g.py\n",
        "only/.gitignore": "*\n!*/\n!*.md\n",
        ".git/info/exclude": "src/s\n",
    }
    for name, content in (
        dict.fromkeys([*names.split(), "src/c.log", "only/d/a.md", "only/d/a"], "a") | ignores
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode())


@pytest.mark.parametrize("start", [".", "src", "only/d"])
def test_a_repository_has_the_files_that_git_sees(run, repository, start):
    command = ["git", "-c", "core.excludesFile=", "ls-files", "--others", "--exclude-standard", start]
    seen = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert sorted(counted_paths(run, start)) == [path for path in seen if not path.endswith(".gitignore")]


def test_what_is_named_is_counted_even_if_git_ignores_it(run, repository):
    assert counted_paths(run, "node_modules", "a.log") == ["node_modules/m/i.js", "a.log"]
    assert "src/gen/g.py" in counted_paths(run, "src", "--no-ignore")


@pytest.mark.parametrize("pattern", ["*.md", "a/", "a/c.md", "docs/a", "./docs/a", "**/c.*"])
def test_exclude(run, folder, pattern):
    assert counted_paths(run, "docs", "--exclude", pattern, "--exclude", "empty") == ["docs/b.txt"]


def test_globs_and_named_files_are_counted_once_and_can_be_excluded(run, folder):
    assert counted_paths(run, "docs/*.txt", "docs/b.txt", "docs/empty", "--exclude", "empty") == [
        "docs/b.txt"
    ]


def test_a_file_is_counted_once_however_it_is_spelled(run, folder):
    assert counted_paths(run, "docs/a", folder / "a/c.md", "docs/../docs/a") == ["docs/a/c.md"]


def test_a_glob_means_what_it_would_in_a_shell(run, folder):
    (folder / "z.txt.gz").write_bytes(gzip.compress(b"a b c"))
    (folder / "a/.gitignore").write_text("c.md")
    result = json.loads(run("count", "docs/[az]*", "-e", "gpt2", "--json").out)
    assert result["files"] == [{"path": "docs/z.txt.gz", "tokens": 3}]


DOCUMENTS = [" 猫" * (n % 2) + " a" * n for n in range(1, 101)]
JSON_LINES = "".join(json.dumps({"id": 1, "body": text}) + "\n" for text in DOCUMENTS)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.parquet"])
def test_a_column_gives_documents_tokens_and_percentiles(run, oracle, tmp_path, name):
    file = tmp_path / name
    if name == "a.parquet":
        table = pytest.importorskip("pyarrow").table({"body": DOCUMENTS})
        pytest.importorskip("pyarrow.parquet").write_table(table, file)
        assert "--column" in run("count", file, "-e", "gpt2").error
    else:
        content = ("\n".join(["body", *DOCUMENTS]) if name == "a.csv" else JSON_LINES).encode()
        file.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    lengths = sorted(len(oracle("gpt2").encode_ordinary(text)) for text in DOCUMENTS)
    result = json.loads(run("count", tmp_path, "--column", "body", "-e", "gpt2", "--json").out)
    assert (result["documents"], result["tokens"]) == (100, sum(lengths))
    assert list(result["lengths"].values()) == [lengths[index] for index in (0, 49, 89, 98, 99)]


def test_lines_as_documents_in_a_table(run):
    assert run("count", "--format", "text", "-e", "gpt2", stdin="a\na a a\n").out.splitlines() == [
        "tokens  documents  file",
        "     4          2  standard input",
        "Tokens a document: min 1, p50 1, p90 3, p99 3, max 3",
    ]
    assert json.loads(run("count", "--format", "text", "-e", "gpt2", "--json").out)["documents"] == 0


@pytest.mark.parametrize("name", ["a.JSONL", "a.jsonl.gz", "a.txt", "-"])
def test_counting_the_syntax_of_json_lines_is_pointed_out(run, oracle, folder, name):
    if name != "-":
        (folder.parent / name).write_bytes(
            (gzip.compress if name.endswith("gz") else bytes)(JSON_LINES.encode())
        )
    outcome = run("count", name, "-e", "gpt2", "--json", stdin=JSON_LINES)
    assert json.loads(outcome.out)["tokens"] == len(oracle("gpt2").encode_ordinary(JSON_LINES))
    assert (outcome.status, "--column" in outcome.err) == (0, True)


def test_a_rank_file_of_no_known_family(run, tmp_path):
    ranks = [bytes([byte]) for byte in range(256)] + [b"ab", b"abab"]
    file = tmp_path / "mine.tiktoken"
    file.write_text("".join(f"{base64.b64encode(token).decode()} {n}\n" for n, token in enumerate(ranks)))
    assert "--pattern" in run("count", "-e", file).error
    assert run("count", "-e", file, "--family", "gpt2", stdin="abab").out.split()[2] == "1"
    assert run("count", "-e", file, "--pattern", r"[\s\S]", stdin="abab").out.split()[2] == "4"


@pytest.mark.parametrize(("model", "estimated"), [("gpt-6-luna", True), ("openai/GPT-4o", False)])
@pytest.mark.parametrize("option", ["--model", "--encoding"])
def test_an_assumed_vocabulary_makes_an_estimate(run, data, option, model, estimated):
    outcome = run("count", option, model, "--json", stdin="hello world")
    result = json.loads(outcome.out)
    assert (result["tokens"], result["estimated"], "estimate" in outcome.err) == (2, estimated, estimated)


def test_an_assumed_family_leaves_the_count_exact(run, data):
    outcome = run("count", "-e", data / "vocab/o200k_base.tiktoken", "--json", stdin="a")
    assert "is assumed to be" in outcome.err
    assert ("estimate" in outcome.err, json.loads(outcome.out)["estimated"]) == (False, False)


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


def test_batch_and_fine_tuning_files(run, data):
    messages, with_tools = json.loads((data / "published.json").read_text("utf-8"))["chat"]
    body = {"model": "gpt-4", "messages": with_tools["messages"], "tools": with_tools["tools"]}
    batch = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body}
    lines = f"\ufeff{json.dumps(batch)}\r\n\r\n{json.dumps({'messages': messages['messages']})}"
    result = json.loads(run("count", "--chat", "-", "--json", stdin=lines).out)
    assert (result["tokens"], result["requests"], result["estimated"]) == (105 + 124, 2, False)
    assert result["lines"] == [{"line": 1, "tokens": 105}, {"line": 3, "tokens": 124}]
    assert "max 124" in run("count", "--chat", "-", stdin=lines).out


def test_a_request_over_many_lines_for_a_model_that_is_not_openais(run):
    request = json.dumps({"model": "mine", "messages": [{"role": "user", "content": "Hello"}]}, indent=2)
    assert run("count", "--chat", "-", "-e", "gpt2", stdin=request).out.split()[2] == "8"
    assert "--encoding" in run("count", "--chat", "-", stdin=request).error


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
        (["missing.txt", "-e", "gpt2"], "", "missing.txt: No such file"),
        (["-e", "gpt2", "-m", "gpt-4o"], "", "only one"),
        (["--model", "no-such-model"], "", "no-such-model"),
        (["--price", "nan"], "", "--price"),
        (["--max", "many"], "", "--max"),
        (["--chat", "-", "a.txt"], "[]", "other paths"),
        (["--chat", "-", "-e", "gpt2"], "[]\n{\n", "line 2: not valid JSON"),
        (["--chat", "-", "-e", "gpt2"], "[]\n\n[5]\n", "line 3: messages[0] must be an object"),
        (["--chat", "-"], '{"messages": []\n{"messages": []}', "starts on line 1"),
        (["--chat", "-"], "\n[\n{},\n}", "line 4: not valid JSON"),
        pytest.param(["--chat", "-"], "[" * 100_000, "nested too deeply", id="deep"),
        (["--chat", "-"], '{"custom_id": "a", "url": "/v1/embeddings", "body": {}}', "/v1/embeddings"),
        (["--chat", "-"], "", "is empty"),
        (["-e", "gpt2", "--column", "body"], "a", "--format"),
        (["--chat", "-"], "{}", 'no "messages"'),
        (["--chat", "-", "-e", "gpt2"], "5", "must be a list"),
    ],
)
def test_errors(run, arguments, stdin, message):
    outcome = run("count", *arguments, stdin=stdin)
    assert message in outcome.error
    assert outcome.out == ""


@pytest.mark.parametrize("options", [[], ["--format", "whole"], ["--format", "text"]])
def test_every_way_of_counting_finds_the_same_files(run, folder, options):
    (folder / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    (folder / "z.md.gz").write_bytes(gzip.compress(b"a"))
    found = counted_paths(run, "docs/b.txt", "docs/b.txt", "docs", "--exclude", "a/c.md", *options)
    assert found == ["docs/b.txt", "docs/empty", "docs/z.md.gz"]


def test_skipping_bad_documents(run):
    arguments, lines = (
        ["count", "--format", "jsonl", "-e", "gpt2", "--json"],
        '{"text": null}\n{"text": "a a"}\n',
    )
    assert "line 1: 'text' is null" in run(*arguments, stdin=lines).error
    outcome = run(*arguments, "--skip-bad", stdin=lines)
    result = json.loads(outcome.out)
    assert (outcome.status, result["tokens"], result["documents"], result["bad_records"]) == (0, 2, 1, 1)
    assert "Left out standard input, line 1" in outcome.err
    assert run(*arguments, "--skip-bad", "--column", "body", stdin=lines).status == 2
    assert "--skip-bad is for records" in run("count", "--skip-bad").error


def test_every_chat_file_counts_towards_the_limit(run, folder):
    for name, text in {"big.json": " a" * 500, "small.json": "a"}.items():
        (folder / name).write_text(json.dumps([{"role": "user", "content": text}]))
    chats = ["--chat", "docs/big.json", "--chat", "docs/small.json", "-e", "gpt2"]
    outcome = run("count", *chats, "--max", 100, "--json")
    assert (outcome.status, [file["tokens"] for file in json.loads(outcome.out)["files"]]) == (1, [507, 8])


def test_a_skipped_request_cannot_pass_a_limit(run):
    arguments, lines = (
        ["count", "--chat", "-", "-e", "gpt2", "--skip-bad"],
        '[5]\n[{"role": "user", "content": "a"}]',
    )
    assert run(*arguments, stdin=lines).out.split()[2] == "8"
    assert "--max" in run(*arguments, "--max", 100, stdin=lines).error


@pytest.mark.parametrize(
    "request_",
    [
        {"messages": [{"role": "assistant", "content": "a", "reasoning_content": " a" * 500}]},
        {"system": " a" * 500, "messages": [{"role": "user", "content": "a"}]},
        {"system": [{"type": "text", "text": " a" * 500}], "messages": [{"role": "user", "content": "a"}]},
        {"messages": [{"role": "user", "content": "a"}], "documents": [{"text": " a" * 500}]},
        {"messages": [{"role": "user", "content": [{"type": "new_kind", "body": " a" * 500}]}]},
        {"messages": [{"role": "user", "parts": [{"text": " a" * 500}]}]},
        {"input": "a", "previous_response_id": "resp_1"},
    ],
)
def test_text_that_has_no_rule_never_passes_a_limit_as_zero(run, request_):
    outcome = run("count", "--chat", "-", "-e", "gpt2", "--max", 100, stdin=json.dumps(request_))
    assert (outcome.status == 1 and "over the limit" in outcome.err) or "line 1" in outcome.error


def test_what_only_the_server_can_count_is_listed(run):
    request = json.dumps({"input": "a", "previous_response_id": "resp_1"})
    (uncounted,) = json.loads(run("count", "--chat", "-", "-e", "gpt2", "--json", stdin=request).out)[
        "uncounted"
    ]
    assert "previous_response_id" in uncounted


@pytest.mark.parametrize("name", ["qwen3", "gemma3"])
def test_a_folder_with_a_chat_template_counts_what_its_model_gets(run, model_folder, name):
    from transformers import AutoTokenizer

    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "東京の天気は？"}]
    tools = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
    request = {"messages": messages, "tools": tools if name == "qwen3" else None}
    expected = AutoTokenizer.from_pretrained(model_folder(name)).apply_chat_template(
        messages, request["tools"], add_generation_prompt=True, return_dict=False
    )
    outcome = run("count", "--chat", "-", "-e", model_folder(name), "--json", stdin=json.dumps(request))
    assert json.loads(outcome.out)["tokens"] == len(expected)
