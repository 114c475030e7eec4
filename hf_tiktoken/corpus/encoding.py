"""From files to rows of tokens, in memory that does not grow with the input."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hf_tiktoken._support import texts as batching
from hf_tiktoken._support.tokens import trimmed_offsets
from hf_tiktoken.corpus.columns import Texts
from hf_tiktoken.corpus.reading import Advance, BadRecords, CorpusFile, read_documents, size_of
from hf_tiktoken.corpus.rows import OFFSETS, TokenRows, find_markers, pack_stream, surround, with_position_ids
from hf_tiktoken.engine import Encoder, Markers
from hf_tiktoken.engine.tokens import Tokens

Item = TypeVar("Item")
Result = TypeVar("Result")
_BATCHES_AHEAD = 3
_MOST_BLANK_TOKENS = 8


@dataclass(frozen=True)
class DocumentEncoder:
    """How a batch of documents becomes rows, one for each. `BatchEncoder` and the command share it."""

    encoder: Encoder
    markers: Markers
    match_special: bool = False
    offsets: bool = False
    position_ids: bool = False

    def __call__(self, texts: Texts) -> TokenRows:
        encode = self.encoder.encode if self.match_special else self.encoder.encode_without_special_tokens
        tokens = encode(texts, offsets=self.offsets)
        extras = {OFFSETS: self._offsets_of(tokens)} if self.offsets else {}
        rows = TokenRows(tokens.ids, tokens.row_starts, extras)
        rows = surround(rows, *self.markers, self._markers_in(rows) if self.match_special else None)
        return with_position_ids(rows) if self.position_ids else rows

    def _markers_in(self, rows: TokenRows) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which rows spell their own BOS, and which their EOS. Qwen's chats have a line end after that."""
        has_before, has_after = find_markers(rows.ids, rows.row_starts, *self.markers)
        if len(self.markers.after) == 1 and len(places := np.flatnonzero(rows.ids == self.markers.after[0])):
            starts, ends = rows.row_starts[:-1], rows.row_starts[1:]
            tails = places[places.searchsorted(ends) - 1] + 1  # where the text after the last EOS starts
            is_near = (starts + has_before * len(self.markers.before) < tails) & (tails < ends)
            for row in np.flatnonzero(is_near & (ends - tails <= _MOST_BLANK_TOKENS)):
                has_after[row] = not self.encoder.text_of(rows.ids[tails[row] : ends[row]].tolist()).strip()
        return has_before, has_after

    def _offsets_of(self, tokens: Tokens) -> NDArray[np.int32]:
        offsets = tokens.offsets
        for step in self.encoder.spec.post_processor:
            if step.get("trim_offsets"):
                offsets = trimmed_offsets(
                    offsets, tokens.margins, tokens.row_starts, step["add_prefix_space"]
                )
        return offsets

    def settings(self) -> tuple[object, ...]:
        """All that decides the rows, for telling whether an interrupted run can go on."""
        spec = self.encoder.spec
        tokenizer = spec.model.digest, spec.normalizer, spec.pre_tokenizer, spec.post_processor
        return tokenizer, spec.added_tokens, self.markers, self.match_special, self.offsets, self.position_ids


def document_markers(
    encoder: Encoder, *, eos: bool, eos_token: str | None = None, add_special_tokens: bool = True
) -> Markers:
    """The ids that go around each document.

    Args:
        encoder: The tokenizer.
        eos: End with exactly one end-of-sequence token.
        eos_token: A special token to end with, in place of the tokenizer's own EOS. It implies `eos`.
        add_special_tokens: Include what the tokenizer adds to every text, such as a BOS.

    Raises:
        ValueError: If the tokenizer lacks the token that is to end each document.
    """
    if eos_token is None:
        before, after = encoder.markers(eos)
    else:
        specials = {token.content: token.id for token in encoder.spec.added_tokens if token.special}
        if eos_token not in specials:
            examples = f" Its first are {', '.join(islice(specials, 6))}." if specials else ""
            raise ValueError(
                f"{eos_token!r} cannot end documents, since it is not a special token of "
                f"{encoder.spec.name or 'this tokenizer'}.{examples}"
            )
        before, after = encoder.markers(False)
        replaced = specials[eos_token], specials.get(encoder.spec.roles.get("eos_token", ""))
        after = [*(after[:-1] if after and after[-1] in replaced else after), specials[eos_token]]
    return (
        Markers(before, after) if add_special_tokens else Markers([], after[-1:] if eos or eos_token else [])
    )


