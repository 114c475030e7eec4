"""Rewrites the kernels, as LLVM's assembly, so that the library imports nothing.

Each function or variable of CPython's that they name is read from a slot instead. The library exports a table
of names and slots, which `engine/library.py` fills. So it links without Python, and alike on every system.
"""

import re
from collections.abc import Iterable

_SLOT = "slot."
_EXTERNAL = re.compile(r"^(?:declare [^@\n]*@(\w+)\(|@(\w+) = external )", re.MULTILINE)
"""LLVM's own operations are declared too, but their names have dots."""
_FUNCTION = re.compile(r"^(define .*\n(?:\S+:.*\n)?)((?:.*\n)*?\})$", re.MULTILINE)
"""Its first line and first label, and then the rest."""
_USE = re.compile(r"ptrtoint \(ptr @(\w+) to i64\)|@([\w.]+)")

# LLVM writes calls of these only as it makes machine code, which is too late to rewrite them.
_MEMORY_FUNCTIONS = {
    "memcpy": ("memmove", "ptr %to, ptr %from, i64 %size"),
    "memmove": ("memmove", "ptr %to, ptr %from, i64 %size"),
    "memset": ("memset", "ptr %to, i32 %byte, i64 %size"),
}


def through_slots(assembly: str) -> str:
    """The same module, but each function starts by reading the addresses that it uses."""
    external = {function or variable for function, variable in _EXTERNAL.findall(assembly)}

    def rewrite_function(function: re.Match[str]) -> str:
        used: set[str] = set()

        def rewrite_use(use: re.Match[str]) -> str:
            name = use[1] or use[2]
            if name not in external:
                return use[0]
            used.add(name)
            return f"%{name}.number" if use[1] else f"%{name}.address"

        body = _USE.sub(rewrite_use, function[2])
        return function[1] + "".join(map(_reading, sorted(used))) + body

    # As constants, they can be read where they are needed, and those that go unused are dropped.
    slots = "".join(f"@{_SLOT}{name} = external hidden constant ptr\n" for name in sorted(external))
    return _FUNCTION.sub(rewrite_function, assembly) + slots


def table_of_slots(variables: Iterable[str]) -> str:
    """A module that defines the slots among `variables`, and lists them in `imports`, which ends in zeros."""
    names = sorted({v.removeprefix(_SLOT) for v in variables if v.startswith(_SLOT)} | {"memmove", "memset"})
    rows = "".join(f"[2 x ptr] [ptr @name.{name}, ptr @{_SLOT}{name}], " for name in names)
    lines = [f"@imports = constant [{len(names) + 1} x [2 x ptr]] [{rows}[2 x ptr] zeroinitializer]"]
    for name in names:
        lines.append(f'@name.{name} = private constant [{len(name) + 1} x i8] c"{name}\\00"')
        lines.append(f"@{_SLOT}{name} = hidden global ptr null")
    for function, (name, parameters) in _MEMORY_FUNCTIONS.items():
        lines.append(f"define hidden ptr @{function}({parameters}) {{\n{_reading(name)}")
        lines.append(f"%result = tail call ptr %{name}.address({parameters})\nret ptr %result\n}}")
    return "\n".join(lines)


def _reading(name: str) -> str:
    return (
        f"%{name}.address = load ptr, ptr @{_SLOT}{name}\n"
        f"%{name}.number = ptrtoint ptr %{name}.address to i64\n"
    )
