"""The team's record of published proposals and decisions: one file of events in a ref, only ever added to."""

import json
import os
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from memorybot import remote
from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository
from memorybot.records import Batch
from memorybot.store.events import EVENT, FORMAT, Event, batches_of, events_of
from memorybot.store.times import check_times, times_in
from memorybot.text import count

REF = "refs/memorybot/ledger"

_FILE = "events.jsonl"
_ATTEMPTS = 6


class Ledger:
    """As last fetched, until `fetch` is called."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._load(remote.fetched(repository, REF))

    @property
    def exists(self) -> bool:
        return self._tip is not None

    @property
    def warnings(self) -> list[str]:
        return [f"Skipped {count(self._damaged, 'damaged line')} of {REF}."] if self._damaged else []

    def fetch(self) -> None:
        self._load(remote.fetch(self._repository, REF))

    def batches(self) -> list[Batch]:
        """Oldest first."""
        return batches_of(self._events.values())

    def record(self, batches: Iterable[Batch]) -> None:
        self._add([event for batch in batches for event in events_of(batch)], lambda: True)

    def claim(self, batch: Batch) -> bool:
        """Records a new batch, unless another is open. Of two runs at once, only one push is taken."""
        return self._add(
            list(events_of(batch)),
            lambda: all(each.end or each.branch == batch.branch for each in self.batches()),
        )

    def restore(self) -> None:
        """Adds back the events that its own history once held."""
        if self._tip is None:
            return
        options = (
            "--reverse",
            "--format=",
            "--patch",
            "--text",
            "--no-color",
            "--no-ext-diff",
            "--no-textconv",
        )
        changes = self._repository.run("log", *options, "--no-show-signature", self._tip, "--").split("\n")
        removed = (os.fsencode(line[1:]) for line in changes if line.startswith("-{"))
        self._add([event for _, event in filter(None, map(_parsed, removed))], lambda: True)

    def _load(self, tip: str | None) -> None:
        # First, so that a failure changes nothing.
        content = remote.read_fetched(self._repository, REF, tip, _FILE) if tip else b""
        self._tip = tip
        self._events: dict[str, Event] = {}
        self._damaged = 0
        for line in filter(bytes.strip, content.split(b"\n")):
            if parsed := _parsed(line):
                self._events.setdefault(*parsed)
            else:
                self._damaged += 1

    def _add(self, events: list[Event], is_allowed: Callable[[], bool]) -> bool:
        for attempts_left in reversed(range(_ATTEMPTS)):
            if not is_allowed():
                return False
            new = {event.id: event for event in events if event.id not in self._events}
            if self.exists and not new:
                break
            commit = self._commit(new.values())
            try:
                remote.push_ref(self._repository, commit, REF)
            except GitError as error:
                self._load(remote.after_failed_push(self._repository, REF, self._tip, error))
                if not attempts_left:
                    raise
            else:
                self._load(commit)
                break
        return True

    def _commit(self, events: Iterable[Event]) -> str:
        rows = [json.dumps({"id": event.id} | event.model_dump(mode="json")).encode() for event in events]
        lines = b"".join(row + b"\n" for row in rows)
        message = f"Record {count(len(rows), 'event')}\n\n[skip ci]\n"
        return self._repository.append_lines(self._tip, _FILE, lines, message, datetime.now(UTC))


def _parsed(line: bytes) -> tuple[str, Event] | None:
    """With its id. None if it is damaged."""
    try:
        row = json.loads(line)
        if row["format"] > FORMAT:
            raise MemorybotError(
                f"{REF} was written by a newer memorybot.",
                "Upgrade memorybot; for the workflow, run `memorybot init` with the newer one.",
            )
        event = EVENT.validate_json(line)  # Unlike `json`, it refuses text that cannot be stored.
        check_times(times_in(event))
        return str(row["id"]), event
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
