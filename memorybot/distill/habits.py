"""Finds lessons in what agents did in several sessions, without a model."""

from collections.abc import Sequence
from datetime import datetime

from memorybot.distill.failed_commands import command_lessons
from memorybot.distill.pointers import pointer_lessons
from memorybot.distill.procedures import skill_lessons
from memorybot.instructions.files import Files
from memorybot.records import Digest, Lesson


def find_habits(
    digests: Sequence[Digest], files: Files, until: datetime | None, with_model: bool
) -> list[Lesson]:
    """Return failing commands, and also skills and pointers if a model will choose among them and word them."""
    # A script may repeat a headless run for ever, so neither it nor its subagents are a sighting.
    attended = {digest.family for digest in digests if digest.kind == "interactive"}
    seen = [digest for digest in digests if digest.family in attended and digest.kind != "headless"]
    if until:
        seen = [_as_of(digest, until) for digest in seen]
    unworded = [*skill_lessons(seen, files), *pointer_lessons(seen, files)] if with_model else []
    return [*command_lessons(seen, files), *unworded]


def _as_of(digest: Digest, until: datetime) -> Digest:
    turns = tuple(
        turn.but(steps=tuple(step for step in turn.steps if step.at <= until))
        for turn in digest.turns
        if turn.at <= until
    )
    earlier = digest.but(
        turns=turns,
        failures=tuple(failure for failure in digest.failures if failure.at <= until),
        searches=tuple(search for search in digest.searches if search.at <= until),
    )
    # These have no times of their own.
    return earlier if turns else earlier.but(ran=(), files=())
