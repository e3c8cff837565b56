"""Tells what the agent was doing around each human turn: its skill, its files and its searches."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from memorybot.agents.timeline import loaded_skill
from memorybot.records import Event, Search, TurnContext
from memorybot.shell import CUT, READERS, SEARCHERS, Command, commands_in, is_in_checkout, unquoted, word_set

_READ_TOOLS = word_set("read read_file readfile view")
_SEARCH_TOOLS = word_set(
    "codebase_search file_search find glob grep grep_search rg search_file_content semanticsearch"
)
_FILE = re.compile(r"(?!-)[^\s*?|<>,;]*(?:\.[A-Za-z]\w*|[A-Z][a-z]+file)")
_TAKES_VALUE = word_set("-A -B -C -g -m -t -T --exclude --glob --include --type")
_NAMES_PATTERN = word_set("-e -iname -name --regexp")
# How many calls after a search a read may still be its result.
_READ_REACH = 3
_LONGEST_PATTERN = 100
_MOST_SEARCHES = 40

_SKILL_FILE = re.compile(r"((?>(?:.*?/)??skills/)(?:.*/)?([\w.-]+))/SKILL\.md", re.IGNORECASE)
_AGENTS_FOLDER = re.compile(r"(?:^|/)\.\w")
_SKILLS_FOLDER = re.compile(r"/(?:\.[\w-]+/)?skills?/")
# For how many human turns a skill counts as in use.
_SKILL_TURNS = 4
# An agent that reads more in one turn is looking them over, and follows none.
_MOST_SKILLS_READ = 2
_MOST_FILES = 8


@dataclass(frozen=True)
class SkillLoad:
    name: str
    folder: str
    by_reading: bool = False


def turn_contexts(events: Sequence[Event], cwd: str) -> dict[str, TurnContext]:
    """Return the context of each human turn, by the turn's key."""
    keys = [event.key for event in events if event.kind == "human"]
    stretches: list[list[Event]] = [[]]
    for event in events:
        if event.kind == "human":
            stretches.append([])
        else:
            stretches[-1].append(event)
    changed = [
        [file for event in stretch for file in event.files if is_in_checkout(file)] for stretch in stretches
    ]
    edited = {posixpath.dirname(file) for files in changed for file in files if _SKILL_FILE.fullmatch(file)}
    contexts = {}
    skill, turns_ago = "", 0
    for key, stretch, before, after in zip(keys, stretches, changed, changed[1:], strict=False):
        if loads := _followed_loads([load for event in stretch for load in skill_loads(event)], edited):
            skill, turns_ago = _last_own_skill(loads, cwd), 0
        files = tuple(dict.fromkeys(before[-_MOST_FILES:] + after[:_MOST_FILES]))
        in_use = skill and turns_ago < _SKILL_TURNS
        contexts[key] = (
            TurnContext(skill=skill, turns_ago=turns_ago, files=files) if in_use else TurnContext(files=files)
        )
        turns_ago += 1
    return contexts


def skill_loads(event: Event) -> list[SkillLoad]:
    """Return the skills that an event loads, through the agent's tool or by reading their files."""
    if event.kind == "tool" and not event.failed and (skill := loaded_skill(event.text)):
        return [SkillLoad(*skill)]
    if "skill.md" not in event.text.lower():
        return []
    matches = (_SKILL_FILE.fullmatch(path) for path in _files_read(event))
    # Elsewhere it may be a product's own file. Only Codex, which reads by shell, follows symlinks to those.
    return [
        SkillLoad(match[2], match[1], by_reading=True)
        for match in matches
        if match and (event.kind == "command" or _AGENTS_FOLDER.search(match[1]))
    ]


def searches_in(events: Sequence[Event], changed: Collection[str]) -> tuple[Search, ...]:
    """Return each search with the first file that was then read, unless the session changed that file."""
    calls = [event for event in events if event.kind != "agent"]
    reads = [_files_read(event) for event in calls]
    searches: dict[tuple[str, str], Search] = {}
    for index, event in enumerate(calls):
        for pattern in _search_patterns(event):
            file = next((files[0] for files in reads[index + 1 : index + 1 + _READ_REACH] if files), "")
            if is_in_checkout(file) and file not in changed and 0 < len(pattern) <= _LONGEST_PATTERN:
                search = Search(line=event.line, at=event.at, text=pattern, file=file)
                searches.setdefault((pattern, file), search)
    return tuple(searches.values())[:_MOST_SEARCHES]


def _files_read(event: Event) -> list[str]:
    if event.failed:
        return []
    if event.kind == "tool":
        tool, _, path = event.text.partition(" ")
        return [path.replace("\\", "/").removeprefix("./")] if tool.lower() in _READ_TOOLS else []
    commands = commands_in(event.text) if event.kind == "command" else ()
    words = (unquoted(word) for command in commands if _reads(command) for word in command.arguments)
    return [word.removeprefix("./") for word in words if _FILE.fullmatch(word)]


def _reads(command: Command) -> bool:
    writes = any(word.startswith((">", "-i", "--in-place")) for word in command.words)
    return command.program.lower() in READERS and not writes


def _search_patterns(event: Event) -> list[str]:
    if event.kind == "tool":
        tool, _, pattern = event.text.partition(" ")
        return [pattern] if tool.lower() in _SEARCH_TOOLS else []
    commands = commands_in(event.text) if event.kind == "command" else ()
    return [
        _search_pattern(command)
        for command in commands
        if command.program in SEARCHERS or command.head == ("git", "grep")
    ]


def _search_pattern(command: Command) -> str:
    """Return what a command searches for. It is empty if the agent named the files, and so knew where to look."""
    pairs = list(zip(("", *command.arguments), command.arguments, strict=False))
    named = [word for flag, word in pairs if flag in _NAMES_PATTERN]
    plain = [word for flag, word in pairs if word[0] != "-" and flag not in _TAKES_VALUE | _NAMES_PATTERN]
    if not named and (command.program == "find" or "--files" in command.words):
        return ""
    pattern, *places = [*named[:1], *plain] or [""]
    is_narrow = places and all(_FILE.fullmatch(unquoted(place)) for place in places)
    return "" if is_narrow or pattern == CUT else unquoted(pattern)


def _followed_loads(loads: list[SkillLoad], edited: set[str]) -> list[SkillLoad]:
    is_survey = len({load.name for load in loads if load.by_reading}) > _MOST_SKILLS_READ
    return [load for load in loads if not (load.by_reading and (is_survey or load.folder in edited))]


def _last_own_skill(loads: list[SkillLoad], cwd: str) -> str:
    # A plugin's skills are named "plugin:skill".
    foreign = {load.name for load in loads if ":" in load.name or not _is_own_skill_folder(load.folder, cwd)}
    return next((load.name for load in reversed(loads) if load.name not in foreign), "")


def _is_own_skill_folder(folder: str, cwd: str) -> bool:
    """Return whether a skill is the repository's. A session in a subfolder names those by their whole path."""
    if not folder or is_in_checkout(re.sub(r"^(?:\.\./)+", "", folder)):
        return True
    root = _SKILLS_FOLDER.split(folder)[0]
    if not cwd:
        return not re.match(r"(?:~|\$\w+)(?:/\.|$)", root)
    return root not in ("", "~") and f"{cwd}/".replace("\\", "/").startswith(f"{root}/")
