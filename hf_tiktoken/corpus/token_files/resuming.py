"""Remembering, after each shard, the place in the input at which the next one starts."""

import hashlib
import json
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from hf_tiktoken._support.files import replacing
from hf_tiktoken.corpus.encoding import BatchOrigin, EncodingJob
from hf_tiktoken.corpus.reading import STANDARD_INPUT, Advance, CorpusFile
from hf_tiktoken.corpus.rows import TokenRows
from hf_tiktoken.corpus.token_files.recipe import Recipe
from hf_tiktoken.version import __version__


@dataclass
class WrittenTotals:
    """What has been written."""

    shards: int = 0
    rows: int = 0
    tokens: int = 0


@dataclass
class ResumePoint:
    """What the file beside unfinished shards holds.

    Amounts are in tokens if documents are packed, since a shard can then end inside one. Otherwise they are
    in documents.
    """

    digest: str
    """Of the options, and of the input files up to `source.last_file`. Later files may change."""
    totals: WrittenTotals
    source: BatchOrigin
    """The batch in which the next shard starts."""
    amount_before: int
    """How much came before that batch."""


def read_resume_point(path: Path) -> ResumePoint | None:
    """None if there is no such file, or it holds something else."""
    try:
        stored = json.loads(path.read_bytes())
        totals = WrittenTotals(**{name: int(value) for name, value in stored["totals"].items()})
        return ResumePoint(
            stored["digest"], totals, BatchOrigin(*map(int, stored["source"])), int(stored["amount_before"])
        )
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


class Bookmark:
    """Hands out a job's documents, and saves how far `totals` says that they have been written."""

    def __init__(self, path: Path, job: EncodingJob, recipe: Recipe, shard_size: int) -> None:
        self.totals = WrittenTotals()
        self._path, self._job, self._is_packed = path, job, recipe.packed
        self._options = repr((__version__, recipe, shard_size, job.settings()))
        self._file_states = list(map(_state_of, job.files))
        # The batches that are not yet wholly written, each after the amount that came before it.
        self._batches = deque([(0, BatchOrigin())])

    def resume(self, earlier: ResumePoint) -> bool:
        """Go on from `earlier`, unless that could give other shards than an unbroken run."""
        n_files = earlier.source.last_file + 1
        if None in self._file_states[:n_files] or earlier.digest != self._digest(n_files):
            return False
        # --skip-bad is no part of the digest, so that a run which stopped at a bad record can go on with it.
        if earlier.source.earlier_bad_records and not self._job.skip_bad:
            return False
        self.totals, self._batches = earlier.totals, deque([(earlier.amount_before, earlier.source)])
        return True

    def documents(self, advance: Advance) -> Iterator[TokenRows]:
        """The documents, or parts of them, that no finished shard holds."""
        (amount_before, start), written = self._batches[0], self._amount_written()
        for source, rows in self._job.documents(start, advance):
            self._batches.append((amount_before, source))
            repeated = written - amount_before
            amount_before += len(rows.ids) if self._is_packed else rows.n_rows
            if repeated > 0:
                _, rows = rows.split_at_token(repeated) if self._is_packed else rows.split_at_row(repeated)
            yield rows

    def save(self) -> None:
        while len(self._batches) > 1 and self._batches[1][0] <= self._amount_written():
            self._batches.popleft()
        amount_before, source = self._batches[0]
        point = ResumePoint(self._digest(source.last_file + 1), self.totals, source, amount_before)
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(asdict(point)) + "\n", "utf-8")

    def _amount_written(self) -> int:
        return self.totals.tokens if self._is_packed else self.totals.rows

    def _digest(self, n_files: int) -> str:
        return hashlib.sha256(ascii((self._options, self._file_states[:n_files])).encode()).hexdigest()


def _state_of(file: CorpusFile) -> tuple[str, str, int, int] | None:
    """None for a pipe, which may give other text next time."""
    if file.path == STANDARD_INPUT or not file.path.is_file():
        return None
    status = file.path.stat()
    return str(file.path.resolve()), str(file.format), status.st_size, status.st_mtime_ns
