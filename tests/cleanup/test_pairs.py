"""Merging rules that repeat each other, and settling rules that clash."""

import pytest

from memorybot.git import Repository
from memorybot.wording import says_it_all
from tests.support.cleanup_model import RuleHistory, answering, blocks, proposal, said

LINT, LINT_AGAIN = "Run `make lint` before each commit.", "Always run `make lint` before you commit."
TABS, SPACES = "Indent shell scripts with tabs.", "Indent shell scripts with spaces."


@pytest.fixture
def history(bare_project, model):
    return RuleHistory(bare_project, model)


def bullets(*lines):
    return "".join(f"- {line}\n" for line in lines)


def test_a_repeat_goes_with_its_emptied_heading_and_a_line_with_its_own_detail_stays(history):
    kept, detail = "Keep fixtures in `data/`.", "Keep fixtures under 20 kB."
    text = f"# Rules\n\n{bullets(LINT, kept, 'Tag releases.', detail)}\n## Commits\n\n{LINT_AGAIN}"
    history.commit(1, {"AGENTS.md": text.replace("\n", "\r\n")})
    history.same(LINT, LINT_AGAIN)
    history.same(kept, detail)

    removals = history.run()

    assert history.after(removals) == f"# Rules\r\n\r\n- {LINT}\r\n- {kept}\r\n- Tag releases.\r\n- {detail}"
    first = removals.cleanups[0]
    assert (first.kind, first.engine) == ("merge", "model")
    assert first.facts == (f"AGENTS.md:3 stays: {LINT}", f"AGENTS.md:10 goes: {LINT_AGAIN}")


@pytest.mark.parametrize(
    ("removed", "is_said"),
    [
        ("Run make lint ahead of each commit.", True),
        ("Run `make lint-docs` before each commit.", False),
        ("Run `make lint` 2 times before each commit.", False),
        ("Run `make lint` after each commit.", False),
        ("Never run `make lint` before a commit.", False),
        ("Run `make lint` before each commit, not in CI.", False),
        ("Run `make lint` before each commit and paste its warnings into the review thread.", False),
        ("Tag releases.", False),
    ],
)
def test_a_line_goes_only_if_the_other_says_it_all(removed, is_said):
    assert says_it_all(LINT, removed) is is_said


@pytest.mark.parametrize(
    ("kept", "removed", "agents", "is_merged"),
    [
        ("AGENTS.md", "web/AGENTS.md", ["codex"], True),
        ("web/AGENTS.md", "AGENTS.md", ["codex"], False),
        ("api/AGENTS.md", "web/AGENTS.md", ["codex"], False),
        ("AGENTS.md", "CLAUDE.md", ["codex", "claude-code"], False),
        ("AGENTS.md", "CLAUDE.md", ["copilot-cli"], False),
        ("CLAUDE.md", ".claude/rules/lint.md", ["claude-code"], True),
    ],
)
def test_the_line_that_stays_is_loaded_wherever_the_other_was(history, kept, removed, agents, is_merged):
    history.commit(1, {kept: bullets(LINT), removed: bullets(LINT_AGAIN, "Tag releases.")})
    history.same(LINT, LINT_AGAIN)
    edited = [edit.file for cleanup in history.run(agents=agents).cleanups for edit in cleanup.edits]
    assert edited == [removed] * is_merged


def test_an_imported_file_keeps_what_another_agent_reads_there(history):
    history.commit(1, {"CLAUDE.md": f"@AGENTS.md\n\n{bullets(LINT)}", "AGENTS.md": bullets(LINT_AGAIN)})
    history.same(LINT, LINT_AGAIN)
    assert not history.run(agents=["claude-code"]).cleanups


def test_a_folders_rule_may_override_the_roots(history):
    history.commit(1, {"web/AGENTS.md": bullets(TABS)})
    history.commit(2, {"AGENTS.md": bullets(SPACES)})
    history.clash(TABS, SPACES)
    assert not history.run().cleanups


