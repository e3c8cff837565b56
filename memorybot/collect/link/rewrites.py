"""Follows a commit through amend, rebase and squash."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache

from memorybot.store.links import CommitCall, CommitFacts, FileEdit, Links, mark

DAY = 86_400
# How long after a commit its squash is looked for.
SQUASH_HORIZON = 60 * DAY


class Graph:
    """`live` commits are on a branch now, and `settled` ones on the default branch, where nothing is rewritten."""

    def __init__(self, links: Links, live: set[str], settled: set[str]) -> None:
        self.links = links
        self.live = live
        self.settled = settled
        self.named = cache(links.commits_named)
        # Most of the paths that an edit might have had are in no commit.
        self._has_mark = cache(links.has_mark)
        self._twins: dict[str, list[CommitFacts]] = {}

    def get(self, sha: str) -> CommitFacts | None:
        return next((each for each in self.named(sha) if each.sha == sha), None)

    def known(self, shas: Iterable[str]) -> list[CommitFacts]:
        return list(filter(None, map(self.get, shas)))

    def marked(self, marks: Iterable[str], start: int, end: int) -> list[CommitFacts]:
        """Commits with any of the marks that were authored or committed in that time, oldest first."""
        present = filter(self._has_mark, filter(None, marks))
        shas = {sha for each in present for sha in self.links.commits_marked(each, start, end)}
        return sorted(self.known(shas), key=self.age)

    def age(self, commit: CommitFacts) -> tuple[int, bool, bool, str]:
        """Within one second, the commit that was typed comes before a copy, and an abandoned one first."""
        copied = commit.making is None or bool(commit.making.amends)
        return commit.committed, copied, commit.sha in self.live, commit.sha

    def in_line(self, one: CommitFacts, other: CommitFacts) -> bool:
        """Whether one history holds both, so that neither took the other's place."""
        return self._descends(one, other) or self._descends(other, one)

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
        """Its other forms, by the author and date that a rewrite keeps. A script can commit twice in a second."""
        if commit.sha not in self._twins:
            self._twins[commit.sha] = self._find_twins(commit)
        return self._twins[commit.sha]

    def _find_twins(self, commit: CommitFacts) -> list[CommitFacts]:
        same_second = self.marked([commit.authorship], commit.authored, commit.authored)
        others = [each for each in same_second if each.sha != commit.sha and not self.in_line(commit, each)]
        subjects = [each.subjects for each in same_second if each not in others]
        return [each for each in others if _alike(commit, each) or _reworded(commit, each, subjects)]

    def first_form(self, commit: CommitFacts) -> CommitFacts:
        return min([commit, *self.twins(commit)], key=self.age)


def _alike(one: CommitFacts, other: CommitFacts) -> bool:
    same_place = not (one.files and other.files) or not one.files.keys().isdisjoint(other.files)
    return (one.subjects, one.fixup) == (other.subjects, other.fixup) and same_place


def _reworded(one: CommitFacts, other: CommitFacts, neighbours: list[tuple[str, ...]]) -> bool:
    """`neighbours` are the subjects that the author gave to `one` and its line in that second."""
    same_place = not one.files.keys().isdisjoint(other.files)
    return one.committed != other.committed and same_place and other.subjects not in neighbours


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


class Follower:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.squashes = Squashes(graph)

    def later_forms(self, sha: str, pulls: Collection[str] = ()) -> list[str]:
        """What became of a commit, latest last. It need not be a commit that this clone has seen."""
        graph = self._graph
        forms = stage = self._rewritten(sha, ())
        while graph.settled.isdisjoint(forms):
            squash = self.squashes.of(graph.known(stage), pulls)
            if squash is None or squash.sha in forms:
                break
            stage = self._rewritten(squash.sha, forms)
            forms = forms + stage
        # What comes after the form that stands is a backport, or a rewrite that was undone.
        for standing in (graph.settled, graph.live):
            if places := [place for place, form in enumerate(forms) if form in standing]:
                return forms[1 : places[-1] + 1]
        return forms[1:]

    def _rewritten(self, sha: str, seen: Iterable[str]) -> list[str]:
        """The commit, and then its amended and rebased forms in order."""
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
        twins = [each for each in graph.twins(commit) if each.committed >= commit.committed] if commit else []
        return recorded + [each.sha for each in twins if sha not in graph.links.rewrites_of(each.sha)]
