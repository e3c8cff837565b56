"""What the agent was doing around each human turn."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from memorybot.agents.timeline import loaded
from memorybot.records import Event, Search, TurnContext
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


_SKILL_FILE = re.compile(r"((?>(?:.*?/)??skills/)(?:.*/)?([\w.-]+))/SKILL\.md", re.IGNORECASE)
_AGENTS_FOLDER = re.compile(r"(?:^|/)\.\w")
_SKILLS_FOLDER = re.compile(r"/(?:\.[\w-]+/)?skills?/")
_SKILL_TURNS = 4
# An agent that reads more in one turn is looking them over, and follows none.
_SKILLS_READ = 2
_FILES = 8


@dataclass(frozen=True)
class SkillLoad:
    name: str
    folder: str
    by_reading: bool = False


def loads_in(event: Event) -> list[SkillLoad]:
    if event.kind == "tool" and not event.failed and (skill := loaded(event.text)):
        return [SkillLoad(*skill)]
    if "skill.md" not in event.text.lower():
        return []
    found = (_SKILL_FILE.fullmatch(path) for path in files_read(event))
    # Elsewhere it may be a product's own file. Only Codex, which reads by shell, follows symlinks to those.
    return [
        SkillLoad(each[2], each[1], by_reading=True)
        for each in found
        if each and (event.kind == "command" or _AGENTS_FOLDER.search(each[1]))
    ]


def settings_of(events: Sequence[Event], cwd: str) -> dict[str, TurnContext]:
    """By the key of each human turn."""
    keys = [event.key for event in events if event.kind == "human"]
    stretches: list[list[Event]] = [[]]
    for event in events:
        if event.kind == "human":
            stretches.append([])
        else:
            stretches[-1].append(event)
    changed = [[file for event in each for file in event.files if is_inside(file)] for each in stretches]
    edited = {posixpath.dirname(file) for each in changed for file in each if _SKILL_FILE.fullmatch(file)}
    settings = {}
    skill, turns_ago = "", 0
    for key, stretch, before, after in zip(keys, stretches, changed, changed[1:], strict=False):
        if loads := _followed([load for event in stretch for load in loads_in(event)], edited):
            skill, turns_ago = _last_of_ours(loads, cwd), 0
        files = tuple(dict.fromkeys(before[-_FILES:] + after[:_FILES]))
        in_use = skill and turns_ago < _SKILL_TURNS
        settings[key] = (
            TurnContext(skill=skill, turns_ago=turns_ago, files=files) if in_use else TurnContext(files=files)
        )
        turns_ago += 1
    return settings


def _followed(loads: list[SkillLoad], edited: set[str]) -> list[SkillLoad]:
    is_survey = len({each.name for each in loads if each.by_reading}) > _SKILLS_READ
    return [each for each in loads if not (each.by_reading and (is_survey or each.folder in edited))]


def _last_of_ours(loads: list[SkillLoad], cwd: str) -> str:
    # A plugin's skills are named "plugin:skill".
    foreign = {each.name for each in loads if ":" in each.name or not _is_ours(each.folder, cwd)}
    return next((each.name for each in reversed(loads) if each.name not in foreign), "")


def _is_ours(folder: str, cwd: str) -> bool:
    """A session that runs in a subfolder names the repository's own skills by their whole path."""
    if not folder or is_inside(re.sub(r"^(?:\.\./)+", "", folder)):
        return True
    root = _SKILLS_FOLDER.split(folder)[0]
    if not cwd:
        return not re.match(r"(?:~|\$\w+)(?:/\.|$)", root)
    return root not in ("", "~") and f"{cwd}/".replace("\\", "/").startswith(f"{root}/")
