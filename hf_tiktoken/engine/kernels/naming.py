"""Where the compiled libraries are, and what they are called."""

import functools
import hashlib
import os
import sys
import sysconfig
from pathlib import Path

FOLDER = Path(__file__).parent
BOUNDS_CHECKS = bool(os.environ.get("HF_TIKTOKEN_BOUNDS_CHECKS"))
"""Whether to build and load a library that checks every index. It is for tests."""
BASELINE, MODERN = "generic", "x86-64-v3"
# Not `platform.machine()`: on Windows it is slow, and names the hardware even where Python is emulated.
THIS_SYSTEM = sysconfig.get_platform() if sys.platform == "win32" else f"{sys.platform}-{os.uname().machine}"


def targets(system: str = THIS_SYSTEM) -> tuple[str, ...]:
    """The processors to compile for, best first. The last runs on every processor of the system."""
    return (MODERN, BASELINE) if system.endswith(("x86_64", "amd64")) else (BASELINE,)


@functools.cache
def source_digest() -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(FOLDER.glob("*.py"))))).hexdigest()[:16]


def library_path(target: str, system: str = THIS_SYSTEM) -> Path:
    """The name holds a digest of the sources, so a library never runs beside other sources than its own.

    It also holds the system, since a checkout may be shared with a container.
    """
    return FOLDER / f"kernels-{source_digest()}-{system}-{target}{'-checked' * BOUNDS_CHECKS}.so"