@pytest.mark.parametrize(
    "place",
    [
        "1. Pull.\n2. {}\n",
        "- {}\n  - It is slow.\n",
        "On release day:\n\n- {}\n",
        "{}\n\n```sh\nmake lint\n```\n",
        "> {}\n",
        "{} @lint\n",
        "<!-- begin sync -->\n\n{}\n\n<!-- end sync -->\n",
    ],
)
def test_a_line_that_others_depend_on_stays(history, place):
    history.commit(1, {"AGENTS.md": f"{bullets(LINT)}\n## More\n\n{place.format(LINT_AGAIN)}"})
    history.same(LINT, LINT_AGAIN)
    assert not history.run().cleanups


def test_of_three_copies_one_goes_at_a_time_and_none_that_a_lesson_rewrites(history):
    third = "Before a commit, run `make lint`."
    history.commit(1, {"AGENTS.md": bullets(LINT, LINT_AGAIN, third)})
    history.same(LINT, LINT_AGAIN)
    history.same(LINT_AGAIN, third)
    history.same(third, LINT)
    assert history.after(history.run()) == bullets(LINT, third)

    rewrite = proposal("Run `make check` before each commit.", said(2, "Use make check."), old=LINT)
    assert history.after(history.run(proposals=[rewrite])) == bullets(LINT, LINT_AGAIN)


def test_the_older_sentence_loses_although_it_was_since_moved_and_laid_out_afresh(history):
    history.commit(1, {"docs/style.md": f"{TABS}\n"})
    history.commit(5, {"AGENTS.md": bullets(SPACES)})
    moved = "**Shell:** Indent shell scripts\nwith tabs. Quote variables.\n"
    history.commit(9, {"AGENTS.md": f"{bullets(SPACES)}\n{moved}", "docs/style.md": None})
    history.clash(TABS, SPACES)

    removals = history.run()

    assert history.after(removals) == f"{bullets(SPACES)}\n**Shell:** Quote variables.\n"
    (cleanup,) = removals.cleanups
    assert cleanup.kind == "resolve"
    assert "only the later word" in cleanup.reason
    assert cleanup.facts == (
        f"AGENTS.md:1, written on 2025-03-05, stays: {SPACES}",
        f"AGENTS.md:3, written on 2025-03-01, goes: {TABS}",
    )


def test_a_changed_number_is_a_later_word(history):
    old, other = "Wrap lines at 80 columns.", "Comments and code stop at column 80."
    new = "Wrap lines at 100 columns."
    history.commit(1, {"AGENTS.md": bullets(old, other)})
    history.commit(2, {"AGENTS.md": bullets(new, other)})
    history.clash(new, other)
    assert history.after(history.run()) == bullets(new)


@pytest.mark.parametrize(
    "versions",
    [
        [(TABS, SPACES)],
        [("Indent shel scripts with tabs.",), ("Indent shel scripts with tabs.", SPACES), (TABS, SPACES)],
    ],
    ids=["one commit", "a typo fixed since"],
)
def test_nothing_is_settled_if_history_cannot_tell(history, versions):
    for day, lines in enumerate(versions, 1):
        history.commit(day, {"AGENTS.md": bullets(*lines)})
    history.clash(TABS, SPACES)
    assert not history.run().cleanups


@pytest.mark.parametrize("option", ["--depth=2", "--filter=blob:none"])
def test_nothing_is_settled_in_a_clone_that_lacks_the_history(history, bare_project, option):
    for day, lines in enumerate([[TABS], [TABS, "Tag releases."], [TABS, SPACES]], 1):
        history.commit(day, {"AGENTS.md": bullets(*lines)})
    history.clash(TABS, SPACES)
    assert history.run().cleanups
    bare_project.git("branch", "rules", history.tip)
    history.repository = Repository(bare_project.clone("thin", option, "-b", "rules").root)
    assert not history.run().cleanups


def test_nothing_is_settled_by_a_commit_that_is_dated_in_milliseconds(history):
    history.commit(1, {"AGENTS.md": bullets(TABS)})
    history.commit(2, {"AGENTS.md": bullets(TABS, SPACES)})
    misdated = history.repository.run("cat-file", "commit", history.tip).replace(" +0000", "000 +0000")
    history.tip = history.repository.run("hash-object", "-w", "-tcommit", "--stdin", stdin=misdated.encode())
    history.clash(TABS, SPACES)
    assert not history.run().cleanups


