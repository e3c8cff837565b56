"""The edit step: what a model is shown, where its line goes, and what code refuses."""

import json

import pytest

from tests.support.evidence import dated, merged, with_writers
from tests.support.fake_model import editing, judging
from tests.support.memory_pr import runner
from tests.support.project import drops, git, texts

DRAFT = "Run tests through `tox`."
LINE = "Run the suite with `tox`, since it sets up the database."
FILE = """\
# Orchard

## Testing

- Name tests after what they check.
  - Keep names short.
- Keep fixtures small.

Slow tests run at night.

```sh
make night
```

## Releases

1. Tag it.
2. Push the tag.
"""


@pytest.fixture
def taught(project, model):
    project.commit({"AGENTS.md": FILE})
    project.say("huh, tests want tox around here. only it sets up the database", "thanks, go on")
    model.teach("tests want tox", DRAFT)
    return model


def answer(model, **fields):
    model.replies["Edits"] = editing(**{"text": LINE} | fields)


def proposed_file(project, path="AGENTS.md"):
    return project.git("show", f"{project.run()['branch']}:{path}") + "\n"


def test_it_sees_the_whole_file_and_all_that_qualifies_the_quote(project, taught):
    project.run()
    (prompt,), (extract,) = taught.prompts("Edits"), taught.prompts("Extraction")
    assert all(f"{n}|{line}\n" in prompt for n, line in enumerate(FILE.split("\n"), 1) if line)
    for shown in (prompt, extract):
        assert "only it sets up the database" in shown and "person, next: thanks, go on" in shown
    assert "default branch is `main`" in prompt


def test_a_retraction_that_arrives_later_is_shown_too(project, model):
    session = project.claude().human("tests want tox").agent("Understood.")
    session.save()
    model.teach("tests want tox", DRAFT)
    project.run("--dry-run")
    session.human("my mistake, that was the other repository").save()
    project.run()
    assert "person, next: my mistake" in model.prompts("Edits")[-1]


@pytest.mark.parametrize(
    ("line", "heading", "before", "added"),
    [
        (5, None, "- Keep fixtures", f"- {LINE}\n"),
        (6, None, "- Keep fixtures", f"  - {LINE}\n"),
        (7, None, "\nSlow tests", f"- {LINE}\n"),
        (9, None, "```sh", f"{LINE}\n\n"),
        (12, None, "## Releases", f"{LINE}\n\n"),
        (3, None, "## Releases", f"- {LINE}\n\n"),
        (5, "Databases", "## Releases", f"## Databases\n\n- {LINE}\n\n"),
        (3, "Databases", "## Releases", f"## Databases\n\n- {LINE}\n\n"),
        (5, "## Databases", "## Releases", f"## Databases\n\n- {LINE}\n\n"),
        (5, "### Releases", "## Releases", f"### Releases\n\n- {LINE}\n\n"),
        (17, "#### Checks", None, f"\n### Checks\n\n- {LINE}\n"),
        (17, None, None, f"3. {LINE}\n"),
    ],
)
def test_the_line_goes_where_it_says_and_no_other_byte_changes(project, taught, line, heading, before, added):
    answer(taught, line=line, heading=heading)
    assert proposed_file(project) == (FILE.replace(before, added + before) if before else FILE + added)


@pytest.mark.parametrize(("marks", "divider"), [("##", "---\n\n"), ("#", "")])
def test_a_new_section_keeps_to_the_files_dividers(project, taught, marks, divider):
    start, end = "# Orchard\n\n## Style\n\n- Be brief.\n\n", f"---\n\n{marks} Releases\n\nTag it.\n"
    project.commit({"AGENTS.md": start + end})
    answer(taught, line=5, heading="Testing")
    assert proposed_file(project) == f"{start}{divider}## Testing\n\n- {LINE}\n\n{end}"


def test_a_line_is_wrapped_like_its_neighbours_and_never_inside_code(project, taught):
    wrapped = "- Trees are counted once a season, and the count is kept with the map of\n  the orchard.\n"
    project.commit({"AGENTS.md": wrapped + wrapped.lower()})
    answer(
        taught,
        line=1,
        text="Before you push anything at all to a shared branch, run the suite: `tox around here`.",
    )
    added = "- Before you push anything at all to a shared branch, run the suite:\n  `tox around here`.\n"
    result = project.run()
    project.git("merge", result["branch"])
    assert (project.root / "AGENTS.md").read_text() == wrapped + added + wrapped.lower()
    assert project.json("stats")["accepted"] == 1


