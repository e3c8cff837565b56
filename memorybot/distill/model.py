"""The model engine. A model only ever points at numbered things; code looks them up and counts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel

from memorybot.assets import render
from memorybot.distill.engine import Comparison, Group
from memorybot.llm.client import Client, Reply, Step
from memorybot.records import Evidence, Lesson, Quote, Verdict
from memorybot.text import cut_middle, one_line
from memorybot.wording import opposite_rules, same_rule, terms

Item = TypeVar("Item")

# In characters: a request and its reply fit a context of 8,000 tokens.
_REQUEST_SIZE = 9_000
_TRIAGE_TEXT = 700
_TRIAGE_CONTEXT = 120
_AGENT_TEXT = 500
_WRITTEN_TEXT = 1_200
_CONSOLIDATE_AT_ONCE = 30
_KNOWN_SHOWN = 40
_PASSAGES_SHOWN = 12
_PASSAGE_TEXT = 500
# Above any of the builtin engine's, so that a model's wording replaces a merely tidied one.
_CONFIDENCE = 1.0


class Triage(BaseModel):
    keep: list[int]


class Extracted(BaseModel):
    item: int
    quote: str
    rule: str
    why: str
    explicit: bool


class Extraction(BaseModel):
    lessons: list[Extracted]


class Same(BaseModel):
    new: list[int]
    known: int | None


class Consolidation(BaseModel):
    groups: list[Same]


class Judgement(BaseModel):
    relation: Literal["new", "covered", "contradicts"]
    passage: int | None
    heading: int | None


class ModelEngine:
    name = "model"

    def __init__(self, client: Client) -> None:
        self._client = client
        self.declined: list[Evidence] = []

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        answered = self._read(
            Step("triage", small=True), _batches(evidence, _for_triage), _for_triage, Triage
        )
        return [
            item for batch, reply in answered for number, item in enumerate(batch, 1) if number in reply.keep
        ]

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        answered = self._read(Step("extract"), _batches(evidence, _for_extract), _for_extract, Extraction)
        return [
            self._lesson(found, _numbered(batch, found.item))
            for batch, reply in answered
            for found in reply.lessons
        ]

    def _read(
        self,
        step: Step,
        groups: Iterable[list[Evidence]],
        shown: Callable[[Evidence], Evidence],
        schema: type[Reply],
    ) -> Iterator[tuple[list[Evidence], Reply]]:
        """A batch that a content filter declines is halved, so that one message cannot block the rest."""
        batches = list(groups)
        prompts = [render(f"prompts/{step.name}.j2", items=[*map(shown, batch)]) for batch in batches]
        for batch, reply in zip(batches, self._client.ask(step, prompts, schema), strict=True):
            if reply is not None:
                yield batch, reply
            elif half := len(batch) // 2:
                yield from self._read(step, [batch[:half], batch[half:]], shown, schema)
            else:
                self.declined += batch

    def _lesson(self, found: Extracted, source: Evidence | None) -> Lesson:
        quotes = (
            [Quote(text=one_line(found.quote), origin=source.origin, explicit=found.explicit)]
            if source
            else []
        )
        return Lesson(
            text=one_line(found.rule),
            reason=cut_middle(one_line(found.why), 300),
            confidence=_CONFIDENCE,
            engine=self.name,
            quotes=tuple(quotes),
        )

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[Group]:
        groups = [Group((), lesson) for lesson in known]
        for start in range(0, len(found), _CONSOLIDATE_AT_ONCE):
            self._join(found[start : start + _CONSOLIDATE_AT_ONCE], groups)
        return [group for group in groups if group.members]

    def _join(self, batch: Sequence[Lesson], groups: list[Group]) -> None:
        """Adds each lesson to the group that states its rule, or to a new one."""
        words = frozenset().union(*(terms(lesson.text) for lesson in batch))
        shown = sorted(range(len(groups)), key=lambda n: -len(words & terms(groups[n].rule)))[:_KNOWN_SHOWN]
        answered: list[Same] = []
        if shown or len(batch) > 1:
            prompt = render(
                "prompts/consolidate.j2",
                new=[each.text for each in batch],
                known=[groups[n].rule for n in shown],
            )
            (reply,) = self._client.ask(Step("consolidate"), [prompt], Consolidation)
            answered = reply.groups if reply else []
        left = dict(enumerate(batch, 1))
        for same in [*answered, *(Same(new=[number], known=None) for number in left)]:
            members = [lesson for number in same.new if (lesson := left.pop(number, None))]
            index = _numbered(shown, same.known)
            for lesson in members:
                index = _place(lesson, index, groups)

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        # One lesson a request, so that its cached reply holds while other lessons come and go.
        prompts = [
            render(
                "prompts/compare.j2",
                rule=each.lesson.text,
                passages=[
                    p.but(text=cut_middle(p.text, _PASSAGE_TEXT)) for p in each.passages[:_PASSAGES_SHOWN]
                ],
                headings=each.headings,
            )
            for each in comparisons
        ]
        replies = self._client.ask(Step("compare"), prompts, Judgement)
        return [_verdict(each, reply) for each, reply in zip(comparisons, replies, strict=True)]


def _place(lesson: Lesson, suggested: int | None, groups: list[Group]) -> int:
    """Puts a lesson where the model suggests, unless the wording alone shows that to be wrong."""
    index = next((n for n, group in enumerate(groups) if same_rule(lesson.text, group.rule)), None)
    if suggested is not None and index is None:
        rule = groups[suggested].rule
        if terms(lesson.text) & terms(rule) and not opposite_rules(lesson.text, rule):
            index = suggested
    if index is None:
        groups.append(Group((lesson,), None))
        return len(groups) - 1 if suggested is None else suggested
    groups[index] = groups[index].joined_by(lesson)
    return index


def _verdict(comparison: Comparison, reply: Judgement | None) -> Verdict:
    """A claim that a passage says something counts only with that passage."""
    if reply is None:
        return Verdict(relation="new")
    heading = _numbered(comparison.headings, reply.heading)
    passage = _numbered(comparison.passages[:_PASSAGES_SHOWN], reply.passage)
    if reply.relation == "new" or passage is None:
        return Verdict(relation="new", heading=heading)
    return Verdict(relation=reply.relation, passage=passage, heading=heading)


def _numbered(items: Sequence[Item], number: int | None) -> Item | None:
    return items[number - 1] if number is not None and 1 <= number <= len(items) else None


def _for_triage(item: Evidence) -> Evidence:
    text = cut_middle(_for_extract(item).text, _TRIAGE_TEXT)
    return item.but(text=text, context=cut_middle(item.context, _TRIAGE_CONTEXT))


def _for_extract(item: Evidence) -> Evidence:
    """On one line, so that no text can pose as another numbered item."""
    text = one_line(item.text)
    if item.origin.kind != "turn":
        text = cut_middle(text, _WRITTEN_TEXT if item.origin.speaker == "human" else _AGENT_TEXT)
    return item.but(text=text, context=one_line(item.context))


def _batches(evidence: Sequence[Evidence], shown: Callable[[Evidence], Evidence]) -> Iterator[list[Evidence]]:
    batch: list[Evidence] = []
    size = 0
    for item in evidence:
        visible = shown(item)
        weight = len(visible.text) + len(visible.context) + 30
        if batch and size + weight > _REQUEST_SIZE:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += weight
    if batch:
        yield batch
