"""Writes OpenCode's databases, JSON files and exports."""

import json
import sqlite3
from contextlib import closing

from tests.support.transcripts import TranscriptWriter

_SESSION = "(id PRIMARY KEY, directory, version, parent_id, permission)"
_V1 = f"""
    CREATE TABLE IF NOT EXISTS session {_SESSION};
    CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, data);
"""
_V2 = f"""
    CREATE TABLE IF NOT EXISTS session_v2 {_SESSION};
    CREATE TABLE IF NOT EXISTS session_message (id PRIMARY KEY, session_id, type, seq, data);
"""


class OpenCode(TranscriptWriter):
    """Holds an export's messages. `save` writes them as a 1.x database, and `save_*` in the other formats."""

    VERSION = "1.4.0"
    RECORDS_CACHE_WRITES = True

    def __init__(self, home, cwd, days_ago=3, **info):
        super().__init__(home, cwd, days_ago)
        self.path = home / ".local/share/opencode/opencode.db"
        self.info = {"id": self.id, "projectID": "p", "directory": self.cwd, "version": self.VERSION} | info

    def message(self, role, *parts, **info):
        time = {"created": self._millis(), "completed": self._millis()}
        return self.raw({"info": {"role": role, "time": time} | info, "parts": list(parts)})

    def human(self, text, **flags):
        return self.message("user", {"type": "text", "text": text} | flags)

    def agent(self, text, **info):
        return self.message("assistant", {"type": "text", "text": text}, **info)

    def spend(self, model, **changes):
        tokens = {
            "input": 100,
            "output": 15,
            "reasoning": 5,
            "cache": {"read": 300, "write": 0},
            "total": 420,
        }
        return self.agent("Done.", modelID=model, tokens=tokens | changes)

    def machine(self, text):
        return self.human(text, synthetic=True)

    def tool(self, name, arguments, **state):
        state = {"status": "completed", "input": arguments} | state
        return self.message("assistant", {"type": "tool", "tool": name, "state": state})

    def shell(self, command, output, failed=False):
        return self.tool("bash", {"command": command}, output=output, metadata={"exit": int(failed)})

    def edit(self, file):
        return self.tool("edit", {"filePath": file}, output="Applied.")

    def broken(self):
        return self.message("assistant", "not an object")

    def _numbered(self):
        return ((f"{self.id}-{number:04}", row) for number, row in enumerate(self.rows))

    def connect(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(self.path, isolation_level=None)
        db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;")
        return closing(db)

    def _save_session(self, db, table):
        facts = (self.id, self.cwd, self.info["version"], self.info.get("parentID"))
        db.execute(
            f"REPLACE INTO {table} VALUES (?, ?, ?, ?, ?)", (*facts, json.dumps(self.info.get("permission")))
        )

    def save(self):
        with self.connect() as db:
            db.executescript(_V1)
            self._save_session(db, "session")
            for name, row in self._numbered():
                values = (name, self.id, row["info"]["time"]["created"], json.dumps(row["info"]))
                db.execute("REPLACE INTO message VALUES (?, ?, ?, ?)", values)
                for number, part in enumerate(row["parts"]):
                    values = (f"{name}-{number}", name, self.id, json.dumps(part))
                    db.execute("REPLACE INTO part VALUES (?, ?, ?, ?)", values)
        return self

    def save_v2(self):
        with self.connect() as db:
            db.executescript(_V2)
            self._save_session(db, "session_v2")
            for name, row in self._numbered():
                kind, data = _as_v2(row["info"]["role"], row["parts"][0])
                values = (name, self.id, kind, name, json.dumps(data | {"time": row["info"]["time"]}))
                db.execute("REPLACE INTO session_message VALUES (?, ?, ?, ?, ?)", values)
        return self

    def save_files(self):
        files = {f"session/p/{self.id}": self.info}
        for name, row in self._numbered():
            files[f"message/{self.id}/{name}"] = row["info"]
            files |= {f"part/{name}/{number}": part for number, part in enumerate(row["parts"])}
        for name, content in files.items():
            path = self.path.parent / "storage" / f"{name}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.write_text(json.dumps(content, indent=2))
        return self

    def data(self):
        return json.dumps({"info": self.info, "messages": self.rows}, indent=2).encode()

    def copy_into(self, folder):
        (folder / "export.json").write_bytes(self.data())

    def save_in_a_future_format(self):
        with self.connect() as db:
            db.executescript(f"CREATE TABLE session {_SESSION}; CREATE TABLE utterance (words);")
            db.execute("INSERT INTO session (id, directory, version) VALUES ('s', ?, '9.1.0')", (self.cwd,))


def _as_v2(role, part):
    if role == "user":
        return "synthetic" if part.get("synthetic") else "user", {"text": part["text"]}
    if part["type"] == "tool":
        state = dict(part["state"])
        state["content"] = [{"type": "text", "text": state.pop("output", "")}]
        if "error" in state:
            state["error"] = {"message": state["error"]}
        part = {"type": "tool", "name": part["tool"], "state": state}
    return "assistant", {"content": [part]}
