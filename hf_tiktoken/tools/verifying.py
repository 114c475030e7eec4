"""Checking a saved tokenizer against a reference, and saving one only if it passes."""

import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

from transformers import AutoTokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from hf_tiktoken._support.texts import in_batches
from hf_tiktoken.convert import Backend, build_backend, components, parse_backend
from hf_tiktoken.convert.to_tiktoken import exact_ranks, exact_vocabulary, read_backend
from hf_tiktoken.tools.foreign import naming_failures
from hf_tiktoken.tools.probes import probe_texts
from hf_tiktoken.transformers.tokenizer import TiktokenTokenizer
from hf_tiktoken.vocab import Family, Spec, Vocabulary, steps, vocabulary_of
from hf_tiktoken.vocab.families import GPT2_PATTERN
from hf_tiktoken.vocab.rank_file import checked_ranks

_READABLE_CHARACTERS = 60
# Makers rename and renumber their spare special tokens from one release to the next.
_SPARE_NAME = re.compile(r"reserved|extra_\d|SPECIAL_\d|dummy_id_\d")
_MISLED_ADVICE = (
    "tokenizer.json is right on this text, but beside this config.json AutoTokenizer picks the model's own "
    "class, which rebuilds the tokenizer in its own way. Saving again adds a guard against that: "
    "hf-tiktoken convert {folder} {folder}"
)


class Difference(NamedTuple):
    """A text on which one reader of the folder departs from the reference."""

    reader: str
    text: str
    expected: list[int] | str
    """The reference's ids; or its decoded text, where the ids agree and their decoding does not."""
    found: list[int] | str


class Verdict(NamedTuple):
    """The result of a check: what the folder was compared with, how it was read, and the first difference."""

    reference: str
    readers: list[str]
    n_tokens: int
    """How many were found equal."""
    difference: Difference | None
    advice: str = ""
    """The cause of the difference and its cure, where they are known."""


class _Reader(NamedTuple):
    """One of the ways in which programs read a tokenizer folder."""

    name: str
    encode: Callable[[list[str]], list[list[int]]]
    decode: Callable[[list[list[int]]], list[str]]


def verify(folder: Path, against: Vocabulary | None = None, texts: Iterable[str] = ()) -> Verdict:
    """Compare ids and decoding with a reference's, on built-in probes and then `texts`, up to a difference.

    The reference is tiktoken, or the bare tokenizer.json for a byte-level BPE that tiktoken cannot run.
    """
    readers, backend = _open(folder)
    vocabulary, source = (against, against.name) if against else _infer_reference(backend)
    if source:
        oracle, reference = _tiktoken_reader(vocabulary), f"tiktoken with {source}"
    else:
        oracle, *readers = readers
        reference = f"{oracle.name} on the tokenizers library, since this tokenizer has no tiktoken form"
        readers += [
            _class_reader(kind.__name__, kind.from_pretrained(folder))
            for kind in (TiktokenTokenizer, PreTrainedTokenizerFast)
        ]
    n_tokens, difference = 0, None

    def check(batch: list[str]) -> tuple[int, Difference | None]:
        return _check(batch, readers, oracle)

    for batch in in_batches(chain(probe_texts(vocabulary), texts)):
        checked, difference = check(batch)
        if difference:
            difference = _shorten(difference, lambda text: check([text])[1])
            break
        n_tokens += checked
    is_in_the_file = bool(source and difference and difference.reader == readers[0].name)
    advice = _advice(folder, backend, is_in_the_file) if difference else ""
    return Verdict(reference, [reader.name for reader in readers], n_tokens, difference, advice)


def _advice(folder: Path, backend: Backend, is_in_the_file: bool) -> str:
    """tokenizer.json is checked first, so a difference that is not in the file comes from the class."""
    if not is_in_the_file:
        return _MISLED_ADVICE.format(folder=folder) if (folder / "config.json").is_file() else ""
    if steps.adds_prefix_space(components.steps(backend.pre_tokenizer)):
        return (
            "This tokenizer has add_prefix_space set, so it puts a space before a text. tiktoken never does."
        )
    return ""


