"""`count_chat` and `count_request`."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hf_tiktoken.engine import open_encoder
from hf_tiktoken.tools.chat.fields import Fields, fields_of, items_of, text_of
from hf_tiktoken.tools.chat.rules import PUBLISHED_FOR_MESSAGES, rules_for
from hf_tiktoken.tools.chat.tally import PLAIN_ROLES, ChatModel, Tally
from hf_tiktoken.tools.chat.templates import ChatTemplate, template_of
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike
from hf_tiktoken.vocab.models import base_name, find_model, is_fine_tune, model_named

DEFAULT_MODEL = "gpt-4o"


@dataclass(frozen=True, slots=True)
class ChatCount:
    """The prompt tokens of a request.

    Attributes:
        tokens: What the API would report as `prompt_tokens` or `input_tokens`.
        model: The model that it was counted for.
        reasons: Whatever in the request no rule published by OpenAI covers.
        uncounted: Whatever the server adds or holds, such as an earlier response. `tokens` leaves it out.

    Example:
        >>> ChatCount(772, "gpt-4o", ("images",)).estimated
        True
    """

    tokens: int
    model: str
    reasons: tuple[str, ...] = ()
    uncounted: tuple[str, ...] = ()

    @property
    def estimated(self) -> bool:
        """Whether the API's count may differ, for the `reasons` given."""
        return bool(self.reasons)

    def check_complete(self) -> None:
        """Call this before you compare `tokens` with a limit.

        Raises:
            ValueError: Something is `uncounted`, so the real prompt is longer by an unknown amount.

        Example:
            >>> count_request({"input": "Hello"}, encoding="gpt2").check_complete()
        """
        if self.uncounted:
            raise ValueError(
                f"No budget can be checked, since only the server can count {', and '.join(self.uncounted)}. "
                "Put that text in the request, or leave that part out and lower the budget to allow for it."
            )


def count_chat(
    messages: Iterable[object],
    model: str = DEFAULT_MODEL,
    tools: Iterable[object] | None = None,
    *,
    tool_choice: str | Mapping[str, object] | None = None,
    response_format: Mapping[str, object] | type | None = None,
    encoding: TokenizerLike | None = None,
) -> ChatCount:
    """Count the prompt tokens of Chat Completions messages, as OpenAI's API does.

    No URL is fetched. Unless an image is in a `data:` URL, give its `width` and `height` beside its `url`.

    Args:
        messages: Dicts in OpenAI's format, or the messages of the openai package's replies.
        model: An OpenAI model's name, or any name if `encoding` is given.
        tools: The request's `tools`.
        tool_choice: The request's `tool_choice`.
        response_format: The request's `response_format`, or a Pydantic class.
        encoding: The tokenizer of a model that is not OpenAI's: anything that `load` takes, or any fast
            tokenizer. If it has a chat template, the count is that of the template's text.

    Returns:
        The count, which also says whether it is an estimate, and why.

    Raises:
        ValueError: The model is unknown, or the request is malformed or holds audio or a file.

    Example:
        >>> count_chat([{"role": "user", "content": "Hello"}], "my-model", encoding="gpt2").tokens
        8
    """
    if not isinstance(model, str | None):
        raise TypeError('count_chat takes no tokenizer. Call it as count_chat(messages, model="gpt-4o").')
    counter = counter_for(model or DEFAULT_MODEL, encoding, responses_api=False)
    return counter.count_chat(items_of(messages, "messages"), tools, tool_choice, response_format)


