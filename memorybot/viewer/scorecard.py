"""The first page: the scorecard, with its two charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from flask import Blueprint

from memorybot.report.scorecard.card import AcceptanceGroup, WeeklyTokens
from memorybot.viewer.formats import compact
from memorybot.viewer.page import Pagination, current_site, page
from memorybot.viewer.proposals import latest_offers

pages = Blueprint("scorecard", __name__)

_RULES_A_PAGE = 15
_REASONS_A_PAGE = 6
_GLANCE_SECONDS = 0.3
_MOST_LABELS = 4
_WEEKS_SHOWN = 26


@dataclass(frozen=True)
class ChartPoint:
    x: float
    y: float
    title: str
    interval: tuple[float, float] | None = None  # Its top and its bottom.


@dataclass(frozen=True)
class Chart:
    """A chart's marks and labels. Every position is a share of the plot's width or height, from its top left."""

    points: list[ChartPoint]
    levels: list[tuple[float, str]]
    days: list[tuple[float, str]]
    limit: tuple[float, str] | None = None  # A level that is drawn dashed.


@pages.get("/")
def index() -> str:
    site = current_site()
    # Where counting is known to be slow, it waits only to learn whether anything has changed.
    is_slow = site.patience is not None and site.scorecard.seconds > site.patience
    site.counting.run(_GLANCE_SECONDS if is_slow else site.patience)
    is_counting, card = site.counting.is_running, site.scorecard.latest
    if card is None:
        return page("counting")
    return page(
        "scorecard",
        card=card,
        is_counting=is_counting,
        pending=latest_offers(site.batches.get(site.repository()), "pending"),
        weeks=_acceptance_chart(card.by_week),
        tokens=_token_chart(card.tokens, card.token_budget),
        rule_pages=Pagination(len(card.rules), _RULES_A_PAGE),
        reason_pages=Pagination(len(card.rejections), _REASONS_A_PAGE, "reasons"),
    )


def _acceptance_chart(weeks: Sequence[AcceptanceGroup]) -> Chart | None:
    decided = [week for week in weeks if week.interval][-_WEEKS_SHOWN:]
    places, labels = _time_axis([date.fromisoformat(week.name) for week in decided])
    points = [
        ChartPoint(place, 1 - rate, f"Week of {week.name}: {week.in_words}", (1 - span.high, 1 - span.low))
        for place, week in zip(places, decided, strict=True)
        if (rate := week.acceptance_rate) is not None and (span := week.interval)
    ]
    return Chart(points, [(1 - level, f"{level:.0%}") for level in (0, 0.5, 1)], labels) if points else None


def _token_chart(weeks: Sequence[WeeklyTokens], budget: int) -> Chart | None:
    if not weeks:
        return None
    most = max(week.tokens for week in weeks)
    shows_budget = 0 < budget <= 4 * most  # A far budget would flatten the line.
    top = _round_up(max(most, budget) if shows_budget else most)
    places, labels = _time_axis([week.day for week in weeks])
    points = [
        ChartPoint(place, 1 - week.tokens / top, f"{week.day}: {week.tokens:,} tokens")
        for place, week in zip(places, weeks, strict=True)
    ]
    levels = [(1 - level / top, compact(level)) for level in (0, top // 2, top)]
    return Chart(points, levels, labels, (1 - budget / top, "budget") if shows_budget else None)


def _round_up(number: int) -> int:
    """Return the next round number whose half is round too."""
    unit: int = 10 ** int(math.log10(max(number, 10)))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= number)


def _time_axis(days: Sequence[date]) -> tuple[list[float], list[tuple[float, str]]]:
    """Return the days' positions, and labels for as many as have room."""
    span = (days[-1] - days[0]).days if days else 0
    places = [0.05 + 0.9 * (day - days[0]).days / span if span else 0.5 for day in days]
    labels: list[tuple[float, str]] = []
    for place, day in zip(places[::-1], days[::-1], strict=True):
        if not labels or labels[-1][0] - place >= 0.8 / _MOST_LABELS:
            labels.append((place, f"{day.day} {day:%b}"))
    return places, labels
