"""The branch that `run` writes, and what it leaves alone."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.project import Project, cli, drops, texts

RULES = ("never use tabs in YAML", "never open draft PRs", "always seed random tests")


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}"


def test_each_proposal_is_one_commit_with_checked_evidence(project):
    session = project.say(*RULES)
    result = project.run()
    assert result["usage"] == {
        "calls": 0,
        "cached": 0,
        "input_tokens": 0,
        "output_tokens": 0,
        "cost": 0,
        "assumed_cost": 0,
    }
    commits = project.git("rev-list", "--reverse", f"main..{result['branch']}").split()
    assert len(commits) == 3
    for proposal, commit in zip(result["proposals"], commits, strict=True):
        assert proposal.keys() >= {"id", "kind", "file", "text", "reason", "diff", "evidence"}
        assert f"+- {proposal['text']}\n" in proposal["diff"]
        shown = project.git("show", commit)
        assert f"+- {proposal['text']}" in shown and f"Memorybot-Id: {proposal['id']}" in shown
        (evidence,) = proposal["evidence"]
        assert evidence["quote"] in RULES and session.id in evidence["source"]


def test_the_work_tree_index_and_head_are_untouched(project):
    project.say(*RULES)
    project.write({"staged.txt": "a"})
    project.git("add", "staged.txt")
    project.write({"README.md": "edited", "untracked.txt": "b"})

    def state():
        files = [*project.root.glob("*.*"), project.root / ".git/index", project.root / ".git/HEAD"]
        return {path: path.read_bytes() for path in files if path.is_file()}, project.git("rev-parse", "HEAD")

    before = state()
    branch = project.run()["branch"]
    assert state() == before
    assert project.git("diff", "--name-only", "main", branch) == "AGENTS.md"


def test_running_twice_makes_no_second_branch_and_new_lessons_wait(project):
    project.say(RULES[0])
    first = project.run()
    tip = project.git("rev-parse", first["branch"])
    assert project.run() == first
    project.say(RULES[1])
    assert drops(project.run()) == [("waiting", "Never open draft PRs.")]
    assert project.branches() == [first["branch"]] and project.git("rev-parse", first["branch"]) == tip


def test_runs_at_once_make_one_branch(project):
    project.say(*RULES)
    command = [sys.executable, "-m", "memorybot", "-C", project.root, "run"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert len(project.branches()) == 1


def test_a_dry_run_shows_what_a_run_then_does(project):
    project.say(*RULES)
    dry = project.run("--dry-run")
    assert dry["branch"] is None and project.branches() == []
    assert project.json("stats")["proposed"] == 0
    assert project.run()["proposals"] == dry["proposals"] != []


def test_lessons_over_the_cap_come_next_time_and_repeated_ones_first(project):
    project.say(*RULES)
    project.say(RULES[0])
    first = project.run("--max-proposals", 1)
    assert texts(first) == ["Never use tabs in YAML."]
    assert [why for why, _ in drops(first)] == ["over_cap", "over_cap"]
    project.git("merge", first["branch"])
    assert texts(project.run()) == ["Always seed random tests.", "Never open draft PRs."]


def test_as_of_ignores_later_evidence_without_losing_it(project):
    project.say(RULES[0], days_ago=10)
    project.say(RULES[1], days_ago=2)
    first = project.run("--as-of", days_ago(10))
    assert texts(first) == ["Never use tabs in YAML."] and days_ago(10) in first["branch"]
    project.git("merge", first["branch"])
    assert texts(project.run()) == ["Never open draft PRs."]


def test_a_feature_branchs_commits_stay_off_the_memory_branch(project):
    project.git("switch", "-c", "feature")
    project.commit({"feature.txt": "x"})
    project.say(RULES[0])
    assert project.git("rev-parse", project.run()["branch"] + "^") == project.git("rev-parse", "main")


@pytest.mark.parametrize("how", [("--detach",), ("-c", "replay")])
def test_an_older_checkout_is_judged_as_it_was(project, how):
    old = project.git("rev-parse", "HEAD")
    project.reword("small.", "small.\n- Never open draft PRs.")
    project.git("switch", *how, old)
    project.say(RULES[1])
    first = project.run()
    assert project.git("rev-parse", first["branch"] + "^") == old
    assert project.run() == first


def test_the_branch_is_rebuilt_when_its_file_changes_on_the_base(project):
    project.say(RULES[1])
    branch = project.run()["branch"]
    project.reword("small.", "small.\n- Link the ticket.")
    assert project.run()["branch"] == branch
    project.git("merge", "--ff-only", branch)
    assert (project.root / "AGENTS.md").read_text().endswith("- Link the ticket.\n- Never open draft PRs.\n")


def test_odd_but_ordinary_set_ups_work(tmp_path, home, monkeypatch):
    project = Project(tmp_path / "my café", home)
    project.commit({"dossier é/x.txt": "x", "AGENTS.md": "# Règles\n"})
    project.git("branch", "-m", "stable")
    project.git("config", "commit.gpgsign", "true")
    project.say("never use tabs in the café's YAML", cwd=project.root / "dossier é")
    other = Project(tmp_path / "other", home)
    monkeypatch.setenv("GIT_DIR", str(other.root / ".git"))
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    subprocess.run([sys.executable, "-m", "memorybot", "run"], cwd=project.root / "dossier é", check=True)
    monkeypatch.delenv("GIT_DIR")
    (branch,) = project.branches()
    assert project.git("diff", "--name-only", "stable", branch) == "AGENTS.md"


def test_the_terminal_shows_users_text_as_text(project, model):
    model.teach("never write [bold]markup[/bold] in", "Never write [bold]markup[/bold] in logs.")
    model.teach("don't mock the database", "Don't mock the database.", explicit=False)
    project.say("never write [bold]markup[/bold] in \x1b[31mlogs", "don't mock the database")
    output = project.cli("run").stdout
    assert "\x1b" not in output
    for part in ("+ - Never write [bold]markup[/bold] in logs.", "needs two sightings", "Cost:", "git -C"):
        assert part in output


def test_a_commit_message_closes_no_issue_and_pings_nobody(project, model):
    rule = "Always write fixes #12 and `@team` and [skip ci] in titles."
    project.say(rule)
    model.teach(rule, rule)
    message = project.git("log", "-1", "--format=%B", project.run()["branch"])
    assert message.startswith("docs: update the rules in AGENTS.md") and not set("#@[") & set(message)


def test_with_nothing_to_propose_it_says_why(project):
    assert "no agent session" in project.cli("run").stdout
    project.say("fix the parser")
    assert "no message stated a standing rule" in project.cli("run").stdout
    assert "nothing new" in project.cli("run").stdout
    assert project.branches() == []


def test_the_demo_runs_the_real_pipeline_and_reads_nothing_else(project, tmp_path, monkeypatch):
    folder = tmp_path / "demo"
    project.say("never read private sessions", cwd=folder)
    monkeypatch.setenv("MEMORYBOT_MODEL", "openai/never-called")
    output = cli("demo", folder).stdout
    assert "3 proposals on memorybot/" in output and "already written down" in output
    assert "private" not in output
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=folder) == b""
    assert "not an empty folder" in cli("demo", folder, code=1).stderr


def test_a_commit_that_was_amended_away_does_not_come_back_with_the_branch(project):
    project.commit({"oops.txt": "x"})
    project.say(RULES[0])
    project.run()
    project.git("reset", "--hard", "HEAD^")
    assert project.git("diff", "--name-only", "main", project.run()["branch"]) == "AGENTS.md"
