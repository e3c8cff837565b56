"""A team that upgrades from commit eaae935 carries on where it was.

formats/clone-eaae935 has all that this version left of an invented project: a developer's home folder, with
the transcripts, the key and the clone's hooks and state; the clone's and the remote's refs; and GitHub's pull
requests. In it, a name that starts with `dot-` starts with a dot, and `@HOME@` and the like stand for paths.

The developer forgot a session that had a fork, and the job then opened five pull requests:

| Pull request | Proposes | Ledger format | Was |
|---|---|---|---|
| 1 | `REJECTED_RULE` | 1 | closed |
| 2 | `MERGED_RULE`, and a move to make room | 2 | merged |
| 3 | a fix and a removal | 3 | closed |
| 4 | a decision record | 4 | closed |
| 5 | `OPEN_RULE` with a move, and `OPEN_FIX` | 3 | left open |
"""

import json
import os
import re
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from memorybot.store.ledger import FORMAT
from tests.support.hooks import end_session, hold_events, spooled, try_git
from tests.support.memory_pr import SEEDS, counts, ledger, recorded
from tests.support.project import Project, drops, git, texts
from tests.support.team import openings

SAVED = Path(__file__).parent / "formats/clone-eaae935"
REJECTED_RULE = "Never use tabs in YAML."
MERGED_RULE = "Never use floats in `cellar/`."
OPEN_RULE = "Never open draft PRs."
DECISION = (
    "keep the job queue in postgres rather than redis, our customers self-host and won't run a second server"
)
TURNS = sorted([REJECTED_RULE, MERGED_RULE, OPEN_RULE, DECISION])
OPEN_RULE_ID, OPEN_FIX_ID = "fbb73560", "d86f96b9"
OPEN_FIX = "Start the pump with `cellar/pump.py`."
OUTCOMES = {"accepted": 1, "rejected": 4, "pending": 2}


@pytest.fixture
def origin(tmp_path, home):
    bare = tmp_path / "origin.git"
    git(tmp_path, "clone", "-q", "--mirror", str(SAVED / "origin.bundle"), str(bare))
    git(bare, "symbolic-ref", "HEAD", "refs/heads/main")
    return bare


@pytest.fixture(autouse=True)
def clone(home, github, time_machine):
    """The developer's clone, a day after it was saved."""
    clone = Project(home / "orchard", home)
    clone.git("fetch", "-q", "--update-head-ok", str(SAVED / "clone.bundle"), "refs/*:refs/*")
    clone.git("reset", "-q", "--hard")
    clone.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    places = {
        "HOME": home,
        "ORIGIN": github.bare,
        "GITHUB": github.url,
        "PATH": os.environ["PATH"],
        "PYTHON": sys.executable,
        "SLUG": re.sub(r"[\W_]", "-", str(clone.root)),
    }

    def filled(content):
        for name, place in places.items():
            content = content.replace(f"@{name}@".encode(), os.fsencode(place))
        return content

    for source in filter(Path.is_file, (SAVED / "home").rglob("*")):
        name = source.relative_to(SAVED / "home").as_posix().replace("dot-", ".")
        target = home / os.fsdecode(filled(name.encode()))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(filled(source.read_bytes()))
        target.chmod(source.stat().st_mode)
    github.stored_pulls += json.loads(filled((SAVED / "pulls.json").read_bytes()))
    github._with_branch.add(5)
    time_machine.move_to(datetime.fromisoformat(github.pull()["created_at"]) + timedelta(days=1))
    return clone


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setenv("MEMORYBOT", "0")


def fresh_clone(github, tmp_path):
    return Project(tmp_path / "runner", Path.home(), clone_of=github.bare)


def test_every_format_of_the_ledger_is_read(clone, github):
    assert [event["format"] for event in ledger(github) if event["type"] == "proposed"] == [1, 2, 3, 4, 3]
    assert counts(clone) == recorded(github) == OUTCOMES


def test_only_the_newest_format_is_written(clone, github):
    known = len(ledger(github))
    github.close()
    clone.cli("sync")
    assert {event["format"] for event in ledger(github)[known:]} == {FORMAT}


def test_a_lost_ledger_is_rebuilt_from_the_pull_requests(github, tmp_path):
    github.git("update-ref", "-d", "refs/memorybot/ledger")
    fresh_clone(github, tmp_path).cli("sync")
    assert recorded(github) == OUTCOMES


