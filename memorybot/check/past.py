"""The repository at the commits that wrote its instructions, held as what differs from the checked tree."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property

from memorybot.git import Repository
from memorybot.knowledge.history import Change, History
from memorybot.knowledge.listing import Listing
from memorybot.knowledge.tree import Tree

_BLOBS_AT_ONCE = 1000


def read_blobs(repository: Repository, shas: Iterable[str], lacking: set[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each with its id, without holding all in memory. `lacking` gains those that the clone cannot give."""
    wanted = list(shas)
    for start in range(0, len(wanted), _BLOBS_AT_ONCE):
        some = wanted[start : start + _BLOBS_AT_ONCE]
        found = repository.blobs(some)
        lacking.update(set(some) - found.keys())
        yield from found.items()


class Past:
    """Each commit is compared with the one after it, so the cost follows what changed, however many there are.

    `versions` has, for each file that may differ, its blob from each numbered commit backwards, or None if
    there was no such file. `lacking` has the blobs that this clone could not give.
    """

    def __init__(self, tree: Tree, history: History, commits: Sequence[str]) -> None:
        self.tree = tree
        self.history = history
        self.lacking: set[str] = set()
        self._blobs: dict[str, bytes] = {}
        chain = list(dict.fromkeys([history.tip or "", *commits]))
        self._numbers = {commit: number for number, commit in enumerate(chain)}
        self.versions: dict[str, list[tuple[int, str | None]]] = {}
        for commit, path, old, _ in (*history.diff(None), *history.steps(chain)):
            self.versions.setdefault(path, []).append((self._numbers[commit] + 1 if commit else 0, old))
        self.at = cache(lambda commit: Snapshot(self, commit, self._numbers[commit]))

    @cached_property
    def gone(self) -> Listing:
        """The files that any of the commits had and the tree lacks, with their folders, which it may still have."""
        return Listing(path for path in self.versions if path not in self.tree.entries)

    def contents(self, is_wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
        """Yield the path and the content of each old version of some files."""
        wanted = {
            (path, sha) for path in filter(is_wanted, self.versions) for _, sha in self.versions[path] if sha
        }
        self.keep(sha for _, sha in wanted)
        return ((path, self.blob(sha)) for path, sha in wanted)

    def keep(self, shas: Iterable[str | None]) -> None:
        """Read many in one go, for `blob` to give."""
        if wanted := {sha for sha in shas if sha and sha not in self._blobs} - self.lacking:
            self._blobs.update(read_blobs(self.tree.repository, wanted, self.lacking))

    def blob(self, sha: str | None) -> bytes:
        self.keep([sha])
        return self._blobs.get(sha or "", b"")


class Snapshot:
    def __init__(self, past: Past, commit: str, number: int) -> None:
        self.commit = commit
        self._past = past
        self._tree = past.tree
        self._number = number
        self.changes_to = cache(self._changes_to)

    @cached_property
    def _differences(self) -> dict[str, str | None]:
        return {
            path: versions[bisect(versions, self._number, key=lambda version: version[0]) - 1][1]
            for path, versions in self._past.versions.items()
            if versions[0][0] <= self._number
        }

    @cached_property
    def changed(self) -> dict[str, str]:
        """The blob of each file that it had, and that may have changed or gone since."""
        return {path: sha for path, sha in self._differences.items() if sha}

    @cached_property
    def added(self) -> set[str]:
        return self._differences.keys() - self.changed.keys()

    @cached_property
    def gone(self) -> Listing:
        """As `Past.gone`, for this commit alone."""
        return Listing(self.changed.keys() - self._tree.entries.keys())

    @cached_property
    def paths(self) -> set[str]:
        return self._tree.entries.keys() - self.added | self.changed.keys()

    def read(self, path: str) -> bytes:
        """Empty if there was no such file."""
        if path in self._differences:
            return self._past.blob(self._differences[path])
        return self._tree.content(path)

    def _changes_to(self, *paths: str) -> list[Change]:
        """Return what has happened since to these files or folders, latest first."""
        history, inside = self._past.history, tuple(f"{path}/" for path in paths)
        pending = (change for change in history.diff(None) if f"{change.path}/".startswith(inside))
        return [*pending, *history.log(f"^{self.commit}", paths=paths)]

    def versions(self, change: Change) -> tuple[bytes, bytes]:
        """Return the file's content before and after."""
        after = self._past.blob(change.new) if change.commit else self._tree.content(change.path)
        return self._past.blob(change.old), after

    def loss(self, paths: Collection[str], holds: Callable[[str, bytes], bool]) -> Change | None:
        """Return the latest change after which one of these files no longer held something."""
        changes = self.changes_to(*sorted(paths))
        self._past.keep(change.old for change in changes)
        self._past.keep(change.new for change in changes if change.commit)
        for change in changes:
            before, after = self.versions(change)
            if before and holds(change.path, before) and not (after and holds(change.path, after)):
                return change
        return None
