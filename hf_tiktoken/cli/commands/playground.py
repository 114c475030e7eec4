"""`hf-tiktoken playground`"""

from typing import Annotated, NamedTuple

from hf_tiktoken.cli import shared_options as shared
from hf_tiktoken.cli.arguments import Option


class PlaygroundCommand(NamedTuple):
    """Serve a page on this machine that shows tokens as you type. Needs the ui extra.

    Example: hf-tiktoken playground -e cl100k_base -e o200k_base
    """

    tokenizers: shared.TokenizersOption = ()
    family: shared.FamilyOption = None
    pattern: shared.PatternOption = None
    port: Annotated[
        int | None,
        Option("--port", "N", help="The port.", least=1, most=65535, default="first free from 7860"),
    ] = None

    def run(self) -> None:
        from hf_tiktoken.cli.playground import launch

        sources = list(dict.fromkeys(self.tokenizers or shared.DEFAULT_TOKENIZERS))
        app = launch(sources, port=self.port, open_source=shared.opener(sources, self.family, self.pattern))
        print(f"Open {app.local_url} in a browser. Ctrl-C stops the server.", flush=True)
        app.block_thread()
