"""This clone's runs and the weekly job's, for people to read. Only `fetch_job_runs` writes, or uses the network."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property

from memorybot.config import Settings
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository, remote
from memorybot.records import ModelCall, Quote, Run
from memorybot.store import Store
from memorybot.store.erasure import session_name, without_messages, without_sessions
from memorybot.store.inbox import fetched_tombstones
from memorybot.store.job_state import REF, JobRun, State, read_state
from memorybot.store.sealing import find_keys


def fetch_job_runs(repository: Repository) -> list[str]:
    """Returns warnings. Offline, what the last fetch brought can still be read."""
    try:
        if REMOTE in repository.remote_urls() and remote.fetch(repository, REF) is None:
            remote.drop_fetched(repository, REF)  # The team may have deleted it to be rid of what it held.
    except GitError as error:
        return [f"The weekly job's latest runs were not fetched. {error.cause}"]
    return []


class KnownRuns:
    """The job's are those that were last fetched, and `warnings` says why they cannot be read, if so.

    Make one for each page or command: it does not see a later fetch.
    """

    def __init__(self, repository: Repository, store: Store, settings: Settings) -> None:
        self._repository = repository
        self._store = store
        self._oldest = datetime.now(UTC) - timedelta(days=settings.retention_days)
        self._state, self.warnings = _fetched_state(repository, settings)
        self._own = store.runs.ids()
        self._jobs = {each.run.id: each for each in self._state.runs if each.run.id not in self._own}

    def count(self) -> int:
        return len(self._own) + len(self._jobs)

    def newest(self, limit: int | None = None, offset: int = 0) -> list[Run]:
        """Without their funnels. With no limit it is all of them, and so all that was spent."""
        end = None if limit is None else offset + limit
        runs = [*self._store.runs.newest(end), *(each.run for each in self._jobs.values())]
        runs.sort(key=lambda each: (each.at, each.id), reverse=True)
        return [each.but(funnel=None) for each in runs[offset:end]]

    def get(self, run_id: str) -> Run | None:
        if run_id in self._jobs:
            return self._readable(self._jobs[run_id]).run
        run = self._store.runs.get(run_id)
        if run and run.funnel and self._unobeyed:
            funnel = without_sessions(run.funnel, self._unobeyed)
            return run.but(funnel=without_messages(funnel))
        return run

    def calls(self, run_id: str, limit: int | None = None, offset: int = 0) -> list[ModelCall]:
        """Oldest first. A cache hit has the first call's texts. Texts that were erased are empty."""
        if run_id not in self._jobs:
            calls = self._store.calls.of_run(run_id, limit, offset)
            return [each.wordless() for each in calls] if self._unobeyed else calls
        runs = {name: self._readable(each) for name, each in self._jobs.items()}
        answered = {call.key: call for run in runs.values() for call in run.calls if call.is_answer}
        return [
            each.but(prompt=first.prompt, reply=first.reply)
            if each.usage.cached and (first := answered.get(each.key))
            else each
            for each in runs[run_id].calls[offset:][:limit]
        ]

    def proposing(self, proposal_id: str) -> Run | None:
        """The last run that put it on a branch or else listed it, among those that still have a funnel."""
        ids = (
            *self._store.runs.with_funnels(),
            *(name for name, each in self._jobs.items() if each.run.funnel),
        )
        runs = [
            run
            for run in map(self.get, ids)
            if run and run.funnel and any(each.id == proposal_id for each in run.funnel.proposals)
        ]
        return max(runs, key=lambda run: (run.is_new and not run.dry_run, run.at), default=None)

    def quotes(self, proposal_id: str) -> tuple[Quote, ...]:
        """The evidence for a proposal, which the ledger does not hold. The job's lessons outlast its funnels."""
        run = self.proposing(proposal_id)
        proposed = [each.lesson for each in run.funnel.proposals] if run and run.funnel else []
        is_current = not self._state.runs or self._state.runs[0].run.at >= self._oldest
        lessons = (*proposed, *(self._state.lessons if is_current else ()))
        return self.unforgotten(
            next((each.quotes for each in lessons if each.id == proposal_id and each.quotes), ())
        )

    def unforgotten(self, quotes: Iterable[Quote]) -> tuple[Quote, ...]:
        return tuple(each for each in quotes if session_name(each.origin.sighting) not in self._tombstones)

    def _readable(self, kept: JobRun) -> JobRun:
        """Retention and tombstones hold here too, as the job may never run again."""
        if kept.run.at < self._oldest:
            return kept.counted()
        return kept.forgetting(self._unobeyed_by_job)

    @cached_property
    def _tombstones(self) -> set[str]:
        return self._store.erasure.forgotten() | self._unobeyed

    @cached_property
    def _unobeyed(self) -> set[str]:
        """Fetched, and not yet acted on by a run in this clone."""
        return fetched_tombstones(self._repository) - self._store.erasure.forgotten()

    @cached_property
    def _unobeyed_by_job(self) -> set[str]:
        return self._tombstones.intersection(self._state.sessions)


def _fetched_state(repository: Repository, settings: Settings) -> tuple[State, list[str]]:
    if (tip := remote.fetched(repository, REF)) is None:
        return State(), []
    try:
        found = read_state(repository, tip, find_keys(settings.share_key))
    except MemorybotError as error:
        return State(), [f"The weekly job's runs are not shown. {error.cause}"]
    warnings = [f"The weekly job's runs are not shown, since its state is {found.problem}."]
    return found.state, warnings if found.problem else []
