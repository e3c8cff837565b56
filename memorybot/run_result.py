"""Turns a run's result into its record, however the run ends."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from memorybot.collect.sweep import Collected
from memorybot.errors import MemorybotError, as_failure
from memorybot.propose.context import Trace
from memorybot.propose.drops import with_id
from memorybot.records import (
    Batch,
    Counts,
    Dropped,
    Evidence,
    Funnel,
    Lesson,
    Origin,
    Proposal,
    Run,
    RunEnd,
    StepUsage,
    Usage,
)
from memorybot.redact import excerpt
from memorybot.review.local import Offer
from memorybot.review.stats import Stats
from memorybot.store import Store
from memorybot.text import cut_middle


@dataclass
class RunResult:
    """`batch` is None when there is no branch; `settled` are earlier proposals whose fate this run learned.

    `shared` counts the sessions that only other clones have, and `ended` has the pull requests that it saw end.
    `held` are private proposals that wait for a person to release them. `dropped` has the candidates too.
    """

    collected: Collected = field(default_factory=Collected)
    shared: int = 0
    pulls: int = 0
    documents: int = 0
    trace: Trace = field(default_factory=Trace)
    batch: Batch | None = None
    is_new: bool = False
    offers: list[Offer] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)
    held: list[Proposal] = field(default_factory=list)
    settled: list[Proposal] = field(default_factory=list)
    ended: list[Batch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    steps: list[StepUsage] = field(default_factory=list)
    is_capped: bool = False
    is_overtaken: bool = False
    stats: Stats | None = None

    @property
    def warnings(self) -> list[str]:
        return [*self.notes, *self.collected.warnings]

    @property
    def read(self) -> int:
        return len(self.trace.read)

    @property
    def candidates(self) -> list[Lesson]:
        return [drop.lesson for drop in self.dropped if drop.why == "candidate"]

    @property
    def left_out(self) -> list[Dropped]:
        return [with_id(drop) for drop in self.dropped if drop.why != "candidate"]

    @property
    def private(self) -> int:
        """How many wait to be released. Of a backlog, only the first are `held` as proposals."""
        return sum(each.why == "private" for each in self.dropped)

    @property
    def barren(self) -> list[Origin]:
        return self.trace.barren


_EXCERPT = 400
_MESSAGE = 2_000


@contextmanager
def recorded(store: Store, started: Run, result: RunResult) -> Iterator[None]:
    """Saved at the start too, so that the calls of a run that is killed belong to something."""
    store.runs.save(started)
    try:
        yield
    except BaseException as error:
        with suppress(sqlite3.Error):  # The store may be what failed.
            store.runs.save(record_of(started, result, error))
        raise
    store.runs.save(record_of(started, result))


def record_of(started: Run, result: RunResult, error: BaseException | None = None) -> Run:
    trace, batch = result.trace, result.batch
    funnel = Funnel(
        passed=tuple(
            Evidence(origin=each.origin, text=cut_middle(each.text, _EXCERPT)) for each in trace.passed
        ),
        barren=tuple(each.id for each in trace.barren),
        lessons=tuple(trace.lessons),
        proposals=tuple(each.proposal for each in result.offers),
        dropped=tuple(map(with_id, result.dropped)),
        warnings=tuple(map(_storable, (*result.notes, *result.collected.warnings))),
        error=_explained(error) if error else "",
    )
    counts = Counts(
        sessions=result.collected.sessions + result.shared,
        pulls=result.pulls,
        notes=result.documents,
        read=Counter(each.kind for each in trace.read),
        passed=len(funnel.passed),
        barren=len(funnel.barren),
        lessons=len(funnel.lessons),
        proposals=len(funnel.proposals),
        dropped=Counter(each.why for each in funnel.dropped),
    )
    return started.but(
        end="failed" if error else _end_of(result),
        counts=counts,
        usage=result.usage,
        steps=tuple(result.steps),
        is_new=result.is_new,
        branch=batch and batch.branch,
        pull_url=batch and batch.pull_url,
        funnel=funnel,
    )


def _end_of(result: RunResult) -> RunEnd:
    if result.is_overtaken:
        return "overtaken"
    return "capped" if result.is_capped else "finished"


def _explained(error: BaseException) -> str:
    if isinstance(error, sqlite3.Error):
        return _storable(f"The store failed: {error}.")
    return _storable(str(as_failure(error))) if isinstance(error, Exception) else "It was interrupted."


def _storable(message: str) -> str:
    try:
        return excerpt(message, _MESSAGE)
    except MemorybotError:
        return "A message was not kept, since it could not be redacted."
