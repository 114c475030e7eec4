"""What each generation of model adds to the text of a request, as data.

OpenAI's cookbook ("How to count tokens with tiktoken") gives the figures for plain messages. The
others were derived from requests recorded with the API's own count.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class ChatRules:
    """Tokens that are added to those of the text.

    Attributes:
        reply: Once, for the opening of the model's reply.
        message: For each message, call and result.
        name: For a message that has a name.
        assistant: For each earlier reply.
        tools: Once, if the request has tools.
        tools_join_system: Whether tools are appended to an opening system message, or form their own.
        old_functions: Whether the deprecated `functions` are declared in the layout of 2023.
        undescribed_tool: Once, if the first tool has no description.
        call: For each call of a tool.
        parallel_calls: For several calls in one message, which are then written as one call of a
            wrapper. None where they are written one by one.
        result: For each result of a call.
        no_tool: For `tool_choice="none"`.
        chosen: For a `tool_choice` or `function_call` that names a function, beside that name.
            Where the field is not listed, it is free.
    """

    reply: int = 3
    message: int = 3
    name: int = 1
    assistant: int = 0
    tools: int = -1
    tools_join_system: bool = True
    old_functions: bool = False
    undescribed_tool: int = 0
    call: int = 0
    parallel_calls: int | None = -3
    result: int = 3
    no_tool: int = 1
    chosen: Mapping[str, int] = field(default_factory=lambda: {"tool_choice": 7, "function_call": 4})


_GPT_4O = ChatRules()
_GPT_4 = ChatRules(old_functions=True)
_O_SERIES = ChatRules(reply=2)
_GPT_5 = ChatRules(
    reply=2,
    assistant=2,
    tools=81,
    tools_join_system=False,
    undescribed_tool=-1,
    call=5,
    parallel_calls=None,
    result=4,
    no_tool=0,
    chosen={},
)
# gpt-oss's published template opens every chat with a system message of its own.
_HARMONY = replace(_GPT_5, reply=63, tools=14)
# The first pattern that matches the start of a model's name gives its rules for Chat Completions.
_GENERATIONS = {
    r"gpt-3\.5-turbo-0301": replace(_GPT_4, message=4, name=-1),
    r"gpt-3\.5|gpt-4(-|$)": _GPT_4,
    r"o\d|codex-mini|computer-use": _O_SERIES,
    r"gpt-oss": _HARMONY,
    r"gpt-([5-9]|\d\d|daybreak|rosalind)": _GPT_5,
    r"": _GPT_4O,
}

# The models for which the cookbook gives the API's own counts.
PUBLISHED_FOR_TOOLS = frozenset(
    {
        *("gpt-3.5-turbo", "gpt-3.5-turbo-0125"),
        *("gpt-4", "gpt-4-0613"),
        *("gpt-4o", "gpt-4o-2024-08-06"),
        *("gpt-4o-mini", "gpt-4o-mini-2024-07-18"),
    }
)
PUBLISHED_FOR_MESSAGES = PUBLISHED_FOR_TOOLS | {
    "gpt-3.5-turbo-0301",
    "gpt-4-0314",
    "gpt-4-32k-0314",
    "gpt-4-32k-0613",
}


def rules_for(base_model: str, responses_api: bool) -> ChatRules:
    """The rules of a model's generation. A model that is not OpenAI's gets those of gpt-4o."""
    rules = next(found for start, found in _GENERATIONS.items() if re.match(start, base_model))
    if not responses_api or rules is _HARMONY:
        return rules
    if rules is _GPT_5:
        return replace(rules, tools=-1)
    return replace(rules, tools=-7, tools_join_system=False, parallel_calls=None, result=1)
