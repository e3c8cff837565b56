"""The commits behind a line or a file."""

import re
import tempfile
from codecs import escape_decode
from dataclasses import dataclass
from datetime import datetime
from os import fsdecode, fsencode
from pathlib import Path

from memorybot.errors import MemorybotError
from memorybot.git import LITERAL, OFFLINE, UNDATED, GitError, Repository, commit_time
from memorybot.report.why.target import LEAVE_LINE_OUT, Target
from memorybot.text import named_pull

_LATEST = 3

# git follows a move only if enough text moved, so a short line is blamed along with its neighbours.
_NEIGHBOURS = 12
_IGNORE_FILE = ".git-blame-ignore-revs"
_LISTED = re.compile(r"^[ \t]*([0-9a-f]{64}|[0-9a-f]{40})\b", re.MULTILINE)
_BLAMED = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)(?: \d+)?")
_PLAIN = ("--no-show-signature", "--encoding=UTF-8", "--no-color")


@dataclass(frozen=True)
class Logged:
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
class Written:
    """`file` is the name in `commit`. For a line, `text` is that and `around` the commit's lines beside it."""

    commit: Logged
    file: str
    text: str = ""
    around: str = ""


def logged(repository: Repository, sha: str) -> Logged:
    form = "--format=%H%n%aN%n%at%n%cN%n%ce%n%ct%n%P%n%B"
    shown = _text(repository.run("log", "-1", *_PLAIN, form, sha, "--"))
    sha, author, authored, committer, address, committed, parents, message = shown.split("\n", 7)
    return Logged(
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


def written(repository: Repository, target: Target) -> list[Written]:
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


def _blame(repository: Repository, file: str, line: int, ignored: set[str]) -> Written:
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
    return Written(logged(repository, sha), name, text, around)


def _unquoted(name: str) -> str:
    return fsdecode(escape_decode(fsencode(name[1:-1]))[0]) if name.startswith('"') else name


def _latest(repository: Repository, file: str, ignored: set[str]) -> list[Written]:
    options = ("--follow", "--name-status", "-z", "--format=%H", f"--max-count={_LATEST + len(ignored)}")
    fields = repository.run("log", *_PLAIN, *options, "HEAD", "--", file, env=LITERAL).split("\0")
    pairs = []
    for place, field in enumerate(fields):
        if field.startswith("\n"):
            pairs.append((fields[place - 1], fields[place + (2 if field[1:2] in "RC" else 1)]))
        if field.startswith("\nC"):  # git would go on into the history of the file that this one is like.
            break
    kept = [(sha, name) for sha, name in pairs if sha not in ignored] or pairs
    return [Written(logged(repository, sha), name) for sha, name in kept[:_LATEST]]


def last_change(repository: Repository, written: Written) -> datetime:
    """When the file was last changed before this commit."""
    search = ("log", "-1", *_PLAIN, "--format=%ct", *written.commit.parents, "--", written.file)
    return commit_time(repository.run(*search, env=LITERAL) if written.commit.parents else "0") or UNDATED


def changed_files(repository: Repository, sha: str) -> set[str] | None:
    """None if this clone does not have the commit."""
    names = _diff(repository, sha, "-r", "-z", "--name-only", "--no-commit-id")
    return None if names is None else set(names.split("\0")[:-1])


def adds(repository: Repository, sha: str, line: Written) -> bool:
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


def merge_of(repository: Repository, sha: str, tip: str) -> Logged | None:
    """The merge commit that brought a commit into `tip`'s own line of history, if one did."""
    descendants = set(repository.run("rev-list", "--ancestry-path", f"{sha}..{tip}", "--").split())
    mainline = repository.run("rev-list", "--first-parent", "--parents", f"{sha}..{tip}", "--").splitlines()
    first = next((row for row in map(str.split, reversed(mainline)) if row[0] in descendants), None)
    return logged(repository, first[0]) if first and first[1] != sha else None
