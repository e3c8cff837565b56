"""The builtin engine: no key and no cost. It knows English, and keeps to the person's own words."""

from collections.abc import Sequence

from memorybot.distill.builtin.compare import compare
from memorybot.distill.builtin.gist import restates
from memorybot.distill.builtin.spoken import spoken_statements
from memorybot.distill.builtin.statements import Statement, statements
from memorybot.distill.builtin.written import written_statements
from memorybot.distill.engine import Comparison, Group
from memorybot.records import Evidence, Lesson, Quote, Verdict
from memorybot.wording import terms


class BuiltinEngine:
    name = "builtin"

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        return [item for item in evidence if _statements(item)]

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        return [
            Lesson(
                text=statement.rule,
                confidence=statement.confidence if item.origin.speaker == "human" else 0,
                engine=self.name,
                quotes=(Quote(text=statement.quote, origin=item.origin, explicit=statement.explicit),),
            )
            for item in evidence
            for statement in _statements(item)
            # A commit message or a description is all imperatives, so only its standing rules are of interest.
            if statement.explicit or item.origin.speaker == "human"
        ]

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[Group]:
        groups = [Group((), lesson) for lesson in known]
        for lesson in sorted(found, key=lambda each: (-each.confidence, -len(terms(each.text)))):
            for index, group in enumerate(groups):
                if restates(lesson.text, group.rule):
                    groups[index] = group.joined_by(lesson)
                    break
            else:
                groups.append(Group((lesson,), None))
        return [group for group in groups if group.members]

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        return [compare(each.lesson, each.passages) for each in comparisons]


def _statements(item: Evidence) -> list[Statement]:
    if item.origin.pull is None and item.origin.kind == "turn":
        return spoken_statements(item.text, item.origin.setting)
    if item.origin.pull is None and item.origin.kind == "commit":
        return statements(item.text)
    return list(written_statements(item))
