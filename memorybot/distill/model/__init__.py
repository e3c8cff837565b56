"""The model engine: each step is a prompt, and a reply that must fit a schema."""

from collections.abc import Sequence
from itertools import zip_longest

from memorybot.assets import render
from memorybot.distill.builtin.score import score
from memorybot.distill.engine import Comparison, Group
from memorybot.distill.model.grouping import join
from memorybot.distill.model.items import Shown, for_extract, for_triage
from memorybot.distill.model.reading import evidence_reading, halves
from memorybot.distill.model.replies import Consolidation, Extracted, Extraction, Judgement, Triage, numbered
from memorybot.distill.verify import is_faithful_revision
from memorybot.knowledge.embedder import Embedder
from memorybot.knowledge.index import SHOWN, nearest
from memorybot.llm.client import Client, Reply, Step
from memorybot.llm.skips import Unanswered
from memorybot.records import REPEATED, Evidence, Lesson, Precedent, Quote, Verdict
from memorybot.text import cut_middle, fingerprint, one_line

_CONSOLIDATE_AT_ONCE = 50
_KNOWN_SHOWN = 60
_PASSAGE_TEXT = 500
# Under a tenth of turns score this.
_WORTH_READING = 0.12
# Above any of the builtin engine's, so that a model's wording replaces a merely tidied one.
_CONFIDENCE = 1.0
_SCOPES = {"skill": "", "everywhere": "."}


class ModelEngine:
    name = "model"

    def __init__(self, client: Client, past: Sequence[Precedent], embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._client = client
        self._past = past
        self.variant = f"{self.name}:{fingerprint(client.models.main, client.models.small, length=12)}"
        self.unanswered: set[str] = set()

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        answered = self._read(Step("triage", small=True), evidence, for_triage, Triage)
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
            for batch, reply in self._read(Step("extract"), items, for_extract, Extraction)
            for found in reply.lessons
        ]

    def _read(
        self, step: Step, evidence: Sequence[Evidence], shown: Shown, schema: type[Reply]
    ) -> list[tuple[Sequence[Evidence], Reply]]:
        def prompt(batch: Sequence[Evidence]) -> str:
            return render(f"prompts/{step.name}.j2", items=[*map(shown, batch)], past=self._past)

        answered = list(evidence_reading(self._client, step, prompt, schema, 400).replies(evidence))
        read = {item.origin.id for batch, _ in answered for item in batch}
        self.unanswered |= {item.origin.id for item in evidence} - read
        return answered

    def _lesson(self, found: Extracted, source: Evidence | None) -> Lesson:
        quotes: tuple[Quote, ...] = ()
        if source:
            quotes = (Quote(text=one_line(found.quote), origin=source.origin, explicit=found.explicit),)
        scope = one_line(found.applies).strip("`/")[:200]
        return Lesson(
            text=one_line(found.rule),
            reason=cut_middle(one_line(found.why), 300),
            confidence=_CONFIDENCE,
            engine=self.name,
            quotes=quotes,
            scope=_SCOPES.get(scope.lower(), scope),
            is_personal=found.personal,
        )

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[Group]:
        groups = [Group((), lesson) for lesson in known]
        for start in range(0, len(found), _CONSOLIDATE_AT_ONCE):
            self._consolidate(found[start : start + _CONSOLIDATE_AT_ONCE], groups)
        return [group for group in groups if group.members]

    def _consolidate(self, batch: Sequence[Lesson], groups: list[Group]) -> None:
        """Without a reply, a lesson joins only a group that has its wording."""
        step, shown = Step("consolidate"), self._worth_showing(batch, groups)
        reply: Consolidation | Unanswered = Consolidation(groups=[])
        if shown or len(batch) > 1:
            new, old = [each.text for each in batch], [groups[n].rule for n in shown]
            prompt = render("prompts/consolidate.j2", new=new, known=old)
            (reply,) = self._client.attempt(step, [prompt], Consolidation)
        if isinstance(reply, Consolidation):
            join(batch, reply, shown, groups)
        # Only then: what was declined may be a known lesson, which every half would show again.
        elif reply is Unanswered.TOO_LONG and len(batch) > 1:
            for half in halves(batch):
                self._consolidate(half, groups)
        else:
            self._client.skip(step, reply)
            join(batch, Consolidation(groups=[]), shown, groups)

    def _worth_showing(self, batch: Sequence[Lesson], groups: Sequence[Group]) -> list[int]:
        """The indexes of the groups that these lessons may restate: each one's likeliest, then the next."""
        if len(groups) <= _KNOWN_SHOWN:
            return list(range(len(groups)))
        near = nearest([each.text for each in batch], [each.rule for each in groups], self._embedder)
        in_turn = (index for row in zip_longest(*near) for index in row if index is not None)
        return list(dict.fromkeys(in_turn))[:_KNOWN_SHOWN]

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        # One lesson a request, so that its cached reply holds while other lessons come and go.
        prompts = [
            render(
                "prompts/compare.j2",
                rule=each.lesson.text,
                steps=each.lesson.lines[1:],
                is_repeated=each.lesson.sightings >= REPEATED,
                passages=[p.but(text=cut_middle(p.in_full, _PASSAGE_TEXT)) for p in each.passages[:SHOWN]],
                headings=each.headings,
            )
            for each in comparisons
        ]
        replies = self._client.ask(Step("compare"), prompts, Judgement)
        return [_verdict(each, reply) for each, reply in zip(comparisons, replies, strict=True)]


def _has_strong_cues(item: Evidence) -> bool:
    """A small model overlooks some lessons, and reading these few again costs little."""
    return item.origin.speaker == "human" and score(item.text, item.origin.setting) >= _WORTH_READING


def _verdict(comparison: Comparison, reply: Judgement | None) -> Verdict:
    """A claim that a passage says something counts only with that passage."""
    if reply is None:
        return Verdict(relation="new")
    heading = numbered(comparison.headings, reply.heading)
    passage = numbered(comparison.passages[:SHOWN], reply.passage)
    if reply.relation == "new" or passage is None:
        return Verdict(relation="new", heading=heading)
    line = one_line(reply.line or "").removeprefix("- ")
    is_usable = is_faithful_revision(line, passage.text, comparison.lesson.text)
    return Verdict(relation=reply.relation, passage=passage, heading=heading, line=line if is_usable else "")
