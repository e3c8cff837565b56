"""Counts the tokens that an agent's own model used. A count that is missing or malformed is None."""

from memorybot.agents.source import MAX_EVENTS
from memorybot.records import Tokens
from memorybot.text import fingerprint

# A larger number is no count, and a sum of them would overflow in SQLite.
_MAX_COUNT = 10**12


class TokenCounter:
    """The token use of each response in one session."""

    def __init__(self) -> None:
        self._responses: dict[tuple[str, str], Tokens] = {}

    def note(
        self,
        identity: str,
        model: str,
        *,
        fresh: object = None,
        output: object = None,
        cache_read: object = None,
        cache_write: object = None,
        partial: bool = False,
    ) -> None:
        """Record a response, whose uncached input is `fresh`. If it recurs, the largest of each count stays."""
        counts = tuple(map(as_count, (fresh, output, cache_read, cache_write)))
        # Agents write zeros for a response that failed, or that has not ended yet.
        if not any(counts):
            return
        if earlier := self._responses.get((identity, model)):
            partial = partial and earlier.partial
            counts = tuple(map(_larger, earlier[1:5], counts))
        elif len(self._responses) >= MAX_EVENTS:
            return
        self._responses[identity, model] = Tokens._make((model, *counts, partial))

    def by_key(self) -> tuple[tuple[str, Tokens], ...]:
        return tuple((fingerprint(*response), used) for response, used in self._responses.items())


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < _MAX_COUNT else None


def total(*values: object) -> int | None:
    """Return the sum of the values that are counts, or None if none is."""
    counts = [count for count in map(as_count, values) if count is not None]
    return sum(counts) if counts else None


def uncached(sent: object, *cached: object) -> int | None:
    """Return the input less the cache's share, for agents that report the two together."""
    count = as_count(sent)
    return count and max(count - (total(*cached) or 0), 0)


def _larger(old: int | None, new: int | None) -> int | None:
    return new if old is None else max(old, new or 0)
