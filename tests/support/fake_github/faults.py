"""Failures and interruptions, at requests that a test chooses.

`match` is searched for in "METHOD /repos/example/orchard/...", which has no query string, or in
"POST /graphql mutationName". `skip` lets that many matching requests through first.
"""

import re
import threading
from dataclasses import dataclass

from tests.support.fake_github.clock import now


@dataclass
class Rule:
    match: str
    skip: int
    times: int | None
    effect: object
    fired: int = 0

    def fires_on(self, label):
        if self.fired == self.times or not re.search(self.match, label):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.fired += 1
        return True


def failure(status):
    if status == "rate limit":
        reset = str(int(now().timestamp()) + 3600)
        headers = {"x-ratelimit-limit": "1000", "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
        return 403, {"message": "API rate limit exceeded for installation."}, headers
    if status == "secondary":
        return 403, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": "1"}
    messages = {401: "Bad credentials", 403: "Resource not accessible by integration", 404: "Not Found"}
    return status, {"message": messages.get(status, "Server Error" if status >= 500 else "Refused")}, {}


class Faults:
    """`fail`, `before` and `after` return a rule, whose `fired` tells whether the moment came."""

    def __init__(self):
        self._rules = {"fail": [], "before": [], "after": []}
        self._rules_lock = threading.Lock()

    def fail(self, match, status=502, times=1, applied=False, skip=0):
        """`status` may be "rate limit" or "secondary". If `applied`, only the reply is lost."""
        return self._add("fail", Rule(match, skip, times, (status, applied)))

    def heal(self):
        with self._rules_lock:
            self._rules["fail"].clear()

    def before(self, match, action, skip=0):
        return self._add("before", Rule(match, skip, 1, action))

    def after(self, match, action, skip=0):
        return self._add("after", Rule(match, skip, 1, action))

    def _add(self, kind, rule):
        with self._rules_lock:
            self._rules[kind].append(rule)
        return rule

    def _due(self, kind, label):
        """Lazy, so that a failure which another one forestalls is kept for the next request."""
        for rule in list(self._rules[kind]):
            with self._rules_lock:
                fires = rule.fires_on(label)
            if fires:
                yield rule.effect
