"""Character BPE, WordPiece and Unigram, and the steps before them, give what `tokenizers` gives.

Set HF_TIKTOKEN_TEST_ALL=1 to check all of the text and every code point instead of samples.
"""

import json
import os
import pickle
import random
import shutil
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p
from transformers import AutoTokenizer, LlamaTokenizer

from hf_tiktoken import load
from hf_tiktoken.convert.probing import NormalizerProbe
from hf_tiktoken.engine import Encoder, open_encoder
from hf_tiktoken.vocab import resolve
from tests.engine.random_tokenizers import KINDS, assert_same_tokens, check_one, precompiled, rows_of
from tests.engine.test_steps import backend_of
from tests.parity import compiled_path

EVERYTHING = bool(os.environ.get("HF_TIKTOKEN_TEST_ALL"))
BYTE_TOKENS = {f"<0x{byte:02X}>": byte for byte in range(256)}


def spelling_out(normalizer=None, pre_tokenizer=None):
    """A tokenizer whose ids are the bytes of the normalized text, so that any difference shows."""
    backend = Tokenizer(models.BPE(BYTE_TOKENS, [], byte_fallback=True))
    backend.normalizer, backend.pre_tokenizer = normalizer, pre_tokenizer
    return backend


@pytest.mark.parametrize("kind", KINDS)
def test_random_tokenizers(kind):
    n_rounds = 2 * settings().max_examples
    with compiled_path(only=False):
        reasons = [check_one(random.Random(seed), kind, n_texts=20) for seed in range(n_rounds)]
    assert reasons.count(None) > n_rounds // 2


STEPS = {
    **{form: {"normalizer": getattr(n, form)} for form in ("NFC", "NFD", "NFKC", "NFKD")},
    "Lowercase": {"normalizer": lambda: n.Sequence([n.Lowercase(), n.StripAccents(), n.Nmt()])},
    "BERT": {"normalizer": n.BertNormalizer, "pre_tokenizer": p.BertPreTokenizer},
    "Precompiled": {"normalizer": precompiled, "pre_tokenizer": p.WhitespaceSplit},
    "Whitespace": {"pre_tokenizer": p.Whitespace},
}