def test_it_may_replace_words_and_the_other_lines_of_the_paragraph_stay(project, taught):
    project.commit({"AGENTS.md": "Be brief.\nRun tests with pytest. Then\nrest.\n"})
    answer(taught, action="replace", line=2, old="with pytest", text="with `tox`")
    assert proposed_file(project) == "Be brief.\nRun tests with `tox`. Then\nrest.\n"
    assert [proposal["kind"] for proposal in project.run()["proposals"]] == ["rewrite"]


def test_a_replacement_keeps_the_spaces_and_breaks_around_it(project, taught):
    text = "- Use  `grep '^a  b'`,\tthen pytest\\\n  and rest.  \n  Good.\n"
    project.commit({"AGENTS.md": text})
    answer(taught, action="replace", line=1, old="pytest", text="`tox`")
    assert proposed_file(project) == text.replace("pytest", "`tox`")


@pytest.mark.parametrize("action", ["add", "replace"])
@pytest.mark.parametrize(
    "text",
    [
        "Backend:\n\n- Run the tests.\n\nFrontend:\n\n- Run the tests.\n",
        "# Rules\n\n<!-- BEGIN:tool -->\n\n## Next\n\n- Run the tests.\n\n<!-- END:tool -->\n",
    ],
)
def test_a_line_with_a_twin_or_in_another_tools_block_is_no_place(project, taught, text, action):
    project.commit({"AGENTS.md": text})
    answer(taught, action=action, line=7, old="Run the tests.")
    assert drops(project.run()) == [("no_place", DRAFT)]


def test_a_new_section_is_not_taken_for_a_deeper_one_of_its_name(project, taught):
    text = "## API\n\n### Testing\n\n- Be brief.\n\n## Web\n\n- Be kind.\n"
    project.commit({"AGENTS.md": text})
    answer(taught, line=9, heading="Testing")
    assert proposed_file(project) == f"{text}\n## Testing\n\n- {LINE}\n"


def test_a_line_may_name_nothing_from_another_draft(project, taught):
    project.say("figs go via `zanzibar`")
    taught.teach("figs go via", "Ship figs via `zanzibar`.")
    answer(taught, text="Use `zanzibar`.")
    assert drops(project.run()) == [("unverified", DRAFT)]


def test_an_older_version_cannot_rebuild_a_placed_line_elsewhere(project, origin, github, taught):
    project.push({})
    answer(taught, line=5)
    project.run("--publish")
    first = git(origin, "show", "refs/memorybot/ledger:events.jsonl").split("\n")[0]
    assert json.loads(first)["format"] == 5


@pytest.mark.parametrize("heading", ["## Habits", "### Habits"])
def test_any_subset_of_lines_for_one_place_builds(project, taught, heading):
    project.say("the changelog wants a human hand")
    taught.teach("changelog wants a human hand", "Write the changelog by hand.")
    taught.replies["Edits"] = editing(line=5, heading=heading)
    result = project.run()
    assert project.git("show", f"{result['branch']}:AGENTS.md").count("## Habits") == 1
    for kept in result["proposals"]:
        others = [
            part
            for proposal in result["proposals"]
            if proposal != kept
            for part in ("--later", proposal["id"])
        ]
        project.cli("review", "--accept", kept["id"], *others)
        added = f"{heading}\n\n- {kept['text']}\n\n## Releases"
        assert (
            project.git("show", f"{result['branch']}:AGENTS.md") == FILE.replace("## Releases", added).strip()
        )


def test_a_new_file_gets_a_title_and_the_models_heading(bare_project, model):
    bare_project.say("tests want tox")
    model.teach("tests want tox", DRAFT)
    model.replies["Edits"] = editing(heading="Testing")
    assert proposed_file(bare_project, "CLAUDE.md") == f"# CLAUDE.md\n\n## Testing\n\n- {DRAFT}\n"


def test_the_line_may_be_in_another_language_than_the_message(project, model):
    project.say("Tests bitte immer über tox starten")
    model.teach("immer über tox starten", "Starte Tests immer über `tox`.")
    answer(model, text=DRAFT)
    (proposal,) = project.run()["proposals"]
    assert (proposal["text"], proposal["evidence"][0]["quote"]) == (DRAFT, "immer über tox starten")


@pytest.mark.parametrize("path", [".claude/skills/testing/SKILL.md", ".claude/commands/testing.md"])
def test_a_skill_or_command_is_shown_whole_when_the_rule_belongs_there(project, taught, path):
    text = "---\ndescription: Run the tests\n---\n\n- Read the failures aloud.\n"
    project.commit({path: text})
    taught.replies["Judgements"] = judging(relation="new", file=path)
    answer(taught, line=5)
    assert proposed_file(project, path) == f"{text}- {LINE}\n"
    assert "5|- Read the failures aloud." in taught.prompts("Edits")[0]


