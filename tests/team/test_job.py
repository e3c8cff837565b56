"""The weekly job on empty runners: its state in a ref, and a log that holds nobody's words."""

import json
import subprocess
import zlib
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from memorybot.git import Repository
from memorybot.records import Run
from memorybot.report.runs import fetch_job_runs
from memorybot.store.job_state import JobRun, SavedState, StateRef
from memorybot.store.sealing import Opener, new_private_key
from tests.support.evidence import (
    CORRECTION,
    CORRECTION_RULE,
    FRUIT,
    STANDING,
    STANDING_RULE,
    fruit_in,
    say_amid_fruit,
)
from tests.support.fake_model import editing
from tests.support.memory_pr import DRAFTS, TABS, ledger, rules_on, runner, set_up_team
from tests.support.project import drops, texts
from tests.support.runs import reading, shown, whole_runs
from tests.support.team import all_objects, key_files

STATE = "refs/memorybot/state"
WAITING = "don't mock the database layer"


def job(github, *flags):
    return runner(github).run("--publish", "--job", *flags)


def share(sharer, *messages):
    session = sharer.say(*messages)
    sharer.cli("share")
    return session


def opened_state(github, home):
    sealed = subprocess.check_output(["git", "show", f"{STATE}:state"], cwd=github.bare)
    return zlib.decompress(Opener(key_files(home)[0].read_text().split()).open(sealed))


def test_a_rerun_calls_no_model_and_writes_nothing(sharer, github, model):
    model.teach("tabs again", TABS)
    model.teach("drafts again", DRAFTS)
    share(sharer, "ugh, tabs again", "ugh, drafts again")
    assert job(github, "--max-proposals", "1")["usage"]["calls"] > 0
    again = job(github)
    assert again["usage"]["calls"] == 0 and [why for why, _ in drops(again)] == ["waiting"]
    refs = github.git("for-each-ref")
    job(github)
    assert github.git("for-each-ref") == refs
    assert github.git("rev-list", "--count", STATE) == "1"
    assert b"ugh, " not in all_objects(github.bare)

    (second, _), (first, first_calls) = whole_runs(runner(github), fetch=True)
    assert (first.is_job, first.is_new, first.end) == (True, True, "finished")
    assert first.pull_url == second.pull_url == github.pulls[0]["html_url"] and not second.is_new
    assert "ugh, tabs again" in first_calls[0].prompt and first.usage.calls == len(first_calls)
    assert "compare" in [usage.step for usage in second.steps if usage.cached]


def test_a_run_that_the_model_fails_goes_on_from_there_next_week(sharer, github, model):
    model.teach("tabs again", TABS)
    share(sharer, "ugh, tabs again")
    model.replies["Triage"] = lambda prompt: model.failures.append(400) or {"keep": [1]}
    runner(github).cli("run", "--publish", "--job", code=1)
    assert texts(job(github)) == [TABS]
    assert [step for step, _ in model.steps()].count("Triage") == 1
    (_, second_calls), (failed, first_calls) = whole_runs(sharer, fetch=True)
    assert (failed.end, failed.usage.input_tokens) == ("failed", 1000) and "struggling" in failed.funnel.error
    hit = next(call for call in second_calls if call.step == "triage")
    assert hit.usage.cached and hit.prompt and hit.prompt in [call.prompt for call in first_calls]


@pytest.mark.parametrize("echo", ["input", "failed_generation"])
def test_a_providers_error_brings_nobodys_words_into_the_log(sharer, github, model, echo):
    def refuse(method, path, headers, body):
        words = body["messages"][0]["content"] if echo == "input" else "Keep quince out."
        return 400, {"error": {"message": f"Not valid: {json.dumps({echo: words})}"}}

    model.handle = refuse
    share(sharer, "ugh, quince again")
    log = runner(github).cli("run", "--publish", "--job", code=1).output
    assert "Not valid" in log and "quince" not in log


