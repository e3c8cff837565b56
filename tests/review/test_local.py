"""Decisions in the local flow, and how they are remembered and counted."""

import pytest

from tests.support.hooks import executable
from tests.support.memory_pr import DRAFTS, SEEDS, TABS, counts, ids_in, in_days
from tests.support.project import drops, texts
from tests.support.terminal import at_terminal


@pytest.fixture
def ids(project):
    project.say(TABS, DRAFTS, SEEDS)
    return ids_in(project.run())


@pytest.fixture
def branch(project, ids):
    return project.branches()[0]


def on_branch(project, branch):
    return [rule for rule in (TABS, DRAFTS, SEEDS) if rule in project.git("show", f"{branch}:AGENTS.md")]


def test_there_is_no_rate_before_a_decision(project, ids):
    expected = {
        "proposed": 3,
        "accepted": 0,
        "rejected": 0,
        "expired": 0,
        "pending": 3,
        "acceptance_rate": None,
    }
    assert project.json("stats").items() >= expected.items()


@pytest.mark.parametrize("merge", [("--no-edit", "--no-ff"), ("--ff-only",), ("--squash",)])
def test_an_accept_is_pending_until_merged_and_the_rest_is_rejected(project, ids, branch, merge):
    project.cli("review", "--accept", ids[DRAFTS], "--later", ids[SEEDS])
    assert on_branch(project, branch) == [DRAFTS]
    assert counts(project) == {"rejected": 1, "pending": 2}
    project.git("merge", *merge, branch)
    project.commit({})
    project.git("branch", "-D", branch)
    assert project.json("stats")["acceptance_rate"] == 0.5

    result = project.run()
    assert [proposal["id"] for proposal in result["proposals"]] == [ids[SEEDS]]
    assert drops(result) == [("rejected", TABS)]
    assert counts(project) == {"accepted": 1, "rejected": 1, "pending": 1}


@pytest.mark.parametrize("merge", ["--ff-only", "--squash"])
def test_what_counts_is_the_merged_file(project, branch, merge):
    project.git("switch", branch)
    project.reword(DRAFTS, "Open every PR ready for review.")
    project.reword(f"- {SEEDS}\n", "")
    assert counts(project) == {"pending": 3}
    project.git("switch", "main")
    project.git("merge", merge, branch)
    project.commit({})
    assert counts(project) == {"accepted": 2, "rejected": 1}


def test_writing_one_rule_by_hand_decides_only_that_one(project, branch):
    project.reword("small.", "small.\n- Do not open pull requests as drafts.")
    assert counts(project) == {"accepted": 1, "pending": 2}
    assert texts(project.run()) == [SEEDS, TABS]
    assert on_branch(project, branch) == [TABS, SEEDS]


@pytest.mark.parametrize(
    ("flag", "counted"), [("--reject", {"rejected": 1, "pending": 2}), ("--later", {"pending": 3})]
)
def test_rejecting_or_putting_off_one_leaves_the_others_pending(project, ids, branch, flag, counted):
    project.cli("review", flag, ids[DRAFTS])
    assert on_branch(project, branch) == [TABS, SEEDS]
    assert counts(project) == counted


def test_a_rejection_survives_rewording_until_two_later_sightings(project, ids):
    project.cli("review", *(part for proposal_id in ids.values() for part in ("--reject", proposal_id)))
    assert project.branches() == []
    project.say("never make draft pull requests", days_ago=1)
    project.say("never open draft prs", days_ago=-1)
    assert project.run()["proposals"] == []
    project.say("please never open draft PRs", days_ago=-2)
    (proposal,) = project.run()["proposals"]
    assert proposal["id"] == ids[DRAFTS] and "Rejected on" in proposal["reason"]


def test_reopen_restores_a_proposal_to_an_open_branch(project, ids, branch):
    project.cli("review", "--accept", ids[DRAFTS])
    project.cli("review", "--reopen", ids[TABS])
    assert on_branch(project, branch) == [TABS, DRAFTS]
    assert counts(project) == {"rejected": 1, "pending": 2}


