"""Finds the exchanges that wrote a line, among the sessions that are linked to its commit."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from functools import cache

from memorybot.git import LogEntry, Repository
from memorybot.records import Digest, LinkedCommit
from memorybot.report.why.answer import WhyExchange, WhyLink
from memorybot.report.why.blame import Blamed, adds_line, changed_files, previous_change
from memorybot.report.why.exchanges import (
    LinkedExchange,
    from_archive,
    from_digests,
    planned_in,
    request_for_plan,
)
from memorybot.shell import is_in_checkout
from memorybot.store.archive import Archive
from memorybot.wording import terms

_SHOWN = 2
_SHORT_ID = 7
_ROUNDING = timedelta(seconds=2)
_ONE_COMMAND = timedelta(minutes=2)
_LONGEST_WAIT = timedelta(days=4)
_LOOK_BACK = 4
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_NAME = re.compile(r"\w{4,}")
_WRITES = re.compile(r"\b(?:sed -\w*i|perl -\w*i|tee|mv|cp|rm|apply_patch)\b|\bcat\s*(?:>|<<)|\.write")


class _Sign(IntEnum):
    """What shows that an exchange changed the file, weakest first."""

    NONE = 0
    EARLIER_EDIT = 1  # Which another commit may have taken.
    NEARBY = 2
    COMMAND = 3
    EDIT = 4
    EDIT_FOR_LINE = 5  # Before the very commit, of those that were squashed, that added the line.


@dataclass(frozen=True)
class _CandidateExchange:
    """The exchange at `place`, which may have written the line. It gave its strongest `sign` `edits` times."""

    exchanges: Sequence[LinkedExchange]
    place: int
    agent: str
    basis: WhyLink
    linked_as: str
    shared: bool
    sign: _Sign
    edits: int

    @property
    def exchange(self) -> LinkedExchange:
        return self.exchanges[self.place]

    @property
    def request(self) -> LinkedExchange:
        """The last exchange in which the person said what they wanted."""
        earlier = self.exchanges[max(self.place - _LOOK_BACK, 0) : self.place + 1]
        return next((exchange for exchange in reversed(earlier) if not exchange.is_go_ahead), self.exchange)

    @property
    def words(self) -> frozenset[str]:
        return _words(
            " ".join([self.request.asked, self.request.plan, self.exchange.asked, *self.exchange.said])
        )


class LinkedSessions:
    """This clone's sessions, which are read in full, and the digests that the team has `shared`."""

    def __init__(self, repository: Repository, archive: Archive, shared: Sequence[Digest]) -> None:
        self._repository = repository
        self._archive = archive
        self._shared = shared
        self._changed = cache(lambda sha: changed_files(repository, sha))

    def behind(self, blamed: Blamed, pull: int | None) -> list[WhyExchange]:
        """Return the exchanges that may have written the line or file, the likeliest first."""
        sha = blamed.commit.sha
        marks = [f'"{sha[:_SHORT_ID]}', *([f'/pull/{pull}"'] if pull else [])]
        candidates = [
            candidate
            for family, shared in self._families(marks)
            for candidate in self._linked(blamed, pull, family, shared)
        ]
        if all(candidate.sign < _Sign.COMMAND for candidate in candidates):
            candidates += self._unlinked(blamed)
        return [self._answer(candidate, sha) for candidate in _best(candidates, blamed)]

    def _families(self, marks: Sequence[str]) -> Iterator[tuple[list[Digest], bool]]:
        """Yield this clone's families that hold a mark, and all shared ones, each with whether it is shared."""
        own = self._archive.families_holding(marks)
        known = {digest.family for digest in own}
        families: dict[str, list[Digest]] = {}
        for digest in (*own, *(digest for digest in self._shared if digest.family not in known)):
            families.setdefault(digest.family, []).append(digest)
        return ((family, name not in known) for name, family in families.items())

    def _exchanges(self, family: Sequence[Digest], shared: bool) -> list[LinkedExchange]:
        if shared:
            return from_digests(family)
        sessions = [digest.session for digest in family]
        events = ((event, session) for session in sessions for event in self._archive.events(session))
        return from_archive(events, {digest.session for digest in family if digest.kind == "subagent"})

    def _unlinked(self, blamed: Blamed) -> Iterator[_CandidateExchange]:
        """Guess by the files that sessions edited. Links are lost when a squash takes in commits never seen here."""
        file, end = blamed.file, blamed.commit.committed
        changed = self._changed(blamed.commit.sha) or set()
        start = max(previous_change(self._repository, blamed), blamed.commit.authored - _LONGEST_WAIT)
        for family, shared in self._families([json.dumps(file, ensure_ascii=False)[1:]]):
            times = [turn.at for digest in family for turn in digest.turns]
            times += [commit.at for digest in family for commit in digest.commits]
            if times and not (min(times) - _LONGEST_WAIT <= end and start <= max(times) + _LONGEST_WAIT):
                continue
            exchanges = self._exchanges(family, shared)
            edits = [[name for at, name in exchange.edits if start < at <= end] for exchange in exchanges]
            names = {name for edited in edits for name in edited if is_in_checkout(name)}
            if 2 * len(names & changed) <= len(names):
                continue
            agent = family[0].agent
            for place, own in enumerate(edits):
                if file in own:
                    yield _CandidateExchange(
                        exchanges, place, agent, "files", "", shared, _Sign.EDIT, own.count(file)
                    )

    def _linked(
        self, blamed: Blamed, pull: int | None, family: Sequence[Digest], shared: bool
    ) -> Iterator[_CandidateExchange]:
        links = sorted((link for digest in family for link in digest.commits), key=lambda link: link.at)
        ours = [link for link in links if _is_form_of(link, blamed.commit)]
        opened_pull = any(url.endswith(f"/pull/{pull}") for digest in family for url in digest.pull_requests)
        if not (ours or opened_pull):
            return
        exchanges = self._exchanges(family, shared)
        changed = self._changed(blamed.commit.sha) or set()
        # An edit goes into the next commit that holds its file.
        holders = [link for link in links if link in ours or blamed.file in self._files_of(link)]
        exact = [link for link in ours if blamed.text and self._added_line(link, blamed)]
        end = blamed.commit.committed if not ours or ours[-1].became else ours[-1].at

        def weigh(at: datetime, sign: _Sign) -> tuple[_Sign, LinkedCommit | None]:
            later = [link for link in holders if link.at + _ROUNDING >= at and self._may_hold(link, blamed)]
            link = next((link for link in later if link in ours), ours[-1] if ours else None)
            if ours and later and later[0] not in ours:
                return min(sign, _Sign.EARLIER_EDIT), link
            return _Sign.EDIT_FOR_LINE if sign is _Sign.EDIT and later and link in exact else sign, link

        for place, exchange in enumerate(exchanges):
            seen = _signs(exchange, blamed.file, changed)
            signs = [weigh(at, sign) for at, sign in seen if at <= end + _ROUNDING]
            if signs:
                sign, link = max(signs, key=lambda pair: pair[0])
                edits = sum(other is sign for other, _ in signs)
                basis: WhyLink = link.basis if link else "pull"
                known_as = link.sha if link else ""
                yield _CandidateExchange(
                    exchanges, place, family[0].agent, basis, known_as, shared, sign, edits
                )

    def _answer(self, candidate: _CandidateExchange, sha: str) -> WhyExchange:
        exchange, request = candidate.exchange, candidate.request
        was_agreed = request is not exchange
        proposed = candidate.exchanges[candidate.place - 1].conclusion if was_agreed else None
        offered = request.plan or proposed
        if planning := planned_in(request.plan):
            events = [(event, planning) for event in self._archive.events(planning)]
            request = request_for_plan(from_archive(events)) or request
        return WhyExchange(
            session_id=request.session,
            agent=candidate.agent,
            shared=candidate.shared,
            link=candidate.basis,
            linked_as=None if sha.startswith(candidate.linked_as) else candidate.linked_as,
            edited=candidate.sign >= _Sign.COMMAND,
            line=request.line,
            at=request.at,
            asked=request.asked or None,
            offered=offered,
            agreed=exchange.asked if was_agreed else None,
            concluded=exchange.conclusion,
        )

    def _files_of(self, link: LinkedCommit) -> set[str]:
        return self._changed(link.sha) or self._changed(link.latest) or set()

    def _may_hold(self, link: LinkedCommit, blamed: Blamed) -> bool:
        files = self._changed(link.sha)
        return files is None or blamed.file in files

    def _added_line(self, link: LinkedCommit, blamed: Blamed) -> bool:
        return bool(link.became) and adds_line(self._repository, link.sha, blamed)


