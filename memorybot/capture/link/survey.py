"""Reads the commits that are new since the last pass, and stores what linking needs to know of them."""

import re
from collections.abc import Collection
from itertools import islice

from memorybot.capture.link.history import History, RawCommit
from memorybot.capture.link.marks import (
    FIXUP_PREFIX,
    PULL_SUFFIX,
    author_mark,
    opening_mark,
    path_mark,
    subject_mark,
)
from memorybot.capture.link.reflog import local_work
from memorybot.git import BOT_EMAIL
from memorybot.store.link_records import CommitFacts, Survey, mark
from memorybot.store.links import Links
from memorybot.text import fingerprint, one_line

# A forge lists subjects after stars; `git merge --squash` gives ids, and indents the messages.
_LISTED_SUBJECT = re.compile(r"^\* (.+)|^Date: .*\n\n {4}(.+)", re.MULTILINE)
_LISTED_ID = re.compile(r"^commit ([0-9a-f]{40,64})$", re.MULTILINE)
_MOST_FILES = 1_000


class Surveyor:
    def __init__(self, history: History, links: Links) -> None:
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
            Survey(state=self._state, shallow=self._shallow, floor=floor, tips=tuple(sorted(tips)))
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
