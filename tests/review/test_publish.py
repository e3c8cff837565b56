"""`run --publish`, with unpatched PyGithub against a fake GitHub over a real bare repository."""

import re

import pytest

from tests.support.memory_pr import DRAFTS, TABS, counts, ids_in, ledger, rules_on, set_up_team, sync
from tests.support.project import drops, texts
from tests.support.team import all_objects
from tests.support.terminal import at_terminal


@pytest.fixture(autouse=True)
def lessons(project):
    project.say("going forward, never use tabs in YAML", "going forward, never open draft PRs")


def publish(project):
    return project.run("--publish")


def test_it_opens_one_draft_however_often_it_runs(project, github):
    main = github.git("rev-parse", "main")
    local = project.run()
    result = publish(project)
    assert publish(project) == result and result["branch"] == local["branch"]
    (pull,) = github.pulls
    assert pull["draft"] and pull["base"]["ref"] == "main" and result["pull_request"] == pull["html_url"]
    assert github.git("rev-parse", "main") == main and github.branches() == ["main", result["branch"]]
    assert rules_on(github) == [TABS, DRAFTS]
    assert pull["body"].count("- [ ]") == 2 and "going forward, never use tabs" in pull["body"]
    assert "going forward" not in github.git("log", "--format=%B", result["branch"])


def test_nothing_to_propose_and_dry_runs_open_nothing(project, github):
    project.run("--publish", "--dry-run")
    project.run("--publish", "--as-of", "2020-01-01")
    assert github.pulls == [] and github.branches() == ["main"]


@pytest.mark.parametrize("allowed", [False, True])
def test_a_public_repository_gets_quotes_only_if_allowed(project, github, allowed):
    github.private = False
    project.write({".memorybot.toml": f"public_quotes = {str(allowed).lower()}"})
    at_terminal(project, "run", "--publish", keys="y\ny\n")
    assert ("going forward, " in github.pulls[0]["body"]) == allowed


def test_unpushed_commits_are_not_published(project, github):
    project.commit({"private.txt": "not ready"})
    project.run()
    assert github.git("diff", "--name-only", "main", publish(project)["branch"]) == "AGENTS.md"


def test_a_local_review_reaches_the_pull_request(project, github):
    result = publish(project)
    project.cli("review", "--accept", ids_in(result)[DRAFTS])
    publish(project)
    assert texts(publish(project)) == rules_on(github) == [DRAFTS]
    assert f"- [x] <!-- memorybot:{ids_in(result)[DRAFTS]}" in github.pulls[0]["body"]


def test_merging_before_a_local_review_is_pushed_accepts_what_was_merged(project, github):
    project.cli("review", "--accept", ids_in(publish(project))[DRAFTS])
    github.squash()
    publish(project)
    assert project.json("stats")["accepted"] == 2


def test_a_persons_local_commit_is_published_with_the_branch(project, github):
    project.git("switch", project.run()["branch"])
    project.reword(TABS, "Indent YAML with spaces.")
    project.git("switch", "main")
    assert "with spaces" in github.git("show", f"{publish(project)['branch']}:AGENTS.md")


def test_only_what_the_ledger_knows_is_a_memory_pull_request(project, github):
    github.add_pull("memorybot/set-up")
    for number in range(120):
        github.add_pull(f"feature-{number}")
    branch = publish(project)["branch"]
    github.add_pull(branch, "example-fork/orchard", state="closed")
    assert sync(github)["pull_requests"][0]["url"] == github.pulls[121]["html_url"]


def test_the_prefix_subject_and_title_are_settings(project, github):
    lines = [
        'branch_prefix = "bot/memory-"',
        'commit_subject = "{summary} (agents)"',
        'pr_title = "chore: {summary}"',
    ]
    set_up_team(project, "\n".join(lines))
    branch = publish(project)["branch"]
    assert branch.startswith("bot/memory-2")
    assert github.pulls[0]["title"] == "chore: update the rules in AGENTS.md"
    assert "Never use tabs in YAML (agents)" in github.git("log", "--format=%s", branch).splitlines()