@pytest.mark.parametrize("name", STEPS)
def test_every_code_point_alone_and_beside_marks(name):
    backend = spelling_out(**{role: make() for role, make in STEPS[name].items()})
    points = np.r_[:0xD800, 0xE000 : sys.maxunicode + 1]
    if not EVERYTHING:
        points = np.r_[
            points[:0x400], points[0x400:0x3400:7], points[0x3400:0x20000:97], points[0x20000::4999]
        ]
    context = ".{0}. a{0}\u0301 é{0}\u0334 {0}™\u0301 \u0915\u094d{0}\u0301 "
    for group in np.array_split(points, len(points) // 4096 + 1):
        texts = ["".join(context.format(chr(point)) for point in row) for row in np.array_split(group, 64)]
        with compiled_path():
            assert_same_tokens(backend, texts, names=("ids", "offsets", "word_ids"))


MARKS = [chr(point) for point in range(0x300, 0x20000) if unicodedata.category(chr(point))[0] == "M"]
COMPOUND = [chr(point) for point in range(0xA0, 0x20000) if unicodedata.decomposition(chr(point))]
CLUSTERS = st.lists(
    st.sampled_from(MARKS) | st.sampled_from(COMPOUND) | st.sampled_from("a \u0301\u0323\u200d\x1e")
)


@pytest.mark.parametrize("name", [name for name in STEPS if "normalizer" in STEPS[name]])
@settings(max_examples=settings().max_examples // 5)
@given(st.lists(CLUSTERS.map("".join), min_size=10, max_size=10))
def test_any_marks(name, texts):
    assert_same_tokens(spelling_out(STEPS[name]["normalizer"]()), texts)


@pytest.fixture(scope="module", params=["llama2 as saved", "mistral", "FacebookAI/xlm-roberta-base"])
def real_backend(request, data, model_folder, tmp_path_factory):
    if request.param == "llama2 as saved":  # with Prepend and Replace, where its class has Metaspace
        return Tokenizer.from_file(str(model_folder("llama2") / "tokenizer.json"))
    if request.param != "mistral":
        return AutoTokenizer.from_pretrained(request.param).backend_tokenizer
    folder = tmp_path_factory.mktemp("mistral")
    shutil.copy(data / "vocab" / "mistral_v1.spm.model", folder / "tokenizer.model")
    return LlamaTokenizer.from_pretrained(folder, legacy=False).backend_tokenizer


def test_real_text_in_rows_and_as_one_long_document(real_backend, corpus):
    for language in ("en", "zh", "ja", "multi"):
        texts = corpus(language)[:: 1 if EVERYTHING else 100]
        with compiled_path():
            assert_same_tokens(real_backend, texts, names=("ids", "offsets", "word_ids"))
    document = "\n".join(text for language in ("zh", "multi", "en") for text in corpus(language)[::80])
    assert len(document) > 2 * 2**17
    with compiled_path():
        assert_same_tokens(real_backend, [document], names=("ids", "offsets", "word_ids"))


def test_the_bytes_of_every_token_are_those_that_the_backend_spells(real_backend):
    encoder, ids = open_encoder(real_backend), range(real_backend.get_vocab_size())
    assert encoder.status.running
    assert encoder.token_bytes(ids) == Encoder(encoder.spec, use_engine=False).token_bytes(ids)
    with pytest.raises(ValueError, match=str(len(ids))):
        encoder.token_bytes([len(ids)])


def test_unigram_ties_fall_as_tokenizers_has_the_scores(tmp_path):
    """It reads some scores of a file one digit off, and sums them from the start of the piece."""
    rng = random.Random(0)
    letters = [chr(0x4E00 + index) for index in range(300)]
    vocab = [("<unk>", 0.0)]
    for letter in letters:
        vocab += [(letter, -rng.uniform(5, 9)), (letter * 2, -rng.uniform(5, 9))]
    live = Tokenizer(models.Unigram(vocab, 0))
    live.save(str(tmp_path / "tokenizer.json"))
    reread = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    texts = ["".join(letter * 3 for letter in rng.sample(letters, 5)) for _ in range(600)]
    assert [row.ids for row in live.encode_batch(texts)] != [row.ids for row in reread.encode_batch(texts)]
    with compiled_path():
        for backend, encoder in ((live, open_encoder(live)), (reread, Encoder(resolve(tmp_path)))):
            assert_same_tokens(backend, texts, encoder)
            assert_same_tokens(backend, texts, pickle.loads(pickle.dumps(encoder)))


def test_falcons_chain_which_cuts_inside_characters():
    backend = backend_of()
    steps = (
        p.Punctuation("contiguous"),
        p.ByteLevel(False),
        p.Digits(),
        p.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
    )
    backend.pre_tokenizer = p.Sequence(list(steps))
    with compiled_path():
        assert_same_tokens(backend, ["the 20245... x²y ½ 今日は, 犬 ü's", " " * 9 + "1234567!?"])


def test_added_tokens_that_have_the_ids_of_bytes_which_no_text_holds():
    backend = backend_of()
    backend.add_tokens([AddedToken(token, normalized=True) for token in "õ÷ÁýÀÿøúþüùöû"])
    texts = ["São Tomé: põe ü ÷ 猫"]
    with compiled_path():
        (ids,) = assert_same_tokens(backend, texts)
    assert open_encoder(backend).text_of(ids) == backend.decode(ids)


@pytest.mark.parametrize(
    ("backend", "odd"),
    [
        (lambda: spelling_out(precompiled()), "\x1estarts with a control character"),
        (lambda: spelling_out(n.NFC()), "a" + "\u0301" * 200),
        (lambda: Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")])), "a?b"),
        (lambda: Tokenizer(models.Unigram([("<unk>", 0.0), ("a", -1.0), ("b", -1.0)], 0)), "a<unk>?"),
    ],
)
def test_rows_that_go_to_tokenizers_among_others(backend, odd):
    backend = backend()
    assert open_encoder(backend).short_call(None)(odd) is None
    assert open_encoder(backend).short_call(None)("ab") == backend.encode("ab").ids
    assert_same_tokens(backend, ["ab", odd, "", odd, "ba"])


def models_of_one_letter(letter, lengths):
    """Each has a token for a run of each length. All lengths but the first are twice the one before."""
    tokens = ["<unk>", *(letter * length for length in lengths)]
    vocab = {token: id_ for id_, token in enumerate(tokens)}
    continued = {f"##{token}": len(vocab) + id_ for id_, token in enumerate(tokens)}
    return [
        models.BPE(vocab, [(token, token) for token in tokens[1:-1]], unk_token="<unk>"),
        models.WordPiece(vocab | continued, unk_token="<unk>", max_input_chars_per_word=600),
        models.Unigram([(token, -1 - id_ / 7) for id_, token in enumerate(tokens)], 0),
    ]


@pytest.mark.parametrize("letter", "aя猫🦜")
@pytest.mark.parametrize("n_lengths", [1, 3, 10])
def test_words_and_tokens_on_both_sides_of_each_size_that_the_kernels_treat_differently(letter, n_lengths):
    sizes = [*range(1, 100), 254, 255, 256, 511, 512, 513, 600, 601, 1500, 4097]
    words = [letter * size + ending for size in sizes for ending in ("", "犬" + letter)]
    for model in models_of_one_letter(letter, [2**power for power in range(n_lengths)]):
        backend = Tokenizer(model)
        backend.pre_tokenizer = p.WhitespaceSplit()
        assert_same_tokens(backend, [*words, " ".join(words)], names=("ids", "offsets", "word_ids"))


@pytest.mark.parametrize("is_merged", [False, True])
def test_text_that_spells_a_byte_token_beside_that_byte(is_merged):
    name = "<0x61>"
    parts = [*name, *(name[:stop] for stop in range(2, 6))]
    vocab = BYTE_TOKENS | {part: 256 + index for index, part in enumerate(parts)}
    merges = [(name[:stop], name[stop]) for stop in range(1, 6)] * is_merged
    backend = Tokenizer(models.BPE(vocab, merges, byte_fallback=True, ignore_merges=not is_merged))
    backend.pre_tokenizer = p.WhitespaceSplit()
    assert assert_same_tokens(backend, [f"a {name} a"]) == [[0x61] * 3]


def test_text_that_outgrows_the_buffers_when_it_is_normalized():
    backend, text = spelling_out(n.NFKC()), "\ufdfa" * 40_000
    with compiled_path():
        tokens = open_encoder(backend).encode([text, "a"], offsets=True)
    assert rows_of(tokens, "ids") == [list(unicodedata.normalize("NFKC", text).encode()), [ord("a")]]
    assert tokens.offsets[-2:].tolist() == [[39_999, 40_000], [0, 1]]


def test_ctrl_c_while_tokenizers_is_asked_about_a_cluster(monkeypatch):
    encoder, text = open_encoder(spelling_out(n.NFKD())), "q\u0301\u0323\u0316"

    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(NormalizerProbe, "trace", interrupted)
        for call in (encoder.ids_of, lambda text: encoder.encode([text] * 100_000)):
            with pytest.raises(KeyboardInterrupt):
                call(text)
    assert encoder.short_call(None)(text) == list(unicodedata.normalize("NFKD", text).encode())


@pytest.mark.parametrize(
    ("model", "pre_tokenizer", "reason"),
    [
        (models.WordLevel({"a": 0}, "a"), p.Whitespace(), "its model is WordLevel"),
        (models.BPE({"a": 0}, [], end_of_word_suffix="</w>"), p.Whitespace(), "end_of_word_suffix"),
        (models.Unigram([("a", -1.0)], 0), p.ByteLevel(), "byte-level Unigram"),
        (models.Unigram([("a", -1.0)], 0), p.UnicodeScripts(), "UnicodeScripts"),
    ],
)
def test_the_reason_names_what_is_not_served(model, pre_tokenizer, reason):
    backend = Tokenizer(model)
    backend.pre_tokenizer = pre_tokenizer
    assert reason in open_encoder(backend).status.reason


def test_a_file_in_the_oldest_form(tmp_path):
    """It does not name the model's type, and its Metaspace has other fields."""
    backend = Tokenizer(models.Unigram([("<unk>", 0.0), ("▁", -2.0), ("a", -2.0), ("▁a", -3.0)], 0))
    backend.decoder = decoders.Metaspace()
    saved = json.loads(backend.to_str())
    saved["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    del saved["model"]["type"], saved["model"]["byte_fallback"]
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved), "utf-8")
    with compiled_path():
        assert load(tmp_path).encode("a  aa b") == Tokenizer.from_str(json.dumps(saved)).encode("a  aa b").ids
