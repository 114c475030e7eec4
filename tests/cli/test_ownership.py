"""`encode` replaces, deletes and resumes only what it recorded, and `decode` reads by what a file records."""

import hashlib
import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from hf_tiktoken import load
from hf_tiktoken.corpus.token_files import formats
from hf_tiktoken.corpus.token_files.recipe import tokenizer_digest
from hf_tiktoken.engine import Encoder, open_encoder
from hf_tiktoken.vocab import FAMILIES
from tests.cli.corpora import AS_LINES, GPT2, JSON_LINES, OUTPUTS, snapshot, write_corpus
from tests.cli.corpora import small_batches_in_an_empty_folder as small_batches_in_an_empty_folder
from tests.vocab.test_evidence import HUNYUAN_CLASS, HUNYUAN_LARGE_CLASS, rank_file_of_size

pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("small_batches_in_an_empty_folder")

FIXTURES = Path(__file__).parents[1] / "fixtures"
ENCODE_LINES = ("encode", *GPT2, *AS_LINES)
STAND_INS = {
    "glm4": ("tokenizer.model", 151329, "ChatGLM4Tokenizer", ""),
    "hunyuan": ("hy.tiktoken", 127957, "HYTokenizer", HUNYUAN_CLASS),
    "hunyuan_large": ("hy.tiktoken", 127957, "HYTokenizer", HUNYUAN_LARGE_CLASS),
}


def stand_in_folder(family):
    """A folder like the maker's, with made-up ranks."""
    name, n_ranks, tokenizer_class, code = STAND_INS[family]
    (folder := Path(f"{family}-model")).mkdir()
    (folder / name).write_bytes(rank_file_of_size(n_ranks))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": tokenizer_class}))
    if code:
        (folder / "tokenization_hy.py").write_text(code)
    return folder


@pytest.mark.parametrize("suffix", [".parquet", ".bin", ".idx"])
@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_a_file_that_is_only_named_like_a_shard_stays(run, suffix, options):
    run(*ENCODE_LINES, "-o", "train-20240101" + suffix, stdin="mine")
    assert (
        run(*ENCODE_LINES, "-o", "train" + suffix, "--shard-size", "1M", *options, stdin="other").status == 0
    )
    assert run("decode", "train-20240101" + suffix).out == "mine\n"


def test_a_token_file_with_a_shards_name_is_not_taken_for_one(run):
    run(*ENCODE_LINES, "-o", "train-00007.bin", stdin="mine")
    command = (*ENCODE_LINES, "-o", "train.bin", "--shard-size", "1M")
    assert "train-00007.bin" in run(*command, stdin="other").error
    assert "Kept train-00007.bin" in run(*command, "--overwrite", stdin="other").err
    assert run("decode", "train-00007.bin").out == "mine\n"


def test_a_shard_that_was_edited_in_place_is_the_users(run):
    command = (*ENCODE_LINES, "-o", "part.bin", "--shard-size", 2)
    run(*command, stdin="a\nb")
    Path("part-00001.bin").write_bytes(bytes(4))
    before = snapshot()
    assert "part-00001.bin" in run(*command, stdin="c").error
    assert snapshot() == before


def test_a_job_does_not_resume_on_another_jobs_shards(run):
    write_corpus()
    Path("in/c.jsonl").write_text("{broken")
    first = ("encode", *GPT2, "in", "--shard-size", 50, "-o")
    assert run(*first, "out/part.bin").status == 2
    assert (
        run("encode", "-e", "cl100k_base", "in/a.jsonl", "--shard-size", 9, "-o", "out/part.idx").status == 0
    )
    assert run("decode", "out", "--json").out == JSON_LINES * 4
    Path("in/c.jsonl").write_text(JSON_LINES, "utf-8")
    assert run(*first, "out/part.bin").status == run(*first, "unbroken/part.bin").status == 0
    assert snapshot("out") == snapshot("unbroken")


