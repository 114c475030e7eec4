"""Compiles the kernels and links them into a shared library for each target processor.

The package's build hook calls `ensure_built`, and so do the tests and benchmarks in a checkout. By hand:

    python -m hf_tiktoken.engine.kernels.build [SYSTEM ...]
"""

import contextlib
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hf_tiktoken._support.files import replacing
from hf_tiktoken.engine.kernels import imports
from hf_tiktoken.engine.kernels.naming import FOLDER, THIS_SYSTEM, library_path, source_digest, targets


class System(NamedTuple):
    """What LLVM, Zig and wheels call a system."""

    triple: str
    zig_target: str
    wheel_tag: str


SYSTEMS = {
    "linux-x86_64": System("x86_64-unknown-linux-gnu", "x86_64-linux-none", "manylinux_2_28_x86_64"),
    "linux-aarch64": System("aarch64-unknown-linux-gnu", "aarch64-linux-none", "manylinux_2_28_aarch64"),
    "darwin-arm64": System("arm64-apple-macosx12.0.0", "aarch64-macos.12.0", "macosx_12_0_arm64"),
    "win-amd64": System("x86_64-pc-windows-msvc", "x86_64-windows-gnu", "win_amd64"),
}
"""Those that Numba has wheels for. Each can build for all of them."""

# What a library needs of a C runtime on Windows. Before a function takes `rax` bytes of stack, `__chkstk`
# touches each page of them in order, which is how the stack grows. It may change only r10 and r11.
_WINDOWS_RUNTIME = """
    .globl DllMainCRTStartup, __chkstk, _fltused
DllMainCRTStartup:
    mov $1, %eax
    ret
__chkstk:
    lea 8(%rsp), %r10
    mov %r10, %r11
    sub %rax, %r11
1:  sub $4096, %r10
    cmp %r11, %r10
    cmovb %r11, %r10
    testb $0, (%r10)
    cmp %r11, %r10
    jne 1b
    ret
    .data
_fltused:
    .long 0
"""


def ensure_built(systems: Sequence[str] = (THIS_SYSTEM,)) -> list[Path]:
    """The libraries of the present sources. Raises CalledProcessError if they cannot be built."""
    paths = {library_path(target, system): system for system in systems for target in targets(system)}
    if missing := sorted({system for path, system in paths.items() if not path.exists()}):
        # Numba reads its settings on import. It only translates here: each target is optimized afterwards.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment |= {"NUMBA_OPT": "0", "NUMBA_LOOP_VECTORIZE": "0", "NUMBA_CPU_NAME": "generic"}
        program = (
            "import sys; sys.path.insert(0, sys.argv[1]); "
            f"from {__package__}.build import build_libraries; build_libraries(*sys.argv[2:])"
        )
        command = [sys.executable, "-c", program, str(FOLDER.parents[2]), source_digest(), *missing]
        subprocess.run(command, env=environment, check=True)
    return list(paths)


def build_libraries(digest: str, *systems: str) -> None:
    """Each library appears whole or not at all, so several processes may build and load at once."""
    assembly = imports.through_slots(_join(_translate()))
    if source_digest() != digest:
        raise SystemExit("The kernels' sources changed during the build. Run it again.")
    for system in systems:
        for target in targets(system):
            with tempfile.TemporaryDirectory() as scratch, replacing(library_path(target, system)) as staged:
                shutil.copy(_link(_machine_code(assembly, system, target), system, Path(scratch)), staged)
    for path in FOLDER.glob("kernels-*.so"):
        if digest not in path.name:
            # Windows refuses while a process has it loaded. A later build will remove it.
            with contextlib.suppress(OSError):
                path.unlink()


def links_without_zig(system: str) -> bool:
    """`cc` is run, because macOS has one that only offers to install the developer tools."""
    return (
        system == THIS_SYSTEM != "win-amd64"
        and bool(shutil.which("cc"))
        and subprocess.run(["cc", "--version"], capture_output=True).returncode == 0
    )


def _translate() -> list[str]:
    """Every kernel as LLVM's assembly."""
    from hf_tiktoken.engine.kernels import entries, machine, windows

    for path in sorted(FOLDER.glob("[a-z]*.py")):
        importlib.import_module(f"{__package__}.{path.stem}")
    for loop in windows.LOOPS:
        machine.kernel_with_gil(loop)
    return [text for item in machine.KERNELS.items() for text in entries.compile_with_entry(*item)]


def _join(modules: list[str]) -> str:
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
    return str(whole)


def _machine_code(assembly: str, system: str, target: str) -> bytes:
    from llvmlite import binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = SYSTEMS[system].triple if system in SYSTEMS else llvm.get_process_triple()
    processor = llvm.Target.from_triple(triple).create_target_machine(
        cpu=target, opt=3, reloc="pic", codemodel="small"
    )

    def parse(text: str) -> Any:
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = triple, str(processor.target_data)
        return module

    whole = parse(assembly)
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.slp_vectorization = True  # short loops are unrolled first, and would otherwise stay scalar
    passes = llvm.create_pass_builder(processor, options)
    passes.getModulePassManager().run(whole, passes)
    whole.link_in(parse(imports.table_of_slots(value.name for value in whole.global_variables)))
    whole.verify()
    return processor.emit_object(whole)


def _link(code: bytes, system: str, folder: Path) -> Path:
    """A name that is still undefined fails the build, and not a user's program."""
    (folder / "kernels.o").write_bytes(code)
    if system.startswith("win"):
        (folder / "runtime.s").write_text(_WINDOWS_RUNTIME, "ascii")
        flags = ["runtime.s", "-nostdlib", "-Wl,--export-all-symbols"]
    elif system.startswith("darwin"):
        # macOS wants every library to load its libSystem.
        flags = ["-mmacosx-version-min=12.0"]
    else:
        flags = ["-nostdlib", "-Wl,-z,defs"]
    zig = [sys.executable, "-m", "ziglang", "cc", "-s"]
    driver = ["cc"] if links_without_zig(system) else [*zig, "-target", SYSTEMS[system].zig_target]
    subprocess.run([*driver, "-shared", "-o", "kernels.so", "kernels.o", *flags], cwd=folder, check=True)
    return folder / "kernels.so"


if __name__ == "__main__":
    print(*ensure_built(sys.argv[1:] or [THIS_SYSTEM]), sep="\n")
