"""Every input format gives the documents that its own library wrote, through both of its readers."""

import bz2
import csv
import gzip
import io
import json
import lzma
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_tiktoken.corpus.reading import (
    BadRecords,
    Format,
    find_files,
    json_records,
    json_records_in,
    read_documents,
    read_records,
    read_text,
)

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
    "joined.json": b"".join(json.dumps(record, indent=1).encode("utf-8-sig") for record in RECORDS),
    "joined.jsonl": b"".join(b"\xef\xbb\xbf" + line for line in JSON_LINES.splitlines(keepends=True)),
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
        *((f"a.txt{suffix}", b"", "it has 0 bytes") for suffix in (".gz", ".bz2", ".xz", ".zst")),
        ("a.jsonl", b"null\n" + GOOD_LINES, "line 1: expected an object"),
        ("shard_00", GOOD_LINES, "line 1 is a JSON object"),
        ("a.csv", b'"text,n\na,1\n', "line 1: the header has a quote out of place"),
        ("a.tsv", b'id\ttext\n1\t"Hi" she said\n', "line 2: not a valid row.*--format tsv"),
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


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def test_plain_text_is_lines_only_in_a_named_txt_file_or_a_pipe():
    write(
        {
            "src/a.py": b"a\nb\n",
            "src/b.txt": b"c\nd",
            "src/c.pyc": b"\xa7\r\r\n\0",
            "e.TXT.gz": gzip.compress(b"e\nf"),
        }
    )
    assert read("src") == ["a\nb\n", "c\nd"]
    assert read("src/a.py") == ["a\nb\n"]
    assert read("src/b.txt") == read("src/*.txt") == ["c", "d"]
    assert read("e.TXT.gz") == ["e", "f"]
    assert read("src", format=Format.TEXT) == ["a", "b", "c", "d"]
    paths = [Path(name) for name in ("-", "e.TXT.gz", "src")]
    assert [file.is_lines_by_default for file in find_files(paths)] == [True, True, False, False]
    assert not any(file.is_lines_by_default for file in find_files(paths, Format.TEXT))


def test_a_folder_of_wide_text_is_not_binary():
    write({"d/a.md": "猫 a".encode("utf-16le")})
    (file,) = find_files([Path("d")], text_encoding="utf-16le")
    assert list(read_documents(file, text_encoding="utf-16le")) == [["猫 a"]]


def test_a_corpus_does_not_lose_its_text_as_binary():
    write({"d/a.txt": b"fine", "d/b.txt": b"damaged\0\0", "tables/part-0": b"PAR1\0"})
    with pytest.raises(ValueError, match=r"b\.txt, line 1: not utf-8 text"):
        read("d")
    with pytest.raises(ValueError, match=r"Found no text.*--format"):
        read("tables")


def test_a_broken_link_is_missing_data_except_in_a_repository():
    write({"d/a.md": b"a"})
    Path("d/b.md").symlink_to("gone")
    with pytest.raises(FileNotFoundError):
        read("d")
    assert [file.path.name for file in find_files([Path("d")], use_gitignore=True)] == ["a.md"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-16le", "UTF-16-BE", "utf-32le", "gb18030"])
def test_text_keeps_its_line_ends_and_loses_only_a_leading_bom(codec):
    text = "猫\r\n\ufeffa\r🦜\u2028\n" * 100
    Path("a.gz").write_bytes(gzip.compress(f"\ufeff{text}".encode(codec)))
    assert read_text(Path("a.gz"), codec) == text


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs zstd")
def test_zstd_with_a_long_window():
    # From a pipe, zstd cannot shrink the window to the size of the input.
    done = subprocess.run(["zstd", "--long=31"], input=JSON_LINES, capture_output=True, check=True)
    assert read("a.jsonl.zst", done.stdout) == DOCUMENTS


def test_pyarrow_is_never_given_a_first_line_of_null(monkeypatch):
    """It crashes the process before version 27."""
    monkeypatch.setattr(pytest.importorskip("pyarrow.json"), "read_json", None)
    with pytest.raises(ValueError, match="line 2: expected an object"):
        read("a.jsonl", b"\n null\n" + GOOD_LINES)


@pytest.mark.parametrize("between", [b"", b"\n", b"9\tplain\n"])
def test_quotes_between_tabs_that_could_be_text_or_enclose_a_cell(between):
    content = b"id\ttext\n" + b"0\tfine\n" * 50 + b'1\t"Hi\n' + between + b'2\tbye"\n'
    with pytest.raises(ValueError, match=r"lines 52 to 5.*--format tsv.*--format csv"):
        read("a.tsv", content, bad=BadRecords(skip=True))
    assert read("a.tsv", format=Format.TSV)[50:] == ['"Hi', *["plain"] * (len(between) > 1), 'bye"']
    assert read("a.tsv", format=Format.CSV)[50:] == [f"Hi\n{between.decode()}2\tbye"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", b"text\nHello, world\nb\n"),
        ("a.TSV.gz", gzip.compress(b"text\nHello, world\nb\n")),
        ("a.csv", b'text,"two\r\nlines, here"\r\n"Hello, world",1\r\nb,2\r\n'),
        ("a.csv", b'"two\nlines";text\n1;Hello, world\n2;b\n'),
        ("a.csv", b'id, text, "a, b"\n1, "Hello, world", 3\n2, b, 4\n, , \n'),
        ("a.csv", b' \n\nid, text \n1, "Hello, world"\n2, b\n'),
    ],
    ids=range(6),
)
def test_tables_as_people_write_them(name, content):
    assert read(name, content) == ["Hello, world", "b"]