def test_nothing_is_stored_or_recorded_twice(clone, github, no_worker):
    events, body = ledger(github), github.pull()["body"]
    assert clone.json("collect")["new"] == 0
    clone.cli("sync")
    assert clone.turns() == TURNS
    assert github.pull()["body"] == body
    # Only the pull requests' addresses are new, since the fake GitHub has another port.
    assert {event["type"] for event in ledger(github)[len(events) :]} <= {"opened"}


def test_the_open_pull_request_follows_a_tick_and_its_merge_is_recorded(github, tmp_path):
    runner = fresh_clone(github, tmp_path)
    github.tick(OPEN_RULE_ID)
    runner.cli("sync")
    github.merge()
    runner.cli("sync")
    instructions = github.git("show", "main:AGENTS.md")
    assert OPEN_RULE in instructions and OPEN_FIX not in instructions
    assert len(github.git("diff", "--name-only", "main^", "main", "--", "docs/agents").split()) == 1
    assert recorded(github) == {"accepted": 2, "rejected": 5}


def test_the_open_pull_request_can_be_merged_as_it_is(clone, github, no_worker):
    github.tick(OPEN_RULE_ID)
    github.tick(OPEN_FIX_ID)
    github.squash()
    clone.cli("sync")
    assert OPEN_FIX in github.git("show", "main:AGENTS.md")
    assert counts(clone) == recorded(github) == {"accepted": 3, "rejected": 4}


@pytest.mark.parametrize("is_job", [False, True])
def test_a_rejected_rule_and_rejected_cleanups_stay_rejected(clone, github, tmp_path, no_worker, is_job):
    github.tick(OPEN_FIX_ID)
    clone.cli("sync")
    github.merge()
    clone.git("pull", "-q")
    clone.say(SEEDS)
    clone.cli("share")
    result = fresh_clone(github, tmp_path).run("--publish", "--job") if is_job else clone.run()
    assert (texts(result), result["warnings"]) == ([SEEDS], [])
    rejected = " ".join(text for why, text in drops(result) if why == "rejected")
    assert all(words in rejected for words in (REJECTED_RULE, "old/press.py", "tools/tap.py"))


def test_the_job_opens_its_state_and_the_digests_and_reads_nothing_again(github, tmp_path):
    runner = fresh_clone(github, tmp_path)
    assert openings(runner) == TURNS
    done = runner.cli("run", "--job", "--dry-run")
    assert "New messages: 0" in done.stdout and "Warning" not in done.stderr


@pytest.mark.parametrize("is_store_lost", [False, True])
def test_a_forgotten_session_stays_forgotten(clone, no_worker, is_store_lost):
    transcripts = list(clone.home.glob(".claude/projects/*/*.jsonl"))
    assert sum("quince" in path.read_text() for path in transcripts) == 2
    if is_store_lost:
        (clone.state / "store.db").write_bytes(b"junk" * 1024)
        clone.cli("collect", code=1)
    clone.cli("collect")
    clone.cli("share")
    assert clone.turns() == openings(clone) == TURNS
    assert b"quince" not in clone.stored_bytes()


def test_the_hooks_still_spool_and_collect(clone):
    clone.say(SEEDS)
    end_session(clone)
    clone.wait_for_worker()
    assert SEEDS in clone.turns()
    hold_events(clone.state)
    assert try_git(clone.root, "commit", "--allow-empty", "-m", "Go on").returncode == 0
    assert try_git(clone.root, "commit", "--allow-empty", "--amend", "-m", "Go further").returncode == 0
    assert try_git(clone.root, "push").returncode == 0
    assert spooled(clone.state) == ["post-commit", "post-commit", "post-rewrite", "pre-push"]


def test_the_hooks_are_removed_and_the_developers_own_is_kept(clone):
    clone.cli("uninstall")
    hooks = {path.name: path.read_text() for path in clone.root.glob(".git/hooks/*") if not path.suffix}
    assert hooks == {"post-commit": "#!/bin/sh\n: the developer's own hook\n"}
    assert not (clone.root / ".claude").exists()
    assert "memorybot" not in (clone.root / ".git/info/exclude").read_text()
    assert clone.turns() == TURNS
