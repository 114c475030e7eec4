"""The three formats of token files behind one set of functions."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.corpus.reading.blocks import Advance
from hf_tiktoken.corpus.rows import TokenRows
from hf_tiktoken.corpus.token_files import binary, megatron, parquet
from hf_tiktoken.corpus.token_files.recipe import Recipe

TokenFormat = Literal["parquet", "flat", "megatron"]
_FORMATS: dict[str, TokenFormat] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".bin": "flat",
    ".idx": "megatron",
}


def format_to_write(path: Path) -> TokenFormat | None:
    return _FORMATS.get(path.suffix.lower())


def format_to_read(path: Path) -> TokenFormat | None:
    """Megatron's pair can be named by either of its files."""
    named = format_to_write(path)
    return "megatron" if named == "flat" and megatron.is_index(binary.paths_of(path)[1]) else named


def files_of(path: Path) -> tuple[Path, ...]:
    """Every file that writing `path` replaces or removes."""
    if format_to_write(path) == "parquet":
        return (path,)
    ids, index, recipe = binary.paths_of(path)
    return (ids, index, recipe) if format_to_read(path) == "megatron" else (ids, recipe)


def foreign_files(path: Path) -> list[Path]:
    """Those of `files_of(path)` that exist, and that `write` did not leave as they are."""
    existing = [file for file in files_of(path) if file.exists()]
    if format_to_write(path) == "parquet":
        return [file for file in existing if not parquet.holds_only_tokens(file)]
    (ids, index, recipe_path), recipe = binary.paths_of(path), binary.read_recipe(path)
    if recipe is None:
        return existing
    is_ours = {
        ids: ids.exists() and ids.stat().st_size == binary.size_in(recipe),
        index: recipe.format == "megatron" and megatron.is_index(index),
        recipe_path: True,
    }
    return [file for file in existing if not is_ours[file]]


def write(batches: Iterable[TokenRows], path: Path, recipe: Recipe, no_rows: TokenRows) -> None:
    """Write every batch, and only then change `path`."""
    if recipe.format == "parquet":
        parquet.write(batches, path, recipe, no_rows)
    else:
        binary.write(batches, path, recipe)


def read_recipe(path: Path) -> Recipe | None:
    """None if the file has lost its recipe, or never had one."""
    format = format_to_read(path)
    if format == "parquet":
        return parquet.read_recipe(path)
    (ids, index, recipe_path), recipe = binary.paths_of(path), binary.read_recipe(path)
    if recipe and ids.stat().st_size != binary.size_in(recipe):
        raise ValueError(
            f"{ids} does not hold the {recipe.tokens:,} tokens that {recipe_path} records. If you changed it "
            f"on purpose, remove {recipe_path} and name the tokenizer with --encoding."
        )
    if recipe and recipe.format == "megatron" and format == "flat":
        raise ValueError(f"{ids} needs its index, but {index} is missing or damaged.")
    return recipe


def read_ids(path: Path, dtype: str | None, advance: Advance) -> Iterator[IdBlock]:
    """`dtype` is that of a flat file. The other formats know their own."""
    format = format_to_read(path)
    if format == "parquet":
        return parquet.read_ids(path, advance)
    if format == "megatron":
        return megatron.read_ids(*binary.paths_of(path)[:2], advance)
    assert dtype is not None
    return binary.read_flat(path, dtype, advance)


def token_files_among(paths: list[Path]) -> list[Path]:
    """`paths` without the index and the recipe of each `.bin` that is among them."""
    beside = {file for path in paths if format_to_write(path) == "flat" for file in binary.paths_of(path)[1:]}
    return [path for path in paths if path not in beside]
