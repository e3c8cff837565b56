"""Takes a request through hooks, faults and routes, and keeps a record of it."""

import json
import traceback
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.fake_github import routes
from tests.support.fake_github.faults import Faults, failure
from tests.support.fake_github.people import People
from tests.support.fake_github.routes import graphql
from tests.support.fake_github.routes.table import Call, RefusedError
from tests.support.server import JsonServer


class Request(NamedTuple):
    method: str
    path: str
    body: object


class Exchange(NamedTuple):
    method: str
    path: str
    query: dict
    body: object
    status: int
    reply: object
    injected: bool = False


class FakeGitHub(People, Faults, JsonServer):
    def __init__(self, bare):
        People.__init__(self, bare)
        Faults.__init__(self)
        self.requests = []
        self.exchanges = []
        self.problems = []  # Unknown routes, and errors in hooks or in the fake. Any fails the test.

    def handle(self, method, path, headers, body):
        url = urlsplit(path)
        call = Call(method, url.path, dict(parse_qsl(url.query, keep_blank_values=True)), body)
        self.requests.append(Request(method, call.path, body))
        try:
            return self._exchange(call, headers)
        except Exception:
            # Raised in the server's thread, it would only look like a dropped connection.
            self.problems.append(f"{method} {path}: {traceback.format_exc()}")
            return failure(500)

    def _exchange(self, call, headers):
        label = f"{call.method} {call.path}"
        if call.path in graphql.PATHS:
            label = f"POST /graphql {graphql.mutation_name(call)}"
        # Hooks run outside the lock, so that one may wait for another client.
        for action in self._due("before", label):
            action()
        with self.lock:
            fault, applied = next(self._due("fail", label), (None, True))
            if applied:
                status, reply, extra = self._answer(call, headers)
            if applied and self.loses_next_reply and status == 201 and call.path.endswith("/pulls"):
                self.loses_next_reply, fault = False, 502
            if fault:
                status, reply, extra = failure(fault)
            data = b"" if reply is None else json.dumps(reply).encode()
            self.exchanges.append(Exchange(*call, status, json.loads(data or "null"), bool(fault)))
        for action in self._due("after", label):
            action()
        return status, data, extra

    def _answer(self, call, headers):
        try:
            if headers["Authorization"] not in (f"token {self.token}", f"Bearer {self.token}"):
                raise RefusedError(401, "Bad credentials")
            self.follow_branches()
            status, reply, *extra = routes.answer(self, call)
        except RefusedError as refusal:
            return refusal.status, refusal.reply, {}
        return status, reply, extra[0] if extra else {}
