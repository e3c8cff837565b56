"""`remember`: a person's exact words are proposed first, and still need the merge."""

import pytest

from tests.support.project import drops, texts
from tests.support.secrets import GITHUB_TOKEN

RULE = "Pflaumen werden nie vor dem Wiegen gewaschen"
TABS = "Never use tabs in YAML."


def on_branch(project):
    (branch,) = project.branches()
    return project.git("show", f"{branch}:AGENTS.md")


def in_order(result):
    return [proposal["text"] for proposal in result["proposals"]]


@pytest.mark.parametrize(
    "text", [RULE, "梅は量る前に洗わないこと。", "it depends: see `docs/gone.md`, maybe?"]
)
def test_the_exact_words_are_proposed_first_and_nothing_is_merged(project, text):
    project.say("never use tabs in YAML")
    project.cli("remember", text)
    assert project.branches() == []
    assert in_order(project.run()) == [text, TABS]
    assert f"- {text}\n" in on_branch(project) + "\n"
    assert text not in project.git("show", "main:AGENTS.md")


def test_a_full_stop_stays_in_a_list_that_has_none(bare_project):
    bare_project.commit({"AGENTS.md": "# Orchard\n\n## Rules\n\n- Sweep\n- Mop\n"})
    bare_project.cli("remember", f"{RULE}.")
    assert texts(bare_project.run()) == [f"{RULE}."]


def test_a_model_neither_judges_nor_rewords_it(project, model):
    project.cli("remember", RULE)
    assert texts(project.run()) == [RULE]
    assert model.prompts("Judgements") == model.prompts("Edits") == []


def test_it_joins_the_open_branch_and_keeps_what_was_accepted_there(project):
    project.say("never use tabs in YAML")
    first = project.run()
    project.cli("review", "--accept", first["proposals"][0]["id"])
    project.cli("remember", RULE)
    assert in_order(project.run("--dry-run")) == [RULE, TABS] and RULE not in on_branch(project)
    for _ in range(2):
        result = project.run()
        assert (result["branch"], in_order(result), drops(result)) == (first["branch"], [RULE, TABS], [])
    project.git("merge", first["branch"])
    assert project.run()["proposals"] == [] and project.json("stats")["accepted"] == 2


def test_it_waits_for_a_branch_that_is_checked_out(project):
    project.say("never use tabs in YAML")
    project.git("switch", project.run()["branch"])
    project.cli("remember", RULE)
    assert ("waiting", RULE) in drops(project.run()) and RULE not in on_branch(project)


@pytest.mark.parametrize("others", [[], ["never use tabs in YAML"]])
def test_a_rejection_holds_until_it_is_asked_for_again(project, others):
    project.say("hello", *others)
    project.cli("remember", RULE)
    project.cli("review", "--reject", name := project.run()["proposals"][0]["id"])
    assert RULE not in texts(project.run())
    project.cli("remember", RULE)
    again = project.run()["proposals"][0]
    assert (again["id"], again["text"]) == (name, RULE) and "but asked for since" in again["reason"]


def test_a_rule_that_was_learned_or_asked_for_already_is_proposed_once(project):
    project.say("never use tabs in YAML")
    project.cli("review", "--later", project.run()["proposals"][0]["id"])
    project.cli("remember", "NEVER use tabs in YAML")
    project.cli("remember", "NEVER use tabs in YAML")
    (proposal,) = project.run()["proposals"]
    assert proposal["text"] == "NEVER use tabs in YAML" and len(proposal["evidence"]) == 2


def test_a_rule_that_was_typed_to_an_agent_too_is_proposed_once(project):
    project.cli("remember", "NEVER use tabs in YAML")
    project.say("never use tabs in YAML")
    assert texts(project.run()) == ["NEVER use tabs in YAML"]


def test_what_the_file_says_already_is_not_proposed(project):
    project.cli("remember", "Keep each pull request small.")
    assert drops(project.run()) == [("covered", "Keep each pull request small.")]


def test_on_a_public_repository_it_needs_no_release(project, github):
    github.private = False
    project.cli("remember", RULE)
    assert texts(project.run("--publish")) == [RULE] and RULE in github.pulls[0]["body"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "One.\nTwo.",
        f"Use the token {GITHUB_TOKEN}",
        "Read @secrets.md",
        "Be <!-- un -->kind",
        "word " * 70,
    ],
)
def test_an_unsafe_line_is_refused_and_not_stored(project, text):
    shown = project.cli("remember", text, code=1).output
    assert "nothing was stored" in shown and GITHUB_TOKEN not in shown
    assert project.sql("SELECT * FROM lessons") == []
