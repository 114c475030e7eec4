"""`hf-tiktoken decode`: token ids to documents."""

import functools
import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from hf_tiktoken.cli import options
from hf_tiktoken.cli.inputs import STANDARD_INPUT, name_of, open_text, size_of
from hf_tiktoken.cli.output import note, printable, progress


def decode(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Parquet files, or text with ids on each line. Default: standard input."),
    ] = None,
    encoding: options.Encoding = None,
    model: options.Model = None,
    eos: Annotated[
        bool, typer.Option("--eos", help="Documents end at EOS, as after encode --eos or --block-size.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help='Print JSON Lines, {"text": ...}, for documents of several lines.')
    ] = False,
    text_encoding: options.TextEncoding = options.DEFAULT_TEXT_ENCODING,
) -> None:
    """Turn token ids back into text. A Parquet file from `encode` knows its own tokenizer and packing.

    Example: echo 24912 2375 | hf-tiktoken decode --model gpt-4o
    """
    from hf_tiktoken.corpus.parquet import is_parquet, parquet_id_rows, read_recipe
    from hf_tiktoken.corpus.records import id_rows, numbered
    from hf_tiktoken.corpus.streams import Codec
    from hf_tiktoken.vocab import FAMILIES

    paths = files or [STANDARD_INPUT]
    open_codec = functools.lru_cache(maxsize=1)(Codec)
    with progress("Decoding", sum(map(size_of, paths))) as advance:
        for path in paths:
            source = options.tokenizer_source(encoding, model)
            recipe = read_recipe(path) if is_parquet(path) else None
            if recipe and encoding is None and model is None:
                # A file must not be able to start a download, or a read of some other file.
                if recipe.source not in FAMILIES:
                    raise ValueError(f"{path} was encoded with {recipe.source}. Pass that as --encoding.")
                source = recipe.source
            if recipe and source != recipe.source:
                note(f"{path} was encoded with {recipe.source}; decoding it with {source}.")
            if is_parquet(path):
                rows = parquet_id_rows(path, advance)
            else:
                rows = id_rows(numbered(open_text(path, text_encoding), advance), name_of(path))
            documents = open_codec(source, eos=eos or bool(recipe and recipe.eos)).decode(rows)
            if as_json:
                documents = (json.dumps({"text": text}, ensure_ascii=False) for text in documents)
            if sys.stdout.isatty():
                documents = (re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text) for text in documents)
            sys.stdout.writelines(text + "\n" for text in documents)
