"""On a public repository, nothing from a session or a note is published until a person has read it."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from memorybot.git import Repository
from memorybot.store.job_state import StateRef
from tests.support.evidence import STANDING, STANDING_RULE
from tests.support.memory_pr import (
    DRAFTS,
    TABS,
    counts,
    drop_model,
    ids_in,
    open_pulls,
    runner,
    set_up_team,
    teach_one_rule,
)
from tests.support.project import drops, texts
from tests.support.team import all_objects, key_files, public_key
from tests.support.terminal import at_terminal

SECRET = "Never mention the Quince acquisition in commit messages."
QUESTION = "Publish it?"


@pytest.fixture(autouse=True)
def public(github):
    github.private = False


def share(sharer, *messages):
    session = sharer.say(*messages)
    sharer.cli("share")
    return session


def job(github):
    return runner(github).run("--publish", "--job")


def published(github):
    """All that a reader of the repository can get."""
    return (all_objects(github.bare).decode(errors="replace") + str(github.pulls)).lower()


def test_the_job_holds_a_sessions_rule_back_and_says_how_many(sharer, github, slack, tmp_path, monkeypatch):
    share(sharer, SECRET, TABS, "Always keep each pull request small.")
    summary = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    log = runner(github).cli("run", "--publish", "--job").output
    assert github.pulls == [] and "quince" not in published(github)
    (notice,) = slack.texts
    for text in (log, summary.read_text(), notice):
        assert "2 private rules" in text and "run --publish" in text and "Quince" not in text
    refs = github.git("for-each-ref")
    assert [text for why, text in drops(job(github)) if why == "private"] == [SECRET, TABS]
    assert github.git("for-each-ref") == refs


def test_a_pull_requests_rule_is_published_however_many_private_ones_wait(sharer, github, slack):
    for _ in range(2):
        share(sharer, *(f"Never deploy `quince{number}` by hand." for number in range(22)))
    github.merged_pull("Add a page")
    github.review_comment(STANDING)
    assert texts(job(github)) == [STANDING_RULE] and "quince" not in published(github)
    (notice,) = slack.texts
    assert "proposes 1 rule" in notice and "private rules" in notice


def test_a_rule_from_both_is_published_in_the_pull_requests_words(sharer, github, model):
    teach_one_rule(
        model, {"YAML for Quince": "Never use tabs in YAML for Quince.", "YAML in this repo": TABS}
    )
    share(sharer, "Never use tabs in YAML for Quince.")
    assert job(github)["proposals"] == []
    github.merged_pull("Add a page")
    github.review_comment("Never use tabs in YAML in this repo.")
    (proposal,) = job(github)["proposals"]
    assert len(proposal["evidence"]) == 2 and "quince" not in published(github)


def test_someone_with_the_key_releases_the_jobs_wording_with_no_model(sharer, github, model, monkeypatch):
    model.teach("tabs again", TABS)
    model.teach("the Quince deal", SECRET)
    share(sharer, "ugh, tabs again")
    share(sharer, "ugh, you named the Quince deal")
    assert drops(job(github)) == [("private", SECRET), ("private", TABS)]
    with monkeypatch.context() as patch:
        drop_model(patch)
        screen = at_terminal(runner(github), "run", "--publish", keys="n\ny\n")
    assert screen.count(QUESTION) == 2 and screen.index("Quince") < screen.index(TABS)
    assert TABS in github.pulls[0]["body"]
    assert "quince" not in published(github) and "ugh, " not in published(github)
    assert drops(job(github)) == [("private", SECRET)]
    assert QUESTION not in at_terminal(runner(github), "run", "--publish")


def test_a_rejection_stops_the_asking_and_the_counting_until_it_is_reopened(sharer, github, slack):
    share(sharer, SECRET)
    job(github)
    reader = runner(github)
    assert at_terminal(reader, "run", "--publish", keys="r\n").count(QUESTION) == 1
    for _ in range(2):
        assert drops(job(github)) == [("rejected", SECRET)]
    assert QUESTION not in at_terminal(runner(github), "run", "--publish")
    assert len(slack.texts) == 1 and "quince" not in published(github) and counts(reader) == {"rejected": 1}
    reader.cli("review", "--reopen", *reader.sql("SELECT id FROM v_proposals")[0])
    at_terminal(reader, "run", "--publish", keys="y\n")
    assert SECRET in github.pulls[0]["body"]


def test_a_released_rule_that_is_put_off_returns_unasked(sharer, github):
    share(sharer, TABS)
    job(github)
    reader = runner(github)
    at_terminal(reader, "run", "--publish", keys="y\n")
    github.comment(f"/memorybot later {reader.sql('SELECT id FROM v_proposals')[0][0]}")
    assert texts(job(github)) == [TABS] and len(github.pulls) == 2


def test_a_waiting_rule_goes_with_its_session(sharer, github):
    session = share(sharer, SECRET)
    job(github)
    sharer.cli("forget", session.id)
    assert "Quince" not in at_terminal(runner(github), "run", "--publish")
    assert job(github)["dropped"] == []


def test_without_the_key_nothing_is_shown(sharer, github, home):
    share(sharer, SECRET)
    job(github)
    key_files(home)[0].unlink()
    assert "Quince" not in at_terminal(runner(github), "run", "--publish")


def test_public_quotes_opts_out(sharer, github):
    sharer.push({".memorybot.toml": "public_quotes = true\n" + (sharer.root / ".memorybot.toml").read_text()})
    share(sharer, TABS)
    assert texts(job(github)) == [TABS] and TABS in github.pulls[0]["body"]


@pytest.mark.parametrize("has_branch", [False, True])
def test_ones_own_rules_are_asked_about_too(project, github, has_branch):
    project.say(SECRET, days_ago=1)
    project.say(TABS, days_ago=2)
    project.say(DRAFTS, days_ago=3)
    if has_branch:
        project.run()
    branches = project.branches()
    assert [why for why, _ in drops(project.run("--publish"))] == ["private"] * 3
    assert github.pulls == [] and project.branches() == branches and TABS.lower() not in published(github)
    at_terminal(project, "run", "--publish", keys="r\ny\n\n")
    assert TABS in github.pulls[0]["body"]
    assert "quince" not in published(github) and DRAFTS.lower() not in published(github)
    github.close()
    project.cli("sync")
    assert texts(project.run()) == [DRAFTS]


def test_a_branch_with_a_persons_commits_is_published_whole_or_not_at_all(project, github):
    project.say(SECRET, TABS)
    project.git("switch", project.run()["branch"])
    project.commit({"note.txt": "mine"})
    project.git("switch", "main")
    assert "was not published" in at_terminal(project, "run", "--publish", keys="y\nn\n")
    assert "quince" not in published(github)
    at_terminal(project, "run", "--publish", keys="y\ny\n")
    assert len(open_pulls(github)) == 1


def test_only_those_that_get_a_place_are_asked_about(project, github):
    set_up_team(project, "max_proposals = 1")
    project.say(SECRET, TABS, DRAFTS)
    assert at_terminal(project, "run", "--publish", keys="n\ny\n").count(QUESTION) == 2
    assert len(ids_in(project.run("--publish"))) == 1


def test_a_published_line_does_not_carry_a_new_private_reason_out(sharer, github, model):
    model.teach("tabs again", TABS, why="Tabs break the parser.")
    model.teach("ugh, tabs broke", TABS, why="Tabs broke the Quince demo.")
    solo = runner(github)
    solo.say("no, tabs again")
    at_terminal(solo, "run", "--publish", keys="y\n")
    github.comment(f"/memorybot later {solo.sql('SELECT id FROM v_proposals')[0][0]}")
    share(sharer, "ugh, tabs broke the Quince demo")
    assert texts(job(github)) == [TABS] and "quince" not in published(github)


def test_a_model_words_a_pull_requests_rule_without_seeing_sessions(sharer, github, model):
    model.teach("never use tabs", TABS)
    share(sharer, "never use tabs, they broke the Quince demo")
    github.merged_pull("Add a page")
    github.review_comment("Reviewer here: never use tabs")
    assert texts(job(github)) == [TABS]
    seen = [("Quince" in prompt, "Reviewer here" in prompt) for prompt in model.prompts("Extraction")]
    assert seen == [(True, False), (False, True)]


@pytest.mark.parametrize("has_wordings", [False, True])
def test_a_private_wording_leaves_with_its_session(sharer, github, home, has_wordings):
    share(sharer, "Never use tabs in YAML for Quince.")
    job(github)
    state = StateRef(Repository(sharer.root), key_files(home)[0].read_text().split())
    (lesson,) = state.found.state.lessons
    (said,) = lesson.quotes
    later = datetime.now(UTC) + timedelta(days=60)
    origin = said.origin.but(id="review", sighting="pull:1", kind="review", pull=1, private=False, at=later)
    quotes = (said, said.but(text=TABS, origin=origin, rule=TABS))
    lesson = lesson.but(quotes=tuple(quote if has_wordings else quote.but(rule="") for quote in quotes))
    state.replace(state.found.state.but(lessons=(lesson,)), public_key(sharer))
    with time_machine.travel(datetime.now(UTC) + timedelta(days=100)):
        job(github)
        assert texts(job(github)) == [TABS] * has_wordings
    assert "quince" not in published(github)


def test_a_backlog_is_counted_whole(sharer, github, slack):
    share(sharer, *(f"Never deploy `quince{number}` by hand." for number in range(30)))
    job(github)
    assert "30 private rules" in slack.texts[0]


@pytest.mark.parametrize("way", ["review", "publish"])
def test_a_rejection_on_a_local_branch_reaches_the_jobs_other_wording(
    sharer, github, model, monkeypatch, way
):
    model.teach("Never mention the Quince", "Keep the Quince acquisition out of git history.")
    share(sharer, SECRET)
    job(github)
    with monkeypatch.context() as patch:
        drop_model(patch)
        (proposal,) = sharer.run()["proposals"]
        if way == "review":
            sharer.cli("review", "--reject", proposal["id"])
        assert at_terminal(sharer, "run", "--publish", keys="r\n").count(QUESTION) == (way == "publish")
    assert [why for why, _ in drops(job(github))] == ["rejected"]


def test_what_a_teammate_rejected_leaves_ones_own_branch_unasked(sharer, github):
    share(sharer, SECRET)
    job(github)
    sharer.run()
    at_terminal(runner(github), "run", "--publish", keys="r\n")
    assert QUESTION not in at_terminal(sharer, "run", "--publish") and sharer.branches() == []


@pytest.mark.parametrize("uses_model", [False, True])
def test_rejecting_one_rule_of_a_message_leaves_its_other(sharer, github, request, uses_model):
    message = f"{SECRET} {TABS}"
    if uses_model:
        request.getfixturevalue("model").teach(message, SECRET)
        request.getfixturevalue("model").teach(message[1:], TABS, quote=message)
    share(sharer, message)
    job(github)
    reader = runner(github)
    assert at_terminal(reader, "run", "--publish", keys="r\nn\n").count(QUESTION) == 2
    assert [why for why, _ in drops(reader.run("--publish"))] == ["private", "rejected"]
    assert [why for why, _ in drops(job(github))] == ["private", "rejected"]


def test_a_rule_that_only_resembles_one_that_the_job_holds_waits_too(sharer, github):
    narrower = "Never use tabs in YAML files."
    share(sharer, TABS)
    job(github)
    reader = runner(github)
    reader.say(narrower)
    assert drops(reader.run("--publish")) == [("private", narrower), ("private", TABS)]


def test_ones_own_wording_is_listed_when_it_gives_way_to_the_jobs(sharer, github, model, monkeypatch):
    theirs = "Keep the Quince acquisition out of git history."
    model.teach("Never mention the Quince", theirs)
    share(sharer, SECRET)
    job(github)
    drop_model(monkeypatch)
    result = sharer.run("--publish")
    assert drops(result) == [("private", theirs), ("superseded", SECRET)]
    assert [theirs in drop["detail"] for drop in result["dropped"] if drop["why"] == "superseded"] == [True]
