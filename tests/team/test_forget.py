"""A forgotten session leaves nothing behind, here or with the job, and stays forgotten."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from memorybot.review import markers
from tests.support.evidence import FRUIT, fruit_in, say_amid_fruit
from tests.support.fake_model import editing, judging
from tests.support.hooks import end_session
from tests.support.memory_pr import (
    TABS,
    counts,
    ids_in,
    in_days,
    recorded,
    rules_on,
    runner,
    sync,
    teach_one_rule,
)
from tests.support.project import drops, texts
from tests.support.runs import shown
from tests.support.team import all_objects, fresh_clone, openings, shared_files
from tests.support.viewing import Viewer

RULE = "never use quince in YAML files"


@pytest.fixture
def two_wordings(model):
    teach_one_rule(model, {"YAML for quince": "Never use tabs in YAML for quince.", TABS: TABS})


def test_the_session_its_lesson_and_its_proposal_go(project):
    session = project.say(RULE)
    project.say("always run the linter before committing")
    branch = project.run()["branch"]
    assert "may keep copies" in project.cli("forget", session.id[:8]).stdout
    assert b"quince" not in project.stored_bytes()
    assert session.id.encode() not in project.stored_bytes()
    assert "quince" not in project.git("log", "-p", branch)
    assert texts(project.run()) == ["Always run the linter before committing."]


def test_a_branch_with_nothing_left_is_deleted(project):
    session = project.say(RULE)
    project.run()
    project.cli("forget", session.id)
    assert project.branches() == []
    assert project.json("stats")["proposed"] == 0


def test_it_is_not_collected_again_in_any_form(project):
    session = project.say(RULE)
    project.say("a subagent's work", isSidechain=True, sessionId=session.id, agentId="a1")
    project.cli("forget", session.id)
    project.cli("forget", session.id)
    session.human("more quince").save()
    session.fork().human("quince in a fork").save()
    project.say("a later subagent", isSidechain=True, sessionId=session.id, agentId="a2")
    project.cli("collect")
    project.cli("collect", session.path)
    assert project.sql("SELECT * FROM events") == project.json("sessions") == []


def test_a_rule_that_others_taught_too_is_proposed_afresh_in_their_words(project, two_wordings):
    first = project.say("never use tabs in YAML for quince", days_ago=2)
    project.run()
    project.say(TABS, days_ago=1)
    project.cli("review", "--later", project.run()["proposals"][0]["id"])
    (proposal,) = project.run()["proposals"]
    assert "quince" in proposal["text"] and "2 sessions" in proposal["reason"]
    project.cli("forget", first.id)
    assert project.branches() == [] and b"quince" not in project.stored_bytes()
    (proposal,) = project.run()["proposals"]
    assert proposal["text"] == TABS and "1 session." in proposal["reason"]
    assert counts(project) == {"pending": 1}


def test_an_inferred_rule_needs_its_second_sighting_again(project, model):
    model.teach("mock the database layer", "Don't mock the database layer.", explicit=False)
    first = project.say("don't mock the database layer")
    project.say("please don't mock the database layer")
    assert texts(project.run()) == ["Don't mock the database layer."]
    project.cli("forget", first.id)
    result = project.run()
    assert result["proposals"] == [] and [why for why, _ in drops(result)] == ["waiting"]


def test_a_checked_out_branch_loses_it_at_the_next_run_and_is_not_published_before(project, github):
    session = project.say(RULE)
    project.say(TABS)
    branch = project.run()["branch"]
    project.git("switch", branch)
    assert "still on its branch" in project.cli("forget", session.id).stderr
    assert "forgotten session" in project.cli("run", "--publish", code=1).stderr
    project.git("switch", "main")
    assert texts(project.run("--publish")) == [TABS]
    assert b"quince" not in project.stored_bytes() + all_objects(github.bare)


@pytest.mark.parametrize("uses_model", [False, True])
def test_a_rejection_stays_without_its_words(project, request, uses_model):
    if uses_model:
        request.getfixturevalue("model").teach("use quince", "Keep quince out of YAML.")
    session = project.say(RULE)
    project.say("always run the linter before committing")
    (rejected,) = [proposal["id"] for proposal in project.run()["proposals"] if "quince" in proposal["text"]]
    project.cli("review", "--reject", rejected)
    before = counts(project)
    project.cli("forget", session.id)
    assert b"quince" not in project.stored_bytes() and counts(project) == before and before["rejected"] == 1
    assert "[forgotten]" in Viewer(project).get(f"/proposals/{rejected}").text
    project.say(RULE, days_ago=-1)
    assert [why for why, text in drops(project.run()) if "quince" in text] == ["rejected"]
    project.cli("review", "--reopen", rejected)
    for branch in project.branches():
        project.git("branch", "-D", branch)
    assert ["quince" in text for text in texts(project.run())] == [True]


def test_a_rejection_that_rests_on_other_sessions_too_is_remembered(project):
    first, _ = project.say(RULE), project.say(RULE)
    project.cli("review", "--reject", project.run()["proposals"][0]["id"])
    project.cli("forget", first.id)
    assert [why for why, _ in drops(project.run())] == ["rejected"]


def test_model_requests_and_replies_go(project, model):
    model.teach("quince", "Keep quince out of YAML.", explicit=False)
    session = project.say(RULE)
    project.run()
    assert b"Keep quince" in project.stored_bytes()
    project.cli("forget", session.id)
    assert b"quince" not in project.stored_bytes()
    assert project.sql("SELECT sum(input_tokens) FROM model_calls") == [(1000 * len(model.requests),)]


def on_show(github):
    """The newest pull request's body, the copy that it hides, and its branch."""
    pull = github.pulls[-1]
    is_pushed = pull["head"]["ref"] in github.branches()
    commits = github.git("log", "-p", pull["head"]["ref"]) if is_pushed else ""
    return f"{pull['body']} {markers.recorded_batch(pull['body'])} {commits}"


