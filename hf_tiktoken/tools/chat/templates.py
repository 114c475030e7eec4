"""Counting a request by the model's own chat template, as `apply_chat_template` renders it."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import cast

from hf_tiktoken.corpus.chats.sources import choose_source, template_sources
from hf_tiktoken.engine import Encoder
from hf_tiktoken.tools.chat import fields
from hf_tiktoken.tools.chat.fields import Fields, fields_of, objects_in, text_of
from hf_tiktoken.tools.chat.tally import TEXT_PARTS, Tally

# A template that leaves one of these out does so on purpose, as Qwen3's does with old reasoning.
_TEMPLATE_FIELDS = fields.BOOKKEEPING | {
    *("role", "content", "name", "tool_calls", "reasoning_content", "reasoning", "thinking")
}
# Fields of a request that servers such as vLLM hand to the template.
_TEMPLATE_OPTIONS = ("documents", "add_generation_prompt", "continue_final_message", "reasoning_effort")


class ChatTemplate:
    """A tokenizer's chat templates, by name, with the encoder for the text that they give."""

    def __init__(self, sources: Mapping[str, str], encoder: Encoder) -> None:
        self._sources = sources
        self._encoder = encoder

    def add_request(self, request: Fields, tally: Tally) -> None:
        """Set `tally` to the rendered prompt's tokens, and add any text that the template does not read."""
        if request.get("system"):
            tally.estimate("'system' in the request")
        placed = [(_checked(message, where), where) for message, where in fields.take_messages(request)]
        messages = [message for message, _ in placed]
        tools = [tool for tool, _ in objects_in(request.pop("tools", ()), "tools")]
        source = choose_source(self._sources, has_tools=bool(tools))
        options = _take_options(request, source) | {"tools": tools or None}

        text = None
        with suppress(ValueError):
            text = _render(source, messages, options, self._encoder.spec.roles)
        if text is None or _left_out(messages, text):
            rewritten = list(map(_as_servers_pass_it, messages))
            text = _render(source, rewritten, options, self._encoder.spec.roles)
            if rewritten != messages:
                tally.estimate("messages that a server rewrites for the chat template")
        tally.tokens = len(self._encoder.ids_of(text))

        for role, missing in _left_out(messages, text):
            tally.tokens += self._encoder.count(missing)
            tally.estimate(f"a {role} message that the chat template leaves out, counted as text")
        for key, is_used in (("tools", tools), ("tool_calls", any(m.get("tool_calls") for m in messages))):
            if is_used and key not in source:
                tally.estimate(f"{key!r}, which the chat template leaves out")
        for message, where in placed:
            _add_unread_fields(message, where, text, tally)
        if request.pop("tool_choice", "auto") != "auto":
            tally.estimate("'tool_choice' in the request")
        schema = tally.take_format(request)
        tally.tokens += self._encoder.count(schema)
        tally.add_rest_of_request(request)


def template_of(tokenizer: object, encoder: Encoder) -> ChatTemplate | None:
    """The template that a loaded tokenizer has now, or else the one saved with the encoder's files."""
    sources = template_sources(tokenizer, encoder.spec)
    return ChatTemplate(sources, encoder) if sources else None


def _checked(message: Fields, where: str) -> Fields:
    """The message as plain data. It must hold only text, since a template cannot say what an image costs."""
    if message.get("type", "message") != "message":
        raise ValueError(
            f"{where} has the type {message['type']!r}, but a chat template takes only messages in the "
            "format of Chat Completions."
        )
    text_of(message.get("role"), f"{where}.role")
    if "audio" in message:
        raise ValueError(f"{where} holds audio, whose tokens cannot be counted here. Remove it.")
    if not isinstance(content := message.get("content", ""), str):
        parts = list(objects_in(content, f"{where}.content"))
        for part, place in parts:
            if not (key := TEXT_PARTS.get(kind := text_of(part.get("type"), f"{place}.type"))):
                raise ValueError(
                    f"{place} has the type {kind!r}, whose tokens a chat template does not give. "
                    "Remove it, or count with the model's processor."
                )
            text_of(part.get(key), f"{place}.{key}")
        message["content"] = [part for part, _ in parts]
    if "tool_calls" in message:
        message["tool_calls"] = [call for call, _ in objects_in(message["tool_calls"], f"{where}.tool_calls")]
    return message


def _take_options(request: Fields, source: str) -> Fields:
    options = fields_of(request.pop("chat_template_kwargs", {}), "chat_template_kwargs")
    options |= {key: request.pop(key) for key in _TEMPLATE_OPTIONS if key in request}
    if "documents" in options and "documents" not in source:
        request["documents"] = options.pop("documents")
    return {"add_generation_prompt": not options.get("continue_final_message"), **options}


def _render(source: str, messages: list[Fields], options: Fields, special_tokens: Mapping[str, str]) -> str:
    # Imported here, because transformers takes a second to import and most counts need no template.
    from jinja2 import TemplateError
    from transformers.utils.chat_template_utils import render_jinja_template

    render = cast(Callable[..., tuple[list[str], object]], render_jinja_template)  # it is annotated wrongly
    variables = {**special_tokens, **options}
    try:
        (text,), _ = render([messages], chat_template=source, **variables)
    except (TemplateError, TypeError, AttributeError, LookupError, RecursionError) as error:
        raise ValueError(f"The chat template rejects these messages: {error}") from error
    return text


def _texts(message: Fields) -> list[str]:
    content = message.get("content", "")
    if isinstance(content, str):
        return [content]
    return [str(part[TEXT_PARTS[str(part["type"])]]) for part, _ in objects_in(content, "content")]


def _left_out(messages: list[Fields], rendered: str) -> list[tuple[object, str]]:
    """The role and text of whatever the template skipped, as Qwen3's skips a developer's message."""
    missing, position = [], 0
    for message in messages:
        if message["role"] in ("assistant", "tool") and isinstance(message.get("content"), str):
            continue  # templates edit these, by dropping old reasoning or quoting a result as JSON
        for text in map(str.strip, _texts(message)):
            if (found := rendered.find(text, position)) >= 0:
                position = found
            elif text not in rendered:
                missing.append((message["role"], text))
    return missing


def _add_unread_fields(message: Fields, where: str, rendered: str, tally: Tally) -> None:
    own = message.keys() - _TEMPLATE_FIELDS
    shown = {key for key in own if isinstance(value := message[key], str) and value in rendered}
    tally.add_unread(message, _TEMPLATE_FIELDS | shown, where)
    if isinstance(content := message.get("content"), list):
        for part, place in objects_in(content, f"{where}.content"):
            tally.add_unread(part, fields.BOOKKEEPING | {TEXT_PARTS[str(part["type"])]}, place)


def _as_servers_pass_it(message: Fields) -> Fields:
    """The message in the form that every template takes: one string of content, and parsed arguments."""
    rewritten = message | {"content": "\n".join(_texts(message))}
    if "tool_calls" in message:
        calls = [call for call, _ in objects_in(message["tool_calls"], "tool_calls")]
        for call in calls:
            function = fields_of(call.get("function", {}), "A call's function")
            if isinstance(arguments := function.get("arguments"), str):
                with suppress(ValueError, RecursionError):  # a model may write invalid JSON
                    call["function"] = function | {"arguments": json.loads(arguments)}
        rewritten["tool_calls"] = calls
    return rewritten
