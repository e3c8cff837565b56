"""Holds private proposals back from a public repository, until a person has read and released each."""

from collections.abc import Callable, Sequence
from typing import Literal

from memorybot.pipeline.choose import choose
from memorybot.pipeline.job import Job
from memorybot.pipeline.review import Offer, offers
from memorybot.pipeline.unquote import quotes_any
from memorybot.propose.privacy import unreleased
from memorybot.propose.screen import seen_twice, still_due
from memorybot.records import Batch, Decision, Dropped, Proposal
from memorybot.review.branch import new_batch, obstacle
from memorybot.review.choices import open_batch
from memorybot.review.history import branchless
from memorybot.store.keyring import team_keys
from memorybot.store.state import REF, StateRef
from memorybot.wording import same_rule

Answer = Literal["yes", "later", "reject"]
Ask = Callable[[Offer], Answer]

HOW_TO_RELEASE = "run `memorybot run --publish` in a terminal"


class Release:
    """Without `ask`, nobody is there to read. `held` are the proposals that still wait."""

    def __init__(self, job: Job, ask: Ask | None, is_job: bool, warnings: list[str]) -> None:
        self._job = job
        self._ask = ask
        self._is_job = is_job
        self._warnings = warnings
        self._answers: dict[str, Answer] = {}
        self.held: list[Proposal] = []
        self.dropped: list[Dropped] = []
        self.is_branch_released = True
        keys = team_keys(job.settings.share_key) if job.settings.share_key else []
        self._state = StateRef(job.repository, keys) if keys else None
        if self._state and (problem := self._state.found.problem) and not is_job:
            warnings.append(f"{REF} is {problem}, so the rules that wait there are not shown.")

    def of_open_branch(self, batches: list[Batch]) -> list[Batch]:
        """For a local branch from an earlier run. What is not released is put off, if that leaves anything."""
        batch = open_batch(batches)
        if batch is None or batch.is_published:
            return batches
        rest = self._narrowed(batch, unreleased(batch.live, batches))
        return [rest if each is batch else each for each in batches]

    def _narrowed(self, batch: Batch, private: Sequence[Proposal]) -> Batch:
        job = self._job
        answers = {each.id: self._answer(each, batch) for each in private}
        is_free = not obstacle(job.repository, batch)
        if is_free and (rejected := [name for name, answer in answers.items() if answer == "reject"]):
            batch = job.write(batch.decided(lambda p: "rejected" if p.id in rejected else p.outcome, job.now))
            self._tell_job(rejected)
        kept = [each for each in batch.live if answers.get(each.id, "yes") != "yes"]
        for proposal in kept:
            self._hold(proposal)
        if not kept:
            return batch
        if is_free and len(kept) < len(batch.live):
            return job.write(batch.decided(lambda p: "later" if p in kept else p.outcome, job.now))
        self._warnings.append(
            f"{batch.branch} was not published. It holds words from sessions or notes, and this repository is"
            f" public. To release them, {HOW_TO_RELEASE}."
        )
        self.is_branch_released = False
        return batch

    def of_new(
        self, proposals: Sequence[Proposal], dropped: Sequence[Dropped], batches: Sequence[Batch]
    ) -> list[Proposal]:
        """Those that may be published. Only one that would get a place in the pull request is asked about."""
        job = self._job
        own = unreleased(proposals, batches)
        public = [each for each in proposals if each not in own]
        theirs = [] if self._is_job else self._held_by_job(public, dropped, batches)
        private = [*theirs, *(each for each in own if not any(_is_same(each, other) for other in theirs))]
        private = [each for each in private if not self._was_refused(each, batches)]
        while self._ask:
            wanted = [each for each in private if self._answers.get(each.id, "yes") == "yes"]
            chosen, _ = choose(job, [*wanted, *public], batches)
            unasked = [each for each in chosen if each in private and each.id not in self._answers]
            if not unasked:
                break
            alone = new_batch(job.repository, job.settings, job.base, unasked[:1], (), job.now)
            if self._answer(unasked[0], alone) == "reject":
                self._reject(alone)
        for proposal in (each for each in private if self._answers.get(each.id, "later") == "later"):
            self._hold(proposal)
        return [*(each for each in private if self._answers.get(each.id) == "yes"), *public]

    def _answer(self, proposal: Proposal, batch: Batch) -> Answer:
        if self._ask and proposal.id not in self._answers:
            (offer,) = offers(self._job.repository, batch.but(proposals=(proposal,)))
            self._answers[proposal.id] = self._ask(offer)
        return self._answers.get(proposal.id, "later")

    def _hold(self, proposal: Proposal) -> None:
        self.held.append(proposal)
        detail = f"to read and release it, {HOW_TO_RELEASE}"
        self.dropped.append(Dropped(lesson=proposal.lesson, why="private", detail=detail))

    def _held_by_job(
        self, public: Sequence[Proposal], dropped: Sequence[Dropped], batches: Sequence[Batch]
    ) -> list[Proposal]:
        """As the job worded them, so that releasing needs no model."""
        job = self._job
        written = {each.lesson.id for each in dropped if each.why == "covered"}
        held = [
            each.but(decisions=(Decision(outcome="open", at=job.now),))
            for each in (self._state.found.state.held if self._state else ())
            if not (each.id in written or quotes_any(each.lesson, job.sources.forgotten))
            and not any(_is_same(each, other) for other in public)
        ]
        return still_due(held, batches, job.now)

    def _was_refused(self, proposal: Proposal, batches: Sequence[Batch]) -> bool:
        """In someone's terminal. `review --reopen` undoes that."""
        at = self._state.found.state.refused.get(proposal.id) if self._state else None
        is_reopened = any(
            each.id == proposal.id and each.outcome == "reopened"
            for batch in batches
            for each in batch.proposals
        )
        if at is None or is_reopened or seen_twice(proposal.lesson, after=at):
            return False
        self.dropped.append(
            Dropped(lesson=proposal.lesson, why="rejected", detail=f"rejected on {at:%Y-%m-%d}")
        )
        return True

    def _reject(self, batch: Batch) -> None:
        job = self._job
        job.save(branchless(batch, batch.decided(lambda _: "rejected", job.now).proposals))
        self._tell_job(batch.live_ids)
        self.dropped += [
            Dropped(lesson=each.lesson, why="rejected", detail="just now") for each in batch.live
        ]

    def _tell_job(self, ids: Sequence[str]) -> None:
        """Or it would go on counting them. The ledger is public, so they go to the sealed state."""
        key = self._job.settings.share_key
        if self._state and key and not self._state.refuse(dict.fromkeys(ids, self._job.now), key):
            self._warnings.append(f"{REF} kept changing, so only this clone knows of your rejection.")


def _is_same(first: Proposal, second: Proposal) -> bool:
    """Two engines give one lesson different ids and words."""
    return (
        bool(first.names & second.names)
        or same_rule(first.lesson.text, second.lesson.text)
        or any(
            one.origin.id == other.origin.id and (one.text in other.text or other.text in one.text)
            for one in first.lesson.quotes
            for other in second.lesson.quotes
        )
    )