def test_it_leaves_an_open_pull_request_at_once_even_if_ticked(project, github, model):
    model.teach(f"{RULE}. That upset the marmalade team", "Keep quince out of YAML.")
    model.teach(TABS, TABS)
    session = project.say(f"{RULE}. That upset the marmalade team")
    project.say(TABS)
    ids = ids_in(project.run("--publish"))
    for proposal_id in ids.values():
        github.tick(proposal_id)
    assert github.pulls[0]["html_url"] in project.cli("forget", session.id).stderr
    assert b"marmalade" not in project.stored_bytes()
    assert "quince" not in on_show(github) and TABS in github.pulls[0]["body"] and rules_on(github) == [TABS]
    (withdrawn,) = set(ids.values()) - {ids[TABS]}
    github.comment(f"/memorybot reopen {withdrawn}")
    assert sync(github)["pull_requests"][0]["ticked"] == [ids[TABS]] and "quince" not in on_show(github)
    github.squash()
    assert runner(github).run("--publish")["proposals"] == [] and recorded(github) == {"accepted": 1}


def test_without_a_token_it_leaves_the_pull_request_at_the_next_sync(project, github, monkeypatch):
    session = project.say(RULE)
    project.run("--publish")
    with monkeypatch.context() as patch:
        patch.delenv("GITHUB_TOKEN")
        assert "has not been changed yet" in project.cli("forget", session.id).stderr
    assert "quince" not in project.cli("sync").output
    assert github.pulls[0]["state"] == "closed" and github.branches() == ["main"]
    assert "quince" not in on_show(github) and recorded(github) == {}


def test_the_job_withdraws_it_and_proposes_what_remains(sharer, github, two_wordings):
    session = sharer.say("never use tabs in YAML for quince")
    sharer.cli("share")
    runner(github).run("--publish", "--job")
    sharer.say(TABS)
    sharer.cli("share")
    runner(github).run("--publish", "--job")
    assert "quince" in on_show(github)
    sharer.cli("forget", session.id)
    assert texts(runner(github).run("--publish", "--job")) == [TABS]
    assert [pull["state"] for pull in github.pulls] == ["closed", "open"]
    assert "quince" not in on_show(github) + github.pulls[0]["body"] and recorded(github) == {"pending": 1}


def test_a_rejection_on_github_stands_and_its_quote_goes(project, github):
    session = project.say(RULE)
    project.say(TABS)
    (rejected,) = set((ids := ids_in(project.run("--publish"))).values()) - {ids[TABS]}
    github.comment(f"/memorybot reject {rejected} too vague")
    project.cli("sync")
    project.cli("forget", session.id)
    assert "quince" not in github.pulls[0]["body"] and recorded(github) == {"rejected": 1, "pending": 1}
    assert runner(github).json("stats")["rejections"][0]["reason"] == "too vague"


@pytest.mark.parametrize("was_running", [False, True])
def test_a_teammates_viewer_stops_showing_it(sharer, origin, was_running):
    session = sharer.say(RULE)
    sharer.cli("share")
    teammate = fresh_clone(sharer, origin)
    (proposal,) = teammate.run()["proposals"]
    viewer = Viewer(teammate)
    assert RULE in viewer.get(f"/proposals/{proposal['id']}").text
    sharer.cli("forget", session.id)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=6)):
        viewer = viewer if was_running else Viewer(teammate)
        viewer.get(f"/proposals/{proposal['id']}", status=404)
        pages = [*map(viewer.get, ("/", "/proposals", "/sessions")), viewer.get("/runs").follow("20")]
    assert "quince" not in "".join(page.html for page in pages)


