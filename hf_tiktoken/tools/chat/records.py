"""Counting a record of a file, which may be a request or a chat to train on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.corpus.chats.layouts import layout_of, read_chat, with_arguments_as_text
from hf_tiktoken.corpus.chats.sources import template_sources
from hf_tiktoken.engine import Encoder
from hf_tiktoken.tools.chat.counting import DEFAULT_MODEL, ChatCount, count_request

if TYPE_CHECKING:
    from hf_tiktoken.corpus.chats.labelling import ChatLabeller

_REQUEST_KEYS = {"model", "add_generation_prompt", "continue_final_message", "response_format", "extra_body"}


class RecordCounter:
    """By a chat template, a chat that ends with its reply has the tokens that `encode --chat` gives it."""

    def __init__(self, model: str | None, encoder: Encoder | None, note: Callable[[str], None]) -> None:
        self._model, self._encoder, self._note = model, encoder, note

    def __call__(self, record: object) -> ChatCount:
        fields = {"messages": record} if isinstance(record, list) else record
        layout = layout_of(fields)
        if layout is None or not isinstance(fields, dict):
            return count_request(record, self._model, encoding=self._encoder)  # type: ignore[arg-type]
        messages = fields.get("messages")
        last = messages[-1] if isinstance(messages, list) and messages else None
        if isinstance(messages, list) and not (isinstance(last, dict) and "from" in last):
            is_answered = isinstance(last, dict) and last.get("role") == "assistant"
            if not (is_answered and _REQUEST_KEYS.isdisjoint(fields) and self._labeller):
                return count_request(fields, self._model, encoding=self._encoder)
        chat = read_chat(fields)
        if self._labeller:
            return ChatCount(self._labeller.count(chat), self._model or DEFAULT_MODEL)
        request = {"messages": list(map(with_arguments_as_text, chat.messages)), "tools": chat.tools}
        return count_request(request, self._model, encoding=self._encoder)

    @lazy
    def _labeller(self) -> "ChatLabeller | None":
        if not (self._encoder and (sources := template_sources(None, self._encoder.spec))):
            return None
        from hf_tiktoken.corpus.chats.labelling import ChatLabeller

        return ChatLabeller(self._encoder, sources, "all", note=self._note)
