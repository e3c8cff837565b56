"""Reads what has happened on GitHub since the last run, and never moves past what it could not read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from memorybot.errors import MemorybotError
from memorybot.gather.bookmark import Position
from memorybot.gather.pulls.listing import list_comments
from memorybot.gather.pulls.screening import comment_text, has_own_description, is_memory_pull
from memorybot.github.history import Comment, History, Listing, Pull
from memorybot.text import count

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


@dataclass(frozen=True)
class Remark:
    comment: Comment
    text: str


@dataclass(frozen=True)
class Thread:
    """One that is not `whole` has only the new comments on a pull request that was merged earlier."""

    pull: Pull
    remarks: list[Remark]
    whole: bool


@dataclass
class Reading:
    """`listed` are in any state. `writers` lacks those whose permission is not known."""

    position: Position
    listed: list[Pull] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    writers: dict[str, bool] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


class Reader:
    def __init__(self, history: History, position: Position, until: datetime | None, prefix: str) -> None:
        self._history = history
        self._position = position
        self._until = until
        self._prefix = prefix
        self._reading = Reading(position)
        self._remarks: dict[int, list[Remark]] = {}
        self._unlisted: dict[Listing, set[int]] = {}
        self._spare_lookups = 0
        self._unread: dict[int, datetime] = {}
        self._failures: dict[int, MemorybotError] = {}
        self._failed_lookups: dict[str, MemorybotError] = {}
        self._failures_in_a_row = 0

    def read(self) -> Reading:
        reading = self._reading
        try:
            listed = self._history.pulls(self._position.cursor)
            reading.listed = [pull for pull in listed if not is_memory_pull(pull, self._prefix)]
            waiting = sorted(filter(self._is_waiting, reading.listed), key=lambda p: (p.updated_at, p.number))
            batch, later = waiting[:_MOST_PULLS], waiting[_MOST_PULLS:]
            ends = filter(None, (self._until, later[0].updated_at if later else None))
            self._list_comments(batch, min(ends, default=None))
        except MemorybotError as error:
            reading.warnings.append(f"Pull requests were not read; the next run reads them. {error}")
            return reading
        self._unread = {pull.number: pull.updated_at for pull in waiting}
        self._read_batch(batch)
        self._read_late_comments({pull.number: pull for pull in listed}, {pull.number for pull in waiting})
        reading.position = self._advanced(listed, batch)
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

    def _is_waiting(self, pull: Pull) -> bool:
        is_wanted = (
            pull.merged_at and pull.merged_at >= self._position.start and self._is_past(pull.merged_at)
        )
        return bool(is_wanted) and not self._was_read(pull.number, pull.updated_at)

    def _list_comments(self, batch: Sequence[Pull], until: datetime | None) -> None:
        numbers = {pull.number for pull in batch}
        for listing in _LISTINGS:
            comments, self._unlisted[listing] = list_comments(
                self._history, listing, batch, self._position.cursor, until
            )
            for each in comments:
                if each.pull and (each.pull in numbers or not self._was_read(each.pull, each.updated_at)):
                    self._remarks.setdefault(each.pull, []).extend(self._worth_reading([each]))

    def _worth_reading(self, comments: Sequence[Comment]) -> list[Remark]:
        past = (each for each in comments if self._is_past(each.updated_at))
        return [Remark(each, text) for each in past if (text := comment_text(each))]

    def _read_batch(self, batch: Sequence[Pull]) -> None:
        voices = {
            login
            for pull in batch
            for login in _voices(Thread(pull, self._remarks.get(pull.number, []), whole=True))
            if not _is_likely_outsider(login, pull)
        }
        needed = len(batch) + len(voices) + sum(map(len, self._unlisted.values()))
        self._spare_lookups = _SPARE_UNTIL - self._history.requests - needed
        # Those that failed before come last, so that they cannot hold up the rest for ever.
        for pull in sorted(batch, key=lambda each: each.number in self._position.failed):
            if self._has_given_up:
                break
            with self._attempt(pull.number):
                comments: list[Comment] = [*self._history.summaries(pull.number)]
                for listing in _LISTINGS:
                    if pull.number in self._unlisted[listing]:
                        comments += self._history.comments_on(listing, pull.number)
                remarks = [*self._remarks.get(pull.number, []), *self._worth_reading(comments)]
                remarks = list(dict.fromkeys(remarks))
                self._keep(Thread(pull, remarks, whole=True))

    def _read_late_comments(self, listed: dict[int, Pull], waiting: set[int]) -> None:
        """Those on a pull request that is older than the first run, or that an edit did not mark as updated."""
        for number, remarks in self._remarks.items():
            wanted = [each for each in remarks if each.comment.created_at >= self._position.start]
            if number in waiting or not wanted or (number in listed and not listed[number].merged_at):
                continue
            self._unread[number] = min(each.comment.updated_at for each in wanted)
            if self._has_given_up:
                continue
            with self._attempt(number):
                pull = listed.get(number) or self._history.pull(number)
                is_merged = pull and pull.merged_at and self._is_past(pull.merged_at)
                if pull and is_merged and not is_memory_pull(pull, self._prefix):
                    self._keep(Thread(pull, wanted, whole=False))

    @property
    def _has_given_up(self) -> bool:
        return self._failures_in_a_row >= _FAILURES_IN_A_ROW

    @contextmanager
    def _attempt(self, number: int) -> Iterator[None]:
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

    def _keep(self, thread: Thread) -> None:
        """If a lookup fails, what known writers said is kept, and the thread is read again next time."""
        self._reading.threads.append(thread)
        writers = self._reading.writers
        voices = _voices(thread)
        for login in voices:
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
        for login in self._failed_lookups.keys() & voices:
            raise self._failed_lookups[login]

    def _advanced(self, listed: Sequence[Pull], batch: Sequence[Pull]) -> Position:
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


def _voices(thread: Thread) -> list[str]:
    author = [thread.pull.login] if thread.whole and has_own_description(thread.pull) else []
    return list(dict.fromkeys([*(each.comment.login for each in thread.remarks), *author]))


def _is_likely_outsider(login: str, pull: Pull) -> bool:
    """Only likely, since GitHub hides that an organisation's private members are members."""
    return login == pull.login and pull.is_from_fork and pull.author_association not in _MEMBERS
