"""`predict`, with a model whose answer for each token is set by the test."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from transformers import AutoTokenizer

from hf_tiktoken import ner, speed_up
from tests.ner.test_spans import BILOU, BIO

torch = pytest.importorskip("torch")
NAME = "distilbert/distilroberta-base"


class Lookup(torch.nn.Module):
    """Gives a token the probabilities that `answers` has for its text, and "O" if it has none."""

    device = torch.device("cpu")

    def __init__(self, tokenizer, answers, labels=BIO, positions=64):
        super().__init__()
        self.config = SimpleNamespace(id2label=dict(enumerate(labels)), max_position_embeddings=positions)
        self.tokenizer, self.answers, self.labels, self.masks = tokenizer, answers, labels, []

    def forward(self, input_ids, attention_mask, **_):
        assert not self.training and not torch.is_grad_enabled()
        assert input_ids.shape[1] <= self.config.max_position_embeddings
        self.masks.append(attention_mask)
        rows = [[self.answer(id_) for id_ in row] for row in input_ids.tolist()]
        return SimpleNamespace(logits=torch.tensor(rows).log())

    def answer(self, id_):
        answer = self.answers.get(self.tokenizer.decode([id_]).strip(), "O")
        return [
            ({answer: 1.0} if isinstance(answer, str) else answer).get(name, 1e-9) for name in self.labels
        ]


def entities(tok, answers, text, labels=BIO, **options):
    [found] = ner.predict(Lookup(tok, answers, labels), tok, [text], **options)
    return [f"{text[entity.start : entity.end]}/{entity.label}" for entity in found]


@pytest.mark.parametrize(
    ("name", "text", "answers", "expected"),
    [
        ("gpt2", "Xerxes left", {"X": "B-PER"}, ["Xerxes/PER"]),
        ("gpt2", "Xerxes left", {"X": "B-PER", "er": "B-PER", "xes": "B-LOC"}, ["Xerxes/PER"]),
        ("gpt2", "Xerxes left", {"xes": "B-PER"}, []),
        ("gpt2", "I met Obama. Obama's", {"Obama": "B-PER"}, ["Obama/PER"] * 2),
        ("gpt2", "in Rome, then", {"Rome": "B-LOC", ",": "I-LOC"}, ["Rome/LOC"]),
        ("gpt2", "in Rome, Italy", {"Rome": "B-LOC", ",": "I-LOC", "Italy": "I-LOC"}, ["Rome, Italy/LOC"]),
        ("gpt2", "Acme Inc., then", {"Ac": "B-LOC", "Inc": "I-LOC", ".,": "I-LOC"}, ["Acme Inc./LOC"]),
        ("gpt2", "a cafe\u0301 here", {"cafe": "B-LOC"}, ["cafe\u0301/LOC"]),
        ("o200k_base", "中国、日本和美国", {"中国": "B-LOC", "、日本": "B-LOC"}, ["中国/LOC", "日本/LOC"]),
        ("o200k_base", "我用iPhone打电话", {"i": "B-PER"}, ["iPhone/PER"]),
        ("o200k_base", "ไปประเทศไทยวันนี้", {"ประเทศไทย": "B-LOC"}, ["ประเทศไทย/LOC"]),
    ],
)
def test_entities_are_whole_words_without_their_commas(tokenizer, name, text, answers, expected):
    tok = tokenizer(name)
    assert entities(tok, answers, text) == expected
    batch = ner.encode_spans(tok, [text])
    ids = [BIO.index(answers.get(tok.decode([id_]).strip(), "O")) for id_ in batch["input_ids"][0]]
    [found] = ner.decode_spans(batch, [ids], BIO, by="word")
    assert [f"{text[start:end]}/{label}" for start, end, label in found] == expected


def test_other_tokenizers_and_units(tokenizer, stock):
    assert entities(stock(), {"X": "B-PER"}, "Xerxes left") == ["Xerxes/PER"]
    assert entities(tokenizer(), {"X": "B-PER"}, "Xerxes left", by="token") == ["X/PER"]
    answers = {"Ann": "B-PER", "R": "B-LOC", "##ome": "B-LOC", "東": "B-LOC"}
    assert entities(stock("wordpiece"), answers, " Anna in Rome , 東京") == ["Anna/PER", "Rome/LOC", "東/LOC"]


def test_a_well_formed_reading_wins_where_the_model_is_unsure(tokenizer):
    unsure = {"New": {"O": 0.6, "B-LOC": 0.4}, "York": "I-LOC"}
    assert entities(tokenizer(), unsure, "to New York") == ["New York/LOC"]
    assert entities(tokenizer(), {"York": "I-LOC"}, "to New York") == ["York/LOC"]
    unclosed = {"New": "B-LOC", "York": {"O": 0.6, "L-LOC": 0.4}}
    assert entities(tokenizer(), unclosed, "to New York", BILOU) == ["New York/LOC"]


def test_a_score_is_the_mean_probability_of_the_type(tokenizer):
    answers = {"New": {"B-LOC": 0.7, "I-LOC": 0.1, "O": 0.2}, "York": {"I-LOC": 0.6, "O": 0.4}}
    [[entity]] = ner.predict(Lookup(tokenizer(), answers), tokenizer(), ["to New York"])
    assert entity == (3, 11, "LOC", pytest.approx(0.7))


@pytest.mark.parametrize("name", ["gpt2", "wordpiece"])
@pytest.mark.parametrize("end", ["\n", "\r\n", " \n  "])
def test_a_line_break_ends_an_entity_unless_the_line_was_wrapped(stock, name, end):
    tok, answers, full = stock(name), {"Ann": "B-PER", "a": "I-PER"}, ", " * 20
    assert entities(tok, answers, f"Ann{end}a") == ["Ann/PER", "a/PER"]
    assert entities(tok, answers, f"{full}{end}Ann{end}a") == ["Ann/PER", "a/PER"]
    assert entities(tok, answers, f"{full}Ann{end}{end}a") == ["Ann/PER", "a/PER"]
    answers[""] = "I-PER"  # byte-level models label the line break too
    assert entities(tok, answers, f"Ann{end}a") == ["Ann/PER", "a/PER"]
    assert entities(tok, answers, f"{full}Ann{end}a") == [f"Ann{end}a/PER"]
    assert entities(tok, answers, f"Ann{end}a", multiline=True) == [f"Ann{end}a/PER"]


def test_plain_tags(tokenizer):
    answers = {"New": "NOUN", "York": "NOUN", ",": "PUNCT"}
    found = entities(tokenizer(), answers, "New York,", ["NOUN", "PUNCT"])
    assert found == ["New/NOUN", "York/NOUN", ",/PUNCT"]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("options", [{}, {"max_length": 3, "stride": 0, "batch_size": 5}])
def test_texts_of_any_length_keep_their_order(tokenizer, side, options):
    tok = tokenizer(truncation_side=side)
    texts = ["New York", "", " and so to New York City" * 150, " ", "no", "to New York"]
    model = Lookup(tok, {"New": "B-LOC", "York": "I-LOC"}).train()
    found = ner.predict(model, tok, iter(texts), **options)
    assert [[entity[:2] for entity in row] for row in found] == [
        [match.span() for match in re.finditer("New York", text)] for text in texts
    ]
    assert model.training
    assert ner.predict(model, tok, []) == [] and ner.predict(model, tok, [""]) == [[]]


def test_rows_of_like_length_share_a_batch(tokenizer):
    model = Lookup(tokenizer(), {})
    ner.predict(model, tokenizer(), ["a", "a b c d"] * 4, batch_size=4)
    assert [mask.tolist() for mask in model.masks] == [[[1] * 4] * 4, [[1]] * 4]


def test_one_long_text_does_not_pad_the_short_ones(tokenizer):
    model = Lookup(tokenizer(), {})
    ner.predict(model, tokenizer(), ["a"] * 9 + [" a" * 60])
    assert [mask.shape for mask in model.masks] == [(1, 60), (9, 1)]


def test_long_work_shows_progress(tokenizer, capsys, monkeypatch):
    entities(tokenizer(), {}, "short", progress=True)
    monkeypatch.setattr("hf_tiktoken.ner.predicting.SECONDS_BEFORE_PROGRESS", 0)
    entities(tokenizer(), {}, "not in a terminal")
    assert capsys.readouterr() == ("", "")
    entities(tokenizer(), {}, "long", progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["LABEL_0", "LABEL_1"], {}, "have no names"),
        (BIO, {"labels": BIO[:3]}, "has 5 labels"),
        (BIO, {"max_length": 65}, "the 64 tokens"),
        (BIO, {"stride": 64}, "stride=64"),
        (BIO, {"batch_size": 0}, "batch_size"),
        (BIO, {"by": "words"}, "not 'words'"),
    ],
)
def test_mistakes_are_refused(tokenizer, labels, options, message):
    with pytest.raises(ValueError, match=message):
        ner.predict(Lookup(tokenizer(), {}, labels), tokenizer(), ["a"], **options)


@pytest.fixture
def small_model(stock, tmp_path, monkeypatch):
    """A tiny RoBERTa in a folder with the name of the recipe's model, which transformers then prefers."""
    pytest.importorskip("datasets"), pytest.importorskip("accelerate")
    from transformers import RobertaConfig, RobertaModel

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = RobertaConfig(vocab_size=14, pad_token_id=0, max_position_embeddings=34, **sizes)
    for part in (RobertaModel(config), stock("wordpiece")):
        part.save_pretrained(NAME)
    for name, count in (("train.conll", 120), ("test.conll", 2)):
        Path(name).write_text("Anna B-PER\nin O\nRome B-LOC\n\n" * count)


