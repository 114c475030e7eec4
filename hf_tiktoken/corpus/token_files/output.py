"""Writing a job as one token file or as shards, without harm to the user's other files.

One token file is ours to replace if it is as its own recipe describes it. A shard is ours if the manifest of
its set lists it. A name alone never makes a file ours.
"""

import filecmp
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from hf_tiktoken._support.files import link_target, move_into_place, require_replaceable, scratch_folder
from hf_tiktoken._support.manifest import Manifest
from hf_tiktoken.corpus.encoding import EncodingJob
from hf_tiktoken.corpus.reading import STANDARD_INPUT, Advance
from hf_tiktoken.corpus.rows import RowQueue, TokenRows
from hf_tiktoken.corpus.token_files import formats
from hf_tiktoken.corpus.token_files.recipe import Recipe
from hf_tiktoken.corpus.token_files.resuming import Bookmark, WrittenTotals, read_resume_point

# Shards past the 99,999th have more digits. So has a date, so those names are checked only when needed.
_SHARD_STEM = re.compile(r"(.*)-([0-9]{5})", re.DOTALL)
_BOOKMARK_SUFFIX = ".unfinished"


class TokenOutput:
    """With a `shard_size` in tokens, `ids.bin` stands for `ids-00000.bin`, `ids-00001.bin` and so on."""

    def __init__(self, path: Path, shard_size: int | None = None, *, overwrite: bool = False) -> None:
        if not path.parent.is_dir():
            raise ValueError(f"The folder {path.parent} does not exist. Create it first.")
        self.path, self.shard_size, self._overwrite = path, shard_size, overwrite
        self._manifest = Manifest(_manifest_path(path, is_sharded=shard_size is not None))
        self._bookmark_path = _bookmark_path(formats.ids_file(path))

    def shard(self, number: int) -> Path:
        return self.path.with_stem(f"{self.path.stem}-{number:05}")

    def check(self, inputs: Iterable[Path]) -> None:
        """Raise ValueError if writing would replace an input, or a file that is not an earlier output."""
        targets = self._existing_shards().items() if self.shard_size else [(None, self.path)]
        in_the_way = [file for _, target in targets for file in formats.files_in_the_way(target)]
        read = {_identity(path) for path in inputs if path != STANDARD_INPUT}
        for file in filter(Path.exists, [*in_the_way, *self._manifest.files, self._bookmark_path]):
            if _identity(file) in read:
                raise ValueError(f"{file} is also an input. Choose another --output.")
            if not file.is_file():
                raise ValueError(f"{file} exists and is not a file. Choose another --output.")
        for number, target in targets:
            self._refuse_foreign_files(target, number)
        require_replaceable(in_the_way)
        if self.shard_size and self._bookmark_path.exists() and not read_resume_point(self._bookmark_path):
            self._refuse(self._bookmark_path)

    def write(
        self, job: EncodingJob, recipe: Recipe, advance: Advance, note: Callable[[str], None]
    ) -> WrittenTotals:
        """A file appears only when it is complete. Shards go on after the last one of an interrupted run."""
        earlier_scratch = list(self.path.parent.glob(".*.partial"))
        if self.shard_size:
            totals = self._write_shards(job, recipe, self.shard_size, advance, note)
        else:
            totals = self._write_one(job, recipe, advance)
        self._remove_abandoned(earlier_scratch, totals.shards)
        return totals

    def _write_one(self, job: EncodingJob, recipe: Recipe, advance: Advance) -> WrittenTotals:
        totals = WrittenTotals()
        with _staged(self.path) as staged:
            formats.write(_counted(job.rows(advance), totals), [*staged.values()], recipe, job.no_rows())
            self._refuse_foreign_files(self.path, None)
            self._refuse_emptying(staged, totals)
            require_replaceable(formats.files_in_the_way(self.path))
            # The new recipe is moved first, and vouches for the new files. If a kill comes before they
            # follow, only a manifest can show that the old ones are still ours.
            if len(staged) > 1 and (old := formats.files_in_the_way(self.path)):
                self._manifest.claim({file: file for file in old})
            _move(staged, self.path)
        self._manifest.path.unlink(missing_ok=True)
        return totals

    def _write_shards(
        self, job: EncodingJob, recipe: Recipe, size: int, advance: Advance, note: Callable[[str], None]
    ) -> WrittenTotals:
        bookmark = Bookmark(self._bookmark_path, job, recipe, size)
        if earlier := read_resume_point(self._bookmark_path):
            done = self._files_of_shards(earlier.totals.shards)
            if all(self._manifest.owns(file, newest=True) for file in done) and bookmark.resume(earlier):
                note(f"Resuming at {self.shard(earlier.totals.shards)}.")
            else:
                note("Starting again: the inputs, options or shards of the unfinished run have changed.")
        queue = RowQueue(job.packed(bookmark.documents(advance)), cut_anywhere=recipe.format == "flat")
        totals = bookmark.totals
        while queue.has_more() or not totals.shards:
            number, shard = totals.shards, self.shard(totals.shards)
            with _staged(shard) as staged:
                rows = _counted(queue.take(size), totals)
                formats.write(rows, [*staged.values()], replace(recipe, shard=number), job.no_rows())
                self._refuse_foreign_files(shard, number)
                require_replaceable(formats.files_in_the_way(shard))
                if number == 0:
                    self._refuse_emptying(staged, totals)
                    # A fresh bookmark keeps another job from resuming on shards that are about to change.
                    Bookmark(self._bookmark_path, job, recipe, size).save()
                    self._adopt_unlisted_shards()
                self._manifest.claim(staged)
                _move(staged, shard)
            totals.shards += 1
            bookmark.save()

        written = self._files_of_shards(totals.shards)
        for file in sorted(set(self._manifest.files).difference(written)):
            if self._manifest.owns(file):
                file.unlink()  # a glob would take the rest of an earlier, longer run for a part of this one
        self._manifest.finish(written)
        self._bookmark_path.unlink()
        if read_resume_point(named_for_index := _bookmark_path(self.path)):
            named_for_index.unlink()  # 0.3.0 kept its place under this name
        for number, shard in self._existing_shards().items():
            if number >= totals.shards:
                note(f"Kept {shard}: it is named like a shard, but is not one of these.")
        return totals

    def _files_of_shards(self, n_shards: int) -> list[Path]:
        return [file for number in range(n_shards) for file in formats.files_to_write(self.shard(number))]

    def _existing_shards(self) -> dict[int, Path]:
        """Each shard that has a file in its place, whoever wrote that."""
        stems = (path.name.removesuffix(".json").rpartition(".")[0] for path in self.path.parent.iterdir())
        matches = filter(None, map(_SHARD_STEM.fullmatch, stems))
        numbers = sorted({int(match[2]) for match in matches if match[1] == self.path.stem})
        return {n: self.shard(n) for n in numbers if formats.files_in_the_way(self.shard(n))}

    def _described_files(self, target: Path, number: int | None) -> list[Path]:
        """The files of `target` that its own recipe shows to be ours.

        Version 0.3.0 kept no manifest, so for its shards it is enough that they record the right number.
        """
        recipe, files = formats.described_files(target)
        if number is None:
            return files
        is_shard = recipe and recipe.shard == number and (self._overwrite or not recipe.tokenizer_digest)
        return files if is_shard else []

    def _adopt_unlisted_shards(self) -> None:
        listed = set(self._manifest.files)
        for number, shard in self._existing_shards().items():
            if not listed.issuperset(formats.files_in_the_way(shard)):
                self._manifest.claim({file: file for file in self._described_files(shard, number)})

    def _refuse_foreign_files(self, target: Path, number: int | None) -> None:
        unlisted = [file for file in formats.files_in_the_way(target) if not self._manifest.owns(file)]
        if unlisted and (foreign := set(unlisted).difference(self._described_files(target, number))):
            self._refuse(min(foreign))

    def _refuse_emptying(self, staged: dict[Path, Path], totals: WrittenTotals) -> None:
        """A pipe from a command that failed is an input with no documents."""
        if totals.rows or totals.tokens or self._overwrite:
            return
        for file, content in reversed(staged.items()):
            if file.exists() and not filecmp.cmp(file, content, shallow=False):
                raise ValueError(f"The input has no documents, so {file} was kept. --overwrite empties it.")

    def _refuse(self, file: Path) -> None:
        if not self._overwrite:
            raise ValueError(
                f"{file} exists and is not a token file as encode wrote it for {self.path.name}. Choose "
                "another --output, or pass --overwrite to replace it."
            )

    def _remove_abandoned(self, scratch_folders: list[Path], n_shards: int) -> None:
        """A killed run leaves the hidden folder that it was writing in. Other outputs' folders stay."""
        files = self._files_of_shards(n_shards) if self.shard_size else formats.files_to_write(self.path)
        ours = {file.name for file in (*files, self._bookmark_path, self._manifest.path)}
        for folder in scratch_folders:
            with suppress(OSError):
                if all(file.name in ours for file in folder.iterdir()):
                    shutil.rmtree(folder)


