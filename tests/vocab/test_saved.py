"""Someone else's tokenizer.json keeps what the model's class would give it."""

import inspect
import json
import pickle
import shutil
import subprocess
import sys

import pytest
import transformers
from huggingface_hub import hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

from hf_tiktoken import TiktokenTokenizer, load
from hf_tiktoken.convert import build_backend
from hf_tiktoken.vocab import resolve
from hf_tiktoken.vocab.config import _CLASS_ROLES, Config
from tests import generated

ROBERTA, WHISPER = "FacebookAI/roberta-base", "openai/whisper-tiny"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "John lives in Zürich <mask><|endoftext|>"
SMALL = generated.encoding()


def behaviour(tok):
    return [
        dict(tok(TEXT, TEXT, return_offsets_mapping=True)),
        tok.added_tokens_decoder,
        sorted(tok.all_special_ids),
        (len(tok), tok.chat_template, tok.model_max_length, tok.padding_side),
        {role: token for role, token in tok.special_tokens_map.items() if role != "pad_token"},
    ]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (ROBERTA, {}),
        (ROBERTA, {"add_prefix_space": True}),
        (ROBERTA, {"trim_offsets": False}),
        (ROBERTA, {"add_prefix_space": True, "trim_offsets": False}),
        ("openai-community/gpt2", {}),
        ("answerdotai/ModernBERT-base", {}),
        (SMOL, {}),
        (WHISPER, {}),
        (WHISPER, {"language": "Japanese", "task": "translate"}),
        (WHISPER, {"language": "zh", "predict_timestamps": True}),
        ("google-bert/bert-base-cased", {}),
        ("google-t5/t5-small", {}),
    ],
    ids=str,
)
def test_it_equals_the_models_class_and_saves_so(source, options, tmp_path):
    theirs, ours = AutoTokenizer.from_pretrained(source, **options), load(source, **options)
    ours.save_pretrained(tmp_path)
    assert behaviour(ours) == behaviour(theirs) == behaviour(load(tmp_path))
    assert ours.pad_token == (theirs.pad_token or ours.eos_token)


def test_a_models_class_applies_the_configured_options(tmp_path):
    theirs = AutoTokenizer.from_pretrained(ROBERTA)
    theirs.save_pretrained(tmp_path)
    config = tmp_path / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"add_prefix_space": True}))
    expected = AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer.encode(TEXT)
    found = build_backend(resolve(tmp_path)).encode(TEXT)
    assert (found.ids, found.offsets) == (expected.ids, expected.offsets)
    assert found.ids != theirs.encode(TEXT)


@pytest.mark.parametrize("is_configured", [False, True])
@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("llama2", {"legacy": False}),
        ("llama2", {"add_prefix_space": False}),
        ("llama2", {"legacy": False, "add_prefix_space": True}),
        ("FacebookAI/xlm-roberta-base", {"add_prefix_space": False}),
    ],
    ids=str,
)
def test_sentencepieces_prefix_goes_where_the_class_puts_it(
    source, options, is_configured, request, tmp_path
):
    if "/" in source:
        for name in ("tokenizer.json", "tokenizer_config.json", "config.json"):
            shutil.copy(hf_hub_download(source, name), tmp_path)
    else:
        shutil.copytree(request.getfixturevalue("model_folder")(source), tmp_path, dirs_exist_ok=True)
    if is_configured:
        config = tmp_path / "tokenizer_config.json"
        config.write_text(json.dumps(json.loads(config.read_bytes()) | options))
    passed, texts = {} if is_configured else options, ["Hi</s>\n<s> [INST] a", " indented", "x"]
    theirs, ours = AutoTokenizer.from_pretrained(tmp_path, **passed), load(tmp_path, **passed)
    ids = theirs(texts)["input_ids"]
    assert ids != [
        row.ids for row in Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode_batch(texts)
    ]
    assert ours(texts)["input_ids"] == ids
    assert ours.batch_decode(ids, True) == theirs.batch_decode(ids, True)


