"""Cursor: one file a session, with no ids, results or folder inside, under a slug of the workspace's path."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path

from memorybot.agents.end_hook import EndHook, SettingsHook
from memorybot.agents.jsonl import Row, Rows, as_name, as_row, as_rows, one_session, text_of
from memorybot.agents.source import LocationClue, SessionLocation, Source, Transcript, worktree_named
from memorybot.agents.timeline import Timeline
from memorybot.agents.tools import ToolCall, Tools
from memorybot.records import Session
from memorybot.text import fingerprint

_TOOLS = Tools(
    shells=("Shell", "run_terminal_cmd"),
    editors=("ApplyPatch", "Delete", "Edit", "EditNotebook", "MultiStrReplace", "StrReplace", "Write"),
)
_TIME = re.compile(r"<timestamp>\w+, ([^<(]{1,40}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SKILL = re.compile(r"^Skill Name: .*\nPath: (.+)", re.MULTILINE)
_OPENING, _CLOSING = "<user_query>", "</user_query>"
# Cursor sends these itself, when a background task ends and when a plan is built.
_MACHINE_QUERIES = (
    "Briefly inform the user about the task result",
    "Implement the plan as specified, it is attached for your reference",
    "Perform any necessary follow-up actions",
)


def read(facts: Session, named_by_cursor: bool, rows: Rows, timeline: Timeline) -> Session:
    """`facts.id` is the file's name. A name that a person chose may be another session's too."""
    scope = time = ""
    repeats: Counter[str] = Counter()

    def identity(*step: object) -> str:
        """Counted among equal steps only, so that it survives the loss of other rows."""
        key = fingerprint(time, *step)
        repeats[key] += 1
        return f"{scope}:{time}:{repeats[key]}"

    for line, row in rows:
        content = as_row(row.get("message")).get("content")
        text = text_of(content)
        context, query = _split(text) if row.get("role") == "user" else ("", "")
        time = _time(context) or time
        timeline.move_to(line, time)
        if not scope:
            if not (named_by_cursor or _UUID.fullmatch(facts.id)):
                facts = facts.but(id=f"{facts.id}-{fingerprint(time, query or text, length=8)}")
            # A fork or a renamed copy opens with the same words at the same time.
            scope = fingerprint(time, query) if time and facts.kind != "subagent" else facts.id
        if query and facts.kind != "subagent" and not any(each in query for each in _MACHINE_QUERIES):
            timeline.human(identity("human", query), query)
            for path in _SKILL.findall(context.partition("<manually_attached_skills>")[2]):
                timeline.skill(identity("skill", path), path)
        elif row.get("role") == "assistant":
            text = text.replace("[REDACTED]", "").strip()
            timeline.agent(identity("agent", text), text)
            for block in as_rows(content):
                if block.get("type") == "tool_use":
                    call = ToolCall(as_name(block.get("name")), block.get("input"))
                    _TOOLS.record(timeline, identity("tool", call.name), call, "", failed=False)
    return facts


def _split(text: str) -> tuple[str, str]:
    """The editor's context and what was typed. An attached file may hold the tags too, but comes first."""
    body, closed, _ = text.rpartition(_CLOSING)
    if not closed:
        return text, ""
    context, opened, query = f"\n{body}".rpartition(f"\n{_OPENING}")
    if not opened:
        context, _, query = body.partition(_OPENING)
    return context, query.strip()


def _time(context: str) -> str:
    if not (found := _TIME.search(context)):
        return ""
    local, sign, hours, minutes = found.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
    try:
        at = datetime.strptime(" ".join(local.split()), "%b %d, %Y, %I:%M %p").replace(
            tzinfo=timezone(offset)
        )
    except ValueError:
        return ""
    return at.isoformat()


_ROLES = {"user:": "user", "assistant:": "assistant", "A:": "assistant"}
_START = re.compile(r"\s*+user:\s++<")
_ARGUMENT = re.compile(r"  (\w+): (.*)")
_CALL = "[Tool call] "
_HIDDEN = ("[Thinking]", "[Tool result]")


def _is_plain_text(start: str) -> bool:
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


NAME = "cursor"
TITLE = "Cursor"
PROGRAM = "cursor-agent"
VARIABLES: tuple[str, ...] = ()
SESSION_VARIABLES: tuple[str, ...] = ()
END_HOOK: EndHook | None = SettingsHook(
    ".cursor/hooks.json",
    "hooks.json",
    ("sessionEnd",),
    entry=lambda command: {"command": command},
    header={"version": 1},
)

_FOLDER = "agent-transcripts"


def home() -> Path:
    return Path.home() / ".cursor"


def folders(worktrees: Sequence[Path]) -> list[Path]:
    slugs = (encode(str(worktree)) for worktree in worktrees for encode in (_slug, _short_slug))
    return [home() / "projects" / slug / _FOLDER for slug in dict.fromkeys(slugs)]


def files(folder: Path) -> Iterable[Path]:
    found = set(folder.rglob("*.jsonl"))
    sessions = {path.stem for path in found}
    return [*found, *(path for path in folder.rglob("*.txt") if path.stem not in sessions)]


def filed_under(source: Source) -> str:
    slug = next((folder.parent.name for folder in source.path.parents if folder.name == _FOLDER), "")
    for encode in (_slug, _short_slug):
        if worktree := worktree_named(slug, source, encode):
            namesakes = _namesakes(Path(worktree))
            return worktree if namesakes <= set(source.worktrees) else ""
    return ""


def _slug(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path.removeprefix("/"))


def _short_slug(path: str) -> str:
    """Accounts differ on whether a run of other characters, as in `/.`, gives one hyphen or several."""
    return re.sub("-+", "-", _slug(path)).strip("-")


def _namesakes(worktree: Path) -> set[Path]:
    """The folders on this machine that would share the worktree's slug, as `a/b` and `a-b` do."""
    wanted = _short_slug(str(worktree))
    found, pending = set(), [Path(worktree.anchor)]
    while pending:
        folder = pending.pop()
        _, names, _ = next(os.walk(folder), ("", [], []))
        for path in (folder / name for name in names if _short_slug(name)):
            slug = _short_slug(str(path))
            if slug == wanted:
                found.add(path.resolve())
            elif wanted.startswith(f"{slug}-"):
                pending.append(path)
    return found


def recognises(clue: LocationClue) -> bool:
    is_message = clue.row.get("role") in ("user", "assistant") and "content" in as_row(
        clue.row.get("message")
    )
    return (is_message and "type" not in clue.row) or _is_plain_text(clue.text)


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    cwd = filed_under(source)
    conversation = partial(read, _facts(source, cwd), _FOLDER in source.path.parts)
    if clue.row:
        return one_session(source, SessionLocation(cwd), conversation)

    def whole() -> Session:
        timeline = Timeline(source.modified)
        return timeline.session(conversation(rows(source.text_lines()), timeline), source.size())

    return [Transcript(SessionLocation(cwd), whole)]


def _facts(source: Source, cwd: str) -> Session:
    folder = source.path.parent
    if folder.name != "subagents":
        return Session(agent=NAME, id=source.name, cwd=cwd)
    parents = () if folder.parent.name == _FOLDER else (folder.parent.name,)
    return Session(agent=NAME, id=source.name, cwd=cwd, kind="subagent", parents=parents)
