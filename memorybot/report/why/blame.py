"""Parses PATH[:LINE], and finds the commits behind that line or file."""

import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from memorybot.errors import MemorybotError
from memorybot.git import LITERAL, OFFLINE, UNDATED, GitError, LogEntry, Repository, common_dir_at
from memorybot.text import count, decoded, encoding_of

_LEAVE_LINE_OUT = "Leave the line out, to see the file's latest commits."
# Compilers and editors add a column, and grep a last colon.
_PLACE = re.compile(r":(-?\d{1,12})(?::\d{1,12})?:?\Z")
_SNIFFED_BYTES = 8_000  # As git does.
_COMMITS_SHOWN = 3
# git follows a move only if enough text moved, so a short line is blamed along with its neighbours.
_NEIGHBOURS = 12
_IGNORED_SHA = re.compile(r"^[ \t]*([0-9a-f]{64}|[0-9a-f]{40})\b", re.MULTILINE)


@dataclass(frozen=True)
class Target:
    """What is asked about. `file` is from the root. `content` is the work tree's, and is read only for a `line`."""

    file: str
    line: int | None = None
    content: bytes = b""
    exists: bool = True


@dataclass(frozen=True)
class Blamed:
    """A commit that changed the target, and the file's name in it."""

    commit: LogEntry
    file: str
    text: str = ""  # The target's line, if it has one.
    around: str = ""  # The same commit's lines beside it.


def find_target(repository: Repository, folder: Path, given: str) -> Target:
    name, line = _split(folder, given)
    path = Path(os.path.realpath(folder / name))  # CLAUDE.md is often a symlink to AGENTS.md.
    if not path.is_relative_to(repository.root):
        raise MemorybotError(f"{name} is outside {repository.root}.", "Name its repository with -C PATH.")
    if path.is_dir():
        raise MemorybotError(f"{name or '.'} is a folder.", "Name a file in it, as PATH or PATH:LINE.")
    if common_dir_at(path.parent) != repository.common_dir:
        raise MemorybotError(f"{name} is in a submodule or another repository.", "Name that with -C PATH.")
    file = path.relative_to(repository.root).as_posix()
    if not path.is_file():
        return Target(file, line, exists=False)
    return Target(file) if line is None else Target(file, line, _content(path, file, line))


def _split(folder: Path, given: str) -> tuple[str, int | None]:
    """Split PATH:LINE, unless a file has that very name."""
    if os.path.lexists(folder / given) or not (place := _PLACE.search(given)):
        return given, None
    name, _, last = given.rpartition(":")
    if last.isdecimal() and len(last) <= 12 and os.path.lexists(folder / name):
        return name, int(last)
    return given[: place.start()], int(place[1])


def _content(path: Path, file: str, line: int) -> bytes:
    content = path.read_bytes()
    if b"\0" in content[:_SNIFFED_BYTES]:
        kind = ", as it does all UTF-16" if encoding_of(content) != "utf-8" else ""
        raise MemorybotError(f"git takes {file} for binary{kind}, so it has no lines.", _LEAVE_LINE_OUT)
    length = content.count(b"\n") + (content[-1:] not in (b"", b"\n"))
    if not 1 <= line <= length:
        raise MemorybotError(
            f"{file} has {count(length, 'line')}, so there is no line {line}.",
            f"Give one from 1 to {length}." if length > 1 else _LEAVE_LINE_OUT,
        )
    return content


def blame_target(repository: Repository, target: Target) -> list[Blamed]:
    """Return the commit that wrote a line, or a file's latest commits."""
    file, head = target.file, repository.resolve("HEAD")
    ignored = _ignored_commits(repository)
    if head and target.line and target.exists and repository.is_tracked(repository.root / file):
        return [_blame_line(repository, file, target.line, ignored)]
    latest = _latest_commits(repository, file, ignored) if head else []
    if not latest and target.exists:
        raise MemorybotError(f"{file} is in no commit yet.", "Commit it, and ask again.")
    if not latest:
        raise MemorybotError(
            f"There is no file {file}, here or in this branch's history.",
            "Give PATH or PATH:LINE, from the current folder or from -C PATH.",
        )
    if latest[0].file.startswith(f"{file}/"):
        raise MemorybotError(f"{file} was a folder.", "Name a file that was in it.")
    if target.line is not None:
        raise MemorybotError(f"{file} has been deleted or renamed.", _LEAVE_LINE_OUT)
    return latest


