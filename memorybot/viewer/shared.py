"""The team's digests, in the shape of stored sessions."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from memorybot.records import Action, Digest, Event, EventKind
from memorybot.store import Store
from memorybot.store.catalog import SessionSummary
from memorybot.store.inbox import is_forgotten

_NEVER = datetime.fromtimestamp(0, UTC)


class SharedSessions:
    """They are read once, so each question asks the store which have been forgotten since."""

    def __init__(self, digests: Iterable[Digest]) -> None:
        self._digests = {each.session: each for each in digests}
        listed = (summary_of(each) for each in self._digests.values() if each.kind != "subagent")
        self._listed = sorted(listed, key=lambda each: (each.began, each.id), reverse=True)
        self._holders = {turn.key: each.session for each in self._digests.values() for turn in each.turns}

    def listed(self, store: Store) -> list[SessionSummary]:
        """Newest first, without those that this clone has in full."""
        own, forgotten = store.archive.families(self._digests), store.erasure.forgotten()
        return [
            each
            for each in self._listed
            if each.id not in own and not (forgotten and is_forgotten(self._digests[each.id], forgotten))
        ]

    def digest(self, store: Store, session: str) -> Digest | None:
        digest = self._digests.get(session)
        return digest if digest and not is_forgotten(digest, store.erasure.forgotten()) else None

    def holding(self, store: Store, key: str) -> Digest | None:
        return self.digest(store, self._holders[key]) if key in self._holders else None


def summary_of(digest: Digest) -> SessionSummary:
    times = [*(turn.at for turn in digest.turns), *(commit.at for commit in digest.commits)]
    times = times or [digest.collected or _NEVER]
    return SessionSummary(
        id=digest.session,
        family=digest.family,
        agent=digest.agent,
        kind=digest.kind,
        branch="",
        began=min(times),
        ended=max(times),
        turns=len(digest.turns),
        opening=digest.turns[0].text if digest.turns else "",
        commits=digest.commits,
    )


def events_of(digest: Digest) -> list[Event]:
    return sorted(_events(digest), key=lambda each: each.line)


def _events(digest: Digest) -> Iterator[Event]:
    for turn in digest.turns:
        if turn.before:
            yield Event(key="", kind="agent", line=turn.line, at=turn.at, text=turn.before)
        yield Event(key=turn.key, kind="human", line=turn.line, at=turn.at, text=turn.text)
        yield from (_event("command", step) for step in turn.steps)
    for failure in digest.failures:
        yield _event("command", failure).but(
            failed=True, output=failure.fix and f"What worked: {failure.fix}"
        )
    for search in digest.searches:
        yield _event("tool", search).but(output=f"Read next: {search.file}")


def _event(kind: EventKind, action: Action) -> Event:
    return Event(key="", kind=kind, line=action.line, at=action.at, text=action.text)
