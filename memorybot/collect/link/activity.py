"""Notes what a session did that bears on commits. Subjects, paths and branches are kept only as hashed marks."""

import posixpath
import re
import unicodedata
from collections.abc import Container, Iterable
from functools import lru_cache

from memorybot.collect.prune import MESSAGE_LIMIT
from memorybot.records import Event, Session
from memorybot.redact import excerpt
from memorybot.store.links import Activity, CommitCall, FileEdit, link_mark
from memorybot.text import one_line, printable

# GitHub and Gitea end a squash's subject with the first; GitLab's number has the other sign.
PULL_SUFFIX = re.compile(r" \([#!](\d{1,9})\)$")
FIXUP_PREFIX = re.compile(r"^(?:(?:fixup|squash|amend)! )+")

_OPENING_LENGTH = 20

_GIT = (
    r"""(?<![\w"'`-])git(?: +(?:-[cC] +(?:"[^"\n]{0,300}"|\S{1,300})|--[\w-]{1,40}(?:=\S{1,300})?)){0,8} +"""
)
_COMMITS = re.compile(_GIT + r"(?:commit|revert)(?![\w-])")
_REBASES = re.compile(_GIT + r"rebase\b")
_MESSAGE_OPTION = re.compile(
    r"""(?<!\S)(?:-[a-z]{0,4}m|--message=?) *\$?(?:"((?:[^"\\\n]|\\.)*+)|'((?:'\\''|[^'\n])*+)|([^\s;&|]+))"""
)
_HEREDOC_START = re.compile(r"<<[^\n]{1,300}\n([^\n]+)")
_ESCAPE = re.compile(r"""\\(["`$\\])|'\\(')'""")
# The step before a command says when it can have started, but a prompt for permission may lie between.
_LONGEST_CALL = 15 * 60

_BREAK_SECONDS = 30 * 60
_DEEPEST_PATH = 40
_OPENS_PULL = re.compile(r"\b(?:gh pr|glab mr) create\b")
_PULL_URL = re.compile(r"/(?:pull|merge_requests)/(\d{1,9})\b")
_ABSOLUTE = re.compile(r"[/~]|[A-Za-z]:/")


def activity_of(session: Session, own_keys: Container[str], is_local: bool, before: Activity) -> Activity:
    """Add a session's events to its activity, but for a fork's copies. Adding one twice changes nothing.

    The session must not have been pruned, which cuts commands short.
    """
    spans, calls, edits = list(before.spans), list(before.calls), list(before.edits)
    urls = list(session.pull_requests)
    previous = 0
    for event in session.events:
        at = int(event.at.timestamp())
        if event.key in own_keys:
            spans.append((at, at))
            calls += _commit_calls(event, previous)
            if event.files:
                edits += _file_edits(session, event)
            if " create" in event.text and _OPENS_PULL.search(event.text):
                urls.append(event.output)
        previous = at
    pulls = {link_mark("pull", number) for url in urls for number in _PULL_URL.findall(url)}
    return Activity(
        local=is_local or before.local,
        spans=_join_spans(spans),
        calls=tuple(sorted(dict.fromkeys(calls), key=lambda call: call.ended)),
        edits=tuple(sorted(dict.fromkeys(edits), key=lambda edit: edit.at)),
        pulls=tuple(sorted(pulls.union(before.pulls))),
    )


def subject_mark(subject: str) -> str:
    """Return a mark that is the same for a commit, its fixups and a squash that is named after it."""
    return link_mark("subject", FIXUP_PREFIX.sub("", PULL_SUFFIX.sub("", one_line(printable(subject)))))


def opening_mark(subject: str) -> str:
    """Return a mark of the subject's start, which survives output that was wrapped or cut."""
    return link_mark("opening", one_line(printable(subject))[:_OPENING_LENGTH]) if subject else ""


def path_mark(path: str) -> str:
    return link_mark("path", unicodedata.normalize("NFC", path))


def branch_mark(branch: str) -> str:
    return link_mark("branch", branch) if branch not in ("", "HEAD") else ""


def author_mark(address: str) -> str:
    return link_mark("author", address.lower())


def _commit_calls(event: Event, previous: int) -> list[CommitCall]:
    """Return the commits that an event made or tried to. `previous` is the time of the step before."""
    commits = event.kind == "command" and "git" in event.text and bool(_COMMITS.search(event.text))
    # A rebase that stops and goes on reports commits too, but they are earlier work, and maybe another's.
    if not commits and (not event.commits or _REBASES.search(event.text)):
        return []
    ended = int(event.at.timestamp())
    typed = {subject_mark(subject) for subject in _typed_subjects(event.text)}
    call = CommitCall(
        started=max(min(previous, ended), ended - _LONGEST_CALL),
        ended=ended,
        failed=event.failed,
        amends="--amend" in event.text,
        subjects=(),
    )
    calls = []
    for shown in event.commits:
        subject = shown.message.partition("\n")[0]
        is_typed = subject and (subject in event.text or subject_mark(subject) in typed)
        calls.append(
            call.but(
                sha=shown.sha,
                opening=opening_mark(subject),
                subjects=(subject_mark(subject),) if subject else tuple(sorted(typed)),
                typed=excerpt(subject, MESSAGE_LIMIT) if is_typed else "",
            )
        )
    unreported = typed.difference(*(reported.subjects for reported in calls))
    if commits and (unreported or not calls):
        calls.append(call.but(subjects=tuple(sorted(unreported))))
    return calls


def _typed_subjects(command: str) -> list[str]:
    """Return the first line of each message and here-document. One that is no subject will match no commit."""
    quoted = ("".join(groups) for groups in _MESSAGE_OPTION.findall(command))
    lines = [_ESCAPE.sub(r"\1\2", text).partition("\\n")[0] for text in quoted if not text.startswith("$")]
    return [line for line in (*lines, *_HEREDOC_START.findall(command)) if line.strip()]


def _join_spans(spans: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1][1] <= _BREAK_SECONDS:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return tuple(joined)


def _file_edits(session: Session, event: Event) -> list[FileEdit]:
    at, branch = int(event.at.timestamp()), branch_mark(event.branch or session.branch)
    return [FileEdit(at=at, branch=branch, paths=_possible_paths(file, session.cwd)) for file in event.files]


@lru_cache(maxsize=256)
def _possible_paths(file: str, cwd: str) -> tuple[str, ...]:
    """Return the marks of the names that a file may have in the repository.

    The root is the session's folder or one above it, unless the file lies in another worktree.
    """
    file, cwd = file.replace("\\", "/"), cwd.replace("\\", "/")
    parts = posixpath.normpath(file if _ABSOLUTE.match(file) else posixpath.join(cwd, file)).split("/")
    folder = posixpath.normpath(cwd).split("/")
    shared = len(posixpath.commonprefix([parts[:-1], folder]))
    elsewhere = shared < len(folder) or any("worktree" in part for part in parts[shared:-1])
    # A bare name such as README.md would match too much there.
    last_root = max(shared, len(parts) - 2) if elsewhere else shared
    roots = range(max(0, len(parts) - _DEEPEST_PATH), last_root + 1)
    return tuple(path_mark("/".join(parts[root:])) for root in roots)
