"""Writes Gemini CLI's change logs and older documents."""

import hashlib
import json
from pathlib import Path
from uuid import uuid4

from tests.support.transcripts import TranscriptWriter


class Gemini(TranscriptWriter):
    def __init__(self, home, cwd, days_ago=3, **header):
        super().__init__(home, cwd, days_ago)
        self.hash = hashlib.sha256(self.cwd.encode()).hexdigest()
        self.folder = home / ".gemini/tmp" / Path(cwd).name
        self.path = self.folder / "chats" / f"session-{self.id[:8]}.jsonl"
        self.raw({"sessionId": self.id, "projectHash": self.hash, "startTime": self._now()} | header)

    def message(self, kind, content, **fields):
        return self.raw(
            {"id": str(uuid4()), "timestamp": self._now(), "type": kind, "content": content} | fields
        )

    def human(self, text, **fields):
        return self.message("user", [{"text": text}], **fields)

    def agent(self, text):
        return self.message("gemini", text)

    def spend(self, model):
        tokens = {"input": 400, "cached": 300, "output": 15, "thoughts": 5, "tool": 0, "total": 420}
        self.message("gemini", "Done.", model=model, tokens=tokens)
        return self.raw(self.rows[-1] | {"toolCalls": []})

    def machine(self, text):
        return self.human(f"<hook_context>{text}</hook_context>")

    def tool(self, name, arguments, output, status="success"):
        """Write the message twice, as Gemini CLI does: once more when its call has ended."""
        result = [{"functionResponse": {"name": name, "response": {"output": output}}}]
        call = {"id": f"call-{len(self.rows)}", "name": name, "args": arguments, "status": status}
        self.agent("")
        return self.raw(self.rows[-1] | {"toolCalls": [call | {"result": result}]}).message("user", result)

    def shell(self, command, output, failed=False):
        code = "\nExit Code: 2" if failed else ""
        return self.tool(
            "run_shell_command", {"command": command}, f"Output: {output}{code}\nProcess Group PGID: 7"
        )

    def edit(self, file):
        return self.tool("replace", {"file_path": file}, "Modified.")

    def document(self, indent=2):
        messages = {row["id"]: row for row in self.rows[1:]}
        return json.dumps(self.rows[0] | {"messages": list(messages.values())}, indent=indent).encode()

    def save(self, data=None):
        super().save(data)
        if self.folder.is_dir():
            (self.folder / ".project_root").write_text(self.cwd)
        return self