@pytest.mark.parametrize("wanted", ["nothing-like-it", ""])
def test_an_unknown_or_vague_id_erases_nothing(project, wanted):
    session = project.say("hello")
    assert "nothing was erased" in project.cli("forget", session.id, wanted, code=1).stderr
    assert project.turns() == ["hello"]


def test_the_job_obeys_the_tombstone(sharer, origin):
    session = sharer.say(RULE)
    sharer.say("hello")
    sharer.cli("share")
    job = fresh_clone(sharer, origin)
    assert len(job.run()["proposals"]) == 1
    sharer.cli("forget", session.id)
    assert [path.split("/")[0] for path in shared_files(origin)] == ["digests", "forgotten"]
    result = job.run()
    assert result["proposals"] == result["dropped"] == job.branches() == []
    assert "was withdrawn" in result["warnings"][0]
    assert b"quince" not in job.stored_bytes()


def test_a_tombstone_covers_another_clones_copy_but_leaves_its_archive(sharer, origin):
    session = sharer.say(RULE)
    second = fresh_clone(sharer, origin, "second")
    second.cli("collect", session.path)
    second.cli("install", "--share")
    for clone in (sharer, second):
        clone.cli("share")
    sharer.cli("forget", session.id)
    assert openings(sharer) == second.run()["proposals"] == []
    assert second.turns() == [RULE]


@pytest.mark.parametrize("lost", ["store.db", "."])
def test_it_is_not_sent_again_after_the_store_or_the_clone_was_lost(sharer, origin, lost):
    session = sharer.say(RULE)
    sharer.cli("share")
    assert openings(sharer) == [RULE]
    sharer.cli("forget", session.id)
    assert sharer.git("for-each-ref", "refs/memorybot-remote") == ""
    (sharer.state / lost).resolve().rename(sharer.home / "lost")
    sharer.cli("install", "--share")
    sharer.cli("share")
    assert [path.split("/")[0] for path in shared_files(origin)] == ["forgotten"]


def test_with_sharing_off_forget_still_withdraws_and_sends_nothing_new(sharer, origin):
    session = sharer.say(RULE)
    sharer.say("shared")
    sharer.cli("share")
    sharer.say("never sent")
    away = origin.rename(origin.with_name("away"))
    sharer.cli("share", code=1)
    sharer.cli("install", "--no-share")
    assert "not been sent yet" in sharer.cli("forget", session.id, code=1).stderr
    assert b"quince" not in sharer.stored_bytes()
    away.rename(origin)
    end_session(sharer)
    sharer.wait_for_worker()
    assert openings(sharer) == ["shared"]


def test_an_import_from_entire_does_not_bring_it_back_after_the_store_was_lost(sharer):
    session = sharer.say(RULE)
    sharer.cli("share")
    sharer.cli("forget", session.id)
    sharer.git("switch", "-qc", "entire/checkpoints/v1")
    metadata = f'{{"session_id": "{session.id}", "created_at": "2026-03-01T10:00:00Z"}}'
    sharer.commit({"aa/0000000001/0/full.jsonl": session.data(), "aa/0000000001/0/metadata.json": metadata})
    (sharer.state / "store.db").unlink()
    assert sharer.json("collect", "--entire")["sessions"] == 0


@pytest.mark.parametrize("is_late", [False, True])
def test_the_job_withdraws_it_from_a_pull_request_that_a_teammate_opened(sharer, github, is_late):
    session = sharer.say(RULE)
    sharer.cli("share")
    teammate = runner(github)
    teammate.run(*() if is_late else ["--publish"])
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GITHUB_TOKEN")
        sharer.cli("forget", session.id)
    if is_late:  # Without the team's settings, that clone hears of no tombstone.
        runner(github).run("--publish", "--job")
        (teammate.root / ".memorybot.toml").unlink()
        teammate.run("--publish")
    assert "quince" in on_show(github)
    runner(github).run("--publish", "--job")
    assert "quince" not in on_show(github)