def reference_for(spec: Spec) -> Vocabulary:
    """`spec` as tiktoken would take it. Raises ValueError if it has no such form."""
    return vocabulary_of(spec) or read_backend(build_backend(spec), spec.name)


def convert(spec: Spec, folder: Path, *, portable: bool | None = None, **options: object) -> Verdict:
    """Save `spec` in `folder`, which is left untouched unless a trial copy equals tiktoken.

    `options` are those of `load`. A role, such as `eos_token`, must name a token that already has an id.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder to save the tokenizer in.")
    if not os.access(existing := next(filter(Path.exists, [folder, *folder.absolute().parents])), os.W_OK):
        raise PermissionError(f"{existing} cannot be written to. Name another folder.")
    known = {token.content for token in spec.added_tokens}
    for role, token in options.items():
        if role.endswith("_token") and isinstance(token, str) and token not in known:
            raise ValueError(
                f"{spec.name} has no special token {token!r} to be its {role}. "
                "Give the token's id with --special-token NAME=ID."
            )
    tokenizer = TiktokenTokenizer._from_spec(replace(spec, assumption=""), options)
    if "chat_template" in options:
        _check_template_syntax(tokenizer)
    with tempfile.TemporaryDirectory() as trial:
        # A config.json that is already in the folder stays there, and changes what AutoTokenizer returns.
        if (folder / "config.json").is_file():
            shutil.copy(folder / "config.json", trial)
        tokenizer.save_pretrained(trial, portable=portable)
        verdict = verify(Path(trial), vocabulary_of(spec))
    if verdict.difference is None:
        tokenizer.save_pretrained(folder, portable=portable)
    return verdict


def _check_template_syntax(tokenizer: TiktokenTokenizer) -> None:
    try:
        tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}], tokenize=False)
    # A sound template may refuse this chat, and Jinja is optional. Only its syntax errors have a line.
    except Exception as error:
        if line := getattr(error, "lineno", None):
            raise ValueError(f"The chat template is not valid Jinja, at line {line}: {error}") from None


def _open(folder: Path) -> tuple[list[_Reader], Backend]:
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder. Name the folder of a saved tokenizer.")
    if not any((folder / name).is_file() for name in ("tokenizer.json", "tokenizer_config.json")):
        raise FileNotFoundError(f"{folder} holds no saved tokenizer. Make one with hf-tiktoken convert.")
    with naming_failures(folder):
        auto = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    through_auto = _class_reader(f"AutoTokenizer ({type(auto).__name__})", auto)
    if not (folder / "tokenizer.json").is_file():
        if not auto.is_fast:
            raise ValueError(f"{folder} holds a {type(auto).__name__}, which is not a tiktoken tokenizer.")
        return [through_auto], parse_backend(auto.backend_tokenizer.to_str())
    with naming_failures(folder):
        backend = parse_backend((folder / "tokenizer.json").read_text("utf-8"))
    bare = _Reader(
        "tokenizer.json",
        lambda texts: [row.ids for row in backend.encode_batch_fast(texts, add_special_tokens=False)],
        lambda rows: backend.decode_batch(rows, skip_special_tokens=False),
    )
    return [bare, through_auto], backend


def _class_reader(name: str, tok: PreTrainedTokenizerBase) -> _Reader:
    # The generic decode is used, since a model's own may leave tokens out on purpose, as Whisper's does.
    decode = cast(Callable[..., str], (PreTrainedTokenizerFast if tok.is_fast else type(tok)).decode)
    return _Reader(
        name,
        lambda texts: tok(texts, add_special_tokens=False, verbose=False)["input_ids"],
        lambda rows: [decode(tok, row, clean_up_tokenization_spaces=False) for row in rows],
    )


def _tiktoken_reader(vocabulary: Vocabulary) -> _Reader:
    encoding = vocabulary.to_tiktoken()

    def encode(texts: list[str]) -> list[list[int]]:
        normal = [unicodedata.normalize("NFC", text) for text in texts] if vocabulary.nfc else texts
        return [encoding.encode(text, allowed_special="all") for text in normal]

    return _Reader("tiktoken", encode, lambda rows: list(map(encoding.decode, rows)))


def _infer_reference(backend: Backend) -> tuple[Vocabulary, str | None]:
    """The vocabulary and where it is from. With None, it serves only for making probes."""
    # The folder's pattern is under test, so it must not stand in the way of recognising the ranks.
    own = read_backend(backend, pattern=GPT2_PATTERN)
    try:
        families = checked_ranks(own.ranks, "The folder's vocabulary").families
    except ValueError:  # SmolLM2, for one, lacks some bytes
        if all(step["type"] != "ByteLevel" for step in components.steps(backend.pre_tokenizer)):
            raise
        return own, None
    if families:
        family = max(families, key=lambda family: _likeness(family, own.special_tokens))
        specials = _expected_specials(family, own.special_tokens)
        vocabulary = replace(own, pattern=family.pattern, special_tokens=specials, nfc=family.nfc)
        return vocabulary, f"{family.name}, recognised by the folder's ranks"
    if not _is_meant_for_tiktoken(backend):
        return own, None
    return read_backend(backend), "the folder's own ranks, pattern and special tokens (no known family)"


def _is_meant_for_tiktoken(backend: Backend) -> bool:
    """Damaged merges have no tiktoken form either, but they must be compared with it, and fail."""
    try:
        read_backend(backend)
    except ValueError:
        return False
    try:
        exact_ranks(backend, "")
    except ValueError:
        return not _is_renumbered(backend)
    try:
        exact_vocabulary(backend, "")
    except ValueError:  # a step that rewrites text, other than to a Unicode normal form, is worth showing
        return any(not step["type"].startswith("NF") for step in components.steps(backend.normalizer))
    return not steps.adds_prefix_space(components.steps(backend.pre_tokenizer))


def _is_renumbered(backend: Backend) -> bool:
    """Whether the merges are in a trainer's order, and the ids in another, as RoBERTa's are."""
    model = json.loads(backend.to_str())["model"]
    made_at = {left + right: at for at, (left, right) in enumerate(model["merges"])}
    ids = [model["vocab"][token] for token in made_at]
    return ids != sorted(ids) and all(
        len(part) == 1 or made_at.get(part, at) < at
        for at, pair in enumerate(model["merges"])
        for part in pair
    )


def _likeness(family: Family, own: Mapping[str, int]) -> int:
    """How many of the family's special tokens the folder has at the same id, less those that it lacks."""
    return sum(
        own[name] == id_ if name in own else -(not _SPARE_NAME.search(name))
        for name, id_ in family.special_tokens.items()
    )


