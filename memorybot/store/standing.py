"""Every time that a rule was put to people, over this clone's batches and the ledger's."""

from collections.abc import Sequence
from dataclasses import dataclass

from memorybot.records import Batch, Proposal


@dataclass(frozen=True)
class Offered:
    batch: Batch
    proposal: Proposal

    @property
    def name(self) -> tuple[str, str]:
        return self.batch.branch, self.proposal.id

    @property
    def is_open(self) -> bool:
        return self.proposal.awaits_merge and not self.batch.end

    def overlaps(self, other: "Offered") -> bool:
        """Whether the two were open at the same time, or count the same merged line."""
        if self.proposal.was_merged and other.proposal.was_merged:
            return True
        return not (self._ended_before(other) or other._ended_before(self))

    def _ended_before(self, other: "Offered") -> bool:
        return not self.is_open and self.proposal.decisions[-1].at <= other.proposal.decisions[0].at


def standing(batches: Sequence[Batch]) -> list[Offered]:
    """Oldest first. Where a local branch offered what a pull request did, the pull request counts."""
    offers = [
        Offered(batch, each)
        for batch in batches
        for each in batch.proposals
        if not (batch.undoes or each.is_withdrawn)
    ]
    published: dict[str, list[Offered]] = {}
    for offer in offers:
        if offer.batch.is_published:
            published.setdefault(offer.proposal.id, []).append(offer)
    return [
        each
        for each in offers
        if each.batch.is_published or not any(map(each.overlaps, published.get(each.proposal.id, [])))
    ]


def by_key(offers: Sequence[Offered]) -> dict[str, list[Offered]]:
    """For each fault that upkeep would mend, the offers to do so, however it was grouped."""
    found: dict[str, list[Offered]] = {}
    for offer in offers:
        for key in offer.proposal.keys:
            found.setdefault(key, []).append(offer)
    return found
