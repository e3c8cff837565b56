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
from memorybot.github.connection import GitHub
from memorybot.knowledge.files import Files
from memorybot.llm.client import Client
from memorybot.pipeline.collect import collect
from memorybot.pipeline.connect import reader
from memorybot.pipeline.distill import Findings, find_proposals
from memorybot.pipeline.evidence import Gathered, Scope, gather_evidence
from memorybot.pipeline.forget import obey_tombstones
from memorybot.pipeline.job import Job
from memorybot.pipeline.progress import Progress
from memorybot.pipeline.review import Offer, offers
from memorybot.pipeline.team import pool, team_for_run
from memorybot.pipeline.upkeep import catch_up
from memorybot.records import Batch, Dropped, DropReason, Proposal, Usage
from memorybot.redact import redact
from memorybot.review.base import local_base, remote_base
from memorybot.review.branch import new_batch
from memorybot.review.choices import open_batch
from memorybot.review.publish import other_open_pull, publish
from memorybot.share.inbox import Team
from memorybot.store import open_store


@dataclass(frozen=True)
class Options:
    settings: Settings
    models: Models | None = None
    dry_run: bool = False
    publish: bool = False
    as_of: datetime | None = None
    transcripts: Sequence[Path] = ()
    with_team: bool = False


@dataclass
class Result:
    """`batch` is None when there is no branch; `settled` are earlier proposals whose fate this run learned.

    `shared` counts the sessions that only other clones have.
    """

    collected: Collected
    shared: int = 0
    read: int = 0
    batch: Batch | None = None
    is_new: bool = False
    offers: list[Offer] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    settled: list[Proposal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


def run(repository: Repository, options: Options, progress: Progress) -> Result:
    now = options.as_of or datetime.now(UTC)
    base = local_base(repository, options.settings.base_branch)
    github = None
    if options.publish and not options.dry_run:  # Before any money is spent.
        github = _connect(repository)
        base = remote_base(repository, options.settings.base_branch or github.default_branch)
    team = team_for_run(repository, options.settings) if options.with_team else Team()
    with open_store(repository.common_dir) as store:
        result = Result(collect(repository, store, options.transcripts, progress), notes=list(team.warnings))
        if not options.dry_run:
            result.notes += obey_tombstones(repository, store, team.forgotten)
        sources = pool(store, team)
        result.shared = sources.shared
        earlier = open_batch(store.memory.batches())
        engine_name = (ModelEngine if options.models else BuiltinEngine).name
        scope = Scope(options.settings, base.commit, now, options.as_of, store.memory.bookmark(engine_name))
        gathered = gather_evidence(
            repository, github or reader(repository, result.notes), sources.digests, scope
        )
        result.notes += gathered.warnings
        if not (result.collected.sessions or result.shared or earlier or gathered.evidence):
            return result
        files = Files(repository, base.commit)
        target = files.target([each.agent for each in sources.digests if each.kind == "interactive"])
        job = Job(repository, store, sources, github, base, target, now, options.dry_run)
        batches = catch_up(job)
        if earlier:
            result.settled = [
                p for p in batches[-1].proposals if p.id in earlier.live_ids and not p.awaits_merge
            ]

        findings = _distill(job, gathered, files, batches, options, progress, result)
        batch = open_batch(batches)
        chosen, result.dropped = _choose(findings, batch, options.settings.max_proposals)
        if chosen:
            batch = new_batch(repository, base, chosen, [each.branch for each in batches], now)
            result.is_new = True
        if batch is None:
            return result
        result.offers = offers(repository, batch)
        result.notes += _work_tree_notes(repository, batch)
        if result.is_new and options.dry_run:
            return result
        result.batch = job.write(batch) if result.is_new else batch
        if github:
            result.batch = _publish(job, github, result.batch, options.settings, result.notes)
        return result


def _connect(repository: Repository) -> GitHub:
    url = repository.remote_urls().get(REMOTE)
    if url is None:
        raise MemorybotError(
            f"This repository has no remote named `{REMOTE}` to publish to.",
            f"Add one with `git remote add {REMOTE} URL`, or run without --publish.",
        )
    return GitHub(remote_address(url))


def _distill(
    job: Job,
    gathered: Gathered,
    files: Files,
    batches: list[Batch],
    options: Options,
    progress: Progress,
    result: Result,
) -> Findings:
    client = options.models and Client(options.models, options.settings, job.store.calls, redact, progress)
    model = ModelEngine(client) if client else None
    findings = find_proposals(job, model or BuiltinEngine(), gathered, files, batches, options.as_of)
    result.read = findings.read
    if client and model:
        result.usage = client.usage
        result.notes += [
            f"The model's content filter declined {each.origin.source}." for each in model.declined
        ]
    return findings


def _choose(findings: Findings, still_open: Batch | None, cap: int) -> tuple[list[Proposal], list[Dropped]]:
    """The strongest proposals, unless a batch is still open, and everything else with its reason."""
    why: DropReason = "over_cap"
    detail = f"kept for the next branch, as one holds at most {cap}"
    if still_open:
        cap, why, detail = 0, "waiting", f"until {still_open.branch} is merged or rejected"
    left = [Dropped(lesson=each.lesson, why=why, detail=detail) for each in findings.proposals[cap:]]
    return findings.proposals[:cap], [*left, *findings.dropped]


def _work_tree_notes(repository: Repository, batch: Batch) -> list[str]:
    files = sorted({proposal.edit.file for proposal in batch.live})
    notes = [
        f"{file} has changes that are not committed. Commit them and run this again before you merge."
        for file in files
        if repository.has_uncommitted(file)
    ]
    if (
        files == ["AGENTS.md"]
        and (repository.root / "CLAUDE.md").exists()
        and repository.is_ignored("CLAUDE.md")
    ):
        notes.append(
            "Claude Code loads AGENTS.md only if your git-ignored CLAUDE.md has the line @AGENTS.md."
        )
    return notes


def _publish(job: Job, github: GitHub, batch: Batch, settings: Settings, notes: list[str]) -> Batch:
    if batch.pull_number is None and (other := other_open_pull(github, batch)):
        notes.append(f"Not published: another memory pull request is still open, {other.url}")
        return batch
    published = publish(job.repository, github, batch, job.base, settings.public_quotes)
    job.save(published)
    return published
