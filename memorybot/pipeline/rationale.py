"""Proposes one record of a decision whose reason no commit, pull request or doc holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from memorybot.distill.rationale import (
    Comparison,
    Rationale,
    comparison,
    find_rationales,
    unless_written,
    window_start,
)
from memorybot.errors import MemorybotError
from memorybot.gather.commits import read_log
from memorybot.github.connection import GitHub
from memorybot.github.history import History
from memorybot.knowledge.files import Files
from memorybot.knowledge.markdown import texts_in
from memorybot.knowledge.paths import is_markdown
from memorybot.llm.client import Client
from memorybot.pipeline.distill import Findings
from memorybot.pipeline.evidence import Gathered
from memorybot.pipeline.job import Job
from memorybot.propose.decision_record import record_edit
from memorybot.propose.upkeep.memory import Memory, stored
from memorybot.propose.upkeep.proposals import proposals_for
from memorybot.records import Batch, Dropped, Passage, Proposal, Upkeep
from memorybot.review.fit import buildable
from memorybot.store.standing import standing
from memorybot.text import count
from memorybot.wording import same_rule

_COMPARED_AT_ONCE = 5
_MOST_REQUESTS = 2


def with_record(
    findings: Findings,
    job: Job,
    files: Files,
    batches: Sequence[Batch],
    gathered: Gathered | None,
    client: Client | None,
    github: GitHub | None,
    warnings: list[str],
) -> Findings:
    """It goes last, so it takes only a place that nothing else wants. A failure costs only this step."""
    if not (job.settings.decisions_folder and client and gathered):
        return findings
    results: list[Proposal | Dropped] = []
    try:
        results.extend(_Search(job, files, batches, gathered, client, github).results(findings))
    except MemorybotError as error:
        warnings.append(f"The search for decisions to record is left for the next run. {error.cause}")
    return replace(
        findings,
        proposals=[*findings.proposals, *(each for each in results if isinstance(each, Proposal))],
        dropped=[*findings.dropped, *(each for each in results if isinstance(each, Dropped))],
    )


class _Search:
    def __init__(
        self,
        job: Job,
        files: Files,
        batches: Sequence[Batch],
        gathered: Gathered,
        client: Client,
        github: GitHub | None,
    ) -> None:
        self._job = job
        self._files = files
        self._gathered = gathered
        self._client = client
        self._history = History(github) if github else None
        self._folder = (job.settings.decisions_folder or "").rstrip("/")
        self._memory = Memory(batches, files, job.now)
        self._offers = standing(batches)
        self._turns = gathered.turns()

    def results(self, others: Findings) -> Iterator[Proposal | Dropped]:
        # Asked even while a record is under review, since the job keeps only the replies that it has used.
        found = find_rationales(self._client, self._turns, self._job.now)
        if any(each.is_open and each.proposal.kind == "decision" for each in self._offers):
            return
        offered = [each.proposal for each in self._offers]
        # A rule that was turned down must not come back as a record.
        rules = [each.lesson for each in (*others.proposals, *offered) if each.kind != "decision"]
        rules += [each.lesson for each in others.dropped if each.why == "rejected"]
        quoted = {quote.origin.id for each in rules for quote in each.quotes}
        merged = {key for each in offered if each.was_merged for key in each.keys}
        yield from (drop for drop in found if isinstance(drop, Dropped))
        screened = [
            (decision, self._screened(decision))
            for decision in found
            if isinstance(decision, Rationale)
            and decision.quote.origin.id not in quoted
            and stored(_key(decision)) not in merged
        ]
        yield from (result for _, result in screened if isinstance(result, Dropped))
        fit = ((decision, result) for decision, result in screened if isinstance(result, Proposal))
        for _ in range(_MOST_REQUESTS):
            for result in self._compared(list(islice(fit, _COMPARED_AT_ONCE))):
                yield result
                if isinstance(result, Proposal):
                    return

    def _screened(self, found: Rationale) -> Proposal | Dropped:
        job, origin = self._job, found.quote.origin
        if self._gathered.is_abandoned(origin):
            return Dropped(lesson=found.lesson, why="abandoned", detail="its session's work was given up")
        upkeep = Upkeep(
            kind="decision",
            summary=found.title,
            reason="Someone gave an agent the reason for this decision, and it was not found written down.",
            edits=(
                record_edit(self._files, self._folder, found.title, found.decision, found.reason, origin.at),
            ),
            keys=(_key(found),),
            quotes=(found.quote,),
            engine="model",
        )
        proposals, held = proposals_for([upkeep], self._memory, job.now)
        fit, unfit = buildable(job.repository, job.settings, job.base, proposals)
        return fit[0] if fit else [*held, *unfit][0]

    def _compared(self, fit: Sequence[tuple[Rationale, Proposal]]) -> Iterator[Proposal | Dropped]:
        prepared = [self._comparison(found, proposal) for found, proposal in fit]
        drops = iter(unless_written(self._client, [one for one in prepared if isinstance(one, Comparison)]))
        for (found, proposal), compared in zip(fit, prepared, strict=True):
            drop = compared if isinstance(compared, Dropped) else next(drops)
            if drop is None:
                yield proposal.but(lesson=proposal.lesson.but(facts=(self._fact(found),)))
            elif drop.passage in self._turned_down(proposal):
                yield drop.but(why="rejected", detail=f"as {drop.detail}", passage=None)
            else:
                yield drop

    def _turned_down(self, proposal: Proposal) -> list[Passage]:
        """Return the other records that were rejected or have expired."""
        return [
            Passage(file=f"proposal {other.id}, {other.outcome}", line=0, heading="", text=other.edit.new)
            for other in (offer.proposal for offer in self._offers)
            if other.kind == "decision"
            and other.id != proposal.id
            and other.outcome in ("rejected", "expired")
        ]

    def _comparison(self, found: Rationale, proposal: Proposal) -> Comparison | Dropped:
        origin, lesson = found.quote.origin, found.lesson
        numbers = self._gathered.work.pulls_of(origin)
        pulls = [self._pull(number) for number in numbers]
        if None in pulls:
            return Dropped(
                lesson=lesson, why="waiting", detail="its pull request is open, and may yet say why"
            )
        earlier = list(dict.fromkeys(self._turned_down(proposal)))
        own = [
            passage
            for digest in self._job.sources.digests
            if digest.family == origin.sighting
            for commit in digest.commits
            if commit.at <= self._job.now
            for passage in _passages(f"commit {commit.sha[:10]}", commit.message)
        ]
        own += [passage for each in pulls for passage in each or ()]
        later = [e for e in self._turns if e.origin.counts_as == origin.counts_as and e.origin.at > origin.at]
        if twin := next((each for each in earlier if same_rule(each.text, found.decision)), None):
            return Dropped(lesson=lesson, why="rejected", detail=f"as {twin.file}")
        return comparison(found, (earlier, own, self._commits, self._docs), later)

    def _fact(self, found: Rationale) -> str:
        numbers = self._gathered.work.pulls_of(found.quote.origin)
        read = f"{count(len(numbers), 'pull request')}{'' if self._history else ' (not read, for want of a token)'}"
        return f"Compared with the docs, recent commit messages and the session's {read if numbers else 'own commits'}"

    def _pull(self, number: int) -> list[Passage] | None:
        """None while it is open."""
        if not (self._history and (pull := self._history.pull(number))):
            return []
        if pull.closed_at is None:
            return None
        comments = (*self._history.comments_on("issues", number), *self._history.comments_on("pulls", number))
        texts = (pull.title, pull.body, *(each.body for each in comments))
        return _passages(f"pull request {number}", "\n\n".join(texts))

    @cached_property
    def _commits(self) -> list[Passage]:
        job = self._job
        log = read_log(job.repository, job.base.commit, window_start(job.now), None)
        return [passage for each in log for passage in _passages(f"commit {each.sha[:10]}", each.message)]

    @cached_property
    def _docs(self) -> list[Passage]:
        files = self._files
        records = (
            each
            for path in filter(is_markdown, files.inside(self._folder))
            for each in files.document(path).passages(path)
        )
        return list(dict.fromkeys([*records, *files.passages(self._job.settings.docs_folder)]))


def _key(found: Rationale) -> str:
    """The turn, and not the model's words, so that a rejection outlasts rewording."""
    return f"decision {found.quote.origin.id}"


def _passages(source: str, markdown: str) -> list[Passage]:
    return [Passage(file=source, line=0, heading="", text=text) for text in texts_in(markdown)]
