"""Fetches every clone's ref, and opens the digests in them. One bad digest never stops the rest."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from memorybot.config import Settings
from memorybot.git import FETCH, Repository, TreeEntry, UnreadableObjectError, commit_time, tree_entries
from memorybot.records import Digest
from memorybot.store.erasure import session_name
from memorybot.store.outbox import (
    DIGESTS,
    MOST_BYTES,
    MOST_ENTRIES,
    MOST_FILES,
    REF_LIMITS,
    SIZE_LIMIT,
    TOMBSTONES,
    TOO_LARGE,
    DigestFileError,
    UnpackError,
    entries_of,
    parse,
    session_in,
    unseal,
)
from memorybot.store.sealing import Opener
from memorybot.text import count, printable

# In bytes, as git stores them.
_LARGEST_ROOT = 10_000
_LARGEST_FOLDER = 100 * MOST_FILES


@dataclass
class RefListing:
    """`digests` has each one's blob by its path. `unknown` counts what is in no place that memorybot uses."""

    clone: str
    digests: dict[str, str] = field(default_factory=dict)
    tombstones: set[str] = field(default_factory=set)
    unknown: int = 0
    is_crowded: bool = False


def listings(repository: Repository, prefix: str) -> Iterator[RefListing]:
    """What cannot be read is an error, since it may hold a tombstone."""
    rows = (repository.ask("for-each-ref", "--format=%(tree) %(refname)", prefix) or "").splitlines()
    roots = {ref: tree for tree, _, ref in (row.partition(" ") for row in rows) if tree}
    sizes = _sizes(repository, set(roots.values()))
    tops = {tree: _entries(repository, tree) for tree, size in sizes.items() if size <= _LARGEST_ROOT}
    sizes |= _sizes(
        repository, {each.sha for top in tops.values() for each in top.values() if each.is_folder}
    )
    for ref, root in roots.items():
        listing = RefListing(printable(ref.removeprefix(f"{prefix}/")))
        listing.is_crowded = sizes[root] > _LARGEST_ROOT
        for name, entry in tops.get(root, {}).items():
            if not entry.is_folder or name not in (DIGESTS, TOMBSTONES):
                listing.unknown += 1
            elif (
                sizes[entry.sha] > _LARGEST_FOLDER
                or len(inside := _entries(repository, entry.sha)) > MOST_FILES
            ):
                listing.is_crowded = True
            else:
                _add(listing, name, inside)
        yield listing


def _add(listing: RefListing, folder: str, entries: dict[str, TreeEntry]) -> None:
    for name, entry in entries.items():
        is_file = not (entry.is_folder or entry.is_submodule)
        if is_file and folder == DIGESTS:
            listing.digests[f"{folder}/{name}"] = entry.sha
        elif is_file and re.fullmatch("[0-9a-f]{24}", name):
            listing.tombstones.add(name)
        else:
            listing.unknown += 1


def _sizes(repository: Repository, trees: set[str]) -> dict[str, int]:
    sizes = repository.sizes(trees)
    if lost := trees - sizes.keys():
        raise UnreadableObjectError(f"the team's shared folder {min(lost)}")
    return sizes


def _entries(repository: Repository, tree: str) -> dict[str, TreeEntry]:
    return tree_entries(tree, repository.blob(tree))


_LANDING = "refs/memorybot-remote/sessions"


@dataclass
class TeamDigests:
    """`forgotten` has the names in tombstones."""

    digests: list[Digest] = field(default_factory=list)
    forgotten: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def is_forgotten(digest: Digest, tombstones: set[str]) -> bool:
    return not tombstones.isdisjoint(map(session_name, (digest.session, digest.family)))


def fetch(repository: Repository, settings: Settings) -> None:
    repository.run_unattended(
        *FETCH,
        "--prune",
        "--no-prune-tags",
        "--no-filter",  # Or a partial clone would come back for each digest.
        "--no-auto-gc",
        settings.share_remote,
        f"+{settings.share_prefix}/*:{_LANDING}/*",
    )


