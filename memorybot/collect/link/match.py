"""Weighs the sessions' claims against each other: a weaker basis gets only what no stronger one explains."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from dataclasses import dataclass

from memorybot.collect.link.rewrites import DAY, SQUASH_HORIZON, Follower, Graph
from memorybot.records import LinkBasis
from memorybot.store.links import ANY_COMMIT, Activity, CommitCall, CommitFacts, FileEdit, Worker

# Git rounds to seconds. A command that went on in the background commits later still.
ROUNDING = 2
_CALL_SLACK = 60
# A hook runs before the transcript has the command's result.
_HOOK_SLACK = 15 * 60


@dataclass(frozen=True)
class Link:
    """`forms` are the commit as the session made it, and then what became of it.

    `told_by` are the forms that hold the session's own message, and `typed` stands in if all are gone.
    """

    forms: tuple[str, ...]
    basis: LinkBasis
    at: int
    told_by: tuple[str, ...]
    typed: str = ""


class Witness:
    def __init__(self, graph: Graph, follower: Follower) -> None:
        self._graph = graph
        self._follower = follower

    def link(self, worker: Worker, commit: CommitFacts, basis: LinkBasis, at: int) -> Link:
        forms = (commit.sha, *self._follower.later_forms(commit.sha, worker.activity.pulls))
        return Link(forms, basis, at, told_by=forms)

    def named(self, worker: Worker) -> list[Link]:
        """Commits whose id git printed, or whose subject the agent typed."""
        links, lost = [], []
        for call in worker.activity.calls:
            if commits := self._printed(call) if call.sha else self._typed(call):
                links += [self.link(worker, commit, "transcript", call.ended) for commit in commits]
            elif call.sha:
                lost.append(call)
        if not lost:
            return links
        # Where a session's other commits were squashed, a lost one probably was too: hence the second try.
        pulls = set(worker.activity.pulls)
        for _ in range(2):
            traced = list(filter(None, (self._trace(worker, call, pulls) for call in lost)))
            pulls |= {each.pull for link in links + traced for each in self._graph.known(link.forms)}
        return links + traced

    def _printed(self, call: CommitCall) -> list[CommitFacts]:
        """A short id can match a stranger, so the subject or the time must match too."""
        found = self._graph.named(call.sha)
        return [
            each for each in found if call.opening in ("", each.opening) or _during(call, each.committed)
        ][:1]

    def _typed(self, call: CommitCall) -> list[CommitFacts]:
        slack = ROUNDING if call.failed else _CALL_SLACK
        start, end = call.started - slack, call.ended + slack
        found = [
            each
            for each in self._graph.marked(call.subjects, start, end)
            if not set(each.subjects).isdisjoint(call.subjects)
            and start <= (each.committed if call.amends else each.authored) <= end
        ]
        # The same subject twice within the slack: the call itself made only the one.
        found = [each for each in found if _during(call, each.authored)] or found
        firsts = found[-1:] if call.amends else [self._graph.first_form(each) for each in found]
        return list({each.sha: each for each in firsts}.values())

    def _trace(self, worker: Worker, call: CommitCall, pulls: set[str]) -> Link | None:
        """A commit that git reported and this clone has only in rewritten form, if at all."""
        graph, edits = self._graph, _edits_before(worker.activity, call)
        later = self._follower.later_forms(call.sha, pulls)
        if not later and (twin := self._rewritten(call, edits)):
            later = [twin.sha, *self._follower.later_forms(twin.sha, pulls)]
        told_by = tuple(each.sha for each in graph.known(later) if call.opening in ("", each.opening))
        if not later and (squash := self._follower.squashes.of_lost(call, edits, pulls)):
            later = [squash.sha, *self._follower.later_forms(squash.sha)]
        # Any program can print such a line, so the command or a commit must bear it out.
        if not (call.typed or told_by):
            return None
        return Link((call.sha, *later), "transcript", call.ended, told_by, call.typed)

    def _rewritten(self, call: CommitCall, edits: list[FileEdit]) -> CommitFacts | None:
        if same := self._typed(call):
            return same[0]
        if call.amends:  # It kept the date of the commit that it replaced.
            later = self._graph.marked(call.subjects, call.started, call.ended + SQUASH_HORIZON)
            found = [
                each for each in later if call.started - DAY <= each.authored <= call.ended <= each.committed
            ]
            return next((each for each in found if each.opening == call.opening), None)
        edited = {path for edit in edits for path in edit.paths}
        reworded = (
            each
            for each in self._around(call)
            if _during(call, each.authored) and each.committed > each.authored and edited & each.files.keys()
        )
        return next(reworded, None)

    def _around(self, call: CommitCall) -> list[CommitFacts]:
        return self._graph.marked([ANY_COMMIT], call.started - ROUNDING, call.ended + ROUNDING)

    def hooked(self, worker: Worker, taken: Container[str]) -> Iterator[Link]:
        """A terminal can inherit an id and outlive the session, so the session must have been at work."""
        for sha in self._graph.links.hinted(worker.id):
            forms = (sha, *self._follower.later_forms(sha, worker.activity.pulls))
            for commit in self._graph.known(forms)[:1]:
                at = commit.committed if commit.sha == sha else commit.authored
                spans = worker.activity.spans
                if sha not in taken and any(
                    start - ROUNDING <= at <= end + _HOOK_SLACK for start, end in spans
                ):
                    yield Link(forms, "hook", at, told_by=forms)

    def timed(self, worker: Worker, authors: Container[str], taken: Container[str]) -> Iterator[Link]:
        """For a silent command with its message in a file: the one commit that its person made while it ran."""
        for call in worker.activity.calls:
            if call.sha or call.failed or self._typed(call):
                continue
            made = [
                each
                for each in self._around(call)
                if _during(call, each.committed)
                and each.sha not in taken
                and (each.making if worker.activity.local else each.author in authors and not each.pull)
                and (call.amends or _during(call, each.authored))
            ]
            if len(made) == 1:
                yield self.link(worker, made[0], "transcript", call.ended)


def _during(call: CommitCall, time: int) -> bool:
    return call.started - ROUNDING <= time <= call.ended + ROUNDING


def _edits_before(activity: Activity, call: CommitCall) -> list[FileEdit]:
    """Those since the last commit or, if there are none, all so far."""
    last = max((each.ended for each in activity.calls if each.sha and each.ended < call.ended), default=0)
    earlier = [edit for edit in activity.edits if edit.at <= call.ended]
    return [edit for edit in earlier if edit.at > last] or earlier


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


class Matching:
    """`links` has each session's links, the strongest first."""

    def __init__(self, graph: Graph, workers: Sequence[Worker], own_author: str) -> None:
        self._graph = graph
        self._workers = {worker.id: worker for worker in workers}
        self._own_author = own_author
        follower = Follower(graph)
        self._witness = witness = Witness(graph, follower)
        self._makers: dict[str, set[str]] = defaultdict(set)
        self._authors: dict[str, set[str]] = defaultdict(set)
        self.links: dict[str, list[Link]] = {worker.id: [] for worker in workers}
        self.wanted_patches = follower.squashes.wanted_patches
        # Each round sees only the rounds before it, so the order of sessions does not matter.
        self._add([(each, link) for each in workers for link in witness.named(each)])
        self._add([(each, link) for each in workers for link in witness.hooked(each, self._makers)])
        self._add(
            [
                (each, link)
                for each in workers
                for link in witness.timed(each, self._authors[each.family], self._makers)
            ]
        )
        self._add(list(self._inferred()))

    def _add(self, found: list[tuple[Worker, Link]]) -> None:
        for worker, link in found:
            self.links[worker.id].append(link)
            for commit in self._graph.known(link.told_by)[:1]:
                self._makers[commit.sha].add(worker.id)
                if commit.authored == commit.committed or commit.sha != link.forms[0]:
                    self._authors[worker.family].add(commit.author)

    def _inferred(self) -> Iterator[tuple[Worker, Link]]:
        guesses: dict[str, dict[str, Guess]] = defaultdict(dict)
        for worker in self._workers.values():
            if worker.activity.edits:
                lost = [link.at for link in self.links[worker.id] if not self._graph.known(link.told_by)]
                for each in guess(self._graph, worker.activity, self._person(worker), lost):
                    guesses[each.commit.sha][worker.id] = each
        for rivals in guesses.values():
            for session, each in rivals.items():
                worker = self._workers[session]
                if self._is_supported(worker, rivals) and self._may_share(worker, each):
                    yield worker, self._witness.link(worker, each.commit, "inferred", made_at(each.commit))

    def _person(self, worker: Worker) -> set[str]:
        """The addresses that a session's person commits under. Sessions in one folder are one person's."""
        if worker.activity.local:
            return self._authors[worker.family] | {self._own_author}
        start, end = worker.activity.began - DAY, worker.activity.ended + DAY
        nearby = [
            each
            for each in self._workers.values()
            if each.cwd == worker.cwd and each.activity.began <= end and each.activity.ended >= start
        ]
        return (
            self._authors[worker.family]
            or {author for each in nearby for author in self._authors[each.family]}
            or likely_author(self._graph, worker.activity)
        )

    def _is_supported(self, worker: Worker, rivals: dict[str, Guess]) -> bool:
        """Without the reflog's word, a fair part of the commit must be edits made in the session's folder."""
        commit = rivals[worker.id].commit
        others = [self._workers[session] for session in rivals]
        if worker.activity.local and commit.making:
            return True
        if not worker.activity.local and any(each.activity.local for each in others):
            return False
        files = {file for each in others if each.cwd == worker.cwd for file in rivals[each.id].files}
        return 4 * len(files) >= len(commit.files)

    def _may_share(self, worker: Worker, guessed: Guess) -> bool:
        """Another session's commit, only if that took up this one's edits to files that it left alone itself."""
        commit = guessed.commit
        forms = [commit] if commit.making else [commit, *self._graph.twins(commit)]
        makers = [self._workers[maker] for form in forms for maker in self._makers.get(form.sha, ())]
        if any(maker.id == worker.id or maker.cwd != worker.cwd for maker in makers):
            return False
        edits = (edit for maker in makers for edit in maker.activity.edits if edit.at <= commit.committed)
        return bool(guessed.files.difference(*(edit.paths for edit in edits)))
