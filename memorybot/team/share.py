"""Agreeing to share, and sending this clone's digests."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby

from memorybot.config import SETTINGS_FILE, Settings, load_settings
from memorybot.errors import MemorybotError
from memorybot.git import PUSH, GitError, Repository, bot_identity, remote_address, without_credentials
from memorybot.records import Digest
from memorybot.store import Store, open_store
from memorybot.store.clone import Clone, Sharing, Terms, turn
from memorybot.store.erasure import session_name
from memorybot.store.inbox import fetch_tombstones, is_forgotten
from memorybot.store.outbox import Outbox, file_name, session_in, tombstone_name, within_limits
from memorybot.store.sealing import check_public_key
from memorybot.team.forget import obey_tombstones

_CONTENTS = 2
_AGREE_AGAIN = "If you trust the change, run `memorybot install --share` to agree to it."


def addresses(repository: Repository, remote: str) -> tuple[str, ...]:
    """Without credentials, and the same for a repository's SSH and HTTPS URLs."""
    return tuple(map(_address, repository.push_urls(remote)))


def _address(url: str) -> str:
    bare = without_credentials(url.partition("?")[0] if "://" in url else url)
    has_own_port = re.search(r"://[^/]+:(?!(?:22|80|443)/)\d+/", bare)
    return bare if has_own_port else remote_address(bare) or bare


def offered_terms(repository: Repository, settings: Settings) -> Terms:
    if settings.share_key:
        check_public_key(settings.share_key)
    elif not settings.share_plain_text:
        raise MemorybotError(
            f"{SETTINGS_FILE} has no `share_key`, so anyone who can read the repository could read your digests.",
            "If a teammate has run `memorybot init`, pull that commit. If nobody has, run it to make the team's key.",
        )
    remote = settings.share_remote
    found = addresses(repository, remote)
    if len(found) != 1:
        raise MemorybotError(
            f"The remote `{remote}` pushes to {len(found)} places, and digests go to one only."
            if found
            else f"This clone has no remote named `{remote}` to share to.",
            f"Give `{remote}` one URL with `git remote`, or set `share_remote` in {SETTINGS_FILE}.",
        )
    return Terms(
        remote=remote,
        address=found[0],
        prefix=settings.share_prefix,
        key=settings.share_key,
        contents=_CONTENTS,
    )


def obstacle(repository: Repository, settings: Settings, sharing: Sharing) -> MemorybotError | None:
    """Why no digest may leave now, if none may."""
    agreed = sharing.terms
    if not (sharing.on and agreed):
        return MemorybotError(
            "Sharing is off in this clone.",
            "`memorybot install --share` turns it on; `memorybot share --dry-run` shows what would leave.",
        )
    try:
        offered = offered_terms(repository, settings)
    except MemorybotError as error:
        return MemorybotError(f"Sharing is paused. {error.cause}", error.remedy)
    if offered.key != agreed.key:
        return MemorybotError(f"Sharing is paused: the key in {SETTINGS_FILE} has changed.", _AGREE_AGAIN)
    if offered.contents != agreed.contents:
        return MemorybotError(
            "Sharing is paused: digests now also hold the agent's commands, searches and file names.",
            "`memorybot share --dry-run` shows them; run `memorybot install --share` to agree.",
        )
    if offered != agreed:
        return MemorybotError(
            f"Sharing is paused: digests would now go to {offered.place}, and you agreed to {agreed.place}.",
            _AGREE_AGAIN,
        )
    return None


_LATE_PUSHES = 8
_TWIN = "memorybot-outgoing"
_ROUTE = ("url", "pushurl", "receivepack", "vcs", "proxy", "proxyauthmethod")


def new_clone_id() -> str:
    return secrets.token_hex(8)


