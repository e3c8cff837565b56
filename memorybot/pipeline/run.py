"""The main job: collect, distill, propose, and put the result on a branch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from memorybot.capture.sweep import Collected
from memorybot.config import Models, Settings
from memorybot.distill.builtin import BuiltinEngine
from memorybot.distill.model import ModelEngine
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, Repository, remote_address
from memorybot.github import GitHub
from memorybot.knowledge.files import Files
from memorybot.llm.client import Client
from memorybot.pipeline.collect import collect
from memorybot.pipeline.distill import Findings, find_proposals
from memorybot.pipeline.progress import Progress
from memorybot.pipeline.review import Offer, offers, settled_batches
from memorybot.records import Base, Batch, Dropped, Proposal, Usage
from memorybot.redact import redact
from memorybot.review.base import local_base, remote_base
from memorybot.review.branch import is_outdated, new_batch, obstacle, rebased, write_branch
from memorybot.review.choices import open_batch
from memorybot.review.publish import follow, other_open_pull, publish
from memorybot.review.settle import close, is_idle
from memorybot.store import Store, open_store


@dataclass(frozen=True)
class Options:
    settings: Settings
    models: Models | None = None
    dry_run: bool = False
    publish: bool = False
    as_of: datetime | None = None
    transcripts: Sequence[Path] = ()


@dataclass
class Result:
    """`batch` is None when there is no branch; `settled` are earlier proposals whose fate this run learned."""

    collected: Collected
    read: int = 0
    batch: Batch | None = None
    is_new: bool = False
    offers: list[Offer] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    settled: list[Proposal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


def run(repository: Repository, options: Options, progress: Progress) -> Result:
    base = local_base(repository, options.settings.base_branch)
    github = None
    if options.publish and not options.dry_run:  # Before any money is spent.
        github = _connect(repository)
        base = remote_base(repository, options.settings.base_branch or github.default_branch)
    with open_store(repository.common_dir) as store:
        return _Run(repository, store, options, base, github, progress).execute()


def _connect(repository: Repository) -> GitHub:
    url = repository.remote_urls().get(REMOTE)
    if url is None:
        raise MemorybotError(
            f"This repository has no remote named `{REMOTE}` to publish to.",
            f"Add one with `git remote add {REMOTE} URL`, or run without --publish.",
        )
    return GitHub(remote_address(url))


class _Run:
    def __init__(
        self,
        repository: Repository,
        store: Store,
        options: Options,
        base: Base,
        github: GitHub | None,
        progress: Progress,
    ) -> None:
        self._repository = repository
        self._store = store
        self._options = options
        self._base = base
        self._github = github
        self._progress = progress
        self._now = options.as_of or datetime.now(UTC)

    def execute(self) -> Result:
        result = Result(collect(self._repository, self._store, self._options.transcripts, self._progress))
        batches = self._catch_up(result)
        findings = self._distill(batches, result)
        batch = self._choose(findings, batches, result)
        if batch is None:
            return result
        result.offers = offers(self._repository, batch)
        if result.is_new and self._options.dry_run:
            return result
        if batch.tip is None and not self._options.dry_run:
            # Saved first: after a kill, a batch without a branch is finished, but a stray branch is not.
            batch = self._write(self._save(batch))
        result.batch = self._publish(self._github, batch, result) if self._github else batch
        return result

    def _save(self, batch: Batch) -> Batch:
        if not self._options.dry_run:
            self._store.memory.save_batch(batch)
        return batch

    def _write(self, batch: Batch) -> Batch:
        return batch if self._options.dry_run else self._save(write_branch(self._repository, batch))

    def _catch_up(self, result: Result) -> list[Batch]:
        """Learns what became of the last batch, and keeps its branch mergeable."""
        earlier = open_batch(self._store.memory.batches())
        batches = settled_batches(self._repository, self._store, self._now, not self._options.dry_run)
        if batch := open_batch(batches):
            batches[-1] = self._refresh(self._follow(batch))
        if earlier:
            waiting = {proposal.id for proposal in earlier.live}
            result.settled = [p for p in batches[-1].proposals if p.id in waiting and not p.awaits_merge]
        return batches

    def _follow(self, batch: Batch) -> Batch:
        pull = self._github.pull_for(batch.branch) if self._github else None
        if pull is None:
            return batch
        followed = follow(self._repository, batch, pull, self._base, self._now)
        if pull.state != "open" or [p.id for p in followed.live] == [p.id for p in batch.live]:
            return self._save(followed)
        if problem := obstacle(self._repository, batch):
            raise problem
        return self._write(followed)

    def _refresh(self, batch: Batch) -> Batch:
        if not batch.live or batch.pull_number or obstacle(self._repository, batch):
            return batch
        if is_idle(batch, self._now):
            return self._write(close(batch, "expired", self._now))
        unpushed = self._github and not self._repository.is_ancestor(batch.base.commit, self._base.commit)
        if unpushed or is_outdated(self._repository, batch, self._base):
            return self._write(rebased(self._repository, batch, self._base, self._now))
        return batch

    def _distill(self, batches: list[Batch], result: Result) -> Findings:
        options = self._options
        client = options.models and Client(
            options.models, options.settings, self._store.calls, redact, self._progress
        )
        findings = find_proposals(
            self._store,
            ModelEngine(client) if client else BuiltinEngine(),
            Files(self._repository, self._base.commit),
            batches,
            now=self._now,
            until=options.as_of,
            remember=not options.dry_run,
        )
        result.read = findings.read
        result.usage = client.usage if client else Usage()
        return findings

    def _choose(self, findings: Findings, batches: list[Batch], result: Result) -> Batch | None:
        """The batch that is still open, or else a new one of the strongest proposals."""
        batch, cap = open_batch(batches), self._options.settings.max_proposals
        if batch:
            detail = f"until {batch.branch} is merged or rejected"
            left = [Dropped(lesson=each.lesson, why="waiting", detail=detail) for each in findings.proposals]
        else:
            detail = f"kept for the next branch, as one holds at most {cap}"
            left = [
                Dropped(lesson=each.lesson, why="over_cap", detail=detail)
                for each in findings.proposals[cap:]
            ]
            if findings.proposals:
                taken = [each.branch for each in batches]
                batch = new_batch(self._repository, self._base, findings.proposals[:cap], taken, self._now)
                result.is_new = True
        result.dropped = [*left, *findings.dropped]
        if batch:
            result.notes += self._uncommitted_targets(batch)
        return batch

    def _uncommitted_targets(self, batch: Batch) -> list[str]:
        return [
            f"{file} is not committed. Commit it and run this again, and the branch will be built on it."
            for file in sorted({proposal.edit.file for proposal in batch.live})
            if (self._repository.root / file).exists() and self._repository.read("HEAD", file) is None
        ]

    def _publish(self, github: GitHub, batch: Batch, result: Result) -> Batch:
        if batch.pull_number is None and (other := other_open_pull(github, batch)):
            result.notes.append(f"Not published: another memory pull request is still open, {other.url}")
            return batch
        quotes = self._options.settings.public_quotes
        return self._save(publish(self._repository, github, batch, self._base, quotes))
