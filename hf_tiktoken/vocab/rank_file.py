"""Reading rank files: tiktoken's format, and Mistral's tekken.json."""

import codecs
import hashlib
import json
import re
from binascii import a2b_base64
from dataclasses import replace
from pathlib import Path

from hf_tiktoken.vocab import families
from hf_tiktoken.vocab.families import Family
from hf_tiktoken.vocab.vocabulary import MAX_ID, MAX_TOKEN_BYTES

MAX_FILE_BYTES = 128 * 2**20


class SentencePieceFile(ValueError):
    """The file is a SentencePiece model."""


def read_rank_file(path: Path) -> tuple[dict[bytes, int], Family | None]:
    """The ranks in a file, and their family if it is known."""
    with path.open("rb") as file:
        # A pipe or a device has no size to look at.
        content = file.read(MAX_FILE_BYTES + 1) if not path.is_file() else None
        if (len(content) if content else path.stat().st_size) > MAX_FILE_BYTES:
            raise ValueError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, the limit for a rank file.")
        return parse_rank_file(file.read() if content is None else content, str(path))


def parse_rank_file(content: bytes, name: str) -> tuple[dict[bytes, int], Family | None]:
    content = content.removeprefix(codecs.BOM_UTF8)
    _refuse_other_formats(content, name)
    if content[:1024].lstrip().startswith(b"{"):
        return _parse_tekken(content, name)
    if family := families.family_with_hash(hashlib.sha256(content).hexdigest()):
        # The maker's own file needs no checking line by line.
        fields = content.split()
        return dict(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True)), family
    ranks = _parse_lines(content, name)
    return ranks, families.recognise(ranks)


def _refuse_other_formats(content: bytes, name: str) -> None:
    head = content[:256]
    if head.startswith(b"version https://git-lfs"):
        raise ValueError(f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull` to get it.")
    # A serialised SentencePiece model opens with its first piece: field 1, whose text is field 1 again.
    if head[:1] == b"\n" and head[2:3] == b"\n" and b"\x15" in head:
        raise SentencePieceFile(
            f"{name} is a SentencePiece model (as in Llama 2), not a tiktoken rank file. "
            "Load it with transformers' AutoTokenizer."
        )
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{name} is saved as UTF-16. Save it as UTF-8.")
    if not content or content.isspace():
        raise ValueError(f"{name} is empty. Download it again.")


def _parse_lines(content: bytes, name: str) -> dict[bytes, int]:
    ranks: dict[bytes, int] = {}
    taken = bytearray(MAX_ID + 1)
    # A list of all the lines, or of all a line's fields, could take many times the file's size.
    for found in re.finditer(rb"\S[^\r\n]*", content):
        line = found[0]
        fields = line.split(None, 2)
        try:
            if len(fields) != 2 or not fields[1].isdigit():
                raise ValueError("expected a base64 token, a space and a rank")
            try:
                token = b"" if fields[0] == b"=" else a2b_base64(fields[0], strict_mode=True)
            except ValueError:
                raise ValueError("the token is not valid base64") from None
            if len(fields[1]) > 20 or (rank := int(fields[1])) > MAX_ID:
                raise ValueError(f"the rank is above the limit of {MAX_ID:,}")
            if len(token) > MAX_TOKEN_BYTES:
                raise ValueError(f"the token is longer than the limit of {MAX_TOKEN_BYTES:,} bytes")
            if token in ranks:
                raise ValueError(f"the token is repeated: it already has rank {ranks[token]}")
            if taken[rank]:
                raise ValueError(f"rank {rank} is repeated")
        except ValueError as error:
            feeds, returns, both = (content.count(end, 0, found.start()) for end in (b"\n", b"\r", b"\r\n"))
            number = feeds + returns - both + 1
            raise ValueError(f"{name}, line {number}: {error}. Found {line[:60]!r}.") from None
        ranks[token] = rank
        taken[rank] = True
    return ranks


def _parse_tekken(content: bytes, name: str) -> tuple[dict[bytes, int], Family]:
    """Special tokens take the first ids, and the file lists more tokens than the model uses."""
    try:
        document = json.loads(content)
        config = document["config"]
        n_special, size = config["default_num_special_tokens"], config["default_vocab_size"]
        if not isinstance(config["pattern"], str):
            raise ValueError("its pattern is not text")
        if not 0 <= n_special < size <= MAX_ID + 1:
            raise ValueError(f"its sizes must lie between 0 and {MAX_ID + 1:,}")
        entries = document["vocab"][: size - n_special]
        ranks = {a2b_base64(e["token_bytes"], strict_mode=True): e["rank"] + n_special for e in entries}
        if not all(isinstance(rank, int) for rank in ranks.values()):
            raise ValueError("a rank is not a whole number")
        if len(set(ranks.values())) < len(entries):
            raise ValueError("a token or a rank is repeated")
        named = {entry["token_str"]: entry["rank"] for entry in document.get("special_tokens") or ()}
        if not all(isinstance(id_, int) and 0 <= id_ < n_special for id_ in named.values()):
            raise ValueError(f"a special token's rank is not below {n_special:,}")
        special_tokens = families.fill_reserved(
            named or families.TEKKEN_NAMES, families.TEKKEN_RESERVED, range(n_special)
        )
        family = replace(
            families.FAMILIES["tekken"], pattern=config["pattern"], special_tokens=special_tokens
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{name} is not a valid tekken.json: {cause}. For a saved tokenizer, give its folder instead."
        ) from None
    return ranks, family
