"""What keeps a run's work in step with its news. The times are in benchmarks/."""

from itertools import product

from memorybot.wording import TermIndex, opposite_rules, same_rule
from tests.support.project import drops, texts

PLANTS = ("apple", "cherry", "damson", "fig", "grape", "lemon")
PESTS = ("aphid", "beetle", "mite", "moth", "slug", "wasp", "weevil", "worm")
BACKLOG = [f"Never import {plant} from {pest}lib." for plant, pest in product(PLANTS, PESTS)]


def test_no_related_rule_is_left_out_of_a_rules_neighbours():
    rules = [
        *("Use pnpm.", "Use yarn.", "Never use yarn.", "Use pnpm, not npm.", "Indent with tabs."),
        *("Use 2 spaces.", "Use 4 spaces.", "Format with black.", "Format with ruff.", "Never use `any`."),
        *("Never use any.", "Delete stubs.", "Remove mocks.", "Rebase on main.", "Merge main into branches."),
        *(
            "Tests live in `a/b`.",
            "Tests go in `c/d`.",
            "Always seed tests, because they flake.",
            "Seed tests.",
        ),
    ]
    neighbours = TermIndex(rules)
    near = {(rule, rules[n]) for rule in rules for n in neighbours.of(rule)}
    relations = (same_rule, opposite_rules)
    related = {pair for pair in product(rules, repeat=2) if any(relation(*pair) for relation in relations)}
    assert (
        {("Use yarn.", "Never use yarn."), ("Seed tests.", "Always seed tests, because they flake.")}
        < related
        <= near
    )
    assert len(near) < len(rules) ** 2 / 3


def test_a_backlog_is_compared_only_until_the_branch_is_full(project, model):
    for rule in BACKLOG:
        model.teach(rule, rule)
    project.say(*BACKLOG)
    result = project.run()
    assert "".join(model.prompts("Judgements")).count("<rule item=") == 30
    assert len(result["proposals"]) == 5
    assert {why for why, _ in drops(result)} == {"over_cap"}
    assert sorted(texts(result) + [text for _, text in drops(result)]) == sorted(BACKLOG)


def test_a_weak_lesson_is_reached_behind_any_number_that_are_written_already(project):
    project.commit({"AGENTS.md": "# Rules\n\n" + "".join(f"- {rule}\n" for rule in BACKLOG)})
    project.say("Never use tabs in YAML.", days_ago=9)
    project.say(*BACKLOG, days_ago=1)
    result = project.run()
    assert texts(result) == ["Never use tabs in YAML."]
    assert [why for why, _ in drops(result)] == ["covered"] * len(BACKLOG)
