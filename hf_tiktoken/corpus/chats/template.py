"""A tokenizer's chat template, and the form in which it wants a message.

Templates disagree on whether content is a string or parts, and whether arguments are an object or JSON text.
Given the other form, many write nothing or Python's `repr`, so each form is first tried on a probe.
"""

import functools
from collections.abc import Mapping
from itertools import product

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.corpus.chats.layouts import Chat, Fields, texts_of, with_arguments_as_text
from hf_tiktoken.corpus.chats.sandbox import Rendering, TemplateRejects, render

PROBE_FUNCTION, _PROBE_VALUE, _PROBE_ID = "probed_function", "Probed value", "probe0001"
PROBE_TOOLS: list[Fields] = [
    {
        "type": "function",
        "function": {
            "name": "probed_tool",
            "description": "Probed description",
            "parameters": {
                "type": "object",
                "properties": {"key": {"type": "string", "description": "A key"}},
                "required": ["key"],
            },
        },
    }
]


def probe_messages(*roles: str) -> list[Fields]:
    """A message for each role, with a text of its own. The role "call" is a reply that calls a tool."""
    messages: list[Fields] = []
    for number, role in enumerate(roles):
        if role == "call":
            function = {"name": PROBE_FUNCTION, "arguments": {"key": _PROBE_VALUE}}
            call = {"type": "function", "id": _PROBE_ID, "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
        else:
            answers = {"tool_call_id": _PROBE_ID} if role in ("tool", "ipython") else {}
            messages.append({"role": role, "content": f"Probed{number}text", **answers})
    return messages


def roles_through(role: str) -> tuple[str, ...]:
    """The shortest chat that ends with a message of this role."""
    before = {"assistant": ("user",), "tool": ("user", "call"), "ipython": ("user", "call")}
    return (*before.get(role, ()), role)


class ProbedTemplate:
    """One template with its special tokens. `name` is what a message calls it."""

    def __init__(self, source: str, special_tokens: Mapping[str, str], name: str) -> None:
        self.source, self.name = source, name
        self._variables = {**special_tokens, "documents": None}
        self._content_forms = functools.cache(self._try_content_forms)

    def render(self, chat: Chat, *, add_generation_prompt: bool = False) -> Rendering:
        """Raises TemplateRejects."""
        return self._render(list(map(self._adapted, chat.messages)), chat, add_generation_prompt)

    def _render(self, messages: list[Fields], chat: Chat, prompts: bool = False) -> Rendering:
        variables = {**self._variables, **chat.options, "tools": chat.tools, "add_generation_prompt": prompts}
        try:
            return render(self.source, messages, variables)
        except TemplateRejects as error:
            raise TemplateRejects(f"{self.name} rejects it: {str(error).rstrip('.')}") from error

    def _adapted(self, message: Fields) -> Fields:
        if "content" in message and not (
            type(message["content"]) is str and self._content_forms(message["role"])[0]
        ):
            message = self._with_content(message)
        return _with_calls(message, *self._call_form) if "tool_calls" in message else message

    def _with_content(self, message: Fields) -> Fields:
        content, (takes_string, takes_parts) = message["content"], self._content_forms(message["role"])
        if takes_string if isinstance(content, str) else takes_parts:
            return message
        text = "".join(texts_of(content))
        return message | {"content": text if takes_string else _parts(text)}

    def _try_content_forms(self, role: str) -> tuple[bool, bool]:
        """Whether the role's content can be a string, and whether it can be several parts."""
        *before, message = probe_messages(*roles_through(role))
        before = [self._adapted(earlier) for earlier in before]
        after = [self._adapted(*probe_messages("user"))] if role in ("system", "developer") else []

        def shows(content: object, *texts: str) -> bool:
            text = self._probe([*before, message | {"content": content}, *after])
            return all(part in text for part in texts) and "'text'" not in text and '"text"' not in text

        takes_string = shows("Probed whole", "Probed whole") or not shows(
            _parts("Probed part"), "Probed part"
        )
        return takes_string, shows(_parts("Probed first", "Probed second"), "Probed first", "Probed second")

    @lazy
    def _call_form(self) -> tuple[bool, object]:
        """Whether arguments must be JSON text, and the content of a message that only calls tools."""
        question, call = probe_messages("user", "call")
        nothing = self._with_content(call | {"content": ""})["content"]
        for content, as_text in product((nothing, None), (False, True)):
            text = self._probe([self._adapted(question), _with_calls(call, as_text, content)])
            if _PROBE_VALUE in text and "{'key'" not in text:
                return as_text, content
        return False, nothing

    def _probe(self, messages: list[Fields]) -> str:
        try:
            return self._render(messages, Chat(messages)).text
        except TemplateRejects:
            return ""


def _parts(*texts: str) -> list[Fields]:
    return [{"type": "text", "text": text} for text in texts]


def _with_calls(message: Fields, as_text: bool, no_content: object) -> Fields:
    return {"content": no_content, **(with_arguments_as_text(message) if as_text else message)}
