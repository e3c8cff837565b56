"""pi: one file a session, holding every branch of its tree, under a folder for each working directory."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from memorybot import assets
from memorybot.agents.end_hook import EndHook, ScriptHook
from memorybot.agents.jsonl import Row, Rows, as_name, as_row, as_rows, as_scalar, one_session, text_of
from memorybot.agents.source import (
    LocationClue,
    SessionLocation,
    Source,
    Transcript,
    json_lines_under,
    worktree_named,
)
from memorybot.agents.timeline import Timeline, without_wrappers, wrappers
from memorybot.agents.tools import ToolCall, Tools
from memorybot.config import variable
from memorybot.records import Session

NAME = "pi"
TITLE = "pi"
PROGRAM = "pi"
VARIABLES: tuple[str, ...] = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")
SESSION_VARIABLES: tuple[str, ...] = ("PI_SESSION_ID",)
END_HOOK: EndHook | None = ScriptHook(
    ".pi/extensions/memorybot.ts",
    lambda command: assets.render("agents/pi-extension.ts.j2", command=json.dumps(command)),
)

_TOOLS = Tools(shells=("bash",), editors=("edit", "write"))
# A skill's body and the files named on the command line come before what was typed.
_WRAPPER = wrappers("(?:skill|file)(?= name=)")
_SKILL = re.compile(r'<skill name="[^"]*" location="([^"]+)"')


def home() -> Path:
    return Path(variable("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()


def folders(worktrees: Sequence[Path]) -> list[Path]:
    moved = variable("PI_CODING_AGENT_SESSION_DIR")
    return [home() / "sessions", *([Path(moved).expanduser()] if moved else [])]


def files(folder: Path) -> Iterable[str]:
    return json_lines_under(folder)


def filed_under(source: Source) -> str:
    return worktree_named(source.path.parent.name, source, _slug)


def _slug(path: str) -> str:
    return "--" + re.sub(r"[/\\:]", "-", path.removeprefix("/")) + "--"


def recognises(clue: LocationClue) -> bool:
    if clue.row.get("type") == "session":
        return {"id", "cwd"} <= clue.row.keys()
    return (
        clue.row.get("type") == "message" and {"role", "timestamp"} <= as_row(clue.row.get("message")).keys()
    )


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    return one_session(source, SessionLocation(as_name(clue.row.get("cwd")) or filed_under(source)), _read)


def _read(rows: Rows, timeline: Timeline) -> Session:
    header: Row = {}
    calls: dict[str, ToolCall] = {}
    for line, row in rows:
        timeline.move_to(line, row.get("timestamp"))
        if row.get("type") == "session":
            header = header or row
        elif row.get("type") == "message":
            message = as_row(row.get("message"))
            # Entry ids will not do: pi makes them up when it upgrades a file. Forks keep the times.
            time = as_scalar(message.get("timestamp") or row.get("timestamp"))
            time = time or f"{as_scalar(header.get('id'))}:{line}"
            _take(timeline, f"{NAME}:{time}", message, calls)
    parent_file = as_name(header.get("parentSession") or header.get("branchedFrom"))
    version = header.get("version", 1)
    return Session(
        agent=NAME,
        id=as_name(header.get("id")),
        version=f"format {version}" if isinstance(version, int) else as_name(version),
        # The file is named <time>_<id>.jsonl, and a Windows path splits at either slash.
        parents=(PureWindowsPath(parent_file).stem.rpartition("_")[2],) if parent_file else (),
    )


def _take(timeline: Timeline, identity: str, message: Row, calls: dict[str, ToolCall]) -> None:
    role, text = message.get("role"), text_of(message.get("content"))
    if role == "user":
        timeline.human(identity, without_wrappers(text, _WRAPPER))
        if skill := _SKILL.match(text):
            timeline.skill(identity, skill[1])
    elif role == "assistant":
        timeline.agent(identity, text)
        used = as_row(message.get("usage"))
        timeline.meter.note(
            identity,
            as_name(message.get("model")),
            fresh=used.get("input"),
            output=used.get("output"),
            cache_read=used.get("cacheRead"),
            cache_write=used.get("cacheWrite"),
        )
        for block in as_rows(message.get("content")):
            if block.get("type") == "toolCall":
                calls[as_name(block.get("id"))] = ToolCall(as_name(block.get("name")), block.get("arguments"))
    elif role == "toolResult":
        call_id = as_name(message.get("toolCallId"))
        call = calls.pop(call_id, ToolCall(as_name(message.get("toolName"))))
        _TOOLS.record(timeline, identity + call_id, call, text, bool(message.get("isError")))
    elif role == "bashExecution":
        # With `!!` the person keeps the output even from the model.
        record = timeline.private_command if message.get("excludeFromContext") else timeline.command
        output = text_of(message.get("output"))
        record(identity, as_name(message.get("command")), output, bool(message.get("exitCode")))
