"""Compiles the kernels into the wheel. Where that cannot be done, the wheel goes without the engine.

With HF_TIKTOKEN_WHEEL_SYSTEM set to one of `build.SYSTEMS`, the wheel is for that system, and must have it.
"""

import functools
import importlib.util
import os
import sys
from subprocess import CalledProcessError
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging import tags

NUMBA = "numba>=0.68,<0.69"
# That release has wheels for these, on `build.SYSTEMS`. Elsewhere pip would try to compile LLVM, and fail. A
# requirement's marker cannot say this: it sees neither musl, nor the age of the system, nor a missing GIL.
NUMBA_ABIS = ("cp311", "cp312", "cp313", "cp314", "cp315")


class KernelsHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        if self._numba_platform() is None:
            return []
        # Zig is only the linker here, and unpacks to 400 MB.
        has_linker = self._build.links_without_zig(self._chosen_system or self._build.THIS_SYSTEM)
        return [NUMBA] if has_linker else [NUMBA, "ziglang>=0.17,<0.18"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if system := self._chosen_system:
            platform, libraries = self._build.SYSTEMS[system].wheel_tag, self._build.ensure_built([system])
        else:
            try:
                if not importlib.util.find_spec("numba"):
                    raise ImportError("Numba is not available for this Python")
                libraries = self._build.ensure_built()
            except (ImportError, OSError, CalledProcessError) as error:
                self.app.display_warning(f"Building without the compiled engine: {error}")
                return
            platform = self._numba_platform() or next(tags.platform_tags())
        build_data["artifacts"] += [f"/{path.relative_to(self.root).as_posix()}" for path in libraries]
        # The library uses CPython's stable interface, so one wheel serves every version.
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def _numba_platform(self) -> str | None:
        """The platform tag of the Numba wheel that this Python can install, if there is one."""
        known = {system.wheel_tag for system in self._build.SYSTEMS.values()}
        usable = (tag for tag in tags.sys_tags() if tag.abi in NUMBA_ABIS and tag.platform in known)
        return next((tag.platform for tag in usable), None)

    @property
    def _chosen_system(self) -> str | None:
        return os.environ.get("HF_TIKTOKEN_WHEEL_SYSTEM")

    @functools.cached_property
    def _build(self) -> Any:
        # A wheel with only the tests' library would have no engine once this variable is unset.
        os.environ.pop("HF_TIKTOKEN_BOUNDS_CHECKS", None)
        sys.path.insert(0, self.root)
        return importlib.import_module("hf_tiktoken.engine.kernels.build")
