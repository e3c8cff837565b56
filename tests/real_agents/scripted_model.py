"""A model that asks for one shell command and then says that it is done, in three providers' streams."""

import json

from tests.support.server import JsonServer

CLOSING = "The pear tree is planted."


def _events(events):
    lines = (
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
        for each in events
    )
    return 200, "".join(lines).encode(), {"Content-Type": "text/event-stream"}


class ScriptedModel(JsonServer):
    def __init__(self, command):
        self._command = command

    def handle(self, method, path, headers, body):
        conversation = json.dumps(body)
        if "/v1/messages" in path and "count_tokens" not in path:
            return self._anthropic(acts='"tool_result"' not in conversation and bool(body.get("tools")))
        if path.endswith("/responses"):
            return self._openai(acts='"function_call_output"' not in conversation)
        if ":streamGenerateContent" in path:
            return self._gemini(acts='"functionResponse"' not in conversation)
        return 404, {}

    def _anthropic(self, acts):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": CLOSING}
        if acts:
            block = {"type": "tool_use", "id": "call", "name": "Bash", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": self._command})}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"reply-{acts}",
            "type": "message",
            "role": "assistant",
            "model": "mock",
            "usage": usage,
        }
        return _events(
            [
                {"type": "message_start", "message": message | {"content": []}},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {
                    "type": "message_delta",
                    "delta": {"stop_reason": "tool_use" if acts else "end_turn"},
                    "usage": usage,
                },
                {"type": "message_stop"},
            ]
        )

    def _openai(self, acts):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": CLOSING}]}
        if acts:
            arguments = json.dumps({"cmd": self._command})
            item = {
                "type": "function_call",
                "call_id": "call",
                "name": "exec_command",
                "arguments": arguments,
            }
        response = {
            "id": f"reply-{acts}",
            "usage": {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2},
        }
        return _events(
            [
                {"type": "response.created", "response": response},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": response},
            ]
        )

    def _gemini(self, acts):
        call = {"functionCall": {"name": "run_shell_command", "args": {"command": self._command}}}
        content = {"role": "model", "parts": [call if acts else {"text": CLOSING}]}
        return _events([{"candidates": [{"content": content, "finishReason": "STOP"}]}])
