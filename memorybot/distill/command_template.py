"""Writes several runs of a command as one, with a placeholder such as `<branch>` for what differs."""

import re
from collections.abc import Sequence
from os.path import commonprefix

from memorybot.shell import CUT, Command

PLACEHOLDER = re.compile(r"<[a-z-]+>")

_VERSION = re.compile(r"(?<!\d)\d+(?:\.\d+)+(?:-[a-z]+\.?\d*)?")
_SHORT_OPTIONS = {"-b": "branch", "-m": "message"}
_NAMES_IMAGE = ("-t", "--tag", "pull", "push", "tag")
_LEAD = re.compile(r"""["']?(?:[\w.-]+=|[\w./-]*[/:])|["']""")


def template(commands: Sequence[Command]) -> list[str]:
    """Return the words that stand for all the commands. An option that only some of them have is left out."""
    shared = shared_switches(commands)
    rows = [
        [word for word in command.words if word.partition("=")[0] not in command.switches - shared]
        for command in commands
    ]
    words: list[str] = []
    if len(set(map(len, rows))) == 1:
        for column in zip(*rows, strict=True):
            words.append(_generalised(column, words[-1] if words else ""))
        return words
    for word in min(rows, key=len):
        if word != CUT and all(word in row for row in rows):
            words.append(word)
        elif not (words and PLACEHOLDER.fullmatch(words[-1])):
            words.append(_generalised([word, ""], words[-1] if words else ""))
    return words


def shared_switches(commands: Sequence[Command]) -> frozenset[str]:
    return frozenset.intersection(*(command.switches for command in commands))


def _generalised(column: Sequence[str], previous: str) -> str:
    """Return one word for the words that the commands have in one place, after `previous`."""
    if len(set(column)) == 1 and column[0] != CUT:
        return column[0]
    if len(versioned := {_VERSION.sub("<version>", word) for word in column}) == 1 and CUT not in versioned:
        return versioned.pop()
    alike = commonprefix(column)  # noqa: RUF071 (these are words, not paths)
    lead = match[0] if (match := _LEAD.match(alike)) else ""
    closing = lead[0] if lead.startswith(("'", '"')) else ""
    if lead.endswith("="):  # As in `--set image.tag=...`, where the key says more than the option.
        key = lead[:-1].removeprefix(closing).rpartition(".")[2]
        previous = key if key.startswith("-") else key.upper()
    elif lead.endswith(":") and previous in _NAMES_IMAGE:
        previous = "--tag"
    return f"{lead}<{_placeholder_name(column, previous)}>{closing}"


def _placeholder_name(column: Sequence[str], option: str) -> str:
    if option in _SHORT_OPTIONS:
        return _SHORT_OPTIONS[option]
    if re.fullmatch(r"--[a-z][a-z-]*|[A-Z][A-Z_]*", option):
        return option.strip("-_").lower().replace("_", "-")
    if all(word.isdecimal() for word in column):
        return "number"
    return "path" if all("/" in word or "." in word for word in column) else "name"
