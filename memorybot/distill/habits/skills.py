"""A skill for a procedure that agents keep working out. A model gives it its name and description later."""

import re
from collections.abc import Iterator, Sequence

from memorybot.distill.caution import is_safe
from memorybot.distill.habits.repeated import Repeated, repeated_runs
from memorybot.distill.habits.sightings import lesson
from memorybot.knowledge.files import Files
from memorybot.records import Digest, Lesson, Procedure
from memorybot.shell import command_of

_TASK_FILES = ("Makefile", "justfile", "package.json", "mise.toml", "Taskfile.yml")
_NAME_WORDS = 4


def skill_lessons(digests: Sequence[Digest], files: Files) -> Iterator[Lesson]:
    ids = set()
    for found in repeated_runs(digests):
        skill = _skill(found)
        if skill.id not in ids and all(map(is_safe, skill.lines)) and not _is_scripted(found, files):
            ids.add(skill.id)
            yield skill


def _skill(found: Repeated) -> Lesson:
    """Return the lesson, provisionally named after its last command."""
    words = re.findall(r"[a-z0-9]{1,15}", found.core[-1].lower())[:_NAME_WORDS]
    text = f"Run {', then '.join(f'`{command}`' for command in found.core)}."
    procedure = Procedure(name="-".join(words) or "procedure", description=text, steps=tuple(found.steps))
    reason = f"Agents ran these commands in this order in {len(found.calls)} sessions."
    return lesson("skill", sorted(found.core), text, reason, found.calls).but(procedure=procedure)


def _is_scripted(found: Repeated, files: Files) -> bool:
    """Return whether a script among the commands, or one task in a task file, runs them all already."""
    called = (word for command in found.core for word in command_of(command).head if "/" in word)
    scripts = [_text(path.removeprefix("./"), files) for path in called]
    tasks = [
        task for name in _TASK_FILES for task in _text(name, files).split("\n" if ".json" in name else "\n\n")
    ]
    return any(all(command in source for command in found.core) for source in (*scripts, *tasks))


def _text(path: str, files: Files) -> str:
    return files.content(path).decode(errors="replace")
