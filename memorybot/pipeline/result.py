"""What a run has come to, for the command that started it."""

from dataclasses import dataclass, field

from memorybot.capture.sweep import Collected
from memorybot.pipeline.job import Trace
from memorybot.pipeline.review import Offer
from memorybot.records import Batch, Dropped, Lesson, Origin, Proposal, StepUsage, Usage
from memorybot.report.drops import with_id
from memorybot.report.stats import Stats


@dataclass
class Result:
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
