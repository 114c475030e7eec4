"""Builds the wheels for Linux on x86-64 and Arm, macOS on Apple silicon, and Windows, on one machine.

pip install hatchling "numba>=0.68,<0.69" "ziglang>=0.17,<0.18"
python scripts/build_wheels.py
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT))
# The libraries that check bounds are for tests, and never go into a wheel.
os.environ.pop("HF_TIKTOKEN_BOUNDS_CHECKS", None)

from hf_tiktoken.engine.kernels.build import SYSTEMS, ensure_built  # noqa: E402
from hf_tiktoken.version import __version__  # noqa: E402


def build_wheels(systems: Sequence[str], folder: Path) -> dict[str, Path]:
    """Each system's wheel. Raises CalledProcessError if one cannot have the engine."""
    ensure_built(systems)  # together, so that Numba translates the kernels once
    for system in systems:
        subprocess.run(
            [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder.resolve()}"],
            env=os.environ | {"HF_TIKTOKEN_WHEEL_SYSTEM": system},
            cwd=PROJECT,
            check=True,
        )
    return {s: folder / f"hf_tiktoken-{__version__}-py3-none-{SYSTEMS[s].wheel_tag}.whl" for s in systems}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=PROJECT / "dist")
    build_wheels(list(SYSTEMS), parser.parse_args().folder)
