"""Normalizers that work on single characters and their marks, as tables that `tokenizers` fills.

Python's Unicode data says only which neighbours *may* act on each other. It is never older than that of the
normal forms in `tokenizers`, and where it names too many, that costs only a question about their cluster.
"""

import functools
import itertools
import json
import unicodedata
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from hf_tiktoken.convert.probing import NormalizerProbe
from hf_tiktoken.engine import storage
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.cutting import CutSearch
from hf_tiktoken.engine.kernels.structures import (
    CHANGES,
    DECLINED,
    HOOKS_LEFT,
    HOOKS_RIGHT,
    LEAD,
    MAX_ANSWER,
    OUTPUT,
    SLACK,
    TRAIL,
    CharacterMap,
)
from hf_tiktoken.engine.passes import Pass, first_byte_ranges
from hf_tiktoken.pattern.charsets import N_CODE_POINTS, SURROGATES, library_builds
from hf_tiktoken.vocab.spec import Step

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]
FORMS = ("NFC", "NFD", "NFKC", "NFKD")
MAPPED_STEPS = (*FORMS, "BertNormalizer", "Precompiled", "Lowercase", "StripAccents", "Nmt")
_PAGE = 256
_END_OF_MARKS, _END_OF_DECOMPOSITIONS = 0x20000, 0x30000
_SERIALS = itertools.count(1)

# Four kinds of hook. Every character has a MARK hook on its right, and a PREFIXED hook on its left.
_MARK, _PREFIXED, _CONJUNCT, _LINE_END = 1, 2, 4, 8
_PLAIN = _MARK << HOOKS_RIGHT | _PREFIXED << HOOKS_LEFT | 1 << TRAIL
# What goes on with a grapheme although it is no mark, and what joins the character after it (UAX #29).
_EXTENDING = np.r_[0xE33, 0xEB3, 0x1100:0x1200, 0xA960:0xA980, 0xD7B0:0xD800, 0xFF9E:0xFFA0, 0x1F3FB:0x1F400]
_TAGS = np.r_[0xE0000:0xE1000]
_PREPENDED = np.r_[
    *(np.r_[0x600:0x606, 0x6DD, 0x70F, 0x890, 0x891, 0x8E2, 0xD4E, 0x110BD, 0x110CD, 0x111C2, 0x111C3]),
    *(np.r_[0x113D1, 0x1193F, 0x11941, 0x11A3A, 0x11A84:0x11A8A, 0x11D46, 0x11F02]),
]


class MapTables(NamedTuple):
    """The first members of a CharacterMap."""

    pages: np.ndarray
    entries: np.ndarray
    outputs: np.ndarray
    ranges: np.ndarray


class MapPass(Pass):
    def __init__(self, tables: MapTables, ask: Callable[[bytes], bytes] | None = None) -> None:
        self._tables, self.rule = tables, CharacterMap(*tables, next(_SERIALS), ask)  # type: ignore[arg-type]

    def narrow(self, search: CutSearch) -> None:
        """A character stays known if it is a cluster by itself, and becomes exactly one character."""
        (pages, entries, outputs, _), points = self._tables, search.points
        own = entries[pages[points >> 8].astype(np.int64) << 8 | points & 0xFF]
        is_apart = own[:-1] >> HOOKS_RIGHT & own[1:] >> HOOKS_LEFT & 0xF == 0
        is_one = own >> LEAD & 0xFF == 0
        changed = np.flatnonzero(own & CHANGES)
        for place, entry in zip(changed.tolist(), own[changed].tolist(), strict=True):
            output = outputs[entry >> OUTPUT :][: entry & 0xFF].tobytes().decode()
            points[place], is_one[place] = ord(output[:1] or " "), is_one[place] and len(output) == 1
        search.keep_known(is_apart[:-1] & is_apart[1:] & is_one[1:-1])


