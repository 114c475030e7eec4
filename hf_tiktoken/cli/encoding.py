"""One run of `encode`, from its options to its summary. Nothing here imports Typer."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hf_tiktoken._support.text_files import STANDARD_INPUT, size_of
from hf_tiktoken.cli.defaults import DEFAULT_TEXT_ENCODING, open_tokenizer, tokenizer_source
from hf_tiktoken.cli.output import note, progress
from hf_tiktoken.cli.simple_arguments import TOKENIZER_OPTIONS, Options, parse_simple
from hf_tiktoken.corpus.columns import prefer_system_allocator
from hf_tiktoken.corpus.encoding import DocumentEncoder, EncodingJob
from hf_tiktoken.corpus.reading import Format, find_files
from hf_tiktoken.engine import Markers

if TYPE_CHECKING:
    from hf_tiktoken.corpus.token_files.output import TokenOutput
    from hf_tiktoken.corpus.token_files.resuming import Totals

_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}
_SIMPLE_OPTIONS: Options = {
    **TOKENIZER_OPTIONS,
    **dict.fromkeys(("-o", "--output"), ("output", Path)),
    "--format": ("input_format", Format),
    "--column": ("column", str),
    "--shard-size": ("shard_size", str),
    "--eos": ("eos", None),
    "--overwrite": ("overwrite", None),
}


class EncodeCommand(NamedTuple):
    """The options of `encode`, which `commands/encode.py` describes."""

    paths: Sequence[Path] | None = None
    output: Path | None = None
    encoding: str | None = None
    model: str | None = None
    family: str | None = None
    pattern: str | None = None
    input_format: str | None = None
    column: str | None = None
    match_special: bool = False
    eos: bool = False
    block_size: int | None = None
    position_ids: bool = False
    offsets: bool = False
    shard_size: str | None = None
    overwrite: bool = False
    text_encoding: str = DEFAULT_TEXT_ENCODING

    def run(self) -> int:
        """Encode, print or write the ids, and return the exit status."""
        prefer_system_allocator()
        paths = list(self.paths or [STANDARD_INPUT])
        files = find_files(paths, Format(self.input_format) if self.input_format else None, note)
        size = sum(size_of(file.path) for file in files)
        written_format = _format_of_output(self.output)
        self._refuse_idle_options(written_format)
        target = None if self.output is None else _checked_output(self.output, self.shard_size, paths)
        if target:
            target.check([file.path for file in files], overwrite=self.overwrite)

        source = tokenizer_source(self.encoding, self.model)
        encoder = open_tokenizer(source, self.family, self.pattern)
        is_packed = self.block_size is not None or written_format == "flat"
        eos = self.eos or is_packed  # nothing else would show where packed documents end
        markers = encoder.markers(eos=True) if eos else Markers([], [])
        encode = DocumentEncoder(encoder, markers, self.match_special, self.offsets, self.position_ids)
        job = EncodingJob(files, encode, self.column, self.text_encoding, self.block_size)

        with progress("Encoding", size) as advance:
            if target is None or written_format is None:
                from hf_tiktoken.corpus.printed import as_lines

                sys.stdout.buffer.writelines(map(as_lines, job.rows(advance)))
                return 0
            from hf_tiktoken.corpus.token_files.recipe import Recipe

            eos_id = markers.after[-1] if eos else None
            recipe = Recipe(
                source,
                eos,
                is_packed,
                self.family,
                self.pattern,
                encoder.n_ids,
                eos_id,
                format=written_format,
            )
            totals = target.write(job, recipe, advance, note)
        note(_summary(target, totals, written_format, self.block_size))
        return 0

    def _refuse_idle_options(self, written_format: str | None) -> None:
        is_parquet, has_rows = written_format == "parquet", written_format in (None, "parquet")
        for name, is_given, applies, needs in (
            ("--offsets", self.offsets, is_parquet, "--output with a .parquet file"),
            ("--offsets", self.offsets, not self.block_size, "documents, so it cannot go with --block-size"),
            ("--position-ids", self.position_ids, is_parquet, "--output with a .parquet file"),
            ("--block-size", self.block_size, has_rows, "rows, which a .bin does not have"),
            ("--shard-size", self.shard_size is not None, self.output, "--output"),
            ("--overwrite", self.overwrite, self.output, "--output"),
        ):
            if is_given and not applies:
                raise ValueError(f"{name} needs {needs}.")


def simple_job(arguments: Sequence[str]) -> EncodeCommand | None:
    """The command for the commonest arguments. None leaves them to Typer."""
    values = parse_simple(arguments, _SIMPLE_OPTIONS)
    return None if values is None else EncodeCommand(**values)


def _format_of_output(output: Path | None) -> str | None:
    if output is None:
        return None
    from hf_tiktoken.corpus.token_files.formats import format_to_write

    if (found := format_to_write(output)) is None:
        raise ValueError(
            f"--output must name a .parquet, .bin or .idx file, not {output}. For text, redirect with >."
        )
    return found


def _checked_output(output: Path, shard_size: str | None, inputs: list[Path]) -> "TokenOutput":
    from hf_tiktoken.corpus.token_files.output import TokenOutput

    for path in inputs:
        if (
            path != STANDARD_INPUT
            and path.is_dir()
            and output.parent.resolve().is_relative_to(path.resolve())
        ):
            raise ValueError(
                f"{output} lies in the input folder {path}, so a later run would read it. Write it elsewhere."
            )
    return TokenOutput(output, None if shard_size is None else _parse_tokens(shard_size))


def _parse_tokens(written: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?)([kmbg]?)", written.lower().replace("_", ""))
    if match is None or (n_tokens := round(float(match[1]) * _MULTIPLES[match[2]])) < 1:
        raise ValueError(f"--shard-size is a number of tokens, such as 500000, 100M or 1B, not {written}.")
    return n_tokens


def _summary(target: "TokenOutput", totals: "Totals", written_format: str, block_size: int | None) -> str:
    rows = "" if written_format == "flat" else f" in {totals.rows:,} {'row' if totals.rows == 1 else 'rows'}"
    where = str(target.shard(0) if target.shard_size else target.path)
    if totals.shards > 1:
        where = f"{totals.shards:,} shards, {where} to {target.shard(totals.shards - 1).name}"
    left_over = totals.tokens % block_size if block_size else 0
    last_row = f"; the last row has {left_over:,}" if left_over else ""
    return f"Wrote {totals.tokens:,} tokens{rows} to {where}{last_row}."
