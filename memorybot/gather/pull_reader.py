"""Reads the merged pull requests that are new since the last run, in few requests, and notes how far it got."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter

from memorybot.errors import MemorybotError
from memorybot.gather.bookmark import PullCursor, PullFacts
from memorybot.gather.commits import SHORT_ID
from memorybot.gather.prose import own_words
from memorybot.github.history import PAGE_SIZE, Listing, PastComment, PastPull, PullHistory
from memorybot.records import BOX_MARK
from memorybot.redact import excerpt
from memorybot.text import count, fingerprint

_COMMAND = re.compile(r"\s*(?:/memorybot\b|@(?:dependabot|renovate)\b)", re.IGNORECASE)
# Their words are a program's, or a copy of another pull request's, whoever's token opened them.
_MACHINE_BRANCH = re.compile(
    r"(?:dependabot|renovate|depfu|changeset-release)/|release-pl(?:ease|z)|snyk-|pre-commit-ci|revert-\d"
    r"|(?:.*/)?(?:backport|cherry-pick)"
)
_COPY_TITLE = re.compile(r"\W*(?:backport|cherry[- ]pick|reapply|reland|revert)\b|.*[(\[]backport\b", re.I)
_COMMENT_LIMIT = 2_000
# "LGTM" and "done, thanks" are not worth a request.
_FEWEST_WORDS = 3

# Assumed of a repository that has been quiet lately, as it may have been busier before.
_LONGEST_PAGE = timedelta(days=14)

FIRST_RUN = timedelta(days=30)
_MOST_PULLS = 200
_LISTINGS: tuple[Listing, ...] = ("pulls", "issues")
# An update can take a while to show in a listing.
_OVERLAP = timedelta(minutes=10)
# Times are in whole seconds, so an update this fresh may be followed by another with the same time.
_FRESH = timedelta(seconds=2)
_FAILURES_IN_A_ROW = 3
# Likely outsiders are looked up only while a run stays under this many requests.
_SPARE_UNTIL = 245
_MEMBERS = ("OWNER", "MEMBER", "COLLABORATOR")

_REMEMBERED_FOR = timedelta(days=180)
_MOST_REMEMBERED = 5_000


@dataclass(frozen=True)
class Remark:
    """A comment, with the redacted text of its own words."""

    comment: PastComment
    text: str


@dataclass(frozen=True)
class PullThread:
    """A pull request with its comments. If it is not `whole`, it was merged earlier, and has only the new ones."""

    pull: PastPull
    remarks: list[Remark]
    whole: bool


@dataclass
class PullActivity:
    """What one run read. `listed` are in any state, and `writers` lacks those whose permission is not known."""

    position: PullCursor
    listed: list[PastPull] = field(default_factory=list)
    threads: list[PullThread] = field(default_factory=list)
    writers: dict[str, bool] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class PullReader:
    """Reads on from a position. What fails is left for the next run, with a warning."""

    def __init__(
        self, history: PullHistory, position: PullCursor, until: datetime | None, prefix: str
    ) -> None:
        self._history = history
        self._position = position
        self._until = until
        self._prefix = prefix
        self._reading = PullActivity(position)
        self._remarks: dict[int, list[Remark]] = {}
        self._unlisted: dict[Listing, set[int]] = {}
        self._spare_lookups = 0
        self._unread: dict[int, datetime] = {}
        self._failures: dict[int, MemorybotError] = {}
        self._failed_lookups: dict[str, MemorybotError] = {}
        self._failures_in_a_row = 0

    def read(self) -> PullActivity:
        reading = self._reading
        try:
            listed = self._history.pulls(self._position.cursor)
            reading.listed = [pull for pull in listed if not _is_memory_pull(pull, self._prefix)]
            waiting = sorted(filter(self._is_waiting, reading.listed), key=attrgetter("updated_at", "number"))
            batch, later = waiting[:_MOST_PULLS], waiting[_MOST_PULLS:]
            ends = filter(None, (self._until, later[0].updated_at if later else None))
            self._list_comments(batch, min(ends, default=None))
        except MemorybotError as error:
            reading.warnings.append(f"Pull requests were not read; the next run reads them. {error}")
            return reading
        self._unread = {pull.number: pull.updated_at for pull in waiting}
        self._read_batch(batch)
        self._read_late_comments({pull.number: pull for pull in listed}, {pull.number for pull in waiting})
        reading.position = self._next_position(listed, batch)
        if self._failures:
            missed = count(len(self._unread), "pull request")
            reading.warnings.append(f"{missed} left for the next run. {[*self._failures.values()][-1]}")
        elif later:
            reading.warnings.append(
                f"{count(len(later), 'pull request')} left for the next run, as one reads at most {_MOST_PULLS}."
            )
        return reading

    def _is_past(self, moment: datetime) -> bool:
        return self._until is None or moment <= self._until

    def _was_read(self, number: int, update: datetime) -> bool:
        done = self._position.done.get(number)
        return update < self._position.cursor or (done is not None and update <= done)

    def _is_waiting(self, pull: PastPull) -> bool:
        merged = pull.merged_at
        is_wanted = merged is not None and merged >= self._position.start and self._is_past(merged)
        return is_wanted and not self._was_read(pull.number, pull.updated_at)

    def _list_comments(self, batch: Sequence[PastPull], until: datetime | None) -> None:
        numbers = {pull.number for pull in batch}
        for listing in _LISTINGS:
            comments, self._unlisted[listing] = _listed_comments(
                self._history, listing, batch, self._position.cursor, until
            )
            for comment in comments:
                if comment.pull and (
                    comment.pull in numbers or not self._was_read(comment.pull, comment.updated_at)
                ):
                    self._remarks.setdefault(comment.pull, []).extend(self._worth_reading([comment]))

    def _worth_reading(self, comments: Sequence[PastComment]) -> list[Remark]:
        past = (comment for comment in comments if self._is_past(comment.updated_at))
        return [Remark(comment, text) for comment in past if (text := _comment_text(comment))]

    def _read_batch(self, batch: Sequence[PastPull]) -> None:
        speakers = {
            login
            for pull in batch
            for login in _speakers(PullThread(pull, self._remarks.get(pull.number, []), whole=True))
            if not _is_likely_outsider(login, pull)
        }
        needed = len(batch) + len(speakers) + sum(map(len, self._unlisted.values()))
        self._spare_lookups = _SPARE_UNTIL - self._history.requests - needed
        # Those that failed before come last, so that they cannot hold up the rest for ever.
        for pull in sorted(batch, key=lambda pull: pull.number in self._position.failed):
            if self._has_given_up:
                break
            with self._attempt(pull.number):
                comments: list[PastComment] = [*self._history.summaries(pull.number)]
                for listing in _LISTINGS:
                    if pull.number in self._unlisted[listing]:
                        comments += self._history.comments_on(listing, pull.number)
                remarks = [*self._remarks.get(pull.number, []), *self._worth_reading(comments)]
                self._keep(PullThread(pull, list(dict.fromkeys(remarks)), whole=True))

    def _read_late_comments(self, listed: dict[int, PastPull], waiting: set[int]) -> None:
        """Read the comments on pull requests that predate the first run, or that an edit did not mark as updated."""
        for number, remarks in self._remarks.items():
            wanted = [remark for remark in remarks if remark.comment.created_at >= self._position.start]
            if number in waiting or not wanted or (number in listed and not listed[number].merged_at):
                continue
            self._unread[number] = min(remark.comment.updated_at for remark in wanted)
            if self._has_given_up:
                continue
            with self._attempt(number):
                pull = listed.get(number) or self._history.pull(number)
                is_merged = pull and pull.merged_at and self._is_past(pull.merged_at)
                if pull and is_merged and not _is_memory_pull(pull, self._prefix):
                    self._keep(PullThread(pull, wanted, whole=False))

    @property
    def _has_given_up(self) -> bool:
        return self._failures_in_a_row >= _FAILURES_IN_A_ROW

    @contextmanager
    def _attempt(self, number: int) -> Iterator[None]:
        """Count a pull request as read, unless reading it fails."""
        try:
            yield
        except MemorybotError as error:
            # One person whose lookup failed may be on many pull requests, and is not asked about again.
            self._failures_in_a_row += error not in self._failures.values()
            self._failures[number] = error
            if "rate limit" in error.cause.lower():
                self._failures_in_a_row = _FAILURES_IN_A_ROW
        else:
            self._failures_in_a_row = 0
            del self._unread[number]

    def _keep(self, thread: PullThread) -> None:
        """Keep a thread, and look up who in it may write.

        If a lookup fails, what known writers said is kept, and the thread is read again next time.
        """
        self._reading.threads.append(thread)
        writers = self._reading.writers
        speakers = _speakers(thread)
        for login in speakers:
            if login in writers or login in self._failed_lookups:
                continue
            if _is_likely_outsider(login, thread.pull):
                self._spare_lookups -= 1
                if self._spare_lookups < 0:
                    continue
            try:
                writers[login] = self._history.may_write(login)
            except MemorybotError as error:
                self._failed_lookups[login] = error
                raise
        for login in self._failed_lookups.keys() & speakers:
            raise self._failed_lookups[login]

    def _next_position(self, listed: Sequence[PastPull], batch: Sequence[PastPull]) -> PullCursor:
        old = self._position
        newest = max((pull.updated_at for pull in listed), default=old.cursor)
        limits = [min(newest, self._history.began) - _OVERLAP, *self._unread.values()]
        cursor = max(old.cursor, min(*limits, self._until or newest))
        read = {
            pull.number: pull.updated_at
            for pull in batch
            if pull.number not in self._unread
            and self._is_past(pull.updated_at)
            and pull.updated_at <= self._history.began - _FRESH
        }
        done = {number: at for number, at in (old.done | read).items() if at >= cursor}
        failed = self._unread.keys() & {*old.failed, *self._failures}
        return old.but(cursor=cursor, done=done, failed=tuple(sorted(failed)))


def has_own_description(pull: PastPull) -> bool:
    """Return whether a person wrote the description, and it is no copy of another."""
    is_copy = BOX_MARK in pull.body or _MACHINE_BRANCH.match(pull.branch) or _COPY_TITLE.match(pull.title)
    return pull.is_by_person and not is_copy


def updated_facts(
    known: Mapping[int, PullFacts], reading: PullActivity, now: datetime, until: datetime | None
) -> dict[int, PullFacts]:
    """Return what to remember of each pull request, for sessions and reverts that come later."""
    facts = dict(known)
    for pull in [*reading.listed, *(thread.pull for thread in reading.threads)]:
        old, new = facts.get(pull.number), _facts(pull, until)
        # A merge is final, and --as-of must not take back what a later run has seen.
        if new and not (old and (old.state == "merged" or (until and old.at > until))):
            facts[pull.number] = new
    for pull in (thread.pull for thread in reading.threads if thread.whole):
        if has_own_description(pull) and reading.writers.get(pull.login):
            facts[pull.number] = facts[pull.number].but(owes_commits=True)
    recent = sorted((fact.at, number) for number, fact in facts.items() if fact.at >= now - _REMEMBERED_FOR)
    return {number: facts[number] for _, number in recent[-_MOST_REMEMBERED:]}


def facts_as_of(facts: Mapping[int, PullFacts], until: datetime | None) -> dict[int, PullFacts]:
    """Return the facts that held by then."""
    return {number: pull for number, pull in facts.items() if until is None or pull.at <= until}


def _is_memory_pull(pull: PastPull, branch_prefix: str) -> bool:
    return not pull.is_from_fork and (BOX_MARK in pull.body or pull.branch.startswith(branch_prefix))


def _comment_text(comment: PastComment) -> str:
    """Return a comment's own words, redacted, or "" if there is nothing in it to learn from."""
    if not comment.is_by_person or BOX_MARK in comment.body or _COMMAND.match(comment.body):
        return ""
    text = "\n".join(own_words(comment.body))
    has_enough = len(text.split()) >= _FEWEST_WORDS or not text.isascii()
    return excerpt(text, _COMMENT_LIMIT) if has_enough else ""


