"""Design decisions whose reason a person gave to an agent, and whether that is written anywhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from memorybot.assets import render
from memorybot.distill.model.items import for_extract, for_triage
from memorybot.distill.model.reading import evidence_reading
from memorybot.distill.model.replies import Chosen, Decisions, Recorded, numbered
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


def window_start(now: datetime) -> datetime:
    return _monday(now) - timedelta(weeks=_WEEKS)


def _monday(moment: datetime) -> datetime:
    return (moment - timedelta(days=moment.weekday())).replace(hour=0, minute=0, second=0, microsecond=0)


def find_rationales(client: Client, turns: Sequence[Evidence], now: datetime) -> list[Rationale | Dropped]:
    """Latest first. Each week is asked about by itself, so a finished week's reply stays in the cache."""
    recent = (e for e in turns if e.origin.at >= window_start(now) and len(e.text) >= _SHORTEST_TURN)
    weeks = groupby(recent, lambda each: _monday(each.origin.at))
    reading = evidence_reading(client, STEP, _prompt, Decisions, most=200)
    found: dict[str, Rationale | Dropped] = {}
    for group, reply in (each for _, week in weeks for each in reading.replies(list(week))):
        for each in sorted(reply.decisions, key=lambda each: each.item):
            if source := numbered(group, each.item):
                found.setdefault(source.origin.id, _checked(each, source))
    return list(reversed(found.values()))


def _prompt(turns: Sequence[Evidence]) -> str:
    return render("prompts/decisions.j2", items=list(map(for_extract, turns)))


def _checked(chosen: Chosen, source: Evidence) -> Rationale | Dropped:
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


def unless_written(
    client: Client, found: Rationale, writings: Iterable[Sequence[Passage]], later: Sequence[Evidence]
) -> Dropped | None:
    """Each of `writings` has its nearest passages shown, so that docs cannot crowd out commits."""
    subject = f"{found.decision} {found.reason} {found.quote.text}"

    def closest(texts: Sequence[str], most: int) -> list[int]:
        return nearest([subject], texts)[0][:most]

    passages = [some[n] for some in writings for n in closest([each.text for each in some], _PASSAGES)]
    prompt = render(
        "prompts/recorded.j2",
        decision=found.decision,
        reason=found.reason,
        passages=[each.but(text=cut_middle(one_line(each.text), _PASSAGE_LENGTH)) for each in passages],
        later=[
            for_triage(later[n]).text for n in sorted(closest([each.text for each in later], _LATER_TURNS))
        ],
    )
    (reply,) = client.ask(STEP, [prompt], Recorded)
    lesson = found.lesson
    if reply and (passage := numbered(passages, reply.passage)):
        return Dropped(lesson=lesson, why="covered", detail=passage.file, passage=passage)
    if reply is None or reply.passage is not None:
        return Dropped(lesson=lesson, why="unverified", detail="the model did not say whether it is written")
    return Dropped(lesson=lesson, why="superseded", detail="it no longer holds") if reply.reversed else None
