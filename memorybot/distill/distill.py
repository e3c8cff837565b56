"""Runs extract and consolidate on the evidence that passed triage, and gives each lesson its lasting id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memorybot.engine import Engine, LessonGroup
from memorybot.engine.verify import REDACTED, verify
from memorybot.gather.gather import with_context
from memorybot.records import Dropped, Evidence, Lesson, Origin, Quote
from memorybot.redact import redact_again
from memorybot.text import fingerprint


@dataclass(frozen=True)
class Learned:
    """`lessons` are those that are new or changed. `barren` passed triage, and gave no lesson."""

    lessons: list[Lesson]
    dropped: list[Dropped]
    barren: list[Origin]


def learn(engine: Engine, promising: Sequence[Evidence], known: Sequence[Lesson]) -> Learned:
    revised = {each.id: again for each in known if each.quotes and (again := _redacted_again(each)) != each}
    known = [revised.get(each.id, each) for each in known]
    sources = {item.origin.id: item for item in promising}
    checked = [verify(lesson, sources) for lesson in engine.extract(promising)]
    found = [_with_wording_in_quotes(each, sources) for each in checked if isinstance(each, Lesson)]
    merged = _with_opposites(engine.consolidate(found, known), known)
    # A rule that another quote does support has not been dropped.
    kept = {lesson.text for lesson in found}
    failed = {each.lesson.text: each for each in checked if isinstance(each, Dropped)}
    dropped = [each for text, each in failed.items() if text not in kept]
    cited = {
        quote.origin.id for lesson in (*found, *(each.lesson for each in dropped)) for quote in lesson.quotes
    }
    cited |= engine.unread
    withdrawn = [
        Dropped(lesson=each, why="unsafe", detail=REDACTED) for each in revised.values() if not each.quotes
    ]
    return Learned(
        lessons=list((revised | {lesson.id: lesson for lesson in merged}).values()),
        dropped=[*dropped, *withdrawn],
        barren=[item.origin for item in promising if item.origin.id not in cited],
    )


def _with_wording_in_quotes(lesson: Lesson, sources: Mapping[str, Evidence]) -> Lesson:
    """So that a merged lesson can be worded from only its public quotes, or only those that remain."""
    return lesson.but(
        quotes=tuple(
            with_context(each, sources[each.origin.id]).but(rule=lesson.text, reason=lesson.reason)
            for each in lesson.quotes
        )
    )


def _redacted_again(lesson: Lesson) -> Lesson:
    """A waiting lesson may hold what redaction has since learned to remove. With no quotes it is not proposed."""
    text = redact_again(lesson.text)
    quotes = tuple(
        each for each in lesson.quotes if text == lesson.text and redact_again(each.text) == each.text
    )
    return lesson.but(text=text, reason=redact_again(lesson.reason), quotes=quotes)


def _with_opposites(groups: Sequence[LessonGroup], known: Sequence[Lesson]) -> list[Lesson]:
    merged = [(group, _merge(group)) for group in groups]
    ids = {lesson.text: lesson.id for lesson in known} | {group.rule: lesson.id for group, lesson in merged}
    return [
        lesson.but(opposes=tuple(sorted({*lesson.opposes, *(ids[rule] for rule in group.opposes)})))
        for group, lesson in merged
    ]


def _merge(group: LessonGroup) -> Lesson:
    best, known = group.members[0], group.known
    everything = [*([known] if known else []), *group.members]
    said = (quote for lesson in everything for quote in lesson.quotes)
    # A message may say it twice, or be read by both engines, and an instruction stays one.
    quotes = {quote.origin.id: quote for quote in sorted(said, key=lambda each: each.is_instruction)}
    ordered = _without_repeats(sorted(quotes.values(), key=lambda quote: (quote.origin.at, quote.origin.id)))
    if known is None:
        return best.but(id=fingerprint(ordered[0].origin.id, best.text, length=8), quotes=ordered)
    return max(known, best, key=lambda lesson: lesson.confidence).but(
        id=known.id, quotes=ordered, opposes=known.opposes, is_passed=known.is_passed
    )


def _without_repeats(quotes: Sequence[Quote]) -> tuple[Quote, ...]:
    """An edited comment or document is read again, but a sentence that it kept was said only once."""
    first: dict[tuple[str, ...], Quote] = {}
    for quote in quotes:
        origin = quote.origin
        place = (str(origin.pull or origin.sighting), origin.kind, origin.person, quote.text)
        key = (origin.id,) if origin.kind in ("turn", "commit") else place
        if key not in first or (quote.is_instruction and not first[key].is_instruction):
            first[key] = quote
    return tuple(first.values())