def _expected_specials(family: Family, own: Mapping[str, int]) -> dict[str, int]:
    """The family's special tokens at the family's ids, but a folder may rename an id or add tokens."""
    renamed = {id_ for name, id_ in own.items() if name not in family.special_tokens}
    expected = {
        name: id_
        for name, id_ in family.special_tokens.items()
        if not _SPARE_NAME.search(name) and (name in own or id_ not in renamed)
    }
    taken = set(expected.values())
    return {name: id_ for name, id_ in own.items() if id_ not in taken} | expected


def _check(texts: list[str], readers: list[_Reader], oracle: _Reader) -> tuple[int, Difference | None]:
    ids = oracle.encode(texts)
    decoded = oracle.decode(ids)
    for reader in readers:
        difference = _first(reader, texts, ids, reader.encode(texts))
        if difference := difference or _first(reader, texts, decoded, reader.decode(ids)):
            return 0, difference
    return sum(map(len, ids)), None


def _first(reader: _Reader, texts: list[str], expected: list, found: list) -> Difference | None:
    rows = zip(texts, expected, found, strict=True)
    return next(
        (Difference(reader.name, text, right, got) for text, right, got in rows if right != got), None
    )


def _shorten(difference: Difference, differs: Callable[[str], Difference | None]) -> Difference:
    """Cut the ends off a long text for as long as it still differs."""
    step = len(difference.text) // 2 if len(difference.text) > _READABLE_CHARACTERS else 0
    while step:
        text = difference.text
        shorter = step < len(text) and (differs(text[:-step]) or differs(text[step:]))
        difference, step = (shorter, step) if shorter else (difference, step // 2)
    return difference
