"""Tab completion. Typer has the scripts for four shells, so the commands are described to it."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path

import typer

from hf_tiktoken.cli.arguments import COMMANDS, CommandField, command_named, fields_of, summary_of
from hf_tiktoken.cli.output import PROGRAM


def complete(arguments: Sequence[str]) -> int:
    """Answer a shell that asks for completions, or install or show its script."""
    app = typer.Typer()
    for name in COMMANDS:
        command = command_named(name)
        app.command(name, help=summary_of(command))(_function_with(fields_of(command)))
    try:
        return typer.main.get_command(app).main(arguments, PROGRAM, standalone_mode=False) or 0
    except typer.TyperException as error:
        raise ValueError(error.format_message()) from error


def _function_with(fields: Sequence[CommandField]) -> Callable[[], None]:
    """Typer learns a command's options from the signature of a function."""

    def function() -> None: ...

    function.__signature__ = inspect.Signature(map(_parameter, fields))  # type: ignore[attr-defined,arg-type]
    return function


def _parameter(field: CommandField) -> inspect.Parameter:
    def suggest(incomplete: str) -> list[str]:
        values = field.option.suggest() if field.option.suggest else field.choices
        return [value for value in values if value.startswith(incomplete)]

    flags = ["/".join(filter(None, [field.label, field.negation])), *field.option.flags[1:]]
    described = (
        typer.Option(None, *flags, help=field.option.help, autocompletion=suggest)
        if field.option.flags
        else typer.Argument(None)
    )
    kind = bool if field.kind is bool else list[Path] if field.is_repeatable else Path
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=described, annotation=kind)
