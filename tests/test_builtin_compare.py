"""How the builtin engine sets a lesson against what is written, and against other lessons."""

import pytest

from memorybot.distill.builtin import BuiltinEngine
from memorybot.distill.engine import Comparison
from memorybot.knowledge.markdown import Document
from memorybot.propose.revise import revised, sentence_about
from memorybot.records import Lesson, Procedure
from memorybot.wording import opposite_rules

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


@pytest.mark.parametrize(
    ("rule", "written"),
    [
        ("We use uv now, not poetry.", "Use poetry to install dependencies."),
        ("We use bun, not yarn.", "Use `yarn install` to install dependencies."),
        ("Always use type aliases, never interfaces.", "Use interfaces for props."),
        ("Use hooks instead of class components.", "Prefer class components for stateful views."),
        ("Don't write doctests.", "Add a doctest for every function."),
        ("We do not use feature flags.", "Create a feature flag for each experiment."),
        ("Stop using lodash.", "Use lodash for collections."),
        ("Never mock the clock.", "Mock the clock in unit tests."),
        ("Use httpx, not requests.", "Use requests for downloads, not httpx."),
        ("No barrel files.", "Add a barrel file for each folder."),
    ],
)
def test_a_ban_contradicts_a_line_that_asks_for_the_thing(rule, written):
    found = verdict(lesson(rule), {"AGENTS.md": written})
    assert (found.relation, bool(found.line)) == ("contradicts", False)


@pytest.mark.parametrize(
    ("rule", "written"),
    [
        ("Don't write doctests for private helpers.", "Add a doctest for every function."),
        ("Don't write long doctests.", "Add a doctest for every function."),
        ("Don't write doctests unless asked.", "Add a doctest for every function."),
        ("Never delete doctests.", "Add a doctest for every function."),
        ("Don't forget doctests.", "Add a doctest for every function."),
        ("Don't write doctests.", "Doctests for the parser are slow."),
        ("Don't write doctests.", "Add a doctest and a changelog entry for every function."),
        ("Don't write comments.", "Write comments in English."),
        ("Don't write comments.", "Write doc comments for modules."),
        ("Don't add comments.", "Add comments for tricky logic."),
        ("Don't add dependencies.", "Add dependencies with `uv add`."),
        ("Don't create fixtures.", "Use fixtures for shared setup."),
        ("Don't run all the tests.", "Always run the tests before pushing."),
        ("Never push to main.", "Always push to a branch cut from main."),
        ("Never commit.", "Commit the lockfile after upgrades."),
        ("Never mock the clock in browser tests.", "Mock the clock in unit tests."),
        ("Use httpx in the worker, not requests.", "Use requests for downloads."),
        ("In the worker, use httpx, not requests.", "Use requests for downloads."),
        ("Don't use requests, in the worker.", "Use requests for downloads."),
        ("Use spaces, not tabs.", "Use tabs for Makefiles."),
        ("Never use interfaces.", "Use interfaces only for merging."),
        ("Never use interfaces.", "Use interfaces in `types/vendor/`."),
        ("Use interfaces for props.", "Never use interfaces."),
        ("Never use interfaces.", "## Don't\n- Use interfaces for props."),
        ("Use json, not pickle.", "Never use eval, pickle and marshal."),
        ("Never use pickle and eval.", "Never use eval and pickle."),
        ("Never run: `yarn deploy`, `yarn seed`.", "Always run it."),
        ("No breaking changes.", "**Major:** Breaking changes"),
        ("Never mock the clock.", "**apps/timer:** Mock the clock for alarms."),
        ("Use traces, not logs.", "Use the dashboard for alerts, logs and graphs."),
        ("Use bun, not npm.", "Use npm and Node 22 (see the npm docs)."),
        ("Use bun, not npm.", "Use `npm publish` for releases."),
        ("Use vitest, not jest.", "Use jest for tests and ts-jest for types."),
        ("Stop using pip.", "Use pip for packages and Python 3.12 for scripts."),
    ],
)
def test_an_exception_or_a_near_miss_leaves_the_line(rule, written):
    assert verdict(lesson(rule), {"AGENTS.md": written}).relation != "contradicts"


def test_a_general_ban_leaves_a_folders_own_rule():
    files = {"web/AGENTS.md": "Use interfaces for props."}
    assert verdict(lesson("Never use interfaces."), files).relation == "new"


@pytest.mark.parametrize(
    ("written", "rewritten"),
    [
        ("Use pip for packages and Python 3.12 for all.", "Use uv for packages and Python 3.12 for all."),
        ("Use tox and pip.", "Use tox and uv."),
        ("**Tools:** Use tox, make and `pip`. Pin them.", "**Tools:** Use tox, make and uv. Pin them."),
        ("A uv or pip cache is fine. Use pip for tooling.", "A uv or pip cache is fine. Use uv, not pip."),
    ],
)
def test_a_rewrite_keeps_what_else_the_line_says(written, rewritten):
    rule = "Use uv, not pip."
    found = verdict(lesson(rule), {"AGENTS.md": written})
    assert found.relation == "contradicts"
    assert revised(written, sentence_about(written, rule), found.line or rule) == rewritten
    assert verdict(lesson(rule), {"AGENTS.md": rewritten}).relation != "contradicts"


@pytest.mark.parametrize(
    ("first", "second", "opposite"),
    [
        ("Always stub the env in specs.", "Never stub the environment in specs; use a temporary one.", True),
        ("Always amend fixup commits.", "We never amend, always push fixup commits.", True),
        ("Always stub the env in specs.", "Never stub the env in smoke specs, use a temporary one.", False),
        ("Always stub the clock in specs.", "Never stub the env in specs, use a real clock.", False),
        (
            "Always rebase topic branches.",
            "Never rebase shared branches, always merge topic branches.",
            False,
        ),
        ("Use interfaces for props.", "Never use interfaces.", False),
        ("Rebase topic branches onto `trunk`.", "Always merge trunk into your topic branch.", True),
        ("Rebase topic branches onto `trunk`.", "Always merge topics into trunk.", False),
        ("Rebase topic branches onto `trunk`.", "Always merge trunk into release branches.", False),
    ],
)
def test_opposites_in_other_words_are_told_from_exceptions(first, second, opposite):
    assert opposite_rules(first, second) == opposite_rules(second, first) == opposite


@pytest.mark.parametrize(
    ("rules", "sizes"),
    [
        (["Stop using pip.", "We use uv.", "Use uv, not pip."], [3]),
        (["Stop using pip.", "Use uv, not pip.", "Use poetry, not pip."], [1, 1, 1]),
        (["Stop using uv.", "Use uv, not pip."], [1, 1]),
        (["Never use pip in CI.", "Use uv, not pip."], [1, 1]),
        (["Never run `pip freeze`.", "Use uv, not `pip`."], [1, 1]),
        (["Don't edit files in api/pb.", "Never edit api/pb by hand.", "Stop editing api/pb."], [3]),
        (["Follow semantic versioning.", "We use semantic versioning."], [2]),
        (["Read docs/ops.md, it explains how to deploy.", "See docs/ops.md for how to deploy."], [2]),
        (["Read docs/ops.md for how to deploy.", "See docs/ops.md for how to restore."], [1, 1]),
    ],
)
def test_restatements_are_grouped_in_any_order(rules, sizes):
    for ordered in (rules, rules[::-1]):
        groups = BuiltinEngine().consolidate([lesson(each) for each in ordered], [])
        assert [len(each.members) for each in groups] == sizes
