"""From chats to rows of ids and labels, and noticing what their template leaves out.

`ChatEncoder` and the commands share this.
"""

import functools
import json
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple, get_args

import numpy as np

from hf_tiktoken._support.tokens import lengths_of, starts_of
from hf_tiktoken.corpus.chats.control_tokens import ControlTokens, Originals
from hf_tiktoken.corpus.chats.layouts import Chat, Fields, texts_of
from hf_tiktoken.corpus.chats.replies import THINKING_TAG, ReplyFinder
from hf_tiktoken.corpus.chats.sandbox import Rendering, Span, TemplateRejects
from hf_tiktoken.corpus.chats.sources import choose_source
from hf_tiktoken.corpus.chats.template import PROBE_TOOLS, ProbedTemplate, probe_messages
from hf_tiktoken.corpus.rows import LABELS, NOT_LEARNED, OFFSETS, TokenRows
from hf_tiktoken.engine import Encoder

TrainOn = Literal["assistant", "last", "all"]
_OPEN_END = (
    "writes no token after a chat's last reply, so the model would not learn to stop there. If the next "
    "turn's tag ends a reply, end each chat with an empty user message."
)
_THINKING_TAG, _WORD = re.compile(THINKING_TAG), re.compile(r"\w+")
_SAMPLE_CHARACTERS, _SAMPLE_WORDS = 60, 8


class RenderedChat(NamedTuple):
    text: str
    """It has stand-ins where the chat spells control tokens."""
    learned: list[Span]
    originals: Originals


