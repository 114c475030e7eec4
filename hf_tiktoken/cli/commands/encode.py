"""`hf-tiktoken encode`: documents to token ids."""

import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hf_tiktoken.cli import options
from hf_tiktoken.cli.inputs import STANDARD_INPUT, name_of, open_text, read_text, size_of
from hf_tiktoken.cli.output import note, progress


class Format(StrEnum):
    TEXT = "text"
    WHOLE = "whole"
    JSONL = "jsonl"
    PARQUET = "parquet"


def encode(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Text, JSON Lines or Parquet files. Default: standard input.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write this Parquet file instead of printing.")
    ] = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    input_format: Annotated[
        Format | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="A document is a line (text), a file (whole) or a record (jsonl, parquet).",
            show_default="from the file's name",
        ),
    ] = None,
    column: Annotated[str, typer.Option(help="The field or column that holds the text.")] = "text",
    eos: Annotated[
        bool,
        typer.Option("--eos", help="End each document with EOS, and start it with BOS if the model does."),
    ] = False,
    block_size: Annotated[
        int | None, typer.Option(min=1, help="Pack documents into rows of this many tokens. Implies --eos.")
    ] = None,
    offsets: Annotated[
        bool, typer.Option("--offsets", help="Add character offsets to the Parquet file.")
    ] = False,
    text_encoding: options.TextEncoding = options.DEFAULT_TEXT_ENCODING,
) -> None:
    """Turn documents into token ids: a line of ids, or a Parquet row, for each.

    Example: hf-tiktoken encode corpus.jsonl --model gpt-4o --block-size 2048 -o tokens.parquet
    """
    from hf_tiktoken.corpus.parquet import Recipe, write_tokens
    from hf_tiktoken.corpus.streams import Codec, as_lines

    paths = files or [STANDARD_INPUT]
    size = sum(map(size_of, paths))
    formats = [input_format or _format_of(path) for path in paths]
    if output is not None:
        _check_output(output, paths)
    if offsets and (output is None or block_size):
        raise ValueError("--offsets needs --output, and cannot go with --block-size.")
    recipe = Recipe(options.tokenizer_source(encoding, model), eos or block_size is not None)
    codec = Codec(recipe.source, eos=recipe.eos, expected_bytes=size)

    with progress("Encoding", size) as advance:
        documents = (
            document
            for path, kind in zip(paths, formats, strict=True)
            for document in _documents(path, kind, column, text_encoding, advance)
        )
        batches = codec.encode(documents, offsets=offsets, block_size=block_size)
        if output is None:
            sys.stdout.writelines(as_lines(batches))
            return
        rows, tokens = write_tokens(batches, output, recipe, offsets=offsets, lengths=bool(block_size))
    rest = f"; the last row has {tokens % block_size:,}" if block_size and tokens % block_size else ""
    note(f"Wrote {tokens:,} tokens in {rows:,} {'row' if rows == 1 else 'rows'} to {output}{rest}.")


def _format_of(path: Path) -> Format | None:
    """None stands for text that the user has not said is text."""
    from hf_tiktoken.corpus.parquet import is_parquet

    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        raise ValueError(
            f"{path} is a table. Convert it to JSON Lines, or pass --format text for whole lines."
        )
    if suffix in (".jsonl", ".ndjson", ".json"):
        return Format.JSONL
    return Format.PARQUET if is_parquet(path) else None


def _check_output(output: Path, inputs: list[Path]) -> None:
    from hf_tiktoken.corpus.parquet import is_parquet

    if not is_parquet(output) or output.is_dir():
        raise ValueError(f"--output must name a .parquet file, not {output}. For text, redirect with >.")
    if not output.parent.is_dir():
        raise ValueError(f"The folder {output.parent} does not exist. Create it first.")
    if output.exists() and any(path != STANDARD_INPUT and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input. Choose another --output.")


def _documents(
    path: Path, kind: Format | None, column: str, text_encoding: str, advance: Callable[[float], None]
) -> Iterator[str]:
    from hf_tiktoken.corpus.parquet import parquet_documents
    from hf_tiktoken.corpus.records import json_documents, numbered, text_documents

    if kind is Format.PARQUET:
        if path == STANDARD_INPUT:
            raise ValueError("Parquet cannot be read from standard input. Give the file's name.")
        yield from parquet_documents(path, column, advance)
    elif kind is Format.WHOLE:
        yield read_text(path, text_encoding)
        advance(size_of(path))
    else:
        lines = numbered(open_text(path, text_encoding), advance)
        if kind is Format.JSONL:
            yield from json_documents(lines, name_of(path), column)
        else:
            yield from text_documents(lines, name_of(path), refuse_json=kind is None)
