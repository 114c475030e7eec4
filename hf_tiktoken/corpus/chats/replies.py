"""Finding, in a rendered chat, what the model would have to generate.

The rendering says where each turn lies. Probes show how much of a reply's turn is the generation prompt, and
where it ends. Whatever the probes do not explain is refused.
"""

import functools
import operator
import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.corpus.chats.layouts import Chat
from hf_tiktoken.corpus.chats.sandbox import Rendering, Span, TemplateRejects
from hf_tiktoken.corpus.chats.template import PROBE_FUNCTION, ProbedTemplate, probe_messages, roles_through

THINKING_TAG = r"(?i:[<\[◁][^<>\[\]\s]*(?:think|thought|reason|channel)[^<>\[\]\s]*[>\]▷](?:thought)?)"
_THINKING = re.compile(rf"(?:{THINKING_TAG}\s*)*\Z")
_ROLE = operator.itemgetter("role")
_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]")
_PIECE = re.compile(rf"{THINKING_TAG}|\s")


class _Opening(NamedTuple):
    """How a reply's turn starts."""

    header: str
    """Every such turn has this."""
    prompts: tuple[str, ...]
    """The generation prompt, then ever shorter starts of it, as a past turn may lack its `<think>`."""


class _Ending(NamedTuple):
    surplus: tuple[str, ...]
    """What a turn may hold after the token that ends it, besides white space."""
    stops: tuple[str, ...]
    """Tags that end a reply though they open the next turn, as GLM's `<|user|>` does."""