def test_a_teammates_stale_quotes_do_not_withdraw_what_was_proposed_afresh(sharer, github, two_wordings):
    session = sharer.say("never use tabs in YAML for quince")
    sharer.say(TABS)
    sharer.cli("share")
    runner(github).run("--publish", "--job")
    teammate = runner(github)
    teammate.run()
    sharer.cli("forget", session.id)
    assert texts(runner(github).run("--publish", "--job")) == [TABS]
    teammate.run()
    teammate.cli("sync")
    assert [pull["state"] for pull in github.pulls] == ["closed", "open"]
    assert "quince" not in shown(teammate)


def test_a_teammates_dry_run_does_not_show_it(sharer, origin):
    session = sharer.say(RULE)
    sharer.cli("share")
    teammate = fresh_clone(sharer, origin)
    teammate.run()
    sharer.cli("forget", session.id)
    assert "quince" not in teammate.cli("run", "--dry-run").output


def test_one_that_was_put_off_goes_though_its_branch_has_a_persons_commits(project):
    session = project.say(RULE)
    project.say(TABS)
    result = project.run()
    (put_off,) = set(ids_in(result).values()) - {ids_in(result)[TABS]}
    project.cli("review", "--later", put_off)
    project.git("switch", result["branch"])
    project.reword("tabs in YAML", "tabs in any YAML")
    project.cli("forget", session.id)
    assert b"quince" not in project.stored_bytes()


def show_a_procedure(project, model):
    model.replies["Edits"] = editing(heading="ship-quince", text="Use it to ship quince.")
    sessions = [project.claude(days_ago=days).human("ship the quince") for days in (1, 2, 3)]
    for session in sessions:
        for command in ("uv build", "git tag quince", "gh release create quince"):
            session.shell(command, "")
    return [session.save() for session in sessions]


def contradict_a_line(project, model):
    model.teach("because quince needs room", "Let each pull request be large, as quince needs room.")
    model.replies["Judgements"] = judging(relation="contradicts", passage=1)
    model.replies["Edits"] = editing(
        action="replace", line=9, old="small", text="large, as quince needs room"
    )
    return [project.say("never keep each pull request small, because quince needs room", days_ago=1)]


@pytest.mark.parametrize("outcome", ["rejected", "expired"])
@pytest.mark.parametrize(("kind", "work"), [("skill", show_a_procedure), ("rewrite", contradict_a_line)])
def test_other_kinds_keep_their_decision_too(project, model, kind, work, outcome):
    sessions = work(project, model)
    (proposal,) = project.run()["proposals"]
    assert proposal["kind"] == kind and b"quince" in project.stored_bytes()
    if outcome == "rejected":
        project.cli("review", "--reject", proposal["id"])
    else:
        project.run("--as-of", in_days(15))
    project.cli("forget", *(session.id for session in sessions))
    assert b"quince" not in project.stored_bytes() and project.run()["proposals"] == []
    assert counts(project) == {outcome: 1} and project.branches() == []
    assert "[forgotten]" in Viewer(project).get(f"/proposals/{proposal['id']}").text


def test_a_ledger_that_cannot_be_read_does_not_keep_it_from_being_erased(project, github):
    github.push("scratch", {"events.jsonl": '{"format": 99}\n'})
    github.git("update-ref", "refs/memorybot/ledger", "scratch")
    session = project.say(RULE)
    warned = " ".join(project.cli("forget", session.id).stderr.split())
    assert "newer memorybot" in warned and "run --publish" in warned
    assert project.turns() == [] and b"quince" not in project.stored_bytes()


@pytest.mark.parametrize("action", [None, "add", "skip"])
def test_what_was_said_around_a_quote_goes_though_its_lesson_stays(project, request, action):
    if action:
        model = request.getfixturevalue("model")
        model.teach(TABS, TABS)
        model.replies["Edits"] = editing(action=action, thought="It came up over a damson.")
    session = say_amid_fruit(project, TABS if action is None else f"That medlar broke. {TABS}")
    project.say(TABS)
    project.run()
    assert fruit_in(project.stored_bytes()) == (FRUIT if action else ["greengage", "sloe"])
    project.cli("forget", session.id)
    assert fruit_in(project.stored_bytes()) == []
    assert project.sql("SELECT json_array_length(lesson, '$.quotes') FROM lessons") == [(1,)]


def test_a_reason_for_declining_another_draft_of_the_same_request_goes(project, model):
    model.teach(RULE, "Keep quince out of YAML.")
    model.teach(TABS, TABS)
    model.replies["Edits"] = editing(action="skip", thought="As petty as the rule about quince.")
    session = project.say(RULE)
    project.say(TABS)
    assert [why for why, _ in drops(project.run())] == ["declined"] * 2
    project.cli("forget", session.id)
    assert b"quince" not in project.stored_bytes()
