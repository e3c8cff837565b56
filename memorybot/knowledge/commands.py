"""Finds the calls of a project's own tasks in a line: package scripts, make targets and their like."""

import re
from collections.abc import Iterator
from typing import Literal

from memorybot.text import CODE_SPAN

# `package-or-program`: `yarn tsc` runs a program if there is no such script. `any`: no runner is named.
Runner = Literal["package", "package-or-program", "make", "just", "task", "mise", "any"]

_CALL = re.compile(r"(?<![\w./-])(npm|pnpm|yarn|bun|make|just|task|mise)(?=((?: +[^\s`;|&#()]+){1,12}))")
_NAME = re.compile(r"[A-Za-z][\w-]*(?::[\w-]+)*")
_LONE_NAME = re.compile(r"(?<![^\s`(])[a-z][\w-]*(?::[a-z][\w-]*)+(?=[`,;)]|\.?(?:\s|$))")
_RUN_WORDS = re.compile(r"\b(?:run|runs|running|use|scripts?|tasks?|commands?)\b", re.IGNORECASE)
_LABEL_WORDS = re.compile(r"\b(?:label|tag|scope|permission|event|prefix|image)", re.IGNORECASE)
_AFTER_RUN = re.compile(r"\b(?:run|running|with|via|use) $|^\s*\$ $", re.IGNORECASE)
_OPTIONS_WITH_VALUE = {"--filter", "-F", "--workspace", "--prefix", "--cwd", "--dir", "-C", "workspace"}
_PLAIN_OPTION = re.compile(r"--[\w-]+=.*|-j\d+|-[rsBk]|--(?:recursive|silent|workspaces|parallel|bun)|\w+=.*")
# Those subcommands that could be taken for a script. No other is, unless the project once had it.
_BUILT_IN = {
    "bun": {"build", "ci", "test", "publish"},
    "pnpm": {"ci", "clean", "deploy", "publish", "setup", "start", "test"},
    "yarn": {"check", "generate-lock-entry", "publish", "test"},
}
_PROSE = frozenset(
    """a all an and any are as at be before but by can command commands do does for from here if in instead is it
    not of on only or over rather script scripts should so sure target targets task tasks than that the then
    this to use via when which will with without""".split()  # noqa: SIM905
)


def tasks_in(line: str) -> Iterator[tuple[int, int, Runner, str]]:
    """Where each call starts and ends, its runner and its task."""
    spans = [range(*span.span()) for span in CODE_SPAN.finditer(line)]
    for call in _CALL.finditer(line):
        tool, start = call[1], call.start()
        words = list(re.finditer(r"\S+", call[2]))
        task = _task(tool, [word[0] for word in words])
        if not task or "--if-present" in call[2]:
            continue
        runner, position = task
        name = words[position][0].rstrip(".,:!?")
        end = call.end() + words[position].start() + len(name)
        is_call = any(start in span for span in spans) or _is_call_in_prose(line, start, end, runner, name)
        if is_call and _NAME.fullmatch(name):
            yield start, end, runner, name
    if _RUN_WORDS.search(line) and not _LABEL_WORDS.search(line):
        for lone in _LONE_NAME.finditer(line):
            start, end = lone.span()
            is_code = any(start in span for span in spans)
            # After another program's name, it is that program's business.
            if (range(start - 1, end + 1) in spans) if is_code else _AFTER_RUN.search(line[:start]):
                is_argument = not is_code and re.search(r"\b(?:npm|pnpm|yarn|bun|mise) run $", line[:start])
                if not is_argument:
                    yield start, end, "any", lone[0]


def _task(tool: str, words: list[str]) -> tuple[Runner, int] | None:
    """The runner, and which word is the task. An unknown option may take a value, so it ends the search."""
    has_run, skip = False, False
    for position, word in enumerate(words):
        if skip or _PLAIN_OPTION.fullmatch(word):
            skip = False
        elif word in _OPTIONS_WITH_VALUE or (word, tool) == ("-w", "npm"):
            if position + 1 < len(words) and words[position + 1].startswith(("..", "/", "~")):
                return None
            skip = True
        elif word in ("run", "run-script") and tool not in ("make", "just", "task") and not has_run:
            has_run = True
        elif word.startswith("-"):
            return None
        else:
            runner = _runner(tool, word.rstrip(".,:!?"), has_run)
            return (runner, position) if runner else None
    return None


def _runner(tool: str, name: str, has_run: bool) -> Runner | None:
    match tool:
        case "make" | "just" | "task":
            return tool
        case "mise":
            return "mise" if has_run else None
        case "npm" | "pnpm" if has_run:
            return None if name in ("env", "start", "restart") else "package"
        case "npm":
            return None
    return "package-or-program" if has_run or name not in _BUILT_IN[tool] else None


def _is_call_in_prose(line: str, start: int, end: int, runner: Runner, name: str) -> bool:
    """Outside code, "make sure", "just one" and "use pnpm everywhere" are English."""
    if name in _PROSE:
        return False
    if " run" in line[start:end] or ":" in name:
        return True
    is_whole_line = not line[:start].strip(" \t$") and not line[end:].partition("#")[0].strip()
    follows_run = bool(_AFTER_RUN.search(line[:start]))
    if runner in ("just", "task"):
        return is_whole_line or (follows_run and bool(re.search(r"[_-]", name)))
    return is_whole_line or (follows_run and (runner == "make" or "run" in line[:start].lower()[-8:]))
