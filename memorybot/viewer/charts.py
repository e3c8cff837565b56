"""Where a chart's marks go. Every place is a share of the plot's width or height, from its top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from memorybot.report.scorecard.card import AcceptanceGroup, WeeklyTokens
from memorybot.viewer.formats import compact

_MOST_LABELS = 4
_WEEKS_SHOWN = 26


@dataclass(frozen=True)
class Point:
    """`reach` is the top and the bottom of its interval."""

    x: float
    y: float
    title: str
    reach: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    """`levels` and `days` label the two axes. `limit` is a level that is drawn dashed."""

    points: list[Point]
    levels: list[tuple[float, str]]
    days: list[tuple[float, str]]
    limit: tuple[float, str] | None = None


def acceptance(weeks: Sequence[AcceptanceGroup]) -> Chart | None:
    decided = [each for each in weeks if each.interval][-_WEEKS_SHOWN:]
    places, labels = _time_axis([date.fromisoformat(each.name) for each in decided])
    points = [
        Point(x, 1 - rate, f"Week of {each.name}: {each.in_words}", (1 - reach.high, 1 - reach.low))
        for x, each in zip(places, decided, strict=True)
        if (rate := each.acceptance_rate) is not None and (reach := each.interval)
    ]
    return Chart(points, [(1 - level, f"{level:.0%}") for level in (0, 0.5, 1)], labels) if points else None


def tokens(weighings: Sequence[WeeklyTokens], budget: int) -> Chart | None:
    if not weighings:
        return None
    most = max(each.tokens for each in weighings)
    # A far budget would flatten the line.
    is_near = 0 < budget <= 4 * most
    top = _round_up(max(most, budget * is_near))
    places, labels = _time_axis([each.day for each in weighings])
    return Chart(
        [
            Point(x, 1 - each.tokens / top, f"{each.day}: {each.tokens:,} tokens")
            for x, each in zip(places, weighings, strict=True)
        ],
        [(1 - level / top, compact(level)) for level in (0, top // 2, top)],
        labels,
        (1 - budget / top, "budget") if is_near else None,
    )


def _round_up(number: int) -> int:
    """To one whose half is round too."""
    unit: int = 10 ** int(math.log10(max(number, 10)))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= number)


def _time_axis(days: Sequence[date]) -> tuple[list[float], list[tuple[float, str]]]:
    """The days' places, and labels for those that leave each other room."""
    span = (days[-1] - days[0]).days if days else 0
    places = [0.05 + 0.9 * (day - days[0]).days / span if span else 0.5 for day in days]
    labels: list[tuple[float, str]] = []
    for x, day in zip(places[::-1], days[::-1], strict=True):
        if not labels or labels[-1][0] - x >= 0.8 / _MOST_LABELS:
            labels.append((x, f"{day.day} {day:%b}"))
    return places, labels
