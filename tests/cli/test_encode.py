"""The `encode` and `decode` commands."""

import functools
import json
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from tests.cli.corpora import AS_LINES, COMMAND, DOCUMENTS, GPT2, JSON_LINES, LINES, OUTPUTS
from tests.cli.corpora import small_batches_in_an_empty_folder as small_batches_in_an_empty_folder

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

pytestmark = [
    pytest.mark.usefixtures("small_batches_in_an_empty_folder"),
    # An error in a suspended reader would reach the user as a traceback.
    pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning"),
]


def printed_ids(outcome):
    assert outcome.status == 0
    return [list(map(int, line.split())) for line in outcome.out.splitlines()]


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_lines_become_ids_and_return(run, oracle, bom, line_end):
    encoded = run("encode", *GPT2, stdin=bom + line_end.join(LINES))
    assert printed_ids(encoded) == oracle("gpt2").encode_ordinary_batch(LINES)
    assert run("decode", *GPT2, stdin=encoded.out).out == "\n".join(LINES) + "\n"


def test_published_ids(run, data):
    assert run("encode", "--model", "gpt-4", stdin="tiktoken is great!").out == "83 1609 5963 374 2294 0\n"
    assert (
        run("decode", "--model", "gpt-4", stdin="[83, 1609, 5963, 374, 2294, 0]").out
        == "tiktoken is great!\n"
    )


def test_each_format_gives_the_same_ids(run, oracle, tmp_path):
    (tmp_path / "a.JSONL").write_bytes(("\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n")).encode())
    pq.write_table(pa.table({"text": DOCUMENTS}), "b.parquet")
    (tmp_path / "c.txt").write_bytes(DOCUMENTS[-1].encode("utf-16"))
    expected = oracle("gpt2").encode_ordinary_batch(DOCUMENTS)
    assert printed_ids(run("encode", *GPT2, "a.JSONL", "b.parquet")) == expected * 2
    assert (
        printed_ids(run("encode", *GPT2, "c.txt", "--format", "whole", "--text-encoding", "utf-16"))
        == expected[-1:]
    )


@pytest.mark.parametrize("output", [*OUTPUTS, "ids.parquet --offsets", "ids.parquet --eos", "ids.idx --eos"])
@pytest.mark.parametrize("name", ["gpt2", "llama3"])
def test_decode_reverses_a_token_file_unaided(run, request, name, output):
    if name != "gpt2":
        request.getfixturevalue("data")
    assert run("encode", "-e", name, "--format", "jsonl", "-o", *output.split(), stdin=JSON_LINES).status == 0
    assert run("decode", output.split()[0], "--json").out == JSON_LINES


def test_only_the_last_block_is_short_and_it_is_reported(run, oracle):
    stream = [token for text in LINES * 3 for token in [*oracle("gpt2").encode_ordinary(text), 50256]]
    outcome = run(
        "encode", *GPT2, "--block-size", 16, *AS_LINES, "-o", "ids.parquet", stdin="\n".join(LINES * 3)
    )
    blocks = pq.read_table("ids.parquet")["input_ids"].to_pylist()
    assert blocks == [stream[start : start + 16] for start in range(0, len(stream), 16)]
    ending = f"in {len(blocks)} rows to ids.parquet; the last row has {len(blocks[-1])}."
    assert f"{len(stream)} tokens {ending}" in outcome.err


def test_a_folders_files_and_files_not_named_txt_are_whole_documents(run):
    Path("src").mkdir()
    texts = {"src/a.py": "x = 1\n\ny = 2\n", "src/b.txt": "one\r\ntwo", "c.md": "# Title\n\nText\n"}
    for name, text in texts.items():
        Path(name).write_bytes(text.encode())
    assert "Encoded 3 documents." in run("encode", *GPT2, "src", "c.md", "-o", "ids.bin").err
    decoded = run("decode", "ids.bin", "--json").out
    assert [json.loads(line)["text"] for line in decoded.splitlines()] == list(texts.values())


@pytest.mark.parametrize("source", ["book.txt", "-"])
@pytest.mark.parametrize("output", ["-o a.bin", "-o a.idx", "-o a.parquet --block-size 4"])
def test_plain_text_for_training_needs_its_format(run, source, output):
    Path("book.txt").write_text("one\ntwo\n")
    command = ("encode", *GPT2, source, *output.split())
    assert "--format text if each line" in run(*command, stdin="one\ntwo\n").error
    for format, summary in ("text", "Encoded 2 documents."), ("whole", "Encoded 1 document."):
        assert summary in run(*command, "--format", format, stdin="one\ntwo\n").err


