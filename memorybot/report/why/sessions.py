"""Finds the exchanges that wrote a line, among the sessions that are linked to its commit."""

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import IntEnum
from functools import cache
from itertools import takewhile, zip_longest

from memorybot.git import Repository
from memorybot.records import Digest, Event, LinkedCommit
from memorybot.report.exchanges import CALLS, cut, is_prompt
from memorybot.report.why.answer import Basis, Told
from memorybot.report.why.blame import BlamedLines, adds, changed_files, last_change
from memorybot.shell import is_inside
from memorybot.store.archive import Archive
from memorybot.wording import terms

# What people say to keep an agent going, which tells nothing of the work.
_GO_AHEAD = terms(
    """yes yeah yep yup y ok okay k sure fine good great nice cool perfect right correct agreed lgtm thanks thank
    go ahead on continue proceed resume carry keep going next try retry sounds looks like lets but both them one two
    first second option a b c 1 2 3 4 5 fix fixes apply implement address change changes update plan that done
    comit commit push merge rebase main master pr branch up out everything work works way
    approach suggestion suggested recommended"""
)
_LONGEST_GO_AHEAD = 200
_SUMMARY_LENGTH = 160
# Claude Code logs a failed request as a message of the agent's.
_OUTAGE = "API Error: "
_TRANSCRIPT = re.compile(r"[/\\]([0-9a-f-]{36})\.jsonl")
_LAST_CALL = re.compile(r"(?:^| )\[(?!\.\.\.\])[^\[]*(?:\[\.\.\.\][^\[]*)?\]\Z")


@dataclass
class LinkedExchange:
    """One may open with an approved `plan` and no request, or with neither.

    `edits` are files with the time of each change. A digest shows some only to have been changed `nearby`.
    """

    session: str
    line: int
    at: datetime
    asked: str = ""
    plan: str = ""
    said: list[str] = field(default_factory=list)
    commands: list[tuple[datetime, str]] = field(default_factory=list)
    edits: list[tuple[datetime, str]] = field(default_factory=list)
    nearby: list[str] = field(default_factory=list)

    @property
    def is_go_ahead(self) -> bool:
        return 0 < len(self.asked) < _LONGEST_GO_AHEAD and terms(self.asked) <= _GO_AHEAD

    @property
    def conclusion(self) -> str | None:
        """The last words are often only "Pushed."."""
        said = [each for each in self.said if not each.startswith(_OUTAGE)]
        summaries = [each for each in said if len(each) >= _SUMMARY_LENGTH]
        return (summaries or said)[-1] if said else None


def from_archive(
    timeline: Iterable[tuple[Event, str]], subagents: Container[str] = ()
) -> list[LinkedExchange]:
    """Of events with their sessions. A subagent's work belongs to the exchange that it ran in."""
    told = (pair for pair in timeline if pair[1] not in subagents or pair[0].kind in CALLS)
    exchanges = cut(sorted(told, key=lambda pair: pair[0].at), lambda each: is_prompt(each) or each.is_plan)
    return [_exchange(*each) for each in exchanges]


def _exchange(session: str, events: Sequence[Event]) -> LinkedExchange:
    first = events[0]
    return LinkedExchange(
        session,
        first.line,
        first.at,
        asked=first.text if is_prompt(first) else "",
        plan=first.text.partition("\n")[2].strip() if first.is_plan else "",
        said=[each.text for each in events if each.kind == "agent" and not each.is_plan],
        commands=[(each.at, each.text) for each in events if each.kind == "command"],
        edits=[(each.at, file) for each in events if not each.failed for file in each.files],
    )


def planned_in(plan: str) -> str | None:
    """Claude Code ends a plan with the transcript that it was made in."""
    found = _TRANSCRIPT.search(plan)
    return found[1] if found else None


def request_for_plan(planning: Sequence[LinkedExchange]) -> LinkedExchange | None:
    """The first thing that was asked after that session's last edit in the repository."""
    last = takewhile(lambda each: not any(is_inside(file) for _, file in each.edits), reversed(planning))
    return next((each for each in reversed(list(last)) if each.asked and not each.is_go_ahead), None)


def from_digests(family: Sequence[Digest]) -> list[LinkedExchange]:
    """A turn lists files that were changed just before or after it, so one that two turns list lies between."""
    exchanges = []
    for digest in family:
        earlier: set[str] = set()
        if opening := _opening(digest):
            exchanges.append(opening)
            earlier = {file for _, file in opening.edits}
        for turn, following in zip_longest(digest.turns, digest.turns[1:]):
            here = set(turn.setting.files)
            after = set(following.setting.files) if following else here - earlier
            edited = (here & after).union(*(step.after for step in turn.steps))
            said = _LAST_CALL.sub("", following.before) if following else ""
            exchanges.append(
                LinkedExchange(
                    digest.session,
                    turn.line,
                    turn.at,
                    turn.text,
                    said=[said] if said else [],
                    commands=[(step.at, step.text) for step in turn.steps],
                    edits=[(turn.at, file) for file in sorted(edited)],
                    nearby=sorted(here | after),
                )
            )
            earlier = edited
    return sorted(exchanges, key=lambda each: each.at)