def refuse_unfinished(paths: Iterable[Path]) -> None:
    """Raise ValueError if an interrupted run may have left these incomplete, or mixed with older files."""
    manifests, bookmarks = set(), set()
    for path in paths:
        if path.suffix == _BOOKMARK_SUFFIX:
            bookmarks.add(path)
        elif formats.format_to_write(path):
            manifests.add(_manifest_path(path, is_sharded=False))
            if match := _SHARD_STEM.fullmatch(path.stem):
                output = path.with_name(match[1] + path.suffix)
                manifests.add(_manifest_path(output, is_sharded=True))
                bookmarks.add(_bookmark_path(formats.ids_file(output)))
    signs = [*filter(Path.exists, bookmarks), *(path for path in manifests if Manifest(path).was_interrupted)]
    if signs:
        raise ValueError(
            f"{signs[0]} shows that encode has not finished this output. Run it again to resume."
        )


def _manifest_path(output: Path, *, is_sharded: bool) -> Path:
    """It is hidden, so that programs which read a folder of shards pass over it."""
    name = formats.ids_file(output).name  # `-o a.bin` and `-o a.idx` write the same files
    return output.with_name(f".{name}.shards" if is_sharded else f".{name}.replacing")


def _bookmark_path(output: Path) -> Path:
    return output.with_name(output.name + _BOOKMARK_SUFFIX)


@contextmanager
def _staged(path: Path) -> Iterator[dict[Path, Path]]:
    """Yield a scratch path for each file of `path`."""
    with ExitStack() as cleanup:
        targets = {file: link_target(file) for file in formats.files_to_write(path)}
        parents = {target.parent for target in targets.values()}
        scratch = {parent: cleanup.enter_context(scratch_folder(parent)) for parent in parents}
        yield {file: scratch[target.parent] / target.name for file, target in targets.items()}


def _move(staged: dict[Path, Path], path: Path) -> None:
    for stale_index in set(formats.files_in_the_way(path)).difference(staged):
        stale_index.unlink()
    for file, content in staged.items():
        move_into_place(content, link_target(file))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _counted(batches: Iterable[TokenRows], totals: WrittenTotals) -> Iterator[TokenRows]:
    for rows in batches:
        totals.rows += rows.n_rows
        totals.tokens += len(rows.ids)
        yield rows
