"""The commits behind a line or a file."""

import os
import re
import tempfile
from codecs import escape_decode
from dataclasses import dataclass
from datetime import datetime
from os import fsdecode, fsencode
from pathlib import Path

from memorybot.errors import MemorybotError
from memorybot.git import LITERAL, OFFLINE, UNDATED, GitError, Repository, commit_time, common_dir_at
from memorybot.text import count, encoding_of, named_pull

LEAVE_LINE_OUT = "Leave the line out, to see the file's latest commits."

# Compilers and editors add a column, and grep a last colon.
_PLACE = re.compile(r":(-?\d{1,12})(?::\d{1,12})?:?\Z")
_SNIFFED = 8_000  # As git does.


@dataclass(frozen=True)
class Target:
    """`file` is from the root. `content` is the work tree's, and is read only for a `line`."""

    file: str
    line: int | None = None
    content: bytes = b""
    exists: bool = True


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
    """A file whose own name ends like a line number is that file."""
    if os.path.lexists(folder / given) or not (place := _PLACE.search(given)):
        return given, None
    name, _, last = given.rpartition(":")
    if last.isdecimal() and len(last) <= 12 and os.path.lexists(folder / name):
        return name, int(last)
    return given[: place.start()], int(place[1])


def _content(path: Path, file: str, line: int) -> bytes:
    content = path.read_bytes()
    if b"\0" in content[:_SNIFFED]:
        kind = ", as it does all UTF-16" if encoding_of(content) != "utf-8" else ""
        raise MemorybotError(f"git takes {file} for binary{kind}, so it has no lines.", LEAVE_LINE_OUT)
    length = content.count(b"\n") + (content[-1:] not in (b"", b"\n"))
    if not 1 <= line <= length:
        raise MemorybotError(
            f"{file} has {count(length, 'line')}, so there is no line {line}.",
            f"Give one from 1 to {length}." if length > 1 else LEAVE_LINE_OUT,
        )
    return content


_LATEST = 3

# git follows a move only if enough text moved, so a short line is blamed along with its neighbours.
_NEIGHBOURS = 12
_IGNORE_FILE = ".git-blame-ignore-revs"
_LISTED = re.compile(r"^[ \t]*([0-9a-f]{64}|[0-9a-f]{40})\b", re.MULTILINE)
_BLAMED = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)(?: \d+)?")
_PLAIN = ("--no-show-signature", "--encoding=UTF-8", "--no-color")


@dataclass(frozen=True)
class BlamedCommit:
    sha: str
    author: str
    authored: datetime
    committer: str
    committer_address: str
    committed: datetime
    parents: tuple[str, ...]
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def named_pull(self) -> int | None:
        return named_pull(self.message)


@dataclass(frozen=True)
class BlamedLines:
    """`file` is the name in `commit`. For a line, `text` is that and `around` the commit's lines beside it."""

    commit: BlamedCommit
    file: str
    text: str = ""
    around: str = ""


def logged(repository: Repository, sha: str) -> BlamedCommit:
    form = "--format=%H%n%aN%n%at%n%cN%n%ce%n%ct%n%P%n%B"
    shown = _text(repository.run("log", "-1", *_PLAIN, form, sha, "--"))
    sha, author, authored, committer, address, committed, parents, message = shown.split("\n", 7)
    return BlamedCommit(
        sha,
        author,
        commit_time(authored) or UNDATED,
        committer,
        address,
        commit_time(committed) or UNDATED,
        tuple(parents.split()),
        message.strip(),
    )


def _text(output: str) -> str:
    return fsencode(output).decode(errors="replace")


def written(repository: Repository, target: Target) -> list[BlamedLines]:
    """The commit that wrote a line, or a file's latest ones."""
    file, head = target.file, repository.resolve("HEAD")
    ignored = _ignored(repository)
    if head and target.line and target.exists and repository.is_tracked(repository.root / file):
        return [_blame(repository, file, target.line, ignored)]
    latest = _latest(repository, file, ignored) if head else []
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
        raise MemorybotError(f"{file} has been deleted or renamed.", LEAVE_LINE_OUT)
    return latest


def _ignored(repository: Repository) -> set[str]:
    """Read here, since git gives up on a missing file or one bad line."""
    names = [_IGNORE_FILE]
    names += (repository.ask("config", "--path", "--get-all", "blame.ignoreRevsFile") or "").splitlines()
    paths = (path for name in names if (path := repository.root / name).is_file())
    return {sha for path in paths for sha in _LISTED.findall(path.read_text("utf-8-sig", "replace"))}


