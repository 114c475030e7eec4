import contextlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
import tiktoken
from huggingface_hub import HfApi, ModelCard
from tiktoken.load import load_tiktoken_bpe
from tokenizers import Tokenizer, models
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.models.auto.tokenization_auto import MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS

from hf_tiktoken import TiktokenTokenizer, load
from tests import generated

SMALL = generated.encoding()
FIXTURES = Path(__file__).parent / "fixtures"
FILES = {"tokenizer.json", "tokenizer_config.json", "tokenization_hf_tiktoken.py"}
both_kinds = pytest.mark.parametrize("portable", [False, True])


def files(portable):
    return FILES - {"tokenization_hf_tiktoken.py"} if portable else FILES


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def make(**options):
    tok = load(SMALL, bos_token="<|start|>", add_bos_token=True, trim_offsets=True, **options)
    tok.add_tokens(["café", "naïve"])
    tok.add_special_tokens({"extra_special_tokens": ["<tool>"]})
    return tok


@both_kinds
def test_saving_is_deterministic_and_holds_no_call_state(tmp_path, portable):
    names = make().save_pretrained(tmp_path / "new", portable=portable)
    assert set(names) == {str(tmp_path / "new" / name) for name in files(portable)}
    used = make(engine="compiled")
    used(["a", "the the the"], padding=True, truncation=True, max_length=3, split_special_tokens=True)
    used.save_pretrained(tmp_path / "used", portable=portable)
    load(tmp_path / "new").save_pretrained(tmp_path / "again", portable=portable)
    assert contents(tmp_path / "new") == contents(tmp_path / "used") == contents(tmp_path / "again")
    backend = json.loads((tmp_path / "used" / "tokenizer.json").read_bytes())
    assert backend["truncation"] is backend["padding"] is None


def test_a_portable_folder_speaks_transformers_4(tmp_path):
    make().save_pretrained(tmp_path, portable=True)
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert config["tokenizer_class"] == "PreTrainedTokenizerFast"
    assert config["additional_special_tokens"] == ["<tool>"] and "extra_special_tokens" not in config
    assert config["model_input_names"] == ["input_ids", "attention_mask"]


@both_kinds
def test_an_earlier_tokenizers_files_change_nothing(tmp_path, portable):
    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "</s>"}')
    (tmp_path / "added_tokens.json").write_text('{"the": 32000}')
    load(SMALL).save_pretrained(tmp_path, portable=portable)
    tok = AutoTokenizer.from_pretrained(tmp_path)
    assert (tok.eos_token_id, len(tok)) == (SMALL.eot_token, SMALL.n_vocab)
    assert tok.encode(" the") == SMALL.encode(" the")


def test_ids_stay_right_when_the_stock_class_saves_it_again(tmp_path):
    make(add_prefix_space=True).save_pretrained(tmp_path / "ours")
    PreTrainedTokenizerFast.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "stock")
    (tmp_path / "stock" / "config.json").write_text('{"model_type": "qwen2"}')
    text = "the,the 2024 cafe\u0301"
    assert AutoTokenizer.from_pretrained(tmp_path / "stock").encode(text) == [560, *SMALL.encode(" " + text)]


def test_chat_templates_and_a_prefix_are_saved(tmp_path):
    tok = make(chat_template={"default": "A", "tools": "B"})
    tok.save_pretrained(tmp_path / "files")
    tok.save_pretrained(tmp_path / "inline", save_jinja_files=False)
    assert set(contents(tmp_path / "inline")) == FILES
    for folder in ("files", "inline"):
        assert load(tmp_path / folder).chat_template == {"default": "A", "tools": "B"}
    make().save_pretrained(tmp_path / "prefixed", filename_prefix="my")
    assert {"my-tokenizer.json", "my-tokenizer_config.json"} < set(contents(tmp_path / "prefixed"))


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "notes").write_text("kept")
    with pytest.raises(NotADirectoryError, match="is a file"):
        make().save_pretrained(tmp_path / "notes")
    assert contents(tmp_path) == {"notes": b"kept"}


@contextlib.contextmanager
def files_limited_to(size):
    """Writes past `size` fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("room", [50, 5000], ids=["in the configuration", "in tokenizer.json"])
def test_a_full_disk_leaves_the_earlier_save_whole(tmp_path, room):
    load(SMALL).save_pretrained(tmp_path)
    before, tok = contents(tmp_path), make()
    with pytest.raises(OSError, match="File too large"), files_limited_to(room):
        tok.save_pretrained(tmp_path)
    assert contents(tmp_path) == before


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the Hub's client, and keeps what is committed."""
    seen = SimpleNamespace(files={}, create_repo=mock.Mock(return_value=SimpleNamespace(repo_id="me/small")))

    def create_commit(self, repo_id, operations, **options):
        seen.commit = {"repo_id": repo_id, **options}
        seen.files = {add.path_in_repo: Path(add.path_or_fileobj).read_bytes() for add in operations}

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.create_repo", seen.create_repo)
    monkeypatch.setattr(HfApi, "create_repo", seen.create_repo)
    monkeypatch.setattr(HfApi, "create_commit", create_commit)
    monkeypatch.setattr(ModelCard, "load", lambda *args, **options: ModelCard("---\ntags: []\n---\n"))
    return seen


