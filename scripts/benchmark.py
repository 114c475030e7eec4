"""Benchmark hf_tiktoken beside its peers (Linux), and print Markdown tables.

Example: python scripts/benchmark.py DATA --group encoding --only "flat ids" --corpus en
"""

import argparse
import importlib
import os
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import OURS, Case, Job, Measurement, measure
from benchmarks.tables import Row, print_heading, print_row

GROUPS = (
    *("start_up", "workers", "encoding", "large_inputs", "single_calls", "sped_up"),
    *("other_models", "edits_and_copies", "pipelines", "chats", "corpus_jobs", "commands"),
    *("entities", "tools", "vocabularies"),
)


def prepare_folder(vocabulary: str, data: Path, scratch: Path) -> Path:
    """Save the tokenizer that every contender reads, and fill the disk cache as a first use would."""
    from transformers import AutoTokenizer

    from hf_tiktoken import TiktokenTokenizer, load, speed_up
    from hf_tiktoken.vocab import FAMILIES

    folder = scratch / vocabulary.replace("/", "--")
    if folder.exists():
        return folder
    archive_path = data / "models" / f"{vocabulary}.tar.xz"
    if vocabulary in FAMILIES and not archive_path.exists():
        load(vocabulary).save_pretrained(folder, portable=True)
        TiktokenTokenizer.from_pretrained(folder)
        return folder
    source = vocabulary
    if "/" not in vocabulary:
        with tarfile.open(archive_path) as archive:
            archive.extractall(scratch / "models", filter="data")
        source = scratch / "models" / vocabulary
    # A model's class may depart from its tokenizer.json. Once saved, the file is what the class does.
    speed_up(AutoTokenizer.from_pretrained(source)).save_pretrained(folder)
    return folder


def median_run(case: Case, name: str, job: Job, repeats: int) -> Measurement | str:
    """A peer that fails gives its message in place of a measurement."""
    try:
        runs = sorted((measure(case, name, job) for _ in range(repeats)), key=lambda run: run.seconds)
    except Exception as error:
        if name == OURS:
            raise
        return repr(error)
    return runs[len(runs) // 2]


def chosen_jobs(case: Case, options: argparse.Namespace, scratch: Path) -> Iterator[Job]:
    if any(part in case.name for part in options.only):
        for vocabulary in (v for v in case.vocabularies if v in (options.vocabulary or [v])):
            for corpus in (c for c in case.corpora if c in (options.corpus or [c])):
                folder = prepare_folder(vocabulary, options.data, scratch)
                yield Job(vocabulary, corpus, case.megabytes * options.scale, folder, options.data)


def run_group(group: str, options: argparse.Namespace, scratch: Path) -> Iterator[Row]:
    """Cases that have the same contenders share a table."""
    tables: dict[tuple[str, ...], list[Case]] = {}
    for case in importlib.import_module(f"benchmarks.{group}").CASES:
        tables.setdefault(tuple(case.contenders), []).append(case)
    for names, cases in tables.items():
        jobs = [(case, job) for case in cases for job in chosen_jobs(case, options, scratch)]
        if jobs:
            print_heading(names)
        for case, job in jobs:
            row = Row(case, job, {name: median_run(case, name, job, options.repeats) for name in names})
            print_row(row)
            yield row


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=os.path.abspath, help="the folder that scripts/fetch_data.py makes")
    parser.add_argument("--group", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name holds one of these")
    parser.add_argument("--corpus", nargs="+")
    parser.add_argument("--vocabulary", nargs="+")
    parser.add_argument("--repeats", type=int, default=1, help="processes for each figure; the median counts")
    parser.add_argument("--scale", type=float, default=1, help="times as much text; 0.02 is a quick trial")
    parser.add_argument("--chart", type=Path, help="where to draw the README's chart, from group encoding")
    options = parser.parse_args()
    options.data = Path(options.data)
    if os.environ.get("HF_TIKTOKEN_BOUNDS_CHECKS"):
        parser.error("unset HF_TIKTOKEN_BOUNDS_CHECKS, which selects a slower library")
    return options


def main() -> None:
    from hf_tiktoken.engine.kernels.build import ensure_built

    options, rows, failures = read_options(), [], 0
    ensure_built()
    # pip compiles what it installs. Without bytecode, start-up figures would time Python's compiler.
    sys.dont_write_bytecode = False
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(name, None)
    print("Under each peer is how many times as long it takes as hf_tiktoken. Bold marks where it wins.")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HF_TIKTOKEN_VOCAB_DIR"] = str(options.data / "vocab")
        os.environ["HF_TIKTOKEN_CACHE_DIR"] = str(Path(scratch, "cache"))
        for group in options.group:
            print(f"\n## {group}", flush=True)
            start = time.monotonic()
            try:
                rows.extend(run_group(group, options, Path(scratch)))
            except Exception as error:  # the other groups are still worth having
                sys.excepthook(type(error), error, error.__traceback__)
                print(f"\nThis group stopped early: {error!r}")
                failures += 1
            print(f"\nThe group took {time.monotonic() - start:.0f} s.", flush=True)
    if options.chart:
        from benchmarks.chart import draw

        draw(rows, options.chart)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
