"""The `hf-tiktoken` command.

Start at `main`. It has `arguments` fill in the options of one module of `commands`, and runs that.
`shared_options` and `output` hold what the commands have in common.
"""

import atexit
import errno
import gc
import os
import stat
import sys
from collections.abc import Sequence

from hf_tiktoken.cli.arguments import COMMANDS, command_named, listing, parse, summary_of
from hf_tiktoken.cli.output import FAILED, PROGRAM, report, use_utf8
from hf_tiktoken.version import __version__

INTERRUPTED = 130
_ABOUT = f"""Usage: {PROGRAM} COMMAND [OPTIONS]

Convert tiktoken vocabularies to Hugging Face tokenizers; count, split, compare and show tokens.

Example: {PROGRAM} count README.md --model gpt-4o"""
_OPTIONS = {
    "--version": "Show the version.",
    "--install-completion": "Install Tab completion for the current shell.",
    "--show-completion": "Print the script for Tab completion instead.",
    "-h, --help": "Show this help, or after a command, that command's.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. An error is one line on standard error."""
    use_utf8()
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")  # no command needs PyTorch
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts threads that no command uses
    # Imports make many objects and no garbage. Looking for it, then and at exit, slows a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ValueError, OSError, ImportError) as error:
        if _reader_has_left(error):
            return 1
        report(error)
        return FAILED
    finally:
        _flush_or_discard_output()
    return status


def _run(arguments: list[str]) -> int:
    first = arguments[0] if arguments else "--help"
    if "_HF_TIKTOKEN_COMPLETE" in os.environ or first in ("--install-completion", "--show-completion"):
        from hf_tiktoken.cli.completion import complete

        return complete(arguments)
    if first == "--version":
        print(PROGRAM, __version__)
        return 0
    # Every command needs NumPy. Imported from deep inside other imports, it can take 15 ms longer: CPython
    # maps and unmaps a block of its frame stack each time that a call crosses the end of the last block.
    import numpy  # noqa: F401

    if first in ("-h", "--help"):
        commands = {name: summary_of(command_named(name)) for name in COMMANDS}
        print(_ABOUT, listing("Commands", commands), listing("Options", _OPTIONS), sep="\n\n")
    elif command := parse(first, arguments[1:]):
        return command.run() or 0
    return 0


def _reader_has_left(error: Exception) -> bool:
    """Whether a reader such as `head` has had enough. Windows reports that as an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def _flush_or_discard_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Otherwise Python tries again as it exits, and prints the error a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
