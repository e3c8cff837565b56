"""The main job: collect, distill, propose, and put the result on a branch."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memorybot.cleanup.cleanup import with_cleanup
from memorybot.cleanup.decision_records import with_record
from memorybot.collect.collect import collect
from memorybot.config import Models, Settings
from memorybot.engine.builtin import BuiltinEngine
from memorybot.engine.editor import Editor
from memorybot.engine.model import ModelEngine
from memorybot.errors import MemorybotError
from memorybot.gather.gather import Gathered, Scope, gather_evidence
from memorybot.gather.sessions import Digests, pool, team_for_run
from memorybot.git import REMOTE, Repository
from memorybot.github.connection import GitHub
from memorybot.instructions.files import AGENTS_FILES, Files
from memorybot.llm.client import Client
from memorybot.llm.embeddings import load_embedder
from memorybot.progress import Progress
from memorybot.propose.context import RunContext
from memorybot.propose.propose import Findings, find_proposals
from memorybot.propose.rank import precedents
from memorybot.propose.screen import refused_by_team
from memorybot.records import Batch, Run, open_batch
from memorybot.redact import redact
from memorybot.review.branch import new_batch
from memorybot.review.catch_up import catch_up
from memorybot.review.choose import choose, replace_cleanup_only_branch
from memorybot.review.context import PullRequestContext, connect, local_base, reader
from memorybot.review.decisions import adopt, read_ledger
from memorybot.review.local import offers, write_branch
from memorybot.review.release import Ask, Release
from memorybot.review.stats import count_decisions
from memorybot.review.sync import Publisher
from memorybot.run_result import RunResult, record_of, recorded
from memorybot.store import Store, open_store
from memorybot.store.clone import Clone
from memorybot.store.inbox import TeamDigests
from memorybot.store.ledger import Ledger
from memorybot.team.advice import work_tree_notes, workflow_notes
from memorybot.team.forget import obey_tombstones
from memorybot.team.job_state import JobState

_UNLOCK = "Switch to another branch; or if it has commits of yours, merge or delete it."


@dataclass(frozen=True)
class RunOptions:
    """Only a run `with_team` uses the network for more than its model. The weekly job `is_job`.

    `ask` puts a private proposal to the person at the terminal, if there is one.
    """

    settings: Settings
    models: Models | None = None
    dry_run: bool = False
    publish: bool = False
    as_of: datetime | None = None
    transcripts: Sequence[Path] = ()
    with_team: bool = False
    is_job: bool = False
    ask: Ask | None = None


def run(repository: Repository, options: RunOptions, progress: Progress) -> RunResult:
    with open_store(repository.common_dir) as store:
        result = RunResult()
        started = Run(
            id=secrets.token_hex(6),
            at=datetime.now(UTC),
            engine=(ModelEngine if options.models else BuiltinEngine).name,
            is_job=options.is_job,
            dry_run=options.dry_run,
            as_of=options.as_of,
        )
        with recorded(store, started, result):
            _Run(repository, store, options, progress, started, result).run()
        result.stats = count_decisions(store.memory.batches())
        return result


class _Run:
    def __init__(
        self,
        repository: Repository,
        store: Store,
        options: RunOptions,
        progress: Progress,
        started: Run,
        result: RunResult,
    ) -> None:
        self.result = result
        self._started = started
        self._repository = repository
        self._store = store
        self._options = options
        self._progress = progress
        self._now = options.as_of or datetime.now(UTC)
        self._publisher: Publisher | None = None
        self._may_publish = True
        self._github: GitHub | None
        if options.publish and not options.dry_run:  # Before any money is spent.
            desk = PullRequestContext(
                repository, connect(repository), options.settings, self._now, self.result.notes
            )
            self._github, self._base, self._publisher = desk.github, desk.base, Publisher(desk, store)
        else:
            self._github = reader(repository, self.result.notes) if options.with_team else None
            on_github = self._github.default_branch if self._github else None
            self._base = local_base(repository, options.settings.base_branch, on_github)
        keeps_state = options.is_job and REMOTE in repository.remote_urls()
        self._state = (
            JobState(repository, store, options.settings, self.result.notes) if keeps_state else None
        )

    def run(self) -> None:
        if self._state:
            self._state.load()
        try:
            self._work()
        except Exception as error:
            self._record_in_state(error)
            raise
        self._record_in_state()

    def _work(self) -> None:
        repository, store, options, result = self._repository, self._store, self._options, self.result
        self._learn_decisions()
        publishes = bool(self._publisher)
        team = team_for_run(repository, options.settings, publishes) if options.with_team else TeamDigests()
        result.collected = collect(repository, store, options.transcripts, self._progress)
        result.notes += team.warnings
        if not options.dry_run:
            result.notes += obey_tombstones(repository, store, team.forgotten)
        if self._publisher:  # Only now, so that no forgotten session is quoted.
            if self._publisher.owes_withdrawals():
                self._sync(self._publisher)
            for batch in self._publisher.unfinished():
                result.is_new |= batch.pull_url is None
                self._publisher.publish(batch)
        sources = pool(store, team)
        gathered = self._gather(sources)
        stored = store.memory.batches()
        can_learn = bool(sources.digests or self._github or gathered.notes or store.memory.lessons())
        files = Files(repository, self._base.commit)
        agents = [each.agent for each in sources.digests if each.kind == "interactive"]
        cache = Clone(repository.common_dir).folder
        is_public = bool(options.publish and self._github and not self._github.private)
        job = RunContext(
            repository,
            options.settings,
            store,
            sources,
            publishes=publishes,
            base=self._base,
            agents=agents,
            target=_target(files, agents, can_learn),
            now=self._now,
            dry_run=options.dry_run,
            hides_private=is_public and not options.settings.public_quotes,
            embedder=load_embedder(cache, result.notes.append) if options.with_team and can_learn else None,
            trace=result.trace,
        )
        batches = catch_up(job)
        pairs = zip(stored, batches, strict=True)
        waiting = (each for old, new in pairs for each in new.proposals if each.id in old.live_ids)
        result.settled += [each for each in waiting if not each.awaits_merge]
        try:
            findings = self._find(job, gathered if can_learn else None, files, batches)
            unwritten = self._choose(job, findings, batches)
        except Exception as error:
            with suppress(MemorybotError):
                self._save_state(job, gathered, error)
            raise
        if self._save_state(job, gathered):
            self._propose(job, unwritten)
            if self._publisher and options.is_job:
                self._publisher.tell_of_held(result.private)
        else:
            result.is_overtaken, result.is_new = True, False
            result.batch, result.offers, result.dropped, result.held = None, [], [], []
            result.notes.append("Another run of the job saved its progress first, and is left to publish.")

    def _learn_decisions(self) -> None:
        if self._publisher:
            self._sync(self._publisher)
            self.result.notes += workflow_notes(self._repository, self._options.settings.branch_prefix)
        elif self._options.with_team:
            read_ledger(self._repository, self._store, self.result.notes)
        else:
            adopt(self._store, Ledger(self._repository).batches())

    def _sync(self, publisher: Publisher) -> None:
        synced = publisher.sync(weekly=True)
        self.result.settled += synced.decided
        self.result.ended += [each for each in synced.batches if each.end and each.pull_url]

    def _gather(self, sources: Digests) -> Gathered:
        options, result = self._options, self.result
        bookmark = self._store.memory.bookmark(self._started.engine)
        scope = Scope(options.settings, self._base.commit, self._now, options.as_of, bookmark)
        self._progress("gather", 0, 1)
        gathered = gather_evidence(self._repository, self._github, sources.digests, scope)
        result.notes += gathered.warnings
        result.shared, result.pulls, result.documents = sources.shared, gathered.pulls, gathered.notes
        return gathered

    def _save_state(self, job: RunContext, gathered: Gathered, error: Exception | None = None) -> bool:
        """With the proposals that are about to be published, in case this run gets no further."""
        if self._state is None or self._publisher is None:
            return True
        run, batch = record_of(self._started, self.result, error), self.result.batch
        if batch and not batch.is_published and not error:
            run = run.but(end="unfinished")
        is_private = any(each.origin.private for each in gathered.evidence)
        is_finished = not (error or self.result.is_capped)
        return self._state.save(run, job.sources, job.trace.read, self.result.held, is_private, is_finished)

    def _record_in_state(self, error: Exception | None = None) -> None:
        """All else is over by now, so this never fails the run."""
        try:
            if self._state and self._publisher:
                self._state.record(record_of(self._started, self.result, error))
        except MemorybotError as failure:
            self.result.notes.append(f"The job's state lacks the end of this run. {failure.cause}")

    def _find(
        self, job: RunContext, gathered: Gathered | None, files: Files, batches: list[Batch]
    ) -> Findings:
        options, result = self._options, self.result
        models, run_id = options.models, self._started.id
        client = (
            Client(models, options.settings, job.store.calls, redact, self._progress, run_id)
            if models
            else None
        )
        engine = ModelEngine(client, job.embedder) if client else BuiltinEngine()
        editor = _editor(client, job.repository, batches) if client else None
        try:
            learned = (
                find_proposals(job, engine, editor, gathered, files, batches, options.as_of)
                if gathered
                else Findings()
            )
            turns = gathered.turns() if gathered else []
            tidier = client if client and not client.cap else None
            findings = with_cleanup(learned, job, files, batches, tidier, turns, result.notes)
            findings = with_record(
                findings, job, files, batches, gathered, tidier, self._github, result.notes
            )
        finally:
            if client:
                result.usage, result.steps = client.usage, client.usage_by_step
                result.notes += client.warnings(name_sources=not options.is_job)
                if client.cap:
                    result.notes.append(f"{client.cap.cause} {client.cap.remedy}")
                    result.is_capped = True
        return findings

    def _choose(self, job: RunContext, findings: Findings, batches: list[Batch]) -> Batch | None:
        """Returns the new batch, if there is one."""
        settings, result = self._options.settings, self.result
        batches, carried = replace_cleanup_only_branch(job, findings.proposals, batches)
        proposals, dropped = [*carried, *findings.proposals], findings.dropped
        if job.hides_private:
            # While a pull request is open, an answer could not be acted on.
            ask = self._options.ask if self._publisher and not self._publisher.unfinished() else None
            release = Release(job, ask, result.notes)
            batches = release.of_open_branch(batches)
            # A job that finished has just worked out afresh what waits.
            with_earlier = result.is_capped or not self._options.is_job
            proposals = release.of_new(proposals, dropped, batches, with_earlier)
            result.held, dropped = release.held, [*release.dropped, *dropped]
            self._may_publish = release.is_branch_released
        batch = open_batch(batches)
        chosen, left = choose(job, proposals, batches)
        result.dropped = [*left, *dropped]
        if chosen:
            batch = new_batch(
                job.repository, settings, job.base, chosen, [each.branch for each in batches], job.now
            )
            result.is_new = True
        if batch is None:
            return None
        result.offers = [] if batch.undoes else offers(job.repository, batch)
        result.notes += work_tree_notes(job.repository, batch)
        result.batch = None if chosen and job.dry_run else batch
        return batch if chosen else None

    def _propose(self, job: RunContext, unwritten: Batch | None) -> None:
        result = self.result
        if unwritten and not job.dry_run:
            result.batch = write_branch(job, unwritten)
        if self._publisher and self._may_publish and result.batch and not result.batch.is_published:
            result.batch = self._publish(job, self._publisher, result.batch)

    def _publish(self, job: RunContext, publisher: Publisher, batch: Batch) -> Batch:
        if not job.repository.is_ancestor(batch.base.commit, job.base.commit):
            raise MemorybotError(
                f"{batch.branch} is built on commits that {REMOTE}'s {job.base.branch} does not have.",
                f"Push {job.base.branch} first, or merge the memory branch locally.",
            )
        if refused := refused_by_team(batch, job.store.memory.batches()):
            raise MemorybotError(
                f"{batch.branch} holds {', '.join(refused)}, which the team has rejected, and cannot be rewritten.",
                _UNLOCK,
            )
        if batch.withdrawn_ids:
            raise MemorybotError(
                f"{batch.branch} holds a proposal from a forgotten session, and cannot be rewritten.",
                _UNLOCK,
            )
        if published := publisher.publish(batch, self.result.private):
            return published
        others = ", ".join(each.pull_url or each.branch for each in publisher.unfinished())
        self.result.notes.append(f"Not published: another memory pull request is still open, {others}")
        return batch


def _editor(client: Client, repository: Repository, batches: Sequence[Batch]) -> Editor:
    published = [batch for batch in batches if batch.is_published]
    return Editor(client, repository.default_branch(), precedents(batches), precedents(published))


def _target(files: Files, agents: Sequence[str], can_learn: bool) -> str:
    try:
        return files.target(agents)
    except MemorybotError:
        if can_learn:
            raise
        return AGENTS_FILES[-1]  # No rule is to be placed.
