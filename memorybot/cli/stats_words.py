"""The scorecard in words, as its text and its Markdown both have it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memorybot.report.scorecard.card import (
    NO_SHARING,
    AcceptanceGroup,
    AcceptedRule,
    CorrectionCounts,
    Figure,
    Scorecard,
)
from memorybot.text import count

_RATE_COLUMNS = ("Accepted", "Rate", "95% interval")


@dataclass(frozen=True)
class TextTable:
    """Its first rows matter most."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


def headlines(card: Scorecard) -> Iterator[tuple[str, str]]:
    """Each figure's name and value. A line with no name goes on from the last."""

    def noted(name: str, figure: Figure, value: str) -> Iterator[tuple[str, str]]:
        note = card.notes.get(figure, "")
        yield name, value or f"unknown. {note}"
        if value and note:
            yield "", note

    yield "Accepted", card.in_words if card.proposed else "nothing has been proposed yet"
    if card.proposed:
        yield "", _outcomes(card)
    if time := card.time_to_decide:
        median, longest = _duration(time.median_hours), _duration(time.longest_hours)
        yield "Time to decide", f"median {median}" + ("" if longest == median else f", longest {longest}")
    if card.proposed or card.cost:
        yield from noted("Cost", "cost", _cost(card))
    yield from noted("Always loaded", "tokens", _tokens(card))
    if card.clones or (card.proposed and card.notes.get("clones") != NO_SHARING):
        yield from noted("Clones sharing", "clones", _clones(card))
    if card.rules:
        yield from noted("Still standing", "survival", _survival(card))


def _outcomes(card: Scorecard) -> str:
    counts = {
        "accepted as proposed": card.accepted - card.edited,
        "accepted with edits": card.edited,
        "rejected": card.rejected,
        "expired": card.expired,
        "pending": card.pending,
    }
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def _duration(hours: float) -> str:
    if hours < 1:
        return count(round(hours * 60), "minute") if hours >= 1 / 60 else "under a minute"
    return count(round(hours), "hour") if hours < 48 else count(round(hours / 24), "day")


def _cost(card: Scorecard) -> str:
    cost = card.cost
    if cost is None:
        return ""
    runs = count(cost.runs, "run") + (f" ({cost.dry_runs:,} dry)" if cost.dry_runs else "")
    if cost.total is None:
        rest = f"; the others cost {_dollars(cost.priced)}" if cost.priced else ""
        return f"unknown: no price for {cost.unpriced_runs:,} of {runs}{rest}"
    spent = f"{_dollars(cost.total)} in {runs} since {cost.since}"
    if cost.per_accepted is not None:
        return f"{_dollars(cost.per_accepted)} per accepted proposal; {spent}"
    return f"unknown per accepted proposal; {spent}" if card.accepted else spent


def _dollars(amount: float) -> str:
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def _tokens(card: Scorecard) -> str:
    if not card.tokens:
        return ""
    first, last = card.tokens[0], card.tokens[-1]
    earlier = f"; {first.tokens:,} on {first.day}" if first.tokens != last.tokens else ""
    return f"{count(last.tokens, 'token')} (budget {card.token_budget:,}){earlier}"


def _clones(card: Scorecard) -> str:
    clones = card.clones
    if clones is None:
        return ""
    return f"{clones.recent:,} of {clones.total:,} in the last {clones.days} days" if clones.total else "none"


def _survival(card: Scorecard) -> str:
    parts = []
    for each in card.survival:
        found = {rule.after_30_days if each.days == 30 else rule.after_90_days for rule in card.rules}
        if each.judged:
            parts.append(f"{each.standing:,} of {count(each.judged, 'rule')} after {each.days} days")
        elif "unknown" in found:
            parts.append(f"unknown after {each.days} days")
        else:
            parts.append(f"no rule is {each.days} days old yet")
            break
    return "; ".join(parts)


def breakdowns(card: Scorecard) -> list[TextTable]:
    groups = {
        "Week of": card.by_week[::-1],
        "Kind": card.by_kind,
        "Evidence": card.by_source,
        "Engine": card.by_engine,
    }
    return [
        TextTable((name, *_RATE_COLUMNS), [_rate(each) for each in found if each.decided])
        for name, found in groups.items()
    ]


def _rate(group: AcceptanceGroup) -> tuple[str, ...]:
    sample = f"{group.accepted:,} of {group.decided:,}"
    return group.name, sample, f"{group.acceptance_rate:.0%}", str(group.interval)


def rejections(card: Scorecard) -> TextTable:
    rows = [
        (each.count, each.reason if each.stated else f"(none given; {each.reason})")
        for each in card.rejections
    ]
    return TextTable(("Rejected", "Reason"), rows)


def rules(card: Scorecard) -> TextTable:
    caption = (
        "Before, After: sessions in which a person said it, 90 days either side of the merge."
        " This shows no cause."
    )
    header = ("Merged", "30 days", "90 days", "Today", "Before", "After", "Rule")
    return TextTable(
        header, list(map(_rule, card.rules)), f"{caption} {card.notes.get('corrections', '')}".strip()
    )


def _rule(rule: AcceptedRule) -> tuple[str, ...]:
    standings = (each.replace("_", " ") for each in (rule.after_30_days, rule.after_90_days, rule.today))
    return f"{rule.merged:%Y-%m-%d}", *standings, _corrected(rule.before), _corrected(rule.after), rule.text


def _corrected(found: CorrectionCounts | None) -> str:
    return f"{found.corrected:,} of {found.sessions:,}" if found else "no data"


def tokens(card: Scorecard) -> TextTable:
    """Where the count changed."""
    earlier = (None, *(each.tokens for each in card.tokens))
    rows = [
        (str(each.day), each.tokens)
        for each, last in zip(card.tokens, earlier, strict=False)
        if each.tokens != last
    ]
    return TextTable(("Day", "Tokens always loaded"), rows[::-1])
