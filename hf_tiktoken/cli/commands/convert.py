"""`hf-tiktoken convert`"""

from pathlib import Path
from typing import Annotated, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.commands.verify import SpecialTokensOption, print_verdict, resolve_source
from hf_tiktoken.cli.output import progress
from hf_tiktoken.corpus.reading import read_text, unpacked_suffix

_ROLE = "The special token that has this role."


class ConvertCommand(NamedTuple):
    """Save a tiktoken vocabulary as a Hugging Face tokenizer, after checking it against tiktoken.

    Example: hf-tiktoken convert cl100k_base my-tokenizer
    """

    source: Annotated[str, Option("SOURCE", help="A family or model name, rank file, folder or Hub id.")]
    folder: Annotated[Path, Option("FOLDER", help="Where to save. A tokenizer already there is replaced.")]
    portable: Annotated[
        bool, Option("--portable", help="For publishing: a standard folder, which every library reads.")
    ] = False
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    special_tokens: SpecialTokensOption = ()
    chat_template: Annotated[
        Path | None,
        Option("--chat-template", "FILE", help="A Jinja chat template to save with the tokenizer."),
    ] = None
    bos_token: Annotated[str | None, Option("--bos-token", "TOKEN", help=_ROLE)] = None
    eos_token: Annotated[str | None, Option("--eos-token", "TOKEN", help=_ROLE)] = None
    pad_token: Annotated[str | None, Option("--pad-token", "TOKEN", help=_ROLE)] = None
    unk_token: Annotated[str | None, Option("--unk-token", "TOKEN", help=_ROLE)] = None
    add_bos: Annotated[
        bool | None, Option("--add-bos", help="Put BOS before each text.", default="as the source does")
    ] = None
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> int:
        chosen = {
            "bos_token": self.bos_token,
            "eos_token": self.eos_token,
            "pad_token": self.pad_token,
            "unk_token": self.unk_token,
            "add_bos_token": self.add_bos,
            "chat_template": self.chat_template and _read_template(self.chat_template, self.text_encoding),
        }
        spec = resolve_source(self.source, self.family, self.pattern, self.special_tokens)
        with progress("Converting and checking"):
            from hf_tiktoken.tools import verifying

            settings = {name: value for name, value in chosen.items() if value is not None}
            verdict = verifying.convert(spec, self.folder, portable=self.portable or None, **settings)
        return print_verdict(verdict, passed=f"Saved to {self.folder}", failed="Nothing was saved.")


def _read_template(path: Path, text_encoding: str) -> str:
    if unpacked_suffix(path) == ".json":
        raise ValueError(
            f"{path} is JSON. Save the text of its chat_template in a .jinja file, and give that."
        )
    template = read_text(path, text_encoding).replace("\r\n", "\n")
    if not template.strip():
        raise ValueError(f"{path} is empty. Give a file that holds a Jinja chat template.")
    return template
