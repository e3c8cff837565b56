"""How the builtin engine sets a lesson against what is written, and against other lessons."""

import pytest

from memorybot.distill.builtin import BuiltinEngine
from memorybot.distill.engine import Comparison
from memorybot.knowledge.markdown import Document
from memorybot.records import Lesson, Procedure

SKILL = ".claude/skills/ship/SKILL.md"


def lesson(text, **fields):
    return Lesson(text=text, confidence=0.8, engine="builtin", quotes=(), **fields)


def verdict(said, files):
    passages = [each for name, text in files.items() for each in Document(text.encode()).passages(name)]
    return BuiltinEngine().compare([Comparison(said, passages, [])])[0]


@pytest.mark.parametrize(
    ("rule", "written", "relation"),
    [
        (
            "Before opening a PR, run `pnpm check`.",
            "# Pull requests\n## Checks\n```\npnpm run check\n```",
            "covered",
        ),
        ("Use pnpm, not npm.", "Install with pnpm.", "covered"),
        ("Never edit the lockfile by hand.", "Do not modify the lockfile manually.", "covered"),
        ("Never sleep in tests, because it makes them flaky.", "Do not sleep in tests.", "covered"),
        ("Before opening a PR, run `pnpm check`.", "# Releases\n```\npnpm check\n```", "new"),
        ("Run `test:db` for tests.", "For tests that need a db, run `test:all`.", "new"),
        ("Always run `make test`.", "Always run `make test-e2e`.", "new"),
        ("Never push to main.", "Never force push to main.", "new"),
        ("Never run `git push`.", "Never run `git push --force`.", "new"),
        ("Use pnpm, not npm.", "Install with npm or pnpm.", "new"),
        ("Always squash commits.", "Never squash commits.", "contradicts"),
        ("We use pnpm.", "Use yarn.", "contradicts"),
    ],
)
def test_a_rule_is_covered_only_by_a_passage_that_states_it(rule, written, relation):
    assert verdict(lesson(rule), {SKILL: written}).relation == relation


def test_an_instruction_file_is_cited_before_a_doc_and_outweighs_it():
    rule, doc = lesson("Always use pnpm."), {"docs/setup.md": "Use pnpm."}
    assert verdict(rule, doc | {"AGENTS.md": "Use pnpm."}).passage.file == "AGENTS.md"
    assert verdict(rule, doc | {"AGENTS.md": "Use yarn."}).relation == "contradicts"


@pytest.mark.parametrize(
    ("kind", "text", "written", "relation"),
    [
        ("command", "Run `uv run pytest`, not `pytest`.", "```\nuv run pytest -q\n```", "covered"),
        ("command", "`tox -e unit-tests` fails; run `make test`.", "Run `make test`.", "covered"),
        ("command", "Run `uv run pytest`, not `pytest`.", "Run `pytest`.", "new"),
        ("command", "Run `uv run pytest`, not `pytest`.", "Never run `uv run pytest`.", "new"),
        ("pointer", "Tide tables are parsed in `src/io.py`.", "`src/io.py` parses tide tables.", "covered"),
        ("pointer", "Tide tables are parsed in `src/io.py`.", "Keep `src/io.py` short.", "new"),
    ],
)
def test_commands_and_pointers_are_covered_by_what_gives_them(kind, text, written, relation):
    assert verdict(lesson(text, kind=kind), {"README.md": written}).relation == relation


def test_a_procedure_is_covered_by_one_file_that_lists_most_of_its_steps():
    steps = ("Run `make bump`.", "Run `make dist`.", "Run `twine upload --sign dist/*`.")
    skill = lesson(
        "Release.", kind="skill", procedure=Procedure(name="ship", description="Ships.", steps=steps)
    )
    first, last = "1. `make bump`\n", "2. `twine upload`\n"
    assert verdict(skill, {"docs/release.md": first + last}).relation == "covered"
    assert verdict(skill, {"docs/release.md": first, "README.md": last}).relation == "new"


@pytest.mark.parametrize(
    ("first", "second", "groups"),
    [
        ("Run `pnpm check` before opening a PR.", "When you change code, run `pnpm run check`.", 1),
        ("Add a changelog entry for each fix.", "For each fix, write a changelog entry.", 1),
        ("Never edit the lockfile by hand.", "Don't modify the lockfile manually.", 1),
        ("Use pnpm, not npm.", "We use pnpm.", 1),
        ("Use pnpm, not npm.", "Use yarn, not npm.", 2),
        ("Run `make test` before pushing.", "Run `make test-e2e` before pushing.", 2),
        ("Run `make fmt` before committing.", "Never run `make fmt` before committing.", 2),
        ("When changing the chart, bump the version.", "When changing the SDK, bump the version.", 2),
    ],
)
def test_two_wordings_of_one_rule_are_one_lesson(first, second, groups):
    assert len(BuiltinEngine().consolidate([lesson(first), lesson(second)], [])) == groups
