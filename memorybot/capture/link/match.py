"""Weighs the sessions' claims against each other: a weaker basis gets only what no stronger one explains."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from memorybot.capture.link.direct import Link, Witness
from memorybot.capture.link.follow import Follower
from memorybot.capture.link.graph import DAY, Graph
from memorybot.capture.link.infer import Guess, guess, likely_author, made_at
from memorybot.store.link_records import Worker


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
