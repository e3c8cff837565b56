"""Follows a commit through amend, rebase and squash."""

from collections.abc import Collection, Iterable

from memorybot.capture.link.graph import Graph
from memorybot.capture.link.squash import Squashes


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
