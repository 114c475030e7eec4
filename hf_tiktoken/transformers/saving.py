"""Writing a tokenizer's files, so that every reader loads what was saved."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from tokenizers import AddedToken, Tokenizer
from tokenizers.models import BPE

from hf_tiktoken._support.files import replacing, staging
from hf_tiktoken._support.keywords import refuse_near_misses
from hf_tiktoken.convert import components
from hf_tiktoken.vocab.config import TEMPLATE_FILE, TEMPLATE_FOLDER
from hf_tiktoken.vocab.folders import HUB_OPTIONS
from hf_tiktoken.vocab.rank_file import format_ranks

SAVED_CLASS_NAME = "TokenizersBackendFastFast"
"""The class that saved folders name.

AutoTokenizer drops one "Fast" and looks the rest up among registered names, where this package puts it.
Failing that it drops the other, which leaves the stock class. A name that resolves either way is what lets a
folder have an auto_map (see below) and still never ask whether to trust its code.
"""
PORTABLE_CLASS_NAME = "PreTrainedTokenizerFast"
# Beside some model types (qwen2 among them) AutoTokenizer swaps in that type's own class, which rebuilds the
# backend with its own pattern. It never does so when the configuration has an auto_map, so an auto_map that
# names this file is the folder's *guard*.
SHIM_MODULE = "tokenization_hf_tiktoken"
SHIM = '''"""For trust_remote_code=True: hf_tiktoken's class if it is installed, else the stock class."""

try:
    from hf_tiktoken import TiktokenTokenizer
except ImportError:
    from transformers import PreTrainedTokenizerFast

    class TiktokenTokenizer(PreTrainedTokenizerFast):
        pass
