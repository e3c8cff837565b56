"""Works out what a session adds to the store, and stores it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from memorybot.collect.link.activity import activity_of
from memorybot.collect.prune import prune
from memorybot.records import Digest, Event, LinkedCommit, Session
from memorybot.redact import redact
from memorybot.store import Store
from memorybot.store.archive import Archive
from memorybot.store.links import Activity

_OPENS_PULL = re.compile(r"\bgh pr create\b")
_PULL_URL = re.compile(r"https?://[\w.:-]{1,100}/[\w.-]{1,100}/[\w.-]{1,100}/pull/\d{1,9}\b")


@dataclass(frozen=True)
class SessionState:
    """A session less what was erased, with what the store holds of it. The defaults are a new session's.

    `owners` gives the session that holds each event that is stored already, by the event's key.
    """

    session: Session
    owners: dict[str, str] = field(default_factory=dict)
    stored_events: Sequence[Event] = ()
    commits: tuple[LinkedCommit, ...] = ()
    activity: Activity | None = None


@dataclass(frozen=True)
class SessionUpdate:
    """What to store. `session` is redacted, and has only the new events; `owners` hold the others, in order.

    `activity` is None if it has not changed. The digest's family is settled when it is stored.
    """

    session: Session
    owners: tuple[str, ...]
    digest: Digest
    activity: Activity | None
    is_local: bool


def state_of(store: Store, session: Session) -> SessionState:
    session = store.erasure.without_erased_events(session)
    store.archive.delete_events_after_gap(session)
    owners = store.archive.owners(event.key for event in session.events)
    has_grown = any(event.key not in owners for event in session.events)
    stored_events = tuple(store.archive.events(session.id)) if has_grown else ()
    commits = store.archive.linked_commits(session.id)
    return SessionState(session, owners, stored_events, commits, store.links.activity(session.id))


def update_for(state: SessionState, is_local: bool) -> SessionUpdate:
    """Redact and digest what is new. This is the slow part, and it needs no store, so any process can do it."""
    from memorybot.collect.digest import build_digest

    session, owners = state.session, state.owners
    own_keys = {event.key for event in session.events if owners.get(event.key, session.id) == session.id}
    activity = activity_of(session, own_keys, is_local, state.activity or Activity())
    new_events = tuple(event for event in session.events if event.key not in owners)
    urls = _pull_urls(session.pull_requests, session.events)
    redacted = prune(session.but(events=new_events, pull_requests=urls))
    return SessionUpdate(
        session=redacted,
        owners=tuple(owners[event.key] for event in session.events if event.key in owners),
        digest=build_digest(redacted, session.id, [*state.stored_events, *redacted.events], state.commits),
        activity=activity if activity.spans and activity != state.activity else None,
        is_local=is_local,
    )


def save_update(store: Store, update: SessionUpdate) -> None:
    archive, session = store.archive, update.session
    if update.activity:
        store.links.note_activity(session.id, update.activity)
    if session.events:
        relatives = {session.id, *session.parents, *update.owners}
        families = set(archive.families(relatives).values())
        # A parent that is not stored yet will find its family under its own id.
        family = min(families, default=None) or min(session.parents, default=session.id)
        archive.add(session, update.digest.but(family=family), kin=relatives | families)
    else:  # There is no new work, so the time of collection stays.
        archive.add_pull_requests(session.id, session.pull_requests)
        if update.is_local:
            archive.claim(session.id)
    if session.events or (update.owners and archive.families([session.id])):
        archive.add_usage(session.id, session.tokens, session.transcript_bytes)
    elif update.owners:  # A fork that was read first holds all of its events.
        archive.add_usage(update.owners[-1], session.tokens, 0)


def rebuild_lost_digests(archive: Archive) -> None:
    """Build from their events the digests that the recovery of a damaged store left as outlines."""
    for session, lost in archive.without_actions():
        from memorybot.collect.digest import build_digest

        events = archive.events(session.id)
        digest = build_digest(session, lost.family, events, lost.commits)
        archive.replace_digest(digest.but(person=lost.person))
        archive.add_pull_requests(session.id, _pull_urls((), events))


def _pull_urls(recorded: Iterable[str], events: Iterable[Event]) -> tuple[str, ...]:
    """Return the addresses that the agent `recorded`, and the last that each `gh pr create` printed."""
    outputs = (event.output for event in events if event.kind == "command" and _OPENS_PULL.search(event.text))
    printed = (url for output in outputs for url in _PULL_URL.findall(output)[-1:])
    return tuple(sorted(set(map(redact, [*recorded, *printed]))))