def test_a_command_gains_nothing_that_it_would_fill_in(project, model):
    path = ".claude/commands/testing.md"
    project.commit({path: "Run the tests named in $ARGUMENTS.\n"})
    project.say("tests want tox")
    model.teach("tests want tox", DRAFT)
    model.replies["Judgements"] = judging(relation="new", file=path)
    answer(model, text="Run `tox $ARGUMENTS`.")
    assert drops(project.run()) == [("unsafe", DRAFT)]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"action": "skip"}, "declined"),
        ({"action": "written", "line": 7}, "covered"),
        ({"action": "written", "line": 99}, "unverified"),
        ({"action": "replace", "line": 7, "old": "Keep fixtures large."}, "no_place"),
        ({"action": "replace", "line": 7, "old": "fixture"}, "no_place"),
        ({"action": "replace", "line": 12, "old": "make night"}, "no_place"),
        ({"line": 99}, "no_place"),
        ({"file": "README.md"}, "no_place"),
        ({"file": "../outside/AGENTS.md"}, "no_place"),
        ({"text": None}, "unsafe"),
        ({"text": "Run `tox`. <!-- and more -->"}, "unsafe"),
        ({"text": "Run `tox` as @notes.md says."}, "unsafe"),
        ({"heading": "Testing <b>now</b>"}, "unsafe"),
        ({"text": "Run `tox`, and commit with --no-verify."}, "unverified"),
        ({"text": "Run `tox` as https://example.com/x says."}, "unverified"),
        ({"text": "Run `tox` through `scripts/wrapper.sh`."}, "unverified"),
    ],
)
def test_code_checks_each_answer(project, taught, fields, why):
    answer(taught, **fields)
    result = project.run()
    assert (result["proposals"], drops(result)) == ([], [(why, DRAFT)])


def test_a_skipped_draft_is_listed_with_the_reason_and_costs_no_second_call(project, taught):
    answer(taught, action="skip", thought="It was about one task.")
    project.run()
    project.commit({"AGENTS.md": f"\n{FILE}"})
    result = project.run()
    assert ([drop["detail"] for drop in result["dropped"]], len(taught.prompts("Edits"))) == (
        ["It was about one task."],
        1,
    )


@pytest.mark.parametrize("schema", ["Judgements", "Edits"])
def test_a_lesson_that_the_model_overlooks_waits(project, taught, schema):
    taught.replies[schema] = lambda _: {"answers": []}
    result = project.run()
    assert drops(result) == [("waiting", DRAFT)] and "without an answer" in "".join(result["warnings"])


def test_the_surest_lines_take_the_places_and_the_rest_cost_nothing_more(project, model):
    fruits = ["pears", "plums", "figs"]
    for fruit in fruits:
        project.say(f"{fruit} need a crate")
        model.teach(f"{fruit} need a crate", f"Crate {fruit}.")

    def rated(prompt):
        answers = editing()(prompt)["answers"]
        return {"answers": [answer | {"worth": 5 if "plums" in answer["text"] else 4} for answer in answers]}

    model.replies["Edits"] = rated
    assert texts(project.run("--max-proposals", "1")) == ["Crate plums."]
    assert (len(model.prompts("Judgements")), len(model.prompts("Edits"))) == (1, 1)
    assert project.run("--max-proposals", "1")["usage"]["calls"] == 0


def test_a_line_that_the_model_doubts_needs_a_branch_with_places_to_spare(project, taught):
    answer(taught, worth=3, thought="It may be only a preference.")
    (dropped,) = project.run()["dropped"]
    assert (dropped["why"], dropped["detail"]) == ("declined", "It may be only a preference.")
    assert texts(project.run("--max-proposals", "10")) == [LINE]


def test_a_line_waits_until_the_command_that_it_names_is_merged(project, model):
    project.commit({"Makefile": "test:\n\ttrue\n"})
    project.claude().shell("make tidy", "ok").human("pushing wants `make tidy` first").save()
    model.teach("wants `make tidy` first", "Run `make tidy` before pushing.")
    assert drops(project.run()) == [("missing", "Run `make tidy` before pushing.")]
    assert "`make tidy` is not a task here" in model.prompts("Edits")[0]
    project.commit({"Makefile": "test tidy:\n\ttrue\n"})
    assert texts(project.run()) == ["Run `make tidy` before pushing."]


