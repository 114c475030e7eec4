"""Options for commands that take several tokenizers, or a rank file that may need describing."""

from typing import Annotated

import typer

DEFAULT_TOKENIZERS = ("r50k_base", "cl100k_base", "o200k_base")

Tokenizers = Annotated[
    list[str] | None,
    typer.Option(
        "--encoding",
        "-e",
        metavar="SOURCE",
        help="A family or model name, rank file, SentencePiece model, folder or Hub id. Repeatable.",
        show_default=", ".join(DEFAULT_TOKENIZERS),
    ),
]
Family = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Give the rank file this family's pattern and special tokens."),
]
Pattern = Annotated[
    str | None, typer.Option(metavar="REGEX", help="The split pattern of a rank file of no known family.")
]
