"""Erases the sessions that are older than `archive_days`."""

from datetime import UTC, datetime, timedelta

from memorybot.config import SETTINGS_FILE, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import OFFLINE, REMOTE, GitError, Repository, find_default
from memorybot.store import Store, damaged_files
from memorybot.store.clone import Clone
from memorybot.store.erasure import erase_lessons, session_name, unquoted, without_quotes, without_sessions


def expire_sessions(repository: Repository, store: Store) -> list[str]:
    """Apply the default branch's `archive_days`, and return warnings.

    A branch that is merely checked out deletes nothing.
    """
    now = datetime.now(UTC)
    if not store.erasure.families_collected_before(now - timedelta(days=1)):
        return []
    try:
        periods = _possible_periods(repository)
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
    cutoff = now - timedelta(days=days)
    if not (families := store.erasure.families_collected_before(cutoff)):
        return []
    _erase(store, families, cutoff)
    return damaged_files.erasure_warnings(Clone(repository.common_dir).database)


def _possible_periods(repository: Repository) -> set[int | None]:
    """Return `archive_days` on each branch that may be the default, since nothing is erased on a guess."""
    default = find_default(repository)
    names = (default.name, default.former) if default.is_inferred else (default.name,)
    return {_period(repository, tips) for name in names if (tips := repository.tips(name))}


def _period(repository: Repository, tips: tuple[str, ...]) -> int | None:
    """Return the remote branch's setting, unless the local branch has all of that one's commits."""
    local, fetched = tips[0], tips[-1]
    tip = local if local == fetched or repository.is_ancestor(fetched, local) else fetched
    return parse_settings(repository.read(tip, SETTINGS_FILE, OFFLINE) or b"").archive_days


def _erase(store: Store, families: set[str], cutoff: datetime) -> None:
    names = set(map(session_name, families))
    proposed = store.memory.proposed_ids()
    rules = [lesson.text for lesson in store.memory.lessons() if unquoted(lesson, names) != lesson]
    store.erasure.erase_model_texts(cutoff, repeating=[*store.erasure.words_of(families), *rules])
    erase_lessons(store, names, keep=proposed)
    store.runs.erase_funnels(cutoff)
    store.runs.revise_funnels(lambda funnel: without_sessions(funnel, names, proposed))
    store.memory.save_batches(without_quotes(batch, names) for batch in store.memory.batches())
    store.erasure.erase(families, for_good=False)
    store.erasure.compact()
