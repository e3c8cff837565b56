"""The team's decisions, as this clone sees them. Nothing here writes to the remote."""

from collections.abc import Sequence
from datetime import datetime

from memorybot import remote
from memorybot.config import SETTINGS_FILE, WORKFLOW_FILE, Settings, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository
from memorybot.github.connection import GitHub, has_token
from memorybot.pipeline.connect import connect, reader
from memorybot.pipeline.review import current_batches, settled_batches
from memorybot.records import Batch
from memorybot.review.base import remote_base
from memorybot.review.desk import Desk
from memorybot.review.history import joined, kept_back, unshared
from memorybot.review.observe import Observation
from memorybot.store import Store
from memorybot.store.ledger import Ledger


def team_settings(repository: Repository, github: GitHub) -> Settings:
    """The default branch's: a pull request's own branch must not choose how it is handled."""
    tip = remote_base(repository, github.default_branch).commit
    return parse_settings(repository.read(tip, SETTINGS_FILE) or b"")


def adopt(store: Store, shared: Sequence[Batch], keep_choices: bool = True) -> None:
    """Brings the ledger's batches into the store."""
    stored = {batch.branch: batch for batch in store.memory.batches()}
    lessons = {lesson.id: lesson for lesson in store.memory.lessons()} if shared else {}
    store.memory.save_batches(
        each
        for batch in shared
        for each in (
            joined(batch, stored.get(batch.branch), lessons, keep_choices),
            *kept_back(batch, stored.get(batch.branch)),
        )
    )


def read_ledger(repository: Repository, store: Store, warnings: list[str], always: bool = False) -> Ledger:
    ledger = fetch_ledger(repository, warnings, always)
    adopt(store, ledger.batches())
    return ledger


def fetch_ledger(repository: Repository, warnings: list[str], always: bool = False) -> Ledger:
    """Unless `always`, the remote is asked only where memorybot has been set up for a team."""
    ledger = Ledger(repository)
    is_set_up = (
        ledger.exists
        or has_token()
        or any((repository.root / name).exists() for name in (SETTINGS_FILE, WORKFLOW_FILE))
    )
    if (always or is_set_up) and REMOTE in repository.remote_urls():
        try:
            ledger.fetch()
            for batch in ledger.batches():
                if batch.live:
                    remote.obtain(repository, batch.base.commit)
        except GitError as error:
            if is_set_up:
                warnings.append(f"The team's latest decisions were not fetched. {error.cause}")
    warnings += ledger.warnings
    return ledger


def observe(desk: Desk, store: Store, ledger: Ledger, rebuild: bool) -> Observation:
    shared = ledger.batches()
    observation = Observation(desk, [*shared, *unshared(shared, store.memory.batches())])
    if (rebuild or not ledger.exists) and (found := observation.recover(search_all=rebuild)):
        desk.warn(f"The ledger lacked {found:,} of the memory pull requests, which were read from GitHub.")
    observation.update()
    return observation


def known_batches(repository: Repository, store: Store, now: datetime) -> list[Batch]:
    """This clone's, and the ledger's as last fetched. Nothing is written or fetched."""
    batches = {batch.branch: batch for batch in settled_batches(repository, store, now)}
    for shared in Ledger(repository).batches():
        own = batches.get(shared.branch)
        batches |= {
            each.branch: each
            for each in (joined(shared, own, {}, keep_choices=True), *kept_back(shared, own))
        }
    return list(batches.values())


def latest_decisions(
    repository: Repository, store: Store, now: datetime, rebuild: bool, warnings: list[str]
) -> list[Batch]:
    """With a token, also what has happened on GitHub since the last sync."""
    ledger = read_ledger(repository, store, warnings, always=True)
    batches = {batch.branch: batch for batch in current_batches(repository, store, now)}
    if github := connect(repository) if rebuild else reader(repository, warnings):
        try:
            desk = Desk(repository, github, team_settings(repository, github), now, warnings)
            for branch, seen in observe(desk, store, ledger, rebuild).batches.items():
                batches[branch] = joined(seen, batches.get(branch), {}, keep_choices=True)
        except MemorybotError as error:
            warnings.append(f"Only what the last sync recorded is counted. {error}")
    return list(batches.values())