def test_offsets_are_written(run):
    run("encode", *GPT2, "--offsets", *AS_LINES, "-o", "ids.parquet", stdin="in Rome")
    assert pq.read_table("ids.parquet")["offset_mapping"].to_pylist() == [[[0, 2], [2, 7]]]


def test_empty_input_gives_an_empty_table(run):
    assert run("encode", *GPT2, *AS_LINES, "-o", "ids.parquet").status == 0
    assert pq.read_table("ids.parquet").to_pydict() == {"input_ids": []}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b'{"text": "cut', "in.jsonl, line 1001: not valid JSON"),
        (b'{"body": "a"}', "in.jsonl, line 1001: no field 'text'. Give --column one of ['body']"),
        (b'{"text": null}', "in.jsonl, line 1001: 'text' is null"),
        (b'["a"]', "in.jsonl, line 1001: expected an object"),
        (b'{"text": "caf\xe9"}', "in.jsonl, line 1001: not utf-8"),
    ],
)
def test_a_bad_record_is_named_and_earlier_output_stays(run, tmp_path, record, message):
    (tmp_path / "in.jsonl").write_bytes(b'{"text": "fine"}\n' * 1000 + record + b"\n")
    (tmp_path / "ids.parquet").write_text("earlier")
    assert message in run("encode", *GPT2, "in.jsonl", "-o", "ids.parquet", "--overwrite").error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ids.parquet", "in.jsonl"]
    assert (tmp_path / "ids.parquet").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ("encode null.parquet", "", "null.parquet, row 2: 'text' is null"),
        ("encode null.parquet --column body", "", "its columns are ['text']"),
        ("encode null.parquet -o ./null.parquet", "", "also an input"),
        ("encode broken.parquet", "", "broken.parquet is not a readable Parquet file"),
        ("encode missing.txt", "", "missing.txt: No such file"),
        ("encode table.csv", "", "give --column one of ['a', 'b']"),
        ("encode --column body", "a", "plain text, which has no column 'body'"),
        ("encode table.csv --format whole --column a", "", "no column 'a'"),
        ("encode null.parquet --text-encoding cp932", "", "always UTF-8"),
        ("encode", "a\0b\0", "holds NUL bytes. If it is text, name its encoding with --text-encoding"),
        ("encode --position-ids -o ids.bin", "", "--position-ids needs --output with a .parquet"),
        ("encode --offsets -o ids.idx", "", "--offsets needs --output with a .parquet"),
        ("encode --offsets --block-size 4 -o ids.parquet", "", "cannot go with --block-size"),
        ("encode --block-size 4 -o ids.bin", "", "--block-size needs rows"),
        ("encode --shard-size 4", "", "--shard-size needs --output"),
        ("encode --shard-size 100MB -o ids.bin", "", "a number of tokens"),
        ("encode --shard-size 0 -o ids.bin", "", "a number of tokens"),
        ("encode --overwrite", "", "--overwrite needs --output"),
        ("encode . --format whole -o ids.bin", "", "lies in the input folder"),
        ("encode null.parquet -o null.parquet --overwrite", "", "also an input"),
        ("decode --dtype uint16", "", "--dtype is for a flat"),
        ("decode null.parquet --text-encoding cp932", "", "--text-encoding is for ids that are written"),
        ("encode", '{"text": "a"}', "--format jsonl"),
        ("encode --format parquet", "", "standard input"),
        ("encode --offsets", "", "needs --output"),
        ("encode -o ids.txt", "", ".parquet"),
        ("encode -o missing/ids.parquet", "", "missing does not exist"),
        ("decode", "1 2\n3 x", "standard input, line 2: 'x' is not a token id"),
        ("decode", "1\n99999", "standard input, line 2: "),
        ("decode", "[1]\n[[1, 2], [3]]", "line 2 holds several lists"),
        ("decode", "[\n  1,\n  2\n]\n", "line 1 opens a list that goes on"),
        ("decode", "[1]\n[1 2\n 3]\n", "line 2 opens a list that goes on"),
        ("decode", "-100", "standard input, line 1: "),
        ("decode", "9" * 30, f"standard input, line 1: '{'9' * 30}' is not"),
        ("decode null.parquet", "", "no column 'input_ids'"),
    ],
)
def test_bad_input_is_one_line(run, tmp_path, arguments, stdin, message):
    pq.write_table(pa.table({"text": ["a", None]}), "null.parquet")
    for name in ("broken.parquet", "table.csv"):
        (tmp_path / name).write_text("a,b")
    assert message in run(*arguments.split(), *GPT2, stdin=stdin).error


