"""Runs git in a repository, and explains its failures."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from memorybot.errors import DISK_REMEDIES, NOT_WRITABLE, MemorybotError

REMOTE = "origin"

# Git sets these for hooks, where they would point our commands at another repository or index.
_INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
)
# Flushing after each commit makes a long log thousands of tiny reads.
_PLAIN = {"LANGUAGE": "C", "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_FLUSH": "0"}
_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_ADVICE = re.compile(r"\n\nPlease make sure you have the correct access rights\sand the repository exists\.")
# Every way in which git, ssh or a credential manager would ask a person.
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GCM_GUI_PROMPT": "false",
}
# A partial clone must not fetch. Git before 2.45 may not know the first, and the second allows no protocol.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# A path is no pattern.
LITERAL = {"GIT_LITERAL_PATHSPECS": "1"}
# It changes no ref but those in its refspec, and starts no cleanup, whose locks a kill would leave behind.
FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--refmap=",
    "--no-auto-gc",
)
# --no-verify: the person's pre-push checks are about code, and may take minutes.
PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
# A person's own would mislabel the commits that we write, and change what `git log` answers.
_OWN_SETTINGS = (
    *("-c", "i18n.commitEncoding=UTF-8", "-c", "i18n.logOutputEncoding=UTF-8"),
    *("-c", "log.showRoot=true", "-c", "log.follow=false"),
)
# A lock file does not say whose it is, so none is ever removed. Git waits for one that is alive.
_WAIT_FOR_LOCKS = ("-c", "core.filesRefLockTimeout=2000", "-c", "core.packedRefsTimeout=2000")
_LOCK = re.compile(
    r"[Uu]nable to create (?:'(.{1,4096}\.lock)'|file (.{1,4096}packed-refs\.new)): File exists"
)
_NETWORK_SECONDS = 120
_STOP_SECONDS = 5
_FETCH_ATTEMPTS = 4
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Git may say this, and still end as if it had an answer. Older ones say the second of a stale origin/HEAD.
_TROUBLE = re.compile(rb"^(?:error: |fatal: |warning: ignoring broken ref (?!\S+/HEAD$))", re.MULTILINE)
_UNREADABLE = re.compile(
    r"promisor remote|corrupt|broken ref|(?:bad|missing|invalid|not a tree) object|bad file|not a valid object"
    r"|(?:could not|unable to) (?:read|unpack) (?:tree |root tree )?\(?[0-9a-f]{40}",
    re.IGNORECASE,
)
UNREADABLE_REMEDY = (
    f"A partial clone needs `git fetch {REMOTE}` to work; in any other, `git fsck` shows what is damaged."
    " Then run this again."
)
_RECALLED_BYTES = 32 * 2**20


class GitError(MemorybotError):
    pass


class CloneError(GitError):
    """This clone's own disk is full or read-only, or a lock is in the way, so the remote is not to blame."""


