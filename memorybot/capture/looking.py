"""What an agent searched for and what it read, with its own tools or in a shell."""

import re
from collections.abc import Collection, Sequence

from memorybot.records import Event, Search
from memorybot.shell import CUT, READERS, SEARCHERS, Command, commands_in, is_inside, names, unquoted

_READ_TOOLS = names("read read_file readfile view")
_SEARCH_TOOLS = names(
    "codebase_search file_search find glob grep grep_search rg search_file_content semanticsearch"
)
_FILE = re.compile(r"(?!-)[^\s*?|<>,;]*(?:\.[A-Za-z]\w*|[A-Z][a-z]+file)")
_TAKES_VALUE = names("-A -B -C -g -m -t -T --exclude --glob --include --type")
_NAMES_PATTERN = names("-e -iname -name --regexp")
# How many calls after a search a read may still be its result.
_REACH = 3
_LONGEST_PATTERN = 100
_SEARCHES = 40


def files_read(event: Event) -> list[str]:
    if event.failed:
        return []
    if event.kind == "tool":
        tool, _, path = event.text.partition(" ")
        return [path.replace("\\", "/").removeprefix("./")] if tool.lower() in _READ_TOOLS else []
    commands = commands_in(event.text) if event.kind == "command" else ()
    words = (unquoted(word) for each in commands if _reads(each) for word in each.arguments)
    return [word.removeprefix("./") for word in words if _FILE.fullmatch(word)]


def _reads(command: Command) -> bool:
    writes = any(word.startswith((">", "-i", "--in-place")) for word in command.words)
    return command.program.lower() in READERS and not writes


def searches_in(events: Sequence[Event], changed: Collection[str]) -> tuple[Search, ...]:
    """Each with the first file that was then read, unless the session changed it."""
    calls = [event for event in events if event.kind != "agent"]
    reads = [files_read(event) for event in calls]
    found: dict[tuple[str, str], Search] = {}
    for index, event in enumerate(calls):
        for pattern in _patterns(event):
            file = next((files[0] for files in reads[index + 1 : index + 1 + _REACH] if files), "")
            if is_inside(file) and file not in changed and 0 < len(pattern) <= _LONGEST_PATTERN:
                found.setdefault(
                    (pattern, file), Search(line=event.line, at=event.at, text=pattern, file=file)
                )
    return tuple(found.values())[:_SEARCHES]


def _patterns(event: Event) -> list[str]:
    if event.kind == "tool":
        tool, _, pattern = event.text.partition(" ")
        return [pattern] if tool.lower() in _SEARCH_TOOLS else []
    commands = commands_in(event.text) if event.kind == "command" else ()
    return [_pattern(each) for each in commands if each.program in SEARCHERS or each.head == ("git", "grep")]


def _pattern(command: Command) -> str:
    """Empty for a search inside named files, as the agent knew where to look."""
    pairs = list(zip(("", *command.arguments), command.arguments, strict=False))
    named = [word for flag, word in pairs if flag in _NAMES_PATTERN]
    plain = [word for flag, word in pairs if word[0] != "-" and flag not in _TAKES_VALUE | _NAMES_PATTERN]
    if not named and (command.program == "find" or "--files" in command.words):
        return ""
    pattern, *places = [*named[:1], *plain] or [""]
    is_narrow = places and all(_FILE.fullmatch(unquoted(each)) for each in places)
    return "" if is_narrow or pattern == CUT else unquoted(pattern)
