"""From the one definition of a command to its parsed arguments and its help.

The parser is optparse, which starts at once, and unlike argparse takes a value that begins with a dash
(`--separator ---`) and paths on both sides of an option.
"""

import importlib
import inspect
import optparse
import textwrap
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import ClassVar, Literal, NamedTuple, NoReturn, Protocol, Union, get_args, get_origin

from hf_tiktoken.cli.output import PROGRAM

COMMANDS = (
    "convert",
    "verify",
    "encode",
    "decode",
    "count",
    "split",
    "compare",
    "show",
    "vocab",
    "playground",
)


class Command(Protocol):
    """What each module of `commands` defines: a NamedTuple whose fields are its options."""

    _field_defaults: ClassVar[dict[str, object]]

    def run(self) -> int | None:
        """Do the work and return the exit status. None stands for 0."""


class Option:
    """Describes a field of a command, as in `Annotated[int, Option("--max", "N", help="...")]`.

    The field's type says how a value is read: `bool` makes a flag, `bool | None` a flag that also has a
    `--no-` form, a `Literal` or an enum a choice, and a `Sequence` an option that may be repeated. Any other
    option is refused if it is given two different values.

    Args:
        words: The spellings, such as "--output" and "-o", and then what the help calls the value. With no
            spelling the field is an argument, which is required unless it has a default.
        help: A sentence for `--help`.
        default: What the help says of the default, if the field's own would not tell.
        least: The lowest number allowed.
        most: The highest number allowed.
        suggest: Gives the values that a shell offers on Tab.
    """

    def __init__(
        self,
        *words: str,
        help: str,
        default: str | None = None,
        least: int | None = None,
        most: int | None = None,
        suggest: Callable[[], Iterable[str]] | None = None,
    ) -> None:
        self.flags = [word for word in words if word.startswith("-")]
        self.value_name = next((word for word in words if word not in self.flags), None)
        self.help, self.default, self.least, self.most, self.suggest = help, default, least, most, suggest


class CommandField(NamedTuple):
    """A field of a command, with what its annotation says. `kind` is the type of one value."""

    name: str
    option: Option
    kind: type
    is_repeatable: bool
    is_required: bool
    default: object

    @property
    def label(self) -> str:
        return self.option.flags[0] if self.option.flags else self.option.value_name or self.name

    @property
    def negation(self) -> str | None:
        return "--no" + self.label[1:] if self.kind is bool and self.default is None else None

    @property
    def choices(self) -> dict[str, object]:
        if get_origin(self.kind) is Literal:
            return {choice: choice for choice in get_args(self.kind)}
        return {member.value: member for member in self.kind} if issubclass(self.kind, Enum) else {}

    def value_of(self, written: Sequence[str]) -> object:
        """The field's value, from what was written each time that it was given."""
        values = [self._read(word) for word in written]
        if self.is_repeatable:
            return values
        if len(set(written)) > 1:
            raise ValueError(f"{self.label} is given more than once ({', '.join(written)}). Give only one.")
        return values[0]

    def _read(self, word: str) -> object:
        if self.kind is bool:
            return word != self.negation
        if choices := self.choices:
            if word.lower() not in choices:
                raise ValueError(f"{self.label} takes one of {', '.join(choices)}, not {word!r}.")
            return choices[word.lower()]
        try:
            value = self.kind(word)
        except ValueError:
            raise ValueError(
                f"{self.label} takes a {'whole ' * (self.kind is int)}number, not {word!r}."
            ) from None
        if self.option.least is not None and value < self.option.least:
            raise ValueError(f"{self.label} must be at least {self.option.least}, but is {word}.")
        if self.option.most is not None and value > self.option.most:
            raise ValueError(f"{self.label} must be at most {self.option.most}, but is {word}.")
        return value


def command_named(name: str) -> type[Command]:
    """Imports only this command's module."""
    if name not in COMMANDS:
        raise ValueError(f"There is no command {name!r}. Give one of {', '.join(COMMANDS)}, or --help.")
    module = importlib.import_module(f"hf_tiktoken.cli.commands.{name}")
    return getattr(module, f"{name.title()}Command")


