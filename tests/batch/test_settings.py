"""What a call has kept from earlier calls never outlives a change to the tokenizer."""

import copy
import inspect
import tracemalloc
from functools import partial

import numpy as np
import pytest
from tokenizers import normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from hf_tiktoken import TiktokenTokenizer, load, speed_up
from hf_tiktoken.engine import backend_state, open_encoder
from hf_tiktoken.transformers import calls
from tests import generated
from tests.parity import assert_same_data, assert_same_rows, compiled_path, stock_of

TEXT = "the cat <|start|> 2024 sat on the mat"


@pytest.fixture
def small():
    return load(generated.encoding(), engine="compiled", model_max_length=40)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model_max_length", 3),
        ("padding_side", "left"),
        ("truncation_side", "left"),
        ("pad_token", "<|start|>"),
        ("_pad_token_type_id", 2),
        ("split_special_tokens", True),
        ("model_input_names", ["input_ids"]),
    ],
)
def test_a_changed_setting_takes_effect(small, name, value):
    stock = stock_of(small)
    stock.model_max_length = 40
    options = {"padding": "max_length", "truncation": True, "return_token_type_ids": True}
    texts = [TEXT, TEXT * 4]
    before = [small(text, **options) for text in texts]
    for tokenizer in (small, stock):
        setattr(tokenizer, name, value)
    after = [small(text, **options) for text in texts]
    assert after != before
    for text, batch in zip(texts, after, strict=True):
        assert_same_data(batch, stock(text, **options))


def test_a_separator_can_be_set_or_given(small):
    def ids(**options):
        return small(["the", "cat"], is_split_into_words=True, **options)["input_ids"]

    assert ids() == generated.encoding().encode("the cat")
    joined = generated.encoding().encode("the") + generated.encoding().encode("cat")
    assert ids(word_separator="") == joined
    small.word_separator = ""
    assert ids() == joined


def test_options_that_differ_only_in_type_or_change_in_place(small):
    assert len(small.encode(TEXT, truncation=True, max_length=2)) == 2
    with pytest.raises(ValueError, match="whole number"):
        small.encode(TEXT, truncation=True, max_length=2.0)
    limit = np.array(3)
    assert len(small.encode(TEXT, truncation=True, max_length=limit)) == 3
    limit += 1
    assert len(small.encode(TEXT, truncation=True, max_length=limit)) == 4


def test_ever_new_options_take_bounded_memory(small):
    expected = generated.encoding().encode("a")
    tracemalloc.start()
    for length in range(1, 1500):
        assert small.encode("a", truncation=True, max_length=length) == expected
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 700_000, "each set of options takes over 1 kB"


def test_a_token_added_to_the_private_backend_after_a_call():
    tokenizer = load("gpt2")
    assert tokenizer.encode("hello") == [31373]
    tokenizer._tokenizer.add_tokens(["ell"])
    with compiled_path():
        assert tokenizer.encode("hello") == [71, 695, 78]


@pytest.mark.parametrize("engine", ["compiled", "tokenizers"])
def test_nothing_done_after_a_call_changes_its_result(engine):
    tokenizer = load(generated.encoding(), engine=engine)
    tokenizer.backend_tokenizer.normalizer = normalizers.NFC()
    stock, texts = stock_of(tokenizer), ["cafe\u0301 hello world", "x\ud83e\udd9c y"]
    expected = stock(texts[0]).encodings
    batch, single, plain = tokenizer(texts), tokenizer(texts[0]), tokenizer("hello world")
    expected_plain = stock("hello world").encodings
    texts.clear()
    tokenizer.add_tokens(["hello world"])
    tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase() if engine == "tokenizers" else None
    tokenizer.trim_offsets = True
    assert len(tokenizer.encode("hello world")) == 1
    assert_same_rows(batch.encodings[:1], expected)
    assert_same_rows(single.encodings, expected)
    assert_same_rows(plain.encodings, expected_plain)
    assert batch[1].offsets[-1][1] == 5, "the pair of surrogates is two of the caller's characters"


@pytest.mark.parametrize("edit", ["token with an old id", "model of the same size"])
def test_an_edit_through_a_held_backend_takes_effect(small, edit):
    backend = small.backend_tokenizer
    before = [small.encode(TEXT) for _ in range(3)][-1]
    if edit == "model of the same size":
        backend.model = load(generated.encoding(2)).backend_tokenizer.model
    else:
        backend.add_tokens(["h"])
    expected = backend.encode(TEXT).ids
    del backend
    assert small.encode(TEXT) == expected != before


def test_a_shallow_copy_shares_edits_as_it_does_in_the_stock_class(small):
    small(TEXT)
    shallow = copy.copy(small)
    assert shallow(TEXT) == small(TEXT)
    shallow.add_tokens(["cat"])
    with compiled_path():
        assert small.encode("cat") == shallow.encode("cat") == [len(small) - 1]


def test_a_held_backend_keeps_its_engine(small):
    backend, encoder = small.backend_tokenizer, open_encoder(small)
    backend.model.ignore_merges = True  # as it was
    with compiled_path():
        assert small.encode(TEXT) == backend.encode(TEXT).ids
    assert open_encoder(small) is encoder


