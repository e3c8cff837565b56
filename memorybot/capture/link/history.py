"""Questions about history. Each takes one or two git processes, however many commits it is about."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from memorybot.git import OFFLINE, REMOTE, UNDATED, Repository, commit_time

_TOOL_BRANCH = re.compile(r"(?:refs/heads/|refs/remotes/[^/]+/)?(?:memorybot|entire)/")
_REFLOG_ENTRIES = 5_000
# Git tries to fetch a missing object only when it is named in full.
_ABBREVIATION = 32


@dataclass(frozen=True)
class RawCommit:
    sha: str
    parents: tuple[str, ...]
    address: str
    authored: int
    committed: int
    message: str


@dataclass(frozen=True)
class ReflogEntry:
    sha: str
    at: int
    action: str


def is_tool_branch(name: str) -> bool:
    return bool(_TOOL_BRANCH.match(name))


class History:
    """Uses plumbing wherever it can, because that ignores the user's settings for `log` and `diff`."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def _run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        stdin = os.fsencode("".join(f"{line}\n" for line in lines))
        return self._repository.run(*arguments, stdin=stdin, env=OFFLINE)

    def branches(self) -> dict[str, str]:
        """The commit of each local and fetched branch, by its ref."""
        places = ("refs/heads", "refs/remotes", "refs/pull")
        rows = self._run("for-each-ref", "--format=%(objectname) %(refname)", *places).split("\n")
        pairs = (row.partition(" ") for row in rows if row)
        return {ref: sha for sha, _, ref in pairs if not is_tool_branch(ref)}

    def heads(self) -> dict[str, str]:
        """The commit of each worktree's HEAD, by a name that holds in all of them."""
        linked = (self._repository.common_dir / "worktrees").glob("*/HEAD")
        names = ["main-worktree/HEAD", *sorted(f"worktrees/{path.parent.name}/HEAD" for path in linked)]
        return self._commits(names)

    def checked_out(self, head: str) -> str:
        """A worktree's branch, or "" if it is detached."""
        return (self._repository.ask("symbolic-ref", "--quiet", head) or "").removeprefix("refs/heads/")

    def trunk(self, branches: dict[str, str]) -> str | None:
        """The default branch's tip. The remote's counts, because the local one can still be rewritten."""
        name = self._repository.default_branch()
        return branches.get(f"refs/remotes/{REMOTE}/{name}") or branches.get(f"refs/heads/{name}")

    def shallow_ends(self) -> str:
        try:
            return (self._repository.common_dir / "shallow").read_text("ascii", "replace")
        except FileNotFoundError:
            return ""

    def own_address(self) -> str:
        return self._run("config", "--default", "", "user.email")

    def present(self, shas: Iterable[str]) -> set[str]:
        """The full ids of those that this clone has, whether or not a ref leads to them."""
        return set(self._commits(sorted({sha[:_ABBREVIATION] for sha in shas})).values())

    def _commits(self, names: list[str]) -> dict[str, str]:
        if not names:
            return {}
        rows = self._run("cat-file", "--batch-check=%(objectname) %(objecttype)", lines=names).split("\n")
        answers = (row.rpartition(" ") for row in rows)
        return {name: sha for name, (sha, _, kind) in zip(names, answers, strict=False) if kind == "commit"}

    def reachable(self, tips: Collection[str], since: int, without: Iterable[str] = ()) -> set[str]:
        if not tips:
            return set()
        lines = [*tips, *(f"^{sha}" for sha in without)]
        options = ("--ignore-missing", f"--max-age={max(since, 0)}")
        return set(self._run("rev-list", *options, "--stdin", lines=lines).split())

    def reflogs(self, refs: Collection[str]) -> dict[str, list[ReflogEntry]]:
        """The recent entries of each ref that has any, oldest first."""
        if not refs:
            return {}
        options = ("--no-show-signature", "--encoding=UTF-8", "--date=unix", f"--max-count={_REFLOG_ENTRIES}")
        listing = self._run(
            "log", "-g", "--ignore-missing", *options, "--format=%H %gD %gs", "--stdin", "--", lines=refs
        )
        logs: dict[str, list[ReflogEntry]] = {}
        for row in reversed(listing.split("\n")):
            if found := re.match(r"(\w+) (\S+)@\{(\d+)\} ?(.*)", row):
                logs.setdefault(found[2], []).append(ReflogEntry(found[1], int(found[3]), found[4]))
        return logs

    def commits(self, shas: Collection[str]) -> list[RawCommit]:
        """All of them must be present."""
        if not shas:
            return []
        layout = "--format=%x00%H%x00%P%x00%ae%x00%at%x00%ct%x00%B%x00"
        listing = self._run("rev-list", "--no-walk", "--encoding=UTF-8", layout, "--stdin", lines=shas)
        fields = os.fsencode(listing).decode(errors="replace").split("\0")
        rows = (fields[start : start + 6] for start in range(1, len(fields) - 6, 7))
        return [
            RawCommit(
                sha, tuple(parents.split()), address, _time(authored), _time(committed), message.strip()
            )
            for sha, parents, address, authored, committed, message in rows
        ]

    def changes(self, shas: Collection[str]) -> dict[str, dict[str, str]]:
        """Each commit's changed paths with their new blobs. Nothing if a partial clone lacks the trees."""
        options = ("-r", "-z", "--root", "--raw", "--no-abbrev", "--no-renames")
        fields: Iterator[str] = iter(())
        with self._repository.suppress_if_incomplete():
            fields = iter(self._run("diff-tree", *options, "--stdin", lines=shas).split("\0") if shas else ())
        changes: dict[str, dict[str, str]] = {}
        files: dict[str, str] = {}
        for field in fields:
            if field.startswith(":"):
                files[next(fields)] = field.split()[3]
            elif field:
                files = changes[field] = {}
        return changes

    def patch_ids(self, ranges: Collection[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """For each (tip, base), an id of its changed lines; "" if the clone lacks what that takes."""
        present = self.present(sha for pair in ranges for sha in pair)
        lines = [f"{tip} {base}" for tip, base in ranges if {tip, base} <= present]
        options = ("-p", "-U0", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv")
        rows: list[str] = []
        with self._repository.suppress_if_incomplete():
            patches = self._run("diff-tree", *options, "--stdin", lines=lines)
            rows = self._run("patch-id", "--stable", lines=[patches]).splitlines()
        found = {tip: patch for patch, tip in map(str.split, rows)}
        return {(tip, base): found.get(tip, "") for tip, base in ranges}


def _time(seconds: str) -> int:
    return int((commit_time(seconds) or UNDATED).timestamp())
