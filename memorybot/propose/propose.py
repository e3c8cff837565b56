"""From the archive to ranked proposals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from memorybot.distill.distill import learn
from memorybot.distill.habits import find_habits
from memorybot.engine import Engine
from memorybot.engine.editor import Editor
from memorybot.gather.gather import Gathered
from memorybot.instructions.files import Files
from memorybot.propose.candidates import top_candidates
from memorybot.propose.compare import compare, without_retired
from memorybot.propose.context import RunContext
from memorybot.propose.privacy import by_privacy
from memorybot.propose.screen import rule_of, screen, without_abandoned, without_models_work
from memorybot.records import Batch, Dropped, Evidence, Lesson, Proposal
from memorybot.store.unquote import without_forgotten
from memorybot.wording import rule_words


@dataclass(frozen=True)
class Findings:
    proposals: list[Proposal] = field(default_factory=list)
    dropped: list[Dropped] = field(default_factory=list)


def find_proposals(
    job: RunContext,
    engine: Engine,
    editor: Editor | None,
    gathered: Gathered,
    files: Files,
    batches: Sequence[Batch],
    until: datetime | None,
) -> Findings:
    store, trace = job.store, job.trace
    processed = set().union(*map(store.memory.processed, {engine.name, engine.variant}))
    evidence = [item for item in gathered.evidence if item.origin.id not in processed]
    known = without_forgotten(store.memory.lessons(), job.sources.forgotten)
    proposed = store.memory.proposed_ids()
    if editor:  # A model reads those messages itself.
        known = [each for each in known if not each.is_candidate or each.id in proposed]
    recalled = _recalled(batches, known)
    trace.read = [item.origin for item in evidence]
    trace.passed = _triage(engine, evidence, store.memory.processed(_kept_by(engine)))
    learned = learn(engine, trace.passed, [*known, *recalled])
    trace.barren, trace.lessons, trace.unanswered = learned.barren, learned.lessons, len(engine.unanswered)
    if not job.dry_run:
        _save_progress(job, engine, learned.lessons, gathered.bookmark)
    fresh = {lesson.id: lesson for lesson in learned.lessons}
    lessons = [_as_of(lesson, until) for lesson in ({each.id: each for each in known} | fresh).values()]
    lessons += find_habits(job.sources.digests, files, until, with_model=editor is not None)
    lessons, abandoned = without_abandoned(list(map(gathered.joined, lessons)), gathered.is_abandoned)
    lessons = [lesson for lesson in lessons if lesson.quotes]
    if job.publishes:  # What was put off returns, even if it came from sessions that this clone lacks.
        lessons += [each for each in recalled if each.id not in fresh]
    unworded = {each.id: each for each in lessons if each.is_candidate and each.id not in proposed}
    lessons = [each for each in lessons if each.id not in unworded]
    eligible, screened_out = screen(lessons, batches, fresh, job.now)
    eligible, for_the_model = (eligible, []) if editor else without_models_work(eligible, batches)
    eligible, retired = without_retired(job, engine, eligible, batches)
    dropped = [*learned.dropped, *abandoned, *screened_out, *for_the_model, *retired]
    dropped += top_candidates(list(unworded.values()), batches)
    proposals: list[Proposal] = []
    # Apart, since comparing stops at a full branch, and private lessons may never reach one.
    public, private = by_privacy(eligible, batches) if job.hides_private else (eligible, [])
    for group in filter(None, (public, private)):
        sessions = gathered.standing_work(job.sources.digests, until)
        found, not_new = compare(
            job, engine, editor, files, group, sessions, batches, job.hides_private and group is public
        )
        if group is private:
            not_new = [each.but(why="private") if each.why == "over_cap" else each for each in not_new]
        proposals, dropped = [*proposals, *found], [*not_new, *dropped]
    return Findings(proposals, dropped)


def _kept_by(engine: Engine) -> str:
    """Return the name under which progress has what passed triage, and a cap then kept from being read."""
    return f"{engine.name}:kept"


def _triage(engine: Engine, evidence: Sequence[Evidence], kept: set[str]) -> list[Evidence]:
    passed = engine.triage([item for item in evidence if item.origin.id not in kept])
    return [*(item for item in evidence if item.origin.id in kept), *passed]


def _save_progress(job: RunContext, engine: Engine, lessons: Sequence[Lesson], bookmark: str) -> None:
    memory, trace = job.store.memory, job.trace
    read = {origin.id for origin in trace.read} - engine.unanswered - engine.unread
    if kept := engine.unread.intersection(item.origin.id for item in trace.passed):
        memory.save_progress(_kept_by(engine), kept, (), "")
    # Pull requests are read again until none of their comments is left.
    memory.save_progress(
        engine.name, read, lessons, memory.bookmark(engine.name) if engine.unread else bookmark
    )
    if engine.unanswered:
        memory.save_progress(engine.variant, engine.unanswered, (), "")


def _recalled(batches: Sequence[Batch], known: Sequence[Lesson]) -> list[Lesson]:
    """The ledger's lessons that this clone has not learned itself. Their ids must survive being learned afresh."""
    ids = {lesson.id for lesson in known}
    published = {
        each.id: each.lesson.but(text=rule_of(each)) if each.edit.old else each.lesson
        for batch in batches
        if not batch.undoes
        for each in batch.learned
        # A forgotten session's words do not return, but their rejection stands.
        if not each.is_forgotten or each.outcome == "rejected"
    }
    absent = [lesson for lesson in published.values() if lesson.recalled and lesson.id not in ids]
    learned = {rule_words(lesson.text) for lesson in known if not lesson.is_candidate}
    return [lesson for lesson in absent if rule_words(lesson.text) not in learned]


def _as_of(lesson: Lesson, until: datetime | None) -> Lesson:
    return lesson.but(
        quotes=tuple(each for each in lesson.quotes if until is None or each.origin.at <= until)
    )
