"""What the weekly job carries from one empty runner to the next: one parentless commit, replaced with a lease."""

import json
import math
import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from pydantic import AwareDatetime

from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository, remote
from memorybot.records import Lesson, ModelCall, Origin, Proposal, Record, Run
from memorybot.store.erasure import (
    REWORDED_IN,
    retained,
    without_messages,
    without_sessions,
    without_unverified,
)
from memorybot.store.ledger import ID_FORM
from memorybot.store.sealing import NewerSealError, Opener, SealError, is_sealed, seal
from memorybot.store.times import check_times, times_in
from memorybot.text import cut_middle

RUNS_KEPT = 2_000
FUNNELS_KEPT = 13
# Of JSON, before it is compressed.
BYTES_A_RUN = 600_000
BYTES_IN_ALL = 3_000_000

# Characters of a prompt or a reply, and items of a list. Texts give way first.
_LIMITS = ((32_000, 500), (8_000, 500), (2_000, 500), (1_000, 200), (500, 50), (500, 10))
_RERUN_WITHIN = timedelta(days=1)


class JobCall(ModelCall):
    """Its texts may be as old as `words_from`, and are kept no longer than a digest of that day."""

    words_from: AwareDatetime


class JobRun(Record):
    run: Run
    calls: tuple[JobCall, ...] = ()

    @property
    def size(self) -> int:
        return len(self.model_dump_json().encode())

    @property
    def proposed(self) -> set[str]:
        """The ids of the proposals that its pull request shows."""
        funnel = self.run.funnel
        return {each.id for each in funnel.proposals} if funnel and self.run.pull_url else set()

    def counted(self) -> "JobRun":
        return JobRun(run=self.run.but(funnel=None))

    def forgetting(self, names: Collection[str]) -> "JobRun":
        """A request mixes many sessions, so it goes whole."""
        if not (names and self.run.funnel):
            return self
        funnel = without_messages(without_sessions(self.run.funnel, names))
        return JobRun(run=self.run.but(funnel=funnel), calls=tuple(each.wordless() for each in self.calls))

    def retaining(self, oldest: datetime, stays: Callable[[Origin], bool]) -> "JobRun":
        if self.run.funnel is None or self.run.at < oldest:
            return self.counted()
        funnel = retained(self.run.funnel, stays, self.proposed)
        if any(each.step in REWORDED_IN and each.words_from < oldest for each in self.calls):
            funnel = without_unverified(funnel)
        return JobRun(
            run=self.run.but(funnel=funnel),
            calls=tuple(each if each.words_from >= oldest else each.wordless() for each in self.calls),
        )


def with_run(runs: Sequence[JobRun], new: JobRun) -> tuple[JobRun, ...]:
    """Newest first. It takes the place of an earlier state of itself."""
    others = [each for each in runs if each.run.id != new.run.id]
    ordered = sorted([*others, _fitted(new)], key=lambda each: each.run.at, reverse=True)
    return tuple(_bounded(ordered[:RUNS_KEPT]))


def is_rerun(run: Run, runs: Sequence[JobRun]) -> bool:
    """Whether it cost nothing, and ended as the last one has just done."""
    if not runs or run.usage.calls or any(each.run.id == run.id for each in runs):
        return False
    last = runs[0].run
    return run.at - last.at < _RERUN_WITHIN and _outcome(run) == _outcome(last)


def _outcome(run: Run) -> tuple[object, ...]:
    return run.end, run.branch, run.counts.proposals, run.counts.dropped, run.funnel and run.funnel.error


def _bounded(runs: Sequence[JobRun]) -> Iterator[JobRun]:
    size = 0
    for number, each in enumerate(runs):
        size += each.size if each.run.funnel else 0
        yield each if number < FUNNELS_KEPT and size <= BYTES_IN_ALL else each.counted()


def _fitted(whole: JobRun) -> JobRun:
    smaller = (_cut(whole, characters, items) for characters, items in _LIMITS)
    return next((each for each in smaller if each.size <= BYTES_A_RUN), whole.counted())


def _cut(whole: JobRun, characters: int, items: int) -> JobRun:
    """A lesson keeps all its quotes, since they tell whose words it is in."""
    if (funnel := whole.run.funnel) is None:
        return whole
    passed = funnel.passed[-items:]
    ids = {each.origin.id for each in passed}
    funnel = funnel.but(
        passed=passed,
        barren=tuple(each for each in funnel.barren if each in ids),
        lessons=funnel.lessons[:items],
        dropped=funnel.dropped[:items],
        warnings=funnel.warnings[:items],
    )
    calls = (
        each.but(prompt=cut_middle(each.prompt, characters), reply=cut_middle(each.reply, characters))
        for each in whole.calls[:items]
    )
    return JobRun(run=whole.run.but(funnel=funnel), calls=tuple(calls))


