"""OpenCode: one SQLite database for all repositories, a tree of JSON files before that, and exports."""

import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from memorybot.agents.end_hook import EndHook
from memorybot.agents.jsonl import (
    Row,
    Rows,
    as_name,
    as_row,
    as_rows,
    as_scalar,
    decode,
    document,
    one_session,
    text_of,
)
from memorybot.agents.source import (
    Blob,
    LocationClue,
    SessionLocation,
    Source,
    SourceUnavailableError,
    Transcript,
    UnreadableError,
    worktree_mentioned,
)
from memorybot.agents.timeline import Timeline, TokenCounter, total
from memorybot.agents.tools import DENIED, ToolCall, Tools, typed_answers
from memorybot.config import variable
from memorybot.records import Session, SessionKind

NAME = "opencode"

_TOOLS = Tools(shells=("bash", "shell"), editors=("apply_patch", "edit", "multiedit", "patch", "write"))
_DENIAL = "The user rejected permission to use this specific tool call"


def read(info: Row, messages: Sequence[Row], timeline: Timeline) -> Session:
    own_id, kind = as_name(info.get("id")), _kind(info)
    repeats: Counter[str] = Counter()
    for number, message in enumerate(messages, 1):
        about, parts = _shape(message)
        time = as_row(about.get("time"))
        timeline.move_to(number, time.get("created"))
        # A fork gives its copies new ids and keeps their times. Subagents can start in the same instant.
        scope = own_id if kind == "subagent" or not time.get("created") else NAME
        moment = f"{scope}:{as_scalar(time.get('created'))}:{as_scalar(about.get('role'))}"
        repeats[moment] += 1
        identity = f"{moment}:{repeats[moment]}"
        _note_tokens(timeline.meter, identity, about)
        if about.get("role") == "user" and kind != "subagent":
            typed = (
                part for part in _of_type("text", parts) if not (part.get("synthetic") or part.get("ignored"))
            )
            timeline.human(identity, text_of(list(typed)), kind == "headless")
        elif about.get("role") == "assistant" and about.get("summary") is not True:
            # The last message is stored while it is still being written.
            if number < len(messages) or time.get("completed"):
                timeline.agent(identity, text_of(_of_type("text", parts)))
            for position, part in enumerate(_of_type("tool", parts)):
                _take_tool(timeline, f"{identity}:{position}", part)
        elif about.get("role") == "shell" and about.get("status") != "running":
            output = text_of(as_row(about.get("output")).get("output") or about.get("output"))
            timeline.command(identity, as_name(about.get("command")), output, bool(about.get("exit")))
    relatives = (info.get("parentID"), as_row(info.get("fork")).get("sessionID"))
    return Session(
        agent=NAME,
        id=own_id,
        kind=kind,
        version=as_name(info.get("version")),
        cwd=as_name(info.get("directory")),
        parents=tuple(filter(None, map(as_name, relatives))),
    )


def _kind(info: Row) -> SessionKind:
    if info.get("parentID"):
        return "subagent"
    # `opencode run` forbids the agent to ask questions, since nobody is there to answer.
    rules = ((rule.get("permission"), rule.get("action")) for rule in as_rows(info.get("permission")))
    return "headless" if ("question", "deny") in rules else "interactive"


def _shape(message: Row) -> tuple[Row, list[Row]]:
    if "info" in message:
        return as_row(message["info"]), as_rows(message.get("parts"))
    parts = as_rows(message.get("content")) or [{"type": "text", "text": message.get("text")}]
    return message | {"role": message.get("type")}, parts


def _of_type(kind: str, parts: list[Row]) -> list[Row]:
    return [part for part in parts if part.get("type") == kind]


def _note_tokens(meter: TokenCounter, identity: str, about: Row) -> None:
    used = as_row(about.get("tokens"))
    cache = as_row(used.get("cache"))
    # Older versions count reasoning as output too. Their total shows that, unless they are too old for one.
    if "total" in used:
        included = used["total"] == total(*map(used.get, ("input", "output")), *cache.values())
    else:
        included = "modelID" in about
    meter.note(
        identity,
        as_name(about.get("modelID") or as_row(about.get("model")).get("id")),
        fresh=used.get("input"),
        output=total(used.get("output"), None if included else used.get("reasoning")),
        cache_read=cache.get("read"),
        cache_write=cache.get("write"),
    )


