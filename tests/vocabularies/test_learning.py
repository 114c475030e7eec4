import json
import subprocess
import sys
import tracemalloc
from collections import Counter
from itertools import groupby

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken.load import load_tiktoken_bpe
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, DataCollatorForLanguageModeling

from hf_tiktoken import extend_vocabulary, load, prune_vocabulary, train_vocabulary
from hf_tiktoken.engine import training
from hf_tiktoken.tools.verifying import verify
from hf_tiktoken.vocab import FAMILIES
from hf_tiktoken.vocab.families import CL100K_PATTERN
from hf_tiktoken.vocabularies import texts as reading
from tests import generated
from tests.vocabularies import reference, subjects
from tests.vocabularies.subjects import extended, merges_of, stock

N_FIXED = 256 + 5 + 1  # the bytes, cl100k's special tokens and one to pad with
RUNS = st.lists(st.text("ab ", min_size=2, max_size=30) | generated.texts(), min_size=1, max_size=8)


@settings(max_examples=60)
@given(RUNS, st.lists(st.integers(1, 400), min_size=8, max_size=8), st.integers(1, 60))
def test_merges_equal_the_reference_trainers(texts, repeats, n_merges):
    texts = ["ab", *(text for text, repeat in zip(texts, repeats, strict=False) for _ in range(repeat))]
    expected = reference.learn(reference.pieces_of(texts, CL100K_PATTERN), 256, n_merges)
    assert merges_of(train_vocabulary(iter(texts), N_FIXED + len(expected))) == expected


def test_rare_pairs_are_found_once_the_common_ones_run_out():
    texts = ["aaaa bb " * 50_000, "cd cde", "cde xy"]
    expected = reference.learn(reference.pieces_of(texts, CL100K_PATTERN), 256, 99)
    assert merges_of(train_vocabulary(texts, N_FIXED + len(expected))) == expected
    with pytest.raises(ValueError, match=f"vocab_size=400: at {N_FIXED + len(expected)} there is nothing"):
        train_vocabulary(texts, 400)


@pytest.mark.parametrize("like", ["cl100k_base", "o200k_base", "gpt2", "tekken"])
def test_real_text_gives_the_reference_merges_and_tiktokens_ids(like, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TIKTOKEN_VOCAB_DIR", str(tmp_path))  # no rank file is needed
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    family = FAMILIES[like]
    texts = [text[:200] for name in ("en", "ja", "multi") for text in corpus(name)[:12]]
    added = {*family.special_tokens, family.roles.get("pad_token", "<|pad|>")}
    size = 256 + 150 + len(added)
    tok = train_vocabulary(texts, size, like)
    assert merges_of(tok) == reference.learn(reference.pieces_of(texts, family.pattern), 256, 150)
    assert sorted(tok.get_vocab().values()) == list(range(size))
    assert tok.get_added_vocab().keys() == added
    assert tok.engine_status().running
    tok.save_rank_file(tmp_path / "new.tiktoken")
    ranks = load_tiktoken_bpe(str(tmp_path / "new.tiktoken"))
    encoding = tiktoken.Encoding("new", pat_str=family.pattern, mergeable_ranks=ranks, special_tokens={})
    others = corpus("multi")[100:200]
    assert tok(others, add_special_tokens=False)["input_ids"] == encoding.encode_ordinary_batch(others)
    assert tok("")["input_ids"] == [tok.bos_token_id] * family.add_bos


def test_the_result_is_the_same_however_the_text_arrives(corpus, tmp_path, monkeypatch):
    texts = [*corpus("en")[:600], "\n".join(corpus("ja")[:900])]
    expected = merges_of(train_vocabulary(texts, 2000))
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    for source in (tmp_path, str(tmp_path / "*.jsonl"), [tmp_path / "a.jsonl"], reversed(texts)):
        assert merges_of(train_vocabulary(source, 2000)) == expected
    assert merges_of(train_vocabulary(pytest.importorskip("pyarrow").array(texts), 2000)) == expected
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 5000)
    assert merges_of(train_vocabulary(texts, 2000)) == expected


