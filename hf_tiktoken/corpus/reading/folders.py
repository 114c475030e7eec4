"""The files of a folder, without those that are hidden, ignored by Git or excluded by the user."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath


class IgnorePatterns:
    """Lines in the syntax of .gitignore, for the paths that start with `prefix`."""

    def __init__(self, lines: Iterable[str], prefix: str = "") -> None:
        from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

        self._prefix = prefix
        self._last_first = []
        for line in reversed(list(lines)):
            with suppress(ValueError):  # Git passes over a malformed line too
                pattern = GitIgnoreBasicPattern(line)
                if pattern.regex and pattern.include is not None:
                    self._last_first.append((pattern.regex.search, pattern.include, _depth_of(line)))

    def verdict(self, path: str) -> bool | None:
        """True to leave a path out, False to keep it, None if no line is about it. A folder ends in "/"."""
        # pathspec also matches all that is inside a matching folder, so "!*/" would bring back every
        # file. Git tries each line on the entry alone, and the checks of depth do the same.
        path = path.removeprefix(self._prefix)
        name, depth = path[path.rfind("/", 0, -1) + 1 :], path.count("/", 0, -1) + 1
        for search, leave_out, wanted_depth in self._last_first:
            if search(name) if wanted_depth == 0 else (wanted_depth in (depth, None) and search(path)):
                return leave_out
        return None


def _depth_of(line: str) -> int | None:
    """How many parts a path that the line matches has: 0 if it matches names, None if any number."""
    line = line.removeprefix("!").rstrip().removesuffix("/")
    if "/" not in line:
        return 0
    return None if "**" in line else line.removeprefix("/").count("/") + 1


def is_excluded(file: Path, exclude: IgnorePatterns | None) -> bool:
    """Whether --exclude matches a file's path as it is printed, or one of the folders in that path."""
    paths = [file.as_posix(), *map(_as_prefix, file.parents[:-1])]
    return exclude is not None and any(map(exclude.verdict, paths))


def files_under(folder: Path, exclude: IgnorePatterns | None, use_gitignore: bool) -> Iterator[Path]:
    """A folder's files at any depth, in order of name. Outside a repository, links to folders are among them.

    `exclude` is tried on each path as it is printed, and on its part below `folder`.
    """
    top = _as_prefix(folder.resolve())

    def walk(shown: Path, prefix: str, ignores: Sequence[IgnorePatterns]) -> Iterator[Path]:
        if use_gitignore:
            ignores = [*ignores, *_read(shown / ".gitignore", prefix)]
        with os.scandir(shown) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            # A link to a folder could lead in a circle, and a pipe or socket would never end. Such a
            # link or a broken one may be missing data, to be reported; in a repository it is only a link.
            is_folder = entry.is_dir(follow_symlinks=False)
            is_file = entry.is_file() or (not use_gitignore and (entry.is_dir() or not os.path.exists(entry)))
            if entry.name.startswith(".") or not (is_folder or is_file):
                continue
            path, ending = shown / entry.name, "/" * is_folder
            whole = prefix + entry.name + ending
            if _is_ignored(whole, ignores) or (
                exclude
                and (exclude.verdict(whole.removeprefix(top)) or exclude.verdict(path.as_posix() + ending))
            ):
                continue
            yield from walk(path, whole, ignores) if is_folder else [path]

    above = _ignores_above(folder.resolve()) if use_gitignore else []
    # A folder that the user names is wanted, even if Git ignores it.
    return walk(folder, top, [] if _is_ignored(top, above) else above)


def _is_ignored(path: str, ignores: Sequence[IgnorePatterns]) -> bool:
    verdicts = (patterns.verdict(path) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _ignores_above(folder: Path) -> list[IgnorePatterns]:
    """The rules that a folder inherits from the repository that it is in, outermost first."""
    root = next((path for path in (folder, *folder.parents) if os.path.exists(path / ".git")), None)
    if root is None:
        return []
    ignores = _read(root / ".git/info/exclude", _as_prefix(root))
    for parent in reversed(folder.parents):
        if parent.is_relative_to(root):
            ignores += _read(parent / ".gitignore", _as_prefix(parent))
    return ignores


def _read(file: Path, prefix: str) -> list[IgnorePatterns]:
    if not file.is_file():
        return []
    return [IgnorePatterns(file.read_text("utf-8-sig", "surrogateescape").split("\n"), prefix)]


def _as_prefix(folder: PurePath) -> str:
    return folder.as_posix().removesuffix("/") + "/"
