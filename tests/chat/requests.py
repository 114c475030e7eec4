"""Parts of requests that the chat tests share."""

HELLO = [{"role": "user", "content": "Hello"}]
LONG = " word" * 100
CALL = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": '{"city":"Rome"}'}}


def tool(properties=None, **function):
    parameters = {"type": "object", "properties": properties or {}}
    return {
        "type": "function",
        "function": {"name": "weather", "description": "Look it up", "parameters": parameters, **function},
    }


def with_part(part):
    return [{"role": "user", "content": [part]}]