'''
# These say how this process loaded the tokenizer, except trim_offsets, which tokenizer.json holds.
_NOT_SAVED = (*HUB_OPTIONS, "is_local", "use_fast", "engine", "trim_offsets")
# The stock class writes these only if they were given to its constructor, and readers' defaults differ.
_ALWAYS_SAVED = ("model_input_names", "padding_side", "truncation_side", "split_special_tokens")
_MODEL_CONFIG = "config.json"
_FORCE_CLEAN_UP = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"


class Saved(Protocol):
    """What saving needs of a `TiktokenTokenizer`."""

    clean_up_tokenization_spaces: bool
    name_or_path: str

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]: ...
    @property
    def _backend(self) -> Tokenizer: ...
    def _template_markers(self) -> tuple[bool, bool]: ...
    @property
    def _get_files_timestamps(self) -> Callable[[Path], dict[str, float]]: ...
    @property
    def _upload_modified_files(self) -> Callable[..., object]: ...


def was_saved_portable(settings: Mapping[str, object]) -> bool:
    """Whether a folder's settings are those of a portable folder. Only this package writes word_separator."""
    # The stock class writes its other name when it saves such a folder again.
    stock_names = PORTABLE_CLASS_NAME, "TokenizersBackend"
    return "word_separator" in settings and settings.get("tokenizer_class") in stock_names


def save(
    tokenizer: Saved,
    stock_save: Callable[..., tuple[str, ...]],
    directory: str | os.PathLike[str],
    portable: bool,
    legacy_format: bool | None = None,
    filename_prefix: str | None = None,
    push_to_hub: bool = False,
    **options: Any,
) -> tuple[str, ...]:
    """Files are written aside and then moved in, so that a full disk or a kill leaves earlier ones whole."""
    refuse_near_misses(options, ["portable"])
    folder, prefix = Path(directory), f"{filename_prefix}-" if filename_prefix else ""
    stock_options = {key: options.pop(key) for key in ("save_jinja_files", "save_format") if key in options}
    held_a_tokenizer = any(
        (folder / f"{prefix}tokenizer{end}").is_file() for end in (".json", "_config.json")
    )
    with _staged_in(folder) as scratch:
        timestamps = tokenizer._get_files_timestamps(folder) if push_to_hub else {}
        staged = [Path(name) for name in stock_save(scratch, legacy_format, filename_prefix, **stock_options)]
        config = _config_for(json.loads(staged[0].read_bytes()), tokenizer, portable)
        _write_json(staged[0], config)
        if not portable or (not prefix and _needs_guard(tokenizer, scratch, folder)):
            _write_json(
                staged[0],
                config | {"auto_map": {"AutoTokenizer": [None, f"{SHIM_MODULE}.TiktokenTokenizer"]}},
            )
            staged.append(scratch / f"{SHIM_MODULE}.py")
            staged[-1].write_text(SHIM, "utf-8")
        saved = [folder / path.relative_to(scratch) for path in staged]
    templates = [folder / (prefix + TEMPLATE_FILE), *(folder / (prefix + TEMPLATE_FOLDER)).glob("*.jinja")]
    for path in filter(Path.is_file, set(templates).difference(saved)):
        # Loading would take it for this tokenizer's. With no tokenizer beside it, it is someone's own work.
        if held_a_tokenizer:
            path.unlink()
        else:
            timestamps[f"{path.name}.bak"] = path.replace(f"{path}.bak").stat().st_mtime
    if not prefix and folder / f"{SHIM_MODULE}.py" not in saved:
        (folder / f"{SHIM_MODULE}.py").unlink(missing_ok=True)
    if push_to_hub:
        _push(tokenizer, folder, timestamps, **options)
    return tuple(map(str, saved))


def save_ranks(ranks: Mapping[bytes, int], path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(format_ranks(ranks))


def save_model_files(backend: Tokenizer, folder: Path, prefix: str | None) -> tuple[str, ...]:
    with _staged_in(folder) as scratch:
        return tuple(str(folder / Path(file).name) for file in backend.model.save(str(scratch), prefix))


@contextmanager
def _staged_in(folder: Path) -> Iterator[Path]:
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Give a folder to save the tokenizer in.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with staging(folder) as scratch:
            yield scratch
    except Exception as error:
        # `tokenizers` reports a full disk as a bare Exception.
        if type(error) is Exception:
            raise OSError(f"Could not save to {folder}: {error}") from None
        raise


def _config_for(stock: dict[str, Any], tokenizer: Saved, portable: bool) -> dict[str, Any]:
    config = {key: value for key, value in stock.items() if key not in _NOT_SAVED}
    config |= {key: getattr(tokenizer, key) for key in _ALWAYS_SAVED}
    config["tokenizer_class"] = PORTABLE_CLASS_NAME if portable else SAVED_CLASS_NAME
    # transformers 5 skips the clean-up for BPE whatever this says, but other readers obey it.
    is_skipped = isinstance(tokenizer._backend.model, BPE) and not getattr(tokenizer, _FORCE_CLEAN_UP, True)
    config["clean_up_tokenization_spaces"] = bool(tokenizer.clean_up_tokenization_spaces) and not is_skipped
    # transformers goes by tokenizer.json, but Transformers.js's generation pipeline goes by these.
    config["add_bos_token"], config["add_eos_token"] = tokenizer._template_markers()
    # Without this, loading also obeys an earlier tokenizer's special_tokens_map.json and added_tokens.json.
    added = tokenizer.added_tokens_decoder
    config["added_tokens_decoder"] = {id_: token.__getstate__() for id_, token in added.items()}
    # transformers 4 wants a list of tokens under its older name.
    if portable and isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    return config


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False) + "\n", "utf-8")


def _expected_model_config(source: str, folder: Path) -> Path | None:
    """The config.json that could change the class of a tokenizer from `source` that is saved in `folder`.

    A model may be saved or pushed after its tokenizer, so failing one in `folder` it is that of `source`.
    """
    from huggingface_hub import try_to_load_from_cache
    from transformers.models.auto.tokenization_auto import MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS

    if (folder / _MODEL_CONFIG).is_file():
        return folder / _MODEL_CONFIG
    try:
        is_local = os.path.isdir(source)
        found = Path(source, _MODEL_CONFIG) if is_local else try_to_load_from_cache(source, _MODEL_CONFIG)
        if not isinstance(found, str | Path):
            return None
        model_type = json.loads(Path(found).read_bytes()).get("model_type")
    # The source has no model, or is neither a folder nor a Hub id.
    except (OSError, ValueError):
        return None
    return Path(found) if model_type in MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS else None


def _needs_guard(tokenizer: Saved, scratch: Path, folder: Path) -> bool:
    """Whether AutoTokenizer would give other ids for the files in `scratch`, once they are in `folder`."""
    if not (model_config := _expected_model_config(tokenizer.name_or_path, folder)):
        return False
    from transformers import AutoTokenizer

    trial = Path(shutil.copy(model_config, scratch))
    try:
        loaded = AutoTokenizer.from_pretrained(scratch, trust_remote_code=False)
        return not _give_the_same_ids(tokenizer._backend, loaded.backend_tokenizer)
    # A model's class can fail in any way on a vocabulary that it does not expect.
    except Exception:
        return True
    finally:
        trial.unlink()


def _give_the_same_ids(ours: Tokenizer, theirs: Tokenizer) -> bool:
    """Both have the same vocabulary and merges, so it is a question of the steps around those."""

    def facts(backend: Tokenizer) -> list[object]:
        pre_tokenizer = [{**step, "trim_offsets": None} for step in components.steps(backend.pre_tokenizer)]
        framing = backend.encode("a", "b").ids
        added = backend.get_added_tokens_decoder()
        return [type(backend.model), components.steps(backend.normalizer), pre_tokenizer, framing, added]

    if facts(ours) != facts(theirs):
        return False
    if getattr(ours.model, "ignore_merges", False) == getattr(theirs.model, "ignore_merges", False):
        return True
    # That setting matters only for a token that merging its own bytes does not reach.
    added = ours.get_added_tokens_decoder()
    tokens = [token for token, id_ in ours.get_vocab(False).items() if id_ not in added and " " not in token]
    return all(len(ours.model.tokenize(token)) == len(theirs.model.tokenize(token)) for token in tokens)


def _push(
    tokenizer: Saved,
    folder: Path,
    timestamps: dict[str, float],
    repo_id: str | None = None,
    commit_message: str | None = None,
    **options: Any,
) -> None:
    from huggingface_hub import create_repo

    repository = create_repo(repo_id or folder.resolve().name, exist_ok=True, **options).repo_id
    tokenizer._upload_modified_files(folder, repository, timestamps, commit_message, options.get("token"))
