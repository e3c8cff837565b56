"""The commits on pull requests' own branches, which a squash or a closure keeps off the base."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from memorybot.gather.bookmark import PullFacts
from memorybot.git import OFFLINE, UNDATED, Repository, commit_time
from memorybot.records import TRAILER
from memorybot.text import named_pull

SHORT_ID = 12

_MOST_COMMITS = 50_000
# GitHub gives the commits of one rebase the same committer time, or nearly.
_ONE_REBASE = timedelta(seconds=5)
_CLOCK_SKEW = timedelta(minutes=5)
_MEMORY_TRAILER = re.compile(rf"^[ \t]*{TRAILER}:", re.IGNORECASE | re.MULTILINE)
_REVERTS_COMMIT = re.compile(
    r"^(?:This reverts\s+commit|Reverts(?: commit)?)\s+([0-9a-f]{7,64})\b", re.MULTILINE
)
# As GitHub's Revert button words the description, the title and the branch.
_REVERTS_PULL = re.compile(
    r"^(?:This r|R)everts (?:PR )?(?:[\w.-]+/[\w.-]+)?#(\d{1,9})\b"
    r'|\ARevert "(?!Revert ").*\(#(\d{1,9})\)"'
    r"|\AMerge pull request #\d+ from [\w.-]+/revert-(\d{1,9})-",
    re.MULTILINE,
)


def is_memory_commit(message: str) -> bool:
    return bool(_MEMORY_TRAILER.search(message))


@dataclass(frozen=True)
class LoggedCommit:
    sha: str
    parents: tuple[str, ...]
    author: str
    at: datetime
    message: str

    @property
    def named_pull(self) -> int | None:
        return named_pull(self.message)


def read_log(
    repository: Repository, base: str, since: datetime, until: datetime | None
) -> list[LoggedCommit]:
    """Children before their parents."""
    listing = repository.run(
        "rev-list",
        "--topo-order",
        "--encoding=UTF-8",
        f"--max-count={_MOST_COMMITS}",
        f"--max-age={max(0, int(since.timestamp()))}",
        *([f"--min-age={int(until.timestamp())}"] if until else []),
        "--format=%P%n%an <%ae>%n%ct%n%B%x00",
        base,
        "--",
        env=OFFLINE,
    )
    rows = (row.lstrip("\n").split("\n", 4) for row in listing.split("\0")[:-1])
    return [
        LoggedCommit(
            header.removeprefix("commit "),
            tuple(parents.split()),
            author,
            commit_time(seconds) or UNDATED,
            message.strip(),
        )
        for header, parents, author, seconds, message in rows
    ]


class BaseCommits:
    def __init__(self, log: list[LoggedCommit], pulls: Mapping[int, PullFacts]) -> None:
        self._commits = {commit.sha: commit for commit in log}
        self._rank = {commit.sha: rank for rank, commit in enumerate(log)}
        self._sorted = sorted(self._commits)
        self._pulls = pulls
        self._landings = {number: commit for commit in log if (number := commit.named_pull)}
        merged = sorted((facts.at, number) for number, facts in pulls.items() if facts.state == "merged")
        tips = {number: tip for _, number in merged if (tip := self.find(pulls[number].merge))}
        self._landings |= tips
        self._tips = {commit.sha for commit in self._landings.values()}
        self._owners = {tip.sha: number for number, tip in tips.items()}
        self._brought: dict[int, list[LoggedCommit]] = {}
        # The first to merge a commit owns it, or a release's pull request would join all work into one.
        for number, tip in tips.items():
            commits = self._landed_with(tip, pulls[number].base)
            self._brought[number] = [c for c in commits if self._owners.setdefault(c.sha, number) == number]
        self._undone: set[str] = set()
        self._undone_pulls: set[int] = set()
        for commit in log:
            if not self.is_reverted(commit.sha):
                self._apply_revert(commit)

    def find(self, sha: str) -> LoggedCommit | None:
        index = bisect_left(self._sorted, sha)
        found = self._sorted[index] if sha and index < len(self._sorted) else None
        return self._commits[found] if found and found.startswith(sha) else None

    def short(self, sha: str) -> str:
        commit = self.find(sha)
        return (commit.sha if commit else sha)[:SHORT_ID]

    def owner(self, sha: str) -> int | None:
        commit = self.find(sha)
        return self._owners.get(commit.sha, commit.named_pull) if commit else None

    def squashed_into(self, message: str, at: datetime) -> int | None:
        """The one later pull request whose squash commit lists this subject, if it is a telling one."""
        subject = message.partition("\n")[0].strip()
        later = {n for n in self._subjects.get(subject, ()) if self._landings[n].at >= at - _CLOCK_SKEW}
        return later.pop() if len(later) == 1 and subject.count(" ") >= 2 else None

    @cached_property
    def _subjects(self) -> dict[str, list[int]]:
        subjects: dict[str, list[int]] = {}
        for number, commit in self._landings.items():
            title, *lines = commit.message.split("\n")
            listed = (line.removeprefix("* ") for line in lines if line.startswith("* "))
            for subject in (title.removesuffix(f" (#{number})"), *listed):
                subjects.setdefault(subject, []).append(number)
        return subjects

    def brought_by(self, number: int) -> list[LoggedCommit] | None:
        """None until the base holds the pull request's merge."""
        return self._brought.get(number)

    def has_landed(self, number: int) -> bool:
        """A merge queue may land a pull request's commits itself, and then close it."""
        facts = self._pulls.get(number)
        return number in self._landings or bool(facts and (facts.state == "merged" or self.find(facts.head)))

    def is_reverted(self, sha: str) -> bool:
        return self.short(sha) in self._undone

    def is_pull_reverted(self, number: int) -> bool:
        if number in self._undone_pulls:
            return True
        commits = self._pull_commits(number)
        work = [commit for commit in commits if len(commit.parents) < 2] or commits
        return bool(work) and all(self.is_reverted(commit.sha) for commit in work)

    def is_revert(self, sha: str) -> bool:
        commit = self.find(sha)
        return commit is not None and commit.message.lower().startswith("revert")

    def is_pull_a_revert(self, number: int) -> bool:
        work = [commit for commit in self._pull_commits(number) if len(commit.parents) < 2]
        return bool(work) and all(self.is_revert(commit.sha) for commit in work)

    def _pull_commits(self, number: int) -> list[LoggedCommit]:
        if number in self._brought:
            return self._brought[number]
        return self._landed_with(self._landings[number]) if number in self._landings else []

    def _apply_revert(self, commit: LoggedCommit) -> None:
        """Newest first, so a revert that was itself reverted never comes here."""
        shas = _REVERTS_COMMIT.findall(commit.message)
        for target in filter(None, map(self.find, shas)):
            self._undo(self._merged_by(target))
        self._undone.update(map(self.short, shas))
        if not shas:
            for number in {int("".join(groups)) for groups in _REVERTS_PULL.findall(commit.message)}:
                self._undone_pulls.add(number)
                self._undo(self._pull_commits(number))

    def _undo(self, commits: Iterable[LoggedCommit]) -> None:
        self._undone.update(commit.sha[:SHORT_ID] for commit in commits)

    def _landed_with(self, tip: LoggedCommit, base: str = "") -> list[LoggedCommit]:
        if len(tip.parents) > 1 or tip.named_pull or not base:
            return self._merged_by(tip)
        return [tip, *self._rebased_before(tip, base)]

    def _rebased_before(self, tip: LoggedCommit, base: str) -> Iterator[LoggedCommit]:
        commit = tip
        while commit.parents and (parent := self._commits.get(commit.parents[0])):
            is_boundary = parent.sha in self._tips or parent.sha.startswith(base) or len(parent.parents) != 1
            if is_boundary or abs(tip.at - parent.at) > _ONE_REBASE:
                return
            yield (commit := parent)

    def _merged_by(self, merge: LoggedCommit) -> list[LoggedCommit]:
        """The commit, and what its other parents have that its first does not."""
        found = [merge]
        is_new = {sha: index > 0 for index, sha in enumerate(merge.parents) if sha in self._commits}
        while any(is_new.values()):
            commit = self._commits[min(is_new, key=self._rank.__getitem__)]
            if new := is_new.pop(commit.sha):
                found.append(commit)
            for parent in filter(self._commits.__contains__, commit.parents):
                is_new[parent] = is_new.get(parent, True) and new
        return found