def _is_form_of(link: LinkedCommit, commit: LogEntry) -> bool:
    """Return whether the link is to this commit, by its id or, after a rebase never seen, by subject and date."""
    if any(commit.sha.startswith(form) for form in link.forms if len(form) >= _SHORT_ID):
        return True
    subject = link.message.partition("\n")[0]
    return bool(subject) and subject == commit.subject and abs(link.at - commit.authored) <= _ONE_COMMAND


def _signs(exchange: LinkedExchange, file: str, changed: Collection[str]) -> Iterator[tuple[datetime, _Sign]]:
    yield exchange.at, _Sign.NONE
    yield from ((at, _Sign.EDIT) for at, name in exchange.edits if _is_file(name, file, changed))
    yield from (
        (at, _Sign.COMMAND) for at, text in exchange.commands if file in text and _WRITES.search(text)
    )
    yield from ((exchange.at, _Sign.NEARBY) for name in exchange.nearby if _is_file(name, file, changed))


def _is_file(name: str, file: str, changed: Collection[str]) -> bool:
    """Return whether a session means this file. It names it from its own folder, such as another worktree."""
    name = name.replace("\\", "/").replace("../", "").removeprefix("./")
    if name == file or (file.endswith(f"/{name}") and name not in changed):
        return True
    return name.endswith(f"/{file}") and not any(
        len(other) > len(file) and f"/{name}".endswith(f"/{other}") for other in changed
    )


