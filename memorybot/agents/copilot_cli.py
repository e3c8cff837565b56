"""GitHub Copilot CLI: one event log a session, shared with its subagents, with all repositories in one tree."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from memorybot.agents.end_hook import EndHook, SettingsHook
from memorybot.agents.jsonl import Row, Rows, as_name, as_row, one_session, text_of
from memorybot.agents.source import LocationClue, SessionLocation, Source, Transcript, worktree_mentioned
from memorybot.agents.timeline import Timeline, TokenCounter, as_count, uncached, unique
from memorybot.agents.tools import DENIED, ToolCall, Tools
from memorybot.config import variable
from memorybot.parsing import yaml_value
from memorybot.records import Session
from memorybot.text import decoded

_NAMES = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
# By model and name.
Report = dict[tuple[str, str], int]


class TokenTotals:
    def __init__(self, meter: TokenCounter) -> None:
        self._meter = meter
        self._run = ""
        self._spoken: Counter[str] = Counter()
        self._reported: Report = {}

    def take(self, identity: str, kind: object, data: Row) -> None:
        self._run = self._run or identity
        if kind == "assistant.message" and (model := as_name(data.get("model"))):
            self._spoken[model] += as_count(data.get("outputTokens")) or 0
            self._meter.note(self._run, model, output=self._spoken[model], partial=True)
        elif kind == "session.shutdown" and (report := _report(data)):
            self._note(report, self._reported if self._carries_on(report) else {})
            self._reported = report
        if kind in ("session.start", "session.resume", "session.shutdown"):
            self._run = identity
            self._spoken.clear()

    def _carries_on(self, report: Report) -> bool:
        """After a resume some versions count on from the last report, and others from zero."""
        if any(report.get(key, 0) < count for key, count in self._reported.items()):
            return False
        now, before, spoken = _output(report), _output(self._reported), self._spoken.total()
        return not spoken or abs(now - before - spoken) <= abs(now - spoken)

    def _note(self, report: Report, earlier: Report) -> None:
        used = {key: count - earlier.get(key, 0) for key, count in report.items()}
        for model in dict.fromkeys(model for model, _ in used):
            sent, output, read, write = (used.get((model, name)) for name in _NAMES)
            fresh = uncached(sent, read, write)
            self._meter.note(self._run, model, fresh=fresh, output=output, cache_read=read, cache_write=write)


def _report(data: Row) -> Report:
    return {
        (as_name(model), name): count
        for model, metrics in as_row(data.get("modelMetrics")).items()
        for name in _NAMES
        if (count := as_count(as_row(as_row(metrics).get("usage")).get(name))) is not None
    }


def _output(report: Report) -> int:
    return sum(count for (_, name), count in report.items() if name == "outputTokens")


NAME = "copilot-cli"
TITLE = "Copilot CLI"
PROGRAM = "copilot"
VARIABLES: tuple[str, ...] = ("COPILOT_HOME",)
SESSION_VARIABLES: tuple[str, ...] = ("COPILOT_AGENT_SESSION_ID",)
END_HOOK: EndHook | None = SettingsHook(
    ".github/hooks/memorybot.json",
    "hooks/memorybot.json",
    ("sessionEnd",),
    entry=lambda command: {"type": "command", "bash": command},
    header={"version": 1},
)

_TOOLS = Tools(shells=("bash", "powershell"), editors=("apply_patch", "create", "edit", "str_replace"))
_CONVERSATION = ("session.start", "session.resume", "user.message", "assistant.message")
_FAILURE = re.compile(r"(?:completed|exited) with exit code -?[1-9]\d*+>\s*+\Z")
_TYPED_ANSWER = "User responded: "


def home() -> Path:
    return Path(variable("COPILOT_HOME") or "~/.copilot").expanduser()


def folders(worktrees: Sequence[Path]) -> list[Path]:
    return [home() / "session-state"]


def files(folder: Path) -> Iterable[Path]:
    return [*folder.glob("*/events.jsonl"), *folder.glob("*.jsonl")]


def filed_under(source: Source) -> str:
    try:
        workspace = as_row(yaml_value(decoded(source.path.with_name("workspace.yaml").read_bytes())))
    except (OSError, ValueError):
        workspace = {}
    return as_name(workspace.get("cwd")) or worktree_mentioned(source)


def recognises(clue: LocationClue) -> bool:
    return clue.row.get("type") in _CONVERSATION and isinstance(clue.row.get("data"), dict)


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    context = as_row(clue.row["data"].get("context"))
    cwd = as_name(context.get("cwd")) or filed_under(source)
    return one_session(source, SessionLocation(cwd, _remote(context)), _read)


def _remote(context: Row) -> str:
    host = as_name(context.get("repositoryHost")) or "github.com"
    return f"https://{host}/{name}" if (name := as_name(context.get("repository"))) else ""


def _read(rows: Rows, timeline: Timeline) -> Session:
    reader = _Reader(timeline)
    for line, row in rows:
        timeline.move_to(line, row.get("timestamp"))
        reader.take(line, row, as_row(row.get("data")))
    return reader.session()


class _Reader:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._runs = TokenTotals(timeline.meter)
        self._start: Row = {}
        self._calls: dict[str, ToolCall] = {}

    def take(self, line: int, row: Row, data: Row) -> None:
        kind = row.get("type")
        identity = unique(as_name(row.get("id")) or f"#{line}", as_name(self._start.get("sessionId")))
        in_subagent = row.get("agentId") or data.get("parentToolCallId")
        call_id = as_name(data.get("toolCallId"))
        self._runs.take(identity, kind, data)
        if kind in ("session.start", "session.resume", "session.context_changed"):
            self._start = self._start or (data if kind == "session.start" else {})
            context = as_row(data.get("context")) or data
            self._timeline.branch = as_name(context.get("branch")) or self._timeline.branch
        elif kind == "user.message":
            injected = data.get("source") not in (None, "", "user") or data.get("isAutopilotContinuation")
            if not (in_subagent or injected):
                self._timeline.human(identity, text_of(data.get("content")))
        elif kind == "assistant.message" and not in_subagent:
            self._timeline.agent(identity, text_of(data.get("content")))
        elif kind == "tool.execution_start":
            self._calls[call_id] = ToolCall(as_name(data.get("toolName")), data.get("arguments"))
        elif kind == "tool.execution_complete":
            self._take_result(identity, self._calls.pop(call_id, ToolCall()), data)
        elif kind == "skill.invoked" and not in_subagent:
            self._timeline.skill(identity, as_name(data.get("path")))
        elif kind == "permission.completed":
            self._take_permission(identity, call_id, as_row(data.get("result")))

    def _take_result(self, identity: str, call: ToolCall, data: Row) -> None:
        output = text_of(
            as_row(data.get("result")).get("content") or as_row(data.get("error")).get("message")
        )
        # A command that failed still counts as a success of the tool.
        failed = data.get("success") is False or (
            call.name in _TOOLS.shells and _FAILURE.search(output[-200:])
        )
        _TOOLS.record(self._timeline, identity, call, output, bool(failed))
        if call.name == "ask_user" and output.startswith(_TYPED_ANSWER):
            self._timeline.human(identity, output.removeprefix(_TYPED_ANSWER))

    def _take_permission(self, identity: str, call_id: str, result: Row) -> None:
        """Whoever asked, a subagent too, it is the person who answers."""
        if result.get("kind") == "denied-interactively-by-user":
            _TOOLS.record(self._timeline, identity, self._calls.pop(call_id, ToolCall()), DENIED, failed=True)
            self._timeline.human(identity, text_of(result.get("feedback")))

    def session(self) -> Session:
        context = as_row(self._start.get("context"))
        spawner = as_name(self._start.get("detachedFromSpawningParentSessionId"))
        return Session(
            agent=NAME,
            id=as_name(self._start.get("sessionId")),
            version=as_name(self._start.get("copilotVersion")),
            branch=as_name(context.get("branch")),
            remote=_remote(context),
            parents=(spawner,) if spawner else (),
        )
