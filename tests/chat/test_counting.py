import base64
import copy
import io
import json
import re
import typing

import numpy as np
import pytest
from PIL import Image

from hf_tiktoken import count_chat, count_request
from tests.chat.requests import CALL, HELLO, LONG, tool, with_part


def test_every_published_count(data):
    checked = 0
    for example in json.loads((data / "published.json").read_text("utf-8"))["chat"]:
        before = copy.deepcopy(example)
        for model, expected in example["prompt_tokens"].items():
            counted = count_chat(example["messages"], model, example.get("tools"))
            assert (counted.tokens, counted.estimated) == (expected, False)
            checked += 1
        assert example == before
    assert checked == 9


def test_special_tokens_are_plain_text(oracle):
    text = "<|endoftext|> 你好"
    expected = 3 + 1 + len(oracle("o200k_base").encode_ordinary(text)) + 3
    assert count_chat([{"role": "user", "content": text}]).tokens == expected


def test_recorded_requests(data):
    with open(data / "chat" / "api_counts.jsonl", encoding="utf-8") as lines:
        records = [json.loads(line) for line in lines]
    exact = close = 0
    for record in records:
        counted, billed = count_request(record["request"]), record["prompt_tokens"]
        assert counted.estimated or counted.tokens == billed, record
        exact += counted.tokens == billed
        close += abs(counted.tokens - billed) <= max(2, 0.03 * billed)
    assert len(records) == 182
    assert exact >= 168
    assert close >= 177


@pytest.mark.parametrize(
    ("model", "tokens"),
    [("gpt-5", 7), ("o3-mini", 7), ("gpt-4.1", 8), ("gpt-4-turbo", 8), ("ft:gpt-4o:org::id", 8)],
)
def test_models_without_a_published_rule_are_estimates(model, tokens):
    counted = count_chat(HELLO, model)
    assert (counted.tokens, counted.estimated, counted.reasons) == (tokens, True, (f"the model {model}",))


def test_an_unpublished_vocabulary_is_named():
    assert "its vocabulary, which is assumed to be o200k_base" in count_chat(HELLO, "gpt-6-luna").reasons


@pytest.mark.parametrize("model", ["GPT-4o-mini", "openai/gpt-4o-mini", "ft:gpt-4o-mini-2024-07-18:org::x"])
def test_every_spelling_of_a_model_has_its_rules(model):
    image = {"type": "image_url", "image_url": {"url": "cat.png", "detail": "low"}}
    assert count_chat(with_part(image), model).tokens == 2833 + 7


def test_an_encoding_for_another_makers_model(oracle):
    text = "大模型是什么？"
    counted = count_chat([{"role": "user", "content": text}], "llama-3.1-8b", encoding="llama3")
    assert (counted.tokens, counted.estimated) == (7 + len(oracle("llama3").encode_ordinary(text)), True)
    assert count_chat(HELLO, "gpt-4o", encoding="llama3").estimated


