"""`hf-tiktoken encode`: documents to token ids."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from hf_tiktoken._support.files import folder_holding
from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note, progress
from hf_tiktoken.corpus.columns import prefer_system_allocator
from hf_tiktoken.corpus.reading import STANDARD_INPUT, CorpusFile, find_files, name_of, size_of
from hf_tiktoken.corpus.rows import percentiles

if TYPE_CHECKING:
    from hf_tiktoken.corpus.chats.job import ChatJob
    from hf_tiktoken.corpus.encoding import EncodingJob
    from hf_tiktoken.corpus.token_files.output import TokenOutput
    from hf_tiktoken.corpus.token_files.resuming import WrittenTotals

_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


class EncodeCommand(NamedTuple):
    """Turn documents into token ids: a printed line for each, or a token file for training.

    Example: hf-tiktoken encode corpus/ --model gpt-4o --shard-size 100M -o tokens.bin
    """

    paths: Annotated[
        Sequence[Path], Option("PATH", help="Files, folders or globs.", default="standard input")
    ] = (STANDARD_INPUT,)
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", "FILE", help="Write a .parquet file, a flat .bin, or Megatron's .idx and .bin."
        ),
    ] = None
    encoding: shared.EncodingOption = None
    model: shared.ModelOption = None
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    format: shared.FormatOption = None
    column: shared.ColumnOption = None
    skip_bad: shared.SkipBadOption = False
    match_special: Annotated[
        bool,
        Option("--match-special", help="Give special tokens in the text their ids, as rendered chats need."),
    ] = False
    eos: Annotated[
        bool, Option("--eos", help="End each document with EOS, and start it with BOS if the model does.")
    ] = False
    eos_token: Annotated[
        str | None,
        Option("--eos-token", "TOKEN", help="End documents with this special token instead. Implies --eos."),
    ] = None
    block_size: Annotated[
        int | None,
        Option("--block-size", "N", help="Pack documents into rows of N tokens. Implies --eos.", least=1),
    ] = None
    position_ids: Annotated[
        bool, Option("--position-ids", help="Add positions that restart at each document, to Parquet.")
    ] = False
    offsets: Annotated[bool, Option("--offsets", help="Add character offsets, to Parquet.")] = False
    chat: Annotated[
        bool, Option("--chat", help="The records are chats: render them, and add labels for fine-tuning.")
    ] = False
    train_on: shared.TrainOnOption = None
    template_options: shared.TemplateOptionsOption = None
    max_length: Annotated[
        int | None, Option("--max-length", "N", help="With --chat, the most tokens in a row.", least=1)
    ] = None
    too_long: Annotated[
        Literal["raise", "drop", "truncate"] | None,
        Option("--too-long", help="What to do with a chat over --max-length.", default="raise"),
    ] = None
    pack: Annotated[bool, Option("--pack", help="Fill rows of --max-length with whole chats.")] = False
    shard_size: Annotated[
        str | None,
        Option(
            "--shard-size",
            "TOKENS",
            help="Write numbered files of this many tokens, such as 100M. Run again to resume.",
        ),
    ] = None
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the output even if encode did not write it.")
    ] = False
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        prefer_system_allocator()
        written_format = _format_of_output(self.output)
        self._refuse_idle_options(written_format)
        target = self._target(self.output) if self.output else None
        files = find_files(self.paths, self.format, note, text_encoding=self.text_encoding)
        size = sum(size_of(file.path) for file in files)
        if self.block_size or written_format in ("flat", "megatron"):
            _refuse_unconfirmed_lines(files)
        if target:
            target.check(file.path for file in files)

        source = shared.tokenizer_source(self.encoding, self.model)
        is_packed = self.block_size is not None or written_format == "flat"
        # Nothing but EOS shows where packed documents end.
        chats = self._chat_job(files, source) if self.chat else None
        job = chats or self._job(files, source, eos=self.eos or self.eos_token is not None or is_packed)
        with progress("Encoding", size) as advance:
            if target is None or written_format is None:
                from hf_tiktoken.corpus.printed import as_lines

                sys.stdout.buffer.writelines(map(as_lines, job.rows(advance)))
                return
            from hf_tiktoken.corpus.token_files.recipe import Recipe, with_tokenizer

            encoder, markers = job.encode.encoder, job.encode.markers
            recipe = Recipe(
                source, bool(markers.after), is_packed, self.family, self.pattern, format=written_format
            )
            totals = target.write(job, with_tokenizer(recipe, encoder, markers), advance, note)
        for line in _chat_summary(chats, target, totals) if chats else ():
            note(line)
        if not chats:
            note(f"Encoded {_counted(job.n_documents, 'document')}.")
        note(_summary(target, totals, self.block_size))

    def _refuse_idle_options(self, written_format: str | None) -> None:
        is_parquet, has_rows = written_format == "parquet", written_format in (None, "parquet")
        for_chats = {
            "--train-on": self.train_on,
            "--chat-template-kwargs": self.template_options,
            "--max-length": self.max_length,
            "--too-long": self.too_long,
            "--pack": self.pack,
        }
        for_text = {
            "--match-special": self.match_special,
            "--eos": self.eos,
            "--eos-token": self.eos_token,
            "--block-size": self.block_size,
            "--position-ids": self.position_ids,
            "--offsets": self.offsets,
        }
        not_chats = "plain documents. With --chat the template ends each turn, and --pack fills rows"
        for name, is_given, applies, needs in (
            ("--chat", self.chat, is_parquet, "--output with a .parquet file, which can hold labels"),
            *((name, is_given, self.chat, "--chat") for name, is_given in for_chats.items()),
            *((name, is_given, not self.chat, not_chats) for name, is_given in for_text.items()),
            ("--pack", self.pack, self.max_length, "--max-length"),
            ("--too-long", self.too_long, self.max_length, "--max-length"),
            ("--offsets", self.offsets, is_parquet, "--output with a .parquet file"),
            ("--offsets", self.offsets, not self.block_size, "documents, so it cannot go with --block-size"),
            ("--position-ids", self.position_ids, is_parquet, "--output with a .parquet file"),
            ("--block-size", self.block_size, has_rows, "rows, which a .bin does not have"),
            ("--shard-size", self.shard_size is not None, self.output, "--output"),
            ("--overwrite", self.overwrite, self.output, "--output"),
        ):
            if is_given and not applies:
                raise ValueError(f"{name} needs {needs}.")

    def _target(self, output: Path) -> "TokenOutput":
        from hf_tiktoken.corpus.token_files.output import TokenOutput

        if folder := folder_holding(output.parent, self.paths):
            raise ValueError(
                f"{output} lies in the input folder {folder}, so a later run would read it. Write it "
                "elsewhere."
            )
        shard_size = None if self.shard_size is None else _parse_tokens(self.shard_size)
        return TokenOutput(output, shard_size, overwrite=self.overwrite)

    def _job(self, files: list[CorpusFile], source: str, *, eos: bool) -> "EncodingJob":
        from hf_tiktoken.corpus.encoding import DocumentEncoder, EncodingJob, document_markers

        encoder = shared.open_tokenizer(source, self.family, self.pattern)
        markers = document_markers(encoder, eos=eos, eos_token=self.eos_token, add_special_tokens=eos)
        encode = DocumentEncoder(encoder, markers, self.match_special, self.offsets, self.position_ids)
        return EncodingJob(
            files, encode, self.column, self.text_encoding, self.block_size, self.skip_bad, note
        )

    def _chat_job(self, files: list[CorpusFile], source: str) -> "ChatJob":
        from hf_tiktoken.corpus.chats.job import ChatJob
        from hf_tiktoken.corpus.chats.lengths import LengthRule
        from hf_tiktoken.corpus.encoding import DocumentEncoder
        from hf_tiktoken.engine import Markers

        encoder = shared.open_tokenizer(source, self.family, self.pattern)
        return ChatJob(
            files,
            DocumentEncoder(encoder, Markers([], [])),
            self.column,
            self.text_encoding,
            skip_bad=self.skip_bad,
            note=note,
            labeller=shared.chat_labeller(encoder, self.train_on, self.template_options),
            rule=LengthRule(self.max_length, self.too_long or "raise", self.pack),
        )


def _format_of_output(output: Path | None) -> str | None:
    if output is None:
        return None
    from hf_tiktoken.corpus.token_files.formats import format_to_write

    if (found := format_to_write(output)) is None:
        raise ValueError(
            f"--output must name a .parquet, .bin or .idx file, not {output}. For text, redirect with >."
        )
    return found


def _refuse_unconfirmed_lines(files: Sequence[CorpusFile]) -> None:
    """Nobody reads a file of training ids, so EOS at every line end of a book would go unnoticed."""
    for file in files:
        if file.is_lines_by_default:
            raise ValueError(
                f"Say what a document is in {name_of(file.path)}: give --format text if each line is one, or "
                "--format whole if all of it is one."
            )


def _parse_tokens(written: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?)([kmbg]?)", written.lower().replace("_", ""))
    if match is None or (n_tokens := round(float(match[1]) * _MULTIPLES[match[2]])) < 1:
        raise ValueError(f"--shard-size is a number of tokens, such as 500000, 100M or 1B, not {written}.")
    return n_tokens


def _summary(target: "TokenOutput", totals: "WrittenTotals", block_size: int | None) -> str:
    is_flat = target.path.suffix.lower() == ".bin"
    rows = "" if is_flat else f" in {_counted(totals.rows, 'row')}"
    where = str(target.shard(0) if target.shard_size else target.path)
    if totals.shards > 1:
        where = f"{totals.shards:,} shards, {where} to {target.shard(totals.shards - 1).name}"
    left_over = totals.tokens % block_size if block_size else 0
    last_row = f"; the last row has {left_over:,}" if left_over else ""
    return f"Wrote {_counted(totals.tokens, 'token')}{rows} to {where}{last_row}."


def _chat_summary(job: "ChatJob", target: "TokenOutput", totals: "WrittenTotals") -> list[str]:
    from hf_tiktoken.corpus.chats.job import written_chats

    paths = map(target.shard, range(totals.shards)) if target.shard_size else [target.path]
    lengths, n_learned = written_chats(paths)
    spread = percentiles(list(lengths), list(lengths.values()))
    lines = [
        f"Encoded {_counted(lengths.total(), 'chat')} in {_counted(totals.tokens, 'token')}, of which "
        f"{n_learned:,} ({n_learned / totals.tokens:.1%}) are learned.",
        "Tokens a chat: " + ", ".join(f"{name} {n:,}" for name, n in spread.items()),
        " ".join(job.losses.sentences()) or "No chat was dropped or truncated.",
    ]
    if job.rule.pack and job.rule.max_length:
        lines.append(f"The rows are {totals.tokens / totals.rows / job.rule.max_length:.1%} full.")
    return lines


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
