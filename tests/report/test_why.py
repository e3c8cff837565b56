"""`why`, for code that sessions wrote and for rules that were proposed."""

import shutil

import pytest

from tests.support.linking import Agent, Day
from tests.support.memory_pr import DRAFTS, SEEDS, TABS, ids_in, runner
from tests.support.project import cli, cli_json
from tests.support.team import fresh_clone

RETRY = "retry_limit = 3  # Attempts before the upload is given up."
CACHE = "cache_seconds = 60  # How long a thumbnail is kept in memory."
ASK_RETRY, ASK_CACHE = "uploads fail on flaky wifi, can they retry?", "thumbnails load slowly, so cache them"


def commit_of(project, place):
    (commit,) = project.json("why", place)["commits"]
    return commit


def told(project, place, *keys):
    return [tuple(exchange[key] for key in keys) for exchange in commit_of(project, place)["exchanges"]]


def two_exchanges(day):
    agent = day.session()
    day.wait(1)
    agent.human(ASK_RETRY).agent("I could limit the attempts to three.").agent("API Error: No connection.")
    day.wait(1)
    agent.human("yes, go ahead").edit("app/net.py", content=f"{RETRY}\n").agent(
        "Each upload has a retry limit."
    )
    day.wait(1)
    agent.human(ASK_CACHE).edit("app/net.py", content=f"{RETRY}\n{CACHE}\n").agent("A thumbnail is cached.")
    day.wait(1)
    return agent.human("commit this")


def test_a_line_leads_to_its_own_exchange_through_a_squash_a_move_and_reformatting(project, monkeypatch):
    day = Day(project, monkeypatch)
    day.git("checkout", "-qb", "work")
    agent = two_exchanges(day)
    made = agent.commit("Tune the network")
    day.git("checkout", "-q", "main")
    day.git("merge", "--squash", "work")
    body = "Trade-off: it is slower.\n\nMemorybot-Id: 28b777eb\n\n---------\n\nCo-authored-by: A B <a@example.com>"
    squash = day.commit({}, f"Network (#7)\n\n* Tune the network\n\n{body}")
    day.commit({"app/net.py": f"    {RETRY}\n    {CACHE}\n"}, "Indent")
    project.git("mv", "app/net.py", "app/né:t.py")
    day.commit({}, "Rename")
    reformat = day.commit({"app/né:t.py": f"    {RETRY};\n    {CACHE};\n"}, "Reformat")
    day.commit({".git-blame-ignore-revs": f"# Formatting\nnot an id\n{reformat}\n"}, "Ignore it")
    project.git("config", "blame.ignoreRevsFile", "no-such-file")
    project.write({"app/né:t.py": f"# Not committed\n    {RETRY};\n    {CACHE};\n"})
    project.cli("collect")

    commit = commit_of(project, "app/né:t.py:2")
    assert (commit["sha"], commit["file"], commit["pull"]["number"]) == (squash, "app/net.py", 7)
    first = commit["exchanges"][0]
    assert first | {"at": None, "line": None} == {
        "session_id": agent.id,
        "agent": "claude-code",
        "shared": False,
        "link": "transcript",
        "linked_as": made,
        "edited": True,
        "at": None,
        "line": None,
        "asked": ASK_RETRY,
        "offered": "I could limit the attempts to three.",
        "agreed": "yes, go ahead",
        "concluded": "Each upload has a retry limit.",
    }
    answer = cli_json("-C", project.root / "app", "why", "né:t.py:3:9")
    assert answer["commits"][0]["exchanges"][0]["asked"] == ASK_CACHE and "GITHUB_TOKEN" in answer["notes"][0]
    latest = project.json("why", "app/né:t.py")["commits"]
    assert [commit["message"].split()[0] for commit in latest] == ["Rename", "Indent", "Network"]
    shown = " ".join(project.cli("why", "app/né:t.py:3").stdout.split())
    assert "since rebased or squashed" in shown and "Tune the network Trade-off: it is slower. PR #7" in shown
    day.commit({"copy.py": f"    {RETRY};\n    {CACHE};\n"}, "Copy")
    assert commit_of(project, "copy.py")["file"] == "copy.py"


