"""Finding the rank file in a folder or a Hub repository that has no tokenizer.json."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_tiktoken.vocab.sources import RANK_FILE_NAMES, Source, pick_rank_file

_DOWNLOAD_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download")
HUB_OPTIONS = (*_DOWNLOAD_OPTIONS, "use_auth_token", "proxies", "subfolder", "trust_remote_code")
"""They say how to fetch a tokenizer and are no part of it. Some are secrets."""


def locate_rank_file(source: Source, options: Mapping[str, Any]) -> Path:
    """`options` are those of `from_pretrained`."""
    if os.path.isfile(source):
        return Path(source)
    subfolder = (options.get("subfolder") or "").rstrip("/")
    folder = source
    if not os.path.isdir(source):
        from huggingface_hub import snapshot_download

        wanted = [f"{subfolder}/{name}".lstrip("/") for name in RANK_FILE_NAMES]
        given = {name: options[name] for name in _DOWNLOAD_OPTIONS if name in options}
        folder = snapshot_download(str(source), allow_patterns=wanted, **given)
    folder = Path(folder, subfolder)
    name = pick_rank_file(os.listdir(folder) if folder.is_dir() else (), source)
    if name is None:
        raise FileNotFoundError(
            f"{source} holds no tokenizer.json and no rank file ({', '.join(RANK_FILE_NAMES)})."
        )
    return folder / name
