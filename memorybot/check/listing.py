"""Looks paths up by name: among those that git lists, and those that a checkout may have besides."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache, cached_property

from pathspec import GitIgnoreSpec

from memorybot.check.path_syntax import FILE_NAME
from memorybot.instructions.paths import glob_matcher
from memorybot.instructions.tree import FileTree, folders_above
from memorybot.text import decoded

_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|out|target|coverage|tmp|\.?venv|\.git|\.env[^/]*)(?:/|$)|\.local\b"
)


class Listing:
    """Some files and their folders, to be looked up by name. `ending_in` gives those with a path's last parts."""

    def __init__(self, files: Iterable[str]) -> None:
        self._paths: set[str] = set()
        self.folders: set[str] = set()
        self._by_stem: dict[str, list[str]] = {}
        # Each word around a path is looked up, and most come again.
        self.ending_in = cache(self._find_ending)
        for file in files:
            path = file
            while path and path not in self._paths:
                self._paths.add(path)
                self._by_stem.setdefault(stem(path), []).append(path)
                path = path.rpartition("/")[0]
                self.folders.add(path)

    def __contains__(self, path: str) -> bool:
        return path in self._paths

    def namesakes(self, path: str) -> list[str]:
        """Return the paths with the same name, in any folder and letter case, and with any extension."""
        return self._by_stem.get(stem(path), [])

    def spelling_of(self, path: str) -> str | None:
        """Return the path in the letter case that the listing has, or None."""
        return next((other for other in self.namesakes(path) if other.lower() == path.lower()), None)

    def _find_ending(self, name: str) -> list[str]:
        return [path for path in self.namesakes(name) if f"/{path}".endswith(f"/{name}")]

    def meant_by(self, name: str) -> list[str]:
        """Return the paths that a name may mean, at any depth. Imports omit the extension, or write `.js` for `.ts`."""
        if not self.namesakes(name):
            return []
        module = re.sub(r"\.[cm]?jsx?$", "", name)
        if module == name and FILE_NAME.search(name):
            return self.ending_in(name)
        start = f"{module.rpartition('/')[2]}."
        folder = f"/{name}".rpartition("/")[0]
        return [
            path
            for path in self.namesakes(name)
            for above, _, own in [f"/{path}".rpartition("/")]
            if above.endswith(folder) and f"{own}.".startswith(start)
        ]


def stem(path: str) -> str:
    """Return the file's name in lower case, without any extension."""
    name = path.rpartition("/")[2].lower()
    return name[:1] + name[1:].partition(".")[0]


class UnlistedPaths:
    """Tells what a checkout may have that git does not list: ignored, generated, or behind a link."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._spec = cache(self._read_spec)

    def is_ignored(self, path: str) -> bool:
        """Return whether a committed .gitignore matches this path from the root."""
        folders = ("", *folders_above(path))
        return any(self._ignores(folder, path.removeprefix(f"{folder}/")) for folder in folders)

    def may_hide(self, name: str) -> bool:
        """Return whether a path that may start in any folder could be there without being listed."""
        is_behind_link = not self._links.isdisjoint(name.split("/")[:-1])
        if _GENERATED.search(name) or is_behind_link or self.is_ignored(name):
            return True
        folders = (posixpath.dirname(path) for path in self._tree.paths if path.endswith("/.gitignore"))
        parts = [part for part in re.split(r"[/.]", name) if part]
        return any(
            self._ignores(folder, name) and not self._ignores(folder, "any-name-at-all")
            for folder in folders
            # Compiling every pattern of a large repository would take longer than all else.
            if any(part.encode() in self._tree.content(f"{folder}/.gitignore") for part in parts)
        )

    @cached_property
    def _links(self) -> set[str]:
        return {posixpath.basename(path) for path, entry in self._tree.entries.items() if not entry.is_file}

    def _ignores(self, folder: str, name: str) -> bool:
        spec = self._spec(folder)
        return spec.match_file(name) or spec.match_file(f"{name}/")

    def _read_spec(self, folder: str) -> GitIgnoreSpec:
        lines = decoded(self._tree.content(posixpath.join(folder, ".gitignore")), "replace").splitlines()
        return glob_matcher(lines)
