"""Works out the default branch from what this clone shows. After a rename, no fetch moves origin/HEAD."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from memorybot.disk import read_file
from memorybot.git.history import GitHistory
from memorybot.git.runner import REMOTE

_LOCAL = "refs/heads/"
_FETCHED = f"refs/remotes/{REMOTE}/"
_USUAL = ("main", "master", "trunk", "develop")
# What `master` is usually renamed to.
_NEWER_NAMES = ("main", "trunk")
_IN_FETCH_HEAD = re.compile(r"\tbranch '(\S+)' of ")


@dataclass(frozen=True)
class DefaultBranch:
    """The default branch, and its possible `former` name. It `is_inferred` if git would still give that one."""

    name: str | None
    former: str | None = None
    is_inferred: bool = False


class _Ref(NamedTuple):
    commit: str
    target: str
    upstream: str


def find_default(repository: GitHistory) -> DefaultBranch:
    branches = _Branches(repository)
    name = branches.remote_head()
    if name is None:
        name = branches.first_usual()
        if (name is None or branches.is_pruned(name)) and (old := branches.pruned_remote_head()):
            return DefaultBranch(branches.successor_of_pruned(old), old)
    if name and (new := branches.new_name_of(name)):
        return DefaultBranch(new, name, is_inferred=True)
    return DefaultBranch(name, "master" if name in _NEWER_NAMES else None)


class _Branches:
    def __init__(self, repository: GitHistory) -> None:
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

    def remote_head(self) -> str | None:
        """Return the branch that origin/HEAD names, if it exists."""
        head = self._refs.get(f"{_FETCHED}HEAD")
        return head.target.removeprefix(_FETCHED) if head and head.target else None

    def pruned_remote_head(self) -> str | None:
        """Return the branch that origin/HEAD names, even if it has been pruned."""
        target = self._repository.ask("symbolic-ref", "--quiet", f"{_FETCHED}HEAD")
        return target and target.removeprefix(_FETCHED)

    def first_usual(self) -> str | None:
        names = list(filter(None, (self._repository.ask("config", "init.defaultBranch"), *_USUAL)))
        self._load(*names)
        present = (name for place in (_LOCAL, _FETCHED) for name in names if place + name in self._refs)
        return min(present, key=self.is_pruned, default=None)

    def is_pruned(self, name: str) -> bool:
        """Return whether the local branch follows its namesake on the remote, which is not there."""
        local = self._refs.get(_LOCAL + name)
        return local is not None and local.upstream == _FETCHED + name and local.upstream not in self._refs

    def successor_of_pruned(self, old: str) -> str | None:
        """Return the local branch's new name, or else the only remote branch that holds its commits."""
        self._load(old)
        if local := self._refs.get(_LOCAL + old):
            form = "--format=%(refname:lstrip=3)"
            successors = self._repository.run(
                "for-each-ref", form, "--contains", local.commit, _FETCHED
            ).split()
        else:
            successors = self._renamed_here(old)
        return successors[0] if len(successors) == 1 else None

    def new_name_of(self, old: str) -> str | None:
        """Return a branch that holds all of `old`, and that the last fetch or the user has put in its place."""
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
        """Return the branches that `git branch -m` made of `old`, which their reflogs tell."""
        search = ("--branches", "--fixed-strings", f"--grep-reflog=renamed {_LOCAL}{old} to ")
        return sorted({entry.ref.removeprefix(_LOCAL) for entry in self._repository.reflog(*search)})
