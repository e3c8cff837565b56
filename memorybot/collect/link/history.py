"""Reads the commits that are new since the last pass, and stores what linking needs to know of them."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from memorybot.collect.link.activity import (
    FIXUP_PREFIX,
    PULL_SUFFIX,
    author_mark,
    branch_mark,
    opening_mark,
    path_mark,
    subject_mark,
)
from memorybot.git import BOT_EMAIL, OFFLINE, REMOTE, UNDATED, Repository, commit_time
from memorybot.store.links import CommitFacts, Links, Making, ScanState, mark
from memorybot.text import fingerprint, one_line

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


class CommitReader:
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
        for part in fields:
            if part.startswith(":"):
                files[next(fields)] = part.split()[3]
            elif part:
                files = changes[part] = {}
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


_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
_RENAME = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
_MADE = ("commit", "revert")
_REPLAYED = ("rebase", "cherry-pick", "pull --rebase", "am")


@dataclass
class LocalWork:
    """`tips` lead to work that no branch may hold any more."""

    made: dict[str, Making] = field(default_factory=dict)
    tips: set[str] = field(default_factory=set)


def local_work(history: CommitReader, heads: dict[str, str], branches: dict[str, str]) -> LocalWork:
    own = [ref for ref in branches if ref.startswith("refs/heads/")]
    logs = history.reflogs([*heads, *own])
    work = LocalWork()
    # A removed worktree leaves only its branch's log. HEAD's says more, so it comes last and wins.
    for ref in sorted(logs, key=lambda ref: ref in heads):
        entries = logs[ref]
        first = _first_branch(history, ref, entries) if ref in heads else ref.removeprefix("refs/heads/")
        for sha, making in _read(entries, first):
            work.tips.add(sha)
            if making:
                work.made[sha] = making
    return work


def _move(entry: ReflogEntry) -> re.Match[str] | None:
    return _SWITCH.match(entry.action) or _RENAME.match(entry.action)


def _first_branch(history: CommitReader, head: str, entries: list[ReflogEntry]) -> str:
    move = next(filter(None, map(_move, entries)), None)
    return move[1] if move else history.checked_out(head)


def _read(entries: list[ReflogEntry], branch: str) -> Iterator[tuple[str, Making | None]]:
    left: dict[str, int] = {}  # Uncommitted edits come along when a person changes branch.
    previous = ""
    for entry in entries:
        if move := _move(entry):
            left[branch_mark(move[1])] = entry.at
            branch = move[2]
        elif is_tool_branch(branch):
            pass
        elif entry.action.startswith(_MADE):
            amends = previous if entry.action.startswith("commit (amend)") else ""
            yield entry.sha, Making(amends=amends, branches=left | {branch_mark(branch): entry.at})
            left = {}
        elif entry.action.startswith(_REPLAYED):
            yield entry.sha, None
        previous = entry.sha


# A forge lists subjects after stars; `git merge --squash` gives ids, and indents the messages.
_LISTED_SUBJECT = re.compile(r"^\* (.+)|^Date: .*\n\n {4}(.+)", re.MULTILINE)
_LISTED_ID = re.compile(r"^commit ([0-9a-f]{40,64})$", re.MULTILINE)
_MOST_FILES = 1_000


class CommitScanner:
    def __init__(self, history: CommitReader, links: Links) -> None:
        self._history = history
        self._links = links
        self._last = links.survey()
        self._heads = history.heads()
        self._shallow = history.shallow_ends()
        self.branches = history.branches()
        self._state = fingerprint(self.branches, self._heads, self._shallow)

    @property
    def refs_moved(self) -> bool:
        return self._state != self._last.state

    def live_tips(self) -> set[str]:
        detached = (sha for head, sha in self._heads.items() if self._is_detached(head, sha))
        return {*self.branches.values(), *detached}

    def _is_detached(self, head: str, sha: str) -> bool:
        return sha not in self.branches.values() and not self._history.checked_out(head)

    def read(self, floor: int, named: Collection[str], now: int) -> list[CommitFacts]:
        """Stores the commits since `floor` and those `named`, and returns all that it learned of."""
        last, history = self._last, self._history
        work = local_work(history, self._heads, self.branches)
        tips = self.live_tips() | work.tips
        deeper = last.floor is None or floor < last.floor or self._shallow != last.shallow
        floor = floor if last.floor is None else min(floor, last.floor)
        covered = set() if deeper else (tips & set(last.tips)) | history.present(set(last.tips) - tips)
        found = history.reachable(tips - covered, floor, without=covered) | history.present(named)

        known = self._links.known_commits(found | work.made.keys())
        # A commit at a shallow clone's end had no parents, and may have some now.
        unread = (found - known.keys()) | (found & set(last.shallow.split()))
        claimed = {sha for sha in work.made if known.get(sha) is False}
        described = self._describe(unread, here=work.made.keys())
        described += [each for sha in claimed - unread for each in self._links.commits_named(sha)]
        learned = [each.but(making=work.made.get(each.sha)) for each in described]
        self._links.save_commits(learned)
        amended = ((each.making.amends, each.sha) for each in learned if each.making and each.making.amends)
        self._links.add_rewrites(amended, now)
        self._links.save_survey(
            ScanState(state=self._state, shallow=self._shallow, floor=floor, tips=tuple(sorted(tips)))
        )
        return learned

    def _describe(self, shas: set[str], here: Collection[str]) -> list[CommitFacts]:
        commits = [each for each in self._history.commits(shas) if each.address != BOT_EMAIL]
        # A shallow clone's last commit would seem to add every file.
        whole = shas - set(self._shallow.split())
        # A clone without trees still has those of its own commits.
        changes = self._history.changes(whole) or self._history.changes(whole.intersection(here))
        return [_facts(commit, changes.get(commit.sha, {})) for commit in commits]


def _facts(commit: RawCommit, changes: dict[str, str]) -> CommitFacts:
    paragraph, _, body = commit.message.partition("\n\n")
    subject = one_line(paragraph)
    pull = PULL_SUFFIX.search(subject)
    listed = {subject_mark("".join(groups)) for groups in _LISTED_SUBJECT.findall(body)}
    listed |= {mark("id", sha) for sha in _LISTED_ID.findall(body)}
    return CommitFacts(
        sha=commit.sha,
        parents=commit.parents,
        author=author_mark(commit.address),
        authored=commit.authored,
        committed=commit.committed,
        opening=opening_mark(subject),
        subjects=tuple(sorted({subject_mark(subject), subject_mark(paragraph.partition("\n")[0])})),
        listed=tuple(sorted(listed)),
        pull=mark("pull", pull[1]) if pull else "",
        fixup=bool(FIXUP_PREFIX.match(subject)),
        files={
            path_mark(path): mark("content", path, blob) if blob.strip("0") else ""
            for path, blob in islice(changes.items(), _MOST_FILES)
        },
    )
