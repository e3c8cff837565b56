"""A store of an earlier format opens whole."""

import json
import sqlite3
from contextlib import closing

from memorybot.store.migrations import MIGRATIONS
from tests.support.project import texts

RULE = "never use tabs in YAML files"


def test_format_1_keeps_its_sessions_and_commits_and_can_be_shared(project, origin):
    sha = project.commit({}, "Prune the pears")
    at = project.git("log", "-1", "--format=%cI")
    commit = {"sha": sha, "message": "Prune the pears"}
    digest = {"format": 1, "session": "old", "family": "old", "agent": "codex", "kind": "interactive"}
    digest["turns"] = [{"key": "a", "line": 1, "at": at, "text": RULE, "before": ""}]
    digest["commits"] = [commit | {"at": at}]
    project.state.mkdir()
    with closing(sqlite3.connect(project.state / "store.db")) as db, db:
        db.executescript(f"{MIGRATIONS[1]}; PRAGMA user_version = 1")
        db.execute(
            "INSERT INTO sessions VALUES ('old', 'old', 'codex', '', 'interactive', '', '', '', '[]', ?, ?)",
            (at, json.dumps(digest)),
        )
        db.executemany(
            "INSERT INTO events VALUES (?, 'old', ?, 1, ?, ?, '', 0, ?)",
            [("a", "human", at, RULE, "[]"), ("b", "command", at, "git commit", json.dumps([commit]))],
        )
    assert texts(project.run()) == ["Never use tabs in YAML files."]
    (shared,) = project.json("share", "--dry-run")["digests"]
    assert [(each["sha"], each["message"]) for each in shared["commits"]] == [(sha, "Prune the pears")]
    assert [turn["text"] for turn in shared["turns"]] == [RULE]
