"""The acceptance rate, counted from decisions."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

from memorybot.records import Batch, Proposal, Record
from memorybot.store.memory import Offered, standing

_Z = NormalDist().inv_cdf(0.975)


class Interval(Record):
    """Wilson's, at 95%."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.0%} to {self.high:.0%}"


class Stats(Record):
    proposed: int
    accepted: int
    rejected: int
    expired: int
    pending: int
    acceptance_rate: float | None
    interval: Interval | None

    @property
    def decided(self) -> int:
        return self.proposed - self.pending

    @property
    def in_words(self) -> str:
        if self.acceptance_rate is None:
            return "none decided yet"
        sample = f"{self.accepted:,} of {self.decided:,} decided"
        return f"{self.acceptance_rate:.0%} ({sample}; 95% interval {self.interval})"


def count_decisions(batches: Sequence[Batch]) -> Stats:
    return count_outcomes(counted(batches))


def counted(batches: Sequence[Batch]) -> list[Offered]:
    """The offers that the figures are made of, oldest first."""
    # A pull request that was replaced decided nothing.
    offers = [each for each in standing(batches) if each.is_open or not each.proposal.awaits_merge]
    latest = {name: each for each in offers for name in each.proposal.names}
    # One that was put off or reopened is the same proposal when it returns.
    return [
        each
        for each in offers
        if all(latest[name] is each for name in each.proposal.names) or not _was_carried_over(each.proposal)
    ]


def count_outcomes(offers: Sequence[Offered]) -> Stats:
    outcomes = Counter(each.proposal.outcome for each in offers)
    accepted = outcomes["accepted"] + outcomes["edited"]
    decided = accepted + outcomes["rejected"] + outcomes["expired"]
    return Stats(
        proposed=len(offers),
        accepted=accepted,
        rejected=outcomes["rejected"],
        expired=outcomes["expired"],
        pending=len(offers) - decided,
        acceptance_rate=accepted / decided if decided else None,
        interval=_wilson(accepted, decided) if decided else None,
    )


def pull_request_line(shared: Sequence[Batch]) -> str:
    """Give it the ledger's batches alone: what was decided in one clone is not the readers' business."""
    return f"Accepted before this pull request: {count_decisions(shared).in_words}."


def _wilson(successes: int, trials: int) -> Interval:
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    reach = _Z * sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return Interval(low=abs(round(centre - reach, 4)), high=round(centre + reach, 4))


def _was_carried_over(proposal: Proposal) -> bool:
    # Its branch may still have been merged afterwards.
    last = next(each for each in reversed(proposal.decisions) if each.outcome != "accepted")
    return last.outcome in ("later", "reopened")
