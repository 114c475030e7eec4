"""Counting by a chat template, against the stock class's `apply_chat_template`."""

import functools
import json

import pytest
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import count_chat, count_request, trim_chat
from tests.chat.requests import CALL, HELLO, LONG, tool, with_part

SYSTEM = {"role": "system", "content": "Be brief."}
TALK = [
    {"role": role, "content": f"東京の天気は？ {n}" + " word" * n}
    for n, role in enumerate(["user", "assistant"] * 6 + ["user"])
]
TOOLS = [tool({"city": {"type": "string", "description": "A city"}}, name=f"f{n}") for n in range(20)]
ROUND = [
    {"role": "assistant", "content": "", "reasoning_content": LONG, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Sunny"},
]
PARSED = {
    **ROUND[0],
    "tool_calls": [{**CALL, "function": {"name": "weather", "arguments": {"city": "Rome"}}}],
}


@pytest.fixture(scope="module")
def stock(model_folder):
    return functools.cache(lambda name: PreTrainedTokenizerFast.from_pretrained(model_folder(name)))


def length(tokenizer, messages, **options):
    options = {"add_generation_prompt": True, **options}
    return len(tokenizer.apply_chat_template(messages, **options)["input_ids"])


@pytest.mark.parametrize("name", ["qwen3", "gemma3", "llama3_1_instruct"])
def test_a_folders_template_gives_the_count(name, stock, model_folder):
    counted = count_chat([SYSTEM, *TALK], name, encoding=model_folder(name))
    assert (counted.tokens, counted.estimated) == (length(stock(name), [SYSTEM, *TALK]), False)


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({"tools": TOOLS, "temperature": 0}, {"tools": TOOLS}),
        ({"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}, {"enable_thinking": False}),
        ({"add_generation_prompt": False}, {"add_generation_prompt": False}),
    ],
)
def test_tools_reasoning_and_options_reach_the_template(fields, options, stock):
    chat = [SYSTEM, *HELLO, *ROUND]
    counted = count_request({"messages": chat, **fields}, "qwen3", encoding=stock("qwen3"))
    assert (counted.tokens, counted.estimated) == (length(stock("qwen3"), chat, **options), False)


@pytest.mark.parametrize(
    ("body", "messages"),
    [
        ({"messages": with_part({"type": "text", "text": "Hello"})}, HELLO),
        ({"messages": [*HELLO, {**ROUND[0], "content": None}, ROUND[1]]}, [*HELLO, PARSED, ROUND[1]]),
        ({"messages": HELLO, "system": "Be brief."}, [SYSTEM, *HELLO]),
        ({"input": "Hello", "instructions": "Be brief."}, [SYSTEM, *HELLO]),
    ],
)
def test_what_a_server_would_rewrite_first_is_an_estimate(body, messages, stock):
    counted = count_request(body, encoding=stock("qwen3"))
    assert (counted.tokens, counted.estimated) == (length(stock("qwen3"), messages), True)


@pytest.mark.parametrize(
    "body",
    [
        {"messages": [{"role": "developer", "content": LONG}, *HELLO]},
        {"messages": [{**HELLO[0], "blocks": [{"text": LONG}]}]},
        {"messages": [{**HELLO[0], "tool": LONG}]},
        {"messages": with_part({"type": "text", "text": "Hello", "caption": LONG})},
        {"messages": HELLO, "context": LONG},
        {"messages": HELLO, "documents": [{"text": LONG}]},
        {"messages": HELLO, "response_format": {"type": "json_schema", "json_schema": {"description": LONG}}},
    ],
)
def test_text_that_the_template_does_not_read_is_counted_on_top(body, stock):
    counted = count_request(body, encoding=stock("qwen3"))
    assert (counted.tokens > 100, counted.estimated) == (True, True)


def test_tools_that_the_template_has_no_place_for_are_named(stock):
    counted = count_chat(HELLO, tools=TOOLS, encoding=stock("gemma3"))
    assert counted.tokens == length(stock("gemma3"), HELLO, tools=TOOLS)
    assert counted.reasons == ("'tools', which the chat template leaves out",)


@pytest.mark.parametrize(
    ("messages", "tools", "expected"), [(HELLO, None, 68), (TALK, None, 309), (HELLO, TOOLS[:3], 165)]
)
def test_gpt_oss_by_name_counts_as_its_template_does(messages, tools, expected):
    """The figures are from `apply_chat_template`, with the copy of gpt-oss's template in TRL."""
    assert count_chat(messages, "gpt-oss-20b", tools).tokens == expected
    assert count_request({"input": messages, "tools": tools}, "gpt-oss-20b").tokens == expected


def test_named_templates(stock, model_folder, tmp_path):
    templates = {"default": "{{ messages[0].content }}", "tool_use": "{{ messages[0].content }}{{ tools }}"}
    listed = [{"name": name, "template": text} for name, text in templates.items()]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": listed}))
    (tmp_path / "tokenizer.json").write_bytes((model_folder("llama2") / "tokenizer.json").read_bytes())
    tokenizer = PreTrainedTokenizerFast.from_pretrained(tmp_path)
    for tools in (None, TOOLS):
        assert count_chat(HELLO, tools=tools, encoding=tmp_path).tokens == length(
            tokenizer, HELLO, tools=tools
        )


@pytest.mark.parametrize(
    ("messages", "error"),
    [
        (TALK[1:], "roles must alternate"),
        (with_part({"type": "image_url", "image_url": {"url": "cat.png"}}), "type 'image_url'"),
        ([{"type": "function_call", "name": "f"}], "Chat Completions"),
    ],
)
def test_what_the_template_cannot_take_is_refused(messages, error, stock):
    with pytest.raises(ValueError, match=error):
        count_chat(messages, encoding=stock("gemma3"))


@pytest.mark.parametrize(("name", "tools"), [("gemma3", None), ("qwen3", TOOLS[:2])])
def test_trimming_keeps_the_most_turns_that_the_template_fits(name, tools, stock):
    endings = [[SYSTEM, *TALK[start:]] for start in range(0, len(TALK), 2)]
    lengths = [length(stock(name), ending, tools=tools) for ending in endings]
    for n, budget in enumerate(lengths):
        assert trim_chat(endings[0], budget, tools=tools, encoding=stock(name)) == endings[n]
        if n:
            assert trim_chat(endings[0], lengths[n - 1] - 1, tools=tools, encoding=stock(name)) == endings[n]
    with pytest.raises(ValueError, match=f"takes {lengths[-1]}"):
        trim_chat(endings[0], lengths[-1] - 1, tools=tools, encoding=stock(name))
