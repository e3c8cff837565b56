"""What the weekly job carries from one empty runner to the next: one parentless commit, replaced with a lease."""

import json
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime

from memorybot import remote
from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository
from memorybot.records import Lesson, Record
from memorybot.store.sealing import NewerSealError, Opener, SealError, is_sealed, seal

REF = "refs/memorybot/state"

_FILE = "state"
_FORMAT = 1


class Reading(Record):
    """How far one engine has read."""

    evidence: tuple[str, ...]
    bookmark: str


class State(Record):
    """`replies` are cached model replies, and `forgotten` the tombstones that it has been cleared of."""

    format: int = _FORMAT
    engines: dict[str, Reading] = {}  # noqa: RUF012
    lessons: tuple[Lesson, ...] = ()
    replies: dict[str, str] = {}  # noqa: RUF012
    forgotten: tuple[str, ...] = ()


class StateRef:
    """`problem` completes "the state is ...", if it could not be read."""

    def __init__(self, repository: Repository, keys: Sequence[str]) -> None:
        self._repository = repository
        self._tip = remote.fetch(repository, REF)
        data = (self._tip and repository.read(self._tip, _FILE)) or b""
        self.is_sealed = is_sealed(data)
        self.state, self.problem = State(), ""
        try:
            if self._tip:
                self.state = _parse(zlib.decompress(Opener(keys).open(data)) if self.is_sealed else data)
        except NewerSealError as error:
            raise _too_new() from error
        except SealError as error:
            self.problem = str(error)
        except (zlib.error, ValueError, TypeError, KeyError, RecursionError):
            self.problem = "damaged"

    def replace(self, state: State, public_key: str | None) -> bool:
        """False if another run replaced it first."""
        if self._tip and not self.problem and (state, bool(public_key)) == (self.state, self.is_sealed):
            return True
        content = state.model_dump_json().encode()
        data = seal(zlib.compress(content), public_key) if public_key else content
        message = "Keep the weekly job's progress\n\n[skip ci]\n"
        commit = self._repository.commit_file(None, _FILE, data, message, datetime.now(UTC))
        try:
            remote.push_ref(self._repository, commit, REF, lease=self._tip or "")
        except GitError as error:
            return remote.after_failed_push(self._repository, REF, self._tip, error) == commit
        return True


def _parse(content: bytes) -> State:
    if json.loads(content)["format"] > _FORMAT:
        raise _too_new()
    return State.model_validate_json(content)


def _too_new() -> MemorybotError:
    return MemorybotError(
        f"{REF} was written by a newer memorybot, and was left as it is.",
        "Run `memorybot init` with the newer one, and commit the workflow.",
    )
