"""Reads this clone's runs and the weekly job's. Only `fetch_job_runs` writes, or uses the network."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from memorybot.config import Settings
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository, remote
from memorybot.records import Dropped, Lesson, ModelCall, Proposal, Quote, Run
from memorybot.store import Store
from memorybot.store.erasure import session_name, without_messages, without_sessions
from memorybot.store.inbox import fetched_tombstones
from memorybot.store.job_state import REF, JobRun, SavedState, read_state
from memorybot.store.sealing import find_keys

_RUNS_READ = 5  # Each run screens every lesson again, so older ones add little.


def fetch_job_runs(repository: Repository) -> list[str]:
    """Fetch the weekly job's state, and return any warnings. Offline, the last fetch can still be read."""
    try:
        if REMOTE in repository.remote_urls() and remote.fetch(repository, REF) is None:
            remote.drop_fetched(repository, REF)  # The team may have deleted it to be rid of what it held.
    except GitError as error:
        return [f"The weekly job's latest runs were not fetched. {error.cause}"]
    return []


class KnownRuns:
    """This clone's runs, and the job's as they were last fetched. `warnings` say why those cannot be read.

    Make one for each page or command, since it does not see a later fetch.
    """

    def __init__(self, repository: Repository, store: Store, settings: Settings) -> None:
        self._repository = repository
        self._store = store
        self._oldest = datetime.now(UTC) - timedelta(days=settings.retention_days)
        self._state, self.warnings = _fetched_state(repository, settings)
        self._own = store.runs.ids()
        self._jobs = {kept.run.id: kept for kept in self._state.runs if kept.run.id not in self._own}

    def count(self) -> int:
        return len(self._own) + len(self._jobs)

    def newest(self, limit: int | None = None, offset: int = 0) -> list[Run]:
        """Return runs without their funnels, newest first. With no limit, return all of them."""
        end = None if limit is None else offset + limit
        runs = [*self._store.runs.newest(end), *(kept.run for kept in self._jobs.values())]
        runs.sort(key=lambda run: (run.at, run.id), reverse=True)
        return [run.but(funnel=None) for run in runs[offset:end]]

    def get(self, run_id: str) -> Run | None:
        if run_id in self._jobs:
            return self._readable(self._jobs[run_id]).run
        run = self._store.runs.get(run_id)
        if run and run.funnel and self._unobeyed:
            funnel = without_sessions(run.funnel, self._unobeyed)
            return run.but(funnel=without_messages(funnel))
        return run

    def calls(self, run_id: str, limit: int | None = None, offset: int = 0) -> list[ModelCall]:
        """Return a run's calls, oldest first. A cache hit has the first call's texts, and erased texts are empty."""
        if run_id not in self._jobs:
            calls = self._store.calls.of_run(run_id, limit, offset)
            return [call.wordless() for call in calls] if self._unobeyed else calls
        runs = {name: self._readable(kept) for name, kept in self._jobs.items()}
        answered = {call.key: call for run in runs.values() for call in run.calls if call.is_answer}
        return [
            call.but(prompt=first.prompt, reply=first.reply)
            if call.usage.cached and (first := answered.get(call.key))
            else call
            for call in runs[run_id].calls[offset:][:limit]
        ]

    def proposing(self, proposal_id: str) -> Run | None:
        """Return the last run that put the proposal on a branch, or else listed it, of those that have a funnel."""
        job_ids = (name for name, kept in self._jobs.items() if kept.run.funnel)
        runs = [
            run
            for run in map(self.get, (*self._store.runs.with_funnels(), *job_ids))
            if run and run.funnel and any(proposal.id == proposal_id for proposal in run.funnel.proposals)
        ]
        return max(runs, key=lambda run: (run.is_new and not run.dry_run, run.at), default=None)

    def quotes(self, proposal_id: str) -> tuple[Quote, ...]:
        """Return a proposal's evidence, which the ledger does not hold."""
        run = self.proposing(proposal_id)
        lessons = [proposal.lesson for proposal in run.funnel.proposals] if run and run.funnel else []
        if not self._state.runs or self._state.runs[0].run.at >= self._oldest:
            lessons += self._state.lessons  # They outlast the job's funnels.
        return self.quotes_among(lessons, proposal_id)

    def quotes_among(self, lessons: Iterable[Lesson], lesson_id: str) -> tuple[Quote, ...]:
        """Return the quotes of the first such lesson that has any, less those from forgotten sessions."""
        quotes = next((lesson.quotes for lesson in lessons if lesson.id == lesson_id and lesson.quotes), ())
        return tuple(quote for quote in quotes if session_name(quote.origin.sighting) not in self._tombstones)

    def _readable(self, kept: JobRun) -> JobRun:
        """Apply retention and tombstones here too, since the job may never run again."""
        return kept.counted() if kept.run.at < self._oldest else kept.forgetting(self._unobeyed_by_job)

    @cached_property
    def _tombstones(self) -> set[str]:
        return self._store.erasure.forgotten() | self._unobeyed

    @cached_property
    def _unobeyed(self) -> set[str]:
        """The tombstones that were fetched, and that no run in this clone has acted on yet."""
        return fetched_tombstones(self._repository) - self._store.erasure.forgotten()

    @cached_property
    def _unobeyed_by_job(self) -> set[str]:
        return self._tombstones.intersection(self._state.sessions)


def _fetched_state(repository: Repository, settings: Settings) -> tuple[SavedState, list[str]]:
    if (tip := remote.fetched(repository, REF)) is None:
        return SavedState(), []
    try:
        opened = read_state(repository, tip, find_keys(settings.share_key))
    except MemorybotError as error:
        return SavedState(), [f"The weekly job's runs are not shown. {error.cause}"]
    warnings = [f"The weekly job's runs are not shown, since its state is {opened.problem}."]
    return opened.state, warnings if opened.problem else []


@dataclass
class MessageOutcome:
    """The proposals that rest on a message, its lessons that were left out, and the words that they quote."""

    proposals: dict[str, Proposal] = field(default_factory=dict)
    drops: dict[str, Dropped] = field(default_factory=dict)
    quotes: set[str] = field(default_factory=set)


def message_outcomes(store: Store, runs: KnownRuns) -> dict[str, MessageOutcome]:
    """Return what became of each message that a lesson quotes, by the id of its evidence."""
    outcomes: dict[str, MessageOutcome] = defaultdict(MessageOutcome)

    def quoted_by(lesson: Lesson) -> Iterator[MessageOutcome]:
        for quote in (*lesson.quotes, *lesson.objections):
            outcomes[quote.origin.id].quotes.add(quote.text)
            yield outcomes[quote.origin.id]

    whole_runs = (runs.get(run.id) for run in runs.newest(_RUNS_READ))
    recent = [(run, run.funnel) for run in whole_runs if run and run.funnel]
    proposals = [
        proposal for batch in store.memory.batches() if not batch.undoes for proposal in batch.proposals
    ]
    for run, funnel in recent:
        if run.is_job and run.pull_url:  # The ledger has the job's proposals without their quotes.
            proposals += funnel.proposals
    for proposal in proposals:
        for outcome in quoted_by(proposal.lesson):
            outcome.proposals[proposal.id] = proposal
    passed_over = {lesson.id for lesson in store.memory.lessons() if lesson.is_passed}
    for drop in (
        drop for _, funnel in recent for drop in funnel.dropped if drop.lesson.id not in passed_over
    ):
        for outcome in quoted_by(drop.lesson):
            if drop.lesson.id not in outcome.proposals:
                outcome.drops.setdefault(drop.lesson.id or drop.lesson.text, drop)
    return dict(outcomes)