class DigestPusher:
    def __init__(self, repository: Repository, terms: Terms) -> None:
        self._repository = repository
        self._terms = terms
        self._clone = Clone(repository.common_dir)
        self._outbox = Outbox(self._clone.folder)
        self._objects = self._clone.folder / "outgoing"
        self._env = {
            "GIT_OBJECT_DIRECTORY": str(self._objects),
            # Git checks every local ref's object, though it sends none of them.
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(str(repository.common_dir / "objects")),
        }
        # Pushes go through a twin of the remote: the real one may keep a tracking ref to our short-lived commit.
        route = repository.remote_settings(terms.remote)
        twin = [(f"remote.{_TWIN}.{name}", value) for name, value in route if name in _ROUTE]
        self._config = [*twin, ("core.abbrev", "no")]
        if addresses(repository, terms.remote) != (terms.address,):
            raise MemorybotError(
                f"The remote `{terms.remote}` no longer leads to {terms.address}.",
                "Restore its URL, or run `memorybot install --share` to agree to the new one.",
            )

    def ref(self, name: str) -> str:
        return f"{self._terms.prefix}/{name}"

    def check_access(self, really: bool) -> None:
        """Only a real push shows whether the host takes this kind of ref. That one is empty, and deleted again."""
        ref = self.ref(f"trial-{new_clone_id()}")
        with self._commit([]) as commit:
            self._push(*([] if really else ["--dry-run"]), refspec=f"{commit}:{ref}")
            if really:
                with suppress(GitError):
                    self._push(refspec=f":{ref}")

    def deliver(self) -> None:
        sharing = self._clone.sharing
        state = sharing.read()
        names = self._outbox.names()
        tip = self._remote_tip(state.clone_id)
        if tip and tip not in state.tips:  # A copy of this clone has written there, and keeps that ref.
            abandoned = (*state.abandoned, f"{self._terms.place}/{state.clone_id}")
            state, tip = sharing.set(clone_id=new_clone_id(), tips=(), sent=(), abandoned=abandoned), ""
        if (state.tips == (tip,) and list(state.sent) == names) or not (tip or names):
            return
        ref = self.ref(state.clone_id)
        with self._commit(names) as commit:
            # Noted first: the push may arrive though its answer does not, even after the next has begun.
            sharing.set(tips=(tip, *(each for each in state.tips[-_LATE_PUSHES:] if each != tip), commit))
            self._push(f"--force-with-lease={ref}:{tip}", refspec=f"{commit}:{ref}")
        sharing.set(tips=(commit,), sent=tuple(names), sent_at=datetime.now(UTC))

    def retract(self) -> None:
        """Deletes this clone's ref."""
        state = self._clone.sharing.read()
        if (tip := self._remote_tip(state.clone_id)) and tip in state.tips:
            with self._commit([]):
                self._push(refspec=f":{self.ref(state.clone_id)}")

    def _remote_tip(self, name: str) -> str:
        """Asked with a dry run, since `ls-remote` may be sent to a mirror that has no such refs."""
        with self._commit([]) as commit:
            report = self._push("--dry-run", refspec=f"+{commit}:{self.ref(name)}")
        found = re.search(r"\t([0-9a-f]{40,64})\.\.", report)
        return found[1] if found else commit if "[up to date]" in report else ""

    def _push(self, *options: str, refspec: str) -> str:
        return self._repository.run_unattended(
            *PUSH, *options, _TWIN, refspec, env=self._env, config=self._config
        )

    @contextmanager
    def _commit(self, names: Sequence[str]) -> Iterator[str]:
        """Built outside the repository's own objects, which `forget` could not clean."""

        def git(*arguments: str, stdin: str, **env: str) -> str:
            return self._repository.run(*arguments, stdin=os.fsencode(stdin), env=self._env | env)

        shutil.rmtree(self._objects, ignore_errors=True)
        self._objects.mkdir(mode=0o700)
        try:
            paths = "".join(f"{_quoted(str(self._outbox.folder / name))}\n" for name in names)
            blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths).split()
            files = [(*name.split("/"), blob) for name, blob in zip(names, blobs, strict=True)]
            top = ""
            for folder, rows in groupby(files, key=lambda row: row[0]):
                tree = git("mktree", stdin="".join(f"100644 blob {blob}\t{name}\n" for _, name, blob in rows))
                top += f"040000 tree {tree}\t{folder}\n"
            message = "Share session digests\n\n[skip ci]\n"
            identity = bot_identity(datetime.now(UTC))
            yield git("commit-tree", "--no-gpg-sign", git("mktree", stdin=top), stdin=message, **identity)
        finally:
            shutil.rmtree(self._objects, ignore_errors=True)


def _quoted(path: str) -> str:
    """As git reads a path in a list, where a colon or a newline would end it."""
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


@dataclass(frozen=True)
class PendingDigests:
    """What the clone's ref should hold. `digests` are by file name, and `new` names those not sent yet.

    `stranded` were sent before the store lost their sessions, and may be the last copy.
    """

    digests: dict[str, Digest]
    tombstones: set[str]
    new: list[str]
    warnings: list[str]
    stranded: list[str]


def _turn(clone: Clone) -> AbstractContextManager[None]:
    """Apart from the store's lock, so that a slow network holds up no other command."""
    return turn(clone.folder / "share.lock")


def load_of(repository: Repository, settings: Settings) -> PendingDigests:
    """Until the present terms are agreed to, it is all that agreeing would send."""
    clone = Clone(repository.common_dir)
    state = clone.sharing.read()
    is_agreed = obstacle(repository, settings, state) is None
    days = min(settings.retention_days, state.days) if is_agreed and state.days else settings.retention_days
    oldest = datetime.now(UTC) - timedelta(days=days)
    with open_store(repository.common_dir) as store:
        stored = store.archive.own_digests(oldest)
        unknown = _unknown(store, state)
        tombstones = store.erasure.names("tombstone")
        forgotten = store.erasure.forgotten()
    own = [each for each in stored if (each.turns or each.commits) and not is_forgotten(each, forgotten)]
    fitting, warnings = within_limits(own)
    digests = {file_name(each, settings.share_key): each for each in fitting}
    sent = set(state.sent) if is_agreed else set()
    outbox = Outbox(clone.folder)
    stranded = [name for name in unknown if outbox.is_current(name, settings.share_key, oldest)]
    return PendingDigests(
        digests, tombstones, [name for name in digests if name not in sent], warnings, stranded
    )


