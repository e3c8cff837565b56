"""A command that fails in the same way in several sessions, and what works instead."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from memorybot.distill.sightings import PLACEHOLDER, Sightings, grouped, lesson, sightings, template
from memorybot.engine.verify import is_safe
from memorybot.instructions.files import Files
from memorybot.records import REPEATED, Digest, Failure, Lesson
from memorybot.shell import IN_VENV, Command, command_of

# These run a tool as the repository has it set up, whatever the machine has installed.
_PROJECT_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|hatch|pipenv|pixi|mise|rye|devbox) run|(?:bundle|composer|docker compose) (?:exec|run)"
    r"|mise (?:x|exec) --|nix develop|go tool|make|just|task|tox|nox|npm|npx|pnpm|yarn|bun|bunx) "
)
_INSTALLS = re.compile(r"\b(?:install|add|i|get)\b (?:-\S+ ){0,40}[^\s-]| -g\b|--global")
_OWN_WORDS = ("CLAUDE.md", "AGENTS.md", "GEMINI.md", "README.md", "CONTRIBUTING.md")
_TAKE_PLUGINS = ("cargo", "docker", "gh", "git", "kubectl")
_MACHINE_SERVICES = re.compile(
    r"(?:brew|colima|launchctl|orb|service|systemctl|(?:docker|podman) (?:start|desktop|machine)) "
)
_TASK_NOUNS = {"make": "target", "just": "recipe", "task": "task"} | dict.fromkeys(
    ("bun", "npm", "pnpm", "yarn"), "script"
)
_REFUSALS = ("option", "field", "extra")
_ONCE = re.compile(r"\b(?:install|ci|sync|setup|bootstrap|submodule)\b")


class _Success(NamedTuple):
    """`folder` is where the step before it went."""

    family: str
    switches: frozenset[str]
    folder: str


class _Worked:
    """The commands that succeeded."""

    def __init__(self, digests: Sequence[Digest]) -> None:
        self._digests = digests

    @cached_property
    def by_head(self) -> dict[tuple[str, ...], set[_Success]]:
        found: dict[tuple[str, ...], set[_Success]] = {}
        for digest in self._digests:
            for turn in digest.turns:
                folder = ""
                for command in (command_of(step.text) for step in turn.steps):
                    found.setdefault(command.head, set()).add(
                        _Success(digest.family, command.switches, folder)
                    )
                    folder = command.folder
        return found

    def folders(self, command: Command) -> set[str]:
        """The subfolders in which it has worked."""
        return {each.folder for each in self.by_head.get(command.head, ())} - {""}


def command_lessons(digests: Sequence[Digest], files: Files) -> Iterator[Lesson]:
    failures = (Sightings(digest, each) for digest in digests for each in digest.failures)
    worked = _Worked(digests)
    for signature, group in sorted(grouped(failures, _signature).items()):
        if not (seen := sightings(group)):
            continue
        fixed = max(grouped(seen, _remedy).values(), key=len, default=[])
        # A tool that refuses a word says what is wrong. Otherwise only the same fix each time shows it.
        is_refusal = seen[0].what.error in _REFUSALS
        if len(fixed) < max(REPEATED - is_refusal, len(seen) / 2):
            continue
        failure = fixed[0].what
        failed = [command_of(each.what.text) for each in fixed]
        fixes = [command_of(each.what.fix) for each in fixed]
        people = {each.digest.person for each in fixed} - {""}
        is_renamed = len(people) > 1 and fixes[0].call[:2] == tuple(failed[0].program.split("-"))
        if not (is_refusal or is_renamed or _is_for_everyone(failure, failed[0], fixes[0], files)):
            continue
        if fixes[0].folder and worked.folders(failed[0]) - {fixes[0].folder}:
            continue
        if not failure.fix_comes_first and _works_elsewhere(failure, failed, worked) >= len(seen):
            continue
        text = _line(failure, failed, fixes)
        if text and is_safe(text):
            reason = f"Agents ran into this in {len(seen)} sessions, and found what works in {len(fixed)}."
            yield lesson("command", signature, text, reason, seen)


def _signature(failure: Failure) -> Iterator[tuple[str, ...]]:
    command = command_of(failure.text)
    if not command.program or "`" in failure.text + failure.fix:
        return
    if failure.fix_comes_first:  # Whichever of its tasks came first would have failed.
        yield command.program, failure.error, failure.mark, *command_of(failure.fix).head
    elif failure.error == "extra":
        yield *command.head, failure.error
    elif failure.error == "other":
        yield *command.head, failure.error, failure.mark
    elif failure.mark in command.text:
        named = (
            command.head[: command.head.index(failure.mark)] if failure.mark in command.head else command.head
        )
        yield *named, failure.error, failure.mark


def _remedy(failure: Failure) -> Iterator[tuple[object, ...]]:
    """Equal for fixes that make the same change."""
    failed, fix = command_of(failure.text), command_of(failure.fix)
    if not fix.program:
        return
    if fix.folder:
        yield (fix.folder,)
    elif failure.error == "other" and fix.head == failed.head:
        yield fix.head, fix.switches - failed.switches
    else:
        yield (fix.head,)


def _is_for_everyone(failure: Failure, failed: Command, fix: Command, files: Files) -> bool:
    """False for what one machine lacks, and for a wrapper that one person has their agent use."""
    if fix.folder:
        return bool(files.inside(fix.folder))
    if _INSTALLS.search(fix.text) or _MACHINE_SERVICES.match(fix.text):
        return False
    if IN_VENV.match(fix.program):
        return True
    if failure.fix_comes_first or (failure.error == "other" and fix.head[1:] == ("-m", failed.program)):
        return True
    if fix.program == failed.program:
        return failure.error == "other" or (
            failure.error == "subcommand" and fix.program not in _TAKE_PLUGINS
        )
    if fix.program in failed.call and failed.program not in fix.call:
        mention = re.compile(rf"\b{re.escape(failed.program)}\b".encode())
        return any(mention.search(files.read(name) or b"") for name in _OWN_WORDS)
    return bool(_PROJECT_RUNNER.match(" ".join(fix.call) + " ")) or _is_script(fix, files)


def _is_script(command: Command, files: Files) -> bool:
    return any("/" in word and files.read(word.removeprefix("./")) is not None for word in command.head)


def _works_elsewhere(failure: Failure, failed: list[Command], worked: _Worked) -> int:
    """In how many sessions it worked as it was: then a version, a folder or the day's code was at fault."""
    if failure.error in ("extra", "field"):
        return 0
    head = failed[0].head
    switches = {failure.mark} if failure.error == "option" else _switches(failed)

    def is_same(used: frozenset[str]) -> bool:
        return switches <= used if failure.error == "option" else switches == used

    return len({each.family for each in worked.by_head.get(head, ()) if is_same(each.switches)})


