"""Design decisions whose reason a person gave to an agent, and whether that is written anywhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate

from memorybot.assets import render
from memorybot.distill.model.reading import Reading
from memorybot.distill.model.replies import numbered
from memorybot.distill.tidy.replies import DesignDecision, DesignDecisions, RecordedCheck, RecordedChecks
from memorybot.distill.verify import is_own_quote, verify
from memorybot.knowledge.index import nearest
from memorybot.llm.client import Client, Step
from memorybot.records import Dropped, Evidence, Lesson, Passage, Quote
from memorybot.text import cut_middle, one_line
from memorybot.wording import terms

STEP = Step("decisions")

_WEEKS = 6
_SHORTEST_TURN = 40
_LONGEST_TITLE = 80
_PASSAGES = 6
_PASSAGE_LENGTH = 600
_LATER_TURNS = 4
_TURN_LENGTH = 1_000
_CONTEXT_LENGTH = 160
# In characters. Only the latest turns that fit are read.
_TOTAL_LENGTH = 72_000
# Of a reason's terms, the share that the person must have used.
_OWN_WORDS = 1 / 3


@dataclass(frozen=True)
class Rationale:
    title: str
    decision: str
    reason: str
    quote: Quote

    @property
    def lesson(self) -> Lesson:
        return Lesson(
            text=f"{self.title}: {self.decision}", confidence=1, engine="model", quotes=(self.quote,)
        )


@dataclass(frozen=True)
class Comparison:
    """A decision, the `passages` that may already give its reason, and what its author said `later`."""

    found: Rationale
    passages: list[Passage]
    later: list[str]


def window_start(now: datetime) -> datetime:
    monday = (now - timedelta(days=now.weekday())).replace(hour=0, minute=0, second=0, microsecond=0)
    return monday - timedelta(weeks=_WEEKS)


def find_rationales(client: Client, turns: Sequence[Evidence], now: datetime) -> list[Rationale | Dropped]:
    """Return at most one for each recent turn, the latest first."""
    start = window_start(now)
    recent = [turn for turn in turns if turn.origin.at >= start and len(turn.text) >= _SHORTEST_TURN]
    lengths = accumulate(sum(map(len, _shown(turn))) for turn in reversed(recent))
    recent = recent[sum(length > _TOTAL_LENGTH for length in lengths) :]
    reading = Reading(client, STEP, _prompt, DesignDecisions, lambda turn: turn.origin.source, most=400)
    answers = reading.answers(recent, lambda reply: reply.answers)
    return [_checked(chosen[0], turn) for turn, chosen in zip(recent, answers, strict=True) if chosen][::-1]


def _prompt(turns: Sequence[Evidence]) -> str:
    return render("prompts/decisions.j2", turns=list(map(_shown, turns)))


def _shown(turn: Evidence) -> tuple[str, str]:
    return _line(turn.context, _CONTEXT_LENGTH), _line(turn.text, _TURN_LENGTH)


def _line(text: str, length: int) -> str:
    return cut_middle(one_line(text), length)


def _checked(chosen: DesignDecision, source: Evidence) -> Rationale | Dropped:
    quote = Quote(text=one_line(chosen.quote), origin=source.origin, explicit=True)
    title, decision, reason = map(one_line, (chosen.title, chosen.decision, chosen.reason))
    found = Rationale(title.rstrip("."), decision, reason, quote)
    lesson = found.lesson
    for text in (lesson.text, decision, reason):
        if isinstance(verdict := verify(lesson.but(text=text), {source.origin.id: source}), Dropped):
            return verdict
    if not is_own_quote(quote.text, source):
        return Dropped(lesson=lesson, why="unverified", detail="its quote is from pasted text")
    if len(terms(reason) & terms(source.text)) < _OWN_WORDS * len(terms(reason)):
        return Dropped(lesson=lesson, why="unverified", detail="its reason is not the one that was given")
    if not 0 < len(found.title) <= _LONGEST_TITLE:
        return Dropped(lesson=lesson, why="unclear", detail="it has no short title")
    return found


def comparison(
    found: Rationale, writings: Iterable[Sequence[Passage]], later: Sequence[Evidence]
) -> Comparison:
    """Pick the nearest passages of each of `writings`, so that docs cannot crowd out commits."""
    subject = f"{found.decision} {found.reason} {found.quote.text}"

    def closest(items: Sequence[Passage | Evidence], most: int) -> list[int]:
        return nearest([subject], [item.text for item in items])[0][:most]

    return Comparison(
        found,
        [passages[n] for passages in writings for n in closest(passages, _PASSAGES)],
        [_line(later[n].text, _PASSAGE_LENGTH) for n in sorted(closest(later, _LATER_TURNS))],
    )


def unless_written(client: Client, comparisons: Sequence[Comparison]) -> list[Dropped | None]:
    """Return for each why it needs no record, or None if the model says that it is unwritten and still holds."""
    reading = Reading(
        client, STEP, _recorded_prompt, RecordedChecks, lambda compared: compared.found.quote.origin.source
    )
    answers = reading.answers(comparisons, lambda reply: reply.answers, required=True)
    return [
        _why_unneeded(compared, checks[0] if checks else None)
        for compared, checks in zip(comparisons, answers, strict=True)
    ]


def _recorded_prompt(comparisons: Sequence[Comparison]) -> str:
    return render(
        "prompts/recorded.j2", comparisons=comparisons, shortened=lambda text: _line(text, _PASSAGE_LENGTH)
    )


def _why_unneeded(compared: Comparison, check: RecordedCheck | None) -> Dropped | None:
    lesson = compared.found.lesson
    if check and (passage := numbered(compared.passages, check.passage)):
        return Dropped(lesson=lesson, why="covered", detail=passage.file, passage=passage)
    if check is None or check.passage is not None:
        return Dropped(lesson=lesson, why="unverified", detail="the model did not say whether it is written")
    return Dropped(lesson=lesson, why="superseded", detail="it no longer holds") if check.reversed else None
