"""Turns changes into proposals, any subset of which applies cleanly."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from memorybot.config import Settings
from memorybot.knowledge.edit import NoPlaceError
from memorybot.knowledge.paths import is_command
from memorybot.knowledge.safety import problem_in_skill
from memorybot.knowledge.skills import problem_with_skill, skill_text
from memorybot.propose.budget import with_load
from memorybot.propose.kinds import Change
from memorybot.propose.placement import choose_heading, in_style
from memorybot.propose.places import Place, Places
from memorybot.records import Decision, Dropped, Edit, Lesson, Proposal
from memorybot.redact import needs_redaction
from memorybot.text import one_line, printable


def propose(
    changes: Iterable[Change], places: Places, settings: Settings, now: datetime
) -> tuple[list[Proposal], list[Dropped]]:
    placed: list[Proposal] = []
    dropped = []
    opened = (Decision(outcome="open", at=now),)
    for change in changes:
        edit = _edit(change, places, [each.edit for each in placed])
        if isinstance(edit, Dropped):
            dropped.append(edit)
        else:
            placed.append(
                Proposal(
                    lesson=change.lesson,
                    kind=change.kind,
                    edit=edit,
                    reason=change.reason,
                    decisions=opened,
                    has_private_words=change.has_private_words,
                )
            )
    return [with_load(each, places, settings) for each in placed], dropped


def _edit(change: Change, places: Places, earlier: Sequence[Edit]) -> Edit | Dropped:
    lesson = change.lesson
    if change.kind == "skill":
        return _new_skill(lesson, places, earlier)
    if "\n" in change.text or printable(change.text) != change.text:  # It may have come from a ref.
        return Dropped(lesson=lesson, why="unsafe", detail="it is not one line of text")
    edit = change.edit or _placed_by_code(change, places)
    if _is_skill_or_command(edit.file, places) and (problem := problem_in_skill(change.text)):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    try:
        if rival := next((each for each in earlier if _clash(each, edit)), None):
            raise NoPlaceError(f"another proposal changes the same part of {rival.file}")
        places.edited(edit)
    except NoPlaceError as error:
        return Dropped(lesson=lesson, why="no_place", detail=str(error))
    return edit


def _placed_by_code(change: Change, places: Places) -> Edit:
    old = change.replaces
    place = Place(old.file) if old else places.place_for(change.lesson)
    document = places.document(place)
    heading = old.heading if old else choose_heading(change.text, document, place.file in places.files.skills)
    new = in_style(change.text, document, heading)
    return Edit(
        file=place.file, heading=heading, old=old.text if old else "", new=new, template=place.template
    )


def _is_skill_or_command(file: str, places: Places) -> bool:
    return file in places.files.skills or is_command(file)


def _clash(first: Edit, second: Edit) -> bool:
    """Two rewrites of one rule, or two new files of one name for different folders."""
    same_rule = bool(first.old) and (first.heading, first.old) == (second.heading, second.old)
    return first.file == second.file and (same_rule or first.template != second.template)


def _new_skill(lesson: Lesson, places: Places, earlier: Sequence[Edit]) -> Edit | Dropped:
    procedure, summary = lesson.procedure, one_line(lesson.text)
    if procedure is None:
        return Dropped(lesson=lesson, why="no_place", detail="its steps are not known in this clone")
    if problem := problem_with_skill(procedure, summary):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    if existing := places.skills.named(procedure.name, lesson.agent):
        return Dropped(lesson=lesson, why="covered", detail=f"{existing.file} is a skill of that name")
    file = places.skills.new_file(procedure.name, lesson.file, lesson.agent)
    text = skill_text(procedure, summary)
    if file is None:
        detail = "its folder is ignored by git, leads outside the repository, or holds an uncommitted skill"
        return Dropped(lesson=lesson, why="no_place", detail=detail)
    if reason := places.files.why_generated(file):
        return Dropped(lesson=lesson, why="no_place", detail=reason)
    if any(each.file == file for each in earlier):
        return Dropped(lesson=lesson, why="no_place", detail=f"another proposal makes {file}")
    if needs_redaction(text) or "~/" in text:
        return Dropped(lesson=lesson, why="unsafe", detail="it holds a secret, an address or a home path")
    return Edit(file=file, heading="", new=summary, template=text)
