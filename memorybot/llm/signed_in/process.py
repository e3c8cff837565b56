"""Starts a CLI where it can learn nothing of the repository, and ends all that it started."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memorybot.llm.failure import FailureKind, ModelError, filtered, repeatable, too_long
from memorybot.text import one_line

# In place of the CLI's own system prompt, which is thousands of tokens about coding.
INSTRUCTIONS = "Answer the request from its own text alone, in the required JSON format."
# The most that a paid call may write, where the CLI takes a limit. Otherwise it is an allowance.
REPLY_TOKENS = 8192

_TOO_OLD = re.compile(r"unknown (option|command)|unexpected argument|unrecognized subcommand", re.I)
_LIMIT = re.compile(r"(hit|reached) your [\w -]{0,30}limit|limit reached|out of (credits|usage)", re.I)
_NO_CREDIT = re.compile(r"credit balance is too low|quota exceeded\. check your plan", re.I)
_TOO_LONG = re.compile(r"output token maximum|max_output_tokens", re.I)
_TOO_LARGE = re.compile(r"(prompt|input) is too long|ran out of room|exceeds the context window", re.I)
_SIGNED_OUT = re.compile(r"not logged in|/login|(log|sign) ?in again|authenticate|\b401\b", re.I)
_FILTERED = re.compile(r"flagged|usage polic|safety system|content.filter", re.I)
_UNREACHABLE = re.compile(r"connection|unable to connect|disconnected|error sending request", re.I)
_BUSY = re.compile(r"\b(429|5\d\d)\b|overloaded|high demand|at capacity|limiting requests", re.I)


@dataclass(frozen=True)
class Program:
    """`agent` is its name in sessions, and `maker` the company that it sends requests to."""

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
    """It `is_billed` unless a subscription is known to pay. `withheld` are variables that hold keys."""

    is_billed: bool
    withheld: tuple[str, ...]


@dataclass(frozen=True)
class CliQuestion:
    """An empty `model` leaves the choice to the CLI."""

    model: str
    prompt: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class CliAnswer:
    """`estimate` is the CLI's own, in US dollars."""

    text: str
    input_tokens: int
    output_tokens: int
    estimate: float = 0


class CliError(Exception):
    """Holds the CLI's own words, which have not been redacted, and the kind and use if it told them."""

    def __init__(self, words: str, kind: FailureKind | None = None, used: CliAnswer | None = None) -> None:
        super().__init__(words)
        self.kind = kind
        self.used = used


def explain(
    error: CliError, model: str, prompt: str, program: Program, scrub: Callable[[str], str]
) -> ModelError:
    whole = one_line(scrub(str(error)))
    said = repeatable(whole, prompt)
    if error.kind == "filtered":
        return filtered(model)
    if error.kind == "too_long" or _TOO_LONG.search(whole):
        return too_long(model)
    if _TOO_LARGE.search(whole):
        return ModelError(
            "too_large", f"The request does not fit {model}: {said}", "Set MEMORYBOT_CONTEXT to fewer tokens."
        )
    return _from_words(whole, said, model, program)


def _from_words(whole: str, said: str, model: str, program: Program) -> ModelError:
    """Return the failure that the CLI's `whole` message tells of. `said` is the part that may be shown."""
    if _NO_CREDIT.search(whole):
        return ModelError(
            "refused", f"The account for {model} has no credit left: {said}", "Add credit with the provider."
        )
    if _TOO_OLD.search(whole):
        return ModelError(
            "refused",
            f"{program.title} is too old to run with its tools and hooks off: {said}",
            f"Update it, with `{program.command} update` or your package manager.",
        )
    if _LIMIT.search(whole):
        return ModelError(
            "refused",
            f"{program.title} has reached your plan's usage limit: {said}",
            "Replies so far are cached: run again once the limit resets.",
        )
    if _SIGNED_OUT.search(whole):  # Its own words may repeat a key.
        return ModelError(
            "refused",
            f"{program.title} is not signed in, or its login was refused.",
            f"Run `{program.sign_in}`. To pay with an API key instead, within max_cost,"
            f" set MEMORYBOT_MODEL to {program.api_provider}/NAME.",
        )
    if _FILTERED.search(whole):
        return filtered(model)
    if _BUSY.search(whole):
        return ModelError("busy", f"{model} failed: {said}", "Try again later.")
    if _UNREACHABLE.search(whole):
        return ModelError("unreachable", f"{model} could not be reached: {said}", "Check the network.")
    return ModelError(
        "refused",
        f"{model} failed: {said}",
        f"Check the model's name, and that `{program.command}` works by itself.",
    )


# memorybot's secrets, what leads back to the repository, and the session of an agent that runs memorybot.
_WITHHELD = re.compile(r"MEMORYBOT|GITHUB_|GH_|ACTIONS_|SLACK_|GIT_|OLDPWD$|CLAUDE|CODEX|COPILOT_|PI_SESSION")
# Of the CLIs' own variables, those that say how to sign in and connect, or that turn something off.
_NEEDED = re.compile(
    r"CLAUDE_(CONFIG_DIR|SECURESTORAGE_\w+)"
    r"|CLAUDE_CODE_((OAUTH|USE|CLIENT|CERT|PROXY|DISABLE)_\w+|SKIP_\w+_AUTH|GIT_BASH_PATH)"
    r"|CODEX_(HOME|\w*KEY|ACCESS_TOKEN|CA_CERTIFICATE|REFRESH_TOKEN_URL_OVERRIDE)"
)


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
    """In no repository, even if TMPDIR is in one: a session that ran there would be that repository's."""
    for candidate in (tempfile.gettempdir(), "/tmp", "/var/tmp"):
        parent = Path(candidate).resolve()
        if os.access(parent, os.W_OK) and not any(
            (each / ".git").exists() for each in (parent, *parent.parents)
        ):
            with tempfile.TemporaryDirectory(
                prefix="memorybot-", dir=parent, ignore_cleanup_errors=True
            ) as name:
                yield Path(name)
            return
    raise ModelError(
        "refused", "Every temporary folder is inside a git repository.", "Set TMPDIR to one that is not."
    )


class Launcher:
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
        return Finished(child.returncode, *(each.decode(errors="replace") for each in streams))

    def interrupt(self) -> None:
        """Each child has a process group of its own, which the terminal's Ctrl-C does not reach."""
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
    found = shutil.which(program.command, path=_search_path())
    return found if found and Path(found).is_absolute() else None  # Windows looks in the current folder too.


def _find(program: Program) -> str:
    if found := locate(program):
        return found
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
