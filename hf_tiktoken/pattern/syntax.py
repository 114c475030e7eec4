"""Parses split patterns, as tiktoken reads them, and refuses by name what has no exact equivalent."""

import re
from dataclasses import dataclass
from typing import NoReturn

MAX_PATTERN_LENGTH = 100_000
MAX_DEPTH = 50


@dataclass(frozen=True)
class Atom:
    """Matches one character. Which ones is left to the regex libraries: see `charsets`."""

    source: str
    flags: str = ""


@dataclass(frozen=True)
class End:
    pass


@dataclass(frozen=True)
class Look:
    """One character of look-ahead."""

    options: tuple[Atom | End, ...]
    negated: bool


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    mode: str
    """"" for greedy, "?" for lazy, "+" for possessive."""


@dataclass(frozen=True)
class Group:
    """Alternatives in order of priority, each a sequence."""

    branches: tuple[tuple["Node", ...], ...]
    source: str = ""


Node = Atom | End | Look | Repeat | Group

_ESCAPE = re.compile(
    r"\\(?:[pPxuU]\{[^}]*\}|[pP][A-Z]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[sSdDwWrntfva]|[^\w<>]|_)"
)
_QUANTIFIER = re.compile(r"(?:([*+?])|\{(\d{1,9})(,(\d{0,9}))?\})([?+]?)", re.ASCII)
_OPENING = re.compile(r"\((?:\?(?:P?<\w+>|[=!>]|[is]*:))?(?!\?)")
_CLASS_OPENING = re.compile(r"\[\^?\]?")
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_REFUSED = [
    (r"\(\?<[=!]", "look-behind"),
    (r"\(\?", "a group or flag other than (?:...), (?i:...), (?s:...), (?>...) and look-ahead"),
    (r"\^|\\A", "a start anchor"),
    (r"\\[bB<>]", "a word boundary"),
    (r"\\[1-9k]", "a back-reference"),
    (r"\\", "an unknown escape"),
    (r"[*+?{]", "a repeat of nothing, or a brace that needs a backslash"),
]


def refuse(what: str, fix: str = "Rewrite the pattern without it.") -> NoReturn:
    raise ValueError(f"The pattern cannot be converted exactly: it {what}. {fix}")


def parse(pattern: str) -> Group:
    if len(pattern) > MAX_PATTERN_LENGTH:
        refuse(f"is longer than {MAX_PATTERN_LENGTH:,} characters", "Shorten it.")
    flags = re.match(r"\(\?([is]+)\)", pattern)
    parser = _Parser(pattern, flags.end() if flags else 0)
    branches = parser.branches(flags[1] if flags else "", 0)
    if parser.position < len(pattern):
        refuse(f"has an unmatched ) at position {parser.position}", "Balance the brackets.")
    return Group(branches)


def can_be_empty(node: Node) -> bool:
    match node:
        case Repeat():
            return node.least == 0 or can_be_empty(node.body)
        case Group():
            return any(all(map(can_be_empty, branch)) for branch in node.branches)
    return not isinstance(node, Atom)


def _unwrapped(node: Node) -> Node:
    while isinstance(node, Group) and len(node.branches) == 1 and len(node.branches[0]) == 1:
        node = node.branches[0][0]
    return node


@dataclass
class _Parser:
    pattern: str
    position: int

    def take(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        if match := expression.match(self.pattern, self.position):
            self.position = match.end()
        return match

    def peek(self) -> str:
        return self.pattern[self.position : self.position + 1]

    def branches(self, flags: str, depth: int) -> tuple[tuple[Node, ...], ...]:
        if depth > MAX_DEPTH:
            refuse(f"nests more than {MAX_DEPTH} groups", "Flatten it.")
        branches: list[list[Node]] = [[]]
        while self.peek() not in ("", ")"):
            if self.peek() == "|":
                self.position += 1
                branches.append([])
            else:
                branches[-1].append(self.repeated(self.item(flags, depth)))
        return tuple(map(tuple, branches))

    def item(self, flags: str, depth: int) -> Node:
        start = self.position
        if opening := self.take(_OPENING):
            return self.group(opening[0], flags, depth)
        if self.pattern.startswith(("$", r"\z"), start):
            self.position += 1 if self.peek() == "$" else 2
            return End()
        if self.peek() == "[":
            self.skip_class()
        elif not self.take(_ESCAPE):
            for expression, name in _REFUSED:
                if re.compile(expression).match(self.pattern, start):
                    refuse(f"has {name} at position {start} ({self.pattern[start : start + 4]!r})")
            self.position += 1
        return Atom(self.pattern[start : self.position], flags)

    def skip_class(self) -> None:
        depth = 0
        while True:
            if self.take(_CLASS_OPENING):
                depth += 1
                continue
            character = self.peek()
            if not character:
                refuse("has an unclosed [", "Balance the brackets.")
            self.position += 2 if character == "\\" else 1
            depth -= character == "]"
            if depth == 0:
                return

    def group(self, opening: str, flags: str, depth: int) -> Node:
        start = self.position - len(opening)
        if opening.endswith(":"):
            flags = "".join(sorted({*flags, *opening[2:-1]}))
        branches = self.branches(flags, depth + 1)
        if self.peek() != ")":
            refuse("has an unclosed (", "Balance the brackets.")
        self.position += 1
        if opening in ("(?=", "(?!"):
            options = [_unwrapped(Group((branch,))) for branch in branches]
            singles = tuple(option for option in options if isinstance(option, Atom | End))
            if len(singles) < len(options):
                refuse(f"looks ahead by more than one character at position {start}")
            return Look(singles, negated=opening == "(?!")
        if opening == "(?>":
            body = _unwrapped(Group(branches))
            if not (isinstance(body, Repeat) and isinstance(body.body, Atom) and body.mode != "?"):
                refuse(f"has an atomic group of more than one repeated character at position {start}")
            return Repeat(body.body, body.least, body.most, "+")
        return Group(branches, self.pattern[start : self.position])

    def repeated(self, body: Node) -> Node:
        match = self.take(_QUANTIFIER)
        if match is None:
            return body
        symbol, low, comma, high, mode = match.groups()
        least, most = (
            _BOUNDS[symbol] if symbol else (int(low), int(high or low) if high or not comma else None)
        )
        if most is not None and (most < least or most == 0):
            refuse(f"has the empty repeat {match[0]} at position {match.start()}")
        if can_be_empty(body):
            refuse(f"repeats something that can be empty at position {match.start()}")
        if mode == "+":
            body = _unwrapped(body)
            if not isinstance(body, Atom):
                refuse(f"has a possessive repeat of a group at position {match.start()}")
        return Repeat(body, least, most, "" if least == most else mode)
