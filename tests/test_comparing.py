import shutil

import pytest
from transformers import AutoTokenizer, ByT5Tokenizer

from hf_tiktoken import compare, show

GREETING = "Good morning! 今日は元気に過ごせていますか？"


@pytest.fixture(scope="module")
def bert():
    return AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")


def ids_in(view):
    return [token.id for segment in view.segments for token in segment.tokens]


def test_published_counts(data):
    rows = compare(["cl100k_base", "p50k_base", "r50k_base"], GREETING).rows
    assert [(row.name, row.tokens) for row in rows] == [
        ("cl100k_base", 18),
        ("p50k_base", 28),
        ("r50k_base", 28),
    ]
    assert rows[0].characters_per_token == len(GREETING) / 18
    # Only 過 is split, over the ids 30250 and 236.
    assert rows[0].fragment_share == 2 / 18


def test_fragments_are_tokens_that_do_not_decode_alone(tokenizer, oracle):
    text = GREETING * 20
    pieces = [oracle("gpt2").decode([id_]) for id_ in oracle("gpt2").encode(text)]
    comparison = compare({"mine": tokenizer()}, text)
    share = sum("\ufffd" in piece for piece in pieces) / len(pieces)
    assert comparison.rows == [("mine", len(pieces), len(text) / len(pieces), share, 0)]
    assert comparison.views == []


def test_short_text_lines_up_by_position(tokenizer, bert):
    lines = str(compare({"a": tokenizer(), "b": bert}, "Once upon,")).splitlines()
    assert [line.split() for line in lines[4:]] == [
        ["a", "b"],
        ["Once", "7454", "Once", "2320"],
        ["␣upon", "2402", "upon", "2588"],
        [",", "11", ",", "1010"],
    ]


def test_empty_text(tokenizer):
    assert compare({"a": tokenizer()}, "").rows == [("a", 0, 0, 0, 0)]


def test_one_name_is_not_a_list():
    with pytest.raises(TypeError, match="list of tokenizers"):
        compare("gpt2", "text")


def test_names_stay_text(tokenizer):
    comparison = compare({"<i>\x1b[bold]": tokenizer()}, "<i>")
    assert "<i>" not in comparison._repr_html_()
    assert "<i><U+001B>[bold]" in str(comparison)


def test_a_tiktoken_encoding(oracle):
    assert compare([oracle("gpt2")], GREETING).rows[0][:2] == ("gpt2", 28)


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base", "google-t5/t5-small"]
)
def test_hugging_face_tokenizers(name):
    text = f"Héllo  wörld [SEP] </s>\n{GREETING} 🦜"
    theirs = AutoTokenizer.from_pretrained(name)
    expected = theirs.encode(text, add_special_tokens=False, split_special_tokens=True)
    comparison = compare([name], text)
    assert ids_in(comparison.views[0]) == expected
    assert "".join(segment.text for segment in comparison.views[0].segments) == text
    assert comparison.rows[0].tokens == len(expected)
    assert comparison.rows[0].unknown_tokens == expected.count(theirs.unk_token_id)
    assert (comparison.rows[0].fragment_share > 0) == ("roberta" in name)


def test_a_hub_repository_with_no_tokenizer_json():
    theirs = AutoTokenizer.from_pretrained("dslim/bert-base-NER")
    assert ids_in(show("dslim/bert-base-NER", GREETING)) == theirs.encode(GREETING, add_special_tokens=False)


def test_a_folder_and_its_tokenizer_json(bert, tmp_path):
    bert.save_pretrained(tmp_path)
    rows = compare([tmp_path, tmp_path / "tokenizer.json"], GREETING).rows
    assert [row.tokens for row in rows] == [len(bert.tokenize(GREETING))] * 2


def test_a_tokenizer_written_in_python(tmp_path):
    ByT5Tokenizer().save_pretrained(tmp_path)
    assert compare([tmp_path], "a猫</s>").rows[0][1:4] == (8, 6 / 8, 3 / 8)


def test_the_callers_tokenizer_is_left_alone_and_its_truncation_ignored(bert):
    bert("a b c", truncation=True, max_length=3)
    before = bert.backend_tokenizer.to_str()
    assert [row.tokens for row in compare([bert, bert.backend_tokenizer], "a b c d e").rows] == [5, 5]
    assert bert.backend_tokenizer.to_str() == before


@pytest.mark.parametrize("name", ["mistral_v1.spm.model", "t5_small.spiece.model"])
def test_sentencepiece_models(data, name, tmp_path):
    processor = pytest.importorskip("sentencepiece").SentencePieceProcessor(str(data / "vocab" / name))
    text = f" ﬁne  🦜\n{GREETING} "
    expected = processor.encode(text)
    # Llama 2 gives its model the name that Llama 3 gives its rank file.
    comparison = compare([shutil.copy(data / "vocab" / name, tmp_path / "tokenizer.model"), processor], text)
    fragments = sum(processor.is_byte(id_) and processor.id_to_piece(id_) > "<0x7F>" for id_ in expected)
    for row, view in zip(comparison.rows, comparison.views, strict=True):
        assert ids_in(view) == expected
        assert "".join(segment.text for segment in view.segments) == text
        assert row.fragment_share == fragments / len(expected)
        assert row.unknown_tokens == expected.count(processor.unk_id())
    assert ("unknown" in str(comparison)) == name.startswith("t5")


def test_sentencepiece_byte_pieces_share_their_character(data):
    pytest.importorskip("sentencepiece")
    segments = show(data / "vocab" / "mistral_v1.spm.model", "a🦜 b", word_ids=True).segments
    assert [(s.text, b"".join(t.bytes for t in s.tokens), s.tokens[0].word_id) for s in segments] == [
        ("a", b" a", 0),
        ("🦜", "🦜".encode(), 0),
        (" b", b" b", 1),
    ]


def test_a_cut_sentencepiece_model_is_named(data, tmp_path):
    pytest.importorskip("sentencepiece")
    path = tmp_path / "cut.model"
    path.write_bytes((data / "vocab" / "mistral_v1.spm.model").read_bytes()[:1001])
    with pytest.raises(ValueError, match=r"cut\.model"):
        compare([path], "a")
