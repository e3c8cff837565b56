"""An OpenAI-compatible endpoint whose replies a test scripts, by the schema that is asked for."""

import json
import re
import threading
import time

from tests.support.server import JsonServer


def items(prompt):
    return {int(number): text for number, text in re.findall(r"^\[(\d+)\] [a-z ]+: (.*)", prompt, re.M)}


def judging(**answer):
    """The same answer about every rule that is compared."""
    return lambda prompt: {
        "answers": [{"item": int(number)} | answer for number in re.findall(r'<rule item="(\d+)"', prompt)]
    }


def editing(**answer):
    """Unless `answer` says otherwise, each draft is added as it is, at the end of the last file that it lists."""
    return lambda prompt: {
        "answers": [
            {"item": int(number), "action": "add", "worth": 4, "text": text, "file": files.split(", ")[-1]}
            | answer
            for number, text, files in re.findall(
                r'<draft item="(\d+)">\n(.*)\n(?:\d.*\n)*Files: (.*)', prompt
            )
        ]
    }


class FakeModel(JsonServer):
    key = "the-right-key"

    def __init__(self):
        self.requests = []
        self.lessons = {}
        self.failures = []
        self.delay = 0
        self.filtered = None
        self.usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        self.headers = {}
        # Given a schema's name and a prompt, it may return a whole response in place of the usual one.
        self.override = lambda schema, prompt: None
        self.busiest = 0
        self._active = 0
        self._lock = threading.Lock()
        self.replies = {
            "Triage": lambda prompt: {
                "keep": [number for number, text in items(prompt).items() if self._taught(text)]
            },
            "Extraction": lambda prompt: {
                "lessons": [
                    {"item": number} | lesson
                    for number, text in items(prompt).items()
                    for lesson in self._taught(text)
                ]
            },
            "Consolidation": lambda prompt: {"groups": []},
            "Judgements": judging(relation="new"),
            "Edits": editing(),
        }

    def teach(self, words, rule, **changes):
        """Any item that holds these words yields this rule."""
        self.lessons[words] = {
            "quote": words,
            "rule": rule,
            "why": "Agents get it wrong.",
            "explicit": True,
        } | changes

    def _taught(self, text):
        return [lesson for words, lesson in self.lessons.items() if words in text]

    def steps(self):
        return [
            (request["response_format"]["json_schema"]["name"], request["model"]) for request in self.requests
        ]

    def handle(self, method, path, headers, body):
        assert (method, path) == ("POST", "/v1/chat/completions")
        with self._lock:
            self.requests.append(body)
            self._active += 1
            self.busiest = max(self.busiest, self._active)
        time.sleep(self.delay)
        with self._lock:
            self._active -= 1
        if headers["Authorization"] != f"Bearer {self.key}":
            return 401, {"error": {"message": f"Incorrect API key: {headers['Authorization']}"}}
        if self.filtered and self.filtered in body["messages"][0]["content"]:
            error = {"type": "invalid_request_error", "code": "content_policy_violation"}
            return 400, {
                "error": error | {"message": "Your request was rejected as a result of our safety system."}
            }
        if self.failures:
            return self.failures.pop(0), {"error": {"message": "The server is struggling."}}
        schema, prompt = body["response_format"]["json_schema"]["name"], body["messages"][0]["content"]
        return self.override(schema, prompt) or self.completion(
            self.replies.get(schema, lambda prompt: {"answers": []})(prompt)
        )

    def completion(self, reply, finish_reason="stop", **message):
        content = reply if reply is None or isinstance(reply, str) else json.dumps(reply)
        message |= {"role": "assistant", "content": content}
        body = {
            "id": "reply",
            "object": "chat.completion",
            "created": 0,
            "model": "fake",
            "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
        }
        return 200, body | ({"usage": self.usage} if self.usage else {}), self.headers

    def prompts(self, schema=None):
        return [
            request["messages"][0]["content"]
            for request in self.requests
            if schema in (None, request["response_format"]["json_schema"]["name"])
        ]
