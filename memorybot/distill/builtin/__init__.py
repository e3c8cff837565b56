"""The builtin engine, which needs no model: it proposes plain rules as typed, and lists likely messages."""

from collections.abc import Sequence

from memorybot.distill.builtin.compare import compare
from memorybot.distill.builtin.score import CANDIDATE, cue_score
from memorybot.distill.builtin.typed import rules_in
from memorybot.distill.engine import Comparison, Group
from memorybot.records import Evidence, Lesson, Quote, Verdict
from memorybot.text import cut_middle, one_line
from memorybot.wording import rule_words

_CANDIDATE_LENGTH = 300
# Above any candidate's, and below a model's, since the surer wording of a lesson is the one that is kept.
_TYPED_CONFIDENCE = 0.96


class BuiltinEngine:
    name = variant = "builtin"

    def __init__(self) -> None:
        self.unanswered: set[str] = set()
        self.unread: set[str] = set()

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        return [item for item in evidence if self._lessons_in(item)]

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        return [lesson for item in evidence for lesson in self._lessons_in(item)]

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[Group]:
        """Group lessons that have the same words. A candidate is no evidence for a rule, so it joins none."""
        groups = {(lesson.is_candidate, rule_words(lesson.text)): Group((), lesson) for lesson in known}
        for lesson in sorted(found, key=lambda lesson: -lesson.confidence):
            words = rule_words(lesson.text)
            key = lesson.is_candidate, words
            # A rule takes the place and the id of a stored candidate.
            group = groups.get(key) or groups.pop((True, words), Group((), None))
            is_passed = lesson.is_candidate and group.known is not None and group.known.is_passed
            groups[key] = group.joined_by(lesson.but(is_passed=is_passed))
        return [group for group in groups.values() if group.members]

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        return [compare(comparison.lesson, comparison.passages) for comparison in comparisons]

    def _lessons_in(self, item: Evidence) -> list[Lesson]:
        """Return the message's plain rules, or else the message as a candidate if it ranks high."""
        if item.origin.speaker != "human":
            return []
        rules = rules_in(item)
        confidence = _TYPED_CONFIDENCE if rules else cue_score(item.text)
        if confidence < CANDIDATE:
            return []
        quotes = (Quote(text=item.text, origin=item.origin, explicit=bool(rules)),)
        return [
            Lesson(text=text, confidence=confidence, engine=self.name, quotes=quotes, is_as_typed=bool(rules))
            for text in rules or [cut_middle(one_line(item.text), _CANDIDATE_LENGTH)]
        ]
