"""Starts a CLI where it can learn nothing of the repository, and ends all that it started."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memorybot.llm.failure import FailureKind, ModelError

# In place of the CLI's own system prompt, which is thousands of tokens about coding.
INSTRUCTIONS = "Answer the request from its own text alone, in the required JSON format."
# The most that a paid call may write, where the CLI takes a limit. Otherwise it is an allowance.
REPLY_TOKENS = 8192

# memorybot's secrets, what leads back to the repository, and the session of an agent that runs memorybot.
_WITHHELD = re.compile(r"MEMORYBOT|GITHUB_|GH_|ACTIONS_|SLACK_|GIT_|OLDPWD$|CLAUDE|CODEX|COPILOT_|PI_SESSION")
# Of the CLIs' own variables, those that say how to sign in and connect, or that turn something off.
_NEEDED = re.compile(
    r"CLAUDE_(CONFIG_DIR|SECURESTORAGE_\w+)"
    r"|CLAUDE_CODE_((OAUTH|USE|CLIENT|CERT|PROXY|DISABLE)_\w+|SKIP_\w+_AUTH|GIT_BASH_PATH)"
    r"|CODEX_(HOME|\w*KEY|ACCESS_TOKEN|CA_CERTIFICATE|REFRESH_TOKEN_URL_OVERRIDE)"
)


@dataclass(frozen=True)
class Program:
    """A CLI. `agent` is its name in sessions, and `maker` the company that it sends requests to."""

    command: str
    title: str
    sign_in: str
    api_provider: str
    agent: str
    maker: str

    @property
    def model(self) -> str:
        return f"{self.command}-cli"


@dataclass(frozen=True)
class Login:
    """How a CLI pays. It `is_billed` unless a subscription is known to. `withheld` are variables with keys."""

    is_billed: bool
    withheld: tuple[str, ...]


@dataclass(frozen=True)
class CliQuestion:
    """A request to a CLI. An empty `model` leaves the choice to it."""

    model: str
    prompt: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class CliAnswer:
    """A CLI's reply. `estimate` is its own figure for the cost, in US dollars."""

    text: str
    input_tokens: int
    output_tokens: int
    estimate: float = 0


class CliError(Exception):
    """A failure in the CLI's own words, not yet redacted, with its kind and usage if the CLI told them."""

    def __init__(self, words: str, kind: FailureKind | None = None, used: CliAnswer | None = None) -> None:
        super().__init__(words)
        self.kind = kind
        self.used = used


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    errors: str

    def failure(self) -> CliError:
        said = self.errors.strip() or self.output.strip()
        return CliError(said or f"it exited with code {self.code}, and gave no answer.")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Make a folder outside any repository, even if TMPDIR is in one, whose session a call would become."""
    for candidate in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        parent = Path(candidate).resolve()
        repositories = (folder for folder in (parent, *parent.parents) if (folder / ".git").exists())
        if os.access(parent, os.W_OK) and not any(repositories):
            with tempfile.TemporaryDirectory(
                prefix="memorybot-", dir=parent, ignore_cleanup_errors=True
            ) as name:
                yield Path(name)
            return
    raise ModelError(
        "refused", "Every temporary folder is inside a git repository.", "Set TMPDIR to one that is not."
    )


class Launcher:
    """Runs CLIs in scratch folders, and keeps track of them so that they can be interrupted."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._interrupted = False
        self._lock = threading.Lock()

    def run(
        self,
        program: Program,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        withheld: Sequence[str],
        prompt: str = "",
    ) -> Finished:
        with scratch_folder() as folder:
            environment = _environment(folder, withheld) | dict(variables)
            with self._start([_find(program), *arguments], folder, environment) as child:
                try:
                    streams = child.communicate(prompt.encode(errors="replace"), self._timeout)
                except BaseException:
                    _kill(child)
                    raise
                finally:
                    with self._lock:
                        self._running.remove(child)
        return Finished(child.returncode, *(stream.decode(errors="replace") for stream in streams))

    def interrupt(self) -> None:
        """Kill every child. Each has a process group of its own, which the terminal's Ctrl-C does not reach."""
        with self._lock:
            self._interrupted = True
            for child in self._running:
                _kill(child)

    def _start(
        self, command: list[str], folder: Path, environment: dict[str, str]
    ) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        with self._lock:
            if self._interrupted:
                raise CliError("the run was interrupted.")
            try:
                child = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    start_new_session=True,
                )
            except OSError as error:
                raise CliError(f"it could not be started: {error}.") from error
            self._running.add(child)
        return child


def _environment(folder: Path, withheld: Sequence[str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in withheld and (_NEEDED.fullmatch(name) or not _WITHHELD.match(name))
    }
    places = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder.parent))
    return kept | places | {"PATH": _search_path(), "PWD": str(folder), "MEMORYBOT": "0"}


def _search_path() -> str:
    # A relative entry would run a repository's own program of that name.
    return os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())


def locate(program: Program) -> str | None:
    path = shutil.which(program.command, path=_search_path())
    return path if path and Path(path).is_absolute() else None  # Windows looks in the current folder too.


def _find(program: Program) -> str:
    if path := locate(program):
        return path
    raise ModelError(
        "refused",
        f"{program.title} is not installed: there is no `{program.command}` on PATH.",
        f"Install it, and run `{program.sign_in}`.",
    )


def _kill(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
