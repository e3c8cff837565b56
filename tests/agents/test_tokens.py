"""The agents' own token use counts once, and in the same terms."""

import json
import random

from memorybot.store import read_store
from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import mangle
from tests.support.writers import WRITERS

COUNTING = [agent for agent, writer in WRITERS.items() if hasattr(writer, "spend")]


def used(project, session):
    with read_store(project.root / ".git") as store:
        tokens = store.catalog.session(session).tokens
    return {use.model: (use.input, use.output, use.cache_read, use.cache_write) for use in tokens}


def started(project, agent, **options):
    return WRITERS[agent](project.home, project.root, **options).human("go")


def test_every_agent_as_its_transcript_grows_and_is_copied(project, tmp_path):
    sessions = {agent: started(project, agent) for agent in COUNTING}
    started(project, "cursor").agent("Done.").save()
    for session in sessions.values():
        session.spend("big").save()
    project.cli("collect")
    (copies := tmp_path / "copies").mkdir()
    for session in sessions.values():
        session.spend("big").spend("small").save().copy_into(copies)
    project.cli("collect")
    project.cli("collect", copies)
    listed = {session["agent"]: session["session_id"] for session in project.json("sessions")}
    assert used(project, listed.pop("cursor")) == {}
    for agent, session in listed.items():
        write = 0 if WRITERS[agent].RECORDS_CACHE_WRITES else None
        assert used(project, session) == {"big": (200, 40, 600, write), "small": (100, 20, 300, write)}, agent
    assert listed.keys() == sessions.keys()
    assert project.sql("SELECT id FROM sessions WHERE coalesce(transcript_bytes, 0) < 50") == []


def test_a_fork_adds_only_its_own_and_forgetting_leaves_none(project):
    parents = [started(project, agent).spend("big").save() for agent in ("claude-code", "codex")]
    project.cli("collect")
    forks = [parent.fork().human("again").spend("small").save() for parent in parents]
    project.cli("collect")
    assert [list(used(project, session.id)) for session in parents + forks] == [["big"]] * 2 + [["small"]] * 2
    assert [used(project, session.id)["small"][:3] for session in forks] == [(100, 20, 300)] * 2
    for parent in parents:
        project.cli("forget", parent.id)
        parent.spend("big").save()
    project.cli("collect")
    assert project.sql("SELECT * FROM agent_tokens") == []


def test_counts_that_arrive_late_change_nothing_else(project):
    claude = started(project, "claude-code").spend("big")
    copilot = started(project, "copilot-cli").spend("big")
    late = [(claude, claude.rows[-2:]), (copilot, copilot.rows[-1:])]
    for session, rows in late:
        del session.rows[-len(rows) :]
        session.save()
    project.cli("collect")
    assert used(project, claude.id) == {"big": (100, 1, 300, 0)}
    assert used(project, copilot.id) == {"big": (None, 20, None, None)}
    assert project.sql("SELECT partial FROM v_agent_tokens") == [(1,), (1,)]
    before = project.sql("SELECT digest, collected_at FROM sessions")
    claude.rows += [row | {"message": row["message"] | {"content": []}} for row in late[0][1]]
    claude.save()
    copilot.raw(*late[1][1]).save()
    project.cli("collect")
    assert [used(project, session.id)["big"][:3] for session in (claude, copilot)] == [(100, 20, 300)] * 2
    assert project.sql("SELECT digest, collected_at FROM sessions") == before
    assert project.sql("SELECT partial FROM v_agent_tokens") == [(0,), (0,)]
    assert "big" not in json.dumps(before)


def test_the_forms_of_other_versions(project):
    counts_on = started(project, "copilot-cli").spend("big").spend("big")
    counts_on.rows.pop()
    counts_on.shut_down("big", calls=2).event("session.resume").shut_down("big", calls=2)
    reasoning_is_output = started(project, "opencode").spend("big", output=20)
    restarts = started(project, "codex").spend("big").spend("big")
    restarts.calls = 0
    restarts.spend("big")
    named = started(project, "pi").spend(f"proxy {GITHUB_TOKEN}")
    sessions = [session.save() for session in (counts_on, reasoning_is_output, restarts, named)]
    project.cli("collect")
    assert [used(project, session.id) for session in sessions] == [
        {"big": (200, 40, 600, None)},
        {"big": (100, 20, 300, 0)},
        {"big": (300, 60, 900, None)},
        {"proxy [redacted]": (100, 20, 300, 0)},
    ]


def test_counts_of_the_wrong_type_or_size_are_unknown(project, tmp_path):
    chance = random.Random(1)
    (folder := tmp_path / "mangled").mkdir()
    agents = sorted(set(COUNTING) - {"aider"})  # Its transcript is not JSON.
    for agent in agents:
        session = started(project, agent)
        start = len(session.rows)
        for _ in range(60):
            session.spend("big")
        session.rows[start:] = [mangle(row, chance) for row in session.rows[start:]]
        (folder / f"{agent}.jsonl").write_bytes(session.data())
    usage = {"input": 2**63, "output": 7, "cacheRead": -1, "cacheWrite": True}
    odd = started(project, "pi", days_ago=9).message("assistant", model="odd", usage=usage)
    odd.save().copy_into(folder)
    assert project.json("collect", folder)["new_turns"] == len(agents) + 1
    assert used(project, odd.id) == {"odd": (None, 7, None, None)}
