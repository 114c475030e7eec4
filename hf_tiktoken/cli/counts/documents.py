"""Counting the documents of a corpus, read just as `encode` reads them."""

from pathlib import Path

import numpy as np

from hf_tiktoken._support.text_files import size_of
from hf_tiktoken.cli.counts.result import Result, percentiles
from hf_tiktoken.cli.output import note, progress
from hf_tiktoken.corpus.reading import Format, find_files, read_documents
from hf_tiktoken.corpus.reading.folders import IgnorePatterns, is_excluded
from hf_tiktoken.engine import Encoder


def count_documents(
    encoder: Encoder,
    paths: list[Path],
    exclude: IgnorePatterns | None,
    input_format: Format | None,
    column: str | None,
    text_encoding: str,
) -> Result:
    """The documents and tokens in each file, and the percentiles of the documents' lengths."""
    files = [file for file in find_files(paths, input_format, note) if not is_excluded(file.path, exclude)]
    rows = []
    lengths = [np.empty(0, np.uint32)]
    with progress("Counting", sum(size_of(file.path) for file in files)) as advance:
        for file in files:
            documents = tokens = 0
            for batch in read_documents(file, column, text_encoding, advance):
                row_starts = encoder.encode_plain(batch).row_starts
                lengths.append(np.diff(row_starts).astype(np.uint32))
                documents += len(row_starts) - 1
                tokens += int(row_starts[-1])
            rows.append({"path": str(file.path), "tokens": tokens, "documents": documents})
    return {
        "tokens": sum(row["tokens"] for row in rows),
        "documents": sum(row["documents"] for row in rows),
        "lengths": percentiles(np.concatenate(lengths)),
        "files": rows,
    }
