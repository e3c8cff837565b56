"""A page of a session's events, grouped as a person reads them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from memorybot.engine.score import score
from memorybot.records import Digest, Event
from memorybot.report.exchanges import CALLS
from memorybot.viewer.fates import MessageOutcome


@dataclass(frozen=True)
class Shown:
    """Only a human turn has a `score`."""

    event: Event
    is_target: bool
    score: float | None
    fate: MessageOutcome


def blocks(
    events: Sequence[Event], target: int | None, digest: Digest, fates: Mapping[str, MessageOutcome]
) -> Iterator[list[Shown]]:
    """Each message alone, and each row of calls together. `target` is an index of `events`."""
    turns = {turn.key: turn for turn in digest.turns}

    def shown(index: int, event: Event) -> Shown:
        turn, scored = turns.get(event.key), None
        if event.kind == "human":  # The engine reads the digest's shorter copy.
            scored = score((turn or event).text)
        return Shown(event, index == target, scored, fates.get(event.key) or MessageOutcome())

    everything = (shown(*each) for each in enumerate(events))
    for are_calls, group in groupby(everything, lambda each: each.event.kind in CALLS):
        row = list(group)
        yield from [row] if are_calls else ([each] for each in row)
