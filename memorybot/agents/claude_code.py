"""Claude Code: one file a session, under a folder for each working directory."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from memorybot.agents.end_hook import EndHook, SettingsHook
from memorybot.agents.jsonl import Row, Rows, as_name, as_row, as_rows, one_session, text_of
from memorybot.agents.source import (
    LocationClue,
    SessionLocation,
    Source,
    Transcript,
    json_lines_under,
    worktree_named,
)
from memorybot.agents.timeline import Timeline
from memorybot.agents.tools import DENIED, ToolCall, typed_answers
from memorybot.config import variable
from memorybot.records import Session, SessionKind

NAME = "claude-code"
TITLE = "Claude Code"
PROGRAM = "claude"
VARIABLES: tuple[str, ...] = ("CLAUDE_CONFIG_DIR",)
SESSION_VARIABLES: tuple[str, ...] = ("CLAUDE_CODE_SESSION_ID",)
END_HOOK: EndHook | None = SettingsHook(".claude/settings.local.json", "settings.json", ("SessionEnd",))

_CONVERSATION = ("user", "assistant", "attachment")
_MACHINE_FLAGS = ("isMeta", "isCompactSummary", "isSidechain", "isVisibleInTranscriptOnly", "planContent")
_DENIAL = "The user doesn't want to proceed with this tool use"
_DENIAL_FOOTER = "\n\nNote: The user's next message"
_TOOL_SUBJECTS = ("file_path", "notebook_path", "pattern", "query", "url", "skill", "description")
_SKILL_FOLDER = re.compile(r"Base directory for this skill: (.+)")
_SLASH_COMMAND = re.compile(r"(?:<command-message>[^<]*</command-message>\s*)?<command-name>(/?[\w:.-]+)<")

_EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "Write")


def home() -> Path:
    return Path(variable("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def folders(worktrees: Sequence[Path]) -> list[Path]:
    older = [] if variable("CLAUDE_CONFIG_DIR") else [Path.home() / ".config" / "claude" / "projects"]
    return [home() / "projects", *older]


def files(folder: Path) -> Iterable[str]:
    return json_lines_under(folder)


def filed_under(source: Source) -> str:
    return worktree_named(source.path.parent.name, source, lambda path: re.sub("[^A-Za-z0-9]", "-", path))


def recognises(clue: LocationClue) -> bool:
    return clue.row.get("type") in _CONVERSATION and ("sessionId" in clue.row or "uuid" in clue.row)


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    return one_session(source, SessionLocation(as_name(clue.row.get("cwd"))), _read)


def _read(rows: Rows, timeline: Timeline) -> Session:
    reader = _Reader(timeline)
    for line, row in rows:
        reader.take(line, row)
    return reader.session()


class _Reader:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._calls: dict[str, tuple[str, str]] = {}
        self._first_rows: dict[tuple[str, str], str] = {}
        self._facts: dict[str, str] = {}
        self._id = self._slash_command = ""
        self._parents: set[str] = set()
        self._pull_requests: set[str] = set()
        self._kinds: set[SessionKind] = set()

    def take(self, line: int, row: Row) -> None:
        kind = row.get("type")
        if kind == "pr-link":
            self._pull_requests.add(as_name(row.get("prUrl")))
        if kind not in _CONVERSATION:
            return
        self._note_facts(row)
        self._timeline.move_to(line, row.get("timestamp"))
        self._timeline.branch = as_name(row.get("gitBranch")) or self._timeline.branch
        identity = as_name(row.get("uuid")) or f"{self._id}:{line}"
        message = as_row(row.get("message"))
        content = message.get("content")
        text = text_of(content)
        if kind == "assistant":
            # A command that the agent answers was a prompt, and not one such as /context.
            self._timeline.skill(identity, command=self._slash_command)
            self._slash_command = ""
            self._timeline.agent(identity, text)
            self._note_calls(content)
            self._note_tokens(identity, row, message)
        elif kind == "user":
            for block in as_rows(content):
                if block.get("type") == "tool_result":
                    self._take_result(identity, row, block)
            if text and _is_from_person(row):
                self._timeline.human(identity, text, _is_headless(row))
            elif row.get("planContent"):
                self._timeline.agent(identity, text)
            self._note_skill(identity, row, text)
        else:
            self._take_attachment(identity, row)

    def _note_facts(self, row: Row) -> None:
        for name in ("cwd", "gitBranch", "version", "agentId"):
            if name in row and not self._facts.get(name):
                self._facts[name] = as_name(row.get(name))
        # A resumed copy starts with rows under the earlier session's id.
        if row.get("sessionId") != self._id and (session := as_name(row.get("sessionId"))):
            self._parents.add(self._id)
            self._id = session
        if "forkedFrom" in row:
            self._parents.add(as_name(as_row(row["forkedFrom"]).get("sessionId")))
        if row.get("isSidechain"):
            self._kinds.add("subagent")
        elif row.get("type") == "user":
            self._kinds.add("headless" if _is_headless(row) else "interactive")

    def _note_skill(self, identity: str, row: Row, text: str) -> None:
        if not row.get("isMeta"):
            self._slash_command = found[1] if (found := _SLASH_COMMAND.match(text)) else ""
        if found := _SKILL_FOLDER.match(text):
            self._timeline.skill(identity, found[1])
            self._slash_command = ""

    def _note_calls(self, content: object) -> None:
        for block in as_rows(content):
            if block.get("type") == "tool_use":
                call = ToolCall(as_name(block.get("name")), block.get("input"))
                label = f"{call.name} {call.argument(*_TOOL_SUBJECTS)}".strip()
                self._calls[as_name(block.get("id"))] = (label, call.argument("command"))

    def _note_tokens(self, identity: str, row: Row, message: Row) -> None:
        """A response has a row for each of its blocks, and each row repeats the usage so far."""
        used = as_row(message.get("usage"))
        response = (as_name(message.get("id")) or identity, as_name(row.get("requestId")))
        self._timeline.meter.note(
            self._first_rows.setdefault(response, identity),
            as_name(message.get("model")),
            fresh=used.get("input_tokens"),
            output=used.get("output_tokens"),
            cache_read=used.get("cache_read_input_tokens"),
            cache_write=used.get("cache_creation_input_tokens"),
            # Some versions never write a response's last row, and leave the few tokens of its start.
            partial=not message.get("stop_reason"),
        )

    def _take_result(self, identity: str, row: Row, block: Row) -> None:
        call_id = as_name(block.get("tool_use_id"))
        call, command = self._calls.pop(call_id, ("", ""))
        output = text_of(block.get("content"))
        failed = bool(block.get("is_error"))
        details = as_row(row.get("toolUseResult"))
        typed = ""
        if failed and output.startswith(_DENIAL):
            typed = output.partition("the user said:\n")[2].partition(_DENIAL_FOOTER)[0]
            output = DENIED
        elif call.startswith("AskUserQuestion"):
            typed = typed_answers(details.get("questions"), as_row(details.get("answers")).values())
        if command:
            commit = as_row(as_row(details.get("gitOperation")).get("commit"))
            self._timeline.command(identity + call_id, command, output, failed, as_name(commit.get("sha")))
        else:
            name, _, subject = call.partition(" ")
            self._timeline.tool(
                identity + call_id, call, output, failed, [subject] if name in _EDITORS else []
            )
        if typed and not row.get("isSidechain"):
            self._timeline.human(identity, typed)

    def _take_attachment(self, identity: str, row: Row) -> None:
        """A message typed while the agent works is never a `user` row."""
        attachment = as_row(row.get("attachment"))
        queued = (attachment.get("type"), attachment.get("commandMode")) == ("queued_command", "prompt")
        if queued and _is_from_person(row) and _is_from_person(attachment):
            self._timeline.human(identity, text_of(attachment.get("prompt")))

    def session(self) -> Session:
        kinds: tuple[SessionKind, ...] = ("interactive", "headless", "subagent")
        kind = next((each for each in kinds if each in self._kinds), kinds[0])
        own_id = self._id
        if kind == "subagent":  # Its rows carry the parent's id.
            own_id = f"{self._id}/{self._facts.get('agentId') or 'subagent'}"
        return Session(
            agent=NAME,
            id=own_id,
            kind=kind,
            version=self._facts.get("version", ""),
            cwd=self._facts.get("cwd", ""),
            branch=self._facts.get("gitBranch", ""),
            parents=tuple(sorted((self._parents | {self._id}) - {"", own_id})),
            pull_requests=tuple(sorted(self._pull_requests - {""})),
        )


def _is_headless(row: Row) -> bool:
    return row.get("entrypoint") == "sdk-cli"


def _is_from_person(row: Row) -> bool:
    return (
        not any(row.get(flag) for flag in _MACHINE_FLAGS)
        and as_row(row.get("origin")).get("kind", "human") == "human"
        and row.get("promptSource") != "system"
    )
