import io
import re
import sys
from typing import NamedTuple

import pytest

from hf_tiktoken.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The message of a command that failed as it should: status 2 and one line on standard error."""
        assert self.status == 2
        assert self.err.startswith("hf-tiktoken: error: ")
        assert self.err.count("\n") == 1
        return self.err


def with_slashes(printed):
    """Windows prints paths with backslashes. This respells those in the folders that the tests make."""
    if sys.platform != "win32":
        return printed
    return re.sub(r"\b(docs|in|out)(\\+[\w.-]+)+", lambda path: re.sub(r"\\+", "/", path[0]), printed)


@pytest.fixture
def run(capsys, monkeypatch):
    """run("count", path, stdin="text") runs the command in this process and gives its Outcome."""

    def run_command(*arguments, stdin=b""):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *map(with_slashes, capsys.readouterr()))

    return run_command