def _take_tool(timeline: Timeline, identity: str, part: Row) -> None:
    state = as_row(part.get("state"))
    if state.get("status") not in ("completed", "error"):
        return
    call = ToolCall(as_name(part.get("tool") or part.get("name")), state.get("input"))
    details = as_row(state.get("metadata"))
    error = text_of(as_row(state.get("error")).get("message") or state.get("error")).removeprefix("Error: ")
    output = error or text_of(state.get("output") or state.get("content"))
    typed = ""
    if error.startswith(_DENIAL):
        output, typed = DENIED, error.partition("with the following feedback: ")[2]
    elif call.name == "question" and isinstance(answers := details.get("answers"), list):
        given = (answer for each in answers if isinstance(each, list) for answer in each)
        typed = typed_answers(as_row(call.arguments).get("questions"), given)
    # A command that failed is still "completed", and so is a call that the model got wrong.
    failed = state["status"] == "error" or bool(details.get("exit")) or call.name == "invalid"
    _TOOLS.record(timeline, identity, call, output, failed)
    if call.name == "skill" and not failed:
        timeline.skill(identity, as_name(details.get("dir")))
    timeline.human(identity, typed)


MAGIC = "SQLite format 3\0"

# No other table is ever read, and each of these only if it has the columns given.
_TABLES = {
    "session_v2": {"id", "directory"},
    "session_message": {"id", "session_id", "type", "seq", "data"},
    "session_part": {"message_id", "session_id", "ordinal", "type", "data"},
    "session": {"id", "directory"},
    "message": {"id", "session_id", "time_created", "data"},
    "part": {"id", "message_id", "session_id", "data"},
}
_SESSION_FACTS = ("id", "directory", "version", "parent_id", "fork_session_id", "permission")
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def log_of(path: Path) -> Path:
    return Path(f"{path.resolve()}-wal")


def _database_transcripts(source: Source) -> Iterator[Transcript]:
    # Without a log nobody has it open, and SQLite would leave a new log in OpenCode's folder.
    mode = "mode=ro" if log_of(source.path).exists() else "immutable=1"
    with _explained(), closing(sqlite3.connect(f"{source.path.resolve().as_uri()}?{mode}", uri=True)) as db:
        db.text_factory = lambda data: data.decode(errors="replace")
        database = _Database(db, source)
        for info in database.sessions():
            yield Transcript(
                SessionLocation(as_name(info["directory"])),
                partial(database.session, info),
                part=str(info["id"]),
                revision=partial(database.revision, info["id"]),
            )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        passing = getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING
        failure = SourceUnavailableError if passing else UnreadableError
        raise failure(f"this {NAME} database cannot be read ({error})") from error


class _Database:
    def __init__(self, connection: sqlite3.Connection, source: Source) -> None:
        self._db = connection
        self._source = source
        self._broken = self._size = 0
        self._columns = {
            table: {row[1] for row in connection.execute(f"PRAGMA table_info({table})")} for table in _TABLES
        }

    def _has(self, *tables: str) -> bool:
        return all(_TABLES[table] <= self._columns[table] for table in tables)

    def _select(self, query: str, *values: object) -> list[tuple[str, ...]]:
        with _explained():
            return self._db.execute(query, values).fetchall()

    def sessions(self) -> list[Row]:
        """After an upgrade to 2.x the older tables stay, stale."""
        upgraded = self._columns["session_v2"] and self._select("SELECT 1 FROM session_v2 LIMIT 1")
        table = "session_v2" if upgraded or not self._columns["session"] else "session"
        has_messages = self._has("session_message") or (table == "session" and self._has("message", "part"))
        if not (self._has(table) and has_messages):
            raise UnreadableError(
                f"this {NAME} {self._version(table)} database has a schema that memorybot does not know."
                " A newer memorybot may read it"
            )
        names = [name for name in _SESSION_FACTS if name in self._columns[table]]
        # Ids descend with time.
        rows = self._select(f"SELECT {', '.join(names)} FROM {table} ORDER BY id DESC")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _version(self, table: str) -> str:
        query = f"SELECT version FROM {table} ORDER BY id LIMIT 1"
        found = self._select(query) if {"id", "version"} <= self._columns[table] else []
        return as_name(found[0][0] if found else "")[:30] or "(version not recorded)"

    def revision(self, session: str) -> str:
        tables = filter(self._has, ("session_message", "session_part", "message", "part"))
        query = "SELECT count(*), max({}), total(length(data)) FROM {} WHERE session_id = ?"
        changed = {table: "time_updated" if "time_updated" in self._columns[table] else 0 for table in tables}
        return str([self._select(query.format(time, table), session) for table, time in changed.items()])

    def session(self, row: Row) -> Session:
        self._broken = self._size = 0
        messages = self._typed_messages(row["id"])
        # Late 1.x versions already write rows there, but only for a change of model or agent.
        if not any(message["type"] in ("user", "assistant") for message in messages):
            messages = self._messages_with_parts(row["id"])
        info = row | {
            "parentID": row.get("parent_id"),
            "fork": {"sessionID": row.get("fork_session_id")},
            "permission": decode(as_name(row.get("permission")).encode()),
        }
        timeline = Timeline(self._source.modified)
        return timeline.session(read(info, messages, timeline), self._size, self._broken)

    def _decode(self, data: object) -> Row:
        encoded = data if isinstance(data, bytes) else str(data).encode()
        row = decode(encoded)
        self._size += len(encoded)
        self._broken += not isinstance(row, dict)
        return row if isinstance(row, dict) else {}

    def _typed_messages(self, session: str) -> list[Row]:
        if not self._has("session_message"):
            return []
        parts = defaultdict(list)
        if self._has("session_part"):
            query = "SELECT message_id, type, data FROM session_part WHERE session_id = ? ORDER BY ordinal"
            for owner, kind, data in self._select(query, session):
                parts[owner].append(self._decode(data) | {"type": kind})
        query = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
        rows = ((name, kind, self._decode(data)) for name, kind, data in self._select(query, session))
        return [
            row | {"type": kind, "content": parts[name] or as_rows(row.get("content"))}
            for name, kind, row in rows
        ]

    def _messages_with_parts(self, session: str) -> list[Row]:
        if not self._has("message", "part"):
            return []
        parts = defaultdict(list)
        query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
        for owner, data in self._select(query, session):
            parts[owner].append(self._decode(data))
        query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id"
        return [
            {"info": {"time": {"created": created}} | self._decode(data), "parts": parts[name]}
            for name, created, data in self._select(query, session)
        ]


