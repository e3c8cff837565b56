"""Writes Cursor's transcripts."""

import re

from tests.support.transcripts import TranscriptWriter


class Cursor(TranscriptWriter):
    RECORDS_COMMITS = RECORDS_FAILURES = False

    def __init__(self, home, cwd, days_ago=3):
        super().__init__(home, cwd, days_ago)
        slug = re.sub("[^A-Za-z0-9]", "-", self.cwd[1:])
        self.path = home / ".cursor/projects" / slug / "agent-transcripts" / self.id / f"{self.id}.jsonl"

    def _message(self, role, block):
        return self.raw({"role": role, "message": {"content": [block]}})

    def human(self, text, context=""):
        return self.machine(f"{context}\n<user_query>\n{text}\n</user_query>")

    def agent(self, text):
        return self._message("assistant", {"type": "text", "text": f"{text}\n\n[REDACTED]"})

    def machine(self, text):
        return self._message("user", {"type": "text", "text": text})

    def shell(self, command, output, failed=False):
        return self._message(
            "assistant", {"type": "tool_use", "name": "Shell", "input": {"command": command}}
        )

    def edit(self, file):
        return self._message("assistant", {"type": "tool_use", "name": "StrReplace", "input": {"path": file}})
