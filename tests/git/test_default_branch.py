"""The remote renames its default branch, and a clone has caught up with more or less of that."""

import json

import pytest

from tests.support.memory_pr import TABS, ids_in, in_days, recorded, rules_on, runner
from tests.support.project import git

RENAME = ("branch -m master {new}", "fetch", "branch -u origin/{new}", "merge --ff-only")
FEATURE = ("switch -c feature", "commit --allow-empty -m Work")


@pytest.fixture
def clone(github, monkeypatch):
    """Made while the default branch was `master`. It has no token."""
    github.rename_branch("main", "master")
    monkeypatch.delenv("GITHUB_TOKEN")
    return runner(github)


@pytest.fixture
def token(clone, github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", github.token)


def rename(github, new="main", files=None):
    github.rename_branch("master", new)
    return github.push(new, files or {"later.txt": "since the rename\n"})


def do(clone, steps, new="main"):
    for step in steps:
        clone.git(*step.format(new=new).split())


def with_an_old_session(clone):
    clone.say("said two months ago")
    clone.cli("collect")
    clone.sql(f"UPDATE sessions SET collected_at = '{in_days(-60)}'")


def built_on(clone, *flags):
    clone.say("never use tabs in YAML")
    result = clone.run(*flags)
    assert result["warnings"] == []
    return clone.git("rev-parse", f"{result['branch']}^")


@pytest.mark.parametrize(
    ("new", "steps"),
    [
        ("main", ["fetch"]),
        ("main", ["fetch", *FEATURE]),
        ("main", ["fetch", "switch main"]),
        ("main", ["fetch", "switch main", "fetch origin HEAD", *FEATURE]),
        ("main", ["config init.defaultBranch master", "remote set-head origin -d", "fetch", "switch main"]),
        ("main", ["fetch --prune"]),
        ("main", ["fetch --prune", *FEATURE]),
        ("main", ["config init.defaultBranch master", "fetch --prune", "switch main"]),
        ("main", ["fetch", "remote set-head origin --auto"]),
        ("main", RENAME),
        ("main", [*RENAME, *FEATURE]),
        ("dev", RENAME),
        ("dev", ["fetch --prune"]),
        ("dev", [*RENAME, "fetch --prune", *FEATURE]),
    ],
    ids=lambda value: value if isinstance(value, str) else "; ".join(value),
)
def test_run_builds_on_the_new_name_without_the_network(clone, github, new, steps):
    tip = rename(github, new)
    do(clone, steps, new)
    clone.git("remote", "set-url", "origin", str(github.bare.with_name("gone")))
    refs = clone.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/remotes")
    assert built_on(clone) == tip
    assert clone.git("for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/remotes") == refs


@pytest.mark.parametrize("steps", [[], ["fetch"]], ids=str)
def test_with_a_token_github_says_which_it_is(clone, github, token, steps):
    tip = rename(github, "dev")
    do(clone, steps)
    assert built_on(clone) == tip


def test_a_branch_that_was_renamed_here_first_keeps_its_own_commits(clone):
    clone.git("branch", "-m", "master", "main")
    own = clone.commit({"own.txt": "not pushed\n"})
    assert built_on(clone) == own


@pytest.mark.parametrize("steps", [[], ["fetch"], ["fetch", "switch main"], ["switch develop"]], ids=str)
def test_a_branch_that_is_only_ahead_of_the_default_does_not_replace_it(clone, github, steps):
    for name in ("main", "develop"):
        github.git("branch", name, "master")
        github.push(name, {"experiment.txt": name})
    clone = runner(github)
    do(clone, steps)
    assert built_on(clone) == github.git("rev-parse", "master")


def test_work_that_was_moved_off_the_default_branch_does_not_replace_it(clone, github):
    clone.commit({"own.txt": "meant for a feature\n"})
    do(clone, ["branch -m master feature", "push -u origin feature", "fetch"])
    assert built_on(clone) == github.git("rev-parse", "master")


def test_doctor_says_so_if_the_new_name_cannot_be_told(clone, github):
    rename(github, "dev")
    github.git("branch", "other", "dev")
    clone.git("fetch", "--prune")
    checks = json.loads(clone.cli("doctor", "--json", code=1).stdout)["checks"]
    assert [check["remedy"] for check in checks if check["name"] == "branch"] == [
        "git remote set-head origin --auto"
    ]


def test_an_open_local_branch_moves_to_the_new_name(clone, github):
    built_on(clone)
    tip = rename(github, files={"AGENTS.md": "# Orchard\n\n- Be kind.\n"})
    do(clone, RENAME)
    assert clone.git("rev-parse", f"{clone.run()['branch']}^") == tip


def test_a_merge_into_the_new_name_counts_from_a_feature_branch(clone, github):
    built_on(clone)
    clone.git("push", "-q", "origin", f"{clone.branches()[0]}:merging")
    github.git("update-ref", "refs/heads/master", "merging")
    rename(github)
    do(clone, ["fetch", *FEATURE, f"branch -D {clone.branches()[0]}"])
    stats = clone.json("stats")
    assert (stats["accepted"], stats["rejected"]) == (1, 0)


def test_a_branch_from_before_the_rename_is_published_against_the_new_name(clone, github, monkeypatch):
    built_on(clone)
    rename(github)
    monkeypatch.setenv("GITHUB_TOKEN", github.token)
    clone.run("--publish")
    assert github.pull()["base"]["ref"] == "main" and rules_on(github) == [TABS]


def test_a_pull_request_that_is_open_during_the_rename_goes_on(clone, github, token):
    clone.say("never use tabs in YAML")
    ids = ids_in(clone.run("--publish"))
    rename(github)
    github.tick(ids[TABS])
    clone.run("--publish")
    github.merge()
    clone.cli("sync")
    assert len(github.pulls) == 1 and recorded(github) == {"accepted": 1}
    assert "master" not in git(github.bare, "branch")


@pytest.mark.parametrize(
    ("before", "after", "fetch", "left"),
    [
        (30, 365, "fetch", 1),
        (30, 365, "fetch --prune", 1),
        (365, 30, "fetch", 1),
        (365, 30, "fetch --prune", 0),
        (30, 30, "fetch", 0),
    ],
)
def test_archive_days_erases_nothing_by_the_old_name_or_on_a_guess(clone, github, before, after, fetch, left):
    github.push("master", {".memorybot.toml": f"archive_days = {before}\n"})
    clone.git("pull", "-q")
    with_an_old_session(clone)
    rename(github, files={".memorybot.toml": f"archive_days = {after}\n"})
    do(clone, [fetch])
    said = clone.cli("collect").stderr
    assert len(clone.turns()) == left
    assert ("git remote set-head origin --auto" in said) == (fetch == "fetch" and before != after)


def test_archive_days_goes_by_the_fetched_branch_if_the_local_one_is_behind(clone, github):
    github.push("master", {".memorybot.toml": "archive_days = 30\n"})
    clone.git("pull", "-q")
    with_an_old_session(clone)
    github.push("master", {".memorybot.toml": "archive_days = 365\n"})
    clone.git("fetch", "-q")
    assert clone.json("collect")["sessions"] == 1


def test_a_local_run_needs_no_branch_on_a_remote_that_is_not_githubs(project, github, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "empty.git")
    project.git("remote", "remove", "origin")
    project.git("remote", "add", "origin", str(tmp_path / "empty.git"))
    project.git("branch", "-m", "main", "master")
    project.say(TABS)
    assert project.git("rev-parse", f"{project.run()['branch']}^") == project.git("rev-parse", "master")
