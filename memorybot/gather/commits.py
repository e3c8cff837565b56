"""Tells which pull request each commit came from, and what was reverted."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property

from memorybot.gather.bookmark import PullFacts
from memorybot.git import OFFLINE, LogEntry, Repository
from memorybot.records import TRAILER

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

# A longer branch collects other work, as for a release.
_LONGEST_BRANCH = 100
_FIRST_CLAIM = {"merged": 0, "open": 1, "closed": 2}


def is_memory_commit(message: str) -> bool:
    return bool(_MEMORY_TRAILER.search(message))


def read_log(repository: Repository, base: str, since: datetime, until: datetime | None) -> list[LogEntry]:
    """Return the base's commits of that time, children before their parents."""
    options = ["--topo-order", f"--max-count={_MOST_COMMITS}", f"--max-age={max(0, int(since.timestamp()))}"]
    if until:
        options.append(f"--min-age={int(until.timestamp())}")
    return repository.log(base, *options, offline=True)


class BaseCommits:
    """The base branch's recent commits, with the pull requests that brought them."""

    def __init__(self, log: list[LogEntry], pulls: Mapping[int, PullFacts]) -> None:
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
        self._brought: dict[int, list[LogEntry]] = {}
        # The first to merge a commit owns it, or a release's pull request would join all work into one.
        for number, tip in tips.items():
            commits = self._landed_with(tip, pulls[number].base)
            self._brought[number] = [
                commit for commit in commits if self._owners.setdefault(commit.sha, number) == number
            ]
        self._reverted: set[str] = set()
        self._reverted_pulls: set[int] = set()
        for commit in log:
            if not self.is_reverted(commit.sha):
                self._apply_revert(commit)

    def find(self, sha: str) -> LogEntry | None:
        """Return the commit with this full or short id, if the base has it."""
        index = bisect_left(self._sorted, sha)
        nearest = self._sorted[index] if sha and index < len(self._sorted) else None
        return self._commits[nearest] if nearest and nearest.startswith(sha) else None

    def _short_id(self, sha: str) -> str:
        commit = self.find(sha)
        return (commit.sha if commit else sha)[:SHORT_ID]

    def owner(self, sha: str) -> int | None:
        """Return the number of the pull request that brought a commit."""
        commit = self.find(sha)
        return self._owners.get(commit.sha, commit.named_pull) if commit else None

    def squashed_into(self, message: str, at: datetime) -> int | None:
        """Return the one later pull request whose squash commit lists this subject, if it is a telling one."""
        subject = message.partition("\n")[0].strip()
        numbers = self._subjects.get(subject, ())
        later = {number for number in numbers if self._landings[number].committed >= at - _CLOCK_SKEW}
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

    def brought_by(self, number: int) -> list[LogEntry] | None:
        """Return a pull request's commits, or None until the base holds its merge."""
        return self._brought.get(number)

    def has_landed(self, number: int) -> bool:
        """Return whether the base has a pull request's work. A merge queue may land that itself, and close it."""
        facts = self._pulls.get(number)
        return number in self._landings or bool(facts and (facts.state == "merged" or self.find(facts.head)))

    def is_reverted(self, sha: str) -> bool:
        return self._short_id(sha) in self._reverted

    def is_pull_reverted(self, number: int) -> bool:
        if number in self._reverted_pulls:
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

    def _pull_commits(self, number: int) -> list[LogEntry]:
        if number in self._brought:
            return self._brought[number]
        return self._landed_with(self._landings[number]) if number in self._landings else []

    def _apply_revert(self, commit: LogEntry) -> None:
        """Mark what a commit reverts. Commits come newest first, so one that was itself reverted is left out."""
        shas = _REVERTS_COMMIT.findall(commit.message)
        for target in filter(None, map(self.find, shas)):
            self._mark_reverted(self._merged_by(target))
        self._reverted.update(map(self._short_id, shas))
        if not shas:
            for number in {int("".join(groups)) for groups in _REVERTS_PULL.findall(commit.message)}:
                self._reverted_pulls.add(number)
                self._mark_reverted(self._pull_commits(number))

    def _mark_reverted(self, commits: Iterable[LogEntry]) -> None:
        self._reverted.update(commit.sha[:SHORT_ID] for commit in commits)

    def _landed_with(self, tip: LogEntry, base: str = "") -> list[LogEntry]:
        if len(tip.parents) > 1 or tip.named_pull or not base:
            return self._merged_by(tip)
        return [tip, *self._rebased_before(tip, base)]

    def _rebased_before(self, tip: LogEntry, base: str) -> Iterator[LogEntry]:
        commit = tip
        while commit.parents and (parent := self._commits.get(commit.parents[0])):
            is_boundary = parent.sha in self._tips or parent.sha.startswith(base) or len(parent.parents) != 1
            if is_boundary or abs(tip.committed - parent.committed) > _ONE_REBASE:
                return
            yield (commit := parent)

    def _merged_by(self, merge: LogEntry) -> list[LogEntry]:
        """Return the commit, and what its other parents have that its first does not."""
        merged = [merge]
        is_new = {sha: index > 0 for index, sha in enumerate(merge.parents) if sha in self._commits}
        while any(is_new.values()):
            commit = self._commits[min(is_new, key=self._rank.__getitem__)]
            if new := is_new.pop(commit.sha):
                merged.append(commit)
            for parent in filter(self._commits.__contains__, commit.parents):
                is_new[parent] = is_new.get(parent, True) and new
        return merged


def branch_owners(repository: Repository, base: str, pulls: Mapping[int, PullFacts]) -> dict[str, int]:
    """Return the pull request of each commit that a squash or a closure keeps off the base, by short id.

    Of a branch that this clone lacks, only the head is known.
    """
    parents = (
        _parents_off_the_base(repository, base, [facts.head for facts in pulls.values()]) if pulls else {}
    )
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


def _parents_off_the_base(repository: Repository, base: str, heads: list[str]) -> dict[str, list[str]]:
    """Return the parents of each commit that the heads have and the base lacks, all by short id."""
    rows = repository.run("cat-file", "--batch-check", stdin="\n".join(heads).encode(), env=OFFLINE)
    present = [row[0] for row in map(str.split, rows.splitlines()) if row[1:2] == ["commit"]]
    log = repository.log([*present, f"^{base}"], f"--max-count={_MOST_COMMITS}", offline=True)
    return {commit.sha[:SHORT_ID]: [parent[:SHORT_ID] for parent in commit.parents] for commit in log}
