"""Every input format gives the documents that its own library wrote, through both of its readers."""

import bz2
import csv
import gzip
import io
import json
import lzma
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_tiktoken.corpus.reading import Format, find_files, read_documents

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

DOCUMENTS = [
    "Hello, world",
    "\ufeff東京 🦜",
    'say "hi";\tok\\',
    "two\r\nlines\n",
    "NA",
    "123",
    "a\u2028b",
] * 9
RECORDS = [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS).encode()


@pytest.fixture(autouse=True, params=["python", "pyarrow"])
def reader(request, monkeypatch, tmp_path):
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 202)
    if request.param == "pyarrow":
        monkeypatch.setattr("hf_tiktoken.corpus.reading.blocks.ARROW_FROM_BYTES", 1)
    monkeypatch.chdir(tmp_path)
    return request.param


def batches(name, format=None, **options):
    return [batch for file in find_files([Path(name)], format) for batch in read_documents(file, **options)]


def read(name, content=None, format=None, **options):
    if content is not None:
        Path(name).write_bytes(content)
    parts = batches(name, format, **options)
    return [text for part in parts for text in (part if isinstance(part, list) else part.to_pylist())]


def as_csv(records, **dialect):
    writer = csv.DictWriter(file := io.StringIO(), list(records[0]), **dialect)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue().encode()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


FILES = {
    "a.jsonl": JSON_LINES,
    "windows.JSONL": b"\xef\xbb\xbf\r\n" + JSON_LINES.replace(b"\n", b"\r\n\r\n"),
    "unended.ndjson": JSON_LINES.rstrip(),
    "a.jsonl.gz": gzip.compress(JSON_LINES[:50]) + gzip.compress(JSON_LINES[50:]),
    "a.json.zst": zstd(JSON_LINES[:50]) + zstd(JSON_LINES[50:]),
    "a.jsonl.bz2": bz2.compress(JSON_LINES),
    "a.jsonl.xz": lzma.compress(JSON_LINES),
    "minified.json": json.dumps(RECORDS, ensure_ascii=False, separators=",:").encode(),
    "indented.json": b"\xef\xbb\xbf\n" + json.dumps(RECORDS, indent=2).encode(),
    "strings.json": json.dumps(DOCUMENTS).encode(),
    "a.csv": as_csv(RECORDS),
    "excel.csv": b"\xef\xbb\xbf" + as_csv(RECORDS, delimiter=";").replace(b"text", b"Text") + b";\r\n \r\n",
    "a.tsv.gz": gzip.compress(as_csv(RECORDS, delimiter="\t", quoting=csv.QUOTE_ALL)),
}


@pytest.mark.parametrize("name", FILES)
def test_text_formats(name):
    assert read(name, FILES[name]) == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", JSON_LINES), ("a.csv", FILES["a.csv"]), ("a.txt", b"a\n")]
)
def test_large_blocks_make_no_python_strings(reader, name, content):
    Path(name).write_bytes(content)
    assert {isinstance(batch, list) for batch in batches(name)} == {reader == "python"}


@pytest.mark.parametrize("codec", ["utf-16", "utf-16le", "gb18030"])
def test_other_encodings_lose_their_bom(codec):
    content = (("" if codec == "utf-16" else "\ufeff") + JSON_LINES.decode()).encode(codec)
    assert read("a.jsonl", content, text_encoding=codec) == DOCUMENTS


@settings(max_examples=40)
@given(st.lists(st.text('a東 ,;"\r\n\\[]{}', max_size=60), min_size=1, max_size=12))
def test_any_texts_come_back(texts):
    records = [{"text": text, "n": 1} for text in texts]
    assert read("a.csv", as_csv(records)) == texts
    assert read("a.json", json.dumps(records, ensure_ascii=False).encode()) == texts
    assert read("a.jsonl", "\n".join(map(json.dumps, records)).encode()) == texts
    lines = [line.rstrip("\r\n") for line in io.StringIO("".join(texts), newline="")]
    assert read("a.txt", "".join(texts).encode(), Format.TEXT) == lines
    assert read("a.txt", format=Format.WHOLE) == ["".join(texts)]


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view", "dictionary"])
def test_tables(kind):
    column = pa.array(DOCUMENTS).dictionary_encode() if kind == "dictionary" else pa.array(DOCUMENTS, kind)
    table = pa.table({"n": range(len(DOCUMENTS)), "body": column})
    pq.write_table(table, "a.parquet", row_group_size=20)
    for name, new in ("file.arrow", pa.ipc.new_file), ("stream.arrow", pa.ipc.new_stream):
        with new(name, table.schema) as writer:
            writer.write_table(table, max_chunksize=40)
    for name in "a.parquet", "file.arrow", "stream.arrow":
        assert read(name, column="body") == DOCUMENTS


