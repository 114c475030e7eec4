"""Lists of labels such as BIO and BILOU: from runs of tokens to label ids, and back."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import Literal, Protocol, TypeAlias, cast

import numpy as np

from hf_tiktoken.ner.positions import concatenated_ranges

IGNORED = -100
"""The label that PyTorch's cross-entropy skips."""


class _ClassLabel(Protocol):
    names: list[str]


Labels: TypeAlias = Sequence[str] | Mapping[int, str] | _ClassLabel
"""Label names in the order of their ids: a list, a model's `id2label`, or a `ClassLabel` of datasets."""

ENTITY_TAG = re.compile(r"[BILUMES]-.+")
# Other spellings of "B-LOC": "b_LOC", "LOC-B", and a bare "B" in sets that have one type.
_SURELY_PREFIXED = re.compile(rf"{ENTITY_TAG.pattern}|(?i:[BI][-_].+)")
_PREFIXED = re.compile(r"(?P<role>(?i:[BILUMES]))[-_](?P<type>.+)")
_SUFFIXED = re.compile(r"(?P<type>.+)[-_](?P<role>[BILUMES])")
_BARE, _TYPE_OF_BARE = frozenset("BILUMES"), "ENTITY"
_OUTSIDE = frozenset("Oo_")

# A label's role is two bits: whether its token opens an entity, and whether it closes one.
OPENS, CLOSES = 1, 2
_ROLES = {prefix: role for prefixes in ("IBLU", "MBES") for role, prefix in enumerate(prefixes)}


def label_names(types: Iterable[str], scheme: Literal["BIO", "BILOU"] = "BIO") -> list[str]:
    """The full list of labels for these entity types.

    Args:
        types: The entity types, in any order. Repeats are fine, and "O" is no type.
        scheme: "BIO" marks each entity's first token. "BILOU" also marks its last.

    Returns:
        "O", then the labels of each type in alphabetical order of the types.

    Raises:
        TypeError: `types` is one string, or already a list of labels.
        ValueError: `scheme` is neither of the two.

    Example:
        >>> label_names(["PER", "LOC"])
        ['O', 'B-LOC', 'I-LOC', 'B-PER', 'I-PER']
    """
    if scheme not in ("BIO", "BILOU"):
        raise ValueError(f'scheme must be "BIO" or "BILOU", not {scheme!r}.')
    names = sorted(set(types))
    if isinstance(types, str) or ("O" in names and any(name.startswith(("B-", "I-")) for name in names)):
        raise TypeError(
            f'label_names takes a list of entity types, such as ["LOC", "PER"], not {types!r:.80}.'
        )
    return names_with_prefixes([name for name in names if name != "O"], scheme.replace("O", ""))


def names_with_prefixes(types: Iterable[str], prefixes: Sequence[str]) -> list[str]:
    return ["O", *(f"{prefix}-{name}" for name in types for prefix in prefixes)]


def are_plain(names: Iterable[str]) -> bool:
    """Whether these are tags such as NOUN, with no prefix to say where an entity begins."""
    return standard_tags(names) is None


def standard_tags(names: Iterable[str]) -> dict[str, str] | None:
    """Each entity tag in the spelling of "B-LOC", or None for plain tags. A malformed one stays as it is."""
    distinct = set(names)
    tags, standard = distinct - _OUTSIDE, dict.fromkeys(distinct & _OUTSIDE, "O")
    # With no "O", B, M, E and S cut text into words, and mark no entities.
    if "B" in tags and tags <= _BARE and (standard or tags == {"B", "I"}):
        return standard | {tag: f"{tag}-{_TYPE_OF_BARE}" for tag in tags}
    suffixed = set(filter(_SUFFIXED.fullmatch, tags))
    has_pair = any(tag.endswith("B") and f"{tag[:-1]}I" in suffixed for tag in suffixed)
    if (has_pair or suffixed == tags) and not all(map(_PREFIXED.fullmatch, tags)):
        pattern = _SUFFIXED
    elif any(map(_SURELY_PREFIXED.fullmatch, tags)):
        pattern = _PREFIXED
    else:
        return None
    for tag in tags:
        found = pattern.fullmatch(tag)
        standard[tag] = f"{found['role'].upper()}-{found['type']}" if found else tag
    return standard


