"""The commands that an agent ran: those that worked, and those that failed with what worked next."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from memorybot.collect.turn_context import loads_in
from memorybot.records import ErrorKind, Event, Failure, Step
from memorybot.shell import CUT, UTILITIES, Command, commands_in, is_inside, names, unquoted
from memorybot.text import fingerprint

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
NO_SERVICE, NO_PROJECT = fingerprint("service", length=8), fingerprint("project", length=8)
_LOCAL = r"(?:localhost|127\.0\.0\.1|::1\b)"
_REFUSED = r"(?:conn(?:ection )?refused|can't reach|(?:could not|can't|cannot) connect)"
_CAUSES = {
    NO_SERVICE: re.compile(rf"{_LOCAL}.{{0,120}}{_REFUSED}|{_REFUSED}.{{0,120}}{_LOCAL}", re.IGNORECASE),
    NO_PROJECT: re.compile(
        r"(?:\bno|not (?:find|read|locate)|n't find|enoent)\b.{0,120}"
        r"(?:package\.json|cargo\.toml|pyproject\.toml|gemfile|makefile found|justfile found)"
        r"|go\.mod file not found|not contain main module|no configuration file provided",
        re.IGNORECASE,
    ),
}
_COMPLAINT = re.compile(r"error|fatal|fail|cannot|can't|could not|must|requir|missing|\bnot\b", re.IGNORECASE)
_ENVELOPE = re.compile(
    r"^(?:Chunk ID|Wall time|Process |Original token|Output:$|Script |Exit code|Command exited|<|[$>] ).*",
    re.IGNORECASE | re.MULTILINE,
)
_UNFINISHED = re.compile(r"^(?:Script|Process|Command) running", re.MULTILINE)
_HIDDEN_FAILURE = re.compile(r"^(?:\w+ )?(?:error|fatal|ERR!|FAIL|usage:)|\b[1-9]\d* fail", re.I | re.M)


@dataclass(frozen=True)
class CommandError:
    """`mark` is the word of the command that was refused or, for "other", a hash of the complaint."""

    command: Command
    kind: ErrorKind
    mark: str


def error_of(event: Event, commands: Sequence[Command]) -> CommandError | None:
    """None if it worked, or failed in a way that teaches nothing."""
    failed = event.failed or hides_failure(event)
    suspects = [each for each in commands if each.program not in UTILITIES]
    if not (suspects and (failed or "|" in event.text)):
        return None
    for kind, pattern in _BLAMING if _MAY_BLAME.search(event.output.lower()) else ():
        for found in pattern.finditer(event.output):
            for command in suspects:
                if mark := _blamed(command, kind, found[found.lastindex or 0]):
                    return CommandError(command, "option" if mark.startswith("-") else kind, mark)
    if not failed or len(suspects) > 1:
        return None
    # These fail by the state of the branch or the server, which is different the next time.
    if suspects[0].only_looks or suspects[0].program in ("git", "gh"):
        return None
    if cause := next((mark for mark, pattern in _CAUSES.items() if pattern.search(event.output)), None):
        return CommandError(suspects[0], "other", cause)
    return None if _NO_LESSON.search(event.output) else _other(suspects[0], event.output)


def _blamed(command: Command, kind: ErrorKind, word: str) -> str:
    if kind == "program":
        return word if word == command.program else ""
    if kind == "field":
        return word if any(word in unquoted(each).split(",") for each in command.arguments) else ""
    given = [unquoted(each).partition("=")[0] for each in command.call[1:]]
    spellings = (word, f"--{word}", f"-{word}") if kind == "option" else (word,)
    return next((each for each in spellings if each in given), "")


def _other(command: Command, output: str) -> CommandError | None:
    lines = list(filter(str.strip, _ENVELOPE.sub("", output).splitlines()))
    if not lines:
        return None
    complaint = next(filter(_COMPLAINT.search, lines), lines[0])
    # Paths, numbers and quoted names differ from one time to the next.
    words = [word for word in complaint.lower().split() if re.fullmatch(r"[a-z]+[:.,]?", word)]
    return CommandError(command, "other", fingerprint(*words[:8], length=8))


def is_unfinished(event: Event) -> bool:
    return bool(_UNFINISHED.search(event.output))


def hides_failure(event: Event) -> bool:
    """A pipe, or a script of Codex's, can hide the exit code."""
    has_word = any(map(event.output.lower().__contains__, ("err", "fail", "fatal", "usage:")))
    return has_word and bool(_HIDDEN_FAILURE.search(event.output))