def _ignored_commits(repository: Repository) -> set[str]:
    """Return the commits that blame should pass over. git itself gives up on a missing list or one bad line."""
    configured = repository.ask("config", "--path", "--get-all", "blame.ignoreRevsFile") or ""
    paths = (repository.root / name for name in (".git-blame-ignore-revs", *configured.splitlines()))
    listings = (decoded(path.read_bytes(), "replace") for path in paths if path.is_file())
    return {sha for listing in listings for sha in _IGNORED_SHA.findall(listing.replace("\r", "\n"))}


def _blame_line(repository: Repository, file: str, number: int, ignored: set[str]) -> Blamed:
    span = f"-L{max(number - _NEIGHBOURS, 1)},{number + _NEIGHBOURS}"
    lines = repository.blame(file, "-M", "-C", span, ignored=ignored)
    wanted = next((line for line in lines if line.number == number), None)
    if not (wanted and wanted.sha):
        raise MemorybotError(
            f"Line {number} of {file} is not committed yet.",
            "Commit it, or leave the line out to see the file's latest commits.",
        )
    around = "\n".join(line.text.strip() for line in lines if line.sha == wanted.sha)
    return Blamed(_commit(repository, wanted.sha), wanted.path, wanted.text.strip(), around)


def _latest_commits(repository: Repository, file: str, ignored: set[str]) -> list[Blamed]:
    # `Repository.log` does not give the name that the file had in each commit.
    layout = ("--name-status", "-z", "--format=%H", "--no-show-signature", "--no-color")
    limit = f"--max-count={_COMMITS_SHOWN + len(ignored)}"
    fields = repository.run("log", "--follow", *layout, limit, "HEAD", "--", file, env=LITERAL).split("\0")
    pairs = []
    for place, field in enumerate(fields):
        if field.startswith("\n"):
            pairs.append((fields[place - 1], fields[place + (2 if field[1:2] in "RC" else 1)]))
        if field.startswith("\nC"):  # git would go on into the history of the file that this one is like.
            break
    kept = [(sha, name) for sha, name in pairs if sha not in ignored] or pairs
    return [Blamed(_commit(repository, sha), name) for sha, name in kept[:_COMMITS_SHOWN]]


def _commit(repository: Repository, sha: str) -> LogEntry:
    return repository.log(sha, "-1", mailmap=True)[0]


def previous_change(repository: Repository, blamed: Blamed) -> datetime:
    """Return when the file was last changed before this commit."""
    earlier = repository.log(blamed.commit.parents, "-1", paths=[blamed.file])
    return earlier[0].committed if earlier else UNDATED


def changed_files(repository: Repository, sha: str) -> set[str] | None:
    """Return the files that a commit changed, or None if this clone does not have it."""
    names = _diff(repository, sha, "-r", "-z", "--name-only", "--no-commit-id")
    return None if names is None else set(names.split("\0")[:-1])


def adds_line(repository: Repository, sha: str, blamed: Blamed) -> bool:
    """Return whether this commit, which was later squashed into another, added the line."""
    patch = os.fsencode(_diff(repository, sha, "-p", "-U0", paths=(blamed.file,)) or "")
    rows = patch.decode(errors="replace").split("\n")
    return any(row[1:].strip() == blamed.text for row in rows if row.startswith("+"))


def _diff(repository: Repository, sha: str, *options: str, paths: tuple[str, ...] = ()) -> str | None:
    try:
        command = ("diff-tree", "--root", *options, "--end-of-options", sha, "--", *paths)
        return repository.run(*command, env=OFFLINE | LITERAL)
    except GitError:
        if repository.is_incomplete or not repository.resolve(sha):
            return None
        raise


def merge_of(repository: Repository, sha: str, tip: str) -> LogEntry | None:
    """Return the merge commit that brought a commit into `tip`'s own line of history, if one did."""
    descendants = set(repository.run("rev-list", "--ancestry-path", f"{sha}..{tip}", "--").split())
    mainline = repository.run("rev-list", "--first-parent", "--parents", f"{sha}..{tip}", "--").splitlines()
    first = next((row for row in map(str.split, reversed(mainline)) if row[0] in descendants), None)
    return _commit(repository, first[0]) if first and first[1] != sha else None