@functools.lru_cache(maxsize=8)
def substitution(old: str, new: str) -> MapPass:
    """The pass that puts one character in place of another."""
    return MapPass(_tables({ord(old): new}, np.zeros(0, np.int64)))


def normalization(step: Step) -> MapPass:
    """The pass for one of MAPPED_STEPS."""
    return _normalization(json.dumps(step, sort_keys=True))


@functools.lru_cache(maxsize=16)
def _normalization(written: str) -> MapPass:
    step = json.loads(written)
    probe, key = NormalizerProbe([step]), repr((written, library_builds(), unicodedata.unidata_version))
    tables = storage.load(MapTables, key)
    if tables is None:
        changes = _changes(step["type"], probe)
        tables = _tables(changes, _contexts(step, changes))
        storage.store(tables, key)
    return MapPass(tables, functools.partial(_answer, probe, step["type"] == "Precompiled"))


def _answer(probe: NormalizerProbe, is_precompiled: bool, cluster: bytes) -> bytes:
    """See `CharacterMap.ask`."""
    text = cluster.decode()
    items = [start << 8 | byte for character, start in probe.trace(text) for byte in character.encode()]
    # When Precompiled removes a text's first character, `tokenizers` shifts the offsets of all that follows.
    shifts = is_precompiled and not (probe.normalize(text[:1]) and probe.normalize(text[:2]))
    return np.array([DECLINED] if shifts or len(items) >= MAX_ANSWER else items, np.int32).tobytes()


def _page(first: int) -> str:
    return np.arange(first, first + _PAGE, dtype="<u4").tobytes().decode("utf-32-le")


def _changes(kind: str, probe: NormalizerProbe) -> dict[int, str]:
    """What each character becomes when it stands alone, if that is not itself."""
    firsts = range(0, _END_OF_DECOMPOSITIONS if kind in FORMS else N_CODE_POINTS, _PAGE)
    changes: dict[int, str] = {}
    for page in (_page(first) for first in firsts if first not in SURROGATES):
        if kind in FORMS:
            page = "".join(_changed_by_python(kind, page))  # type: ignore[arg-type]
        elif probe.normalize(page) == page:
            continue
        changes |= {ord(old): new for old in page if (new := probe.normalize(old)) != old}
    return changes


def _changed_by_python(form: Form, page: str) -> list[str]:
    is_normal = functools.partial(unicodedata.is_normalized, form)
    return [] if is_normal(page) else list(itertools.filterfalse(is_normal, page))


def _contexts(step: Step, changes: Mapping[int, str]) -> np.ndarray:
    """The entries of the first code points, without their outputs. All later ones are _PLAIN."""
    if step["type"] == "Precompiled":
        return _grapheme_contexts(changes)
    if step["type"] in FORMS:
        return _mark_contexts(step["type"])
    strips_accents = step.get("lowercase") if step.get("strip_accents") is None else step["strip_accents"]
    if step["type"] != "BertNormalizer" or not strips_accents:
        return np.zeros(0, np.int64)
    # Marks are put in order and then dropped, so their order matters only to the few that stay. Characters
    # that are dropped before that no longer keep marks apart.
    entries = np.full(N_CODE_POINTS, _PLAIN)
    entries[[point for point, new in changes.items() if not new]] |= _MARK << HOOKS_LEFT
    marks = _mark_contexts("NFD")
    for point in np.flatnonzero(marks != _PLAIN).tolist():
        stays = any(map(unicodedata.combining, changes.get(point, chr(point))))
        entries[point] |= marks[point] & 0xF << HOOKS_LEFT | stays << LEAD
    return entries


