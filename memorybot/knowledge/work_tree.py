"""The files on disk that git tracks or would add."""

import os

from memorybot.git import GitError, Repository, TreeEntry

# The id of a file that git has not stored.
UNSTORED = "0" * 40


def entries(repository: Repository) -> dict[str, TreeEntry]:
    """What a sparse checkout leaves out is there all the same."""
    found: dict[str, TreeEntry] = {}
    deleted = set()
    listing = ("ls-files", "-z", "-t", "--stage", "--cached", "--deleted", "--others", "--exclude-standard")
    for row in repository.run(*listing).split("\0")[:-1]:
        tag, rest = row[0], row[2:]
        if tag == "?":
            # A repository of its own is listed as a folder.
            is_link = (repository.root / rest).is_symlink()
            mode = "160000" if rest.endswith("/") else "120000" if is_link else "100644"
            found[rest.rstrip("/")] = TreeEntry(mode, UNSTORED)
            continue
        facts, _, path = rest.partition("\t")
        found[path] = TreeEntry(*facts.split()[:2])
        if tag == "R":
            deleted.add(path)
    # Nobody deleted a file whose content this clone lacks: it was never checked out.
    absent = _absent(repository, {found[path].sha for path in deleted if found[path].is_file})
    for path in deleted:
        if found[path].sha not in absent:
            del found[path]
    return found


def _absent(repository: Repository, blobs: set[str]) -> set[str]:
    try:
        return blobs - repository.sizes(blobs).keys()
    except GitError:  # Some versions of git stop at the first that they may not fetch.
        return blobs - repository.local_sizes().keys()


def read(repository: Repository, path: str) -> bytes | None:
    """Of a symlink, where it points, as git stores it."""
    file = repository.root / path
    if file.is_symlink():
        return os.fsencode(file.readlink())
    return file.read_bytes() if file.is_file() else None
