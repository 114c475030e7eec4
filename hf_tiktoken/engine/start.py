"""Starting the compiled engine, which imports Numba and may compile, so that threads and forks stay safe."""

import os
import sys
import threading

START_LOCK = threading.RLock()
"""Held while an engine is built, so that threads build it once."""

_held = threading.local()


def _wait_for_other_threads() -> None:
    """A lock that another thread holds at a fork would stay locked for ever in the child."""
    START_LOCK.acquire()
    compiler = sys.modules.get("numba.core.compiler_lock")
    _held.compiler_lock = getattr(compiler, "global_compiler_lock", None)
    if _held.compiler_lock:
        _held.compiler_lock.acquire()


def _release() -> None:
    if _held.compiler_lock:
        _held.compiler_lock.release()
    START_LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_other_threads, after_in_parent=_release, after_in_child=_release)
