"""The passes and splitters that rewrite and split text, as the kernels take them, and the cuts they allow."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.engine.coverage import NotCovered
from hf_tiktoken.engine.cutting import CutSearch
from hf_tiktoken.engine.kernels import structures as kernel
from hf_tiktoken.engine.kernels.structures import (
    ADDS_PREFIX,
    BOUNDARY,
    CONTINUED,
    CUTS,
    DROPS,
    END,
    PASSES,
    SLACK,
    START,
    NeighbourRules,
)
from hf_tiktoken.engine.library import pack
from hf_tiktoken.engine.patterns import PatternTables
from hf_tiktoken.pattern.charsets import N_CODE_POINTS, Edges, contains

Behavior = Literal["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
Respelling = Callable[[np.ndarray], np.ndarray]
"""From a table by the characters that a step sees to one by those that stand for them in the kernels."""
_ROW_WORDS = 1 + max(map(kernel.n_words, PASSES))
_MAX_PREFIX_BYTES = 6


def packed_row(rule: tuple) -> np.ndarray:
    """A row of `Rules.passes`. It is valid only while `rule` lives."""
    row = np.zeros(_ROW_WORDS, np.int64)
    row[0] = PASSES.index(type(rule))
    pack(rule, row[1:])
    return row


class Pass:
    """A pass of step 1. `rule` is of one of the types in PASSES."""

    rule: tuple
    row = lazy(lambda self: packed_row(self.rule))

    def narrow(self, search: CutSearch) -> None:
        raise NotImplementedError


def edges_of(characters: str) -> Edges:
    return np.array([[point, point + 1] for point in sorted(set(map(ord, characters)))]).ravel()


def byte_ranges(is_wanted: np.ndarray) -> np.ndarray:
    """Four ranges, as first and last, that hold each byte that is wanted. Only the last goes past ASCII."""
    edges = np.flatnonzero(np.diff(is_wanted[:0x80], prepend=False, append=False))
    ranges = (edges.reshape(-1, 2) - [0, 1]).tolist()
    while len(ranges) > 3:
        nearest = min(range(len(ranges) - 1), key=lambda index: ranges[index + 1][0] - ranges[index][1])
        ranges[nearest : nearest + 2] = [[ranges[nearest][0], ranges[nearest + 1][1]]]
    never, others = [0xF8, 0xF8], 0x80 + np.flatnonzero(is_wanted[0x80:])
    last = others[[0, -1]] if len(others) else never
    return np.array([*ranges, *[never] * (3 - len(ranges)), last], np.uint8).ravel()


def first_byte_ranges(is_wanted: np.ndarray) -> np.ndarray:
    """The same for the first byte of each code point that is wanted."""
    first_bytes, others = np.pad(is_wanted[:0x80], (0, 0x80)), is_wanted[0x80:]
    if others.any():
        ends = 0x80 + others.argmax(), len(is_wanted) - 1 - others[::-1].argmax()
        first_bytes[[chr(point).encode("utf-8", "surrogatepass")[0] for point in ends]] = True
    return byte_ranges(first_bytes)


class StripPass(Pass):
    """Takes these characters off the ends of each text, and off those beside added tokens."""

    def __init__(self, characters: str, left: bool, right: bool) -> None:
        self._classes = np.zeros(N_CODE_POINTS, np.uint8)
        self._classes[list(map(ord, characters))] = 1
        self._left, self.rule = left, kernel.Stripping(self._classes, left, right)

    def narrow(self, search: CutSearch) -> None:
        # A character between two that stay is at neither end of a text, nor will it be the first half's last.
        stays = self._classes[search.points] == 0
        search.keep_known(stays[1:-1] | (stays[:-2] & stays[2:]))
        search.require(stays[:-1] & (stays[1:] | (not (search.alone and self._left))))


class ReplacePass(Pass):
    """Puts `content` in place of each match of a pattern."""

    def __init__(self, tables: PatternTables, content: str) -> None:
        self._matcher, replacement = tables.rules.matcher, content.encode()
        padded = np.frombuffer(replacement + bytes(SLACK), np.uint8)
        self.rule = kernel.Matching(self._matcher, _match_starts(self._matcher), padded, len(replacement))

    def narrow(self, search: CutSearch) -> None:
        """A character stays if no match can run into it from the left, and none can start with it."""
        classes, moves = self._matcher.classes[search.points], self._matcher.moves.reshape(-1, 128)
        before, own, after = classes[:-2], classes[1:-1], classes[2:]
        state = (moves[START, own] >> 1).astype(np.int64) - 1
        starts = (state >= 0) & (moves[state, after] | moves[state, END] != 0)
        search.keep_known(~self._may_go_on[before, own] & ~starts)

    @lazy
    def _may_go_on(self) -> np.ndarray:
        """[a, b] says that some match can hold a character of class a and then one of class b."""
        successors = (self._matcher.moves.reshape(-1, 128) >> 1).astype(np.int64) - 1
        goes_on = np.concatenate([successors >= 0, np.zeros((1, 128), bool)])
        return np.logical_or.reduce(goes_on[successors])


def _match_starts(matcher: kernel.Matcher) -> np.ndarray:
    return first_byte_ranges((matcher.moves[:128] != 0).take(matcher.classes))


class PatternSplit(Pass):
    """Cuts the text before and after each match of a pattern: as a pass, or as the splitter of step 2."""

    def __init__(self, tables: PatternTables, respell: Respelling) -> None:
        self.tables, matcher = tables, tables.rules.matcher
        self._matcher = matcher._replace(classes=respell(matcher.classes))

    @lazy
    def rule(self) -> kernel.Matching:  # type: ignore[override]
        return kernel.Matching(self._matcher, _match_starts(self._matcher), np.zeros(0, np.uint8), -1)

    def narrow(self, search: CutSearch) -> None:
        if len(self._matcher.classes) < N_CODE_POINTS:
            return search.require(False)
        classes, unmatched = self._matcher.classes[search.points], self._matcher.may_be_unmatched
        search.require(self.tables.safe_cuts[classes[:-1], classes[1:]])
        search.may_be_marked |= ~search.ends_piece
        # Unmatched neighbours end up in one piece.
        search.ends_piece |= ~(unmatched[classes[:-1]] & unmatched[classes[1:]]) if len(unmatched) else True


class NeighbourRule(NamedTuple):
    """A split step that looks at single characters, with the behaviors of `tokenizers`."""

    characters: Edges
    behavior: Behavior


class Prefix(NamedTuple):
    content: bytes
    not_before: str = ""
    """A piece that starts with one of these gets none."""
    only_first: bool = False
    """Whether only a piece that starts the text gets it."""
    cuts_by_itself: bool = False
    """Whether every piece will start with a character that a later step cuts before."""


class NeighbourSplit(Pass):
    """A chain of neighbour rules, then perhaps a prefix for each piece: as a pass, or as the splitter."""

    def __init__(
        self, rules: Sequence[NeighbourRule], respell: Respelling, prefix: Prefix | None = None
    ) -> None:
        sets = [*(rule.characters for rule in rules), edges_of(prefix.not_before if prefix else "")]
        edges = np.unique(np.concatenate([[0, N_CODE_POINTS], *sets]).astype(np.int64))
        inside = np.array([contains(members, edges[:-1]) for members in sets]).T
        kinds, kind_of_range = np.unique(inside, axis=0, return_inverse=True)
        if len(kinds) >= CONTINUED or (prefix and len(prefix.content) > _MAX_PREFIX_BYTES):
            raise NotCovered("it has too many split steps, or too long a prefix")
        self._classes = respell(np.repeat(kind_of_range.astype(np.uint8) + 1, np.diff(edges)))
        # [set, class] says whether the class is in the set.
        *members, is_spared = np.pad(kinds.T, ((0, 0), (1, 127 - len(kinds))))
        self._is_dropped, self._cuts = np.zeros(128, bool), np.zeros((128, 128), bool)
        for (_, behavior), is_member in zip(rules, members, strict=True):
            before, after = is_member[:, None], is_member[None, :]
            cuts = {"Contiguous": before != after, "MergedWithPrevious": before, "MergedWithNext": after}
            self._cuts |= cuts.get(behavior, before | after)
            self._is_dropped |= is_member & (behavior == "Removed")
        self._cuts[END] = self._cuts[:, END] = True
        self._cuts[CONTINUED] = False
        self._prefix, self._takes_prefix = prefix or Prefix(b""), ~is_spared & (prefix is not None)

    @lazy
    def _actions(self) -> np.ndarray:
        """Those of the pass. Only a character that stays has anything put before it."""
        starts = self._cuts & ~self._is_dropped
        starts[:, END] = False
        marks = starts & (not self._prefix.cuts_by_itself)
        marks[END] = False
        actions = CUTS * marks | ADDS_PREFIX * (starts & self._takes_prefix) | DROPS * self._is_dropped
        return actions.astype(np.uint8)

    @lazy
    def rule(self) -> kernel.Separation:  # type: ignore[override]
        mark, content = bytes([BOUNDARY]), self._prefix.content
        insertions = [
            int.from_bytes(bytes([len(i)]) + i, "little") for i in (b"", mark, content, mark + content)
        ]
        only_after_markers = not self._actions[END + 1 :].any()
        return kernel.Separation(
            self._classes,
            self._actions.ravel(),
            np.array(insertions, np.uint64).view(np.int64),
            self._prefix.only_first,
            only_after_markers,
        )

    def narrow(self, search: CutSearch) -> None:
        if len(self._classes) < N_CODE_POINTS:
            return search.require(False)
        classes = self._classes[search.points]
        before, after = classes[:-1], classes[1:]
        actions, as_first = self._actions[before, after], self._actions[END, after]
        if search.alone:
            search.require(as_first & ADDS_PREFIX == 0)
        search.require(~self._is_dropped[before] & (actions & ADDS_PREFIX == 0))
        if self._prefix.content:
            search.is_safe &= ~search.may_be_marked
            # A later normalizer could take the prefix together with the character after it.
            search.keep_known(True)
        is_marked = actions & (DROPS if self._prefix.cuts_by_itself else CUTS) != 0
        search.may_be_marked |= ~search.ends_piece & is_marked
        search.ends_piece |= actions & (CUTS | DROPS) != 0

    @lazy
    def as_splitter(self) -> NeighbourRules:
        actions, ascii_classes = (
            (CUTS * self._cuts | DROPS * self._is_dropped).astype(np.uint8),
            self._classes[:128],
        )
        return NeighbourRules(
            self._classes, actions.ravel(), actions[np.ix_(ascii_classes, ascii_classes)].ravel()
        )

    def ends_piece(self, search: CutSearch) -> np.ndarray | bool:
        """The junctions at which the splitter cuts."""
        if len(self._classes) < N_CODE_POINTS:
            return False
        classes = self._classes[search.points]
        return self._cuts[classes[:-1], classes[1:]]
