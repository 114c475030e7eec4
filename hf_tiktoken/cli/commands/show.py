"""`hf-tiktoken show`"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option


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
    html: Annotated[bool, Option("--html", help="Print a self-contained HTML page.")] = False
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        from rich.console import Console

        from hf_tiktoken.tools import view

        source = shared.tokenizer_source(self.encoding, self.model)
        tokens = view.show(
            shared.opener([source], self.family, self.pattern)(source),
            shared.given_text(self.text, self.file, self.text_encoding),
            spans=[_span(span) for span in self.spans],
            ids=self.ids,
            offsets=self.offsets,
            word_ids=self.word_ids,
            name=source if self.model is None else f"{self.model} ({source})",
        )
        if self.html:
            print(tokens.to_html(), end="")
        else:
            Console().print(tokens, soft_wrap=True)


def _span(written: str) -> tuple[int, int, str]:
    try:
        start, end, label = written.split(":", 2)
        return int(start), int(end), label
    except ValueError:
        raise ValueError(f"--span {written} is not START:END:LABEL, such as 0:4:PER.") from None