def test_a_space_is_kept_where_the_header_has_none():
    assert read("a.csv", b"id,text\n1, indented\n") == [" indented"]


def test_an_unclosed_quote_stops_at_the_limit_of_a_cell(monkeypatch):
    monkeypatch.setattr("hf_tiktoken.corpus.reading.delimited.MOST_CHARACTERS_A_CELL", 1000)
    read_so_far = []
    with pytest.raises(ValueError, match=r"line 2: .*over the limit of 1,000 characters"):
        read(
            "a.csv",
            b'n,text\n1,"a\n' + b"2,b\n" * 10_000,
            advance=read_so_far.append,
            bad=BadRecords(skip=True),
        )
    assert sum(read_so_far) < 2000


@pytest.mark.parametrize(
    ("name", "good", "bad_lines"),
    [
        (
            "a.jsonl",
            b'{"text": "fine"}\n',
            [b'{"text": "cut', b"null", b'{"text": null}', b"{}", b'"a"', b"\0\0", b"\xe9"],
        ),
        ("a.csv", b"fine,1\n", [b"a,b,c", b"lonely", b'"Hi" she said,1', b"caf\xe9,1", b"\0,1"]),
        ("a.txt", b"fine\n", [b"caf\xe9", b"\0"]),
    ],
    ids=["jsonl", "csv", "txt"],
)
def test_bad_records_are_skipped_counted_and_named(name, good, bad_lines):
    header = b"text,n\n" if name == "a.csv" else b""
    content = header + b"".join(line + b"\n" + good * 20 for line in bad_lines)
    bad = BadRecords(skip=True, note=(notes := []).append)
    assert read(name, content, bad=bad) == ["fine"] * 20 * len(bad_lines)
    bad.finish(20)
    assert [note.partition(":")[0] for note in notes] == [
        *(f"Left out {name}, line {bool(header) + 21 * n + 1}" for n in range(len(bad_lines))),
        f"Left out {len(bad_lines)} bad records.",
    ]
    with pytest.raises(ValueError, match="Every record is bad"):
        bad.finish(0)


def test_a_first_line_that_lacks_its_end_is_one_bad_record():
    assert read("a.jsonl", b'{"text": "a"\n' + GOOD_LINES, bad=BadRecords(skip=True)) == ["fine"] * 50


@pytest.mark.parametrize("kind", ["string", "string_view", "dictionary"])
@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_null_cells_stop_the_run_or_are_skipped(name, kind):
    cells = [None, "a", "b", None, "c"]
    table = pa.table(
        {"text": pa.array(cells).dictionary_encode() if kind == "dictionary" else pa.array(cells, kind)}
    )
    pq.write_table(table, "a.parquet")
    with pa.ipc.new_file("a.arrow", table.schema) as writer:
        writer.write_table(table)
    with pytest.raises(ValueError, match="row 1: 'text' is null"):
        read(name)
    assert read(name, bad=BadRecords(skip=True, note=(notes := []).append)) == ["a", "b", "c"]
    assert [note.partition(":")[0] for note in notes] == [f"Left out {name}, row {row}" for row in (1, 4)]


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        ("a.jsonl", b'{"a": "1", "b": "x\\ny"}\n\n{"a": "2", "b": "z"}', ["line 1", "line 3"]),
        (
            "a.json",
            b'[\n{"a": "1",\n"b": "x\\ny"},\n{"a": "2", "b": "z"}]',
            ["line 2, item 1", "line 4, item 2"],
        ),
        ("a.json", b'{\n"a": "1", "b": "x\\ny"}\n{"a": "2",\n"b": "z"}\n', ["line 1", "line 3"]),
        ("a.csv", b'a;b\n1;"x\ny"\n2;z\n', ["line 2", "line 4"]),
        ("a.parquet", b"", ["row 1", "row 2"]),
    ],
    ids=["lines", "array", "laid out", "csv", "parquet"],
)
def test_records_know_their_place(name, content, places):
    values = [{"a": "1", "b": "x\ny"}, {"a": "2", "b": "z"}]
    write({name: content})
    pq.write_table(pa.Table.from_pylist(values), "a.parquet")
    records = list(read_records(*find_files([Path(name)])))
    assert [record.value for record in records] == values
    assert [record.place for record in records] == [f"{name}, {place}" for place in places]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_can_be_one_record(indent):
    text = "\n".join([json.dumps(RECORDS, indent=indent)] * 2)
    write({"a": text.encode()})
    for records in (
        json_records(Path("a"), unpack_array=False),
        json_records_in(text, "a", unpack_array=False),
    ):
        assert [record.value for record in records] == [RECORDS] * 2


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zst", zstd)],
)
def test_damage_in_a_later_stream_does_not_end_the_file(suffix, compress):
    first, second = compress(b"a\n"), compress(b"b\n")
    assert read(f"a.txt.{suffix}", first + compress(b"") + second) == ["a", "b"]
    for damaged in b"X" + second[1:], second[:2], second[:-3]:
        with pytest.raises(ValueError, match=f"not a whole .{suffix} file"):
            read(f"a.txt.{suffix}", first + damaged)


