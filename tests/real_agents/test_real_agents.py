"""The makers' own programs, against a scripted model. `make test-agents` runs these with no network."""

import json
import os
import subprocess

import pytest

from tests.real_agents.scripted_model import CLOSING, ScriptedModel
from tests.support.hooks import executable

PROMPT = "Plant a pear tree and commit it"
COMMIT = "echo pear > tree.txt && git add tree.txt && git commit -m 'Plant a pear tree'"

CODEX_SETTINGS = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY", wire_api = "responses" }}
projects."{root}".trust_level = "trusted"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def claude_code(project, url):
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", **dict.fromkeys(quiet, "1")}
    return ["claude", "-p", PROMPT, "--permission-mode", "default", "--allowedTools", "Bash"], env


def codex(project, url):
    (project.home / ".codex").mkdir()
    (project.home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=url, root=project.root))
    command = ["codex", "exec", "-s", "danger-full-access", "--dangerously-bypass-hook-trust", PROMPT]
    return command, {"MOCK_KEY": "dummy"}


def gemini_cli(project, url):
    (project.home / ".gemini").mkdir()
    (project.home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return ["gemini", "-m", "gemini-2.5-flash", "--approval-mode", "yolo", "-p", PROMPT], env


def run_session(project, agent, command):
    project.git("config", "user.name", "Developer")
    project.git("config", "user.email", "developer@example.com")
    with ScriptedModel(command) as model:
        arguments, env = agent(project, model.url)
        project.cli("install")
        done = subprocess.run(
            arguments,
            cwd=project.root,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
            check=False,
        )
    assert CLOSING in done.stdout, done.stderr
    project.wait_for_worker()
    assert "session-end" in json.loads((project.state / "health.json").read_text())["fired"]
    assert project.sql("SELECT text FROM events WHERE kind != 'command'") == [(PROMPT,), (CLOSING,)]
    assert project.git("status", "--porcelain") == ""
    (session,) = project.json("sessions")
    assert session["agent"] == agent.__name__.replace("_", "-")
    return [(commit["sha"], commit["subject"], commit["basis"]) for commit in session["commits"]]


@pytest.mark.parametrize("agent", [claude_code, codex, gemini_cli])
def test_the_session_arrives_by_itself_linked_to_its_commit(project, agent):
    links = run_session(project, agent, COMMIT)
    assert links == [(project.git("rev-parse", "HEAD"), "Plant a pear tree", "transcript")]


@pytest.mark.parametrize("agent", [claude_code, codex])
def test_a_commit_made_inside_a_script_is_linked_by_the_hooks_environment(project, tmp_path, agent):
    script = executable(tmp_path / "plant", f"#!/bin/sh\n{COMMIT} >/dev/null\n")
    links = run_session(project, agent, str(script))
    assert links == [(project.git("rev-parse", "HEAD"), "Plant a pear tree", "hook")]


def test_the_real_husky(project):
    project.commit({".husky/post-commit": "touch .git/theirs\n"})
    subprocess.run(["husky"], cwd=project.root, check=True)
    project.cli("install")
    project.cli("doctor")
    assert not (project.root / ".git/theirs").exists()
    project.say("hello")
    project.commit({})
    project.wait_for_worker()
    assert (project.turns(), (project.root / ".git/theirs").exists()) == (["hello"], True)
    assert project.git("show", "--stat", "--format=") == ""