# How many calls after a failure its fix may come.
_REACH = 12
_FAILURES = 20
_TURN_STEPS = 20
_STEPS = 300
_STEP_FILES = 3
_RAN = 100
_RAN_WORDS = 4
# A rerun that passes with these was a flake, or ran less.
_INCIDENTAL = names("-count -k -q -run -s -t -v -vv -x --filter --lf --quiet --timeout --verbose")
_PREPARES = re.compile(r"install|^ci$|sync|generate|codegen|build|setup|bootstrap|migrate|^up$|submodule")
_STARTS = re.compile(r"(?:^|[-:_/])(?:up|start)\b|^(?:db|database|services)$")
_STATUS = names("ps status watch")
_ASSENT = (
    r"y|yes|yep|yeah|yup|ok|okay|sure|go|do it|proceed|continue|carry on|confirm(?:ed)?|approved?|lgtm"
    r"|(?:looks|sounds) good"
)
_GO_AHEAD = re.compile(
    rf"(?:please )?(?:{_ASSENT})(?:\W+(?:{_ASSENT}|ahead|on|for|and|it|please|thanks|push|publish|tag|apply))*\W*",
    re.IGNORECASE,
)


class CommandRun(NamedTuple):
    """`folder` is where the line moved before it ran anything."""

    event: Event
    commands: tuple[Command, ...]
    folder: str
    error: CommandError | None
    passed: bool


def runs_of(events: Sequence[Event]) -> dict[str, CommandRun]:
    """By the event's key."""
    runs = {}
    for event in events:
        # A commit that the agent made without a shell is recorded as a command too.
        if event.kind == "command" and not event.text.startswith("Commit "):
            commands = commands_in(event.text)
            folder = next((each.text for each in commands if each.program == "cd"), "")
            error = error_of(event, commands)
            passed = not (event.failed or error or hides_failure(event))
            runs[event.key] = CommandRun(event, commands, folder, error, passed)
    return runs


def ran(runs: dict[str, CommandRun]) -> tuple[str, ...]:
    passed = (each for run in runs.values() if run.passed for each in run.commands if not each.only_looks)
    starts = (takewhile(lambda word: word != CUT and word[0] not in "'\"|>", each.call) for each in passed)
    texts = (" ".join(list(words)[:_RAN_WORDS]) for words in starts)
    return tuple(dict.fromkeys(filter(None, texts)))[:_RAN]


def steps_of(events: Sequence[Event], runs: dict[str, CommandRun]) -> dict[str, tuple[Step, ...]]:
    """By the key of each human turn. What follows a skill's loading is that skill's doing, and is left out.

    A bare "yes" asks for nothing new, so what follows it belongs to the request before.
    """
    turns: dict[str, dict[str, Step]] = {}
    steps: dict[str, Step] | None = None
    room = _STEPS
    changed: dict[str, None] = {}
    for event in events:
        if event.files:
            changed |= dict.fromkeys(filter(is_inside, event.files))
        if event.kind == "human" and turns and _GO_AHEAD.fullmatch(event.text.strip()):
            turns[event.key] = {}
        elif event.kind == "human":
            steps = turns[event.key] = {}
            changed.clear()
        elif loads_in(event):
            steps = None
        elif steps is not None and (run := runs.get(event.key)) and run.passed:
            for command in _meaningful(run, follows_step=bool(steps)):
                if room and len(steps) < _TURN_STEPS and command.text not in steps:
                    after = tuple(changed)[-_STEP_FILES:]
                    steps[command.text] = Step(line=event.line, at=event.at, text=command.text, after=after)
                    changed.clear()
                    room -= 1
    return {key: tuple(each.values()) for key, each in turns.items()}


def _meaningful(run: CommandRun, follows_step: bool) -> list[Command]:
    """A move to a subfolder is part of the step that follows it, and a check on a service of the one before."""
    kept: list[Command] = []
    for each in run.commands:
        checks = each.program not in ("git", "gh") and not _STATUS.isdisjoint(each.head[1:])
        if not each.only_looks or each.folder or (checks and (follows_step or kept)):
            kept.append(each)
    return [] if all(each.folder for each in kept) else kept


