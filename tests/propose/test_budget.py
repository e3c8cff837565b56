"""What agents always load, rules that go over the budget, and stored rules that came with a move."""

import pytest

from memorybot.config import Settings
from memorybot.propose.edits import with_load
from memorybot.records import Edit, Load, Proposal
from tests.support.memory_pr import recorded, runner, sync
from tests.support.placing import RULES, places_in
from tests.support.project import texts
from tests.support.proposals import PLAIN, proposal, put

PRESSES = "\n".join(
    f"Press {n} takes apples from its own chute, and sends their juice on to vat {n}." for n in range(3)
)
ROOT = f"# Orchard\n\n## Rules\n\n- Be brief.\n\n## Overview\n\n{PRESSES}\n"
DOC = "docs/agents/overview.md"
# The fields as they were stored when a rule over the budget came with a move.
STORED = {
    "edit": {"file": "AGENTS.md", "heading": "Orchard > Rules", "new": "Water the trees daily."},
    "room": [
        {
            "file": "AGENTS.md",
            "heading": "Orchard > Overview",
            "old": PRESSES,
            "new": f"See `{DOC}` for the details.",
            "verbatim": True,
        },
        {
            "file": DOC,
            "heading": "",
            "new": PRESSES,
            "template": f"# Overview\n\n{PRESSES}\n",
            "verbatim": True,
        },
    ],
    "load": {"before": 69, "after": 30, "budget": 60},
}


def test_the_load_is_that_of_the_agent_that_loads_most(bare_project):
    files = {
        "AGENTS.md": "## Rules\n\n- " + "a" * 388,
        "CLAUDE.md": "@AGENTS.md @data.json " + "b" * 378,
        "data.json": "c" * 400,
        ".claude/rules/all.md": "d" * 400,
        ".claude/rules/some.md": "---\npaths: api/**\n---\n" + "e" * 4000,
        ".claude/skills/f/SKILL.md": f"---\nname: f\ndescription: {'f' * 397}\n---\n" + "g" * 4000,
        "api/CLAUDE.md": "h" * 4000,
    }
    added = proposal(Edit(file="AGENTS.md", heading="Rules", new="Water the tree daily"))
    both = with_load(added, places_in(bare_project, files, ["codex", "claude-code"]), Settings())
    assert both.load == Load(before=500, after=506, budget=5000)
    assert with_load(added, places_in(bare_project, agents=["codex"]), Settings()).load.before == 100


def test_a_rule_over_the_budget_is_only_added_and_the_total_is_shown(project, github):
    project.push({"AGENTS.md": ROOT, ".memorybot.toml": "token_budget = 60"})
    project.say("Never commit the vat logs.")

    result = project.run("--publish")

    assert texts(result) == ["Never commit the vat logs."]
    assert github.git("diff", "--numstat", "main", result["branch"]).split() == ["1", "0", "AGENTS.md"]
    total = "+7 tokens, making 76 in all, over the budget of 60"
    assert total in github.pull()["body"] and total in project.cli("review").stdout


def test_moved_text_still_counts_as_written_wherever_the_docs_folder_is(bare_project):
    places = places_in(bare_project, {"CLAUDE.md": RULES, "notes/ai/layout.md": "Orders are stored.\n"})
    assert "Orders are stored." in [passage.text for passage in places.files.passages("notes/ai/")]


@pytest.mark.parametrize("is_ticked", [True, False])
def test_a_stored_rule_with_a_move_is_built_shown_judged_and_undone(project, github, is_ticked):
    project.push({"AGENTS.md": ROOT})
    stored = Proposal.model_validate(PLAIN.model_dump() | STORED)
    other = proposal(Edit(file="press/AGENTS.md", heading="", new="Rinse it."))
    put(project, stored, other)
    project.run("--publish")
    assert f"**To make room,** it moves 3 lines from `AGENTS.md` to `{DOC}`" in github.pull()["body"]
    assert f"To make room, it moves 3 lines from AGENTS.md to {DOC}" in runner(github).cli("review").stdout

    github.tick(stored.id if is_ticked else other.id)
    github.squash()
    assert PRESSES in github.git("show", f"main:{DOC}")
    sync(github)
    github.merge()
    sync(github)

    assert recorded(github) == {"accepted": 1, "rejected": 1}
    assert (DOC in github.git("ls-tree", "-r", "--name-only", "main")) is is_ticked
    assert (github.git("show", "main:AGENTS.md") == ROOT.strip()) is not is_ticked
