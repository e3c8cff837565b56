"""What the weekly job carries from one empty runner to the next: one parentless commit, replaced with a lease."""

import json
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache

from pydantic import AwareDatetime

from memorybot import remote
from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository
from memorybot.records import Lesson, Proposal, Record
from memorybot.store.events import ID_FORM
from memorybot.store.job_runs import JobRun
from memorybot.store.sealing import NewerSealError, Opener, SealError, is_sealed, seal
from memorybot.store.times import check_times, times_in

REF = "refs/memorybot/state"

_FILE = "state"
_FORMAT = 1
ATTEMPTS = 4
_SIZE_LIMIT = 200_000_000


class Reading(Record):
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
    engines: dict[str, Reading] = {}  # noqa: RUF012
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
