import json
import subprocess
import sys

import pytest

from hf_tiktoken import ner

TEXT, SPANS = "Ann flew to New York", [(0, 3, "PER"), (12, 20, "LOC")]
WORDS, TAGS = TEXT.split(), ["B-PER", "O", "O", "B-LOC", "I-LOC"]


def lines(pattern, tags=TAGS):
    rows = enumerate(zip(WORDS, tags, strict=True), 1)
    return "".join(pattern.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in rows)


def conllu(*rows):
    return "".join("{}\t{}\t_\t{}\t_\t_\t0\tdep\t_\t{}\n".format(*row.split()) for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        lines("{word}\t{tag}"),
        lines("{word}  {tag} "),
        lines("{tag}\t{word}"),
        "-DOCSTART- -X- -X- O\n\n" + lines("{word} NNP B-NP {tag}"),
        "-DOCSTART- -X- O\n" + lines("{word} -X- _ {tag}"),
        "# id 7\tdomain=en\n" + lines("{word} _ _ {tag}"),
        f"# sent_id = 1\n# text = {TEXT}\n" + lines("{n}\t{word}\t{tag}\t-\t-"),
        lines("{n}\t{word}\t{tag}\tO"),
        lines("{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\tLang=en|NE={tag}"),
        lines("{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t_\t{tag}"),
    ],
)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff\n", "\r\n")])
def test_columns_of_words(read, content, start, newline):
    examples = read((start + content + "\t\n\n" + content.rstrip("\n")).replace("\n", newline))
    assert examples == [(TEXT, SPANS, WORDS, TAGS)] * 2


@pytest.mark.parametrize(
    ("tags", "prefixes"),
    [
        ("I-PER O O I-LOC I-LOC", "BI"),
        ("S-PER O O B-LOC E-LOC", "BIES"),
        ("U-PER O O B-LOC L-LOC", "BILU"),
        ("S-PER O O B-LOC M-LOC", "BMES"),
    ],
)
def test_the_files_own_scheme_is_ready_to_train_with(read, tokenizer, tags, prefixes):
    examples = read(lines("{word} {tag}", tags.split()))
    assert examples.spans == [SPANS]
    assert examples.labels == ["O", *(f"{prefix}-{kind}" for kind in ("LOC", "PER") for prefix in prefixes)]
    batch = ner.encode_words(tokenizer(), examples.words, examples.tags, examples.labels)
    assert ner.decode_spans(batch, batch["labels"], examples.labels) == [[(0, 1, "PER"), (3, 5, "LOC")]]


def test_a_file_whose_entities_all_have_one_word(read):
    assert read("in O\nRome S-LOC").spans == [[(3, 7, "LOC")]]


def test_words_that_look_like_comments_or_json(read):
    examples = read("[\tO\n#\tO\n\n#Rome\tB-LOC\n\n#\tO\n1\tO\n\n# a note\n\u3000\tO\n")
    assert examples.words == [["[", "#"], ["#Rome"], ["#", "1"], ["\u3000"]]


def test_chinese_words_are_joined_without_spaces(read):
    examples = read(
        "我 O\n在 O\nNew B-LOC\nYork I-LOC\n工作 O\n。 O\n\n看 O\n了 O\n个 O\n人 O\nN B-ORG\nB I-ORG\n"
    )
    assert examples.texts == ["我在New York工作。", "看了个人NB"]
    assert examples.spans == [[(2, 10, "LOC")], [(4, 6, "ORG")]]


@pytest.mark.parametrize("comment", ["", "# text = Ann's du Nord.\n"])
def test_conllu_contractions_and_empty_nodes(read, comment):
    content = comment + conllu(
        *("1-2 Ann's _ _", "1 Ann PROPN name=B-PER", "2 's PART name=O", "2.1 is AUX _", "3-4 du _ _"),
        *("3 de ADP _", "4 le DET name=B-LOC", "5 Nord PROPN SpaceAfter=No|name=I-LOC", "6 . PUNCT _"),
    )
    [example] = read(content)
    assert (example.text, example.spans) == ("Ann's du Nord.", [(0, 3, "PER"), (6, 13, "LOC")])
    assert example.words == ["Ann", "'s", "de", "le", "Nord", "."]
    assert read(content, column="upos").tags == [["PROPN", "PART", "ADP", "DET", "PROPN", "PUNCT"]]


