"""Patches of other libraries that can be undone, and that follow a program into its worker processes."""

import importlib
import importlib.util
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

Restore = Callable[[], None]

# `datasets` starts its workers with multiprocess, a copy of the standard module.
_PROCESS_LIBRARIES = ("multiprocessing", "multiprocess")
_lock = threading.RLock()


class Undo:
    """Ends a patch when it is called, or at the end of its `with` block. Calling it again does nothing.

    A patch that was asked for several times stays until each of those is undone, so blocks can nest.

    Example:
        >>> from hf_tiktoken import patch_tiktoken
        >>> undo = patch_tiktoken()
        >>> undo()
    """

    def __init__(self, patch: "Patch") -> None:
        self._patch = patch

    def __call__(self) -> None:
        self._patch.release(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self()


@dataclass
class Patch:
    """One change to another library. Make it once, at the top level of a module.

    Attributes:
        apply: Makes the change, and returns the function that takes it back.
        starter: The public function that calls `start`. Each spawned worker calls it before its first task.
    """

    apply: Callable[[], Restore]
    starter: Callable[[], Undo]
    _holders: set[Undo] = field(default_factory=set, init=False)
    _restore: Restore | None = field(default=None, init=False)

    def start(self) -> Undo:
        """Apply the patch, unless it is in force already."""
        with _lock:
            if self._restore is None:
                self._restore = self.apply()
                for settings in _settings_for_workers():
                    settings[self.starter.__name__] = _CallInWorker(self.starter)
            self._holders.add(undo := Undo(self))
        return undo

    def release(self, holder: Undo) -> None:
        """Take the patch back if `holder` was the last to want it."""
        with _lock:
            self._holders.discard(holder)
            if not self._holders and self._restore is not None:
                restore, self._restore = self._restore, None
                restore()
                for settings in _settings_for_workers():
                    settings.pop(self.starter.__name__, None)


@dataclass
class _CallInWorker:
    """Calls a function in the process that unpickles it."""

    function: Callable[[], object]

    def __reduce__(self) -> tuple[object, ...]:
        return _call_and_pass_on, (self.function,)


def _call_and_pass_on(function: Callable[[], object]) -> _CallInWorker:
    function()
    return _CallInWorker(function)  # for the worker's own workers


def _settings_for_workers() -> list[dict[str, object]]:
    """The dicts that each new `Process` copies, and that a spawned one unpickles before its task.

    An environment variable would not do, since a worker may never import this package to read it.
    """
    installed = filter(importlib.util.find_spec, _PROCESS_LIBRARIES)
    return [importlib.import_module(name).current_process()._config for name in installed]