@both_kinds
def test_saving_pushes_the_finished_files_and_no_others(tmp_path, hub, portable):
    folder = tmp_path / "small"
    folder.mkdir()
    (folder / "private.txt").write_text("stays here")
    options = {"private": True, "token": "made-up"}
    make().save_pretrained(folder, push_to_hub=True, portable=portable, commit_message="Add", **options)
    hub.create_repo.assert_called_once_with("small", exist_ok=True, **options)
    assert hub.files == {name: (folder / name).read_bytes() for name in files(portable)}
    assert hub.commit.items() >= {"repo_id": "me/small", "commit_message": "Add", "token": "made-up"}.items()


def test_push_to_hub_sends_a_default_folder(tmp_path, hub):
    make().push_to_hub("small")
    make().save_pretrained(tmp_path)
    assert hub.files.pop("README.md")
    assert hub.files == contents(tmp_path)


@pytest.mark.parametrize("kind", ["default", "portable"])
@pytest.mark.parametrize("version", ["0.1.0", "0.3.0"])
def test_folders_of_each_format_still_open(version, kind):
    folder = FIXTURES / version / kind
    expected = json.loads((FIXTURES / "0.1.0" / "expected.json").read_bytes())
    auto = AutoTokenizer.from_pretrained(folder)
    assert type(auto) is (TiktokenTokenizer if kind == "default" else PreTrainedTokenizerFast)
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for tok in (auto, load(folder, engine="compiled")):
        assert (len(tok), tok.bos_token_id, tok.eos_token_id, tok.pad_token_id) == (563, 560, 558, 556)
        for text, ids in expected.items():
            assert tok.encode(text) == backend.encode(text).ids == [560, *ids]
            assert tok.decode(ids) == text
        assert tok(" the", return_offsets_mapping=True)["offset_mapping"] == [(0, 0), (1, 4)]


def test_how_a_tokenizer_was_fetched_is_not_saved(tmp_path):
    options = {"token": "made-up", "proxies": {"https": "me:made-up@proxy"}, "cache_dir": tmp_path}
    make().save_pretrained(tmp_path / "plain")
    make(**options).save_pretrained(tmp_path / "fetched")
    assert contents(tmp_path / "fetched") == contents(tmp_path / "plain")
    config = tmp_path / "fetched" / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"token": "made-up"}))
    load(config.parent).save_pretrained(config.parent)
    assert contents(config.parent) == contents(tmp_path / "plain")


def test_a_misspelt_option_is_refused(tmp_path):
    with pytest.raises(TypeError, match="Did you mean word_separator="):
        make(word_seperator="")
    with pytest.raises(TypeError, match="Did you mean portable="):
        make().save_pretrained(tmp_path, portabel=True)
    make().save_pretrained(tmp_path)
    config = tmp_path / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"trim_offset": True}))
    assert load(tmp_path).encode("the") == make().encode("the"), "a folder opens whatever keys it holds"


@both_kinds
@pytest.mark.parametrize("template", [None, "new", {"default": "new", "rag": "other"}], ids=str)
@pytest.mark.parametrize("as_files", [True, False])
def test_what_is_loaded_is_what_was_saved_over_another_tokenizer(tmp_path, portable, template, as_files):
    make(chat_template={"default": "old", "tools": "older"}).save_pretrained(tmp_path / "used")
    tok = load(SMALL, chat_template=template)
    for name in ("used", "fresh"):
        tok.save_pretrained(tmp_path / name, portable=portable, save_jinja_files=as_files)
    assert AutoTokenizer.from_pretrained(tmp_path / "used").chat_template == template
    used, fresh = ({k: v for k, v in contents(tmp_path / name).items() if v} for name in ("used", "fresh"))
    assert used == fresh


def test_a_template_that_belongs_to_no_tokenizer_is_set_aside(tmp_path):
    (tmp_path / "chat_template.jinja").write_text("mine")
    make().save_pretrained(tmp_path)
    assert load(tmp_path).chat_template is None
    assert (tmp_path / "chat_template.jinja.bak").read_text() == "mine"


@both_kinds
def test_settings_are_written_out_for_readers_with_other_defaults(tmp_path, portable):
    tok = make(clean_up_tokenization_spaces=True)
    tok.padding_side, tok.truncation_side, tok.split_special_tokens = "left", "left", True
    tok.save_pretrained(tmp_path, portable=portable)
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert tok.decode(SMALL.encode("cd ..")) == "cd .."
    assert config["clean_up_tokenization_spaces"] is False
    assert (config["add_bos_token"], config["add_eos_token"]) == (True, False)
    assert config["model_input_names"] == ["input_ids", "attention_mask"]
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert (loaded.padding_side, loaded.truncation_side, loaded.split_special_tokens) == (
        "left",
        "left",
        True,
    )