def test_a_treebank_without_entities_gives_parts_of_speech(read):
    examples = read(conllu("1 New PROPN _", "2 York PROPN _"))
    assert (examples.spans, examples.labels) == ([[(0, 3, "PROPN"), (4, 8, "PROPN")]], ["PROPN"])


def dicts(start="start", end="end"):
    return [{start: first, end: stop, "label": label} for first, stop, label in SPANS]


def regions(text=TEXT, spans=SPANS):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [label]} for a, b, label in spans]


def task(*annotations, **data):
    return {"id": 1, "data": data or {"text": TEXT}, "annotations": list(annotations), "predictions": []}


def annotation(values, **more):
    result = [{"from_name": "label", "to_name": "text", "type": "labels", "value": each} for each in values]
    return {"result": [*result, {"type": "choices", "value": {"choices": ["news"]}}], **more}


BILUO = ["U-PER", "O", "O", "B-LOC", "L-LOC"]
SPACY_SENTENCES = [{"tokens": [{"orth": word, "ner": tag} for word, tag in zip(WORDS, BILUO, strict=True)]}]
EXPORTS = {
    "doccano": {"id": 1, "text": TEXT, "label": SPANS[::-1] + SPANS, "Comments": []},
    "doccano 1.3": {"id": 1, "data": TEXT, "label": SPANS},
    "doccano relations": {"text": TEXT, "entities": dicts("start_offset", "end_offset"), "relations": []},
    "Label Studio": task(annotation([]), annotation(regions()), annotation([], was_cancelled=True)),
    "Label Studio ground truth": task(annotation(regions(), ground_truth=True), annotation([]), review=TEXT),
    "Label Studio JSON-MIN": {"review": TEXT, "ner": regions(), "annotator": 1, "created_at": "2024"},
    "Prodigy": {
        "text": TEXT,
        "tokens": [{"text": "Ann", "start": 0, "end": 3, "id": 0}],
        "spans": [*dicts(), {"start": 4, "end": 8, "label": "PER", "answer": "reject"}],
        "answer": "accept",
    },
    "spaCy Doc": {"text": TEXT, "ents": dicts(), "tokens": [{"id": 0, "start": 0, "end": 3}]},
    "spaCy span groups": {"text": TEXT, "ents": [], "spans": {"sc": dicts()}},
    "spaCy pair": [TEXT, {"entities": SPANS}],
    "spaCy training": {"id": 0, "paragraphs": [{"raw": TEXT, "sentences": SPACY_SENTENCES}]},
    "spaCy training without text": {"id": 0, "paragraphs": [{"raw": None, "sentences": SPACY_SENTENCES}]},
    "datasets": {"tokens": WORDS, "ner_tags": TAGS},
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_as_lines_and_as_an_array(read, tool):
    records = [EXPORTS[tool]] * 2
    for content in (records, "\ufeff" + json.dumps(records, indent=2).replace("\n", "\r\n")):
        examples = read(content)
        assert (examples.texts, examples.spans) == ([TEXT] * 2, [SPANS] * 2)


def test_what_nobody_accepted_is_no_example(read):
    rejected = [{**EXPORTS["Prodigy"], "answer": answer} for answer in ("reject", "ignore")]
    records = [*rejected, task(), task(annotation([], was_cancelled=True)), task(annotation([]))]
    assert read([*records, {"text": "no", "answer": "accept"}]) == [
        (TEXT, [], None, None),
        ("no", [], None, None),
    ]


@pytest.mark.parametrize("shift", [0, 2])
def test_spans_after_emoji(read, shift):
    """JavaScript's "😀😀 Rome is".indexOf("Rome") is 5, and Python's index is 3."""
    text, start, end = "😀😀 Rome is", 3 + shift, 7 + shift
    quoted = {"start": start, "end": end, "text": "Rome", "labels": ["LOC"]}
    for record in (task(annotation([quoted]), text=text), {"text": text, "label": [[start, end, "LOC"]]}):
        assert read([record]).spans == [[(3, 7, "LOC")]]


def test_an_offset_that_could_be_either_is_not_guessed(read):
    records = [{"text": "𠮷田さんは東京に住む", "label": [[6, 8, "LOC"]]}]
    with pytest.raises(ValueError, match=r"line 1: .*'京に'.*'東京'.*offsets="):
        read(records)
    assert read(records, offsets="utf-16").spans == [[(5, 7, "LOC")]]
    assert read(records, offsets="characters").spans == [[(6, 8, "LOC")]]
    beyond_the_characters = {"text": "𠮷田", "label": [[0, 3, "PER"]]}
    assert read([*records, beyond_the_characters]).spans == [[(5, 7, "LOC")], [(0, 2, "PER")]]


GOOD = json.dumps(EXPORTS["doccano"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a O\n\nNew York B-LOC", "line 3: .* 3 columns, but line 1 has 2"),
        ("\n", "line 1: The file is empty"),
        ([task(annotation([{"start": 0, "end": 3, "taxonomy": [["PER"]]}]))], "line 1: .* has the spans"),
        ("a B-X\nb 0", "line 2: The tag '0'"),
        ("a O\nb b-loc\nc LOC", "line 3: The tag 'LOC'"),
        ("\na,O", "line 2: .*one column"),
        ("# text = a b\n1\ta\tO\n2\tc\tO", "line 3: The word 'c'"),
        ("a O\né O".encode("latin-1"), "line 2: .*encoding="),
        ("a O".encode("utf-16-le"), "line 1: .*encoding="),
        (f'{GOOD}\n\n{{"text": ', "line 3: not valid JSON"),
        (f"[{GOOD},\n{GOOD}\n{GOOD}]", "line 3: not valid JSON"),
        (f"[{GOOD},\n7]", "line 2, item 2: 7 is no record"),
        (f'{GOOD}\n{{"text": "a", "label": [[0, 2, "X"]]}}', r"line 2: The span \(0, 2\)"),
        (f'{GOOD}\n{{"text": null, "label": []}}', "line 2: The text is null"),
        ([{"text": "a", "label": ["positive"]}], "line 1: This record has the spans"),
        ([{"text": "a", "names": [[0, 1, "X"]]}], "line 1: .*label_key="),
        ([{"title": "a", "body": "b", "label": []}], "line 1: .*text_key="),
        ([{"tokens": ["a"], "ner_tags": [None]}], "line 1: Words and tags must be strings"),
        ([task(annotation(regions()), text=" " + TEXT)], "line 1: .*says that it is 'Ann'"),
    ],
)
def test_errors_name_the_file_and_line(read, content, message):
    with pytest.raises(ValueError, match=rf"set\.txt, {message}"):
        read(content)


def test_options(read):
    assert read(lines("{word} X {tag}"), column=1).tags == [["X"] * 5]
    assert read("東京 B-LOC".encode("cp932"), encoding="cp932").texts == ["東京"]
    assert read([{"title": "a", "body": "b", "label": []}], text_key="body").texts == ["b"]
    assert read("[]") == read("# no words\n") == []
    with pytest.raises(ValueError, match="no column 2"):
        read("a O", column=2)
    with pytest.raises(ValueError, match="no tagged words"):
        _ = read(GOOD).words


@pytest.mark.parametrize(
    ("file", "sentences", "entities"),
    # The counts are those that each set's authors publish.
    [("stockmark_ja/ner.json", 5343, 13185), ("wnut17/emerging.test.annotated", 1287, 1079)],
)
def test_public_sets(data, file, sentences, entities):
    examples = ner.read(data / "ner" / file)
    assert (len(examples), sum(map(len, examples.spans))) == (sentences, entities)


def test_reading_and_scoring_import_no_heavy_library(tmp_path):
    (path := tmp_path / "set.conll").write_text("Rome B-LOC")
    program = (
        f"import sys; from hf_tiktoken import ner; ner.read({str(path)!r}); ner.score([], []); "
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
