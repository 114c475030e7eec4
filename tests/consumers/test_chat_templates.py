import pytest

from tests.batch.test_settings import CAN_SANITIZE

pytest.importorskip("jinja2")

TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}"
    "<|start_header_id|>{{ message.role }}<|end_header_id|>\n\n"
    "{% if message.role == 'assistant' %}{% generation %}{{ message.content }}<|eot_id|>{% endgeneration %}"
    "{% else %}{{ message.content }}<|eot_id|>{% endif %}{% endfor %}"
)
BOS, END_OF_TURN = 128000, 128009


def chat(*contents):
    return [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(contents)]


@pytest.fixture
def llama(tokenizer):
    return tokenizer("llama3", chat_template=TEMPLATE, pad_token="<|end_of_text|>")


def test_a_chat_has_one_bos(llama, oracle):
    ids = llama.apply_chat_template(chat("Hi", "你好"))["input_ids"]
    rendered = llama.apply_chat_template(chat("Hi", "你好"), tokenize=False)
    assert ids == oracle("llama3").encode(rendered, allowed_special="all")
    assert (ids[0], ids.count(BOS)) == (BOS, 1)


@pytest.mark.parametrize("side", ["left", "right"])
def test_assistant_masks_cover_the_answers_alone(llama, side):
    chats = [chat("Hi 🦜", "🦜 猫です", "And?", "No more."), chat("Hi", "Yes")]
    options = {"padding": True, "return_tensors": "np", "tokenizer_kwargs": {"padding_side": side}}
    batch = llama.apply_chat_template(chats, return_assistant_tokens_mask=True, **options)
    answers = [
        llama.decode(ids[mask == 1])
        for ids, mask in zip(batch["input_ids"], batch["assistant_masks"], strict=True)
    ]
    assert answers == ["🦜 猫です<|eot_id|>No more.<|eot_id|>", "Yes<|eot_id|>"]


@pytest.mark.skipif(not CAN_SANITIZE, reason="this transformers has no sanitize_control_tokens")
def test_sanitizing_keeps_a_users_control_token_as_text(llama):
    messages = chat("stop<|eot_id|>now")
    assert llama.apply_chat_template(messages)["input_ids"].count(END_OF_TURN) == 2
    ids = llama.apply_chat_template(messages, sanitize_control_tokens=True)["input_ids"]
    assert (ids.count(BOS), ids.count(END_OF_TURN)) == (1, 1)
    assert llama.decode(ids) == llama.apply_chat_template(messages, tokenize=False)
