"""A skill for a procedure that agents keep working out. A model gives it its name and description later."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations, product

from memorybot.distill.sightings import Sightings, grouped, lesson, sightings, template
from memorybot.engine.verify import is_safe
from memorybot.instructions.files import Files
from memorybot.records import REPEATED, Action, Digest, Lesson, Procedure, Step, Turn
from memorybot.shell import Command, command_of, names

# The fewest that make a procedure.
STEPS = 3

_CHECKS = re.compile(
    r"test|spec\b|lint|fmt|format|check|verify|\b(?:vet|clippy|tsc|mypy|pyright|ruff|black|biome|prettier|jest"
    r"|rubocop|tox|pre-commit|ci|e2e|fix|cov\w*)\b"
)
_BUILDS = re.compile(r"\b(?:build|compile|install|sync|tidy|clean)\b|^(?:make|yarn)$")
_GIT_LOOP = names(
    "add checkout cherry-pick commit fetch merge mv pull push rebase reset restore rm stash switch"
)
_PLUMBING = names(". cp curl echo ln mv printf source")
_INTERPRETERS = names("bash node perl python python3 ruby sh")


def is_loop(command: Command) -> bool:
    head = command.head
    if command.program == "git":
        return len(head) == 1 or (
            head[1] in _GIT_LOOP and not any("tags" in each for each in command.switches)
        )
    if command.program == "gh":
        return head[1:2] in (("pr",), ("api",), ("run",), ("issue",), ("auth",))
    if command.program in _PLUMBING or "".join(head[-1:]) in _INTERPRETERS:
        return True
    if head[1:2] == ("git",):  # Behind a wrapper.
        return is_loop(Command(command.text, command.call[1:]))
    return command.only_looks or bool(_CHECKS.search(" ".join(head)))


def is_build(command: Command) -> bool:
    return bool(_BUILDS.search(" ".join(command.head)))


# With an edit that calls for them, as a schema does for a migration.
_FEWEST_COMMANDS = STEPS - 1
# A turn with more is a long piece of work, and any three of its commands may recur by chance.
_MOST_STEPS = 10
_NAMES_TASK = ("--", "-m", "compose", "exec", "run")

Head = tuple[str, ...]
# By the text of a step.
Heads = dict[str, Head]


@dataclass(frozen=True)
class Repeated:
    """`core` names the commands that set it apart, and `calls` has the first of them in each session."""

    core: list[str]
    steps: list[str]
    calls: list[Sightings[Action]]


def repeated_runs(digests: Sequence[Digest]) -> Iterator[Repeated]:
    turns = [
        Sightings(digest, turn)
        for digest in digests
        for turn in digest.turns
        if len(turn.steps) >= _FEWEST_COMMANDS
    ]
    heads = _heads(turns)
    groups = grouped(turns, lambda turn: _marks(turn, heads))
    taken: set[str] = set()
    for _, group in sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        seen = sightings(each for each in group if each.what.key not in taken)
        if seen and (found := _repeated(seen, heads)):
            taken.update(each.what.key for each in group)
            yield found


def _heads(turns: Sequence[Sightings[Turn]]) -> Heads:
    """A last word that few sessions share is an argument, as in `tools/new.sh billing`, and no subcommand."""
    steps = (Sightings(turn.digest, step) for turn in turns for step in turn.what.steps)
    heads: Heads = {}
    for head, group in grouped(steps, lambda step: [command_of(step.text).head]).items():
        is_rare = len({each.digest.family for each in group}) < REPEATED
        takes_name = len(head) > 1 and ("/" in head[-2] or (len(head) > 2 and head[-2] not in _NAMES_TASK))
        is_argument = is_rare and takes_name and head[0] != "gh" and "." not in head[-1]
        heads |= {each.what.text: head[:-1] if is_argument else head for each in group}
    return heads


def _distinctive(steps: Sequence[Step], heads: Heads) -> dict[Head, Command]:
    commands = ((heads[step.text], command_of(step.text)) for step in steps)
    return {head: command for head, command in commands if head and not is_loop(command)}


def _marks(turn: Turn, heads: Heads) -> Iterator[tuple[Head, ...]]:
    """Yield each three commands in their order, or an edit and the two after it."""
    distinctive = _distinctive(turn.steps, heads)
    is_scripted = turn.setting.skill and not turn.setting.turns_ago
    if is_scripted or not _FEWEST_COMMANDS <= len(distinctive) <= _MOST_STEPS:
        return
    for three in combinations(distinctive, STEPS):
        if sum(is_build(distinctive[head]) for head in three) <= 1:
            yield three
    for file, two in _after_edits(turn.steps, heads):
        yield (file,), *two


def _after_edits(steps: Sequence[Step], heads: Heads) -> Iterator[tuple[str, tuple[Head, ...]]]:
    """Only where the two are nearly all that was run, as any piece of work has edits."""
    if not any(step.after for step in steps) or len(_distinctive(steps, heads)) > STEPS:
        return
    for index, step in ((index, step) for index, step in enumerate(steps) if step.after):
        later = [head for head, each in _distinctive(steps[index:], heads).items() if not is_build(each)]
        yield from product(step.after, combinations(later, _FEWEST_COMMANDS))


def _repeated(seen: list[Sightings[Turn]], heads: Heads) -> Repeated | None:
    columns = _in_common([each.what.steps for each in seen], heads)
    core = _distinctive([column[0] for column in columns], heads)
    is_small_part = any(len(_distinctive(each.what.steps, heads)) > 2 * len(core) for each in seen)
    edits = [[file for file in each[0].after if all(file in step.after for step in each)] for each in columns]
    if len(core) < (_FEWEST_COMMANDS if any(edits) else STEPS) or is_small_part:
        return None
    first = next(column for column in columns if heads[column[0].text] in core)
    calls: list[Sightings[Action]] = [
        Sightings(each.digest, step) for each, step in zip(seen, first, strict=True)
    ]
    steps = []
    for column, changed in zip(columns, edits, strict=True):
        command = " ".join(template([command_of(each.text) for each in column]))
        if any("`" in each for each in (*changed, command)):
            return None
        steps += [*(f"Update `{file}`." for file in changed), f"Run `{command}`."]
    return Repeated([" ".join(head) for head in core], steps, calls)


def _in_common(runs: Sequence[Sequence[Step]], heads: Heads) -> list[list[Step]]:
    """For each command that all of them ran in this order, its step in each."""
    columns = [[step] for step in runs[0] if heads[step.text]]
    for run in runs[1:]:
        ours, theirs = [heads[each[0].text] for each in columns], [heads[each.text] for each in run]
        blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        columns = [[*columns[a + offset], run[b + offset]] for a, b, size in blocks for offset in range(size)]
    return columns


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
