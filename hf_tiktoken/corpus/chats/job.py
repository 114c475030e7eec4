"""From files of chats to labelled rows, in memory that does not grow with the input."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hf_tiktoken._support.tokens import lengths_of
from hf_tiktoken.corpus.chats.labelling import ChatLabeller, RenderedChat
from hf_tiktoken.corpus.chats.layouts import read_chat
from hf_tiktoken.corpus.chats.lengths import LengthRule, Losses
from hf_tiktoken.corpus.chats.records import chat_records
from hf_tiktoken.corpus.columns import CHAT_LENGTHS, to_numpy
from hf_tiktoken.corpus.encoding import BatchOrigin, EncodingJob
from hf_tiktoken.corpus.reading import Advance, BadRecords, size_of
from hf_tiktoken.corpus.reading.tables import open_parquet
from hf_tiktoken.corpus.rows import LABELS, NOT_LEARNED, TokenRows

_BATCH_CHARACTERS = 1 << 20
_PACKED_ROWS_A_BATCH = 256
"""Each batch is packed by itself and leaves about one row part empty, so it needs many."""
_CHARACTERS_A_TOKEN = 4
_MOST_CHARACTERS = 1 << 25


@dataclass(kw_only=True)
class ChatJob(EncodingJob):
    """A job whose records are chats. `encode` is there only to say which tokenizer it is."""

    labeller: ChatLabeller
    rule: LengthRule
    losses: Losses = field(default=Losses(), init=False)

    def settings(self) -> tuple[object, ...]:
        return super().settings(), self.labeller.settings(), self.rule

    def no_rows(self) -> TokenRows:
        return self._rows_of([], [])

    def documents(self, start: BatchOrigin, advance: Advance) -> Iterator[tuple[BatchOrigin, TokenRows]]:
        """Where a batch ends depends only on where it starts, so a resumed run packs as an unbroken one."""
        bad = BadRecords(skip=self.skip_bad, note=self.note)
        readers = [chat_records(file, self.text_encoding, advance, bad, self.column) for file in self.files]
        advance(sum(size_of(file.path) for file in self.files[: start.first_file]))
        self.n_documents, bad.count = start.earlier_documents, start.earlier_bad_records
        self.losses = Losses(start.earlier_too_long, start.earlier_nothing_to_learn, start.earlier_truncated)
        packed_size = (
            _PACKED_ROWS_A_BATCH * _CHARACTERS_A_TOKEN * (self.rule.max_length or 0) * self.rule.pack
        )
        origin, size, full_size = start, 0, min(max(_BATCH_CHARACTERS, packed_size), _MOST_CHARACTERS)
        chats: list[RenderedChat] = []
        places: list[str] = []
        for index in range(start.first_file, len(readers)):
            # A resumed run meets this file's unreadable records again, but not its refused chats.
            n_bad, n_read = bad.count, start.n_documents if index == start.first_file else 0
            for record in islice(readers[index], n_read, None):
                n_read += 1
                try:
                    chats.append(self.labeller.render(read_chat(record.value, self.column)))
                except ValueError as error:
                    bad.add(ValueError(f"{record.place}: {error}."))
                    n_bad += 1
                    continue
                self.n_documents += 1
                places.append(record.place)
                if (size := size + len(chats[-1].text) + 1) >= full_size:
                    yield origin._replace(last_file=index), self._rows_of(chats, places)
                    origin = BatchOrigin(index, n_read, index, self.n_documents, n_bad, *self.losses)
                    chats, places, size = [], [], 0
        # Any further file would have joined this batch.
        yield origin._replace(last_file=len(readers)), self._rows_of(chats, places)
        bad.finish(self.n_documents)
        if self.n_documents == self.losses.too_long + self.losses.nothing_to_learn:
            raise ValueError(" ".join(["There is no chat to train on.", *self.losses.sentences()]))

    def _rows_of(self, chats: list[RenderedChat], places: list[str]) -> TokenRows:
        def refusal(row: int, length: int) -> str:
            return (
                f"{places[row]}: it has {length:,} tokens, more than --max-length {self.rule.max_length}. "
                "Raise that, or give --too-long drop or truncate."
            )

        rows, losses = self.rule.apply(self.labeller.encode(chats), refusal)
        self.losses = self.losses.plus(losses)
        return rows


class WrittenChats(NamedTuple):
    lengths: Counter[int]
    """How many chats have each length."""
    n_learned: int


def written_chats(paths: Iterable[Path]) -> WrittenChats:
    """What finished files hold. They are read back, since a resumed run has not seen the earlier ones."""
    lengths, n_learned = Counter[int](), 0
    for path in paths:
        with open_parquet(path) as file:
            names = [name for name in (LABELS, CHAT_LENGTHS) if name in file.schema_arrow.names]
            for group in range(file.num_row_groups):
                for batch in file.read_row_group(group, names, use_threads=False).to_batches():
                    labels, *packed = batch.columns
                    n_learned += int(np.count_nonzero(to_numpy(labels.values) != NOT_LEARNED))
                    found = to_numpy(packed[0].values) if packed else lengths_of(to_numpy(labels.offsets))
                    lengths.update(found.tolist())
    return WrittenChats(lengths, n_learned)