class BatchOrigin(NamedTuple):
    """Where a batch comes from. It starts after `n_documents` of the file `first_file`, counted from 0."""

    first_file: int = 0
    n_documents: int = 0
    last_file: int = 0
    earlier_documents: int = 0
    earlier_bad_records: int = 0
    """With `earlier_documents`, what the files before `first_file` held. A resumed run does not read them."""
    earlier_too_long: int = 0
    earlier_nothing_to_learn: int = 0
    earlier_truncated: int = 0
    """These three count the chats before the batch that did not reach the rows whole."""


@dataclass
class EncodingJob:
    """The files to encode, and everything else that decides the rows. It counts what it has read."""

    files: list[CorpusFile]
    encode: DocumentEncoder
    column: str | None = None
    text_encoding: str = "utf-8"
    block_size: int | None = None
    skip_bad: bool = False
    note: Callable[[str], None] = lambda message: None
    """Is told of the records that are left out."""
    n_documents: int = field(default=0, init=False)

    def settings(self) -> tuple[object, ...]:
        """All that decides the rows, other than the files. Its `repr` is the same in every process."""
        return self.column, self.text_encoding, self.block_size, self.encode.settings()

    def no_rows(self) -> TokenRows:
        """An empty result, which shows the columns that every result has."""
        return self.encode([""]).split_at_row(0)[0]

    def rows(self, advance: Advance) -> Iterator[TokenRows]:
        return self.packed(rows for _, rows in self.documents(BatchOrigin(), advance))

    def packed(self, documents: Iterator[TokenRows]) -> Iterator[TokenRows]:
        return pack_stream(documents, self.block_size) if self.block_size else documents

    def documents(self, start: BatchOrigin, advance: Advance) -> Iterator[tuple[BatchOrigin, TokenRows]]:
        """The encoded documents from `start` on. Later batches are encoded while the caller writes."""
        batches = _joining_small(self._read(start, advance))
        return _in_background(lambda batch: (batch[0], self.encode(batch[1])), batches)

    def _read(self, start: BatchOrigin, advance: Advance) -> Iterator[tuple[BatchOrigin, Texts]]:
        bad = BadRecords(skip=self.skip_bad, note=self.note)
        # Making every reader first refuses an option that does not fit the last file before any work is done.
        readers = [read_documents(f, self.column, self.text_encoding, advance, bad) for f in self.files]
        advance(sum(size_of(file.path) for file in self.files[: start.first_file]))
        self.n_documents, bad.count = start.earlier_documents, start.earlier_bad_records
        for index in range(start.first_file, len(readers)):
            file_start = BatchOrigin(index, 0, index, self.n_documents, bad.count)
            n_read, n_written = 0, start.n_documents if index == start.first_file else 0
            for texts in readers[index]:
                n_repeated = max(n_written - n_read, 0)
                if n_repeated < len(texts):
                    yield file_start._replace(n_documents=n_read + n_repeated), texts[n_repeated:]
                n_read += len(texts)
            self.n_documents += n_read
        bad.finish(self.n_documents)


def _joining_small(batches: Iterable[tuple[BatchOrigin, Texts]]) -> Iterator[tuple[BatchOrigin, Texts]]:
    """A folder of small files would otherwise spend more on each call than on its text."""
    held: list[str] = []
    origin, size = BatchOrigin(), 0
    for next_origin, texts in batches:
        if isinstance(texts, list):
            origin = origin._replace(last_file=next_origin.last_file) if held else next_origin
            held += texts
            size += sum(map(len, texts)) + len(texts)
        if held and (not isinstance(texts, list) or size >= batching.BATCH_CHARACTERS // 4):
            yield origin, held
            held, size = [], 0
        if not isinstance(texts, list):
            yield next_origin, texts
    if held:
        yield origin, held


def _in_background(function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    """`map` on another thread, a few items ahead. Reading stays on this one, where Ctrl-C can interrupt it.

    One thread is enough, since the engine spreads each batch over the cores itself.
    """
    head = deque(islice(items, 2))
    if len(head) < 2:
        yield from map(function, head)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # small jobs would notice this import

    pool, waiting = ThreadPoolExecutor(1), deque[Future[Result]]()
    try:
        for item in chain((head.popleft() for _ in range(2)), items):
            waiting.append(pool.submit(function, item))
            while len(waiting) > _BATCHES_AHEAD or (waiting and waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
