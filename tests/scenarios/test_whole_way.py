"""From sessions to a decided pull request, for each place that a lesson can go."""

from itertools import combinations

from memorybot.git import Repository
from memorybot.review.branch import build_commits
from memorybot.store import open_store
from tests.support.cleanup_model import moves
from tests.support.fake_model import editing, judging
from tests.support.memory_pr import drop_model, ledger, runner, sync

RULES = "# Rules\n\n- Be brief.\n- Be kind.\n"
GRAFT = ".claude/skills/graft/SKILL.md"
NEW_SKILL = ".claude/skills/cut-release/SKILL.md"
LAYOUT = {
    "CLAUDE.md": "@AGENTS.md\n",
    GRAFT: "---\nname: graft\ndescription: Graft a tree.\n---\n\n# Graft\n\n1. Cut.\n2. Bind.\n",
    "press/CLAUDE.md": RULES,
    "cellar/casks.py": "",
    "tools/bump.py": "",
    ".claude/rules/shed.md": f"---\npaths: shed/**\n---\n\n{RULES}",
}
CROWDED = """\
# Orchard

## Rules

- Keep every pull request under four hundred lines.
- Keep every pull request under four hundred lines.
- Never throw bare strings from handlers in
  `press/`, whatever <b>anyone</b> says.
- Be brief.

## Layout

The store holds [orders](press/orders.py). <!-- checked in May -->

```
{tree}```

## Testing

- Run the tests with `make test`.
""".format(tree="".join(f"├── part{n}/   # one part of the whole\n" for n in range(9)))


def correct_the_skill(project):
    session = project.claude().human("graft the pear").tool("Skill", {"skill": "graft"}, "Launching")
    session.human(
        f"Base directory for this skill: {project.root}/.claude/skills/graft\n\n# Graft", isMeta=True
    )
    session.agent("Done.").human("Always wrap the cut with wax.").agent("Yes.").save()


def put_off_typed_rules(project):
    """They return in the words and places that code chose, beside what only a model proposes."""
    ids = [proposal["id"] for proposal in project.run()["proposals"]]
    project.cli("review", *(part for proposal_id in ids for part in ("--later", proposal_id)))


def outcomes(github):
    return {event["proposal"]: event["outcome"] for event in ledger(github) if "outcome" in event}


def test_what_is_put_off_returns_to_its_own_file_by_the_ledger_alone_and_is_accepted(
    project, github, request, monkeypatch
):
    project.push(LAYOUT)
    for n, wish in enumerate(("Please cut a release", "can you cut the release?", "cut a new release")):
        session = project.claude(days_ago=9 - n).human(wish)
        for command in (
            "python tools/bump.py 1.{}.0",
            "uv build",
            "git tag v1.{}.0",
            "gh release create v1.{}.0",
        ):
            session.shell(command.format(n), "")
        session.save()
    correct_the_skill(project)
    project.say("Never throw bare strings in `press/`.", "Never use floats in `cellar/`.")
    put_off_typed_rules(project)
    request.getfixturevalue("model").replies["Edits"] = editing(heading="cut-release", text="Cut a release.")
    ids = [proposal["id"] for proposal in project.run("--publish")["proposals"]]
    drop_model(monkeypatch)
    first = github.pulls[0]["head"]["ref"]
    changed = github.git("diff", "--name-only", "main", first).split()
    assert changed == [".claude/rules/cellar.md", NEW_SKILL, GRAFT, "press/CLAUDE.md"]
    assert "**New skill:**" in github.pulls[0]["body"] and "**Skill edit:**" in github.pulls[0]["body"]
    offered = github.git("rev-parse", f"{first}^{{tree}}")

    github.comment("\n".join(f"/memorybot later {proposal_id}" for proposal_id in ids))
    runner(github).run("--publish")
    assert len(github.pulls) == 2
    for proposal_id in ids:
        github.tick(proposal_id)
    sync(github)
    github.merge()
    sync(github)
    assert github.git("diff", offered, "main") == ""
    assert outcomes(github) == dict.fromkeys(ids, "accepted")


def test_a_models_lesson_reaches_the_skill_that_was_in_use(project, model):
    project.commit(LAYOUT)
    model.teach("wrap the cut with wax", "Seal each cut with wax.")
    model.replies["Judgements"] = judging(relation="new", file=GRAFT)
    model.replies["Edits"] = editing(line=9, heading="Rules")
    correct_the_skill(project)
    project.run()
    assert project.git("show", f"{project.branches()[0]}:{GRAFT}").endswith("- Seal each cut with wax.")


def test_room_is_made_shown_and_taken_back_to_the_byte(project, github, request):
    files = LAYOUT | {"CLAUDE.md": CROWDED.replace("\n", "\r\n")}
    project.push(files | {".memorybot.toml": 'token_budget = 10\nmax_proposals = 7\ndocs_folder = "notes"'})
    before = github.git("rev-parse", "main")
    project.say("Never use tabs in YAML.", "Never open draft PRs.", "Always seed random tests.")
    project.say("Never log customer names in `press/`.")
    project.say("Never use floats in `cellar/`.", "Always use litres for volumes in `cellar/`.")
    put_off_typed_rules(project)
    moves(request.getfixturevalue("model"), ("Layout", "doc", "layout"))
    project.run("--publish")
    body = github.pulls[0]["body"]
    assert body.count("over the budget of 10") == 4 and "from `CLAUDE.md` to `notes/layout.md`" in body
    repository = Repository(project.root)
    with open_store(repository.common_dir) as store:
        _put_off, batch = store.memory.batches()
    (kept,) = (proposal for proposal in batch.proposals if proposal.edit.file == "press/CLAUDE.md")
    at_root = [
        proposal for proposal in batch.proposals if "CLAUDE.md" in (edit.file for edit in proposal.edits)
    ]
    assert len(at_root) == 4
    for subset in combinations(at_root, 2):
        build_commits(repository, batch, subset)

    github.tick(kept.id)
    github.squash()
    sync(github)
    github.merge()
    sync(github)
    assert github.git("diff", "--name-only", before, "main") == "press/CLAUDE.md"
    assert github.git("show", "main:press/CLAUDE.md") == f"{RULES}- {kept.edit.new}"
    assert sorted(outcomes(github).values()) == ["accepted", *["rejected"] * 6]


def test_sharpened_lines_are_accepted_or_edited(project, github, monkeypatch):
    rules = ("Never use tabs in YAML.", "Never open draft PRs.")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
    project.git("checkout", "-q", "--orphan", "old")
    project.commit({"AGENTS.md": "# Rules\n\n- Never use tabs\n  in YAML.\n- Never open draft PRs.\n"})
    monkeypatch.delenv("GIT_COMMITTER_DATE")
    project.git("branch", "-M", "main")
    project.git("push", "-qf", "origin", "main")
    for days in (3, 5, 7):
        project.say(*rules, days_ago=days)
    ids = {proposal["text"]: proposal["id"] for proposal in project.run("--publish")["proposals"]}
    branch = github.pulls[0]["head"]["ref"]
    text = github.git("show", f"{branch}:AGENTS.md")
    github.push(branch, {"AGENTS.md": text.replace("draft PRs", "draft PRs here")})
    github.ready()
    github.merge()
    sync(github)
    assert [outcomes(github)[ids[f"IMPORTANT: {rule}"]] for rule in rules] == ["accepted", "edited"]
