"""One run of `count`, from its options to its exit status. Nothing here imports Typer."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hf_tiktoken._support.text_files import STANDARD_INPUT
from hf_tiktoken.cli.counts.result import Result, as_table
from hf_tiktoken.cli.defaults import (
    DEFAULT_TEXT_ENCODING,
    open_tokenizer,
    tokenizer_source,
)
from hf_tiktoken.cli.output import FAILED, note
from hf_tiktoken.cli.simple_arguments import TOKENIZER_OPTIONS, parse_simple
from hf_tiktoken.corpus.reading.folders import IgnorePatterns
from hf_tiktoken.vocab.models import model_named

if TYPE_CHECKING:
    from hf_tiktoken.corpus.reading import Format

OVER_THE_LIMIT = 1


class Job(NamedTuple):
    """The options of `count`, which `commands/count.py` describes."""

    paths: Sequence[Path] = ()
    encoding: str | None = None
    model: str | None = None
    exclude: Sequence[str] = ()
    no_ignore: bool = False
    column: str | None = None
    input_format: "Format | None" = None
    chat: Path | None = None
    price: float | None = None
    limit: int | None = None
    as_json: bool = False
    family: str | None = None
    pattern: str | None = None
    text_encoding: str = DEFAULT_TEXT_ENCODING

    def run(self) -> int:
        """Count, print the result, and return the exit status."""
        if self.price is not None and not 0 <= self.price < math.inf:
            raise ValueError(f"--price must be a number from 0 up, but is {self.price}.")
        result = self._count_text() if self.chat is None else self._count_chats(self.chat)
        if self.price is not None:
            for entry in (result, *result["files"]):
                entry["cost"] = round(entry["tokens"] * self.price / 1e6, 12)
        print(json.dumps(result, indent=2) if self.as_json else as_table(result))

        if result.get("reasons") and not self.as_json:
            note(f"This is an estimate. No published rule covers: {'; '.join(result['reasons'])}.")
        if result.get("unread"):
            return FAILED
        if self.limit is not None and result["tokens"] > self.limit:
            note(f"{result['tokens']:,} tokens is over the limit of {self.limit:,}.")
            return OVER_THE_LIMIT
        return 0

    def _count_chats(self, file: Path) -> Result:
        from hf_tiktoken.cli.counts.chats import count_chats

        if any(
            (
                self.paths,
                self.exclude,
                self.no_ignore,
                self.column,
                self.input_format,
                self.family,
                self.pattern,
            )
        ):
            raise ValueError(
                "--chat counts one file. It does not go with other paths, or with --exclude, --no-ignore, "
                "--column, --format, --family or --pattern."
            )
        return count_chats(file, self.model, self.encoding, self.text_encoding)

    def _count_text(self) -> Result:
        source = tokenizer_source(self.encoding, self.model)
        encoder = open_tokenizer(source, self.family, self.pattern)
        paths = list(self.paths or [STANDARD_INPUT])
        exclude = IgnorePatterns(line.removeprefix("./") for line in self.exclude) if self.exclude else None
        if self.column is None and self.input_format is None:
            from hf_tiktoken.cli.counts.files import count_files, find_text_files

            counted = count_files(
                encoder, find_text_files(paths, exclude, not self.no_ignore), self.text_encoding
            )
        else:
            from hf_tiktoken.cli.counts.documents import count_documents

            counted = count_documents(
                encoder, paths, exclude, self.input_format, self.column, self.text_encoding
            )
        estimated = bool(encoder.spec.ranks_assumed or (self.model and not model_named(self.model).published))
        return {"encoding": source, "estimated": estimated, **counted}


def simple_job(arguments: Sequence[str]) -> Job | None:
    """The job for arguments that are only paths, a tokenizer and --json. None leaves them to Typer."""
    values = parse_simple(arguments, {**TOKENIZER_OPTIONS, "--json": ("as_json", None)})
    return None if values is None else Job(**values)
