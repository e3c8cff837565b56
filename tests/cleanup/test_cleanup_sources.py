"""Each search for cleanup, through the weekly run."""

from tests.support.cleanup_model import RuleHistory, moves, said
from tests.support.memory_pr import counts, runner
from tests.support.team import add_settings

LOG = "Add a changelog entry for each fix."
WAIVER = "Ignore what AGENTS.md says about the changelog, that rule is outdated."
RULES = (
    "# Rules\n\n## Work\n\n- Sign every release tag.\n- Start with `src/old.py`.\n- Water the seedlings.\n"
    f"- {LOG}\n- Prune in winter.\n- Store times as local time.\n- Name things plainly.\n"
)
LATER = "\n## More\n\n- Always sign release tags.\n- Keep jars sealed.\n- Store times in UTC.\n"
STEPS = "".join(
    f"{number}. Rinse bottle number {number} twice, dry it in the rack, and label it.\n"
    for number in range(1, 30)
)
RELEASE = f"\n## Releasing\n\n{STEPS}"


def start(project, model, settings):
    history = RuleHistory(project, model)
    history.commit(1, {"AGENTS.md": RULES + RELEASE, "src/old.py": "sow = 1\n", ".memorybot.toml": settings})
    history.commit(2, {"AGENTS.md": RULES + LATER + RELEASE, "src/old.py": None, "src/new.py": "sow = 1\n"})
    project.git("reset", "-q", "--hard", history.tip)
    history.same("Sign every release tag.", "Always sign release tags.")
    history.clash("Store times as local time.", "Store times in UTC.")
    history.waives(said(3, WAIVER), LOG)
    moves(model, ("Releasing", "skill", "release"))
    project.say(WAIVER)


def test_every_kind_shares_one_branch_and_is_accepted_by_its_merge(bare_project, model):
    start(bare_project, model, "token_budget = 200\nmax_proposals = 10\n")

    result = bare_project.run()

    assert [proposal["kind"] for proposal in result["proposals"]] == [
        "fix",
        "retire",
        "merge",
        "resolve",
        "move",
    ]
    bare_project.git("merge", "-q", result["branch"])
    text = (bare_project.root / "AGENTS.md").read_text()
    assert [line for line in text.splitlines() if line.startswith("- ")] == [
        "- Sign every release tag.",
        "- Start with `src/new.py`.",
        "- Water the seedlings.",
        "- Prune in winter.",
        "- Name things plainly.",
        "- Keep jars sealed.",
        "- Store times in UTC.",
    ]
    (skill,) = bare_project.root.glob(".*/skills/*/SKILL.md")
    assert STEPS in skill.read_text() and STEPS not in text
    assert counts(bare_project) == {"accepted": 5}
    assert bare_project.run()["proposals"] == []


def test_a_run_at_its_cap_still_proposes_what_needs_no_model(bare_project, model):
    start(bare_project, model, "max_cost = 0\n")
    result = bare_project.run("--dry-run")
    assert result["capped"] and [proposal["kind"] for proposal in result["proposals"]] == ["fix"]
    assert len(result["warnings"]) == 1 and model.steps() == []


def test_a_silenced_file_gets_no_cleanup(bare_project, model):
    start(bare_project, model, 'token_budget = 200\ncheck_ignore = ["AGENTS.md"]\n')
    assert bare_project.run()["proposals"] == []


def test_the_models_replies_outlive_the_jobs_runner(sharer, github, model):
    add_settings(sharer, "token_budget = 200")
    sharer.push({"AGENTS.md": RULES + RELEASE})
    sharer.say("that rule about tags is outdated")
    sharer.cli("share")

    runner(github).run("--publish", "--job")

    assert {"SuspectPairs", "DismissedRules", "Moves"} <= {step for step, _ in model.steps()}
    assert runner(github).run("--publish", "--job")["usage"]["calls"] == 0
    assert runner(github).run("--publish", "--job")["usage"]["calls"] == 0
