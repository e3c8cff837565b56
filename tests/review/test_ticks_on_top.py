"""Ticks on a branch that has a person's commits, and how its merge is judged."""

import pytest

from tests.support import cleanup_proposals as upkeep
from tests.support.memory_pr import add_hook, open_pulls, recorded, runner, set_up_team, sync, writes
from tests.support.proposals import (
    FILES,
    MOVING,
    NESTED,
    PLAIN,
    SHARPER,
    SKILL,
    SKILL_FILE,
    proposal,
    put,
    rule,
)

SEEDS = proposal(rule("Always seed random tests."))
CIDER = proposal(rule("Rinse each bottle twice.", heading="Cider"))
THEIRS = "Wait on [a condition](https://example.com/wait) instead."


class Review:
    def __init__(self, project, github, *proposals, files=FILES):
        project.push(files)
        self.github, self.branch = github, put(project, *proposals).branch
        project.run("--publish")
        self.pull = github.pulls[0]

    def text(self, file="AGENTS.md", branch=None):
        return self.github.git("show", f"{branch or self.branch}:{file}") + "\n"

    def edit(self, old, new, file="AGENTS.md", branch=None):
        text = self.text(file, branch)
        assert old in text
        return self.github.push(branch or self.branch, {file: text.replace(old, new)})

    def tick(self, *on, off=()):
        for proposals, mark in ((on, "x"), (off, " ")):
            for change in proposals:
                self.github.tick(change.id, mark)
        before = self.github.git("rev-parse", self.branch)
        sync(self.github)
        self.github.git("merge-base", "--is-ancestor", before, self.branch)

    def changes(self):
        lines = self.github.git("diff", "--unified=0", f"main...{self.branch}").splitlines()
        return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]

    def merge(self, method="squash"):
        self.github.merge(method)
        decisions = sync(self.github)["decisions"]
        assert not open_pulls(self.github)
        return {decision["id"]: decision["outcome"] for decision in decisions}


@pytest.mark.parametrize("update", ["merge", "rebase"])
def test_update_branch_and_then_tick(project, github, update):
    review = Review(project, github, PLAIN, SEEDS, CIDER)
    review.edit("# Orchard\n", "# Orchard\n\nApples only.\n", branch="main")
    if update == "merge":
        github.update_branch()
    else:
        clone = runner(github)
        clone.git("switch", review.branch)
        clone.git("rebase", "origin/main")
        clone.git("push", "--force", "origin", review.branch)
    review.tick(SEEDS)
    assert review.changes() == [f"+- {SEEDS.text}"] and not review.pull["draft"]
    before = writes(github), github.git("for-each-ref")
    sync(github)
    assert (writes(github), github.git("for-each-ref")) == before
    assert review.merge(update) == {PLAIN.id: "rejected", SEEDS.id: "accepted", CIDER.id: "rejected"}


def test_a_suggestion_leaves_and_returns_with_its_tick_in_signed_commits(project, github):
    set_up_team(project, "sign_commits = true")
    review = Review(project, github, PLAIN, SEEDS)
    theirs = review.edit(PLAIN.text, THEIRS)
    review.tick(SEEDS)
    assert review.changes() == [f"+- {SEEDS.text}"]
    review.tick(PLAIN)
    assert review.changes() == [f"+- {SEEDS.text}", f"+- {THEIRS}"]
    added = github.objects.between(theirs, github.git("rev-parse", review.branch))
    assert [bool(github.objects.read_commit(sha).verified) for sha in added] == [True, True]
    assert review.merge() == {PLAIN.id: "edited", SEEDS.id: "accepted"}


def test_an_unrelated_line_stays_and_no_ticks_restore_a_draft(project, github):
    review = Review(project, github, PLAIN, SEEDS, SHARPER)
    review.edit(f"- {PLAIN.text}\n", f"- {PLAIN.text}\n- Never log in tests.\n")
    everything = sorted(review.changes())
    review.tick(SEEDS)
    assert review.changes() == ["+- Never log in tests.", f"+- {SEEDS.text}"]
    review.tick(off=[SEEDS])
    assert sorted(review.changes()) == everything and review.pull["draft"]
    review.tick(SHARPER)
    assert review.merge() == {PLAIN.id: "rejected", SEEDS.id: "rejected", SHARPER.id: "accepted"}


def test_a_deleted_line_returns_only_with_a_new_tick(project, github):
    review = Review(project, github, PLAIN, SEEDS)
    review.tick(PLAIN, SEEDS)
    review.edit(f"- {PLAIN.text}\n", "")
    review.tick()
    assert PLAIN.text not in review.text() and "Only a new tick" in review.pull["body"]
    review.tick(off=[PLAIN])
    review.tick(PLAIN)
    assert PLAIN.text in review.text()
    review.edit(f"- {PLAIN.text}\n", "")
    review.edit("## Testing\n\n", "## Testing\n\nAsk Ann about fixtures.\n\n")
    review.tick()
    assert review.merge() == {PLAIN.id: "rejected", SEEDS.id: "accepted"}


def test_a_rewording_that_was_taken_back_is_followed(project, github):
    review = Review(project, github, PLAIN, SEEDS)
    review.edit(PLAIN.text, THEIRS)
    review.edit(THEIRS, PLAIN.text)
    review.tick(SEEDS)
    assert review.changes() == [f"+- {SEEDS.text}"]