@pytest.mark.parametrize(
    "line",
    [
        'branch_prefix = "a b/"',
        'branch_prefix = "main"',
        'pr_title = "{count}"',
        'reviewers = "x"',
        'slack_ids = {a = "@b"}',
    ],
)
def test_a_bad_setting_is_explained_with_an_example(project, line):
    project.write({".memorybot.toml": line})
    assert "such as" in project.cli("run", code=1).stderr


@pytest.mark.parametrize("told_by", ["ruleset", "setting"])
def test_commits_are_signed_by_github_where_that_is_required(project, github, told_by):
    github.requires_signatures = told_by == "ruleset"
    set_up_team(project, "sign_commits = true" if told_by == "setting" else "")
    known = ids_in(publish(project))
    github.tick(known[TABS])
    sync(github)
    github.requires_signatures = True
    branch = github.pulls[0]["head"]["ref"]
    assert rules_on(github) == [TABS] and "gpgsig" in github.git("cat-file", "commit", branch)
    github.push(branch, {"NOTES.txt": "Mine"})
    github.tick(known[DRAFTS])
    sync(github)
    assert rules_on(github) == [TABS, DRAFTS] and "gpgsig" in github.git("cat-file", "commit", branch)


def test_commits_that_a_fault_left_unsigned_are_signed_by_the_next_sync(project, github):
    github.requires_signatures = True
    github.fail("rules/branches", status="rate limit")
    assert "Could not tell" in publish(project)["warnings"][0]
    sync(github)
    assert "gpgsig" in github.git("cat-file", "commit", github.pulls[0]["head"]["ref"])


def test_a_pull_request_that_holds_dropped_commits_is_replaced(project, github):
    project.push({"secret.txt": "by mistake"})
    publish(project)
    github.git("update-ref", "refs/heads/main", "main^")
    assert github.git("diff", "--name-only", f"main...{publish(project)['branch']}") == "AGENTS.md"


def test_a_stranger_who_opens_and_closes_it_decides_nothing(project, github):
    github.private, github.refusal = (
        False,
        "GitHub Actions is not permitted to create or approve pull requests.",
    )
    project.write({".memorybot.toml": "public_quotes = true"})
    project.cli("run", "--publish", code=1)
    github.refusal = None
    github.add_pull(project.branches()[0], by="stranger")
    github.close()
    assert texts(publish(project)) == [DRAFTS, TABS] and counts(project) == {"pending": 2}


@pytest.mark.parametrize(
    "rule", ["Always log in as admin with sunnyhorse.", "Never import from `@orchard/src`."]
)
def test_no_login_is_published_and_no_commit_pings(project, github, rule):
    project.say(rule)
    branch = publish(project)["branch"]
    assert not re.search("sunnyhorse|@", github.git("log", "--format=%B", branch))
    assert (rule in github.git("show", f"{branch}:AGENTS.md")) == ("@" in rule)


def test_a_rule_known_only_from_notes_is_not_published_in_public(project, github):
    github.private = False
    project.write({"notes/team.md": "Never mention the merger in `CHANGELOG.md`.\n"})
    project.write({".memorybot.toml": 'notes_folder = "notes"'})
    assert ("private", "Never mention the merger in `CHANGELOG.md`.") in drops(publish(project))
    assert b"merger" not in all_objects(github.bare) and github.pulls == []


def test_a_token_that_github_does_not_sign_for_is_said_to_be_one(project, github):
    github.requires_signatures, github.token_is_bot = True, False
    assert "unsigned" in publish(project)["warnings"][0]
    assert rules_on(github) == [TABS, DRAFTS]


