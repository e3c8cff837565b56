"""Reads transcripts into the archive. Sweeping again adds only what is new."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

from memorybot import __version__
from memorybot.agents import AGENTS, discovery
from memorybot.agents.source import (
    JSON_LINES,
    MB,
    Blob,
    SessionLocation,
    Source,
    SourceUnavailableError,
    Transcript,
    UnreadableError,
)
from memorybot.agents.timeline import is_load
from memorybot.collect.attribution import pull_requests
from memorybot.collect.link import activity_of, find_commit, note_activity
from memorybot.collect.prune import prune, redacted_tokens, revise
from memorybot.git import Repository, common_dir_at, remote_address
from memorybot.records import Digest, Event, LinkedCommit, Session
from memorybot.redact import redact
from memorybot.store import Store
from memorybot.store.links import Activity
from memorybot.text import fingerprint

Item = TypeVar("Item")
Result = TypeVar("Result")

# More would take more memory, and a sweep often runs beside a person's own work.
_WORKERS = 2
_AHEAD = 12


def has_spare_core() -> bool:
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1) > 1


def ahead(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result | None]:
    """Each item's result in order, or None where there is none."""
    import multiprocessing  # A small sweep has no use for these.
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    given = 0
    # A fork shares what is already loaded, but is safe only on Linux.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with suppress(BrokenExecutor, NotImplementedError, OSError):
        pool = ProcessPoolExecutor(_WORKERS, context, _follow_parent)
        try:
            futures = (pool.submit(work, item) for item in items)
            running = deque(islice(futures, _AHEAD))
            while running:
                future = running.popleft()
                yield None if future.exception() else future.result()
                given += 1
                running.extend(islice(futures, 1))
        finally:
            pool.shutdown(cancel_futures=True)
    yield from [None] * (len(items) - given)


def _follow_parent() -> None:
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


_WORTH_SHARING = 10 * MB
_LARGEST_SHARED = 20 * MB
_USUAL_PACKING = 10


@dataclass(frozen=True)
class Addition:
    """`session` is redacted, and holds only the new events. The digest's family is not settled yet."""

    session: Session
    digest: Digest


@dataclass(frozen=True)
class Newcomer:
    """A whole session, as it would be stored if the store knew nothing of it."""

    addition: Addition
    activity: Activity


def addition_of(
    session: Session,
    fresh: Sequence[Event],
    stored: Sequence[Event] = (),
    commits: tuple[LinkedCommit, ...] = (),
) -> Addition:
    from memorybot.collect.digest import build_digest

    urls = pull_requests(session.pull_requests, session.events)
    added = prune(session.but(events=tuple(fresh), pull_requests=urls))
    return Addition(added, build_digest(added, added.id, [*stored, *added.events], commits))


def is_local(session: Session, common_dir: Path | None) -> bool:
    """Whether it ran in the clone with this common dir, which is None if that is known already."""
    ran_here = common_dir is None or common_dir_at(Path(session.cwd)) == common_dir
    return ran_here and Path(session.cwd).is_absolute() and not session.imported


def read_ahead(
    paths: Sequence[Path], worktrees: Sequence[Path], common_dir: Path | None
) -> Generator[Newcomer | None]:
    """For each file, which holds one session. None where that is better left to the caller."""
    sizes = zip(paths, map(_size, paths), strict=True)
    # A large file is read while no other process holds memory.
    for is_small, group in groupby(sizes, lambda sized: sized[1] <= _LARGEST_SHARED):
        run = dict(group)
        if is_small and len(run) > 1 and sum(run.values()) >= _WORTH_SHARING and has_spare_core():
            redact("Loads the scanner, for the workers to inherit.")
            yield from ahead(partial(_newcomer_in, worktrees, common_dir), list(run))
        else:
            yield from [None] * len(run)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size * (_USUAL_PACKING if path.suffix == ".zst" else 1)
    except OSError:
        return 0


