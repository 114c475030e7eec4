"""Which characters an atom matches. The regex libraries are asked, since their Unicode versions differ."""

import functools
import importlib.util
import os
import re
from collections.abc import Callable

import numpy as np

from hf_tiktoken._support import cache
from hf_tiktoken.pattern.syntax import Atom, refuse

N_CODE_POINTS = 0x110000
SURROGATES = range(0xD800, 0xE000)

# A set of characters is a sorted array of the code points at which membership flips, starting outside.
Edges = np.ndarray
_BULK_CATEGORIES = r"\p{gc=Lo}", r"[^\p{gc=Lo}\p{gc=Cn}\p{gc=Co}]"
_UNIFORM_BLOCKS = (0x3400, 0x4DB5), (0x4E00, 0x9FA5), (0xAC00, 0xD7A3), (0xE000, 0xF8FF), (0x20000, 0x2A6D6)
"""Han, Hangul and private use. Each has had a single category since Unicode 3.1."""
_OF_CATEGORIES = re.compile(r"(?:\\p\{[LMNPSZ][a-z]?\}|\\[rntsS]|[ -\[\]-~])+")
"""A class that names only general categories, white space and ASCII."""


@functools.cache
def library_builds() -> str:
    """Changes whenever tiktoken or `tokenizers` is installed anew. Asking for their versions takes 20 ms."""
    origins = (getattr(importlib.util.find_spec(name), "origin", None) for name in ("tiktoken", "tokenizers"))
    return repr([(origin, os.stat(origin).st_mtime_ns) for origin in origins if origin])


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def contains(edges: Edges, points: np.ndarray) -> np.ndarray:
    return np.searchsorted(edges, points, side="right") % 2 == 1


def _points_to_probe(source: str) -> np.ndarray:
    """The code points to ask about, in order. Each speaks for those up to the next.

    Asking about every one takes a tenth of a second, so those that `source` cannot tell apart are left out.
    """
    if not source.isascii() or re.search(r"\\[xuU0-9]", source):  # it may name any character
        return np.r_[: SURROGATES.start, SURROGATES.stop : N_CODE_POINTS]
    if not re.search(r"\\[^rnts\WS]|\[:", source):  # no white space or case partner of ASCII lies higher
        return np.arange(0x3100)
    # Planes 4 to 13 are unassigned, and 15 and 16 are private, each but for its last two code points.
    sparse = np.r_[0x40000:N_CODE_POINTS:0x1000, 0x4FFFE:N_CODE_POINTS:0x10000, 0xE0001:0xE1000]
    dense = np.ones(0x40000, bool)
    dense[SURROGATES.start : SURROGATES.stop] = False
    for first, stop in _UNIFORM_BLOCKS if source.removeprefix("(?:")[:-1] in _BULK_CATEGORIES else ():
        dense[first + 1 : stop] = False
    return np.r_[np.flatnonzero(dense), np.sort(sparse)]


@functools.cache
def _points_of_distinct_categories() -> np.ndarray:
    """Nearly all code points are caseless letters, unassigned or private. One speaks for each run of them."""
    letters, others = (as_tiktoken_reads(Atom(source)) for source in _BULK_CATEGORIES)
    each_other = [np.arange(start, stop) for start, stop in others.reshape(-1, 2).tolist()]
    is_probed = np.zeros(N_CODE_POINTS + 1, bool)
    is_probed[np.concatenate([letters, others, *each_other, [SURROGATES.stop]])] = True
    is_probed[SURROGATES.start : SURROGATES.stop] = False
    return np.flatnonzero(is_probed[:-1])


def probed_edges(
    library: str,
    source: str,
    keep_members: Callable[[str], str],
    find_points: Callable[[str], np.ndarray] = _points_to_probe,
) -> Edges:
    """A set that `library` defines, through the disk cache. `keep_members` gives those in a text."""
    key = repr(("characters", library, library_builds(), source))
    content = cache.read(key)
    if content is None:
        points = find_points(source)
        inside = np.zeros(N_CODE_POINTS, bool)
        inside[code_points(keep_members(points.astype("<u4").tobytes().decode("utf-32-le")))] = True
        # No text holds surrogates, so no set does.
        place = points.searchsorted(SURROGATES.start)
        inside[SURROGATES.stop] |= place == len(points) and inside[points[-1]]
        points = np.insert(points, place, [SURROGATES.start, SURROGATES.stop])
        flips = np.flatnonzero(np.diff(inside[points], prepend=False, append=False))
        content = np.concatenate([points, [N_CODE_POINTS]])[flips].astype("<i4").tobytes()
        cache.write(key, content)
    return np.frombuffer(content, "<i4")


@functools.lru_cache(maxsize=1024)
def as_tiktoken_reads(atom: Atom) -> Edges:
    plain = atom.source.removeprefix("\\")
    if (
        "i" not in atom.flags
        and len(plain) == 1
        and atom.source != "."
        and (plain == atom.source or not plain.isalnum())
    ):
        return np.array([ord(plain), ord(plain) + 1])
    source = f"(?{atom.flags}:{atom.source})"

    def members(text: str) -> str:
        import tiktoken

        ranks = {bytes([byte]): byte for byte in range(256)}
        try:
            encoding = tiktoken.Encoding(
                "probe", pat_str=f"{source}+", mergeable_ranks=ranks, special_tokens={}
            )
        except ValueError as error:
            refuse(
                f"has {atom.source[:60]!r}, which tiktoken rejects ({str(error).splitlines()[0]})",
                "Correct it.",
            )
        # tiktoken drops what its pattern does not match.
        return encoding.encode_to_numpy(text).astype(np.uint8).tobytes().decode()

    if "i" not in atom.flags and _OF_CATEGORIES.fullmatch(atom.source) and "\\p" in atom.source:
        return probed_edges("tiktoken", source, members, lambda _: _points_of_distinct_categories())
    return probed_edges("tiktoken", source, members)