# A longer branch collects other work, as for a release.
_LONGEST_BRANCH = 100
_FIRST_CLAIM = {"merged": 0, "open": 1, "closed": 2}


def branch_owners(repository: Repository, base: str, pulls: Mapping[int, PullFacts]) -> dict[str, int]:
    """Each commit's pull request, by short id. Of a branch that this clone lacks, only the head is known."""
    parents = _off_the_base(repository, base, [facts.head for facts in pulls.values()]) if pulls else {}
    owners: dict[str, int] = {}
    for number, facts in sorted(pulls.items(), key=lambda pair: (_FIRST_CLAIM[pair[1].state], pair[1].at)):
        own, waiting = {facts.head}, [facts.head]
        while waiting and len(own) <= _LONGEST_BRANCH:
            earlier = parents.get(waiting.pop(), ())
            new = {sha for sha in earlier if sha in parents and sha not in owners} - own - {facts.base}
            own |= new
            waiting += new
        for sha in own if len(own) <= _LONGEST_BRANCH else (facts.head,):
            owners.setdefault(sha, number)
    return owners


def _off_the_base(repository: Repository, base: str, heads: list[str]) -> dict[str, list[str]]:
    def run(*arguments: str, lines: list[str]) -> list[list[str]]:
        stdin = "".join(f"{line}\n" for line in lines).encode()
        return [row.split() for row in repository.run(*arguments, stdin=stdin, env=OFFLINE).splitlines()]

    present = [row[0] for row in run("cat-file", "--batch-check", lines=heads) if row[1:2] == ["commit"]]
    rows = run(
        "rev-list", "--parents", f"--max-count={_MOST_COMMITS}", "--stdin", lines=[*present, f"^{base}"]
    )
    return {sha[:SHORT_ID]: [parent[:SHORT_ID] for parent in parents] for sha, *parents in rows}