def test_memory_does_not_grow_with_repeated_text():
    def peak(n_texts):
        tracemalloc.start()
        train_vocabulary((f"{number % 9} the same old words" * 500 for number in range(n_texts)), 270)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) < 1.2 * peak(120)


def test_special_tokens_in_the_text_are_not_learned():
    assert merges_of(train_vocabulary(["<|endoftext|>" * 9 + "ab"], N_FIXED + 1)) == [(97, 98)]


def test_no_token_is_longer_than_a_rank_file_allows():
    with pytest.raises(ValueError, match=f"at {N_FIXED + 10} there"):
        train_vocabulary(["a" * 4096], 400)


def test_progress_is_shown_on_request(capsys):
    train_vocabulary(["abc"], N_FIXED + 1)
    assert capsys.readouterr().err == ""
    train_vocabulary(["abc"], N_FIXED + 1, progress=True)
    shown = capsys.readouterr().err
    assert "Reading" in shown
    assert "Merging" in shown


@settings(max_examples=60)
@given(subjects.tokenizers(), st.integers(0, 99), st.integers(1, 200), subjects.texts)
def test_extending_keeps_all_that_is_old_and_lengthens_no_text(tok, seed, n_tokens, others):
    texts = subjects.sample(seed)
    new = extended(tok, texts, n_tokens)
    before, after = stock(tok), stock(new)
    assert new.engine_status().running
    assert tok.get_vocab().items() <= after.get_vocab().items() == new.get_vocab().items()
    assert after.get_added_tokens_decoder() == before.get_added_tokens_decoder()
    assert new.special_tokens_map == tok.special_tokens_map
    old_merges, merges = merges_of(tok), merges_of(new)
    assert merges[: len(old_merges)] == old_merges
    assert len(new) - len(tok) == len(merges) - len(old_merges) > 0
    for text in [*others, *texts, *subjects.sample(seed + 1)]:
        old_ids, ids = before.encode(text).ids, after.encode(text).ids
        assert len(ids) <= len(old_ids)
        assert new.encode(text) == ids
        assert after.decode(ids, False) == before.decode(old_ids, False)
    after.model.ignore_merges = False
    for id_ in range(len(tok), len(new)):
        assert [token.id for token in after.model.tokenize(after.id_to_token(id_))] == [id_]


@settings(max_examples=40)
@given(st.integers(0, 7), st.integers(0, 99), st.integers(1, 300), subjects.texts)
def test_an_extended_tiktoken_vocabulary_is_still_one(vocabulary, seed, n_tokens, others):
    new = extended(load(generated.encoding(vocabulary)), subjects.sample(seed), n_tokens)
    encoding = new.to_tiktoken()
    for text in [*others, *subjects.sample(seed), *subjects.sample(seed + 1)]:
        assert new.encode(text) == encoding.encode(text, allowed_special="all")


def test_extending_goes_on_as_the_reference_trainer_would(tokenizer, corpus):
    tok, texts = tokenizer("gpt2"), corpus("ja")[:15]
    pieces = Counter(
        tuple(id_ for _, id_ in piece)
        for row in stock(tok).encode_batch(texts)
        for _, piece in groupby(zip(row.word_ids, row.ids, strict=True), lambda pair: pair[0])
    )
    assert merges_of(extend_vocabulary(tok, texts, 100))[50000:] == reference.learn(pieces, 50257, 100)


def test_llama_3_learns_japanese(tokenizer, corpus):
    tok, japanese, english = tokenizer("llama3"), corpus("ja"), corpus("en")[:300]
    new = extend_vocabulary(tok, japanese[::4], 2507)
    assert len(new.encode_plain(japanese[1::8]).ids) <= 132_534 * 1.005
    assert len(new.encode_plain(english).ids) <= len(tok.encode_plain(english).ids)
    assert new.encode(" việc", add_special_tokens=False) == [100769]