@pytest.mark.parametrize("output", ["ids.bin", "ids.idx", *(f"{name} --shard-size 45" for name in OUTPUTS)])
def test_a_run_over_older_output_can_be_stopped_at_any_rename_or_removal(run, monkeypatch, output):
    write_corpus()
    command = ("encode", *GPT2, "in/a.jsonl", "-o")
    run(*command, *f"unbroken/{output}".split())
    Path("older").mkdir()
    run(
        "encode",
        "-e",
        "p50k_edit",
        "in/a.jsonl",
        "in/b.jsonl",
        "-o",
        *f"older/{output}".replace(".bin", ".idx").split(),
    )
    for last_step in itertools.count():
        shutil.rmtree("out")
        shutil.copytree("older", "out")
        steps = itertools.count()

        def stopping(action, steps=steps, last_step=last_step):
            def step(*arguments, **options):
                if next(steps) >= last_step:
                    raise OSError("stopped")
                return action(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", stopping(Path.replace))
            patch.setattr(Path, "unlink", stopping(Path.unlink))
            if run(*command, *f"out/{output}".split()).status == 0:
                break
        between = run("decode", "out/ids*", "--json")
        assert between.out in (JSON_LINES * 8, JSON_LINES * 4) or "not finished" in between.error
        assert run(*command, *f"out/{output}".split()).status == 0
        assert snapshot("out") == snapshot("unbroken")
    assert last_step > 2


@pytest.mark.parametrize("bookmark_is_deleted", [False, True])
def test_old_and_new_shards_are_never_decoded_together(run, bookmark_is_deleted):
    write_corpus()
    command = ("encode", *GPT2, "in", "--shard-size", 50, "-o", "part.parquet")
    run(*command)
    Path("in/c.jsonl").write_text("{broken")
    assert run(*command).status == 2
    if bookmark_is_deleted:
        os.remove("part.parquet.unfinished")
    assert "has not finished" in run("decode", "part-*").error


def test_a_run_that_fails_before_its_first_shard_changes_nothing(run):
    command = ("encode", *GPT2, "--format", "jsonl", "--shard-size", 9, "-o", "part.bin")
    run(*command, stdin=JSON_LINES)
    before = snapshot()
    assert run(*command, stdin="{broken").status == 2
    assert snapshot() == before


@pytest.mark.parametrize("name", ["flat.bin", "blocks.parquet"])
@pytest.mark.parametrize("version", ["0.3.0", "0.4.0"])
def test_stored_shards_are_known_and_replaced(run, version, name):
    shutil.copytree(FIXTURES / version / "tokens", ".", dirs_exist_ok=True)
    assert run(*ENCODE_LINES, "--shard-size", "1M", "-o", name, stdin="new").status == 0
    assert run("decode", name.split(".")[0] + "-*").out == "new\n"


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_tokenizer_that_has_changed_is_refused(run, output):
    load("gpt2").save_pretrained("saved")
    run("encode", "-e", "saved", *AS_LINES, "-o", *output.split(), stdin="Hello")
    stored = json.loads(Path("saved/tokenizer.json").read_text("utf-8"))
    vocab = stored["model"]["vocab"]
    vocab["Hello"], vocab["world"] = vocab["world"], vocab["Hello"]
    Path("saved/tokenizer.json").write_text(json.dumps(stored))
    assert "is not the tokenizer that" in run("decode", output.split()[0], "-e", "saved").error
    assert "is not the tokenizer that" in run("decode", output.split()[0], "-e", "cl100k_base").error
    assert run("decode", output.split()[0], *GPT2) == (0, "Hello\n", "")


def test_later_tokens_and_another_eos_do_not_change_what_a_file_means(run):
    tokenizer = load("gpt2")
    tokenizer.save_pretrained("saved")
    run("encode", "-e", "saved", *AS_LINES, "-o", "ids.bin", stdin="one\ntwo")
    tokenizer.add_special_tokens({"eos_token": "<|stop|>"})
    tokenizer.save_pretrained("saved")
    assert run("decode", "ids.bin", "-e", "saved").out == "one\ntwo\n"


def test_ids_that_are_no_token_count_as_no_bytes_in_the_digest():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    backend = Tokenizer(models.BPE({"a": 0, "Ã": 1, "b": 3}, []))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    assert tokenizer_digest(open_encoder(backend), 4) == hashlib.sha256(b"aa\xc3aaba").hexdigest()


def test_a_remembered_digest_follows_the_vocabulary_the_decoder_and_the_added_tokens(monkeypatch, tmp_path):
    from tokenizers import Tokenizer, decoders, models

    monkeypatch.setenv("HF_TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    for word, decoder, added, n_ids, text in [
        ("b", None, "c", 3, "a a b a c a"),
        ("b", None, "c", 2, "a a b a"),
        ("x", None, "c", 3, "a a x a c a"),
        ("b", None, "y", 3, "a a b a y a"),
        ("b", decoders.Fuse(), "c", 3, "aabaca"),
    ]:
        backend = Tokenizer(models.WordLevel({"a": 0, word: 1}, "a"))
        backend.decoder = decoder
        backend.add_tokens([added])
        encoder, expected = open_encoder(backend), hashlib.sha256(text.encode()).hexdigest()
        assert tokenizer_digest(encoder, n_ids) == expected
        with monkeypatch.context() as patch:
            patch.delattr(Encoder, "decode")
            assert tokenizer_digest(encoder, n_ids) == expected


def test_the_digest_is_that_of_tiktokens_bytes(oracle):
    gpt2 = oracle("gpt2")
    spelled = b"".join(gpt2.decode_bytes([id_, 0]) for id_ in range(gpt2.n_vocab))
    assert tokenizer_digest(open_encoder("gpt2"), gpt2.n_vocab) == hashlib.sha256(spelled).hexdigest()


@pytest.mark.parametrize("name", ["p50k_base", "cl100k_base", "qwen3", "llama2"])
def test_the_digest_is_the_same_however_a_tokenizer_is_loaded(model_folder, name):
    from transformers import PreTrainedTokenizerFast

    source = name if name.endswith("_base") else model_folder(name)
    first = open_encoder(source)
    load(source).save_pretrained("saved")
    (stock := PreTrainedTokenizerFast.from_pretrained("saved")).save_pretrained("again")
    others = [*map(open_encoder, ("saved", "again", stock)), Encoder(first.spec, use_engine=False)]
    assert {tokenizer_digest(other, first.n_ids) for other in others} == {
        tokenizer_digest(first, first.n_ids)
    }


@pytest.mark.parametrize(
    ("name", "token", "ids"),
    [
        ("o200k_harmony", "<|endoftext|>", [64, 199999, 199999, 65, 199999]),
        ("llama3", "<|begin_of_text|>", [128000, 64, 128000, 128000, 128000, 128000, 65, 128000]),
    ],
)
def test_eos_token_chooses_what_separates_documents(run, data, name, token, ids):
    options = ("-e", name, "--eos-token", token)
    run("encode", *options, *AS_LINES, "-o", "ids.bin", stdin="a\n\nb")
    assert np.fromfile("ids.bin", "<u4").tolist() == ids
    assert run("decode", "ids.bin").out == "a\n\nb\n"
    assert run("decode", *options, stdin=run("encode", *options, stdin="a\n\nb").out).out == "a\n\nb\n"
    assert "not a special token" in run("encode", "-e", name, "--eos-token", "a").error
    assert "Leave out --eos-token" in run("decode", "ids.bin", "--eos-token", "<|end|>").error


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("*/families/*"), key=lambda path: path.name),
    ids=lambda path: f"{path.stem}-{path.parts[-3]}",
)
def test_packed_files_of_every_family_and_version_open(run, data, path):
    assert run("decode", path, "--json").out == (FIXTURES / "0.1.0" / "documents.jsonl").read_text("utf-8")


