"""Follows a commit through amend, rebase and squash."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from memorybot.store.links import CommitCall, CommitFacts, FileEdit, Links, link_mark

DAY = 86_400
# How long after a commit its squash is looked for.
SQUASH_HORIZON = 60 * DAY

_LONGEST_BRANCH = 100


class CommitGraph:
    """The stored facts about commits.

    `live` commits are on a branch now, and `settled` ones on the default branch, where nothing is rewritten.
    """

    def __init__(self, links: Links, live: set[str], settled: set[str]) -> None:
        self.links = links
        self.live = live
        self.settled = settled
        self.named = cache(links.commits_named)
        # Most of the paths that an edit might have had are in no commit.
        self._has_mark = cache(links.has_mark)
        self._twins: dict[str, list[CommitFacts]] = {}

    def get(self, sha: str) -> CommitFacts | None:
        return next((commit for commit in self.named(sha) if commit.sha == sha), None)

    def known(self, shas: Iterable[str]) -> list[CommitFacts]:
        return list(filter(None, map(self.get, shas)))

    def marked(self, marks: Iterable[str], start: int, end: int) -> list[CommitFacts]:
        """Return the commits with any of the marks that were authored or committed in that time, oldest first."""
        present = filter(self._has_mark, filter(None, marks))
        shas = {sha for wanted in present for sha in self.links.commits_marked(wanted, start, end)}
        return sorted(self.known(shas), key=self.age)

    def age(self, commit: CommitFacts) -> tuple[int, bool, bool, str]:
        """Return a sort key. In one second, a typed commit comes before a copy, and an abandoned one first."""
        copied = commit.making is None or bool(commit.making.amends)
        return commit.committed, copied, commit.sha in self.live, commit.sha

    def share_history(self, first: CommitFacts, second: CommitFacts) -> bool:
        """Return whether one history holds both, so that neither took the other's place."""
        return self._descends(first, second) or self._descends(second, first)

    def _descends(self, newer: CommitFacts, older: CommitFacts) -> bool:
        if newer.sha in self.settled and older.sha not in self.settled:
            return False
        waiting, seen = [newer], {newer.sha}
        while waiting and older.sha not in seen:
            commit = waiting.pop()
            if commit.committed >= older.committed:
                waiting += self.known(set(commit.parents) - seen)
                seen.update(commit.parents)
        return older.sha in seen

    def twins(self, commit: CommitFacts) -> list[CommitFacts]:
        """Return a commit's other forms, by the author and date that a rewrite keeps."""
        if commit.sha not in self._twins:
            self._twins[commit.sha] = self._find_twins(commit)
        return self._twins[commit.sha]

    def _find_twins(self, commit: CommitFacts) -> list[CommitFacts]:
        same_second = self.marked([commit.authorship], commit.authored, commit.authored)
        others = [
            other
            for other in same_second
            if other.sha != commit.sha and not self.share_history(commit, other)
        ]
        subjects = [neighbour.subjects for neighbour in same_second if neighbour not in others]
        return [other for other in others if _alike(commit, other) or _reworded(commit, other, subjects)]

    def first_form(self, commit: CommitFacts) -> CommitFacts:
        return min([commit, *self.twins(commit)], key=self.age)


