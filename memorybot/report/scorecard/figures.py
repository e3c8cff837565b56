"""In how many sessions people said what a rule says, before its merge and after.

Both sides are read afresh from the same digests. A lesson's own quotes would not do: they stop growing, and expire.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from itertools import chain, pairwise
from math import ceil
from statistics import median
from typing import Protocol

from memorybot.engine.plain_rules import own_sentences
from memorybot.records import Batch, Digest, Run
from memorybot.report.scorecard.card import AcceptanceGroup, CorrectionCounts, Cost, Rejection, TimeToDecide
from memorybot.report.scorecard.history import chosen_at
from memorybot.review.stats import count_outcomes
from memorybot.store.memory import Offered, standing
from memorybot.tally import tally
from memorybot.text import one_line
from memorybot.wording import agree, terms, without_reason, wording

_HOUR = timedelta(hours=1)


class Waits:
    """When each proposal was first put to people. Replacing its pull request, or putting it off, ends no wait."""

    def __init__(self, batches: Sequence[Batch]) -> None:
        self._starts: dict[tuple[str, str], datetime] = {}
        unanswered: dict[str, datetime] = {}
        for offer in sorted(standing(batches), key=lambda each: each.batch.created):
            proposal = offer.proposal
            earlier = [unanswered.pop(name) for name in proposal.names if name in unanswered]
            start = self._starts[offer.name] = min(earlier, default=proposal.decisions[0].at)
            if proposal.awaits_merge or proposal.outcome == "later":
                unanswered |= dict.fromkeys(proposal.names, start)

    def start(self, offer: Offered) -> datetime:
        return self._starts[offer.name]


def by_week(offers: Sequence[Offered], waits: Waits) -> list[AcceptanceGroup]:
    def monday(offer: Offered) -> list[str]:
        day = waits.start(offer).astimezone(UTC).date()
        return [str(day - timedelta(days=day.weekday()))]

    return sorted(grouped(offers, monday), key=lambda each: each.name)


def grouped(offers: Sequence[Offered], names: Callable[[Offered], Iterable[str]]) -> list[AcceptanceGroup]:
    """Largest first."""
    members: dict[str, list[Offered]] = {}
    for offer in offers:
        for name in names(offer):
            members.setdefault(name, []).append(offer)
    groups = (AcceptanceGroup(name=name, **dict(count_outcomes(each))) for name, each in members.items())
    return sorted(groups, key=lambda each: (-each.proposed, each.name))


def sources(offer: Offered) -> list[str]:
    """As it was proposed: a clone may have learned more quotes since, and another has only the ledger's tally."""
    proposal = offer.proposal
    seen = proposal.lesson.recalled or tally(proposal.lesson)
    counts = {
        "sessions": seen.sessions,
        "pull requests": seen.pulls,
        "commits": seen.commits,
        "notes": seen.notes,
    }
    named = [name for name, number in counts.items() if number]
    return named or ["repository" if proposal.is_cleanup else "unknown"]


def rejections(offers: Sequence[Offered]) -> list[Rejection]:
    """Most frequent first, and stated ones before the rest."""
    spellings: dict[str, str] = {}
    counts: Counter[tuple[bool, str]] = Counter()
    for offer in offers:
        if offer.proposal.outcome == "rejected":
            said = one_line(offer.proposal.decisions[-1].reason)
            said = spellings.setdefault(said.casefold().rstrip(".!"), said)
            counts[bool(said), said or _manner(offer)] += 1
    found = (Rejection(reason=reason, stated=stated, count=n) for (stated, reason), n in counts.items())
    return sorted(found, key=lambda each: (not each.stated, -each.count, each.reason))


def _manner(offer: Offered) -> str:
    batch, decision = offer.batch, offer.proposal.decisions[-1]
    if decision.command:
        return "by a comment"
    if batch.end and decision.at == batch.changed:
        return "left out of the merge" if batch.end == "merged" else "pull request closed"
    return "in a local review"


def time_to_decide(
    offers: Sequence[Offered], waits: Waits, merges: Mapping[tuple[str, str], datetime]
) -> TimeToDecide | None:
    """An expiry is nobody's decision."""
    hours = [
        max((_decided_at(each, merges) - waits.start(each)) / _HOUR, 0)
        for each in offers
        if each.proposal.was_merged or each.proposal.outcome == "rejected"
    ]
    if not hours:
        return None
    return TimeToDecide(
        decisions=len(hours), median_hours=round(median(hours), 2), longest_hours=round(max(hours), 2)
    )


def _decided_at(offer: Offered, merges: Mapping[tuple[str, str], datetime]) -> datetime:
    """A tick can be taken back until the merge. In a clone, `review` is the decision."""
    reviewed = offer.proposal.was_merged and not offer.batch.is_published and chosen_at(offer.proposal)
    return reviewed or merges.get(offer.name) or offer.proposal.decisions[-1].at


