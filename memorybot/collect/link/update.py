"""The linking pass. Links are worked out afresh from stored facts, so the order of sweeps does not matter."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from memorybot.collect.link.activity import author_mark, note_activity
from memorybot.collect.link.history import CommitReader, CommitScanner
from memorybot.collect.link.match import LONGEST_WAIT, Link, Matching
from memorybot.collect.link.rewrites import DAY, SQUASH_HORIZON, Graph
from memorybot.collect.prune import MESSAGE_LIMIT
from memorybot.git import Repository
from memorybot.records import Hints, LinkedCommit, Session
from memorybot.redact import excerpt
from memorybot.redact.marks import HOME
from memorybot.store import Store
from memorybot.store.links import CommitFacts, Links, Worker

_LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


def distinct(graph: Graph, links: Sequence[Link]) -> list[Link]:
    """One link for each piece of work, given the strongest first. An amend with a new subject is new work."""
    kept: list[Link] = []
    for link in sorted(links, key=lambda each: (each.at, -len(each.forms))):
        place = next((n for n, each in enumerate(kept) if _continues(graph, each, link)), None)
        if place is None:
            kept.append(link)
        elif links.index(link) < links.index(kept[place]):
            earlier = kept[place]
            kept[place] = Link(earlier.forms, link.basis, earlier.at, earlier.told_by, earlier.typed)
    return kept


def _continues(graph: Graph, earlier: Link, later: Link) -> bool:
    if later.forms[0] == earlier.forms[0]:
        return True
    first, second = (graph.known(link.told_by)[:1] for link in (earlier, later))
    if later.forms[0] not in earlier.forms and not (second and second[0].sha in earlier.forms):
        return False
    reworded = [each.subjects for each in first] != [each.subjects for each in second]
    return later.basis == "inferred" or not reworded


def pair_up(links: Sequence[Link], stored: Iterable[LinkedCommit]) -> list[tuple[Link, LinkedCommit | None]]:
    """Each link with the entry that it had: under its own id or, failing that, under a later form's."""
    free = list(stored)
    entries: dict[Link, LinkedCommit] = {}
    for depth in (1, None):
        for link in links:
            names = link.forms[:depth]
            entry = next((each for each in free if any(name.startswith(each.sha) for name in names)), None)
            entry = entry or next((each for each in free if each.sha.startswith(link.forms[0])), None)
            if entry and link not in entries:
                entries[link] = entry
                free.remove(entry)
    return [(link, entries.get(link)) for link in links]


def needs_message(link: Link, stored: LinkedCommit | None) -> bool:
    return stored is None or stored.message in ("", link.typed)


def entry(link: Link, stored: LinkedCommit | None, messages: Mapping[str, str], cwd: str) -> LinkedCommit:
    """`messages` are not redacted yet, and `cwd` is."""
    message = stored.message if stored else link.typed
    told = next((messages[sha] for sha in link.told_by if sha in messages), None)
    if told is not None and needs_message(link, stored):
        message = excerpt(told, MESSAGE_LIMIT)
    if cwd.count("/") > 1 or cwd.startswith("~/"):
        message = message.replace(f"{cwd.rstrip('/')}/".replace("~/", f"{HOME}/", 1), "")
    sha = stored.sha if stored else link.forms[0]
    place = next((n for n, form in enumerate(link.forms) if form.startswith(sha)), 0)
    at = datetime.fromtimestamp(min(max(link.at, 0), _LAST_SECOND), UTC)
    return LinkedCommit(sha=sha, message=message, at=at, basis=link.basis, became=link.forms[place + 1 :])


_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def link_sessions(repository: Repository, store: Store, hints: Hints) -> None:
    """Keeps the hints, and brings every digest's commits up to date."""
    links, now = store.links, int(time.time())
    _keep(links, hints, now)
    for session in links.sessions_without_activity():
        _adopt(store, session)

    history = CommitReader(repository)
    surveyor = CommitScanner(history, links)
    changed, hinted = links.changed_workers(), links.fresh_hints()
    if not (changed or hinted or surveyor.refs_moved):
        return
    # One transaction: a pass that is interrupted leaves everything for the next.
    with links.transaction():
        began = min([now, *(worker.activity.began for worker in changed)])
        printed = {call.sha for worker in changed for call in worker.activity.calls if call.sha}
        learned = surveyor.read(began - DAY, printed | hinted, now)
        times = [each.authored for sha in hinted for each in links.commits_named(sha)]
        since = min([began, *times]) - LONGEST_WAIT
        if learned or surveyor.refs_moved:
            since = min([since, now - SQUASH_HORIZON, *(_bears_since(links, each) for each in learned)])
        if workers := links.workers_since(since):
            _relink(history, surveyor, store, workers)
        links.note_linked(worker.id for worker in changed)
        links.settle_hints()
        links.expire_hints(now)


def _keep(links: Links, hints: Hints, now: int) -> None:
    with links.transaction():
        links.add_hints((pair for pair in hints.commits if _FULL_ID.fullmatch(pair[0])), now)
        links.add_rewrites((pair for pair in hints.rewrites if all(map(_FULL_ID.fullmatch, pair))), now)


def _adopt(store: Store, session: str) -> None:
    """For a session from a store of format 1. Its commits were checked then, so they count as typed."""
    events = tuple(
        event.but(text="\n".join([event.text, *(commit.message for commit in event.commits)]))
        for event in store.archive.events(session)
    )
    keys = {event.key for event in events}
    note_activity(store.links, Session(agent="", id=session, events=events), keys, local=False)


def _bears_since(links: Links, commit: CommitFacts) -> int:
    """The earliest end of a session whose links this commit could change."""
    rewrites = len(links.commits_marked(commit.authorship, commit.authored, commit.authored)) > 1
    return min(
        commit.committed - SQUASH_HORIZON, commit.authored - LONGEST_WAIT if rewrites else commit.committed
    )


def _relink(history: CommitReader, surveyor: CommitScanner, store: Store, workers: Sequence[Worker]) -> None:
    # Sessions just before these may have the better claim to a commit.
    rivals = store.links.workers_since(min(each.activity.began for each in workers) - LONGEST_WAIT)
    floor = min(each.activity.began for each in rivals) - DAY
    trunk = history.trunk(surveyor.branches)
    live = history.reachable(surveyor.live_tips(), floor)
    graph = Graph(store.links, live, settled=history.reachable([trunk] if trunk else [], floor))
    own_author = author_mark(history.own_address())
    matching = Matching(graph, rivals, own_author)
    if matching.wanted_patches:
        store.links.save_patch_ids(history.patch_ids(matching.wanted_patches))
        matching = Matching(graph, rivals, own_author)

    stored = {each.id: store.archive.linked_commits(each.id) for each in workers}
    pairs = {each.id: pair_up(distinct(graph, matching.links[each.id]), stored[each.id]) for each in workers}
    unread = {
        sha
        for each in pairs.values()
        for link, old in each
        if needs_message(link, old)
        for sha in link.told_by
    }
    messages = {commit.sha: commit.message for commit in history.commits(history.present(unread))}
    for worker in workers:
        entries = tuple(entry(link, old, messages, worker.cwd) for link, old in pairs[worker.id])
        if entries != stored[worker.id]:
            store.archive.set_linked_commits(worker.id, entries)
