"""Decides which session made which commit."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass

from memorybot.collect.link.rewrites import DAY, SQUASH_HORIZON, CommitGraph, RewriteFollower
from memorybot.records import LinkBasis
from memorybot.store.links import ANY_COMMIT, Activity, CommitCall, CommitFacts, FileEdit, SessionActivity

# Git rounds to seconds. A command that went on in the background commits later still.
_ROUNDING = 2
_CALL_SLACK = 60
# A hook runs before the transcript has the command's result.
_HOOK_SLACK = 15 * 60

# Friday's edits may be committed on Monday.
LONGEST_WAIT = 4 * DAY


@dataclass(frozen=True)
class CommitLink:
    """A session's claim to a commit. `forms` are the commit as it was made, and then what became of it.

    `told_by` are the forms that hold the session's own message, and `typed` stands in if all are gone.
    """

    forms: tuple[str, ...]
    basis: LinkBasis
    at: int
    told_by: tuple[str, ...]
    typed: str = ""


@dataclass(frozen=True)
class _CommitGuess:
    """A commit whose `files` hold a session's edits, the last of them made `hours` before it."""

    commit: CommitFacts
    files: set[str]
    hours: float

    @property
    def share(self) -> float:
        return len(self.files) / len(self.commit.files)


class LinkMatcher:
    """Weighs the sessions' claims: a weaker basis gets only what no stronger one explains.

    `links` has each session's links, the strongest first.
    """

    def __init__(self, graph: CommitGraph, sessions: Sequence[SessionActivity], own_author: str) -> None:
        self._graph = graph
        self._sessions = {session.id: session for session in sessions}
        self._own_author = own_author
        self._follower = RewriteFollower(graph)
        # The sessions that made each commit, and the authors that each family is known to commit as.
        self._makers: dict[str, set[str]] = defaultdict(set)
        self._authors: dict[str, set[str]] = defaultdict(set)
        self.links: dict[str, list[CommitLink]] = {session.id: [] for session in sessions}
        self.wanted_patches = self._follower.squashes.wanted_patches
        # Each round sees only the rounds before it, so the order of sessions does not matter.
        for find in (self._named_links, self._hook_links, self._timed_links):
            self._add([(session, link) for session in sessions for link in find(session)])
        self._add(list(self._inferred_links()))

    def _add(self, claims: list[tuple[SessionActivity, CommitLink]]) -> None:
        for session, link in claims:
            self.links[session.id].append(link)
            for commit in self._graph.known(link.told_by)[:1]:
                self._makers[commit.sha].add(session.id)
                if commit.authored == commit.committed or commit.sha != link.forms[0]:
                    self._authors[session.family].add(commit.author)

    def _link(self, session: SessionActivity, commit: CommitFacts, basis: LinkBasis, at: int) -> CommitLink:
        forms = (commit.sha, *self._follower.later_forms(commit.sha, session.activity.pulls))
        return CommitLink(forms, basis, at, told_by=forms)

    def _named_links(self, session: SessionActivity) -> list[CommitLink]:
        """Link the commits whose id git printed, or whose subject the agent typed."""
        links, lost = [], []
        for call in session.activity.calls:
            if commits := self._printed_commit(call) if call.sha else self._typed_commits(call):
                links += [self._link(session, commit, "transcript", call.ended) for commit in commits]
            elif call.sha:
                lost.append(call)
        if not lost:
            return links
        # Where a session's other commits were squashed, a lost one probably was too: hence the second try.
        pulls = set(session.activity.pulls)
        for _ in range(2):
            traced = list(filter(None, (self._trace_lost(session, call, pulls) for call in lost)))
            pulls |= {commit.pull for link in links + traced for commit in self._graph.known(link.forms)}
        return links + traced

    def _printed_commit(self, call: CommitCall) -> list[CommitFacts]:
        """Return the commit with the printed id. As that is short, the subject or the time must match too."""
        for commit in self._graph.named(call.sha):
            if call.opening in ("", commit.opening) or _during(call, commit.committed):
                return [commit]
        return []

    def _typed_commits(self, call: CommitCall) -> list[CommitFacts]:
        slack = _ROUNDING if call.failed else _CALL_SLACK
        start, end = call.started - slack, call.ended + slack
        commits = [
            commit
            for commit in self._graph.marked(call.subjects, start, end)
            if not set(commit.subjects).isdisjoint(call.subjects)
            and start <= (commit.committed if call.amends else commit.authored) <= end
        ]
        # The same subject twice within the slack: the call itself made only the one.
        commits = [commit for commit in commits if _during(call, commit.authored)] or commits
        firsts = commits[-1:] if call.amends else [self._graph.first_form(commit) for commit in commits]
        return list({commit.sha: commit for commit in firsts}.values())

    def _trace_lost(self, session: SessionActivity, call: CommitCall, pulls: set[str]) -> CommitLink | None:
        """Link a commit that git reported and this clone has only in rewritten form, if at all."""
        graph, edits = self._graph, _edits_before(session.activity, call)
        later = self._follower.later_forms(call.sha, pulls)
        if not later and (twin := self._rewritten(call, edits)):
            later = [twin.sha, *self._follower.later_forms(twin.sha, pulls)]
        told_by = tuple(commit.sha for commit in graph.known(later) if call.opening in ("", commit.opening))
        if not later and (squash := self._follower.squashes.for_lost_commit(call, edits, pulls)):
            later = [squash.sha, *self._follower.later_forms(squash.sha)]
        # Any program can print such a line, so the command or a commit must bear it out.
        if not (call.typed or told_by):
            return None
        return CommitLink((call.sha, *later), "transcript", call.ended, told_by, call.typed)

    def _rewritten(self, call: CommitCall, edits: list[FileEdit]) -> CommitFacts | None:
        if same := self._typed_commits(call):
            return same[0]
        if call.amends:  # It kept the date of the commit that it replaced.
            later = self._graph.marked(call.subjects, call.started, call.ended + SQUASH_HORIZON)
            amended = (
                new for new in later if call.started - DAY <= new.authored <= call.ended <= new.committed
            )
            return next((new for new in amended if new.opening == call.opening), None)
        edited = {path for edit in edits for path in edit.paths}
        reworded = (
            commit
            for commit in self._commits_around(call)
            if _during(call, commit.authored)
            and commit.committed > commit.authored
            and edited & commit.files.keys()
        )
        return next(reworded, None)

    def _commits_around(self, call: CommitCall) -> list[CommitFacts]:
        return self._graph.marked([ANY_COMMIT], call.started - _ROUNDING, call.ended + _ROUNDING)

    def _hook_links(self, session: SessionActivity) -> Iterator[CommitLink]:
        """Link the commits that hooks saw while the session was at work. A terminal can keep its id for longer."""
        for sha in self._graph.links.hinted(session.id):
            forms = (sha, *self._follower.later_forms(sha, session.activity.pulls))
            for commit in self._graph.known(forms)[:1]:
                at = commit.committed if commit.sha == sha else commit.authored
                was_at_work = any(
                    start - _ROUNDING <= at <= end + _HOOK_SLACK for start, end in session.activity.spans
                )
                if sha not in self._makers and was_at_work:
                    yield CommitLink(forms, "hook", at, told_by=forms)

    def _timed_links(self, session: SessionActivity) -> Iterator[CommitLink]:
        """Link a silent command, with its message in a file, to the one commit that its person made meanwhile."""
        authors, is_local = self._authors[session.family], session.activity.local
        for call in session.activity.calls:
            if call.sha or call.failed or self._typed_commits(call):
                continue
            made = [
                commit
                for commit in self._commits_around(call)
                if _during(call, commit.committed)
                and commit.sha not in self._makers
                and (commit.making if is_local else commit.author in authors and not commit.pull)
                and (call.amends or _during(call, commit.authored))
            ]
            if len(made) == 1:
                yield self._link(session, made[0], "transcript", call.ended)

    def _inferred_links(self) -> Iterator[tuple[SessionActivity, CommitLink]]:
        """Link the commits that hold a session's edits."""
        guesses: dict[str, dict[str, _CommitGuess]] = defaultdict(dict)
        for session in self._sessions.values():
            if (activity := session.activity).edits:
                lost_at = [link.at for link in self.links[session.id] if not self._graph.known(link.told_by)]
                authors = self._authors_of(session)
                for guess in _guess_commits(self._graph, activity, authors, activity.local, lost_at):
                    guesses[guess.commit.sha][session.id] = guess
        for rivals in guesses.values():
            for name, guess in rivals.items():
                session = self._sessions[name]
                if self._is_supported(session, rivals) and self._may_share(session, guess):
                    yield session, self._link(session, guess.commit, "inferred", _made_at(guess.commit))

    def _authors_of(self, session: SessionActivity) -> set[str]:
        """Return the addresses that a session's person commits under. Sessions in one folder are one person's."""
        if session.activity.local:
            return self._authors[session.family] | {self._own_author}
        start, end = session.activity.began - DAY, session.activity.ended + DAY
        nearby = [
            other
            for other in self._sessions.values()
            if other.cwd == session.cwd and other.activity.began <= end and other.activity.ended >= start
        ]
        return (
            self._authors[session.family]
            or {author for other in nearby for author in self._authors[other.family]}
            or _likely_author(self._graph, session.activity)
        )

    def _is_supported(self, session: SessionActivity, rivals: dict[str, _CommitGuess]) -> bool:
        """Return whether the reflog bears a guess out, or a fair part of the commit was edited in that folder."""
        commit = rivals[session.id].commit
        others = [self._sessions[name] for name in rivals]
        if session.activity.local and commit.making:
            return True
        if not session.activity.local and any(other.activity.local for other in others):
            return False
        files = {file for other in others if other.cwd == session.cwd for file in rivals[other.id].files}
        return 4 * len(files) >= len(commit.files)

    def _may_share(self, session: SessionActivity, guess: _CommitGuess) -> bool:
        """Return whether the commit has this session's edits in files that its known makers left alone."""
        commit = guess.commit
        forms = [commit] if commit.making else [commit, *self._graph.twins(commit)]
        makers = [self._sessions[maker] for form in forms for maker in self._makers.get(form.sha, ())]
        if any(maker.id == session.id or maker.cwd != session.cwd for maker in makers):
            return False
        edits = (edit for maker in makers for edit in maker.activity.edits if edit.at <= commit.committed)
        return bool(guess.files.difference(*(edit.paths for edit in edits)))


