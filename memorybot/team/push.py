"""Pushes the outbox to this clone's ref on the team's remote."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import groupby

from memorybot.errors import MemorybotError
from memorybot.git import PUSH, GitError, Repository, bot_identity, remote_address, without_credentials
from memorybot.store.clone import Clone, SharingTerms
from memorybot.store.outbox import Outbox

# How many unanswered pushes are remembered, in case one arrives late.
_LATE_PUSHES = 8
_OUTGOING_REMOTE = "memorybot-outgoing"
_CONNECTION_SETTINGS = ("url", "pushurl", "receivepack", "vcs", "proxy", "proxyauthmethod")


class DigestPusher:
    def __init__(self, repository: Repository, terms: SharingTerms) -> None:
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
        # Pushes use a copy of the remote: the real one may keep a tracking ref to our short-lived commit.
        settings = repository.remote_settings(terms.remote)
        copied = [
            (f"remote.{_OUTGOING_REMOTE}.{name}", value)
            for name, value in settings
            if name in _CONNECTION_SETTINGS
        ]
        self._config = [*copied, ("core.abbrev", "no")]
        if push_addresses(repository, terms.remote) != (terms.address,):
            raise MemorybotError(
                f"The remote `{terms.remote}` no longer leads to {terms.address}.",
                "Restore its URL, or run `memorybot install --share` to agree to the new one.",
            )

    def _ref(self, name: str) -> str:
        return f"{self._terms.prefix}/{name}"

    def check_access(self, really: bool) -> None:
        """Try a push. Only a real one shows whether the host takes such refs; it is empty, and deleted again."""
        ref = self._ref(f"trial-{new_clone_id()}")
        with self._commit([]) as commit:
            self._push(*([] if really else ["--dry-run"]), refspec=f"{commit}:{ref}")
            if really:
                with suppress(GitError):
                    self._push(refspec=f":{ref}")

    def push_outbox(self) -> None:
        """Make this clone's ref hold what its outbox holds."""
        sharing = self._clone.sharing
        state = sharing.read()
        names = self._outbox.names()
        tip = self._remote_tip(state.clone_id)
        if tip and tip not in state.tips:  # A copy of this clone has written there, and keeps that ref.
            abandoned = (*state.abandoned, f"{self._terms.place}/{state.clone_id}")
            state, tip = sharing.set(clone_id=new_clone_id(), tips=(), sent=(), abandoned=abandoned), ""
        if (state.tips == (tip,) and list(state.sent) == names) or not (tip or names):
            return
        ref = self._ref(state.clone_id)
        with self._commit(names) as commit:
            # Noted first: the push may arrive though its answer does not, even after the next has begun.
            sharing.set(tips=(tip, *(sha for sha in state.tips[-_LATE_PUSHES:] if sha != tip), commit))
            self._push(f"--force-with-lease={ref}:{tip}", refspec=f"{commit}:{ref}")
        sharing.set(tips=(commit,), sent=tuple(names), sent_at=datetime.now(UTC))

    def delete_ref(self) -> None:
        """Delete this clone's ref, unless a copy of the clone has written to it."""
        state = self._clone.sharing.read()
        if (tip := self._remote_tip(state.clone_id)) and tip in state.tips:
            with self._commit([]):
                self._push(refspec=f":{self._ref(state.clone_id)}")

    def _remote_tip(self, name: str) -> str:
        """Return where a ref is, by a dry run: `ls-remote` may be sent to a mirror that has no such refs."""
        with self._commit([]) as commit:
            report = self._push("--dry-run", refspec=f"+{commit}:{self._ref(name)}")
        match = re.search(r"\t([0-9a-f]{40,64})\.\.", report)
        return match[1] if match else commit if "[up to date]" in report else ""

    def _push(self, *options: str, refspec: str) -> str:
        return self._repository.run_unattended(
            *PUSH, *options, _OUTGOING_REMOTE, refspec, env=self._env, config=self._config
        )

    @contextmanager
    def _commit(self, names: Sequence[str]) -> Iterator[str]:
        """Commit the outbox's files outside the repository's own objects, which `forget` could not clean."""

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


def new_clone_id() -> str:
    return secrets.token_hex(8)


def push_addresses(repository: Repository, remote: str) -> tuple[str, ...]:
    """Return where a remote pushes to, without credentials, and alike for SSH and HTTPS URLs."""
    return tuple(map(_address, repository.push_urls(remote)))


def _address(url: str) -> str:
    bare = without_credentials(url.partition("?")[0] if "://" in url else url)
    has_own_port = re.search(r"://[^/]+:(?!(?:22|80|443)/)\d+/", bare)
    return bare if has_own_port else remote_address(bare) or bare


def _quoted(path: str) -> str:
    """Quote a path for one of git's lists, where a colon or a newline would end it."""
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