def test_a_file_cannot_choose_what_decode_loads(run, tokenizer):
    tokenizer().save_pretrained("saved")
    run("encode", "-e", "saved", *AS_LINES, "-o", "ids.parquet", stdin="Hello")
    assert "encoded with saved" in run("decode", "ids.parquet").error
    assert run("decode", "ids.parquet", "-e", "saved").out == "Hello\n"


def test_a_file_without_a_digest_says_when_another_tokenizer_decodes_it(run):
    old = Path(__file__).parents[1] / "fixtures" / "0.3.0" / "tokens" / "rows.parquet"
    assert "encoded with gpt2; decoding it with r50k_base" in run("decode", old, "-e", "r50k_base").err


def test_decoded_text_cannot_drive_a_terminal(run, oracle, monkeypatch):
    ids = str(oracle("gpt2").encode("\x1b[2J\ta\nb"))
    assert run("decode", *GPT2, stdin=ids).out == "\x1b[2J\ta\nb\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("decode", *GPT2, stdin=ids).out == "\\x1b[2J\ta\nb\n"


def test_ten_times_the_input_takes_the_same_memory(run, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 100_000)
    peaks = []
    for lines in (2000, 2000, 20_000):
        (tmp_path / "in.txt").write_text(("word " * 100 + "\n") * lines)
        tracemalloc.start()
        assert run("encode", "in.txt", *AS_LINES, "-o", "ids.bin", *GPT2).status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The input grows by 9 MB, and its ids by 7. How the threads overlap moves the peak by a batch or two.
    assert peaks[2] - peaks[1] < 600_000


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL", "no room"])
def test_an_interrupted_run_leaves_earlier_output_whole(tmp_path, stop):
    output = tmp_path / "ids.parquet"
    output.write_text("earlier")
    command = [*COMMAND, "-o", output, "--overwrite"]
    if stop == "no room":
        numbers = "\n".join(map(str, range(20_000)))
        limited = ["sh", "-c", 'ulimit -f 4 && exec "$@"', "sh", *command]
        outcome = subprocess.run(limited, input=numbers, capture_output=True, text=True)
        assert (outcome.returncode, outcome.stderr.count("\n")) == (2, 1)
        assert "File too large" in outcome.stderr
    else:
        # Tests that a shell starts in the background ignore SIGINT, and the command would inherit that.
        heed_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
            while not list(tmp_path.glob(".*.partial")):
                assert process.poll() is None
                time.sleep(0.02)
            process.send_signal(getattr(signal, stop))
            assert process.wait(timeout=60) != 0
    assert output.read_text() == "earlier"
    assert stop == "SIGKILL" or list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("name", ["rows.parquet", "blocks.parquet"])
def test_token_files_of_version_0_1_still_open(run, name):
    folder = Path(__file__).parents[1] / "fixtures" / "0.1.0"
    assert run("decode", folder / name, "--json").out == (folder / "documents.jsonl").read_text("utf-8")


@pytest.mark.parametrize("metadata", [None, {"hf_tiktoken": "[damaged"}])
def test_a_file_that_lost_its_record_needs_its_tokenizer_named(run, metadata):
    pq.write_table(pa.table({"input_ids": [[15496], [], [995]]}, metadata=metadata), "ids.parquet")
    assert "Give --encoding" in run("decode", "ids.parquet").error
    assert run("decode", "ids.parquet", *GPT2).out == "Hello\n\n world\n"


def test_eos_cannot_run_a_files_documents_together(run):
    run("encode", *GPT2, *AS_LINES, "-o", "ids.parquet", stdin="one\ntwo")
    assert "Leave out --eos" in run("decode", "ids.parquet", "--eos").error


@pytest.mark.parametrize("bad", [None, [None], [-100], [50257], [2**40]])
def test_a_bad_row_of_ids_is_named(run, bad):
    pq.write_table(pa.table({"input_ids": [[1, 2]] * 1500 + [bad]}), "ids.parquet")
    assert "ids.parquet, row 1501: " in run("decode", "ids.parquet", *GPT2).error


def test_ids_in_other_forms(run):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[15496, 995]] * 2, np.uint16))
    pq.write_table(pa.table({"input_ids": tensors}), "ids.parquet")
    assert run("decode", "ids.parquet", *GPT2).out == "Hello world\n" * 2
    assert run("decode", *GPT2, stdin="15496\xa0995\r\n[15496,995],").out == "Hello world\n" * 2


def test_a_json_array_is_read(run):
    Path("a.json").write_text(json.dumps([{"text": "Hello"}, {"text": " world"}], indent=1))
    assert run("encode", *GPT2, "a.json").out == "15496\n995\n"