class RewriteFollower:
    """Follows a commit from form to form."""

    def __init__(self, graph: CommitGraph) -> None:
        self._graph = graph
        self.squashes = SquashFinder(graph)

    def later_forms(self, sha: str, pulls: Collection[str] = ()) -> list[str]:
        """Return what became of a commit, latest last. It need not be one that this clone has seen."""
        graph = self._graph
        forms = stage = self._rewritten(sha, ())
        while graph.settled.isdisjoint(forms):
            squash = self.squashes.for_commit(graph.known(stage), pulls)
            if squash is None or squash.sha in forms:
                break
            stage = self._rewritten(squash.sha, forms)
            forms = forms + stage
        # What comes after the form that stands is a backport, or a rewrite that was undone.
        for standing in (graph.settled, graph.live):
            if indexes := [index for index, form in enumerate(forms) if form in standing]:
                return forms[1 : indexes[-1] + 1]
        return forms[1:]

    def _rewritten(self, sha: str, seen: Iterable[str]) -> list[str]:
        """Return the commit, and then its amended and rebased forms in order."""
        graph = self._graph
        times = dict.fromkeys([sha], 0)
        waiting, passed = [sha], {sha, *seen}
        for form in waiting:
            for later in [] if form in graph.settled else self._successors(form):
                if later not in passed:
                    commit = graph.get(later)
                    times[later] = max(times[form], commit.committed if commit else 0)
                    passed.add(later)
                    waiting.append(later)
        order = sorted(waiting[1:], key=lambda form: (times[form], form in graph.settled, form in graph.live))
        return [sha, *order]

    def _successors(self, sha: str) -> list[str]:
        graph = self._graph
        recorded = graph.links.rewrites_of(sha)
        commit = graph.get(sha)
        twins = [twin for twin in graph.twins(commit) if twin.committed >= commit.committed] if commit else []
        return recorded + [twin.sha for twin in twins if sha not in graph.links.rewrites_of(twin.sha)]


class SquashFinder:
    """Finds what a commit was squashed into.

    `wanted_patches` collects the (tip, base) ranges whose patch ids would settle a doubt.
    """

    def __init__(self, graph: CommitGraph) -> None:
        self._graph = graph
        self._likely_squashes = cache(self._find_likely_squashes)
        self.wanted_patches: set[tuple[str, str]] = set()

    def for_commit(self, forms: Sequence[CommitFacts], pulls: Collection[str]) -> CommitFacts | None:
        """Return the squash of one commit in all its `forms`, by a session that opened these pull requests."""
        for form in reversed(forms):
            for squash in self._candidates(form, pulls):
                if not any(own is squash or self._graph.share_history(own, squash) for own in forms):
                    return squash
        return None

    def for_lost_commit(
        self, call: CommitCall, edits: Sequence[FileEdit], pulls: Collection[str]
    ) -> CommitFacts | None:
        """Return the squash of a commit that this clone never had, and that `edits` went into."""
        named = [
            squash
            for squash in self._after(call.started, call.subjects)
            if _names_subject(squash, call.subjects)
        ]
        paths = {path for edit in edits for path in edit.paths}
        for squash in (*named, *self._after(call.started, pulls)):
            if not paths.isdisjoint(squash.files) or (squash in named and not (edits and squash.files)):
                return squash
        return None

    def _after(self, time: int, marks: Collection[str]) -> list[CommitFacts]:
        marked = self._graph.marked(marks, time, time + SQUASH_HORIZON)
        return [commit for commit in marked if commit.committed >= time and not commit.is_merge]

    def _candidates(self, commit: CommitFacts, pulls: Collection[str]) -> Iterator[CommitFacts]:
        yield from self._likely_squashes(commit.sha)
        # Later commits may have changed the same lines again, so that only the branch's tip resembles the squash.
        for later in self._rest_of_branch(commit):
            yield from (squash for squash in self._likely_squashes(later.sha) if _touches(squash, commit))
        yield from (squash for squash in self._after(commit.committed, pulls) if _covers(squash, commit))
        # A squash that is named after a branch's first commit holds the later ones too.
        for earlier in self._branch_to(commit)[1:]:
            named = (
                squash
                for squash in self._likely_squashes(earlier.sha)
                if squash.committed >= commit.committed
            )
            yield from (
                squash for squash in named if squash.pull and commit.files.keys() <= squash.files.keys()
            )

    def _rest_of_branch(self, commit: CommitFacts) -> list[CommitFacts]:
        branch = [commit]
        for parent in branch:
            end = parent.committed + SQUASH_HORIZON
            children = self._graph.marked([link_mark("child", parent.sha)], parent.committed, end)
            branch += [child for child in children if child.parents[0] == parent.sha]
            if len(branch) > _LONGEST_BRANCH:
                break
        return branch[1:]

    def _find_likely_squashes(self, sha: str) -> list[CommitFacts]:
        """Return the commits that look like a squash of this one, those with the surest sign first."""
        (commit,) = self._graph.known([sha])
        time = commit.committed
        signs = [
            *self._after(time, [link_mark("id", sha)]),
            *(squash for squash in self._after(time, commit.files.values()) if _same_content(squash, commit)),
            *(squash for squash in self._after(time, commit.subjects) if self._named_in(squash, commit)),
        ]
        twins = [commit, *self._graph.twins(commit)]
        squashes = [squash for squash in signs if squash not in twins]
        return squashes or [squash for squash in self._same_patch(commit) if squash not in twins]

    def _named_in(self, squash: CommitFacts, commit: CommitFacts) -> bool:
        if commit.fixup:
            return squash.subjects == commit.subjects and not squash.fixup and _covers(squash, commit)
        if not (_names_subject(squash, commit.subjects) and _covers(squash, commit)):
            return False
        # Many branches have a commit called "Fix tests", but not after the same commit.
        before = [parent for parent in self._branch_to(commit)[1:2] if not parent.is_merge]
        return squash.subjects == commit.subjects or all(
            _names_subject(squash, parent.subjects) for parent in before
        )

    def _branch_to(self, tip: CommitFacts) -> list[CommitFacts]:
        """Return the commits from the tip back to where the branch left the default one."""
        branch = [tip]
        while branch[-1].parents and len(branch) <= _LONGEST_BRANCH:
            parent = self._graph.get(branch[-1].parents[0])
            if parent is None or parent.sha in self._graph.settled:
                break
            branch.append(parent)
        return branch

    def _same_patch(self, tip: CommitFacts) -> list[CommitFacts]:
        """Return the squashes with the branch's changed lines, which stay the same when the base has moved."""
        branch = self._branch_to(tip)
        files = sorted({path for commit in branch for path in commit.files})
        if not files or not branch[-1].parents:
            return []
        merged = (sha for commit in branch for sha in commit.parents[1:] if sha in self._graph.settled)
        base = next(merged, branch[-1].parents[0])
        alike = self._after(tip.committed, [link_mark("files", *files)])
        return [
            squash
            for squash in alike
            if squash.sha in self._graph.settled
            and squash.parents
            and self._equal_patches((tip.sha, base), (squash.sha, squash.parents[0]))
        ]

    def _equal_patches(self, *ranges: tuple[str, str]) -> bool:
        patches = {pair: self._graph.links.patch_id(*pair) for pair in ranges}
        self.wanted_patches.update(pair for pair, patch in patches.items() if patch is None)
        return all(patches.values()) and len(set(patches.values())) == 1


