"""`trim_chat`: dropping the oldest messages of a conversation until it fits."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import TypeVar, cast

from hf_tiktoken.tools.chat.counting import DEFAULT_MODEL, ChatCount, counter_for
from hf_tiktoken.tools.chat.fields import Fields, items_of, objects_in
from hf_tiktoken.tools.chat.tally import PLAIN_ROLES, SYSTEM_ROLES, ChatModel, Tally
from hf_tiktoken.transformers.tokenizer_like import TokenizerLike

Message = TypeVar("Message")
_RESULT_ROLES = ("tool", "function")


def trim_chat(
    messages: Iterable[Message],
    max_tokens: int,
    model: str = DEFAULT_MODEL,
    tools: Iterable[object] | None = None,
    *,
    tool_choice: str | Mapping[str, object] | None = None,
    response_format: Mapping[str, object] | type | None = None,
    encoding: TokenizerLike | None = None,
) -> list[Message]:
    """Drop as few of the oldest messages as makes `count_chat` of the rest at most `max_tokens`.

    Earlier turns go first, each whole, so what is left starts with a user's message. Then go the oldest steps
    after the latest user message, such as a tool call with its results. That message, the newest step, and
    system and developer messages always stay.

    Args:
        messages: The conversation, oldest first. It is not changed.
        max_tokens: The budget for the whole prompt, with its tools and response format.
        model: As for `count_chat`, as are `tools`, `tool_choice`, `response_format` and `encoding`.

    Returns:
        A new list of the messages that stay, in their order.

    Raises:
        ValueError: Even the messages that always stay do not fit, `count_chat` refuses, or what stays
            has a part that only the server can count.

    Example:
        >>> chat = [{"role": role, "content": "Hello"} for role in ("system", "user", "assistant", "user")]
        >>> [message["role"] for message in trim_chat(chat, 15, "my-model", encoding="gpt2")]
        ['system', 'user']
    """
    given = cast(list[Message], items_of(messages, "messages"))
    tools = None if tools is None else items_of(tools, "tools")
    described = [message for message, _ in objects_in(given, "messages")]
    counter = counter_for(model, encoding, responses_api=False)
    cuts = _cuts_in_order(described)

    def kept_after(n_cuts: int) -> list[int]:
        dropped = {index for cut in cuts[:n_cuts] for index in cut}
        return [index for index in range(len(given)) if index not in dropped]

    def count_after(n_cuts: int) -> ChatCount:
        kept = [described[index] for index in kept_after(n_cuts)]
        return counter.count_chat(kept, tools, tool_choice, response_format)

    least = count_after(len(cuts)).tokens
    if counter.template:
        # A template may write a message differently by what surrounds it, so only whole chats can be counted.
        fewest = bisect_left(range(len(cuts)), True, key=lambda n: count_after(n).tokens <= max_tokens)
    else:
        fewest = _fewest_cuts_by_sums(described, cuts, counter.model, room=max_tokens - least)
    # A sum can be a few tokens low, since tools cost more when no system message comes first.
    for n_cuts in range(fewest, len(cuts) + 1):
        if (counted := count_after(n_cuts)).tokens <= max_tokens:
            counted.check_complete()
            return [given[index] for index in kept_after(n_cuts)]
    raise ValueError(
        f"The chat cannot fit in {max_tokens:,} tokens: what has to stay (system messages, tools, the latest "
        f"user message and the newest step after it) takes {least:,}. Raise max_tokens, or shorten those."
    )


def _fewest_cuts_by_sums(messages: list[Fields], cuts: list[list[int]], model: ChatModel, room: int) -> int:
    """How many cuts must be made for the messages of the others to fit in `room`, each counted alone."""
    tally, costs = Tally(model), []
    for index, message in enumerate(messages):
        before = tally.tokens
        tally.add_message(dict(message), f"messages[{index}]")
        costs.append(tally.tokens - before)
    n_cuts = len(cuts)
    while n_cuts and (room := room - sum(costs[index] for index in cuts[n_cuts - 1])) >= 0:
        n_cuts -= 1
    return n_cuts


def _cuts_in_order(messages: list[Fields]) -> list[list[int]]:
    """The indices of the messages that each cut drops: earlier turns, then the steps of the latest turn."""
    turns: list[list[list[int]]] = []
    latest_user = -1
    for index, (message, starts_step) in enumerate(zip(messages, _step_starts(messages), strict=True)):
        role = message.get("role", "assistant")  # calls and other Responses items have none
        if role in SYSTEM_ROLES:
            continue
        if role not in PLAIN_ROLES and role not in _RESULT_ROLES:
            raise ValueError(
                f"messages[{index}] has the role {role!r}, so it is not known whether it must stay. "
                f"Use one of {', '.join(PLAIN_ROLES + _RESULT_ROLES)}."
            )
        if not turns or (starts_step and role == "user"):
            turns.append([[]])
        elif starts_step:
            turns[-1].append([])
        turns[-1][-1].append(index)
        latest_user = index if role == "user" else latest_user
    if not turns:
        return []
    *earlier, latest = turns
    opens_with_user = messages[latest[0][0]].get("role") == "user"
    steps = [step for step in latest[int(opens_with_user) : -1] if latest_user not in step]
    return [*([index for step in turn for index in step] for turn in earlier), *steps]


def _step_starts(messages: list[Fields]) -> list[bool]:
    """For each message, whether a cut just before it leaves each result with its call.

    The API also refuses a reply or a call without the reasoning that led to it.
    """
    callers: dict[str, int] = {}
    is_reasoned = False
    needs = list(range(len(messages)))  # for each message, the earliest one that must stay with it
    for index, message in enumerate(messages):
        call_id = message.get("tool_call_id", message.get("call_id"))
        role, kind = message.get("role", "assistant"), str(message.get("type"))
        is_result = role in _RESULT_ROLES or kind.endswith("_output")
        is_reasoned = is_reasoned and role == "assistant" and not is_result
        if is_result or is_reasoned:
            before = max(index - 1, 0)
            needs[index] = callers.get(str(call_id), before) if is_result else before
        is_reasoned = is_reasoned or kind == "reasoning"
        if call_id is not None and not is_result:
            callers[str(call_id)] = index
        for call, _ in objects_in(message.get("tool_calls", ()), f"messages[{index}].tool_calls"):
            if "id" in call:
                callers[str(call["id"])] = index
    needed_from = [*accumulate(reversed(needs), min)][::-1]
    return [earliest == index for index, earliest in enumerate(needed_from)]
