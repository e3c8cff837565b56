"""What is remembered of each pull request, for sessions and reverts that come later."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from memorybot.gather.bookmark import PullFacts
from memorybot.gather.commits import SHORT_ID
from memorybot.gather.pulls.reader import Reading
from memorybot.gather.pulls.screening import has_own_description
from memorybot.github.history import Pull
from memorybot.text import fingerprint

_REMEMBERED = timedelta(days=180)
_MOST_REMEMBERED = 5_000


def updated_facts(
    known: Mapping[int, PullFacts], reading: Reading, now: datetime, until: datetime | None
) -> dict[int, PullFacts]:
    facts = dict(known)
    for pull in [*reading.listed, *(thread.pull for thread in reading.threads)]:
        old, new = facts.get(pull.number), _facts(pull, until)
        # A merge is final, and --as-of must not take back what a later run has seen.
        if new and not (old and (old.state == "merged" or (until and old.at > until))):
            facts[pull.number] = new
    for pull in (thread.pull for thread in reading.threads if thread.whole):
        if has_own_description(pull) and reading.writers.get(pull.login):
            facts[pull.number] = facts[pull.number].but(owes_commits=True)
    recent = sorted((each.at, number) for number, each in facts.items() if each.at >= now - _REMEMBERED)
    return {number: facts[number] for _, number in recent[-_MOST_REMEMBERED:]}


def as_of(facts: Mapping[int, PullFacts], until: datetime | None) -> dict[int, PullFacts]:
    return {number: each for number, each in facts.items() if until is None or each.at <= until}


def _facts(pull: Pull, until: datetime | None) -> PullFacts | None:
    if until and pull.created_at > until:
        return None
    branch = fingerprint(pull.head_repository, pull.branch, length=8)
    at = min(pull.updated_at, until or pull.updated_at)
    facts = PullFacts(
        state="open", at=at, branch=branch, head=pull.head_sha[:SHORT_ID], base=pull.base_sha[:SHORT_ID]
    )
    ended = pull.merged_at or pull.closed_at
    if ended is None or (until and ended > until):
        return facts
    if pull.merged_at is None:
        return facts.but(state="closed", at=ended)
    return facts.but(state="merged", at=ended, merge=pull.merge_commit_sha[:SHORT_ID])
