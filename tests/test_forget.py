"""A forgotten session leaves nothing behind, here or with the job, and stays forgotten."""

import pytest

from tests.support.hooks import end_session
from tests.support.project import drops, texts
from tests.support.team import fresh_clone, openings, shared_files

RULE = "never use quince in YAML files"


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


def test_a_lesson_that_others_taught_too_is_learned_afresh_from_them(project):
    first = project.say("don't mock the database layer")
    project.say("please don't mock the database layer")
    assert texts(project.run("--dry-run")) == texts(project.run()) == ["Don't mock the database layer."]
    project.cli("forget", first.id)
    (proposal,) = project.run()["proposals"]
    assert [each["quote"] for each in proposal["evidence"]] == ["please don't mock the database layer"]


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


def test_a_published_line_stays_and_forget_says_where(project, github):
    session = project.say(f"{RULE}. That upset the marmalade team")
    project.run("--publish")
    assert github.pulls[0]["html_url"] in project.cli("forget", session.id).stderr
    assert b"marmalade" not in project.stored_bytes()
    assert project.run("--publish")["proposals"][0]["evidence"] == []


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
