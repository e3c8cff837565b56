"""Takes a model's word on which lessons are one and which conflict, unless their wording shows it wrong."""

from collections.abc import Sequence
from dataclasses import replace

from memorybot.distill.engine import Group
from memorybot.distill.model.replies import Consolidation, Same, numbered
from memorybot.records import Lesson
from memorybot.wording import opposite_rules, same_rule, terms


def join(batch: Sequence[Lesson], reply: Consolidation, shown: Sequence[int], groups: list[Group]) -> None:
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


def _place(lesson: Lesson, suggested: int | None, groups: list[Group]) -> int:
    index = next((n for n, group in enumerate(groups) if same_rule(lesson.text, group.rule)), None)
    if suggested is not None and index is None:
        rule, known = groups[suggested].rule, groups[suggested].known
        # A line from the ledger is in its file's language, which need not be the speaker's.
        is_related = terms(lesson.text) & terms(rule) or (known and known.recalled)
        if is_related and not opposite_rules(lesson.text, rule):
            index = suggested
    if index is None:
        groups.append(Group((lesson,), None))
        return len(groups) - 1
    groups[index] = groups[index].joined_by(lesson)
    return index
