"""Codex: one rollout file a thread, with all repositories in one tree."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from memorybot.agents.end_hook import EndHook, SettingsHook
from memorybot.agents.jsonl import Row, Rows, as_name, as_row, as_scalar, one_session, text_of, text_parts
from memorybot.agents.source import (
    LocationClue,
    SessionLocation,
    Source,
    Transcript,
    json_lines_under,
    worktree_mentioned,
)
from memorybot.agents.timeline import Timeline, uncached
from memorybot.agents.tools import PATCHED_FILE
from memorybot.config import variable
from memorybot.records import Session, SessionKind

NAME = "codex"
TITLE = "Codex"
PROGRAM = "codex"
VARIABLES: tuple[str, ...] = ("CODEX_HOME",)
SESSION_VARIABLES: tuple[str, ...] = ("CODEX_THREAD_ID", "CODEX_SESSION_ID")
# Older versions have no SessionEnd, and Stop ends every turn.
END_HOOK: EndHook | None = SettingsHook(
    ".codex/hooks.json",
    "hooks.json",
    ("SessionEnd", "Stop"),
    reminder="Codex skips a hook until you trust it: run /hooks there once.",
)

_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
# These return more output of a command that is still running.
_POLLS = ("wait", "write_stdin")
_SCRIPTED_COMMAND = re.compile(r"""\bcmd"?: ?("(?:[^"\\\n]|\\.)*+")""")
_SKILL = re.compile(r"<skill>\s*<name>[^<]*</name>\s*<path>([^<]+)</path>")
_FAILURE = re.compile(
    r"^(?:(?:Process exited with code|Exit code:) -?[1-9]|Script failed|(?:exec command|patch) rejected)",
    re.MULTILINE,
)


def home() -> Path:
    return Path(variable("CODEX_HOME") or "~/.codex").expanduser()


def folders(worktrees: Sequence[Path]) -> list[Path]:
    return [home() / "sessions", home() / "archived_sessions"]


def files(folder: Path) -> Iterable[str]:
    return json_lines_under(folder)


def filed_under(source: Source) -> str:
    return worktree_mentioned(source)


def recognises(clue: LocationClue) -> bool:
    return clue.row.get("type") in ("session_meta", "turn_context", "event_msg") and "payload" in clue.row


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    payload = as_row(clue.row["payload"])
    remote = as_name(as_row(payload.get("git")).get("repository_url"))
    return one_session(source, SessionLocation(as_name(payload.get("cwd")), remote), _read)


def _read(rows: Rows, timeline: Timeline) -> Session:
    reader = _Reader(timeline)
    for line, row in rows:
        timeline.move_to(line, row.get("timestamp"))
        reader.take(as_name(row.get("type")), as_row(row.get("payload")))
    return reader.session()


class _Reader:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._meta: Row = {}
        self._threads: set[str] = set()
        self._thread = self._turn = ""
        self._repeats: Counter[tuple[str, str, int]] = Counter()
        self._calls: dict[str, tuple[str, str, list[str]]] = {}
        self._last_command = self._model = self._running_total = ""

    @property
    def _scope(self) -> str:
        """Older rollouts have no turn ids."""
        return self._turn or self._thread

    def take(self, kind: str, payload: Row) -> None:
        detail = payload.get("type")
        if kind == "session_meta":
            # A fork replays its parent's header after its own.
            self._meta = self._meta or payload
            self._thread = as_name(payload.get("id"))
            self._threads.add(self._thread)
        elif kind == "turn_context" or detail == "task_started":
            self._turn = as_name(payload.get("turn_id")) or self._turn
            self._model = as_name(payload.get("model")) or self._model
            if detail == "task_started" and payload.get("turn_id"):
                self._repeats.clear()
        elif detail == "token_count":
            self._note_tokens(as_row(payload.get("info")))
        elif kind == "event_msg":
            self._take_event(payload)
        # Messages among response items are no substitute for events: they also carry injected text.
        elif kind == "response_item" and detail in _CALLS:
            self._note_call(payload)
        elif kind == "response_item" and detail in _OUTPUTS:
            self._take_output(payload)
        elif payload.get("role") == "user" and (skill := _SKILL.match(text_of(payload.get("content")))):
            self._timeline.skill(self._identity("skill", skill[1]), skill[1])

    def _take_event(self, payload: Row) -> None:
        """Legacy rollouts have message events; paginated ones have completed items."""
        item = as_row(payload.get("item")) if payload.get("type") == "item_completed" else payload
        kind = as_name(item.get("type"))
        text = text_of(item.get("message") or item.get("content"))
        if kind in ("user_message", "UserMessage") and self._kind() != "subagent":
            self._timeline.human(self._identity(kind, text), text, self._kind() == "headless")
        elif kind in ("agent_message", "AgentMessage"):
            self._timeline.agent(self._identity(kind, text), text)
        elif kind == "CommandExecution":
            # This is what really ran, so the script that asked for it need not be kept too.
            self._calls = {key: call for key, call in self._calls.items() if not call[1]}
            output = text_of(item.get("aggregated_output") or item.get("stdout"))
            command = _command_line(item.get("command"))
            self._timeline.command(
                self._identity(kind, command), command, output, bool(item.get("exit_code"))
            )

    def _note_tokens(self, info: Row) -> None:
        """The running total only tells a new call from a repeated report: forks inherit it, and it can restart."""
        so_far, used = as_row(info.get("total_token_usage")), as_row(info.get("last_token_usage"))
        running_total = f"{as_scalar(so_far.get('input_tokens'))}:{as_scalar(so_far.get('output_tokens'))}"
        if not so_far or running_total == self._running_total:
            return
        self._running_total = running_total
        read, write = used.get("cached_input_tokens"), used.get("cache_write_input_tokens")
        self._timeline.meter.note(
            f"{self._scope}:{running_total}",
            self._model,
            fresh=uncached(used.get("input_tokens"), read, write),
            output=used.get("output_tokens"),
            cache_read=read,
            cache_write=write,
        )

    def _identity(self, kind: str, text: str) -> str:
        """A fork replays turns with new times and the same turn ids."""
        key = (kind, self._scope, hash(text))
        self._repeats[key] += 1
        return f"{self._scope}:{self._repeats[key]}"

    def _note_call(self, payload: Row) -> None:
        name = as_name(payload.get("name"))
        source = "".join(text_parts(payload.get("arguments") or payload.get("input")))
        arguments = as_row(_parse(source))
        command = _command_line(arguments.get("cmd") or arguments.get("command"))
        if name == "exec":
            command = "\n".join(as_name(_parse(each)) for each in _SCRIPTED_COMMAND.findall(source))
        if not command and (name in _POLLS or "tools.write_stdin(" in source):
            command = self._last_command
        self._last_command = command or self._last_command
        patched = PATCHED_FILE.findall(source)
        self._calls[as_name(payload.get("call_id"))] = (" ".join([name, *patched]), command, patched)

    def _take_output(self, payload: Row) -> None:
        call_id = as_name(payload.get("call_id"))
        call, command, patched = self._calls.pop(call_id, ("", "", []))
        output = "\n".join(map(_unwrap, text_parts(payload.get("output"))))
        failed = bool(_FAILURE.search(output[:400]))
        if command:
            self._timeline.command(self._scope + call_id, command, output, failed)
        else:
            self._timeline.tool(self._scope + call_id, call, output, failed, patched)

    def _kind(self) -> SessionKind:
        source = self._meta.get("source")
        if "subagent" in as_row(source) or self._meta.get("thread_source") == "subagent":
            return "subagent"
        return "headless" if source == "exec" else "interactive"

    def session(self) -> Session:
        meta, git = self._meta, as_row(self._meta.get("git"))
        spawn = as_row(as_row(as_row(meta.get("source")).get("subagent")).get("thread_spawn"))
        named = (meta.get("forked_from_id"), meta.get("parent_thread_id"), spawn.get("parent_thread_id"))
        own_id = as_name(meta.get("id"))
        return Session(
            agent=NAME,
            id=own_id,
            kind=self._kind(),
            version=as_name(meta.get("cli_version")),
            cwd=as_name(meta.get("cwd")),
            branch=as_name(git.get("branch")),
            remote=as_name(git.get("repository_url")),
            parents=tuple(sorted({*self._threads, *map(as_name, named)} - {"", own_id})),
        )


def _parse(source: str) -> object:
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return None


def _command_line(command: object) -> str:
    if not isinstance(command, list):
        return as_name(command)
    words = [as_name(word) for word in command]
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else " ".join(words)


def _unwrap(part: str) -> str:
    """Some versions give a command's result as JSON inside the text."""
    result = as_row(_parse(part)) if part.startswith("{") else {}
    if not isinstance(result.get("output"), str):
        return part
    code = result.get("exit_code", as_row(result.get("metadata")).get("exit_code"))
    return f"Exit code: {code}\n{result['output']}" if code else str(result["output"])
