"""Whose a session is, and which pull requests it opened."""

import re
from collections.abc import Iterable

from memorybot.collect.link.history import CommitReader
from memorybot.git import Repository
from memorybot.records import Event
from memorybot.redact import redact
from memorybot.store.archive import Archive
from memorybot.text import fingerprint

_OPENS_PULL = re.compile(r"\bgh pr create\b")
_PULL_URL = re.compile(r"https?://[\w.:-]{1,100}/[\w.-]{1,100}/[\w.-]{1,100}/pull/\d{1,9}\b")


def pull_requests(recorded: Iterable[str], events: Iterable[Event]) -> tuple[str, ...]:
    """Those that the agent `recorded`, and those whose address `gh pr create` printed last."""
    outputs = (each.output for each in events if each.kind == "command" and _OPENS_PULL.search(each.text))
    printed = (url for output in outputs for url in _PULL_URL.findall(output)[-1:])
    return tuple(sorted(set(map(redact, [*recorded, *printed]))))


def attribute(repository: Repository, archive: Archive) -> None:
    """Completes the stored digests, those of earlier versions included."""
    for session, recorded in archive.without_pull_requests().items():
        archive.add_pull_requests(session, pull_requests(recorded, archive.events(session)))
    for outline, old in archive.without_actions():
        from memorybot.collect.digest import build_digest

        new = build_digest(outline, old.family, archive.events(old.session), old.commits)
        archive.replace_digest(new.but(person=old.person, pull_requests=old.pull_requests))
    if address := CommitReader(repository).own_address().strip().lower():
        archive.name_person(f"git:{fingerprint(address, length=8)}")
