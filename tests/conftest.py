import functools
import json
import os
import shlex
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hf_tiktoken.engine.kernels.build import ensure_built

ensure_built()
pytest.register_assert_rewrite("tests.parity")
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=5000)
settings.load_profile("quick")

# Some tests run Python under a limit on file size, where it would leave cut-off bytecode for later tests.
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
sys.dont_write_bytecode = True

DATA = Path(os.environ.get("HF_TIKTOKEN_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
if DATA.is_dir():
    os.environ["HF_TIKTOKEN_VOCAB_DIR"] = str(DATA / "vocab")
NO_DATA = "needs the data folder"


@pytest.fixture(scope="session")
def data():
    """The folder of real vocabularies, text and labelled sets."""
    if not DATA.is_dir():
        pytest.skip(NO_DATA)
    return DATA


@pytest.fixture(scope="session")
def corpus(data):
    """corpus("zh") gives that language's documents."""

    @functools.cache
    def read(name):
        with open(data / "text" / f"{name}.jsonl", encoding="utf-8") as lines:
            return [json.loads(line)["text"] for line in lines]

    return read


@pytest.fixture(scope="session")
def model_folder(data, tmp_path_factory):
    """model_folder("qwen3") gives that model's tokenizer folder, which tests share: do not edit it."""
    root = tmp_path_factory.mktemp("models")

    @functools.cache
    def unpack(name):
        with tarfile.open(data / "models" / f"{name}.tar.xz") as archive:
            archive.extractall(root, filter="data")
        return root / name

    return unpack


@pytest.fixture(scope="session")
def oracle(request):
    """oracle("cl100k_base") gives a tiktoken.Encoding built without any of our code."""
    from tests import oracles

    return lambda name: (
        oracles.gpt2() if name == "gpt2" else oracles.family(request.getfixturevalue("data"), name)
    )


@pytest.fixture(scope="session")
def tokenizer(request):
    """tokenizer("cl100k_base", **options) gives a compiled tokenizer that tests share: do not edit it."""
    from hf_tiktoken import load

    @functools.lru_cache(maxsize=8)
    def build(name="gpt2", **options):
        if name != "gpt2":
            request.getfixturevalue("data")
        return load(name, **{"engine": "compiled", **options})

    return build


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """scripts/fetch_data.py cannot rebuild every file, so a test that reads a missing one skips."""
    try:
        return (yield)
    except FileNotFoundError as error:
        if error.filename and Path(error.filename).is_relative_to(DATA):
            pytest.skip(f"needs {error.filename}")
        raise


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """Replaces the line for each test that lacked the data folder with one that says how to get it."""
    skipped = terminalreporter.stats.get("skipped", [])
    every_skip, others = skipped[:], [report for report in skipped if NO_DATA not in str(report.longrepr)]
    skipped[:] = others
    yield
    skipped[:] = every_skip
    if count := len(every_skip) - len(others):
        command = f"python scripts/fetch_data.py {shlex.quote(str(DATA))}"
        terminalreporter.line(
            f'{count:,} skipped for lack of data. To get it: pip install ".[dev]" && {command}'
        )
