"""What each fetched ref holds. Every size is asked for first: a few small trees can name billions of files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from memorybot.git import Repository, TreeEntry, UnreadableObjectError, tree_entries
from memorybot.share.parcel import DIGESTS, MOST_FILES, TOMBSTONES
from memorybot.text import printable

# In bytes, as git stores them.
_LARGEST_ROOT = 10_000
_LARGEST_FOLDER = 100 * MOST_FILES


@dataclass
class Listing:
    """`digests` has each one's blob by its path. `unknown` counts what is in no place that memorybot uses."""

    clone: str
    digests: dict[str, str] = field(default_factory=dict)
    tombstones: set[str] = field(default_factory=set)
    unknown: int = 0
    is_crowded: bool = False


def listings(repository: Repository, prefix: str) -> Iterator[Listing]:
    """What cannot be read is an error, since it may hold a tombstone."""
    rows = (repository.ask("for-each-ref", "--format=%(tree) %(refname)", prefix) or "").splitlines()
    roots = {ref: tree for tree, _, ref in (row.partition(" ") for row in rows) if tree}
    sizes = _sizes(repository, set(roots.values()))
    tops = {tree: _entries(repository, tree) for tree, size in sizes.items() if size <= _LARGEST_ROOT}
    sizes |= _sizes(
        repository, {each.sha for top in tops.values() for each in top.values() if each.is_folder}
    )
    for ref, root in roots.items():
        listing = Listing(printable(ref.removeprefix(f"{prefix}/")))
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


def _add(listing: Listing, folder: str, entries: dict[str, TreeEntry]) -> None:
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
