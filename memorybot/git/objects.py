"""Reads and writes blobs, trees and commits, with no index or work tree."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from memorybot.git.process import LITERAL, OFFLINE, UNREADABLE_REMEDY, GitError, Process

if TYPE_CHECKING:
    import git

BOT_NAME = "memorybot"
BOT_EMAIL = "memorybot@memorybot.invalid"

_HEADER = re.compile(rb"([0-9a-f]{40,64}) \w+ (\d+)\n")


@dataclass(frozen=True)
class TreeEntry:
    mode: str
    sha: str

    @property
    def is_symlink(self) -> bool:
        return self.mode == "120000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"

    @property
    def is_folder(self) -> bool:
        return self.mode.endswith("40000")

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class UnreadableObjectError(GitError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"git cannot read {name}: it is missing from this clone, or damaged.", UNREADABLE_REMEDY
        )


class Objects(Process):
    def entries(self, commit: str, env: dict[str, str] | None = None) -> dict[str, TreeEntry]:
        """Files, symlinks and submodules."""
        entries = {}
        for row in os.fsdecode(self._recall(commit, "ls-tree", "-r", "-z", commit, env=env)).split("\0")[:-1]:
            facts, _, path = row.partition("\t")
            mode, _, sha = facts.split()
            entries[path] = TreeEntry(mode, sha)
        return entries

    def files(self, commit: str, env: dict[str, str] | None = None) -> dict[str, TreeEntry]:
        return {path: entry for path, entry in self.entries(commit, env).items() if not entry.is_submodule}

    def has_path(self, commit: str, path: str) -> bool:
        """A file or a folder. The root folder is the empty path."""
        listing = ("ls-tree", "-z", commit, "--", path)
        return not path or (_is_tree_path(path) and bool(self._recall(commit, *listing, env=LITERAL)))

    def changes(self, old: str, new: str) -> dict[str, TreeEntry | None]:
        """What differs in `new`, with None for what it has deleted."""
        fields = self.run("diff-tree", "-r", "-z", "--no-renames", old, new, "--").split("\0")
        rows = zip(map(str.split, fields[0::2]), fields[1::2], strict=False)
        return {path: None if kind == "D" else TreeEntry(mode, sha) for (_, mode, _, sha, kind), path in rows}

    @cached_property
    def _reader(self) -> "git.Git":
        """Keeps one `git cat-file` running."""
        import git  # Slow to load, and many commands read no blob.

        reader = git.Git(self.root)
        reader.update_environment(**self._variables)
        return reader

    def blob(self, sha: str) -> bytes:
        try:
            size, content = self._reader.get_object_data(sha)[2:]
            if len(content) != size:
                raise ValueError("git stopped halfway")
        except (ValueError, OSError) as error:
            self._reader.clear_cache()  # Its `git cat-file` dies of an object that it may not fetch.
            raise UnreadableObjectError(f"the object {sha}") from error
        return bytes(content)

    def blobs(self, shas: Iterable[str]) -> dict[str, bytes]:
        """Of those that this clone has. Many at once, in a process of their own, and without fetching."""
        wanted = list(shas)
        try:
            return self._blobs(wanted)
        except GitError:  # Some versions of git stop at the first that they may not fetch.
            if not self.partial_clone_filters():
                raise
            return self._blobs(self.local_sizes().keys() & wanted)

    def _blobs(self, shas: Collection[str]) -> dict[str, bytes]:
        batch = ("cat-file", "--batch", "--buffer")
        return dict(_batch(self._execute(batch, "\n".join(shas).encode(), OFFLINE))) if shas else {}

    def sizes(self, shas: Collection[str]) -> dict[str, int]:
        """Of those that this clone has."""
        return self._sizes(stdin="\n".join(shas)) if shas else {}

    def local_sizes(self) -> dict[str, int]:
        return self._sizes("--batch-all-objects", "--unordered")

    def _sizes(self, *options: str, stdin: str = "") -> dict[str, int]:
        listing = ("cat-file", "--buffer", "--batch-check=%(objectname) %(objectsize)", *options)
        rows = map(str.split, self.run(*listing, stdin=stdin.encode(), env=OFFLINE).splitlines())
        return {sha: int(size) for sha, size in rows if size.isdigit()}

    def read(self, commit: str, path: str, env: dict[str, str] | None = None) -> bytes | None:
        """None only if there is no such file, or the name is no commit's, like a first commit's parent.

        Git says "does not exist" of a path in a tree that it has lost, too, so the trees are read here.
        """
        if not _is_tree_path(path):
            return None
        parts = path.split("/")
        names = [f"{commit}:{'/'.join(parts[:depth])}" for depth in range(len(parts) + 1)]
        wanted = os.fsencode("".join(f"{name}\n" for name in names if "\n" not in name))
        output = self._recall(commit, "cat-file", "--batch", stdin=wanted, env=env)
        found = dict(_batch(output))

        def content(kind: str, sha: str) -> bytes:
            """Asked for alone, an object that was not found makes git say why."""
            return found[sha] if sha in found else self._recall(sha, "cat-file", kind, sha, env=env)

        root = _HEADER.match(output)
        top = root[1].decode() if root else self.ask("rev-parse", "--quiet", "--verify", commit, env=env)
        if top is None:
            return None
        entry = TreeEntry("40000", top)
        for part in parts:
            inside = tree_entries(entry.sha, content("tree", entry.sha)) if entry.is_folder else {}
            if part not in inside:
                return None
            entry = inside[part]
        return None if entry.is_folder or entry.is_submodule else content("blob", entry.sha)

    def append_lines(self, parent: str | None, path: str, lines: bytes, message: str, at: datetime) -> str:
        """For a file at the top. It keeps every byte of the parent's: what was read must hash to that one's id."""
        old = self.read(parent, path) if parent else None
        entry = self._folder(parent).get(path)
        if (entry and entry[2]) != (None if old is None else _blob_id(old, len(parent or ""))):
            raise UnreadableObjectError(f"{path} in {parent}")
        gap = b"\n" if old and not old.endswith(b"\n") else b""
        return self.commit_file(parent, path, (old or b"") + gap + lines, message, at)

    def commit_file(self, parent: str | None, path: str, content: bytes, message: str, at: datetime) -> str:
        return self.commit_files(parent, {path: content}, message, at)

    def commit_files(
        self, parent: str | None, files: Mapping[str, bytes | None], message: str, at: datetime
    ) -> str:
        """A content of None deletes its file. The same arguments always give the same commit."""
        tree = parent
        for path, content in files.items():
            blob = None if content is None else self._store("hash-object", "-w", "--stdin", stdin=content)
            tree = self._tree_with(tree, path.split("/"), blob)
        tree = tree or self._store("mktree")
        env = bot_identity(at)
        parents = ("-p", parent) if parent else ()
        command = ("commit-tree", "--no-gpg-sign", *parents, tree)
        return self._recall(parent, *command, stdin=message.encode(), env=env).decode().strip()

    def _folder(self, tree: str | None) -> dict[str, list[str]]:
        """The mode, kind and id of each entry, by name."""
        rows = os.fsdecode(self._recall(tree, "ls-tree", "-z", tree)).split("\0")[:-1] if tree else []
        return {name: facts.split() for facts, _, name in (row.partition("\t") for row in rows)}

    def _tree_with(self, tree: str | None, parts: list[str], blob: str | None) -> str | None:
        """None if that leaves it empty, as git keeps no empty folder."""
        entries = self._folder(tree)
        name, *rest = parts
        old = entries.pop(name, None)
        if rest and (folder := self._tree_with(old[2] if old else None, rest, blob)):
            entries[name] = ["040000", "tree", folder]
        elif blob:
            entries[name] = [old[0] if old else "100644", "blob", blob]
        if not entries:
            return None
        listing = "".join(f"{' '.join(facts)}\t{entry}\0" for entry, facts in entries.items())
        # --missing: a partial clone does not hold every object that its trees name.
        return self._store("mktree", "-z", "--missing", stdin=os.fsencode(listing))

    def _store(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        """Writes an object, and returns its id."""
        return self._recall(None, *arguments, stdin=stdin, env=env).decode().strip()


def tree_entries(sha: str, data: bytes) -> dict[str, TreeEntry]:
    """From a tree as git stores it."""
    entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(sha) // 2), re.DOTALL)
    start, entries = 0, {}
    while found := entry.match(data, start):
        entries[os.fsdecode(found[2])], start = TreeEntry(found[1].decode(), found[3].hex()), found.end()
    if start < len(data):
        raise UnreadableObjectError(f"the folder {sha}")
    return entries


def _is_tree_path(path: str) -> bool:
    """Whether any tree could hold it. One from the ledger may be anything."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def _batch(output: bytes) -> Iterator[tuple[str, bytes]]:
    """The id and content of each object that `cat-file --batch` found."""
    start = 0
    while (end := output.find(b"\n", start)) >= 0:
        header, start = _HEADER.match(output, start), end + 1
        if header:
            yield header[1].decode(), output[start : start + int(header[2])]
            start += int(header[2]) + 1


def _blob_id(content: bytes, digits: int) -> str:
    stored = b"blob %d\0" % len(content) + content
    return hashlib.new("sha1" if digits == 40 else "sha256", stored, usedforsecurity=False).hexdigest()


def bot_identity(at: datetime) -> dict[str, str]:
    identity = {"NAME": BOT_NAME, "EMAIL": BOT_EMAIL, "DATE": f"@{int(at.timestamp())} +0000"}
    return {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
