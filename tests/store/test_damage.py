"""A damaged file is set aside, and what can still be read goes on."""

import os
import random
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from memorybot.errors import MemorybotError
from memorybot.store import open_store
from memorybot.store.clone import Clone
from tests.support.hooks import end_session, hold_events, try_git
from tests.support.project import texts
from tests.support.team import openings

PAGE = 4096
TABS, QUINCE = "never use tabs in YAML", "never graft quince in May"
# Each fills a page, and the last needs several.
LONG = [
    f"tell me of tree {number}: " + "bark and leaf " * size for number, size in enumerate([200] * 5 + [900])
]
SEEDS = range(8)


@pytest.fixture
def used(project):
    """A rejection whose transcript is gone, a forgotten session with a fork, and a long session."""
    gone, secret = project.say(TABS), project.say(QUINCE)
    project.say(*LONG)
    project.cli("collect")
    secret.fork().save()
    project.cli("forget", secret.id)
    project.cli("review", "--reject", project.run()["proposals"][0]["id"])
    gone.path.unlink()
    return project


def database(project):
    return project.state / "store.db"


def set_aside(project):
    return sorted(project.state.glob("damaged-*"))


def overwrite(project, at, data):
    with database(project).open("r+b") as file:
        file.seek(at)
        file.write(data)


def wipe_root(project, *tables):
    roots = dict(project.sql("SELECT name, rootpage FROM sqlite_master"))
    for table in tables:
        overwrite(project, (roots[table] - 1) * PAGE, bytes(PAGE))


def wipe_text(project, text):
    """The page of `events` that holds it."""
    data = database(project).read_bytes()
    pages = (at for at in range(0, len(data), PAGE) if text in data[at : at + PAGE])
    overwrite(
        project, next(at for at in pages if data[at] == 13 and b"human" in data[at : at + PAGE]), b"\xff" * 99
    )


def conversations(project):
    """In order, both as events and in the digests."""
    events = project.sql("SELECT session, key, text FROM events ORDER BY session, rowid")
    return events, project.sql("SELECT id, json_extract(digest, '$.turns') FROM sessions ORDER BY id")


def long_session(project):
    """Only its transcript remains."""
    ((session,),) = project.sql("SELECT id FROM sessions WHERE turns > 1")
    return [[row for row in rows if row[0] == session] for rows in conversations(project)]


def assert_rejected_and_forgotten_stay_so(project):
    project.say(TABS, days_ago=9)
    assert texts(project.run()) == []
    assert project.json("stats")["rejected"] == 1
    assert QUINCE not in project.turns()


@pytest.mark.parametrize(
    ("command", "damage"),
    [
        (("stats",), lambda project: overwrite(project, 0, bytes(PAGE))),
        (("search", "bark"), lambda project: wipe_root(project, "events")),
        (("run",), lambda project: wipe_root(project, "batches", "erased", "lessons")),
        (("sql", "SELECT * FROM v_sessions"), lambda project: wipe_root(project, "sessions")),
        (("doctor",), lambda project: wipe_text(project, b"tell me of tree 2")),
        (("sessions",), lambda project: project.sql("UPDATE sessions SET digest = substr(digest, 9)")),
        (("sql", "SELECT * FROM v_decisions"), lambda project: project.sql("UPDATE batches SET batch = '{'")),
    ],
)
def test_it_is_set_aside_and_decisions_and_what_has_a_transcript_come_back(used, command, damage):
    before = long_session(used)
    damage(used)
    damaged = database(used).read_bytes()
    said = used.cli(*command, code=1).output
    (folder,) = set_aside(used)
    assert f"set aside in {folder}" in said and "Run this again" in said and ".recover" in said
    assert (folder / "store.db").read_bytes() == damaged or command == ("run",)  # That one writes first.
    assert not any(
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (folder, *folder.iterdir(), database(used))
    )
    used.cli("collect")
    assert long_session(used) == before
    assert used.sql("SELECT agent, imported FROM sessions WHERE turns > 1") == [("claude-code", 0)]
    assert_rejected_and_forgotten_stay_so(used)


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_what_sqlite_can_read_is_kept_without_its_transcript(used, is_cut_short):
    shutil.rmtree(used.home / ".claude")
    if is_cut_short:
        used.sql("INSERT INTO model_cache VALUES ('last', hex(zeroblob(50000)))")
        database(used).write_bytes(database(used).read_bytes()[:-PAGE])
    else:
        wipe_text(used, b"tell me of tree 2")
    used.cli("doctor", code=1)
    assert len(set_aside(used)) == 1 and len(used.json("sessions")) == 2
    assert {TABS, LONG[0].strip(), LONG[4].strip()} <= set(used.turns())