def test_a_new_post_processor_needs_no_new_engine(small):
    """Whisper's set_prefix_tokens makes one, and training scripts call that for every example."""
    engine, plain = open_encoder(small)._path, small.encode(TEXT)
    small.backend_tokenizer.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 560)])
    assert small.encode(TEXT) == [560, *plain]
    assert open_encoder(small).markers(eos=False).before == [560]
    assert open_encoder(small)._path is engine


def test_a_part_of_the_backend_that_is_edited_in_place(small):
    step = small.backend_tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    before = small.encode("the")
    step.add_prefix_space = True
    assert small.encode("the") == generated.encoding().encode(" the") != before


class Replacing:
    def __init__(self, letter):
        self.letter = letter

    def normalize(self, text):
        text.replace("a", self.letter)


@pytest.mark.parametrize("wrap", [lambda step: step, lambda step: normalizers.Sequence([step])])
def test_a_step_written_in_python_is_followed_as_it_changes(wrap):
    tokenizer, encode = load(generated.encoding()), generated.encoding().encode
    for letter in "bcd":
        step = Replacing(letter)
        tokenizer.backend_tokenizer.normalizer = wrap(normalizers.Normalizer.custom(step))
        assert tokenizer.encode("a") == encode(letter)
        encoder, step.letter = open_encoder(tokenizer), "x"
        assert tokenizer.encode("a") == encode("x")
        assert open_encoder(tokenizer) is encoder


def test_a_subclass_that_overrides_decode_is_called_as_the_stock_class_calls_it():
    class Recording(TiktokenTokenizer):
        def decode(self, token_ids, **options):
            return [repr(token_ids)]

    tokenizer, ids = Recording.from_encoding(generated.encoding()), np.array([[1, 2]])
    assert tokenizer.batch_decode(ids) == PreTrainedTokenizerFast.batch_decode(tokenizer, ids)


def test_a_subclass_keeps_its_overrides():
    class Shouting(TiktokenTokenizer):
        def _decode(self, *args, **kwargs):
            return super()._decode(*args, **kwargs).upper()

        def _pad(self, *args, **kwargs):
            return super()._pad(*args, **kwargs) | {"padded": 1}

        def _switch_to_input_mode(self):
            self.add_eos_token = True

    tokenizer = Shouting.from_encoding(generated.encoding(), engine="compiled")
    ids = tokenizer(TEXT * 20)["input_ids"]
    assert ids == [*generated.encoding().encode(TEXT * 20, allowed_special="all"), 558]
    assert tokenizer.decode(ids) == tokenizer.batch_decode([ids])[0] == TEXT.upper() * 20 + "<|ENDOFTEXT|>"
    assert "padded" in tokenizer.pad([{"input_ids": ids}], return_tensors="np")


CAN_SANITIZE = (
    "sanitize_control_tokens" in inspect.signature(PreTrainedTokenizerFast.apply_chat_template).parameters
)


@pytest.mark.parametrize("kind", [lambda small: small, lambda small: speed_up(stock_of(small))])
def test_a_chat_is_sanitized_on_the_engine_or_refused(small, kind):
    tokenizer = kind(small)
    tokenizer.chat_template = "{% for m in messages %}<|start|>{{ m.content }}{% endfor %}"
    apply = partial(
        tokenizer.apply_chat_template, [{"role": "user", "content": TEXT}], sanitize_control_tokens=True
    )
    if not CAN_SANITIZE:
        with pytest.raises(ValueError, match="ignores sanitize_control_tokens"):
            apply()
        return
    encoder = open_encoder(tokenizer)
    for _ in range(2):
        with compiled_path():
            assert apply()["input_ids"] == [560, *generated.encoding().encode_ordinary(TEXT)]
    assert open_encoder(tokenizer) is encoder
    assert 560 in tokenizer.encode(TEXT)


@pytest.mark.parametrize("kind", [lambda small: small, lambda small: speed_up(stock_of(small))])
def test_ordinary_use_does_not_hand_the_backend_out(small, kind, tmp_path):
    """After that, each call would have to look for edits."""
    tokenizer = kind(small)
    tokenizer.add_tokens(["<new>"])
    tokenizer.add_eos_token, tokenizer.clean_up_tokenization_spaces = False, True
    tokenizer.convert_tokens_to_string(tokenizer.convert_ids_to_tokens([70]))
    tokenizer.decode(tokenizer.pad([{"input_ids": [tokenizer.pad_token_id]}])["input_ids"])
    tokenizer.apply_chat_template([{"role": "user", "content": TEXT}], chat_template="{{ messages }}")
    repr(tokenizer), tokenizer.get_vocab(), tokenizer.save_pretrained(tmp_path), copy.deepcopy(tokenizer)
    assert not tokenizer._state.is_handed_out
    assert tokenizer.backend_tokenizer and tokenizer._state.is_handed_out


def test_if_edits_cannot_be_seen_the_stock_method_serves_a_backend_that_was_handed_out(small, monkeypatch):
    for module in (backend_state, calls):
        monkeypatch.setattr(module, "probes_work", lambda: False)
    monkeypatch.setattr(backend_state, "model_address", lambda model: None)
    with compiled_path():
        small.encode(TEXT)
    backend = small.backend_tokenizer
    backend.model = load(generated.encoding(2)).backend_tokenizer.model
    assert small.encode(TEXT) == open_encoder(small).ids_of(TEXT) == backend.encode(TEXT).ids
    assert "hides edits" in small.engine_status().reason