def _best(candidates: Sequence[_CandidateExchange], blamed: Blamed) -> list[_CandidateExchange]:
    """Rank those with the strongest sign by how much they speak of the line, since no edit's text is kept."""
    strongest = max((candidate.sign for candidate in candidates), default=_Sign.NONE)
    rivals = [candidate for candidate in candidates if candidate.sign is strongest]
    rivals.sort(key=lambda rival: rival.exchange.at, reverse=True)  # The later wins a tie.
    spoken = [rival.words for rival in rivals]
    rarity = Counter(word for words in spoken for word in words)
    wanted = dict.fromkeys(_words(blamed.commit.subject), 0.3)
    wanted |= dict.fromkeys(_words(blamed.around), 0.5) | dict.fromkeys(_words(blamed.text), 2.0)

    def score(place: int) -> float:
        shared = spoken[place] & wanted.keys()
        said = sum(wanted[word] * math.log((len(rivals) + 1) / rarity[word]) for word in shared)
        return (1 + said) * math.sqrt(rivals[place].edits)

    by_request: dict[int, _CandidateExchange] = {}
    for place in sorted(range(len(rivals)), key=score, reverse=True):
        by_request.setdefault(id(rivals[place].request), rivals[place])
    return list(by_request.values())[: _SHOWN if strongest >= _Sign.COMMAND and blamed.text else 1]


def _words(text: str) -> frozenset[str]:
    """Return the text's terms. Identifiers count whole as well as by their parts."""
    identifiers = (name for name in _NAME.findall(text) if "_" in name or _HUMP.search(name))
    return terms(_HUMP.sub(" ", text)).union(identifiers)
