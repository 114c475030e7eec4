"""`read` gives a layout's real text and entities, or says what it cannot tell."""

import gzip
import json

import pytest

from hf_tiktoken import ner
from tests.ner.test_read import SPANS, TAGS, TEXT, WORDS, annotation, dicts, lines, regions, task


def quoted(examples):
    return [[(each.text[start:end], label) for start, end, label in each.spans] for each in examples]


def word_spans(words, *spans, **more):
    entities = [{"start": start, "end": end, "type": "DNA"} for start, end in spans]
    return {"tokens": words.split(), "entities": entities, **more}


def test_spans_that_count_words(read):
    [example] = read([word_spans("IL-2 gene", (0, 2), org_id="ge/1")])
    assert example == ("IL-2 gene", [(0, 9, "DNA")], ["IL-2", "gene"], None)


def test_whether_a_words_span_includes_its_end_is_shown_or_asked(read):
    unclear = word_spans("the IL-2 gene is", (1, 2))
    with pytest.raises(ValueError, match=r"""'IL-2' with offsets="words".*'IL-2 gene' with .*inclusive"""):
        read([unclear])
    short, long = [("IL-2", "DNA")], [("IL-2 gene", "DNA")]
    assert quoted(read([unclear], offsets="words")) == [short]
    assert quoted(read([unclear], offsets="words-inclusive")) == [long]
    assert quoted(read([unclear, word_spans("IL-2", (0, 1))])) == [short, short]
    assert quoted(read([unclear, word_spans("IL-2", (0, 0))])) == [long, short]
    unclear["entities"][0]["text"] = "IL-2 gene"
    assert quoted(read([unclear])) == [long]


@pytest.mark.parametrize("span", [(1, 3), (4, 13)])
def test_a_record_with_words_and_text_can_count_either(read, span):
    assert quoted(read([word_spans("the IL-2 gene", span, text="the IL-2 gene")])) == [[("IL-2 gene", "DNA")]]


@pytest.mark.parametrize(
    "text", ["경찰은 또 NBA 2팀", "좋아요!", "我用iPhone", "买iPhone 15了", "go to Rome"]
)
def test_a_character_on_each_line(read, tokenizer, text):
    header = "## 컬럼명 : CHAR\tNE_TAG\n## klue-ner-v1_dev_00000\t<경찰:OG>은\n"
    examples = read(header + "".join(f"{each}\t{'O' if at else 'B-OG'}\n" for at, each in enumerate(text)))
    assert (examples.texts, examples.spans) == ([text], [[(0, 1, "OG")]])
    batch = ner.encode_words(tokenizer(), [*examples.words, ["a", "b"]])
    assert tokenizer().batch_decode(batch["input_ids"]) == [text, "a b"]


def test_the_rest_of_a_file_shows_that_a_sentence_is_spelled_out(read):
    assert read("我 O\n用 O\n\nO B-X\nK I-X\n").texts == ["我用", "OK"]
    assert read("가\tO\n\tO\n나\tO\n").texts == ["가 나"]  # an editor has trimmed the space
    assert read("I\tO\n \tO\nam\tO\na\tO\ncat\tO\n.\tO\n").texts[0].endswith(" am a cat .")
    assert read("我们 O\n在用 O\ni O\nP O\na O\nd O\n").texts == ["我们在用iPad"]


@pytest.mark.parametrize(
    "content",
    [
        lines("{word}\t{tag}\tPROPN"),
        lines("{word} {tag} NNP B-NP"),
        lines("{word} I-95 {tag} _").replace("I-95", "x", 4),
        lines("{n}\t{word}\tB-NP\t{tag}"),
        "Token\tTag\n" + lines("{word}\t{tag}"),
        lines("{word} {tag}", ["PER-B", "O", "O", "LOC-B", "LOC-I"]),
        lines("{word} {tag}", ["PER_B", "O", "O", "LOC_B", "LOC_I"]),
        lines("{word} {tag}", ["B_PER", "O", "O", "B_LOC", "I_LOC"]),
        lines("{word} {tag}", ["b-PER", "o", "o", "b-LOC", "i-LOC"]),
        lines("{word} {tag} X", ["B-PER", "_", "_", "B-LOC", "I-LOC"]),
    ],
)
def test_entity_tags_are_found_in_any_column_and_spelling(read, content):
    assert read(content) == [(TEXT, SPANS, WORDS, TAGS)]


