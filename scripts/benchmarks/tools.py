"""Counting and splitting, from Python and as whole commands."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import CORPORA, OURS, Case, Job, Trial, batched, read_corpus

BUDGET = 256
BARE_SCRIPT = """
import sys, tiktoken
with open(sys.argv[2], encoding="utf-8", newline="") as file:
    print(len(tiktoken.get_encoding(sys.argv[1]).encode_ordinary(file.read())))
"""

Split = Callable[[str], list[Any]]


def fill_tiktoken_cache(job: Job) -> None:
    """Put the rank file where tiktoken looks first, so that it downloads nothing."""
    cache = job.folder.parent / "tiktoken-cache"
    cache.mkdir(exist_ok=True)
    url = f"https://openaipublic.blob.core.windows.net/encodings/{job.vocabulary}.tiktoken"
    shutil.copy(job.rank_file, cache / hashlib.sha1(url.encode()).hexdigest())
    os.environ["TIKTOKEN_CACHE_DIR"] = str(cache)


def tiktoken_encoding(job: Job) -> Any:
    import tiktoken

    fill_tiktoken_cache(job)
    return tiktoken.get_encoding(job.vocabulary)


def our_tokenizer(job: Job) -> Any:
    from hf_tiktoken import load

    return load(job.vocabulary, engine="compiled")


def our_splitter(job: Job, overlap: int) -> Split:
    from hf_tiktoken import split_text

    return partial(split_text, our_tokenizer(job), max_tokens=BUDGET, overlap=overlap)


def semchunk_splitter(job: Job, overlap: int) -> Split:
    import semchunk

    return partial(semchunk.chunkerify(tiktoken_encoding(job), BUDGET), overlap=overlap or None)


def semantic_splitter(job: Job, overlap: int) -> Split:
    from semantic_text_splitter import TextSplitter

    model = {"o200k_base": "gpt-4o", "cl100k_base": "gpt-4"}[job.vocabulary]
    return TextSplitter.from_tiktoken_model(model, BUDGET, overlap=overlap).chunks


def langchain_splitter(job: Job, overlap: int) -> Split:
    from langchain_text_splitters import RecursiveCharacterTextSplitter

    encoding = tiktoken_encoding(job)
    return RecursiveCharacterTextSplitter(
        chunk_size=BUDGET,
        chunk_overlap=overlap,
        length_function=lambda text: len(encoding.encode_ordinary(text)),
    ).split_text


def chonkie_splitter(job: Job, overlap: int) -> Split:
    from chonkie import RecursiveChunker

    return RecursiveChunker(tiktoken_encoding(job), chunk_size=BUDGET).chunk


def splitting(build: Callable[[Job, int], Split], overlap: int, per_document: int, job: Job) -> Trial:
    warm_up, timed = (["\n\n".join(group) for group in batched(texts, per_document)] for texts in job.texts())
    # Splitters rightly differ in where they cut, so their chunk counts are shown instead of compared.
    return Trial(build(job, overlap), warm_up, timed, check=bool, remark=len)


def splitters(overlap: int, per_document: int) -> dict[str, Callable[[Job], Trial]]:
    builders = {
        OURS: our_splitter,
        "semchunk": semchunk_splitter,
        "semantic-text-splitter": semantic_splitter,
        "LangChain": langchain_splitter,
    }
    if not overlap:  # its recursive chunker has none
        builders["chonkie"] = chonkie_splitter
    return {name: partial(splitting, build, overlap, per_document) for name, build in builders.items()}


def our_counts(job: Job) -> Trial:
    from hf_tiktoken import count_tokens

    warm_up, timed = job.texts()
    return Trial(partial(count_tokens, our_tokenizer(job)), [warm_up], batched(timed, 1000), check=list)


def tiktoken_counts(job: Job) -> Trial:
    encode = tiktoken_encoding(job).encode_ordinary
    warm_up, timed = job.texts()
    return Trial(
        lambda texts: [len(encode(text)) for text in texts], [warm_up], batched(timed, 1000), check=list
    )


def text_file(job: Job) -> Path:
    """A file of the job's size. Past the end of the text it starts again; "all" is every corpus in turn."""
    path = job.folder.parent / f"{job.corpus}-{job.megabytes}.txt"
    if not path.exists():
        corpora = CORPORA if job.corpus == "all" else [job.corpus]
        content = "\n\n".join(text for corpus in corpora for text in read_corpus(job.data, corpus)).encode()
        size = int(job.megabytes * 1e6)
        path.write_bytes((content * (size // len(content) + 1))[:size].decode(errors="ignore").encode())
    return path


def command(arguments: list[str], read_count: Callable[[bytes], int], job: Job) -> Trial:
    """Times whole processes. The warm-up run fills the caches on disk: files, bytecode and compiled code."""

    def run(file: Path) -> bytes:
        return subprocess.run([sys.executable, *arguments, file], check=True, capture_output=True).stdout

    # pip compiles what it installs. Without bytecode, these figures would time Python's compiler.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(job.folder.parent / "bytecode")
    file = text_file(job)
    return Trial(run, [file], [file] * (5 if job.megabytes < 1 else 1), check=read_count)


def our_count_command(job: Job) -> Trial:
    arguments = ["-m", "hf_tiktoken", "count", "--json", "--encoding", job.vocabulary]
    return command(arguments, lambda printed: json.loads(printed)["tokens"], job)


def bare_count_script(job: Job) -> Trial:
    fill_tiktoken_cache(job)
    return command(["-c", BARE_SCRIPT, job.vocabulary], int, job)


COUNT_COMMANDS = {OURS: our_count_command, "tiktoken script": bare_count_script}
CASES = [
    Case("split long documents", splitters(0, 200), corpora=CORPORA),
    Case("split short documents", splitters(0, 5), megabytes=2),
    Case("split with overlap", splitters(32, 200), megabytes=2),
    Case("count_tokens", {OURS: our_counts, "tiktoken": tiktoken_counts}),
    Case("count command, 10 kB, 5 runs", COUNT_COMMANDS, corpora=("en",), megabytes=0.01, cores=2),
    Case("count command, 100 MB", COUNT_COMMANDS, corpora=("all",), megabytes=100, cores=2),
]
