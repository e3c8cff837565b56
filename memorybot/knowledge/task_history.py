"""Finds the change that took a task out of its manifests."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from memorybot.git import OFFLINE
from memorybot.knowledge.history import History
from memorybot.knowledge.manifests import Defined, defines
from memorybot.knowledge.tree import is_within
from memorybot.knowledge.workspaces import Place, Workspaces

_MAX_TRIES = 20
_KEYED = (".json", ".toml", ".yml", ".yaml")
_KEY = re.compile(rb"(?<![\w-])([\w-]++)[\"']?+ *+[:=\]]")
_WORD = re.compile(rb"[\w-]+")


@dataclass
class _Change:
    """`versions` holds each file before and after, with None where there was none."""

    commit: str | None
    versions: dict[str, tuple[bytes | None, bytes | None]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Removal:
    """`commit` is None until it is committed. `parent` is the revision that still had the task."""

    name: str
    place: Place
    file: str
    commit: str | None
    parent: str
    before: Defined
    after: Defined


class TaskHistory:
    """Of some places, which git is asked about all at once, for the last `commits` that changed them."""

    def __init__(
        self, workspaces: Workspaces, history: History, places: Collection[Place], commits: int
    ) -> None:
        self._workspaces = workspaces
        self._repository = workspaces.tree.repository
        self._history = history
        self._last = cache(self._find_last)
        self._touching = cache(self._list_touching)
        paths = sorted({path for place in places for path in workspaces.sources(place)})
        self._changes = self._read(paths, commits) if paths and history.tip else []

    def _read(self, paths: list[str], commits: int) -> list[_Change]:
        """Latest first, starting with the work tree."""
        literal = tuple(f":(literal){path}" for path in paths)
        rows = self._history.changes(f"-{commits}", paths=literal)
        at_tip = {} if self._workspaces.tree.commit else self._at_tip(literal)
        blobs = self._blobs({*at_tip.values(), *(sha for row in rows for sha in (row.old, row.new) if sha)})
        changes: dict[str | None, _Change] = {None: _Change(None)}
        tree = self._workspaces.tree
        on_disk = () if tree.commit else (file for path in paths for file in (path, *tree.inside(path)))
        for path in {*at_tip, *on_disk}:
            if (versions := (blobs.get(at_tip.get(path)), tree.read(path)))[0] != versions[1]:
                changes[None].versions[path] = versions
        for commit, path, old, new in rows:
            # A partial clone lacks old versions, which must not pass for deletions.
            if all(sha in blobs for sha in (old, new) if sha):
                changes.setdefault(commit, _Change(commit)).versions[path] = blobs.get(old), blobs.get(new)
        return list(changes.values())

    def _at_tip(self, paths: tuple[str, ...]) -> dict[str, str]:
        listing = self._repository.run("ls-tree", "-r", "-z", str(self._history.tip), "--", *paths)
        rows = (row.partition("\t") for row in listing.split("\0")[:-1])
        return {path: facts.split()[2] for facts, _, path in rows if facts.split()[1] == "blob"}

    def _blobs(self, ids: set[str]) -> dict[str | None, bytes]:
        """Those that this clone has. `cat-file` alone would fetch the others, or give up on all."""
        present = ("rev-list", "--objects", "--no-walk", "--no-object-names", "--missing=allow-any")
        with self._repository.suppress_if_incomplete():
            wanted = "".join(f"{sha}\n" for sha in ids).encode()
            held = self._repository.run(*present, "--ignore-missing", "--stdin", stdin=wanted, env=OFFLINE)
            return dict(self._repository.blobs(held.split()).items())
        return {}

    def _list_touching(self, place: Place) -> dict[bytes, list[tuple[_Change, str]]]:
        """By the words that they took out, so that few versions need parsing."""
        sources = self._workspaces.sources(place)
        is_source = cache(lambda path: any(is_within(path, source) for source in sources))
        found: dict[bytes, list[tuple[_Change, str]]] = {}
        for change in self._changes:
            for path in filter(is_source, change.versions):
                for word in _dropped_words(path, *change.versions[path]):
                    found.setdefault(word, []).append((change, path))
        return found

    def removal(self, name: str, places: Collection[Place]) -> Removal | None:
        """The latest in any of these places."""
        found = {each.commit: each for place in reversed(list(places)) if (each := self._last(name, place))}
        return next((found[change.commit] for change in self._changes if change.commit in found), None)

    def _find_last(self, name: str, place: Place) -> Removal | None:
        if not (words := _WORD.findall(name.encode())):  # Changes are listed by their ASCII words.
            return None
        likely = (
            (change, path)
            for change, path in self._touching(place).get(words[-1], ())
            if _could_define(words, path, change.versions[path][0], place)
        )
        for change, path in islice(likely, _MAX_TRIES):
            before = self._tasks(place, {path: each[0] for path, each in change.versions.items()})
            if name in before:
                after = self._tasks(place, {path: each[1] for path, each in change.versions.items()})
                if not defines(after, name):
                    parent = f"{change.commit}^" if change.commit else str(self._history.tip)
                    return Removal(name, place, path, change.commit, parent, before, after)
        return None

    def _tasks(self, place: Place, files: dict[str, bytes | None]) -> Defined:
        """With these versions laid over the tree."""
        paths = self._workspaces.tree.entries.keys() | files.keys()
        paths -= {path for path, content in files.items() if content is None}
        return place.tasks(
            paths, lambda path: files[path] or b"" if path in files else self._workspaces.read(path)
        )

    def is_new(self, name: str, place: Place, removal: Removal) -> bool:
        """Whether a place that has the task now lacked it before the removal."""
        tree, words = self._workspaces.tree, _WORD.findall(name.encode())
        files = (file for path in self._workspaces.sources(place) for file in (path, *tree.inside(path)))
        named = [
            path
            for path in files
            if path in tree.entries and _could_define(words, path, tree.read(path), place)
        ]
        with self._repository.suppress_if_incomplete():
            old = {path: self._repository.read(removal.parent, path, OFFLINE) for path in named}
            return name not in self._tasks(place, old)
        return False  # A version that this clone lacks may have had it.


def _could_define(words: list[bytes], path: str, content: bytes | None, place: Place) -> bool:
    """A file that is a task has its name in its path, and an included file may lack the namespace."""
    if place.runner == "mise" and not path.endswith(".toml"):
        return words[-1] in os.fsencode(path)
    return b":".join(words[-1:] if place.runner in ("task", "hatch") else words) in (content or b"").replace(
        b"/", b":"
    )


def _dropped_words(path: str, old: bytes | None, new: bytes | None) -> set[bytes]:
    lines = b"\n".join(set((old or b"").split(b"\n")).difference((new or b"").split(b"\n")))
    words = set((_KEY if path.endswith(_KEYED) else _WORD).findall(lines))
    return words if new is not None else words | set(_WORD.findall(os.fsencode(path)))