def test_a_portable_folder_is_a_standard_one_and_stays_so(tmp_path):
    make().save_pretrained(tmp_path / "ours", portable=True)
    load(tmp_path / "ours").save_pretrained(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "ours")
    assert b"auto_map" not in contents(tmp_path / "ours")["tokenizer_config.json"]
    AutoTokenizer.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "stock")
    resaved = AutoTokenizer.from_pretrained(tmp_path / "stock", trust_remote_code=True)
    assert resaved.encode("the 2024") == [560, *SMALL.encode("the 2024")]
    load(tmp_path / "ours").save_pretrained(tmp_path / "again", portable=False)
    assert set(contents(tmp_path / "again")) == FILES


@pytest.mark.parametrize(("family", "is_guarded"), [("qwen2", False), ("llama3", True)])
def test_a_portable_folder_is_guarded_only_if_its_ids_would_change(tmp_path, family, is_guarded):
    tokens = [*generated.BYTES, b"12"]
    (tmp_path / "ranks").write_bytes(generated.rank_file({token: id_ for id_, token in enumerate(tokens)}))
    tok = load(tmp_path / "ranks", family=family, special_tokens={"<|endoftext|>": 257})
    (tmp_path / "config.json").write_text('{"model_type": "qwen2"}')
    tok.save_pretrained(tmp_path, portable=True)
    assert (tmp_path / "tokenization_hf_tiktoken.py").exists() == is_guarded
    assert AutoTokenizer.from_pretrained(tmp_path).encode("12") == ([256] if is_guarded else [49, 50])


@pytest.fixture
def model_source(tmp_path):
    """model_source("qwen2") gives a model's folder, with a vocabulary that Qwen's class splits otherwise."""

    def save(model_type):
        folder = tmp_path / "source"
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
        load(SMALL).save_pretrained(folder, portable=True)
        return folder

    return save


@pytest.mark.parametrize("place", ["folder", "hub"])
@pytest.mark.parametrize(
    ("model_type", "is_guarded"),
    # transformers 5.17 respects the saved class of a qwen3_5 model.
    [("qwen2", True), ("qwen3_5", "qwen3_5" in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS), ("llama", False)],
)
def test_a_portable_tokenizer_may_be_saved_before_the_model_that_it_came_with(
    tmp_path, monkeypatch, model_source, place, model_type, is_guarded
):
    source, folder = model_source(model_type), tmp_path / "new"
    name = source
    if place == "hub":
        name, repository, commit = "me/small", tmp_path / "cache" / "models--me--small", "0" * 40
        shutil.copytree(source, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    load(name).save_pretrained(folder)
    assert (folder / "tokenization_hf_tiktoken.py").exists() == is_guarded
    shutil.copy(source / "config.json", folder)
    text = "the 2024 cafe\u0301"
    assert AutoTokenizer.from_pretrained(folder).encode(text) == SMALL.encode(text)


def test_pushing_a_portable_tokenizer_keeps_the_guard_that_its_model_needs(model_source, hub):
    source = model_source("qwen2")
    load(source).push_to_hub("small")
    assert hub.files.keys() == FILES | {"README.md"}
    assert hub.files["tokenizer_config.json"] == (source / "tokenizer_config.json").read_bytes()


def test_a_retrained_vocabulary_goes_back_to_a_rank_file(tmp_path):
    trained = load(SMALL).train_new_from_iterator(["hello 123456 world, 你好"] * 9, 300)
    trained.save_rank_file(tmp_path / "new.tiktoken")
    ranks = load_tiktoken_bpe(str(tmp_path / "new.tiktoken"))
    encoding = tiktoken.Encoding("new", pat_str=SMALL._pat_str, mergeable_ranks=ranks, special_tokens={})
    text = "hello worlds 12345 你好吗"
    assert encoding.encode(text) == trained.encode(text) != SMALL.encode(text)
    vocab, merges = trained.save_vocabulary(str(tmp_path / "files"), "my")
    backend = Tokenizer(models.BPE.from_file(vocab, merges))
    backend.pre_tokenizer = trained.backend_tokenizer.pre_tokenizer
    assert backend.encode(text).ids == trained.encode(text)


def test_a_missing_chat_template_says_where_to_get_one():
    with pytest.raises(ValueError, match=r"chat_template\.jinja.*--chat-template"):
        make().apply_chat_template([{"role": "user", "content": "hi"}])


def test_a_portable_tokenizer_stays_so_through_the_stock_class_and_retraining(tmp_path):
    make().save_pretrained(tmp_path / "first", portable=True)
    PreTrainedTokenizerFast.from_pretrained(tmp_path / "first").save_pretrained(tmp_path / "stock")
    retrained = load(tmp_path / "first").train_new_from_iterator(["a b"], 300, show_progress=False)
    for name, tok in {"again": load(tmp_path / "stock"), "retrained": retrained}.items():
        tok.save_pretrained(tmp_path / name)
        assert {path.name for path in (tmp_path / name).iterdir()} == {
            "tokenizer.json",
            "tokenizer_config.json",
        }
