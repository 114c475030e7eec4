"""BIO and BILOU labels: from runs of tokens to label ids and back."""

import functools
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from hf_tiktoken.ner.axis import concatenated_ranges

IGNORED = -100
"""The label that PyTorch's cross-entropy skips."""

Labels = Sequence[str] | Mapping[int, str]

# A role is two bits: whether the token opens its entity, and whether it closes it.
_OPENS, _CLOSES = 1, 2
_ROLES = {prefix: role for prefixes in ("IBLU", "MBES") for role, prefix in enumerate(prefixes)}


def label_names(types: Iterable[str], scheme: str = "BIO") -> list[str]:
    """The full list of labels for these entity types, such as `["O", "B-LOC", "I-LOC"]`."""
    if scheme not in ("BIO", "BILOU"):
        raise ValueError(f'scheme must be "BIO" or "BILOU", not {scheme!r}.')
    names = sorted(set(types))
    if isinstance(types, str) or ("O" in names and any(name.startswith(("B-", "I-")) for name in names)):
        raise TypeError(
            f'label_names takes a list of entity types, such as ["LOC", "PER"], not {types!r:.80}.'
        )
    prefixes = scheme.replace("O", "")
    return ["O", *(f"{prefix}-{name}" for name in names for prefix in prefixes)]


class Scheme:
    """A list of labels, read as entity types and roles. It is BILOU if any label closes an entity."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = list(names)
        if "O" not in self.names or len(set(self.names)) < len(self.names):
            raise ValueError(f'labels must hold "O" and no name twice, but is {self.names}.')
        self.outside = self.names.index("O")
        self.type_ids: dict[str, int] = {}
        self._types = np.full(len(self.names), -1)
        self._roles = np.zeros(len(self.names), np.int64)
        for index, name in enumerate(self.names):
            if name == "O":
                continue
            prefix, _, entity_type = name.partition("-")
            if prefix not in _ROLES or not entity_type:
                raise ValueError(
                    f'The label {name!r} is neither "O" nor like "B-LOC" (B/I/L/U or M/E/S, then a type).'
                )
            self._types[index] = self.type_ids.setdefault(entity_type, len(self.type_ids))
            self._roles[index] = _ROLES[prefix]
        self.types = list(self.type_ids)
        self._marks_ends = bool((self._roles & _CLOSES).any())
        self._ids = np.full((len(self.types), 4), -1)
        tagged = np.flatnonzero(self._types >= 0)
        self._ids[self._types[tagged], self._roles[tagged]] = tagged

    def write(
        self, size: int, firsts: np.ndarray, stops: np.ndarray, types: np.ndarray, examples: np.ndarray
    ) -> np.ndarray:
        """`size` label ids, with an entity on each run `firsts[i]:stops[i]`. `examples` is for the error."""
        lengths = stops - firsts
        places = concatenated_ranges(firsts, lengths)
        entity = np.repeat(np.arange(len(firsts)), lengths)
        roles = (places == firsts[entity]) * _OPENS
        if self._marks_ends:
            roles += (places == stops[entity] - 1) * _CLOSES
        ids = self._ids[types[entity], roles]
        if (ids < 0).any():
            at = ids.argmin()
            missing = f"{'IBLU'[roles[at]]}-{self.types[types[entity[at]]]}"
            raise ValueError(f"Example {examples[entity[at]]} needs the label {missing!r}. Add it to labels.")
        written = np.full(size, self.outside)
        written[places] = ids
        return written

    def read(self, ids: np.ndarray, example_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first place, stop and type of each entity. As in conlleval, a stray I or L opens one."""
        types, roles = self._types[ids], self._roles[ids]
        breaks = np.ones(len(ids) + 1, bool)
        breaks[1:-1] = (types[1:] != types[:-1]) | ((roles[1:] & _OPENS) | (roles[:-1] & _CLOSES) != 0)
        breaks[example_starts] = True
        inside = types >= 0
        firsts = np.flatnonzero(breaks[:-1] & inside)
        return firsts, np.flatnonzero(breaks[1:] & inside) + 1, types[firsts]


_scheme_of_names = functools.lru_cache(maxsize=16)(Scheme)


def scheme_of(labels: Any) -> Scheme:
    if labels is None:
        raise TypeError('Pass labels, such as ["O", "B-LOC", "I-LOC"]; label_names(types) makes the list.')
    if hasattr(labels, "int2str"):  # a ClassLabel from datasets
        labels = labels.names
    if isinstance(labels, Set) or (isinstance(labels, Mapping) and set(labels) != set(range(len(labels)))):
        raise ValueError(
            "labels must be a list of names, or map the ids 0, 1, ... to names as id2label does."
        )
    return _scheme_of_names(tuple(str(labels[index]) for index in range(len(labels))))
