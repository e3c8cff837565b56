"""Starts the real command, and kills it: at a time, or while its git holds a ref's lock. Linux only."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from click.testing import CliRunner

from memorybot.cli.main import main
from memorybot.disk import read_file
from tests.support.hooks import executable

# Git runs this hook with its locks taken. It counts, and stands still at the number in $HOLD_AT.
_HOLD = """#!/bin/sh
[ "$1" = prepared ] && [ -n "$SIGNS" ] || exit 0
echo >>"$SIGNS/locks"
[ "$(wc -l <"$SIGNS/locks")" = "$HOLD_AT" ] && : >"$SIGNS/held" && exec sleep 60
exit 0
"""


def start(folder, command, **variables):
    arguments = [sys.executable, "-m", "memorybot", "-C", folder, *command]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(arguments, env=os.environ | variables, cwd=Path(__file__).parents[2], **quiet)


class Victim:
    def __init__(self, project, command, hold_at=0):
        self._signs = project.root / ".git/signs"
        shutil.rmtree(self._signs, ignore_errors=True)
        self._signs.mkdir()
        executable(project.root / ".git/hooks/reference-transaction", _HOLD)
        signs = {"SIGNS": self._signs, "HOLD_AT": hold_at, "GIT_TRACE": self._signs / "started"}
        self.process = start(project.root, command, **{name: str(value) for name, value in signs.items()})
        self._family = []

    def wait_until(self, sign):
        """`started` is its first call of git, after Python's start-up. `held` is the lock at `hold_at`."""
        while self.process.poll() is None and not (self._signs / sign).exists():
            time.sleep(0.001)

    def locks_taken(self):
        return len(read_file(self._signs / "locks"))

    def kill(self, children_too):
        """False if it had ended. The remote's side of git is spared, as a server would be."""
        if self.process.poll() is None:
            self._stop(self.process.pid, is_ours=True)
        for pid, is_ours in reversed(self._family):
            dies = pid == self.process.pid or (children_too and is_ours)
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL if dies else signal.SIGCONT)
        self.process.stderr.close()
        return self.process.wait() == -signal.SIGKILL

    def _stop(self, pid, is_ours):
        """From the top down, so that none can start another unseen, or be reaped and lose its number."""
        with suppress(ProcessLookupError, FileNotFoundError):
            os.kill(pid, signal.SIGSTOP)
            words = Path(f"/proc/{pid}/cmdline").read_bytes()
            is_ours = is_ours and not (b"receive-pack" in words or b"upload-pack" in words)
            self._family.append((pid, is_ours))
            for child in [other for other in _pids() if _status(other)[1] == str(pid)]:
                self._stop(child, is_ours)

    def outlive(self):
        """Waits for the processes that it left running."""
        while any(_status(pid)[0] not in "ZX" for pid, _ in self._family):
            time.sleep(0.01)


def _pids():
    return [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]


def _status(pid):
    """Its state and its parent."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "X", ""


def run_again(project, command):
    """As a person would after a kill: deletes each lock that the command names, and repeats it.

    That of a memory branch's tracking ref stops no run. It is the person's own `git fetch` that names it.
    """
    while True:
        result = CliRunner().invoke(main, ["-C", str(project.root), *command], catch_exceptions=False)
        if not (
            named := set(re.findall(r"at work in this clone, delete (.+?\.(?:lock|new))\.", result.output))
        ):
            for lock in project.root.glob(".git/refs/remotes/origin/memorybot/*.lock"):
                lock.unlink()
            return result
        for lock in named:
            (project.root / lock).unlink()
