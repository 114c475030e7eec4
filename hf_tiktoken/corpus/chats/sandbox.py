"""Running a chat template in Jinja's sandbox, and noting which message each part of its output belongs to.

The template is given the same filters and globals as in transformers, which takes a second to import. Its
loops are made to put out empty strings that name their item. So one rendering shows where each turn lies,
whatever the messages say, and its text is that of the unedited template.
"""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from types import BuiltinMethodType
from typing import NamedTuple, NoReturn

from jinja2 import Template, TemplateError, Undefined, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from hf_tiktoken.corpus.chats.layouts import Fields

Span = tuple[int, int]

_GENERATION = -1
"""Stands for `{% generation %}` where a mark has the number of a loop."""
_DICT_ATTRIBUTES = frozenset(dir(dict))
_SAFE_ATTRIBUTES: dict[type, frozenset[str]] = {
    str: frozenset({"startswith", "endswith", "strip", "lstrip", "rstrip", "split", "replace"}),
    dict: frozenset({"get", "items"}),
    LoopContext: frozenset({"first", "last", "index", "index0"}),
}


class TemplateRejects(ValueError):
    """A template raised an error."""


class Rendering(NamedTuple):
    text: str
    turns: dict[int, list[Span]]
    """What the template wrote in each message's turn of a loop, by the message's index. Consecutive replies
    that it merges share one list."""
    marked: list[Span]
    """What it wrote inside `{% generation %}`."""


def render(source: str, messages: list[Fields], variables: Mapping[str, object]) -> Rendering:
    """Raises TemplateRejects. The arguments must be plain data, since a template can call their methods."""
    try:
        template = _compiled(source)
        context = template.new_context({**template.globals, **variables, "messages": messages}, shared=True)
        pieces = list(template.root_render_func(context))
    except (TemplateError, TypeError, ValueError, AttributeError, LookupError, ArithmeticError) as error:
        raise TemplateRejects(str(error)) from error
    except RecursionError:
        raise TemplateRejects("they are nested too deeply") from None

    index_of = {id(message): index for index, message in enumerate(messages)}
    written: dict[int, list[Span]] = {}
    rebuilt_replies: list[Fields] = []
    marked: list[Span] = []
    open_loops: dict[int, Fields] = {}
    owner, position, owned_from, marked_from = None, 0, 0, 0
    for piece in pieces:
        if type(piece) is not _Mark:
            position += len(piece)
        elif piece.loop == _GENERATION:
            if piece.item is None:
                marked.append((marked_from, position))
            marked_from = position
        else:
            open_loops.pop(piece.loop, None)
            # Inside a turn, anything else with a role is data, such as an argument of a call.
            if piece.item is not None and (not open_loops or id(piece.item) in index_of):
                open_loops[piece.loop] = piece.item
            innermost = next(reversed(open_loops.values()), None)
            if innermost is owner:
                continue
            if owner is not None and position > owned_from:
                if id(owner) not in index_of and id(owner) not in written and owner["role"] == "assistant":
                    rebuilt_replies.append(owner)
                _add_span(written.setdefault(id(owner), []), owned_from, position)
            owner, owned_from = innermost, position
    turns = {index_of[key]: spans for key, spans in written.items() if key in index_of}
    if rebuilt_replies:
        turns = dict(_match_rebuilt(messages, [written[id(reply)] for reply in rebuilt_replies])) | turns
    return Rendering("".join(pieces), turns, marked)


def _add_span(spans: list[Span], start: int, end: int) -> None:
    spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))


def _match_rebuilt(messages: list[Fields], turns: list[list[Span]]) -> Iterator[tuple[int, list[Span]]]:
    """Some templates loop over copies of the messages, and Mistral's merge neighbours of one role first."""
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    runs: list[list[int]] = []
    for index in replies:
        if len(turns) < len(replies) and runs and runs[-1][-1] == index - 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    if len(runs) == len(turns):
        yield from ((index, spans) for run, spans in zip(runs, turns, strict=True) for index in run)


@functools.lru_cache(maxsize=16)
def _compiled(source: str) -> Template:
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols])
    sandbox.filters.update(tojson=_to_json, _mark=_mark)
    sandbox.globals.update(raise_exception=_raise, strftime_now=_strftime_now, dict=_Dict())
    sandbox.globals.update(namespace=_new_namespace)
    tree = _LoopMarker().visit(sandbox.parse(source))
    template = sandbox.from_string(tree.set_environment(sandbox))
    template.globals = dict(template.globals)  # a ChainMap, which is slow to copy for each chat
    return template


