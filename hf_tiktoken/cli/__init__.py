"""The `hf-tiktoken` command."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence

import typer

from hf_tiktoken.cli import commands
from hf_tiktoken.cli.output import note, use_utf8

PROGRAM = "hf-tiktoken"
# Status 1 is left for a command's own verdict, such as a count over its limit.
FAILED = 2


def build_app(wanted: str | None = None) -> typer.Typer:
    """The Typer application; with only the subcommand `wanted` if there is one, which starts sooner."""
    app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback()(_program)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [wanted] if wanted in names else names:
        app.command(name)(getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))
    return app


def _program() -> None:
    """Convert tiktoken vocabularies to Hugging Face tokenizers; count, split, compare and show tokens.

    Example: hf-tiktoken count README.md --model gpt-4o
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. An error is one line on standard error."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    use_utf8()
    try:
        command = typer.main.get_command(build_app(arguments[0]))
        status = command.main(arguments, PROGRAM, standalone_mode=False)
        sys.stdout.flush()
    except (typer.TyperException, typer.Abort, ValueError, OSError, ImportError) as error:
        note(f"{PROGRAM}: error: {_describe(error)}")
        return FAILED
    return status or 0


def _describe(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        message = error.format_message()
    elif isinstance(error, OSError) and error.filename and error.strerror:
        message = f"{error.filename}: {error.strerror}"
    else:
        message = str(error) or type(error).__name__
    return " ".join(message.splitlines())
