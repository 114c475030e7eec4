"""Walking a request to add up its tokens by OpenAI's rules, and to note what in it had to be estimated."""

import json
import re
from collections.abc import Callable, Mapping, Set
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

from hf_tiktoken.tools.chat import declarations, fields, images
from hf_tiktoken.tools.chat.fields import Fields, compact_json, fields_of, objects_in, text_of
from hf_tiktoken.tools.chat.rules import PUBLISHED_FOR_MESSAGES, PUBLISHED_FOR_TOOLS, ChatRules

SYSTEM_ROLES = ("system", "developer")
PLAIN_ROLES = (*SYSTEM_ROLES, "user", "assistant")
TEXT_PARTS = {
    **dict.fromkeys(("text", "input_text", "output_text", "summary_text", "reasoning_text"), "text"),
    "refusal": "refusal",
}
"""The types of content part that hold text, and the field that each keeps it in."""
_IMAGE_PARTS = ("image_url", "input_image", "computer_screenshot")
_IMAGE_FIELDS = fields.BOOKKEEPING | {"image_url", "url", "file_id", "detail", "width", "height"}
_REQUEST_FIELDS = fields.REQUEST_SETTINGS | fields.HELD_BY_THE_SERVER
_CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output", "computer_call_output")
# The other items of the Responses API: what its built-in tools do, and notes to the model.
_OTHER_ITEMS = re.compile(
    r"\w+_(call|output)|mcp_\w+|program|additional_tools|configuration_update|compaction_trigger"
    r"|reasoning_deadline|current_time_reminder"
)
_ENCRYPTED_CHARACTERS_A_TOKEN = 4
"""Four characters of base64 hold three bytes, which is less than a token of most text takes."""


class ChatModel(NamedTuple):
    """How one model reads a request.

    Attributes:
        base_model: The model's name as `vocab.models.base_name` gives it.
        rules: What its generation adds to the text.
        count: Gives the tokens in a text.
        openings: The tokens that a message costs beside its content, for each of PLAIN_ROLES.
        reasons: Why every count for this model is an estimate, if it is.
    """

    base_model: str
    rules: ChatRules
    count: Callable[[str], int]
    openings: dict[str, int]
    reasons: tuple[str, ...]


