"""A line may name only paths and commands that the repository has, or that its own sessions are bringing."""

from collections.abc import Sequence
from dataclasses import replace

from memorybot.knowledge.inventory import Inventory
from memorybot.knowledge.references import Reference, references
from memorybot.propose.kinds import Change
from memorybot.records import Digest, Dropped


def with_references_checked(
    change: Change, inventory: Inventory, sessions: Sequence[Digest]
) -> Change | Dropped:
    """`sessions` are those that the lesson came from."""
    lesson = change.lesson
    lines = (change.text if change.edit else lesson.text, *lesson.lines[1:])
    lacking = [each for line in lines for each in references(line) if inventory.lacks(each)]
    for reference in lacking:
        if inventory.once_had(reference):
            return Dropped(lesson=lesson, why="missing", detail=f"`{reference.text}` has been removed")
        if not any(_was_there(reference, session) for session in sessions):
            return Dropped(
                lesson=lesson, why="missing", detail=f"`{reference.text}` is not in the repository"
            )
    if not lacking:
        return change
    remark = (
        f"Merge this after the work that adds `{lacking[0].text}`, which the base branch does not have yet."
    )
    waits = Dropped(
        lesson=lesson, why="missing", detail=f"it waits for the work that adds `{lacking[0].text}`"
    )
    return replace(change, reason=f"{change.reason} {remark}", doubt=waits if change.edit else None)


def _was_there(reference: Reference, session: Digest) -> bool:
    words = (word.removeprefix("./") for command in session.ran for word in command.split())
    name = f"/{reference.name}/"
    return reference.name in words or (
        reference.kind != "task" and any(name in f"/{f}/" for f in session.files)
    )
