"""Noticing text of a chat that its template leaves out, as Qwen3's leaves out earlier reasoning."""

import re
from collections.abc import Container, Iterator
from itertools import islice

from hf_tiktoken.corpus.chats.layouts import Chat, Fields, texts_of
from hf_tiktoken.corpus.chats.replies import THINKING_TAG
from hf_tiktoken.corpus.chats.sandbox import Rendering

_THINKING_TAG, _WORD = re.compile(THINKING_TAG), re.compile(r"\w+")
_SAMPLE_CHARACTERS, _SAMPLE_WORDS = 60, 8


def omissions(chat: Chat, rendering: Rendering, known: Container[str]) -> Iterator[str]:
    """The kinds of text, other than those `known`, that are missing from the rendering."""
    text, end = rendering.text, 0
    for index, message in enumerate(chat.messages):
        if turn := rendering.turns.get(index):
            start, end = turn[0][0], turn[-1][1]
        else:
            start = end
        content = message.get("content")
        if (
            len(message) == 2
            and type(content) is str
            and text.find(content[:_SAMPLE_CHARACTERS], start, end) >= 0
        ):
            continue
        for kind, said in _texts(message):
            if kind in known or text.find(said[:_SAMPLE_CHARACTERS], start, end if turn else None) >= 0:
                continue
            # Only a reply is always written in its own turn.
            if not _has_words_of(said, text[start:end] if turn else "") and (
                message["role"] == "assistant" or not _has_words_of(said, text)
            ):
                yield kind
        if "tool_calls" in message and "some tool calls" not in known:
            # A reply that says "I will search" does not show that its call of `search` was written.
            rest = text[start:end] if turn else ""
            for _, said in _texts(message):
                rest = rest.replace(said, "", 1)
            if not all(_has_words_of(call["function"]["name"], rest) for call in message["tool_calls"]):
                yield "some tool calls"
    if chat.tools and "the tools" not in known:
        function = chat.tools[0].get("function", chat.tools[0])
        if isinstance(function, dict) and str(function.get("name", "")) not in text:
            yield "the tools"


def _texts(message: Fields) -> Iterator[tuple[str, str]]:
    role = message["role"]
    for text in texts_of(message.get("content")):
        is_reasoning = role == "assistant" and "</think>" in text
        yield "some reasoning" if is_reasoning else f"the text of some {role} messages", text.strip()
    if "reasoning_content" in message:
        yield "some reasoning", message["reasoning_content"].strip()


def _has_words_of(said: str, text: str) -> bool:
    """Templates quote text as JSON, and lay reasoning out anew, but they keep the words."""
    return all(
        word[0] in text for word in islice(_WORD.finditer(_THINKING_TAG.sub(" ", said)), _SAMPLE_WORDS)
    )
