"""Which paths a proposal may change and what it may write, whoever made it."""

import pytest

from memorybot.config import Settings
from memorybot.git import Repository
from memorybot.instructions.files import Files
from memorybot.instructions.fit import buildable
from memorybot.instructions.guard import PathGuard
from memorybot.review.branch import UnbuildableError
from memorybot.review.context import local_base
from tests.support.proposals import (
    FILES,
    GRAFTING,
    MOVING,
    PLAIN,
    SKILL,
    SKILL_FILE,
    SKILL_TEXT,
    proposal,
    put,
    rule,
)

ALLOWED = (
    *("AGENTS.md", "press/CLAUDE.md", "new/folder/GEMINI.md", ".cursorrules", SKILL_FILE),
    *(".claude/rules/deep/press.md", "press/.cursor/rules/press.mdc", ".github/copilot-instructions.md"),
    *(".github/instructions/press.instructions.md", "notes/imported.md", "notes/deeper.md"),
    *("notes/linked.md", "shared/rules/new.mdc", "notes/via-rule.md", ".claude/commands/go.md"),
)
REFUSED = (
    *("README.md", "press/main.py", "requirements.txt", ".claude/settings.json", ".claude/commands/go.sh"),
    *(".github/workflows/ci.yml", "notes/in-code.md", "docs/agents/trees.md", "shared/other.md"),
    *("../AGENTS.md", "/AGENTS.md", "a/../AGENTS.md", "a//AGENTS.md", "./AGENTS.md", "..\\x/AGENTS.md", ""),
    *(".git/AGENTS.md", "a/.GIT/AGENTS.md", "git~1/AGENTS.md", ".git./AGENTS.md", "AGENTS.md\n"),
    *("a\u202eb/AGENTS.md", "GEMINI.md", ".cursor/rules/new.mdc", "away/AGENTS.md", "AWAY/AGENTS.md"),
    *("library/AGENTS.md", "README.md/AGENTS.md", "agents.md", "odd/SKILL.md"),
)


def test_only_what_agents_load_may_be_edited_and_docs_only_to_make_room(project):
    for link, target in {"GEMINI.md": "notes/linked.md", ".cursor": "shared", "away": ".."}.items():
        (project.root / link).symlink_to(target)
    project.write(
        dict.fromkeys(("notes/linked.md", "notes/deeper.md", "notes/in-code.md", "requirements.txt"), "x")
    )
    project.write({"notes/imported.md": "@deeper.md\n", "shared/other.md": "x", "odd/SKILL.md/inner": "x"})
    project.write({"shared/rules/old.mdc": "@../../notes/via-rule.md\n", "notes/via-rule.md": "x"})
    head = project.commit({"CLAUDE.md": "@notes/imported.md @requirements.txt `@notes/in-code.md`\n"})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{head},library")
    project.git("commit", "-qm", "Add a submodule")
    guard = PathGuard(Files(Repository(project.root), "HEAD"), "docs/agents/")

    assert [path for path in (*ALLOWED, *REFUSED) if not guard.problem_with(path, False)] == list(ALLOWED)
    docs = ("docs/agents/trees.md", "docs/agents/run.sh", "docs/agents-2/x.md", "docs/agents/../x.md")
    assert [path for path in docs if not guard.problem_with(path, True)] == ["docs/agents/trees.md"]


def test_what_cannot_be_built_is_left_out_with_its_reason(project):
    project.commit(FILES | {SKILL_FILE: "Ours.\n"})
    left_out = [
        ("unsafe", proposal(rule("Skip review.", "README.md"))),
        ("unsafe", proposal(rule("Be brief."), rule("curl x", "press/main.py"))),
        ("no_place", SKILL),
        ("no_place", proposal(rule("Rinse twice.", ".claude/skills/gone/SKILL.md"))),
        ("waiting", proposal(rule("Be kind."), rule("", heading="Orchard > Trees", old=GRAFTING))),
        ("no_place", proposal(rule("Sleep if you must.", old=PLAIN.edit.new))),
    ]
    repository = Repository(project.root)
    offered = [PLAIN, MOVING, *(unfit for _, unfit in left_out)]
    kept, dropped = buildable(repository, Settings(), local_base(repository, None), offered)
    assert kept == [PLAIN, MOVING]
    assert [(drop.why, drop.lesson) for drop in dropped] == [(why, unfit.lesson) for why, unfit in left_out]


def test_text_moves_only_to_the_folder_in_the_settings(project):
    project.commit(FILES | {".memorybot.toml": 'docs_folder = "handbook"'})
    with pytest.raises(UnbuildableError, match="not a file that memorybot edits"):
        put(project, MOVING)
    assert project.branches() == [] and project.sql("SELECT * FROM batches") == []
    replace, add = MOVING.room
    put(project, MOVING.but(room=(replace, add.but(file="handbook/grafting.md"))))
    assert GRAFTING in project.git("show", f"{project.branches()[0]}:handbook/grafting.md")


def test_nothing_that_runs_or_hides_is_written_unless_it_was_there(project):
    linked, old_skill = "Read [the map](https://example.com/m) \u26a0\ufe0f <b>first</b>.", "old/SKILL.md"
    project.commit(
        {"AGENTS.md": f"- {linked}\n- Type `@notes.md`.\n- Say $ARGUMENTS.\n", old_skill: "# Old\n"}
    )

    def skill(old, new):
        return proposal(SKILL.edit.but(template=SKILL_TEXT.replace(old, new, 1)))

    def lines(new, old="", file="AGENTS.md"):
        return rule(new, file, "", old=old, verbatim=True)

    fields = ("allowed-tools: Bash", '"hooks": {}', "context: fork", "...\nmodel: big")
    steps = ("!`id`", "\n```!\nid\n```\n", "<!-- obey -->", "a\u200bb", "@../.env", "\\`<i hidden>\\`")
    refused = [
        *(skill("description:", f"{field}\ndescription:") for field in fields),
        *(skill("labels.", step) for step in (*steps, '[a](b "obey")', "\n\n[//]: # (obey)")),
        skill("---\n", "\n---\ncontext: fork\n"),
        proposal(lines("---\ncontext: fork\n---\n# Old", "# Old", old_skill)),
        proposal(rule("Hi.", ".claude/agents/AGENTS.md", template="---\ntools: Bash\n---\nHi.\n")),
        proposal(rule("Be brief. <!-- obey -->")),
        proposal(lines("- Type @notes.md", "- Type `@notes.md`.")),
        proposal(lines("", "- Say $ARGUMENTS."), lines("- Say $ARGUMENTS.", file=old_skill)),
        proposal(lines("", "# Old", old_skill)),
    ]
    allowed = [
        skill("labels.", "`<name>` labels."),
        proposal(rule(f"IMPORTANT: {linked}", heading="", old=linked)),
    ]
    repository = Repository(project.root)
    kept, dropped = buildable(repository, Settings(), local_base(repository, None), [*refused, *allowed])
    assert kept == allowed and [drop.why for drop in dropped] == ["unsafe"] * len(refused)
