"""The acceptance rate, counted from decisions."""

from collections import Counter
from collections.abc import Sequence

from memorybot.records import Batch, Record


class Stats(Record):
    proposed: int
    accepted: int
    rejected: int
    expired: int
    pending: int
    acceptance_rate: float | None


def count_decisions(batches: Sequence[Batch]) -> Stats:
    proposals = [proposal for batch in batches for proposal in batch.proposals]
    latest = {proposal.id: proposal for proposal in proposals}
    # One that was put off or reopened is the same proposal when it returns.
    counted = [p for p in proposals if p.outcome not in ("later", "reopened") or latest[p.id] is p]
    outcomes = Counter(proposal.outcome for proposal in counted)
    accepted = outcomes["accepted"] + outcomes["edited"]
    decided = accepted + outcomes["rejected"] + outcomes["expired"]
    return Stats(
        proposed=len(counted),
        accepted=accepted,
        rejected=outcomes["rejected"],
        expired=outcomes["expired"],
        pending=len(counted) - decided,
        acceptance_rate=accepted / decided if decided else None,
    )
