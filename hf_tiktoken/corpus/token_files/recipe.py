"""What a token file records about how its ids were made, and reading a file by that record."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support import cache
from hf_tiktoken.corpus.decoding import IdBlock
from hf_tiktoken.engine import Encoder, Markers

# Small arrays reuse memory. Fresh pages for a whole vocabulary would take longer than hashing it.
_IDS_A_STEP = 1 << 13
# The fields that hold a list, and the type of its items.
_LISTS = {"ids_before": int, "ids_after": int, "columns": str}


@dataclass(frozen=True)
class Recipe:
    """Ids mean nothing without their tokenizer, so every token file stores this as JSON.

    Version 0.2.0 wrote only `source` and `eos`, and 0.3.0 none of the fields from `tokenizer_digest` on.
    """

    source: str
    """The tokenizer, as the user named it."""
    eos: bool
    """Whether EOS follows each document, and BOS precedes it if the tokenizer has one."""
    packed: bool
    """Whether documents run on from row to row and from shard to shard, so that only EOS ends them."""
    family: str | None = None
    pattern: str | None = None
    vocab_size: int | None = None
    eos_token_id: int | None = None
    shard: int | None = None
    format: str = "parquet"
    """Or "flat", or "megatron"."""
    dtype: str | None = None
    """The NumPy type of the ids in a `.bin`."""
    tokens: int | None = None
    """How many ids a `.bin` holds."""
    tokenizer_digest: str | None = None
    ids_before: list[int] | None = None
    ids_after: list[int] | None = None
    """With `ids_before`, the markers that were put around each document."""
    columns: list[str] | None = None
    """Those of a Parquet file. Any other was added by the user."""

    def to_json(self) -> str:
        return json.dumps(
            {name: value for name, value in asdict(self).items() if value is not None}, indent=2
        )


def parse_recipe(stored: bytes) -> Recipe | None:
    """None if `stored` is something else, or is damaged."""
    try:
        values = json.loads(stored)
        values.setdefault("packed", values["eos"])  # 0.2.0 ended documents at EOS wherever it wrote one
        recipe = Recipe(
            **{field.name: values[field.name] for field in fields(Recipe) if field.name in values}
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    is_typed = all(_is_typed(field.name, getattr(recipe, field.name), field.type) for field in fields(Recipe))
    return recipe if is_typed and (recipe.eos or not recipe.packed) else None


def _is_typed(name: str, value: object, annotation: object) -> bool:
    if name in _LISTS:
        return value is None or (isinstance(value, list) and all(type(v) is _LISTS[name] for v in value))
    return isinstance(value, cast(type, annotation))


def with_tokenizer(recipe: Recipe, encoder: Encoder, markers: Markers) -> Recipe:
    """`recipe`, with what identifies the tokenizer and the ids that go around each document."""
    return replace(
        recipe,
        vocab_size=encoder.n_ids,
        eos_token_id=markers.after[-1] if markers.after else None,
        tokenizer_digest=tokenizer_digest(encoder, encoder.n_ids),
        ids_before=markers.before,
        ids_after=markers.after,
    )


def tokenizer_digest(encoder: Encoder, n_ids: int) -> str:
    """The SHA-256 of what the first `n_ids` ids decode to, with the id 0 after each to keep them apart.

    That is all that decoding needs, and it is the same from a rank file as from any folder saved from it.
    Tokens added later do not count. Stored files hold this digest, so its definition must never change.
    """
    if encoder.is_byte_level:
        digest = hashlib.sha256()
        for start in range(0, n_ids, _IDS_A_STEP):
            ids, one_row = _spaced_ids(start, min(start + _IDS_A_STEP, n_ids))
            try:
                digest.update(encoder.decode_bytes(ids, one_row)[0].data)
            except ValueError:  # the vocabulary has a gap, which only this slower way passes over
                (text,) = encoder.decode(ids, one_row, errors="surrogateescape")
                digest.update(text.encode("utf-8", "surrogateescape"))
        return digest.hexdigest()
    # Other decoders need the `tokenizers` model, whose making can take longer than the rest of a job.
    spec = encoder.spec
    key = json.dumps(["tokenizer digest", spec.model.digest, spec.added_tokens, spec.decoder, n_ids])
    if not (known := cache.read(key)):
        (text,) = encoder.decode(*_spaced_ids(0, n_ids))  # all at once, since they look at their neighbours
        cache.write(key, known := hashlib.sha256(text.encode("utf-8", "replace")).digest())
    return known.hex()


def _spaced_ids(start: int, stop: int) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """These ids with 0 after each, and the bounds of the one row that they make."""
    ids = np.zeros(2 * (stop - start), np.uint32)
    ids[::2] = np.arange(start, stop)
    return ids, np.array([0, len(ids)])


def recorded_markers(recipe: Recipe, encoder: Encoder, blocks: Iterable[IdBlock]) -> Markers:
    """The ids around a file's documents, which today's tokenizer may no longer use.

    `blocks` are the file's ids. Only a file from before 0.3.0 needs them, and only up to its first EOS.
    """
    if not recipe.eos:
        return Markers([], [])
    if recipe.ids_after:
        return Markers(recipe.ids_before or [], recipe.ids_after)
    before, after = encoder.markers(eos=False)
    eos = _first_separator(encoder, blocks) if recipe.eos_token_id is None else recipe.eos_token_id
    if eos is None:
        return encoder.markers(eos=True)
    return Markers(before, after if after[-1:] == [eos] else [*after, eos])


def _first_separator(encoder: Encoder, blocks: Iterable[IdBlock]) -> int | None:
    """Those versions read special tokens as plain text, so the first one with no other role is their EOS."""
    if not encoder.is_byte_level:
        return None  # other vocabularies can spell a special token's id from text
    roles, (before, after) = encoder.spec.roles, encoder.markers(eos=False)
    others = roles.get("bos_token"), roles.get("unk_token")
    candidates = [
        token.id
        for token in encoder.spec.added_tokens
        if token.content == roles.get("eos_token")
        or (token.special and token.content not in others and token.id not in before + after)
    ]
    found = (block.ids[np.isin(block.ids, candidates)] for block in blocks)
    return next((int(ids[0]) for ids in found if len(ids)), None)
