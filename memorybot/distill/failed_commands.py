"""Finds a command that fails in the same way in several sessions, and what works instead."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from memorybot.distill.command_template import PLACEHOLDER, shared_switches, template
from memorybot.distill.habit_counts import Sighting, grouped, habit_lesson, recurring
from memorybot.engine.verify import is_safe
from memorybot.instructions.files import Files
from memorybot.records import REPEATED, Digest, Failure, Lesson
from memorybot.shell import IN_VENV, Command, parse_command

# These run a tool as the repository has it set up, whatever the machine has installed.
_PROJECT_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pdm|hatch|pipenv|pixi|mise|rye|devbox) run|(?:bundle|composer|docker compose) (?:exec|run)"
    r"|mise (?:x|exec) --|nix develop|go tool|make|just|task|tox|nox|npm|npx|pnpm|yarn|bun|bunx) "
)
_INSTALLS = re.compile(r"\b(?:install|add|i|get)\b (?:-\S+ ){0,40}[^\s-]| -g\b|--global")
_TEAM_DOCS = ("CLAUDE.md", "AGENTS.md", "GEMINI.md", "README.md", "CONTRIBUTING.md")
_TAKE_PLUGINS = ("cargo", "docker", "gh", "git", "kubectl")
_MACHINE_SERVICES = re.compile(
    r"(?:brew|colima|launchctl|orb|service|systemctl|(?:docker|podman) (?:start|desktop|machine)) "
)
_TASK_NOUNS = {"make": "target", "just": "recipe", "task": "task"} | dict.fromkeys(
    ("bun", "npm", "pnpm", "yarn"), "script"
)
_REFUSALS = ("option", "field", "extra")
_RUN_ONCE = re.compile(r"\b(?:install|ci|sync|setup|bootstrap|submodule)\b")


class _Success(NamedTuple):
    """A run of a command that worked. `folder` is where the step before it went."""

    family: str
    switches: frozenset[str]
    folder: str


def command_lessons(digests: Sequence[Digest], files: Files) -> Iterator[Lesson]:
    """Yield a lesson for each failure that recurs, is the repository's doing, and mostly gets the same fix."""
    failures = (Sighting(digest, failure) for digest in digests for failure in digest.failures)
    successes_by_head = cache(partial(_successes, digests))  # Most runs need none.
    for signature, group in sorted(grouped(failures, _signature).items()):
        if not (seen := recurring(group)):
            continue
        fixed = max(grouped(seen, _remedy).values(), key=len, default=[])
        # A tool that refuses a word says what is wrong. Otherwise only the same fix each time shows it.
        is_refusal = seen[0].what.error in _REFUSALS
        if len(fixed) < max(REPEATED - is_refusal, len(seen) / 2):
            continue
        failure = fixed[0].what
        failed = [parse_command(sighting.what.text) for sighting in fixed]
        fixes = [parse_command(sighting.what.fix) for sighting in fixed]
        people = {sighting.digest.person for sighting in fixed} - {""}
        is_renamed = len(people) > 1 and fixes[0].call[:2] == tuple(failed[0].program.split("-"))
        if not (is_refusal or is_renamed or _is_for_everyone(failure, failed[0], fixes[0], files)):
            continue
        successes = successes_by_head()[failed[0].head]
        if fixes[0].folder and {success.folder for success in successes} - {"", fixes[0].folder}:
            continue
        if not failure.fix_comes_first and _sessions_that_worked(failure, failed, successes) >= len(seen):
            continue
        text = _line(failure, failed, fixes)
        if text and is_safe(text):
            reason = f"Agents ran into this in {len(seen)} sessions, and found what works in {len(fixed)}."
            yield habit_lesson("command", signature, text, reason, seen)


def _successes(digests: Sequence[Digest]) -> dict[tuple[str, ...], set[_Success]]:
    by_head = defaultdict(set)
    for digest in digests:
        for turn in digest.turns:
            folder = ""
            for command in (parse_command(step.text) for step in turn.steps):
                by_head[command.head].add(_Success(digest.family, command.switches, folder))
                folder = command.folder
    return by_head