@pytest.mark.parametrize("model_type", ["llama", "mistral", "mixtral", "phi3"])
@pytest.mark.parametrize("name", ["LlamaTokenizer", "CodeLlamaTokenizer", "PreTrainedTokenizerFast"])
def test_llamas_class_counts_where_auto_tokenizer_takes_it(model_folder, tmp_path, model_type, name):
    shutil.copy(model_folder("llama2") / "tokenizer.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name, "legacy": False}))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    text, bare = "Hi</s>\n<s> [INST] a", {"add_special_tokens": False}
    assert load(tmp_path).encode(text, **bare) == AutoTokenizer.from_pretrained(tmp_path).encode(text, **bare)


def test_an_option_that_only_the_models_class_can_apply_is_refused(tmp_path):
    AutoTokenizer.from_pretrained("google-t5/t5-small").save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "AlbertTokenizer"}')
    with pytest.raises(ValueError, match="own class can apply do_lower_case"):
        load(tmp_path, do_lower_case=False)


def test_whisper_refuses_what_it_does_not_know():
    for options, cause in [({"language": "yue"}, "no language"), ({"task": "summarize"}, "task must")]:
        with pytest.raises(ValueError, match=cause):
            load(WHISPER, **options)


def test_the_file_wins_where_a_class_drops_one_of_its_steps():
    expected = Tokenizer.from_pretrained(SMOL).encode("in  1990").ids
    assert load(SMOL).encode("in  1990") == expected != AutoTokenizer.from_pretrained(SMOL).encode("in  1990")


@pytest.mark.parametrize("model_type", " ".join(_CLASS_ROLES).split())
def test_the_defaults_are_those_of_transformers(model_type):
    theirs = getattr(
        transformers, "LlamaTokenizer" if model_type == "llama" else TOKENIZER_MAPPING_NAMES[model_type]
    )
    if model_type == "distilbert":
        theirs = transformers.DistilBertTokenizer
    makers = [c for c in theirs.__mro__ if "unk_token" in inspect.signature(c.__init__).parameters]
    parameters = inspect.signature(makers[0].__init__).parameters.values()
    roles = {
        p.name: p.default for p in parameters if p.name.endswith("_token") and isinstance(p.default, str)
    }
    config = Config(model_type=model_type)
    assert config.class_roles() == roles
    names = ("model_input_names", "padding_side")
    generic = {name: getattr(PreTrainedTokenizerFast, name) for name in names}
    assert generic | config.class_settings() == {name: getattr(theirs, name) for name in names}


@pytest.mark.parametrize(
    "name",
    [
        *("CodeLlama", "Cohere", "XLNet", "Siglip2", "DPRContextEncoder", "DPRQuestionEncoder", "DPRReader"),
        *("MobileBert", "SqueezeBert", "MarkupLM", "LayoutLMv2", "FNet", "Funnel", "BigBird"),
    ],
)
def test_the_settings_of_other_classes_are_those_of_transformers(name):
    theirs, names = getattr(transformers, f"{name}Tokenizer"), ("model_input_names", "padding_side")
    generic = {name: getattr(PreTrainedTokenizerFast, name) for name in names}
    settings = Config(tokenizer_class=f"{name}Tokenizer").class_settings()
    assert generic | settings == {name: getattr(theirs, name) for name in names}


def test_words_get_no_second_space_where_the_tokenizer_adds_its_own(tmp_path):
    backend = Tokenizer(models.BPE({"▁": 0, "a": 1, "b": 2, "▁a": 3, "▁b": 4}, [("▁", "a"), ("▁", "b")]))
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.save(str(tmp_path / "tokenizer.json"))
    for tok in (load(tmp_path), TiktokenTokenizer(tokenizer_object=backend)):
        assert tok.encode(["a", "b"], is_split_into_words=True) == tok.encode("a b") == [3, 4]


NAMES = st.sampled_from(["a", "b", "<x>", "<y>", "<z>", "é"])
TOKENS = st.fixed_dictionaries(
    {"content": NAMES}
    | dict.fromkeys(["special", "normalized", "lstrip", "rstrip", "single_word"], st.booleans())
)


