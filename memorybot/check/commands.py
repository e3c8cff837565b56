"""Finds the calls of a project's own tasks in a line: package scripts, make targets and their like."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from memorybot.shell import UTILITIES, unquoted, word_set
from memorybot.text import CODE_SPAN

# `package-or-program`: `yarn tsc` runs a program if there is no such script. `any`: no runner is named.
# `console`: a Python package's console script.
Runner = Literal[
    "package", "package-or-program", "make", "just", "task", "mise", "any", "console", "pdm", "hatch", "poe"
]
EVERY_PACKAGE = "*"
_Form = Literal["command", "argument", "prose"]

_NODE = ("npm", "pnpm", "yarn", "bun")
_WITHOUT_RUN: dict[str, Runner] = {"make": "make", "just": "just", "task": "task", "poe": "poe"}
_WITH_RUN: dict[str, Runner] = {
    "mise": "mise",
    "uv": "console",
    "poetry": "console",
    "pdm": "pdm",
    "hatch": "hatch",
}
TOOLS = (*_NODE, *_WITHOUT_RUN, *_WITH_RUN)

_FOLDER_OPTIONS = word_set("-C --cd --cwd --dir --directory --prefix --project")
_PACKAGE_OPTIONS = word_set("-F --filter --workspace --package")
_EVERY_OPTIONS = word_set("-r -ws --recursive --workspaces")
_VALUE_OPTIONS = word_set("--extra --group --python --env-file")
_FILE_OPTIONS = word_set("-f -t -g --file --makefile --justfile --taskfile --global --with --if-present")
_PLAIN_OPTION = re.compile(
    r"--[\w-]+=.*|-j\d*|-[rsBkq]|\w+=.*"
    r"|--(?:silent|quiet|parallel|stream|bun|frozen|locked|no-sync|all-extras|all-groups|dev|no-dev)"
)
# A script of one of these names runs only after `run`.
_SUBCOMMANDS = word_set(
    """add audit bin cache ci config create dedupe dlx exec help i info init install link list ls outdated pack
    patch publish rebuild remove rm uninstall unlink up update upgrade version why"""
)
_BUILT_IN = {
    "bun": _SUBCOMMANDS | word_set("build pm repl test x"),
    "pnpm": _SUBCOMMANDS
    | word_set("clean deploy doctor env fetch import licenses prune root server setup store"),
    "yarn": _SUBCOMMANDS
    | word_set("check constraints generate-lock-entry global node plugin set workspaces"),
    "mise": _SUBCOMMANDS
    | word_set(
        """activate alias bootstrap completion deactivate deps doctor edit en env fmt generate latest lock mcp
        plugins prepare prune registry reshim search set settings shell sync tasks tool trust unset use watch
        where which x ls-remote plugin self-update task test-tool"""
    ),
}
_NPM_SHORTHANDS = ("test", "start", "stop")

_CALL = re.compile(rf"(?<![\w./-])({'|'.join(TOOLS)})(?=((?: ++[^\s`;|&#()]++){{1,12}}))")
_NAME = re.compile(r"[A-Za-z0-9][\w-]*(?:[:/][\w-]+)*")
_LONE_NAME = re.compile(r"(?<![^\s`(])[a-z][\w-]*(?::[a-z][\w-]*)+(?=[`,;)]|\.?(?:\s|$))")
_RUN_WORDS = re.compile(r"\b(?:run|runs|running|use|scripts?|tasks?|commands?)\b", re.IGNORECASE)
_LABEL_WORDS = re.compile(r"\b(?:label|tag|scope|permission|event|prefix|image)", re.IGNORECASE)
_AFTER_RUN = re.compile(r"\b(?:run|running|with|via|use) $|^\s*\$ $", re.IGNORECASE)
_SEPARATOR = re.compile(r"[;|&(]")
_LAUNCHERS = re.compile(
    r"[\s>]*+(?:\$ ++)?(?:(?:\w++=(?:\"[^\"]*+\"|'[^']*+'|\S*+)|time|env|sudo|corepack|timeout \w++"
    r"|mise (?:x|exec) --|(?:uv|poetry|pdm) run(?: --[\w-]++)*+|poetry(?= poe)) ++)*+"
)
_PROGRAM = re.compile(r"(?:^[\s>]*+(?:\$ ++)?|&& ++)(?:\w++=\S*+ ++)*+([a-z][\w-]*+)(?= [^\s=:(]|\s*$)")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//\s)")
_PROSE = word_set(
    """a all an and any are as at be before but by can command commands do does for from here if in instead is it
    not of on only or over rather script scripts should so sure target targets task tasks than that the then
    this to use via when which will with without"""
)
_PYTHON = ("console", "pdm", "hatch", "poe")


@dataclass
class RunnerOptions:
    """Where a command line says that its task is. `packages` are names, paths or patterns."""

    folder: str | None = None
    packages: list[str] = field(default_factory=list)
    is_at_root: bool = False

    def take(self, tool: str, words: Sequence[str]) -> int:
        """Note the first option, and return how many words it takes up: 0 if it is not a known one."""
        option, equals, value = words[0].partition("=")
        size, value = (1, value) if equals else (2, "".join(words[1:2]))
        if option in _FOLDER_OPTIONS or (tool, option) == ("task", "-d"):
            self.folder = unquoted(value)
        elif option in _PACKAGE_OPTIONS or (tool, option) in (("npm", "-w"), ("yarn", "workspace")):
            self.packages.append(unquoted(value))
        elif tool in _NODE and option in _EVERY_OPTIONS:
            self.packages = self.packages or [EVERY_PACKAGE]
            return 1
        elif tool == "pnpm" and option in ("-w", "--workspace-root"):
            self.is_at_root = True
            return 1
        elif option not in _VALUE_OPTIONS:
            return int(bool(_PLAIN_OPTION.fullmatch(words[0])))
        return size


@dataclass(frozen=True)
class TaskCall:
    """A call that ends with its task's name. `tool` is empty for a lone name, as `test` in `make lint test`.

    In code it is a `command`, or else an `argument` of another program, which may run it anywhere.
    """

    start: int
    end: int
    tool: str
    runner: Runner
    name: str
    form: _Form
    options: RunnerOptions = field(default_factory=RunnerOptions)


def calls_in(line: str, is_shell: bool = False) -> Iterator[TaskCall]:
    """Yield each call of a task in a line of prose, or of shell."""
    code = list(_code_in(line, is_shell))
    spans = [range(len(line))] if is_shell else [range(*span.span()) for span in CODE_SPAN.finditer(line)]
    for match in _CALL.finditer(line):
        if around := next((stretch for stretch in code if match.start() in stretch), None):
            before = _SEPARATOR.split(line[around.start : match.start()])[-1]
            yield from _calls(match, "command" if _LAUNCHERS.fullmatch(before) else "argument")
        elif not any(match.start() in span for span in spans):
            yield from (call for call in _calls(match, "prose") if _is_call_in_prose(line, call))
    for stretch in code:
        for program in _PROGRAM.finditer(line[stretch.start : stretch.stop]):
            start, end = (stretch.start + at for at in program.span(1))
            # A word alone in a code span may as well be a package or a variable.
            if program[1] not in TOOLS and program[1] not in UTILITIES and (is_shell or end < stretch.stop):
                yield TaskCall(start, end, "", "console", program[1], "command")
    if not is_shell and _RUN_WORDS.search(line) and not _LABEL_WORDS.search(line):
        yield from _lone_names(line, spans)


def tasks_in(line: str) -> Iterator[tuple[int, int, Runner, str]]:
    """Yield the start, end, runner and task of each call that surely needs a task of this project."""
    for call in calls_in(line):
        is_outside = (call.options.folder or "").startswith(("..", "/", "~"))
        # Without `run`, these may be the tool's own.
        is_short = " run" not in line[call.start : call.end]
        is_built_in = call.tool == "mise" and is_short
        if call.runner.startswith("package"):
            is_built_in = call.name == "start" or (is_short and call.name in ("test", "stop"))
        is_plain = call.name[0].isalpha() and "/" not in call.name and (call.tool or call.runner == "any")
        if is_plain and not (call.runner in _PYTHON or is_outside or is_built_in):
            yield call.start, call.end, call.runner, call.name


def needs_run(tool: str, name: str) -> bool:
    """Return whether a script of this name is found only after the word `run`."""
    if tool == "npm":
        return name not in _NPM_SHORTHANDS
    return name in _BUILT_IN[tool] if tool in _BUILT_IN else tool in _WITH_RUN


def _code_in(line: str, is_shell: bool) -> Iterator[range]:
    """Yield the inside of each code span, or a whole line of shell, without its comment."""
    spans = ((span.start() + 1, span.end() - 1) for span in CODE_SPAN.finditer(line))
    for start, end in [(0, len(line))] if is_shell else spans:
        yield range(start, start + len(_COMMENT.split(line[start:end], 1)[0]))


def _calls(match: re.Match[str], form: _Form) -> Iterator[TaskCall]:
    words = list(re.finditer(r"\S+", match[2]))
    if not (task := _parse_call(match[1], [word[0] for word in words])):
        return
    runner, positions, options = task
    for position in positions if form == "command" else positions[:1]:
        name = words[position][0].rstrip(".,:!?")
        at = match.end() + words[position].start()
        is_first = position == positions[0]
        is_remark = not is_first and (name in _PROSE or "  " in match.string[match.start() : at])
        if is_remark or not _NAME.fullmatch(name) or ("/" in name and runner != "make"):
            return
        start, tool = (match.start(), match[1]) if is_first else (at, "")
        yield TaskCall(start, at + len(name), tool, runner, name, form, options)


def _lone_names(line: str, spans: list[range]) -> Iterator[TaskCall]:
    for lone in _LONE_NAME.finditer(line):
        start, end = lone.span()
        is_code = any(start in span for span in spans)
        # After another program's name, it is that program's business.
        if (range(start - 1, end + 1) in spans) if is_code else _AFTER_RUN.search(line[:start]):
            is_argument = not is_code and re.search(rf"\b(?:{'|'.join(TOOLS)}) run $", line[:start])
            if not is_argument:
                yield TaskCall(start, end, "", "any", lone[0], "prose")


def _is_call_in_prose(line: str, call: TaskCall) -> bool:
    """Return whether it is a command outside code, unlike "make sure", "just one" or "use pnpm everywhere"."""
    start, end = call.start, call.end
    if call.name in _PROSE:
        return False
    if " run" in line[start:end] or ":" in call.name:
        return True
    is_whole_line = not line[:start].strip(" \t$") and not line[end:].partition("#")[0].strip()
    follows_run = bool(_AFTER_RUN.search(line[:start]))
    if call.runner in ("just", "task"):
        return is_whole_line or (follows_run and bool(re.search(r"[_-]", call.name)))
    return is_whole_line or (follows_run and (call.runner == "make" or "run" in line[:start].lower()[-8:]))


def _parse_call(tool: str, words: Sequence[str]) -> tuple[Runner, list[int], RunnerOptions] | None:
    """Return the runner, which words are tasks, and the options. An unknown option ends the search."""
    words = words[: words.index("--")] if "--" in words else words
    options, has_run, at = RunnerOptions(), False, 0
    while at < len(words):
        is_run = words[at] in ("run", "run-script") or (tool, words[at]) == ("mise", "r")
        if is_run and tool not in _WITHOUT_RUN and not has_run:
            has_run, at = True, at + 1
        elif words[at].partition("=")[0] not in _FILE_OPTIONS and (size := options.take(tool, words[at:])):
            at += size
        else:
            break
    if at >= len(words) or words[at].startswith("-") or "--if-present" in words:
        return None
    runner = _runner(tool, words[at].rstrip(".,:!?"), has_run)
    further = _further_tasks(tool, words, at + 1, options)
    if len(options.packages) > 1 and EVERY_PACKAGE in options.packages:
        options.packages.remove(EVERY_PACKAGE)
    return (runner, [at, *further], options) if runner and further is not None else None


def _further_tasks(tool: str, words: Sequence[str], at: int, options: RunnerOptions) -> list[int] | None:
    """Return which later words are tasks, or None if an option names another manifest.

    npm, make and task read options after the task too, where other runners hand them to it.
    """
    positions, is_sure = [], tool != "npm"
    while tool in ("npm", "make", "task") and at < len(words):
        if tool != "npm" and words[at].partition("=")[0] in _FILE_OPTIONS:
            return None
        size = options.take(tool, words[at:])
        is_sure = is_sure and bool(size or words[at][0].isalpha())
        if is_sure and not size:
            positions.append(at)
        at += size or 1
    return positions


def _runner(tool: str, name: str, has_run: bool) -> Runner | None:
    if needs_run(tool, name) and not has_run:
        return None
    if tool not in _NODE:
        return _WITH_RUN.get(tool) or _WITHOUT_RUN[tool]
    if tool in ("npm", "pnpm") and (has_run or name in _NPM_SHORTHANDS):
        return None if name in ("env", "restart") else "package"
    return "package-or-program"
