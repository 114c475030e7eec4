"""`hf-tiktoken decode`: token ids to documents."""

import functools
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note, printable, progress
from hf_tiktoken.corpus import printed
from hf_tiktoken.corpus.columns import prefer_system_allocator
from hf_tiktoken.corpus.decoding import Decoded, IdBlock, decode_documents
from hf_tiktoken.corpus.encoding import document_markers
from hf_tiktoken.corpus.reading import STANDARD_INPUT, Advance, list_files, size_of
from hf_tiktoken.corpus.token_files import formats
from hf_tiktoken.corpus.token_files.output import refuse_unfinished
from hf_tiktoken.corpus.token_files.recipe import Recipe, recorded_markers, tokenizer_digest
from hf_tiktoken.engine import Encoder, Markers
from hf_tiktoken.vocab import FAMILIES


class DecodeCommand(NamedTuple):
    """Turn token ids back into text. A token file from `encode` knows its own tokenizer and packing.

    Example: echo 24912 2375 | hf-tiktoken decode --model gpt-4o
    """

    paths: Annotated[
        Sequence[Path],
        Option(
            "PATH",
            help="Token files, or text with ids on each line; or folders or globs.",
            default="standard input",
        ),
    ] = (STANDARD_INPUT,)
    encoding: shared.EncodingOption = None
    model: shared.ModelOption = None
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    eos: Annotated[
        bool, Option("--eos", help="Documents end at EOS, as after encode --eos or --block-size.")
    ] = False
    eos_token: Annotated[
        str | None, Option("--eos-token", "TOKEN", help="Documents end at this special token instead.")
    ] = None
    dtype: Annotated[
        Literal["uint16", "uint32"] | None,
        Option("--dtype", help="The type of the ids in a flat .bin from another program."),
    ] = None
    as_json: Annotated[
        bool, Option("--json", help='Print JSON Lines, {"text": ...}, for documents of several lines.')
    ] = False
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        prefer_system_allocator()
        files = formats.token_files_among(list_files(self.paths, note))
        refuse_unfinished(files)
        size = sum(map(size_of, files))
        found = set(map(formats.format_to_read, files))
        if self.dtype and "flat" not in found:
            raise ValueError("--dtype is for a flat .bin file, and no input is one.")
        if self.text_encoding != shared.DEFAULT_TEXT_ENCODING and None not in found:
            raise ValueError(
                "--text-encoding is for ids that are written as text. The output is always UTF-8."
            )
        source = shared.tokenizer_source(self.encoding, self.model)
        eos = self.eos or self.eos_token is not None
        asked = Recipe(source, eos, eos, self.family, self.pattern, dtype=self.dtype)
        note_once, open_once = functools.cache(note), functools.cache(shared.open_tokenizer)
        digest_once = functools.cache(tokenizer_digest)

        # Every file is checked before the first document is printed.
        recipes = [(file, self._recipe_for(file, asked, note_once)) for file in files]
        jobs: list[tuple[list[Path], Recipe, Encoder, Markers]] = []
        for run, recipe in _runs_of_shards(recipes):
            if recipe.shard and (jobs or recipe.packed):
                cut = " Its first document may lack its start." * recipe.packed
                note(f"The shard before {run[0]} is not read with it.{cut}")
            encoder = open_once(recipe.source, recipe.family, recipe.pattern)
            n_ids = min(recipe.vocab_size or 0, encoder.n_ids)
            if recipe.tokenizer_digest and recipe.tokenizer_digest != digest_once(encoder, n_ids):
                raise ValueError(
                    f"{recipe.source} is not the tokenizer that wrote {run[0]}, or has changed since: its "
                    "ids stand for other text. Pass the original as --encoding."
                )
            if recipe is asked:
                markers = document_markers(encoder, eos=eos, eos_token=self.eos_token, add_special_tokens=eos)
            else:
                markers = self._markers_in(run[0], recipe, encoder)
            jobs.append((run, recipe, encoder, markers))

        with progress("Decoding", size) as advance:
            for run, recipe, encoder, markers in jobs:
                blocks = chain.from_iterable(self._read(path, recipe, advance) for path in run)
                _print(decode_documents(encoder, blocks, markers, packed=recipe.packed), as_json=self.as_json)

    def _recipe_for(self, path: Path, asked: Recipe, note: Callable[[str], None]) -> Recipe:
        """What the file records, but with the tokenizer that the options name; or else `asked` itself."""
        names_tokenizer = bool(self.encoding or self.model)
        if (found_format := formats.format_to_read(path)) is None:
            return asked
        recorded = formats.read_recipe(path)
        if recorded is None:
            if not names_tokenizer:
                raise ValueError(
                    f"{path} does not record its tokenizer. Give --encoding, and --eos if it applies."
                )
            if found_format == "flat" and asked.dtype is None:
                raise ValueError(
                    f"{path} does not record the type of its ids. Give --dtype uint16 or uint32."
                )
            return asked
        if asked.eos and not recorded.eos:
            raise ValueError(f"{path} has a row for each document and no EOS. Leave out --eos.")
        if found_format == "flat" and asked.dtype not in (None, recorded.dtype):
            raise ValueError(f"{path} holds {recorded.dtype}. Leave out --dtype.")
        # Only a built-in family is opened unasked, so that a file cannot choose a download or a path to read.
        if not names_tokenizer and recorded.source not in FAMILIES:
            raise ValueError(f"{path} was encoded with {recorded.source}. Pass that as --encoding.")
        source = asked.source if names_tokenizer else recorded.source
        if source != recorded.source and not recorded.tokenizer_digest:
            note(f"The input was encoded with {recorded.source}; decoding it with {source}.")
        if source != recorded.source or asked.family or asked.pattern:
            return replace(recorded, source=source, family=asked.family, pattern=asked.pattern)
        return recorded

    def _markers_in(self, path: Path, recipe: Recipe, encoder: Encoder) -> Markers:
        markers = recorded_markers(recipe, encoder, self._read(path, recipe, lambda n_bytes: None))
        if self.eos_token is not None and encoder.text_of(markers.after[-1:]) != self.eos_token:
            raise ValueError(f"{path} records another token at its documents' ends. Leave out --eos-token.")
        return markers

    def _read(self, path: Path, recipe: Recipe, advance: Advance) -> Iterator[IdBlock]:
        if formats.format_to_read(path) is None:
            return printed.read_ids(path, self.text_encoding, advance)
        return formats.read_ids(path, recipe.dtype, advance)


