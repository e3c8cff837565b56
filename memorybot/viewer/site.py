"""The clone that the viewer shows, and what was last fetched of the team's."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta

from memorybot.config import WORKFLOW_FILE, load_settings
from memorybot.errors import MemorybotError
from memorybot.gather.sessions import team_for_run
from memorybot.git import Repository
from memorybot.report.runs import KnownRuns, fetch_job_runs
from memorybot.report.scorecard.build import scorecard
from memorybot.report.search.search import SearchService
from memorybot.review.decisions import fetch_ledger, known_batches
from memorybot.store import Store, open_store, read_store
from memorybot.team.forget import obey_tombstones
from memorybot.viewer.background import Background
from memorybot.viewer.fates import fates
from memorybot.viewer.memo import Memo
from memorybot.viewer.shared import SharedSessions

_FETCH_EVERY = timedelta(minutes=5)


class Site:
    """`shared` is empty until `fetching` has run. `home` is the repository's page on the web, or empty.

    `patience` is how many seconds slow work may hold a page before it goes on in the background.
    """

    def __init__(self, repository: Repository, patience: float | None = 4) -> None:
        self.patience = patience
        self._root, self._common_dir = repository.root, repository.common_dir
        self._settings = load_settings(repository.root)
        with self.store():  # A damaged store is better told in the terminal.
            pass
        address = repository.address()
        self.name = repository.root.name
        # A host without a dot is an alias in someone's SSH settings.
        self.home = f"https://{address}" if "." in address.partition("/")[0] else ""
        self.notices: list[str] = []
        self._fetch_notices: list[str] = []
        self._fetched: datetime | None = None
        self.shared = SharedSessions(())
        self.fetching = Background(self._fetch)
        self.search = SearchService(repository.common_dir, self.notices.append)
        self.indexing = Background(self.search.update)
        self.batches = Memo(known_batches)
        self.scorecard = Memo(scorecard)
        self.counting = Background(lambda: self.scorecard.get(self.repository()))
        self.fates = Memo(lambda repository, store, _: fates(store, self.runs(repository, store)))

    def _fetch(self) -> None:
        self._fetched = datetime.now(UTC)
        notices: list[str] = []
        try:
            repository = Repository(self._root)
            team = team_for_run(repository, self._settings)
            self.shared = SharedSessions(team.digests)
            notices += team.warnings
            self._obey(repository, team.forgotten)
            if fetch_ledger(repository, notices).exists or (self._root / WORKFLOW_FILE).exists():
                notices += fetch_job_runs(repository)
        except MemorybotError as error:  # This clone's own sessions can still be shown.
            notices.append(str(error))
        self.notices[:] = [*(each for each in self.notices if each not in self._fetch_notices), *notices]
        self._fetch_notices = notices

    def _obey(self, repository: Repository, tombstones: set[str]) -> None:
        """This clone's runs may have drawn proposals from a session that a teammate has forgotten since."""
        with self.store() as store:
            is_news = tombstones - store.erasure.forgotten()
        if is_news:
            with open_store(self._common_dir) as store:
                obey_tombstones(repository, store, tombstones)

    def refresh(self) -> None:
        """A viewer may be left running for days, and must hear of what is forgotten meanwhile."""
        if self._fetched and datetime.now(UTC) - self._fetched > _FETCH_EVERY:
            self.fetching.run(self.patience)

    def store(self) -> AbstractContextManager[Store]:
        """One for each request, so that no command ever waits for the viewer."""
        return read_store(self._common_dir)

    def repository(self) -> Repository:
        """One for each request too: threads cannot share its `git cat-file`."""
        return Repository(self._root, offline=True)

    def runs(self, repository: Repository, store: Store) -> KnownRuns:
        return KnownRuns(repository, store, self._settings)
