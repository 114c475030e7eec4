"""Finding a tokenizer's files in a folder or a Hub repository."""

import fnmatch
import os
import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

from hf_tiktoken.vocab.config import CLASS_FILE, CONFIG_FILES
from hf_tiktoken.vocab.rank_file import GGUF_ADVICE
from hf_tiktoken.vocab.spec import JsonObject

Source = str | os.PathLike[str]
TOKENIZER_FILE = "tokenizer.json"
# The last two are nanochat's and Grok's files. They are found only so that an error can explain them.
RANK_FILE_NAMES = (
    *("tekken.json", "*.tiktoken", "*tiktoken.model", "*tokenizer.model"),
    *("tokenizer.pkl", "tokenizer.tok.json"),
)
_DOWNLOAD_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download")
HUB_OPTIONS = (
    *_DOWNLOAD_OPTIONS,
    *("use_auth_token", "proxies", "subfolder", "trust_remote_code"),
    *("_commit_hash", "_from_auto", "_from_pipeline"),
)
"""Options that say how to fetch a tokenizer. They are never saved with it, since some are secrets."""


class HubOptions(TypedDict, total=False):
    """Those of HUB_OPTIONS that have an effect here."""

    revision: str | None
    token: str | bool | None
    cache_dir: Source | None
    local_files_only: bool
    force_download: bool
    subfolder: str | None


class NoVocabulary(FileNotFoundError):
    """A folder or repository exists, but holds no tokenizer.json and no rank file."""


def no_vocabulary(source: Source) -> NoVocabulary:
    """The error for a folder or repository whose tokenizer may be in a form that only transformers reads."""
    return NoVocabulary(
        f"{source} holds no tokenizer.json and no rank file ({', '.join(RANK_FILE_NAMES[:-2])}). If it has "
        "vocab.json, vocab.txt or the like, load it with AutoTokenizer and give the result to speed_up. "
        f"If it has only GGUF files, {GGUF_ADVICE}"
    )


def holds_another_form(folder: Path) -> bool:
    """Whether a folder has files that transformers may be able to make a tokenizer from."""
    names = map(str.lower, os.listdir(folder))
    return any(name in ("tokenizer_config.json", "vocab.json") or name.endswith(".gguf") for name in names)


def subfolder_of(hub_options: HubOptions) -> str:
    """The `subfolder` option as the Hub lists paths, so that "./a/" is "a". Empty for the top folder."""
    path = posixpath.normpath(Path(hub_options.get("subfolder") or "").as_posix().strip("/"))
    return "" if path == "." else path


def pick_rank_file(names: Iterable[str], where: object) -> str | None:
    """The rank file among a folder's files. Raises ValueError if there are several of one kind."""
    names = sorted(names)
    for wanted in RANK_FILE_NAMES:
        found = [name for name in names if fnmatch.fnmatchcase(name.lower(), wanted) and name[0] != "."]
        if len(found) > 1:
            raise ValueError(f"{where} holds several rank files ({', '.join(found)}). Name the one to load.")
        if found:
            return found[0]
    return None


def vocabulary_file(folder: Path) -> Path | None:
    """The tokenizer.json of a local folder, or failing that its rank file."""
    if (folder / TOKENIZER_FILE).is_file():
        return folder / TOKENIZER_FILE
    name = pick_rank_file(os.listdir(folder), folder) if folder.is_dir() else None
    return folder / name if name else None


def locate(source: Source, hub_options: HubOptions) -> Path:
    """The vocabulary file of a folder or Hub repository, on disk and with its configuration beside it."""
    subfolder = subfolder_of(hub_options)
    if os.path.isdir(source):
        found = vocabulary_file(Path(source, subfolder))
    else:
        # Many repositories hold both kinds of file, and then the rank file is not needed.
        wanted = (TOKENIZER_FILE, *CONFIG_FILES), (*RANK_FILE_NAMES, *CONFIG_FILES, CLASS_FILE)
        folders = (_download(str(source), subfolder, names, hub_options) for names in wanted)
        found = next(filter(None, map(vocabulary_file, folders)), None)
    if found is None:
        raise no_vocabulary(Path(source, subfolder) if subfolder else source)
    return found


def _download(repository: str, subfolder: str, names: Iterable[str], options: HubOptions) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class NoBar(tqdm):
        """The client would draw its bars on every load, even with all files in its cache."""

        def __init__(self, *args: object, **kwargs: object) -> None:
            super().__init__(*args, **kwargs | {"disable": True})

    patterns = [f"{subfolder}/{name}".lstrip("/") for name in names]
    given: JsonObject = {
        name: value for name, value in options.items() if name in _DOWNLOAD_OPTIONS and value is not None
    }
    try:
        snapshot = snapshot_download(repository, allow_patterns=patterns, tqdm_class=NoBar, **given)
    except (OSError, ValueError) as error:
        # With no network, the files that are in the cache serve, as they do for transformers.
        snapshot = getattr(error, "snapshot_path", "")
        if not snapshot or not vocabulary_file(Path(snapshot, subfolder)):
            raise OSError(
                f"{repository} is not a folder, and could not be fetched from the Hub: {error}"
            ) from error
    return Path(snapshot, subfolder)
