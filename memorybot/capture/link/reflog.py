"""Reads from the reflogs which commits were made in this clone, and on what branch."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from memorybot.capture.link.history import History, ReflogEntry, is_tool_branch
from memorybot.capture.link.marks import branch_mark
from memorybot.store.link_records import Making

_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
_RENAME = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
_MADE = ("commit", "revert")
_REPLAYED = ("rebase", "cherry-pick", "pull --rebase", "am")


@dataclass
class LocalWork:
    """`tips` lead to work that no branch may hold any more."""

    made: dict[str, Making] = field(default_factory=dict)
    tips: set[str] = field(default_factory=set)


def local_work(history: History, heads: dict[str, str], branches: dict[str, str]) -> LocalWork:
    own = [ref for ref in branches if ref.startswith("refs/heads/")]
    logs = history.reflogs([*heads, *own])
    work = LocalWork()
    # A removed worktree leaves only its branch's log. HEAD's says more, so it comes last and wins.
    for ref in sorted(logs, key=lambda ref: ref in heads):
        entries = logs[ref]
        first = _first_branch(history, ref, entries) if ref in heads else ref.removeprefix("refs/heads/")
        for sha, making in _read(entries, first):
            work.tips.add(sha)
            if making:
                work.made[sha] = making
    return work


def _move(entry: ReflogEntry) -> re.Match[str] | None:
    return _SWITCH.match(entry.action) or _RENAME.match(entry.action)


def _first_branch(history: History, head: str, entries: list[ReflogEntry]) -> str:
    move = next(filter(None, map(_move, entries)), None)
    return move[1] if move else history.checked_out(head)


def _read(entries: list[ReflogEntry], branch: str) -> Iterator[tuple[str, Making | None]]:
    left: dict[str, int] = {}  # Uncommitted edits come along when a person changes branch.
    previous = ""
    for entry in entries:
        if move := _move(entry):
            left[branch_mark(move[1])] = entry.at
            branch = move[2]
        elif is_tool_branch(branch):
            pass
        elif entry.action.startswith(_MADE):
            amends = previous if entry.action.startswith("commit (amend)") else ""
            yield entry.sha, Making(amends=amends, branches=left | {branch_mark(branch): entry.at})
            left = {}
        elif entry.action.startswith(_REPLAYED):
            yield entry.sha, None
        previous = entry.sha
