"""A full disk, a read-only `.git`, a newer store and a busy one: a message with its remedy, and nothing lost."""

import resource
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import filelock
import pytest

from memorybot.store.migrations import migrate
from tests.support.kills import start

WRITERS = [("collect",), ("run",), ("share",), ("review",), ("stats",), ("forget", "abcd"), ("doctor",)]
READERS = [("sessions",), ("search", "tabs"), ("why", "AGENTS.md:1"), ("sql", "SELECT 1")]
TABS, DRAFTS = "never use tabs in YAML", "never open draft prs"


@pytest.fixture
def used(project):
    """One session is stored, and another waits."""
    project.say(TABS)
    project.cli("collect")
    project.say(DRAFTS)
    return project


def test_a_newer_store_and_its_log_are_left_as_they_are(used):
    files = [used.state / name for name in ("store.db", "store.db-wal", "spare.jsonl")]
    with closing(sqlite3.connect(files[0])) as db:
        db.execute("PRAGMA user_version = 999")
        before = [path.read_bytes() for path in files]
    used.write(dict(zip(files, before, strict=True)))  # As if the newer one had been killed.
    for command in (*WRITERS, *READERS, ("install",)):
        assert "Upgrade memorybot" in used.cli(*command, code=1).output
    assert [path.read_bytes() for path in files] == before


def test_files_that_cannot_grow(used):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        said = [used.cli(*command, code=1).output for command in WRITERS]
        sound = used.state.joinpath("store.db").read_bytes()
        with used.state.joinpath("store.db").open("r+b") as file:
            file.write(b"junk")
        said.append(used.cli("collect", code=1).output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("disk space" in output for output in said) and "cannot be made beside it" in said[-1]
    assert used.state.joinpath("store.db").read_bytes() == b"junk" + sound[4:]
    assert "set aside" in used.cli("collect", code=1).stderr
    used.cli("collect")
    assert used.turns() == [DRAFTS, TABS]


def test_a_read_only_git_folder_can_be_read_and_fails_no_hook(used):
    used.cli("install")
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    lock = "mount --bind .git .git && mount -o remount,bind,ro .git"
    if not shutil.which("unshare") or subprocess.run([*alone, lock], cwd=used.root, check=False).returncode:
        pytest.skip("this user cannot mount a folder in a namespace of their own")
    memorybot = f"{shlex.quote(sys.executable)} -m memorybot"
    script = f"{lock} && .git/hooks/post-commit && {memorybot} sessions && ! {memorybot} collect"
    done = subprocess.run([*alone, script], cwd=used.root, capture_output=True, text=True, check=True)
    assert TABS in done.stdout and "Read-only file system" in done.stderr and "writable" in done.stderr


def test_a_reader_that_must_migrate_says_that_it_waits(project):
    project.write({".git/memorybot/store.db": b""})
    with closing(sqlite3.connect(project.state / "store.db")) as db:
        migrate(db, up_to=4)
    lock = filelock.FileLock(project.state / "lock")
    lock.acquire()
    with start(project.root, ("sql", "SELECT * FROM v_runs")) as reader:
        assert "Waiting for another memorybot command" in reader.stderr.readline()
        lock.release()
        assert reader.wait() == 0