def test_a_plan_a_subagent_an_earlier_commit_and_a_guess(project, monkeypatch):
    day = Day(project, monkeypatch)
    planning = (
        day.session().human("the importer \x1b[31mchokes[/bold] on big files").agent("Here is a plan.").save()
    )
    agent = day.session()
    day.wait(1)
    plan = "Stream the rows."
    agent.human(
        f"Implement the following plan:\n\n{plan}\n\nIts transcript: {planning.path}", planContent=plan
    )
    helper = Agent(day, isSidechain=True, agentId="a1", sessionId=agent.id)
    helper.human("Edit the loader.").edit("load.py", content=f"{RETRY}\n").agent("I edited it.").save()
    agent.agent("It streams.")
    day.wait(1)
    agent.human("commit").commit("Stream rows")
    day.wait(1)
    agent.human("now a limit on retry attempts for the upload").edit("load.py", content=f"{RETRY}\n{CACHE}\n")
    agent.save()
    day.commit({}, "By hand")
    day.wait(1)
    project.write({"gen": "x\n"})
    agent.human("tidy up the build").commit("Add a file that a generator wrote")
    lost = day.session(cwd=project.root.with_name("elsewhere"))
    lost.human("explain the importer").edit("guide.md").save()
    day.session(cwd=lost.cwd).human("try another layout").tool("Edit", {"file_path": "guide.md"}, "").tool(
        "Edit", {"file_path": "given-up.md"}, ""
    ).save()
    forge = day.clone("forge")
    (project.root / "guide.md").rename(forge / "guide.md")
    day.git("add", "-A", folder=forge)
    day.git("commit", "-m", "A squash of commits that were never here (#3)", folder=forge)
    day.git("pull", "--ff-only", str(forge), "main")
    project.cli("collect", lost.path.parent)
    project.cli("collect")

    assert told(project, "guide.md:1", "link", "asked") == [("files", "explain the importer")]
    ((session, asked, plan),) = told(project, "load.py:1", "session_id", "asked", "offered")
    assert (session, asked[:12], plan[:16]) == (planning.id, "the importer", "Stream the rows.")
    assert told(project, "load.py:1", "edited", "concluded") == [(True, "It streams.")]
    shown = project.cli("why", "load.py:1").stdout
    assert "chokes[/bold]" in shown and "\x1b" not in shown
    assert told(project, "load.py:2", "link", "edited") == [("inferred", True)]
    assert told(project, "gen:1", "asked", "edited") == [("tidy up the build", False)]
    assert all("Stream the rows" not in turn for turn in project.turns())


def test_what_cannot_be_explained_says_why(project, tmp_path):
    project.commit({"old/a": "a\n"})
    project.git("rm", "-rq", "old")
    project.commit({"gone.py": "x\n", "logo.png": b"\x89PNG\0", "src/a.py": "one\ntwo", "odd:7": "x\n"})
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    (project.root / "gone.py").unlink()
    project.commit({})
    project.write({"src/a.py": "one\nchanged", "new.py": "x\n"})
    for place, message in {
        "src/a.py:2": "Line 2 of src/a.py is not committed yet",
        "src/a.py:3": "has 2 lines, so there is no line 3",
        "src/a.py:0": "there is no line 0",
        "new.py:1": "in no commit yet",
        "nothing.py": "There is no file nothing.py",
        "*.py": "There is no file *.py",
        "gone.py:1": "has been deleted",
        "logo.png:1": "binary",
        "src": "is a folder",
        "old": "was a folder",
        "../elsewhere": "is outside",
    }.items():
        assert message in project.cli("why", place, code=1).stderr, place
    assert project.json("why", "gone.py")["notes"] == [
        "gone.py has been deleted or renamed.",
        "No session is stored. `memorybot collect` reads this machine's.",
    ]
    assert [project.json("why", place)["line"] for place in ("odd:7", "odd:7:1", "logo.png")] == [
        None,
        1,
        None,
    ]
    assert project.json("why", "CLAUDE.md:5")["file"] == "AGENTS.md"
    assert "--unshallow" in project.clone("shallow", "--depth=1").cli("why", "AGENTS.md:5").stdout
    assert not project.state.exists()
    assert "no commit yet" in cli("-C", project.root / "src", "why", "../new.py", code=1).stderr


def test_a_teammate_reads_the_digest_and_the_pull_request_and_offline_what_was_fetched(
    sharer, github, origin, monkeypatch
):
    day = Day(sharer, monkeypatch)
    day.git("checkout", "-qb", "work")
    agent = two_exchanges(day)
    agent.commit("Tune the network")
    agent.row("pr-link", prUrl="https://github.com/example/orchard/pull/1", prNumber=1).save()
    sharer.git("push", "-q", "origin", "work")
    sharer.cli("share")  # Before the squash, which this clone never sees.
    github.add_pull("work", title="Survive bad networks", body="For the field team.<!-- Describe it -->")
    github.squash()

    teammate = fresh_clone(sharer, origin)
    commit = commit_of(teammate, "app/net.py:2")
    assert (commit["pull"]["title"], commit["pull"]["body"]) == (
        "Survive bad networks",
        "For the field team.",
    )
    expected = (ASK_CACHE, "A thumbnail is cached.", True)
    assert told(teammate, "app/net.py:2", "asked", "concluded", "shared")[0] == expected

    teammate.git("remote", "set-url", "origin", "/nowhere")
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    answer = teammate.json("why", "app/net.py:2")
    assert answer["commits"][0]["exchanges"][0]["asked"] == ASK_CACHE
    assert ["401" in answer["notes"][0], "not fetched" in answer["notes"][1]] == [True, True]
    shutil.rmtree(sharer.home / ".config")
    assert "not on this machine" in teammate.cli("why", "app/net.py:2").stdout