def test_settings_made_after_loading_are_kept():
    tok = load(generated.encoding(), trim_offsets=True, word_separator="")
    tok.chat_template, tok.padding_side, tok.model_max_length = "{{ messages[0].content }}!", "left", 99
    tok.add_special_tokens({"pad_token": "<pad>", "extra_special_tokens": ["<tool>"]})
    for new in (extend_vocabulary(tok, subjects.sample(0), 5), prune_vocabulary(tok, ["a"])):
        assert new.apply_chat_template([{"role": "user", "content": "a"}], tokenize=False) == "a!"
        assert (new.padding_side, new.model_max_length, new.pad_token) == ("left", 99, "<pad>")
        assert (new.trim_offsets, new.word_separator, new.extra_special_tokens) == (True, "", ["<tool>"])


def test_a_special_token_that_is_a_word_stays_out_of_plain_text():
    tok = train_vocabulary(["abc abd"], N_FIXED + 2)
    tok.add_tokens([AddedToken("END", special=True)])
    new = extend_vocabulary(tok, ["xyz"], 2)
    assert new.encode("END") == tok.encode("END")
    assert new.encode("END", split_special_tokens=True) == list(b"END")
    tok = load(generated.encoding(special_tokens={}))
    tok.add_tokens([AddedToken("END", special=True)])
    with pytest.raises(ValueError, match="'END' is also a piece"):
        extend_vocabulary(tok, ["xyz"], 2)


@pytest.fixture(scope="module")
def saved(model_folder, corpus, tmp_path_factory):
    """Each result beside the folder that it was saved in."""
    texts, root = corpus("ja")[:200], tmp_path_factory.mktemp("saved")
    results = {
        "trained": train_vocabulary(texts, 1000),
        "extended": extend_vocabulary(prune_vocabulary(model_folder("qwen3"), corpus("en")[:50]), texts, 500),
        "pruned": prune_vocabulary(model_folder("llama3_1_instruct"), [*texts, " việc"]),
    }
    for name, tok in results.items():
        tok.save_pretrained(root / name)
    return {root / name: tok for name, tok in results.items()}


def test_results_reload_and_verify(saved, corpus):
    texts = corpus("multi")[:50]
    for folder, tok in saved.items():
        loaded = AutoTokenizer.from_pretrained(folder)
        assert loaded.engine_status().running
        assert loaded(texts)["input_ids"] == tok(texts)["input_ids"]
        assert (loaded.chat_template, loaded.eos_token_id) == (tok.chat_template, tok.eos_token_id)
        assert verify(folder, texts=texts).difference is None


def test_a_result_with_no_tiktoken_form_is_verified_against_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_tiktoken.tools.probes._characters", lambda: iter("aé猫"))
    backend = stock(train_vocabulary(["ab 12"], N_FIXED + 2))
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(False)]
    )
    backend.save(str(tmp_path / "old.json"))
    extend_vocabulary(tmp_path / "old.json", ["hello"], 2).save_pretrained(folder := tmp_path / "new")
    verdict = verify(folder)
    assert verdict.reference.startswith("tokenizer.json on the tokenizers library")
    assert (verdict.difference, len(verdict.readers)) == (None, 3)

    settings = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"split_special_tokens": True}))
    assert "<|" in verify(folder).difference.text


def test_results_reload_without_this_package(saved, corpus):
    text = corpus("ja")[300] + "<|endoftext|><|eot_id|> việc"
    program = (
        "import sys; sys.modules['hf_tiktoken'] = sys.modules['torch'] = None\n"
        "from transformers import AutoTokenizer\n"
        "print([AutoTokenizer.from_pretrained(folder).encode(sys.argv[1]) for folder in sys.argv[2:]])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, text, *saved], stdin=subprocess.DEVNULL)
    assert json.loads(printed) == [tok.encode(text) for tok in saved.values()]


MAKERS = [
    lambda tok, texts: train_vocabulary(texts, 262, tok),
    lambda tok, texts: extend_vocabulary(tok, texts, 1),
    prune_vocabulary,
]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ([], ValueError, "texts are empty"),
        (["", ""], ValueError, "texts are empty"),
        ("some words", FileNotFoundError, "put it in a list"),
        ([__file__], ValueError, "pathlib.Path"),
        (["a", None], TypeError, "one item is NoneType"),
        ({"text": ["a"]}, TypeError, "Pick its column"),
    ],
)
def test_bad_texts_are_refused(make, texts, error, message):
    with pytest.raises(error, match=message):
        make(generated.encoding(), texts)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (models.WordPiece({"[UNK]": 0}), "a WordPiece tokenizer"),
        (models.Unigram([("a", 0.0)], 0), "a Unigram tokenizer"),
        (models.BPE({"a": 0}, []), "a BPE of characters"),
    ],
)
def test_other_kinds_are_refused_by_name(make, model, kind):
    with pytest.raises(ValueError, match=kind):
        make(Tokenizer(model), ["a"])


