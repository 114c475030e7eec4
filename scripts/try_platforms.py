"""Tests the Windows wheel under Wine, or the Arm wheel under QEMU, on Linux on x86-64.

    apt-get install --no-install-recommends wine wine64 qemu-user libc6-arm64-cross
    python scripts/try_platforms.py windows
    python scripts/try_platforms.py arm --short
    python scripts/try_platforms.py windows --tests tests/cli -k encode

It needs what scripts/build_wheels.py needs, and micromamba and uv, which fetch the other system's Python and
packages. The tests themselves run offline.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from build_wheels import PROJECT, build_wheels
from huggingface_hub import constants, hf_hub_download

PYTHON_VERSION = "3.12"
TEST_PACKAGES = ("hypothesis", "protobuf", "pytest")
WARM_UP = "import hf_tiktoken.cli, hypothesis, pytest; hf_tiktoken.load('gpt2', engine='compiled')('a')"
SHORT = ["tests/test_platforms.py"]
EXACTNESS = ["tests/engine/test_exact.py", "tests/engine/test_other_models.py"]
FULL = [*SHORT, *EXACTNESS, "tests/test_saving.py", "tests/cli"]


class Windows:
    system, conda_name, uv_name = "win-amd64", "win-64", "x86_64-pc-windows-msvc"
    packages = "python/Lib/site-packages"
    # These need Git, links, modes, control characters in a name, or POSIX's spelling of errors and paths.
    unfit = (
        *("git_sees", "git_ignores_it", "chunks_name_stops_the_run", "keeps_its_mode"),
        *("file_names_stay_text", "missing.txt", "many_files_gets_a_folder"),
        *("random_tokenizers", "ten_thousand_files"),  # and these take minutes under Wine
    )

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = ["wine", str(folder / "python/python.exe")]
        self.environment = {
            "WINEPREFIX": str(folder / "wine"),
            "WINEDEBUG": "-all",
            # No offers to download Mono and Gecko, and no debugger to wait for. Wine 8's own WMI and C
            # runtime lack functions that Python and NumPy call.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,wbemprox=;ucrtbase=n,b",
            "LC_ALL": "C.UTF-8",
        }

    def finish_set_up(self) -> None:
        # Rust's libraries take random numbers from a DLL that Wine 8 lacks. This one forwards to an older.
        (self.folder / "empty.s").touch()
        zig = [sys.executable, "-m", "ziglang"]
        run(*zig, "cc", "-target", "x86_64-windows-gnu", "-c", "empty.s", "-o", "empty.o", cwd=self.folder)
        export = "/export:ProcessPrng=advapi32.SystemFunction036"
        output = "/out:python/bcryptprimitives.dll"
        run(*zig, "lld-link", "/dll", "/noentry", export, output, "empty.o", cwd=self.folder)
        # It also lacks CopyFile2, which shutil can do without.
        (self.folder / self.packages / "wine.pth").write_text("import _winapi; del _winapi.CopyFile2\n")
        run("wine", "winecfg", "-v", "win10", env=os.environ | self.environment)

    def path(self, path: Path) -> str:
        return f"Z:{path}".replace("/", "\\")


class Arm:
    system, conda_name, uv_name = "linux-aarch64", "linux-aarch64", "aarch64-manylinux_2_28"
    packages = f"python/lib/python{PYTHON_VERSION}/site-packages"
    unfit = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = [str(folder / "python/bin/emulated")]
        self.environment = {
            "QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu",
            "QEMU_CPU": "cortex-a72",  # the default has pointer authentication, which is slow to emulate
        }

    def finish_set_up(self) -> None:
        # Python takes this script for itself, so the processes that it starts are emulated too.
        script = Path(self.python[0])
        python = shlex.quote(str(script.with_name(f"python{PYTHON_VERSION}")))
        script.write_text(f'#!/bin/sh\nexec {shutil.which("qemu-aarch64")} -0 "$0" {python} "$@"\n')
        script.chmod(0o755)

    def path(self, path: Path) -> str:
        return str(path)


def run(*command: str | Path, **options) -> None:
    subprocess.run(command, check=True, **options)


def set_up(platform: Windows | Arm) -> None:
    """Python and the dependencies are kept for the next run. The wheel and the tests are always new."""
    folder = platform.folder
    if not (folder / "ready").exists():
        where = ["--prefix", folder / "python", "--platform", platform.conda_name]
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--quiet", "--yes", *where, *channel, f"python={PYTHON_VERSION}")
        platform.finish_set_up()
        (folder / "ready").touch()
    wheel = build_wheels([platform.system], folder)[platform.system]
    run(
        *("uv", "pip", "install", "--quiet", "--only-binary=:all:", "--reinstall-package=hf_tiktoken"),
        *("--target", folder / platform.packages),
        *("--python-platform", platform.uv_name, "--python-version", PYTHON_VERSION),
        *(f"{wheel}[arrow,sentencepiece]", *TEST_PACKAGES),
    )
    # Without the package's own folder, so that the tests import the wheel.
    shutil.rmtree(folder / "project", ignore_errors=True)
    shutil.copytree(PROJECT / "tests", folder / "project/tests")
    shutil.copytree(PROJECT / "docs", folder / "project/docs")
    shutil.copy(PROJECT / "pyproject.toml", folder / "project")
    for name in ("merges.txt", "vocab.json"):
        hf_hub_download("openai-community/gpt2", name)


def run_tests(platform: Windows | Arm, arguments: list[str]) -> int:
    data = Path(os.environ.get("HF_TIKTOKEN_TEST_DATA", PROJECT.parent / "shared/data")).resolve()
    paths = {
        "HF_HUB_CACHE": Path(constants.HF_HUB_CACHE),
        "HF_TIKTOKEN_CACHE_DIR": platform.folder / "cache",
        "HF_TIKTOKEN_TEST_DATA": data,
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    environment |= platform.environment | {name: platform.path(path) for name, path in paths.items()}
    environment |= {"HF_HUB_OFFLINE": "1"}

    def python(*arguments: str) -> int:
        # Under Wine 8, Python cannot start if its output is a file, so it gets a pipe.
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command, folder = [*platform.python, *arguments], platform.folder / "project"
        with subprocess.Popen(command, cwd=folder, env=environment, **streams) as process:
            while output := process.stdout.read1():
                os.write(sys.stdout.fileno(), output)
        return process.returncode

    chosen = ["-k", " and ".join(f"not {name}" for name in platform.unfit)]
    # The tests write no bytecode, so each of their subprocesses would compile these again.
    return python("-c", WARM_UP) or python("-m", "pytest", "-q", *chosen, *arguments)


def main() -> int:
    platforms = {"windows": Windows, "arm": Arm}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("platform", choices=platforms)
    default = Path(tempfile.gettempdir(), "hf_tiktoken-platforms")
    parser.add_argument("--folder", type=Path, default=default, help="where the other Pythons are kept")
    parser.add_argument("--short", dest="tests", action="store_const", const=SHORT, help=f"only {SHORT[0]}")
    parser.add_argument("--tests", nargs=argparse.REMAINDER, help="the rest goes to pytest")
    options = parser.parse_args()
    platform = platforms[options.platform](options.folder.resolve() / options.platform)
    platform.folder.mkdir(parents=True, exist_ok=True)
    set_up(platform)
    return run_tests(platform, options.tests or FULL)


if __name__ == "__main__":
    sys.exit(main())