def _blame(repository: Repository, file: str, line: int, ignored: set[str]) -> BlamedLines:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "ignored")
        listing.write_text("".join(f"{sha}\n" for sha in ignored))
        output = repository.run(
            *("blame", "--line-porcelain", "-w", "-M", "-C", "--no-textconv", "--no-ignore-revs-file"),
            *(f"--ignore-revs-file={listing}", f"-L{max(line - _NEIGHBOURS, 1)},{line + _NEIGHBOURS}"),
            *("--", file),
        )
    rows: dict[int, tuple[str, str, str]] = {}
    sha, number, name = "", 0, file
    for row in output.split("\n"):
        if row.startswith("\t"):
            rows[number] = (sha, name, _text(row).strip())
        elif row.startswith("filename "):
            name = _unquoted(row.removeprefix("filename "))
        elif header := _BLAMED.fullmatch(row):
            sha, number = header[1], int(header[2])
    sha, name, text = rows.get(line, ("", "", ""))
    if not sha.strip("0"):
        raise MemorybotError(
            f"Line {line} of {file} is not committed yet.",
            "Commit it, or leave the line out to see the file's latest commits.",
        )
    around = "\n".join(each for other, _, each in rows.values() if other == sha)
    return BlamedLines(logged(repository, sha), name, text, around)


def _unquoted(name: str) -> str:
    return fsdecode(escape_decode(fsencode(name[1:-1]))[0]) if name.startswith('"') else name


def _latest(repository: Repository, file: str, ignored: set[str]) -> list[BlamedLines]:
    options = ("--follow", "--name-status", "-z", "--format=%H", f"--max-count={_LATEST + len(ignored)}")
    fields = repository.run("log", *_PLAIN, *options, "HEAD", "--", file, env=LITERAL).split("\0")
    pairs = []
    for place, field in enumerate(fields):
        if field.startswith("\n"):
            pairs.append((fields[place - 1], fields[place + (2 if field[1:2] in "RC" else 1)]))
        if field.startswith("\nC"):  # git would go on into the history of the file that this one is like.
            break
    kept = [(sha, name) for sha, name in pairs if sha not in ignored] or pairs
    return [BlamedLines(logged(repository, sha), name) for sha, name in kept[:_LATEST]]


def last_change(repository: Repository, written: BlamedLines) -> datetime:
    """When the file was last changed before this commit."""
    search = ("log", "-1", *_PLAIN, "--format=%ct", *written.commit.parents, "--", written.file)
    return commit_time(repository.run(*search, env=LITERAL) if written.commit.parents else "0") or UNDATED


def changed_files(repository: Repository, sha: str) -> set[str] | None:
    """None if this clone does not have the commit."""
    names = _diff(repository, sha, "-r", "-z", "--name-only", "--no-commit-id")
    return None if names is None else set(names.split("\0")[:-1])


def adds(repository: Repository, sha: str, line: BlamedLines) -> bool:
    """Whether this commit, which was later squashed into another, added the line."""
    patch = _diff(repository, sha, "-p", "-U0", paths=(line.file,)) or ""
    return any(row[1:].strip() == line.text for row in _text(patch).split("\n") if row.startswith("+"))


def _diff(repository: Repository, sha: str, *options: str, paths: tuple[str, ...] = ()) -> str | None:
    try:
        command = ("diff-tree", "--root", *options, "--end-of-options", sha, "--", *paths)
        return repository.run(*command, env=OFFLINE | LITERAL)
    except GitError:
        if repository.is_incomplete or not repository.resolve(sha):
            return None
        raise


def merge_of(repository: Repository, sha: str, tip: str) -> BlamedCommit | None:
    """The merge commit that brought a commit into `tip`'s own line of history, if one did."""
    descendants = set(repository.run("rev-list", "--ancestry-path", f"{sha}..{tip}", "--").split())
    mainline = repository.run("rev-list", "--first-parent", "--parents", f"{sha}..{tip}", "--").splitlines()
    first = next((row for row in map(str.split, reversed(mainline)) if row[0] in descendants), None)
    return logged(repository, first[0]) if first and first[1] != sha else None
