"""With no model, a run follows plain renames and removes bare entries, and proposes nothing that would do harm."""

import pytest

from tests.support.stale_files import cleaned, delete, fenced, move, page, written

KEYS = "- Put your API keys in `config/secrets.yml`."
HANDLERS = "- New handlers go in `src/handlers/`."
SCAN = "scripts/scan-secrets.sh"
HOOK = {".pre-commit-config.yaml": "repos:\n  - repo: local\n    hooks: [{id: gitleaks}]\n"}


@pytest.mark.parametrize(
    "new",
    [
        "config/secrets.example.yml",
        "config/secrets.yml.dist",
        "config/secrets.default.yml",
        "config/secrets-sample.yml",
        "config/templates/secrets.yml",
        "config/secretsExample.yml",
    ],
)
def test_keys_are_not_sent_to_a_sample(bare_project, new):
    written(bare_project, KEYS, "config/secrets.yml")
    move(bare_project, "config/secrets.yml", new)
    assert cleaned(bare_project) == page(KEYS)


@pytest.mark.parametrize("new", ["config/secrets.example.yml", "config/secrets_default.yml"])
def test_keys_are_not_sent_from_an_ignored_file_to_a_tracked_one(bare_project, new):
    written(bare_project, KEYS, "config/secrets.yml")
    move(bare_project, "config/secrets.yml", new, {".gitignore": "config/secrets.yml\n"})
    assert cleaned(bare_project) == page(KEYS)


@pytest.mark.parametrize(
    "new",
    [
        "deprecated/handlers",
        "graveyard/handlers",
        "src/legacy/handlers",
        "src/_archive/handlers",
        "src/handlers_old",
        "src/LegacyHandlers",
    ],
)
def test_new_code_is_not_sent_to_retired_code(bare_project, new):
    written(bare_project, HANDLERS, "src/handlers/pears.py", "src/handlers/plums.py")
    move(bare_project, "src/handlers", new)
    assert cleaned(bare_project) == page(HANDLERS)
    assert [drop["why"] for drop in bare_project.run()["dropped"]] == ["stale"]


@pytest.mark.parametrize(
    "text",
    [
        f"- Run `{SCAN}` before every commit.\n- Sweep.",
        f"- `{SCAN}` - run before every commit\n- Sweep.",
        f"| Script | When |\n|-|-|\n| `{SCAN}` | Before every commit |\n| `scripts/build.sh` | Daily |",
        "Before every commit:\n\n" + fenced(SCAN, "scripts/build.sh"),
    ],
    ids=["sentence", "entry", "row", "code"],
)
@pytest.mark.parametrize("tool", [HOOK, {"config/app.yml": "scan: gitleaks\n"}], ids=["file", "setting"])
def test_a_duty_stays_when_another_tool_takes_over(bare_project, text, tool):
    written(bare_project, text, SCAN)
    delete(bare_project, SCAN, files=tool)
    assert cleaned(bare_project) == page(text)
    assert [drop["why"] for drop in bare_project.run()["dropped"]] == ["stale"]


@pytest.mark.parametrize(
    "text",
    [
        f"- Run `{SCAN}` before every commit.\n- Sweep.",
        f"- `{SCAN}` - run before every commit\n- Sweep.",
        f"Before every commit, you must run:\n\n- `{SCAN}`\n- `scripts/build.sh`",
    ],
    ids=["sentence", "entry", "lead-in"],
)
def test_a_duty_stays_when_another_tool_took_over_a_commit_earlier(bare_project, text):
    written(bare_project, text, SCAN)
    bare_project.commit(HOOK, "Scan with gitleaks")
    delete(bare_project, SCAN, message="Drop the script, as gitleaks does its job")
    assert cleaned(bare_project) == page(text)


@pytest.mark.parametrize("folder", ["changelog.d", ".changeset", "docs/news"])
@pytest.mark.parametrize("line", ["- Add a note to `{}/` for each change.", "- `{}/` - notes", "- `{}`"])
def test_a_folder_that_a_release_empties_keeps_its_line(bare_project, folder, line):
    text = f"{line.format(folder)}\n- Sweep."
    written(bare_project, text, f"{folder}/12.md", files={"CHANGELOG.md": "# Changes\n"})
    delete(bare_project, folder, files={"CHANGELOG.md": "# Changes\n\n- Riper pears.\n"})
    assert cleaned(bare_project) == page(text)


@pytest.mark.parametrize("ignored_in", [".gitignore", ".git/info/exclude", None])
def test_a_file_that_is_untracked_but_still_there_keeps_its_line(bare_project, ignored_in):
    text = "- `config/local.yml` - your own settings\n- Sweep."
    written(bare_project, text, "config/local.yml")
    bare_project.git("rm", "-q", "--cached", "config/local.yml")
    if ignored_in:
        bare_project.write({ignored_in: "local.yml\n"})
        bare_project.git("add", "-A")
    bare_project.git("commit", "-qm", "Stop tracking the local settings")
    assert cleaned(bare_project) == page(text)


