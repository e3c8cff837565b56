"""Collects transcripts into the store."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from memorybot.agents import discovery
from memorybot.collect.attribution import attribute
from memorybot.collect.entire import Checkpoints
from memorybot.collect.link import link_sessions
from memorybot.collect.spool import Spool
from memorybot.collect.sweep import Collected, sweep, sweep_imports
from memorybot.config import SETTINGS_FILE, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import OFFLINE, REMOTE, GitError, Repository, find_default
from memorybot.progress import Progress, tracked
from memorybot.records import Hints
from memorybot.store import Store, aside
from memorybot.store.clone import Clone
from memorybot.store.erasure import session_name, without_sessions
from memorybot.store.outbox import Outbox
from memorybot.store.unquote import erase_lessons, unquoted, without_quotes


def expire(repository: Repository, store: Store) -> list[str]:
    """Returns warnings. The settings are the default branch's: one that is merely checked out deletes nothing."""
    if not store.erasure.families_collected_before(datetime.now(UTC) - timedelta(days=1)):
        return []
    try:
        periods = _periods(repository)
    except GitError as error:
        has_settings = (repository.root / SETTINGS_FILE).exists()
        return [f"Any `archive_days` was not applied. {error}"] if has_settings else []
    except MemorybotError:  # Commands that need the settings report this; collecting must go on.
        return []
    if len(periods) > 1:
        return [
            "`archive_days` was not applied: the default branch seems to have been renamed, and the two names"
            f" differ on it. Run `git remote set-head {REMOTE} --auto`."
        ]
    days = next(iter(periods), None)
    if days is None:
        return []
    cutoff = datetime.now(UTC) - timedelta(days=days)
    if families := store.erasure.families_collected_before(cutoff):
        names = set(map(session_name, families))
        proposed = store.memory.proposed_ids()
        rules = [each.text for each in store.memory.lessons() if unquoted(each, names) != each]
        store.erasure.erase_model_texts(cutoff, repeating=[*store.erasure.words_of(families), *rules])
        erase_lessons(store, names, keep=proposed)
        store.runs.erase_funnels(cutoff)
        store.runs.revise_funnels(lambda funnel: without_sessions(funnel, names, proposed))
        store.memory.save_batches(without_quotes(batch, names) for batch in store.memory.batches())
        store.erasure.erase(families, for_good=False)
        store.erasure.compact()
    return aside.unerased(Clone(repository.common_dir).database) if families else []


def _periods(repository: Repository) -> set[int | None]:
    """By each branch that may be the default, since nothing is erased on a guess."""
    default = find_default(repository)
    names = (default.name, default.former) if default.is_inferred else (default.name,)
    return {_period(repository, tips) for name in names if (tips := repository.tips(name))}


def _period(repository: Repository, tips: tuple[str, ...]) -> int | None:
    """The remote's, unless the local branch has all of that one's commits."""
    local, fetched = tips[0], tips[-1]
    tip = local if local == fetched or repository.is_ancestor(fetched, local) else fetched
    return parse_settings(repository.read(tip, SETTINGS_FILE, OFFLINE) or b"").archive_days


def collect(repository: Repository, store: Store, paths: Sequence[Path], progress: Progress) -> Collected:
    _restore_tombstones(repository, store)
    hints = Spool(Clone(repository.common_dir).folder).peek()
    files = list(map(str, discovery.under(paths))) if paths else _candidates(repository, hints)
    collected = sweep(repository, store, files, bool(paths), partial(progress, "collect"))
    if paths and not files:
        collected.warnings.append("No transcript lies under the folders that you named.")
    return _finish(repository, store, hints, collected)


def _restore_tombstones(repository: Repository, store: Store) -> None:
    """The outbox outlasts a store that was lost."""
    kept = Outbox(Clone(repository.common_dir).folder).tombstones()
    store.erasure.mark(kept - store.erasure.names("tombstone"), "tombstone")


def _candidates(repository: Repository, hints: Hints) -> list[str]:
    worktrees = repository.worktrees()
    hinted = discovery.under([Path(each) for each in hints.transcripts if os.path.isfile(each)])  # noqa: PTH113
    files = dict.fromkeys([*discovery.in_agent_folders(worktrees), *map(str, hinted)])
    # Aider writes into the work tree, where a checked-out branch can put anyone's words.
    roots = set(map(str, worktrees))
    return [
        file
        for file in files
        if file.rpartition(os.sep)[0] not in roots or not Repository(Path(file).parent).is_tracked(Path(file))
    ]


def _finish(repository: Repository, store: Store, hints: Hints, collected: Collected) -> Collected:
    link_sessions(repository, store, hints)
    attribute(repository, store.archive)
    collected.warnings[:0] = expire(repository, store)
    collected.sessions = len(store.archive.conversations())
    return collected


def collect_entire(repository: Repository, store: Store, progress: Progress) -> Collected:
    _restore_tombstones(repository, store)
    checkpoints = Checkpoints(repository, store.archive)
    blobs = checkpoints.transcripts(tracked(checkpoints.sessions(), "collect", progress))
    collected = sweep_imports(repository, store, blobs)
    collected.skipped_files += checkpoints.missing
    collected.warnings[:0] = checkpoints.warnings()
    return _finish(repository, store, Hints(), collected)