def test_tags_with_no_prefix_or_no_type(read):
    assert read(lines("{word} {tag} X", ["PER", "O", "O", "LOC", "LOC"])).spans == [SPANS]
    assert read(lines("{word} X B-NP {tag}", ["PER", "O", "O", "LOC", "LOC"])).spans == [SPANS]
    assert read("so X B-NP O\n").spans == [[]]
    assert quoted(read("北 LOC-B\n京 LOC-I\n")) == [[("北京", "LOC")]]
    assert quoted(read("IL-2 B\ngene I\n")) == [[("IL-2 gene", "ENTITY")]]
    assert quoted(read("IL-2 B\nand O\np53 B\np21 B\n")) == [[(x, "ENTITY") for x in ("IL-2", "p53", "p21")]]
    assert read("北 B\n京 E\n的 S\n").labels == ["B", "E", "S"]  # word segmentation has no entities


def test_integer_tags_with_their_names(read):
    names = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    record = {"tokens": WORDS, "pos_tags": [7] * 5, "ner_tags": [1, 0, 0, 3, 4]}
    as_strings = {"tokens": WORDS, "ner_tags": list("10034")}
    for content in ([record], [as_strings], lines("{word} {tag}", record["ner_tags"])):
        assert read(content, labels=names) == [(TEXT, SPANS, WORDS, TAGS)]
        with pytest.raises(ValueError, match=r"line 1: .*labels="):
            read(content)
        with pytest.raises(ValueError, match="tag 3, but labels has 3"):
            read(content, labels=names[:3])

    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_list([record])
    with pytest.raises(ValueError, match=r"row 0: .*labels="):
        ner.read(dataset)
    dataset = dataset.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=names)))
    for each in (dataset, dataset.with_format("numpy"), dataset.to_iterable_dataset()):
        assert ner.read(each) == [(TEXT, SPANS, WORDS, TAGS)]
    assert ner.read(datasets.Dataset.from_list([{"text": TEXT, "spans": dicts()}])).spans == [SPANS]
    with pytest.raises(TypeError, match="one split"):
        ner.read(datasets.DatasetDict(train=dataset))


