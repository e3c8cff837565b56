"""Finds the commits that wrote a line of an instruction file, through rewordings and moves between files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from memorybot.check.lines import Line, home_of
from memorybot.knowledge.files import Files
from memorybot.knowledge.history import Change, History
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.paths import is_for_agents, is_markdown

# Where a line may have stood before: beside its file, or in an agent's folder at the root.
_TWINS = ("AGENTS.md", "CLAUDE.md")
_FORMER_PLACES = (".agents", ".claude", ".cursor", ".cursorrules", ".github/copilot-instructions.md")
_WORD = re.compile(r"[^\W\d]\w*")
_LEAST_SHARED = 0.6


class Blame:
    """One log serves all files, where `git blame` would walk the history once for each."""

    def __init__(self, files: Files, history: History, checked: Sequence[str]) -> None:
        changes = [
            change
            for change in (*history.diff(None), *_log(history, checked))
            if is_markdown(change.path) or is_for_agents(change.path)
        ]
        blobs = files.repository.blobs({sha for change in changes for sha in change[2:] if sha})
        lines = {sha: _lines(data) for sha, data in blobs.items()}
        texts = {path: set(map(str.strip, files.document(path).lines)) for path in checked}
        # By a folder and a line's text, the commits that added it, and by a commit the lines that it removed.
        self._added: dict[tuple[str, str], list[str | None]] = defaultdict(list)
        self._removed: dict[str | None, list[tuple[str, str]]] = defaultdict(list)
        self.commits = list(dict.fromkeys(change.commit for change in changes if change.commit))
        for commit, path, old, new in changes:
            before, home = lines.get(old or "", set()), home_of(path)
            after = lines.get(new or "", set()) if commit else texts.get(path, set())
            for text in after - before:
                self._added[home, text].append(commit)
            self._removed[commit] += [(home, text) for text in sorted(before - after)]
        for path, own in texts.items():
            for text in own:  # It may be untracked.
                self._added.setdefault((home_of(path), text), [None])

    def writers(self, line: Line, reference: str) -> list[str]:
        """Return those that wrote the line, or an earlier wording of it with the same reference. Latest first."""
        wordings = [(home_of(line.file), line.text.strip())]
        found: dict[str | None, None] = {}
        for home, text in wordings:
            for commit in self._added.get((home, text), ()):
                found[commit] = None
                wordings += [
                    former
                    for former in self._removed[commit]
                    if reference in former[1]
                    and former not in wordings
                    and _is_reworded(former[1], text, reference)
                ]
        return [commit for commit in found if commit]


def _log(history: History, checked: Sequence[str]) -> list[Change]:
    twins = (posixpath.join(home, name) for home in {"", *map(home_of, checked)} for name in _TWINS)
    others = (path for path in checked if path.partition("/")[0] not in _FORMER_PLACES)
    places = {*_FORMER_PLACES, *twins, *others}
    changes = history.log(paths=sorted(places))
    # A folder's own file may have come with the folder from elsewhere.
    arrivals = {change.commit or "" for change in changes if not change.old and home_of(change.path)}
    former = {change.path for change in history.deletions(arrivals) if change.path.endswith(_TWINS)} - places
    return changes + history.log(paths=sorted(former)) if former else changes


def _lines(data: bytes) -> set[str]:
    return set(map(str.strip, Document(data).lines))


def _is_reworded(old: str, new: str, reference: str) -> bool:
    """Tell whether the new line says little that the old one did not, and the same right beside the reference.

    "Moved from X" is a new statement about X, made when X was gone already.
    """
    before, after = (set(_WORD.findall(text.lower())) for text in (old, new))
    sides = zip(_neighbours(old, reference), _neighbours(new, reference), strict=True)
    # Where a line was wrapped anew, the word beside it may be on another.
    is_same_beside = all(was == now for was, now in sides if was and now)
    return is_same_beside and len(before & after) >= _LEAST_SHARED * len(after)


def _neighbours(text: str, reference: str) -> tuple[list[str], list[str]]:
    before, _, after = text.partition(reference)
    return _WORD.findall(before.lower())[-1:], _WORD.findall(after.lower())[:1]
