"""Turns links into a digest's entries. An entry keeps its id and its message, whatever becomes of the commit."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from memorybot.capture.link.direct import Link
from memorybot.capture.link.graph import Graph
from memorybot.capture.prune import MESSAGE_LIMIT
from memorybot.records import LinkedCommit
from memorybot.redact import excerpt
from memorybot.redact.marks import HOME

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
