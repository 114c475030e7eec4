"""`hf-tiktoken vocab`: train, extend or prune a vocabulary, and say what that did to held-out text."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from hf_tiktoken._support.files import folder_holding
from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note, printable
from hf_tiktoken.corpus.reading import STANDARD_INPUT, BadRecords, find_files, read_documents

if TYPE_CHECKING:
    from hf_tiktoken.engine import Encoder
    from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer

_PASSAGE_CHARACTERS = 10_000
_MAX_HELD_CHARACTERS = 2_000_000
_N_EXAMPLES = 8


class VocabCommand(NamedTuple):
    """Train a new vocabulary, or extend or prune an old one, and save it in a new folder.

    Example: hf-tiktoken vocab extend japanese.jsonl -e llama3 --tokens 3000 -o llama3-ja
    """

    action: Annotated[Literal["train", "extend", "prune"], Option("ACTION", help="train, extend or prune.")]
    output: Annotated[
        Path, Option("--output", "-o", "FOLDER", help="Where to save. It must be new or empty. Required.")
    ]
    paths: Annotated[
        Sequence[Path], Option("PATH", help="Files, folders or globs.", default="standard input")
    ] = (STANDARD_INPUT,)
    encoding: Annotated[
        str | None,
        Option(
            *("--encoding", "-e", "--like", "SOURCE"),
            help="The tokenizer to extend or prune, or whose pattern and special tokens a trained one gets.",
            default="cl100k_base to train",
        ),
    ] = None
    model: shared.ModelOption = None
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    vocab_size: Annotated[
        int | None,
        Option(
            *("--vocab-size", "N"),
            help="The size of the result, special tokens included.",
            default="32768 to train; what the text needs to prune",
            least=1,
        ),
    ] = None
    tokens: Annotated[
        int | None, Option("--tokens", "N", help="How many tokens to extend by.", default="3000", least=1)
    ] = None
    hold_out: Annotated[
        int,
        Option(
            *("--hold-out", "PERCENT"),
            help="The share of the text, up to 2 million characters, that is only measured. 0 uses it all.",
            least=0,
            most=50,
        ),
    ] = 5
    portable: Annotated[
        bool, Option("--portable", help="For publishing: a standard folder, which every library reads.")
    ] = False
    format: shared.FormatOption = None
    column: shared.ColumnOption = None
    skip_bad: shared.SkipBadOption = False
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        self._check_options()
        self._check_output()
        documents = self._documents()
        is_named = self.encoding is not None or self.model is not None
        source = shared.tokenizer_source(self.encoding, self.model) if is_named else "cl100k_base"
        old = shared.open_tokenizer(source, self.family, self.pattern)

        from hf_tiktoken.engine import open_encoder
        from hf_tiktoken.vocabularies.texts import passages

        held_out = _HeldOut(self.hold_out)
        texts = chain.from_iterable(passages(text, old, _PASSAGE_CHARACTERS) for text in documents)
        tokenizer = self._changed(old, held_out.others(texts))
        self._check_output()  # the work may have taken hours
        tokenizer.save_pretrained(self.output, portable=self.portable or None)
        print(printable(f"Saved {len(tokenizer):,} tokens to {self.output}; {source} has {old.n_ids:,}."))
        if held_out.texts:
            _print_changes(held_out.texts, old, open_encoder(tokenizer))
        elif self.hold_out:
            note("There was too little text to hold any out, so all of it was used.")

    def _check_options(self) -> None:
        if self.action != "train" and self.encoding is None and self.model is None:
            raise ValueError(f"Name the tokenizer to {self.action} with --encoding or --model.")
        if self.action == "extend" and self.vocab_size:
            raise ValueError("extend takes the number of tokens to add, as --tokens, and no --vocab-size.")
        if self.action != "extend" and self.tokens:
            raise ValueError(f"{self.action} takes the size of the result, as --vocab-size, and no --tokens.")

    def _check_output(self) -> None:
        if os.path.lexists(self.output) and (not self.output.is_dir() or any(self.output.iterdir())):
            raise FileExistsError(f"{self.output} already holds something. Name a new or empty folder.")
        if folder := folder_holding(self.output, self.paths):
            raise ValueError(
                f"{self.output} lies in the input folder {folder}, so a later run would read it. Save "
                "it elsewhere."
            )
        existing = next(filter(Path.exists, [self.output, *self.output.absolute().parents]))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise PermissionError(f"{existing} is not a folder that can be written to. Name another.")

    def _documents(self) -> Iterator[str]:
        """The files are found at once, and read as the result is."""
        files = find_files(self.paths, self.format, note, text_encoding=self.text_encoding)

        def read() -> Iterator[str]:
            bad, n_documents = BadRecords(skip=self.skip_bad, note=note), 0
            for file in files:
                for batch in read_documents(file, self.column, self.text_encoding, bad=bad):
                    n_documents += len(batch)
                    yield from filter(None, batch if isinstance(batch, list) else batch.to_pylist())
            bad.finish(n_documents)

        return read()

    def _changed(self, old: "Encoder", texts: Iterable[str]) -> "TiktokenTokenizer":
        from hf_tiktoken.vocabularies import extend_vocabulary, prune_vocabulary, train_vocabulary

        if self.action == "train":
            return train_vocabulary(texts, self.vocab_size or 32768, old)
        if self.action == "extend":
            return extend_vocabulary(old, texts, self.tokens or 3000)
        return prune_vocabulary(old, texts, self.vocab_size)


class _HeldOut:
    """Takes texts at even steps from a stream of unknown length."""

    def __init__(self, percent: int) -> None:
        self.texts: list[str] = []
        self._percent = percent

    def others(self, texts: Iterable[str]) -> Iterator[str]:
        """Once too much is held, every other text is given back and the steps double."""
        step, due, size = 100, 0, 0
        for text in texts:
            due += self._percent
            if due < step:
                yield text
                continue
            self.texts.append(text)
            due, size = due - step, size + len(text)
            if size > _MAX_HELD_CHARACTERS:
                yield from self.texts[::2]
                self.texts, step = self.texts[1::2], 2 * step
                size = sum(map(len, self.texts))


def _print_changes(texts: list[str], old: "Encoder", new: "Encoder") -> None:
    """The counts, and the commonest tokens of the texts that only one of the vocabularies has."""
    from hf_tiktoken.vocabularies import id_map

    before, after = (Counter(encoder.encode(texts).ids.tolist()) for encoder in (old, new))
    change = after.total() / max(before.total(), 1) - 1
    print(f"Held-out text: {before.total():,} tokens before, {after.total():,} after ({change:+.1%}).")
    new_ids = id_map(old, new)
    for heading, encoder, uses, shared_ids in (
        ("Gained", new, after, set(new_ids.values())),
        ("Lost", old, before, set(new_ids)),
    ):
        if ids := [id_ for id_, _ in uses.most_common() if id_ not in shared_ids][:_N_EXAMPLES]:
            shown = (printable(token.decode(errors="backslashreplace")) for token in encoder.token_bytes(ids))
            print(f"{heading}:", *(f'"{text}"' for text in shown))
