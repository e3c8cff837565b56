"""Checks the times in what other clones wrote."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from memorybot.records import Record

_YEARS = range(100, 9_900)


def check_times(times: Iterable[datetime | None]) -> None:
    """Raise ValueError for a time with no zone, which cannot be compared, or one at the calendar's edge."""
    if not all(time and time.tzinfo and time.year in _YEARS for time in times):
        raise ValueError("a time is missing, out of range or without a zone")


def times_in(value: object) -> Iterator[datetime]:
    """Yield every time in a record, however deep."""
    if isinstance(value, datetime):
        yield value
    elif isinstance(value, Record | dict | tuple):
        parts = vars(value) if isinstance(value, Record) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            if not isinstance(part, str):
                yield from times_in(part)
