"""Where a family's file comes from. Every download here is from the test's own loopback server."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from tiktoken.load import read_file_cached

from hf_tiktoken import load
from hf_tiktoken.vocab import FAMILIES, fetch
from hf_tiktoken.vocab.families import R50K, RankFile
from tests import generated

RANKS = generated.ranks(1)
CONTENT = generated.rank_file(RANKS)
COMMIT = "a" * 40


def fetch_ranks(file):
    return fetch.fetch_ranks(file).model.ranks


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        self.body = self.server.files.get(path, b"")
        moved = self.path.replace("/owner/renamed", "/owner/small")
        fault = self.server.faults.pop(0) if self.body and self.server.faults else None
        time.sleep(5.5 if fault == "slow" else 0)
        self.send_response(
            503 if fault == "busy" else 307 if moved != self.path else 200 if self.body else 404
        )
        if moved != self.path:
            self.send_header("Location", moved)
        self.send_header("Content-Length", str(len(self.body) + (fault == "cut short")))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(self.body).hexdigest())
        if not self.body and moved == self.path:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        server.faults, server.block_on_close = [], False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def refusing_url():
    """A port that is ours, and that accepts no connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def nothing_on_disk(tmp_path, monkeypatch, oracle):
    oracle("gpt2")
    monkeypatch.setattr(fetch, "RETRY_PAUSES", (0, 0))
    monkeypatch.delenv("HF_TIKTOKEN_VOCAB_DIR", raising=False)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", os.environ.get("no_proxy", "") + ",127.0.0.1")


def served_at(url):
    return RankFile("small.tiktoken", len(RANKS), hashlib.sha256(CONTENT).hexdigest(), f"{url}/small")


def test_a_download_goes_to_tiktokens_cache(server, tmp_path):
    server.files["/small"], file = CONTENT, served_at(server.url)
    assert fetch_ranks(file) == fetch_ranks(file) == RANKS
    assert read_file_cached(file.origin, file.sha256) == CONTENT
    assert len(server.requests) == 1
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(CONTENT[:-9])
    assert fetch_ranks(file) == RANKS
    assert entry.read_bytes() == CONTENT


@pytest.mark.parametrize(("body", "cause"), [(CONTENT[:-9], "hash check"), (b"", "404")], ids=["cut", "gone"])
def test_a_bad_download_is_named_and_not_kept(server, tmp_path, body, cause):
    server.files["/small"] = body
    with pytest.raises(OSError, match=cause):
        fetch_ranks(served_at(server.url))
    assert not (tmp_path / "cache").exists()


def test_with_no_network_the_error_says_what_to_put_where(refusing_url):
    with pytest.raises(OSError, match=r"as small\.tiktoken, and set HF_TIKTOKEN_VOCAB_DIR"):
        fetch_ranks(served_at(refusing_url))


def test_a_file_with_no_address_says_where_to_get_it():
    with pytest.raises(FileNotFoundError, match=r"llama-models.*HF_TIKTOKEN_VOCAB_DIR"):
        fetch_ranks(FAMILIES["llama3"].file)


def test_the_vocab_dir_is_searched_by_content(tmp_path, monkeypatch, oracle):
    ranks, file = oracle("gpt2")._mergeable_ranks, replace(R50K, origin="nowhere")
    monkeypatch.setenv("HF_TIKTOKEN_VOCAB_DIR", str(tmp_path))
    (tmp_path / "a folder").mkdir()
    (tmp_path / "junk").write_bytes(b"? ?\n" * len(ranks))
    (tmp_path / "renamed").write_bytes(generated.rank_file(ranks).replace(b"\n", b"\r\n"))
    assert fetch_ranks(file) == ranks
    (tmp_path / file.name).write_bytes(CONTENT)
    with pytest.raises(ValueError, match="fails its hash check"):
        fetch_ranks(file)
    monkeypatch.setenv("HF_TIKTOKEN_VOCAB_DIR", str(tmp_path / "absent"))
    with pytest.raises(NotADirectoryError, match="HF_TIKTOKEN_VOCAB_DIR"):
        fetch_ranks(file)


def test_gpt2_comes_from_the_hub_or_from_tiktokens_cache(tmp_path, oracle, monkeypatch):
    assert fetch_ranks(R50K) == oracle("gpt2")._mergeable_ranks
    (kept,) = (tmp_path / "cache").iterdir()
    assert read_file_cached(R50K.origin, R50K.sha256) == kept.read_bytes()
    kept.unlink()
    entry = tmp_path / "cache" / hashlib.sha1(fetch.GPT2_URL.encode()).hexdigest()
    entry.write_bytes(Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_bytes())
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert fetch_ranks(R50K) == oracle("gpt2")._mergeable_ranks


