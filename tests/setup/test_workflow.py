"""The workflow that `init` writes: which jobs run for which events, and what each can see."""

import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine
import yaml

from memorybot.config import WORKFLOW_FILE
from memorybot.team.workflow import InstallSource, render
from tests.support.hooks import executable
from tests.support.project import git
from tests.support.runner import APP_TOKEN, Runner

ROOT = Path(__file__).parents[2]
RUN = "memorybot run --publish --job"
FOR_RUN = ("MEMORYBOT_KEY", "MEMORYBOT_SLACK_WEBHOOK", "ANTHROPIC_API_KEY", "OPENAI_API_KEY")
SECRETS = {name: f"secret-{name}" for name in (*FOR_RUN, "MEMORYBOT_APP_PRIVATE_KEY", "UNRELATED")}
APP = {"MEMORYBOT_APP_CLIENT_ID": "Iv1.example"}


def change_workflow(project, old, new):
    text = (project.root / WORKFLOW_FILE).read_text()
    assert old in text
    project.push({WORKFLOW_FILE: text.replace(old, new)})


def names(jobs):
    return [job.name for job in jobs]


def secrets_by_step(job):
    seen = {
        step.name: {name for name in SECRETS if SECRETS[name] in step.given.values()} for step in job.steps
    }
    return {step: secrets for step, secrets in seen.items() if secrets}


@pytest.fixture
def runner(project, github, tmp_path):
    project.cli("init", "--from", ".")
    project.push({})
    return Runner(github, tmp_path, SECRETS, program='echo "$*"')


def test_this_project_runs_the_workflow_that_init_writes(project):
    project.cli("init", "--from", ".")
    assert (ROOT / WORKFLOW_FILE).read_text() == (project.root / WORKFLOW_FILE).read_text()


@pytest.mark.parametrize("event", ["schedule", "workflow_dispatch"])
def test_the_weekly_job_syncs_and_then_publishes(runner, github, event):
    github.token_permissions = {}
    (job,) = runner.trigger(event)
    assert (job.name, job.code, job.log) == ("weekly", 0, "sync\nrun --publish --job\n")
    assert github.token_permissions == {"contents": "write", "pull-requests": "write"}


def test_nothing_is_published_after_a_sync_that_failed(runner):
    runner.program = 'echo "$*"; exit 1'
    (job,) = runner.trigger("schedule")
    assert (job.code, job.log) == (1, "sync\n")


def test_only_a_memory_pull_request_of_this_repository_starts_a_sync(runner, github):
    memory = github.add_pull("memorybot/2026-01-05")
    for action in ("edited", "closed"):
        assert [(job.name, job.log) for job in runner.trigger("pull_request", action, memory)] == [
            ("sync", "sync\n")
        ]
    for action in ("opened", "synchronize", "labeled"):
        assert runner.trigger("pull_request", action, memory) == []
    for event in ("push", "pull_request_target", "issue_comment"):
        assert runner.trigger(event, "edited", memory) == []
    for other in (
        github.add_pull("feature"),
        github.add_pull("fix/memorybot/typo"),
        github.add_pull("memorybot/2026-01-05", repository="stranger/orchard"),
        memory | {"head": memory["head"] | {"repo": None}},
    ):
        assert runner.trigger("pull_request", "edited", other) == []


def test_nothing_runs_in_a_fork(runner, github):
    runner.is_fork = True
    assert runner.trigger("schedule") == runner.trigger("workflow_dispatch") == []
    assert runner.trigger("pull_request", "edited", github.add_pull("memorybot/x")) == []


def test_the_sync_job_follows_the_branch_prefix(project, runner, github):
    project.write({".memorybot.toml": 'branch_prefix = "bot/memory-"\n'})
    project.cli("init")
    project.push({})
    assert names(runner.trigger("pull_request", "edited", github.add_pull("bot/memory-1"))) == ["sync"]
    assert runner.trigger("pull_request", "edited", github.add_pull("memorybot/1")) == []


def test_no_job_waits_in_the_group_of_another(runner, github):
    pulls = [github.add_pull("memorybot/1"), github.add_pull("memorybot/2")]
    jobs = [
        *runner.trigger("schedule"),
        *(runner.trigger("pull_request", "edited", pull)[0] for pull in pulls),
    ]
    assert len({job.group for job in jobs} - {""}) == 3


def test_only_the_publishing_step_sees_secrets(runner, github):
    runner.variables = {"MEMORYBOT_MODEL": "openai/main"}
    (weekly,) = runner.trigger("schedule")
    (sync,) = runner.trigger("pull_request", "edited", github.add_pull("memorybot/x"))
    assert secrets_by_step(weekly) == {RUN: set(FOR_RUN)}
    assert secrets_by_step(sync) == {}
    assert weekly.steps[-1].given["MEMORYBOT_MODEL"] == "openai/main"
    assert [step.name for step in weekly.steps if github.token in step.given.values()] == [
        "memorybot sync",
        RUN,
    ]
    assert weekly.steps[0].given["persist-credentials"] == "false"


