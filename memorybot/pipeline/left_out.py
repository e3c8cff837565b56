"""What this clone's recent runs listed and put on no branch: candidates, left-out lessons and dry runs' proposals."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from memorybot.propose.candidates import unanswered
from memorybot.records import Batch, Dropped, Funnel, Lesson, Proposal, Run
from memorybot.report.drops import with_id
from memorybot.store import Store
from memorybot.store.runs import FUNNELS_KEPT


class LeftOut:
    """It reads the runs' funnels, since a dry run stores no lessons."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def candidates(self, batches: Sequence[Batch]) -> list[Lesson]:
        """Return the latest run's candidates that nobody has answered since."""
        funnel = next((funnel for _, funnel in self._runs()), Funnel())
        listed = [self._current(drop.lesson) for drop in funnel.dropped if drop.why == "candidate"]
        return unanswered([lesson for lesson in listed if lesson.is_candidate and lesson.quotes], batches)

    def find(self, lesson_id: str) -> Proposal | Lesson | None:
        """Return what the latest run to list this id made of it."""
        for _, funnel in self._runs():
            for proposal in funnel.proposals:
                if proposal.id == lesson_id:
                    return proposal
            for drop in map(with_id, funnel.dropped):
                if drop.lesson.id == lesson_id:
                    return self._current(drop.lesson)
        return self._stored.get(lesson_id)

    def save(self, lessons: Sequence[Lesson]) -> None:
        """Store these lessons, so that no run learns them afresh over what the reviewer made of them."""
        memory = self._store.memory
        quoted = {quote.origin.id for lesson in lessons for quote in lesson.quotes}
        for run, funnel in self._runs() if lessons else ():
            if run.dry_run and (read := quoted.intersection(item.origin.id for item in funnel.passed)):
                unread = read - memory.processed(run.engine)
                # A message counts as read only with all the lessons that it gave.
                given = [
                    lesson
                    for lesson in funnel.lessons
                    if any(quote.origin.id in unread for quote in lesson.quotes)
                ]
                memory.save_progress(run.engine, unread, given, memory.bookmark(run.engine))
        memory.save_lessons(lessons)

    def list_again(self, candidate: Lesson) -> None:
        """Add a reopened candidate to the latest run's, so that `review` shows it without another run."""
        for run, funnel in self._runs():
            if all(drop.lesson.id != candidate.id for drop in funnel.dropped):
                dropped = (*funnel.dropped, Dropped(lesson=candidate, why="candidate", detail=""))
                self._store.runs.save(run.but(funnel=funnel.but(dropped=dropped)))
            return

    def _current(self, listed: Lesson) -> Lesson:
        """Return it as the reviewer has left it: worded, passed over or reopened."""
        stored = self._stored.get(listed.id)
        if stored is None:
            return listed
        return stored if stored.is_as_typed else listed.but(is_passed=stored.is_passed)

    @cached_property
    def _stored(self) -> dict[str, Lesson]:
        return {lesson.id: lesson for lesson in self._store.memory.lessons()}

    def _runs(self) -> Iterator[tuple[Run, Funnel]]:
        """Yield those that came as far as listing anything, newest first."""
        for listed in self._store.runs.newest(FUNNELS_KEPT):
            run = self._store.runs.get(listed.id) if listed.end in ("finished", "capped") else None
            if run and run.funnel:
                yield run, run.funnel