def test_brat(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Ann flew\r\nto New\r\nYork")
    (tmp_path / "a.ann").write_text(
        "T2\tLOC 13 16;18 22\tNew York\nT1\tPER 0 3\tAnn\nR1\tIn Arg1:T1 Arg2:T2\n#1\tAnnotatorNotes T1\thm\n"
    )
    (tmp_path / "b.txt").write_text("nothing")
    (tmp_path / "b.ann").write_text("")
    (tmp_path / "annotation.conf").write_text("[entities]\nPER\n")
    found = [("Ann", "PER"), ("New\r\nYork", "LOC")]
    assert quoted(ner.read(tmp_path / "a.ann")) == quoted(ner.read(tmp_path / "a.txt")) == [found]
    assert quoted(ner.read(tmp_path)) == quoted(ner.read(tmp_path / "[ab].*")) == [found, []]

    (tmp_path / "a.ann").write_text("T1\tX 0 3;13 16\tAnn New\n")
    with pytest.raises(ValueError, match=r"a.ann, line 1: .*discontinuous="):
        ner.read(tmp_path)
    assert quoted(ner.read(tmp_path / "a.ann", discontinuous="split")) == [[("Ann", "X"), ("New", "X")]]
    for content, message in (("T1\tX 1 3\tAnn", "says that it is 'Ann'"), ("Ann B-PER", "no line of brat")):
        (tmp_path / "a.ann").write_text(content)
        with pytest.raises(ValueError, match=message):
            ner.read(tmp_path)
    (tmp_path / "b.txt").unlink()
    with pytest.raises(ValueError, match=r"b\.txt"):
        ner.read(tmp_path / "b.ann")


@pytest.mark.parametrize("counted", [0, 1])
def test_brat_with_a_bom(tmp_path, counted):
    (tmp_path / "a.txt").write_text("\ufeff东京和北京", "utf-8")
    first = "\ufeff" * counted + "东京"
    (tmp_path / "a.ann").write_text(
        f"T1\tLOC 0 {2 + counted}\t{first}\nT2\tLOC {3 + counted} {5 + counted}\t北京\n", "utf-8"
    )
    assert ner.read(tmp_path) == [("东京和北京", [(0, 2, "LOC"), (3, 5, "LOC")], None, None)]


@pytest.mark.parametrize(
    ("text", "spans", "expected"),
    [
        (TEXT, [[0, 2, "X"], [12, 19, "X"]], ["Ann", "New York"]),
        ("北京和上海的NBA迷", [[0, 1, "X"], [3, 4, "X"], [6, 8, "X"]], ["北京", "上海", "NBA"]),
        ("我在北京", [[0, 0, "X"], [2, 3, "X"]], ["我", "北京"]),
        ("在北京住", [{"start": 1, "end": 2, "type": "X", "text": "北京"}], ["北京"]),
        ("在北京住", [{"start": 1, "end": 2, "type": "X", "word": "北京"}], ["北京"]),
    ],
)
def test_character_spans_that_include_their_end(read, text, spans, expected):
    records = [{"text": text, "entities": spans}]
    with pytest.raises(ValueError, match=r'line 1: .*offsets="characters-inclusive"'):
        read(records)
    assert quoted(read(records, offsets="characters-inclusive")) == [[(each, "X") for each in expected]]


@pytest.mark.parametrize(("text", "start", "end"), [("Ann flew", 1, 4), ("é à Ann flew", 6, 9)])
def test_spans_that_count_from_one_or_count_bytes_are_refused(read, text, start, end):
    with pytest.raises(ValueError, match="inside a word"):
        read([{"text": text, "label": [[start, end, "PER"]]}])


@pytest.mark.parametrize(
    ("text", "spans", "options"),
    [
        ("서울은 NBA가", [(0, 2, "X"), (4, 7, "X")], {}),
        ("Ann and Romans", [(0, 3, "X"), (8, 13, "X")], {}),
        ("Romans", [(0, 5, "X")], {"offsets": "characters"}),
    ],
)
def test_spans_can_end_inside_words(read, text, spans, options):
    assert read([{"text": text, "label": spans}], **options).spans == [spans]


def test_marks_on_every_word_are_no_part_of_the_text(read):
    assert read(lines("en:{word}\t{tag}")) == [(TEXT, SPANS, WORDS, TAGS)]
    assert read("re:Ann O\nflew O\n").texts == ["re:Ann flew"]
    examples = read("男0\tB-PER\n人1\tI-PER\n10\tO\n81\tO\n岁0\tO\n")
    assert (examples.texts, quoted(examples)) == (["男人18岁"], [[("男人", "PER")]])
    assert read("A4 O\n10 O\n").texts == ["A4 10"]


@pytest.mark.parametrize("outside", "o_-0")
def test_the_plain_tag_of_most_words_marks_no_entity(read, outside):
    assert quoted(read(lines("{word} {tag}", [outside] * 3 + ["ns"] * 2))) == [[("New York", "ns")]]
    assert read(lines("{word} {tag}", [outside, *"vpnn"])).tags == [[outside, *"vpnn"]]


def test_files_that_were_joined_with_a_bom_each(read):
    assert read(("\ufeff" + lines("{word} {tag}") + "\n") * 2).texts == [TEXT] * 2


def test_label_studios_newest_annotation_need_not_come_last(read):
    assert read([task(annotation(regions(), id=9), annotation([], id=4))]).spans == [SPANS]


def minimal(number, annotation_id, **fields):
    return {"review": TEXT, "id": number, "annotator": "a@b.c", "annotation_id": annotation_id, **fields}


def test_both_exports_of_a_label_studio_project_agree(read):
    person, place = regions()
    full = [
        task(annotation([]), annotation([person, place]), review=TEXT, source="Wire"),
        task(review=TEXT, source="Wire"),
        task({"result": None}, review=TEXT, source="Wire"),
    ]
    short = [
        minimal(
            1, 8, label="news", people=[person], places=[place], notes=[{"start": 0, "end": 3, "text": ["?"]}]
        ),
        minimal(1, 7, label="news"),
        minimal(2, None),
        minimal(3, 9, guesses=dicts(), label={"choices": ["news", "sport"]}),
    ]
    assert read(full) == read(short) == [(TEXT, SPANS, None, None), (TEXT, [], None, None)]
    assert read(short, label_key="places").spans == [SPANS[1:], []]


@pytest.mark.parametrize("kept", [SPANS, []])
def test_doccanos_own_labels_win_over_an_imported_column(read, kept):
    record = {"id": 1, "text": TEXT, "entities": [[4, 8, "PER"]], "label": kept, "Comments": []}
    assert read([record]).spans == [kept]
    assert read([record], label_key="entities").spans == [[(4, 8, "PER")]]


def test_a_class_beside_the_spans_is_passed_over(read):
    assert read([{"text": TEXT, "label": ["news"], "entities": SPANS}]).spans == [SPANS]


@pytest.mark.parametrize(("before", "start"), [("", 10), ("", 12), ("😀", 12)])
@pytest.mark.parametrize("key", ["label", "spans"])
@pytest.mark.parametrize("quote", [{}, {"text": "Lyon"}])
def test_offsets_that_count_crlf_once(read, before, start, key, quote):
    span = {"start": start, "end": start + 4, "label": "LOC", **quote}
    assert quoted(read([{"text": before + "Hi\r\nall\r\nin Lyon now", key: [span]}])) == [[("Lyon", "LOC")]]


def test_crlf_that_could_count_either_way_is_not_guessed(read):
    records = [{"text": "あ\r\nい東京に", "label": [[3, 5, "LOC"]]}]
    with pytest.raises(ValueError, match=r"'い東'.*'東京'"):
        read(records)
    assert quoted(read(records, offsets="characters-lf")) == [[("東京", "LOC")]]


def test_prodigys_accepts_of_one_text_are_merged(read):
    records = [{"text": TEXT, "spans": [span], "answer": "accept", "_view_id": "ner"} for span in dicts()]
    records.insert(1, {"text": "no", "answer": "accept"})
    assert read(records) == [(TEXT, SPANS, None, None), ("no", [], None, None)]


def test_a_compressed_file(read):
    content = gzip.compress(json.dumps({"text": TEXT, "label": SPANS}).encode())
    assert read(content, "set.jsonl.gz").spans == [SPANS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"id": "doc 1", "label": [[0, 3, "X"]]}], "text_key="),
        ([minimal(1, 1)], "text_key="),
        ([minimal(1, 1, copy=TEXT, label=regions())], "text_key="),
        ([{"text": TEXT, "entities": SPANS, "annotations": SPANS[:1]}], "label_key="),
        ([{"text": TEXT, "label": SPANS}, {"text": TEXT, "names": SPANS}], "line 2: .*label_key="),
        ([{"text": TEXT, "labels": [], "entities": [{"start_idx": 0, "end_idx": 2}]}], "has the spans"),
        ([{"tokens": WORDS, "tags": TAGS, "labels": TAGS}], "label_key="),
        ([{"text": TEXT, "entities": [{**dicts()[0], "entity": "New York"}]}], "says that it is 'New York'"),
        ([{"data": {"text": TEXT}, "predictions": []}], "no record of"),
        ([{"paragraphs": [{"context": TEXT, "qas": []}]}], "no record of"),
        ([{"text": TEXT, "label": "news", "answer": "accept"}], "has the spans"),
        ("\tAda\tB-PER\n", "words belong in column 0"),
        ("PROPN B-PER Ada\nVERB O left\n", "words belong in column 0"),
        (lines("doc1 {word} {tag}"), "words belong in column 0"),
        ("s1 Ann B-PER\ns1 flew O\ns1 off O\n\ns2 to O\ns2 Rome B-LOC\n", "words belong in column 0"),
        ("Ann flew\tB-PER O\n", "line 1: .*several tags"),
        ("text_a\tlabel\n在\x02京\tO\x02B-LOC\n", "line 2: .*several tags"),
        ("Real\tB-ORG\nMadrid\tI-ORG|B-LOC\n", "line 2: .*several tags"),
        ("Ada B-PER B-ORG\n", "columns 1 and 2.*column="),
        ("Ada ada PROPN\n", "columns 1 and 2.*column="),
        ("I liked it a lot\tgood\nnot for me\tbad\n", "whole texts"),
        ("#FORMAT=WebAnno TSV 3.3\n\n#Text=Ann\n1-1\t0-3\tAnn\tPER\n", "WebAnno"),
        ('<?xml version="1.0"?>\n<xmi:XMI a="b"/>', "XML"),
        ("#begin document (a); part 000\na 0 0 Ann (PERSON)\n", "CoNLL-2012"),
        ("T1\tPER 0 3\tAnn\n", "brat"),
    ],
)
def test_what_is_not_recognised_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_binary_formats_and_options_that_do_not_apply_are_refused(read):
    for name, message in (("train.spacy", "to_json"), ("train.parquet", "load_dataset")):
        with pytest.raises(ValueError, match=message):
            read(b"x\x9c\x00", name)
    with pytest.raises(ValueError, match="text_key= does not apply"):
        read("a O", text_key="body")
    with pytest.raises(ValueError, match="column= does not apply"):
        read([{"text": TEXT, "label": SPANS}], column=1)
    with pytest.raises(ValueError, match="label_key='nothing'"):
        read([{"text": TEXT, "label": SPANS}], label_key="nothing")


