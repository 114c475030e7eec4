"""Keeping the control tokens that a chat spells apart from those that its template writes.

Before rendering, the first character of each spelled token is swapped for a stand-in, which moves no offset.
After encoding, the stretches that hold a stand-in get their text back and are encoded again as plain text.
So are those where the normalizer made a control token of other text, as lower case does of `<|IM_END|>`.
"""

import bisect
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hf_tiktoken._support.lazy import lazy
from hf_tiktoken.corpus.chats.layouts import REASONING, Chat, Fields
from hf_tiktoken.corpus.chats.replies import THINKING_TAG
from hf_tiktoken.corpus.rows import OFFSETS, TokenRows, join_rows
from hf_tiktoken.engine import Encoder
from hf_tiktoken.vocab.spec import AddedToken

Originals = Mapping[int, str]
"""The character that each stand-in of a chat replaced, as `str.translate` takes them."""

_BARRED = re.compile(r"<[|｜].*|.*[|｜]>")
_BRACKETED = re.compile(r"[^\w\s▁].*\w.*[^\w\s]")
_TAG_FROM_VARIABLE = re.compile(r"""</?(['"]\s*[~+]|\{\{)""")
_SCHEMA_KEYS = {
    "type",
    "function",
    "name",
    "description",
    "parameters",
    "properties",
    "required",
    "arguments",
}
_FIRST_STAND_IN = 0x20000  # rare ideographs, which no `repr`, change of case or normalizer touches
_ESCAPED_STAND_IN = "\\ud840"
_OPENER = "\ufdd0\ufdd1\ufdd0"
"""Goes before a stretch in place of the token there, since some tokenizers treat a text's start apart."""


class _TokenSet:
    """Finds a set of tokens in text. A pattern of thousands of alternatives would be slow."""

    def __init__(self, tokens: Collection[str]) -> None:
        self._tokens, self._in_order = frozenset(tokens), sorted(tokens)
        self._lengths = sorted(set(map(len, tokens)))
        self._openings = re.compile("|".join(sorted({re.escape(token[:2]) for token in tokens})) or "(?!)")

    def starts_in(self, text: str) -> Iterator[int]:
        """Where a token starts, or where the text ends with a start of one that the next text may finish."""
        opening = self._openings.search(text)
        while opening:
            if self.is_at(text, opening.start()):
                yield opening.start()
            opening = self._openings.search(text, opening.start() + 1)
        end = len(text.rstrip())
        for start in range(max(end - max(self._lengths, default=0) + 1, 0), end):
            place = bisect.bisect_left(self._in_order, tail := text[start:end])
            if place < len(self._in_order) and self._in_order[place].startswith(tail):
                yield start

    def is_at(self, text: str, start: int) -> bool:
        return any(text[start : start + length] in self._tokens for length in self._lengths)


def _rows_at(rows: TokenRows, places: ArrayLike) -> NDArray[np.intp]:
    return np.searchsorted(rows.row_starts, np.asarray(places, np.int64), "right") - 1


