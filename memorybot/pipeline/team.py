"""The digests that the team's clones have shared."""

from dataclasses import dataclass
from functools import cached_property

from memorybot.config import Settings, in_actions
from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository
from memorybot.records import Digest
from memorybot.share.inbox import Team, fetch, is_forgotten, read_team
from memorybot.store import Store
from memorybot.store.keyring import VARIABLE, find_keys, team_keys
from memorybot.store.sealing import key_id


@dataclass(frozen=True)
class Sources:
    """What a run may learn from. `shared` counts the sessions that only other clones have."""

    digests: list[Digest]
    forgotten: set[str]
    shared: int

    @cached_property
    def families(self) -> set[str]:
        return {each.family for each in self.digests}


def pool(store: Store, team: Team) -> Sources:
    forgotten = team.forgotten | store.erasure.forgotten()
    own = {each.session: each for each in store.archive.digests() if not is_forgotten(each, forgotten)}
    others = [each for each in team.digests if each.session not in own and not is_forgotten(each, forgotten)]
    families = {each.family for each in others} - {each.family for each in own.values()}
    return Sources([*others, *own.values()], forgotten, len(families))


def _key_remedy() -> str:
    where = f"the repository's Actions secret {VARIABLE}" if in_actions() else VARIABLE
    return (
        f"To read them, set {where} to the key that `memorybot init` last saved on the machine where it ran."
    )


def team_obstacle(repository: Repository, settings: Settings) -> MemorybotError | None:
    """Why this clone cannot read the team's digests, if it cannot."""
    if not (find_keys(settings.share_key) or settings.share_plain_text):
        if settings.share_key is None:
            return MemorybotError("This repository has no team key.", "`memorybot init` makes one.")
        return MemorybotError(
            f"The team's digests are sealed to the key {key_id(settings.share_key)}, which is not on this machine.",
            _key_remedy() if in_actions() else f"Only the weekly job needs it. {_key_remedy()}",
        )
    if settings.share_remote not in repository.remote_urls():
        return MemorybotError(
            f"This clone has no remote named `{settings.share_remote}`, where the team's digests lie.",
            "Add it with `git remote add`.",
        )
    return None


def team_for_run(repository: Repository, settings: Settings, publishes: bool = False) -> Team:
    if (problem := team_obstacle(repository, settings)) is None:
        team = fetch_team(repository, settings, publishes)
        if settings.share_key and find_keys(settings.share_key) and not team_keys(settings.share_key):
            team.warnings.insert(
                0, f"{VARIABLE} is not the key that the team's digests are sealed to. {_key_remedy()}"
            )
        return team
    return Team(warnings=[f"Only this clone's sessions were read. {problem}"] if settings.share_key else [])


def fetch_team(repository: Repository, settings: Settings, publishes: bool = False) -> Team:
    """Offline, it is what the last fetch brought, with a warning. That will not do for a run that `publishes`."""
    warnings = []
    try:
        fetch(repository, settings)
    except GitError as error:
        if publishes:
            raise GitError(
                f"The team's digests were not fetched, so a forgotten session could be published. {error.cause}",
                f"Check that `git fetch {settings.share_remote}` works without a prompt, and run this again.",
            ) from error
        warnings.append(f"The team's digests were not fetched, so new ones are missing. {error.cause}")
    team = read_team(repository, settings, find_keys(settings.share_key))
    team.warnings[:0] = warnings
    return team
