"""Hooks are hints, and one background worker does the rest."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from memorybot.agents import AGENTS
from tests.support.hooks import count_workers, end_session, hold_events, spooled, try_git, use_python
from tests.support.secrets import GITHUB_TOKEN


@pytest.fixture
def project(project):
    project.cli("install")
    return project


def commit(project, env=None):
    done = try_git(project.root, "commit", "--allow-empty", "-qm", "Work", env=env)
    assert done.returncode == 0
    return done.stdout + done.stderr


def test_a_commit_collects_without_a_word_and_keeps_its_message(project):
    project.say("hello")
    assert commit(project) == ""
    project.wait_for_worker()
    assert project.turns() == ["hello"]
    assert project.git("log", "-1", "--format=%B") == "Work"
    assert not list(project.state.glob("events*"))
    assert all(path.stat().st_mode & 0o077 == 0 for path in project.state.rglob("*"))


def test_git_and_the_agent_do_not_wait_for_the_worker(project, tmp_path):
    gate = tmp_path / "gate"
    use_python(project.state, f"until [ -e {gate} ]; do sleep 0.1; done\n")
    commit(project)  # It reads git's output to the end, as an agent does.
    end_session(project)
    assert spooled(project.state) == ["post-commit", "session-end"]
    gate.touch()


def test_a_gui_client_without_an_environment_and_a_package_of_the_same_name(
    project, home, tmp_path, monkeypatch
):
    project.write({"memorybot/__init__.py": "raise SystemExit"})
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    project.cli("install")
    project.say("hello")
    shutil.move(home / ".claude", tmp_path / "moved")
    kept = {name: os.environ[name] for name in ("HOME", "KF_RULE_CACHE_DIR", "GIT_CONFIG_NOSYSTEM")}
    assert commit(project, env=kept | {"PATH": "/nowhere", "PYTHONHOME": "/nowhere"}) == ""
    project.wait_for_worker()
    assert project.turns() == ["hello"]


def test_a_rebase_of_100_commits_starts_one_worker(project, monkeypatch):
    with monkeypatch.context() as off:
        off.setenv("MEMORYBOT", "0")
        for number in range(100):
            project.git("commit", "--allow-empty", "-qm", f"Step {number}")
    assert spooled(project.state) == []
    starts = count_workers(project.state)
    project.git("rebase", "--force-rebase", "--committer-date-is-author-date", "--signoff", "HEAD~100")
    project.wait_for_worker()
    assert starts() == 1


def test_doubled_hooks_store_a_session_once(project):
    project.say("one", "two")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: end_session(project), range(4)))
    while list(project.state.glob("events*")):
        project.wait_for_worker()
        end_session(project)
        project.wait_for_worker()
    assert project.turns() == ["one", "two"]


def test_a_killed_worker_loses_nothing_even_if_its_number_is_reused(project, tmp_path):
    session = project.claude().human("kept")
    session.path = tmp_path / "only the payload names this.jsonl"
    end_session(project, json.dumps({"transcript_path": str(session.save().path)}).encode())
    pid = int((project.state / "worker.pid").read_text())
    while (project.state / "events").exists():
        time.sleep(0.01)
    os.kill(pid, signal.SIGKILL)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (project.state / "worker.pid").write_text(f"{stranger.pid}\n")
        commit(project)
    project.wait_for_worker()
    assert project.turns() == ["kept"]


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\x00 not json",
        b'\xef\xbb\xbf{"transcript_path": null, "workspace_roots": []}',
        b'{\n "transcript_path": "/gone/$(touch x)",\n "last_assistant_message": "%s"\n}'
        % GITHUB_TOKEN.encode(),
    ],
)
def test_any_payload_is_harmless_and_its_text_is_not_kept(project, payload):
    hold_events(project.state)
    end_session(project, payload)
    project.say("found by the sweep")
    project.cli("collect")
    assert spooled(project.state) == ["session-end"]
    assert project.turns() == ["found by the sweep"]
    assert GITHUB_TOKEN.encode() not in project.stored_bytes()


def test_a_payload_cannot_bring_in_another_repositorys_session(project, tmp_path):
    theirs = project.say("theirs", cwd=tmp_path)
    end_session(project, json.dumps({"transcript_path": str(theirs.path)}).encode())
    project.wait_for_worker()
    assert project.turns() == []


def test_the_session_id_in_the_environment_links_a_commit_that_the_transcript_does_not_show(project):
    session = project.claude(days_ago=0).human("release it").shell("./release.sh", "done").save()
    commit(project, env=os.environ | {"CLAUDE_CODE_SESSION_ID": session.id})
    first = project.git("rev-parse", "HEAD")
    project.git("commit", "--amend", "--allow-empty", "--reset-author", "-m", "Other words")
    project.wait_for_worker()
    (link,) = project.json("sessions")[0]["commits"]
    assert (link["basis"], link["sha"], link["earlier"]) == (
        "hook",
        project.git("rev-parse", "HEAD"),
        [first],
    )


@pytest.mark.parametrize("place", ["branch", "detached", "packed", "worktree"])
def test_each_agents_session_id_is_noted_with_the_commit(project, tmp_path, place):
    names = [name for agent in AGENTS for name in agent.SESSION_VARIABLES]
    hold_events(project.state)
    if place == "worktree":
        project.git("worktree", "add", "-q", str(tmp_path / "linked"))
        project.root = tmp_path / "linked"
    elif place == "detached":
        project.git("switch", "--detach")
    elif place == "packed":
        hook = project.root / ".git/hooks/post-commit"
        hook.write_text(hook.read_text().replace("\n", "\ngit pack-refs --all\n", 1))
    commit(project, env=os.environ | {name: name for name in names})
    assert (project.state / "events").read_text().split() == [
        "post-commit",
        project.git("rev-parse", "HEAD"),
        *names,
    ]


def test_a_hook_survives_a_missing_python_and_an_unwritable_spool(project):
    (project.state / "python").write_text("/gone/python\n")
    assert commit(project) == ""
    (project.state / "events").unlink()
    (project.state / "events").mkdir()
    assert commit(project) == ""
    end_session(project)


def test_broken_settings_do_not_stop_collecting(project):
    project.commit({".memorybot.toml": "nonsense"})
    project.say("hello")
    commit(project)
    project.wait_for_worker()
    assert project.turns() == ["hello"]


def age_week(project, days):
    path = project.state / "installation.json"
    began = datetime.now(UTC) - timedelta(days=days)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weekly": began.isoformat()}))


def test_the_weekly_run_waits_seven_days_and_never_calls_a_model(project, model):
    project.cli("install", "--weekly")
    project.say("never use tabs in YAML files")
    for days, branches in ((6, 0), (7, 1)):
        age_week(project, days)
        end_session(project)
        project.wait_for_worker()
        assert len(project.branches()) == branches
    assert model.requests == []
    began = json.loads((project.state / "installation.json").read_text())["weekly"]
    assert datetime.now(UTC) - datetime.fromisoformat(began) < timedelta(days=1)


def test_waiting_proposals_are_mentioned_once_a_week_and_only_to_a_person(project):
    def next_commit_says(env=None):
        said = commit(project, env)
        project.wait_for_worker()
        return said

    project.say("never use tabs in YAML files")
    branch = project.run()["branch"]
    line = f"memorybot: 1 proposal waiting on {branch}. Run `memorybot review`.\n"
    assert next_commit_says() == ""
    assert next_commit_says(os.environ | {"CODEX_THREAD_ID": "thread"}) == ""
    assert [next_commit_says(), next_commit_says()] == [line, ""]

    last_week = time.time() - 7 * 24 * 3600
    os.utime(project.state / "notice-shown", (last_week, last_week))
    next_commit_says()
    assert line in (project.state / "notice").read_text()
    project.git("merge", "--no-edit", branch)
    assert next_commit_says() == ""
