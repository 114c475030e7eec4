"""Runs the commands that are still defined as Typer functions."""

import importlib

import typer

from hf_tiktoken.cli.output import PROGRAM


def run_app(arguments: list[str]) -> int:
    name, app = arguments[0], typer.Typer(add_completion=False)
    app.command(name)(getattr(importlib.import_module(f"hf_tiktoken.cli.commands.{name}"), name))
    try:
        return (
            typer.main.get_command(app).main(arguments[1:], f"{PROGRAM} {name}", standalone_mode=False) or 0
        )
    except typer.TyperException as error:
        raise ValueError(error.format_message()) from error