def test_tools_on_a_model_whose_rule_covers_only_messages_are_an_estimate():
    assert count_chat(HELLO, "gpt-3.5-turbo-0301", [tool()]).estimated


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": with_part({"type": "text", "text": LONG})},
        {"messages": with_part({"type": "refusal", "refusal": LONG})},
        {"messages": [{"role": "tool", "tool_call_id": "call_1", "content": LONG}]},
        {"messages": [{"role": "function", "name": "weather", "content": LONG}]},
        {"messages": [{"role": "assistant", "tool_calls": [{**CALL, "function": {"arguments": LONG}}]}]},
        {"messages": [{"role": "assistant", "tool_calls": [{"type": "custom", "custom": {"input": LONG}}]}]},
        {"messages": [{"role": "assistant", "function_call": {"name": "f", "arguments": LONG}}]},
        {"messages": [{"role": "assistant", "content": None, "refusal": LONG}]},
        {"messages": [{"type": "custom_tool_call_output", "call_id": "a", "output": LONG}]},
        {"messages": [{"type": "mcp_call", "id": "a", "name": "f", "output": LONG}]},
        {"tools": [tool({"a": {"type": "object", "properties": {"b": {"description": LONG}}}})]},
        {"tools": [tool({"a": {"type": "array", "description": "A", "items": {"description": LONG}}})]},
        {"tools": [tool({"a": {"anyOf": [{"const": LONG}, {"type": "null"}]}})]},
        {"tools": [tool({"a": {"type": "string", "description": "A", "default": LONG}})]},
        {"tools": [tool({"a": {"type": ["integer", "null"], "description": "A", "enum": [*range(100)]}})]},
        {
            "tools": [
                tool(parameters={"properties": {"a": {"$ref": "#/x/A"}}, "x": {"A": {"description": LONG}}})
            ]
        },
        {"tools": [{"type": "namespace", "name": "n", "tools": [{"name": "f", "description": LONG}]}]},
        {"tools": [{"type": "custom", "custom": {"name": "f", "description": LONG}}]},
        {"functions": [{"name": "weather", "description": LONG}]},
        {"response_format": {"type": "json_schema", "json_schema": {"description": LONG}}},
    ],
)
def test_what_no_rule_covers_is_counted_and_marked(fields):
    counted = count_request({"messages": HELLO, **fields})
    assert counted.estimated
    assert counted.tokens > 100


def test_a_request_names_its_model_and_its_settings_cost_nothing():
    request = {"model": "gpt-3.5-turbo-0301", "messages": HELLO, "temperature": 0.2, "max_tokens": 5}
    assert (count_request(request).tokens, count_request(request).estimated) == (9, False)
    assert count_request(request, "gpt-4o").tokens == 8


@pytest.mark.parametrize(
    "body",
    [
        {"messages": HELLO, "system": LONG},
        {
            "messages": HELLO,
            "system": [{"type": "text", "text": LONG, "cache_control": {"type": "ephemeral"}}],
        },
        {"messages": HELLO, "instructions": LONG},
        {"messages": HELLO, "input": LONG},
        {"messages": HELLO, "documents": [{"text": LONG}]},
        {"messages": HELLO, "extra_body": {"system": LONG}},
        {"messages": [{"role": "assistant", "content": "", "reasoning_content": LONG}]},
        {"messages": [{"role": "user", "parts": [{"text": LONG}]}]},
        {"messages": [{"role": "tool", "content": "", "artifact": LONG}]},
        {"messages": [{"role": "assistant", "tool_calls": [{**CALL, "thought": LONG}]}]},
        {"messages": with_part({"type": "text", "text": "", "caption": LONG})},
        {
            "messages": with_part(
                {"type": "image_url", "image_url": {"url": "a", "detail": "low", "alt": LONG}}
            )
        },
        {"messages": HELLO, "tools": [{"name": "f", "input_schema": {"description": LONG}}]},
        {"messages": HELLO, "tools": [{"type": "namespace", "name": "n", "description": LONG, "tools": []}]},
        {"messages": HELLO, "tools": [{"type": "mcp", "server_description": LONG}]},
        {
            "messages": HELLO,
            "tools": [tool({"a": {"type": "string", "description": "A", "examples": [LONG]}})],
        },
        {"messages": HELLO, "response_format": {"type": "json_object", "schema": {"description": LONG}}},
        {"messages": HELLO, "text": {}, "response_format": {"type": "json_schema", "description": LONG}},
        {"input": "Hello", "text": {"hint": LONG}},
        {"input": "Hello", "prompt": {"id": "p", "variables": {"story": LONG}}},
        {"input": [{"type": "reasoning", "summary": [{"type": "summary_text", "text": LONG}]}]},
        {"input": [{"type": "reasoning", "content": [{"type": "reasoning_text", "text": LONG}]}]},
        {"input": [{"type": "compaction", "encrypted_content": "A" * 1000}]},
        {
            "input": [
                {"type": "computer_call_output", "output": {"type": "computer_screenshot", "file_id": "f"}}
            ]
        },
        {"input": [{"type": "image_generation_call", "result": "AAAA"}]},
    ],
)
def test_no_text_in_a_request_counts_as_nothing(body):
    before = copy.deepcopy(body)
    counted = count_request(body)
    assert (counted.tokens > 100, counted.estimated, body) == (True, True, before)


