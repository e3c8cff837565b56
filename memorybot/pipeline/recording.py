"""Turns a run's result into its record, however the run ends."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memorybot.errors import MemorybotError, as_failure
from memorybot.pipeline.result import Result
from memorybot.records import Counts, Evidence, Funnel, Run, RunEnd
from memorybot.redact import excerpt
from memorybot.report.drops import with_id
from memorybot.store import Store
from memorybot.text import cut_middle

_EXCERPT = 400
_MESSAGE = 2_000


@contextmanager
def recorded(store: Store, started: Run, result: Result) -> Iterator[None]:
    """Saved at the start too, so that the calls of a run that is killed belong to something."""
    store.runs.save(started)
    try:
        yield
    except BaseException as error:
        with suppress(sqlite3.Error):  # The store may be what failed.
            store.runs.save(record_of(started, result, error))
        raise
    store.runs.save(record_of(started, result))


def record_of(started: Run, result: Result, error: BaseException | None = None) -> Run:
    trace, batch = result.trace, result.batch
    funnel = Funnel(
        passed=tuple(
            Evidence(origin=each.origin, text=cut_middle(each.text, _EXCERPT)) for each in trace.passed
        ),
        barren=tuple(each.id for each in trace.barren),
        lessons=tuple(trace.lessons),
        proposals=tuple(each.proposal for each in result.offers),
        dropped=tuple(map(with_id, result.dropped)),
        warnings=tuple(map(_storable, (*result.notes, *result.collected.warnings))),
        error=_explained(error) if error else "",
    )
    counts = Counts(
        sessions=result.collected.sessions + result.shared,
        pulls=result.pulls,
        notes=result.documents,
        read=Counter(each.kind for each in trace.read),
        passed=len(funnel.passed),
        barren=len(funnel.barren),
        lessons=len(funnel.lessons),
        proposals=len(funnel.proposals),
        dropped=Counter(each.why for each in funnel.dropped),
    )
    return started.but(
        end="failed" if error else _end_of(result),
        counts=counts,
        usage=result.usage,
        steps=tuple(result.steps),
        is_new=result.is_new,
        branch=batch and batch.branch,
        pull_url=batch and batch.pull_url,
        funnel=funnel,
    )


def _end_of(result: Result) -> RunEnd:
    if result.is_overtaken:
        return "overtaken"
    return "capped" if result.is_capped else "finished"


def _explained(error: BaseException) -> str:
    if isinstance(error, sqlite3.Error):
        return _storable(f"The store failed: {error}.")
    return _storable(str(as_failure(error))) if isinstance(error, Exception) else "It was interrupted."


def _storable(message: str) -> str:
    try:
        return excerpt(message, _MESSAGE)
    except MemorybotError:
        return "A message was not kept, since it could not be redacted."
