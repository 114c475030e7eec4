"""Finding a family's ranks: in HF_TIKTOKEN_VOCAB_DIR, then in tiktoken's cache, then by download."""

import contextlib
import hashlib
import json
import os
import tempfile
import time
from pathlib import Path

from hf_tiktoken._support.files import replacing
from hf_tiktoken.vocab.families import R50K, RankFile
from hf_tiktoken.vocab.rank_file import Ranks, format_ranks, parse_rank_file, read_limited
from hf_tiktoken.vocab.spelling import decoded

VOCAB_DIR = "HF_TIKTOKEN_VOCAB_DIR"
TIMEOUT_SECONDS = 10, 60
"""To connect, and to wait for more of the answer. Downloads from the Hub follow its client's settings."""
RETRY_PAUSES = 0.5, 2.0
MAX_BYTES_A_LINE = 40
"""On average. No family's file has half as many."""
GPT2_REPOSITORY = "openai-community/gpt2"
GPT2_URL = "https://openaipublic.blob.core.windows.net/gpt-2/encodings/main/encoder.json"
GPT2_SHA256 = "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783"


def fetch_ranks(file: RankFile, may_download: bool = True) -> Ranks:
    """The ranks of `file`, checked against its hash. Raises OSError, saying where to put it, if not found."""
    return _from_vocab_dir(file) or parse_rank_file(
        _from_tiktoken_cache(file) or _download(file, may_download), file.name
    )


def _from_vocab_dir(file: RankFile) -> Ranks | None:
    if not os.environ.get(VOCAB_DIR):
        return None
    folder = Path(os.environ[VOCAB_DIR]).expanduser()
    if not folder.is_dir():
        raise NotADirectoryError(f"{VOCAB_DIR} is {folder}, which is not a folder. Correct it or unset it.")
    if (named := folder / file.name).is_file():
        if ranks := _ranks_if_same(named, file):
            return ranks
        raise ValueError(f"{named} fails its hash check. Delete it, or replace it from {file.origin}.")
    # A file under any other name can be recognised only by its hash.
    for path in sorted(folder.iterdir()) if file.sha256 else ():
        with contextlib.suppress(ValueError, OSError):
            if path.is_file() and _could_be(path, file) and (ranks := _ranks_if_same(path, file)):
                return ranks
    return None


def _could_be(path: Path, file: RankFile) -> bool:
    """Counting lines is much quicker than parsing every file in the folder."""
    if path.suffix.lower() == ".json":
        return "tekken" in path.name.lower() and file.name == "tekken.json"
    small = path.stat().st_size < MAX_BYTES_A_LINE * file.n_ranks
    return small and len(path.read_bytes().split()) == 2 * file.n_ranks


def _ranks_if_same(path: Path, file: RankFile) -> Ranks | None:
    ranks = parse_rank_file(read_limited(path), str(path))
    is_vouched_for = file.known_by_size and path.name == file.name and ranks.n_ranks == file.n_ranks
    return ranks if is_vouched_for or ranks.model.digest == file.sha256 else None


def _tiktoken_cache_path(url: str) -> Path | None:
    default = os.environ.get("DATA_GYM_CACHE_DIR", os.path.join(tempfile.gettempdir(), "data-gym-cache"))
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", default)
    return Path(folder, hashlib.sha1(url.encode()).hexdigest()) if folder else None


def _read_if_intact(path: Path | None, sha256: str) -> bytes | None:
    with contextlib.suppress(OSError):
        if path and hashlib.sha256(content := path.read_bytes()).hexdigest() == sha256:
            return content
    return None


def _from_tiktoken_cache(file: RankFile) -> bytes | None:
    content = _read_if_intact(_tiktoken_cache_path(file.origin), file.sha256)
    if content is None and file == R50K:
        return _gpt2_rank_file(_tiktoken_cache_path(GPT2_URL))
    return content


def _gpt2_rank_file(vocab_json: Path | str | None) -> bytes | None:
    """r50k_base's file, made from GPT-2's vocab.json if that is there and intact."""
    content = _read_if_intact(Path(vocab_json), GPT2_SHA256) if isinstance(vocab_json, Path | str) else None
    if content is None:
        return None
    ids = json.loads(content)
    del ids["<|endoftext|>"]
    return format_ranks(dict(zip(decoded(ids), ids.values(), strict=True)))


def _download(file: RankFile, allowed: bool) -> bytes:
    advice = (
        f"Get it from {file.origin}, put it in a folder as {file.name}, and set {VOCAB_DIR} to that folder."
    )
    if not file.origin.startswith("http"):
        raise FileNotFoundError(f"{file.name} was not found. {advice}")
    from huggingface_hub import is_offline_mode, try_to_load_from_cache

    try:
        content = (
            _gpt2_rank_file(try_to_load_from_cache(GPT2_REPOSITORY, "vocab.json")) if file == R50K else None
        )
        if content is None:
            if not allowed or is_offline_mode():
                raise ValueError("local_files_only or HF_HUB_OFFLINE is set")
            content = _download_gpt2() if file == R50K else _download_url(file.origin)
        if content is None or hashlib.sha256(content).hexdigest() != file.sha256:
            raise ValueError("it fails its hash check")
    # requests and the Hub's client have no base class in common for network failures.
    except Exception as error:
        cause = error if type(error) is ValueError else type(error).__name__
        raise OSError(f"Could not download {file.name} ({cause}). {advice}") from error
    if path := _tiktoken_cache_path(file.origin):
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(content)
    return content


def _download_gpt2() -> bytes | None:
    import huggingface_hub as hub

    # Fails at once with no network, where the download itself would keep retrying.
    url = hub.hf_hub_url(GPT2_REPOSITORY, "vocab.json")
    hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    return _gpt2_rank_file(hub.hf_hub_download(GPT2_REPOSITORY, "vocab.json", force_download=True))


def _download_url(url: str) -> bytes:
    """Tries again after a broken connection or a busy server, but not after an answer such as 404."""
    import requests

    pauses = list(RETRY_PAUSES)
    while True:
        try:
            response = requests.get(url, timeout=TIMEOUT_SECONDS)
        except requests.RequestException:
            if not pauses:
                raise
        else:
            if response.ok:
                return response.content
            if not pauses or (response.status_code < 500 and response.status_code not in (408, 429)):
                raise ValueError(f"the server answered {response.status_code}")
        time.sleep(pauses.pop(0))
