"""`hf-tiktoken count`, for whole files, for the documents of a corpus, and for chat requests."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypedDict

import numpy as np

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import FAILED, note, printable, progress, report
from hf_tiktoken.corpus import reading
from hf_tiktoken.corpus.reading import STANDARD_INPUT, BadRecords, CorpusFile, Format, name_of, size_of
from hf_tiktoken.corpus.reading.files import format_of, some_files
from hf_tiktoken.corpus.rows import percentiles

if TYPE_CHECKING:
    from hf_tiktoken.engine import Encoder

OVER_THE_LIMIT = 1
_TWO_JSON_LINES = re.compile(r'\s*\{"[^\n]*\}\s*\n\{"')
_COLUMN_STYLES = {"tokens": ",", "documents": ",", "requests": ",", "cost": ",.6f"}


class CountRow(TypedDict, total=False):
    """A row of the table: one file, or the total."""

    path: str
    line: int
    tokens: int
    documents: int
    requests: int
    cost: float


class CountReport(CountRow, total=False):
    """What `--json` prints. docs/counting.md describes the keys."""

    encoding: str
    model: str
    estimated: bool
    reasons: list[str]
    uncounted: list[str]
    files: list[CountRow]
    lines: list[CountRow]
    lengths: dict[str, int]
    unread: list[str]
    skipped: list[str]
    bad_records: int


class CountCommand(NamedTuple):
    """Count the tokens in files, a repository, a corpus or chat requests.

    Example: hf-tiktoken count docs README.md --model gpt-4o --price 2.50
    """

    paths: Annotated[
        Sequence[Path], Option("PATH", help="Files, folders or globs. With none, or -, standard input.")
    ] = ()
    encoding: shared.EncodingOption = None
    model: shared.ModelOption = None
    exclude: Annotated[
        Sequence[str], Option("--exclude", "PATTERN", help="Leave out what this .gitignore pattern matches.")
    ] = ()
    no_ignore: Annotated[bool, Option("--no-ignore", help="Also count what .gitignore lists.")] = False
    column: Annotated[
        str | None,
        Option("--column", "NAME", help="Count the documents in this field of JSON Lines, CSV or Parquet."),
    ] = None
    input_format: Annotated[
        Format | None, Option("--format", help="Count documents in this format, as encode does.")
    ] = None
    chats: Annotated[
        Sequence[Path],
        Option("--chat", "FILE", help="Count chat requests, or chats as encode --chat reads them."),
    ] = ()
    skip_bad: shared.SkipBadOption = False
    price: Annotated[
        float | None, Option("--price", "AMOUNT", help="Add the cost, at this price per million tokens.")
    ] = None
    limit: Annotated[
        int | None, Option("--max", "N", help="Exit with status 1 if the total is above N.", least=0)
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    @property
    def _counts_documents(self) -> bool:
        return self.column is not None or self.input_format is not None

    def run(self) -> int:
        self._check_options()
        result = self._count_chats() if self.chats else self._count_text()
        if self.price is not None:
            for row in (result, *result["files"]):
                row["cost"] = round(row["tokens"] * self.price / 1e6, 12)
        print(json.dumps(result, indent=2) if self.as_json else _as_table(result))
        if result.get("reasons") and not self.as_json:
            note(f"This is an estimate. No published rule covers: {'; '.join(result['reasons'])}.")
        if result.get("unread"):
            return FAILED
        if self.limit is not None and result["tokens"] > self.limit:
            note(f"{result['tokens']:,} tokens is over the limit of {self.limit:,}.")
            return OVER_THE_LIMIT
        return 0

    def _check_options(self) -> None:
        if self.price is not None and not 0 <= self.price < math.inf:
            raise ValueError(f"--price must be a number from 0 up, but is {self.price}.")
        if self.chats and (self.paths or self.exclude or self.no_ignore or self._counts_documents):
            raise ValueError(
                "--chat does not go with other paths, or with --exclude, --no-ignore, --column or --format. "
                "For several files of requests, give --chat for each."
            )
        if self.skip_bad and not (self.chats or self._counts_documents):
            raise ValueError("--skip-bad is for records. Give it with --column, --format or --chat.")
        if self.skip_bad and self.chats and self.limit is not None:
            raise ValueError("--max cannot vouch for requests that --skip-bad leaves out. Give only one.")

    def _count_text(self) -> CountReport:
        from hf_tiktoken.vocab.models import model_named

        source = shared.tokenizer_source(self.encoding, self.model)
        encoder = shared.open_tokenizer(source, self.family, self.pattern)
        binary: list[Path] = []
        files = reading.find_files(
            self.paths or [STANDARD_INPUT],
            self.input_format if self._counts_documents else Format.WHOLE,
            note,
            text_encoding=self.text_encoding,
            exclude=self.exclude,
            use_gitignore=not (self.no_ignore or self._counts_documents),  # corpora are often kept out of Git
            binary=binary,
        )
        counted = (self._count_documents if self._counts_documents else self._count_files)(encoder, files)
        estimated = bool(encoder.spec.ranks_assumed or (self.model and not model_named(self.model).published))
        return {"encoding": source, "estimated": estimated, **counted, "skipped": list(map(str, binary))}

    def _count_files(self, encoder: "Encoder", files: list[CorpusFile]) -> CountReport:
        """Each file is one text. One that cannot be read does not cost the counts of the others."""
        from hf_tiktoken.tools.counting import count_streams

        paths = [file.path for file in files]
        errors: dict[Path, Exception] = {}
        json_lines: list[Path] = []

        def read(path: Path) -> Iterator[str]:
            try:
                for number, part in enumerate(reading.stream_text(path, self.text_encoding, advance)):
                    is_named_so = number == 0 and reading.unpacked_suffix(path) in (".jsonl", ".ndjson")
                    if is_named_so or (number == 0 and _TWO_JSON_LINES.match(part)):
                        json_lines.append(path)
                    yield part
            except (ValueError, OSError, ImportError) as error:
                is_table = isinstance(error, ValueError) and format_of(path) in (Format.PARQUET, Format.ARROW)
                advice = f"{path} is a table. Name the column to count, such as --column text."
                errors[path] = ValueError(advice) if is_table else error

        with progress("Counting", sum(map(size_of, paths))) as advance:
            counts = count_streams(encoder, map(read, paths))
        rows = [
            CountRow(path=str(path), tokens=n)
            for path, n in zip(paths, counts, strict=True)
            if path not in errors
        ]
        if errors and not rows:
            raise next(iter(errors.values()))
        for error in errors.values():
            report(error)
        if json_lines:
            note(
                f"Counted the JSON Lines syntax too, in {some_files(json_lines)}. For the text alone, give "
                "--column."
            )
        return {"tokens": sum(row["tokens"] for row in rows), "files": rows, "unread": list(map(str, errors))}

    def _count_documents(self, encoder: "Encoder", files: list[CorpusFile]) -> CountReport:
        """The documents are those that `encode` finds."""
        bad = BadRecords(skip=self.skip_bad, note=note)
        rows: list[CountRow] = []
        lengths = [np.empty(0, np.uint32)]
        with progress("Counting", sum(size_of(file.path) for file in files)) as advance:
            for file in files:
                rows.append(row := CountRow(path=str(file.path), tokens=0, documents=0))
                for batch in reading.read_documents(file, self.column, self.text_encoding, advance, bad):
                    row_starts = encoder.encode_plain(batch).row_starts
                    lengths.append(np.diff(row_starts).astype(np.uint32))
                    row["documents"] += len(row_starts) - 1
                    row["tokens"] += int(row_starts[-1])
        bad.finish(n_documents := sum(row["documents"] for row in rows))
        return {
            "tokens": sum(row["tokens"] for row in rows),
            "documents": n_documents,
            "bad_records": bad.count,
            "lengths": percentiles(np.concatenate(lengths)),
            "files": rows,
        }

    def _count_chats(self) -> CountReport:
        from hf_tiktoken.corpus.chats.records import chat_records
        from hf_tiktoken.tools.chat.records import RecordCounter

        if self.encoding is None and (self.family or self.pattern):
            raise ValueError("--family and --pattern describe a rank file. Name one with --encoding.")
        encoder = (
            None if self.encoding is None else shared.open_tokenizer(self.encoding, self.family, self.pattern)
        )
        bad = BadRecords(skip=self.skip_bad, note=note)
        paths = reading.list_files(self.chats)
        rows: list[CountRow] = []
        lines: list[CountRow] = []
        counts, count = [], RecordCounter(self.model, encoder, note)
        for path in paths:
            rows.append(row := CountRow(path=str(path), tokens=0, requests=0))
            n_bad = bad.count
            for record in chat_records(
                CorpusFile(path, format_of(path) or Format.JSONL), self.text_encoding, bad=bad
            ):
                try:
                    counted = count(record.value)
                    if self.limit is not None:
                        counted.check_complete()
                except ValueError as error:
                    bad.add(ValueError(f"{record.place}: {error}"))
                    continue
                counts.append(counted)
                row["tokens"] += counted.tokens
                row["requests"] += 1
                lines.append(CountRow(line=record.line, tokens=counted.tokens))
                if len(paths) > 1:
                    lines[-1]["path"] = str(path)
            if not row["requests"] and bad.count == n_bad:
                raise ValueError(
                    f"{name_of(path)} is empty. It should hold a chat request, or one on each line."
                )
        bad.finish(len(counts))
        reasons = list(dict.fromkeys(reason for counted in counts for reason in counted.reasons))
        result: CountReport = {
            "model": ", ".join(dict.fromkeys(counted.model for counted in counts)),
            "tokens": sum(row["tokens"] for row in rows),
            "estimated": bool(reasons),
            "reasons": reasons,
            "uncounted": list(dict.fromkeys(part for counted in counts for part in counted.uncounted)),
            "bad_records": bad.count,
            "files": rows,
        }
        if len(lines) == len(rows) == 1:
            del rows[0]["requests"]
            return result
        lengths = percentiles([line["tokens"] for line in lines])
        return {**result, "requests": len(lines), "lengths": lengths, "lines": lines}


def _as_table(result: CountReport) -> str:
    """A row for each file, a total if there is not just one, and any percentiles."""
    # Padded by hand: a path must never be wrapped or shortened, and Rich would slow the start.
    rows = result["files"] if len(result["files"]) == 1 else [*result["files"], result]
    columns = []
    for heading, style in _COLUMN_STYLES.items():
        if heading in result:
            cells = [heading, *(format(row.get(heading), style) for row in rows)]
            width = max(map(len, cells))
            columns.append([cell.rjust(width) for cell in cells])
    columns.append(["file", *(printable(name_of(Path(row.get("path", "total")))) for row in rows)])
    lines = ["  ".join(cells) for cells in zip(*columns, strict=True)]
    if lengths := result.get("lengths"):
        unit = "request" if "requests" in result else "document"
        lines.append(f"Tokens a {unit}: " + ", ".join(f"{name} {n:,}" for name, n in lengths.items()))
    return "\n".join(lines)