@pytest.mark.parametrize("version", ["0.1.0", "0.3.0", "0.4.0"])
def test_documents_end_where_they_did_when_the_file_was_written(run, data, version):
    """A Qwen folder that was once read as `qwen` may now be `qwen2`, whose EOS is another token."""
    tokenizer = load("qwen")
    tokenizer.eos_token = "<|im_end|>"
    tokenizer.save_pretrained("saved")
    decoded = run("decode", FIXTURES / version / "families" / "qwen.parquet", "-e", "saved", "--json")
    assert decoded.out == (FIXTURES / "0.1.0" / "documents.jsonl").read_text("utf-8")


def test_a_file_of_a_tokenizer_that_is_not_byte_level_opens(run, model_folder):
    decoded = run("decode", FIXTURES / "0.4.0" / "llama2.parquet", "-e", model_folder("llama2"), "--json")
    assert decoded.out == (FIXTURES / "0.1.0" / "documents.jsonl").read_text("utf-8")


@pytest.mark.parametrize("output", [*OUTPUTS, "ids.bin --shard-size 2", "ids.parquet --shard-size 2"])
def test_an_input_with_no_documents_does_not_empty_a_token_file(run, output):
    encode = (*ENCODE_LINES, "-o", *output.split())
    run(*encode, stdin="one\ntwo\nthree")
    before = snapshot()
    assert "no documents" in run(*encode).error
    assert snapshot() == before
    assert [run(*encode, "--overwrite").status, run(*encode).status] == [0, 0]
    assert run("decode", "ids*") == (0, "", "")


def test_decode_says_where_a_shard_is_missing(run):
    run(*ENCODE_LINES, "-o", "ids.bin", "--shard-size", 2, stdin="a b c d e")
    assert run("decode", "ids-*") == (0, "a b c d e\n", "")
    for file in Path().glob("ids-00001.*"):
        file.unlink()
    outcome = run("decode", "ids-*")
    assert outcome.out == "a b\n e\n"
    assert outcome.err.startswith("The shard before ids-00002.bin is not read")


@pytest.mark.parametrize(("name", "status"), [("ids-00001.bin", 2), ("ids-00003.bin", 0)])
def test_a_shard_that_changes_during_a_run_is_neither_replaced_nor_removed(run, monkeypatch, name, status):
    encode, write = (*ENCODE_LINES, "-o", "ids.bin", "--shard-size", 2), formats.write
    run(*encode, stdin="a b c d e f g")

    def write_beside_another_program(*arguments):
        Path(name).write_bytes(b"theirs")
        write(*arguments)

    monkeypatch.setattr(formats, "write", write_beside_another_program)
    assert run(*encode, stdin="h i j").status == status
    assert Path(name).read_bytes() == b"theirs"


@pytest.mark.parametrize("version", ["0.3.0", "0.4.0"])
@pytest.mark.parametrize("family", STAND_INS)
def test_packed_files_of_families_without_a_public_rank_file_open(run, family, version):
    path = FIXTURES / version / "stand_ins" / f"{family}.parquet"
    decoded = run("decode", path, "-e", stand_in_folder(family), "--json")
    assert decoded.out == (FIXTURES / "0.1.0" / "documents.jsonl").read_text("utf-8")


def test_every_family_has_a_stored_token_file():
    assert {path.stem for path in FIXTURES.glob("0.4.0/families/*")} | set(STAND_INS) == set(FAMILIES)