@settings(max_examples=60)
@given(
    in_file=st.lists(TOKENS, max_size=4, unique_by=lambda token: token["content"]),
    configured=st.none() | st.lists(TOKENS, max_size=3, unique_by=lambda token: token["content"]),
    eos=NAMES,
    first_id=st.integers(0, 9),
    sort_keys=st.booleans(),
)
def test_added_tokens_get_the_ids_that_the_stock_class_gives(
    tmp_path_factory, in_file, configured, eos, first_id, sort_keys
):
    folder = tmp_path_factory.mktemp("saved")
    definition = json.loads(Tokenizer(models.BPE({"a": 0, "b": 1, "<z>": 2}, [])).to_str())
    definition["added_tokens"] = [{"id": id_, **token} for id_, token in enumerate(in_file, first_id)]
    (folder / "tokenizer.json").write_text(json.dumps(definition, sort_keys=sort_keys))
    listed = {} if configured is None else {"added_tokens_decoder": dict(enumerate(configured, 7))}
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": eos, **listed}))
    expected, spec = PreTrainedTokenizerFast.from_pretrained(folder).added_tokens_decoder, resolve(folder)
    assert {token.id: token.content for token in spec.added_tokens} == {
        i: str(t) for i, t in expected.items()
    }
    for token in expected.values():
        # The stock class does this too, except for a token that the configuration's list leaves out.
        token.special = token.special or token.content == eos
    assert build_backend(spec).get_added_tokens_decoder() == expected


@pytest.mark.parametrize("name", ["mine.json", "TOKENIZER.JSON", "tokenizer (1).json", "saved"])
def test_a_tokenizer_json_under_another_name(tmp_path, name):
    text = load(SMALL).backend_tokenizer.to_str(pretty=True)
    (tmp_path / name).write_text(text, "utf-8-sig", newline="\r\n")
    assert load(tmp_path / name).encode(TEXT) == SMALL.encode(TEXT, allowed_special="all")


def test_the_files_truncation_and_padding_stay_with_the_class(tmp_path):
    backend = load(SMALL).backend_tokenizer
    backend.enable_truncation(5, direction="left")
    backend.enable_padding(direction="left", pad_id=560, pad_token="<|start|>")
    backend.save(str(tmp_path / "tokenizer.json"))
    ours, theirs = load(tmp_path), PreTrainedTokenizerFast.from_pretrained(tmp_path)
    for name in ("truncation_side", "padding_side", "pad_token"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert build_backend(resolve(tmp_path)).truncation is None


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.9])
def test_a_cut_off_file_is_named(tmp_path, kept):
    text = load(SMALL).backend_tokenizer.to_str()
    (tmp_path / "tokenizer.json").write_text(text[: int(len(text) * kept)], "utf-8")
    with pytest.raises(ValueError, match=r"tokenizer\.json is not a valid tokenizer\.json"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"<html>", "not a valid tokenizer"),
        (b"[]", "not a valid tokenizer"),
    ],
)
def test_something_else_in_place_of_the_file_is_named(tmp_path, content, cause):
    (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        resolve(tmp_path)


def test_a_spec_outlives_its_files_and_pickles(tmp_path):
    load(SMALL).save_pretrained(tmp_path)
    load(SMALL).save_rank_file(tmp_path / "small.tiktoken")
    specs = [resolve(tmp_path), resolve(tmp_path / "small.tiktoken", pattern=generated.CL100K_PATTERN)]
    for path in tmp_path.iterdir():
        path.write_text("changed")
    for spec in pickle.loads(pickle.dumps(specs)):
        assert build_backend(spec).encode("the 2024 猫").ids == SMALL.encode("the 2024 猫")


def test_resolving_imports_no_large_library(tmp_path):
    load("gpt2").save_pretrained(tmp_path)
    load("gpt2").save_rank_file(tmp_path / "gpt2.tiktoken")
    code = """
import sys
from hf_tiktoken.vocab import resolve
resolve(sys.argv[1]), resolve(sys.argv[1] + "/gpt2.tiktoken")
print({"transformers", "tokenizers", "tiktoken", "requests", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"


@pytest.mark.parametrize(
    "options", [{"do_lower_case": True}, {"strip_accents": True, "tokenize_chinese_chars": False}], ids=str
)
def test_berts_options_change_its_normalizer(options, tmp_path):
    name, text = "google-bert/bert-base-cased", "Zoë visits 東京"
    expected = AutoTokenizer.from_pretrained(name, **options).encode(text)
    load(name, **options).save_pretrained(tmp_path)
    assert (
        load(name, **options).encode(text)
        == load(tmp_path).encode(text)
        == expected
        != load(name).encode(text)
    )