def _alike(commit: CommitFacts, other: CommitFacts) -> bool:
    same_place = not (commit.files and other.files) or not commit.files.keys().isdisjoint(other.files)
    return (commit.subjects, commit.fixup) == (other.subjects, other.fixup) and same_place


def _reworded(commit: CommitFacts, other: CommitFacts, neighbours: list[tuple[str, ...]]) -> bool:
    """Return whether two commits with the same author and date differ only as a rewording does.

    A script can commit twice in a second: `neighbours` are that second's subjects in `commit`'s own history.
    """
    same_place = not commit.files.keys().isdisjoint(other.files)
    return commit.committed != other.committed and same_place and other.subjects not in neighbours


def _names_subject(squash: CommitFacts, subjects: Collection[str]) -> bool:
    titles = squash.subjects if squash.pull else ()
    return not {*titles, *squash.listed}.isdisjoint(subjects)


def _touches(squash: CommitFacts, commit: CommitFacts) -> bool:
    return not commit.files or not squash.files.keys().isdisjoint(commit.files)


def _covers(squash: CommitFacts, commit: CommitFacts) -> bool:
    """Return whether a squash has half of a commit's files. A later commit may have undone the rest."""
    return not squash.files or 2 * len(commit.files.keys() & squash.files.keys()) >= len(commit.files)


def _same_content(squash: CommitFacts, commit: CommitFacts) -> bool:
    """Return whether most files are the same. Two branches can make one small change, so one is no sign."""
    same = sum(squash.files.get(path) == content for path, content in commit.files.items())
    return 2 * same > len(commit.files)