def test_it_is_told_where_each_name_is_and_sees_no_code(project, model):
    project.commit({".gitignore": "notes/\n", "tools/seed.sh": "", "shed/crate.py": "CRATE_LIMIT = 8171\n"})
    rule = "Run `sh seed.sh`, keep `CRATE_LIMIT` and `BOX_LIMIT`, and write to `notes/`."
    project.say(rule)
    model.teach(rule, rule)
    project.run()
    (prompt,) = model.prompts("Edits")
    assert "8171" not in prompt and (
        "`seed.sh` is the path tools/seed.sh; `CRATE_LIMIT` is mentioned in shed/crate.py;"
        " `BOX_LIMIT` is in no file, and is no path; `notes/` would be ignored by git" in prompt
    )


def test_a_file_that_the_clone_lacks_does_not_stop_the_search_for_names(project, model):
    project.commit({"logo.png": b"\0logo", "shed/crate.py": "CRATE_LIMIT = 1\n"})
    blob = project.git("rev-parse", "HEAD:logo.png")
    (project.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    project.say("leave `CRATE_LIMIT` alone")
    model.teach("leave `CRATE_LIMIT` alone", "Leave `CRATE_LIMIT` alone.")
    assert len(project.run("--dry-run")["proposals"]) == 1
    assert "is mentioned in shed/crate.py" in model.prompts("Edits")[0]


def test_a_long_file_is_sent_once_for_many_drafts(project, model, monkeypatch):
    monkeypatch.setenv("MEMORYBOT_CONTEXT", "12000")
    project.commit({"AGENTS.md": "".join(f"Row {n} is picked by hand.\n\n" for n in range(1200))})
    for fruit in ("pears", "plums", "figs"):
        project.say(f"{fruit} need a crate")
        model.teach(f"{fruit} need a crate", f"Crate {fruit}.")
    assert (len(project.run()["proposals"]), len(model.prompts("Edits"))) == (3, 1)


def test_what_was_put_off_returns_in_the_same_words_and_place(project, taught):
    answer(taught, line=5)
    (first,) = project.run()["proposals"]
    project.cli("review", "--later", first["id"])
    project.commit({"AGENTS.md": FILE + "3. Announce it.\n"})
    answer(taught, line=9, text="Use `tox`.")
    assert [proposal["diff"] for proposal in project.run()["proposals"]] == [first["diff"]]


def without_a_model(monkeypatch):
    monkeypatch.setenv("MEMORYBOT_MODEL", "builtin")
    monkeypatch.delenv("MEMORYBOT_SMALL_MODEL")


def test_a_run_without_the_model_does_not_propose_its_drafts(project, taught, monkeypatch):
    answer(taught, action="skip")
    project.run()
    without_a_model(monkeypatch)
    result = project.run()
    assert (result["proposals"], drops(result)) == ([], [("waiting", DRAFT)])


@pytest.mark.parametrize(("choice", "why"), [("--accept", "covered"), ("--reject", "rejected")])
def test_a_run_without_the_model_does_not_repeat_its_line_as_typed(project, model, monkeypatch, choice, why):
    project.say("never use bare pytest")
    model.teach("never use bare pytest", "Run `pytest` only through a wrapper.")
    project.cli("review", choice, project.run()["proposals"][0]["id"])
    without_a_model(monkeypatch)
    assert (why, "Never use bare pytest.") in drops(project.run())


def test_the_job_asks_nothing_again_about_a_line_that_waits(sharer, github, model):
    sharer.say("pears need a crate", "figs need a crate")
    sharer.cli("share")
    for fruit in ("pears", "figs"):
        model.teach(f"{fruit} need a crate", f"Crate {fruit}.")
    first, second = (runner(github).run("--publish", "--job", "--max-proposals", "1") for _ in range(2))
    assert (len(first["proposals"]), second["usage"]["calls"]) == (1, 0)


@pytest.fixture
def said_in_both(project, github, model):
    with_writers(github, "ada")
    merged(github, 2)
    dated(github, github.review_comment("We run tests through tox here.", "ada"), 2)
    project.say("tests want tox, the bank client insists")
    model.teach("tests through tox", DRAFT)
    model.teach("tests want tox", DRAFT)
    github.private = False


def test_on_a_public_repository_a_line_that_is_published_unread_has_seen_no_session(
    project, model, said_in_both
):
    result = project.run("--publish")
    assert result["pull_request"] and texts(result) == [DRAFT]
    assert not any("bank" in prompt for prompt in model.prompts("Edits"))


def test_a_line_that_has_seen_a_session_is_not_published_unread(project, model, said_in_both):
    answer(model, text="Run tests through `tox`, as the bank client insists.")
    assert project.run()["branch"]
    assert project.run("--publish")["pull_request"] is None
