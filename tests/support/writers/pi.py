"""Writes pi's session files."""

from tests.support.transcripts import TranscriptWriter


class Pi(TranscriptWriter):
    VERSION = "format 3"
    RECORDS_CACHE_WRITES = True

    def __init__(self, home, cwd, days_ago=3, **header):
        super().__init__(home, cwd, days_ago)
        slug = f"--{self.cwd[1:].replace('/', '-')}--"
        self.path = home / ".pi/agent/sessions" / slug / f"2026-01-01T00-00-00-000Z_{self.id}.jsonl"
        self.entry("session", id=self.id, version=3, cwd=self.cwd, **header)

    def entry(self, kind, **fields):
        return self.raw({"type": kind, "id": f"{len(self.rows):08x}", "timestamp": self._now()} | fields)

    def message(self, role, **fields):
        return self.entry("message", message={"role": role, "timestamp": self._millis()} | fields)

    def human(self, text):
        return self.message("user", content=[{"type": "text", "text": text}])

    def agent(self, text):
        return self.message("assistant", content=[{"type": "text", "text": text}])

    def spend(self, model):
        usage = {"input": 100, "output": 20, "cacheRead": 300, "cacheWrite": 0}
        return self.message("assistant", content="Done.", model=model, usage=usage)

    def machine(self, text):
        return self.message("custom", content=text).entry("compaction", summary=text)

    def tool(self, name, arguments, output, failed=False):
        call = f"call-{len(self.rows)}"
        self.message(
            "assistant", content=[{"type": "toolCall", "id": call, "name": name, "arguments": arguments}]
        )
        return self.message("toolResult", toolCallId=call, content=[{"text": output}], isError=failed)

    def shell(self, command, output, failed=False):
        return self.tool("bash", {"command": command}, output, failed)

    def edit(self, file):
        return self.tool("edit", {"path": file}, "Replaced.")
