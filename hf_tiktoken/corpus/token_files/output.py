"""Writing a job as one token file or as shards, without harm to the user's other files."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hf_tiktoken._support.text_files import STANDARD_INPUT
from hf_tiktoken.corpus.encoding import EncodingJob
from hf_tiktoken.corpus.reading.blocks import Advance
from hf_tiktoken.corpus.rows import RowQueue, TokenRows
from hf_tiktoken.corpus.token_files import formats
from hf_tiktoken.corpus.token_files.recipe import Recipe
from hf_tiktoken.corpus.token_files.resuming import Bookmark, Totals, read_progress


@dataclass(frozen=True)
class TokenOutput:
    """With a `shard_size` in tokens, `ids.bin` stands for `ids-00000.bin`, `ids-00001.bin` and so on."""

    path: Path
    shard_size: int | None = None

    def shard(self, number: int) -> Path:
        return self.path.with_stem(f"{self.path.stem}-{number:05}")

    @property
    def progress_path(self) -> Path:
        """Exists while the shards are incomplete."""
        return self.path.with_name(self.path.name + ".unfinished")

    def check(self, inputs: list[Path], *, overwrite: bool) -> None:
        """Raise ValueError if writing would replace an input, or a file that is not an earlier output."""
        if not self.path.parent.is_dir():
            raise ValueError(f"The folder {self.path.parent} does not exist. Create it first.")
        targets = list(map(self.shard, self._existing_shards())) if self.shard_size else [self.path]
        existing = [file for target in targets for file in formats.files_of(target) if file.exists()]
        read = {_identity(path) for path in inputs if path != STANDARD_INPUT}
        for file in existing:
            if _identity(file) in read:
                raise ValueError(f"{file} is also an input. Choose another --output.")
            if not file.is_file():
                raise ValueError(f"{file} exists and is not a file. Choose another --output.")
        if overwrite:
            return
        foreign = [file for target in targets for file in formats.foreign_files(target)]
        if self.shard_size and self.progress_path.exists() and read_progress(self.progress_path) is None:
            foreign.append(self.progress_path)
        if foreign:
            raise ValueError(
                f"{foreign[0]} exists and is not a token file as encode wrote it. Choose another --output, "
                "or pass --overwrite to replace it."
            )

    def write(
        self, job: EncodingJob, recipe: Recipe, advance: Advance, note: Callable[[str], None]
    ) -> Totals:
        """A file appears only when it is complete. Shards go on after the last one of an interrupted run."""
        earlier_scratch = list(self.path.parent.glob(".*.partial"))
        if self.shard_size:
            bookmark = Bookmark(self.progress_path, job, recipe, self.shard_size)
            self._resume(bookmark, note)
            queue = RowQueue(job.packed(bookmark.documents(advance)), cut_anywhere=recipe.format == "flat")
            totals = bookmark.totals
            while queue.has_more() or not totals.shards:
                rows, number = _counted(queue.take(self.shard_size), totals), totals.shards
                formats.write(rows, self.shard(number), replace(recipe, shard=number), job.encode.no_rows())
                totals.shards += 1
                bookmark.save()
            self._remove_shards_from(totals.shards)
            self.progress_path.unlink()
        else:
            totals = Totals()
            formats.write(_counted(job.rows(advance), totals), self.path, recipe, job.encode.no_rows())
        self._remove_abandoned(earlier_scratch, totals.shards)
        return totals

    def _resume(self, bookmark: Bookmark, note: Callable[[str], None]) -> None:
        if earlier := read_progress(self.progress_path):
            shards = map(self.shard, range(earlier.totals.shards))
            if all(map(_is_complete, shards)) and bookmark.resume(earlier):
                note(f"Resuming at {self.shard(earlier.totals.shards)}.")
            else:
                note("Starting again: the inputs, options or shards of the unfinished run have changed.")
                bookmark.save()

    def _existing_shards(self) -> list[int]:
        name = re.compile(re.escape(self.path.stem) + r"-([0-9]{5,})\..+", re.DOTALL)
        matches = (name.fullmatch(path.name) for path in self.path.parent.iterdir())
        return sorted({int(match[1]) for match in matches if match})

    def _remove_shards_from(self, first: int) -> None:
        """A glob would take what is left of an earlier, longer run for a part of this one."""
        for shard in (self.shard(number) for number in self._existing_shards() if number >= first):
            if not formats.foreign_files(shard):
                for file in formats.files_of(shard):
                    file.unlink(missing_ok=True)

    def _remove_abandoned(self, scratch_folders: list[Path], n_shards: int) -> None:
        """A killed run leaves the hidden folder that it was writing in. Other outputs' folders stay."""
        targets = map(self.shard, range(n_shards)) if self.shard_size else [self.path]
        ours = {self.progress_path.name, *(file.name for path in targets for file in formats.files_of(path))}
        for folder in scratch_folders:
            with suppress(OSError):
                if all(file.name in ours for file in folder.iterdir()):
                    shutil.rmtree(folder)


def _is_complete(path: Path) -> bool:
    return all(file.is_file() for file in formats.files_of(path)) and not formats.foreign_files(path)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _counted(batches: Iterable[TokenRows], totals: Totals) -> Iterator[TokenRows]:
    for rows in batches:
        totals.rows += rows.n_rows
        totals.tokens += len(rows.ids)
        yield rows
