"""Several models share one rank file. A special token gets its model's id, or the file is refused."""

import functools
import json
import pickle
import warnings

import pytest
from huggingface_hub import hf_hub_download
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from hf_tiktoken import load
from hf_tiktoken.vocab import FAMILIES, resolve
from hf_tiktoken.vocab.rank_file import format_ranks
from tests import generated

SMALL = generated.rank_file(generated.ranks(1))
PATTERN = generated.CL100K_PATTERN


def ids_of(spec):
    return {token.content: token.id for token in spec.added_tokens}


def listing(tokens, special=True):
    return {
        "added_tokens_decoder": {id_: {"content": name, "special": special} for name, id_ in tokens.items()}
    }


@pytest.fixture
def folder_with(tmp_path, request):
    """folder_with("qwen.tiktoken", tokenizer_config, model_config) copies that file from the data folder."""

    def make(ranks, tokenizer_config=None, model_config=None):
        if isinstance(ranks, str):
            ranks = (request.getfixturevalue("data") / "vocab" / ranks).read_bytes()
        (tmp_path / "mine.tiktoken").write_bytes(ranks)
        for name, content in [("tokenizer_config.json", tokenizer_config), ("config.json", model_config)]:
            (tmp_path / name).write_text(json.dumps(content or {}))
        return tmp_path

    return make


def test_a_named_token_with_no_id_is_refused(folder_with):
    folder = folder_with(SMALL, {"eos_token": "<|eos|>", "tokenizer_class": "HYTokenizer"})
    for options in ({}, {"pattern": PATTERN}, {"family": "cl100k_base"}):
        with pytest.raises(ValueError, match="special_tokens="):
            load(folder, **options)
    assert load(folder, pattern=PATTERN, special_tokens={"<|eos|>": 600}).eos_token_id == 600


@pytest.mark.parametrize(("vocab_size", "transcribe"), [(51865, 50359), (51866, 50360)])
def test_the_size_of_a_whisper_model_picks_its_ids(folder_with, vocab_size, transcribe):
    model = {"model_type": "whisper", "vocab_size": vocab_size}
    folder = folder_with("whisper_multilingual.tiktoken", None, model)
    for source in (folder, folder / "mine.tiktoken"):
        spec = resolve(source)
        assert (ids_of(spec)["<|transcribe|>"], ids_of(spec)["<|30.00|>"]) == (transcribe, vocab_size - 1)
        assert not spec.assumption


def test_a_token_that_only_one_family_has_picks_it(folder_with):
    folder = folder_with("whisper_multilingual.tiktoken", {"additional_special_tokens": ["<|yue|>"]})
    assert ids_of(resolve(folder))["<|transcribe|>"] == 50360


def test_whispers_file_alone_asks_for_the_family(folder_with):
    folder = folder_with(
        "whisper_multilingual.tiktoken", None, {"model_type": "whisper", "vocab_size": 60000}
    )
    for source in (folder, folder / "mine.tiktoken"):
        with pytest.raises(ValueError, match=r"family=.*whisper_multilingual.*whisper_v3"):
            resolve(source)
    assert ids_of(resolve(folder, family="whisper_v3"))["<|yue|>"] == 50358


def test_whispers_families_have_the_hubs_ids():
    with open(hf_hub_download("openai/whisper-tiny", "added_tokens.json"), encoding="utf-8") as file:
        hub = json.load(file) | {"<|endoftext|>": 50257}
    hub["<|nospeech|>"] = hub.pop("<|nocaptions|>")
    assert FAMILIES["whisper_multilingual"].special_tokens == hub
    assert FAMILIES["whisper_english"].special_tokens == {name: id_ - 1 for name, id_ in hub.items()}
    v3 = {name: id_ + (id_ >= hub["<|translate|>"]) for name, id_ in hub.items()}
    assert FAMILIES["whisper_v3"].special_tokens == v3 | {f"<|{list(LANGUAGES)[99]}|>": hub["<|translate|>"]}


@pytest.mark.parametrize(
    ("tokenizer_config", "model_config"),
    [({"tokenizer_class": "Phi3SmallTokenizer"}, None), (None, {"model_type": "phi3small"})],
)
def test_cl100ks_file_in_a_phi3_small_folder(folder_with, tokenizer_config, model_config):
    ids = ids_of(resolve(folder_with("cl100k_base.tiktoken", tokenizer_config, model_config)))
    assert (ids["<|user|>"], ids["<|end|>"], ids["<|endofprompt|>"]) == (100262, 100266, 100276)
    assert sorted(ids.values()) == list(range(100256, 100352))