def test_an_ignored_file_keeps_its_line_in_a_clone_that_lacks_it(bare_project):
    text = "- `config/local.yml` - your own settings\n- Sweep."
    written(bare_project, text, "config/local.yml")
    delete(bare_project, "config/local.yml")
    bare_project.commit({".gitignore": "local.yml\n"})
    assert cleaned(bare_project.clone("fresh")) == page(text)


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("- Grafts are made in `{}`.", "src/graft.py", "src/tools/graft.py"),
        ("- Never edit `{}` by hand.", "src/graft.py", "src/scion.py"),
        ("- Read [{0}]({0}) first.", "docs/pears.md", "docs/fruit/pears.md"),
        ("@{}", "docs/pears.md", "docs/fruit.md"),
        (fenced("sh {} --all"), "scripts/pick.sh", "scripts/harvest.sh"),
        ("- The only tool is `{}`.", "tools/pick.sh", "tools/harvest.sh"),
    ],
    ids=["moved", "ban", "link", "import", "code", "alone in its folder"],
)
def test_a_plain_rename_is_followed(bare_project, text, old, new):
    written(bare_project, text.format(old), old)
    move(bare_project, old, new)
    assert cleaned(bare_project) == page(text.format(new))


def test_a_rename_is_not_made_in_one_place_of_two(bare_project):
    text = "- Grafts are made in `src/graft.py`.\n\n```python\nrun('src/graft.py')\n```"
    written(bare_project, text, "src/graft.py")
    move(bare_project, "src/graft.py", "src/scion.py")
    assert cleaned(bare_project) == page(text)
    assert [drop["why"] for drop in bare_project.run()["dropped"]] == ["stale"]


@pytest.mark.parametrize(
    ("text", "is_plain"), [("- Call `{}`.", True), ("```python\nfrom fruit import {}\n```", False)]
)
def test_a_renamed_name_is_followed_in_prose_but_not_in_a_sample(bare_project, text, is_plain):
    code = "class {}:\n    ripe = count_the(pears, plums)\n    size = 1\n"
    written(bare_project, text.format("PearPicker"), files={"fruit.py": code.format("PearPicker")})
    bare_project.commit({"fruit.py": code.format("FruitPicker")})
    assert cleaned(bare_project) == page(text.format("FruitPicker" if is_plain else "PearPicker"))
    assert len(bare_project.run()["dropped"]) == (not is_plain)


def test_a_folder_that_moves_whole_is_followed_and_letter_case_is_corrected(bare_project):
    written(bare_project, f"{HANDLERS}\n- See `docs/Guide.md`.", "src/handlers/a.py", "src/handlers/b.py")
    move(bare_project, "src/handlers", "src/web/handlers")
    assert cleaned(bare_project) == page("- New handlers go in `src/web/handlers/`.\n- See `docs/guide.md`.")


@pytest.mark.parametrize(
    ("kept", "entry"),
    [
        ("- `src/app.py` - the app", "\n- `docs/pears.md` - the kinds of pear"),
        ("- Sweep.", "\n- [Pears](docs/pears.md)"),
        ("| File | Job |\n|-|-|\n| `src/app.py` | Starts |", "\n| `docs/pears.md` | Lists pears |"),
        ("Sweep.", "\n\n@docs/pears.md"),
        ("@docs/guide.md", "\n@docs/pears.md"),
    ],
    ids=["bullet", "link", "row", "import", "import below another"],
)
def test_a_bare_entry_for_what_is_simply_gone_is_removed(bare_project, kept, entry):
    written(bare_project, kept + entry, "docs/pears.md")
    delete(bare_project, "docs/pears.md")
    assert cleaned(bare_project) == page(kept)


def test_a_rule_is_not_removed_with_the_link_that_it_labels(bare_project):
    text = "- [Never run a migration against production without a fresh backup](docs/backups.md)\n- Sweep."
    written(bare_project, text, "docs/backups.md")
    delete(bare_project, "docs/backups.md")
    assert cleaned(bare_project) == page(text)


def test_a_line_that_was_written_after_the_move_is_left(bare_project):
    written(bare_project, "- Sweep.", "src/graft.py")
    move(bare_project, "src/graft.py", "src/scion.py")
    text = "- Old branches still have `src/graft.py`."
    bare_project.commit({"AGENTS.md": page(text)})
    assert cleaned(bare_project) == page(text)


def test_neighbouring_entries_go_in_one_proposal_whichever_commits_deleted_them(bare_project):
    text = "- `docs/pears.md` - pears\n- `docs/plums.md` - plums\n- Sweep."
    written(bare_project, text, "docs/pears.md", "docs/plums.md")
    delete(bare_project, "docs/pears.md")
    delete(bare_project, "docs/plums.md")
    assert len(bare_project.run("--dry-run")["proposals"]) == 1
    assert cleaned(bare_project) == page("- Sweep.")
