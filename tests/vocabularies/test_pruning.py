import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_tiktoken import load, prune_vocabulary, train_vocabulary
from hf_tiktoken.vocabularies import id_map
from tests import generated
from tests.vocabularies import subjects
from tests.vocabularies.subjects import stock


@settings(max_examples=60)
@given(subjects.tokenizers(), subjects.texts, subjects.texts)
def test_the_texts_split_as_before_and_others_round_trip(tok, texts, others):
    texts = ["a", *texts]
    new = prune_vocabulary(tok, texts)
    before, after, new_ids = stock(tok), stock(new), id_map(tok, new)
    assert new.engine_status().running
    assert list(new_ids.values()) == sorted(after.get_vocab().values()) == list(range(len(new)))
    assert new.special_tokens_map == tok.special_tokens_map
    assert after.get_added_tokens_decoder() == {
        new_ids[id_]: token for id_, token in before.get_added_tokens_decoder().items()
    }
    for text in others:
        assert after.decode(new.encode(text), False) == before.decode(before.encode(text).ids, False)
    for splits in (False, True):
        before.encode_special_tokens = after.encode_special_tokens = splits
        for text in texts:
            expected = [new_ids[id_] for id_ in before.encode(text).ids]
            assert after.encode(text).ids == new.encode(text, split_special_tokens=splits) == expected


@settings(max_examples=40)
@given(st.integers(0, 7), st.integers(0, 99), st.none() | st.integers(259, 559), subjects.texts)
def test_a_pruned_tiktoken_vocabulary_is_still_one(vocabulary, seed, size, others):
    tok, texts = load(generated.encoding(vocabulary)), subjects.sample(seed, 3)
    new = prune_vocabulary(tok, texts, size)
    assert size in (None, len(new))
    encoding = new.to_tiktoken()
    for text in [*others, *subjects.sample(seed + 1)]:
        assert new.encode(text) == encoding.encode(text, allowed_special="all")
    if len(new) >= len(prune_vocabulary(tok, texts)):
        assert list(map(new.tokenize, texts)) == list(map(tok.tokenize, texts))


def test_the_least_useful_leaves_go_first():
    tok = train_vocabulary(["ab"] * 9 + ["abc"] * 5 + ["de"] * 4 + ["fg"] * 3 + ["hi"] * 2, 263, "gpt2")
    texts = ["abc"] * 2 + ["de"] * 3 + ["ab", "ab", "fg"]
    kept = [prune_vocabulary(tok, texts, size) for size in range(263, 257, -1)]
    assert [new.convert_ids_to_tokens(list(range(256, len(new) - 2))) for new in kept] == [
        ["ab", "abc", "de", "fg", "hi"],
        ["ab", "abc", "de", "fg"],
        ["ab", "abc", "de"],
        ["ab", "de"],
        ["ab"],  # it has taken over the uses of "abc"
        [],
    ]
    assert len(prune_vocabulary(tok, texts)) == 262


@pytest.mark.parametrize("name", ["llama3_1_instruct", "deepseek_v3", "claude_legacy"])
def test_real_tokenizers_split_as_before(name, model_folder, corpus):
    from tokenizers import Tokenizer

    texts = [*corpus("multi")[:200], *corpus("zh")[:50], " việc"]
    new = prune_vocabulary(model_folder(name), texts)
    before = Tokenizer.from_file(str(model_folder(name) / "tokenizer.json"))
    assert len(new) < 20_000
    expected = [row.tokens for row in before.encode_batch(texts)]
    assert [new.convert_ids_to_tokens(row) for row in new(texts)["input_ids"]] == expected


@pytest.mark.parametrize(("name", "size"), [("llama3_1_instruct", None), ("qwen3", 400)])
def test_the_words_of_a_chat_template_split_as_before(name, size, model_folder):
    from tokenizers import Tokenizer

    new = prune_vocabulary(model_folder(name), ["今日は"], size)
    before = Tokenizer.from_file(str(model_folder(name) / "tokenizer.json"))
    chat = [{"role": role, "content": "7"} for role in ("system", "user", "assistant", "user")]
    text = new.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    assert new.tokenize(text) == before.encode(text, add_special_tokens=False).tokens


def test_a_template_may_reject_roles_and_write_the_date():
    tok = load("gpt2")
    tok.chat_template = (
        "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        "Today {{ strftime_now('%Y') }}{% for m in messages %} {{ m.role }}: {{ m.content }}{% endfor %}"
    )
    new = prune_vocabulary(tok, ["a"])
    assert new.tokenize("Today assistant") == ["Today", "Ġassistant"]
    assert not {"Ġsystem", "Ġ20"} & set(new.get_vocab())