class ReplyFinder:
    """For the chats of one template that have the options of `like`, and tools if it has."""

    def __init__(self, template: ProbedTemplate, like: Chat, eos_token: str | None) -> None:
        self._template, self._like, self._eos_token = template, like, eos_token
        self._opening_after = functools.cache(self._probe_opening)
        self._check = functools.cache(self._check_on_probe)

    def find(self, chat: Chat, rendering: Rendering, learned: Container[int]) -> list[Span]:
        """The spans of the replies whose indices are in `learned`. Raises ValueError where it is not sure."""
        if self._follows_marks:
            return self._marked(chat, rendering, learned)
        for role in {"user", *map(_ROLE, chat.messages)}:
            self._check(role)
        return self._unmarked(chat, rendering, learned)

    def _unsure(self, reason: str) -> ValueError:
        return ValueError(
            f"the replies cannot be found for sure in {self._template.name}, since {reason}. Put "
            "{% generation %} and {% endgeneration %} around them in the template, or train on all tokens"
        )

    def _turns(
        self, chat: Chat, rendering: Rendering, learned: Container[int]
    ) -> Iterable[tuple[int, list[Span]]]:
        """The learned replies that were rendered, each with its index."""
        for index, message in enumerate(chat.messages):
            if message["role"] != "assistant":
                continue
            turn = rendering.turns.get(index)
            if turn is None:
                if index in learned and message.get("content"):
                    raise self._unsure(f"it gives message {index + 1} no turn")
            elif turn is not rendering.turns.get(index - 1):
                if index in learned:
                    yield index, turn
            elif (index in learned) != (index - 1 in learned):
                raise ValueError(
                    f"{self._template.name} merges messages {index} and {index + 1}, but only one of them "
                    "is to be learned"
                )

    def _marked(self, chat: Chat, rendering: Rendering, learned: Container[int]) -> list[Span]:
        replies = [index for index, message in enumerate(chat.messages) if message["role"] == "assistant"]
        if all(index in learned for index in replies):
            return rendering.marked
        turns = sorted(span for _, turn in self._turns(chat, rendering, learned) for span in turn)
        spans = []
        for start, end in reversed(rendering.marked):
            while turns and turns[-1][0] >= end:
                turns.pop()
            if turns and turns[-1][1] > start:
                spans.append((start, end))
        return spans[::-1]

    def _unmarked(self, chat: Chat, rendering: Rendering, learned: Container[int]) -> list[Span]:
        text, spans, (surplus, stops) = rendering.text, [], self._ending
        for index, turn in self._turns(chat, rendering, learned):
            header, prompts = self._opening_after(chat.messages[index - 1]["role"] if index else "")
            first, first_end = turn[0]
            if not text.startswith(header, first, first_end):
                raise self._unsure(f"message {index + 1} does not start with its generation prompt")
            for prompt in prompts:
                if text.startswith(prompt, first, first_end):
                    first += len(prompt)
                    break
            # A turn has several parts where the results of its calls are written inside it.
            for start, end in ((first, first_end), *turn[1:]):
                if stops and (stop := next((s for s in stops if text.startswith(s, end)), None)):
                    spans.append((start, end + len(stop)))
                    continue
                reply = text[start:end].rstrip()
                if reply.endswith(surplus):
                    reply = reply.removesuffix(next(filter(reply.endswith, surplus)))
                if reply:
                    spans.append((start, start + len(reply)))
        return spans

    def _probe(self, *roles: str, prompts: bool = False) -> tuple[Chat, Rendering]:
        chat = self._like._replace(messages=probe_messages(*roles))
        return chat, self._template.render(chat, add_generation_prompt=prompts)

    @lazy
    def _follows_marks(self) -> bool:
        return "generation" in self._template.source and bool(self._probe("user", "assistant")[1].marked)

    def _around(self, chat: Chat, rendering: Rendering, index: int) -> tuple[str, str]:
        """What a probe's turn has before its content, and after it."""
        content = chat.messages[index]["content"]
        for start, end in rendering.turns.get(index, ())[:1]:
            before, found, after = rendering.text[start:end].partition(content)
            if found:
                return before, after
        raise self._unsure("it does not write each reply in its own turn of a loop over the messages")

    def _probe_opening(self, role: str) -> _Opening:
        """How a reply starts after a message of `role`, or for "" at the start of the chat."""
        if role == "user":
            return self._opening_by_prompt(("user",))
        usual = self._opening_after("user")
        try:
            header, prompts = self._opening_by_prompt(roles_through(role) if role else ())
        except ValueError:
            if not usual.header:
                raise
            return usual  # each turn is checked for that header
        return _Opening(header, tuple(sorted({*prompts, *usual.prompts}, key=len, reverse=True)))

    def _opening_by_prompt(self, roles: tuple[str, ...]) -> _Opening:
        chat, answered = self._probe(*roles, "assistant")
        lead, _ = self._around(chat, answered, len(roles))
        before, prompt = (
            answered.text[: answered.turns[len(roles)][0][0]],
            self._probe(*roles, prompts=True)[1].text,
        )
        # Earlier turns may change once a reply follows, so the two are compared from their last text on.
        texts = [message.get("content", PROBE_FUNCTION) for message in chat.messages]
        if anchor := next((text for text in reversed(texts) if text in before), None):
            before, prompt = before.rpartition(anchor)[2], prompt.rpartition(anchor)[2]
        if not prompt.startswith(before) and prompt.rstrip() != before.rstrip():
            raise self._unsure("its generation prompt is not how it starts a reply")
        prompt = prompt[len(before) :]
        header = _THINKING.sub("", prompt).rstrip()
        if not (header and lead.startswith(header)):
            if _THINKING.sub("", lead).strip():
                problem = "its generation prompt is not how it starts a reply"
                raise self._unsure(problem if header else "it has no generation prompt")
            header = ""
        ends = {len(prompt), len(header), *(piece.end() for piece in _PIECE.finditer(prompt, len(header)))}
        return _Opening(header, tuple(prompt[:end] for end in sorted(ends, reverse=True)))

    @lazy
    def _ending(self) -> _Ending:
        chat, rendering = self._probe("user", "assistant", "user", "assistant")
        past, last = (self._around(chat, rendering, index)[1].rstrip() for index in (1, 3))
        if not past:
            return _Ending(
                (), (*_tag_after(rendering, 1), *_tag_after(rendering, 3), *self._stops_of_calls(True))
            )
        end = past
        if self._eos_token and self._eos_token in past:
            end = past[: past.index(self._eos_token) + len(self._eos_token)]
        elif 2 in rendering.turns and not self._around(chat, rendering, 2)[0].strip():
            raise self._unsure("the end of a reply runs into the next header")
        surplus = {trail[len(end) :] for trail in (past, last) if trail.startswith(end)} - {""}
        return _Ending(tuple(sorted(surplus, key=len, reverse=True)), self._stops_of_calls(False))

    def _stops_of_calls(self, turns_are_open: bool) -> tuple[str, ...]:
        """The tag that opens a result, if the model is to stop by writing it."""
        try:
            waiting, answered = self._probe("user", "call")[1], self._probe("user", "call", "tool")[1]
        except TemplateRejects:
            return ()
        return tuple(tag for tag in _tag_after(answered, 1) if turns_are_open or waiting.text.endswith(tag))

    def _check_on_probe(self, role: str) -> None:
        """Raises ValueError unless, around a message of `role`, the replies and nothing else are found."""
        is_reply_next = role not in ("system", "developer", "assistant")
        roles = (
            *roles_through(role),
            *(() if is_reply_next else ("user",)),
            "assistant",
            "user",
            "assistant",
        )
        try:
            chat, rendering = self._probe(*roles)
        except TemplateRejects as error:
            raise self._unsure(
                f"it rejects a simple chat with a {role} message ({error.__cause__})"
            ) from None
        spans = self._unmarked(chat, rendering, range(len(roles)))
        found = "\0".join(rendering.text[start:end] for start, end in spans)
        for message in chat.messages:
            if "content" in message and (message["content"] in found) != (message["role"] == "assistant"):
                raise self._unsure(f"it mixes the text of a {message['role']} message with other turns")


def _tag_after(rendering: Rendering, index: int) -> tuple[str, ...]:
    """The tag that directly follows the first part of a turn, if there is one."""
    tag = _TAG.match(rendering.text, rendering.turns[index][0][1]) if index in rendering.turns else None
    return (tag[0],) if tag else ()