def _opening(digest: Digest) -> LinkedExchange | None:
    """The work before the first turn, as on a plan. The digest's files are in the order of their first change."""
    first = digest.turns[0] if digest.turns else None
    at = first.at if first else min((each.at for each in digest.commits), default=None)
    if at is None or (first and not first.before):
        return None
    later = {file for turn in digest.turns[1:] for file in turn.setting.files}
    own = set(first.setting.files if first else ())
    files = (file for file in digest.files if file not in later or file in own)
    said = _LAST_CALL.sub("", first.before) if first else ""
    return LinkedExchange(
        digest.session, 1, at, said=[said] if said else [], edits=[(at, file) for file in files]
    )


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
class _Candidate:
    exchanges: Sequence[LinkedExchange]
    place: int
    agent: str
    basis: Basis
    linked_as: str
    shared: bool
    sign: _Sign
    edits: int

    @property
    def exchange(self) -> LinkedExchange:
        return self.exchanges[self.place]

    @property
    def request(self) -> LinkedExchange:
        """The last in which the person said what they wanted."""
        earlier = self.exchanges[max(self.place - _LOOK_BACK, 0) : self.place + 1]
        return next((each for each in reversed(earlier) if not each.is_go_ahead), self.exchange)


class LinkedSessions:
    """`shared` are the team's digests. This clone's own sessions are read in full."""

    def __init__(self, repository: Repository, archive: Archive, shared: Sequence[Digest]) -> None:
        self._repository = repository
        self._archive = archive
        self._shared = shared
        self._changed = cache(lambda sha: changed_files(repository, sha))

    def behind(self, written: BlamedLines, pull: int | None) -> list[Told]:
        """The likeliest first."""
        sha = written.commit.sha
        marks = [f'"{sha[:_SHORT_ID]}', *([f'/pull/{pull}"'] if pull else [])]
        candidates = [
            each
            for family, shared in self._families(marks)
            for each in self._linked(written, pull, family, shared)
        ]
        if all(each.sign < _Sign.COMMAND for each in candidates):
            candidates += self._unlinked(written)
        return [self._told(each, sha) for each in _best(candidates, written)]

    def _families(self, marks: Sequence[str]) -> Iterator[tuple[list[Digest], bool]]:
        """This clone's whose digests hold one of the marks, and the shared ones, each with whether it is shared."""
        own = self._archive.families_holding(marks)
        known = {each.family for each in own}
        families: dict[str, list[Digest]] = {}
        for digest in (*own, *(each for each in self._shared if each.family not in known)):
            families.setdefault(digest.family, []).append(digest)
        return ((family, name not in known) for name, family in families.items())

    def _exchanges(self, family: Sequence[Digest], shared: bool) -> list[LinkedExchange]:
        events = ((event, each.session) for each in family for event in self._archive.events(each.session))
        subagents = {each.session for each in family if each.kind == "subagent"}
        return from_digests(family) if shared else from_archive(events, subagents)

    def _unlinked(self, written: BlamedLines) -> Iterator[_Candidate]:
        """Links are lost where a squash takes in commits that this clone never saw."""
        file, end = written.file, written.commit.committed
        changed = self._changed(written.commit.sha) or set()
        start = max(last_change(self._repository, written), written.commit.authored - _LONGEST_WAIT)
        for family, shared in self._families([json.dumps(file, ensure_ascii=False)[1:]]):
            times = [turn.at for each in family for turn in each.turns]
            times += [commit.at for each in family for commit in each.commits]
            if times and not (min(times) - _LONGEST_WAIT <= end and start <= max(times) + _LONGEST_WAIT):
                continue
            exchanges = self._exchanges(family, shared)
            edits = [[name for at, name in each.edits if start < at <= end] for each in exchanges]
            names = {name for each in edits for name in each if is_inside(name)}
            if 2 * len(names & changed) <= len(names):
                continue
            for place, own in enumerate(edits):
                if file in own:
                    yield _Candidate(
                        exchanges, place, family[0].agent, "files", "", shared, _Sign.EDIT, own.count(file)
                    )

    def _linked(
        self, written: BlamedLines, pull: int | None, family: Sequence[Digest], shared: bool
    ) -> Iterator[_Candidate]:
        links = sorted((link for each in family for link in each.commits), key=lambda each: each.at)
        ours = [each for each in links if _is_form_of(each, written)]
        opened_pull = any(url.endswith(f"/pull/{pull}") for each in family for url in each.pull_requests)
        if not (ours or opened_pull):
            return
        exchanges = self._exchanges(family, shared)
        changed = self._changed(written.commit.sha) or set()
        # An edit goes into the next commit that holds its file.
        takers = [each for each in links if each in ours or written.file in self._files_of(each)]
        exact = [each for each in ours if written.text and self._added_line(each, written)]
        end = written.commit.committed if not ours or ours[-1].became else ours[-1].at

        def weigh(at: datetime, sign: _Sign) -> tuple[_Sign, LinkedCommit | None]:
            later = [each for each in takers if each.at + _ROUNDING >= at and self._may_hold(each, written)]
            link = next((each for each in later if each in ours), ours[-1] if ours else None)
            if ours and later and later[0] not in ours:
                return min(sign, _Sign.EARLIER_EDIT), link
            return _Sign.EDIT_FOR_LINE if sign is _Sign.EDIT and later and link in exact else sign, link

        for place, exchange in enumerate(exchanges):
            signs = [
                weigh(at, sign)
                for at, sign in _signs(exchange, written.file, changed)
                if at <= end + _ROUNDING
            ]
            if signs:
                sign, link = max(signs, key=lambda pair: pair[0])
                edits = sum(each is sign for each, _ in signs)
                basis: Basis = link.basis if link else "pull"
                known_as = link.sha if link else ""
                yield _Candidate(exchanges, place, family[0].agent, basis, known_as, shared, sign, edits)

    def _told(self, found: _Candidate, sha: str) -> Told:
        exchange, request = found.exchange, found.request
        was_agreed = request is not exchange
        offered = request.plan or (found.exchanges[found.place - 1].conclusion if was_agreed else None)
        if planning := planned_in(request.plan):
            events = [(each, planning) for each in self._archive.events(planning)]
            request = request_for_plan(from_archive(events)) or request
        return Told(
            session_id=request.session,
            agent=found.agent,
            shared=found.shared,
            link=found.basis,
            linked_as=None if sha.startswith(found.linked_as) else found.linked_as,
            edited=found.sign >= _Sign.COMMAND,
            line=request.line,
            at=request.at,
            asked=request.asked or None,
            offered=offered,
            agreed=exchange.asked if was_agreed else None,
            concluded=exchange.conclusion,
        )

    def _files_of(self, link: LinkedCommit) -> set[str]:
        return self._changed(link.sha) or self._changed(link.latest) or set()

    def _may_hold(self, link: LinkedCommit, written: BlamedLines) -> bool:
        files = self._changed(link.sha)
        return files is None or written.file in files

    def _added_line(self, link: LinkedCommit, written: BlamedLines) -> bool:
        return bool(link.became) and adds(self._repository, link.sha, written)