def summary_of(command: type[Command]) -> str:
    return (command.__doc__ or "").partition("\n")[0]


def fields_of(command: type[Command]) -> list[CommandField]:
    fields = []
    for name, annotation in command.__annotations__.items():
        kind, option = get_args(annotation)
        if get_origin(kind) in (Union, UnionType):
            (kind,) = set(get_args(kind)) - {NoneType}
        if is_repeatable := get_origin(kind) is Sequence:
            (kind,) = get_args(kind)
        defaults = command._field_defaults
        fields.append(
            CommandField(name, option, kind, is_repeatable, name not in defaults, defaults.get(name))
        )
    return fields


def parse(name: str, arguments: Sequence[str]) -> Command | None:
    """The command with its fields filled in, or None once its help has been printed. Raises ValueError."""
    command = command_named(name)
    fields = fields_of(command)
    parser = _CommandParser(fields)
    given, words = parser.parse_args(list(arguments))
    if given.help:
        print(_help(name, command, parser.format_option_help()))
        return None
    values = {}
    for field in fields:
        if field.option.flags:
            written = parser.written.get(field.name)
        else:
            written, words = (words, []) if field.is_repeatable else (words[:1], words[1:])
        if written:
            values[field.name] = field.value_of(written)
        elif field.is_required:
            raise ValueError(f"{field.label} is missing. See {PROGRAM} {name} --help.")
    if words:
        raise ValueError(f"{words[0]!r} is one argument too many. Put a text that has spaces in quotes.")
    return command(**values)


class _CommandParser(optparse.OptionParser):
    """Collects in `written` every value of each field, so that none can silently replace another."""

    def __init__(self, fields: Iterable[CommandField]) -> None:
        super().__init__(add_help_option=False, formatter=optparse.IndentedHelpFormatter(2, 30))
        self.written: dict[str, list[str]] = {}
        for field in fields:
            if field.option.flags:
                self.add_option(
                    *field.option.flags,
                    *filter(None, [field.negation]),
                    dest=field.name,
                    action="callback",
                    callback=self._collect,
                    type=None if field.kind is bool else "string",
                    metavar=field.option.value_name or "|".join(field.choices),
                    help=_described(field),
                )
        self.add_option("-h", "--help", action="store_true", help="Show this help.")

    def _collect(self, option: optparse.Option, flag: str, value: str | None, _: object) -> None:
        name = str(option.dest)
        if value is None and not flag.startswith("--no-"):
            flag = option.get_opt_string()  # two spellings of one flag agree
        self.written.setdefault(name, []).append(flag if value is None else value)

    def _match_long_opt(self, opt: str) -> str:
        """Refuses abbreviations, whose meaning a new option could change."""
        if not self.has_option(opt):
            import difflib

            known = [flag for option in self.option_list for flag in str(option).split("/")]
            similar = difflib.get_close_matches(opt, known, 1)
            self.error(f"no such option: {opt}" + (f". Did you mean {similar[0]}?" if similar else ""))
        return opt

    def error(self, msg: str) -> NoReturn:
        raise ValueError(msg)


def _described(field: CommandField) -> str:
    default = field.option.default or (field.default if field.kind is not bool else None)
    repeatable = " Repeatable." if field.is_repeatable and field.option.flags else ""
    return field.option.help + repeatable + (f" Default: {default}." if default else "")


def _help(name: str, command: type[Command], option_help: str) -> str:
    usage, described = f"Usage: {PROGRAM} {name} [OPTIONS]", {}
    for field in fields_of(command):
        if not field.option.flags:
            shown = field.label + "..." * field.is_repeatable
            usage += f" {shown}" if field.is_required else f" [{shown}]"
            described[field.label] = _described(field)
    about = inspect.getdoc(command) or ""
    arguments = [listing("Arguments", described)] if described else []
    return "\n\n".join([usage, about, *arguments, option_help.rstrip()])


def listing(heading: str, entries: dict[str, str]) -> str:
    """A part of the help: names, each beside its description."""
    width = max(map(len, entries)) + 4
    lines = [
        textwrap.fill(text, 100, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width)
        for name, text in entries.items()
    ]
    return "\n".join([f"{heading}:", *lines])