def test_a_rerun_is_free_and_a_key_outlasts_line_numbers(history, model):
    history.commit(1, {"AGENTS.md": bullets(LINT, LINT_AGAIN)})
    history.same(LINT, LINT_AGAIN)
    (cleanup,) = history.run().cleanups
    assert history.run().cleanups == [cleanup]
    assert len(model.requests) == 2

    history.commit(2, {"AGENTS.md": bullets("Tag releases.", LINT_AGAIN, LINT)})
    assert not history.run(settled=cleanup.keys).cleanups
    assert model.steps()[2:] == [("SuspectPairs", "main")]


def test_nothing_is_asked_about_lines_with_no_word_in_common(history, model):
    history.commit(1, {"AGENTS.md": bullets(LINT, TABS)})
    history.run([said(2, "Add a page for the harvest.")])
    assert not model.requests


def test_many_folders_and_pairs_take_two_requests_and_only_a_changed_folder_is_read_again(history, model):
    files = {
        f"p{number}/AGENTS.md": bullets(f"Build part {number}.", f"Test part {number}.")
        for number in range(14)
    }
    files["p3/AGENTS.md"] = bullets("Tag releases.", "Always tag releases.")
    history.commit(1, files | {"AGENTS.md": bullets(LINT, LINT_AGAIN)})
    history.same(LINT, LINT_AGAIN)
    history.same("Tag releases.", "Always tag releases.")
    assert [cleanup.edits[0].file for cleanup in history.run().cleanups] == ["AGENTS.md", "p3/AGENTS.md"]
    assert [schema for schema, _ in model.steps()] == ["SuspectPairs", "PairVerdicts"]

    history.commit(2, {"p5/AGENTS.md": bullets("Oil the press.", "Rinse the press.")})
    assert len(history.run().cleanups) == 2
    (prompt,) = model.prompts()[2:]
    assert ["Oil the press." in sheet for sheet in blocks(prompt, "sheet").values()] == [True]


def test_a_large_repository_is_read_up_to_a_bound_and_the_root_comes_first(history, model):
    lines = [
        f"Weigh crate {number} twice, and write down both figures for whoever comes next."
        for number in range(100)
    ]
    nested = {f"p{number}/AGENTS.md": bullets(*lines) for number in range(14)}
    history.commit(1, nested | {"AGENTS.md": bullets(LINT, LINT_AGAIN)})
    history.same(LINT, LINT_AGAIN)
    assert history.run().cleanups
    assert 40_000 < sum(map(len, model.prompts("SuspectPairs"))) < 64_000


def test_a_line_with_a_secret_is_neither_sent_nor_proposed(history, model):
    lines = ("Seed with `DB_PASSWORD=k8Qz2vLm9xTw`.", "Always seed with `DB_PASSWORD=k8Qz2vLm9xTw`.")
    history.commit(1, {"AGENTS.md": bullets(*lines)})
    history.same("Seed with", "Always seed with")
    assert not history.run().cleanups
    assert model.requests
    assert "k8Qz2vLm9xTw" not in str(model.requests)


@pytest.mark.parametrize(
    ("pair", "verdict"),
    [
        ((0, 9), {"relation": "same", "keep": 1}),
        ((2, 2), {"relation": "same", "keep": 1}),
        ((1, 2), {"relation": "same", "keep": 3}),
        ((1, 2), {"relation": "same", "keep": 1}),
        ((1, 2), {"relation": "conflict", "first_clash": "with tabs", "second_clash": SPACES}),
        ((1, 2), {"relation": "conflict", "first_clash": TABS, "second_clash": "Push to main."}),
    ],
)
def test_a_misbehaving_model_yields_nothing(history, model, pair, verdict):
    history.commit(1, {"AGENTS.md": bullets(TABS)})
    history.commit(2, {"AGENTS.md": bullets(TABS, SPACES)})
    model.replies["SuspectPairs"] = answering("sheet", lambda _: {"first": pair[0], "second": pair[1]})
    model.replies["PairVerdicts"] = answering("pair", lambda _: verdict)
    assert not history.run().cleanups