def run_with_hub_at(url, home, code, **settings):
    """The Hub's client reads its settings on import, so this needs a new process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": url, "HF_HOME": str(home), **settings}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_gpt2_with_no_network_is_not_retried(refusing_url, tmp_path):
    result = run_with_hub_at(refusing_url, tmp_path, "from hf_tiktoken import vocab; vocab.resolve('gpt2')")
    assert "as r50k_base.tiktoken, and set HF_TIKTOKEN_VOCAB_DIR" in result.stderr.splitlines()[-1]
    assert "Retrying" not in result.stderr


def serve_repository(server, files):
    info = {"id": "owner/small", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
    tree = [{"type": "file", "path": name, "size": len(body), "oid": COMMIT} for name, body in files.items()]
    for revision in ("main", COMMIT):
        server.files |= {f"/owner/small/resolve/{revision}/{name}": body for name, body in files.items()}
        server.files[f"/api/models/owner/small/tree/{revision}"] = json.dumps(tree).encode()
        for path in ("", f"/revision/{revision}"):
            server.files[f"/api/models/owner/small{path}"] = json.dumps(info).encode()


def test_a_renamed_repository_with_only_a_rank_file_keeps_its_pattern(server, tmp_path, oracle):
    ranks = generated.rank_file(oracle("gpt2")._mergeable_ranks)
    config = b'{"tokenizer_class": "PreTrainedTokenizerFast"}'
    serve_repository(server, {"tiktoken.model": ranks, "tokenizer_config.json": config})
    code = "from hf_tiktoken import compare; print(compare(['owner/renamed'], 'In 2024').rows[0].tokens)"
    result = run_with_hub_at(server.url, tmp_path, code)
    assert result.stdout.strip() == str(len(oracle("gpt2").encode("In 2024"))), result.stderr


def test_a_hub_repository_with_only_a_rank_file(server, tmp_path):
    serve_repository(server, {"tiktoken.model": CONTENT, "model.safetensors": b"weights"})
    code = "from hf_tiktoken import load; print(load('owner/small', family='cl100k_base').encode('the 2024'))"
    result = run_with_hub_at(server.url, tmp_path, code)
    assert result.stdout.strip() == str(generated.encoding().encode("the 2024")), result.stderr
    assert not any("safetensors" in path for path in server.requests)


def test_a_subfolder_of_a_hub_repository(server, tmp_path):
    serve_repository(server, {"sub/tiktoken.model": CONTENT})
    code = "from hf_tiktoken.vocab import resolve; resolve('owner/small', subfolder='./sub', family='gpt2')"
    result = run_with_hub_at(server.url, tmp_path, code)
    assert result.returncode == 0, result.stderr
    assert any(path.endswith("/sub/tiktoken.model") for path in server.requests)


def test_nothing_is_downloaded_when_told_to_stay_offline(server, monkeypatch):
    server.files["/small"], file = CONTENT, served_at(server.url)
    monkeypatch.setitem(FAMILIES, "small", replace(FAMILIES["gpt2"], file=file))
    with pytest.raises(OSError, match="local_files_only"):
        load("small", local_files_only=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(OSError, match="HF_HUB_OFFLINE"):
        load("small")
    assert not server.requests
    assert len(fetch_ranks(R50K)) == 50256, "the Hub's cache still serves"


@pytest.mark.parametrize("faults", [["busy"], ["cut short", "busy"]], ids=str)
def test_a_download_is_tried_again(server, faults):
    server.files["/small"], server.faults = CONTENT, list(faults)
    assert fetch_ranks(served_at(server.url)) == RANKS
    assert len(server.requests) == len(faults) + 1


def test_the_hub_clients_timeout_applies(server, tmp_path):
    content = Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_bytes()
    server.files["/openai-community/gpt2/resolve/main/vocab.json"] = content
    code = "from hf_tiktoken import vocab; print(len(vocab.resolve('gpt2').model.ranks))"
    server.faults = ["slow"]
    assert "Timeout" in run_with_hub_at(server.url, tmp_path, code, HF_HUB_ETAG_TIMEOUT="1").stderr
    server.faults = ["slow"]
    result = run_with_hub_at(server.url, tmp_path, code, HF_HUB_ETAG_TIMEOUT="60")
    assert result.stdout == "50256\n", result.stderr


def test_a_cached_repository_loads_offline(server, tmp_path):
    serve_repository(
        server, {"tiktoken.model": CONTENT, "tokenizer_config.json": b'{"padding_side": "left"}'}
    )
    code = "from hf_tiktoken import vocab; print(vocab.resolve('owner/small', family='gpt2').settings)"
    for settings in ({}, {"HF_HUB_OFFLINE": "1"}):
        result = run_with_hub_at(server.url, tmp_path, code, **settings)
        assert (result.stdout, result.stderr) == ("{'padding_side': 'left'}\n", "")
