"""Finds a procedure that agents keep working out, for a skill. A model names and describes it later."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import combinations, product

from memorybot.distill.command_template import template
from memorybot.distill.habit_counts import Sighting, grouped, habit_lesson, recurring
from memorybot.engine.verify import is_safe
from memorybot.instructions.files import Files
from memorybot.records import REPEATED, Digest, Lesson, Procedure, Step, Turn
from memorybot.shell import Command, parse_command, word_set
from memorybot.text import decoded

_FEWEST_STEPS = 3
# With an edit that calls for them, as a schema does for a migration.
_FEWEST_COMMANDS = _FEWEST_STEPS - 1
# A turn with more is a long piece of work, and any three of its commands may recur by chance.
_MOST_STEPS = 10
_NAME_WORDS = 4

_CHECKS = re.compile(
    r"test|spec\b|lint|fmt|format|check|verify|\b(?:vet|clippy|tsc|mypy|pyright|ruff|black|biome|prettier|jest"
    r"|rubocop|tox|pre-commit|ci|e2e|fix|cov\w*)\b"
)
_BUILDS = re.compile(r"\b(?:build|compile|install|sync|tidy|clean)\b|^(?:make|yarn)$")
_ROUTINE_GIT = word_set(
    "add checkout cherry-pick commit fetch merge mv pull push rebase reset restore rm stash switch"
)
_PLUMBING = word_set(". cp curl echo ln mv printf source")
_INTERPRETERS = word_set("bash node perl python python3 ruby sh")
_NAMES_TASK = ("--", "-m", "compose", "exec", "run")
_TASK_FILES = ("Makefile", "justfile", "package.json", "mise.toml", "Taskfile.yml")

# A command's program and subcommands.
_Head = tuple[str, ...]
# By the text of a step.
_Heads = dict[str, _Head]


def skill_lessons(digests: Sequence[Digest], files: Files) -> list[Lesson]:
    """Return a lesson for each procedure that no script runs already. A turn counts towards only one."""
    turns = [
        Sighting(digest, turn)
        for digest in digests
        for turn in digest.turns
        if len(turn.steps) >= _FEWEST_COMMANDS
    ]
    heads = _heads(turns)
    groups = grouped(turns, lambda turn: _signatures(turn, heads))
    taken: set[str] = set()
    skills: dict[str, Lesson] = {}
    for _, group in sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        seen = recurring(turn for turn in group if turn.what.key not in taken)
        if seen and (shared := _shared_procedure(seen, heads)):
            taken.update(turn.what.key for turn in group)
            skill, commands = shared
            if all(map(is_safe, skill.lines)) and not _is_scripted(commands, files):
                skills.setdefault(skill.id, skill)
    return list(skills.values())


def _heads(turns: Sequence[Sighting[Turn]]) -> _Heads:
    """Return each step's head. A last word that few sessions share is an argument, as in `tools/new.sh billing`."""
    steps = (Sighting(turn.digest, step) for turn in turns for step in turn.what.steps)
    heads: _Heads = {}
    for head, group in grouped(steps, lambda step: [parse_command(step.text).head]).items():
        is_rare = len({step.family for step in group}) < REPEATED
        takes_name = len(head) > 1 and ("/" in head[-2] or (len(head) > 2 and head[-2] not in _NAMES_TASK))
        is_argument = is_rare and takes_name and head[0] != "gh" and "." not in head[-1]
        heads |= {step.what.text: head[:-1] if is_argument else head for step in group}
    return heads


def _signatures(turn: Turn, heads: _Heads) -> Iterator[tuple[_Head, ...]]:
    """Yield each three commands in their order, or an edit and the two after it."""
    distinctive = _distinctive(turn.steps, heads)
    follows_a_skill = turn.setting.skill and not turn.setting.turns_ago
    if follows_a_skill or not _FEWEST_COMMANDS <= len(distinctive) <= _MOST_STEPS:
        return
    for three in combinations(distinctive, _FEWEST_STEPS):
        if sum(_is_build(distinctive[head]) for head in three) <= 1:
            yield three
    # Any piece of work has edits, so they count only where the two commands are nearly all that was run.
    if len(distinctive) > _FEWEST_STEPS:
        return
    for index, step in enumerate(turn.steps):
        if step.after:
            later = _distinctive(turn.steps[index:], heads)
            pairs = combinations((head for head in later if not _is_build(later[head])), _FEWEST_COMMANDS)
            yield from (((file,), *pair) for file, pair in product(step.after, pairs))