def test_the_sync_job_names_no_secret_but_the_apps_key(runner, project, github):
    runner.variables = APP
    (sync,) = runner.trigger("pull_request", "edited", github.add_pull("memorybot/x"))
    assert secrets_by_step(sync) == {"actions/create-github-app-token": {"MEMORYBOT_APP_PRIVATE_KEY"}}
    # GitHub hands a runner every secret that its job names, even in a step that is skipped.
    workflow = yaml.safe_load((project.root / WORKFLOW_FILE).read_text())
    assert str([workflow["env"], workflow["jobs"]["sync"]]).count("secrets.") == 1


@pytest.mark.parametrize("variables", [{}, APP])
def test_git_has_the_same_token_as_the_api_and_gives_it_to_no_other_host(runner, github, variables):
    runner.variables = variables
    runner.program = """
        echo "api=$GITHUB_TOKEN"
        for url in "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" https://elsewhere.invalid; do
            echo "url=$url" | GIT_TERMINAL_PROMPT=0 git credential fill 2> /dev/null | grep password
        done
        true"""
    token = APP_TOKEN if variables else github.token
    assert runner.trigger("schedule")[0].log.split() == [f"api={token}", f"password={token}"] * 2


def test_a_sync_has_the_default_branch_with_its_whole_history(project, runner, github):
    project.git("switch", "-q", "-c", "memorybot/x")
    project.commit({".memorybot.toml": "max_proposals = 99\n"})
    project.git("push", "-q", "origin", "HEAD")
    (job,) = runner.trigger("pull_request", "edited", github.add_pull("memorybot/x"))
    assert git(job.workspace, "branch", "--show-current") == "main"
    assert git(job.workspace, "rev-list", "HEAD") == project.git("rev-list", "main")
    assert git(job.workspace, "merge-base", "HEAD", "origin/memorybot/x") == project.git("rev-parse", "main")


def test_no_script_holds_an_expression():
    for source in (None, InstallSource(".")):
        jobs = yaml.safe_load(render(source, "memorybot/"))["jobs"].values()
        assert not any("${{" in step.get("run", "") for job in jobs for step in job["steps"])


def install(project, runner, tmp_path):
    """Runs the install step with a `uv` that prints its last argument."""
    given = next(step.given for step in runner.trigger("schedule")[0].steps if step.name == "install")
    steps = yaml.safe_load((project.root / WORKFLOW_FILE).read_text())["jobs"]["weekly"]["steps"]
    script = next(step["run"] for step in steps if step.get("id") == "install")
    executable(tmp_path / "bin/uv", '#!/bin/sh\nfor last; do :; done\nprintf "%s\\n" "$last"\n')
    machine = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "RUNNER_TEMP": tmp_path, "GITHUB_PATH": "path"}
    command = ["bash", "-e", "-c", script]
    return subprocess.run(
        command, env=machine | given, cwd=tmp_path, capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    "spec",
    [
        "git+https://example.com/a b/é'\"$(id)`id`\\n@v1#subdirectory=x: y",
        "https://example.com/${{ secrets.UNRELATED }}/$${{ '}}' }}/{{ 7 * 7 }}.zip",
        "${{ vars.MEMORYBOT_SOURCE }}",
        "*no",
    ],
)
def test_the_source_reaches_the_installer_as_it_was_typed(project, runner, tmp_path, spec):
    project.cli("init", "--from", spec)
    assert "up to date" in project.cli("init").stdout
    project.push({})
    assert install(project, runner, tmp_path).stdout.splitlines()[1:] == [spec, spec]


def test_without_a_source_the_install_fails_until_the_variable_is_set(project, runner, tmp_path):
    project.push({WORKFLOW_FILE: render(None, "memorybot/")})
    failed = install(project, runner, tmp_path)
    assert failed.returncode == 1
    assert failed.stdout.startswith("::error::")
    assert "memorybot init --from" in failed.stdout
    runner.variables = {"MEMORYBOT_SOURCE": "./tools/memorybot"}
    assert install(project, runner, tmp_path).stdout.splitlines()[1:] == ["./tools/memorybot"] * 2


@time_machine.travel(datetime(2041, 3, 4, 12, tzinfo=UTC))
def test_the_runner_starts_memorybot_at_the_tests_time_and_with_an_empty_home(project, runner):
    runner.program, runner.secrets = None, {}
    project.say("Always run the linter before you commit.")
    named = project.say("Never edit the generated files by hand.")
    change_workflow(project, "run: memorybot sync", f"run: memorybot collect {named.path}")
    change_workflow(project, RUN, 'memorybot run --json > "$GITHUB_STEP_SUMMARY"')
    (job,) = runner.trigger("schedule")
    assert job.code == 0, job.log
    result = json.loads(job.summary)
    assert [proposal["text"] for proposal in result["proposals"]] == [
        "Never edit the generated files by hand."
    ]
    assert "2041-03-04" in result["branch"]


def test_the_runner_refuses_an_action_that_it_does_not_know(project, runner):
    change_workflow(project, "astral-sh/setup-uv", "example/unknown")
    with pytest.raises(AssertionError, match="no stand-in"):
        runner.trigger("schedule")
