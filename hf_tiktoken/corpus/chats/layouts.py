"""Recognising a record as a chat by its keys, and putting it in the one form that templates read."""

import functools
import json
from typing import Any, NamedTuple

Fields = dict[str, Any]
"""An object from someone's file, whose values can have any shape until they are checked."""

LAYOUTS = {
    "messages": ("messages",),
    "ShareGPT": ("conversations",),
    "prompt and completion": ("prompt", "completion"),
    "Alpaca": ("instruction", "output"),
}
KEYS = frozenset(key for keys in LAYOUTS.values() for key in keys) | {
    *("input", "history", "system", "tools", "functions", "documents", "chat_template_kwargs")
}
"""All that is read of a record."""
REASONING = ("reasoning_content", "thinking", "reasoning")

_ROLES = {role: role for role in ("system", "developer", "user", "assistant", "tool", "ipython")} | {
    "human": "user",
    "gpt": "assistant",
    "model": "assistant",
    "function_call": "assistant",
    "observation": "tool",
    "function": "tool",
    "function_response": "tool",
}
_COMMON_ROLES = ("user", "assistant", "tool", "system")
_TEXT_PARTS = ("text", "input_text", "output_text")
_LEARNING_FLAGS = ("loss", "train", "training")
"""ms-swift and Axolotl set one of these to false where OpenAI has `weight: 0`."""
_SET_HERE = {"messages", "tools", "add_generation_prompt", "continue_final_message"}


class Chat(NamedTuple):
    """Messages with `role` and `content`. Content is a string or a list of text parts; a call may have none.

    The `arguments` of a call are an object.
    """

    messages: list[Fields]
    tools: list[Fields] | None = None
    options: Fields = {}  # noqa: RUF012
    """Other variables for the template, such as `enable_thinking`."""
    unlearned: frozenset[int] = frozenset()
    """The messages that have `weight: 0`."""
    n_prompt: int = 0
    """How many messages are the prompt of a completion."""


def layout_of(record: object) -> str | None:
    """The name of the layout whose keys the record has. Raises ValueError if it has those of two."""
    if not isinstance(record, dict):
        return None
    found = [
        name for name, keys in LAYOUTS.items() if keys[0] in record and None not in map(record.get, keys)
    ]
    if len(found) > 1:
        raise ValueError(
            f"it has both {LAYOUTS[found[0]][0]!r} and {LAYOUTS[found[1]][0]!r}. Remove one, or name the "
            "column that holds the messages"
        )
    return found[0] if found else None


def read_chat(record: object, column: str | None = None) -> Chat:
    """The chat in a record, which is not changed. `column` names a list of messages under any key.

    Raises ValueError with a clause that can follow the record's place.
    """
    if isinstance(record, list) and not column:
        record = {"messages": record}
    if not isinstance(record, dict):
        raise ValueError('expected an object such as {"messages": [...]}')
    if column and record.get(column) is None:
        raise ValueError(f"it has no {column!r}, only {list(record)[:20]}")
    layout, prompt = "messages" if column else layout_of(record), []
    if layout in ("messages", "ShareGPT"):
        key = column or LAYOUTS[layout][0]
        listed = _list(record[key], key)
    elif layout == "prompt and completion":
        prompt = _said_by("user", record, "prompt")
        listed = prompt + _said_by("assistant", record, "completion")
    elif layout == "Alpaca":
        listed = _alpaca_messages(record)
    else:
        keys = [key for key, value in record.items() if value is not None][:20]
        raise ValueError(
            f"its keys {keys} are not those of a chat. Expected 'messages', 'conversations', 'prompt' and "
            "'completion', or 'instruction' and 'output'"
        )
    if not listed:
        raise ValueError("it has no messages")

    messages = []
    for number, given in enumerate(listed, 1):
        try:
            messages.append(_message(given))
        except ValueError as error:
            raise ValueError(f"message {number} {error}") from None
    if system := record.get("system"):
        first = _message({"role": "system", "content": system})
        if messages[0]["role"] != "system":
            messages.insert(0, first)
        elif messages[0]["content"] != first["content"]:
            raise ValueError("it has both 'system' and another system message. Remove one")
    unlearned = frozenset(index for index, message in enumerate(messages) if message.pop("weight", 1) == 0)
    n_prompt = len(prompt) + len(messages) - len(listed) if prompt else 0
    return Chat(messages, _tools(record, "from" in listed[0]), _options(record), unlearned, n_prompt)


def texts_of(content: str | list[Fields] | None) -> list[str]:
    return [content] if isinstance(content, str) else [part["text"] for part in content or ()]


def checked_options(options: object) -> Fields:
    """Variables for a template, which must be plain data or JSON text."""
    if not isinstance(options := _parsed(options, "the text of the template's options"), dict):
        raise ValueError(f"the template's options are {options!r:.60}, not an object")
    if taken := _SET_HERE.intersection(options):
        raise ValueError(f"{min(taken)!r} cannot be an option of the template")
    return {name: value for name, value in options.items() if value is not None}


