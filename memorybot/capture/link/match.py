"""Weighs the sessions' claims against each other: a weaker basis gets only what no stronger one explains."""

from collections import defaultdict
from collections.abc import Sequence

from memorybot.capture.link.direct import Link, Witness
from memorybot.capture.link.follow import Follower
from memorybot.capture.link.graph import Graph
from memorybot.capture.link.infer import Guess, guess, made_at
from memorybot.store.link_records import Worker


class Matching:
    """`links` has each session's links, the strongest first."""

    def __init__(self, graph: Graph, workers: Sequence[Worker], own_author: str) -> None:
        self._graph = graph
        self._workers = workers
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
        self._add(self._inferred())

    def _add(self, found: list[tuple[Worker, Link]]) -> None:
        for worker, link in found:
            self.links[worker.id].append(link)
            for commit in self._graph.known(link.told_by)[:1]:
                self._makers[commit.sha].add(worker.id)
                if commit.authored == commit.committed or commit.sha != link.forms[0]:
                    self._authors[worker.family].add(commit.author)

    def _inferred(self) -> list[tuple[Worker, Link]]:
        guesses: dict[str, dict[str, Guess]] = defaultdict(dict)
        for worker in self._workers:
            authors = self._authors[worker.family] | ({self._own_author} if worker.activity.local else set())
            lost = [link.at for link in self.links[worker.id] if not self._graph.known(link.told_by)]
            for each in guess(self._graph, worker.activity, authors, lost):
                guesses[each.commit.sha][worker.id] = each
        local = {worker.id for worker in self._workers if worker.activity.local}
        by_id = {worker.id: worker for worker in self._workers}
        return [
            (
                by_id[session],
                self._witness.link(by_id[session], each.commit, "inferred", made_at(each.commit)),
            )
            for rivals in guesses.values()
            for session, each in rivals.items()
            if (session in local or local.isdisjoint(rivals)) and self._stands(session, each, by_id)
        ]

    def _stands(self, session: str, guessed: Guess, workers: dict[str, Worker]) -> bool:
        """Another session's commit is shared only if half of it is this one's edits, to files the other left alone."""
        commit = guessed.commit
        forms = [commit] if commit.making else [commit, *self._graph.twins(commit)]
        makers = {maker for form in forms for maker in self._makers.get(form.sha, ())}
        if not makers:
            return True
        edits = (edit for maker in makers for edit in workers[maker].activity.edits)
        theirs = {path for edit in edits if edit.at <= commit.committed for path in edit.paths}
        return session not in makers and 2 * len(guessed.files - theirs) >= len(commit.files)