def _newcomer_in(worktrees: Sequence[Path], common_dir: Path | None, path: Path) -> Newcomer:
    (transcript,) = discovery.transcripts(Source(path, worktrees))
    session = transcript.read()
    session = session.but(tokens=tuple(redacted_tokens(session)))
    own = {event.key for event in session.events}
    activity = activity_of(session, own, is_local(session, common_dir), Activity())
    return Newcomer(addition_of(session, session.events), activity)


class Ownership:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._worktrees = repository.worktrees()
        self._remotes = {remote_address(url).lower() for url in repository.remote_urls().values()} - {""}
        # A verdict on a file holds only while these stay the same.
        self.signature = fingerprint(*self._worktrees, *sorted(self._remotes), length=8)

    def by_place(self, place: SessionLocation) -> bool | None:
        """None when the folder is gone or unknown, and only the session's own work can tell."""
        if place.cwd is None:
            return None
        if not Path(place.cwd).is_absolute():
            return False
        folder = Path(os.path.realpath(place.cwd))
        around = common_dir_at(folder)
        if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a folder that we may not enter)
            return around == self._repository.common_dir
        remote = remote_address(place.remote).lower()
        if remote and self._remotes:
            return remote in self._remotes
        if around == self._repository.common_dir or folder in self._worktrees:
            return True
        return None

    def by_work(self, session: Session) -> bool:
        """A deleted worktree's session is ours if it opened a pull request here or made a commit here."""
        targets = {remote_address(url.partition("/pull/")[0]).lower() for url in session.pull_requests}
        if targets and self._remotes:
            return targets <= self._remotes
        commits = (commit for event in session.events for commit in event.commits if commit.message)
        return any(find_commit(self._repository, commit) for commit in commits)


_FILES_A_COMMIT = 32


@dataclass
class Collected:
    """`sessions` is the archive's total; the rest is what this sweep did."""

    sessions: int = 0
    new: int = 0
    new_turns: int = 0
    skipped_lines: int = 0
    skipped_files: int = 0
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Changed:
    """A file to read. One that `is_unread` is ours, holds one session, and no sweep has seen it."""

    path: Path
    key: str
    signature: str
    is_unread: bool


def agent_folders(repository: Repository) -> dict[str, list[Path]]:
    """Where each agent's sessions are looked for, by the agent's name."""
    worktrees = repository.worktrees()
    return {agent.NAME: agent.folders(worktrees) for agent in AGENTS}


def sweep(
    repository: Repository,
    store: Store,
    files: Iterable[str],
    named: bool,
    progress: Callable[[int, int], None],
) -> Collected:
    """Files that the user `named` count as this repository's, wherever they ran. `progress` is told (done, all)."""
    return _Sweep(repository, store, None if named else Ownership(repository)).over(files, progress)


def sweep_imports(repository: Repository, store: Store, blobs: Iterable[Blob]) -> Collected:
    """Transcripts from one of the repository's branches are its own, whoever wrote them."""
    return _Sweep(repository, store, None).over_imports(blobs)


