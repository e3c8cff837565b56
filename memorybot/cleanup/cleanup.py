"""From the base's instruction files to proposals that change what is written already."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from memorybot.check.stale import IgnoreRules, stale_references
from memorybot.check.subject import CheckContext, gaps_in_history, misread
from memorybot.cleanup.blocks import Block
from memorybot.cleanup.corrections import reworded
from memorybot.cleanup.fixes import WAITING, Wording, fixes_for, key_of
from memorybot.cleanup.moves import find_moves, touches
from memorybot.cleanup.proposals import (
    SECRET,
    PastCleanups,
    as_proposal,
    copies_a_secret,
    proposals_for,
    unmended,
)
from memorybot.cleanup.rule_removals import find_rule_removals
from memorybot.cleanup.sections import excess
from memorybot.config import variable
from memorybot.errors import MemorybotError
from memorybot.instructions.edit import NoPlaceError
from memorybot.instructions.files import Files
from memorybot.instructions.fit import buildable
from memorybot.instructions.sandbox import EditSandbox
from memorybot.llm.client import Client
from memorybot.llm.failure import ModelError
from memorybot.propose.context import RunContext
from memorybot.propose.edits import with_load
from memorybot.propose.places import Places
from memorybot.propose.propose import Findings
from memorybot.records import Batch, Cleanup, Dropped, Evidence, Proposal
from memorybot.redact import redact


def with_cleanup(
    learned: Findings,
    job: RunContext,
    files: Files,
    batches: Sequence[Batch],
    client: Client | None,
    turns: Sequence[Evidence],
    warnings: list[str],
) -> Findings:
    """Cleanup follows the lessons, strongest first."""
    memory, places = PastCleanups(batches, files, job.now), Places(files, job.target, job.agents)
    lessons, dropped = learned.proposals, list(learned.dropped)
    cleanups: list[Cleanup] = []
    subject = CheckContext(files)

    def reword(blocks: list[Block]) -> Wording:
        nonlocal client
        try:
            return reworded(client, subject, blocks) if client else {}
        except ModelError as error:
            warnings.append(f"The cleanups that need a model are left for the next run. {error.cause}")
            client = None  # It would fail again.
            return {}

    with _survived("The check for stale references", warnings):
        cleanups, left = _stale_references(job, subject, memory, reword, warnings)
        dropped += left
    if client:
        with _survived("The search for rules to merge or remove", warnings):
            tidied = find_rule_removals(
                client, places, turns, job.store.memory.lessons(), lessons, memory.is_settled
            )
            lessons = tidied.proposals
            cleanups += tidied.cleanups
            dropped += tidied.dropped
            warnings += tidied.notes
            if tidied.notes:  # The model has failed, and would again.
                client = None
    silence = IgnoreRules(files, job.settings.check_ignore)

    def is_heard(cleanup: Cleanup) -> bool:
        return not any(silence.covers(edit.file) for edit in cleanup.edits)

    cleanups = list(filter(is_heard, cleanups))
    is_moving = False
    if client:
        with _survived("The search for a section to move", warnings):
            moves = find_moves(client, places, job.settings, memory.has_refused_move, silence.covers)
            move, passed_over = _first_to_stand(filter(is_heard, moves), job, memory, lessons, cleanups)
            cleanups += filter(None, [move])
            dropped += passed_over
            is_moving = bool(move) or any(drop.why == "waiting" for drop in passed_over)
    if not is_moving:
        with _survived("The check of the token budget", warnings):
            dropped += filter(None, [excess(places, job.settings, silence.covers)])
    proposals, held = proposals_for(cleanups, memory, job.now)
    proposals = [
        with_load(proposal, places, job.settings) if proposal.kind == "move" else proposal
        for proposal in proposals
    ]
    return replace(learned, proposals=[*lessons, *proposals], dropped=[*held, *dropped])


def _first_to_stand(
    ranked: Iterable[Cleanup],
    job: RunContext,
    memory: PastCleanups,
    lessons: Sequence[Proposal],
    others: Sequence[Cleanup],
) -> tuple[Cleanup | None, list[Dropped]]:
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
    """No search's failure costs the week's lessons, or another's cleanup."""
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
    job: RunContext,
    subject: CheckContext,
    memory: PastCleanups,
    reword: Callable[[list[Block]], Wording],
    warnings: list[str],
) -> tuple[list[Cleanup], list[Dropped]]:
    warnings += map(redact, misread(subject))
    findings = stale_references(subject, job.settings.check_ignore)
    gaps = list(gaps_in_history(subject))
    warnings += [f"Some stale references may go unfixed. {redact(gap)}" for gap in gaps[:1]]
    for finding in findings:
        memory.follow_reference(finding)
    bench = EditSandbox(job.repository, job.base.commit, job.settings.docs_folder)

    def refusal(cleanup: Cleanup) -> str | None:
        if copies_a_secret(cleanup.edits):
            return SECRET
        try:
            bench.apply(as_proposal(cleanup, job.now))
        except NoPlaceError as error:
            return f"memorybot may not make the edit: {error}"
        return None

    cleanups, left = fixes_for(findings, subject.files, memory.is_settled, reword, refusal)
    dropped = []
    for finding, why in left:
        drop = unmended(finding, why)
        standing = memory.on_key(key_of(finding), drop.lesson)
        if isinstance(standing, Dropped):
            dropped.append(standing.but(passage=drop.passage))
        elif standing:
            dropped.append(drop.but(why="waiting") if why == WAITING else drop)
    return cleanups, dropped
