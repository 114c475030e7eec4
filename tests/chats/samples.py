"""Chats and a template that several tests share."""

import json
from itertools import groupby

import pytest

from hf_tiktoken import load

CHATML = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def system(content, **fields):
    return {"role": "system", "content": content, **fields}


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def reply(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(name, arguments):
    return {"type": "function", "id": name[:3] * 3, "function": {"name": name, "arguments": arguments}}


def result(name, content):
    return {"role": "tool", "name": name, "tool_call_id": name[:3] * 3, "content": content}


def tool(name, parameter):
    properties = {parameter: {"type": "string", "description": "Which"}}
    parameters = {"type": "object", "properties": properties, "required": [parameter]}
    return {"type": "function", "function": {"name": name, "description": "Looks", "parameters": parameters}}


WEATHER = [
    user("Weather?"),
    reply("", tool_calls=[call("forecast", {"city": "北京"})]),
    result("forecast", "Sunny"),
    reply("It is fine."),
]


def tiny_tokenizer(template):
    tok = load("gpt2")
    tok.add_special_tokens({"eos_token": "<|im_end|>", "extra_special_tokens": ["<|im_start|>"]})
    tok.add_tokens(["<tool_call>", "</tool_call>"])
    tok.chat_template = template
    return tok


def learned(tok, labels):
    """The text of each run of labelled tokens."""
    return [
        tok.decode(list(run)) for is_learned, run in groupby(labels, lambda id_: id_ != -100) if is_learned
    ]


def in_arrows_order(records):
    """pyarrow 21 sorts the keys of the dicts that it is given, and a template prints tools in that order."""
    sorts = pytest.importorskip("pyarrow").array([{"b": 0, "a": 0}]).type[0].name == "a"
    return [each | {"tools": json.loads(json.dumps(each["tools"], sort_keys=sorts))} for each in records]