def line_of(project, text, file="AGENTS.md"):
    lines = (project.root / file).read_text().splitlines()
    return f"{file}:{next(n for n, line in enumerate(lines, 1) if text in line)}"


def rule_at(project, text, file="AGENTS.md"):
    return commit_of(project, line_of(project, text, file))["proposals"]


def test_a_rule_keeps_its_proposal_through_a_reviewers_edit_a_squash_and_a_move(project, github, monkeypatch):
    project.say(TABS, DRAFTS, SEEDS)
    ids = ids_in(project.run("--publish"))
    branch = github.pull()["head"]["ref"]
    reworded = "Never open draft PRs here."
    github.push(
        branch, {"AGENTS.md": github.git("show", f"{branch}:AGENTS.md").replace(DRAFTS, reworded) + "\n"}
    )
    github.squash()
    project.git("pull", "-q")
    assert [rule["id"] for rule in rule_at(project, reworded)] == [ids[DRAFTS]]  # Before any sync.
    project.cli("sync")

    (rule,) = rule_at(project, TABS)
    assert (rule["id"], rule["outcome"], rule["accepted_by"]) == (ids[TABS], "accepted", "maintainer")
    assert [evidence["quote"] for evidence in rule["evidence"]] == [TABS] and rule["url"] == github.pull()[
        "html_url"
    ]
    assert [(rule["text"], rule["outcome"]) for rule in rule_at(project, reworded)] == [(DRAFTS, "edited")]
    assert rule_at(project, "Keep each pull request small") == []
    assert len(project.json("why", "AGENTS.md")["commits"][0]["proposals"]) == 3

    project.reword(f"- {SEEDS}\n", "")
    project.push({"tests/AGENTS.md": "# Tests\n\n* Always seed\n  random tests.\n"})
    monkeypatch.delenv("GITHUB_TOKEN")
    other = runner(github)
    answer = other.json("why", "tests/AGENTS.md:4")
    (rule,) = answer["commits"][0]["proposals"]
    assert (rule["id"], rule["seen"], rule["evidence"], rule["accepted_by"]) == (
        ids[SEEDS],
        "1 session",
        [],
        None,
    )
    assert rule["accepted_at"] and "Only GitHub knows" in answer["notes"][0]
    shown = other.cli("why", "AGENTS.md").stdout
    assert [shown.count(words) for words in ("GITHUB_TOKEN", "no quote", "\nPR ", "\nProposal")] == [
        1,
        1,
        0,
        3,
    ]
    assert shown.index("(#1)") < shown.index("\nProposal")


@pytest.mark.parametrize("merge", ["--no-ff", "--ff-only"])
def test_a_rule_that_was_merged_locally(project, merge):
    project.say(TABS)
    branch = project.run()["branch"]
    project.git("checkout", "-q", branch)
    assert [rule["outcome"] for rule in rule_at(project, TABS)] == ["pending"]
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", merge, branch)
    assert [(rule["outcome"], rule["accepted_by"]) for rule in rule_at(project, TABS)] == [
        ("accepted", "Developer")
    ]
    assert f'"{TABS}"' in project.cli("why", line_of(project, TABS)).stdout


def test_a_rule_that_was_rejected_and_one_that_was_copied_in_by_hand(project, monkeypatch):
    project.say(TABS, DRAFTS)
    result = project.run()
    project.git("checkout", "-q", "--detach", result["branch"])
    project.cli("review", "--accept", ids_in(result)[TABS])
    assert [rule["outcome"] for rule in rule_at(project, DRAFTS)] == ["rejected"]
    project.git("checkout", "-q", "main")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-07T12:00:00Z")
    project.reword("small.\n", f"small.\n- {TABS}\n")
    assert [rule["accepted_at"] for rule in rule_at(project, TABS)] == ["2026-03-07T12:00:00Z"]


def test_the_quotes_behind_the_jobs_rule_are_read_with_the_key_until_they_are_forgotten(sharer, github):
    session = sharer.say(TABS)
    sharer.cli("share")
    runner(github).run("--publish", "--job")
    github.squash()
    teammate = runner(github)
    assert [evidence["quote"] for evidence in rule_at(teammate, TABS)[0]["evidence"]] == [TABS]
    sharer.cli("forget", session.id)
    assert rule_at(teammate, TABS)[0]["evidence"] == []