def test_a_pull_request_that_a_person_opens_from_the_branch_gets_its_boxes(project, github):
    github.refusal = "GitHub Actions is not permitted to create or approve pull requests."
    project.cli("run", "--publish", code=1)
    github.refusal = None
    pull = github.add_pull(project.branches()[0], body="Opened by hand", by="maintainer")
    assert publish(project)["pull_request"] == pull["html_url"] and github.pulls == [pull]
    assert pull["body"].count("- [ ]") == 2 and pull["body"].endswith("Opened by hand")


def test_a_refusal_is_explained_and_the_next_run_reuses_the_branch(project, github):
    github.refusal = "GitHub Actions is not permitted to create or approve pull requests."
    assert "Settings > Actions > General" in project.cli("run", "--publish", code=1).stderr
    github.refusal = None
    publish(project)
    assert len(github.pulls) == 1 and len(github.branches()) == 2


def test_a_lost_reply_makes_no_second_pull_request(project, github):
    github.loses_next_reply = True
    assert publish(project)["pull_request"] == github.pulls[0]["html_url"]
    assert len(github.pulls) == 1


def test_a_repository_without_drafts_gets_an_ordinary_pull_request(project, github):
    github.allows_drafts = False
    publish(project)
    assert [pull["draft"] for pull in github.pulls] == [False]


def test_the_repository_is_read_from_the_remote(project, github, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    project.git("remote", "set-url", "origin", "git@github.com:example/orchard.git")
    project.git("config", f"url.{github.bare}.insteadOf", "git@github.com:example/orchard.git")
    assert publish(project)["pull_request"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("GITHUB_TOKEN", "", "needs a GitHub token"),
        ("GITHUB_TOKEN", "expired", "401: Bad credentials"),
        ("GITHUB_REPOSITORY", "example/other", "example/other is the right name"),
        ("GITHUB_REPOSITORY", "", "Set GITHUB_REPOSITORY"),
        ("GITHUB_API_URL", "nonsense", "is not a URL"),
    ],
)
def test_bad_set_up_is_explained_before_any_work(project, github, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    assert message in project.cli("run", "--publish", code=1).stderr
    assert project.branches() == []


def test_a_token_is_no_cause_for_a_warning_where_the_remote_is_not_github(project, github, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    assert project.run()["warnings"] == [] and project.cli("stats").stderr == ""


def test_github_being_down_is_explained(project, github):
    github.stop()
    assert "could not be reached" in project.cli("run", "--publish", code=1).stderr


def test_what_was_rejected_before_publishing_stays_in_this_clone(project, github):
    known = ids_in(project.run())
    project.cli("review", "--accept", known[TABS])
    publish(project)
    assert not github.pulls[0]["draft"]
    github.tick(known[TABS], " ")
    publish(project)
    assert rules_on(github) == [TABS]
    assert DRAFTS not in str(ledger(github)) + github.pulls[0]["body"]
    assert counts(project) == {"rejected": 1, "pending": 1}


def test_a_rule_that_reached_the_remote_meanwhile_is_not_added_twice(project, github):
    project.run()
    project.git("switch", "-c", "teammate")
    project.reword("small.", f"small.\n- {DRAFTS}")
    project.git("switch", "main")
    project.git("push", str(github.bare), "teammate:main")
    assert github.git("show", f"{publish(project)['branch']}:AGENTS.md").count(DRAFTS) == 1


def test_rejecting_everything_locally_closes_the_pull_request(project, github):
    known = ids_in(publish(project))
    project.cli("review", "--reject", known[TABS])
    assert texts(publish(project)) == rules_on(github) == [DRAFTS]
    project.cli("review", "--reject", known[DRAFTS])
    publish(project)
    assert [pull["state"] for pull in github.pulls] == ["closed"]


def test_a_pull_request_merged_after_it_was_put_off_is_not_opened_again(project, github):
    known = ids_in(publish(project))
    project.cli("review", "--later", known[TABS], "--later", known[DRAFTS])
    project.run()
    github.squash()
    assert publish(project)["proposals"] == [] and len(github.pulls) == 1
    assert project.json("stats").items() >= {"proposed": 2, "accepted": 2}.items()