def _signature(failure: Failure) -> Iterator[tuple[str, ...]]:
    """Yield what is equal for failures with one cause, or nothing for one that can teach nothing."""
    command = parse_command(failure.text)
    head, mark = command.head, failure.mark
    if not command.program or "`" in failure.text + failure.fix:
        return
    if failure.fix_comes_first:  # Whichever of its tasks came first would have failed.
        yield command.program, failure.error, mark, *parse_command(failure.fix).head
    elif failure.error == "extra":
        yield *head, failure.error
    elif failure.error == "other":
        yield *head, failure.error, mark
    elif mark in command.text:
        yield *(head[: head.index(mark)] if mark in head else head), failure.error, mark


def _remedy(failure: Failure) -> Iterator[tuple[object, ...]]:
    """Yield what is equal for fixes that make the same change, or nothing if there was no fix."""
    failed, fix = parse_command(failure.text), parse_command(failure.fix)
    if not fix.program:
        return
    if fix.folder:
        yield (fix.folder,)
    elif failure.error == "other" and fix.head == failed.head:
        yield fix.head, fix.switches - failed.switches
    else:
        yield (fix.head,)


def _is_for_everyone(failure: Failure, failed: Command, fix: Command, files: Files) -> bool:
    """Return False for what one machine lacks, and for a wrapper that one person has their agent use."""
    if fix.folder:
        return bool(files.inside(fix.folder))
    if _INSTALLS.search(fix.text) or _MACHINE_SERVICES.match(fix.text):
        return False
    is_run_as_module = failure.error == "other" and fix.head[1:] == ("-m", failed.program)
    if IN_VENV.match(fix.program) or failure.fix_comes_first or is_run_as_module:
        return True
    if fix.program == failed.program:
        may_be_a_plugin = fix.program in _TAKE_PLUGINS
        return failure.error == "other" or (failure.error == "subcommand" and not may_be_a_plugin)
    if fix.program in failed.call and failed.program not in fix.call:
        mention = re.compile(rf"\b{re.escape(failed.program)}\b".encode())
        return any(mention.search(files.read(name) or b"") for name in _TEAM_DOCS)
    is_script = any("/" in word and files.read(word.removeprefix("./")) is not None for word in fix.head)
    return is_script or bool(_PROJECT_RUNNER.match(" ".join(fix.call) + " "))


def _sessions_that_worked(failure: Failure, failed: list[Command], successes: set[_Success]) -> int:
    """Count the sessions in which it worked as it was: then a version, a folder or the day's code was at fault."""
    if failure.error in ("extra", "field"):
        return 0
    if failure.error == "option":
        return len({success.family for success in successes if failure.mark in success.switches})
    switches = shared_switches(failed)
    return len({success.family for success in successes if success.switches == switches})


def _line(failure: Failure, failed: list[Command], fixes: list[Command]) -> str:
    """Word the lesson from the commands alone. Return "" if they do not show what made the difference."""
    head, mark = " ".join(failed[0].head), failure.mark
    is_same_command = fixes[0].head == failed[0].head
    added = shared_switches(fixes).difference(*(command.switches for command in failed))
    dropped = shared_switches(failed).difference(*(command.switches for command in fixes))
    is_stand_in = failure.error == "option" or failure.fix_comes_first
    fix = _essence(fixes, shared_switches(fixes) if is_stand_in and not is_same_command else added)
    if fixes[0].folder:
        return f"Run `{head}` in `{fixes[0].folder}/`, not at the repository's root."
    if failure.fix_comes_first:
        when = "In a fresh checkout, run" if _RUN_ONCE.search(fix) else "Run"
        return f"{when} `{fix}` first; `{head}` fails without it."
    if failure.error == "extra":
        operands = {sum(not word.startswith("-") for word in command.arguments) for command in fixes}
        return f"`{head}` takes only one name at a time; run it once for each." if operands == {1} else ""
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


def _essence(fixes: list[Command], switches: frozenset[str]) -> str:
    """Return what the fixes share, with these switches and less what belongs to the task of the day."""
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