def _during(call: CommitCall, time: int) -> bool:
    return call.started - _ROUNDING <= time <= call.ended + _ROUNDING


def _edits_before(activity: Activity, call: CommitCall) -> list[FileEdit]:
    """Return the edits since the last commit or, if there are none, all so far."""
    last = max((other.ended for other in activity.calls if other.sha and other.ended < call.ended), default=0)
    earlier = [edit for edit in activity.edits if edit.at <= call.ended]
    return [edit for edit in earlier if edit.at > last] or earlier


def _made_at(commit: CommitFacts) -> int:
    return commit.committed if commit.making and commit.making.amends else commit.authored


def _likely_author(graph: CommitGraph, activity: Activity) -> set[str]:
    """Return whoever clearly leads in making commits that are mostly the session's edits, soon after them."""
    candidates = {
        commit.author for edit in activity.edits for commit in _commits_holding(graph, edit, LONGEST_WAIT)
    }

    def weight(author: str) -> float:
        guesses = _guess_commits(graph, activity, {author}, is_local=False, lost_at=())
        return sum(len(guess.files) / (1 + guess.hours) for guess in guesses if guess.share >= 1 / 2)

    weights = {author: weight(author) for author in sorted(candidates)}
    return {author for author, own in weights.items() if 3 * own > 2 * sum(weights.values())}