class _Mark(str):
    """An empty piece of output. From here on `item` has its turn in `loop`; None ends the turn."""

    loop: int
    item: Fields | None

    def __str__(self) -> str:
        return self  # Jinja calls `str` on whatever it puts out


def _mark(item: object, loop: int) -> _Mark:
    mark = _Mark()
    mark.loop, mark.item = loop, item if type(item) is dict and "role" in item else None
    return mark


def _marking(loop: int, item: nodes.Expr | None = None) -> nodes.Output:
    # Jinja would work out a filter of constants while compiling, and keep only its text.
    item = item or nodes.EnvironmentAttribute("sandboxed")
    return nodes.Output([nodes.Filter(item, "_mark", [nodes.Const(loop)], [], None, None)], lineno=1)


class _LoopMarker(NodeTransformer):
    """Marks `for message in messages`, and `set message = messages[i]` in a loop over `i`."""

    def __init__(self) -> None:
        self._n_loops = 0

    def visit_Macro(self, macro: nodes.Macro) -> nodes.Macro:
        return macro  # its output is joined into one string, which would lose the marks

    def visit_For(self, loop: nodes.For) -> list[nodes.Node]:
        self.generic_visit(loop)
        if not isinstance(loop.target, nodes.Name) or not loop.find(nodes.Output):
            return [loop]
        self._n_loops += 1
        item = nodes.Name(loop.target.name, "load")
        if isinstance(loop.iter, nodes.Call) and loop.iter.node == nodes.Name("range", "load"):
            _IndexMarker(self._n_loops, item).generic_visit(loop)
        loop.body.insert(0, _marking(self._n_loops, item))
        return [loop, _marking(self._n_loops)]


class _IndexMarker(NodeTransformer):
    def __init__(self, loop: int, index: nodes.Name) -> None:
        self._loop, self._index = loop, index

    def visit_Assign(self, assign: nodes.Assign) -> list[nodes.Node]:
        value = assign.node
        if isinstance(value, nodes.Getitem) and value.arg == self._index:
            return [assign, _marking(self._loop, value)]
        return [assign]


class _GenerationTag(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        opening = nodes.Or(nodes.EnvironmentAttribute("finalize"), nodes.Const({"role": "assistant"}))
        return [_marking(_GENERATION, opening), nodes.Scope(body, lineno=line), _marking(_GENERATION)]


class _Sandbox(ImmutableSandboxedEnvironment):
    """Answers at once for the few look-ups that are known to be safe. The general checks are slow."""

    def getattr(self, obj: object, attribute: str) -> object:
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else Undefined(obj=obj, name=attribute)
        if attribute in _SAFE_ATTRIBUTES.get(type(obj), ()):
            return getattr(obj, attribute)
        if type(obj) is _PublicNamespace and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        return super().getattr(obj, attribute)

    def call(
        self, context: Context, function: Callable[..., object], /, *args: object, **kwargs: object
    ) -> object:
        if type(function) is BuiltinMethodType and type(function.__self__) in _SAFE_ATTRIBUTES:
            kwargs.pop("_loop_vars", None)
            kwargs.pop("_block_vars", None)
            return function(*args, **kwargs)
        return super().call(context, function, *args, **kwargs)


_plain_json = json.JSONEncoder(ensure_ascii=False).encode


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter escapes HTML."""
    if not (ensure_ascii or separators or sort_keys) and indent is None:
        return _plain_json(value)
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


class _PublicNamespace(Namespace):
    """Python looks up names such as `__html__` on any object, so a template must not set them."""

    __getattribute__, __repr__ = object.__getattribute__, object.__repr__

    def __init__(self, /, *args: Fields, **kwargs: object) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: object) -> None:
        if str(name).startswith("_"):
            raise TemplateError(f"a namespace cannot hold {name!r}")
        self.__dict__[name] = value


def _new_namespace(*args: Fields, **kwargs: object) -> Namespace:
    return _PublicNamespace(*args, **kwargs)  # the class itself would offer the template its `mro`


class _Dict:
    """Makes dicts without handing the template their class, whose methods could change one."""

    def __call__(self, /, *args: Fields, **kwargs: object) -> Fields:
        return dict(*args, **kwargs)

    def fromkeys(self, keys: list[str], value: object = None) -> Fields:
        return dict.fromkeys(keys, value)