def failures_in(events: Sequence[Event], runs: dict[str, CommandRun]) -> tuple[Failure, ...]:
    calls = [event for event in events if event.key in runs or event.files]
    found: dict[tuple[object, ...], Failure] = {}
    for index, event in enumerate(calls):
        if (run := runs.get(event.key)) and (error := run.error):
            later = calls[index + 1 : index + 1 + _REACH]
            if error.kind == "other":  # After an edit, nothing shows what made the difference.
                later = list(takewhile(lambda each: not each.files, later))
            tries = [runs[each.key] for each in later if each.key in runs]
            failure = _failure(
                run, error, [each for each in tries if each.passed and not is_unfinished(each.event)]
            )
            key = (error.command.head[:2] if error.kind == "extra" else error.mark, error.command.program)
            if failure and not (key in found and found[key].fix):
                found[key] = failure
    return tuple(found.values())[:_FAILURES]


def _failure(run: CommandRun, error: CommandError, passed: list[CommandRun]) -> Failure | None:
    """None if the same command then worked with nothing to explain it: a flake, as a rule."""
    failed, event = error.command, run.event
    failure = Failure(line=event.line, at=event.at, text=failed.text, error=error.kind, mark=error.mark)
    tried = [(later, each) for later in passed for each in later.commands if each.program not in UTILITIES]
    before = list(takewhile(lambda pair: pair[1].words != failed.words, tried))
    here = [each for later, each in before if later.folder == run.folder and "--help" not in each.words]
    if len(before) < len(tried):
        again = tried[len(before)][0]
        setup = [each for each in here if _prepares(each, error)] if again.folder == run.folder else []
        if not setup and not run.folder and (error.mark == NO_PROJECT or error.kind == "subcommand"):
            setup = [
                each for later in passed[: passed.index(again) + 1] for each in later.commands if each.folder
            ]
        return failure.but(fix=setup[0].text, fix_comes_first=True) if len(setup) == 1 else None
    if error.mark == NO_SERVICE:  # Whatever else passed did without the service.
        return None
    if fix := next(_fixes(error, here, before), None):
        return failure.but(fix=fix.text)
    return None if error.kind in ("other", "program") else failure


def _prepares(command: Command, error: CommandError) -> bool:
    pattern = _STARTS if error.mark == NO_SERVICE else _PREPARES
    return command.activates_venv or any(map(pattern.search, command.head[1:] or command.head))


def _fixes(
    error: CommandError, tried: list[Command], runs: list[tuple[CommandRun, Command]]
) -> Iterator[Command]:
    """The likeliest first."""
    failed, mark = error.command, error.mark
    alike = [each for each in tried if each.head[:2] == failed.head[:2]]
    if error.kind == "extra":
        yield from (each for each in alike if len(each.words) < len(failed.words))
    elif error.kind == "field":  # It may be asked for in a query too long to keep.
        holding = {each for run, each in runs if CUT in each.words and mark in run.event.text}
        yield from (each for each in tried if each in holding or mark in each.text)
        yield from (each for each in alike if each.head == failed.head)
    elif error.kind == "option":
        yield from (each for each in alike if each.head == failed.head and mark not in each.words)
        yield from (each for each in tried if mark in each.words and each.head[-1] == failed.head[-1])
        yield from (each for each in tried[:1] if each in alike and each.head != failed.head)
    else:
        yield from (each for each in tried if _wraps(each, failed) or _wraps(failed, each))
        yield from (each for each in tried[:3] if _does_the_same(error, each))


def _wraps(outer: Command, inner: Command) -> bool:
    """As `uv run pytest` does `pytest`."""
    size = len(inner.head)
    return any(outer.words[start : start + size] == inner.head for start in range(1, len(outer.words)))


def _does_the_same(error: CommandError, other: Command) -> bool:
    failed = error.command
    if other.head == failed.head:
        return error.kind == "other" and bool((other.switches ^ failed.switches) - _INCIDENTAL)
    if other.call[:2] == tuple(failed.program.split("-")):  # It has become a subcommand.
        return True
    if other.only_looks and not failed.only_looks:
        return False
    if other.program == failed.program:
        parent = failed.head[: failed.head.index(error.mark)] if error.mark in failed.head else other.head
        is_sibling = other.head[: len(parent)] == parent != other.head
        return is_sibling or " ".join(other.head).startswith(" ".join(failed.head))
    # `pytest` and `make test` have the same job, and so have `npm install` and `pnpm install`.
    job = error.mark if error.kind == "subcommand" else failed.head[-1]
    ours, theirs = (
        set(re.findall(r"[a-z]{3,}", re.sub(r"\bcheck\b", "test", each))) for each in (job, other.head[-1])
    )
    return any(one in two or two in one for one in ours for two in theirs)