def test_a_teammate_follows_a_published_proposal_to_its_turn_until_that_is_forgotten(
    sharer, github, home, model
):
    model.teach("tabs again", TABS)
    model.teach("quince again", "Keep quince out of YAML.", explicit=False)
    session = share(sharer, "ugh, tabs again", "ugh, quince again")
    (proposal,) = job(github)["proposals"]
    teammate = runner(github)
    with reading(teammate, fetch=True) as runs:
        (quote,) = runs.quotes(proposal["id"])
    assert [(quote.origin.id,)] == sharer.sql("SELECT key FROM events WHERE text = 'ugh, tabs again'")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=91)), reading(teammate) as runs:
        assert runs.quotes(proposal["id"]) == () and runs.proposing(proposal["id"]) is None

    # Before the job has heard of it: in its owner's clone, and in one that has only fetched the tombstone.
    teammate.run("--dry-run")
    sharer.cli("forget", session.id)
    assert "ugh, quince again" in shown(teammate)
    teammate.cli("sessions", "--team")
    for clone in (sharer, teammate):
        words = shown(clone, fetch=True)
        assert "Run(" in words and "quince" not in words and "tabs again" not in words
    with reading(teammate) as runs:
        assert runs.quotes(proposal["id"]) == ()

    job(github)
    assert b"quince" not in opened_state(github, home) and b"tabs again" not in opened_state(github, home)
    assert sum(run.usage.calls for run, _ in whole_runs(sharer, fetch=True)) > 2

    key_files(home)[0].unlink()
    github.bare.rename(github.bare.with_name("away"))
    assert "were not fetched" in fetch_job_runs(Repository(sharer.root))[0]
    with reading(sharer) as runs:
        assert runs.count() == 0 and "a key that you do not have" in runs.warnings[0]


def test_the_log_and_the_summary_have_counts_and_no_words(sharer, github, model, tmp_path, monkeypatch):
    model.teach("ugh, never use tabs", TABS)
    model.teach(WAITING, "Do not mock the database layer.", explicit=False)
    share(sharer, "ugh, never use tabs in YAML", WAITING)
    summary = tmp_path / "summary.md"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    log = runner(github).cli("run", "--publish").output
    for text in (log, summary.read_text()):
        assert (
            f"1 proposal in {github.pulls[0]['html_url']}" in text and "1 waiting" in text and "Cost" in text
        )
    public = (
        log + summary.read_text() + str(ledger(github)) + all_objects(github.bare).decode(errors="replace")
    )
    assert "ugh, " not in public and "database layer" not in public


def test_a_forgotten_session_leaves_the_state(sharer, github, model):
    model.teach(WAITING, "Do not mock the database layer.", explicit=False)
    session = share(sharer, WAITING)
    assert len(job(github)["dropped"]) == 1
    sharer.cli("forget", session.id)
    job(github)
    clone = runner(github)
    assert clone.run("--job", "--dry-run")["dropped"] == [] and b"database layer" not in clone.stored_bytes()


def test_a_session_forgotten_before_its_pull_request_could_open_is_not_quoted(sharer, github):
    session = share(sharer, TABS)
    share(sharer, DRAFTS)
    github.fail("POST .*/pulls$", status=403)
    runner(github).cli("run", "--publish", "--job", code=1)
    sharer.cli("forget", session.id)
    job(github)
    assert "tabs" not in github.pulls[0]["body"] and rules_on(github) == [DRAFTS]


def test_a_sessions_words_leave_the_state_with_its_digest(sharer, github, home, model):
    model.teach(WAITING, "Do not mock the database layer.", explicit=False)
    share(sharer, WAITING)
    with time_machine.travel(datetime.now(UTC) + timedelta(days=60)):
        job(github)
    assert f"person: {WAITING}".encode() in opened_state(github, home)
    with time_machine.travel(datetime.now(UTC) + timedelta(days=91)):
        assert len(job(github)["dropped"]) == 1
        assert b"database layer" not in opened_state(github, home)
        assert job(github)["dropped"] == []


