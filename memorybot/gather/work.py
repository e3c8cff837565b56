"""Joins sessions and pull requests into pieces of work, and says which were given up."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from memorybot.gather.bookmark import Bookmark
from memorybot.gather.commits import SHORT_ID, BaseCommits
from memorybot.records import Digest, LinkedCommit, Origin
from memorybot.text import fingerprint

_PULL_URL = re.compile(r"/([\w.-]+/[\w.-]+)/pull/(\d{1,9})\b")
_MOST_REMEMBERED = 5_000


def pull_sighting(number: int) -> str:
    return f"pull:{number}"


def _node(sighting: str) -> str:
    """A session goes by a hash, since the bookmark may be public."""
    return sighting if ":" in sighting else fingerprint("work", sighting, length=10)


class Work:
    """`names` are the repository's, as lower-case `owner/name`. With none, any pull request's address counts."""

    def __init__(
        self,
        digests: Sequence[Digest],
        mainline: BaseCommits,
        branches: Mapping[str, int],
        bookmark: Bookmark,
        names: Collection[str],
    ) -> None:
        self._mainline = mainline
        self._pulls = bookmark.pulls
        self._branches = branches
        self._linked = {commit.sha: commit for digest in digests for commit in digest.commits}
        found = {(number, _node(d.family)) for d in digests for number in self._pulls_of(d, names)}
        self.joins = tuple(sorted(found.union(bookmark.joins))[-_MOST_REMEMBERED:])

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
        self.abandoned = self._given_up(digests, bookmark.abandoned)
        self._abandoned = frozenset(self.abandoned)

    def current(self, origin: Origin) -> Origin:
        node = pull_sighting(origin.pull) if origin.pull else _node(origin.sighting)
        name = self._names.get(self._root(node), origin.sighting)
        return origin if name == origin.sighting else origin.but(sighting=name)

    def is_abandoned(self, origin: Origin) -> bool:
        if origin.kind == "commit" or origin.id in self._linked:
            linked = self._linked.get(origin.id)
            if (self._stands(linked) is False) if linked else self._mainline.is_reverted(origin.id):
                return True
        return (pull_sighting(origin.pull) if origin.pull else _node(origin.sighting)) in self._abandoned

    def pulls_of(self, origin: Origin) -> list[int]:
        """The pull requests that a session's work went into."""
        return [number for number, family in self.joins if family == _node(origin.sighting)]

    def is_given_up(self, family: str) -> bool:
        return _node(family) in self._abandoned

    def _pulls_of(self, digest: Digest, names: Collection[str]) -> Iterator[int]:
        for match in filter(None, map(_PULL_URL.search, digest.pull_requests)):
            if not names or match[1].lower() in names:
                yield int(match[2])
        for commit in digest.commits:
            forms = commit.forms
            owners = {
                *map(self._mainline.owner, forms),
                *(self._branches.get(sha[:SHORT_ID]) for sha in forms),
            }
            # The digest may have left its clone before the squash came back to it.
            if not any(map(self._mainline.find, forms)):
                owners.add(self._mainline.squashed_into(commit.message, commit.at))
            yield from filter(None, owners)

    def _root(self, node: str) -> str:
        while node in self._parents:
            node = self._parents[node]
        return node

    def _unite(self, one: str, other: str) -> None:
        if (first := self._root(one)) != (second := self._root(other)):
            self._parents[first] = second

    def _given_up(self, digests: Sequence[Digest], before: Sequence[str]) -> tuple[str, ...]:
        """Work is given up if some of it fell and none of it stands. Where nothing is known, the past holds."""
        numbers = {*self._pulls, *(number for number, _ in self.joins)}
        pulls = {pull_sighting(number): self._pull_stands(number) for number in sorted(numbers)}
        commits = [(_node(d.family), self._stands(commit)) for d in digests for commit in d.commits]
        stands: dict[str, bool] = {}
        for node, fate in (*pulls.items(), *commits):
            if fate is not None:
                stands[self._root(node)] = fate or stands.get(self._root(node), False)

        def has_fallen(node: str) -> bool:
            fate = pulls.get(node) if ":" in node else stands.get(self._root(node))
            return node in remembered if fate is None else not fate

        remembered = set(before)
        families = sorted({*(_node(d.family) for d in digests), *(family for _, family in self.joins)})
        # A pull request that was never merged gave no evidence, so it need not be remembered.
        read = [pull_sighting(number) for number in sorted(numbers) if self._mainline.has_landed(number)]
        return tuple(filter(has_fallen, dict.fromkeys([*before, *read, *families])))[-_MOST_REMEMBERED:]

    def _stands(self, commit: LinkedCommit) -> bool | None:
        """None if it has not reached the base, or only takes other work back."""
        mainline = self._mainline
        landed = [sha for sha in commit.forms if mainline.find(sha)]
        if any(map(mainline.is_reverted, commit.forms)):
            # It may have been picked again since.
            return bool(landed) and not mainline.is_reverted(landed[-1]) and mainline.is_reverted(landed[0])
        return True if landed and not mainline.is_revert(landed[-1]) else None

    def _pull_stands(self, number: int) -> bool | None:
        if self._mainline.is_pull_reverted(number):
            return False
        if self._mainline.has_landed(number):
            return None if self._mainline.is_pull_a_revert(number) else True
        if (facts := self._pulls.get(number)) is None:
            return None
        if facts.state == "open":
            return True
        return any(
            other.state != "closed"
            and (other.head == facts.head or (other.branch == facts.branch and other.at >= facts.at))
            and not self._mainline.is_pull_reverted(successor)
            for successor, other in self._pulls.items()
        )