def drop_fetched(repository: Repository) -> None:
    commands = repository.run("for-each-ref", "--format=delete %(refname)", _LANDING)
    if commands:
        repository.run("update-ref", "--stdin", stdin=os.fsencode(f"{commands}\n"))


def fetch_tombstones(repository: Repository, settings: Settings) -> set[str]:
    """They are not sealed, so this needs no key."""
    fetch(repository, settings)
    names = fetched_tombstones(repository)
    drop_fetched(repository)
    return names


def fetched_tombstones(repository: Repository) -> set[str]:
    return {name for each in listings(repository, _LANDING) for name in each.tombstones}


def read_team(repository: Repository, settings: Settings, keys: Sequence[str]) -> TeamDigests:
    """From what was last fetched. Retention holds here too, as a clone may never push again."""
    clones = list(listings(repository, _LANDING))
    team = TeamDigests(forgotten={name for each in clones for name in each.tombstones})
    sizes = repository.sizes({blob for each in clones for blob in each.digests.values()})
    opener = Opener(keys)
    oldest = datetime.now(UTC) - timedelta(days=settings.retention_days)
    found: list[Digest] = []
    for clone in clones:
        skipped = Counter({"under a name that this memorybot does not know": clone.unknown})
        wanted = (blob for path, blob in clone.digests.items() if session_in(path) not in team.forgotten)
        blobs = [(blob, sizes.get(blob, 0)) for blob in wanted]
        digests = None if clone.is_crowded else _digests_in(repository, blobs, opener, settings, skipped)
        if digests is None:
            team.warnings.append(f"Skipped clone {clone.clone}: its ref holds more than {REF_LIMITS}.")
            continue
        found += (each for each in digests if each.collected and each.collected >= oldest)
        team.warnings += [
            f"Skipped {count(number, 'digest')} of clone {clone.clone}: {why}."
            for why, number in skipped.items()
            if number
        ]
    # Two clones of one person can hold the same session, one of them an earlier state of it.
    fullest = {
        each.session: each
        for each in sorted(found, key=lambda each: (len(each.turns), len(each.commits), len(each.ran)))
    }
    team.digests = [each for each in fullest.values() if not is_forgotten(each, team.forgotten)]
    return team


def last_pushes(repository: Repository) -> list[datetime]:
    """Of each clone whose ref held digests at the last fetch. Their dates are not sealed."""
    listing = repository.run("for-each-ref", "--format=%(objectname) %(committerdate:unix)", _LANDING)
    return [
        at
        for commit, _, seconds in (row.partition(" ") for row in listing.splitlines())
        if (at := commit_time(seconds)) and repository.has_path(commit, DIGESTS)
    ]


def _digests_in(
    repository: Repository,
    blobs: Sequence[tuple[str, int]],
    opener: Opener,
    settings: Settings,
    skipped: Counter[str],
) -> list[Digest] | None:
    """None if they are beyond a ref's limits. All are weighed before any is parsed, which takes far longer."""
    contents, room = [], MOST_BYTES
    for blob, size in blobs:
        with _counted(skipped):
            if size > SIZE_LIMIT:
                raise DigestFileError(TOO_LARGE)
            room -= size
            try:
                contents.append(unseal(repository.blob(blob), opener, settings.share_plain_text))
            except UnpackError:
                room -= SIZE_LIMIT
                raise
            room -= max(len(contents[-1]) - size, 0)
        if room < 0:
            return None
    digests, room = [], MOST_ENTRIES
    for content in contents:
        with _counted(skipped):
            digests.append(parse(content))
            room -= len(entries_of(digests[-1]))
        if room < 0:
            return None
    return digests


@contextmanager
def _counted(skipped: Counter[str]) -> Iterator[None]:
    try:
        yield
    except DigestFileError as error:
        skipped[str(error)] += 1
