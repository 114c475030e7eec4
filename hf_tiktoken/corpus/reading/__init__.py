"""The one way in which users' files are found and read, for every command and for `ner.read`.

`find_files` turns paths, folders and globs into files with a format. A file is then read with `read_text`,
`read_records` or `read_documents`. All three stand on `blocks.read_blocks`, which deals with
standard input, compression, the text encoding and the BOM.

Python's own parsers define each text format: they need no extra, start at once and name the line of an error.
pyarrow takes over the large blocks that it reads with the same result, since it makes no Python strings.
"""

from hf_tiktoken.corpus.reading.blocks import (
    STANDARD_INPUT,
    Advance,
    NotTextError,
    name_of,
    read_text,
    size_of,
    stream_text,
)
from hf_tiktoken.corpus.reading.documents import read_documents, read_records
from hf_tiktoken.corpus.reading.files import CorpusFile, Format, find_files, list_files, unpacked_suffix
from hf_tiktoken.corpus.reading.json_files import json_records, json_records_in
from hf_tiktoken.corpus.reading.records import BadRecords, FileRecord

__all__ = [
    "STANDARD_INPUT",
    "Advance",
    "BadRecords",
    "CorpusFile",
    "FileRecord",
    "Format",
    "NotTextError",
    "find_files",
    "json_records",
    "json_records_in",
    "list_files",
    "name_of",
    "read_documents",
    "read_records",
    "read_text",
    "size_of",
    "stream_text",
    "unpacked_suffix",
]