class Scheme:
    """A list of labels, each read as an entity type and a role.

    Plain tags have no prefixes. If "O" is among them, a run of one tag is an entity. If not, as with parts of
    speech, each tag stands for its word alone.
    """

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = list(names)
        self.is_plain = are_plain(names) or set(names) == {"B", "I"}
        standard = {} if self.is_plain else standard_tags(names) or {}
        tags = [standard.get(name, name) for name in names]
        self.tags_every_word = self.is_plain and "O" not in names
        if not names or len(set(names)) < len(names) or not (self.is_plain or "O" in tags):
            raise ValueError(f'labels must hold "O" and no name twice, but is {self.names}.')
        self.outside = tags.index("O") if "O" in tags else IGNORED
        self.ids_by_tag = {key: index for index, name in enumerate(names) for key in (name, index)}
        self.type_ids: dict[str, int] = {}
        # By label id. Both have one more entry, so that the id -1 stands for a token with no label.
        self.label_types = np.full(len(names) + 1, -1)
        self.label_roles = np.zeros(len(names) + 1, np.int64)
        for index, name in enumerate(tags):
            if name != "O":
                entity_type, self.label_roles[index] = self._parse(name)
                self.label_types[index] = self.type_ids.setdefault(entity_type, len(self.type_ids))
        self.types = list(self.type_ids)
        self.marks_ends = bool((self.label_roles & CLOSES).any())
        # The label id for each type and role, or -1 where the list has no such label.
        self._ids = np.full((len(self.types), 4), -1)
        tagged = np.flatnonzero(self.label_types >= 0)
        roles = slice(None) if self.is_plain else self.label_roles[tagged]
        self._ids[self.label_types[tagged], roles] = tagged[:, None] if self.is_plain else tagged
        if not self.marks_ends:
            self._ids[:, CLOSES:] = self._ids[:, :CLOSES]
        self.ids_by_role: dict[str, list[int]] = dict(zip(self.types, self._ids.tolist(), strict=True))
        # For `one_example.py`: the I label of each label's type, and the set of all I labels.
        inner = np.append(self._ids[:, 0], self.outside)
        self.following_ids: list[int] = inner[self.label_types[:-1]].tolist()
        self.inner_ids = frozenset() if self.is_plain else frozenset(self._ids[:, 0].tolist())

    def _parse(self, name: str) -> tuple[str, int]:
        if self.is_plain:
            return name, OPENS if self.tags_every_word else 0
        if not ENTITY_TAG.fullmatch(name):
            raise ValueError(
                f'The label {name!r} is neither "O" nor like "B-LOC" (B/I/L/U or M/E/S, then a type).'
            )
        return name[2:], _ROLES[name[0]]

    def ids_of(self, rows: Iterable[Iterable[str | int]]) -> np.ndarray:
        """The ids of rows of tags, end to end. A tag is a name or an id. Raises KeyError for any other."""
        ids = map(self.ids_by_tag.__getitem__, chain.from_iterable(rows))
        # bytes takes in numbers faster than NumPy does.
        small = len(self.names) <= 256
        return np.frombuffer(bytes(ids), np.uint8).astype(np.int64) if small else np.fromiter(ids, np.int64)

    def write(
        self, size: int, firsts: np.ndarray, stops: np.ndarray, types: np.ndarray, examples: np.ndarray
    ) -> np.ndarray:
        """`size` label ids, with an entity of the type `types[i]` on the tokens `firsts[i]:stops[i]`.

        `examples[i]` is the example to name if that entity needs a label which the list lacks.
        """
        lengths = stops - firsts
        places = concatenated_ranges(firsts, lengths)
        entity = np.repeat(np.arange(len(firsts)), lengths)
        roles = (places == firsts[entity]) * OPENS
        if self.marks_ends:
            roles += (places == stops[entity] - 1) * CLOSES
        ids = self._ids[types[entity], roles]
        if (ids < 0).any():
            at = ids.argmin()
            missing = f"{'IBLU'[roles[at]]}-{self.types[types[entity[at]]]}"
            raise ValueError(f"Example {examples[entity[at]]} needs the label {missing!r}. Add it to labels.")
        written = np.full(size, self.outside)
        written[places] = ids
        return written

    def read(
        self, ids: np.ndarray, example_starts: np.ndarray, *, strict: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first index, the index after the last, and the type of each entity in a run of label ids.

        As in conlleval, an I or L with no entity before it opens one. With `strict`, as in seqeval's strict
        mode, an entity counts only if its first label opens it and, in BILOU, its last label closes it.
        """
        ids = np.maximum(ids, -1)  # IGNORED reads as no label
        types, roles = self.label_types[ids], self.label_roles[ids]
        breaks = np.ones(len(ids) + 1, bool)
        breaks[1:-1] = (types[1:] != types[:-1]) | ((roles[1:] & OPENS) | (roles[:-1] & CLOSES) != 0)
        breaks[example_starts] = True
        inside = types >= 0
        firsts, stops = np.flatnonzero(breaks[:-1] & inside), np.flatnonzero(breaks[1:] & inside) + 1
        if strict and not self.is_plain:
            whole = (roles[firsts] & OPENS != 0) & ((roles[stops - 1] & CLOSES != 0) | (not self.marks_ends))
            firsts, stops = firsts[whole], stops[whole]
        return firsts, stops, types[firsts]


@functools.lru_cache(maxsize=16)
def _scheme_of_names(names: tuple[object, ...]) -> Scheme:
    return Scheme(tuple(map(str, names)))


def scheme_of(labels: Labels | None) -> Scheme:
    """The scheme of any shape of `Labels`."""
    if type(labels) is list:
        return _scheme_of_names(tuple(labels))
    if labels is None:
        raise TypeError('Pass labels, such as ["O", "B-LOC", "I-LOC"]; label_names(types) makes the list.')
    return _scheme_of_names(tuple(names_of(labels)))


def names_of(labels: Labels) -> list[str]:
    """The names in any shape of `Labels`, in the order of their ids."""
    if hasattr(labels, "int2str"):  # a ClassLabel of datasets
        labels = cast("_ClassLabel", labels).names
    if isinstance(labels, Set | str) or (
        isinstance(labels, Mapping) and set(labels) != set(range(len(labels)))
    ):
        raise ValueError(
            "labels must be a list of names, or map the ids 0, 1, ... to names as id2label does."
        )
    names = cast("Mapping[int, str]", labels)
    return [names[index] for index in range(len(names))]
