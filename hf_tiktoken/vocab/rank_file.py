"""Reading and writing rank files: tiktoken's format, and Mistral's tekken.json."""

import codecs
import hashlib
import json
import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hf_tiktoken.vocab import families
from hf_tiktoken.vocab import special_tokens as tokens
from hf_tiktoken.vocab.families import Family
from hf_tiktoken.vocab.spec import MAX_ID, MAX_TOKEN_BYTES, RankModel

MAX_FILE_BYTES = 128 * 2**20
_HEAD_BYTES = 256
GGUF_ADVICE = (
    "load the model's original repository instead, or use "
    "speed_up(AutoTokenizer.from_pretrained(folder, gguf_file=name))."
)


class SentencePieceFile(ValueError):
    """The file at `path` is a SentencePiece model."""

    path: Path


class Ranks(NamedTuple):
    """A checked set of ranks, with what is needed of them before they are parsed.

    Attributes:
        families: Those that have exactly these ranks.
        n_ids: The top rank plus one.
        holes: The ids below `n_ids` that are not ranks.
        opening: A hash of the first ranks; see `RankFile.opening`.
    """

    model: RankModel
    families: list[Family]
    n_ids: int
    holes: Collection[int]
    opening: str

    @property
    def n_ranks(self) -> int:
        return self.n_ids - len(self.holes)

    def has_id(self, id_: int) -> bool:
        return id_ < self.n_ids and id_ not in self.holes


def read_limited(path: Path) -> bytes:
    """The bytes of a vocabulary file, without a byte-order mark. Raises ValueError past MAX_FILE_BYTES."""
    with path.open("rb") as file:
        # A pipe or a device has no size to look at.
        content = file.read(MAX_FILE_BYTES + 1) if not path.is_file() else None
        if (len(content) if content else path.stat().st_size) > MAX_FILE_BYTES:
            # A file of this size is most likely a model's weights, which is more useful to be told.
            if (head := (content or file.read(_HEAD_BYTES))[:_HEAD_BYTES]).strip(b"\0"):
                _refuse_binary(head, str(path))
            raise ValueError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, the limit for a vocabulary.")
        return (file.read() if content is None else content).removeprefix(codecs.BOM_UTF8)


def is_json(content: bytes) -> bool:
    return content[:1024].lstrip().startswith(b"{")


def parse_rank_file(content: bytes, name: str) -> Ranks:
    """The ranks in the bytes of a file. Raises ValueError, naming the file as `name`, if they are faulty."""
    refuse_other_formats(content, name)
    if is_json(content):
        return _parse_tekken(content, name)
    digest = hashlib.sha256(content).hexdigest()
    if sharing := families.families_of(digest):
        file = sharing[0].file
        model = RankModel(digest, partial(_parse_makers_file, content))
        return Ranks(model, sharing, file.n_ranks + len(file.holes), file.holes, file.opening)
    return checked_ranks(_parse_lines(content, name), name)


def format_ranks(ranks: Mapping[bytes, int]) -> bytes:
    """A rank file as makers ship one, so that equal ranks give equal bytes.

    >>> format_ranks({b"b": 1, b"a": 0})
    b'YQ== 0\\nYg== 1\\n'
    """
    in_order = sorted(ranks, key=ranks.__getitem__)
    # Whisper has an empty token, which it writes as "=".
    return b"".join(b"%s %d\n" % (b2a_base64(t, newline=False) or b"=", ranks[t]) for t in in_order)


