"""The linking pass. Links are worked out afresh from stored facts, so the order of sweeps does not matter."""

import re
import time
from collections.abc import Sequence

from memorybot.capture.link.activity import note_activity
from memorybot.capture.link.entries import distinct, entry, needs_message, pair_up
from memorybot.capture.link.graph import DAY, SQUASH_HORIZON, Graph
from memorybot.capture.link.history import History
from memorybot.capture.link.infer import LONGEST_WAIT
from memorybot.capture.link.marks import author_mark
from memorybot.capture.link.match import Matching
from memorybot.capture.link.survey import Surveyor
from memorybot.git import Repository
from memorybot.records import Hints, Session
from memorybot.store import Store
from memorybot.store.link_records import CommitFacts, Worker
from memorybot.store.links import Links

_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def link_sessions(repository: Repository, store: Store, hints: Hints) -> None:
    """Keeps the hints, and brings every digest's commits up to date."""
    links, now = store.links, int(time.time())
    _keep(links, hints, now)
    for session in links.sessions_without_activity():
        _adopt(store, session)

    history = History(repository)
    surveyor = Surveyor(history, links)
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


def _relink(history: History, surveyor: Surveyor, store: Store, workers: Sequence[Worker]) -> None:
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