def _parsed(value: object, name: str) -> object:
    """Tables often hold a nested value as JSON text."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError(f"{name} is not valid JSON: {value!r:.60}") from None


def _list(value: object, key: str) -> list[Fields]:
    if not isinstance(value := _parsed(value, repr(key)), list):
        raise ValueError(f"{key!r} is {value!r:.60}, not a list")
    return value


def _said_by(role: str, record: Fields, key: str) -> list[Fields]:
    value = record[key]
    return [{"role": role, "content": value}] if isinstance(value, str) else _list(value, key)


def _alpaca_messages(record: Fields) -> list[Fields]:
    for key in ("instruction", "input", "output"):
        if not isinstance(record.get(key), str | None):
            raise ValueError(f"{key!r} is {record[key]!r:.60}, not text")
    question = "\n\n".join(filter(None, (record["instruction"], record.get("input"))))
    pairs: list[object] = [*_list(record.get("history") or [], "history"), [question, record["output"]]]
    messages = []
    for pair in pairs:
        if not isinstance(pair, list) or len(pair) != 2:
            raise ValueError(f"'history' holds {pair!r:.60}, not a question and its answer")
        messages += [{"role": "user", "content": pair[0]}, {"role": "assistant", "content": pair[1]}]
    return messages


def _message(given: object) -> Fields:
    if not isinstance(given, dict):
        raise ValueError(f"is {given!r:.60}, not an object")
    if len(given) == 2 and type(given.get("content")) is str and given.get("role") in _COMMON_ROLES:
        return given.copy()
    message = {key: value for key, value in given.items() if value is not None}
    if "role" not in message and "from" in message:
        message["role"] = message.pop("from")
        if "value" in message:
            message["content"] = message.pop("value")
    speaker = message.get("role")
    if not isinstance(speaker, str) or (speaker := speaker.strip().lower()) not in _ROLES:
        problem = "has no role" if speaker is None else f"has the role {message['role']!r:.40}"
        raise ValueError(f"{problem}. Expected system, developer, user, assistant or tool")
    message["role"] = _ROLES[speaker]
    if speaker == "function_call":
        calls = _parsed(message.pop("content", None), "holds a call that")
        message["tool_calls"] = calls if isinstance(calls, list) else [calls]
    if len(message) > 2 or "content" not in message:
        _read_other_fields(message)
    if not isinstance(content := message.get("content", ""), str):
        if not isinstance(content, list):
            raise ValueError(f"has the content {content!r:.60}, which is not text")
        message["content"] = list(map(_text_part, content))
    return message


def _read_other_fields(message: Fields) -> None:
    if message.get("weight", 1) not in (0, 1):
        raise ValueError(f"has the weight {message['weight']!r:.40}, but it can only be 0 or 1")
    if any(message.get(key) == 0 for key in _LEARNING_FLAGS):
        message["weight"] = 0
    if "audio" in message:
        raise ValueError("holds audio, but only text can be encoded")
    if "function_call" in message:
        message.setdefault("tool_calls", [message.pop("function_call")])
    if calls := _parsed(message.pop("tool_calls", None) or None, "has 'tool_calls' that"):
        if not isinstance(calls, list) or message["role"] != "assistant":
            raise ValueError("has 'tool_calls', which must be a list in a message of the assistant")
        message["tool_calls"] = list(map(_call, calls))
    if key := next(filter(message.__contains__, REASONING), None):
        if not isinstance(message[key], str):
            raise ValueError(f"has a {key!r} that is not text")
        # As in transformers: most templates read the first of these names, and gpt-oss's the second.
        message["reasoning_content"] = message[key]
        message.setdefault("thinking", message[key])
    if "content" not in message and not calls:
        if key is None and "refusal" not in message:
            raise ValueError("has no content")
        message["content"] = message.get("refusal", "")


def _text_part(part: object) -> Fields:
    kind = part.get("type") if isinstance(part, dict) else None
    if not isinstance(part, dict) or kind not in _TEXT_PARTS or not isinstance(part.get("text"), str):
        raise ValueError(f"has a part that is not text ({kind or part!r:.60}), but only text can be encoded")
    return {"type": "text", "text": part["text"]}


def _call(call: object) -> Fields:
    function = call.get("function") or call if isinstance(call, dict) else None
    if not (isinstance(call, dict) and isinstance(function, dict) and isinstance(function.get("name"), str)):
        raise ValueError(f"has a tool call that names no function: {call!r:.60}")
    arguments = _parsed(function.get("arguments") or {}, "has a tool call whose 'arguments'")
    if not isinstance(arguments, dict):
        raise ValueError(f"has a tool call whose arguments are {arguments!r:.60}, not an object")
    own = {key: value for key, value in call.items() if value is not None}
    if function is call:
        own = {key: value for key, value in own.items() if key not in ("name", "arguments")}
    return {"type": "function", **own, "function": {"name": function["name"], "arguments": arguments}}


def _tools(record: Fields, is_sharegpt: bool) -> list[Fields] | None:
    key = "tools" if record.get("tools") else "functions"
    given, wrap = record.get(key) or [], is_sharegpt or key == "functions"
    return _tools_in_text(given, key, wrap) if isinstance(given, str) else _listed_tools(given, key, wrap)


def _listed_tools(given: object, key: str, wrap: bool) -> list[Fields] | None:
    """With `wrap` the layout lists bare functions, where templates expect OpenAI's tools."""
    tools = _list(given, key)
    if not all(isinstance(tool, dict) for tool in tools):
        raise ValueError(f"{key!r} holds something other than objects")
    return [{"type": "function", "function": t} if wrap and "function" not in t else t for t in tools] or None


_tools_in_text = functools.lru_cache(maxsize=16)(_listed_tools)  # most files repeat one list


def _options(record: Fields) -> Fields:
    given, documents = record.get("chat_template_kwargs"), record.get("documents")
    options = checked_options(given) if given else {}
    return options | {"documents": documents} if documents else options


def with_arguments_as_text(message: Fields) -> Fields:
    """As OpenAI's API has them."""
    calls = []
    for call in message.get("tool_calls", ()):
        text = json.dumps(call["function"]["arguments"], ensure_ascii=False)
        calls.append(call | {"function": call["function"] | {"arguments": text}})
    return message | {"tool_calls": calls} if calls else message