class Process:
    def __init__(self, folder: Path, *, offline: bool = False) -> None:
        if not shutil.which("git"):
            raise MemorybotError("git is not on PATH.", "Install git, and run this again.")
        for name in _INHERITED:
            os.environ.pop(name, None)
        if os.name == "nt":  # Or a git.exe in the work tree would be run.
            os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112
        self.root = folder
        self._variables = OFFLINE if offline else {}
        self._answers: dict[tuple[tuple[str, ...], bytes], bytes] = {}
        self._answers_size = 0
        try:
            places = self.run("rev-parse", "--show-toplevel", "--git-common-dir").split("\n")
        except GitError as error:
            if "dubious ownership" in error.cause:
                raise
            raise MemorybotError(
                f"{folder.resolve()} is not inside a git repository's work tree.",
                "Change to a work tree, or pass -C PATH. To see memorybot work, run `memorybot demo`.",
            ) from error
        if len(places) != 2:  # A folder's name has a line break.
            places = [self.run("rev-parse", each) for each in ("--show-toplevel", "--git-common-dir")]
        self.root, self.common_dir = ((folder / each).resolve() for each in places)

    @classmethod
    def create(cls, folder: Path) -> Self:
        if shutil.which("git"):
            _output(folder, ("init", "-q", "-b", "main"), b"", {"GIT_DIR": ".git", "GIT_WORK_TREE": "."})
        return cls(folder)

    def _execute(self, arguments: tuple[str, ...], stdin: bytes, env: dict[str, str]) -> bytes:
        return _output(self.root, arguments, stdin, self._variables | env)

    def run(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> str:
        return os.fsdecode(self._execute(arguments, stdin, env or {})).removesuffix("\n")

    def _recall(
        self, about: str | None, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None
    ) -> bytes:
        """For a command whose answer depends only on its input and on the object `about`, if any.

        A full id always names the same content, so git is asked once. A ref may move, and an object
        that is missing may be fetched, so those are asked about afresh.
        """
        if about is not None and not OBJECT_ID.fullmatch(about):
            return self._execute(arguments, stdin, env or {})
        question = ((*arguments, *map("=".join, (env or {}).items())), stdin)
        if (answer := self._answers.get(question)) is None:
            answer = self._answers[question] = self._execute(arguments, stdin, env or {})
            self._answers_size += len(stdin) + len(answer)
            if self._answers_size > _RECALLED_BYTES:
                self._answers, self._answers_size = {}, 0
        return answer

    def run_unattended(
        self, *arguments: str, env: dict[str, str] | None = None, config: Sequence[tuple[str, str]] = ()
    ) -> str:
        """For the network: with no terminal to prompt on, and a limit on time."""
        for _ in range(_FETCH_ATTEMPTS - 1 if arguments[0] == "fetch" else 0):
            try:
                return self._run_unattended(arguments, env, config)
            except GitError as error:  # Another command's fetch may have moved the same ref meanwhile.
                if isinstance(error, CloneError) or "cannot lock ref" not in error.cause:
                    raise
        return self._run_unattended(arguments, env, config)

    def _run_unattended(
        self, arguments: tuple[str, ...], env: dict[str, str] | None, config: Sequence[tuple[str, str]]
    ) -> str:
        settings = [("credential.interactive", "false"), *config]
        options = [part for name, value in settings for part in ("-c", f"{name}={value}")]
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as complaint:
            # Files, not pipes: an ssh master process or a credential cache would keep a pipe open.
            process = subprocess.Popen(
                ["git", *_WAIT_FOR_LOCKS, *options, *arguments],
                cwd=self.root,
                env=os.environ | NO_PROMPTS | {"LC_ALL": "C"} | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=complaint,
                start_new_session=True,
            )
            try:
                process.wait(_NETWORK_SECONDS)
            except subprocess.TimeoutExpired as error:
                raise _failure(arguments[0], f"no answer in {_NETWORK_SECONDS} seconds.") from error
            finally:
                _stop(process)
            output.seek(0)
            complaint.seek(0)
            if process.returncode:
                # `push --porcelain` gives its reason on a line of its output.
                refusals = [line.rpartition(b"\t")[2] for line in output if line.startswith(b"!")]
                raise _failure(arguments[0], b"".join([*refusals, complaint.read()]).decode(errors="replace"))
            return os.fsdecode(output.read())

    def ask(
        self,
        *arguments: str,
        no: Container[int] = (1,),
        stdin: bytes = b"",
        env: dict[str, str] | None = None,
    ) -> str | None:
        """None if git says no, with one of those exit statuses. Any complaint beside its answer is a failure."""
        done = _finished(self.root, arguments, stdin, self._variables | (env or {}))
        if (done.returncode and done.returncode not in no) or _TROUBLE.search(done.stderr):
            raise _failure(arguments[0], os.fsdecode(done.stderr))
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository") == "true"

    def partial_clone_filters(self) -> str:
        """Such as `blob:none`, one to a line. Empty for a whole clone."""
        listing = self.ask("config", "--get-regexp", r"^remote\..*\.partialclonefilter$") or ""
        return "\n".join(line.rpartition(" ")[2] for line in listing.splitlines())

    @cached_property
    def is_incomplete(self) -> bool:
        return bool(self.partial_clone_filters()) or self.is_shallow()

    @contextmanager
    def suppress_if_incomplete(self) -> Iterator[None]:
        """For old history, which a partial or shallow clone is known to lack. In a whole one, that is damage."""
        try:
            yield
        except GitError:
            if not self.is_incomplete:
                raise


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Gently at first, since git then removes its own locks."""
    for way in (signal.SIGTERM, signal.SIGKILL) if process.poll() is None else ():
        with suppress(ProcessLookupError, PermissionError):  # The group is empty, or holds only zombies.
            os.killpg(process.pid, way)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)


def _finished(
    folder: Path, arguments: tuple[str, ...], stdin: bytes, env: dict[str, str]
) -> subprocess.CompletedProcess[bytes]:
    if not os.access(folder, os.X_OK):
        raise _failure(arguments[0], f"cannot enter {folder}.")
    command, variables = ["git", *_OWN_SETTINGS, *_WAIT_FOR_LOCKS, *arguments], os.environ | _PLAIN | env
    return subprocess.run(command, cwd=folder, env=variables, input=stdin, capture_output=True, check=False)


def _output(folder: Path, arguments: tuple[str, ...], stdin: bytes, env: dict[str, str]) -> bytes:
    done = _finished(folder, arguments, stdin, env)
    if done.returncode:
        raise _failure(arguments[0], os.fsdecode(done.stderr))
    return done.stdout


def without_credentials(text: str) -> str:
    return _USERINFO.sub("", text)


def _failure(command: str, complaint: str) -> GitError:
    said = without_credentials(_ADVICE.sub("", complaint).strip())
    cause = f"`git {command}` failed: {said}"
    own = "\n".join(line for line in said.splitlines() if not line.startswith("remote:"))
    if lock := _LOCK.search(own):
        path = os.path.normpath(lock[1] or lock[2])
        # Warnings show only a cause, so it names the remedy too.
        return CloneError(
            f"`git {command}` found a lock. If no git command is at work in this clone, delete {path}.",
            "Then run this again. Nothing is lost.",
        )
    signs = {os.strerror(code): remedy for code, remedy in DISK_REMEDIES.items()}
    for sign, remedy in (signs | {"insufficient permission": NOT_WRITABLE}).items():
        if sign in own:
            return CloneError(cause, remedy)
    if _UNREADABLE.search(own):
        return GitError(cause, UNREADABLE_REMEDY)
    return GitError(cause, "Fix what git reports, and run this again.")