def _distinctive(steps: Sequence[Step], heads: _Heads) -> dict[_Head, Command]:
    commands = ((heads[step.text], parse_command(step.text)) for step in steps)
    return {head: command for head, command in commands if head and not _is_routine(command)}


def _is_routine(command: Command) -> bool:
    """Return whether any piece of work may run it, as it does a test or a commit."""
    head = command.head
    if command.program == "git":
        has_tags = any("tags" in switch for switch in command.switches)
        return len(head) == 1 or (head[1] in _ROUTINE_GIT and not has_tags)
    if command.program == "gh":
        return head[1:2] in (("pr",), ("api",), ("run",), ("issue",), ("auth",))
    if command.program in _PLUMBING or "".join(head[-1:]) in _INTERPRETERS:
        return True
    if head[1:2] == ("git",):  # Behind a wrapper.
        return _is_routine(Command(command.text, command.call[1:]))
    return command.only_inspects or bool(_CHECKS.search(" ".join(head)))


def _is_build(command: Command) -> bool:
    return bool(_BUILDS.search(" ".join(command.head)))


def _shared_procedure(turns: list[Sighting[Turn]], heads: _Heads) -> tuple[Lesson, list[str]] | None:
    """Return a lesson of the steps that the turns share, if they are enough, and the commands that set it apart."""
    columns = _in_common([turn.what.steps for turn in turns], heads)
    core = _distinctive([column[0] for column in columns], heads)
    is_small_part = any(len(_distinctive(turn.what.steps, heads)) > 2 * len(core) for turn in turns)
    edits = [
        [file for file in column[0].after if all(file in step.after for step in column)] for column in columns
    ]
    if len(core) < (_FEWEST_COMMANDS if any(edits) else _FEWEST_STEPS) or is_small_part:
        return None
    steps = []
    for column, edited in zip(columns, edits, strict=True):
        command = " ".join(template([parse_command(step.text) for step in column]))
        if any("`" in text for text in (*edited, command)):
            return None
        steps += [*(f"Update `{file}`." for file in edited), f"Run `{command}`."]
    first = next(column for column in columns if heads[column[0].text] in core)
    calls = [Sighting(turn.digest, step) for turn, step in zip(turns, first, strict=True)]
    commands = [" ".join(head) for head in core]
    return _skill(commands, steps, calls), commands


def _in_common(runs: Sequence[Sequence[Step]], heads: _Heads) -> list[list[Step]]:
    """Return, for each command that all the runs have in this order, its step in each."""
    columns = [[step] for step in runs[0] if heads[step.text]]
    for run in runs[1:]:
        ours, theirs = [heads[column[0].text] for column in columns], [heads[step.text] for step in run]
        columns = [
            [*columns[match.a + offset], run[match.b + offset]]
            for match in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
            for offset in range(match.size)
        ]
    return columns


def _skill(commands: list[str], steps: list[str], calls: list[Sighting[Step]]) -> Lesson:
    """Return the lesson, provisionally named after its last command."""
    words = re.findall(r"[a-z0-9]{1,15}", commands[-1].lower())[:_NAME_WORDS]
    text = f"Run {', then '.join(f'`{command}`' for command in commands)}."
    procedure = Procedure(name="-".join(words) or "procedure", description=text, steps=tuple(steps))
    reason = f"Agents ran these commands in this order in {len(calls)} sessions."
    return habit_lesson("skill", sorted(commands), text, reason, calls).but(procedure=procedure)


def _is_scripted(commands: list[str], files: Files) -> bool:
    """Return whether a script among the commands, or one task in a task file, runs them all already."""
    scripts = (word for command in commands for word in parse_command(command).head if "/" in word)
    sources = [decoded(files.content(script.removeprefix("./")), "replace") for script in scripts]
    for name in _TASK_FILES:
        sources += decoded(files.content(name), "replace").split("\n" if ".json" in name else "\n\n")
    return any(all(command in source for command in commands) for source in sources)
