import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from kingfisher_sdk import Rules

from tests.support.fake_github import FakeGitHub, openapi
from tests.support.fake_model import FakeModel
from tests.support.project import Project, git, wait_for_worker
from tests.support.slack import Slack
from tests.support.stand_in_cli import without_agents

INSTRUCTIONS = """\
# Orchard

## Testing

- Run the tests with `make test`.

## Pull requests

- Keep each pull request small.
"""


def pytest_addoption(parser):
    parser.addoption(
        "--openapi", metavar="PATH", help="check every exchange with the fake GitHub against this description"
    )
    parser.addoption(
        "--minilm", metavar="FOLDER", help="the real embedding model, for the test that needs it"
    )
    parser.addoption(
        "--browser-required", action="store_true", help="fail, and do not skip, where there is no Chromium"
    )
    parser.addoption(
        "--git-tools-required",
        action="store_true",
        help="fail, and do not skip, where there is no git-lfs or no git of 2.54 or later",
    )
    parser.addoption("--recent-git", metavar="FOLDER", help="has git 2.54 or later, if PATH's is older")


def pytest_configure(config):
    gc.set_threshold(50_000)  # As memorybot's own process does.
    if not hasattr(config, "workerinput"):
        # Kingfisher takes seconds to compile its rules. Workers and their children inherit this copy.
        folder = tempfile.TemporaryDirectory(prefix="kingfisher-")
        config.add_cleanup(folder.cleanup)
        os.environ["KF_RULE_CACHE_DIR"] = folder.name


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More workers than cores, since tests also wait on servers and retries."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    return len(cores) + 2


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    Rules()


def pytest_collection_finish():
    gc.freeze()


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("openapi"):
        terminalreporter.write_line(
            "The fake GitHub was not checked against GitHub's OpenAPI description (--openapi=PATH)."
        )


@pytest.fixture(scope="session")
def git_template(tmp_path_factory):
    """What `git init` copies: one sample hook of git's dozen, and no maintenance after each commit or push.

    Hooks go into files whatever git's version is, unless a test asks for `recent_git`.
    """
    folder = tmp_path_factory.mktemp("template")
    files = {
        "config": "[maintenance]\n\tauto = false\n[receive]\n\tautogc = false\n[memorybot]\n\thookFiles = true\n",
        "hooks/pre-push.sample": "#!/bin/sh\nexit 1\n",
        "info/exclude": "# Patterns that only this clone ignores.\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="session")
def system_path(tmp_path_factory):
    folders = dict.fromkeys([Path(shutil.which("git")).parent, Path("/usr/bin"), Path("/bin")])
    return os.pathsep.join(str(without_agents(folder, tmp_path_factory.mktemp("bin"))) for folder in folders)


@pytest.fixture(autouse=True)
def home(tmp_path, git_template, system_path, monkeypatch):
    """No test can see this machine's agent logs, settings or keys, or start its agents."""
    for name in set(os.environ) - {"PATH", "SYSTEMROOT", "PYTEST_CURRENT_TEST", "KF_RULE_CACHE_DIR"}:
        monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.chdir(folder)
    # Which agents are found must not depend on what this machine has installed.
    monkeypatch.setenv("PATH", system_path)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_TEMPLATE_DIR", str(git_template))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    # No test downloads the embedding model, even one that unsets the first.
    monkeypatch.setenv("MEMORYBOT_EMBEDDINGS", "0")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    yield folder
    for pid_file in tmp_path.rglob("worker.pid"):
        wait_for_worker(pid_file.parent)


@pytest.fixture
def bare_project(tmp_path, home):
    """A repository with one commit and no instruction file."""
    project = Project(tmp_path / "orchard", home)
    project.commit({"README.md": "# Orchard\n"})
    return project


@pytest.fixture
def project(bare_project):
    bare_project.commit({"AGENTS.md": INSTRUCTIONS})
    return bare_project


@pytest.fixture
def model(monkeypatch):
    with FakeModel() as server:
        monkeypatch.setenv("MEMORYBOT_MODEL", "openai/main")
        monkeypatch.setenv("MEMORYBOT_SMALL_MODEL", "openai/small")
        monkeypatch.setenv("MEMORYBOT_API_BASE", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        yield server


@pytest.fixture
def slack(monkeypatch):
    with Slack() as server:
        monkeypatch.setenv("MEMORYBOT_SLACK_WEBHOOK", f"{server.url}/services/the-secret")
        yield server


@pytest.fixture
def origin(project, tmp_path):
    bare = tmp_path / "origin.git"
    git(tmp_path, "init", "-q", "--bare", "-b", "main", str(bare))
    project.git("remote", "add", "origin", str(bare))
    project.git("push", "-q", "-u", "origin", "main")
    return bare


@pytest.fixture
def api_description(pytestconfig):
    """GitHub's OpenAPI description, if pytest was given one."""
    path = pytestconfig.getoption("openapi")
    return path and openapi.load(pytestconfig.invocation_params.dir / path)


@pytest.fixture
def github(origin, monkeypatch, api_description):
    with FakeGitHub(origin) as server:
        monkeypatch.setenv("GITHUB_API_URL", server.url)
        monkeypatch.setenv("GITHUB_REPOSITORY", server.name)
        monkeypatch.setenv("GITHUB_TOKEN", server.token)
        yield server
    problems = server.problems + (api_description.violations(server.exchanges) if api_description else [])
    assert not problems, "\n".join(problems)


@pytest.fixture
def sharer(project, origin):
    """The team has a key, and this clone has agreed to share."""
    project.cli("init")
    project.push({})
    project.cli("install", "--share")
    return project
