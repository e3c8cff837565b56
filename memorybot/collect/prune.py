"""Redacts a store's text again, once, when redaction has learned to remove more."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from memorybot.git import Repository, remote_address
from memorybot.records import Event, EventKind, Session, Tokens
from memorybot.redact import REVISION, counted_excerpt, excerpt, redact, redact_again
from memorybot.redact.marks import HOME
from memorybot.redact.pasted import without_pasted
from memorybot.store import Store
from memorybot.store.clone import Clone
from memorybot.store.search_index import discard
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

# Every event of a session repeats its branch.
_redact_name = lru_cache(maxsize=64)(partial(excerpt, limit=1_000))
_model_name = lru_cache(maxsize=64)(partial(excerpt, limit=200))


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
    )


def redacted_tokens(session: Session) -> Iterator[tuple[str, Tokens]]:
    """A model's name can be a path or an address."""
    for key, used in session.tokens:
        name = _model_name(used.model)
        yield key, used if name == used.model else used._replace(model=name)


def _may_show_secrets(command: str) -> bool:
    return any(map(command.__contains__, _SHOWING_WORDS)) and bool(_SHOWS_SECRETS.search(command))


def _prune_event(event: Event, cwd: str, folder: str) -> Event:
    """Paths lose the prefix `folder`. In what the agent did, a home is a plain `~`, which code reads as a path."""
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
        output, output_cut = keep(
            event.output, _FAILURE_LIMIT if event.failed else _OUTPUT_LIMIT, event.output_cut
        )
    return Event(
        key=event.key,
        kind=event.kind,
        line=event.line,
        at=event.at,
        text=text,
        output=output,
        failed=event.failed,
        commits=tuple([each.but(message=keep(each.message, MESSAGE_LIMIT)[0]) for each in event.commits]),
        files=tuple([keep(file, _TEXT_LIMITS["tool"])[0] for file in event.files]),
        branch=_redact_name(event.branch),
        text_cut=text_cut,
        output_cut=output_cut,
        withheld=withheld or event.withheld,
    )


# Kept among the transcripts' signatures.
_KEY = "redaction"
# The fields of a digest, at any depth, that hold what someone wrote or ran.
_WORDS = ("text", "before", "message", "fix", "mark", "ran")
_TILDE = re.compile(r"(?<![\w~\[])~(?=[/\\`])")


def revise(repository: Repository, store: Store) -> None:
    revision = int(store.archive.signature(_KEY) or 0)
    if revision >= REVISION:
        return
    # A store with no revision does not tell a typed `~` from a removed home, so each counts as removed.
    typed = partial(_typed, home="~" if revision else HOME)
    if store.archive.rewrite(partial(_event, typed), partial(_digest, typed)):
        discard(Clone(repository.common_dir).folder)
        store.erasure.compact()
    store.archive.remember_files({_KEY: str(REVISION)})


def _typed(text: str, home: str) -> str:
    return redact_again(_TILDE.sub(home, text))


def _done(text: str) -> str:
    return redact_again(text).replace(HOME, "~") if text else text


def _event(typed: partial[str], event: Event) -> Event:
    return event.but(
        text=typed(event.text) if event.kind == "human" else _done(event.text),
        output=_done(event.output),
        commits=tuple(each.but(message=_done(each.message)) for each in event.commits),
    )


def _digest(typed: partial[str], stored: str) -> str:
    """Changed in place: a salvaged digest may hold turns whose events were lost."""
    old = json.loads(stored)
    new = _within(old)
    for turn, was in zip(new["turns"], old["turns"], strict=True):
        turn["text"] = without_pasted(typed(was["text"]))
    return stored if new == old else json.dumps(new, ensure_ascii=False, separators=(",", ":"))


def _within(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _within(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_within(each, field) for each in value]
    return _done(value) if field in _WORDS else value