class ChatLabeller:
    """Renders chats one at a time, so that an error can name its record, and encodes them in batches.

    Args:
        encoder: The tokenizer.
        sources: Its chat templates, by name.
        train_on: Which tokens get labels.
        options: Variables for the template. A chat's own take their place.
        note: Is told, once for each kind, of text that the template leaves out.

    Raises:
        ValueError: If there is no template, or its replies cannot be found.
    """

    def __init__(
        self,
        encoder: Encoder,
        sources: Mapping[str, str],
        train_on: TrainOn = "assistant",
        options: Fields | None = None,
        note: Callable[[str], None] = lambda message: None,
    ) -> None:
        name = encoder.spec.name or "this tokenizer"
        if train_on not in get_args(TrainOn):
            raise ValueError(f"train_on must be 'assistant', 'last' or 'all', not {train_on!r}.")
        if not sources:
            raise ValueError(
                f"There is no chat template in {name}. Use the tokenizer of an instruction-tuned model, or "
                "give this one a chat_template."
            )
        self.encoder, self._sources, self._train_on = encoder, dict(sources), train_on
        self._options, self._note, self._noted = options or {}, note, set[str]()
        self._name = f"the chat template of {name}"
        self._template = functools.cache(
            lambda source: ProbedTemplate(source, encoder.spec.roles, self._name)
        )
        self._finder = functools.lru_cache(maxsize=64)(self._new_finder)

        probe, plain = Chat(probe_messages("user", "assistant"), options=self._options), ""
        with suppress(TemplateRejects):  # it may need something that the real chats have
            plain = self._template(sources.get("default", "")).render(probe).text
        self._controls = ControlTokens(encoder, "\n".join(sources.values()), plain)
        self._ends_openly = plain.rstrip().endswith(probe.messages[-1]["content"])
        if plain:
            try:
                self._learned_spans(probe, self._template(sources["default"]).render(probe))
            except ValueError as error:
                raise ValueError(f"{str(error)[0].upper()}{str(error)[1:]}.") from None

    def settings(self) -> tuple[object, ...]:
        """All that decides the rows, other than the tokenizer's vocabulary and steps."""
        return self._sources, dict(self.encoder.spec.roles), self._train_on, self._options

    def render(self, chat: Chat) -> RenderedChat:
        """Raises ValueError with a clause that can follow the chat's place."""
        if self._options:
            chat = chat._replace(options=self._options | chat.options)
        try:
            chat, originals = self._controls.disarmed(chat)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        rendering = self._template(choose_source(self._sources, bool(chat.tools))).render(chat)
        if originals:
            self._controls.check_rendering(rendering.text, chat)
        learned = self._learned_spans(chat, rendering)
        for kind in omissions(chat, rendering, self._noted):
            self._note_once(kind, f"leaves out {kind}, so the rows do too.")
        if self._ends_openly and chat.messages[-1]["role"] == "assistant":
            self._note_once("the end", _OPEN_END)
        return RenderedChat(rendering.text, learned, originals)

    def _note_once(self, kind: str, clause: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            self._note(f"T{self._name[1:]} {clause}")

    def encode(self, chats: Sequence[RenderedChat], *, offsets: bool = False) -> TokenRows:
        """A row for each chat, with its labels. A token is learned if any of its characters is."""
        rows = self._controls.encode([chat.text for chat in chats], [chat.originals for chat in chats])
        # Counting characters through the whole batch lets one search find the tokens of every span.
        text_starts = starts_of([len(chat.text) for chat in chats])[:-1]
        spans = np.array([span for chat in chats for span in chat.learned], np.int64).reshape(-1, 2)
        spans += np.repeat(text_starts, [len(chat.learned) for chat in chats])[:, None]
        shifts = np.repeat(text_starts, lengths_of(rows.row_starts))
        starts, ends = (rows.extras[OFFSETS][:, side] + shifts for side in (0, 1))
        spans = spans[spans[:, 0] < spans[:, 1]]
        firsts, stops = ends.searchsorted(spans[:, 0], "right"), starts.searchsorted(spans[:, 1])
        firsts, stops, spans = (values[firsts < stops] for values in (firsts, stops, spans))
        # A header's token that takes in the white space after it, as Phi-3's do, is still the header.
        firsts += (starts[firsts] < spans[:, 0]) & np.isin(rows.ids[firsts], self._controls.ids)

        labels = np.full(len(rows.ids), NOT_LEARNED, np.int32)
        for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
            labels[first:stop] = rows.ids[first:stop]
        return rows._replace(extras={LABELS: labels, **(rows.extras if offsets else {})})

    def count(self, chat: Chat) -> int:
        """The length of the chat's row."""
        rendered = self.render(chat._replace(unlearned=frozenset()))
        return len(self.encode([rendered]).ids if rendered.originals else self.encoder.ids_of(rendered.text))

    def _learned_spans(self, chat: Chat, rendering: Rendering) -> list[Span]:
        if self._train_on == "all":
            return self._all_but_unlearned(chat, rendering)
        messages = enumerate(chat.messages[chat.n_prompt :], chat.n_prompt)
        replies = [index for index, message in messages if message["role"] == "assistant"]
        learned = set(replies[-1:] if self._train_on == "last" else replies) - chat.unlearned
        # Documents differ from chat to chat, and do not change how a reply starts.
        options = json.dumps(chat.options | {"documents": None}) if chat.options else "{}"
        return self._finder(bool(chat.tools), options).find(chat, rendering, learned)

    def _new_finder(self, has_tools: bool, options: str) -> ReplyFinder:
        like = Chat([], PROBE_TOOLS if has_tools else None, json.loads(options))
        template = self._template(choose_source(self._sources, has_tools))
        return ReplyFinder(template, like, self.encoder.spec.roles.get("eos_token"))

    def _all_but_unlearned(self, chat: Chat, rendering: Rendering) -> list[Span]:
        left_out: list[Span] = []
        for index in chat.unlearned:
            turn, text = (
                rendering.turns.get(index),
                "".join(texts_of(chat.messages[index].get("content"))).strip(),
            )
            is_merged = any(turn is rendering.turns.get(i) for i in {index - 1, index + 1} - chat.unlearned)
            if turn and not is_merged:
                left_out += turn
            elif (
                text and rendering.text.count(text) == 1
            ):  # a system message is often written before the loop
                left_out.append((start := rendering.text.index(text), start + len(text)))
            else:
                raise ValueError(f"message {index + 1} has the weight 0, but {self._name} gives it no turn")
        spans, start = [], 0
        for end, next_start in sorted(left_out):
            spans.append((start, end))
            start = max(start, next_start)
        return [*spans, (start, len(rendering.text))]


def omissions(chat: Chat, rendering: Rendering, known: Container[str]) -> Iterator[str]:
    """The kinds of text, other than those `known`, that are missing from the rendering."""
    text, end = rendering.text, 0
    for index, message in enumerate(chat.messages):
        if turn := rendering.turns.get(index):
            start, end = turn[0][0], turn[-1][1]
        else:
            start = end
        content = message.get("content")
        if (
            len(message) == 2
            and type(content) is str
            and text.find(content[:_SAMPLE_CHARACTERS], start, end) >= 0
        ):
            continue
        for kind, said in _texts(message):
            if kind in known or text.find(said[:_SAMPLE_CHARACTERS], start, end if turn else None) >= 0:
                continue
            # Only a reply is always written in its own turn.
            if not _has_words_of(said, text[start:end] if turn else "") and (
                message["role"] == "assistant" or not _has_words_of(said, text)
            ):
                yield kind
        if "tool_calls" in message and "some tool calls" not in known:
            # A reply that says "I will search" does not show that its call of `search` was written.
            rest = text[start:end] if turn else ""
            for _, said in _texts(message):
                rest = rest.replace(said, "", 1)
            if any(call["function"]["name"] not in rest for call in message["tool_calls"]):
                yield "some tool calls"
    if chat.tools and "the tools" not in known:
        function = chat.tools[0].get("function", chat.tools[0])
        if isinstance(function, dict) and str(function.get("name", "")) not in text:
            yield "the tools"


def _texts(message: Fields) -> Iterator[tuple[str, str]]:
    role = message["role"]
    for text in texts_of(message.get("content")):
        is_reasoning = role == "assistant" and "</think>" in text
        yield "some reasoning" if is_reasoning else f"the text of some {role} messages", text.strip()
    if "reasoning_content" in message:
        yield "some reasoning", message["reasoning_content"].strip()


def _has_words_of(said: str, text: str) -> bool:
    """Templates quote text as JSON, and lay reasoning out anew, but they keep the words."""
    return all(
        word[0] in text for word in islice(_WORD.finditer(_THINKING_TAG.sub(" ", said)), _SAMPLE_WORDS)
    )
