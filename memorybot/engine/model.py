"""The model engine: each step is a prompt, and a reply that must fit a schema."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

from memorybot.assets import render
from memorybot.engine import Comparison, LessonGroup
from memorybot.engine.index import SHOWN, nearest
from memorybot.engine.replies import (
    Consolidation,
    Extracted,
    Extraction,
    Judgement,
    Judgements,
    Same,
    Triage,
    numbered,
)
from memorybot.engine.requests import BatchedRequests, batches, evidence_reading, halves
from memorybot.engine.score import score
from memorybot.llm.client import LARGEST_REQUEST, Client, ModelStep, Reply, Unanswered
from memorybot.llm.cost import Allowance
from memorybot.llm.embeddings import Embedder
from memorybot.records import Evidence, Lesson, Quote, TurnContext, Verdict
from memorybot.text import cut_middle, fingerprint, one_line
from memorybot.wording import opposite_rules, same_rule, terms

# In characters.
_TRIAGE_TEXT = 1_000
_TRIAGE_AGENT_TEXT = 240
_TRIAGE_CONTEXT = 120
# A longer message says by itself what it is about.
_SHORT_TEXT = 80
_NEIGHBOUR_TEXT = 300
_AGENT_TEXT = 500
_WRITTEN_TEXT = 2_000

Shown = Callable[[Evidence], Evidence]


def for_extract(item: Evidence) -> Evidence:
    """On one line, so that no text can pose as another numbered item."""
    text = one_line(item.text)
    if item.origin.kind != "turn":
        text = cut_middle(text, _WRITTEN_TEXT if item.origin.speaker == "human" else _AGENT_TEXT)
    setting = TurnContext(skill=one_line(item.origin.setting.skill))
    earlier, *later = (cut_middle(one_line(each), _NEIGHBOUR_TEXT) for each in (item.earlier, *item.later))
    return item.but(
        origin=item.origin.but(setting=setting),
        text=text,
        context=one_line(item.context),
        earlier=earlier,
        later=tuple(later),
    )


def for_triage(item: Evidence) -> Evidence:
    limit = _TRIAGE_TEXT if item.origin.speaker == "human" else _TRIAGE_AGENT_TEXT
    text = cut_middle(one_line(item.text), limit)
    needs_context = len(text) <= _SHORT_TEXT or item.origin.kind != "turn"
    return Evidence(
        origin=item.origin.but(setting=TurnContext()),
        text=text,
        context=cut_middle(one_line(item.context), _TRIAGE_CONTEXT) if needs_context else "",
    )


def join(
    batch: Sequence[Lesson], reply: Consolidation, shown: Sequence[int], groups: list[LessonGroup]
) -> None:
    """Adds each lesson to the group that states its rule, or to a new one. `shown` indexes `groups`."""
    left = dict(enumerate(batch, 1))
    placed: dict[int | None, int] = {}
    for same in [*reply.groups, *(Same(new=[number], known=None) for number in left)]:
        suggested = numbered(shown, same.known)
        for number in same.new:
            if lesson := left.pop(number, None):
                placed[number] = _place(lesson, suggested, groups)
                suggested = placed[number] if suggested is None else suggested
    for conflict in reply.conflicts:
        one = placed.get(conflict.new)
        other = placed.get(conflict.other_new, numbered(shown, conflict.other_known))
        if one is not None and other is not None and one != other:
            groups[one] = replace(groups[one], opposes=(*groups[one].opposes, groups[other].rule))


def _place(lesson: Lesson, suggested: int | None, groups: list[LessonGroup]) -> int:
    index = next((n for n, group in enumerate(groups) if same_rule(lesson.text, group.rule)), None)
    if suggested is not None and index is None:
        rule, known = groups[suggested].rule, groups[suggested].known
        # A line from the ledger is in its file's language, which need not be the speaker's.
        is_related = terms(lesson.text) & terms(rule) or (known and known.recalled)
        if is_related and not opposite_rules(lesson.text, rule):
            index = suggested
    if index is None:
        groups.append(LessonGroup((lesson,), None))
        return len(groups) - 1
    groups[index] = groups[index].joined_by(lesson)
    return index


# Reading stops short of a cap, so that the run can still propose from what it has read.
_TRIAGE = ModelStep("triage", small=True, allowance=Allowance(share=0.5, spare_calls=4))
_EXTRACT = ModelStep("extract", allowance=Allowance(share=0.7, spare_calls=3))
_CONSOLIDATE = ModelStep("consolidate")
_COMPARE = ModelStep("compare")
# Those of the later steps and of cleanups, which grow little with the evidence.
_OTHER_CALLS = 8

# So many items in a request keep its reply within a model's limit.
_TRIAGE_AT_ONCE = 600
_EXTRACT_AT_ONCE = 80
_CONSOLIDATE_AT_ONCE = 100
_COMPARE_AT_ONCE = 40

_KNOWN_SHOWN = 120
_PASSAGE_TEXT = 360
# Under a tenth of turns score this.
_WORTH_READING = 0.12
# Above any of the builtin engine's, so that a model's wording replaces a typed one.
_CONFIDENCE = 1.0


def estimate_calls(evidence: Sequence[Evidence]) -> int:
    """Return about how many calls a run makes that has all this to read."""
    shown = list(map(for_triage, evidence))
    triage = sum(1 for _ in batches(shown, _triage_prompt, LARGEST_REQUEST, _TRIAGE_AT_ONCE))
    return triage + (triage + 1) // 2 + _OTHER_CALLS


def _triage_prompt(items: Sequence[Evidence]) -> str:
    return render("prompts/triage.j2", items=items)


class ModelEngine:
    name = "model"

    def __init__(self, client: Client, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._client = client
        self.variant = f"{self.name}:{fingerprint(client.models.main, client.models.small, length=12)}"
        self.unanswered: set[str] = set()
        self.unread: set[str] = set()

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        answered = self._read(_TRIAGE, evidence, for_triage, Triage, _TRIAGE_AT_ONCE)
        return [
            item
            for batch, reply in answered
            for number, item in enumerate(batch, 1)
            if number in reply.keep or _has_strong_cues(item)
        ]

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        # In separate requests, since a rule from a pull request may be published with nobody reading it.
        private = [item for item in evidence if item.origin.private]
        public = [item for item in evidence if not item.origin.private]
        return [
            self._lesson(found, numbered(batch, found.item))
            for items in (private, public)
            for batch, reply in self._read(_EXTRACT, items, for_extract, Extraction, _EXTRACT_AT_ONCE)
            for found in reply.lessons
        ]

    def _read(
        self, step: ModelStep, evidence: Sequence[Evidence], shown: Shown, schema: type[Reply], most: int
    ) -> list[tuple[list[Evidence], Reply]]:
        def prompt(batch: Sequence[Evidence]) -> str:
            return render(f"prompts/{step.name}.j2", items=batch)

        whole = {item.origin.id: item for item in evidence}
        reading = evidence_reading(self._client, step, prompt, schema, most)
        answered = [
            ([whole[item.origin.id] for item in batch], reply)
            for batch, reply in reading.replies(list(map(shown, evidence)))
        ]
        self.unread |= {item.origin.id for item in reading.capped}
        self.unanswered |= (
            whole.keys() - self.unread - {item.origin.id for batch, _ in answered for item in batch}
        )
        return answered

    def _lesson(self, found: Extracted, source: Evidence | None) -> Lesson:
        quotes = (
            (Quote(text=one_line(found.quote), origin=source.origin, explicit=found.explicit),)
            if source
            else ()
        )
        return Lesson(
            text=one_line(found.rule),
            reason=cut_middle(one_line(found.why), 300),
            confidence=_CONFIDENCE,
            engine=self.name,
            quotes=quotes,
            is_personal=found.personal,
        )

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[LessonGroup]:
        groups = [LessonGroup((), lesson) for lesson in known]
        for start in range(0, len(found), _CONSOLIDATE_AT_ONCE):
            self._consolidate(found[start : start + _CONSOLIDATE_AT_ONCE], groups)
        return [group for group in groups if group.members]

    def _consolidate(self, batch: Sequence[Lesson], groups: list[LessonGroup]) -> None:
        """Without a reply, a lesson joins only a group that has its wording."""
        step, shown = _CONSOLIDATE, self._worth_showing(batch, groups)
        reply: Consolidation | Unanswered = Consolidation(groups=[])
        if shown or len(batch) > 1:
            new, old = [each.text for each in batch], [groups[n].rule for n in shown]
            prompt = render("prompts/consolidate.j2", new=new, known=old)
            (reply,) = self._client.attempt(step, [prompt], Consolidation)
        if isinstance(reply, Consolidation):
            join(batch, reply, shown, groups)
        elif reply is Unanswered.CAPPED:  # Stored apart, two sightings of one lesson would never be joined.
            self.unread |= {quote.origin.id for lesson in batch for quote in lesson.quotes}
        # Only then: what was declined may be a known lesson, which every half would show again.
        elif reply is Unanswered.TOO_LONG and len(batch) > 1:
            for half in halves(batch):
                self._consolidate(half, groups)
        else:
            self._client.skip(step, reply)
            join(batch, Consolidation(groups=[]), shown, groups)

    def _worth_showing(self, batch: Sequence[Lesson], groups: Sequence[LessonGroup]) -> list[int]:
        """The indexes of the groups that these lessons may restate: each one's likeliest, then the next."""
        if len(groups) <= _KNOWN_SHOWN:
            return list(range(len(groups)))
        near = nearest([each.text for each in batch], [each.rule for each in groups], self._embedder)
        in_turn = (index for row in zip_longest(*near) for index in row if index is not None)
        return list(dict.fromkeys(in_turn))[:_KNOWN_SHOWN]

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict | None]:
        reading = BatchedRequests(
            self._client, _COMPARE, _compare_prompt, Judgements, lambda _: "", _COMPARE_AT_ONCE
        )
        replies = reading.answers(comparisons, lambda reply: reply.answers, required=True)
        return [
            _verdict(each, reply[0]) if reply else None
            for each, reply in zip(comparisons, replies, strict=True)
        ]


def _compare_prompt(comparisons: Sequence[Comparison]) -> str:
    def shown(comparison: Comparison) -> Comparison:
        cut = [each.but(text=cut_middle(each.in_full, _PASSAGE_TEXT)) for each in comparison.passages[:SHOWN]]
        return replace(comparison, passages=cut)

    return render("prompts/compare.j2", items=list(map(shown, comparisons)))


def _has_strong_cues(item: Evidence) -> bool:
    """A small model overlooks some lessons, and reading these few again costs little."""
    return item.origin.speaker == "human" and score(item.text) >= _WORTH_READING


def _verdict(comparison: Comparison, reply: Judgement) -> Verdict:
    """A claim that a passage says something counts only with that passage."""
    passage = numbered(comparison.passages[:SHOWN], reply.passage)
    file = reply.file if reply.file and reply.file in comparison.files else ""
    if reply.relation == "new" or passage is None:
        return Verdict(relation="new", file=file)
    return Verdict(relation=reply.relation, passage=passage, file=file)
