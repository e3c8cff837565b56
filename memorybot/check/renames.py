"""Finds where a file or a folder has gone, and whether it does the same job there."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass

from memorybot.check.context import CheckContext
from memorybot.check.history import FileChange, TreeHistory
from memorybot.check.listing import stem
from memorybot.check.past import Snapshot
from memorybot.text import decoded

# By convention, what is kept under one of these names is not in use.
_SET_ASIDE = re.compile(
    r"(?<![a-z])(?:archived?|attic|backups?|bak|defaults?|deprecated|disabled|dist|examples?|fixtures?|legacy|obsolete|old"
    r"|retired|samples?|templates?|testdata|third.party|unused|vendor)(?![a-z])"
)
# Git lists no empty folder, and these are empty between releases or tasks.
_OFTEN_EMPTY = re.compile(
    r"(?:^|/)\.?(?:\w+\.d|changes(?:ets?)?|newsfragments|unreleased|te?mp|logs|plans|drafts)$"
)
_IN_ANY_FOLDER = re.compile(r"/(?:\.[^/]*|__init__\.py|package\.json)$")
_STUB = re.compile(r"^\s*(?:export \{\};?\s*)?$|\btodo\b|not.?implemented|unimplemented", re.IGNORECASE)
_LONGEST_STUB = 120
_MOST_MOVES = 8


@dataclass(frozen=True)
class PathFate:
    """What became of a path that `commit` took away. If it `is_plain`, the `successor` is surely the same thing."""

    commit: str | None
    successor: str | None
    is_plain: bool = False


def fate_of(old: str, then: Snapshot, context: CheckContext) -> PathFate | None:
    """Return what became of a path that is gone, or None for a folder that is only empty just now."""
    deletions = _deletions(old, then)
    commit = deletions[0].commit if deletions else None
    path, is_plain = old, True
    for _ in range(_MOST_MOVES):
        new, is_sure = _last_move(path, then, context.history)
        if new is None:
            break
        path, is_plain = new, is_plain and is_sure
        if path in context.now:
            return PathFate(commit, path, is_plain and _keeps_its_use(old, path, commit, then, context))
    if old in then.gone.folders and _OFTEN_EMPTY.search(old):
        return None
    # Git sees no rename where a file was rewritten, copied first, or moved without `git mv`.
    namesakes = [path for path in context.now.ending_in(posixpath.basename(old)) if path in then.added]
    return PathFate(commit, namesakes[0] if len(namesakes) == 1 else None)


def _deletions(path: str, then: Snapshot) -> list[FileChange]:
    """Return what the commit that took the last of it deleted."""
    deletions = [change for change in then.changes_to(path) if change.new is None]
    return [change for change in deletions if change.commit == deletions[0].commit]


def _last_move(path: str, then: Snapshot, history: TreeHistory) -> tuple[str | None, bool]:
    """Return where its last commit put it, and whether that is sure. Git pairs any two files that are half alike."""
    if not (deletions := _deletions(path, then)):
        return None, False
    commit = deletions[0].commit
    renames = history.renames(commit)
    if path in renames:
        new, percent = renames[path]
        is_same = percent == 100 and not is_stub(decoded(then.versions(deletions[0])[0], "replace"))
        namesakes = (old for old in renames if _letters(old) == _letters(path) and old != path)
        is_namesake = _letters(new) == _letters(path) and (
            _parent(new) == _parent(path) or not any(namesakes)
        )
        return new, is_same or is_namesake or _is_followed(path, new, commit, history)
    moves = ((change.path.removeprefix(path), renames.get(change.path, ("", 0))[0]) for change in deletions)
    folders = Counter(new.removesuffix(inner) for inner, new in moves if inner and new.endswith(inner))
    if not folders:
        return None, False
    ((folder, moved),) = folders.most_common(1)
    files = max(len(deletions), sum(old.startswith(f"{path}/") for old in then.changed))
    # Under another name, it is the same folder only if it is a new one, in the same place, with all of the files.
    is_renamed = posixpath.dirname(folder) == posixpath.dirname(path) and moved == len(deletions)
    is_new = not any(old.startswith(f"{folder}/") for old in then.paths)
    has_its_own = not all(_IN_ANY_FOLDER.search(change.path) for change in deletions)
    is_whole = stem(folder) == stem(path) or (is_renamed and is_new and has_its_own)
    return folder, is_whole and 2 * moved > files and not folder.startswith(f"{path}/")


def is_stub(text: str) -> bool:
    """Return whether unrelated files or functions could have this same text."""
    return len(text) < _LONGEST_STUB and bool(_STUB.search(text))


def _parent(path: str) -> list[str]:
    return path.split("/")[-2:-1]


def _letters(path: str) -> str:
    return re.sub(r"[_-]", "", stem(path))


def _is_followed(old: str, new: str, commit: str | None, history: TreeHistory) -> bool:
    """Return whether the commit changed some other file from the one to the other."""
    names = [posixpath.splitext(posixpath.basename(path))[0] for path in (old, new)]
    before, after = (old, new) if names[0] == names[1] else names
    return any(file.new.count(after) > file.old.count(after) for file in history.rewrites(commit, before))


def _keeps_its_use(old: str, new: str, commit: str | None, then: Snapshot, context: CheckContext) -> bool:
    """Return whether the moved file still does its old job, and has not been archived or made a template."""
    if _set_aside(new) - _set_aside(old):
        return False
    # As in `secrets.yml` and `secrets.default.yml`, or a script that another program must now run.
    if _endings(old) != _endings(new):
        return False
    old_top, new_top = old.partition("/")[0], new.partition("/")[0]
    is_new_top = new_top not in (new, old_top) and then.added.issuperset(context.files.inside(new_top))
    # It has left its neighbours for a folder that was made for it, whose name could mean anything.
    is_taken_out = is_new_top and old_top in context.now
    return not is_taken_out or _is_followed(old, new, commit, context.history)


def _set_aside(path: str) -> Counter[str]:
    return Counter(_SET_ASIDE.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", path).lower()))


def _endings(path: str) -> list[str]:
    synonyms = {"yaml": "yml", "mdx": "md", "mdc": "md"}
    return [synonyms.get(ending, ending) for ending in posixpath.basename(path)[1:].lower().split(".")[1:]]
