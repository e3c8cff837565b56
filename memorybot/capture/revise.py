"""Redacts a store's text again, once, when redaction has learned to remove more."""

import json
import re
from functools import partial
from typing import Any

from memorybot.git import Repository
from memorybot.records import Event
from memorybot.redact import REVISION, redact_again
from memorybot.redact.marks import HOME
from memorybot.redact.pasted import without_pasted
from memorybot.store import Store
from memorybot.store.clone import Clone
from memorybot.store.search_index import discard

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