def _runs_of_shards(files: Iterable[tuple[Path, Recipe]]) -> list[tuple[list[Path], Recipe]]:
    """Shards that follow each other are read as one file, since a document can go on in the next."""
    runs: list[tuple[list[Path], Recipe]] = []
    expected = None
    for path, recipe in files:
        if replace(recipe, tokens=None) != expected:
            runs.append(([], recipe))
        runs[-1][0].append(path)
        expected = None if recipe.shard is None else replace(recipe, tokens=None, shard=recipe.shard + 1)
    return runs


def _print(parts: Iterable[Decoded], *, as_json: bool) -> None:
    """A long document comes in several parts, so its JSON is written by hand around them."""
    opening, closing = ('{"text": "', '"}\n') if as_json else ("", "\n")
    to_json, is_terminal, is_open = json.JSONEncoder(ensure_ascii=False).encode, sys.stdout.isatty(), False
    for endings, beginning in parts:
        texts = [*endings, beginning]
        if as_json:
            texts = [to_json(text)[1:-1] for text in texts]
        if is_terminal:
            texts = [re.sub(r"[^\n\t]+", lambda run: printable(run[0]), text) for text in texts]
        *ended, begun = texts
        if ended:
            sys.stdout.write(("" if is_open else opening) + (closing + opening).join(ended) + closing)
            is_open = False
        if begun:
            sys.stdout.write(("" if is_open else opening) + begun)
            is_open = True
