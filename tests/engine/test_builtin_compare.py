"""How the builtin engine sets a lesson against what is written, and against other lessons."""

import pytest

from memorybot.engine.builtin import compare
from memorybot.instructions.markdown import Document
from memorybot.records import Lesson
from memorybot.wording import opposite_rules, same_rule, same_words


def verdict(text, files, kind="rule"):
    passages = [passage for name, body in files.items() for passage in Document(body.encode()).passages(name)]
    return compare(Lesson(text=text, confidence=0.8, engine="builtin", quotes=(), kind=kind), passages)


@pytest.mark.parametrize(
    ("first", "second", "exact", "loose", "opposite"),
    [
        ("Always run `make test`.", "run make test", True, True, False),
        ("Never force push.", "**Don\u2019t** force-push!", True, True, False),
        ("Never make draft PRs.", "Don't open pull requests as drafts.", False, True, False),
        ("Never use tabs in YAML.", "Never use tabs in YAML files.", False, True, False),
        ("Run lint before tests.", "Run tests before lint.", False, True, False),
        ("Never use `==`.", "Never use `!=`.", False, False, False),
        ("Never push to main.", "Never force push to main.", False, False, False),
        ("Run `make test` first.", "Run `make test-e2e` first.", False, False, False),
        ("Always squash commits.", "Do not squash commits.", False, False, True),
        ("Use pnpm, never npm.", "Use npm, never pnpm.", False, False, True),
        ("Use pnpm, not npm.", "Always use npm.", False, False, True),
        ("Use pnpm, not npm.", "Never use yarn.", False, False, False),
        ("Always squash commits.", "Never squash commits on release branches.", False, False, False),
    ],
)
def test_rules_are_the_same_or_opposite_only_in_the_same_words(first, second, exact, loose, opposite):
    for pair in ((first, second), (second, first)):
        assert (same_words(*pair), same_rule(*pair), opposite_rules(*pair)) == (exact, loose, opposite)


@pytest.mark.parametrize(
    ("rule", "written", "relation"),
    [
        ("Never mock clocks.", "# Tests\nKeep them fast. Do not mock clocks.", "covered"),
        ("Never mock clocks.", "- **Tests:** never mock clocks", "covered"),
        ("Never mock clocks.", "IMPORTANT: Never mock clocks.", "covered"),
        ("Never mock clocks.", "Never mock clocks in smoke tests.", "new"),
        ("Never mock clocks.", "## In `legacy/`\n- Never mock clocks.", "new"),
        ("Never mock clocks.", "Always mock clocks.", "contradicts"),
        ("Never mock clocks.", "## When offline\nAlways mock clocks.", "new"),
        ("Never mock clocks.", "## Don't\n- Mock clocks", "covered"),
        ("Always mock clocks.", "## Don't\n- Mock clocks", "new"),
        ("Always mock clocks.", "## Anti-patterns\n### Tests\n- Mock clocks", "new"),
        ("Never mock clocks.", "Don't:\n- Sleep\n- Retry\n- Mock clocks", "covered"),
        ("Always mock clocks.", "**Don't**\n- Sleep\n- Retry\n- Mock clocks", "new"),
        ("Never mock clocks.", "- In `legacy/`:\n  - Never mock clocks.", "new"),
        ("Always mock clocks.", "- **Bad:** mock clocks", "new"),
        ("Always mock clocks.", "- \u274c Mock clocks", "new"),
    ],
)
def test_a_sentence_is_read_whole_and_under_its_headings(rule, written, relation):
    assert verdict(rule, {"AGENTS.md": written}).relation == relation


def test_what_agents_load_outweighs_a_doc():
    judged = verdict("Never mock clocks.", {"docs/a.md": "Never mock clocks.", "AGENTS.md": "Mock clocks."})
    assert (judged.relation, judged.passage.file) == ("contradicts", "AGENTS.md")


@pytest.mark.parametrize(
    ("habit", "written", "relation"),
    [
        ("Use `pnpm check`, not `tsc`, which fails here.", "```\npnpm run check\n```", "covered"),
        ("Use `pnpm check`, not `tsc`, which fails here.", "Run `pnpm check:all`.", "new"),
        ("Use `pnpm check`, not `tsc`, which fails here.", "Never run `pnpm check`.", "new"),
        ("Run `cargo run` in `press/`, not at the repository's root.", "Try `cargo run`.", "new"),
        ("Run `cargo run` in `press/`, not at the repository's root.", "`cd press; cargo run`", "covered"),
        ("`gh pr diff` has no `--stat`; leave it out.", "Use `gh pr diff --stat`.", "new"),
    ],
)
def test_a_failing_command_is_covered_by_the_one_that_works(habit, written, relation):
    assert verdict(habit, {"AGENTS.md": written}, "command").relation == relation
