"""From the base's instruction files to proposals that change what is written already."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from memorybot.check.gaps import gaps_in_history, misread
from memorybot.check.silence import Silence
from memorybot.check.stale import stale_references
from memorybot.check.subject import Subject
from memorybot.config import variable
from memorybot.errors import MemorybotError
from memorybot.knowledge.edit import NoPlaceError
from memorybot.knowledge.files import Files
from memorybot.llm.client import Client
from memorybot.pipeline.distill import Findings
from memorybot.pipeline.job import Job
from memorybot.pipeline.moves import find_moves
from memorybot.pipeline.tidy import tidy
from memorybot.propose.budget import with_load
from memorybot.propose.places import Places
from memorybot.propose.upkeep.excess import excess
from memorybot.propose.upkeep.memory import Memory
from memorybot.propose.upkeep.mend import WAITING, key_of, mend
from memorybot.propose.upkeep.moves import touches
from memorybot.propose.upkeep.proposals import SECRET, as_proposal, copies_a_secret, proposals_for, unmended
from memorybot.records import Batch, Dropped, Evidence, Finding, Proposal, Upkeep
from memorybot.redact import needs_redaction, redact
from memorybot.review.fit import buildable
from memorybot.review.workbench import Workbench


def with_upkeep(
    learned: Findings,
    job: Job,
    files: Files,
    batches: Sequence[Batch],
    client: Client | None,
    turns: Sequence[Evidence],
    warnings: list[str],
) -> Findings:
    """Upkeep follows the lessons, strongest first."""
    memory, places = Memory(batches, files, job.now), Places(files, job.target, job.agents)
    lessons, dropped = learned.proposals, list(learned.dropped)
    upkeeps: list[Upkeep] = []
    with _survived("The check for stale references", warnings):
        upkeeps, left = _stale_references(job, files, memory, warnings)
        dropped += left
    if client:
        with _survived("The search for rules to merge or remove", warnings):
            tidied = tidy(client, places, turns, job.store.memory.lessons(), lessons, memory.is_settled)
            lessons = tidied.proposals
            upkeeps += tidied.upkeeps
            dropped += tidied.dropped
            warnings += tidied.notes
            if tidied.notes:  # The model has failed, and would again.
                client = None
    silence = Silence(files, job.settings.check_ignore)

    def is_heard(upkeep: Upkeep) -> bool:
        return not any(silence.covers(edit.file) for edit in upkeep.edits)

    upkeeps = list(filter(is_heard, upkeeps))
    is_moving = False
    if client:
        with _survived("The search for a section to move", warnings):
            moves = find_moves(client, places, job.settings, memory.has_refused_move, silence.covers)
            move, passed_over = _first_to_stand(filter(is_heard, moves), job, memory, lessons, upkeeps)
            upkeeps += filter(None, [move])
            dropped += passed_over
            is_moving = bool(move) or any(drop.why == "waiting" for drop in passed_over)
    if not is_moving:
        with _survived("The check of the token budget", warnings):
            dropped += filter(None, [excess(places, job.settings, silence.covers)])
    proposals, held = proposals_for(upkeeps, memory, job.now)
    proposals = [
        with_load(proposal, places, job.settings) if proposal.kind == "move" else proposal
        for proposal in proposals
    ]
    return replace(learned, proposals=[*lessons, *proposals], dropped=[*held, *dropped])


def _first_to_stand(
    ranked: Iterable[Upkeep], job: Job, memory: Memory, lessons: Sequence[Proposal], others: Sequence[Upkeep]
) -> tuple[Upkeep | None, list[Dropped]]:
    """The best move that is in hand already or fits beside the other proposals, and why no better one does."""
    passed_over: list[Dropped] = []
    for move in ranked:
        if any(map(memory.is_settled, move.keys)):  # It is under review, or on its way to this base.
            return move, passed_over
        own = as_proposal(move, job.now)
        proposals, held = proposals_for([*others, move], memory, job.now)
        if any(touches(edit, move) for each in lessons for edit in each.edits):
            held.append(Dropped(lesson=own.lesson, why="waiting", detail="a lesson changes the same text"))
        else:
            held += buildable(job.repository, job.settings, job.base, [*lessons, *proposals])[1]
        if not (drop := next((each for each in held if each.lesson.id == own.id), None)):
            return move, passed_over
        passed_over.append(drop)
    return None, passed_over


@contextmanager
def _survived(name: str, warnings: list[str]) -> Iterator[None]:
    """No search's failure costs the week's lessons, or another's upkeep."""
    try:
        yield
    except MemorybotError as error:
        warnings.append(f"{name} failed, and the run went on without it. {error}")
    except Exception as error:
        if variable("MEMORYBOT_DEBUG"):
            raise
        # Its message may hold a line of the files, and a log may be public.
        warnings.append(f"{name} failed with {type(error).__name__}, and the run went on without it.")


def _stale_references(
    job: Job, files: Files, memory: Memory, warnings: list[str]
) -> tuple[list[Upkeep], list[Dropped]]:
    subject = Subject(files)
    warnings += map(redact, misread(subject))
    findings = stale_references(subject, job.settings.check_ignore)
    if subject.checked:
        gaps = (*gaps_in_history(job.repository), *subject.unchecked)
        warnings += [f"Some stale references may go unfixed. {redact(each)}" for each in gaps[:1]]
    for finding in findings:
        memory.follow_reference(finding)
    barred = dict(_barred(job, files, memory, findings))
    upkeeps, left = mend([each for each in findings if each not in barred], files, memory.is_settled)
    dropped = [unmended(finding, why) for finding, why in barred.items()]
    for finding, why in left:
        drop = unmended(finding, why)
        standing = memory.on_key(key_of(finding), drop.lesson)
        if isinstance(standing, Dropped):
            dropped.append(standing.but(passage=drop.passage))
        elif standing:
            dropped.append(drop.but(why="waiting") if why == WAITING else drop)
    return upkeeps, dropped


def _barred(
    job: Job, files: Files, memory: Memory, findings: Sequence[Finding]
) -> Iterator[tuple[Finding, str]]:
    """Those whose line must stay as it is, with the reason. Each would hold back all that it was grouped with."""
    bench = Workbench(job.repository, job.base.commit, job.settings.docs_folder)
    for finding in findings:
        document = files.document(finding.file)
        line, heading = (
            document.text(finding.line - 1, finding.line),
            document.section_at(finding.line - 1).path,
        )
        alone = mend([finding], files, memory.is_settled)[0]
        edits = (edit for upkeep in alone for edit in upkeep.edits)
        if needs_redaction(line) or needs_redaction(heading) or copies_a_secret(edits):
            yield finding, SECRET
            continue
        try:
            for upkeep in alone:
                bench.apply(as_proposal(upkeep, job.now))
        except NoPlaceError as error:
            yield finding, f"memorybot may not make the edit: {error}"
