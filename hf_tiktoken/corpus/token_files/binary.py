"""Token ids end to end in a `.bin`, with the recipe beside it in `.bin.json`.

A flat file is only that. Megatron's format adds an `.idx`, which says where each document lies.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from hf_tiktoken._support import texts as batching
from hf_tiktoken._support.files import replacing
from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.corpus.reading.blocks import Advance
from hf_tiktoken.corpus.rows import TokenRows
from hf_tiktoken.corpus.token_files import megatron
from hf_tiktoken.corpus.token_files.recipe import Recipe, parse_recipe

_DTYPES = ("uint16", "uint32", "int32")
_MOST_RECIPE_BYTES = 1 << 20


def paths_of(path: Path) -> tuple[Path, Path, Path]:
    """The files of the ids, of the index and of the recipe, given either of the first two."""
    suffix = path.suffix.lower()
    ids = path if suffix == ".bin" else path.with_suffix(".bin")
    return ids, path if suffix == ".idx" else path.with_suffix(".idx"), ids.with_name(ids.name + ".json")


def write(batches: Iterable[TokenRows], path: Path, recipe: Recipe) -> None:
    ids_path, index_path, recipe_path = paths_of(path)
    assert recipe.vocab_size is not None
    is_indexed = recipe.format == "megatron"
    if is_indexed:
        dtype = megatron.dtype_for(recipe.vocab_size)
    else:
        dtype = np.dtype("<u2" if recipe.vocab_size <= 2**16 else "<u4")
    with ExitStack() as staged:
        # None of the files takes its place until all of them are written and closed.
        new_recipe, new_ids = (staged.enter_context(replacing(path)) for path in (recipe_path, ids_path))
        new_recipe.touch()  # an empty scratch folder would look abandoned to another run
        new_index = staged.enter_context(replacing(index_path)) if is_indexed else None
        with open(new_ids, "wb") as file, ExitStack() as closing:
            index = closing.enter_context(megatron.writing_index(new_index, dtype)) if new_index else None
            for rows in batches:
                # Ids are never negative, so their 32 bits are the same with a sign or without.
                file.write(np.ascontiguousarray(rows.ids, "<i4" if dtype.itemsize == 4 else dtype).data)
                if index:
                    index(lengths_of(rows.row_starts))
            n_tokens = file.tell() // dtype.itemsize
        new_recipe.write_text(replace(recipe, dtype=dtype.name, tokens=n_tokens).to_json() + "\n", "utf-8")
    if not is_indexed and megatron.is_index(index_path):
        index_path.unlink()  # it describes the ids that were just replaced


def read_recipe(path: Path) -> Recipe | None:
    recipe_path = paths_of(path)[2]
    if not recipe_path.is_file() or recipe_path.stat().st_size > _MOST_RECIPE_BYTES:
        return None
    recipe = parse_recipe(recipe_path.read_bytes())
    return recipe if recipe and recipe.dtype in _DTYPES and recipe.tokens is not None else None


def size_in(recipe: Recipe) -> int:
    """The size in bytes of the `.bin` that the recipe was written for."""
    return (recipe.tokens or 0) * np.dtype(recipe.dtype).itemsize


def read_flat(path: Path, dtype: str, advance: Advance) -> Iterator[IdBlock]:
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
