"""Joins sessions and pull requests into pieces of work, and says which were given up."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from memorybot.gather.bookmark import Bookmark
from memorybot.gather.commits import SHORT_ID, BaseCommits
from memorybot.records import Digest, LinkedCommit, Origin
from memorybot.text import fingerprint

_PULL_URL = re.compile(r"/([\w.-]+/[\w.-]+)/pull/(\d{1,9})\b")
_MOST_REMEMBERED = 5_000


class WorkGroups:
    """The sessions and pull requests that belong together, since each piece of work is one sighting.

    `names` are the repository's, as lower-case `owner/name`. With none, any pull request's address counts.
    """

    def __init__(
        self,
        digests: Sequence[Digest],
        base: BaseCommits,
        branches: Mapping[str, int],
        bookmark: Bookmark,
        names: Collection[str],
    ) -> None:
        self._base = base
        self._pulls = bookmark.pulls
        self._branches = branches
        self._linked = {commit.sha: commit for digest in digests for commit in digest.commits}
        joins = {
            (number, _node(digest.family))
            for digest in digests
            for number in self._pulls_of_session(digest, names)
        }
        self.joins = tuple(sorted(joins.union(bookmark.joins))[-_MOST_REMEMBERED:])

        self._parents: dict[str, str] = {}
        for number, family in self.joins:
            self._unite(pull_sighting(number), family)
        for digest in digests:
            # A stored quote may carry the name that its family had before a fork was found.
            self._unite(_node(digest.session), _node(digest.family))
        self._names: dict[str, str] = {}
        joined = (pull_sighting(number) for number, _ in self.joins)
        for name in (*sorted(digest.family for digest in digests), *joined):
            self._names.setdefault(self._root(_node(name)), name)
        self.abandoned = self._find_abandoned(digests, bookmark.abandoned)
        self._abandoned = frozenset(self.abandoned)

    def current(self, origin: Origin) -> Origin:
        """Return the origin with the sighting of its whole piece of work."""
        name = self._names.get(self._root(_node_of(origin)), origin.sighting)
        return origin if name == origin.sighting else origin.but(sighting=name)

    def is_abandoned(self, origin: Origin) -> bool:
        """Return whether the origin's own commit was reverted, or its work was given up."""
        if origin.kind == "commit" or origin.id in self._linked:
            linked = self._linked.get(origin.id)
            if (self._stands(linked) is False) if linked else self._base.is_reverted(origin.id):
                return True
        return _node_of(origin) in self._abandoned

    def pulls_of(self, origin: Origin) -> list[int]:
        """Return the pull requests that a session's work went into."""
        return [number for number, family in self.joins if family == _node(origin.sighting)]

    def is_given_up(self, family: str) -> bool:
        return _node(family) in self._abandoned

    def _pulls_of_session(self, digest: Digest, names: Collection[str]) -> Iterator[int]:
        for match in filter(None, map(_PULL_URL.search, digest.pull_requests)):
            if not names or match[1].lower() in names:
                yield int(match[2])
        for commit in digest.commits:
            forms = commit.forms
            owners = {self._base.owner(sha) for sha in forms}
            owners |= {self._branches.get(sha[:SHORT_ID]) for sha in forms}
            # The digest may have left its clone before the squash came back to it.
            if not any(map(self._base.find, forms)):
                owners.add(self._base.squashed_into(commit.message, commit.at))
            yield from filter(None, owners)

    def _root(self, node: str) -> str:
        while node in self._parents:
            node = self._parents[node]
        return node

    def _unite(self, node: str, other: str) -> None:
        if (first := self._root(node)) != (second := self._root(other)):
            self._parents[first] = second

    def _find_abandoned(self, digests: Sequence[Digest], before: Sequence[str]) -> tuple[str, ...]:
        """Return the work of which some was reverted or closed and none stands. If nothing is known, `before` holds."""
        numbers = {*self._pulls, *(number for number, _ in self.joins)}
        pulls = {pull_sighting(number): self._pull_stands(number) for number in sorted(numbers)}
        commits = [
            (_node(digest.family), self._stands(commit)) for digest in digests for commit in digest.commits
        ]
        stands: dict[str, bool] = {}
        for node, fate in (*pulls.items(), *commits):
            if fate is not None:
                stands[self._root(node)] = fate or stands.get(self._root(node), False)

        def is_abandoned(node: str) -> bool:
            fate = pulls.get(node) if ":" in node else stands.get(self._root(node))
            return node in remembered if fate is None else not fate

        remembered = set(before)
        families = sorted(
            {*(_node(digest.family) for digest in digests), *(family for _, family in self.joins)}
        )
        # A pull request that was never merged gave no evidence, so it need not be remembered.
        read = [pull_sighting(number) for number in sorted(numbers) if self._base.has_landed(number)]
        return tuple(filter(is_abandoned, dict.fromkeys([*before, *read, *families])))[-_MOST_REMEMBERED:]

    def _stands(self, commit: LinkedCommit) -> bool | None:
        """Return whether a commit is still on the base; None if it never was, or only takes other work back."""
        base = self._base
        landed = [sha for sha in commit.forms if base.find(sha)]
        if any(map(base.is_reverted, commit.forms)):
            # It may have been picked again since.
            return bool(landed) and not base.is_reverted(landed[-1]) and base.is_reverted(landed[0])
        return True if landed and not base.is_revert(landed[-1]) else None

    def _pull_stands(self, number: int) -> bool | None:
        """Return whether a pull request, or one that took its place, is open or merged; None if that is unknown."""
        if self._base.is_pull_reverted(number):
            return False
        if self._base.has_landed(number):
            return None if self._base.is_pull_a_revert(number) else True
        if (facts := self._pulls.get(number)) is None:
            return None
        if facts.state == "open":
            return True
        return any(
            other.state != "closed"
            and (other.head == facts.head or (other.branch == facts.branch and other.at >= facts.at))
            and not self._base.is_pull_reverted(successor)
            for successor, other in self._pulls.items()
        )


def pull_sighting(number: int) -> str:
    return f"pull:{number}"


def _node(sighting: str) -> str:
    """Return a sighting's name in the bookmark, which may be public, so a session goes by a hash."""
    return sighting if ":" in sighting else fingerprint("work", sighting, length=10)


def _node_of(origin: Origin) -> str:
    return pull_sighting(origin.pull) if origin.pull else _node(origin.sighting)
