"""From the lessons that have earned attention to ranked proposals."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from memorybot.check.inventory import Inventory
from memorybot.engine import Comparison, Engine
from memorybot.engine.editor import Editor
from memorybot.engine.index import SHOWN, shortlist
from memorybot.instructions.files import Files
from memorybot.instructions.fit import buildable
from memorybot.instructions.history import InstructionHistory
from memorybot.instructions.markdown import texts_in
from memorybot.propose.context import RunContext
from memorybot.propose.editing import NarrowerFiles, edit_changes
from memorybot.propose.edits import propose
from memorybot.propose.kinds import Change, changes_for, with_references_checked
from memorybot.propose.places import Places
from memorybot.propose.rank import unwelcome_kinds
from memorybot.propose.screen import Eligible, seen_twice
from memorybot.records import Batch, Digest, Dropped, Lesson, Passage, Proposal
from memorybot.store.memory import standing
from memorybot.wording import same_rule, sentences


def without_retired(
    job: RunContext, engine: Engine, eligible: Sequence[Eligible], batches: Sequence[Batch]
) -> tuple[list[Eligible], list[Dropped]]:
    """While it stood, the rule covered its lesson. Now only two sightings since its removal bring it back."""
    removed: dict[Passage, datetime] = {
        passage: each.decisions[-1].at
        for each in (offer.proposal for offer in standing(batches))
        if each.kind in ("retire", "resolve") and each.was_merged
        for passage in _removed_by(each)
    }
    if not (removed and eligible):
        return list(eligible), []
    lessons = [each.lesson for each in eligible]
    comparisons = [
        Comparison(lesson, since)
        for lesson, near in zip(
            lessons, shortlist(removed, (each.text for each in lessons), job.embedder), strict=True
        )
        if (since := [each for each in near if not seen_twice(lesson, after=removed[each])])
    ]
    dropped = {}
    for each, verdict in zip(comparisons, engine.compare(comparisons), strict=True):
        same = next((rule for rule in each.passages if same_rule(each.lesson.text, rule.text)), None)
        if rule := same or (verdict.passage if verdict and verdict.relation == "covered" else None):
            detail = f"the team removed it from {rule.file} on {removed[rule]:%Y-%m-%d}"
            dropped[each.lesson.id] = Dropped(lesson=each.lesson, why="rejected", detail=detail)
        elif verdict is None:
            detail = "the model has not compared it with the rules that were removed"
            dropped[each.lesson.id] = Dropped(lesson=each.lesson, why="waiting", detail=detail)
    return [each for each in eligible if each.lesson.id not in dropped], list(dropped.values())


def _removed_by(proposal: Proposal) -> Iterator[Passage]:
    kept = {each for edit in proposal.edits for text in texts_in(edit.new) for each in sentences(text)}
    for edit in proposal.edits:
        for text in texts_in(edit.old):
            if gone := [each for each in sentences(text) if each not in kept]:
                yield Passage(file=edit.file, line=0, heading=edit.heading, text=" ".join(gone))


# These tell the story of a change, and nobody looks to them for rules.
_STORY = re.compile(r"change(?:log|set)|release.?notes|\b(?:plans?|todo|history|fixtures|testdata)\b", re.I)
# Of the passages that a model is shown, the last places go to what the sessions wrote.
_OWN = 3
_BASE_FIRST = SHOWN - _OWN
# Of what agents searched for. They are the weakest kind, and must not fill a branch.
_POINTERS = 2
# A branch of ten may hold one line that the model is not sure of, and one of the usual size none.
_PLACES_A_DOUBT = 10
_FIRST_ROUND = 30
_UNHEARD = "stronger lessons fill the branch, so it has not been compared with what is written"


def compare(
    job: RunContext,
    engine: Engine,
    editor: Editor | None,
    files: Files,
    eligible: Sequence[Eligible],
    sessions: Sequence[Digest],
    batches: Sequence[Batch],
    public_only: bool,
) -> tuple[list[Proposal], list[Dropped]]:
    """`sessions` are those whose work stands. A backlog is compared, strongest first, only as far as needed."""
    judge = _Judge(job, engine, editor, files, sessions, public_only)
    owed, unwelcome = {each.lesson.id for each in eligible if each.returns}, unwelcome_kinds(batches)

    def is_unwelcome(change: Change | Proposal) -> bool:
        return change.kind in unwelcome and change.lesson.id not in owed

    def fills_a_branch(proposals: Sequence[Proposal]) -> bool:
        welcome = [each for each in proposals if not is_unwelcome(each)]
        return len(buildable(job.repository, job.settings, job.base, welcome)[0]) >= cap

    cap = job.settings.max_proposals
    start, end = 0, max(_FIRST_ROUND, 2 * cap)
    while True:
        judge.hear(eligible[start:end])
        changes = sorted(judge.changes, key=lambda change: (bool(change.doubt), is_unwelcome(change)))
        doubted = [each for each in changes if each.doubt][cap // _PLACES_A_DOUBT :]
        spare = [each for each in changes if each.lesson.kind == "pointer" and each not in doubted][
            _POINTERS:
        ]
        proposals, unplaced = propose(
            [each for each in changes if each not in (*doubted, *spare)], judge.places, job.settings, job.now
        )
        if end >= len(eligible) or fills_a_branch(proposals):
            break
        start, end = end, 2 * end
    later = [Dropped(lesson=each.lesson, why="over_cap", detail="kept for the next branch") for each in spare]
    unheard = [Dropped(lesson=each.lesson, why="over_cap", detail=_UNHEARD) for each in eligible[end:]]
    return proposals, [
        *judge.not_new,
        *filter(None, (each.doubt for each in doubted)),
        *later,
        *unplaced,
        *unheard,
    ]


class _Judge:
    def __init__(
        self,
        job: RunContext,
        engine: Engine,
        editor: Editor | None,
        files: Files,
        sessions: Sequence[Digest],
        public_only: bool,
    ) -> None:
        self.places = Places(files, job.target, job.agents)
        self.changes: list[Change] = []
        self.not_new: list[Dropped] = []
        self._engine = engine
        self._embedder = job.embedder
        self._passages = list(files.passages(job.settings.docs_folder))
        self._past = InstructionHistory(job.repository, job.base.commit)
        self._inventory = Inventory(files)
        self._editor = editor
        self._public_only = public_only
        self._narrower = NarrowerFiles(self.places)
        self._replaced: set[Passage] = set()
        self._families: dict[str, list[Digest]] = {}
        for each in sessions:
            self._families.setdefault(each.family, []).append(each)

    def hear(self, eligible: Sequence[Eligible]) -> None:
        lessons = [each.lesson for each in eligible]
        shortlists = shortlist(self._passages, (" ".join(each.lines) for each in lessons), self._embedder)
        verdicts = self._engine.compare(list(map(self._comparison, lessons, shortlists)))
        judged = zip(eligible, verdicts, strict=True)
        changes, not_new = changes_for(judged, self.places, self._past, self._replaced)
        if self._editor:
            changes, unworded = edit_changes(
                self._editor, changes, self.places, self._inventory, self._public_only
            )
            not_new += unworded
        checked = [with_references_checked(c, self._inventory, self._sessions_of(c.lesson)) for c in changes]
        self.changes += [each for each in checked if isinstance(each, Change)]
        self.not_new += [*not_new, *(each for each in checked if isinstance(each, Dropped))]

    def _comparison(self, lesson: Lesson, found: list[Passage]) -> Comparison:
        (own,) = shortlist(_written_in(self._sessions_of(lesson), self._past), [" ".join(lesson.lines)])
        found, own = ([each for each in some if self.places.applies(each, lesson)] for some in (found, own))
        passages = [*found[:_BASE_FIRST], *own[:_OWN], *found[_BASE_FIRST:], *own[_OWN:]]
        return Comparison(
            lesson, passages, self._narrower.for_lesson(lesson, passages[:SHOWN]) if self._editor else {}
        )

    def _sessions_of(self, lesson: Lesson) -> list[Digest]:
        families = dict.fromkeys(quote.origin.sighting for quote in lesson.quotes)
        return [each for family in families for each in self._families.get(family, ())]


def _written_in(sessions: Sequence[Digest], past: InstructionHistory) -> Iterator[Passage]:
    """What a session wrote down itself reaches the base with its own pull request."""
    made = sorted((commit.at, commit.latest) for each in sessions for commit in each.commits)
    return (each for each in past.written_by([sha for _, sha in made]) if not _STORY.search(each.file))
