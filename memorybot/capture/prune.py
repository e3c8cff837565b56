"""Cuts a session down to what is worth keeping, and redacts all of that."""

import re
from functools import lru_cache

from memorybot.git import remote_address
from memorybot.records import Event, EventKind, Session
from memorybot.redact import excerpt, redact

_TEXT_LIMITS: dict[EventKind, int] = {
    "human": 20_000,
    "script": 2_000,
    "agent": 2_000,
    "command": 400,
    "tool": 300,
}
_OUTPUT_LIMIT = 200
_FAILURE_LIMIT = 600
MESSAGE_LIMIT = 2_000

# Redaction can miss a value, so the output of commands that exist to show secrets is not kept at all.
_SHOWS_SECRETS = re.compile(
    r"(?<!\w)\.env\b|\.(?:envrc|netrc|npmrc|pypirc|pgpass|pem)\b|\bid_(?:rsa|ed25519|ecdsa)"
    r"|\b(?:printenv|secrets?|credentials?|token|password)\b|(?:^|[;&|] ?)(?:env|set|export -p) ?(?:$|[;&|])"
    r"|\becho \"?\$\{?[A-Z]",
    re.MULTILINE,
)

# Every event of a session repeats its branch.
_redact_name = lru_cache(maxsize=64)(redact)


def prune(session: Session) -> Session:
    return session.but(
        version=excerpt(session.version, 100),
        cwd=redact(session.cwd),
        branch=redact(session.branch),
        remote=redact(remote_address(session.remote)),
        pull_requests=tuple(map(redact, session.pull_requests)),
        events=tuple(_prune_event(event, session.cwd.rstrip("/")) for event in session.events),
    )


def _prune_event(event: Event, cwd: str) -> Event:
    def keep(text: str, limit: int) -> str:
        return excerpt(text.replace(f"{cwd}/", "") if cwd.count("/") > 1 else text, limit)

    output = "" if event.output and _SHOWS_SECRETS.search(event.text) else event.output
    return event.but(
        text=keep(event.text, _TEXT_LIMITS[event.kind]),
        output=keep(output, _FAILURE_LIMIT if event.failed else _OUTPUT_LIMIT),
        commits=tuple(commit.but(message=keep(commit.message, MESSAGE_LIMIT)) for commit in event.commits),
        files=tuple(keep(file, _TEXT_LIMITS["tool"]) for file in event.files),
        branch=_redact_name(event.branch),
    )