@pytest.mark.parametrize("n_bytes", [4, 1 << 17])
def test_padding_between_xz_streams_is_passed_over(n_bytes):
    assert read("a.jsonl.xz", (lzma.compress(JSON_LINES) + bytes(n_bytes)) * 2) == DOCUMENTS * 2


def test_the_caches_in_a_saved_dataset_are_no_part_of_it():
    datasets = pytest.importorskip("datasets")
    datasets.Dataset.from_dict({"text": DOCUMENTS}).save_to_disk("saved")
    datasets.load_from_disk("saved").map(lambda row: {"n": 1}).filter(lambda row: row["text"] == "NA")
    shutil.copy("saved/data-00000-of-00001.arrow", "saved/cache-be38a1ac52531c2d_00000_of_00002.arrow")
    assert len(list(Path("saved").glob("cache-*"))) == 3
    assert read("saved") == DOCUMENTS


def test_a_link_to_a_folder_is_named_when_it_is_left_out_of_a_corpus():
    write({"d/a.md": b"a", "elsewhere/b.md": b"b"})
    Path("d/more").symlink_to("../elsewhere")
    notes = []
    assert [file.path.name for file in find_files([Path("d")], None, notes.append)] == ["a.md"]
    assert notes == [f"Passed over {Path('d/more')}, a link to a folder. Name it to read it."]
    assert read("d/*") == ["a", "b"]


def test_quotes_that_may_be_text_are_not_skipped_as_bad_rows():
    content = b'id\ttext\n1\t"Hello"\n2\t"To be" he said\n'
    with pytest.raises(ValueError, match=r"line 3.*--format tsv.*--format csv"):
        read("a.tsv", content, bad=BadRecords(skip=True))
    assert read("a.tsv", format=Format.TSV) == ['"Hello"', '"To be" he said']
    assert read("a.tsv", format=Format.CSV, bad=BadRecords(skip=True)) == ["Hello"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("column", [None, "messages"])
def test_chats_that_are_read_as_documents_point_to_their_option(name, column):
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    Path("a.jsonl").write_text(json.dumps(chat))
    pq.write_table(pa.Table.from_pylist([chat]), "a.parquet")
    with pytest.raises(ValueError, match=r"\. For chats, give --chat\.$"):
        read(name, column=column)


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("names", [("id", "text"), ("text", "id"), ("", "text")])
def test_tables_that_were_joined_with_cat(mark, quoting, names):
    texts = ["one", "two"] * 20 + ["text", "id"]
    records = [{name: text if name == "text" else "7" for name in names} for text in texts]
    assert read("a.csv", (mark + as_csv(records[:2], quoting=quoting)) * 3) == texts[:2] * 3
    assert read("a.csv", (mark + as_csv(records, quoting=quoting)) * 2) == texts * 2
    assert [record.value for record in read_records(*find_files([Path("a.csv")], None))] == records * 2


def test_joined_tables_whose_columns_differ_in_order_are_refused():
    with pytest.raises(ValueError, match=r"line 3: .*another order"):
        read("a.csv", b"id,text\n1,one\ntext,id\ntwo,2\n", bad=BadRecords(skip=True))


def test_the_name_of_a_lone_column_may_be_a_header_or_a_document():
    with pytest.raises(ValueError, match=r"line 3: .*--skip-bad.*rename the column"):
        read("a.csv", b"text\none\ntext\ntwo\n")
    assert read("a.csv", bad=BadRecords(skip=True)) == ["one", "two"]