def _is_form_of(link: LinkedCommit, written: BlamedLines) -> bool:
    """A teammate's clone may not have seen the rebase or the squash, which keep the date or list the subject."""
    commit = written.commit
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
    """A session names files from its own folder, which may be a subfolder or another worktree."""
    name = name.replace("\\", "/").replace("../", "").removeprefix("./")
    if name == file or (file.endswith(f"/{name}") and name not in changed):
        return True
    return name.endswith(f"/{file}") and not any(
        len(other) > len(file) and f"/{name}".endswith(f"/{other}") for other in changed
    )


def _best(candidates: Sequence[_Candidate], written: BlamedLines) -> list[_Candidate]:
    """Of those with the strongest sign, the ones that speak of the line. No edit's text is kept."""
    strongest = max((each.sign for each in candidates), default=_Sign.NONE)
    rivals = [each for each in candidates if each.sign is strongest]
    rivals.sort(key=lambda each: each.exchange.at, reverse=True)  # The later wins a tie.
    spoken = [
        _words(" ".join([each.request.asked, each.request.plan, each.exchange.asked, *each.exchange.said]))
        for each in rivals
    ]
    rarity = Counter(word for words in spoken for word in words)
    wanted = dict.fromkeys(_words(written.commit.subject), 0.3)
    wanted |= dict.fromkeys(_words(written.around), 0.5) | dict.fromkeys(_words(written.text), 2.0)

    def score(place: int) -> float:
        shared = spoken[place] & wanted.keys()
        said = sum(wanted[word] * math.log((len(rivals) + 1) / rarity[word]) for word in shared)
        return (1 + said) * math.sqrt(rivals[place].edits)

    ranked = [rivals[place] for place in sorted(range(len(rivals)), key=score, reverse=True)]
    distinct = {id(each.request): each for each in reversed(ranked)}.values()
    best = [each for each in ranked if any(each is other for other in distinct)]
    return best[: _SHOWN if strongest >= _Sign.COMMAND and written.text else 1]


def _words(text: str) -> frozenset[str]:
    """Names count whole as well as by their parts."""
    return terms(_HUMP.sub(" ", text)).union(
        name for name in _NAME.findall(text) if "_" in name or _HUMP.search(name)
    )