DESCRIBED = {"type": "object", "properties": {"a": {"type": "string", "description": LONG}}}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "additionalProperties": DESCRIBED},
        {"additionalProperties": {"$ref": "#/$defs/City"}},
        {"type": "object", "patternProperties": {"^a": DESCRIBED}},
        {"type": "object", "properties": {"b": {}}, "oneOf": [DESCRIBED]},
        {"type": "array", "items": DESCRIBED, "anyOf": [{"minItems": 1}]},
        {"anyOf": [{"type": "null"}], "allOf": [DESCRIBED]},
    ],
)
def test_a_description_counts_once_wherever_a_schema_holds_it(schema):
    root = {"type": "object", "properties": {"x": schema}}
    if "$ref" in str(schema):
        root["$defs"] = {"City": DESCRIBED}
    reply = {"type": "json_schema", "json_schema": {"name": "x", "schema": root}}
    assert 100 < count_chat(HELLO, tools=[tool(parameters=root)]).tokens < 200
    assert 100 < count_chat(HELLO, response_format=reply).tokens < 200


def test_an_embeddings_request_is_not_taken_for_a_chat():
    with pytest.raises(ValueError, match="count_tokens"):
        count_request({"model": "text-embedding-3-small", "input": "Hello"})


def test_an_anthropic_style_system_counts_as_a_system_message():
    spelled_out = [{"role": "system", "content": LONG}, *HELLO]
    assert count_request({"system": LONG, "messages": HELLO}).tokens == count_chat(spelled_out).tokens


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"previous_response_id": "resp_1"}, "'previous_response_id'"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"input": [{"type": "item_reference", "id": "a"}]}, "item_reference"),
        ({"input": [{"type": "reasoning", "id": "a", "summary": []}]}, "encrypted_content"),
    ],
)
def test_what_only_the_server_has_is_named_and_fails_the_check(fields, named):
    counted = count_request({"input": "Hello", **fields})
    assert [named in part for part in counted.uncounted] == [True]
    assert any(named in reason and "not counted" in reason for reason in counted.reasons)
    with pytest.raises(ValueError, match=named):
        counted.check_complete()


def test_every_kind_of_item_in_the_openai_package_is_known():
    items = pytest.importorskip("openai.types.responses.response_input_item_param").ResponseInputItemParam
    kinds = set()
    for item in typing.get_args(items):
        hint = typing.get_type_hints(item)["type"]
        kinds |= set(re.findall(r"'(\w+)'", str(hint)))
    assert len(kinds) > 30
    for kind in kinds:
        assert count_request({"input": [{"type": kind, "role": "user", "content": LONG}]}).tokens > 100
        if "message" not in kind:
            assert count_request({"input": [{"type": kind}]}).estimated


def test_the_openai_packages_objects_count_as_their_fields():
    responses = pytest.importorskip("openai.types.responses")
    call = {"type": "function_call", "call_id": "a", "name": "f", "arguments": LONG}
    assert count_request({"input": [responses.ResponseFunctionToolCall(**call)]}) == count_request(
        {"input": [call]}
    )


def test_every_setting_in_the_openai_package_is_known_and_free():
    chat = pytest.importorskip("openai.types.chat.completion_create_params")
    responses = pytest.importorskip("openai.types.responses.response_create_params")
    read = {"model", "messages", "input", "instructions", "tools", "functions", "response_format", "text"}
    for key, body in (
        ("messages", chat.CompletionCreateParamsStreaming),
        ("input", responses.ResponseCreateParamsStreaming),
    ):
        counted = count_request({key: HELLO, **dict.fromkeys(body.__annotations__.keys() - read, LONG)})
        assert counted.tokens == 8
        assert [reason for reason in counted.reasons if "unknown" in reason] == []


