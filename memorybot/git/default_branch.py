"""Which branch is the default, by what this clone shows. After a rename, no fetch moves origin/HEAD."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from memorybot.disk import read_file
from memorybot.git.process import REMOTE
from memorybot.git.refs import Refs

_LOCAL = "refs/heads/"
_FETCHED = f"refs/remotes/{REMOTE}/"
_USUAL = ("main", "master", "trunk", "develop")
# What `master` is usually renamed to.
_NEWER_NAMES = ("main", "trunk")
_IN_FETCH_HEAD = re.compile(r"\tbranch '(\S+)' of ")


@dataclass(frozen=True)
class DefaultBranch:
    """`former` is what it may once have been called. It `is_inferred` if git itself would still name that one."""

    name: str | None
    former: str | None = None
    is_inferred: bool = False


class _Ref(NamedTuple):
    commit: str
    target: str
    upstream: str


def find_default(repository: Refs) -> DefaultBranch:
    clone = _Branches(repository)
    name = clone.named()
    if name is None:
        name = clone.first_usual()
        if (name is None or clone.is_pruned(name)) and (old := clone.last_named()):
            return DefaultBranch(clone.heir_of_pruned(old), old)
    if name and (new := clone.renamed_from(name)):
        return DefaultBranch(new, name, is_inferred=True)
    return DefaultBranch(name, "master" if name in _NEWER_NAMES else None)


class _Branches:
    def __init__(self, repository: Refs) -> None:
        self._repository = repository
        self._asked: set[str] = set()
        self._refs: dict[str, _Ref] = {}
        self._load("HEAD", *_USUAL)

    def _load(self, *names: str) -> None:
        if wanted := [
            place + name for name in names if name not in self._asked for place in (_LOCAL, _FETCHED)
        ]:
            form = "--format=%(refname) %(objectname) %(symref) %(upstream)"
            rows = (self._repository.ask("for-each-ref", form, *wanted) or "").split("\n")
            self._refs |= {ref: _Ref(*facts) for ref, *facts in (row.split(" ") for row in rows if row)}
            self._asked.update(names)

    def named(self) -> str | None:
        """By origin/HEAD, if it leads anywhere."""
        head = self._refs.get(f"{_FETCHED}HEAD")
        return head.target.removeprefix(_FETCHED) if head and head.target else None

    def last_named(self) -> str | None:
        """By an origin/HEAD whose branch has been pruned."""
        target = self._repository.ask("symbolic-ref", "--quiet", f"{_FETCHED}HEAD")
        return target and target.removeprefix(_FETCHED)

    def first_usual(self) -> str | None:
        names = list(filter(None, (self._repository.ask("config", "init.defaultBranch"), *_USUAL)))
        self._load(*names)
        present = (name for place in (_LOCAL, _FETCHED) for name in names if place + name in self._refs)
        return min(present, key=self.is_pruned, default=None)

    def is_pruned(self, name: str) -> bool:
        """Whether the local branch follows its namesake on the remote, which is not there."""
        local = self._refs.get(_LOCAL + name)
        return local is not None and local.upstream == _FETCHED + name and local.upstream not in self._refs

    def heir_of_pruned(self, old: str) -> str | None:
        """What the local branch was renamed to, or else the only one of the remote's that holds its commits."""
        self._load(old)
        if local := self._refs.get(_LOCAL + old):
            form = "--format=%(refname:lstrip=3)"
            heirs = self._repository.run("for-each-ref", form, "--contains", local.commit, _FETCHED).split()
        else:
            heirs = self._renamed_here(old)
        return heirs[0] if len(heirs) == 1 else None

    def renamed_from(self, old: str) -> str | None:
        """A branch that holds all of `old`, and that the last fetch or this clone's owner has put in its place."""
        fetched = _IN_FETCH_HEAD.findall(os.fsdecode(read_file(self._repository.common_dir / "FETCH_HEAD")))
        usual = _NEWER_NAMES if old == "master" else ()
        names = [name for name in usual if name in fetched or _LOCAL + name in self._refs]
        if not (names or (fetched and old not in fetched)):
            return None
        self._load(old)
        is_kept = _LOCAL + old in self._refs
        if is_kept and old in fetched:
            return None
        if not (names or is_kept):
            names = [name for name in self._renamed_here(old) if name in fetched]
        self._load(*names)
        before = self._refs.get(_FETCHED + old) or self._refs.get(_LOCAL + old)
        for name in names:
            after = self._refs.get(_FETCHED + name) or (None if is_kept else self._refs.get(_LOCAL + name))
            if before and after and self._repository.is_ancestor(before.commit, after.commit):
                return name
        return None

    def _renamed_here(self, old: str) -> list[str]:
        """`git branch -m` notes the old name in the reflog."""
        search = ("--fixed-strings", f"--grep-reflog=renamed {_LOCAL}{old} to ", "--no-show-signature")
        entries = self._repository.run("log", "--walk-reflogs", "--branches", *search, "--format=%gD").split()
        return sorted({entry.rpartition("@{")[0].removeprefix(_LOCAL) for entry in entries})
