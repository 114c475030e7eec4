"""Refuses the shapes that tiktoken's regex libraries rewrite into something that matches differently.

In tiktoken 0.14, `(?:a+a|a+b)` takes all of "aab", and `a+b?a+` matches a lone "a". That depends on the rest
of the pattern and on the version, so neither reading is safe to copy.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hf_tiktoken.pattern.syntax import Atom, End, Group, Node, Repeat, refuse

Members = Mapping[Atom | End, frozenset[int]]


class _Loop(NamedTuple):
    body: list[Any]
    least: int
    most: int | None
    mode: str


def refuse_rewritten(tree: Group, members: Members) -> None:
    _shape(tree, members)


def _shape(node: Node, members: Members) -> list[Any]:
    """`node` as a sequence, whatever its spelling. An item that can match in several ways is a tuple."""
    match node:
        case Atom():
            return [members[node]]
        case Group():
            return _shape_of_group(node, members)
        case Repeat() if node.mode != "+":
            body = _shape(node.body, members)
            if node.least == node.most:
                return body * node.least
            if node.most is None and len(body) == 2 and isinstance(body[1], _Loop):
                _refuse_sandwich(body[0], body[1], body[1].body[-1])
            return [_Loop(body, node.least, node.most, node.mode)]
    return [repr(node)]


def _shape_of_group(group: Group, members: Members) -> list[Any]:
    branches = [[item for node in branch for item in _shape(node, members)] for branch in group.branches]
    for branch in branches:
        for neighbours in zip(branch, branch[1:], branch[2:], strict=False):
            _refuse_sandwich(*neighbours)
    if len(branches) == 1:
        return branches[0]
    if all(len(branch) == 1 and isinstance(branch[0], frozenset) for branch in branches):
        return [frozenset().union(*(branch[0] for branch in branches))]
    for items in zip(*branches, strict=False):
        if any(item != items[0] for item in items):
            break
        if isinstance(items[0], tuple) and min(map(len, branches)) > 1:
            refuse(
                "has alternatives that all start with the same repeat or group, which tiktoken may "
                f"try out of order: {group.source[:60] or 'the whole pattern'}",
                "Write the shared start once, as in a+(?:b|c).",
            )
    return [tuple(branches)]


def _refuse_sandwich(left: Any, middle: Any, right: Any) -> None:
    if not all(isinstance(item, _Loop) for item in (left, middle, right)):
        return
    if middle.least == 0 and left.most is None and right.most is None and left.body == right.body:
        refuse(
            "has the same repeat on both sides of an optional part, as in a+b?a+, which tiktoken may misread",
            "Write the two cases as alternatives, as in a+ba+|a{2,}.",
        )
