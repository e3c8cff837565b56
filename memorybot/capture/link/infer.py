"""Guesses which commits a person made by hand out of an agent's edits.

An edit goes into the first commit after it that changes its file, on its branch, by the session's person.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from memorybot.capture.link.direct import ROUNDING
from memorybot.capture.link.graph import DAY, Graph
from memorybot.store.link_records import Activity, CommitFacts, FileEdit

# Friday's edits may be committed on Monday.
LONGEST_WAIT = 4 * DAY


@dataclass(frozen=True)
class Guess:
    """`files` are those of the commit's that hold the session's edits, the last made `hours` before it."""

    commit: CommitFacts
    files: set[str]
    hours: float

    @property
    def share(self) -> float:
        return len(self.files) / len(self.commit.files)


def made_at(commit: CommitFacts) -> int:
    return commit.committed if commit.making and commit.making.amends else commit.authored


def guess(
    graph: Graph, activity: Activity, authors: Collection[str], lost_at: Collection[int]
) -> list[Guess]:
    """`authors` are known to be the session's person. At the times `lost_at` it made commits that are gone."""

    def is_own(commit: CommitFacts) -> bool:
        return commit.author in authors or (activity.local and commit.making is not None)

    return _carriers(graph, activity, is_own, lost_at)


def likely_author(graph: Graph, activity: Activity) -> set[str]:
    """Whoever clearly leads in making commits that are mostly the session's edits, soon after them."""
    candidates = {each.author for edit in activity.edits for each in _holding(graph, edit, LONGEST_WAIT)}

    def weight(author: str) -> float:
        found = _carriers(graph, activity, lambda commit: commit.author == author, ())
        return sum(len(each.files) / (1 + each.hours) for each in found if each.share >= 1 / 2)

    weights = {author: weight(author) for author in sorted(candidates)}
    return {author for author, own in weights.items() if 3 * own > 2 * sum(weights.values())}


def _carriers(
    graph: Graph, activity: Activity, is_own: Callable[[CommitFacts], bool], lost_at: Collection[int]
) -> list[Guess]:
    found: dict[str, Guess] = {}
    for edit in activity.edits:
        wait = min([LONGEST_WAIT, *(at - edit.at for at in lost_at if at >= edit.at)])
        if commit := min(filter(is_own, _holding(graph, edit, wait)), key=made_at, default=None):
            files = found[commit.sha].files if commit.sha in found else set()
            hours = max(made_at(commit) - edit.at, 0) / 3_600
            found[commit.sha] = Guess(commit, files | (commit.files.keys() & edit.paths), hours)
    return list(found.values())


def _holding(graph: Graph, edit: FileEdit, wait: int) -> Iterator[CommitFacts]:
    start, end = edit.at - ROUNDING, edit.at + wait
    for commit in graph.marked(edit.paths, start, end):
        made_by_forge = commit.pull and commit.making is None
        if start <= made_at(commit) <= end and not made_by_forge and _on_branch(commit, edit):
            amended = graph.get(commit.making.amends) if commit.making and commit.making.amends else None
            if amended:
                if any(commit.files.get(path) != amended.files.get(path) for path in edit.paths):
                    yield commit
            elif commit.making or graph.first_form(commit).making is None:
                yield commit


def _on_branch(commit: CommitFacts, edit: FileEdit) -> bool:
    """True unless the transcript and the reflog both name branches, and they disagree."""
    if not (edit.branch and commit.making) or "" in commit.making.branches:
        return True
    return commit.making.branches.get(edit.branch, 0) >= edit.at - ROUNDING