def _guess_commits(
    graph: CommitGraph, activity: Activity, authors: Container[str], is_local: bool, lost_at: Collection[int]
) -> list[_CommitGuess]:
    """Return the first commit that holds each edit, of those by `authors` or, if `is_local`, made here.

    At the times `lost_at` the session made commits that are gone, which took the edits so far.
    """
    guesses: dict[str, _CommitGuess] = {}
    for edit in activity.edits:
        wait = min([LONGEST_WAIT, *(at - edit.at for at in lost_at if at >= edit.at)])
        holding = _commits_holding(graph, edit, wait)
        own = (commit for commit in holding if commit.author in authors or (is_local and commit.making))
        if commit := min(own, key=_made_at, default=None):
            files = guesses[commit.sha].files if commit.sha in guesses else set()
            hours = max(_made_at(commit) - edit.at, 0) / 3_600
            guesses[commit.sha] = _CommitGuess(commit, files | (commit.files.keys() & edit.paths), hours)
    return list(guesses.values())


def _commits_holding(graph: CommitGraph, edit: FileEdit, wait: int) -> Iterator[CommitFacts]:
    start, end = edit.at - _ROUNDING, edit.at + wait
    for commit in graph.marked(edit.paths, start, end):
        made_by_forge = commit.pull and commit.making is None
        if start <= _made_at(commit) <= end and not made_by_forge and _on_branch(commit, edit):
            amended = graph.get(commit.making.amends) if commit.making and commit.making.amends else None
            if amended:
                if any(commit.files.get(path) != amended.files.get(path) for path in edit.paths):
                    yield commit
            elif commit.making or graph.first_form(commit).making is None:
                yield commit


def _on_branch(commit: CommitFacts, edit: FileEdit) -> bool:
    """Return True unless the transcript and the reflog both name branches, and they disagree."""
    if not (edit.branch and commit.making) or "" in commit.making.branches:
        return True
    return commit.making.branches.get(edit.branch, 0) >= edit.at - _ROUNDING
