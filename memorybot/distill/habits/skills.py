"""A skill for a procedure that people keep spelling out, or that agents keep working out."""

from collections.abc import Iterator, Sequence

from memorybot.distill.caution import is_safe
from memorybot.distill.habits.repeated import Repeated, repeated_runs
from memorybot.distill.habits.sightings import lesson
from memorybot.distill.habits.spelled import Spelled, spelled_out
from memorybot.distill.personal import personal_matter
from memorybot.distill.standalone import impolite_because
from memorybot.knowledge.files import Files
from memorybot.records import Digest, Lesson, Procedure
from memorybot.shell import command_of

_TASK_FILES = ("Makefile", "justfile", "package.json", "mise.toml", "Taskfile.yml")
_SCRIPT_PLACES = ("scripts/{}", "scripts/{}.sh", "bin/{}", "tools/{}.sh", "{}.sh")
_NAMED_COMMANDS = 4


def skill_lessons(digests: Sequence[Digest], files: Files) -> Iterator[Lesson]:
    spelled = list(spelled_out(digests))
    told = {turn.what.key for each in spelled for turn in each.turns}
    runs = (
        each
        for each in repeated_runs(digests)
        if told.isdisjoint(turn.what.key for turn in each.turns) and not _is_scripted(each, files)
    )
    names = set()
    for found, procedure in (*map(_from_words, spelled), *map(_from_commands, runs)):
        if procedure.name not in names and _suits_the_team(found.but(procedure=procedure), procedure):
            names.add(procedure.name)
            yield found.but(procedure=procedure)


def _suits_the_team(skill: Lesson, procedure: Procedure) -> bool:
    lines = (*skill.lines, procedure.description)
    is_personal = personal_matter(skill.but(text=" ".join(lines), quotes=()))
    return all(is_safe(line) and not impolite_because(line) for line in lines) and not is_personal


def _procedure(words: list[str], does: str, steps: Sequence[str]) -> Procedure:
    description = f'{does} Use it when asked for "{" ".join(words)}".'
    return Procedure(name="-".join(words), description=description, steps=tuple(steps))


def _from_words(found: Spelled) -> tuple[Lesson, Procedure]:
    topic = " ".join(found.words)
    procedure = _procedure(
        found.words, f'Gives this repository\'s steps for "{topic}", in order.', found.steps
    )
    text = f'Follow the same {len(found.steps)} steps for "{topic}".'
    reason = f"People spelled out these steps in {len(found.turns)} sessions."
    return lesson("skill", procedure.name, text, reason, found.turns), procedure


def _from_commands(found: Repeated) -> tuple[Lesson, Procedure]:
    named = [f"`{each}`" for each in found.core[:_NAMED_COMMANDS]]
    listing = f"{', '.join(named[:-1])} and {named[-1]}"
    procedure = _procedure(found.words, f"Runs {listing} in this repository's order.", found.steps)
    text = f'For "{" ".join(found.words)}", run {listing} in that order.'
    reason = (
        f"Agents ran these commands in this order in {len(found.calls)} sessions, after similar requests."
    )
    return lesson("skill", sorted(found.core), text, reason, found.calls), procedure


def _is_scripted(found: Repeated, files: Files) -> bool:
    """Whether one script, or one task in a task file, runs them all already."""
    names = {*found.words, "-".join(found.words), "_".join(found.words)}
    called = (word.removeprefix("./") for each in found.core for word in command_of(each).head if "/" in word)
    paths = (*called, *(place.format(name) for place in _SCRIPT_PLACES for name in names))
    scripts = [_text(path, files) for path in paths]
    tasks = [
        task for name in _TASK_FILES for task in _text(name, files).split("\n" if ".json" in name else "\n\n")
    ]
    return any(all(command in each for command in found.core) for each in (*scripts, *tasks))


def _text(path: str, files: Files) -> str:
    return (files.read(path) or b"").decode(errors="replace")
