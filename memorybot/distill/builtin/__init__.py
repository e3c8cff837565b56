"""The builtin engine: no key and no cost. It knows English, and keeps to the person's own words."""

import re
from collections.abc import Sequence

from memorybot.distill.builtin.statements import Statement, statements
from memorybot.distill.builtin.written import written_statements
from memorybot.distill.engine import Comparison, Group
from memorybot.knowledge.markdown import HEADING_SEPARATOR
from memorybot.records import Evidence, Lesson, Passage, Quote, Verdict
from memorybot.wording import agree, opposite_rules, same_rule, says_all_of, sentences, terms, wording

_CIRCUMSTANCE = re.compile(r"^(?:While|Since|As|Because) we(?:'re| are) [^,]{1,60}, ")
# A long sentence can hold a short rule's words by chance.
_MIN_SHARE_OF_SENTENCE = 0.25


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
                if _restates(lesson.text, group.rule):
                    groups[index] = group.joined_by(lesson)
                    break
            else:
                groups.append(Group((lesson,), None))
        return [group for group in groups if group.members]

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        return [_compare(each.lesson.text, each.passages) for each in comparisons]


def _statements(item: Evidence) -> list[Statement]:
    is_from_session = item.origin.kind in ("turn", "commit") and item.origin.pull is None
    return statements(item.text) if is_from_session else list(written_statements(item))


def _restates(first: str, second: str) -> bool:
    return same_rule(first, second) or same_rule(_CIRCUMSTANCE.sub("", first), _CIRCUMSTANCE.sub("", second))


def _compare(rule: str, passages: Sequence[Passage]) -> Verdict:
    for passage in passages:
        if _covers(passage, rule):
            return Verdict(relation="covered", passage=passage)
    for passage in passages:
        if any(opposite_rules(rule, sentence) for sentence in sentences(passage.text)):
            return Verdict(relation="contradicts", passage=passage)
    return Verdict(relation="new")


def _covers(passage: Passage, rule: str) -> bool:
    ours = wording(rule)
    title = passage.heading.rpartition(HEADING_SEPARATOR)[2]
    for sentence in [*sentences(passage.text), passage.text]:
        theirs = wording(sentence)
        if not agree(ours, theirs) or len(ours.terms) < _MIN_SHARE_OF_SENTENCE * len(theirs.terms):
            continue
        # A heading supplies the occasion: "Include a changeset", under "Pull requests".
        if ours.terms & theirs.terms and says_all_of(wording(f"{title}. {sentence}"), ours):
            return bool(ours.forbidden) <= bool(theirs.forbidden)
    return False
