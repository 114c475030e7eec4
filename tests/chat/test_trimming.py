import random

import pytest

from hf_tiktoken import count_chat, trim_chat
from tests.chat.requests import CALL, HELLO, LONG, tool


def conversation(seed):
    """Groups of messages, each of which must stay or go as a whole."""
    chance = random.Random(seed)
    groups = []
    for number in range(12):
        said = {"content": f"{number}" + " word" * chance.randrange(9)}
        ids = [f"call_{n}" for n in range(chance.randint(1, 3))]
        calls = {"role": "assistant", **said, "tool_calls": [{**CALL, "id": id_} for id_ in ids]}
        item = {"type": "function_call", "call_id": "c", "name": f"f{number}", "arguments": "{}"}
        thought = {"type": "reasoning", "encrypted_content": "A" * 20}
        kinds = [
            *([{"role": role, **said}] for role in ("user", "assistant", "system", "developer")),
            [calls, *({"role": "tool", "tool_call_id": id_, **said} for id_ in reversed(ids))],
            [
                {"role": "assistant", "function_call": CALL["function"]},
                {"role": "function", "name": "f", **said},
            ],
            [thought, item, {"type": "function_call_output", "call_id": "c", "output": "1"}],
            [
                *(thought, {"role": "assistant", **said}, item),
                {"type": "function_call_output", "call_id": "c", "output": "1"},
            ],
        ]
        groups.append(chance.choice(kinds))
    return [HELLO, *groups]


def shortenings(groups):
    """Whole turns go first, then the steps between the latest user message and the newest step."""
    others = [n for n, group in enumerate(groups) if group[0].get("role") not in ("system", "developer")]
    turns = [n for n in others if groups[n][0].get("role") == "user"]
    for start in [*turns, *(n for n in others if n > turns[-1])]:
        kept = (n for n in range(len(groups)) if n >= start or n == turns[-1] or n not in others)
        yield [message for n in kept for message in groups[n]]


@pytest.mark.parametrize("seed", range(12))
def test_trimming_keeps_the_longest_ending_that_fits(seed):
    groups, options = (
        conversation(seed),
        {"model": ("gpt-4o", "gpt-5")[seed % 2], "tools": [tool()] * (seed % 3)},
    )
    endings = list(shortenings(groups))
    counts = [count_chat(ending, **options).tokens for ending in endings]
    for budget in {count + step for count in counts for step in (-1, 0)}:
        if budget < min(counts):
            with pytest.raises(ValueError, match=f"takes {counts[-1]}"):
                trim_chat(endings[0], budget, **options)
        else:
            longest = next(ending for ending, count in zip(endings, counts, strict=True) if count <= budget)
            assert trim_chat(iter(endings[0]), budget, **options) == longest


def test_trimming_reads_each_message_a_few_times_however_many_there_are():
    class Message:
        reads = 0

        def model_dump(self):
            Message.reads += 1
            return HELLO[0]

    assert len(trim_chat([Message() for _ in range(1000)], 3 + 5 * 500)) == 500
    assert Message.reads < 4000


def test_a_call_keeps_its_reasoning_when_a_message_lies_between_them():
    step = [
        {"type": "reasoning", "encrypted_content": "A" * 400},
        {"role": "assistant", "content": "Let me look."},
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "Sunny"},
    ]
    reply = {"role": "assistant", "content": "It is sunny."}
    assert trim_chat([*HELLO, *step, reply], 100, "gpt-5") == [*HELLO, reply]


def test_a_task_outlasts_its_tool_rounds():
    task, rounds = {"role": "user", "content": "Fix the build."}, []
    for n in range(30):
        rounds.append({"role": "assistant", "tool_calls": [{**CALL, "id": f"c{n}"}]})
        rounds.append({"role": "tool", "tool_call_id": f"c{n}", "content": LONG})
    assert trim_chat([task, *rounds], 300) == [task, *rounds[-4:]]


def test_an_opening_greeting_stays_only_if_everything_fits():
    chat = [{"role": "assistant", "content": "Welcome"}, *HELLO]
    assert (trim_chat(chat, 13), trim_chat(chat, 12), trim_chat([], 3)) == (chat, HELLO, [])


def test_a_role_that_may_be_the_users_or_the_systems_is_refused():
    with pytest.raises(ValueError, match=r"messages\[0\] has the role 'System'"):
        trim_chat([{"role": "System", "content": LONG}, *HELLO], 50)


def test_no_budget_is_promised_for_what_only_the_server_can_count():
    with pytest.raises(ValueError, match="web_search"):
        trim_chat(HELLO, 1000, tools=[{"type": "web_search"}])
    assert (
        trim_chat([{"type": "item_reference", "id": "a"}, {"role": "user", "content": LONG}, *HELLO], 50)
        == HELLO
    )


def test_langchains_messages_are_refused_until_they_are_converted():
    messages = pytest.importorskip("langchain_core.messages")
    chat = [messages.SystemMessage("Be brief."), messages.HumanMessage(LONG), messages.HumanMessage("Hello")]
    for function in (count_chat, lambda chat: trim_chat(chat, 50)):
        with pytest.raises(ValueError, match=r"langchain_core.*convert_to_openai_messages"):
            function(chat)
    kept = trim_chat(messages.convert_to_openai_messages(chat), 50)
    assert kept == [{"role": "system", "content": "Be brief."}, *HELLO]


def test_llama_indexs_messages_are_refused_and_their_dumps_are_counted():
    message = pytest.importorskip("llama_index.core.llms").ChatMessage(role="user", content=LONG)
    with pytest.raises(ValueError, match="llama_index"):
        trim_chat([message] * 5, 100)
    with pytest.raises(ValueError, match="cannot fit"):
        trim_chat([message.model_dump()] * 5, 100)