def test_what_has_expired_leaves_the_state_and_what_is_still_shared_is_not_read_again(sharer, github, home):
    def after(days):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=days)):
            job(github)
        state = json.loads(opened_state(github, home))
        sizes = map(len, (state["engines"]["builtin"]["evidence"], state["sessions"], state["lessons"]))
        return *sizes, sum(state["runs"][0]["run"]["counts"]["read"].values())

    share(sharer, "hello")
    resumed = share(sharer, "good morning")
    github.merged_pull("Add a column", by="visitor", repository="visitor/orchard")
    github.review_comment(CORRECTION)
    assert after(0) == (3, 2, 1, 3)
    with time_machine.travel(datetime.now(UTC) + timedelta(days=80)):
        resumed.human("good evening").save()
        sharer.cli("share")
    assert after(100) == (2, 2, 1, 1)
    assert after(195) == (0, 1, 0, 0)


def test_a_rule_that_was_put_off_outlasts_its_quotes(sharer, github):
    share(sharer, TABS)
    (proposal,) = job(github)["proposals"]
    with time_machine.travel(datetime.now(UTC) + timedelta(days=91)):
        github.comment("Still thinking.")
        job(github)
        github.comment(f"/memorybot later {proposal['id']}")
        assert texts(job(github)) == [TABS] and len(github.pulls) == 2


def test_a_failure_and_a_wrong_key_are_shown_on_the_runs_page(sharer, github, home, tmp_path, monkeypatch):
    share(sharer, TABS)
    key_files(home)[0].unlink()
    monkeypatch.setenv("MEMORYBOT_KEY", new_private_key())
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    assert "::warning::MEMORYBOT_KEY is not the key" in runner(github).cli("run", "--publish").stderr
    github.fail("GET /repos", status=401)
    runner(github).cli("run", "--publish", code=1)
    assert "**Failed:** GitHub answered 401" in (tmp_path / "summary.md").read_text()


def test_without_the_key_sealed_state_is_left_as_it_is(sharer, github, home):
    share(sharer, WAITING)
    job(github)
    state = github.git("rev-parse", STATE)
    key_files(home)[0].unlink()
    assert "Progress was not saved" in job(github)["warnings"][-1]
    assert github.git("rev-parse", STATE) == state


def test_sessions_shared_in_plain_text_still_never_reach_unsealed_state(project, github):
    set_up_team(project, "share_plain_text = true")
    project.cli("install", "--share")
    share(project, TABS)
    result = job(github)
    assert texts(result) == [TABS] and "must be sealed" in result["warnings"][0]
    state = json.loads(github.git("show", f"{STATE}:state"))
    ((run, calls),) = [(entry["run"], entry["calls"]) for entry in state["runs"]]
    assert (run["counts"]["proposals"], run["funnel"], calls) == (1, None, [])
    assert state["engines"] == {} and state["lessons"] == state["sessions"] == []


@pytest.mark.parametrize(
    ("content", "code", "said"), [("{broken", 0, "damaged"), ('{"format": 2}', 1, "newer")]
)
def test_damaged_state_is_started_afresh_and_newer_state_is_kept(github, content, code, said):
    github.push("scratch", {"state": content})
    github.git("update-ref", STATE, "scratch")
    assert said in runner(github).cli("run", "--publish", "--job", code=code).stderr
    assert (github.git("show", f"{STATE}:state") == content) == bool(code)


def test_state_from_before_runs_were_kept_is_carried_on(github):
    old = {"format": 1, "engines": {"model": {"evidence": ["read"], "bookmark": ""}}, "lessons": []}
    github.push("scratch", {"state": json.dumps(old)})
    github.git("update-ref", STATE, "scratch")
    assert job(github)["warnings"] == []
    state = json.loads(github.git("show", f"{STATE}:state"))
    assert state["engines"]["model"] == old["engines"]["model"] | {"days": [0]} and len(state["runs"]) == 1


