"""What became of each message: the proposals that rest on it, and its lessons that were left out."""

from collections import defaultdict
from dataclasses import dataclass, field

from memorybot.records import Dropped, Lesson, Proposal
from memorybot.report.runs import KnownRuns
from memorybot.store import Store

# Each run screens every lesson again, so older ones add little.
_RUNS_READ = 5


@dataclass
class MessageOutcome:
    """`quotes` are the message's words that either sort quotes."""

    proposals: dict[str, Proposal] = field(default_factory=dict)
    drops: dict[str, Dropped] = field(default_factory=dict)
    quotes: set[str] = field(default_factory=set)


def fates(store: Store, runs: KnownRuns) -> dict[str, MessageOutcome]:
    """By the id of the message's evidence."""
    found: dict[str, MessageOutcome] = defaultdict(MessageOutcome)

    def of(lesson: Lesson) -> list[MessageOutcome]:
        quotes = (*lesson.quotes, *lesson.objections)
        for quote in quotes:
            found[quote.origin.id].quotes.add(quote.text)
        return [found[quote.origin.id] for quote in quotes]

    recent = [
        (run, run.funnel) for each in runs.newest(_RUNS_READ) if (run := runs.get(each.id)) and run.funnel
    ]
    proposals = [each for batch in store.memory.batches() if not batch.undoes for each in batch.proposals]
    # The ledger has the job's proposals without their quotes.
    proposals += (each for run, funnel in recent if run.is_job and run.pull_url for each in funnel.proposals)
    for proposal in proposals:
        for fate in of(proposal.lesson):
            fate.proposals[proposal.id] = proposal
    passed_over = {lesson.id for lesson in store.memory.lessons() if lesson.is_passed}
    drops = (drop for _, funnel in recent for drop in funnel.dropped if drop.lesson.id not in passed_over)
    for drop in drops:
        for fate in of(drop.lesson):
            if drop.lesson.id not in fate.proposals:
                fate.drops.setdefault(drop.lesson.id or drop.lesson.text, drop)
    return dict(found)
