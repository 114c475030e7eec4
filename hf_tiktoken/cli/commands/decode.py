"""`hf-tiktoken decode`: token ids to documents."""

import functools
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hf_tiktoken.cli import options
from hf_tiktoken.cli.inputs import STANDARD_INPUT, name_of, open_text, size_of
from hf_tiktoken.cli.output import note, printable, progress

if TYPE_CHECKING:
    from hf_tiktoken.corpus.parquet import Recipe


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
    from hf_tiktoken.corpus.parquet import Recipe, is_parquet, parquet_id_rows
    from hf_tiktoken.corpus.records import id_rows, numbered
    from hf_tiktoken.corpus.streams import Codec

    paths = files or [STANDARD_INPUT]
    open_codec = functools.lru_cache(maxsize=1)(Codec)
    with progress("Decoding", sum(map(size_of, paths))) as advance:
        for path in paths:
            recipe = Recipe(options.tokenizer_source(encoding, model), eos)
            if is_parquet(path):
                recipe = _recipe_for(path, recipe, names_tokenizer=bool(encoding or model))
                rows = parquet_id_rows(path, advance)
            else:
                rows = id_rows(numbered(open_text(path, text_encoding), advance), name_of(path))
            documents = open_codec(recipe.source, eos=recipe.eos).decode(rows)
            if as_json:
                documents = (json.dumps({"text": text}, ensure_ascii=False) for text in documents)
            if sys.stdout.isatty():
                documents = (re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text) for text in documents)
            sys.stdout.writelines(text + "\n" for text in documents)


def _recipe_for(path: Path, asked: "Recipe", *, names_tokenizer: bool) -> "Recipe":
    """What the options ask for, completed by what the file records."""
    from hf_tiktoken.corpus.parquet import read_recipe
    from hf_tiktoken.vocab import FAMILIES

    recorded = read_recipe(path)
    if recorded is None:
        if not names_tokenizer:
            raise ValueError(
                f"{path} does not record its tokenizer. Give --encoding, and --eos if it applies."
            )
        return asked
    if asked.eos and not recorded.eos:
        raise ValueError(f"{path} has a row for each document and no EOS. Leave out --eos.")
    if not names_tokenizer:
        # A file must not be able to choose some other download, or a read of some other file.
        if recorded.source not in FAMILIES:
            raise ValueError(f"{path} was encoded with {recorded.source}. Pass that as --encoding.")
        return recorded
    if asked.source != recorded.source:
        note(f"{path} was encoded with {recorded.source}; decoding it with {asked.source}.")
    return recorded._replace(source=asked.source)