def count_request(
    body: Mapping[str, object] | Iterable[object],
    model: str | None = None,
    *,
    encoding: TokenizerLike | None = None,
) -> ChatCount:
    """Count the prompt tokens of a whole request to the Chat Completions or Responses API.

    Args:
        body: The request, a line of a batch or fine-tuning file, or a bare list of messages.
        model: Replaces the request's own model. With neither, gpt-4o is taken.
        encoding: The tokenizer of a model that is not OpenAI's: anything that `load` takes, or any fast
            tokenizer. If it has a chat template, the count is that of the template's text.

    Returns:
        The count, which also says whether it is an estimate, and why.

    Raises:
        ValueError: The model is unknown, or the request is malformed or holds audio or a file.

    Example:
        >>> count_request({"model": "my-model", "input": "Hello", "temperature": 0}, encoding="gpt2").tokens
        8
    """
    request: Fields = fields_of(body, "The request") if isinstance(body, Mapping) else {"messages": body}
    if "custom_id" in request and "body" in request:
        if not str(url := request.get("url", "/responses")).endswith(("/chat/completions", "/responses")):
            raise ValueError(f"This request is for {url}. Only chat and Responses requests can be counted.")
        request = fields_of(request["body"], "body")
    if "extra_body" in request:  # the openai client sends its fields with the others
        request |= fields_of(request.pop("extra_body"), "extra_body")
    responses_api = "messages" not in request
    if responses_api and not request.keys() & {"input", "instructions"}:
        raise ValueError(
            'The request has no "messages" and no "input". Give a list of messages, or a request body.'
        )
    model = text_of(model or request.get("model") or DEFAULT_MODEL, "model")
    if "embedding" in model and responses_api:  # its `input` looks like that of a Responses request
        raise ValueError(f"This request is for the embedding model {model}. Give its input to count_tokens.")
    return counter_for(model, encoding, responses_api).count_request(request)


class RequestCounter:
    """Counts requests to one model: by its chat template if it has one, and otherwise by OpenAI's rules."""

    def __init__(self, name: str, encoding: TokenizerLike | None, responses_api: bool) -> None:
        base_model = base_name(name)
        encoder = open_encoder(model_named(name).encoding if encoding is None else encoding)
        self._name = name
        self.template: ChatTemplate | None = template_of(encoding, encoder)
        reasons = [] if self.template else _doubts_about_model(name, base_model, encoding, encoder.spec.name)
        if responses_api:
            reasons.append("the Responses API")
        if encoder.spec.assumption:
            reasons.append(f"the tokenizer ({encoder.spec.assumption})")
        rules = rules_for(base_model, responses_api)
        count = encoder.count
        openings = {role: rules.message + count(role) for role in PLAIN_ROLES}
        openings["assistant"] += rules.assistant
        self.model = ChatModel(base_model, rules, count, openings, tuple(reasons))

    def count_request(self, request: Fields) -> ChatCount:
        """The count of a request's body, whose fields it removes."""
        tally = Tally(self.model)
        if self.template:
            self.template.add_request(request, tally)
        else:
            tally.add_request(request)
        return ChatCount(tally.tokens, self._name, tuple(tally.reasons), tuple(tally.uncounted))

    def count_chat(
        self, messages: Sequence[object], tools: object, tool_choice: object, response_format: object
    ) -> ChatCount:
        """The count of these parts of a Chat Completions request."""
        is_bare = tools is None and tool_choice is None and response_format is None
        if is_bare and not self.template and (tokens := self._count_if_plain(messages)) is not None:
            return ChatCount(tokens, self._name, self.model.reasons)
        options = {"tools": tools, "tool_choice": tool_choice, "response_format": response_format}
        return self.count_request(fields_of({"messages": messages, **options}, "The request"))

    def _count_if_plain(self, messages: Sequence[object]) -> int | None:
        """The count if each message is just a role and a text. Most are, and need no other checks."""
        _, rules, count, openings, _ = self.model
        tokens = rules.reply
        for message in messages:
            if type(message) is not dict or len(message) != 2:
                return None
            role, content = message.get("role"), message.get("content")
            if type(content) is not str or role not in PLAIN_ROLES:
                return None
            tokens += openings[role] + count(content)
        return tokens


_cached_counter = functools.lru_cache(maxsize=64)(RequestCounter)


def counter_for(model: str, encoding: TokenizerLike | None, responses_api: bool) -> RequestCounter:
    """A counter, which is only reused without `encoding`: a file or a tokenizer can change between calls."""
    if encoding is None:
        return _cached_counter(model, None, responses_api)
    return RequestCounter(model, encoding, responses_api)


def _doubts_about_model(
    name: str, base_model: str, encoding: TokenizerLike | None, vocabulary: str
) -> list[str]:
    """Why OpenAI's published rules may not hold for this model, whatever the request."""
    reasons = []
    if base_model not in PUBLISHED_FOR_MESSAGES or is_fine_tune(name):
        reasons.append(f"the model {name}")
    known = find_model(name)
    if known and encoding is not None and vocabulary != known.encoding:
        reasons.append(f"the encoding {vocabulary} on {name}")
    elif known and not known.published:
        reasons.append(f"its vocabulary, which is assumed to be {known.encoding}")
    return reasons