def test_words_that_differ_from_the_text(read):
    records = [word_spans("il-2 gene", (0, 2), text="IL-2 gene")]
    with pytest.raises(ValueError, match="offsets="):
        read(records)
    assert quoted(read(records, offsets="words")) == [[("il-2 gene", "DNA")]]
    assert quoted(read([word_spans("il-2 gene", (0, 4), text="IL-2 gene")])) == [[("IL-2", "DNA")]]


@pytest.mark.parametrize(
    "content",
    [
        "北京/ns 是/v\n上海/ns 大/a\n",
        "北京/ns  是/v  首都/n  。/w\n\n[中央/n 电视台/n]nt\n",
        "Ann/B-PER left/O ./O\nIn/O Rome/B-LOC ./O\n",
        "Ann_NNP left_VBD ._.\nHe_PRP ran_VBD ._.\n",
        "Ann|B-PER left|O\n",
    ],
)
def test_sentences_whose_words_carry_their_tags_are_refused(read, content):
    with pytest.raises(ValueError, match=r"line 1: .*joined to its tag"):
        read(content)


def test_a_word_and_its_tag_can_both_hold_a_mark(read):
    assert quoted(read("AC/DC B_ORG\nplayed O\n")) == [[("AC/DC", "ORG")]]
    assert quoted(read("Hà_Nội B_LOC\nViệt_Nam B_LOC\n")) == [[("Hà_Nội", "LOC"), ("Việt_Nam", "LOC")]]


def test_columns_in_quotes(read):
    assert read('"word"\t"tag"\n' + lines('"{word}"\t"{tag}"')) == [(TEXT, SPANS, WORDS, TAGS)]
    assert read('"5"""\t"O"\n""""\t"O"\n').words == [['5"', '"']]
    with pytest.raises(ValueError, match="is in quotes"):
        read(lines('{word}\t"{tag}"'))