def _unknown(store: Store, state: Sharing) -> list[str]:
    """The files that were sent for sessions which the store neither holds nor has erased."""
    missing = set(map(session_in, state.sent)) - set(map(session_name, store.archive.own_ids()))
    missing -= store.erasure.reasons(missing).keys()
    return [name for name in state.sent if session_in(name) in missing]


def agree(repository: Repository, settings: Settings, terms: Terms) -> list[str]:
    """Turns sharing on, if the remote takes a push. Returns warnings."""
    clone = Clone(repository.common_dir)
    with _turn(clone):
        try:
            DigestPusher(repository, terms).check_access(really=True)
            # A session that was forgotten in an earlier clone may have been collected again in this one.
            forgotten = fetch_tombstones(repository, settings)
        except GitError as error:
            raise MemorybotError(
                f"Cannot push to {terms.place}, so your sessions stay on this machine.\n{error.cause}",
                "Sharing needs push access that works without a prompt. If the host takes only branches, set"
                ' `share_prefix = "refs/heads/memorybot-sessions"`. Then run `memorybot install --share` again.',
            ) from error
        with open_store(repository.common_dir) as store:
            warnings = obey_tombstones(repository, store, forgotten)
        state = clone.sharing.read()
        if state.terms and state.terms.place != terms.place:
            try:
                DigestPusher(repository, state.terms).retract()
            except MemorybotError:
                state = clone.sharing.set(
                    abandoned=(*state.abandoned, f"{state.terms.place}/{state.clone_id}")
                )
                warnings.append(f"What you shared before may still be at {state.abandoned[-1]}.")
            clone.sharing.set(tips=(), sent=())
        clone.sharing.set(
            on=True,
            terms=terms,
            days=settings.retention_days,
            clone_id=state.clone_id or new_clone_id(),
            checked_at=datetime.now(UTC),
        )
    return warnings


def check_access(repository: Repository, terms: Terms) -> None:
    """Changes nothing on the remote."""
    with _turn(Clone(repository.common_dir)), _explained(terms):
        DigestPusher(repository, terms).check_access(really=False)


def stop_sharing(repository: Repository) -> None:
    clone = Clone(repository.common_dir)
    with _turn(clone):
        clone.sharing.set(on=False, due=False)


def share(repository: Repository, only_news: bool = False) -> PendingDigests:
    """With `only_news`, the remote is not asked unless something has changed here."""
    clone = Clone(repository.common_dir)
    settings = load_settings(repository.root)
    with _turn(clone):
        state = clone.sharing.read()
        if problem := obstacle(repository, settings, state):
            raise problem
        assert state.terms
        load = load_of(repository, settings)
        outbox = Outbox(clone.folder)
        outbox.add(load.digests, state.terms.key)
        outbox.keep_only([*load.digests, *load.stranded], load.tombstones)
        if not (only_news and outbox.names() == list(state.sent) and len(state.tips) <= 1):
            clone.sharing.set(due=True)
            _deliver(repository, state.terms)
        clone.sharing.set(due=False)
    return load


def owes_tombstones(repository: Repository) -> bool:
    state = Clone(repository.common_dir).sharing.read()
    if not state.tips:
        return False
    with open_store(repository.common_dir) as store:
        return not {tombstone_name(each) for each in store.erasure.names("tombstone")} <= set(state.sent)


def send_tombstones(repository: Repository) -> bool:
    """Only ever removes, so it is done while sharing is off or paused too. False if nothing was ever sent."""
    clone = Clone(repository.common_dir)
    with _turn(clone):
        state = clone.sharing.read()
        with open_store(repository.common_dir) as store:
            tombstones = store.erasure.names("tombstone")
            stored = set(map(session_name, store.archive.own_ids()))
            kept = [*(name for name in state.sent if session_in(name) in stored), *_unknown(store, state)]
        Outbox(clone.folder).keep_only(kept, tombstones)
        if state.terms and state.tips:
            _deliver(repository, state.terms)
    return bool(state.terms and state.tips)


def _deliver(repository: Repository, terms: Terms) -> None:
    with _explained(terms):
        DigestPusher(repository, terms).deliver()


@contextmanager
def _explained(terms: Terms) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise MemorybotError(
            f"Could not share to {terms.place}.\n{error.cause}",
            f"Check that you can push to `{terms.remote}` without a prompt. Nothing is lost:"
            " the hooks try again, and so does `memorybot share`.",
        ) from error