def cost(runs: Sequence[Run], accepted: Sequence[Offered]) -> Cost | None:
    """Every run counts, even a dry or a failed one. A proposal whose own run is not among them does not."""
    if not runs:
        return None
    branches = {each.branch for each in runs if each.is_new and not each.dry_run}
    theirs = sum(each.batch.branch in branches for each in accepted)
    unpriced = sum(each.usage.cost is None for each in runs)
    priced = round(sum(each.usage.cost or 0 for each in runs), 6)
    return Cost(
        since=min(each.at for each in runs).astimezone(UTC).date(),
        runs=len(runs),
        dry_runs=sum(each.dry_run for each in runs),
        unpriced_runs=unpriced,
        priced=priced,
        total=None if unpriced else priced,
        accepted=theirs,
        per_accepted=round(priced / theirs, 6) if theirs and not unpriced else None,
    )


# A remark must hold this much of the rule, and must not be much else.
_MIN_TERMS = 3
_SHARE_OF_RULE = 0.6
_SHARE_OF_REMARK = 0.25

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+")


class Listener:
    def __init__(self, messages: Iterable[str]) -> None:
        self._messages = set(messages)
        self._remarks = cache(_remarks)

    def saying(self, rule: str) -> set[str]:
        rule = without_reason(rule)
        wanted = terms(rule)
        enough = max(min(_MIN_TERMS, len(wanted)), _SHARE_OF_RULE * len(wanted))
        shared = Counter(chain.from_iterable(self._holding.get(term, ()) for term in wanted))
        near = (message for message, number in shared.items() if number >= enough)
        return {
            message
            for message in near
            if any(_repeats(remark, rule, enough) for remark in self._remarks(message))
        }

    @cached_property
    def _holding(self) -> dict[str, set[str]]:
        by_word: dict[str, list[str]] = {}
        for message in self._messages:
            for word in set(_WORD.findall(message.casefold())):
                by_word.setdefault(word, []).append(message)
        by_term: dict[str, set[str]] = {}
        for word, messages in by_word.items():
            for term in wording(word).words:
                by_term.setdefault(term, set()).update(messages)
        return by_term


def _remarks(message: str) -> list[str]:
    """Return each of the person's own sentences, and each two in a row."""
    own = own_sentences(message)
    return [*own, *map(" ".join, pairwise(own))]


def _repeats(remark: str, rule: str, enough: float) -> bool:
    ours, theirs = wording(rule), wording(remark)
    # The few words of a short rule turn up in any task, so a remark may add none to them.
    share = _SHARE_OF_REMARK if len(ours.terms) >= _MIN_TERMS else 1
    overlaps = len(ours.terms & theirs.terms) >= max(enough, share * len(theirs.terms))
    return overlaps and agree(ours, theirs)


_SPAN = timedelta(days=90)
# Reading takes about a millisecond a message.
_MAX_SESSIONS = 1_000


class Listening(Protocol):
    def saying(self, rule: str) -> set[str]:
        """The messages that say what the rule says."""


ListenTo = Callable[[Iterable[str]], Listening]


@dataclass(frozen=True)
class _Session:
    """With its forks and resumes. It counts where it began, since that is when its agent loaded the rules."""

    began: datetime
    messages: frozenset[str]


class SessionIndex:
    """Those that people held within `_SPAN` of any of these merges. Of too many, one in every `stride` is read."""

    def __init__(self, digests: Iterable[Digest], merges: Collection[datetime], listen_to: ListenTo) -> None:
        turns: dict[str, list[tuple[datetime, str]]] = {}
        for digest in digests:
            for turn in digest.turns if digest.kind == "interactive" else ():
                turns.setdefault(digest.family, []).append((turn.at, turn.text))
        held = (_Session(min(each)[0], frozenset(text for _, text in each)) for each in turns.values())
        near = [each for each in held if any(abs(each.began - at) <= _SPAN for at in merges)]
        self.stride = ceil(len(near) / _MAX_SESSIONS) or 1
        self._sessions = sorted(near, key=lambda each: each.began)[:: self.stride]
        self._listener = listen_to(message for each in self._sessions for message in each.messages)

    def around(self, merge: datetime, rule: str) -> tuple[CorrectionCounts | None, CorrectionCounts | None]:
        near = [each for each in self._sessions if abs(each.began - merge) <= _SPAN]
        said = self._listener.saying(rule)
        before = [each for each in near if each.began < merge]
        return _corrections(before, said), _corrections([each for each in near if each.began >= merge], said)


def _corrections(sessions: Sequence[_Session], said: set[str]) -> CorrectionCounts | None:
    if not sessions:
        return None
    corrected = sum(not said.isdisjoint(each.messages) for each in sessions)
    return CorrectionCounts(
        corrected=corrected, sessions=len(sessions), per_session=corrected / len(sessions)
    )
