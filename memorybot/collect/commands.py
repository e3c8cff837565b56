"""Picks out the commands that an agent ran: those that worked, and those that failed with what worked next."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from memorybot.collect.turn_context import skill_loads
from memorybot.records import ErrorKind, Event, Failure, Step
from memorybot.shell import CUT, UTILITIES, Command, commands_in, is_in_checkout, unquoted, word_set
from memorybot.text import fingerprint

# How programs say which word of a command they refuse.
_WORD = r"""[ :=]{1,20}[`'"\u2018]?([\w.:@/-]*\w)"""
_UNKNOWN = r"(?:unknown|unrecogni[sz]ed|invalid|illegal|unsupported|no such|bad)"
_BLAMES: tuple[tuple[ErrorKind, str], ...] = (
    ("program", r"command not found: ([\w.-]+)|(?<![\w.-])([\w.-]+): (?:command )?not found"),
    ("program", r"'([\w.-]+)' is not recognized as"),
    ("option", rf"{_UNKNOWN} (?:option|flag|switch|arguments?){_WORD}|flag provided but not defined{_WORD}"),
    ("option", r"unknown shorthand flag: '.' in (-\w+)|(?:unexpected|found) argument '(-[\w-]+)"),
    ("field", rf"{_UNKNOWN} (?:json )?field{_WORD}"),
    ("subcommand", rf"(?:{_UNKNOWN} (?:sub)?(?:command|task)|invalid choice|missing script|no task){_WORD}"),
    ("subcommand", rf"(?:script not found|no rule to make target|does not contain recipe){_WORD}"),
    ("subcommand", r"""(?:command|task) ["']([\w:.-]+)["'] not found|'([\w-]+)' is not a \w+ command"""),
    ("extra", rf"unexpected (?:extra )?argument{_WORD}"),
)
_BLAMING = [(kind, re.compile(pattern, re.IGNORECASE)) for kind, pattern in _BLAMES]
# Each of those holds one of these, which are quicker to look for.
_MAY_BLAME = re.compile(r"unknown|unrecogni|invalid|illegal|un(?:support|expect)ed|\bno |not |bad |missing")
# The code under work was at fault, or the machine, the network or the person was in the way.
_NO_LESSON = re.compile(
    r"--- FAIL|\b(?-i:FAILED)\b|\b[1-9]\d* (?:fail|problem|warning)|\bfound \d+ error|assert|\(fail\)|panic|error TS\d"
    r"|error\[E\d|could not compile|syntax ?error|\.\w+:\d+:\d+|would reformat|\bdiff in\b|conflict"
    r"|denied|not permitted|sandbox|read-only file|unauthori[sz]ed|forbidden|\bauth|log ?in\b|credential|\b40[13]\b"
    r"|timed? ?out|rate limit|\b50[0234]\b|network|resolve host|econnreset|certificate|no space|already in use"
    r"|\.lock\b.{0,400}exists|no such file|no matches found|tool_use_error|rejected|interrupt|cancel",
    re.IGNORECASE,
)
# Every tool words these in its own way, and often amid failing tests.
_NO_SERVICE, _NO_PROJECT = fingerprint("service", length=8), fingerprint("project", length=8)
_LOCAL = r"(?:localhost|127\.0\.0\.1|::1\b)"
_REFUSED = r"(?:conn(?:ection )?refused|can't reach|(?:could not|can't|cannot) connect)"
_CAUSES = {
    _NO_SERVICE: re.compile(rf"{_LOCAL}.{{0,120}}{_REFUSED}|{_REFUSED}.{{0,120}}{_LOCAL}", re.IGNORECASE),
    _NO_PROJECT: re.compile(
        r"(?:\bno|not (?:find|read|locate)|n't find|enoent)\b.{0,120}"
        r"(?:package\.json|cargo\.toml|pyproject\.toml|gemfile|makefile found|justfile found)"
        r"|go\.mod file not found|not contain main module|no configuration file provided",
        re.IGNORECASE,
    ),
}
_COMPLAINT = re.compile(r"error|fatal|fail|cannot|can't|could not|must|requir|missing|\bnot\b", re.IGNORECASE)
# The lines that agents put around a command's own output.
_ENVELOPE = re.compile(
    r"^(?:Chunk ID|Wall time|Process |Original token|Output:$|Script |Exit code|Command exited|<|[$>] ).*",
    re.IGNORECASE | re.MULTILINE,
)
_UNFINISHED = re.compile(r"^(?:Script|Process|Command) running", re.MULTILINE)
_HIDDEN_FAILURE = re.compile(r"^(?:\w+ )?(?:error|fatal|ERR!|FAIL|usage:)|\b[1-9]\d* fail", re.I | re.M)

# How many calls after a failure its fix may come.
_FIX_REACH = 12
_MOST_FAILURES = 20
_MOST_TURN_STEPS = 20
_MOST_STEPS = 300
_MOST_STEP_FILES = 3
_MOST_PASSED = 100
_PASSED_WORDS = 4
# A rerun that passes with these was a flake, or ran less.
_INCIDENTAL = word_set("-count -k -q -run -s -t -v -vv -x --filter --lf --quiet --timeout --verbose")
_PREPARES = re.compile(r"install|^ci$|sync|generate|codegen|build|setup|bootstrap|migrate|^up$|submodule")
_STARTS = re.compile(r"(?:^|[-:_/])(?:up|start)\b|^(?:db|database|services)$")
_STATUS = word_set("ps status watch")
_ASSENT = (
    r"y|yes|yep|yeah|yup|ok|okay|sure|go|do it|proceed|continue|carry on|confirm(?:ed)?|approved?|lgtm"
    r"|(?:looks|sounds) good"
)
_GO_AHEAD = re.compile(
    rf"(?:please )?(?:{_ASSENT})(?:\W+(?:{_ASSENT}|ahead|on|for|and|it|please|thanks|push|publish|tag|apply))*\W*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _CommandError:
    """Why a command failed. `mark` is the word that was refused or, for "other", a hash of the complaint."""

    command: Command
    kind: ErrorKind
    mark: str


class CommandRun(NamedTuple):
    """One command line and its outcome. `folder` is where the line moved before it ran anything."""

    event: Event
    commands: tuple[Command, ...]
    folder: str
    error: _CommandError | None
    passed: bool


def command_runs(events: Sequence[Event]) -> dict[str, CommandRun]:
    """Return the outcome of each command line, by its event's key."""
    runs = {}
    for event in events:
        # A commit that the agent made without a shell is recorded as a command too.
        if event.kind == "command" and not event.text.startswith("Commit "):
            commands = commands_in(event.text)
            folder = next((command.text for command in commands if command.program == "cd"), "")
            error = _error_of(event, commands)
            passed = not (event.failed or error or _hides_failure(event))
            runs[event.key] = CommandRun(event, commands, folder, error, passed)
    return runs


def passed_commands(runs: dict[str, CommandRun]) -> tuple[str, ...]:
    """Return the first words of each command that succeeded, less those that only look."""
    passed = (command for run in runs.values() if run.passed for command in run.commands)
    calls = (command.call for command in passed if not command.only_inspects)
    starts = (takewhile(lambda word: word != CUT and word[0] not in "'\"|>", call) for call in calls)
    texts = (" ".join(list(words)[:_PASSED_WORDS]) for words in starts)
    return tuple(dict.fromkeys(filter(None, texts)))[:_MOST_PASSED]


def steps_by_turn(events: Sequence[Event], runs: dict[str, CommandRun]) -> dict[str, tuple[Step, ...]]:
    """Return the commands that succeeded after each human turn, by the turn's key.

    What follows a skill's loading is that skill's doing, and is left out. A bare "yes" asks for nothing new, so
    what follows it belongs to the request before.
    """
    turns: dict[str, dict[str, Step]] = {}
    steps: dict[str, Step] | None = None
    steps_left = _MOST_STEPS
    changed: dict[str, None] = {}
    for event in events:
        if event.files:
            changed |= dict.fromkeys(filter(is_in_checkout, event.files))
        if event.kind == "human" and turns and _GO_AHEAD.fullmatch(event.text.strip()):
            turns[event.key] = {}
        elif event.kind == "human":
            steps = turns[event.key] = {}
            changed.clear()
        elif skill_loads(event):
            steps = None
        elif steps is not None and (run := runs.get(event.key)) and run.passed:
            for command in _step_commands(run, follows_step=bool(steps)):
                if steps_left and len(steps) < _MOST_TURN_STEPS and command.text not in steps:
                    after = tuple(changed)[-_MOST_STEP_FILES:]
                    steps[command.text] = Step(line=event.line, at=event.at, text=command.text, after=after)
                    changed.clear()
                    steps_left -= 1
    return {key: tuple(steps.values()) for key, steps in turns.items()}


def failures_in(events: Sequence[Event], runs: dict[str, CommandRun]) -> tuple[Failure, ...]:
    """Return the failures that teach something, each with its fix if one was found."""
    calls = [event for event in events if event.key in runs or event.files]
    failures: dict[tuple[object, ...], Failure] = {}
    for index, event in enumerate(calls):
        if (run := runs.get(event.key)) and (error := run.error):
            later = calls[index + 1 : index + 1 + _FIX_REACH]
            if error.kind == "other":  # After an edit, nothing shows what made the difference.
                later = list(takewhile(lambda call: not call.files, later))
            tries = [runs[call.key] for call in later if call.key in runs]
            passed = [retry for retry in tries if retry.passed and not _UNFINISHED.search(retry.event.output)]
            failure = _failure(run, error, passed)
            key = (error.command.head[:2] if error.kind == "extra" else error.mark, error.command.program)
            if failure and not (key in failures and failures[key].fix):
                failures[key] = failure
    return tuple(failures.values())[:_MOST_FAILURES]


def _step_commands(run: CommandRun, follows_step: bool) -> list[Command]:
    """Return the commands that count as steps.

    A move to a subfolder is part of the step that follows it, and a check on a service of the one before.
    """
    kept: list[Command] = []
    for command in run.commands:
        checks = command.program not in ("git", "gh") and not _STATUS.isdisjoint(command.head[1:])
        if not command.only_inspects or command.folder or (checks and (follows_step or kept)):
            kept.append(command)
    return [] if all(command.folder for command in kept) else kept


def _error_of(event: Event, commands: Sequence[Command]) -> _CommandError | None:
    """Return why a command line failed, or None if it worked, or failed in a way that teaches nothing."""
    failed = event.failed or _hides_failure(event)
    suspects = [command for command in commands if command.program not in UTILITIES]
    if not (suspects and (failed or "|" in event.text)):
        return None
    for kind, pattern in _BLAMING if _MAY_BLAME.search(event.output.lower()) else ():
        for match in pattern.finditer(event.output):
            for command in suspects:
                if mark := _blamed_word(command, kind, match[match.lastindex or 0]):
                    return _CommandError(command, "option" if mark.startswith("-") else kind, mark)
    if not failed or len(suspects) > 1:
        return None
    # These fail by the state of the branch or the server, which is different the next time.
    if suspects[0].only_inspects or suspects[0].program in ("git", "gh"):
        return None
    if cause := next((mark for mark, pattern in _CAUSES.items() if pattern.search(event.output)), None):
        return _CommandError(suspects[0], "other", cause)
    return None if _NO_LESSON.search(event.output) else _other_error(suspects[0], event.output)


def _blamed_word(command: Command, kind: ErrorKind, word: str) -> str:
    if kind == "program":
        return word if word == command.program else ""
    if kind == "field":
        return word if any(word in unquoted(argument).split(",") for argument in command.arguments) else ""
    given = [unquoted(argument).partition("=")[0] for argument in command.call[1:]]
    spellings = (word, f"--{word}", f"-{word}") if kind == "option" else (word,)
    return next((spelling for spelling in spellings if spelling in given), "")


def _other_error(command: Command, output: str) -> _CommandError | None:
    lines = list(filter(str.strip, _ENVELOPE.sub("", output).splitlines()))
    if not lines:
        return None
    complaint = next(filter(_COMPLAINT.search, lines), lines[0])
    # Paths, numbers and quoted names differ from one time to the next.
    words = [word for word in complaint.lower().split() if re.fullmatch(r"[a-z]+[:.,]?", word)]
    return _CommandError(command, "other", fingerprint(*words[:8], length=8))


def _hides_failure(event: Event) -> bool:
    """Return whether the output shows a failure, whose exit code a pipe or a script of Codex's can hide."""
    has_word = any(map(event.output.lower().__contains__, ("err", "fail", "fatal", "usage:")))
    return has_word and bool(_HIDDEN_FAILURE.search(event.output))


def _failure(run: CommandRun, error: _CommandError, passed: list[CommandRun]) -> Failure | None:
    """Return the failure, or None if the same command then worked with nothing to explain it, as a flake does."""
    failed, event = error.command, run.event
    failure = Failure(line=event.line, at=event.at, text=failed.text, error=error.kind, mark=error.mark)
    tried = [
        (later, command) for later in passed for command in later.commands if command.program not in UTILITIES
    ]
    before = list(takewhile(lambda pair: pair[1].words != failed.words, tried))
    here = [
        command for later, command in before if later.folder == run.folder and "--help" not in command.words
    ]
    if len(before) < len(tried):
        again = tried[len(before)][0]
        setup = (
            [command for command in here if _prepares(command, error)] if again.folder == run.folder else []
        )
        if not setup and not run.folder and (error.mark == _NO_PROJECT or error.kind == "subcommand"):
            between = passed[: passed.index(again) + 1]
            setup = [command for later in between for command in later.commands if command.folder]
        return failure.but(fix=setup[0].text, fix_comes_first=True) if len(setup) == 1 else None
    if error.mark == _NO_SERVICE:  # Whatever else passed did without the service.
        return None
    if fix := next(_fixes(error, here, before), None):
        return failure.but(fix=fix.text)
    return None if error.kind in ("other", "program") else failure


def _prepares(command: Command, error: _CommandError) -> bool:
    pattern = _STARTS if error.mark == _NO_SERVICE else _PREPARES
    return command.activates_venv or any(map(pattern.search, command.head[1:] or command.head))


def _fixes(
    error: _CommandError, tried: list[Command], runs: list[tuple[CommandRun, Command]]
) -> Iterator[Command]:
    """Yield the commands that may have worked in the failed one's place, the likeliest first."""
    failed, mark = error.command, error.mark
    alike = [command for command in tried if command.head[:2] == failed.head[:2]]
    if error.kind == "extra":
        yield from (command for command in alike if len(command.words) < len(failed.words))
    elif error.kind == "field":  # It may be asked for in a query too long to keep.
        holding = {command for run, command in runs if CUT in command.words and mark in run.event.text}
        yield from (command for command in tried if command in holding or mark in command.text)
        yield from (command for command in alike if command.head == failed.head)
    elif error.kind == "option":
        yield from (command for command in alike if command.head == failed.head and mark not in command.words)
        yield from (
            command for command in tried if mark in command.words and command.head[-1] == failed.head[-1]
        )
        yield from (command for command in tried[:1] if command in alike and command.head != failed.head)
    else:
        yield from (command for command in tried if _wraps(command, failed) or _wraps(failed, command))
        yield from (command for command in tried[:3] if _does_the_same(error, command))


def _wraps(outer: Command, inner: Command) -> bool:
    """Return whether one command runs another, as `uv run pytest` does `pytest`."""
    size = len(inner.head)
    return any(outer.words[start : start + size] == inner.head for start in range(1, len(outer.words)))


def _does_the_same(error: _CommandError, other: Command) -> bool:
    failed = error.command
    if other.head == failed.head:
        return error.kind == "other" and bool((other.switches ^ failed.switches) - _INCIDENTAL)
    if other.call[:2] == tuple(failed.program.split("-")):  # It has become a subcommand.
        return True
    if other.only_inspects and not failed.only_inspects:
        return False
    if other.program == failed.program:
        parent = failed.head[: failed.head.index(error.mark)] if error.mark in failed.head else other.head
        is_sibling = other.head[: len(parent)] == parent != other.head
        return is_sibling or " ".join(other.head).startswith(" ".join(failed.head))
    # `pytest` and `make test` have the same job, and so have `npm install` and `pnpm install`.
    job = error.mark if error.kind == "subcommand" else failed.head[-1]
    return any(old in new or new in old for old in _job_words(job) for new in _job_words(other.head[-1]))


def _job_words(name: str) -> list[str]:
    return re.findall(r"[a-z]{3,}", re.sub(r"\bcheck\b", "test", name))