def test_a_session_stays_forgotten_if_the_store_is_older_than_the_spare(project):
    session = project.say(QUINCE)
    project.cli("collect")
    earlier = database(project).read_bytes()
    with pytest.raises(KeyboardInterrupt), open_store(project.root / ".git") as store:
        store.erasure.erase({session.id}, for_good=True)
        raise KeyboardInterrupt
    database(project).write_bytes(earlier)
    wipe_root(project, "lessons")
    project.cli("doctor", code=1)
    project.cli("collect")
    assert project.turns() == project.json("sessions") == []


def test_an_empty_file_keeps_its_log_and_no_copy_replaces_another(used):
    with closing(sqlite3.connect(database(used))) as db:
        with db:
            db.execute("INSERT INTO erased VALUES ('only in the log', 'tombstone')")
        log = (used.state / "store.db-wal").read_bytes()
    for _ in range(2):
        database(used).write_bytes(b"")
        (used.state / "store.db-wal").write_bytes(log)
        assert "may be missing" in used.cli("sessions", code=1).stderr
    assert [(folder / "store.db-wal").read_bytes() for folder in set_aside(used)] == [log, log]
    assert_rejected_and_forgotten_stay_so(used)


def test_a_file_that_is_cut_or_scribbled_on_anywhere(used):
    sound = database(used).read_bytes()
    for seed in SEEDS:
        chance, data = random.Random(seed), bytearray(sound)
        at = chance.randrange(len(data) // PAGE) * PAGE
        data[at : at + PAGE if seed % 2 else None] = chance.randbytes(PAGE if seed % 2 else 100)
        database(used).write_bytes(data)
        used.cli("doctor", code=1)
        used.cli("collect")
        assert used.sql("PRAGMA integrity_check") == [("ok",)]
        assert used.sql("SELECT outcome FROM v_decisions") == [("rejected",)], seed
        assert set(LONG[:-1]) <= {f"{turn} " for turn in used.turns()} and QUINCE not in used.turns(), seed
    assert len(set_aside(used)) > len(SEEDS) / 2


def test_a_kill_while_the_files_change_places(used):
    before = conversations(used)
    wipe_root(used, "lessons")
    used.cli("doctor", code=1)
    database(used).rename(set_aside(used)[0] / "salvaged.db")
    assert len(used.json("sessions")) == 2 and conversations(used) == before


def test_the_spare_has_what_a_command_did_before_it_failed(used):
    with pytest.raises(MemorybotError), open_store(used.root / ".git") as store:
        store.erasure.mark({"felled"}, "tombstone")
        raise MemorybotError("The model is down.", "Wait.")
    assert "felled" in (used.state / "spare.jsonl").read_text()


def test_a_sound_store_is_not_blamed_for_another_fault(used):
    assert "malformed JSON" in used.cli("sql", "SELECT json('{')", code=1).stderr
    with pytest.raises(KeyError), open_store(used.root / ".git"):
        raise KeyError
    assert set_aside(used) == []


def test_erasing_names_the_copy_and_leaves_it(project):
    first, _ = project.say(TABS), project.say(QUINCE)
    project.commit({".memorybot.toml": "archive_days = 5\n"})
    project.cli("collect")
    overwrite(project, 0, b"junk")
    project.cli("collect", code=1)
    project.cli("collect")
    (folder,) = set_aside(project)
    assert f"{folder} may still hold" in project.cli("forget", first.id).stderr
    assert str(folder) in project.cli("forget", "lost", code=1).stderr
    project.sql("UPDATE sessions SET collected_at = '2001-01-01T00:00:00+00:00'")
    assert f"{folder} may still hold" in project.cli("collect").stderr
    assert b"quince" in (folder / "store.db").read_bytes()
    shutil.rmtree(folder)
    assert b"quince" not in project.stored_bytes()


def test_what_was_shared_outlasts_the_store_until_it_is_forgotten_or_old(sharer):
    sessions = [sharer.say(text) for text in ("first", "second")]
    sharer.cli("share")
    for session in sessions:
        session.path.unlink()
    database(sharer).write_bytes(b"junk" * PAGE)
    sharer.cli("share", code=1)
    sharer.cli("share")
    sharer.cli("forget", sessions[0].id)
    assert openings(sharer) == ["second"]
    os.utime(next(sharer.state.glob("outbox/digests/*")), (0, 0))
    sharer.cli("share")
    assert openings(sharer) == []


def test_state_files_come_back_from_their_spares_and_a_withdrawn_consent_does_not(sharer):
    sharer.cli("install", "--no-share", "--weekly")
    clone = Clone(sharer.root / ".git")
    clone.health.set(warnings=("kept",))
    files = {"sharing": b"", "installation": b'{"root": 3}', "health": b"\xff{"}
    before = {name: getattr(clone, name).read() for name in files}
    for name, junk in files.items():
        (sharer.state / f"{name}.json").write_bytes(junk)
    assert "restored from its spare" in sharer.cli("share", code=1).stderr
    assert {name: getattr(clone, name).read() for name in files} == before and not before["sharing"].on
    assert {path.stem: path.read_bytes() for path in sharer.state.glob("damaged-*/*.json")} == files
    for path in sharer.state.glob("sharing.*"):
        path.write_bytes(b"junk")
    assert "Run `memorybot install` again" in sharer.cli("share", code=1).stderr


def test_what_the_worker_sets_aside_is_told_at_the_next_commit_and_by_doctor(project):
    project.cli("install")
    overwrite(project, 0, b"junk")
    (project.state / "health.json").write_text("junk")
    end_session(project)
    project.wait_for_worker()
    hold_events(project.state)
    done = try_git(project.root, "commit", "--allow-empty", "-m", "Go on")
    assert done.returncode == 0 and "a damaged file was set aside" in done.stderr
    assert "store.db was damaged" in project.cli("doctor", code=1).stdout


def test_every_mark_of_an_erased_session_outlives_a_recovery(used):
    old = used.say("always prune in winter")
    used.cli("collect")
    used.sql(f"UPDATE sessions SET collected_at = '2020-01-01' WHERE id = '{old.id}'")
    used.commit({".memorybot.toml": "archive_days = 30"})
    used.cli("collect")
    later = used.say("always water at dawn")
    used.cli("collect")
    used.cli("forget", later.id)
    marks = sorted(used.sql("SELECT name, reason FROM erased"))
    assert "expired" in {reason for _, reason in marks}
    used.sql("UPDATE lessons SET lesson = '{'")
    used.cli("run", code=1)
    used.cli("collect")
    assert set_aside(used) and sorted(used.sql("SELECT name, reason FROM erased")) == marks
    assert used.sql(f"SELECT id FROM sessions WHERE id = '{old.id}'") == []


def test_a_session_whose_digest_alone_is_damaged_is_kept(used):
    before = conversations(used)
    used.sql("UPDATE sessions SET digest = json_set(digest, '$.turns', 7)")
    used.cli("run", code=1)
    used.cli("collect")
    assert set_aside(used) and conversations(used) == before


def test_a_session_that_was_lost_can_still_be_forgotten(project):
    lost = project.say(TABS)
    project.run()
    lost.path.unlink()
    overwrite(project, 0, bytes(16))
    project.cli("collect", code=1)
    assert TABS in str(project.sql("SELECT batch FROM batches"))
    project.cli("forget", lost.id)
    assert TABS not in str(project.sql("SELECT batch FROM batches")) and project.branches() == []