def _mark_contexts(form: Form) -> np.ndarray:
    """Marks act on each other if they are out of order, and one that can compose may act on anything."""
    apart: Form = "NFKD" if "K" in form else "NFD"
    pages = [_page(first) for first in range(0, _END_OF_MARKS, _PAGE) if first not in SURROGATES]
    is_hangul = range(0xAC00, 0xD7A4).__contains__  # whose parts are no marks
    compound = [c for page in pages if not is_hangul(ord(page[0])) for c in _changed_by_python(apart, page)]
    composing = set()
    if form.endswith("C"):
        pairs = (
            unicodedata.decomposition(c).split() for c in compound if unicodedata.is_normalized("NFC", c)
        )
        composing = {chr(int(pair[1], 16)) for pair in pairs if len(pair) == 2 and pair[0][0] != "<"}
        composing.update(map(chr, [*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)]))  # parts of Hangul
    entries = np.full(_END_OF_MARKS, _PLAIN)
    for character in {*compound, *composing, *filter(unicodedata.combining, "".join(pages))}:
        parts = unicodedata.normalize(apart, character)
        first, last = unicodedata.combining(parts[0]), unicodedata.combining(parts[-1])
        lead = 1 if parts[0] in composing or (first and len(parts) > 1) else first and 2 + first
        entries[ord(character)] += lead << LEAD | last << TRAIL | (lead and _MARK) << HOOKS_LEFT
    return entries


def _grapheme_contexts(changes: Mapping[int, str]) -> np.ndarray:
    """Precompiled looks up a whole grapheme if that is under six bytes, and otherwise each character."""
    points = np.arange(N_CODE_POINTS)
    sizes = 1 + np.searchsorted([0x80, 0x800, 0x10000], points, "right")
    categories = np.array(list(map(unicodedata.category, map(chr, range(_END_OF_MARKS)))))
    # `tokenizers` may know marks that Python takes to be unassigned.
    extending = np.r_[np.flatnonzero(np.isin(categories, ["Mn", "Mc", "Me", "Cf", "Cn"])), _EXTENDING, _TAGS]
    # One that is removed moves the offset of what the character before it becomes.
    removed = np.array([point for point, new in changes.items() if not new], np.int64)
    lead, left, right = np.zeros_like(points), np.full_like(points, _PREFIXED), np.full_like(points, _MARK)
    lead[extending], lead[removed], lead[_PREPENDED], lead[ord("\r")] = 1 + sizes[extending], 1, 1, 1
    left[np.r_[extending, removed]] |= _MARK
    right[_PREPENDED] |= _PREFIXED
    # After some marks, a grapheme goes on with a consonant, a syllable or a pictograph.
    right[extending] |= _CONJUNCT
    left[(sizes > 2) | (points == ord("©")) | (points == ord("®"))] |= _CONJUNCT
    right[ord("\r")] |= _LINE_END
    left[ord("\n")] |= _LINE_END
    return lead << LEAD | (6 - sizes) << TRAIL | left << HOOKS_LEFT | right << HOOKS_RIGHT


def _tables(changes: Mapping[int, str], contexts: np.ndarray) -> MapTables:
    size = max(len(contexts), max(changes, default=0) // _PAGE * _PAGE + _PAGE)
    entries = np.pad(contexts, (0, size + _PAGE - len(contexts)), constant_values=_PLAIN)
    outputs = [new.encode() for new in changes.values()]
    lengths = np.array(list(map(len, outputs)), np.int64)
    if lengths.max(initial=0) > 0xFF or lengths.sum() >= 2 ** (63 - OUTPUT):
        raise NotCovered("its normalizer turns a character into too long a text")
    entries[list(changes)] |= (lengths.cumsum() - lengths) << OUTPUT | CHANGES | lengths
    numbers: dict[bytes, int] = {}
    pages = [numbers.setdefault(page.tobytes(), len(numbers)) for page in entries.reshape(-1, _PAGE)]
    return MapTables(
        np.array(pages + pages[-1:] * (N_CODE_POINTS // _PAGE - len(pages)), np.uint16),
        np.frombuffer(b"".join(numbers), np.int64),
        np.frombuffer(b"".join([*outputs, bytes(SLACK)]), np.uint8),
        first_byte_ranges(entries & (CHANGES | 0xFF << LEAD) != 0),
    )
