"""Writes transcripts in the agents' own formats, where the agents would put them."""

import json
import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

DENIAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)


class Transcript:
    def __init__(self, home, cwd, days_ago=3):
        self.id = str(uuid4())
        self.home = home
        self.cwd = str(cwd)
        self.rows = []
        self._start = datetime.now(UTC) - timedelta(days=days_ago)

    def _now(self):
        return (self._start + timedelta(seconds=len(self.rows))).isoformat()

    def data(self):
        return b"".join(
            row if isinstance(row, bytes) else json.dumps(row).encode() + b"\n" for row in self.rows
        )

    def raw(self, row):
        self.rows.append(row)
        return self

    def save(self, data=None):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self.data() if data is None else data)
        return self


class Claude(Transcript):
    def __init__(self, home, cwd, days_ago=3, **envelope):
        super().__init__(home, cwd, days_ago)
        self._envelope = envelope
        self.path = home / ".claude/projects" / re.sub(r"\W", "-", self.cwd) / f"{self.id}.jsonl"

    def row(self, kind, **fields):
        envelope = {"sessionId": self.id, "uuid": str(uuid4()), "timestamp": self._now(), "cwd": self.cwd}
        return self.raw({"type": kind, "version": "2.1.200"} | envelope | self._envelope | fields)

    def human(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def agent(self, text):
        return self.row("assistant", message={"content": [{"type": "text", "text": text}]})

    def tool(self, name, arguments, output, failed=False, **fields):
        call = f"call-{len(self.rows)}"
        self.row(
            "assistant",
            message={"content": [{"type": "tool_use", "id": call, "name": name, "input": arguments}]},
        )
        return self.human(
            [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}], **fields
        )

    def shell(self, command, output, failed=False, **fields):
        return self.tool("Bash", {"command": command}, output, failed, **fields)

    def queued(self, prompt, mode="prompt"):
        return self.row(
            "attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode}
        )

    def fork(self):
        copy = Claude(self.home, self.cwd, days_ago=1)
        copy.rows = [row | {"sessionId": copy.id} for row in self.rows]
        return copy


class Codex(Transcript):
    def __init__(self, home, cwd, days_ago=3, **meta):
        super().__init__(home, cwd, days_ago)
        self.path = home / ".codex/sessions/2026/01/01" / f"rollout-{self.id}.jsonl"
        self.row(
            "session_meta",
            **{"id": self.id, "cwd": self.cwd, "cli_version": "0.150.0", "source": "cli"} | meta,
        )

    def row(self, kind, **payload):
        return self.raw({"timestamp": self._now(), "type": kind, "payload": payload})

    def _turn(self, text):
        self.row("event_msg", type="task_started", turn_id=str(uuid4()))
        return self.row(
            "response_item", type="message", role="user", content=[{"type": "input_text", "text": text}]
        )

    def human(self, text):
        return self._turn(text).row("event_msg", type="user_message", message=text)

    def paginated(self, text):
        item = {"type": "UserMessage", "content": [{"type": "text", "text": text}]}
        return self._turn(text).row("event_msg", type="item_completed", item=item)

    def call(self, name, source, output):
        call = f"call-{len(self.rows)}"
        self.row("response_item", type="function_call", name=name, arguments=source, call_id=call)
        return self.row("response_item", type="function_call_output", call_id=call, output=output)

    def shell(self, command, output):
        return self.call("exec_command", json.dumps({"cmd": command}), output)

    def fork(self):
        copy = Codex(self.home, self.cwd, days_ago=1, forked_from_id=self.id)
        copy.rows += [row | {"timestamp": copy._now()} for row in self.rows]
        return copy
