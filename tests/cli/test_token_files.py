"""The token files of `encode`: their formats, shards and resuming, and the user's files beside them."""

import gzip
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.cli.corpora import AS_LINES, COMMAND, GPT2, JSON_LINES, LINES, OUTPUTS, snapshot, write_corpus
from tests.cli.corpora import small_batches_in_an_empty_folder as small_batches_in_an_empty_folder

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

pytestmark = [
    pytest.mark.usefixtures("small_batches_in_an_empty_folder"),
    # An error in a suspended reader would reach the user as a traceback.
    pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.mark.parametrize(
    ("output", "mine"),
    [
        ("corpus.parquet", "corpus.parquet"),
        ("corpus.bin", "corpus.bin"),
        ("corpus.bin", "corpus.bin.json"),
        ("corpus.idx", "corpus.bin"),
        ("corpus.idx", "corpus.idx"),
        ("corpus.parquet --shard-size 1", "corpus-00001.parquet"),
        ("corpus.bin --shard-size 1", "corpus-00001.bin"),
        ("corpus.bin --shard-size 1", "corpus.bin.unfinished"),
    ],
)
def test_a_users_file_is_replaced_only_on_request(run, output, mine):
    pq.write_table(pa.table({"text": ["mine"]}), mine)
    before, command = snapshot(), ("encode", *GPT2, *AS_LINES, "-o", *output.split())
    assert f"{mine} exists and is not a token file" in run(*command, stdin="a\nb").error
    assert snapshot() == before
    assert run(*command, "--overwrite", stdin="a\nb").status == 0
    assert run(*command, stdin="c\nd").status == 0
    assert run("decode", "corpus*").out == "c\nd\n"


def test_a_token_file_that_the_user_added_to_is_theirs(run):
    for name in "ids.parquet", "ids.bin":
        run("encode", *GPT2, *AS_LINES, "-o", name, stdin="a")
    pq.write_table(pq.read_table("ids.parquet").append_column("label", [[1]]), "ids.parquet")
    Path("ids.bin").write_bytes(Path("ids.bin").read_bytes() * 2)
    for name in "ids.parquet", "ids.bin":
        assert "--overwrite" in run("encode", *GPT2, *AS_LINES, "-o", name).error
    assert "does not hold the 2 tokens" in run("decode", "ids.bin").error


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
@pytest.mark.parametrize("suffix", [".parquet", ".bin"])
def test_a_link_is_followed_and_a_mode_is_kept(run, suffix):
    link, target = Path("link" + suffix), Path("target" + suffix)
    link.symlink_to(target)
    run("encode", *GPT2, *AS_LINES, "-o", link, stdin="old")
    target.chmod(0o600)
    assert run("encode", *GPT2, *AS_LINES, "-o", link, stdin="new").status == 0
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert run("decode", link).out == "new\n"


@pytest.mark.parametrize(
    ("name", "dtype", "eos"), [("gpt2", "uint16", 50256), ("o200k_base", "uint32", 199999)]
)
def test_a_flat_file_is_what_memmap_reads(run, oracle, name, dtype, eos):
    expected = [token for text in LINES for token in [*oracle(name).encode_ordinary(text), eos]]
    run("encode", "-e", name, *AS_LINES, "-o", "ids.idx", stdin="replaced")
    run("encode", "-e", name, *AS_LINES, "-o", "ids.bin", stdin="\n".join(LINES))
    assert np.memmap("ids.bin", dtype, "r").tolist() == expected
    recorded = json.loads(Path("ids.bin.json").read_text())
    assert recorded.items() >= {"source": name, "dtype": dtype, "eos_token_id": eos}.items()
    assert sorted(snapshot()) == ["ids.bin", "ids.bin.json"]


def test_a_flat_file_of_another_program_needs_its_type(run):
    np.array([15496, 50256, 995, 60000], "<u2").tofile("train.bin")
    assert "Give --dtype" in run("decode", "train.bin", *GPT2).error
    command = ("decode", "train.bin", *GPT2, "--dtype", "uint16", "--eos")
    assert "train.bin, token 4: " in run(*command).error
    os.truncate("train.bin", 6)
    assert run(*command).out == "Hello\n world\n"
    os.truncate("train.bin", 5)
    assert "in the middle of an id" in run(*command).error


@pytest.mark.parametrize("cut", ["ids.bin", "ids.idx"])
def test_a_cut_off_megatron_file_is_refused(run, cut):
    run("encode", *GPT2, *AS_LINES, "-o", "ids.idx", stdin="one two\nthree")
    os.remove("ids.bin.json")
    os.truncate(cut, os.path.getsize(cut) - 2)
    assert cut in run("decode", "ids.bin", *GPT2).error


MEGATRON = """
import json, numpy, torch
from megatron.core.datasets.indexed_dataset import IndexedDataset, IndexedDatasetBuilder
def described(dataset):
    return dataset.index.dtype.__name__, dataset.document_indices.tolist(), [r.tolist() for r in dataset[:]]
print(json.dumps([described(IndexedDataset(name)) for name in ("gpt2", "o200k_base")]))
builder = IndexedDatasetBuilder("theirs.bin", numpy.uint16)
builder.add_document(torch.tensor([15496, 995]), [1, 1])
builder.add_document(torch.tensor([15496]), [1])
builder.finalize("theirs.idx")
"""


def test_megatron_reads_our_files_and_we_read_its(run, oracle):
    if importlib.util.find_spec("megatron") is None:
        pytest.skip("needs megatron-core: pip install --no-deps megatron-core")
    expected = []
    for name, dtype in ("gpt2", "uint16"), ("o200k_base", "int32"):
        rows = [[*oracle(name).encode_ordinary(text), oracle(name).eot_token] for text in LINES * 5]
        expected.append([dtype, list(range(len(rows) + 1)), rows])
        run("encode", "-e", name, "--eos", *AS_LINES, "-o", f"{name}.idx", stdin="\n".join(LINES * 5))
    printed = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", MEGATRON], check=True, stdout=subprocess.PIPE
    )
    assert json.loads(printed.stdout.splitlines()[-1]) == expected
    assert run("decode", "theirs.idx", *GPT2).out == "Hello world\nHello\n"