def test_a_run_that_only_records_its_failure_takes_no_other_runs_turn(github):
    github.merged_pull("Add a page")
    github.review_comment(STANDING)
    other = StateRef(Repository(runner(github).root), [])
    failed = JobRun(run=Run(id="other", at=datetime.now(UTC), engine="builtin", end="failed"))
    github.before("GET .*/pulls$", lambda: other.replace(SavedState(runs=(failed,)), None))
    assert texts(job(github)) == [STANDING_RULE]
    reader = runner(github)
    runs = [run for run, _ in whole_runs(reader, fetch=True)]
    assert [(run.end, run.funnel) for run in runs] == [("finished", None), ("failed", None)]
    github.git("update-ref", "-d", STATE)
    assert whole_runs(reader, fetch=True) == []


def test_with_no_key_and_no_digests_it_learns_from_reviews_across_weeks(github, model):
    model.teach(CORRECTION, CORRECTION_RULE, explicit=False)
    github.private = False
    for expected in ([], [CORRECTION_RULE]):
        github.merged_pull("Add a page")
        github.review_comment(CORRECTION)
        result = job(github)
        assert (texts(result), result["warnings"]) == (expected, [])
        assert CORRECTION in github.git("show", f"{STATE}:state")
    assert "1 person, 2 pull requests" in github.pulls[-1]["body"] and CORRECTION in github.pulls[-1]["body"]


def test_a_developers_run_writes_no_state(sharer, github):
    sharer.say(TABS)
    sharer.run("--publish")
    assert github.git("for-each-ref", STATE) == ""


@pytest.mark.parametrize("action", ["add", "skip"])
@pytest.mark.parametrize("end", ["forgotten", "expired", "expired and asked about again"])
def test_what_was_said_around_a_quote_leaves_the_state_though_its_lesson_stays(
    sharer, github, home, model, end, action
):
    def think_aloud(prompt):
        return editing(action=action, thought="It came up over a damson." * ("medlar" in prompt))(prompt)

    github.private = False  # So that the lesson is worded again each week.
    model.teach(TABS, TABS)
    model.replies["Edits"] = think_aloud
    session = say_amid_fruit(sharer, f"That medlar broke. {TABS}")
    sharer.cli("share")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=60)):
        sharer.say(TABS, days_ago=0)
        sharer.cli("share")
        job(github)
        assert fruit_in(opened_state(github, home)) == FRUIT
        if end == "forgotten":
            sharer.cli("forget", session.id)
    if end == "expired and asked about again":
        sharer.push({"AGENTS.md": "# Orchard\n\n- Be brief.\n"})
    with time_machine.travel(datetime.now(UTC) + timedelta(days=61 if end == "forgotten" else 91)):
        job(github)
    state = opened_state(github, home)
    assert fruit_in(state) == [] and [len(lesson["quotes"]) for lesson in json.loads(state)["lessons"]] == [1]


@pytest.mark.parametrize("end", ["forgotten", "expired"])
def test_a_job_that_never_finishes_keeps_no_answer_about_a_session_that_is_gone(
    sharer, github, home, model, end
):
    def fail_after(days):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=days)):
            runner(github).cli("run", "--publish", "--job", code=1)
        return opened_state(github, home)

    model.teach("ugh, quince again", "Keep quince out of YAML.")
    model.teach("tabs again", TABS)
    model.override = lambda schema, _: (400, {"error": {"message": "No."}}) if schema == "Edits" else None
    session = share(sharer, "ugh, quince again")
    with time_machine.travel(datetime.now(UTC) + timedelta(days=60)):
        sharer.say("ugh, tabs again", days_ago=0)
        sharer.cli("share")
    assert "ugh, quince again" in str(json.loads(fail_after(60))["replies"])
    if end == "forgotten":
        sharer.cli("forget", session.id)
    assert b"quince" not in fail_after(91 if end == "expired" else 61)
