"""Ties a session to the commits that its transcript shows it making."""

from memorybot.git import Repository
from memorybot.records import Commit, Event
from memorybot.text import one_line


def find_commit(repository: Repository, shown: Commit) -> Commit | None:
    """A short id can match a stranger, so the subject must match too."""
    found = repository.message(shown.sha)
    if found and one_line(found[1]).startswith(one_line(shown.message)):
        return Commit(sha=found[0], message=found[1])
    return None


def link_commits(repository: Repository, event: Event) -> Event:
    """Gives each commit its full message. One that this clone lacks keeps the subject that the agent typed."""
    if not event.commits:
        return event
    linked = []
    for shown in event.commits:
        if commit := find_commit(repository, shown):
            linked.append(commit)
        elif shown.message and shown.message in event.text:
            linked.append(shown)
    return event.but(commits=tuple(linked))