def test_the_bookkeeping_in_a_reply_is_free():
    plain = {"role": "assistant", "content": "Hello"}
    parsed = {**plain, "parsed": {"a": LONG}, "annotations": [{"url": LONG}], "refusal": None}
    assert count_chat([parsed]) == count_chat([plain])
    part = {"type": "output_text", "text": "Hello", "annotations": [LONG], "logprobs": [LONG]}
    item = {**plain, "type": "message", "id": LONG, "status": "completed", "content": [part]}
    assert count_request({"input": [item]}).tokens == count_request({"input": "Hello"}).tokens == 8


def test_a_response_format_and_a_tool_choice_cost_what_the_api_reported():
    # From pydantic-ai's recordings, beyond those in the data folder.
    places = {"city": {"type": "string"}, "country": {"type": "string"}}
    schema = {"properties": places, "required": [*places], "type": "object"}
    counted = count_chat(
        [{"role": "user", "content": "What is the largest city in the user country?"}],
        tools=[tool(name="get_user_country", description="")],
        tool_choice="auto",
        response_format={"type": "json_schema", "json_schema": {"name": "result", "schema": schema}},
    )
    assert counted.tokens == 71
    assert (
        count_chat(HELLO, tools=[tool()], tool_choice="none").tokens
        == count_chat(HELLO, tools=[tool()]).tokens + 1
    )


def test_a_pydantic_class_counts_as_its_schema():
    city = pytest.importorskip("pydantic").create_model("City", name=(str, ...))
    spelled_out = {"type": "json_schema", "json_schema": {"name": "City", "schema": city.model_json_schema()}}
    assert count_chat(HELLO, response_format=city) == count_chat(HELLO, response_format=spelled_out)
    as_text = {"format": {"type": "json_schema", **spelled_out["json_schema"]}}
    counted = count_request({"input": "Hello", "text_format": city, "text": {"verbosity": "low"}})
    assert counted == count_request({"input": "Hello", "text": as_text})


def nested(depth, wrap=lambda inner: {"type": "object", "properties": {"a": inner}}):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = wrap(schema)
    return schema


def referring(n_definitions, keys):
    definitions = {
        str(n): {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in keys}}
        for n in range(n_definitions)
    }
    return {"$ref": "#/$defs/0", "$defs": definitions}


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [tool(parameters=nested(600))]},
        {"tools": [tool(parameters=nested(600, lambda inner: {"type": "array", "items": inner}))]},
        {"tools": [tool(parameters=referring(600, "a"))]},
        {"tools": [tool(parameters=referring(50, "ab"))]},
        {"tools": [nested(2000, lambda inner: {"type": "namespace", "tools": [inner]})]},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": nested(600)}}},
    ],
)
def test_a_schema_past_a_limit_is_refused(fields):
    with pytest.raises(ValueError, match=r"limit (is 200|of 10,000,000)"):
        count_request({"messages": HELLO, **fields})


def test_deep_and_recursive_schemas_within_the_limit_are_counted():
    assert count_chat(HELLO, tools=[tool(parameters=nested(99))]).tokens > 99 * 3
    tree = {"properties": {"next": {"$ref": "#/$defs/T"}, "root": {"$ref": "#"}}}
    assert count_chat(HELLO, tools=[tool(parameters={**tree, "$defs": {"T": tree}})]).tokens < 100


def test_a_reply_object_counts_as_its_fields():
    class Reply:
        def model_dump(self):
            return {"role": "assistant", "content": None, "tool_calls": [CALL], "annotations": []}

    assert count_chat([Reply()]) == count_chat([{"role": "assistant", "tool_calls": [CALL]}])