class _Sweep:
    def __init__(self, repository: Repository, store: Store, ownership: Ownership | None) -> None:
        revise(repository, store)
        self._archive = store.archive
        self._links = store.links
        self._erasure = store.erasure
        self._ownership = ownership
        self._result = Collected()
        self._grown: set[str] = set()
        self._known = store.archive.signatures()
        self._seen: dict[str, str] = {}
        self._worktrees = repository.worktrees()
        # Sessions that were found here are known to have run here.
        self._clone = None if ownership else repository.common_dir
        self._head = repository.resolve("HEAD")
        self._scope = f"{__version__} {ownership.signature if ownership else 'named'}"

    def over(self, files: Iterable[str], progress: Callable[[int, int], None]) -> Collected:
        changed = list(filter(None, map(self._if_changed, files)))
        unread = [file.path for file in changed if file.is_unread]
        with closing(read_ahead(unread, self._worktrees, self._clone)) as newcomers:
            for done in range(0, len(changed), _FILES_A_COMMIT):
                with self._archive.batch():
                    for number, file in enumerate(changed[done : done + _FILES_A_COMMIT], done):
                        progress(number, len(changed))
                        self._visit(file, next(newcomers) if file.is_unread else None)
                    self._remember()
        progress(len(changed), len(changed))
        return self._finish()

    def over_imports(self, blobs: Iterable[Blob]) -> Collected:
        for blob in blobs:
            try:
                self._take(blob, f"checkpoint {blob.path}")
            except UnreadableError as error:
                self._skip(f"checkpoint {blob.path}", error)
        return self._finish()

    def _remember(self) -> None:
        if self._seen:
            self._archive.remember_files(self._seen)
            self._seen.clear()

    def _finish(self) -> Collected:
        self._remember()
        conversations = self._archive.conversations()
        self._result.sessions = len(conversations)
        self._result.new = len(conversations & set(self._archive.families(self._grown).values()))
        return self._result

    def _skip(self, name: str, reason: object) -> None:
        self._result.skipped_files += 1
        self._result.warnings.append(f"Skipped {name}: {reason}.")

    def _if_changed(self, file: str) -> _Changed | None:
        # Paths are hashed because most of them name other projects.
        key = fingerprint(file)
        try:
            signature = f"{discovery.stamp(file)} {self._scope}"
        except OSError as error:
            self._skip(Path(file).name, error)
            return None
        known, _, fault = self._known.get(key, "").partition("\n")
        if known == signature or known == self._for_now(signature):
            if fault:
                self._skip(Path(file).name, fault)
            return None
        path = Path(file)
        ours = None if known else self._at_a_glance(path)
        if ours is False:
            self._seen[key] = signature
            return None
        return _Changed(path, key, signature, is_unread=bool(ours))

    def _at_a_glance(self, path: Path) -> bool | None:
        """Whether a file's one session is ours. None if that takes a closer look."""
        with suppress(UnreadableError, OSError):
            if path.name.endswith(JSON_LINES):
                first = next(discovery.transcripts(Source(path, self._worktrees)), None)
                if first and not first.part:
                    return self._ownership.by_place(first.place) if self._ownership else True
        return None

    def _visit(self, file: _Changed, newcomer: Newcomer | None) -> None:
        name = file.path.name
        try:
            if newcomer and self._is_unknown(newcomer.addition.session):
                self._welcome(newcomer, name)
                settled = True
            else:
                settled = self._take(Source(file.path, self._worktrees), name)
            self._seen[file.key] = file.signature if settled else self._for_now(file.signature)
        except (SourceUnavailableError, OSError) as error:
            self._skip(name, error)
        except UnreadableError as error:
            # The warning is repeated without reading again, since a hook's sweep shows it to nobody.
            self._seen[file.key] = f"{file.signature}\n{error}"
            self._skip(name, error)

    def _is_unknown(self, session: Session) -> bool:
        """Whether nothing that is stored, or was erased, bears on what it adds."""
        return not (
            self._archive.families([session.id])
            or self._links.activity(session.id)
            or self._archive.owners(event.key for event in session.events)
            or not 0 < len(session.events) == len(self._erasure.admitted(session).events)
        )

    def _welcome(self, newcomer: Newcomer, name: str) -> None:
        session, silence = newcomer.addition.session, discovery.EmptyTranscripts()
        self._result.skipped_lines += session.skipped_lines
        silence.note(session)
        self._result.warnings.extend(silence.warnings(name))
        self._links.note_activity(session.id, newcomer.activity)
        self._add(newcomer.addition, owners=())
        self._archive.add_usage(session.id, session.tokens, session.transcript_bytes)

    def _for_now(self, signature: str) -> str:
        return f"{signature} {self._head}"

    def _take(self, source: Source, name: str) -> bool:
        """Stores the sessions that are ours. False if a commit that arrives later could show that more are."""
        silence = discovery.EmptyTranscripts()
        verdicts = [self._take_session(source, transcript, silence) for transcript in self._open(source)]
        self._result.warnings.extend(silence.warnings(name))
        return all(verdicts)

    def _open(self, source: Source) -> Iterator[Transcript]:
        try:
            yield from discovery.transcripts(source)
        except discovery.UnrecognisedError as error:
            if not self._ownership:
                raise
            matters = self._ownership.by_place(SessionLocation(error.cwd)) if error.cwd else error.damaged
            if matters and not error.blank:
                raise

    def _take_session(
        self, source: Source, transcript: Transcript, silence: discovery.EmptyTranscripts
    ) -> bool:
        ours = self._ownership.by_place(transcript.place) if self._ownership else True
        if ours is False:
            return True
        # One session's growth changes a file that holds many, and the others need not be read again.
        key = fingerprint(source.path, transcript.part)
        signature = f"{fingerprint(transcript.revision())} {self._scope}"
        if transcript.part and self._known.get(key) == signature:
            return True
        session = transcript.read()
        if self._ownership and not (ours or self._ownership.by_work(session)):
            return not any(event.commits for event in session.events)
        self._result.skipped_lines += session.skipped_lines
        silence.note(session)
        session = self._without_latecomers(session).but(imported=isinstance(source, Blob))
        session = self._erasure.admitted(session)
        self._archive.make_way(session)
        owners = self._archive.owners(event.key for event in session.events)
        self._store(session, owners)
        self._measure(session, owners)
        if transcript.part:
            self._seen[key] = signature
        return True

    def _without_latecomers(self, session: Session) -> Session:
        """Added now, one would stand after the turns that it preceded, and renew a session that is old or expired."""
        if not any(map(_was_once_left_out, session.events)):
            return session
        keys = [event.key for event in session.events]
        known = {*self._archive.owners(keys), *self._erasure.reasons(keys)}
        last = max((index for index, key in enumerate(keys) if key in known), default=0)
        past = (
            event for event in session.events[:last] if event.key in known or not _was_once_left_out(event)
        )
        return session.but(events=(*past, *session.events[last:]))

    def _store(self, session: Session, owners: dict[str, str]) -> None:
        fresh = [event for event in session.events if event.key not in owners]
        local = is_local(session, self._clone)
        own = {event.key for event in session.events if owners.get(event.key, session.id) == session.id}
        if not fresh:
            note_activity(self._links, session, own, local)
            self._archive.add_pull_requests(session.id, pull_requests(session.pull_requests, session.events))
            if local:
                self._archive.claim(session.id)
            return
        stored, commits = self._archive.events(session.id), self._archive.linked_commits(session.id)
        with discovery.contained():
            addition = addition_of(session, fresh, stored, commits)
        note_activity(self._links, session, own, local)
        self._add(addition, owners.values())

    def _add(self, addition: Addition, owners: Iterable[str]) -> None:
        session = addition.session
        relatives = {session.id, *session.parents, *owners}
        stored = self._archive.families(relatives)
        # A parent that is not stored yet will find its family under its own id.
        family = min(stored.values(), default=None) or min(session.parents, default=session.id)
        self._archive.add(session, addition.digest.but(family=family), kin=relatives | set(stored.values()))
        self._grown.add(session.id)
        self._result.new_turns += sum(event.kind == "human" for event in session.events)

    def _measure(self, session: Session, owners: dict[str, str]) -> None:
        """None of this is new work, so it changes neither the digest nor the time of collection."""
        if not session.events:
            return
        if older := self._archive.unmeasured(owners):
            events = tuple(event for event in session.events if event.key in older)
            self._archive.add_cuts(prune(session.but(events=events)).events)
        if self._archive.families([session.id]):
            self._archive.add_usage(session.id, redacted_tokens(session), session.transcript_bytes)
        else:  # A fork that was read first holds all of its events.
            self._archive.add_usage(owners[session.events[-1].key], redacted_tokens(session), 0)


def _was_once_left_out(event: Event) -> bool:
    """By an earlier version."""
    return is_load(event) or event.is_plan
