"""What agents' tool calls have in common."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from memorybot.agents.jsonl import as_name, as_row, as_rows
from memorybot.agents.timeline import Timeline

PATCHED_FILE = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)")
DENIED = "Denied by the user."

_FILE_KEYS = ("file_path", "filePath", "path", "absolute_path", "target_file", "target_notebook")
_SUBJECT_KEYS = ("pattern", "glob_pattern", "query", "search_term", *_FILE_KEYS, "url", "name", "description")
_PATCH_KEYS = ("patchText", "patch", "input")


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is an object, or the bare text of a patch."""

    name: str = ""
    arguments: object = None

    def argument(self, *keys: str) -> str:
        given = as_row(self.arguments)
        for key in keys:
            if key in given and (value := as_name(given[key])):
                return value
        return ""

    @property
    def files(self) -> list[str]:
        patch = as_name(self.arguments) or self.argument(*_PATCH_KEYS)
        return PATCHED_FILE.findall(patch) or list(filter(None, [self.argument(*_FILE_KEYS)]))


@dataclass(frozen=True)
class Tools:
    """An agent's names for the tools that run commands and those that change files."""

    shells: tuple[str, ...]
    editors: tuple[str, ...]

    def record(self, timeline: Timeline, identity: str, call: ToolCall, output: str, failed: bool) -> None:
        if call.name in self.shells and (command := call.argument("command")):
            timeline.command(identity, command, output, failed)
        elif call.name in self.editors:
            files = call.files
            timeline.tool(identity, " ".join([call.name, *files]), output, failed, files)
        else:
            timeline.tool(identity, f"{call.name} {call.argument(*_SUBJECT_KEYS)}".strip(), output, failed)


def typed_answers(questions: object, answers: Iterable[object]) -> str:
    """Answers to the agent's questions, less the options that the agent wrote itself."""
    options = (option for each in as_rows(questions) for option in as_rows(each.get("options")))
    labels = [as_name(option.get("label")) for option in options]
    given = map(as_name, answers)
    return "\n".join(answer for answer in given if not any(label and label in answer for label in labels))