def test_impossible_sizes_are_refused_before_any_text_is_read():
    with pytest.raises(ValueError, match="vocab_size must be from 263 to"):
        train_vocabulary(None, 262)
    with pytest.raises(ValueError, match="n_tokens must be from 1 to"):
        extend_vocabulary(generated.encoding(), None, 0)
    with pytest.raises(ValueError, match=r"vocab_size must be from 259, .* to 559,"):
        prune_vocabulary(generated.encoding(), None, 560)


def test_without_the_library_the_error_says_so(monkeypatch):
    monkeypatch.setattr(training, "find_library", lambda: None)
    with pytest.raises(ImportError, match="compiled library is missing"):
        train_vocabulary(["abc"], N_FIXED + 1)


@pytest.mark.parametrize(
    "key", ["Ĺ¥", "Ġcardigans", "ãģĵãĤĵãģ«", "æĹ¥æľ¬èª", "ãĢĤĊĊ", "ĊĊĊĊ", "cafÃ©s", "å¤"]
)
def test_add_tokens_refuses_the_keys_of_another_vocabulary(key):
    tok = train_vocabulary(["ab"], N_FIXED + 1)
    with pytest.raises(ValueError, match="extend_vocabulary"):
        tok.add_tokens(["fine", key])
    assert len(tok) == N_FIXED + 1


@pytest.mark.parametrize("word", ["PÓŁ", "Ġgantija"])
def test_a_word_that_looks_like_a_key_is_added_as_the_error_says(word, tmp_path):
    tok = train_vocabulary(["ab"], N_FIXED + 1)
    with pytest.raises(ValueError, match="AddedToken"):
        tok.add_tokens([word])
    tok.add_tokens([AddedToken(word)])
    tok.save_pretrained(tmp_path)
    for reader in (tok, load(tmp_path), Tokenizer.from_file(str(tmp_path / "tokenizer.json"))):
        assert reader.decode([N_FIXED + 1]) == word
    assert load(tmp_path).encode(word) == [N_FIXED + 1]


def test_add_tokens_takes_words_in_latin_letters():
    words = [
        "café",
        "naïve",
        "Łukasz",
        "Erdoğan",
        "açı",
        "čas",
        "ĉu",
        "°C",
        "£5",
        "§§",
        "«a»",
        "Größe",
        "¿qué",
    ]
    tok = train_vocabulary(["ab"], N_FIXED + 1)
    assert tok.add_tokens(words) == len(words)
    assert [tok.decode(tok.encode(word)) for word in words] == words


@pytest.mark.parametrize("like", ["gpt2", "cl100k_base", "o200k_base", "glm4"])
def test_a_new_vocabulary_pads_with_a_token_of_its_own_so_that_eos_is_learned(like):
    new = train_vocabulary(["low lower lowest"], len(FAMILIES[like].special_tokens) + 259, like)
    rows = [{"input_ids": ids} for ids in ([1, 2, new.eos_token_id], [1, new.eos_token_id])]
    labels = DataCollatorForLanguageModeling(new, mlm=False, return_tensors="np")(rows)["labels"]
    assert (labels == new.eos_token_id).sum() == 2 and (labels == -100).sum() == 1
    assert (new.pad_token, new.pad_token_id) == ("<|pad|>", len(new) - 1)
