"""Turns Cursor's older text transcripts into the rows of the newer ones."""

import re
from collections.abc import Sequence

from memorybot.agents.jsonl import Row, Rows

_ROLES = {"user:": "user", "assistant:": "assistant", "A:": "assistant"}
_START = re.compile(r"\s*+user:\s++<")
_ARGUMENT = re.compile(r"  (\w+): (.*)")
_CALL = "[Tool call] "
_HIDDEN = ("[Thinking]", "[Tool result]")


def recognises(start: str) -> bool:
    return bool(_START.match(start))


def rows(lines: Sequence[str]) -> Rows:
    starts = [number for number in range(len(lines)) if _starts_turn(lines, number)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        role, body = _ROLES[lines[start].rstrip()], lines[start + 1 : end]
        content = "\n".join(body) if role == "user" else _blocks(body)
        yield start + 1, {"role": role, "message": {"content": content}}


def _starts_turn(lines: Sequence[str], number: int) -> bool:
    """Pasted YAML has such labels too, so a real one must stand where Cursor puts it."""
    role = _ROLES.get(lines[number].rstrip())
    if role == "user":
        return "".join(lines[number + 1 : number + 3]).lstrip().startswith("<")
    return bool(role) and not lines[number - 1].strip()


def _blocks(lines: Sequence[str]) -> list[Row]:
    spoken: list[str] = []
    calls: list[Row] = []
    section = "text"
    for line in lines:
        if line.startswith(_CALL):
            section = "call"
            calls.append({"type": "tool_use", "name": line.removeprefix(_CALL).strip(), "input": {}})
        elif line.startswith(_HIDDEN):
            section = "hidden"
        elif section == "call" and (argument := _ARGUMENT.fullmatch(line)):
            calls[-1]["input"].setdefault(argument[1], argument[2])
        elif section == "text":
            spoken.append(line)
    return [{"type": "text", "text": "\n".join(spoken)}, *calls]
