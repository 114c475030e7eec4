"""Token ids in Parquet: a list for each row, and the recipe in the file's metadata."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hf_tiktoken._support.extras import require
from hf_tiktoken.corpus.columns import IDS, to_columns, to_numpy
from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.corpus.reading import Advance
from hf_tiktoken.corpus.reading.tables import open_parquet, parquet_column, shown
from hf_tiktoken.corpus.rows import RowQueue, TokenRows, join_rows
from hf_tiktoken.corpus.token_files.recipe import Recipe, parse_recipe

if TYPE_CHECKING:
    import pyarrow

_METADATA_KEY = b"hf_tiktoken"
_ROW_GROUP_TOKENS = 1 << 20
# Any of these may be in a file whose recipe, from 0.3.0 or before, lists no columns.
_EARLIER_COLUMNS = (IDS, "offset_mapping", "position_ids", "length")


def write(batches: Iterable[TokenRows], path: Path, recipe: Recipe, no_rows: TokenRows) -> None:
    """`no_rows` shows which columns there are, even if no batch comes."""
    pa, parquet = require("pyarrow", "arrow"), require("pyarrow.parquet", "arrow")

    def table(rows: TokenRows) -> "pyarrow.Table":
        columns = to_columns(rows, lengths=recipe.packed)
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    schema = table(no_rows).schema
    schema = schema.with_metadata({_METADATA_KEY: replace(recipe, columns=schema.names).to_json()})
    # Row groups are cut by their own size, so a resumed run writes the bytes of an unbroken one.
    queue = RowQueue(batches)
    with (
        open(path, "wb") as file,
        parquet.ParquetWriter(
            file, schema, use_dictionary=False, write_statistics=False, compression="zstd"
        ) as writer,
    ):
        while queue.has_more():
            writer.write_table(table(join_rows(list(queue.take(_ROW_GROUP_TOKENS)))))


def read_recipe(path: Path) -> Recipe | None:
    with open_parquet(path) as file:
        return parse_recipe((file.schema_arrow.metadata or {}).get(_METADATA_KEY, b""))


def recipe_if_unchanged(path: Path) -> Recipe | None:
    """None unless `write` made the file. pyarrow keeps the metadata when a user adds rows or columns."""
    try:
        with open_parquet(path) as file:
            names = file.schema_arrow.names
            # Other writers add statistics by default, and `write` does not.
            is_resaved = file.num_row_groups and file.metadata.row_group(0).column(0).is_stats_set
    except ValueError:
        return None
    recipe = read_recipe(path)
    if recipe is None or (is_resaved and recipe.columns):
        return None
    return recipe if set(names) <= set(recipe.columns or _EARLIER_COLUMNS) else None


def read_ids(path: Path, advance: Advance) -> Iterator[IdBlock]:
    pa, first = require("pyarrow", "arrow"), 1
    for rows in parquet_column(path, IDS, advance):
        rows = getattr(rows, "storage", rows)  # a tensor column holds its lists there
        is_lists = hasattr(rows, "value_lengths") and pa.types.is_integer(rows.values.type)
        if not is_lists or rows.null_count or rows.values.null_count:
            _check_each_row(rows, path, first)
        if not is_lists or not pa.types.is_list(rows.type):
            rows = rows.cast(pa.list_(pa.int64()))
        starts = to_numpy(rows.offsets).astype(np.int64)
        ids = to_numpy(rows.values)[starts[0] : starts[-1]]
        yield IdBlock(ids, starts[1:] - starts[0], f"{path}, row", first)
        first += len(rows)


def _check_each_row(rows: "pyarrow.Array", path: Path, first: int) -> None:
    for number, ids in enumerate(rows.to_pylist(), first):
        if not isinstance(ids, list) or set(map(type, ids)) - {int}:
            raise ValueError(f"{path}, row {number}: {IDS!r} is {shown(ids)}, not a list of token ids.")
