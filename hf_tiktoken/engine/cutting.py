"""Finds places where a text can be cut without changing its tokens.

A place is safe if every step, in order, keeps the *cut invariant*: the step does the same to the two halves
as to the whole. Each step that rewrites or splits text proves that for itself, in its method `narrow`, and
rules out every place where it cannot.
"""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from hf_tiktoken.pattern.charsets import code_points


class CutSearch:
    """What is known so far about a window of text. Junction `i` lies between characters `i` and `i + 1`.

    Args:
        text: The window. Nothing is assumed about what comes before or after it.
        alone: Whether the second half will be encoded as a text of its own, which a step may give a prefix.
            Otherwise it is a chunk, and the kernels know that it goes on from another.
    """

    def __init__(self, text: str, alone: bool) -> None:
        self.alone, self.points = alone, code_points(text).astype(np.int64)
        """What each character has become, where that is known."""
        self.is_known = self.points >> 11 != 0xD800 >> 11
        """Whether a character is still exactly one, and ends no added token."""
        self.is_safe = np.ones(max(len(self.points) - 1, 0), bool)
        self.ends_piece = ~self.is_safe
        """Whether a piece surely ends at a junction. No later step looks across such a one."""
        self.may_be_marked = self.ends_piece.copy()
        """Whether the whole text may have a BOUNDARY there, which the second half would not start with."""

    def require(self, holds: np.ndarray | bool) -> None:
        """Keep the junctions where a piece ends, and those between known characters where `holds`."""
        self.is_safe &= self.ends_piece | (self.is_known[:-1] & self.is_known[1:] & holds)

    def keep_known(self, holds: np.ndarray | bool) -> None:
        """For a step that looks at a character's neighbours. `holds` is about all but the first and last."""
        inner = self.is_known[:-2] & self.is_known[1:-1] & self.is_known[2:] & holds
        self.is_known = np.zeros_like(self.is_known)
        self.is_known[1:-1] = inner


class KeepsCuts(Protocol):
    def narrow(self, search: CutSearch) -> None:
        """Rule out the junctions at which this step could break the cut invariant."""


def first_cut(text: str, steps: Iterable[KeepsCuts], alone: bool) -> tuple[int, bool] | None:
    """The first safe place in a window, and whether it is inside a piece."""
    search = CutSearch(text, alone)
    for step in steps:
        step.narrow(search)
    if not search.is_safe.any():
        return None
    junction = int(search.is_safe.argmax())
    return junction + 1, not search.ends_piece[junction]
