"""A store of an earlier format opens whole."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

from memorybot.store import read_store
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
    assert [(linked["sha"], linked["message"]) for linked in shared["commits"]] == [(sha, "Prune the pears")]
    assert [turn["text"] for turn in shared["turns"]] == [RULE]


def test_format_4_shows_its_sessions_and_measures_those_whose_transcripts_remain(project):
    kept, gone = (
        project.claude(days_ago=days).human(RULE).spend("big").shell("make", "ok " * 500).save()
        for days in (1, 2)
    )
    project.cli("collect")

    def shown(session):
        with read_store(project.root / ".git") as store:
            return store.catalog.session(session.id), store.catalog.events(session.id)

    before = {session: shown(session) for session in (kept, gone)}
    collected = project.sql("SELECT collected_at FROM sessions")
    gone.path.unlink()
    _rewrite_in_format(4, project.state / "store.db")
    assert shown(kept)[0].transcript_bytes is None
    assert project.json("collect")["new"] == 0
    assert project.sql("SELECT collected_at FROM sessions") == collected
    assert shown(kept)[0] == before[kept][0]
    assert shown(gone)[0] == replace(before[gone][0], tokens=[], transcript_bytes=None)
    for session, (_, events) in before.items():
        assert shown(session)[1] == [event.but(text_cut=None, output_cut=None) for event in events]


def _rewrite_in_format(number, path):
    newer = path.rename(path.with_name("newer.db"))
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(";".join(MIGRATIONS[step] for step in range(1, number + 1)))
        db.execute(f"PRAGMA user_version = {number}")
        db.execute("ATTACH ? AS newer", (str(newer),))
        for (table,) in db.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall():
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM newer.{table}")
