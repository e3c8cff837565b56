"""What a model would take out of the instruction files: rules that repeat, clash or were waved aside."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from memorybot.cleanup.pairs import RuleRemoval, pair_removals
from memorybot.cleanup.retire import Waiver, find_waivers, retirements, seems_to_dismiss
from memorybot.cleanup.rules import FileReaders, Rule, RuleDates
from memorybot.errors import MemorybotError
from memorybot.instructions.files import Files
from memorybot.llm.client import Client
from memorybot.propose.places import Places
from memorybot.records import Cleanup, Dropped, Evidence, Lesson, Proposal, Quote
from memorybot.text import one_line
from memorybot.wording import terms


@dataclass(frozen=True)
class RuleRemovals:
    """The cleanups, and the lessons' `proposals` less the `dropped` ones, which only wave a written rule aside."""

    cleanups: list[Cleanup]
    proposals: list[Proposal]
    dropped: list[Dropped]
    notes: list[str]


def find_rule_removals(
    client: Client,
    places: Places,
    turns: Sequence[Evidence],
    lessons: Sequence[Lesson],
    proposals: Sequence[Proposal],
    is_settled: Callable[[str], bool],
) -> RuleRemovals:
    """Ask a model which rules should go. `lessons` are all that are stored. A failure ends only this step."""
    files = places.files
    assert files.commit
    reach, dating = _reach(places), RuleDates(files.repository, files.commit)
    waivers: list[Waiver] = []
    unanswered = list(turns)
    found: list[RuleRemoval] = []
    notes = []
    try:
        waivers, unanswered = find_waivers(client, turns, _rules_by_date(places, files.commit))
        found.extend(retirements(client, waivers, [*turns, *_reviews(lessons)], reach, dating))
        found.extend(pair_removals(client, reach, dating, is_settled))
    except MemorybotError as error:
        notes.append(f"The search for rules to merge or remove is left for the next run. {error.cause}")
    unjudged = {turn.origin.id for turn in unanswered}
    judged = [_as_waiver(proposal.lesson, waivers, unjudged) or proposal for proposal in proposals]
    kept = [result for result in judged if isinstance(result, Proposal)]
    return RuleRemovals(
        list(_apart(found, kept)), kept, [result for result in judged if isinstance(result, Dropped)], notes
    )


def _reach(places: Places) -> FileReaders:
    return FileReaders(places.files, places.loading, places.is_instruction_file)


def _rules_by_date(places: Places, base: str) -> Callable[[datetime], list[Rule]]:
    repository = places.files.repository

    @cache
    def rules_of(commit: str | None) -> list[Rule]:
        if commit is None:
            return []
        reach = _reach(Places(Files(repository, commit), places.target, places.loading.team))
        return [rule for file in reach.editable for rule in reach.rules(file)]

    return lambda moment: rules_of(repository.commit_as_of(base, moment))


def _reviews(lessons: Sequence[Lesson]) -> list[Evidence]:
    """Return the review comments that lessons quote, since each is read from GitHub only once."""
    quotes = (quote for lesson in lessons for quote in lesson.quotes if quote.origin.kind == "review")
    found = {
        Evidence(origin=quote.origin, text=quote.text) for quote in quotes if quote.origin.speaker == "human"
    }
    return sorted(found, key=lambda item: (item.origin.at, item.origin.id, item.text))


def _as_waiver(lesson: Lesson, waivers: Sequence[Waiver], unjudged: set[str]) -> Dropped | None:
    """Drop a lesson that rests only on waivers. `unjudged` are the turns that the model gave no answer about."""

    def is_waiver(quote: Quote) -> bool:
        return any(
            waiver.quote.origin.id == quote.origin.id
            and (_overlap(waiver.quote.text, quote.text) or _is_about(lesson, waiver.words))
            for waiver in waivers
        )

    def may_be_waiver(quote: Quote) -> bool:
        return quote.origin.id in unjudged and seems_to_dismiss(quote.text)

    if lesson.quotes and all(map(is_waiver, lesson.quotes)):
        return Dropped(lesson=lesson, why="contradicts", detail="it only waves a written rule aside")
    if lesson.quotes and all(map(may_be_waiver, lesson.quotes)):
        return Dropped(lesson=lesson, why="waiting", detail="it may only wave a written rule aside")
    return None


def _overlap(first: str, second: str) -> bool:
    return first in second or second in first


def _is_about(lesson: Lesson, words: str) -> bool:
    ours, theirs = terms(lesson.text), terms(words)
    return 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _apart(found: Sequence[RuleRemoval], proposals: Sequence[Proposal]) -> Iterator[Cleanup]:
    """Allow one change a line, a lesson's first. Two merges could otherwise each remove what the other keeps."""
    edits = [edit for proposal in proposals for edit in proposal.edits]
    taken: set[Rule] = set()
    for removal in found:
        is_rewritten = any(
            edit.file == rule.file and rule.text in one_line(edit.old)
            for edit in edits
            for rule in removal.rules
        )
        if not is_rewritten and taken.isdisjoint(removal.rules):
            taken.update(removal.rules)
            yield removal.cleanup
