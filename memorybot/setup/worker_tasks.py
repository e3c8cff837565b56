"""What the worker does each time it wakes. A failed errand is recorded for `doctor`, and stops no other."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from memorybot.collect.collect import collect
from memorybot.collect.spool import Events
from memorybot.config import load_settings
from memorybot.disk import write_file
from memorybot.errors import MemorybotError, as_failure
from memorybot.git import Repository
from memorybot.progress import silently
from memorybot.records import Batch, open_batch
from memorybot.redact import redact
from memorybot.store import aside, open_store
from memorybot.store.clone import Clone, WorkerFailure
from memorybot.team.share import obstacle, owes_tombstones, send_tombstones, share
from memorybot.text import count

_WEEK_SECONDS = 7 * 24 * 3600


def leave_notice(state: Path, batch: Batch | None, sharing_is_paused: bool) -> None:
    """The first line names a branch: the hook stays silent if that has been merged or deleted meanwhile."""
    notice, shown = state / "notice", state / "notice-shown"
    waiting = sum(each.outcome == "open" for each in batch.live) if batch and not batch.is_published else 0
    if shown.exists() and time.time() - shown.stat().st_mtime < _WEEK_SECONDS:
        notice.unlink(missing_ok=True)
    elif batch and waiting:
        line = f"memorybot: {count(waiting, 'proposal')} waiting on {batch.branch}. Run `memorybot review`."
        write_file(notice, f"{batch.branch}\n{line}\n".encode())
    elif sharing_is_paused:
        write_file(notice, b"\nmemorybot: sharing is paused. `memorybot doctor` says why.\n")
    elif aside.notes(state):  # The worker may have found it, and told nobody.
        write_file(notice, b"\nmemorybot: a damaged file was set aside. `memorybot doctor` says where.\n")
    else:
        notice.unlink(missing_ok=True)


_WARNINGS_KEPT = 5


def attempt(clone: Clone, name: str, errand: Callable[[], object]) -> bool:
    try:
        errand()
    except Exception as error:
        failure = as_failure(error)
        try:
            cause = redact(failure.cause)
        except Exception:  # What cannot be redacted is not stored.
            cause = f"The secret scanner failed, so nothing was stored or sent ({type(error).__name__})."
        failed = {name: WorkerFailure(at=datetime.now(UTC), cause=cause, remedy=failure.remedy)}
        clone.health.change(lambda health: health.but(failures=health.failures | failed))
        return False
    clear_failure(clone, name)
    return True


def clear_failure(clone: Clone, name: str) -> None:
    if name in clone.health.read().failures:
        clone.health.change(
            lambda health: health.but(failures={k: v for k, v in health.failures.items() if k != name})
        )


class WorkerTasks:
    def __init__(self, repository: Repository, events: Events) -> None:
        self._repository = repository
        self._events = events
        self._clone = Clone(repository.common_dir)

    def run(self) -> bool:
        """Whether the events have been stored."""
        stored = attempt(self._clone, "collect", self._collect)
        attempt(self._clone, "share", self._share)
        attempt(self._clone, "weekly run", self._run_weekly)
        attempt(self._clone, "notice", self._leave_notice)
        return stored

    def _collect(self) -> None:
        with open_store(self._repository.common_dir) as store:
            collected = collect(self._repository, store, (), silently)
        # A file is read only when it changes, so its warning must outlast later sweeps.
        known = (*self._clone.health.read().warnings, *map(redact, collected.warnings))
        self._clone.health.set(warnings=tuple(dict.fromkeys(known))[-_WARNINGS_KEPT:])

    def _share(self) -> None:
        state = self._clone.sharing.read()
        if state.on and ("pre-push" in self._events.fired or self._has_pushed_since(state.checked_at)):
            state = self._clone.sharing.set(due=True, checked_at=datetime.now(UTC))
        if owes_tombstones(self._repository):
            send_tombstones(self._repository)
        if state.on and state.due:
            share(self._repository, only_news=True)

    def _has_pushed_since(self, moment: datetime | None) -> bool:
        """For pushes that ran no hook: `--no-verify`, or an agent that turns hooks off."""
        if not self._repository.run("for-each-ref", "--count=1", "refs/remotes"):
            return False
        last = self._repository.run(
            "log", "--walk-reflogs", "--remotes", "-1", "--no-show-signature",
            "--grep-reflog=^update by push", "--date=unix", "--format=%gd", "--",
        )  # fmt: skip
        at = re.search(r"@\{(\d+)\}", last)
        return bool(at and moment and int(at[1]) > moment.timestamp())

    def _run_weekly(self) -> None:
        due, now = self._clone.installation.read().next_run, datetime.now(UTC)
        if due and now >= due:
            # Imported here, since it is slow to load and needed once a week.
            from memorybot.run import RunOptions, run

            run(self._repository, RunOptions(load_settings(self._repository.root)), silently)
            self._clone.installation.change(lambda state: state.but(weekly=state.weekly and now))

    def _leave_notice(self) -> None:
        with open_store(self._repository.common_dir) as store:
            if batch := open_batch(store.memory.batches()):
                from memorybot.review.local import current_batches

                batch = open_batch(current_batches(self._repository, store, datetime.now(UTC)))
        leave_notice(self._clone.folder, batch, self._sharing_is_paused())

    def _sharing_is_paused(self) -> bool:
        state = self._clone.sharing.read()
        if not (state.on and state.due):
            return False
        try:
            return obstacle(self._repository, load_settings(self._repository.root), state) is not None
        except MemorybotError:
            return True