def checked_ranks(ranks: dict[bytes, int], name: str) -> Ranks:
    """Recognise `ranks`. Raises ValueError if they cannot encode all text or are past a limit."""
    if missing := [byte for byte in range(256) if bytes([byte]) not in ranks]:
        raise ValueError(
            f"{name} has no token for byte 0x{missing[0]:02x} ({len(missing)} of 256 bytes are "
            "missing), so it cannot encode all text. Check that the file is complete."
        )
    n_ids = max(ranks.values()) + 1
    if min(ranks.values()) < 0 or n_ids > MAX_ID + 1:
        raise ValueError(f"{name} has a rank outside 0 to {MAX_ID:,}. Renumber its tokens.")
    if max(map(len, ranks)) > MAX_TOKEN_BYTES:
        raise ValueError(f"{name} has a token of more than {MAX_TOKEN_BYTES:,} bytes. Remove it.")
    content = format_ranks(ranks)
    digest = hashlib.sha256(content).hexdigest()
    first_lines = content.split(b"\n", families.OPENING_RANKS)[:-1]
    opening = hashlib.sha256(b"\n".join(first_lines) + b"\n").hexdigest()[:12]
    holes = frozenset(range(n_ids)).difference(ranks.values()) if n_ids > len(ranks) else ()
    return Ranks(RankModel(digest, ranks.copy), families.families_of(digest), n_ids, holes, opening)


def _parse_makers_file(content: bytes) -> dict[bytes, int]:
    """A file with a known hash needs no checking line by line."""
    fields = content.split()
    return dict(zip(map(a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))


def refuse_other_formats(content: bytes, name: str) -> None:
    """Raise a ValueError that says what the file is, if it is of a kind that is mistaken for a vocabulary."""
    head = content[:_HEAD_BYTES]
    if head.startswith(b"version https://git-lfs"):
        raise ValueError(f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull` to get it.")
    # A serialised SentencePiece model opens with its first piece: field 1, whose text is field 1 again.
    if head[:1] == b"\n" and head[2:3] == b"\n" and b"\x15" in head:
        error = SentencePieceFile(
            f"{name} is a SentencePiece model (as in Llama 2), not a tiktoken rank file. "
            "Load it with transformers' AutoTokenizer."
        )
        error.path = Path(name)
        raise error
    # From protocol 2 on, a pickle opens with this byte and the protocol's number.
    if re.match(rb"\x80[\x02-\x05]", head):
        raise ValueError(
            f"{name} is a Python pickle, such as the tiktoken.Encoding that nanochat saves as tokenizer.pkl. "
            "Reading a pickle can run any code, so it is not opened here. If you trust the file, "
            "unpickle it yourself and give the Encoding to load()."
        )
    if is_json(content) and b'"regular_tokens"' in content:
        raise ValueError(
            f"{name} is Grok's own JSON format, not a rank file. Make a tiktoken.Encoding from its "
            'regular_tokens and special_tokens (each has "bytes", and its id as "token"), '
            "and give that to load()."
        )
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(f"{name} is saved as UTF-16. Save it as UTF-8.")
    if not content or content.isspace():
        raise ValueError(f"{name} is empty. Download it again.")
    _refuse_binary(head, name)


def _refuse_binary(head: bytes, name: str) -> None:
    if head.startswith(b"GGUF") and b"\0" in head:
        raise ValueError(f"{name} is a GGUF model, whose tokenizer is not read here: {GGUF_ADVICE}")
    if b"\0" in head:
        raise ValueError(
            f"{name} is a binary file, such as a model's weights or an archive. "
            "Name a rank file, a tokenizer.json or the folder that holds one."
        )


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
            is_unfinished = bool(ranks) and found.end() == len(content)
            hint = " The file ends there, so it may be cut off. Download it again." if is_unfinished else ""
            raise ValueError(f"{name}, line {number}: {error}. Found {line[:60]!r}.{hint}") from None
        ranks[token] = rank
        taken[rank] = True
    return ranks


def _parse_tekken(content: bytes, name: str) -> Ranks:
    """Special tokens take the first ids, and the file lists more tokens than the model uses."""
    try:
        document = json.loads(content)
        if not isinstance(document, dict) or not isinstance(config := document.get("config"), dict):
            raise ValueError(
                "it has no 'config' or 'model'. If it is one of a tokenizer's files, name its folder"
            )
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
        special_tokens = tokens.fill_reserved(
            named or tokens.TEKKEN_NAMES, tokens.TEKKEN_RESERVED, range(n_special)
        )
        family = replace(
            families.FAMILIES["tekken"], pattern=config["pattern"], special_tokens=special_tokens
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{name} is not a valid tekken.json or tokenizer.json: {cause}.") from None
    return checked_ranks(ranks, name)._replace(families=[family])
