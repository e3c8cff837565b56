"""The tokens that agents always load, week by week."""

import posixpath
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from memorybot.errors import MemorybotError
from memorybot.git import GitError
from memorybot.knowledge.files import AGENTS_FILES, Files
from memorybot.knowledge.loading import Loading
from memorybot.knowledge.paths import is_for_agents
from memorybot.knowledge.weight import team_weights, tokens
from memorybot.report.scorecard.card import Weighing
from memorybot.report.scorecard.mainline import Mainline, MissingHistoryError

_WEEKS = 26


def weighings(mainline: Mainline, agents: Sequence[str], now: datetime) -> list[Weighing]:
    """Today and each Sunday before it, oldest first, back to where this clone's history ends."""
    found: list[Weighing] = []
    scales = _Scales(mainline, agents)
    for day, commit in _samples(mainline, now.astimezone(UTC).date()):
        try:
            found.append(Weighing(day=day, tokens=scales.weigh(commit)))
        except MissingHistoryError:
            break
    return found[::-1]


def _samples(mainline: Mainline, today: date) -> list[tuple[date, str]]:
    """Newest first, with the commit that each day ended on."""
    sundays = [today - timedelta(days=today.isoweekday() + 7 * weeks) for weeks in range(_WEEKS)]
    samples = [(today, mainline.tip)]
    for day in sundays:
        commit = mainline.repository.as_it_was(samples[-1][1], datetime.combine(day, time.max, UTC))
        if commit is None:
            break
        samples.append((day, commit))
    return samples


class _Scales:
    """Lists a commit's files only if something that agents load differs from the last one's."""

    def __init__(self, mainline: Mainline, agents: Sequence[str]) -> None:
        self._mainline = mainline
        self._agents = agents
        self._commit = ""
        self._watched: set[str] = set()
        self._tokens = 0

    def weigh(self, commit: str) -> int:
        if not self._commit or (commit != self._commit and self._differs(commit)):
            files = self._mainline.files(commit)
            loading = Loading(files, _target(files, self._agents), self._agents)
            self._tokens = tokens(max(team_weights(loading).values()))
            self._watched = _watched(files, set().union(*loading.always.values()))
        self._commit = commit
        return self._tokens

    def _differs(self, commit: str) -> bool:
        repository = self._mainline.repository
        with repository.suppress_if_incomplete():
            return any(
                path in self._watched or is_for_agents(path) or (entry and entry.is_symlink)
                for path, entry in repository.changes(self._commit, commit).items()
            )
        return True


def _watched(files: Files, loaded: set[str]) -> set[str]:
    """With the symlinks that may lead to them, and what they name and this commit lacks."""
    links = {path for path, entry in files.entries.items() if entry.is_symlink}
    imported = {
        posixpath.join(posixpath.dirname(path), each)
        for path in loaded
        for each in files.document(path).imports()
    }
    return loaded | links | set(filter(None, map(files.followed, imported | links)))


def _target(files: Files, agents: Sequence[str]) -> str:
    try:
        return files.target(agents)
    except GitError:
        raise
    except MemorybotError:
        return AGENTS_FILES[-1]