def test_the_training_script_learns_and_reloads(small_model, capsys):
    from transformers import AutoModelForTokenClassification

    from scripts.train_ner import main

    main(["train.conll", "--test", "test.conll", "--learning-rate", "0.02", "--cpu"])
    assert re.search(r"\ntest\n.*\nall +1.000 +1.000 +1.000 +4\n", capsys.readouterr().out, re.DOTALL)
    # The text is longer than the model's positions, of which RoBERTa cannot use the first.
    model, tok = (
        kind.from_pretrained("ner-model") for kind in (AutoModelForTokenClassification, AutoTokenizer)
    )
    assert ner.predict(model, speed_up(tok), ["Anna in Rome " * 20])[0][0][:3] == (0, 4, "PER")


@pytest.mark.parametrize("tags", [("B-PER", "B-LOC"), ("PER", "LOC")])
def test_the_manuals_recipe_trains_on_all_of_a_long_text(small_model, capsys, tags):
    sentence = "Anna {}\nin O\nRome {}\n, O\n".format(*tags)
    Path("train.conll").write_text((sentence + "\n") * 100 + sentence * 100)
    AutoTokenizer.from_pretrained(NAME, model_max_length=32).save_pretrained(NAME)
    page = (Path(__file__).parents[2] / "docs" / "ner.md").read_text("utf-8")
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], names := {})
    rows, person = names["rows"](names["train"][100:]), names["labels"].index(tags[0])
    assert sum(row.count(person) for row in rows["labels"]) >= 100
    printed = capsys.readouterr().out
    assert "eval_f1" in printed and "precision  recall" in printed


def test_another_models_tokenizer_is_refused(tokenizer):
    model = Lookup(tokenizer(), {})
    model.config.vocab_size = 1000
    with pytest.raises(ValueError, match="the model has 1,000 tokens"):
        ner.predict(model, tokenizer(), ["in Rome"])
