"""The weekly job's runs as its state carries them: a few in full, within a size, and many as counts and cost."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime, timedelta

from pydantic import AwareDatetime

from memorybot.records import ModelCall, Origin, Record, Run
from memorybot.store.erasure import REWORDED_IN
from memorybot.store.funnels import retained, without_messages, without_sessions, without_unverified
from memorybot.text import cut_middle

RUNS_KEPT = 2_000
FUNNELS_KEPT = 13
# Of JSON, before it is compressed.
BYTES_A_RUN = 600_000
BYTES_IN_ALL = 3_000_000

# Characters of a prompt or a reply, and items of a list. Texts give way first.
_LIMITS = ((32_000, 500), (8_000, 500), (2_000, 500), (1_000, 200), (500, 50), (500, 10))
_RERUN_WITHIN = timedelta(days=1)


class JobCall(ModelCall):
    """Its texts may be as old as `words_from`, and are kept no longer than a digest of that day."""

    words_from: AwareDatetime


class JobRun(Record):
    run: Run
    calls: tuple[JobCall, ...] = ()

    @property
    def size(self) -> int:
        return len(self.model_dump_json().encode())

    @property
    def proposed(self) -> set[str]:
        """The ids of the proposals that its pull request shows."""
        funnel = self.run.funnel
        return {each.id for each in funnel.proposals} if funnel and self.run.pull_url else set()

    def counted(self) -> "JobRun":
        return JobRun(run=self.run.but(funnel=None))

    def forgetting(self, names: Collection[str]) -> "JobRun":
        """A request mixes many sessions, so it goes whole."""
        if not (names and self.run.funnel):
            return self
        funnel = without_messages(without_sessions(self.run.funnel, names))
        return JobRun(run=self.run.but(funnel=funnel), calls=tuple(each.wordless() for each in self.calls))

    def retaining(self, oldest: datetime, stays: Callable[[Origin], bool]) -> "JobRun":
        if self.run.funnel is None or self.run.at < oldest:
            return self.counted()
        funnel = retained(self.run.funnel, stays, self.proposed)
        if any(each.step in REWORDED_IN and each.words_from < oldest for each in self.calls):
            funnel = without_unverified(funnel)
        return JobRun(
            run=self.run.but(funnel=funnel),
            calls=tuple(each if each.words_from >= oldest else each.wordless() for each in self.calls),
        )


def with_run(runs: Sequence[JobRun], new: JobRun) -> tuple[JobRun, ...]:
    """Newest first. It takes the place of an earlier state of itself."""
    others = [each for each in runs if each.run.id != new.run.id]
    ordered = sorted([*others, _fitted(new)], key=lambda each: each.run.at, reverse=True)
    return tuple(_bounded(ordered[:RUNS_KEPT]))


def is_rerun(run: Run, runs: Sequence[JobRun]) -> bool:
    """Whether it cost nothing, and ended as the last one has just done."""
    if not runs or run.usage.calls or any(each.run.id == run.id for each in runs):
        return False
    last = runs[0].run
    return run.at - last.at < _RERUN_WITHIN and _outcome(run) == _outcome(last)


def _outcome(run: Run) -> tuple[object, ...]:
    return run.end, run.branch, run.counts.proposals, run.counts.dropped, run.funnel and run.funnel.error


def _bounded(runs: Sequence[JobRun]) -> Iterator[JobRun]:
    size = 0
    for number, each in enumerate(runs):
        size += each.size if each.run.funnel else 0
        yield each if number < FUNNELS_KEPT and size <= BYTES_IN_ALL else each.counted()


def _fitted(whole: JobRun) -> JobRun:
    smaller = (_cut(whole, characters, items) for characters, items in _LIMITS)
    return next((each for each in smaller if each.size <= BYTES_A_RUN), whole.counted())


def _cut(whole: JobRun, characters: int, items: int) -> JobRun:
    """A lesson keeps all its quotes, since they tell whose words it is in."""
    if (funnel := whole.run.funnel) is None:
        return whole
    passed = funnel.passed[-items:]
    ids = {each.origin.id for each in passed}
    funnel = funnel.but(
        passed=passed,
        barren=tuple(each for each in funnel.barren if each in ids),
        lessons=funnel.lessons[:items],
        dropped=funnel.dropped[:items],
        warnings=funnel.warnings[:items],
    )
    calls = (
        each.but(prompt=cut_middle(each.prompt, characters), reply=cut_middle(each.reply, characters))
        for each in whole.calls[:items]
    )
    return JobRun(run=whole.run.but(funnel=funnel), calls=tuple(calls))
