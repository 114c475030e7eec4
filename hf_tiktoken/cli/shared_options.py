"""The options that several commands have, each beside the code that gives it its meaning."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import note
from hf_tiktoken.corpus.reading import STANDARD_INPUT, Format, read_text

if TYPE_CHECKING:
    from hf_tiktoken.corpus.chats.labelling import ChatLabeller, TrainOn
    from hf_tiktoken.engine import Encoder
    from hf_tiktoken.tools.foreign import AnyEncoder
    from hf_tiktoken.vocab import Spec

DEFAULT_ENCODING = "o200k_base"
DEFAULT_TOKENIZERS = ("r50k_base", "cl100k_base", "o200k_base")
DEFAULT_TEXT_ENCODING = "utf-8"
_ESTIMATE = "The result is an estimate."


def _family_names() -> Iterable[str]:
    from hf_tiktoken.vocab import FAMILIES

    return FAMILIES


# Choosing a tokenizer

EncodingOption = Annotated[
    str | None,
    Option(
        "--encoding",
        "-e",
        "SOURCE",
        help="The tokenizer: an encoding or family name, a rank file, a folder or a Hub id.",
        default=DEFAULT_ENCODING,
        suggest=_family_names,
    ),
]
ModelOption = Annotated[
    str | None, Option("--model", "-m", "NAME", help="Use this OpenAI model's tokenizer, such as gpt-4o.")
]
TokenizersOption = Annotated[
    Sequence[str],
    Option(
        "--encoding",
        "-e",
        "SOURCE",
        help="A family or model name, rank file, SentencePiece model, folder or Hub id.",
        default=", ".join(DEFAULT_TOKENIZERS),
        suggest=_family_names,
    ),
]
FamilyOption = Annotated[
    str | None,
    Option(
        "--family",
        "NAME",
        help="Give the rank file this family's pattern and special tokens.",
        suggest=_family_names,
    ),
]
PatternOption = Annotated[
    str | None, Option("--pattern", "REGEX", help="The split pattern of a rank file of no known family.")
]


def tokenizer_source(encoding: str | None, model: str | None) -> str:
    """The `load` source that `--encoding` or `--model` chose. Says so if a model's encoding is assumed."""
    if model is None:
        return DEFAULT_ENCODING if encoding is None else encoding
    if encoding is not None:
        raise ValueError("--encoding and --model both choose the tokenizer. Give only one of them.")
    from hf_tiktoken.vocab.models import model_named

    found = model_named(model)
    if not found.published:
        note(f"{found.assumption}. {_ESTIMATE}")
    return found.encoding


def open_tokenizer(source: str, family: str | None = None, pattern: str | None = None) -> "Encoder":
    """Open a tokenizer for a command, and tell the user if its family or vocabulary had to be assumed."""
    from hf_tiktoken.engine import open_encoder

    encoder = open_encoder(source, family=family, pattern=pattern)
    note_assumption(encoder.spec)
    return encoder


def opener(sources: Sequence[str], family: str | None, pattern: str | None) -> "Callable[[str], AnyEncoder]":
    """Like `open_tokenizer`, for commands that take several tokenizers, SentencePiece models among them.

    --family and --pattern apply only to the rank files, so that one can be set beside named encodings.
    """
    from hf_tiktoken import vocab
    from hf_tiktoken.engine import Encoder
    from hf_tiktoken.tools.foreign import open_source

    is_described = family is not None or pattern is not None
    rank_files = {source for source in sources if is_described and vocab.holds_ranks(source)}
    if is_described and not rank_files:
        raise ValueError("--family and --pattern describe a rank file. Name one with --encoding.")

    def open_one(source: str) -> "AnyEncoder":
        encoder = open_source(source, family, pattern) if source in rank_files else open_source(source)
        if isinstance(encoder, Encoder):
            note_assumption(encoder.spec)
        return encoder

    return open_one


def note_assumption(spec: "Spec") -> None:
    """Tell the user if a rank file's family or a model's vocabulary had to be assumed."""
    if spec.assumption:
        note(f"{spec.assumption}. {_ESTIMATE}" if spec.ranks_assumed else f"{spec.assumption}.")


# Giving the input

FormatOption = Annotated[
    Format | None,
    Option(
        "--format",
        help="A document is a line (text), a file (whole) or a record (the others).",
        default="from the file's name",
    ),
]
ColumnOption = Annotated[
    str | None, Option("--column", "NAME", help="The field or column that holds a document.", default="text")
]
TextEncodingOption = Annotated[
    str, Option("--text-encoding", "CODEC", help="How the input is saved, such as utf-16, gb18030 or cp932.")
]
SkipBadOption = Annotated[
    bool, Option("--skip-bad", help="Leave out bad records, and name each one, instead of stopping.")
]
TextArgument = Annotated[
    str | None, Option("TEXT", help="The text itself. Without it or --file, standard input is read.")
]
FileOption = Annotated[Path | None, Option("--file", "-f", "FILE", help="Read the text from this file.")]


def given_text(text: str | None, file: Path | None, text_encoding: str) -> str:
    """The text argument if there is one, else the content of `file`, else standard input."""
    if text is None:
        return read_text(file or STANDARD_INPUT, text_encoding)
    if file is not None:
        raise ValueError("Give either a text or --file, not both.")
    if os.path.isfile(text):
        note(f'Taking "{text}" as the text itself. To read the file of that name, use --file.')
    return text


# Labelling chats

TrainOnOption = Annotated[
    Literal["assistant", "last", "all"] | None,
    Option(
        "--train-on", help="With --chat, learn every reply, the last, or all tokens.", default="assistant"
    ),
]
TemplateOptionsOption = Annotated[
    str | None,
    Option(
        "--chat-template-kwargs",
        "JSON",
        help='With --chat, variables for the template, such as {"enable_thinking": false}.',
    ),
]


def chat_labeller(encoder: "Encoder", train_on: "TrainOn | None", options: str | None) -> "ChatLabeller":
    from hf_tiktoken.corpus.chats.labelling import ChatLabeller
    from hf_tiktoken.corpus.chats.layouts import checked_options
    from hf_tiktoken.corpus.chats.sources import template_sources

    try:
        variables = checked_options(options or {})
    except ValueError as error:
        raise ValueError(f"--chat-template-kwargs: {error}.") from None
    return ChatLabeller(
        encoder, template_sources(None, encoder.spec), train_on or "assistant", variables, note
    )