@pytest.mark.parametrize(
    ("model", "image", "expected"),
    [
        # The worked examples of OpenAI's vision guide.
        ("gpt-4o", {"width": 1024, "height": 1024, "detail": "high"}, 765),
        ("gpt-4o", {"width": 2048, "height": 4096}, 1105),
        ("gpt-4o", {"width": 4096, "height": 8192, "detail": "low"}, 85),
        ("gpt-4.1-mini", {"width": 1800, "height": 2400}, 2353),  # 1,452 patches at 1.62
        ("gpt-5.4", {"width": 1024, "height": 1024, "detail": "high"}, 1229),
        ("gpt-5.4", {"width": 2048, "height": 2048, "detail": "high"}, 3000),
        # Its table of limits, at 1.2 a patch.
        ("gpt-5.2", {"width": 2048, "height": 2048}, 4916),
        ("gpt-5.4", {"width": 8000, "height": 8000, "detail": "original"}, 12_000),
        ("gpt-5.5", {"width": 2048, "height": 2048, "detail": "low"}, 308),
        ("gpt-6-astra", {"width": 3840, "height": 2160}, 9792),
        ("o4-mini", {"width": 320, "height": 320, "detail": "low"}, 172),
        # Bills reported on OpenAI's forum, less the 8 tokens of the message around the image.
        ("gpt-4.1", {"width": 2049, "height": 513}, 1453 - 8),
        ("gpt-4.1", {"width": 2050, "height": 513}, 773 - 8),
        ("gpt-5-nano", {"width": 2048, "height": 768}, 2304),
        ("gpt-4.1-mini", {"width": 4000, "height": 1474}, 2498 - 9),
        ("gpt-5-mini", {"width": 1280, "height": 720}, 1104),
        ("gpt-4o-mini", {"width": 100, "height": 100}, 2833 + 5667),
        ("gpt-4o-mini", {"width": np.int16(100), "height": np.int16(100)}, 2833 + 5667),
        ("gpt-4o", {}, 85 + 8 * 170),
    ],
)
def test_images(model, image, expected):
    part = {"type": "image_url", "image_url": {"url": "cat.png", **image}}
    counted = count_chat(with_part(part), model)
    assert counted.tokens - count_chat([{"role": "user", "content": ""}], model).tokens == expected
    assert counted.estimated
    assert any("no width and height" in reason for reason in counted.reasons) == (not image)


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "gif"])
def test_the_size_of_an_image_is_read_from_a_data_url(kind):
    file = io.BytesIO()
    Image.new("RGB", (64, 64)).save(file, kind)
    url = f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
    assert (
        count_chat(with_part({"type": "image_url", "image_url": {"url": url}}), "gpt-4o-mini").tokens == 8507
    )
    assert count_request({"input": with_part({"type": "input_image", "image_url": url})}).tokens == 255 + 7


@pytest.mark.parametrize("url", ["data:image/png;base64,AAAA", "data:image/png;base64,A", "data:,é"])
def test_an_unreadable_image_is_counted_at_the_largest_size(url):
    assert count_chat(with_part({"type": "image_url", "image_url": {"url": url}})).tokens == 85 + 8 * 170 + 7


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        ("Hello", "messages must be a list"),
        (HELLO[0], "messages must be a list"),
        (["Hello"], r"messages\[0\] must be an object"),
        ([{"content": "Hello"}], r"messages\[0\].role must be a string, but is missing"),
        ([{"messages": HELLO}], r"messages\[0\] is a whole request"),
        ([{"role": "user", "content": 5}], r"messages\[0\].content must be a list"),
        ([{"type": "system", "content": "Hello"}], "unknown type 'system'"),
        ([{"type": "human", "data": {"content": "Hello"}}], "unknown type 'human'"),
        ([{**HELLO[0], "attachment": b"Hello"}], r"messages\[0\].attachment must hold only JSON"),
        (with_part({"type": "text"}), r"content\[0\].text must be a string"),
        (with_part({"type": "input_audio"}), "cannot be counted"),
        (with_part({"type": "image_url", "image_url": {"width": 5}}), "both width and height"),
    ],
)
def test_malformed_messages_are_named(messages, message):
    with pytest.raises(ValueError, match=message):
        count_chat(messages)


def test_an_unknown_model_is_an_error():
    with pytest.raises(ValueError, match="no-such-model"):
        count_chat(HELLO, "no-such-model")
