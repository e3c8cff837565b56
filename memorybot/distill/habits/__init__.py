"""Lessons from what agents did in several sessions, found by code."""

from collections.abc import Sequence
from datetime import datetime

from memorybot.distill.habits.commands import command_lessons
from memorybot.distill.habits.pointers import pointer_lessons
from memorybot.distill.habits.skills import skill_lessons
from memorybot.knowledge.files import Files
from memorybot.records import Digest, Lesson


def find_habits(
    digests: Sequence[Digest], files: Files, until: datetime | None, with_model: bool
) -> list[Lesson]:
    """Return failing commands, and also skills and pointers if a model will choose among them and word them."""
    # A script may repeat a headless run for ever, so neither it nor its subagents are a sighting.
    attended = {each.family for each in digests if each.kind == "interactive"}
    seen = [_as_of(each, until) for each in digests if each.family in attended and each.kind != "headless"]
    unworded = [*skill_lessons(seen, files), *pointer_lessons(seen, files)] if with_model else []
    return [*command_lessons(seen, files), *unworded]


def _as_of(digest: Digest, until: datetime | None) -> Digest:
    if until is None:
        return digest
    turns = tuple(
        turn.but(steps=tuple(step for step in turn.steps if step.at <= until))
        for turn in digest.turns
        if turn.at <= until
    )
    earlier = digest.but(
        turns=turns,
        failures=tuple(each for each in digest.failures if each.at <= until),
        searches=tuple(each for each in digest.searches if each.at <= until),
    )
    # These have no times of their own.
    return earlier if turns else earlier.but(ran=(), files=())
