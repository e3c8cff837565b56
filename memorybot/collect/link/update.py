"""Brings every session's links up to date, from stored facts alone, so the order of sweeps does not matter."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from memorybot.collect.link.activity import author_mark
from memorybot.collect.link.history import CommitScanner, own_address, patch_ids, present
from memorybot.collect.link.match import LONGEST_WAIT, CommitLink, LinkMatcher
from memorybot.collect.link.rewrites import DAY, SQUASH_HORIZON, CommitGraph
from memorybot.collect.prune import MESSAGE_LIMIT
from memorybot.git import Repository
from memorybot.git.objects import OBJECT_ID
from memorybot.records import Hints, LinkedCommit
from memorybot.redact import excerpt
from memorybot.redact.marks import HOME
from memorybot.store import Store
from memorybot.store.links import CommitFacts, Links, SessionActivity

_LAST_SECOND = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


def link_sessions(repository: Repository, store: Store, hints: Hints) -> None:
    """Store the hooks' hints, and bring every digest's commits up to date."""
    links, now = store.links, int(time.time())
    with links.transaction():
        links.add_hints((pair for pair in hints.commits if OBJECT_ID.fullmatch(pair[0])), now)
        links.add_rewrites((pair for pair in hints.rewrites if all(map(OBJECT_ID.fullmatch, pair))), now)
    scanner = CommitScanner(repository, links)
    changed, hinted = links.changed_sessions(), links.fresh_hints()
    if not (changed or hinted or scanner.refs_moved):
        return
    # One transaction: a pass that is interrupted leaves everything for the next.
    with links.transaction():
        began = min([now, *(session.activity.began for session in changed)])
        printed = {call.sha for session in changed for call in session.activity.calls if call.sha}
        learned = scanner.scan(began - DAY, printed | hinted, now)
        times = [commit.authored for sha in hinted for commit in links.commits_named(sha)]
        since = min([began, *times]) - LONGEST_WAIT
        if learned or scanner.refs_moved:
            since = min([since, now - SQUASH_HORIZON, *(_affects_since(links, commit) for commit in learned)])
        if sessions := links.sessions_active_since(since):
            _relink(repository, scanner, store, sessions)
        links.note_linked(session.id for session in changed)
        links.settle_hints()
        links.expire_hints(now)


def _affects_since(links: Links, commit: CommitFacts) -> int:
    """Return the earliest end of a session whose links this commit could change."""
    since = commit.committed - SQUASH_HORIZON
    is_rewrite = len(links.commits_marked(commit.authorship, commit.authored, commit.authored)) > 1
    return min(since, commit.authored - LONGEST_WAIT) if is_rewrite else since


def _relink(
    repository: Repository, scanner: CommitScanner, store: Store, sessions: Sequence[SessionActivity]
) -> None:
    # Sessions just before these may have the better claim to a commit.
    rivals = store.links.sessions_active_since(
        min(session.activity.began for session in sessions) - LONGEST_WAIT
    )
    floor = min(rival.activity.began for rival in rivals) - DAY
    graph = CommitGraph(store.links, scanner.live_commits(floor), scanner.settled_commits(floor))
    own_author = author_mark(own_address(repository))
    matcher = LinkMatcher(graph, rivals, own_author)
    if matcher.wanted_patches:
        store.links.save_patch_ids(patch_ids(repository, matcher.wanted_patches))
        matcher = LinkMatcher(graph, rivals, own_author)

    stored = {session.id: store.archive.linked_commits(session.id) for session in sessions}
    pairs = {name: _pair_up(_distinct(graph, matcher.links[name]), stored[name]) for name in stored}
    unread = (link for paired in pairs.values() for link, old in paired if _needs_message(link, old))
    shas = present(repository, (sha for link in unread for sha in link.told_by))
    messages = {commit.sha: commit.message for commit in repository.log(shas, "--no-walk", offline=True)}
    for session in sessions:
        entries = tuple(_entry(link, old, messages, session.cwd) for link, old in pairs[session.id])
        if entries != stored[session.id]:
            store.archive.set_linked_commits(session.id, entries)


def _distinct(graph: CommitGraph, links: Sequence[CommitLink]) -> list[CommitLink]:
    """Return one link for each piece of work, given the strongest first."""
    kept: list[CommitLink] = []
    for link in sorted(links, key=lambda link: (link.at, -len(link.forms))):
        index = next((index for index, earlier in enumerate(kept) if _continues(graph, earlier, link)), None)
        if index is None:
            kept.append(link)
        elif links.index(link) < links.index(kept[index]):
            kept[index] = replace(kept[index], basis=link.basis)
    return kept


def _continues(graph: CommitGraph, earlier: CommitLink, later: CommitLink) -> bool:
    """Return whether two links are the same work. An amend with a new subject is new work."""
    if later.forms[0] == earlier.forms[0]:
        return True
    first, second = (graph.known(link.told_by)[:1] for link in (earlier, later))
    if later.forms[0] not in earlier.forms and not (second and second[0].sha in earlier.forms):
        return False
    is_reworded = [commit.subjects for commit in first] != [commit.subjects for commit in second]
    return later.basis == "inferred" or not is_reworded


def _pair_up(
    links: Sequence[CommitLink], stored: Iterable[LinkedCommit]
) -> list[tuple[CommitLink, LinkedCommit | None]]:
    """Return each link with the entry that it had: under its own id or, failing that, under a later form's."""
    free = list(stored)
    entries: dict[CommitLink, LinkedCommit] = {}
    for depth in (1, None):
        for link in links:
            entry = next(
                (old for old in free if any(sha.startswith(old.sha) for sha in link.forms[:depth])), None
            )
            entry = entry or next((old for old in free if old.sha.startswith(link.forms[0])), None)
            if entry and link not in entries:
                entries[link] = entry
                free.remove(entry)
    return [(link, entries.get(link)) for link in links]


def _needs_message(link: CommitLink, stored: LinkedCommit | None) -> bool:
    return stored is None or stored.message in ("", link.typed)


def _entry(
    link: CommitLink, stored: LinkedCommit | None, messages: Mapping[str, str], cwd: str
) -> LinkedCommit:
    """Return what the digest holds for a link. `messages` are not redacted yet, and `cwd` is."""
    message = stored.message if stored else link.typed
    told = next((messages[sha] for sha in link.told_by if sha in messages), None)
    if told is not None and _needs_message(link, stored):
        message = excerpt(told, MESSAGE_LIMIT)
    if cwd.count("/") > 1 or cwd.startswith("~/"):
        message = message.replace(f"{cwd.rstrip('/')}/".replace("~/", f"{HOME}/", 1), "")
    sha = stored.sha if stored else link.forms[0]
    first = next((index for index, form in enumerate(link.forms) if form.startswith(sha)), 0)
    at = datetime.fromtimestamp(min(max(link.at, 0), _LAST_SECOND), UTC)
    return LinkedCommit(sha=sha, message=message, at=at, basis=link.basis, became=link.forms[first + 1 :])
