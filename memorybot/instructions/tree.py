"""The files of one commit, as an agent that follows symlinks sees them."""

import os
import posixpath
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property

from memorybot.git import GitError, Repository, TreeEntry, UnreadableObjectError
from memorybot.instructions.paths import is_safe_path
from memorybot.text import printable

# The id of a file that git has not stored.
UNSTORED = "0" * 40


def entries(repository: Repository) -> dict[str, TreeEntry]:
    """What a sparse checkout leaves out is there all the same."""
    found: dict[str, TreeEntry] = {}
    deleted = set()
    listing = ("ls-files", "-z", "-t", "--stage", "--cached", "--deleted", "--others", "--exclude-standard")
    for row in repository.run(*listing).split("\0")[:-1]:
        tag, rest = row[0], row[2:]
        if tag == "?":
            # A repository of its own is listed as a folder.
            is_link = (repository.root / rest).is_symlink()
            mode = "160000" if rest.endswith("/") else "120000" if is_link else "100644"
            found[rest.rstrip("/")] = TreeEntry(mode, UNSTORED)
            continue
        facts, _, path = rest.partition("\t")
        found[path] = TreeEntry(*facts.split()[:2])
        if tag == "R":
            deleted.add(path)
    # Nobody deleted a file whose content this clone lacks: it was never checked out.
    absent = _absent(repository, {found[path].sha for path in deleted if found[path].is_file})
    for path in deleted:
        if found[path].sha not in absent:
            del found[path]
    return found


def _absent(repository: Repository, blobs: set[str]) -> set[str]:
    try:
        return blobs - repository.sizes(blobs).keys()
    except GitError:  # Some versions of git stop at the first that they may not fetch.
        return blobs - repository.local_sizes().keys()


def read(repository: Repository, path: str) -> bytes | None:
    """Of a symlink, where it points, as git stores it."""
    file = repository.root / path
    if file.is_symlink():
        return os.fsencode(file.readlink())
    return file.read_bytes() if file.is_file() else None


_MAX_HOPS = 5


def is_within(path: str, folder: str) -> bool:
    """The root folder is ""."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def folders_above(path: str) -> list[str]:
    """Nearest first, without the root."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts) - 1, 0, -1)]


class Tree:
    """With no `commit` it is the work tree: what `git add --all` would stage."""

    def __init__(self, repository: Repository, commit: str | None) -> None:
        self.repository = repository
        self.commit = commit
        self.entries = repository.entries(commit) if commit else entries(repository)
        self._tree = {path: entry for path, entry in self.entries.items() if not entry.is_submodule}
        self.paths: tuple[str, ...] = tuple(sorted(self._tree))

    def read(self, path: str) -> bytes | None:
        if path not in self._tree:
            return None
        on_disk = None if self.commit else read(self.repository, path)
        try:
            return self.repository.blob(self._tree[path].sha) if on_disk is None else on_disk
        except UnreadableObjectError as error:
            raise UnreadableObjectError(printable(path)) from error

    def content(self, path: str) -> bytes:
        """Empty if there is no such file."""
        return self.read(path) or b""

    def inside(self, folder: str) -> tuple[str, ...]:
        """The paths below a folder, at any depth."""
        # "0" follows "/" in the order of characters.
        return self.paths[bisect_left(self.paths, f"{folder}/") : bisect_left(self.paths, f"{folder}0")]

    def followed(self, path: str, hops: int = _MAX_HOPS) -> str | None:
        """Where symlinks take a path, which need not exist. None if that is outside the repository."""
        parts = posixpath.normpath(path).split("/")
        for depth in range(1, len(parts) + 1):
            prefix = "/".join(parts[:depth])
            if prefix in self._tree and self._tree[prefix].is_symlink:
                link = self.content(prefix).decode(errors="replace")
                onward = posixpath.join(posixpath.dirname(prefix), link, *parts[depth:])
                return self.followed(onward, hops - 1) if hops else None
        return None if parts[0] in ("", ".", "..") else "/".join(parts)

    def real(self, path: str) -> str | None:
        """Follows symlinks, in folders too. None if the path ends outside the committed files."""
        end = self.followed(path)
        return end if end in self._tree else None

    def walk(self, folder: str, hops: int = 2) -> Iterator[tuple[str, str]]:
        """Each file that shows below a folder: its path there, and its real one."""
        start = self.followed(folder) or ""
        for path in self.inside(start):
            shown = folder + path.removeprefix(start)
            if real := self.real(path):
                yield shown, real
            elif hops:
                yield from self.walk(shown, hops - 1)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {each.lower(): each for path in self.entries for each in (path, *folders_above(path))}

    def vacancy(self, path: str) -> str | None:
        """Where a new file of this name would really be, or None if one may not be made there."""
        real = self.followed(path)
        if real is None or real.lower() in self._spellings or not is_safe_path(real):
            return None
        for folder in folders_above(real):
            # On macOS and Windows a second spelling would be the same folder.
            is_respelled = self._spellings.get(folder.lower(), folder) != folder
            if is_respelled or folder in self.entries:
                return None
        # A merge would overwrite someone's own file, or write through their own symlink.
        file = self.repository.root / real
        return None if file.exists() or file.resolve() != file or self.repository.is_ignored(real) else real
