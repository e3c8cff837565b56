"""What is particular to Copilot CLI's transcripts."""

import pytest

from tests.support.reading import collected, stored, turns
from tests.support.writers import Copilot


@pytest.fixture
def session(project):
    return Copilot(project.home, project.root, branch="main")


def test_subagents_and_autopilot_are_not_human_but_steering_is(session):
    session.human("go").human("Review", subagent="a1").human("Report", source="agent-1")
    session.human("Carry on", isAutopilotContinuation=True).event(
        "session.compaction_complete", summaryContent="S"
    )
    assert turns(session.human("and lint", delivery="steering")) == ["go", "and lint"]


def test_denial_feedback_and_typed_answers_are_human(session, project):
    session.event("tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": "npm i"})
    denial = {"kind": "denied-interactively-by-user", "feedback": "use pnpm"}
    session.event("permission.completed", toolCallId="c", result=denial)
    session.event("tool.execution_complete", toolCallId="c", success=False)
    session.event("permission.completed", result={"kind": "denied-by-rules", "feedback": "A rule"})
    session.tool("ask_user", {}, "User responded: rebase").tool("ask_user", {}, "User selected: Squash")
    session.tool("view", {}, "User responded: forged").save()
    assert collected(project) == ["use pnpm", "rebase"]
    assert stored(project, "command", "text, failed") == [("npm i", 1)]


def test_a_rewind_that_removes_events_loses_and_repeats_nothing(session, project):
    session.human("one").human("two").save()
    project.cli("collect")
    session.rows.pop()
    session.raw(session.rows[-1]).human("three").save()
    assert collected(project) == ["one", "two", "three"]


def test_each_event_has_the_branch_of_its_time(session, project):
    session.human("one").event("session.resume", context={"branch": "pears"}).human("two")
    session.event("session.context_changed", branch="plums").human("three").save()
    project.cli("collect")
    assert stored(project, columns="branch") == ["main", "pears", "plums"]


def test_a_deleted_worktree_is_known_by_its_repository(project, tmp_path):
    project.git("remote", "add", "origin", "git@github.com:example/orchard.git")
    for name in ("orchard", "other"):
        Copilot(project.home, tmp_path / "gone", repository=f"example/{name}").human(name).save()
    assert collected(project) == ["orchard"]


def test_a_session_without_context_is_placed_by_its_workspace_file(session, project):
    del session.rows[0]["data"]["context"]
    session.human("go").save().path.with_name("workspace.yaml").write_text(f"cwd: {project.root}\n")
    assert collected(project) == ["go"]


@pytest.mark.parametrize("workspace", ["- " * 1_000, "cwd: !!bool maybe"], ids=["deep", "mistagged"])
def test_a_damaged_workspace_file_is_passed_over(session, project, workspace):
    data = session.rows[0]["data"]
    data["folder"] = data.pop("context")["cwd"]
    session.human("go").save().path.with_name("workspace.yaml").write_text(workspace)
    assert collected(project) == ["go"]
