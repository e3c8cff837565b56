"""What the commits behind a tree have deleted, as far as this clone knows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from memorybot.git import OFFLINE
from memorybot.knowledge.tree import Tree

RAW = ("--raw", "-z", "--no-renames", "--no-abbrev", "--no-ext-diff")


class Change(NamedTuple):
    """`old` and `new` are blobs, and None where there is no stored file. An uncommitted one has no `commit`."""

    commit: str | None
    path: str
    old: str | None
    new: str | None


def raw_changes(listing: str, is_wanted: Callable[[str], bool] = bool) -> Iterator[Change]:
    """Reads a diff with the options `RAW`, or a log with those and `--format=%H`."""
    fields, commit = iter(listing.split("\0")), None
    for field in fields:
        if not field.lstrip().startswith(":"):
            commit = field.strip()
        elif is_wanted(path := next(fields)):
            _, _, old, new, _ = field.split()
            yield Change(commit, path, old if old.strip("0") else None, new if new.strip("0") else None)


@dataclass(frozen=True)
class Deletion:
    """`commit` is None until the deletion is committed. `blob` is what the file last held."""

    commit: str | None
    blob: str


class History:
    """`tip` is None before the first commit."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.tip = tree.commit or tree.repository.resolve("HEAD")

    def changes(self, *options: str, paths: tuple[str, ...] = ()) -> list[Change]:
        """Latest first. The options are those of `git log`."""
        if self.tip is None:
            return []
        plain = ("--format=%H", "--no-show-signature", *RAW)
        repository, output = self._tree.repository, ""
        with repository.suppress_if_incomplete():
            output = repository.run("log", *plain, *options, self.tip, "--", *paths, env=OFFLINE)
        return list(raw_changes(output))

    @cached_property
    def deleted(self) -> dict[str, Deletion]:
        """The last deletion of each path that the tree lacks, latest first. A rename deletes too."""
        tree = self._tree
        # In a shallow clone of a pull request, its merge commit is all that shows what it changed.
        merges = ("--diff-merges=first-parent",) if tree.repository.is_shallow() else ()
        at_tip = tree.repository.entries(self.tip) if self.tip and not tree.commit else {}
        found = {path: Deletion(None, at_tip[path].sha) for path in at_tip if path not in tree.entries}
        for change in self.changes("--diff-filter=D", *merges):
            if change.old and change.path not in found:
                found[change.path] = Deletion(change.commit, change.old)
        return {path: each for path, each in found.items() if path not in tree.entries}

    def last_deletion(self, path: str) -> str | None:
        """The commit that took away a file, or the last file of a folder."""
        inside = (each for file, each in self.deleted.items() if file.startswith(f"{path}/"))
        return (self.deleted.get(path) or next(inside)).commit
