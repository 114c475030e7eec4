"""`hf-tiktoken split`: files to chunks that fit a token budget."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from hf_tiktoken._support.files import folder_holding
from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note, printable, progress
from hf_tiktoken.corpus.reading import Format, find_files, name_of, read_text, unpacked_suffix

if TYPE_CHECKING:
    from hf_tiktoken.tools.splitting import Chunk, MarkdownChunk

SplitFile = Callable[[Path], Sequence["Chunk | MarkdownChunk"]]

_MARKDOWN_SUFFIXES = {".md", ".markdown", ".mdx", ".mdown", ".mkd", ".qmd", ".rmd"}
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t"}


class SplitCommand(NamedTuple):
    """Split files into chunks that each fit a token budget.

    Example: hf-tiktoken split book.txt --max-tokens 3000 --out chunks
    """

    paths: Annotated[
        Sequence[Path], Option("PATH", help="Text files, folders or globs, or - for standard input.")
    ]
    out: Annotated[
        Path | None, Option("--out", "-o", "DIR", help="Write the chunks as files in this folder.")
    ] = None
    jsonl: Annotated[bool, Option("--jsonl", "--json", help="Print the chunks as JSON Lines.")] = False
    max_tokens: Annotated[int, Option("--max-tokens", "N", help="The most tokens in a chunk.")] = 512
    overlap: Annotated[int, Option("--overlap", "N", help="Tokens to repeat from the chunk before.")] = 0
    format: Annotated[
        Literal["text", "markdown"] | None,
        Option("--format", help="Markdown keeps headings, code and tables together.", default="by suffix"),
    ] = None
    separators: Annotated[
        Sequence[str],
        Option(
            "--separator", "TEXT", help=r"Cut here by preference, best first. \n, \r and \t are understood."
        ),
    ] = ()
    special_tokens: Annotated[
        bool | None,
        Option(
            "--special-tokens",
            "--add-special-tokens",
            help="Whether to leave room for tokens that the model adds, such as BOS.",
            default="yes",
        ),
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run's chunks.")] = False
    encoding: shared.EncodingOption = None
    model: shared.ModelOption = None
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        from hf_tiktoken.tools.splitting import split_text

        if self.jsonl == (self.out is not None):
            raise ValueError(
                "Give either --out DIR, to write the chunks as files, or --jsonl, to print them."
            )
        if self.out and (folder := folder_holding(self.out, self.paths)):
            raise ValueError(
                f"{self.out} lies in the input folder {folder}, so a later run would read it. "
                "Write it elsewhere."
            )
        files = [
            file.path for file in find_files(self.paths, Format.WHOLE, note, text_encoding=self.text_encoding)
        ]
        encoder = shared.open_tokenizer(
            shared.tokenizer_source(self.encoding, self.model), self.family, self.pattern
        )
        separators = [_unescape(separator) for separator in self.separators]

        def split_file(file: Path) -> Sequence["Chunk | MarkdownChunk"]:
            text = read_text(file, self.text_encoding)
            try:
                return split_text(
                    encoder,
                    text,
                    self.max_tokens,
                    self.overlap,
                    separators=separators,
                    format=self.format
                    or ("markdown" if unpacked_suffix(file) in _MARKDOWN_SUFFIXES else "text"),
                    add_special_tokens=self.special_tokens is not False,
                )
            except ValueError as error:
                raise ValueError(f"{name_of(file)}: {error}") from None

        if self.out is None:
            _print_records(files, split_file)
        else:
            self._write_files(files, split_file, self.out)

    def _write_files(self, files: Sequence[Path], split_file: SplitFile, out: Path) -> None:
        """Nothing is written until every file has been read and split."""
        from hf_tiktoken.tools.splitting.folder import ChunkFolder, other_chunk_folders, write_chunks

        # A lone file is its own root, so its chunks go straight into `out`.
        root = os.path.commonpath(
            [os.path.abspath(path) for path in (*files, *filter(Path.is_dir, self.paths))]
        )
        inputs = {file.resolve() for file in files}
        folders, largest = [], 0
        with progress("Splitting", len(files) if len(files) > 1 else None) as advance:
            for file in files:
                suffix = (
                    file.suffix if file.suffix.lower() == unpacked_suffix(file) else Path(file.stem).suffix
                )
                folder = ChunkFolder(out / os.path.relpath(file, root), suffix or ".txt")
                folder.check(inputs, overwrite=self.overwrite)
                chunks = split_file(file)
                folder.plan([chunk.text for chunk in chunks])
                folders.append(folder)
                largest = max([largest, *(chunk.n_tokens for chunk in chunks)])
                advance(1)
            paths = [path for folder in folders for path in folder.texts]
            if not paths:
                empty = name_of(files[0]) if len(files) == 1 else "Each file"
                raise ValueError(f"{empty} is empty, so there is nothing to split.")
            write_chunks(out, folders)
        first, last = paths[0], paths[-1].relative_to(out)
        written = f"{len(paths):,} chunks: {first} to {last}" if paths[1:] else f"1 chunk: {first}"
        print(printable(f"Wrote {written}. The largest has {largest:,} tokens."))
        if lookalikes := [path for folder in folders for path in folder.lookalikes]:
            note(f"Kept {lookalikes[0]}: it is named like a chunk, but split has no record of writing it.")
        if self.overwrite and folders[0].path != out:
            for other in other_chunk_folders(out, folders):
                note(f"Kept {other}: it holds the chunks of a file that is not among these inputs.")


def _print_records(files: Sequence[Path], split_file: SplitFile) -> None:
    for file in files:
        for number, chunk in enumerate(split_file(file), 1):
            record = {"path": str(file), "number": number, **chunk._asdict(), "headings": chunk.headings}
            line = json.dumps(record, ensure_ascii=False)
            # JSON leaves some characters raw that a terminal would act on, or a reader take for a line end.
            print(line if printable(line) == line else json.dumps(record))


def _unescape(separator: str) -> str:
    for escape, character in _ESCAPES.items():
        separator = separator.replace(escape, character)
    return separator