class Tally:
    """The running count of one request.

    Each method removes the fields that it has a rule for, and hands the rest to `add_unread`. So no text
    counts as nothing.

    Attributes:
        reasons: What had to be estimated, as the keys of a dict, which keeps their order.
        uncounted: What only the server could count, in the same form.
    """

    def __init__(self, model: ChatModel) -> None:
        self.tokens = model.rules.reply
        self.reasons = dict.fromkeys(model.reasons)
        self.uncounted: dict[str, None] = {}
        self._model = model
        self._rules = model.rules
        self._count = model.count
        self._names_by_call_id: dict[str, str] = {}

    def add_request(self, request: Fields) -> None:
        """Count a Chat Completions or Responses body."""
        messages = fields.take_messages(request)
        first = dict(messages[0][0]) if messages else {}
        if messages and messages[0][1] == "system":
            self.estimate("'system' in the request")
        for message, where in messages:
            self.add_message(message, where)
        sections = [text for text in (self._take_tools(request), self.take_format(request)) if text]
        if sections:
            self._add_to_system_message("\n\n".join(sections), first)
        self.add_rest_of_request(request)

    def add_rest_of_request(self, request: Fields) -> None:
        """Count what is left of a request once its messages, tools and format have been removed."""
        for name in sorted(request.keys() & fields.HELD_BY_THE_SERVER):
            self._leave_uncounted(f"what {name!r} adds on the server")
        if (stored := request.get("prompt")) and isinstance(stored, Mapping):
            self.add_unread(dict(stored), {"id", "version"}, "prompt")
        self.add_unread(request, _REQUEST_FIELDS, "request")

    def add_message(self, message: Fields, where: str) -> None:
        """Count a message, or any other item of a Responses `input`. It removes fields from `message`."""
        kind = text_of(message.get("type", "message"), f"{where}.type")
        if kind in _CALL_ITEMS:
            self._add_calls([(message, where)])
        elif kind in _RESULT_ITEMS:
            self._add_result(message, "output", where)
        elif message.get("role") in ("tool", "function"):
            self._add_result(message, "content", where)
        elif kind == "message" or ("content" in message and "role" in message):
            self._add_turn(message, where)
        elif kind in ("reasoning", "compaction"):
            self._add_encrypted(message, kind, where)
        elif kind == "item_reference":
            self._leave_uncounted("what an item_reference stands for")
            self.add_unread(message, fields.BOOKKEEPING, where)
        elif _OTHER_ITEMS.fullmatch(kind):
            self.estimate(f"{kind} items")
            if kind == "image_generation_call" and message.pop("result", None):
                self._add_image({}, where)
            shown = {key: value for key, value in message.items() if key not in fields.BOOKKEEPING}
            self.tokens += self._model.openings["assistant"] + self._count(compact_json(shown, where))
        else:
            raise ValueError(
                f'{where} has the unknown type {kind!r}. Give it in OpenAI\'s format, with a "role" and '
                'its "content".'
            )

    def add_unread(self, left_over: Fields, free: Set[str], where: str) -> None:
        """Count each field that no rule has read as its text or JSON, unless it is known to be `free`."""
        for key, value in left_over.items():
            if key not in free and value not in ([], {}):
                text = value if isinstance(value, str) else compact_json(value, f"{where}.{key}")
                self.tokens += self._count(text)
                self.estimate(f"the unknown field {key!r}, counted as text")

    def estimate(self, reason: str) -> None:
        """Note why the count may differ from the real one."""
        self.reasons[reason] = None

    def _leave_uncounted(self, what: str) -> None:
        self.uncounted[what] = None
        self.estimate(f"{what}, which is not counted")

    def _add_encrypted(self, item: Fields, kind: str, where: str) -> None:
        """Count the model's reasoning, or its summary of earlier turns, which the API encrypts."""
        self.estimate(f"{kind} items")
        encrypted = text_of(item.pop("encrypted_content", ""), f"{where}.encrypted_content")
        if "id" in item and not encrypted and not item.get("content"):
            self._leave_uncounted(f"{kind} with no encrypted_content")
        self.tokens += len(encrypted) // _ENCRYPTED_CHARACTERS_A_TOKEN
        for key in ("summary", "content"):
            self._add_content(item.pop(key, ""), f"{where}.{key}")
        self.add_unread(item, fields.BOOKKEEPING, where)

    def _add_turn(self, message: Fields, where: str) -> None:
        if "role" not in message and message.keys() & {"messages", "input", "body"}:
            raise ValueError(f"{where} is a whole request. Give requests one at a time, or one on each line.")
        role = text_of(message.pop("role", None), f"{where}.role")
        if "audio" in message:
            raise ValueError(f"{where} holds audio, whose tokens cannot be counted here. Remove it.")
        calls = list(objects_in(message.pop("tool_calls", ()), f"{where}.tool_calls"))
        if "function_call" in message:
            calls.append(({"function": message.pop("function_call")}, f"{where}.function_call"))
        content = message.pop("content", "")
        if content or not calls:
            if role not in PLAIN_ROLES:
                self.estimate(f"the role {role!r}")
            self.tokens += self._model.openings.get(role) or self._rules.message + self._count(role)
            self._add_content(content, f"{where}.content")
        if "refusal" in message:
            self.estimate("refusals")
            self._add_content(message.pop("refusal"), f"{where}.refusal")
        if "name" in message:
            self.tokens += self._rules.name + self._count(text_of(message.pop("name"), f"{where}.name"))
        if calls:
            self._add_calls(calls)
        self.add_unread(message, fields.BOOKKEEPING, where)

    def _add_content(self, content: object, where: str) -> None:
        if isinstance(content, str):
            self.tokens += self._count(content)
            return
        for part, part_where in objects_in(content, where):
            kind = text_of(part.get("type"), f"{part_where}.type")
            if key := TEXT_PARTS.get(kind):
                self.estimate("content parts")
                self.tokens += self._count(text_of(part.pop(key, None), f"{part_where}.{key}"))
                self.add_unread(part, fields.BOOKKEEPING, part_where)
            elif kind in _IMAGE_PARTS:
                image = part.get("image_url", "")
                inner = {"url": image} if isinstance(image, str) else fields_of(image, part_where)
                self._add_image(part | inner, part_where)
            else:
                raise ValueError(
                    f"{part_where} has the type {kind!r}, whose tokens cannot be counted here. "
                    "Remove it, or put its text in a text part."
                )

    def _add_image(self, image: Fields, where: str) -> None:
        self.add_unread(image, _IMAGE_FIELDS, where)
        detail = str(image.get("detail") or "auto")
        if detail not in images.DETAILS:
            raise ValueError(f"{where} has the detail {detail!r}. Choose from {', '.join(images.DETAILS)}.")
        width, height = image.get("width"), image.get("height")
        if width is None and height is None:
            size = images.size_in_data_url(text_of(image.get("url") or "", f"The URL in {where}"))
        elif (
            isinstance(width, Integral) and isinstance(height, Integral) and min(int(width), int(height)) > 0
        ):
            size = int(width), int(height)
        else:
            raise ValueError(f"{where} needs both width and height as whole numbers of pixels above 0.")
        price = images.price_for(self._model.base_model)
        self.tokens += price.tokens(size, detail)
        is_known = size or (detail == "low" and isinstance(price, images.Tiles))
        self.estimate(
            "images" if is_known else "images with no width and height, counted at the largest size"
        )

    def _add_calls(self, calls: list[tuple[Fields, str]]) -> None:
        """Count the calls of one message. Their ids are not billed."""
        self.estimate("tool calls")
        named_arguments = []
        for call, where in calls:
            # Chat Completions puts the name and arguments one level down, and Responses does not.
            call |= fields_of(call.pop("function", None) or call.pop("custom", {}), f"{where}.function")
            name = text_of(call.pop("name", ""), f"The name in {where}")
            arguments = call.pop("arguments" if "arguments" in call else "input", "")
            recipient = f"{call.pop('namespace', 'functions')}.{name}"
            named_arguments.append(
                (recipient, arguments if isinstance(arguments, str) else compact_json(arguments, where))
            )
            self._names_by_call_id[str(call.get("call_id", call.get("id")))] = name
            self.add_unread(call, fields.BOOKKEEPING, where)
        if len(calls) > 1 and self._rules.parallel_calls is not None:
            self.tokens += self._rules.parallel_calls
            named_arguments = [("multi_tool_use.parallel", _as_one_call(named_arguments))]
        for recipient, arguments in named_arguments:
            self.tokens += self._rules.message + self._rules.call
            self.tokens += self._count(f"assistant to={recipient}") + self._count(arguments)

    def _add_result(self, result: Fields, key: str, where: str) -> None:
        """Count a tool's result, which is a message with the tool's name in place of a role."""
        self.estimate("tool results")
        call_id = str(result.get("call_id", result.get("tool_call_id")))
        name = text_of(result.pop("name", self._names_by_call_id.get(call_id, "tool")), f"{where}.name")
        self.tokens += self._rules.message + self._count(name)
        if result.pop("role", None) != "function":
            self.tokens += self._rules.result
        content = result.pop(key, "")
        is_one_part = result.get("type") == "computer_call_output" and content
        self._add_content([content] if is_one_part else content, f"{where}.{key}")
        self.add_unread(result, fields.BOOKKEEPING | {"namespace"}, where)

    def _take_tools(self, request: Fields) -> str:
        """Count what having tools costs, and return the text that declares them."""
        tools = [tool for key in ("tools", "functions") for tool in objects_in(request.pop(key, ()), key)]
        choices = {key: request.pop(key) for key in ("tool_choice", "function_call") if key in request}
        declared = [text for tool, where in tools for text in self._declare(tool, where)]
        if not declared:
            return ""
        self.tokens += self._rules.tools + (
            0 if declared[0].startswith("//") else self._rules.undescribed_tool
        )
        if self._model.base_model in PUBLISHED_FOR_MESSAGES - PUBLISHED_FOR_TOOLS:
            self.estimate(f"tools on {self._model.base_model}")
        for key, choice in choices.items():
            self._add_choice(choice, key)
        return declarations.tools_section(declared)

    def _declare(self, tool: Fields, where: str) -> list[str]:
        kind = text_of(tool.pop("type", "function"), f"{where}.type")
        if kind == "namespace":
            self.estimate("namespaces of tools")
            fields.check_depth(tool, where)
            members = objects_in(tool.pop("tools", ()), f"{where}.tools")
            for key in ("name", "description"):
                self.tokens += self._count(text_of(tool.pop(key, ""), f"{where}.{key}"))
            self.add_unread(tool, fields.TOOL_SETTINGS, where)
            return [text for member, place in members for text in self._declare(member, place)]
        if kind not in ("function", "custom"):
            self._leave_uncounted(f"the built-in tool {kind}")
            self.add_unread(tool, fields.TOOL_SETTINGS, where)
            return []
        if kind in tool:
            where = f"{where}.{kind}"
            tool |= fields_of(tool.pop(kind), where)
        else:
            self.estimate("functions declared outside a tool")
        if tool.pop("defer_loading", False):
            self.estimate("deferred tools, counted without their parameters")
            tool.pop("parameters", None)
        if kind == "custom":
            self.estimate("custom tools")
            self.tokens += self._count(compact_json(tool.pop("format"), where)) if "format" in tool else 0
        old_layout = self._rules.old_functions and where.startswith("functions")
        text = declarations.declaration(tool, where, old_layout)
        if not declarations.is_like_the_cookbooks(tool):
            self.estimate("functions that are not flat, with a line of description for everything")
        self.add_unread(tool, fields.TOOL_SETTINGS | {"name", "description", "parameters"}, where)
        return [text]

    def _add_choice(self, choice: object, key: str) -> None:
        if choice != "auto":
            self.estimate(f"{key!r} in the request")
        if choice == "none":
            self.tokens += self._rules.no_tool
        elif not isinstance(choice, str) and key in self._rules.chosen:
            chosen = fields_of(choice, key)
            if name := fields_of(chosen.get("function", chosen), f"{key}.function").get("name"):
                self.tokens += self._rules.chosen[key] + self._count(text_of(name, f"The name in {key}"))

    def take_format(self, request: Fields) -> str:
        """Remove the request's formats, and give the text that asks for a reply in a JSON schema."""
        if request.keys().isdisjoint(("response_format", "text_format", "text")):
            return ""
        text_options = fields_of(request.pop("text", {}), "text")
        # The openai client's `responses.parse` takes `text_format`.
        formats = {key: request.pop(key, None) for key in ("response_format", "text_format")}
        formats["text.format"] = text_options.pop("format", None)
        self.add_unread(text_options, {"verbosity"}, "text")
        return "".join(self._format_section(wanted, where) for where, wanted in formats.items() if wanted)

    def _format_section(self, wanted: object, where: str) -> str:
        if isinstance(wanted, type) and hasattr(wanted, "model_json_schema"):
            wanted = {"type": "json_schema", "name": wanted.__name__, "schema": wanted.model_json_schema()}
        response_format = fields_of(wanted, where)
        kind = response_format.pop("type", "text")
        if kind != "text":
            self.estimate("a response format")
        if kind != "json_schema":
            self.add_unread(response_format, set(), where)
            return ""
        response_format |= fields_of(response_format.pop("json_schema", {}), where)
        self.add_unread(response_format, {"name", "description", "schema", "strict"}, where)
        return declarations.format_section(response_format, where)

    def _add_to_system_message(self, text: str, first: Fields) -> None:
        if not self._rules.tools_join_system or first.get("role") not in SYSTEM_ROLES:
            self.tokens += self._model.openings["system"] + self._count(text)
            return
        # The line ends between the two may merge with the last token of the message.
        content = first.get("content")
        before = content if isinstance(content, str) else ""
        self.tokens += self._count(f"{before}\n\n{text}") - self._count(before)


def _as_one_call(named_arguments: list[tuple[str, str]]) -> str:
    """The arguments of the wrapper through which gpt-4o makes several calls at once."""
    uses = []
    for recipient, arguments in named_arguments:
        # A model may write invalid JSON, which stays in the history as it is.
        with suppress(ValueError, RecursionError):
            arguments = compact_json(json.loads(arguments), "A call's arguments")
        uses.append(f'{{"recipient_name":"{recipient}","parameters":{arguments}}}')
    return f'{{"tool_uses":[{",".join(uses)}]}}'