def test_parquet_reads_are_sized_by_their_rows_and_not_by_the_file(monkeypatch):
    monkeypatch.setattr("hf_tiktoken._support.texts.BATCH_CHARACTERS", 100_000)
    pq.write_table(pa.table({"text": ["word " * 4000] * 200}), "long.parquet")
    pq.write_table(pa.table({"text": ["word"] * 5000}), "short.parquet")
    assert max(batch.get_total_buffer_size() for batch in batches("long.parquet")) < 300_000
    assert len(batches("short.parquet")) < 20


def test_forms_that_only_python_reads():
    assert read("a.jsonl", b'{"text": "a\\ud800", "score": NaN}\n') == ["a\ud800"]
    assert read("a.csv", b'text,n\na 5" disk,1\n"b\nc",2\n,3\n') == ['a 5" disk', "b\nc", ""]


@pytest.mark.parametrize(("name", "content"), [("a.json", b" [ ]\n"), ("a.jsonl", b""), ("a.csv", b"text\n")])
def test_no_documents(name, content):
    assert read(name, content) == []


GOOD_LINES, GOOD_ROWS = b'{"text": "fine"}\n' * 50, b"text,n\n" + b'"fi\nne",1\n' * 25


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", GOOD_LINES + b'{"text": "cut\n', "a.jsonl, line 51: not valid JSON"),
        ("a.jsonl", GOOD_LINES + b'{"text": "a"}{"text": "b"}\n', "line 51: not valid JSON"),
        ("a.jsonl", GOOD_LINES + b'{"body": "a"}\n', r"line 51: no field 'text'.*\['body'\]"),
        ("a.jsonl", GOOD_LINES + b'{"text": null}\n', "line 51: 'text' is null"),
        ("a.jsonl", GOOD_LINES + b'{"text": 1}\n', "line 51: 'text' is 1"),
        ("a.jsonl", GOOD_LINES + b'["a"]\n', "line 51: expected an object"),
        ("a.jsonl", GOOD_LINES + b'{"text": "caf\xe9"}\n', "a.jsonl, line 51: not utf-8"),
        ("a.jsonl", b'{"a":' * 100_000, "line 1: not valid JSON"),
        ("a.json", b"[\n" + GOOD_LINES.replace(b"\n", b",\n") + b"{}]", "line 52, item 51: no field"),
        ("a.json", b"[\n" + GOOD_LINES.replace(b"\n", b",\n"), "line 52: not valid JSON"),
        ("a.json", b"[\n" + GOOD_LINES + b"]", "line 3: not valid JSON"),
        ("a.json", b'["a"]\n["b"]\n', "line 2: more follows the array"),
        ("a.csv", GOOD_ROWS + b"a,b,c\n", "line 52: .*3 cells"),
        ("a.csv", GOOD_ROWS + b'"Hi" she said,1\n', "line 52: not a valid row"),
        ("a.csv", GOOD_ROWS + b'a,"never closed\nb,2\n', "line 52: not a valid row"),
        ("a.csv", GOOD_ROWS + b"caf\xe9,1\n", "a.csv, line 52: not utf-8"),
        ("a.csv", b"id;body\n1;a\n", r"no column 'text'.*\['id', 'body'\]"),
        ("a.csv", b"text,text\na,b\n", "several columns"),
        ("a.txt", b"fine\r\n" * 50 + b"caf\xe9\n", "a.txt, line 51: not utf-8"),
        ("a.txt", "Hello".encode("utf-16le"), "a.txt, line 1: not utf-8 text: it holds NUL.*--text-encoding"),
        ("a.jsonl", GOOD_LINES + bytes(10), "holds NUL"),
        ("a.txt", b"\n" + GOOD_LINES, "line 2 is a JSON object"),
        ("a.jsonl.gz", gzip.compress(JSON_LINES)[:-20], "a.jsonl.gz is not a whole .gz file"),
        ("a.jsonl.zst", zstd(JSON_LINES)[:-20], "a.jsonl.zst is not a whole .zst file"),
        ("a.arrow", b"", "a.arrow is not a readable Arrow file"),
        ("a.parquet", b"PAR1", "a.parquet is not a readable Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_its_file_and_line(name, content, message):
    with pytest.raises(ValueError, match=message):
        read(name, content)


def test_folders_and_globs():
    for name, text in {
        "d/b.jsonl": "b",
        "d/a/z.jsonl": "a",
        "d/.cache/c.jsonl": "c",
        "d/state.json": "s",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(json.dumps({"text": text}))
    Path("d/README.md").write_text("About")
    assert read("d") == read("d/**/*.jsonl") == ["a", "b"]
    find_files([Path("d")], note=(notes := []).append)
    assert notes == ["Left out of d: README.md, state.json."]
    assert len(read("d", format=Format.WHOLE)) == len(read("d/**", format=Format.WHOLE)) == 4
    Path("d/notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="mixes formats"):
        read("d")
    with pytest.raises(ValueError, match="no files"):
        read("d/*.csv")