@pytest.mark.parametrize(
    ("tokenizer_config", "model_config", "cause"),
    [
        ({"tokenizer_class": "OtherTokenizer"}, None, "OtherTokenizer"),
        ({"tokenizer_class": "OtherTokenizer", **listing({"<|a|>": 50300})}, None, "OtherTokenizer"),
        (None, {"model_type": "other"}, "for other"),
        (None, {"vocab_size": 32000}, "32,000 ids"),
    ],
)
def test_a_folder_for_an_unknown_model_is_refused(folder_with, oracle, tokenizer_config, model_config, cause):
    folder = folder_with(format_ranks(oracle("gpt2")._mergeable_ranks), tokenizer_config, model_config)
    with pytest.raises(ValueError, match=f"{cause}.*pattern= and special_tokens="):
        resolve(folder)
    assert ids_of(resolve(folder, family="gpt2"))["<|endoftext|>"] == 50256
    assert ids_of(resolve(folder, pattern=PATTERN, special_tokens={"<|b|>": 50256}))["<|b|>"] == 50256


@pytest.mark.parametrize("listed", [{"<|think|>": 163610}, {"<|im_end|>": 163586}])
def test_kimis_list_is_the_whole_list(folder_with, listed):
    listed = {"[BOS]": 163584, "[EOS]": 163585, **listed}
    ids = ids_of(resolve(folder_with("kimi_k2.tiktoken.model", listing(listed))))
    assert {
        name: id_ for name, id_ in ids.items() if "reserved" not in name and "padding" not in name
    } == listed
    assert sorted(ids.values()) == list(range(163584, 163840))


def test_a_list_that_only_adds_keeps_the_familys_tokens(folder_with):
    ids = ids_of(resolve(folder_with("cl100k_base.tiktoken", listing({"<|user|>": 100262}))))
    assert (ids["<|user|>"], ids["<|fim_prefix|>"], max(ids.values())) == (100262, 100258, 100276)


@pytest.mark.parametrize(
    ("tokenizer_config", "model_config", "last"),
    [
        ({"tokenizer_class": "QWenTokenizer"}, None, "<|extra_204|>"),
        ({"tokenizer_class": "Qwen2Tokenizer"}, {"model_type": "qwen3_moe"}, "</think>"),
        (listing(FAMILIES["qwen2"].special_tokens), {"model_type": "qwen2"}, "<|im_end|>"),
        (listing(FAMILIES["qwen2_5"].special_tokens), {"model_type": "qwen2"}, "<|file_sep|>"),
    ],
)
def test_a_qwen_folder_picks_its_generation(folder_with, tokenizer_config, model_config, last):
    spec = resolve(folder_with("qwen.tiktoken", tokenizer_config, model_config))
    assert (spec.added_tokens[-1].content, spec.assumption) == (last, "")


def test_the_qwen3_family_equals_the_models_folder(model_folder):
    ours, theirs = resolve("qwen3"), resolve(model_folder("qwen3"))
    assert ours.added_tokens == theirs.added_tokens
    assert (ours.roles, ours.normalizer) == (theirs.roles, theirs.normalizer)
    assert ours.pre_tokenizer[0]["pattern"]["Tiktoken"] == theirs.pre_tokenizer[0]["pattern"]["Regex"]


def test_harmony_has_gpt_osss_roles(model_folder):
    assert resolve("gpt-oss-20b").roles == resolve(model_folder("gpt_oss")).roles


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_with_a_reserved_token_does_not_pad_with_eos(name):
    family = FAMILIES[name]
    if any(word in token for token in family.special_tokens for word in ("reserved", "extra_", "dummy")):
        assert family.roles["pad_token"] != family.roles["eos_token"]
    assert set(family.roles.values()) <= set(family.special_tokens)


@functools.cache
def rank_file_of_size(n_ranks):
    tokens = [*generated.BYTES, b"123", *(b"\xff" + number.to_bytes(3) for number in range(n_ranks - 257))]
    return format_ranks(dict(zip(tokens, range(n_ranks), strict=True)))


def test_a_class_and_a_size_pick_glm4_which_pads_on_the_left(folder_with):
    folder = folder_with(rank_file_of_size(151329), {"tokenizer_class": "ChatGLM4Tokenizer"})
    rows = load(folder, engine="tokenizers")(["<|user|>123", "123"], padding=True)["input_ids"]
    assert rows == [[151331, 151333, 151336, 256], [151329, 151331, 151333, 256]]


