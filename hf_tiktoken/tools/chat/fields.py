"""The fields of a request that never reach the model, and checked access to the others.

The lists follow the types of the openai package. In every function, `where` names a value's place
in the request, for error messages.
"""

import json
from collections.abc import Iterable, Iterator, Mapping

Fields = dict[str, object]
MAX_DEPTH = 200

REQUEST_SETTINGS = frozenset(
    {
        *("model", "n", "seed", "stop", "stream", "stream_options", "temperature", "top_p", "verbosity"),
        *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs", "prediction"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls", "truncation"),
        *("metadata", "store", "storage_routing", "service_tier", "user", "safety_identifier", "moderation"),
        *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "parallel_tool_calls"),
        *("reasoning", "reasoning_effort", "audio", "modalities", "image", "include", "access_programs"),
        *("background", "background_options", "context_management"),
        # Arguments of the openai client, which come along when a call's keywords are counted.
        *("timeout", "extra_headers", "extra_query"),
    }
)
# These stand for text that is added on OpenAI's side.
HELD_BY_THE_SERVER = frozenset({"previous_response_id", "conversation", "prompt", "web_search_options"})
# Bookkeeping on messages, parts, calls and results. `weight` is from fine-tuning files.
BOOKKEEPING = frozenset(
    {
        *("type", "id", "call_id", "tool_call_id", "status", "phase", "index", "caller", "async", "weight"),
        *("annotations", "logprobs", "parsed", "parsed_arguments", "prompt_cache_breakpoint"),
        *("async_", "cache_control"),
    }
)
TOOL_SETTINGS = frozenset({"type", "strict", "async", "allowed_callers", "cache_control"})


def fields_of(value: object, where: str) -> Fields:
    """A copy of a mapping, or of an object of the openai package, without its null fields."""
    mapping = value if type(value) is dict or isinstance(value, Mapping) else _dumped(value, where)
    return {key: item for key, item in mapping.items() if item is not None}


def _dumped(value: object, where: str) -> Fields:
    """The fields of a Pydantic object. Other libraries' messages keep their role or text in other places."""
    if isinstance(value, type) or not hasattr(value, "model_dump"):
        raise ValueError(f"{where} must be an object, but is {_kind(value)}.")
    dumped: Fields = value.model_dump()
    kind = type(value)
    if dumped.keys() >= {"role", "content"} or any(c.__module__.startswith("openai.") for c in kind.__mro__):
        return dumped
    raise ValueError(
        f"{where} is a {kind.__module__}.{kind.__name__}, which is not in OpenAI's format. Convert it first: "
        "LangChain has convert_to_openai_messages and convert_to_openai_tool, and LlamaIndex has "
        "to_openai_message_dicts."
    )


def text_of(value: object, where: str) -> str:
    """`value`, which must be a string."""
    if not isinstance(value, str):
        raise ValueError(f"{where} must be a string, but is {_kind(value)}.")
    return value


def items_of(value: object, where: str) -> list[object]:
    """The items of a list, or of any other iterable but a string or an object."""
    if type(value) is list:
        return value
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise ValueError(f"{where} must be a list, but is {_kind(value)}.")
    return list(value)


def objects_in(value: object, where: str) -> Iterator[tuple[Fields, str]]:
    """The fields and the place of each object in a list."""
    for index, item in enumerate(items_of(value, where)):
        yield fields_of(item, f"{where}[{index}]"), f"{where}[{index}]"


def take_messages(request: Fields) -> list[tuple[Fields, str]]:
    """Remove a request's messages, and give each with its place. A separate system prompt comes first."""
    key = "messages" if "messages" in request else "input"
    given = request.pop(key, [])
    if key == "input" and isinstance(given, str):
        given = [{"role": "user", "content": given}]
    messages = list(objects_in(given, key))
    # `system` is from Anthropic's API, and `instructions` from Responses.
    prompt_key = "system" if key == "messages" else "instructions"
    if prompt := request.pop(prompt_key, ""):
        messages.insert(0, ({"role": "system", "content": prompt}, prompt_key))
    return messages


def compact_json(value: object, where: str) -> str:
    """`value` as JSON with no spaces."""
    check_depth(value, where)
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except TypeError as error:
        raise ValueError(f"{where} must hold only JSON values: {error}.") from None


def check_depth(value: object, where: str, depth: int = 0) -> None:
    """Refuse a value that is nested so deeply that walking it could exhaust Python's stack."""
    if isinstance(value, dict | list | tuple):
        if depth >= MAX_DEPTH:
            raise too_deep(where)
        for item in value.values() if isinstance(value, dict) else value:
            check_depth(item, where, depth + 1)


def too_deep(where: str) -> ValueError:
    """The error for a value beyond MAX_DEPTH."""
    return ValueError(
        f"{where} is nested too deeply. The limit is {MAX_DEPTH} levels of JSON, which is about "
        f"{MAX_DEPTH // 2} objects inside one another in a schema. Flatten it."
    )


def _kind(value: object) -> str:
    return "missing" if value is None else f"of type {type(value).__name__}"
