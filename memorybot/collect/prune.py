"""Cuts a session down to what is stored, and redacts it."""

import re
from functools import lru_cache, partial

from memorybot.git import remote_address
from memorybot.records import Event, EventKind, Session
from memorybot.redact import counted_excerpt, excerpt, redact
from memorybot.redact.marks import HOME
from memorybot.text import CUT_MARK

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
# Each match holds one of these, which are far faster to look for.
_SHOWING_WORDS = (
    *("env", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".pem", "id_", "secret", "credential", "token"),
    *("password", "set", "export", "echo "),
)

# Every event repeats its branch, and every response its model, whose name can be a path or an address.
_redact_branch = lru_cache(maxsize=64)(partial(excerpt, limit=1_000))
_redact_model = lru_cache(maxsize=64)(partial(excerpt, limit=200))


def prune(session: Session) -> Session:
    cwd = session.cwd.rstrip("/")
    folder = f"{cwd}/" if cwd.count("/") > 1 else ""
    return session.but(
        version=excerpt(session.version, 100),
        cwd=redact(session.cwd, cwd).replace(HOME, "~"),
        branch=redact(session.branch),
        remote=redact(remote_address(session.remote), cwd).replace(HOME, "~"),
        pull_requests=tuple(map(redact, session.pull_requests)),
        events=tuple(_prune_event(event, cwd, folder) for event in session.events),
        tokens=tuple((key, used._replace(model=_redact_model(used.model))) for key, used in session.tokens),
    )


def _prune_event(event: Event, cwd: str, folder: str) -> Event:
    """Prune one event, taking the prefix `folder` off its paths."""
    # In what the agent did, a home is a plain `~`, which later code reads as a path.
    home = HOME if event.kind == "human" else "~"

    def keep(text: str, limit: int, earlier: int | None = 0) -> tuple[str, int]:
        if not text:
            return "", earlier or 0
        text, cut = counted_excerpt(text.replace(folder, "") if folder else text, limit, earlier or 0, cwd)
        return text.replace(HOME, home), cut

    text, text_cut = keep(event.text, _TEXT_LIMITS[event.kind], event.text_cut)
    withheld = bool(event.output and _may_show_secrets(event.text))
    if withheld:
        unseen = event.output_cut - len(CUT_MARK) if event.output_cut else 0
        output, output_cut = "", len(event.output) + unseen
    else:
        limit = _FAILURE_LIMIT if event.failed else _OUTPUT_LIMIT
        output, output_cut = keep(event.output, limit, event.output_cut)
    return Event(
        key=event.key,
        kind=event.kind,
        line=event.line,
        at=event.at,
        text=text,
        output=output,
        failed=event.failed,
        commits=tuple(
            [commit.but(message=keep(commit.message, MESSAGE_LIMIT)[0]) for commit in event.commits]
        ),
        files=tuple([keep(file, _TEXT_LIMITS["tool"])[0] for file in event.files]),
        branch=_redact_branch(event.branch),
        text_cut=text_cut,
        output_cut=output_cut,
        withheld=withheld or event.withheld,
    )


def _may_show_secrets(command: str) -> bool:
    return any(map(command.__contains__, _SHOWING_WORDS)) and bool(_SHOWS_SECRETS.search(command))
