"""Finds the commit that another was squashed into. It keeps neither the author's date nor, often, the message."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

from memorybot.capture.link.graph import SQUASH_HORIZON, Graph
from memorybot.store.link_records import CommitCall, CommitFacts, FileEdit, mark

_LONGEST_BRANCH = 100


class Squashes:
    """`wanted_patches` collects the (tip, base) ranges whose patch ids would settle a doubt."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._signs = cache(self._find_signs)
        self.wanted_patches: set[tuple[str, str]] = set()

    def of(self, forms: Sequence[CommitFacts], pulls: Collection[str]) -> CommitFacts | None:
        """For one commit in all its `forms`, by a session that opened these pull requests."""
        for form in reversed(forms):
            for squash in self._candidates(form, pulls):
                if not any(each is squash or self._graph.in_line(each, squash) for each in forms):
                    return squash
        return None

    def of_lost(
        self, call: CommitCall, edits: Sequence[FileEdit], pulls: Collection[str]
    ) -> CommitFacts | None:
        """For a commit that this clone never had, and that `edits` went into."""
        named = [each for each in self._after(call.started, call.subjects) if _names(each, call.subjects)]
        paths = {edit.paths for edit in edits}
        for squash in (*named, *self._after(call.started, pulls)):
            held = sum(not squash.files.keys().isdisjoint(each) for each in paths)
            if held or (squash in named and not (paths and squash.files)):
                return squash
        return None

    def _after(self, time: int, marks: Collection[str]) -> list[CommitFacts]:
        found = self._graph.marked(marks, time, time + SQUASH_HORIZON)
        return [each for each in found if each.committed >= time and not each.is_merge]

    def _candidates(self, commit: CommitFacts, pulls: Collection[str]) -> Iterator[CommitFacts]:
        yield from self._signs(commit.sha)
        # Later commits may have changed the same lines again, so that only the branch's tip resembles the squash.
        for later in self._rest_of_branch(commit):
            yield from (each for each in self._signs(later.sha) if _touches(each, commit))
        yield from (each for each in self._after(commit.committed, pulls) if _covers(each, commit))
        # A squash that is named after a branch's first commit holds the later ones too.
        for earlier in self._branch_to(commit)[1:]:
            named = (each for each in self._signs(earlier.sha) if each.committed >= commit.committed)
            yield from (each for each in named if each.pull and commit.files.keys() <= each.files.keys())

    def _rest_of_branch(self, commit: CommitFacts) -> list[CommitFacts]:
        branch = [commit]
        for each in branch:
            children = self._graph.marked(
                [mark("child", each.sha)], each.committed, each.committed + SQUASH_HORIZON
            )
            branch += [child for child in children if child.parents[0] == each.sha]
            if len(branch) > _LONGEST_BRANCH:
                break
        return branch[1:]

    def _find_signs(self, sha: str) -> list[CommitFacts]:
        """The commits that look like a squash of this one, those with the surest sign first."""
        (commit,) = self._graph.known([sha])
        time = commit.committed
        signs = [
            *self._after(time, [mark("id", sha)]),
            *(each for each in self._after(time, commit.files.values()) if _same_content(each, commit)),
            *(each for each in self._after(time, commit.subjects) if self._named_in(each, commit)),
        ]
        twins = [commit, *self._graph.twins(commit)]
        return [each for each in signs if each not in twins] or [
            each for each in self._same_patch(commit) if each not in twins
        ]

    def _named_in(self, squash: CommitFacts, commit: CommitFacts) -> bool:
        if commit.fixup:
            return squash.subjects == commit.subjects and not squash.fixup and _covers(squash, commit)
        if not (_names(squash, commit.subjects) and _covers(squash, commit)):
            return False
        # Many branches have a commit called "Fix tests", but not after the same commit.
        before = [each for each in self._branch_to(commit)[1:2] if not each.is_merge]
        return squash.subjects == commit.subjects or all(_names(squash, each.subjects) for each in before)

    def _branch_to(self, tip: CommitFacts) -> list[CommitFacts]:
        """From the tip back to where the branch left the default one."""
        branch = [tip]
        while branch[-1].parents and len(branch) <= _LONGEST_BRANCH:
            parent = self._graph.get(branch[-1].parents[0])
            if parent is None or parent.sha in self._graph.settled:
                break
            branch.append(parent)
        return branch

    def _same_patch(self, tip: CommitFacts) -> list[CommitFacts]:
        """Content differs when the base changed the same files meanwhile, but the changed lines do not."""
        branch = self._branch_to(tip)
        files = sorted({path for each in branch for path in each.files})
        if not files or not branch[-1].parents:
            return []
        merged = (sha for each in branch for sha in each.parents[1:] if sha in self._graph.settled)
        base = next(merged, branch[-1].parents[0])
        alike = self._after(tip.committed, [mark("files", *files)])
        return [
            each
            for each in alike
            if each.sha in self._graph.settled
            and each.parents
            and self._equal_patches((tip.sha, base), (each.sha, each.parents[0]))
        ]

    def _equal_patches(self, *ranges: tuple[str, str]) -> bool:
        patches = {each: self._graph.links.patch_id(*each) for each in ranges}
        self.wanted_patches.update(each for each, patch in patches.items() if patch is None)
        return all(patches.values()) and len(set(patches.values())) == 1


def _names(squash: CommitFacts, subjects: Collection[str]) -> bool:
    titles = squash.subjects if squash.pull else ()
    return not {*titles, *squash.listed}.isdisjoint(subjects)


def _touches(squash: CommitFacts, commit: CommitFacts) -> bool:
    return not commit.files or not squash.files.keys().isdisjoint(commit.files)


def _covers(squash: CommitFacts, commit: CommitFacts) -> bool:
    """Not every file, since a later commit on the branch may have undone a change."""
    return not squash.files or 2 * len(commit.files.keys() & squash.files.keys()) >= len(commit.files)


def _same_content(squash: CommitFacts, commit: CommitFacts) -> bool:
    """Two branches can make the same small change, so one file in many is no sign."""
    same = sum(squash.files.get(path) == content for path, content in commit.files.items())
    return 2 * same > len(commit.files)
