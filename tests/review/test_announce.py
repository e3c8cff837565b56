"""Reviewers and the Slack notice."""

import pytest

from tests.support.memory_pr import TABS, set_up_team

OWNERS = """\
# Everything, unless a later line says otherwise.
*            @everyone
*.md         @writer @example/docs docs@example.com  # @commented
docs/*       @nobody
[A]GENTS.md  @nobody
"""


@pytest.fixture(autouse=True)
def team(project, github):
    project.say(TABS)
    github.permissions |= dict.fromkeys(("writer", "everyone", "lead"), "write")
    github.teams = {"docs"}


def asked(github):
    pull = github.pulls[0]
    return [person["login"] for person in pull["requested_reviewers"]] + [
        team["slug"] for team in pull["requested_teams"]
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [("", ["writer", "docs"]), ('reviewers = ["stranger", "@lead"]', ["lead"]), ("reviewers = []", [])],
)
def test_reviewers_come_from_the_settings_or_else_codeowners(project, github, settings, expected):
    project.write({".github/CODEOWNERS": OWNERS.replace("\n", "\r\n"), "CODEOWNERS": "* @everyone"})
    set_up_team(project, settings)
    warnings = project.run("--publish")["warnings"]
    assert asked(github) == expected and len(warnings) == ("stranger" in settings)
    assert project.run("--publish")["warnings"] == []


def test_a_team_that_the_token_cannot_see_is_explained_and_people_are_still_asked(project, github):
    github.token_sees_teams = False
    set_up_team(project, 'reviewers = ["example/docs", "lead"]')
    (warning,) = project.run("--publish")["warnings"]
    assert warning.startswith("example/docs was not asked")
    assert "422: Validation Failed. Could not resolve to a node" in warning
    assert "Name people in `reviewers`" in warning and asked(github) == ["lead"]
    assert project.run("--publish")["warnings"] == []


def test_slack_tags_the_reviewers_once_and_is_tried_again_after_a_failure(project, github, slack):
    ids = '[slack_ids]\nLead = "U012"\n"example/docs" = "S034"'
    set_up_team(project, f'reviewers = ["lead", "example/docs", "writer"]\n{ids}')
    slack.status = 500
    failed = project.cli("run", "--publish")
    assert "Slack was not told" in failed.stderr and "the-secret" not in failed.output
    slack.status = 200
    project.run("--publish")
    project.run("--publish")
    assert sum(path.endswith("/requested_reviewers") for _, path, _ in github.requests) == 3
    link = f"<{github.pulls[0]['html_url']}|example/orchard #1>"
    assert slack.texts == [f"memorybot proposes 1 rule: {link}\nTo review: <@U012>, <!subteam^S034>, writer"]


def test_an_unreachable_webhook_is_not_repeated_in_the_log(project, github, slack):
    slack.stop()
    output = project.cli("run", "--publish").output
    assert "could not be reached" in output and "the-secret" not in output and len(github.pulls) == 1


def test_a_committed_file_cannot_name_the_webhook(project):
    project.write({".memorybot.toml": 'slack_webhook = "https://example.com"'})
    assert "MEMORYBOT_SLACK_WEBHOOK" in project.cli("run", code=1).stderr