TITLE = "OpenCode"
PROGRAM = "opencode"
VARIABLES: tuple[str, ...] = ("XDG_DATA_HOME", "OPENCODE_DB")
SESSION_VARIABLES: tuple[str, ...] = ()
END_HOOK: EndHook | None = None


def home() -> Path:
    return Path(variable("XDG_DATA_HOME") or "~/.local/share").expanduser() / "opencode"


def folders(worktrees: Sequence[Path]) -> list[Path]:
    moved = variable("OPENCODE_DB")
    return [home(), *([home() / Path(moved).expanduser()] if moved else [])]


def files(folder: Path) -> Iterable[Path]:
    """An upgrade copies the JSON files into the database, and leaves them behind."""
    return list(folder.glob("opencode*.db")) or folder.glob("storage/session/*/*.json")


def companions(path: Path) -> list[Path]:
    """Where sessions grow while this file stays as it is: a database's log, or a folder of messages."""
    beside = _storage(path) / "message" / path.stem if path.suffix == ".json" else log_of(path)
    return [beside] if os.path.exists(beside) else []  # noqa: PTH110 (Path.exists raises on a long name)


def _storage(session_file: Path) -> Path:
    return session_file.parent.parent.parent


def filed_under(source: Source) -> str:
    return worktree_mentioned(source)


def recognises(clue: LocationClue) -> bool:
    is_export = "id" in as_row(clue.row.get("info")) and "messages" in clue.row
    is_session_file = {"id", "projectID", "directory"} <= clue.row.keys()
    return is_export or is_session_file or clue.text.startswith(MAGIC)


def transcripts(source: Source, clue: LocationClue) -> Iterable[Transcript]:
    if "messages" in clue.row:
        info = as_row(clue.row.get("info"))
        return one_session(source, _place(info), partial(_read_export, info))
    if isinstance(source, Blob):  # The other forms are read from disk, where a branch must not send us.
        raise UnreadableError(f"only an export of an {NAME} session can be imported")
    if not clue.row:
        return _database_transcripts(source)
    return [Transcript(_place(clue.row), partial(_read_files, source, clue.row))]


def _place(info: Row) -> SessionLocation:
    return SessionLocation(as_name(info.get("directory") or as_row(info.get("location")).get("directory")))


def _read_export(info: Row, rows: Rows, timeline: Timeline) -> Session:
    """Entire splits a large export into several, which arrive as rows."""
    return read(info, [message for _, row in rows for message in as_rows(row.get("messages"))], timeline)


def _read_files(source: Source, info: Row) -> Session:
    broken, size = 0, source.size()

    def documents(kind: str, owner: str) -> Iterator[tuple[str, Row]]:
        nonlocal broken, size
        # Ids, and so the files' names, ascend with time.
        for path in sorted((_storage(source.path) / kind / owner).glob("*.json")):
            if row := document(Source(path)):
                size += path.stat().st_size
                yield path.stem, row
            else:
                broken += 1

    messages = [
        {"info": message, "parts": [part for _, part in documents("part", name)]}
        for name, message in documents("message", source.name)
    ]
    timeline = Timeline(source.modified)
    return timeline.session(read(info, messages, timeline), size, broken)