def test_a_rendered_chat_has_one_bos(run, oracle):
    chat = "<|begin_of_text|><|start_header_id|>user<|end_header_id|>Hi<|eot_id|>"
    ids = oracle("llama3").encode(chat, allowed_special="all")
    command = ("encode", "-e", "llama3", "--match-special")
    assert printed_ids(run(*command, stdin=chat)) == [ids]
    assert printed_ids(run(*command, "--eos", stdin=f"{chat}\nHi<|end_of_text|>")) == [
        [*ids, 128001],
        [128000, 13347, 128001],
    ]


def test_eos_inside_a_row_does_not_end_its_document(run):
    run("encode", *GPT2, "--match-special", "--eos", *AS_LINES, "-o", "ids.parquet", stdin="a<|endoftext|>b")
    assert run("decode", "ids.parquet").out == "a<|endoftext|>b\n"


def test_a_rank_file_takes_a_family_or_a_pattern(run, data, oracle):
    lines = (data / "vocab" / "cl100k_base.tiktoken").read_text().splitlines(keepends=True)
    Path("small.tiktoken").write_text("".join(["Ig== 0\n", "IQ== 1\n", *lines[2:2000]]))
    options = ("-e", "small.tiktoken", "--pattern", r"[\s\S]")
    assert printed_ids(run("encode", *options, stdin="the")) == [
        [*map(oracle("cl100k_base").encode_single_token, "the")]
    ]
    assert run("decode", *options, stdin="83 71 68").out == "the\n"
    run("encode", "-e", "small.tiktoken", "--family", "cl100k_base", *AS_LINES, "-o", "ids.bin", stdin="the")
    assert np.fromfile("ids.bin", "<u4").tolist() == [1820, 100257]
    assert run("decode", "ids.bin", "-e", "small.tiktoken").out == "the\n"


@pytest.mark.parametrize("output", ["", *OUTPUTS])
def test_a_document_longer_than_a_batch_comes_back_whole(run, data, output):
    document = json.dumps({"text": '鬱🦜 "龘"\n' * 60}, ensure_ascii=False) + "\n"
    options = ("-e", "llama3", "--eos")
    target = ("-o", *output.split()) if output else ()
    encoded = run("encode", *options, "--format", "jsonl", *target, stdin=document * 2)
    assert run("decode", *options, *target[1:2], "--json", stdin=encoded.out.strip()).out == document * 2


def test_many_ids_are_printed_as_few_are(run, oracle, monkeypatch):
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 1 << 22)
    lines = ["", "!", "", "a b c d 1 2 3"] * 200
    expected = "".join(" ".join(map(str, oracle("gpt2").encode(line))) + "\n" for line in lines)
    assert run("encode", *GPT2, stdin="\n".join(lines)).out == expected


WITHOUT_ARROW = (
    "import sys; sys.modules['pyarrow'] = None; from hf_tiktoken.cli import main; sys.exit(main())"
)


def test_text_formats_need_no_extra():
    Path("a.jsonl").write_text('{"text": "Hello world"}\n' * 50_000)
    command = [sys.executable, "-c", WITHOUT_ARROW, "encode", *GPT2, "a.jsonl"]
    assert subprocess.run(command, capture_output=True).stdout == b"15496 995\n" * 50_000
    assert b"[arrow]" in subprocess.run([*command, "-o", "a.parquet"], capture_output=True).stderr


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_tokenizer_that_is_not_byte_level_decodes_whole_documents(run, output):
    from transformers import BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "play", "##ing", "##s"]
    BertTokenizer({piece: id_ for id_, piece in enumerate(pieces)}, eos_token="[SEP]").save_pretrained("bert")
    documents = "play " + "playing plays " * 20 + "play\nplays\n"
    assert run("encode", "-e", "bert", "--eos", stdin="plays").out == "2 5 7 3\n"
    run("encode", "-e", "bert", "--eos", *AS_LINES, "-o", *output.split(), stdin=documents)
    assert run("decode", "-e", "bert", output.split()[0]).out == documents


@pytest.mark.parametrize(
    "name", ["rows.parquet", "blocks-*.parquet", "flat-*.bin", "megatron.idx", "megatron.bin"]
)
@pytest.mark.parametrize("version", ["0.3.0", "0.4.0"])
def test_token_files_of_each_format_and_version_still_open(run, version, name):
    folder = Path(__file__).parents[1] / "fixtures" / version / "tokens"
    expected = (folder.parents[1] / "0.1.0" / "documents.jsonl").read_text("utf-8")
    assert run("decode", folder / name, "--json").out == expected
