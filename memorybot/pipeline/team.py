"""The digests that the team's clones have shared."""

from dataclasses import dataclass

from memorybot.config import Settings
from memorybot.git import GitError, Repository
from memorybot.records import Digest
from memorybot.share.inbox import Team, fetch, is_forgotten, read_team
from memorybot.store import Store
from memorybot.store.keyring import find_keys


@dataclass(frozen=True)
class Sources:
    """What a run may learn from. `shared` counts the sessions that only other clones have."""

    digests: list[Digest]
    forgotten: set[str]
    shared: int


def pool(store: Store, team: Team) -> Sources:
    forgotten = team.forgotten | store.erasure.names("tombstone", "obeyed")
    own = {each.session: each for each in store.archive.digests() if not is_forgotten(each, forgotten)}
    others = [each for each in team.digests if each.session not in own and not is_forgotten(each, forgotten)]
    families = {each.family for each in others} - {each.family for each in own.values()}
    return Sources([*others, *own.values()], forgotten, len(families))


def can_read_team(repository: Repository, settings: Settings) -> bool:
    has_access = settings.share_plain_text or bool(find_keys(settings.share_key))
    return has_access and settings.share_remote in repository.remote_urls()


def fetch_team(repository: Repository, settings: Settings) -> Team:
    """Offline, it is what the last fetch brought, with a warning."""
    warnings = []
    try:
        fetch(repository, settings)
    except GitError as error:
        warnings.append(f"The team's digests were not fetched, so new ones are missing. {error.cause}")
    team = read_team(repository, settings, find_keys(settings.share_key))
    team.warnings[:0] = warnings
    return team
