"""`hf-tiktoken compare`"""

import json
from typing import Annotated, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option
from hf_tiktoken.cli.output import progress


class CompareCommand(NamedTuple):
    """Compare tokenizers on one text: counts, and for a short text the tokens side by side.

    Example: hf-tiktoken compare "今日は元気？" -e cl100k_base -e o200k_base -e FacebookAI/xlm-roberta-base
    """

    text: shared.TextArgument = None
    file: shared.FileOption = None
    tokenizers: shared.TokenizersOption = shared.DEFAULT_TOKENIZERS
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False
    text_encoding: shared.TextEncodingOption = shared.DEFAULT_TEXT_ENCODING

    def run(self) -> None:
        from hf_tiktoken.tools import comparing

        open_source = shared.opener(self.tokenizers, self.family, self.pattern)
        text = shared.given_text(self.text, self.file, self.text_encoding)
        with progress("Comparing"):
            comparison = comparing.compare({source: open_source(source) for source in self.tokenizers}, text)
        print(
            json.dumps([row._asdict() for row in comparison.rows], indent=2) if self.as_json else comparison
        )
