"""The builtin engine: no key and no cost. It knows English, and keeps to the person's own words."""

from collections.abc import Sequence
from functools import reduce

from memorybot.distill.builtin.compare import compare
from memorybot.distill.builtin.gist import gist, in_common_words, repeats_the_ban, restates
from memorybot.distill.builtin.spoken import spoken_statements
from memorybot.distill.builtin.statements import Statement, statements
from memorybot.distill.builtin.written import written_statements
from memorybot.distill.engine import Comparison, Group
from memorybot.records import Evidence, Lesson, Quote, Verdict
from memorybot.wording import Neighbours, opposite_rules, terms, wording


class BuiltinEngine:
    name = variant = "builtin"

    def __init__(self) -> None:
        self.unanswered: set[str] = set()
        self.unread: set[str] = set()

    def triage(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        return [item for item in evidence if _statements(item)]

    def extract(self, evidence: Sequence[Evidence]) -> list[Lesson]:
        return [
            Lesson(
                text=statement.rule,
                confidence=statement.confidence if item.origin.speaker == "human" else 0,
                engine=self.name,
                is_as_typed=statement.explicit,
                quotes=(Quote(text=statement.quote, origin=item.origin, explicit=statement.explicit),),
            )
            for item in evidence
            for statement in _statements(item)
            # A commit message or a description is all imperatives, so only its standing rules are of interest.
            if statement.explicit or item.origin.speaker == "human"
        ]

    def consolidate(self, found: Sequence[Lesson], known: Sequence[Lesson]) -> list[Group]:
        groups = [Group((), lesson) for lesson in known]
        neighbours = Neighbours()
        for lesson in known if found else ():
            neighbours.add(lesson.text, in_common_words(lesson.text))
        for lesson in sorted(found, key=lambda each: (-each.confidence, -len(terms(each.text)))):
            wordings = lesson.text, in_common_words(lesson.text)
            for index in neighbours.of(*wordings):
                if _belongs(lesson, groups[index]):
                    groups[index] = groups[index].joined_by(lesson)
                    break
            else:
                groups.append(Group((lesson,), None))
                neighbours.add(*wordings)
        return [group for group in _with_bans_folded_in(groups) if group.members]

    def compare(self, comparisons: Sequence[Comparison]) -> list[Verdict]:
        return [compare(each.lesson, each.passages) for each in comparisons]


def _belongs(lesson: Lesson, group: Group) -> bool:
    """ "Never use npm" must not join "use pnpm, not npm" to "use yarn, not npm"."""
    return restates(lesson.text, group.rule) and not any(
        opposite_rules(lesson.text, text) for text in {each.text for each in group.members}
    )


def _with_bans_folded_in(groups: Sequence[Group]) -> list[Group]:
    """A bare ban joins the one rule that also says what to do instead. A stored one keeps its identity."""
    folded = dict(enumerate(groups))
    replacing = [n for n, group in folded.items() if any(gist(text).turned_down for text in _texts(group))]
    for index, ban in enumerate(groups):
        if ban.known or not terms(ban.rule).issubset(wording(ban.rule).forbidden):
            continue
        fuller = [
            number
            for number in replacing
            if number != index
            and number in folded
            and any(repeats_the_ban(ban.rule, text) for text in _texts(folded[number]))
        ]
        if len(fuller) == 1:
            folded[fuller[0]] = reduce(Group.joined_by, folded.pop(index).members, folded[fuller[0]])
    return list(folded.values())


def _texts(group: Group) -> set[str]:
    return {group.rule, *(each.text for each in group.members)}


def _statements(item: Evidence) -> list[Statement]:
    if item.origin.pull is None and item.origin.kind == "turn":
        return spoken_statements(item.text, item.origin.setting)
    if item.origin.pull is None and item.origin.kind == "commit":
        return statements(item.text)
    return list(written_statements(item))
