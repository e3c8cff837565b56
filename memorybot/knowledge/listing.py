"""A set of files, and their folders, that can be searched by how a path ends."""

import re
from collections.abc import Iterable
from functools import cache

from memorybot.knowledge.references import FILE_NAME


class Listing:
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
        """In any folder and letter case, and with any extension."""
        return self._by_stem.get(stem(path), [])

    def spelling_of(self, path: str) -> str | None:
        return next((each for each in self.namesakes(path) if each.lower() == path.lower()), None)

    def _find_ending(self, name: str) -> list[str]:
        return [path for path in self.namesakes(name) if f"/{path}".endswith(f"/{name}")]

    def meant_by(self, name: str) -> list[str]:
        """At any depth. Imports leave the extension out, or write `.js` for `.ts`."""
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
    name = path.rpartition("/")[2].lower()
    return name[:1] + name[1:].partition(".")[0]
