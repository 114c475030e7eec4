"""One token file in any of the three formats: the files that it consists of, writing it and reading it.

A flat file is ids end to end in a `.bin`, with the recipe beside it in `.bin.json`. Megatron's format adds an
`.idx`, which says where each document lies. A Parquet file holds its own recipe.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from hf_tiktoken._support import texts as batching
from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.corpus.reading import Advance
from hf_tiktoken.corpus.rows import TokenRows
from hf_tiktoken.corpus.token_files import megatron, parquet
from hf_tiktoken.corpus.token_files.recipe import Recipe, parse_recipe

TokenFormat = Literal["parquet", "flat", "megatron"]
_FORMATS: dict[str, TokenFormat] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".bin": "flat",
    ".idx": "megatron",
}
_DTYPES = ("uint16", "uint32", "int32")
_MOST_RECIPE_BYTES = 1 << 20


class _BinaryPaths(NamedTuple):
    recipe: Path
    ids: Path
    idx: Path


def _binary_paths(path: Path) -> _BinaryPaths:
    """`path` may name the `.bin` or the `.idx`."""
    suffix = path.suffix.lower()
    ids = path if suffix == ".bin" else path.with_suffix(".bin")
    idx = path if suffix == ".idx" else path.with_suffix(".idx")
    return _BinaryPaths(ids.with_name(ids.name + ".json"), ids, idx)


def format_to_write(path: Path) -> TokenFormat | None:
    return _FORMATS.get(path.suffix.lower())


def format_to_read(path: Path) -> TokenFormat | None:
    """Megatron's pair can be named by either of its files."""
    named = format_to_write(path)
    return "megatron" if named == "flat" and megatron.is_index(_binary_paths(path).idx) else named


def ids_file(path: Path) -> Path:
    """The file that holds the ids, which for an `.idx` is its `.bin`."""
    return _binary_paths(path).ids if format_to_write(path) == "megatron" else path


def files_to_write(path: Path) -> Sequence[Path]:
    """The files that make up `path`, with the recipe first."""
    format = format_to_write(path)
    return [path] if format == "parquet" else _binary_paths(path)[: 3 if format == "megatron" else 2]


def files_in_the_way(path: Path) -> list[Path]:
    """The files that writing `path` would replace, and an index that it would make untrue."""
    files = _binary_paths(path) if format_to_read(path) == "megatron" else files_to_write(path)
    return [file for file in files if file.exists()]


def token_files_among(paths: Iterable[Path]) -> list[Path]:
    """`paths` without the index and the recipe of each `.bin` that is among them."""
    paths = list(paths)
    binaries = [_binary_paths(path) for path in paths if format_to_write(path) == "flat"]
    beside = {file for binary in binaries for file in (binary.recipe, binary.idx)}
    return [path for path in paths if path not in beside]


def described_files(path: Path) -> tuple[Recipe | None, list[Path]]:
    """The recipe of `path`, and those of `files_in_the_way` that are as it describes them."""
    existing = files_in_the_way(path)
    if format_to_write(path) == "parquet":
        recipe = parquet.recipe_if_unchanged(path) if existing else None
        return recipe, existing if recipe else []
    paths, recipe = _binary_paths(path), _read_binary_recipe(path)
    if recipe is None:
        return None, []
    fits = {
        paths.recipe: True,
        paths.ids: paths.ids.exists() and _has_recorded_size(paths.ids, recipe),
        paths.idx: recipe.format == "megatron" and megatron.is_index(paths.idx),
    }
    return recipe, [file for file in existing if fits[file]]


def write(batches: Iterable[TokenRows], files: Sequence[Path], recipe: Recipe, no_rows: TokenRows) -> None:
    """`files` stand for those of `files_to_write`. `no_rows` shows the columns, even if no batch comes."""
    if recipe.format == "parquet":
        parquet.write(batches, files[0], recipe, no_rows)
        return
    recipe_path, ids_path, *index_path = files
    assert recipe.vocab_size is not None
    flat_dtype = np.dtype("<u2" if recipe.vocab_size <= 2**16 else "<u4")
    dtype = megatron.dtype_for(recipe.vocab_size) if index_path else flat_dtype
    with open(ids_path, "wb") as file, ExitStack() as closing:
        index = closing.enter_context(megatron.writing_index(index_path[0], dtype)) if index_path else None
        for rows in batches:
            # Ids are never negative, so their 32 bits are the same with a sign or without.
            file.write(np.ascontiguousarray(rows.ids, "<i4" if dtype.itemsize == 4 else dtype).data)
            if index:
                index(lengths_of(rows.row_starts))
        n_tokens = file.tell() // dtype.itemsize
    recipe_path.write_text(replace(recipe, dtype=dtype.name, tokens=n_tokens).to_json() + "\n", "utf-8")


def read_recipe(path: Path) -> Recipe | None:
    """None if the file has lost its recipe, or never had one. Raises ValueError if the two disagree."""
    format = format_to_read(path)
    if format == "parquet":
        return parquet.read_recipe(path)
    paths, recipe = _binary_paths(path), _read_binary_recipe(path)
    if recipe and not _has_recorded_size(paths.ids, recipe):
        raise ValueError(
            f"{paths.ids} does not hold the {recipe.tokens:,} tokens that {paths.recipe} records. If you "
            f"changed it on purpose, remove {paths.recipe} and name the tokenizer with --encoding."
        )
    if recipe and recipe.format == "megatron" and format == "flat":
        raise ValueError(f"{paths.ids} needs its index, but {paths.idx} is missing or damaged.")
    return recipe


def read_ids(path: Path, dtype: str | None, advance: Advance) -> Iterator[IdBlock]:
    """`dtype` is that of a flat file. The other formats know their own."""
    format = format_to_read(path)
    if format == "parquet":
        return parquet.read_ids(path, advance)
    if format == "megatron":
        return megatron.read_ids(*_binary_paths(path)[1:], advance)
    assert dtype is not None
    return _read_flat(path, dtype, advance)


def _read_binary_recipe(path: Path) -> Recipe | None:
    recipe_path = _binary_paths(path).recipe
    if not recipe_path.is_file() or recipe_path.stat().st_size > _MOST_RECIPE_BYTES:
        return None
    recipe = parse_recipe(recipe_path.read_bytes())
    return recipe if recipe and recipe.dtype in _DTYPES and recipe.tokens is not None else None


def _has_recorded_size(ids_path: Path, recipe: Recipe) -> bool:
    return ids_path.stat().st_size == (recipe.tokens or 0) * np.dtype(recipe.dtype).itemsize


def _read_flat(path: Path, dtype: str, advance: Advance) -> Iterator[IdBlock]:
    stored_type = np.dtype(dtype).newbyteorder("<")
    if path.stat().st_size % stored_type.itemsize:
        raise ValueError(f"{path} ends in the middle of an id, so it is cut off or does not hold {dtype}.")
    first, no_ends = 1, np.zeros(0, np.int64)
    with open(path, "rb") as file:
        while content := file.read(batching.BATCH_CHARACTERS * stored_type.itemsize):
            ids = np.frombuffer(content, stored_type)
            yield IdBlock(ids, no_ends, f"{path}, token", first, has_rows=False)
            advance(len(content))
            first += len(ids)
