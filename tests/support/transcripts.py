"""Writes transcripts in the agents' own formats, where the agents would put them."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from uuid import uuid4

DENIAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)


class TranscriptWriter:
    """Writes one session. A subclass sets `path`, and has these methods, which add rows and return `self`:

    human(text)                         a prompt that the person typed
    agent(text)                         a reply
    machine(text)                       text that the agent's program sends in the person's name
    shell(command, output, failed)      a shell command and its result
    edit(file)                          an edit of the file at this absolute path
    spend(model)                        only if the agent records tokens: a reply that used 100 of
                                        uncached input, 20 of output, and 300 read from the cache
    """

    VERSION = "(version not recorded)"
    RECORDS_COMMITS = RECORDS_FAILURES = True
    RECORDS_CACHE_WRITES = False

    def __init__(self, home, cwd, days_ago=3):
        self.id = str(uuid4())
        self.home = home
        self.cwd = str(cwd)
        self.rows = []
        self._start = datetime.now(UTC) - timedelta(days=days_ago)

    def _now(self):
        return (self._start + timedelta(seconds=len(self.rows))).isoformat()

    def _millis(self):
        return int(datetime.fromisoformat(self._now()).timestamp() * 1000)

    def commit(self, sha, subject):
        return self.shell("git commit -a", f"[main {sha[:7]}] {subject}\n 1 file changed")

    def broken(self):
        return self.raw(b"{broken\n")

    def copy_into(self, folder):
        shutil.copy(self.path, folder)

    def save_in_a_future_format(self):
        row = {"v9": "start", "appVersion": "9.1.0", "folder": self.cwd}
        self.save(json.dumps(row).encode() + b'\n{"v9": "said", "words": "hello"}\n')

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


class Claude(TranscriptWriter):
    VERSION = "2.1.200"
    RECORDS_CACHE_WRITES = True

    def __init__(self, home, cwd, days_ago=3, **envelope):
        super().__init__(home, cwd, days_ago)
        self._envelope = envelope
        self.path = home / ".claude/projects" / re.sub(r"[\W_]", "-", self.cwd) / f"{self.id}.jsonl"

    def row(self, kind, **fields):
        envelope = {"sessionId": self.id, "uuid": str(uuid4()), "timestamp": self._now(), "cwd": self.cwd}
        return self.raw({"type": kind, "version": self.VERSION} | envelope | self._envelope | fields)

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

    def machine(self, text):
        return self.human(f"<task-notification>{text}</task-notification>")

    def edit(self, file):
        return self.tool("Edit", {"file_path": file}, "Updated.")

    def spend(self, model):
        used = {"input_tokens": 100, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 0}
        message = {"id": f"msg_{uuid4().hex}", "model": model, "content": "Done."}
        for output, stop in ((1, None), (20, None), (20, "end_turn")):
            usage = used | {"output_tokens": output}
            self.row("assistant", message=message | {"usage": usage, "stop_reason": stop})
        return self

    def queued(self, prompt, mode="prompt"):
        return self.row(
            "attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode}
        )

    def fork(self):
        copy = Claude(self.home, self.cwd, days_ago=1)
        copy.rows = [row | {"sessionId": copy.id} for row in self.rows]
        return copy


class Codex(TranscriptWriter):
    VERSION = "0.150.0"

    def __init__(self, home, cwd, days_ago=3, **meta):
        super().__init__(home, cwd, days_ago)
        self.calls = 0
        self.path = home / ".codex/sessions/2026/01/01" / f"rollout-{self.id}.jsonl"
        self.row(
            "session_meta",
            **{"id": self.id, "cwd": self.cwd, "cli_version": self.VERSION, "source": "cli"} | meta,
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

    def agent(self, text):
        return self.row("event_msg", type="agent_message", message=text)

    def machine(self, text):
        return self._turn(text)

    def edit(self, file):
        return self.call("apply_patch", f"*** Begin Patch\n*** Update File: {file}\n*** End Patch", "Done.")

    def shell(self, command, output, failed=False):
        output = f"Process exited with code 1\n{output}" if failed else output
        return self.call("exec_command", json.dumps({"cmd": command}), output)

    def spend(self, model):
        self.calls += 1
        last = {"input_tokens": 400, "cached_input_tokens": 300, "output_tokens": 20}
        total = {name: count * self.calls for name, count in last.items()}
        info = {"last_token_usage": last, "total_token_usage": total}
        self.row("turn_context", model=model).agent("Done.").row("event_msg", type="token_count", info=info)
        # The next turn starts with the same report.
        return self._turn("").row("event_msg", type="token_count", info=info)

    def fork(self):
        copy = Codex(self.home, self.cwd, days_ago=1, forked_from_id=self.id)
        copy.calls = self.calls
        copy.rows += [row | {"timestamp": copy._now()} for row in self.rows]
        return copy


def mangle(value, chance):
    """Return the value with some of its fields in the wrong type."""
    if chance.random() < 0.12:
        return chance.choice(
            [None, 7, True, [], {}, "", "\0", [[]], [{"text": 1}], {"type": []}, "0001-01-01T00:00+09"]
        )
    if isinstance(value, dict):
        return {key: mangle(item, chance) for key, item in value.items()}
    return [mangle(item, chance) for item in value] if isinstance(value, list) else value
