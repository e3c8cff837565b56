"""Wrong usage, bad settings and missing tools each end in a plain error."""

import pytest

from tests.support.project import Project, cli


@pytest.mark.parametrize("command", ["run", "collect", "review", "stats"])
def test_outside_a_repository(command):
    assert "not inside a git repository" in cli(command, code=1).stderr


def test_no_commits(tmp_path, home):
    assert "Make a first commit" in Project(tmp_path / "new", home).cli("run", code=1).stderr


def test_no_git(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "Install git" in project.cli("run", code=1).stderr


def test_no_remote(project):
    assert "git remote add" in project.cli("run", "--publish", code=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "--as-of", "tuesday"),
        ("run", "--max-proposals", "0"),
        ("collect", "missing"),
        ("inspect",),
        ("dance",),
    ],
)
def test_wrong_usage(project, arguments):
    assert "Usage:" in project.cli(*arguments, code=2).stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (b"max_proposals = ", "not valid TOML"),
        (b"max_proposal = 3", "Did you mean `max_proposals`?"),
        (b'max_proposals = "many"', "sets `max_proposals` to 'many'"),
        (b"max_cost = nan", "sets `max_cost`"),
        (b'api_base = "http://127.0.0.1:1"', "set MEMORYBOT_API_BASE in your environment"),
        (b'base_branch = "nowhere"', "this clone does not have"),
        (b"# caf\xe9", "Save it as UTF-8"),
    ],
)
def test_bad_settings(project, settings, message):
    project.write({".memorybot.toml": settings})
    assert message in project.cli("run", code=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(project, encoding):
    project.write({".memorybot.toml": "# café\r\nmax_proposals = 1\r\n".encode(encoding)})
    project.say("never use tabs in YAML", "never open draft prs")
    assert len(project.run()["proposals"]) == 1