class ControlTokens:
    """The special tokens, and the added ones that are markup: those with bars, or that the template names.

    A reply may use those that are not special, such as Qwen's `<think>` and `<tool_call>`, unless they are in
    `plain_chat`, a rendering that shows which tokens make turns. Other added tokens are just words.
    """

    def __init__(self, encoder: Encoder, source: str, plain_chat: str) -> None:
        self._encoder = encoder
        self._tokens = [
            token
            for token in encoder.spec.added_tokens
            if token.special
            or _BARRED.fullmatch(token.content)
            or (_BRACKETED.fullmatch(token.content) and token.content in source)
        ]
        self.ids = np.array([token.id for token in self._tokens], np.int32)
        self._spellings = {token.id: token.content.strip() for token in self._tokens}
        # A token that is matched before normalizing can still come from a SentencePiece model's own pieces.
        is_matched_late = any(token.normalized for token in self._tokens)
        self._may_be_forged = any(
            is_matched_late or step["type"] != "NFC" for step in encoder.spec.normalizer
        )
        self._in_prompts = _TokenSet([token.content for token in self._tokens])
        self._in_replies = _TokenSet(
            [
                text
                for text, _, is_special, *_ in self._tokens
                if is_special or (text in plain_chat and not re.fullmatch(THINKING_TAG, text))
            ]
        )
        self._first_characters = {token.content[0] for token in self._tokens}
        self._makes_tags_of_keys = bool(_TAG_FROM_VARIABLE.search(source))
        self._always_looks = self._makes_tags_of_keys or not "".join(self._first_characters).isprintable()
        if self._forged_rows(self._encode([plain_chat]), [plain_chat]):
            raise ValueError(
                f"The chat template of {encoder.spec.name or 'this tokenizer'} spells a control token in a "
                "way that only the normalizer recognises. Spell it as the vocabulary does."
            )

    def disarmed(self, chat: Chat) -> tuple[Chat, Originals]:
        """The chat with stand-ins in the tokens that it spells."""
        parts = [
            m["content"] if len(m) == 2 and type(m.get("content")) is str else repr(m) for m in chat.messages
        ]
        whole = "".join([*parts, repr(chat.tools), repr(chat.options)])
        if not (self._always_looks or any(map(whole.__contains__, self._first_characters))):
            return chat, {}
        unused = (character for character in map(chr, count(_FIRST_STAND_IN)) if character not in whole)
        stand_ins: dict[str, str] = {}

        def swapped(text: str, places: Iterable[int]) -> str:
            characters: list[str] = []
            for place in places:
                characters = characters or list(text)
                if text[place] not in stand_ins:
                    stand_ins[text[place]] = next(unused)
                characters[place] = stand_ins[text[place]]
            return "".join(characters) or text

        def key_of(key: str) -> str:
            if self._makes_tags_of_keys and key and key not in _SCHEMA_KEYS:
                is_tag = any(self._in_prompts.is_at(f"{opening}{key}>", 0) for opening in ("<", "</"))
                key = swapped(key, [0] * is_tag)
            return swapped(key, self._in_prompts.starts_in(key))

        def walk(value: object, spellings: _TokenSet) -> object:
            if isinstance(value, str):
                may_spell = any(map(value.__contains__, self._first_characters))
                return swapped(value, spellings.starts_in(value)) if may_spell else value
            if isinstance(value, dict):
                return {key_of(key): walk(item, spellings) for key, item in value.items()}
            return [walk(item, spellings) for item in value] if isinstance(value, list) else value

        def fields_of(fields: Fields) -> Fields:
            written = ("content", *REASONING) if fields.get("role") == "assistant" else ()
            return {
                k: walk(v, self._in_replies if k in written else self._in_prompts) for k, v in fields.items()
            }

        chat = chat._replace(
            messages=list(map(fields_of, chat.messages)),
            options=fields_of(chat.options),
            **fields_of({"tools": chat.tools}),
        )
        return chat, {ord(stand_in): original for original, stand_in in stand_ins.items()}

    def check_rendering(self, text: str, chat: Chat) -> None:
        """Raises ValueError if the template wrote a stand-in in a form that cannot be put back."""
        if _ESCAPED_STAND_IN in text and _ESCAPED_STAND_IN not in repr(chat):
            raise ValueError("it spells a control token where the template escapes text. Remove the token")

    def encode(self, texts: Sequence[str], originals: Sequence[Originals]) -> TokenRows:
        """The rows of rendered chats, with offsets."""
        rest, parts, n_done = self._encode(texts), [], 0
        swapped = {index for index, swaps in enumerate(originals) if swaps}
        for index in sorted(swapped | self._forged_rows(rest, texts)):
            clean, rest = rest.split_at_row(index - n_done)
            row, rest = rest.split_at_row(1)
            parts += [clean, self._restored(row, texts[index], originals[index])]
            n_done = index + 1
        return join_rows([*parts, rest])

    def _encode(self, texts: Sequence[str]) -> TokenRows:
        tokens = self._encoder.encode(texts, offsets=True)
        return TokenRows(tokens.ids, tokens.row_starts, {OFFSETS: tokens.offsets})

    def _controls_in(self, rows: TokenRows, texts: Sequence[str]) -> dict[int, bool]:
        """By its place among the ids, whether each control token is spelled in its text."""
        places = np.flatnonzero(np.isin(rows.ids, self.ids))
        columns = places, _rows_at(rows, places), rows.ids[places], rows.extras[OFFSETS][places]
        found = zip(*(column.tolist() for column in columns), strict=True)
        return {
            place: is_spelled
            for place, row, id_, (start, end) in found
            if (is_spelled := self._spellings[id_] in texts[row][start:end])
            or id_ != self._encoder.unknown_id
        }

    def _forged_rows(self, rows: TokenRows, texts: Sequence[str]) -> set[int]:
        """The rows in which the normalizer has made a control token."""
        controls = self._controls_in(rows, texts) if self._may_be_forged else {}
        return set(
            _rows_at(rows, [place for place, is_spelled in controls.items() if not is_spelled]).tolist()
        )

    def _restored(self, row: TokenRows, text: str, originals: Originals) -> TokenRows:
        ids: list[NDArray[np.int32]] = []
        offsets: list[NDArray[np.int32]] = []
        places = row.extras[OFFSETS]
        controls = self._controls_in(row, [text])
        for before, after in pairwise([-1, *filter(controls.get, controls), len(row.ids)]):
            start = int(places[before, 1]) if before >= 0 else 0
            stretch = text[start : places[after, 0] if after < len(row.ids) else None]
            original = stretch.translate(originals)
            if original != stretch or not controls.keys().isdisjoint(range(before + 1, after)):
                opener = _OPENER if before >= 0 else ""
                plain = self._plain_encoder.encode([opener + original], frozenset([_OPENER]), offsets=True)
                ids.append(plain.ids[bool(opener) :])
                offsets.append(plain.offsets[bool(opener) :] + (start - len(opener)))
                self._check_plain(ids[-1])
                before = after - 1
            ids.append(row.ids[before + 1 : after + 1])
            offsets.append(places[before + 1 : after + 1])
        joined = np.concatenate(ids)
        return TokenRows(joined, np.array([0, len(joined)]), {OFFSETS: np.concatenate(offsets)})

    def _check_plain(self, ids: NDArray[np.int32]) -> None:
        for id_ in ids[np.isin(ids, self.ids) | (ids >= self._encoder.n_ids)].tolist():
            if id_ != self._encoder.unknown_id:
                spelling = next((token.content for token in self._tokens if token.id == id_), _OPENER)
                raise ValueError(f"A chat spells {spelling!r}, which this tokenizer cannot encode as text.")

    @lazy
    def _plain_encoder(self) -> Encoder:
        """Here every control token is special, since only those can be read as text."""
        spec, controls = self._encoder.spec, set(self._tokens)
        added = [token._replace(special=True) if token in controls else token for token in spec.added_tokens]
        return Encoder(replace(spec, added_tokens=(*added, AddedToken(_OPENER, self._encoder.n_ids))))
