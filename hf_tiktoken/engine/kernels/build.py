"""Compiles the kernels and links them into a shared library for each target processor.

The package's build hook calls `ensure_built`, and so do the tests and benchmarks in a checkout. By hand:

    python -m hf_tiktoken.engine.kernels.build
"""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hf_tiktoken._support.files import replacing
from hf_tiktoken.engine.kernels.naming import FOLDER, TARGETS, library_path, source_digest


def ensure_built() -> list[Path]:
    """The libraries of the present sources. Raises CalledProcessError if they cannot be built."""
    paths = list(map(library_path, TARGETS))
    if not all(map(Path.exists, paths)):
        # Numba reads its settings on import. It only translates here: each target is optimized afterwards.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment |= {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_CPU_NAME": "generic"}
        program = (
            "import sys; sys.path.insert(0, sys.argv[1]); "
            f"from {__package__}.build import build_libraries; build_libraries(sys.argv[2])"
        )
        command = [sys.executable, "-c", program, str(FOLDER.parents[2]), source_digest()]
        subprocess.run(command, env=environment, check=True)
    return paths


def build_libraries(digest: str) -> None:
    """Each library appears whole or not at all, so several processes may build and load at once."""
    modules = _translate()
    if source_digest() != digest:
        raise SystemExit("The kernels' sources changed during the build. Run it again.")
    with tempfile.TemporaryDirectory() as scratch:
        for target in TARGETS:
            code, library = Path(scratch, "kernels.o"), Path(scratch, "kernels.so")
            code.write_bytes(_machine_code(modules, target))
            _link(code, library)
            with replacing(library_path(target)) as staged:
                shutil.copy(library, staged)
    for path in FOLDER.glob("kernels-*.so"):
        if digest not in path.name:
            path.unlink(missing_ok=True)


def has_system_linker() -> bool:
    """`cc` is run, because macOS has one that only offers to install the developer tools."""
    return (
        bool(shutil.which("cc")) and subprocess.run(["cc", "--version"], capture_output=True).returncode == 0
    )


def _translate() -> list[str]:
    """Every kernel as LLVM's assembly."""
    from hf_tiktoken.engine.kernels import entries, machine, windows

    for name in ("encode", "from_ids", "lists", "saved_models", "training"):
        importlib.import_module(f"{__package__}.{name}")
    for loop in windows.LOOPS:
        machine.kernel_with_gil(loop)
    return [text for item in machine.KERNELS.items() for text in entries.compile_with_entry(*item)]


def _machine_code(modules: list[str], target: str) -> bytes:
    from llvmlite import binding as llvm

    whole: Any = llvm.parse_assembly(modules[0])
    for text in modules[1:]:
        whole.link_in(llvm.parse_assembly(text))
    # What is hidden can be inlined, given fewer arguments, or dropped.
    for value in (*whole.functions, *whole.global_variables):
        if not value.is_declaration and not value.name.startswith("entry_"):
            value.linkage = "internal"
    # A step stays a function of its own, so that its loops have the registers to themselves.
    for function in whole.functions:
        is_step = function.name.startswith("_ZN11hf_tiktoken")
        if is_step and not any(b"alwaysinline" in group for group in function.attributes):
            function.add_function_attribute("noinline")
    processor = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=target, opt=3, reloc="pic", codemodel="small"
    )
    passes = llvm.create_pass_builder(processor, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(whole, passes)
    return processor.emit_object(whole)


def _link(code: Path, library: Path) -> None:
    """CPython's functions stay undefined, as in any extension module, and are found when it is loaded."""
    driver = ["cc"] if has_system_linker() else [sys.executable, "-m", "ziglang", "cc"]
    flags = {
        "darwin": ["-undefined", "dynamic_lookup", "-mmacosx-version-min=12.0"],
        "win32": ["-Wl,--export-all-symbols", f"-L{Path(sys.base_prefix, 'libs')}", "-lpython3"],
    }.get(sys.platform, ["-nostdlib"])
    subprocess.run([*driver, "-shared", "-o", str(library), str(code), *flags], check=True)


if __name__ == "__main__":
    print(*ensure_built(), sep="\n")
