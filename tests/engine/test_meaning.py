"""Without a model, no run changes, merges or loses what a person meant."""

import pytest

from tests.support.builtin import candidates
from tests.support.project import drops, texts


@pytest.mark.parametrize(
    "said",
    [
        "Always run `make reset` before seeding. Just on the scratch database, mind.",
        "The next bit is for the demo tenant. Never send invoices.",
        "do not write in AGENTS.md that the importer needs redis",
        "always use my redis on port 6390",
        "add to CLAUDE.local.md: always use the fish shell",
    ],
)
def test_a_qualified_or_personal_message_is_shown_whole_and_not_proposed(project, said):
    project.say(said)
    result = project.run()
    assert (texts(result), candidates(result)) == ([], [said])


def test_a_rule_that_is_taken_back_is_only_a_candidate(project):
    project.say("always pin base images", "oops, other window, disregard that")
    result = project.run()
    assert (texts(result), candidates(result)) == ([], ["always pin base images"])


@pytest.mark.parametrize(
    "rule",
    [
        "Never use SELECT DISTINCT ON in views.",
        "Always run the migrator in the replicatory schema.",
        "Never use `x ?? y ? 1 : 2` in reducers.",
    ],
)
def test_words_and_code_stay_as_typed(project, rule):
    project.say(rule)
    (proposal,) = project.run()["proposals"]
    assert (proposal["text"], [quote["quote"] for quote in proposal["evidence"]]) == (rule, [rule])


def test_each_rule_of_a_message_quotes_all_of_it(project):
    said = "Never mock clocks. Always pin base images."
    project.say(said)
    result = project.run()
    assert texts(result) == ["Always pin base images.", "Never mock clocks."]
    assert [proposal["evidence"][0]["quote"] for proposal in result["proposals"]] == [said, said]


def test_rules_merge_only_in_the_same_words(project):
    rules = [f"In lib/core never {what}." for what in ("import from lib/web", "log tokens", "use globals")]
    for said in (*rules, "in `lib/core`, never use globals"):
        project.say(said)
    result = project.run()
    assert sorted(len(proposal["evidence"]) for proposal in result["proposals"]) == [1, 1, 2]
    assert set(rules[:2]) < set(texts(result))


@pytest.mark.parametrize(
    ("rule", "written"),
    [
        ("Always run migrations before seeds.", "Run seeds before migrations."),
        ("Never amend commits.", "Never amend commits on shared branches."),
    ],
)
def test_a_line_in_another_order_or_with_a_limit_covers_nothing(project, rule, written):
    project.commit({"AGENTS.md": f"# Rules\n\n- {written}\n"})
    project.say(rule)
    result = project.run()
    assert (texts(result), drops(result)) == ([rule], [])
    assert written in project.git("show", f"{result['branch']}:AGENTS.md")


def test_a_similar_rule_is_not_taken_for_one_that_is_open_or_accepted(project):
    first, second = "Always run migrations before seeds.", "Always run seeds before migrations."
    project.say(first, days_ago=5)
    opened = project.run()
    project.say(second)
    waiting = project.run()
    assert second in [*texts(waiting), *(text for _, text in drops(waiting))]
    project.cli("review", "--accept", ",".join(proposal["id"] for proposal in opened["proposals"]))
    project.git("merge", "-q", opened["branch"])
    assert texts(project.run()) == [second]


def test_a_rejection_holds_for_close_wording_and_says_so(project):
    project.say("never use tabs in YAML", days_ago=5)
    project.cli("review", "--reject", project.run()["proposals"][0]["id"])
    project.say("never use tabs in YAML files")
    result = project.run()
    assert texts(result) == []
    assert ("rejected", "Never use tabs in YAML files.") in drops(result)