def test_phi3_small_pads_on_the_left_unless_its_folder_says_otherwise(folder_with):
    assert resolve("phi3_small").settings["padding_side"] == "left"
    folder = folder_with(
        "cl100k_base.tiktoken", {"tokenizer_class": "Phi3SmallTokenizer", "padding_side": "right"}
    )
    assert resolve(folder).settings["padding_side"] == "right"


HUNYUAN_CLASS = "EXTRAS = [f'<|extra_{i}|>' for i in range(205)]"
HUNYUAN_LARGE_CLASS = "def __init__(self, add_bod_token=True, add_eod_token=True): raise SystemExit"


@pytest.mark.parametrize(
    ("code", "settings", "ids", "size"),
    [
        (HUNYUAN_CLASS, {}, [127960, 49], 128167),
        (HUNYUAN_LARGE_CLASS, {}, [127958, 127960, 49, 127957], 128166),
        # The class ends a document with eod_token, whatever eos_token is.
        (HUNYUAN_LARGE_CLASS, {"eos_token": "<|eos|>", "add_bod_token": False}, [127960, 49, 127957], 128166),
    ],
)
def test_the_code_of_hunyuans_class_picks_its_family(folder_with, code, settings, ids, size):
    folder = folder_with(rank_file_of_size(127957), {"tokenizer_class": "HYTokenizer", **settings})
    (folder / "tokenization_hy.py").write_text(code)
    tokenizer = load(folder, engine="tokenizers")
    assert (tokenizer.encode("<|eos|>1"), len(tokenizer)) == (ids, size)
    tokenizer.save_pretrained(folder / "saved")
    assert load(folder / "saved", engine="tokenizers").encode("<|eos|>1") == ids


@pytest.mark.parametrize("settings", [{}, listing({"<|renamed|>": 127962})])
def test_hunyuan_without_its_class_asks_for_the_family(folder_with, settings):
    folder = folder_with(rank_file_of_size(127957), {"tokenizer_class": "HYTokenizer", **settings})
    with pytest.raises(ValueError, match=r"family=.*hunyuan.*hunyuan_large"):
        resolve(folder)
    assert not resolve(folder, family="hunyuan").post_processor


def test_half_of_a_known_file_is_cut_off(tmp_path, oracle):
    lines = format_ranks(oracle("gpt2")._mergeable_ranks).splitlines(keepends=True)
    (path := tmp_path / "half.tiktoken").write_bytes(b"".join(lines[:25000]))
    for options in ({}, {"family": "gpt2"}, {"family": "p50k_base", "pattern": PATTERN}):
        with pytest.raises(ValueError, match="cut off"):
            resolve(path, **options)
    assert len(resolve(path, pattern=PATTERN).model.ranks) == 25000


def test_load_says_what_it_assumed(tmp_path, oracle, data):
    (path := tmp_path / "mine.tiktoken").write_bytes(format_ranks(oracle("gpt2")._mergeable_ranks))
    with pytest.warns(UserWarning, match="assumed to be r50k_base.*whisper_english") as caught:
        load(path, engine="tokenizers")
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="not published the vocabulary of gpt-6, so o200k_base is assumed"):
        load("gpt-6", engine="tokenizers")
    with warnings.catch_warnings(action="error"):
        load(path, family="gpt2", engine="tokenizers")
    assert not any(resolve(name).assumption for name in ("gpt-4o", data / "vocab" / "llama3.tokenizer.model"))


class Unwelcome:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tokenizer.pkl", pickle.dumps(Unwelcome()), "pickle.*nanochat.*give the Encoding to load"),
        (
            "tokenizer.tok.json",
            b'{"regular_tokens": [{"bytes": [97], "token": 128}]}',
            "Grok.*tiktoken.Encoding",
        ),
    ],
)
def test_other_makers_formats_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(ValueError, match=cause):
            resolve(source)


def test_a_reserved_token_pads_where_the_folders_list_has_no_pad(data, tmp_path):
    (tmp_path / "tiktoken.model").symlink_to(data / "vocab" / "kimi_k2.tiktoken.model")
    config = {"eos_token": "[END]", "added_tokens_decoder": {"163585": {"content": "[END]", "special": True}}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    assert resolve(tmp_path).roles == {"eos_token": "[END]", "pad_token": "<|reserved_token_163839|>"}


@pytest.mark.parametrize("size", [400_000, 400_003, 400_006, 400_009])
def test_a_file_that_ends_within_a_line_is_called_cut_off(data, tmp_path, size):
    (tmp_path / "half").write_bytes((data / "vocab" / "r50k_base.tiktoken").read_bytes()[:size])
    with pytest.raises(ValueError, match="cut off"):
        resolve(tmp_path / "half", family="gpt2")
