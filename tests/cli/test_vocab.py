import json

import pytest

from hf_tiktoken import extend_vocabulary, load, prune_vocabulary, train_vocabulary
from hf_tiktoken.cli.commands import vocab

TEXTS = [f"zq{'aeiou'[number % 5]} word{number % 7} \x1b\x1b" for number in range(59)] + [
    "zqa \x1b\x1b hello"
]
USED = [text for number, text in enumerate(TEXTS, 1) if number % 20]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "texts.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    return path


@pytest.mark.parametrize(
    ("arguments", "make", "example"),
    [
        (["train", "--vocab-size", 268], lambda: train_vocabulary(USED, 268, "gpt2"), r'" \x1b\x1b"'),
        (["extend", "--tokens", 4], lambda: extend_vocabulary("gpt2", USED, 4), r'" \x1b\x1b"'),
        (["prune"], lambda: prune_vocabulary("gpt2", USED), 'Lost: " hello"'),
    ],
)
def test_it_saves_a_folder_and_reports_on_held_out_text(arguments, make, example, run, file, tmp_path):
    outcome = run("vocab", *arguments, file, "-e", "gpt2", "-o", tmp_path / "new")
    assert (outcome.status, outcome.err) == (0, "")
    new = load(tmp_path / "new")
    assert new.get_vocab() == make().get_vocab()
    before, after = (len(tok.encode_plain(TEXTS[19::20]).ids) for tok in (load("gpt2"), new))
    assert f"Held-out text: {before} tokens before, {after} after" in outcome.out
    assert example in outcome.out


def test_nothing_need_be_held_out(run, tmp_path):
    arguments = "vocab", "prune", "-e", "gpt2", "--hold-out", 0, "-o", tmp_path
    assert "Held-out" not in run(*arguments, stdin="\n".join(TEXTS)).out
    assert load(tmp_path).tokenize(" hello") == ["Ġhello"]


def test_held_out_text_is_bounded_spread_out_and_never_used(monkeypatch):
    monkeypatch.setattr(vocab, "_MAX_HELD_CHARACTERS", 100)
    texts, held_out = [f"{number:05}" for number in range(10_000)], vocab._HeldOut(5)
    used = list(held_out.others(texts))
    assert sorted(used + held_out.texts) == texts
    assert 10 <= len(held_out.texts) <= 20
    assert {text[1] for text in held_out.texts} == set("0123456789")


def test_it_never_writes_over_or_among_other_files(run, file, tmp_path):
    content = file.read_bytes()
    for output in (tmp_path, file):
        assert "Name a new or empty folder" in run("vocab", "prune", file, "-e", "gpt2", "-o", output).error
    assert "input folder" in run("vocab", "prune", tmp_path, "-e", "gpt2", "-o", tmp_path / "new").error
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], content)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["grow"], "one of train, extend, prune"),
        (["extend"], "with --encoding or --model"),
        (["extend", "-e", "gpt2", "--vocab-size", 9], "as --tokens"),
        (["train", "--tokens", 9], "as --vocab-size"),
        (["train", "-e", "gpt2"], "cannot supply"),
        (["train", "-e", "gpt2", "--column", "body"], "body"),
    ],
)
def test_an_error_leaves_no_folder(arguments, message, run, file, tmp_path):
    assert message in run("vocab", *arguments, file, "-o", tmp_path / "new").error
    assert not (tmp_path / "new").exists()


def test_a_special_token_in_held_out_text_counts_as_one(run, tmp_path):
    outcome = run("vocab", "prune", "-e", "gpt2", "-o", tmp_path, stdin="hello<|endoftext|>\n" * 20)
    assert "Held-out text: 2 tokens before, 2 after" in outcome.out