REF = "refs/memorybot/state"

_FILE = "state"
_FORMAT = 1
ATTEMPTS = 4
_SIZE_LIMIT = 200_000_000


class JobProgress(Record):
    """How far one engine has read. `days` has when it read each piece of evidence, as ordinals."""

    evidence: tuple[str, ...]
    bookmark: str
    days: tuple[int, ...] = ()


class State(Record):
    """`replies` are cached model replies, and `forgotten` the tombstones that it has been cleared of.

    `runs` are newest first, and `sessions` has the name of each one whose words may be in them.
    `departed` has when some of those were first found to be shared no longer.
    `held` are private proposals that wait to be released, and `refused` has when some were rejected instead.
    """

    format: int = _FORMAT
    engines: dict[str, JobProgress] = {}  # noqa: RUF012
    lessons: tuple[Lesson, ...] = ()
    replies: dict[str, str] = {}  # noqa: RUF012
    forgotten: tuple[str, ...] = ()
    runs: tuple[JobRun, ...] = ()
    sessions: tuple[str, ...] = ()
    departed: dict[str, datetime] = {}  # noqa: RUF012
    held: tuple[Proposal, ...] = ()
    refused: dict[str, AwareDatetime] = {}  # noqa: RUF012

    @property
    def progress(self) -> "State":
        """What only one run at a time may change."""
        return self.but(runs=(), sessions=(), departed={}, refused={})


@dataclass(frozen=True)
class Found:
    """`problem` completes "the state is ...", if it could not be read."""

    state: State
    is_sealed: bool = False
    problem: str = ""


def read_state(repository: Repository, tip: str, keys: Sequence[str]) -> Found:
    return _opened(remote.read_fetched(repository, REF, tip, _FILE), tuple(keys))


@lru_cache(maxsize=1)  # The viewer reads it for every page.
def _opened(data: bytes, keys: tuple[str, ...]) -> Found:
    sealed = is_sealed(data)
    try:
        content = (
            zlib.decompressobj().decompress(Opener(keys).open(data), _SIZE_LIMIT + 1) if sealed else data
        )
        if len(content) > _SIZE_LIMIT:
            return Found(State(), sealed, f"larger than {_SIZE_LIMIT // 1_000_000} MB")
        return Found(_parse(content), sealed)
    except NewerSealError as error:
        raise _too_new() from error
    except SealError as error:
        return Found(State(), sealed, str(error))
    except (zlib.error, ValueError, TypeError, KeyError, RecursionError):
        return Found(State(), sealed, "damaged")


class StateRef:
    """`found` is what the remote was last seen to hold."""

    def __init__(self, repository: Repository, keys: Sequence[str]) -> None:
        self._repository = repository
        self._keys = keys
        self._tip: str | None
        self.found: Found
        self._move_to(remote.fetch(repository, REF))

    def replace(self, state: State, public_key: str | None) -> bool:
        """False if another run replaced it first, and then `found` is that run's."""
        wanted = Found(state, is_sealed=bool(public_key))
        if self._tip and wanted == self.found:
            return True
        content = state.model_dump_json().encode()
        data = seal(zlib.compress(content), public_key) if public_key else content
        message = "Keep the weekly job's progress\n\n[skip ci]\n"
        commit = self._repository.commit_file(None, _FILE, data, message, datetime.now(UTC))
        try:
            remote.push_ref(self._repository, commit, REF, lease=self._tip or "")
        except GitError as error:
            if (tip := remote.after_failed_push(self._repository, REF, self._tip, error)) != commit:
                self._move_to(tip)
                return False
        self._tip, self.found = commit, wanted
        return True

    def refuse(self, proposals: Mapping[str, datetime], public_key: str) -> bool:
        """Records rejections, by id, in a state that could be opened. False if other runs kept replacing it."""
        for _ in range(ATTEMPTS):
            state = self.found.state
            if self.found.problem or self.replace(
                state.but(refused={**state.refused, **proposals}), public_key
            ):
                return True
        return False

    def _move_to(self, tip: str | None) -> None:
        self.found = read_state(self._repository, tip, self._keys) if tip else Found(State())
        self._tip = tip  # Only now: it is the lease, and what could not be read must not be replaced.


def _parse(content: bytes) -> State:
    if json.loads(content)["format"] > _FORMAT:
        raise _too_new()
    state = State.model_validate_json(content)
    check_times(times_in(state))
    lessons = (*state.lessons, *(each.lesson for each in state.held))
    if not all(re.fullmatch(ID_FORM, each.id) and math.isfinite(each.confidence) for each in lessons):
        raise ValueError("a lesson could not be stored or published")
    return state


def _too_new() -> MemorybotError:
    return MemorybotError(
        f"{REF} was written by a newer memorybot, and was left as it is.",
        "Run `memorybot init` with the newer one, and commit the workflow.",
    )