def _listed_comments(
    history: PullHistory,
    listing: Listing,
    pulls: Sequence[PastPull],
    since: datetime,
    until: datetime | None,
) -> tuple[list[PastComment], set[int]]:
    """Return the comments that changed in that time, and these pull requests' earlier ones if cheap to list.

    Also return the pull requests that are so old that asking for each is cheaper.
    """
    comments = history.comments(listing, since, until)
    older = sorted((pull for pull in pulls if pull.created_at < since), key=lambda pull: pull.created_at)
    if not older:
        return comments, set()
    span = max((until or history.began) - since, timedelta(hours=1))
    page_span = min(_LONGEST_PAGE, span * PAGE_SIZE / max(len(comments), 1))
    costs = [skipped + 1 + (since - pull.created_at) / page_span for skipped, pull in enumerate(older)]
    skipped = min(range(len(older) + 1), key=[*costs, len(older)].__getitem__)
    if skipped < len(older):
        comments = [*history.comments(listing, older[skipped].created_at, since), *comments]
    return list({comment.id: comment for comment in comments}.values()), {
        pull.number for pull in older[:skipped]
    }


def _speakers(thread: PullThread) -> list[str]:
    author = [thread.pull.login] if thread.whole and has_own_description(thread.pull) else []
    return list(dict.fromkeys([*(remark.comment.login for remark in thread.remarks), *author]))


def _is_likely_outsider(login: str, pull: PastPull) -> bool:
    """Return whether someone seems to lack write access. GitHub hides an organisation's private members."""
    return login == pull.login and pull.is_from_fork and pull.author_association not in _MEMBERS


def _facts(pull: PastPull, until: datetime | None) -> PullFacts | None:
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