def test_a_rule_that_the_base_brought_stays(project, github):
    review = Review(project, github, PLAIN, CIDER)
    github.tick(CIDER.id)
    sync(github)
    review.edit("`make test`.\n", f"`make test`.\n- {PLAIN.text}\n", branch="main")
    github.update_branch()
    review.tick()
    assert PLAIN.text in review.text()
    review.merge()


def test_a_file_that_the_base_renamed_is_followed(project, github):
    review = Review(project, github, PLAIN, SEEDS)
    github.tick(PLAIN.id)
    sync(github)
    github.push("main", {"AGENTS.md": None, "CLAUDE.md": FILES["AGENTS.md"]})
    github.update_branch()
    review.tick(SEEDS, off=[PLAIN])
    assert review.changes() == [f"+- {SEEDS.text}"] and SEEDS.text in review.text("CLAUDE.md")
    assert review.merge() == {PLAIN.id: "rejected", SEEDS.id: "accepted"}


def test_a_rewritten_section_is_named_and_keeps_it_a_draft(project, github):
    review = Review(project, github, PLAIN, SEEDS, NESTED)
    review.edit(f"- {PLAIN.text}\n- {SEEDS.text}\n", "- Flakiness is a bug: avoid clocks and chance.\n")
    review.tick(NESTED)
    line = review.text().splitlines().index("- Flakiness is a bug: avoid clocks and chance.") + 1
    assert f"line {line} of `AGENTS.md` is in the way" in review.pull["body"] and review.pull["draft"]
    review.edit("- Flakiness is a bug: avoid clocks and chance.\n", "")
    review.tick()
    assert "in the way" not in review.pull["body"] and not review.pull["draft"]


def test_new_files_and_an_edited_skill_go_and_return(project, github):
    review = Review(project, github, PLAIN, SKILL, NESTED, MOVING)
    review.edit("Print the labels.", "Stick the labels on.", SKILL_FILE)
    everything = sorted(review.changes())
    review.tick(PLAIN)
    assert review.changes() == [f"+- {PLAIN.text}"]
    review.tick(SKILL, NESTED, MOVING)
    assert sorted(review.changes()) == everything
    review.merge()
    assert recorded(github) == {"accepted": 4}


def test_cleanups_go_and_return_as_a_person_worded_them(project, github):
    review = Review(project, github, *upkeep.KINDS, files=upkeep.FILES)
    review.edit("python new/press.py", "python3 new/press.py")
    everything = sorted(review.changes())
    review.tick(upkeep.RESOLVE)
    assert review.changes() == ["-- Never rebase."]
    review.tick(off=[upkeep.RESOLVE])
    assert sorted(review.changes()) == everything
    review.tick(upkeep.FIX)
    assert review.merge() == {kind.id: "rejected" for kind in upkeep.KINDS} | {upkeep.FIX.id: "edited"}


def test_a_forgotten_proposal_is_taken_out(project, github):
    session = project.say("Never use tabs in YAML.")
    project.say("Never open draft PRs.")
    branch = project.run("--publish")["branch"]
    github.push(branch, {"NOTES.txt": "Mine"})
    project.cli("forget", session.id)
    text = github.git("show", f"{branch}:AGENTS.md")
    assert "tabs" not in text and "draft PRs" in text


def test_a_refused_push_and_a_lost_race_are_repaired(project, github):
    review = Review(project, github, PLAIN, SEEDS)
    github.push(review.branch, {"NOTES.txt": "Mine\n"})
    add_hook(github, "pre-receive", "! grep -q refs/heads/memorybot/")
    github.tick(SEEDS.id)
    runner(github).cli("sync", code=1)
    add_hook(github, "pre-receive", "true")
    github.ready()
    github.after("convertPullRequestToDraft", lambda: github.push(review.branch, {"NOTES.txt": "Later\n"}))
    review.tick()
    assert review.changes() == [f"+- {SEEDS.text}", "+Later"] and not review.pull["draft"]


def test_a_new_file_and_a_new_heading_stay_until_their_last_rule_goes(project, github):
    scoped = ".claude/rules/press.md"
    template = '---\npaths:\n  - "press/**"\n---\n\n# Press\n'
    oil, dry = (
        proposal(rule(text, scoped, "Press", template=template)) for text in ("Oil it.", "Dry the mats.")
    )
    corks = proposal(rule("Soak the corks.", heading="Cider"))
    review = Review(project, github, oil, dry, CIDER, corks, PLAIN)
    review.edit("Oil it.", "Oil it weekly.", scoped)
    review.tick(dry, corks)
    assert "Oil" not in review.text(scoped) and "## Cider\n\n- Soak the corks.\n" in review.text()
    review.tick(PLAIN, off=[dry, corks])
    assert review.changes() == [f"+- {PLAIN.text}"]
    review.tick(oil)
    assert review.text(scoped) == f"{template}\n- Oil it weekly.\n"
    assert review.merge()[oil.id] == "edited"


def test_a_shallow_clone_leaves_the_bases_lines(project, github, tmp_path):
    review = Review(project, github, PLAIN, SEEDS)
    review.edit("# Orchard\n", "# Orchard\n\nApples only.\n", branch="main")
    github.update_branch()
    github.push("main", {"NOTES.txt": "Later"})
    github.tick(SEEDS.id)
    project.git("clone", "-q", "--depth=1", f"file://{github.bare}", str(tmp_path / "shallow"))
    project.cli("sync", "-C", tmp_path / "shallow")
    assert review.changes() == [f"+- {SEEDS.text}"]
