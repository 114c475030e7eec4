"""`hf-tiktoken show`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note
from hf_tiktoken.corpus.reading import STANDARD_INPUT, FileRecord, find_files, name_of

if TYPE_CHECKING:
    from hf_tiktoken.tools.view import TokenView
    from hf_tiktoken.tools.view.model import Detail


class ShowCommand(NamedTuple):
    """Show the tokens of a text in colour. Also takes any Hugging Face tokenizer or SentencePiece model.

    Example: hf-tiktoken show "Good morning! 今日は元気？" --encoding cl100k_base --ids
    """

    text: shared.TextArgument = None
    file: shared.FileOption = None
    encoding: shared.EncodingOption = None
    model: shared.ModelOption = None
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    ids: Annotated[bool, Option("--ids", help="List each token's id.")] = False
    offsets: Annotated[bool, Option("--offsets", help="List each token's place in the text.")] = False
    word_ids: Annotated[bool, Option("--word-ids", help="List each token's word.")] = False
    spans: Annotated[
        Sequence[str], Option("--span", "START:END:LABEL", help="Mark an entity, in characters.")
    ] = ()
    chat: Annotated[
        bool, Option("--chat", help="TEXT or --file names a file of chats: mark the tokens that are learned.")
    ] = False
    row: Annotated[
        int | None, Option("--row", "N", help="With --chat, show the Nth chat.", default="1", least=1)
    ] = None
    column: Annotated[
        str | None, Option("--column", "NAME", help="With --chat, the field that holds the messages.")
    ] = None
    train_on: shared.TrainOnOption = None
    template_options: shared.TemplateOptionsOption = None
    html: Annotated[bool, Option("--html", help="Print a self-contained HTML page.")] = False
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        from rich.console import Console

        source = shared.tokenizer_source(self.encoding, self.model)
        tokens = self._view_of_chat(source) if self.chat else self._view_of_text(source)
        if self.html:
            print(tokens.to_html(), end="")
        else:
            Console().print(tokens, soft_wrap=True)

    def _view_of_text(self, source: str) -> "TokenView":
        from hf_tiktoken.tools import view

        if self.row or self.column or self.train_on or self.template_options:
            raise ValueError("--row, --column, --train-on and --chat-template-kwargs need --chat.")
        return view.show(
            shared.opener([source], self.family, self.pattern)(source),
            shared.given_text(self.text, self.file, self.text_encoding),
            spans=[_span(span) for span in self.spans],
            ids=self.ids,
            offsets=self.offsets,
            word_ids=self.word_ids,
            name=source if self.model is None else f"{self.model} ({source})",
        )

    def _view_of_chat(self, source: str) -> "TokenView":
        from hf_tiktoken.corpus.chats.layouts import read_chat
        from hf_tiktoken.tools.view.chats import show_chat

        if self.spans or self.word_ids:
            raise ValueError("--span and --word-ids do not go with --chat.")
        record, encoder = self._chat_record(), shared.open_tokenizer(source, self.family, self.pattern)
        labeller = shared.chat_labeller(encoder, self.train_on, self.template_options)
        try:
            rendered = labeller.render(read_chat(record.value, self.column))
        except ValueError as error:
            raise ValueError(f"{record.place}: {error}.") from None
        asked: dict[Detail, bool] = {"id": self.ids, "offsets": self.offsets}
        return show_chat(labeller, rendered, source, tuple(filter(asked.get, asked)))

    def _chat_record(self) -> FileRecord:
        from hf_tiktoken.corpus.chats.records import chat_records

        if self.text is not None and self.file is not None:
            raise ValueError("Name the file of chats only once, with or without --file.")
        path = self.file or (STANDARD_INPUT if self.text is None else Path(self.text))
        files = find_files([path], None, note, text_encoding=self.text_encoding)
        n_chats = 0
        readers = (chat_records(file, self.text_encoding, column=self.column) for file in files)
        for record in (record for reader in readers for record in reader):
            if (n_chats := n_chats + 1) == (self.row or 1):
                return record
        raise ValueError(f"There is no chat {self.row or 1} in {name_of(path)}, which holds {n_chats:,}.")


def _span(written: str) -> tuple[int, int, str]:
    try:
        start, end, label = written.split(":", 2)
        return int(start), int(end), label
    except ValueError:
        raise ValueError(f"--span {written} is not START:END:LABEL, such as 0:4:PER.") from None
