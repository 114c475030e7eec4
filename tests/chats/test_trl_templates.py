"""Every template that TRL ships unedited, against transformers' rendering and TRL's edited copies."""

import functools
import importlib.util
import re
from contextlib import suppress
from pathlib import Path

import pytest
from transformers.utils.chat_template_utils import render_jinja_template

from hf_tiktoken.corpus.chats.labelling import ChatLabeller
from hf_tiktoken.corpus.chats.layouts import read_chat
from hf_tiktoken.engine import open_encoder
from tests.chats.samples import WEATHER, call, reply, result, system, tool, user

TRL = importlib.util.find_spec("trl") or pytest.skip("needs trl", allow_module_level=True)
FOLDER = Path(TRL.origin).parent / "chat_templates"
NAMES = sorted(path.stem for path in FOLDER.glob("*.jinja") if not path.stem.endswith("_training"))
ROLES = {"bos_token": "<s>", "eos_token": "</s>"}
TOOLS = [tool("forecast", "city"), tool("calendar", "day")]
BOTH_CALLS = [call("forecast", {"city": "Oslo"}), call("calendar", {"day": "Monday"})]
CHATS = {
    "turns": [system("Be brief."), user("你好吗？"), reply("我很好。"), user("Again?"), reply("Once more.")],
    "repeats": [user("Say this."), reply("Say this."), user("Say this."), reply("Say this.")],
    "empty": [user("First?"), reply(""), user("Second?"), reply("Certainly.")],
    "neighbours": [user("First?"), reply("Partly."), reply("Wholly."), user("Second?"), reply("Certainly.")],
    "reasoning": [user("First?"), reply("Partly."), user("Second?"), reply("Yes.", reasoning_content="Hmm.")],
    "a call": [*WEATHER, user("Thanks!"), reply("Welcome.")],
    "two calls": [
        user("Plans?"),
        reply("Checking.", tool_calls=BOTH_CALLS),
        result("forecast", "Rainy"),
        result("calendar", "Busy"),
        reply("Stay in."),
    ],
}
THINKING = r"</?think>|<\|channel>thought"


def stock(source, messages, tools=None, **options):
    """The text and the marked spans, or None if transformers cannot render the chat."""
    with suppress(Exception):
        (text,), spans = render_jinja_template([messages], tools, chat_template=source, **ROLES, **options)
        return text, spans[0] if spans else None
    return None, None


def characters(text, spans):
    return {place for start, end in spans for place in range(start, end) if not text[place].isspace()}


@functools.cache
def labeller_of(source):
    return ChatLabeller(open_encoder("gpt2").described(roles=ROLES), {"default": source})


def as_parts(messages):
    return [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]


@pytest.mark.parametrize("name", NAMES)
def test_the_replies_and_nothing_else_are_learned(name):
    source, n_checked = (FOLDER / f"{name}.jinja").read_text("utf-8"), 0
    has_marks = re.search(r"{%-?\s*generation", source)
    oracle = (
        source if has_marks else "".join(p.read_text("utf-8") for p in FOLDER.glob(f"{name}_training.jinja"))
    )
    reads_strings = "Plans?" in (stock(source, [user("Plans?")])[0] or "")
    for kind, given in CHATS.items():
        messages, tools = given if reads_strings else as_parts(given), TOOLS if "call" in kind else None
        text, _ = stock(source, messages, tools)
        if text is None:
            continue
        n_checked += 1
        rendered = labeller_of(source).render(read_chat({"messages": given, "tools": tools}))
        assert rendered.text == text, kind
        found = "\0".join(text[start:end] for start, end in rendered.learned)
        replies = [message["content"] for message in given if message["role"] == "assistant"]
        for said in filter(None, (message["content"] for message in given)):
            assert found.count(said) == min(replies.count(said), text.count(said)), (kind, said)
        for said in ("北京", "Oslo", "Hmm."):
            assert (said in found) == (said in text), (kind, said)

        marked_text, spans = stock(oracle, messages, tools, return_assistant_tokens_mask=True)
        if marked_text == text and any(start < end for start, end in spans or ()):
            differing = characters(text, spans) ^ characters(text, rendered.learned)
            # Some copies put an opened <think> on the other side of the header, or learn a closing EOS.
            allowed = "" if has_marks else f"({THINKING})*(</s>)?" if "phi4" in name else f"({THINKING})*"
            if (name, kind) == ("minicpmv4_7", "reasoning"):
                allowed = r"Hmm\.</think>"  # that copy counts the reasoning as part of the header
            assert re.fullmatch(allowed, "".join(text[place] for place in sorted(differing))), kind

        prompt, _ = stock(source, messages[:-1], tools, add_generation_prompt=True)
        if not has_marks and prompt and text.startswith(prompt) and "call" not in kind:
            assert rendered.learned[-1][0] == len(prompt), kind
    assert n_checked >= 3
