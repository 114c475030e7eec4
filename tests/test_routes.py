"""Every kind of source, through every route, gives the same ids, roles and markers."""

import json
import shutil
from typing import NamedTuple

import pytest
from transformers import AutoTokenizer

from hf_tiktoken import TiktokenTokenizer, compare, count_tokens, load, show, split_text
from hf_tiktoken.cli import main
from hf_tiktoken.corpus import BatchEncoder
from hf_tiktoken.engine import open_encoder
from tests import generated

SMALL = generated.encoding()
TEXT = "hi<tool_call> the 2024 猫's cafe\u0301"
END = "<|endoftext|>"
GPT2_ROLES = {"eos_token": END, "pad_token": END}
SMALL_ROLES = {"eos_token": END, "pad_token": "<|padding 556|>"}


class Case(NamedTuple):
    source: object
    constructor: str
    ids: list[int]
    """Of TEXT alone, from tiktoken or the model's own class."""
    roles: dict[str, str]
    before: list[int]
    eos: int
    options: dict[str, str] = {}  # noqa: RUF012


def family(request, _):
    return Case(
        "gpt2", "from_encoding", request.getfixturevalue("oracle")("gpt2").encode(TEXT), GPT2_ROLES, [], 50256
    )


def model_name(request, folder):
    return family(request, folder)._replace(source="davinci", constructor="from_model")


def encoding(*_):
    return Case(SMALL, "from_encoding", SMALL.encode(TEXT), SMALL_ROLES, [], 558)


def known_rank_file(request, _):
    path = request.getfixturevalue("data") / "vocab" / "llama3.tokenizer.model"
    ids = request.getfixturevalue("oracle")("llama3").encode(TEXT)
    roles = {
        "bos_token": "<|begin_of_text|>",
        "eos_token": "<|end_of_text|>",
        "pad_token": "<|finetune_right_pad_id|>",
    }
    return Case(path, "from_rank_file", ids, roles, [128000], 128001)


def unknown_rank_file(_, folder):
    (folder / "mine").write_bytes(generated.rank_file(SMALL._mergeable_ranks))
    options = {"family": "gpt2", "pattern": SMALL._pat_str}
    return Case(folder / "mine", "from_rank_file", SMALL.encode(TEXT), SMALL_ROLES, [], 50256, options)


def rank_folder(request, folder):
    shutil.copy(request.getfixturevalue("data") / "vocab" / "qwen.tiktoken", folder)
    added = {"151657": {"content": "<tool_call>", "special": False}}
    config = {"eos_token": "<|im_end|>", "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    ids = [6023, 151657, *request.getfixturevalue("oracle")("qwen").encode(" the 2024 猫's café")]
    return Case(folder, "from_pretrained", ids, {"eos_token": "<|im_end|>", "pad_token": END}, [], 151645)


def saved_folder(_, folder):
    tok = load(SMALL, bos_token="<|start|>", add_bos_token=True, add_prefix_space=True)
    tok.add_tokens(["<tool_call>"])
    tok.save_pretrained(folder)
    first, rest = TEXT.split("<tool_call>")
    ids = [*SMALL.encode(" " + first), 561, *SMALL.encode(rest)]
    return Case(folder, "from_pretrained", ids, SMALL_ROLES | {"bos_token": "<|start|>"}, [560], 558)


def renamed_tokenizer_json(_, folder):
    load(SMALL).backend_tokenizer.save(str(folder / "mine.json"))
    return Case(folder / "mine.json", "from_pretrained", SMALL.encode(TEXT), GPT2_ROLES, [], 558)


def hub_id(*_):
    theirs = AutoTokenizer.from_pretrained("FacebookAI/roberta-base")
    ids = theirs.encode(TEXT, add_special_tokens=False)
    return Case(theirs.name_or_path, "from_pretrained", ids, theirs.special_tokens_map, [0], 2)


KINDS = [
    *(family, model_name, encoding, known_rank_file, unknown_rank_file),
    *(rank_folder, saved_folder, renamed_tokenizer_json, hub_id),
]


@pytest.mark.filterwarnings("ignore:.*is assumed to be")
@pytest.mark.parametrize("kind", KINDS)
def test_every_route_agrees(kind, request, tmp_path, capsys):
    (tmp_path / "source").mkdir()
    source, constructor, ids, roles, before, eos, options = kind(request, tmp_path / "source")
    after = [eos] if kind is hub_id else []

    loaded = load(source, **options)
    loaded.save_pretrained(tmp_path / "default")
    loaded.save_pretrained(tmp_path / "portable", portable=True)
    made = getattr(TiktokenTokenizer, constructor)(source, **options, engine="tokenizers")
    tokenizers = [
        loaded,
        made,
        *map(AutoTokenizer.from_pretrained, [tmp_path / "default", tmp_path / "portable"]),
    ]
    for tok in tokenizers:
        assert (tok.encode(TEXT), tok.special_tokens_map) == ([*before, *ids, *after], roles)

    for given in [open_encoder(source, **options) if options else source, loaded, tokenizers[-1]]:
        encoder = open_encoder(given)
        assert (encoder.ids_of(TEXT), encoder.spec.roles) == (ids, roles)
        assert encoder.markers(eos=True) == (before, [eos])
        assert count_tokens(given, TEXT) == compare([given], TEXT).rows[0].tokens == len(ids)
        assert [chunk.n_tokens for chunk in split_text(given, TEXT, 100)] == [len(before + ids + after)]
        assert [token.id for segment in show(given, TEXT).segments for token in segment.tokens] == ids
        assert list(BatchEncoder(given)({"text": [TEXT]})["input_ids"][0]) == [*before, *ids, *after]

    if kind is encoding:
        return  # a command cannot be given an object
    (tmp_path / "text.txt").write_text(TEXT, "utf-8")
    flags = ["-e", source, *(f"--{name}={value}" for name, value in options.items())]

    def run(command, *arguments):
        capsys.readouterr()
        assert main(list(map(str, [command, tmp_path / "text.txt", *arguments, *flags]))) == 0
        return capsys.readouterr().out

    assert run("encode", "--eos").split() == list(map(str, [*before, *ids, eos]))
    assert str(len(ids)) in run("count").split()
    assert json.loads(run("split", "--jsonl", "--max-tokens", 100))["n_tokens"] == len(before + ids + after)
