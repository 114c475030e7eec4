"""Everything that defines a tiktoken tokenizer, checked once and then frozen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import tiktoken

MAX_ID = 2**21 - 1
MAX_TOKEN_BYTES = 1024


@dataclass(frozen=True)
class Vocabulary:
    name: str
    ranks: dict[bytes, int] = field(repr=False)
    pattern: str
    special_tokens: dict[str, int] = field(default_factory=dict, repr=False)
    roles: Mapping[str, str] = field(default_factory=dict)
    """Special tokens by their transformers name, such as `eos_token`."""
    add_bos: bool = False
    nfc: bool = False

    def __post_init__(self) -> None:
        self._check_ranks()
        self._check_special_tokens()

    @property
    def n_vocab(self) -> int:
        return max(max(self.ranks.values()), max(self.special_tokens.values(), default=0)) + 1

    def to_tiktoken(self) -> tiktoken.Encoding:
        return tiktoken.Encoding(
            self.name, pat_str=self.pattern, mergeable_ranks=self.ranks, special_tokens=self.special_tokens
        )

    def _check_ranks(self) -> None:
        missing = [byte for byte in range(256) if bytes([byte]) not in self.ranks]
        if missing:
            raise ValueError(
                f"{self.name} has no token for byte 0x{missing[0]:02x} ({len(missing)} of 256 bytes are "
                "missing), so it cannot encode all text. Check that the file is complete."
            )
        if not 0 <= min(self.ranks.values()) <= max(self.ranks.values()) <= MAX_ID:
            raise ValueError(f"{self.name} has a rank outside 0 to {MAX_ID:,}. Renumber its tokens.")
        if max(map(len, self.ranks)) > MAX_TOKEN_BYTES:
            raise ValueError(f"{self.name} has a token of more than {MAX_TOKEN_BYTES:,} bytes. Remove it.")

    def _check_special_tokens(self) -> None:
        ranked = set(self.ranks.values())
        names: dict[int, str] = {}
        for name, id_ in self.special_tokens.items():
            if not isinstance(name, str) or not name or not isinstance(id_, int):
                raise ValueError(f"special_tokens must map non-empty text to ids, not {name!r} to {id_!r}.")
            if not 0 <= id_ <= MAX_ID:
                raise ValueError(f"Special token {name!r} has id {id_}. Use an id from 0 to {MAX_ID:,}.")
            if id_ in ranked or id_ in names:
                owner = repr(names[id_]) if id_ in names else f"a token of {self.name}"
                raise ValueError(
                    f"Special token {name!r} has id {id_}, which collides with {owner}. "
                    "Give it a free id in special_tokens=."
                )
            names[id_] = name
