"""Erases the sessions that are older than `archive_days`."""

from datetime import UTC, datetime, timedelta

from memorybot.config import SETTINGS_FILE, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import OFFLINE, REMOTE, GitError, Repository, find_default
from memorybot.pipeline.unquote import erase_lessons, unquoted, without_quotes
from memorybot.store import Store, aside
from memorybot.store.clone import Clone
from memorybot.store.erasure import session_name
from memorybot.store.funnels import without_sessions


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
