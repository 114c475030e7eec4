"""Writing chunks to a folder as numbered files, without touching any other file there."""

import re
import shutil
from collections.abc import Container, Sequence
from pathlib import Path

from hf_tiktoken._support.files import scratch_folder
from hf_tiktoken._support.manifest import Manifest

_FEWEST_DIGITS = 4
_MANIFEST_NAME = ".hf-tiktoken-chunks"


class ChunkFolder:
    """The folder for the chunks of one input. Its manifest lists the chunks that earlier runs wrote.

    Call `check`, then `plan`, and pass it to `write_chunks`. Chunks with another suffix are left alone.
    """

    def __init__(self, path: Path, suffix: str) -> None:
        self.path, self._suffix = path, suffix
        self.manifest = Manifest(path / _MANIFEST_NAME)
        name = re.compile(rf"chunk-[0-9]{{{_FEWEST_DIGITS},}}{re.escape(suffix)}")
        present = {file for file in path.iterdir() if name.fullmatch(file.name)} if path.exists() else set()
        listed = self.manifest.files
        self.other_chunks = [file for file in listed if not name.fullmatch(file.name)]
        self.earlier = sorted(present.intersection(listed))
        self.lookalikes = sorted(present.difference(listed))
        self.texts: dict[Path, str] = {}

    def check(self, inputs: Container[Path], *, overwrite: bool) -> None:
        """Raise ValueError unless the earlier chunks may be replaced. `inputs` are resolved paths."""
        if self.earlier and not overwrite:
            raise ValueError(
                f"{self.path} already holds chunks, such as {self.earlier[0].name}. "
                "Choose another folder, or replace them all with --overwrite."
            )
        resolved = self.path.resolve()
        for file in self.earlier:
            if resolved / file.name in inputs:
                raise ValueError(
                    f"{file} is one of the chunks that --overwrite would delete. Choose another --out."
                )
            if file.is_symlink() or not self.manifest.owns(file):
                raise ValueError(
                    f"{file} has been changed since split wrote it, so nothing was replaced. Move it, or "
                    "choose another folder."
                )

    def plan(self, texts: Sequence[str]) -> None:
        """Name the texts `chunk-0001<suffix>` and so on, with enough digits to sort in order.

        Raises ValueError if a user's file has one of the names, or would pass for the next chunk.
        """
        paths = self._paths(len(texts))
        self.texts = dict(zip(paths[:-1], texts, strict=True))
        taken = {*paths, self._paths(len(self.earlier))[-1]}
        if in_the_way := taken.intersection(self.lookalikes):
            raise ValueError(
                f"{min(in_the_way)} is in the way, and split has no record of writing it, so nothing was "
                "replaced. Move it, or choose another folder."
            )

    def _paths(self, n_chunks: int) -> list[Path]:
        """The paths of so many chunks, and of the one that would follow."""
        digits = max(_FEWEST_DIGITS, len(str(n_chunks)))
        return [self.path / f"chunk-{number:0{digits}}{self._suffix}" for number in range(1, n_chunks + 2)]


def other_chunk_folders(root: Path, folders: Sequence[ChunkFolder]) -> list[Path]:
    """Those below `root` that split wrote for other inputs, such as a file that has since been deleted."""
    found = {manifest.parent for manifest in root.rglob(_MANIFEST_NAME)}
    return sorted(found.difference(folder.path for folder in folders))


def write_chunks(root: Path, folders: Sequence[ChunkFolder]) -> None:
    """Write the planned texts in UTF-8 in place of the earlier chunks. `root` holds all the folders.

    After an error or Ctrl-C, the folders hold the earlier chunks and none of the new. After a kill they may
    hold some of each, all of them listed, so that the next run can replace them.
    """
    folders = [folder for folder in folders if folder.texts or folder.earlier]
    root.mkdir(parents=True, exist_ok=True)
    with scratch_folder(root) as scratch:
        texts = {path: text for folder in folders for path, text in folder.texts.items()}
        earlier = [path for folder in folders for path in folder.earlier]
        staged = {path: scratch / f"new-{number}" for number, path in enumerate(texts)}
        set_aside = {path: scratch / f"old-{number}" for number, path in enumerate(earlier)}
        for path, text in texts.items():
            staged[path].write_bytes(text.encode())
            if path in set_aside:
                shutil.copymode(path, staged[path])
        try:
            for folder in folders:
                folder.path.mkdir(parents=True, exist_ok=True)
                folder.manifest.claim({path: staged[path] for path in folder.texts})
            for path, hidden in set_aside.items():
                path.rename(hidden)
            for path, content in staged.items():
                content.replace(path)
        except BaseException:
            for path, content in staged.items():
                if not content.exists():
                    path.unlink()
            for path, hidden in set_aside.items():
                if hidden.exists():
                    hidden.replace(path)
            for folder in filter(lambda folder: folder.path.is_dir(), folders):
                folder.manifest.restore()
            raise
    for folder in folders:
        folder.manifest.finish([*folder.other_chunks, *folder.texts])
