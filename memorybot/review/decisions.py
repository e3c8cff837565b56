"""The team's decisions, as this clone sees them. Nothing here writes to the remote."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from memorybot.config import SETTINGS_FILE, WORKFLOW_FILE, Settings, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository, remote
from memorybot.github.connection import GitHub, has_token
from memorybot.records import Batch, Lesson, Proposal
from memorybot.review.context import PullRequestContext, connect, reader, remote_base
from memorybot.review.local import current_batches, settled_batches
from memorybot.review.observe import Observation
from memorybot.store import Store
from memorybot.store.erasure import session_name
from memorybot.store.ledger import Ledger


def joined(shared: Batch, local: Batch | None, lessons: Mapping[str, Lesson], keep_choices: bool) -> Batch:
    """A local choice stands only if nothing has been decided on GitHub since this clone last looked.

    That a proposal's session was forgotten always stands.
    """
    own = {each.id: each for each in local.proposals} if local else {}

    def proposal(theirs: Proposal) -> Proposal:
        mine = own.get(theirs.id)
        known = [
            each for each in (mine and mine.lesson, lessons.get(theirs.id)) if each and not shared.undoes
        ]
        quotes = next((each.quotes for each in known if each.quotes), ())
        objections = next((each.objections for each in known if each.objections), ())
        decisions = theirs.decisions
        is_ahead = keep_choices and mine and mine.decisions[1 : len(decisions)] == decisions[1:]
        if mine and is_ahead and (not shared.end or mine.outcome == "reopened"):
            decisions = (decisions[0], *mine.decisions[1:])
        both = theirs.but(lesson=theirs.lesson.but(quotes=quotes, objections=objections), decisions=decisions)
        forgotten = next((each for each in (theirs, mine) if each and each.is_forgotten), None)
        return both.forgotten(forgotten.decisions[-1].at) if forgotten else both

    batch = shared.but(proposals=tuple(map(proposal, shared.proposals)))
    if local is None or local.base.commit != shared.base.commit:
        return batch
    return batch.but(
        tip=local.tip,
        subject=local.subject,
        docs_folder=local.docs_folder,
        decisions_folder=local.decisions_folder,
        base=local.base,
    )


def kept_back(shared: Batch, local: Batch | None) -> list[Batch]:
    """What was decided before publishing stays this clone's own, in a batch with no branch."""
    published = {each.id for each in shared.proposals}
    if local is None or not (rest := tuple(each for each in local.proposals if each.id not in published)):
        return []
    return [branchless(local, rest)]


def branchless(batch: Batch, decided: tuple[Proposal, ...]) -> Batch:
    name = f"{batch.branch}-unpublished"
    return Batch(
        branch=name, base=batch.base, created=batch.created, proposals=decided, tip=batch.base.commit
    )


def for_publishing(batch: Batch, base_branch: str, earlier: Sequence[Batch]) -> Batch:
    proposals = tuple(each.but(sessions=_session_names(each.lesson, earlier)) for each in batch.live)
    return batch.but(proposals=proposals, in_ledger=True, base=batch.base.but(branch=base_branch))


def _session_names(lesson: Lesson, earlier: Sequence[Batch]) -> tuple[str, ...]:
    """With them any clone can withdraw it on a tombstone, though the ledger holds no quotes."""
    if not lesson.quotes:  # It returns from the ledger.
        before = [each.sessions for batch in earlier for each in batch.proposals if each.id == lesson.id]
        return (before[-1] if before else None) or ()
    origins = (each.origin for each in (*lesson.quotes, *lesson.objections))
    return tuple(
        sorted({session_name(each.sighting) for each in origins if each.private and each.kind != "note"})
    )


def unshared(shared: Sequence[Batch], stored: Sequence[Batch]) -> list[Batch]:
    """Published batches that the ledger lacks, as after it was lost."""
    known = {batch.branch for batch in shared}
    missing = (_as_shown(each) for each in stored if each.is_published and each.branch not in known)
    return [each for each in missing if each.proposals]


def _as_shown(batch: Batch) -> Batch:
    """One from before there was a ledger does not say which of its rejections the pull request ever showed."""
    if batch.in_ledger:
        return batch
    shown = tuple(each for each in batch.proposals if each.awaits_merge or each.was_merged)
    return batch.but(in_ledger=True, proposals=shown)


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


def observe(desk: PullRequestContext, store: Store, ledger: Ledger, rebuild: bool) -> Observation:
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
            desk = PullRequestContext(repository, github, team_settings(repository, github), now, warnings)
            for branch, seen in observe(desk, store, ledger, rebuild).batches.items():
                batches[branch] = joined(seen, batches.get(branch), {}, keep_choices=True)
        except MemorybotError as error:
            warnings.append(f"Only what the last sync recorded is counted. {error}")
    return list(batches.values())
