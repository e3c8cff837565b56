"""Keeps the ledger, the pull requests and this clone in step. Whatever a fault interrupts, the next run finishes."""

from dataclasses import dataclass
from datetime import UTC, datetime

from memorybot.git import Repository
from memorybot.records import Batch, Proposal
from memorybot.review import markers
from memorybot.review.body import body
from memorybot.review.branch import move_to_tip, why_branch_is_locked, with_tip
from memorybot.review.context import PullRequestContext, connect
from memorybot.review.decisions import adopt, for_publishing, joined, observe, team_settings
from memorybot.review.observe import Observation
from memorybot.review.publish import announce, announce_held, open_pull, with_boxes
from memorybot.review.remote_branch import delete_leftovers
from memorybot.review.stats import pull_request_line
from memorybot.review.ticks import apply_ticks, close, reason_to_close
from memorybot.store import Store, open_store
from memorybot.store.ledger import Ledger


@dataclass(frozen=True)
class Synced:
    """`decided` are the proposals whose standing changed, and `batches` those that are open or have just ended."""

    decided: list[Proposal]
    batches: list[Batch]
    warnings: list[str]


def sync(repository: Repository, as_of: datetime | None, rebuild: bool) -> Synced:
    github = connect(repository)
    desk = PullRequestContext(
        repository, github, team_settings(repository, github), as_of or datetime.now(UTC)
    )
    with open_store(repository.common_dir) as store:
        return Publisher(desk, store).sync(rebuild=rebuild)


def owes_withdrawals(store: Store, ledger: Ledger) -> bool:
    """Whether a published proposal has been forgotten here, and the ledger does not say so yet."""

    def forgotten(batches: list[Batch]) -> set[tuple[str, str]]:
        published = (batch for batch in batches if batch.is_published)
        return {
            (b.branch, p.id) for b in published for p in b.proposals if p.is_forgotten and not p.was_merged
        }

    return bool(forgotten(store.memory.batches()) - forgotten(ledger.batches()))


