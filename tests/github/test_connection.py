"""Which repository on GitHub a clone belongs to, and where the token comes from."""

import os

import pytest

from tests.support.hooks import executable

SSH = """\
[ "$1 $2" = "-G --" ] || exit 255
echo "user git"
case "$3" in
  git@github.com-work | Work) echo "hostname github.com" ;;
  git@firewalled) echo "hostname ssh.github.com" ;;
  *) echo "hostname ${3#*@}" ;;
esac
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a shell script on PATH, and returns the file in which it notes its arguments."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, script):
        executable(folder / name, f'#!/bin/sh\necho "$@" >> "$0.log"\n{script}\n')
        return folder / f"{name}.log"

    return install


@pytest.mark.parametrize(
    ("url", "is_on_github"),
    [
        ("git@github.com-work:example/orchard.git", True),
        ("Work:example/orchard", True),
        ("ssh://git@firewalled:443/example/orchard", True),
        ("ours:orchard", True),
        ("aliased:orchard", True),
        ("git@github.com-unknown:example/orchard", False),
        ("https://git@github.com-work/example/orchard", False),
        ("git@gitlab.com:example/orchard.git", False),
    ],
)
def test_a_remote_is_followed_through_instead_of_and_ssh_aliases(project, stand_in, url, is_on_github):
    stand_in("ssh", SSH)
    project.git("remote", "add", "origin", url)
    project.git("config", "url.https://github.com/example/.insteadOf", "ours:")
    project.git("config", "url.git@github.com-work:example/.insteadOf", "aliased:")
    expected = "needs a GitHub token" if is_on_github else "Cannot tell which GitHub repository"
    assert expected in project.cli("sync", code=1).stderr


def test_an_alias_cannot_be_told_without_ssh(project):
    project.git("remote", "add", "origin", "git@github.com-work:example/orchard")
    assert "Set GITHUB_REPOSITORY" in project.cli("sync", code=1).stderr


def test_the_name_comes_from_the_rewritten_remote(project, github, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    project.git("remote", "set-url", "origin", "ours:orchard")
    project.git("config", "url.https://github.com/example/.insteadOf", "ours:")
    project.cli("init")
    assert "MEMORYBOT_KEY" in github.secrets


@pytest.mark.parametrize(
    ("host", "in_actions", "expected"),
    [
        ("github.com", "", "orchard"),
        ("github.com-work", "", "orchard"),
        ("127.0.0.1", "", "orchard"),
        ("github.com", "true", "other"),
        ("mirror.invalid", "", "other"),
    ],
)
def test_the_variable_beats_a_remote_on_github_only_in_actions(
    project, github, stand_in, monkeypatch, host, in_actions, expected
):
    stand_in("ssh", SSH)
    project.git("remote", "set-url", "origin", f"git@{host}:example/orchard.git")
    monkeypatch.setenv("GITHUB_REPOSITORY", "example/other")
    monkeypatch.setenv("GITHUB_ACTIONS", in_actions)
    project.cli("init")
    assert github.requests[0].path == f"/repos/example/{expected}"
