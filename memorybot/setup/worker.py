"""The one background process that hooks start. It works until the spool is empty, and exits."""

import os
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import filelock

from memorybot.collect.spool import Spool, read_events
from memorybot.disk import read_file, write_file
from memorybot.errors import MemorybotError
from memorybot.git import NO_PROMPTS, Repository, common_dir_at
from memorybot.setup import script
from memorybot.setup.install import refresh_git_hooks
from memorybot.setup.worker_tasks import attempt, run_tasks
from memorybot.store.clone import Clone

# An agent may write its last lines after its hook has run, and git fires hooks in bursts.
_QUIET_SECONDS = 1.0
_LONGEST_WAIT_ROUNDS = 30
_PROBES_KEPT = 30


def run_worker(state: Path, origin: Path) -> None:
    """Work until the spool in the `state` folder is empty, unless another worker does. The hook ran in `origin`."""
    clone = Clone(state.parent)
    _detach(clone)
    spool = Spool(state)
    pid_file = state / "worker.pid"
    pid = f"{os.getpid()}\n".encode()
    while spool.has_news():
        try:
            with filelock.FileLock(state / "worker.lock", timeout=0, mode=0o600):
                write_file(pid_file, pid)
                while spool.has_news():
                    attempt(clone, "worker", lambda: _handle_events(clone, spool, origin))
                    write_file(pid_file, pid)
                pid_file.unlink(missing_ok=True)
        except filelock.Timeout:
            return  # That worker looks at the spool again after it lets go.


def is_working(state: Path) -> bool:
    """Return whether a worker is running for the `state` folder."""
    try:
        pid = int(read_file(state / "worker.pid"))
        # As in hooks/spool. A process that has exited can keep its number.
        if Path("/proc/self/fd").is_dir():
            return Path(f"/proc/{pid}/fd/2").samefile(state / "worker.log")
        os.kill(pid, 0)
    except (ValueError, OSError):
        return False
    return True


def _detach(clone: Clone) -> None:
    """Leave the hook's session and settings behind, and take on the environment that `install` saw."""
    with suppress(OSError, AttributeError):
        os.nice(10)
        os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The hook's own umask would close git's new objects to other users of the repository.
    os.umask(~clone.folder.parent.stat().st_mode & 0o077)
    os.environ.update(NO_PROMPTS, MEMORYBOT="0")
    os.environ.pop("GIT_CONFIG_PARAMETERS", None)  # The `-c` options of the command that fired the hook.
    with suppress(MemorybotError):
        remembered = clone.installation.read().variables
        for name, value in remembered.items():
            if not os.environ.get(name):
                os.environ[name] = value
        paths = [*os.environ.get("PATH", "").split(os.pathsep), *remembered.get("PATH", "").split(os.pathsep)]
        # A relative entry, such as husky adds, would run a repository's own programs.
        os.environ["PATH"] = os.pathsep.join(path for path in paths if Path(path).is_absolute()) or os.defpath


def _handle_events(clone: Clone, spool: Spool, origin: Path) -> None:
    for _ in range(_LONGEST_WAIT_ROUNDS):
        spool.take()
        time.sleep(_QUIET_SECONDS)
        if not spool.has_news():
            break
    files = spool.taken()
    events = read_events(files)
    script.refresh(clone.folder)
    repository = _repository(clone, origin)
    attempt(clone, "update of git's hooks", lambda: refresh_git_hooks(repository))
    if run_tasks(repository, events):
        for file in files:
            file.unlink(missing_ok=True)
    fired = dict.fromkeys(events.fired, datetime.now(UTC))
    clone.health.change(
        lambda health: health.but(
            fired=health.fired | fired, probes=(*health.probes, *events.probes)[-_PROBES_KEPT:]
        )
    )


def _repository(clone: Clone, origin: Path) -> Repository:
    """Return any work tree of the clone, since the one that the hook ran in may be gone by now."""
    common = clone.folder.parent
    linked = (Path(os.fsdecode(read_file(file)).strip()).parent for file in common.glob("worktrees/*/gitdir"))
    for folder in (Path(clone.installation.read().root or common.parent), common.parent, origin, *linked):
        if folder.is_dir() and common_dir_at(folder) == common:
            return Repository(folder)
    raise MemorybotError("The worker found no work tree of this clone.", "Run `memorybot install` in one.")
