"""Writes Copilot CLI's event logs."""

from uuid import uuid4

from tests.support.transcripts import TranscriptWriter


class Copilot(TranscriptWriter):
    VERSION = "1.0.70"

    def __init__(self, home, cwd, days_ago=3, **context):
        super().__init__(home, cwd, days_ago)
        self.path = home / ".copilot/session-state" / self.id / "events.jsonl"
        context = {"cwd": self.cwd} | context
        self.event("session.start", sessionId=self.id, copilotVersion=self.VERSION, context=context)

    def event(self, kind, subagent=None, **data):
        row = {"type": kind, "id": str(uuid4()), "timestamp": self._now(), "data": data}
        return self.raw(row | ({"agentId": subagent} if subagent else {}))

    def human(self, text, **data):
        return self.event("user.message", content=text, transformedContent=f"Be brief. {text}", **data)

    def agent(self, text):
        return self.event("assistant.message", content=text)

    def spend(self, model):
        """Write a whole run, since the totals come only at shutdown."""
        self.event("session.resume").event("assistant.message", content="Done.", model=model, outputTokens=20)
        return self.shut_down(model, calls=1)

    def shut_down(self, model, calls):
        usage = {"inputTokens": 400 * calls, "outputTokens": 20 * calls, "cacheReadTokens": 300 * calls}
        return self.event("session.shutdown", modelMetrics={model: {"usage": usage}})

    def machine(self, text):
        return self.human(text, source="skill-orchard")

    def tool(self, name, arguments, output):
        call = f"call-{len(self.rows)}"
        self.event("tool.execution_start", toolCallId=call, toolName=name, arguments=arguments)
        return self.event(
            "tool.execution_complete", toolCallId=call, success=True, result={"content": output}
        )

    def shell(self, command, output, failed=False):
        return self.tool(
            "bash", {"command": command}, f"{output}\n<shellId: 0 completed with exit code {failed:d}>"
        )

    def edit(self, file):
        return self.tool("edit", {"path": file}, "Updated.")