def _switches(commands: list[Command]) -> frozenset[str]:
    return frozenset.intersection(*(each.switches for each in commands))


def _line(failure: Failure, failed: list[Command], fixes: list[Command]) -> str:
    """Made of the commands' words alone. Empty if they do not show what made the difference."""
    head, mark = " ".join(failed[0].head), failure.mark
    is_same_command = fixes[0].head == failed[0].head
    added = _switches(fixes) - frozenset().union(*(each.switches for each in failed))
    dropped = _switches(failed) - frozenset().union(*(each.switches for each in fixes))
    is_stand_in = failure.error == "option" or failure.fix_comes_first
    fix = _essence(fixes, _switches(fixes) if is_stand_in and not is_same_command else added)
    if fixes[0].folder:
        return f"Run `{head}` in `{fixes[0].folder}/`, not at the repository's root."
    if failure.fix_comes_first:
        when = "In a fresh checkout, run" if _ONCE.search(fix) else "Run"
        return f"{when} `{fix}` first; `{head}` fails without it."
    if failure.error == "extra":
        takes_one = all(len(_operands(each)) == 1 for each in fixes)
        return f"`{head}` takes only one name at a time; run it once for each." if takes_one else ""
    if failure.error == "field":
        remedy = "leave it out" if is_same_command else f"use `{' '.join(fixes[0].head)}`"
        return f"`{head}` has no `{mark}` field; {remedy}."
    if failure.error == "option":
        return f"`{head}` has no `{mark}`; {'leave it out' if fix == head else f'use `{fix}`'}."
    if failure.error == "subcommand" and mark in failed[0].head:
        parent = " ".join(failed[0].head[: failed[0].head.index(mark)])
        if noun := _TASK_NOUNS.get(parent.removesuffix(" run")):
            return f"There is no `{mark}` {noun}; use `{fix}`."
        return f"`{parent}` has no `{mark}`; use `{fix}`."
    if not is_same_command:
        return f"Use `{fix}`, not `{head}`, which fails here."
    if added:
        return f"Use `{fix}`; plain `{head}` fails here."
    return f"`{head}` fails here with `{' '.join(sorted(dropped))}`; leave it out." if dropped else ""


def _operands(command: Command) -> list[str]:
    return [word for word in command.arguments if not word.startswith("-")]


def _essence(fixes: list[Command], switches: frozenset[str]) -> str:
    """What the fixes share, less the arguments and options that belong to the task of the day."""
    words = template(fixes)
    everyday = fixes[0].switches - switches
    kept = []
    for previous, word in zip(["", *words], words, strict=False):
        name = word.partition("=")[0]
        is_value = previous in fixes[0].switches and not word.startswith("-")
        is_incidental = is_value or name in everyday or word.isdecimal() or PLACEHOLDER.search(word)
        if name in switches or (is_value and previous in switches) or not is_incidental:
            kept.append(word)
    return " ".join(kept)