def test_deleting_the_branch_rejects_all_and_reopen_undoes_one(project, ids, branch):
    project.git("branch", "-D", branch)
    assert project.run()["proposals"] == []
    assert ids[TABS] in project.cli("review").stdout
    project.cli("review", "--reopen", ids[TABS])
    assert texts(project.run()) == [TABS]
    assert counts(project) == {"rejected": 2, "pending": 1}


def test_a_merge_that_arrives_after_the_branch_is_deleted_still_counts(project, branch):
    tip = project.git("rev-parse", branch)
    project.git("branch", "-D", branch)
    assert counts(project) == {"rejected": 3}
    project.git("merge", tip)
    assert counts(project) == {"accepted": 3}


def test_an_ignored_branch_expires_and_returns_once(project, branch):
    assert project.run("--as-of", in_days(13))["branch"] == branch
    again = project.run("--as-of", in_days(15))
    assert project.branches() == [again["branch"]] != [branch]
    assert "returns only this once" in again["proposals"][0]["reason"]
    assert project.run("--as-of", in_days(30))["proposals"] == []
    assert counts(project) == {"expired": 6}


def test_mistakes_change_nothing(project, ids, branch):
    assert ids[TABS] in project.cli("review", "--accept", "nonsense", code=1).stderr
    assert "stands rejected" in project.cli("review", "--reopen", ids[TABS], code=1).stderr
    project.cli("review", "--accept", ids[TABS], "--reject", ids[TABS], code=2)
    assert "Nothing was changed" in project.cli("review").stdout
    assert counts(project) == {"pending": 3}


def test_a_checked_out_branch_and_a_persons_commits_are_never_overwritten(project, ids, branch):
    project.git("switch", branch)
    assert "is checked out" in project.cli("review", "--accept", ids[TABS], code=1).stderr
    tip = project.commit({"note.txt": "mine"})
    project.git("switch", "main")
    assert "will not overwrite" in project.cli("review", "--accept", ids[TABS], code=1).stderr
    project.reword("small.", "tiny.")
    project.run("--as-of", in_days(20))
    assert project.git("rev-parse", branch) == tip and counts(project) == {"pending": 3}


def test_a_terminal_is_asked_about_each_proposal(project, branch):
    at_terminal(project, "review", keys="a\n\nr\nl\n")
    assert on_branch(project, branch) == [SEEDS]
    assert counts(project) == {"rejected": 1, "pending": 2}


def test_a_rewording_counts_even_if_the_branch_is_squashed_and_deleted_unseen(project, branch):
    project.git("switch", branch)
    project.reword(DRAFTS, "Open every PR ready for review.")
    project.git("switch", "main")
    project.git("merge", "--squash", branch)
    project.commit({})
    project.git("branch", "-D", branch)
    assert counts(project) == {"accepted": 3}


def test_any_other_line_merged_in_a_proposals_place_is_its_rewording(project, branch):
    project.git("merge", branch)
    project.reword(DRAFTS, "Mark work ready for review at once.")
    assert counts(project) == {"accepted": 3}


def test_a_merge_into_a_feature_branch_counts(project, branch):
    project.git("switch", "-c", "feature")
    project.commit({"feature.txt": "x"})
    project.git("merge", "--no-edit", branch)
    project.git("branch", "-d", branch)
    assert counts(project) == {"accepted": 3}


def test_a_review_that_could_not_write_its_branch_is_finished_by_the_next_run(project, ids, branch):
    refusal = executable(project.root / ".git/hooks/reference-transaction", "#!/bin/sh\nexit 1\n")
    project.cli("review", "--accept", ids[TABS], "--later", ids[SEEDS], code=1)
    refusal.unlink()
    project.run()
    assert on_branch(project, branch) == [TABS]
    assert counts(project) == {"rejected": 1, "pending": 2}
