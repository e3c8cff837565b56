"""A few of benchmarks/faults.py's kills, and the locks that they leave."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.support.hooks import executable
from tests.support.kills import Victim, run_again, start
from tests.support.memory_pr import RULES, TABS, ids_in
from tests.support.story import Story, differences


@pytest.mark.skipif(sys.platform != "linux", reason="it finds a command's children through /proc")
def test_the_next_run_ends_as_an_undisturbed_one(project, github):
    story, chance, left = Story(project, github, sessions=2), random.Random(1), set()
    # Which lock git holds when it is killed, counted from the start; with none, the time is drawn.
    kills = {"collect": 0, "run": 1, "run --publish": 1}
    for name, command in story.scenes():
        if name not in kills:
            project.cli(*command)
            continue
        go_back = story.mark()
        project.cli(*command)
        expected = story.state()
        go_back()
        victim = Victim(project, command, kills[name])
        victim.wait_until("held" if kills[name] else "started")
        time.sleep(chance.random() / 10)
        has_landed = victim.kill(children_too=True)
        assert not kills[name] or (has_landed and "git's locks" in differences(story.state(), expected))
        left |= {lock.name for lock in story.git_locks()}
        again = run_again(project, command)
        assert again.exit_code == 0, again.output
        victim.outlive()
        assert differences(story.state(), expected) == [], name
        if name == "run --publish":
            break
    assert "packed-refs.lock" in left and len(left) > 1


def test_a_kill_just_after_an_ended_branch_is_deleted(project, github):
    story = Story(project, github, sessions=1)
    project.say("never use tabs in YAML")
    project.run("--publish")
    github.close()
    go_back = story.mark()
    project.cli("sync")
    expected = story.state()["decisions"]
    go_back()
    pid = project.root / ".git/victim"
    kill = f'[ "$1" = committed ] && grep -q refs/heads/memorybot && kill -9 "$(cat {pid})" && rm {pid}'
    executable(project.root / ".git/hooks/reference-transaction", f"#!/bin/sh\n{kill}\nexit 0\n")
    with start(project.root, ("sync",)) as victim:
        pid.write_text(str(victim.pid))
    assert victim.returncode == -signal.SIGKILL
    project.cli("sync")
    assert story.state()["decisions"] == expected


def test_a_live_lock_of_the_users_survives_the_run_after_a_kill(project, origin):
    project.say("never use tabs in YAML")
    victim = Victim(project, ("run",), hold_at=1)
    victim.wait_until("held")
    victim.kill(children_too=True)
    project.git("branch", "old-work")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(["git", "update-ref", "--stdin"], cwd=project.root, **pipes) as theirs:
        theirs.stdin.write("start\ndelete refs/heads/old-work\nprepare\n")
        assert [theirs.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        assert run_again(project, ("run",)).exit_code == 0
        project.cli("stats")
        assert (project.root / ".git/packed-refs.lock").exists()
        theirs.stdin.write("commit\n")
        assert theirs.stdout.readline() == "commit: ok\n"
    assert len(project.branches()) == 1


@pytest.mark.parametrize("name", ["refs/heads/{branch}.lock", "packed-refs.lock", "packed-refs.new"])
def test_a_lock_in_the_way_is_named_and_left_however_old(project, name):
    project.say("never use tabs in YAML")
    result = project.run()
    project.git("pack-refs", "--all")
    lock = project.root / ".git" / name.format(branch=result["branch"])
    project.write({lock: ""})
    os.utime(lock, (0, 0))
    reject = ("review", "--reject", result["proposals"][0]["id"])
    assert f"delete {lock}." in project.cli(*reject, code=1).stderr
    lock.unlink()
    assert project.run()["proposals"] == [] and project.branches() == []


def test_a_lock_on_a_fetched_ref_is_named_in_the_warning(project, github):
    project.cli("sync")
    project.git("update-ref", "-d", "refs/memorybot-remote/ledger")
    lock = project.root / ".git/refs/memorybot-remote/ledger.lock"
    project.write({lock: ""})
    assert f"delete {lock}." in project.run()["warnings"][0] and lock.exists()


def test_a_lock_on_the_tracking_ref_stops_no_run_and_git_names_it(project, github):
    project.say(TABS)
    lock = project.root / f".git/refs/remotes/origin/{project.run()['branch']}.lock"
    project.write({lock: ""})
    project.run("--publish")
    fetch = subprocess.run(["git", "fetch"], cwd=project.root, capture_output=True, text=True, check=False)
    assert len(github.pulls) == 1 and lock.name in fetch.stderr


def test_an_interrupted_fetch_leaves_no_lock(project, github):
    project.cli("sync")
    project.git("update-ref", "-d", "refs/memorybot-remote/ledger")
    victim = Victim(project, ("stats",), hold_at=1)
    victim.wait_until("held")
    victim.process.send_signal(signal.SIGINT)
    victim.process.communicate()
    assert not list((project.root / ".git/refs").rglob("*.lock"))


@pytest.mark.parametrize(
    "begin", [("rebase", "--exec", "false", "main"), ("bisect", "start", "HEAD", "main")]
)
def test_a_branch_under_a_rebase_or_a_bisection_is_not_moved(project, begin):
    project.say(*RULES)
    result = project.run()
    project.git("switch", "-q", result["branch"])
    tip = project.git("rev-parse", "HEAD")
    subprocess.run(["git", *begin], cwd=project.root, capture_output=True, check=False)
    assert "is checked out" in project.cli("review", "--reject", ids_in(result)[TABS], code=1).stderr
    assert project.git("rev-parse", result["branch"]) == tip


@pytest.mark.parametrize("command", [("collect",), ("sql", "SELECT 1")])
def test_a_journal_that_a_kill_left_is_rolled_back(project, command):
    project.say("fix the parser")
    project.cli("collect")
    script = (
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "db.executescript('PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN; DELETE FROM events;"
        " CREATE TABLE filler AS SELECT zeroblob(999999);'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, project.state / "store.db"], check=True)
    assert (project.state / "store.db-journal").stat().st_size
    project.cli(*command)
    assert project.turns() == ["fix the parser"]
