import json
from pathlib import Path

import pytest

from hf_tiktoken.corpus import ChatEncoder
from hf_tiktoken.corpus.chats import job
from tests.chats.samples import (
    CHATML,
    WEATHER,
    call,
    in_arrows_order,
    learned,
    reply,
    system,
    tiny_tokenizer,
    tool,
    user,
)

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

CHATS = [[user(f"Question {n}?"), reply("Answer " * (n % 7 * 3 + 1))] for n in range(60)]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "0.4.0" / "chats"


@pytest.fixture(scope="module")
def tok():
    return tiny_tokenizer(CHATML)


@pytest.fixture(scope="module")
def model(tok, tmp_path_factory):
    tok.save_pretrained(folder := tmp_path_factory.mktemp("model"))
    return "-e", folder


@pytest.fixture(autouse=True)
def small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(job, "_MOST_CHARACTERS", 1000)


def write(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def test_every_kind_of_file_gives_the_encoders_rows_and_the_same_count(run, tok, model):
    chats = [WEATHER, [user("Q"), reply("", tool_calls=[call("f", {"day": "Monday"})])], *CHATS]
    records, expected = [{"messages": chat} for chat in chats], ChatEncoder(tok)({"messages": chats})
    Path("array.json").write_text(json.dumps(records, indent=1))
    pq.write_table(pa.Table.from_pylist(records), "table.parquet")
    n_tokens = sum(map(len, expected["labels"]))
    n_learned = sum(label != -100 for row in expected["labels"] for label in row)
    for name in write("a.jsonl", records), write("lists.jsonl", chats), "array.json", "table.parquet":
        said = run("encode", name, "--chat", *model, "-o", "rows.parquet").err
        assert pq.read_table("rows.parquet").to_pydict() == {k: expected[k] for k in ("input_ids", "labels")}
        assert f"62 chats in {n_tokens:,} tokens, of which {n_learned:,} ({n_learned / n_tokens:.1%})" in said
        assert f"max {max(map(len, expected['labels']))}" in said
        assert json.loads(run("count", "--chat", name, *model, "--json").out)["tokens"] == n_tokens


def test_json_that_was_written_from_arrow_loses_its_filler_nulls(run, tok, model):
    other = [user("Day?"), reply("", tool_calls=[call("g", {"day": "Monday"})])]
    records = [
        {"messages": WEATHER, "tools": [tool("f", "city")]},
        {"messages": other, "tools": [tool("g", "day")]},
    ]
    records = in_arrows_order(records)
    run(
        "encode",
        write("a.jsonl", pa.Table.from_pylist(records).to_pylist()),
        "--chat",
        *model,
        "-o",
        "a.parquet",
    )
    expected = [tok.apply_chat_template(r["messages"], r["tools"], return_dict=False) for r in records]
    assert pq.read_table("a.parquet")["input_ids"].to_pylist() == expected


def test_a_header_names_a_chats_columns_in_any_letter_case(run, tok, model):
    chat = [system("S"), user("Do\n\nthis"), reply("Done")]
    Path("alpaca.csv").write_text("System,instruction,Input,output\nS,Do,this,Done\n")
    Path("lists.tsv").write_text(f"Messages\tTurns\n{json.dumps(chat)}\t{json.dumps(chat)}\n")
    for given in "alpaca.csv", "lists.tsv", "lists.tsv --column Messages", "lists.tsv --column turns":
        assert run("encode", *given.split(), "--chat", *model, "-o", "a.parquet").status == 0
        (row,) = pq.read_table("a.parquet").to_pylist()
        assert row["input_ids"] == tok.apply_chat_template(chat, return_dict=False)
        assert "Done" in run("show", "--chat", *given.split(), *model).out


def test_a_json_files_nulls_are_real(run, tok, model):
    chat = [user("Q"), reply("", tool_calls=[call("f", {"day": None})])]
    tools = [{"name": "f", "parameters": {"properties": {"day": {"default": None}}}}]
    run("encode", write("a.jsonl", [{"messages": chat, "tools": tools}]), "--chat", *model, "-o", "a.parquet")
    (row,) = pq.read_table("a.parquet").to_pylist()
    assert row["input_ids"] == tok.apply_chat_template(chat, tools, return_dict=False)


def test_count_takes_other_layouts_for_openai_models_too(run, data):
    sharegpt = {"conversations": [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]}
    records = {"messages": [user("Q"), reply("A")]}, sharegpt, {"instruction": "Q", "output": "A"}
    lines = json.loads(run("count", "--chat", write("a.jsonl", records), "--json").out)["lines"]
    assert [line["tokens"] for line in lines] == [lines[0]["tokens"]] * 3


def test_errors_name_the_line_and_write_nothing(run, model):
    command = ("encode", "a.jsonl", "--chat", *model, "-o", "rows.parquet")
    write("a.jsonl", [CHATS[0], {"text": "Q"}, CHATS[6], [user("Unanswered")]])
    assert "a.jsonl, line 2: its keys ['text'] are not those of a chat" in run(*command).error
    assert "a.jsonl, line 3: it has" in run(*command, "--skip-bad", "--max-length", 20).err
    assert "no chat to train on" in run(*command, "--skip-bad", "--max-length", 2, "--too-long", "drop").err
    assert "--pack needs --max-length" in run(*command, "--pack").error
    assert "--eos needs plain documents" in run(*command, "--eos").error
    assert "--chat needs --output with a .parquet" in run(*command[:-1], "rows.bin").error
    assert "--train-on needs --chat" in run("encode", "a.jsonl", "--train-on", "all").error
    assert "no chat template in gpt2" in run("encode", "a.jsonl", "--chat", "-e", "gpt2", *command[-2:]).error
    assert not Path("rows.parquet").exists()
    said = run(*command, "--skip-bad", "--max-length", 20, "--too-long", "drop").err
    assert "Dropped 1 chat over the length limit. Dropped 1 chat with nothing to learn." in said


@pytest.mark.parametrize("packing", [(), ("--pack",)])
def test_a_resumed_run_ends_as_an_unbroken_one(run, model, packing):
    write("a.jsonl", [*CHATS[:20], {"text": "Q"}, *CHATS[20:]])
    Path("b.jsonl.gz").write_bytes(b"damaged")
    options = ("--max-length", 32, "--too-long", "truncate", "--shard-size", 200, "--skip-bad", *packing)
    command = ("encode", "a.jsonl", "b.jsonl.gz", "--chat", *model, *options, "-o")
    assert run(*command, "resumed.parquet").status == 2
    Path("b.jsonl.gz").write_bytes(pa.compress(json.dumps(CHATS[0]).encode(), "gzip", asbytes=True))
    resumed, unbroken = (run(*command, f"{name}.parquet").err for name in ("resumed", "unbroken"))
    assert "Resuming at" in resumed
    assert "Truncated" in unbroken
    assert resumed.splitlines()[1:-1] == unbroken.splitlines()[1:-1]
    shards = [[path.read_bytes() for path in sorted(Path().glob(f"{n}-*"))] for n in ("resumed", "unbroken")]
    assert shards[0] == shards[1]


def test_a_file_to_which_rows_were_added_is_not_replaced(run, model):
    command = ("encode", write("a.jsonl", CHATS), "--chat", *model, "-o", "rows.parquet")
    assert run(*command).status == run(*command).status == 0
    pq.write_table(pa.concat_tables([pq.read_table("rows.parquet")] * 2), "rows.parquet")
    assert "--overwrite" in run(*command).error


def test_show_marks_what_is_learned(run, model):
    write("a.jsonl", [CHATS[0], [user("<i>\x1b<|im_end|>"), reply("Yes"), user("No"), reply("Last")]])
    drawn = run("show", "--chat", "a.jsonl", *model, "--row", 2).out
    assert "│⟦Yes│<|im_end|>⟧│↵│" in drawn
    assert "4 tokens learned" in drawn
    assert (drawn.count("│<|im_end|>"), drawn.count("\x1b")) == (4, 0)
    page = run("show", "a.jsonl", "--chat", *model, "--row", 2, "--html", "--train-on", "last").out
    assert (page.count(' learned" title'), page.count("<i>")) == (2, 0)
    assert "no chat 3 in a.jsonl, which holds 2" in run("show", "--chat", "a.jsonl", *model, "--row", 3).error


def test_stored_rows_still_open(run, tok, model):
    (row,) = pq.read_table(FIXTURE / "packed.parquet").to_pylist()
    assert list(row) == ["input_ids", "labels", "position_ids", "seq_lengths"]
    assert learned(tok, row["labels"]) == ["Hello<|im_end|>", "再见<|im_end|>"]
    chats = [
        json.loads(line)["messages"] for line in (FIXTURE / "chats.jsonl").read_text("utf-8").splitlines()
    ]
    decoded = json.loads(run("decode", FIXTURE / "packed.parquet", *model, "--json").out)
    assert decoded["text"] == "".join(tok.apply_chat_template(chats, tokenize=False))
