"""Three developers at once, each with a home and a clone of their own, and a fresh clone for the job."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.hooks import end_session, try_git
from tests.support.project import Project, texts
from tests.support.secrets import AWS_KEY_ID, GITHUB_TOKEN, HEX_KEY, PASSWORD
from tests.support.team import all_objects, fresh_clone, key_files, openings, shared_files, shared_refs

ROUNDS = 3
SECRETS = (AWS_KEY_ID, GITHUB_TOKEN, HEX_KEY, PASSWORD)


def work(clone):
    """Returns each session's id with its commit."""
    env = os.environ | {"HOME": str(clone.home)}
    name = clone.root.name
    install = [sys.executable, "-m", "memorybot", "install", "--share"]
    subprocess.run(install, cwd=clone.root, env=env, check=True, capture_output=True)
    made = {}
    for number in range(ROUNDS):
        session = (clone.codex if number == 1 else clone.claude)(days_ago=0)
        session.human(f"{name} task {number}").human(f"use {GITHUB_TOKEN}, and the password is {PASSWORD}")
        session.shell(f"deploy --token {HEX_KEY}", f"Exit code: 1\nbad key {AWS_KEY_ID}")
        session.human("don't mock the database layer" if number == 0 else "thanks").save()
        clone.write({f"{name}-{number}.txt": "Work"})
        clone.git("add", "-A")
        command = f"git commit -m '{name} step {number}'"
        session.shell(
            command, try_git(clone.root, "commit", "-m", f"{name} step {number}", env=env).stdout
        ).save()
        made[session.id] = clone.git("rev-parse", "HEAD")
        payload = {"transcript_path": str(session.path), "last_assistant_message": GITHUB_TOKEN}
        end_session(clone, json.dumps(payload).encode(), env=env)
        assert try_git(clone.root, "push", "origin", f"HEAD:refs/heads/{name}", env=env).returncode == 0
    while list(clone.state.glob("events*")):
        clone.wait_for_worker()
    clone.wait_for_worker()
    return made


def test_a_fresh_clone_reads_every_digest_once_with_the_key_and_none_without(
    project, origin, home, tmp_path, model, monkeypatch
):
    project.cli("init")
    project.push({})
    key = key_files(home)[0].read_text()
    shutil.rmtree(home / ".config")
    clones = [Project(tmp_path / name, tmp_path / f"{name}-home", origin) for name in ("one", "two", "three")]
    with ThreadPoolExecutor(len(clones)) as pool:
        made = {session: sha for outcome in pool.map(work, clones) for session, sha in outcome.items()}
    assert (len(shared_refs(origin)), len(shared_files(origin))) == (3, 3 * ROUNDS)

    job = fresh_clone(project, origin)
    assert "MEMORYBOT_KEY" in job.cli("sessions", "--team", code=1).stderr
    keyless = job.run()
    assert keyless["proposals"] == model.requests == []
    assert "not on this machine" in keyless["warnings"][0]
    project.cli("init", "--rotate-key")
    monkeypatch.setenv("MEMORYBOT_KEY", key_files(home)[0].read_text())
    assert openings(job) == []
    assert b"database layer" not in all_objects(origin)

    monkeypatch.setenv("MEMORYBOT_KEY", key)
    seen = [
        (session["session_id"], [c["sha"] for c in session["commits"]])
        for session in job.json("sessions", "--team")
    ]
    assert sorted(seen) == sorted((session, [sha]) for session, sha in made.items())
    model.teach("don't mock the database layer", "Do not mock the database layer.", explicit=False)
    result = job.run()
    assert texts(result) == ["Do not mock the database layer."]
    assert len(result["proposals"][0]["evidence"]) == 3

    opened = json.dumps(model.requests).encode()
    assert b"the password is [redacted]" in opened
    everything = opened + all_objects(origin)
    everything += b"".join(all_objects(clone.root) + clone.stored_bytes() for clone in (*clones, job))
    assert [secret for secret in (*SECRETS, key.strip()) if secret.encode() in everything] == []
