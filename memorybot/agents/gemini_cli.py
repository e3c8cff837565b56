"""Gemini CLI: a change log a session, or in older versions one JSON document, under a folder a project."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from memorybot.agents.end_hook import EndHook, SettingsHook
from memorybot.agents.jsonl import (
    Row,
    Rows,
    as_name,
    as_row,
    as_rows,
    decode,
    one_session,
    text_of,
    text_parts,
)
from memorybot.agents.source import LocationClue, SessionLocation, Source, Transcript, worktree_named
from memorybot.agents.timeline import (
    Timeline,
    TokenCounter,
    total,
    uncached,
    unique,
    without_wrappers,
    wrappers,
)
from memorybot.agents.tools import ToolCall, Tools, typed_answers
from memorybot.config import variable
from memorybot.records import Session

NAME = "gemini-cli"
TITLE = "Gemini CLI"
PROGRAM = "gemini"
VARIABLES: tuple[str, ...] = ("GEMINI_CLI_HOME",)
# Only its hooks get GEMINI_SESSION_ID.
SESSION_VARIABLES: tuple[str, ...] = ()
END_HOOK: EndHook | None = SettingsHook(".gemini/settings.json", "settings.json", ("SessionEnd",))

_TOOLS = Tools(shells=("run_shell_command",), editors=("replace", "write_file"))
_MESSAGE_TYPES = ("user", "gemini", "info", "error", "warning")
_FINISHED = ("success", "error", "cancelled")
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)
_SKILL_FOLDER = re.compile(r"^[ \t]*((?:/|[A-Za-z]:).*)[/\\]$", re.MULTILINE)
_PLAN_REJECTED = "Plan rejected. User feedback: "

_WRAPPER = wrappers("session_context|hook_context|state_snapshot|scratchpad")
_STEERING = ("User steering update:", "User hints:")
_REFERENCED_FILES = "--- Content from referenced files ---"
_SLASH_COMMAND = re.compile(r"/[\w:.-]++(?:\s++|$)")
_MACHINE_OPENINGS = (
    "Here is a summary of changes in the user's editor context",
    "Here is the user's editor context",
    "I ran the following shell command:",
    "System: Please continue.",
    "System: Potential loop detected.",
    "This is the Gemini CLI. We are setting up the context",
    "[Function Response:",
    "[System: You previously",
)


def home() -> Path:
    return Path(variable("GEMINI_CLI_HOME") or "~").expanduser() / ".gemini"


def folders(worktrees: Sequence[Path]) -> list[Path]:
    return [home() / "tmp"]


def files(folder: Path) -> Iterable[Path]:
    return (path for path in folder.glob("*/chats/**/*.json*") if path.suffix in (".json", ".jsonl"))


def filed_under(source: Source) -> str:
    project = next((folder.parent for folder in source.path.parents[:2] if folder.name == "chats"), None)
    if project is None:
        return ""
    if marked := as_name(os.fsdecode(_contents(project / ".project_root"))).strip():
        return marked
    registry = as_row(as_row(decode(_contents(project.parent.parent / "projects.json"))).get("projects"))
    registered = (as_name(path) for path, slug in registry.items() if slug == project.name)
    return next(registered, "") or worktree_named(project.name, source, _project_hash)


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _project_hash(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def recognises(clue: LocationClue) -> bool:
    rows = [clue.row, *as_rows(clue.row.get("messages"))]
    return {"sessionId", "projectHash"} <= clue.row.keys() or any(row.get("type") == "gemini" for row in rows)


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    cwd = filed_under(source) or worktree_named(as_name(clue.row.get("projectHash")), source, _project_hash)
    return one_session(source, SessionLocation(cwd), partial(_read, source, cwd))


def _read(source: Source, cwd: str, rows: Rows, timeline: Timeline) -> Session:
    header, messages = _replay(rows)
    own_id = as_name(header.get("sessionId")) or source.name
    is_subagent = header.get("kind") == "subagent"
    timeline.move_to(1, header.get("startTime"))
    for name, (line, message) in messages.items():
        timeline.move_to(line, message.get("timestamp"))
        identity = unique(name, own_id)
        if message.get("type") == "user" and not is_subagent:
            timeline.human(identity, _typed(message))
        elif message.get("type") == "gemini":
            content = message.get("content")
            spoken = [part for part in as_rows(content) if not part.get("thought")]
            timeline.agent(identity, text_of(content if isinstance(content, str) else spoken))
            _note_tokens(timeline.meter, identity, message)
            for number, call in enumerate(as_rows(message.get("toolCalls"))):
                _take_call(timeline, f"{identity}:{as_name(call.get('id')) or number}", call, is_subagent)
    parent = source.path.parent
    return Session(
        agent=NAME,
        id=own_id,
        kind="subagent" if is_subagent else "interactive",
        cwd=cwd or _folder_with_hash(header.get("projectHash"), (each for _, each in messages.values())),
        parents=(parent.name,) if is_subagent and parent.parent.name == "chats" else (),
        skipped_lines=sum(each.get("type") not in _MESSAGE_TYPES for _, each in messages.values()),
    )


def _replay(rows: Rows) -> tuple[Row, dict[str, tuple[int, Row]]]:
    """The header, and the last state of each message at its first line.

    Snapshots in `$set` are passed over: they hold summaries, and earlier turns under new ids.
    """
    header: Row = {}
    messages: dict[str, tuple[int, Row]] = {}
    for line, row in rows:
        if "sessionId" in row and "type" not in row:
            header = header or row
        listed = list(enumerate(as_rows(row.get("messages")), len(messages) + 1))
        for position, message in listed or ([(line, row)] if "type" in row else []):
            name = as_name(message.get("id")) or f"#{position}"
            messages[name] = (messages.get(name, (position,))[0], message)
    return header, messages


def _note_tokens(meter: TokenCounter, identity: str, message: Row) -> None:
    used = as_row(message.get("tokens"))
    meter.note(
        identity,
        as_name(message.get("model")),
        fresh=uncached(total(used.get("input"), used.get("tool")), used.get("cached")),
        output=total(used.get("output"), used.get("thoughts")),
        cache_read=used.get("cached"),
    )


def _typed(message: Row) -> str:
    if shown := text_of(message.get("displayContent")):  # What was typed, before it was expanded.
        return shown[command.end() :] if (command := _SLASH_COMMAND.match(shown)) else shown
    content = message.get("content")
    parts = [part.strip() for part in text_parts(content)]
    hints = [part for part in parts if part.startswith(_STEERING)]
    if hints or any("functionResponse" in part for part in as_rows(content)):
        return "\n".join(hint.partition("<user_input>")[2].rpartition("</user_input>")[0] for hint in hints)
    text = "\n".join(part for part in parts if not part.startswith(_MACHINE_OPENINGS))
    text = without_wrappers(text.partition(_REFERENCED_FILES)[0], _WRAPPER).strip()
    return "" if text == "Please continue." or _SLASH_COMMAND.fullmatch(text) else text


def _take_call(timeline: Timeline, identity: str, record: Row, is_subagent: bool) -> None:
    if record.get("status") not in _FINISHED:
        return
    call = ToolCall(as_name(record.get("name")), record.get("args"))
    results = (as_row(part.get("functionResponse")) for part in as_rows(record.get("result")))
    response = as_row(next(filter(None, results), {}).get("response"))
    output = text_of(response.get("error") or response.get("output"))
    # A command that failed still has the status "success".
    codes = _EXIT_CODE.findall(output) if call.name in _TOOLS.shells else []
    failed = record["status"] != "success" or bool(response.get("error")) or codes[-1:] not in ([], ["0"])
    _TOOLS.record(timeline, identity, call, _printed(output), failed)
    if call.name == "activate_skill" and not failed:
        folder = _SKILL_FOLDER.search(output.rpartition("<available_resources>")[2])
        timeline.skill(identity, folder[1] if folder else "")
    if not is_subagent:
        timeline.human(identity, _reply(call, output))


def _printed(output: str) -> str:
    """Git's commit line must start a line, and the label would stand before it."""
    return re.sub(r"^(?:Output|Stdout): ", "", output, count=1, flags=re.MULTILINE)


def _reply(call: ToolCall, output: str) -> str:
    if call.name == "exit_plan_mode" and output.startswith(_PLAN_REJECTED):
        return output.removeprefix(_PLAN_REJECTED).partition("\n\nThe plan is stored at:")[0]
    if call.name == "ask_user":
        answers = as_row(as_row(decode(output.encode(errors="replace"))).get("answers"))
        return typed_answers(as_row(call.arguments).get("questions"), answers.values())
    return ""


def _folder_with_hash(project_hash: object, messages: Iterable[Row]) -> str:
    """A file that was moved names its folder only by a hash, but its tools were given paths below it."""
    calls = (ToolCall("", call.get("args")) for each in messages for call in as_rows(each.get("toolCalls")))
    above = {
        str(folder) for call in calls for file in call.files for folder in PurePosixPath(file[:500]).parents
    }
    return next((folder for folder in above if _project_hash(folder) == project_hash), "")