@pytest.mark.parametrize("output", OUTPUTS)
def test_shards_have_their_size_and_lose_nothing(run, output):
    write_corpus()
    command = ("encode", *GPT2, "in", "-o", *f"out/{output}".split(), "--shard-size")
    run(*command, 20)
    assert "shards, out/ids-00000" in run(*command, "0.05k").err
    sizes = [path.stat().st_size // 2 for path in sorted(Path("out").glob("*.bin"))] or [
        sum(map(len, pq.read_table(path)["input_ids"].to_pylist()))
        for path in sorted(Path("out").glob("ids*"))
    ]
    assert max(sizes) <= 50
    assert min(sizes[:-1]) >= (50 if "bin" in output or "block" in output else 35)
    assert run("decode", "out", "--json").out == JSON_LINES * 12


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_run_that_is_stopped_at_every_shard_writes_the_same_bytes(run, monkeypatch, output):
    write_corpus()
    command = ("encode", *GPT2, "in", "--shard-size", 57, "-o")
    run(*command, *f"unbroken/{output}".split())
    move, written = os.replace, set()

    def move_one_new_shard(source, target):
        if (number := Path(target).name[:9]).startswith("ids-") and number not in written:
            written.add(number)
            raise OSError("the disk is full")
        move(source, target)

    monkeypatch.setattr(Path, "replace", move_one_new_shard)
    errors = []
    while (outcome := run(*command, *f"out/{output}".split())).status:
        errors.append(outcome.err)
    assert len(errors) > 4
    assert all(f"Resuming at out/ids-{number:05}" in error for number, error in enumerate(errors[2:], 1))
    assert snapshot("out") == snapshot("unbroken")


def test_a_run_resumes_after_a_later_file_is_mended_but_not_an_earlier_one(run):
    write_corpus()
    command = ("encode", *GPT2, "in", "--shard-size", 50, "-o", "out/ids.bin")
    for changed, message in ("c", "Resuming"), ("ca", "Starting again"):
        Path("in/c.jsonl").write_text("{broken")
        assert "c.jsonl, line 1" in run(*command).error
        assert "has not finished" in run("decode", "out").error
        for name in changed:
            Path(f"in/{name}.jsonl").write_text(JSON_LINES, "utf-8")
        assert message in run(*command).err
        assert run("decode", "out", "--json").out == JSON_LINES * (12 - 3 * len(changed))


@pytest.mark.parametrize("output", OUTPUTS)
def test_bad_records_are_skipped_on_request_and_counted_once_across_resumed_runs(run, output):
    write_corpus()
    Path("in/b.jsonl").write_text(JSON_LINES * 2 + '{"text": null}\n' + JSON_LINES * 2, "utf-8")
    Path("in/d.jsonl").write_text(JSON_LINES * 4, "utf-8")
    Path("in/e.jsonl.gz").write_bytes(b"damaged")  # this stops any run
    command = ("encode", *GPT2, "in", "--shard-size", 30, "-o")
    assert "b.jsonl, line 11" in run(*command, *f"out/{output}".split()).error
    stopped = run(*command, *f"out/{output}".split(), "--skip-bad")
    assert stopped.status == 2
    assert "Resuming" in stopped.err
    assert "Left out in/b.jsonl, line 11" in stopped.err
    Path("in/e.jsonl.gz").write_bytes(gzip.compress(f"{JSON_LINES}7\n".encode()))
    shutil.copytree("out", "strict")
    assert "Starting again" in run(*command, *f"strict/{output}".split()).err
    finished = run(*command, *f"out/{output}".split(), "--skip-bad").err
    assert all(part in finished for part in ("Resuming", "Left out 2 bad records", "Encoded 85 documents"))
    run(*command, *f"unbroken/{output}".split(), "--skip-bad")
    assert snapshot("out") == snapshot("unbroken")
    assert run("decode", "out", "--json").out == JSON_LINES * 17


def test_a_killed_run_resumes(run, monkeypatch, corpus):
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 300_000)
    write_corpus()
    Path("in/d.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in corpus("en")[:400]))
    arguments = ["in", "--block-size", "64", "--shard-size", "1k", "-o"]
    with subprocess.Popen([*COMMAND, *arguments, "out/ids.parquet"]) as process:
        while not Path("out/ids-00005.parquet").exists():
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    assert "Resuming" in run("encode", *GPT2, *arguments, "out/ids.parquet").err
    run("encode", *GPT2, *arguments, "unbroken/ids.parquet")
    assert snapshot("out") == snapshot("unbroken")
