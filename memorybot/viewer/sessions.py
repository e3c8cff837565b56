"""The list of sessions, and one as a conversation."""

from collections import Counter
from collections.abc import Callable, Sequence

from flask import Blueprint, request

from memorybot.engine.score import EXPLICIT
from memorybot.records import Digest, Event
from memorybot.report.exchanges import CALLS
from memorybot.store import Store
from memorybot.viewer import shared
from memorybot.viewer.conversation import blocks
from memorybot.viewer.page import MissingError, current_site, page
from memorybot.viewer.paging import Pagination

pages = Blueprint("sessions", __name__)

_EVENTS_A_PAGE = 200
_SESSIONS_A_PAGE = 40
_TURNS_A_PAGE = 50
_ASIDE_A_PAGE = 10


@pages.get("/sessions")
def index() -> str:
    site, agent = current_site(), request.args.get("agent", "")
    with site.store() as store:
        own, theirs = store.catalog.agents(), site.shared.listed(store)
        source = request.args.get("from", "team" if theirs and not own else "clone")
        agents = Counter(each.agent for each in theirs) if source == "team" else Counter(own)
        paging = Pagination.asked(agents[agent] if agent else agents.total(), _SESSIONS_A_PAGE)
        if source == "team":
            listed = paging.of([each for each in theirs if agent in ("", each.agent)])
        else:
            listed = store.catalog.sessions(paging.offset, paging.size, agent).sessions
    sources = [("clone", "This clone", sum(own.values())), ("team", "Shared by the team", len(theirs))]
    return page(
        "sessions",
        sessions=listed,
        pages=paging,
        source=source,
        sources=sources if theirs else [],
        agent=agent,
        agents=agents,
    )


@pages.get("/sessions/<name:session>")
def one(session: str) -> str:
    site = current_site()
    with site.store() as store:
        stored = store.catalog.session(session)
        if not (digest := stored.digest if stored else site.shared.digest(store, session)):
            raise MissingError(
                f"No session has the id {session}.",
                "It may have been forgotten, or have expired. One that a teammate shared needs the team's key.",
            )
        only_turns = request.args.get("show") == "turns"
        if stored and not only_turns:
            total, target = stored.events, _stored_target(store, session)
            paging, events, target = _page(total, target, lambda *part: store.catalog.events(session, *part))
        else:
            paging, events, target = _digest_page(digest, only_turns)
    return page(
        "session",
        summary=stored.summary if stored else shared.summary_of(digest),
        stored=stored,
        digest=digest,
        only_turns=only_turns,
        blocks=list(blocks(events, target, digest, site.fates.get(site.repository()))),
        is_lost=target is None and ("at" in request.args or "line" in request.args),
        cut_off=EXPLICIT,
        pages=paging,
        commit_pages=_commit_pages(digest),
        relative_pages=Pagination.asked(len(stored.relatives) if stored else 0, _ASIDE_A_PAGE, "related"),
    )


def _page(
    total: int, target: int | None, read: Callable[[int, int], Sequence[Event]], size: int = _EVENTS_A_PAGE
) -> tuple[Pagination, Sequence[Event], int | None]:
    """The page that holds the target, or else the one that was asked for; its events; the target among them."""
    paging = Pagination.asked(total, size) if target is None else Pagination(total, size, target // size + 1)
    return paging, read(paging.offset, size), None if target is None else target % size


def _digest_page(digest: Digest, only_turns: bool) -> tuple[Pagination, Sequence[Event], int | None]:
    events = [each for each in shared.events_of(digest) if each.kind == "human" or not only_turns]
    size = _TURNS_A_PAGE if only_turns else _EVENTS_A_PAGE
    return _page(len(events), _target(events), lambda start, limit: events[start : start + limit], size)


def _stored_target(store: Store, session: str) -> int | None:
    if "line" in request.args:
        return _target(store.archive.events(session))
    position = store.catalog.locate(request.args.get("at", ""))
    return position.index if position and position.session == session else None


def _target(events: Sequence[Event]) -> int | None:
    """Evidence names a turn by its key, and a call by its line."""
    key, line = request.args.get("at") or None, request.args.get("line", type=int)
    found = (
        n for n, each in enumerate(events) if each.key == key or (each.line == line and each.kind in CALLS)
    )
    return next(found, None)


def _commit_pages(digest: Digest) -> Pagination:
    shas, wanted = [each.sha for each in digest.commits], request.args.get("commit")
    if wanted in shas:
        return Pagination(len(shas), _ASIDE_A_PAGE, shas.index(wanted) // _ASIDE_A_PAGE + 1, "commits")
    return Pagination.asked(len(shas), _ASIDE_A_PAGE, "commits")