class Publisher:
    def __init__(self, desk: PullRequestContext, store: Store) -> None:
        self._desk = desk
        self._store = store
        self._ledger = Ledger(desk.repository)
        self._seen = Observation(desk, [])
        self._has_told_of_held = False

    def sync(self, weekly: bool = False, rebuild: bool = False) -> Synced:
        """Only a `weekly` one, which can open another, closes a pull request that conflicts."""
        self._ledger.fetch()
        if rebuild:
            self._ledger.restore()
        self._desk.warnings += self._ledger.warnings
        before = {batch.branch: batch for batch in self._ledger.batches()}
        adopt(self._store, list(before.values()))
        self._seen = observe(self._desk, self._store, self._ledger, rebuild)
        self._save_news()
        tended = set()
        # Tending one may end it, and so call for a removal.
        while waiting := [
            name for name, each in self._seen.batches.items() if not (each.end or name in tended)
        ]:
            tended.add(waiting[0])
            self._tend(waiting[0], before.get(waiting[0]), weekly)
        after = self._ledger.batches()
        if weekly or any(each.withdrawn_ids for each in _current(before, after)):
            delete_leftovers(self._desk, after)
        return Synced(_changes(before, after), _current(before, after), self._desk.warnings)

    def publish(self, batch: Batch, held: int = 0) -> Batch | None:
        """Opens its pull request, or finishes doing so. None if another is open. The notice counts the `held`."""
        if not batch.is_published:
            is_claimed = self._ledger.claim(
                for_publishing(batch, self._desk.base_branch, self._ledger.batches())
            )
            adopt(self._store, self._ledger.batches())
            if not is_claimed:
                return None
        batch = self._stored(batch.branch)
        return batch if batch.end else self._open(batch, held)

    def tell_of_held(self, held: int) -> None:
        if held and not self._has_told_of_held:
            announce_held(self._desk, held)

    def owes_withdrawals(self) -> bool:
        return owes_withdrawals(self._store, self._ledger)

    def unfinished(self) -> list[Batch]:
        """Those whose pull request is open, or is yet to be opened."""
        return [each for each in self._store.memory.batches() if each.in_ledger and not each.end]

    def _tend(self, branch: str, recorded: Batch | None, weekly: bool) -> None:
        desk, seen = self._desk, self._seen.batches[branch]
        pull, local = self._seen.pulls.get(branch), self._stored(branch)
        # That this clone has seen its lines merged somewhere does not make GitHub merge them.
        batch = joined(seen, local, {}, keep_choices=not any(each.was_merged for each in local.proposals))
        if pull and batch.ticked != seen.ticked:
            untick = set(seen.ticked) - set(batch.ticked)
            pull = desk.pulls.edit(pull.number, lambda text: markers.with_ticks(text, batch.ticked, untick))
        end = reason_to_close(desk, batch, pull, may_replace=weekly)
        if pull and end:
            pull = close(desk, batch, pull, end)
        elif pull:
            was_ticked = bool(recorded and recorded.ticked)
            misread = [each.line for each in self._seen.misread if each.pull == pull.number]
            batch, pull = apply_ticks(desk, batch, pull, was_ticked, misread)
        self._seen.batches[branch] = batch
        if pull and pull.state != "open":
            self._seen.follow(branch, pull)
        elif end:
            self._seen.finish(batch, end, desk.now)
        else:
            self._save(batch)
            if batch.undoes and not (pull and batch.announced):
                self._open(batch)
            return
        self._save_news()

    def _save_news(self) -> None:
        """What is over, in one push with the removals that it calls for."""
        recorded = {batch.branch for batch in self._ledger.batches()}
        stored = {batch.branch: batch for batch in self._store.memory.batches()}
        news = (each for each in self._seen.batches.values() if each.end or each.branch not in recorded)
        self._save(*(joined(each, stored.get(each.branch), {}, keep_choices=bool(each.end)) for each in news))

    def _open(self, batch: Batch, held: int = 0) -> Batch:
        desk = self._desk
        undone = self._stored(batch.undoes).pull_number if batch.undoes else None
        # The score is written once, with the rest: no sync edits a body to bring it up to date.
        score = pull_request_line([each for each in self._ledger.batches() if each.branch != batch.branch])
        text = body(batch, desk.github.private or desk.settings.public_quotes, undone, score)
        pull = self._seen.pulls.get(batch.branch)
        if pull is None:
            pull = open_pull(desk, batch, text)
            batch = batch.but(pull_number=pull.number, pull_url=pull.url)
            if batch.ticked:
                batch, pull = apply_ticks(desk, batch, pull, was_ticked=True)
            self._save(batch)
        elif not (batch.undoes or markers.boxes(pull.body)):
            pull = with_boxes(desk, pull, text)
        if pull.state == "open" and (told := announce(desk, batch, pull, held)):
            self._has_told_of_held |= bool(held) and "slack" in told
            self._save(batch.but(announced=(*batch.announced, *told)))
        return self._stored(batch.branch)

    def _stored(self, branch: str) -> Batch:
        return next(each for each in self._store.memory.batches() if each.branch == branch)

    def _save(self, *batches: Batch) -> None:
        """To the ledger, then the store, and then the local branch if this clone has one."""
        self._ledger.record(batches)
        branches = {batch.branch for batch in batches}
        adopt(
            self._store,
            [each for each in self._ledger.batches() if each.branch in branches],
            keep_choices=False,
        )
        repository = self._desk.repository
        for batch in (each for each in self._store.memory.batches() if each.branch in branches and each.tip):
            if repository.tip(batch.branch) and not why_branch_is_locked(repository, batch):
                # In this order, since no later sync comes back to a branch that was deleted.
                built = with_tip(repository, batch)
                self._store.memory.save_batches([built])
                move_to_tip(repository, built)


def _changes(before: dict[str, Batch], after: list[Batch]) -> list[Proposal]:
    earlier = {(batch.branch, each.id): each.outcome for batch in before.values() for each in batch.proposals}
    return [
        each
        for batch in after
        for each in batch.proposals
        if not batch.undoes and each.outcome != earlier.get((batch.branch, each.id), "open")
    ]


def _current(before: dict[str, Batch], after: list[Batch]) -> list[Batch]:
    return [
        each
        for each in after
        if not each.end or each.branch not in before or before[each.branch].end != each.end
    ]
