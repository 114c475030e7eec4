"""A page on this machine for trying tokenizers on text as it is typed. Start with `launch`.

`picker` opens the tokenizers that are picked, `results` draws what they make of the text, and `browser`
holds the little that has to run in the browser.
"""

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hf_tiktoken._support.extras import require
from hf_tiktoken.cli.playground import browser, results
from hf_tiktoken.cli.playground.picker import Picker
from hf_tiktoken.tools.foreign import AnyEncoder, open_any

if TYPE_CHECKING:
    from gradio import Blocks

EXAMPLE = "Good morning! 今日は元気に過ごせていますか？"
_SECONDS_BETWEEN_POLLS = 0.3


def launch(
    sources: Sequence[str], *, port: int | None = None, open_source: Callable[[str], AnyEncoder] = open_any
) -> "Blocks":
    """Serve the page on the loopback address, with `sources` picked, and return the running Gradio app.

    The page offers only these sources, the families and OpenAI's models, so a visitor cannot make it open
    other paths. `open_source` turns each of those names into a tokenizer.
    """
    gradio = require("gradio", "ui")
    picker = Picker(sources, open_source)
    picker.picks(sources, wait_seconds=0)

    def draw(text: str, names: list[str], price: str | None, stamp: str) -> tuple[str, object]:
        picks = picker.picks(names)
        # The timer asks again for as long as a tokenizer is loading.
        timer = gradio.Timer(active=any(pick.outcome is None for pick in picks))
        return results.draw(picks, text, price or "", stamp), timer

    with gradio.Blocks(title="hf_tiktoken playground", analytics_enabled=False) as app:
        text = gradio.Textbox(EXAMPLE, label="Text", lines=3, max_lines=5, autofocus=True, elem_id="text")
        with gradio.Row():
            picked = gradio.Dropdown(
                [(picker.label(name), name) for name in picker.listed],
                value=list(sources),
                multiselect=True,
                allow_custom_value=True,
                label="Tokenizers",
                scale=4,
                min_width=320,
            )
            price = gradio.Textbox(
                "",
                label="Price of a million tokens",
                placeholder="2.50",
                max_lines=1,
                elem_id="price",
                min_width=200,
            )
        fields = [text, picked, price]
        stamp, timer = gradio.Textbox(visible=False), gradio.Timer(_SECONDS_BETWEEN_POLLS, active=False)
        # A server that offers other tokenizers must not be given the picks of this one.
        key = json.dumps(f"hf_tiktoken {list(sources)}")
        restored = app.load(None, fields, fields, js=browser.RESTORE.replace("KEY", key))
        redraw = {
            "fn": draw,
            "inputs": [*fields, stamp],
            "outputs": [gradio.HTML(html_template="<div></div>", js_on_load=browser.SHOW_RESULTS), timer],
            "js": browser.WITH_STAMP,
            "show_progress": "hidden",
        }
        restored.then(**redraw)
        changes = [text.change, picked.change, price.change, timer.tick]
        gradio.on(changes, trigger_mode="always_last", **redraw)
        picked.change(None, picked, picked, js=browser.COMPLETE.replace("LISTED", json.dumps(picker.listed)))
    try:
        # Each of these would otherwise follow a GRADIO_* variable, or fetch fonts from Google.
        app.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            ssr_mode=False,
            mcp_server=False,
            run_history=False,
            theme=gradio.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            head=f"<style>{browser.STYLE}</style>",
            js=browser.ON_LOAD.replace("KEY", key),
            footer_links=[],
            prevent_thread_lock=True,
            quiet=True,
        )
    except OSError as error:
        raise OSError(
            f"Could not serve on port {port or '7860 or those after it'}. Choose a free one."
        ) from error
    return app
