"""Each run goes on where the last one stopped, whatever happened in between."""

import shutil

import pytest

from tests.support.evidence import (
    CORRECTION,
    STANDING,
    STANDING_RULE,
    bookmark,
    busy_week,
    dated,
    day,
    gathered,
    merged,
    pulled,
    sources,
)
from tests.support.fake_github.clock import now, stamp
from tests.support.memory_pr import runner
from tests.support.project import Project, drops, git, texts


def said_on(github, days_ago, text, **options):
    merged(github, days_ago)
    return dated(github, github.review_comment(text, **options), days_ago)


def reviews_read(github):
    return [
        int(request.path.split("/")[-2]) for request in github.requests if request.path.endswith("/reviews")
    ]


def test_a_week_of_200_pull_requests_takes_the_job_under_300_requests(project, github):
    busy_week(github)
    github.requires_signatures = True
    pulled(project).cli("sync")
    result = project.run("--publish", "--job")
    assert (texts(result), result["warnings"]) == ([STANDING_RULE, "Never use `var` in this repo."], [])
    assert len(github.requests) < 300
    github.requests.clear()
    runner(github).run("--publish", "--job")
    assert len(github.requests) <= 12


def test_more_than_200_are_read_oldest_first_and_the_first_run_has_30_days(project, github):
    said_on(github, 31, "Never use `var` in this repo.")
    for number in range(202):
        merged(github, 20 - number // 110)
    said_on(github, 2, STANDING)
    first = project.run()
    assert (texts(first), reviews_read(github)) == ([], list(range(2, 202)))
    assert first["warnings"] == ["3 pull requests left for the next run, as one reads at most 200."]
    github.requests.clear()
    assert (texts(project.run()), reviews_read(github)) == ([STANDING_RULE], [202, 203, 204])


def test_later_runs_have_no_window(project, github):
    merged(github, 100)
    project.run("--as-of", day(95))
    said_on(github, 80, STANDING)
    assert texts(project.run()) == [STANDING_RULE]


@pytest.mark.parametrize(
    ("where", "status"),
    [
        ("/pulls$", 403),
        ("/pulls/comments", "rate limit"),
        ("/issues/comments", 403),
        ("/pulls/1/reviews", 403),
        ("/permission", 403),
        ("/reviews", "rate limit"),
    ],
)
def test_the_next_run_finishes_what_a_failure_left(project, github, where, status):
    said_on(github, 9, STANDING)
    said_on(github, 2, "Never use `var` in this repo.", by="developer")
    project.say("Never commit `.env` files.")
    github.fail(where, status, times=None)
    first = project.run("--dry-run")
    assert "Never commit `.env` files." in texts(first)
    (warning,) = first["warnings"]
    assert "next run" in warning
    assert "pnpm" not in warning
    project.git("branch", "-D", project.run()["branch"])
    github.heal()
    result = project.run()
    learned = {*texts(result), *(text for _, text in drops(result))}
    assert (learned, result["warnings"]) == (
        {STANDING_RULE, "Never use `var` in this repo.", "Never commit `.env` files."},
        [],
    )


def test_pull_requests_that_keep_failing_hold_up_no_others(project, github):
    for _ in range(3):
        merged(github, 9)
    said_on(github, 2, STANDING)
    github.fail("/pulls/[123]/reviews", 403, times=None)
    first = gathered(project)
    assert first.evidence == []
    assert STANDING in [item.text for item in gathered(project, first.bookmark).evidence]


def test_a_pull_request_that_changes_during_paging_is_read_next_time(project, github):
    for _ in range(101):
        merged(github, 9, by="helper[bot]")
    merged(github, 1)
    github.after("GET .*/pulls$", lambda: github.review(STANDING, number=1))
    first = project.run()
    assert (texts(first), sorted(reviews_read(github))) == ([], list(range(2, 103)))
    assert texts(project.run()) == [STANDING_RULE]


def test_a_comment_that_is_deleted_during_paging_hides_no_other(project, github):
    merged(github, 1, open_for=20)
    for number in range(101):
        text = STANDING if number == 100 else f"The case numbered {number} reads well."
        dated(github, github.comment(text), 10 - number / 20)
    github.pull()["updated_at"] = stamp(now(1))
    deletion = github.after("/issues/comments", lambda: github.comments.pop(0))
    assert (texts(project.run()), deletion.fired) == ([STANDING_RULE], 1)


def test_late_and_edited_comments_are_read_and_count_once(project, github, inferring):
    inferring.teach(STANDING, STANDING_RULE)
    inferring.teach("Never use `var` in this repo.", "Never use `var` in this repo.")
    merged(github, 400)
    edited = said_on(github, 9, CORRECTION)
    merged(github, 3)
    assert len(drops(project.run())) == 1
    edited.update(body=f"{CORRECTION} {STANDING}", updated_at=stamp())
    github.comment("Never use `var` in this repo.", number=1)
    result = project.run()
    assert texts(result) == [STANDING_RULE, "Never use `var` in this repo."]
    assert [(drop["why"], len(drop["evidence"])) for drop in result["dropped"]] == [("waiting", 1)]
    assert sources(project.run()) == sources(result)


def test_comments_made_while_it_was_open_are_read_once_it_merges(project, github):
    pull = github.add_pull("slow", created_at=stamp(now(20)))
    dated(github, github.review_comment(STANDING), 19)
    merged(github, 2)
    assert texts(project.run()) == []
    github.update(pull, state="closed", merged_at=stamp(), closed_at=stamp())
    assert texts(project.run()) == [STANDING_RULE]


def test_as_of_ignores_later_words_and_leaves_them_for_later(project, github, inferring):
    inferring.teach(STANDING, STANDING_RULE)
    said_on(github, 9, CORRECTION)
    dated(github, github.review(STANDING), 2)
    said_on(github, 3, CORRECTION)
    assert texts(project.run("--as-of", day(5))) == []
    assert len(texts(project.run())) == 2


def test_the_bookmark_stays_without_a_token_and_a_bad_one_is_explained(project, github, monkeypatch):
    said_on(github, 9, STANDING)
    project.run()
    before = bookmark(project)
    monkeypatch.delenv("GITHUB_TOKEN")
    project.say("Never use `var`.")
    project.run()
    assert bookmark(project) == before != ""
    project.sql("UPDATE bookmarks SET bookmark = '[broken'")
    assert "starts afresh" in project.run()["warnings"][0]
    project.sql("""UPDATE bookmarks SET bookmark = '{"format": 99}'""")
    assert "Upgrade memorybot" in project.cli("run", code=1).output


def test_a_server_error_that_outlasts_the_retries_loses_nothing(project, github):
    said_on(github, 9, STANDING)
    github.fail("/issues/comments", 502, times=None)
    assert "next run" in project.run()["warnings"][0]
    github.heal()
    assert texts(project.run()) == [STANDING_RULE]


def test_a_first_run_in_the_future_loses_nothing(project, github):
    said_on(github, 9, STANDING)
    project.run("--as-of", day(-400))
    assert texts(project.run()) == [STANDING_RULE]


def test_boilerplate_is_remembered_for_quieter_weeks(project, github):
    greeting = "Thank you for contributing to the project. " * 7 + STANDING
    for pulls in (3, 2):
        for _ in range(pulls):
            merged(github, pulls, body="Never edit generated files by hand.", by="developer")
            dated(github, github.comment(greeting), pulls)
        assert texts(project.run()) == []


def test_a_comment_on_a_long_open_pull_request_does_not_answer_itself(project, github):
    merged(github, 2, open_for=900)
    dated(github, github.review_comment(STANDING), 2)
    assert [item.context for item in gathered(project).evidence if item.text == STANDING] == ["on app.py"]


@pytest.mark.parametrize("option", ["--depth=1", "--filter=tree:0"])
def test_a_clone_without_its_history_is_read(project, github, origin, option):
    project.commit({".github/pull_request_template.md": "## Summary\n", "notes/a.md": f"{STANDING}\n"})
    project.push({".memorybot.toml": 'notes_folder = "notes"\n'})
    github.merged_pull("Add a page")
    github.comment("Never use `var` in this repo.")
    git(origin, "config", "uploadpack.allowFilter", "true")
    clone = Project(project.root.with_name("thin"), project.home, clone_of=origin)
    shutil.rmtree(clone.root)
    git(project.home, "clone", "-q", option, origin.as_uri(), clone.root)
    assert texts(clone.run("--dry-run")) == [STANDING_RULE, "Never use `var` in this repo."]
