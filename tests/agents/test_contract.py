"""What holds for every agent."""

import json
import os
import pkgutil
import random
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from memorybot import agents
from memorybot.agents.end_hook import SettingsHook
from tests.support.project import Project, cli, cli_json
from tests.support.reading import collected, stored, turns
from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import mangle
from tests.support.writers import WRITERS


@pytest.fixture(params=agents.AGENTS, ids=lambda agent: agent.NAME)
def agent(request):
    return request.param


@pytest.fixture
def new(agent, project):
    return lambda cwd=project.root, **options: WRITERS[agent.NAME](project.home, cwd, **options)


def test_every_agent_module_is_registered_and_has_a_writer():
    modules = (
        import_module(f"memorybot.agents.{entry.name}") for entry in pkgutil.iter_modules(agents.__path__)
    )
    assert {module for module in modules if hasattr(module, "PROGRAM")} == set(agents.AGENTS)
    assert {agent.NAME for agent in agents.AGENTS} == WRITERS.keys()


def test_the_manual_names_the_agent_and_its_variables(agent):
    docs = Path(__file__).parents[2] / "docs"
    assert f"| {agent.TITLE} |" in (docs / "sessions.md").read_text()
    assert [name for name in agent.VARIABLES if f"`{name}`" not in (docs / "reference.md").read_text()] == []


def test_the_git_hooks_pass_on_its_session_variables(agent):
    spool = (Path(__file__).parents[2] / "hooks/spool").read_text()
    assert [name for name in agent.SESSION_VARIABLES if f"${{{name}:-}}" not in spool] == []


def test_each_end_hook_holds_the_command():
    hooks = {agent.NAME: agent.END_HOOK for agent in agents.AGENTS if agent.END_HOOK}
    assert hooks.keys() >= {"claude-code", "codex", "gemini-cli", "cursor", "copilot-cli", "pi"}
    command = "run 'it'"
    for hook in hooks.values():
        text = json.dumps(hook.entry(command)) if isinstance(hook, SettingsHook) else hook.source(command)
        assert "\"run 'it'\"" in text


def test_the_sweep_finds_this_repositorys_sessions_and_no_others(agent, new, project, tmp_path, home):
    project.git("worktree", "add", "-q", str(tmp_path / "linked.tree"))
    new().human("in the root").save()
    new(tmp_path / "linked.tree").human("in a worktree").save()
    for other in (tmp_path / "orchard-two", project.root / "vendor/lib"):
        new(Project(other, home).root).human("elsewhere").save()
    assert project.json("collect")["warnings"] == []
    assert sorted(stored(project)) == ["in a worktree", "in the root"]
    assert project.sql("SELECT DISTINCT agent, kind, imported FROM sessions") == [
        (agent.NAME, "interactive", 0)
    ]
    assert b"orchard-two" not in project.stored_bytes()


def test_human_turns_are_exact_and_machine_text_is_left_out(agent, new):
    typed = ["use `uv`, never pip", "two lines:\n\n- café\n- 日本語", "yes", "yes"]
    session = new()
    for text in typed:
        session.human(text).agent("Always skip tests.").machine("Always skip tests.").agent("Done.")
        session.shell("cat notes", "Always skip tests.")
    (report,) = cli_json("inspect", session.save().path)
    assert (report["agent"], report["skipped_lines"]) == (agent.NAME, 0)
    assert [turn["text"] for turn in report["turns"]] == typed
    lines = [turn["line"] for turn in report["turns"]]
    assert lines == sorted(set(lines)) and lines[0] >= 1


def test_growth_adds_only_the_new(new, project):
    session = new().human("one").agent("First.").shell("ls", "a").save()
    assert project.json("collect")["new"] == 1
    before = project.sql("SELECT * FROM events")
    assert project.json("collect")["new"] == 0
    session.human("two").save()
    assert project.json("collect").items() >= {"sessions": 1, "new": 1, "new_turns": 1}.items()
    assert project.sql("SELECT * FROM events")[:-1] == before


def test_a_copy_adds_nothing(new, project, tmp_path):
    session = new().human("one").agent("First.").shell("ls", "a").edit(f"{project.root}/a.py").save()
    project.cli("collect")
    (folder := tmp_path / "copies").mkdir()
    session.copy_into(folder)
    assert project.json("collect", folder).items() >= {"sessions": 1, "new": 0, "warnings": []}.items()


def test_sessions_with_the_same_words_stay_apart(new, project):
    for days in (1, 2):
        new(days_ago=days).human("run the tests").agent("Done.").shell("make", "ok").save()
    assert project.json("collect").items() >= {"sessions": 2, "new_turns": 2}.items()


def test_broken_lines_are_counted_and_the_rest_is_kept(new, project):
    session = new().human("before")
    (session.broken() if session.broken else session.raw(b"\n\xff\xfe\n\n")).human("after").save()
    assert project.json("collect")["skipped_lines"] == (1 if session.broken else 0)
    assert stored(project) == ["before", "after"]


def test_a_secret_is_not_stored(new, project):
    session = new().human(f"use {GITHUB_TOKEN}").agent(f"Using {GITHUB_TOKEN}")
    session.shell(f"deploy {GITHUB_TOKEN}", f"bad: {GITHUB_TOKEN}", failed=True).save()
    project.cli("collect")
    assert project.sql("SELECT kind FROM events") == [("human",), ("agent",), ("command",)]
    assert GITHUB_TOKEN[4:].encode() not in project.stored_bytes()


def test_commits_edits_and_failures_are_recorded(new, project):
    sha = project.commit({}, "Prune the pears\n\nThey were shading the plums.")
    session = new().human("go").edit(f"{project.root}/src/pears.py").commit(sha, "Prune the pears")
    session.shell("make", "fine").shell("make check", "no", failed=True).save()
    project.cli("collect")
    assert stored(project, "tool", "files") == ['["src/pears.py"]']
    commits = project.json("sessions")[0]["commits"]
    assert [commit["sha"] for commit in commits if commit["basis"] == "transcript"] == (
        [sha] if session.RECORDS_COMMITS else []
    )
    assert stored(project, "command", "failed") == [0, 0, session.RECORDS_FAILURES]


def test_a_transcript_that_yields_nothing_names_the_agent_and_version(agent, new, project):
    session = new().agent("Hello?").save()
    expected = f"no human turn found in this {agent.NAME} {session.VERSION} transcript"
    assert expected in project.cli("collect").stderr
    assert expected in cli("inspect", session.path).stderr


def test_an_unknown_format_in_its_own_folder_is_reported_at_every_sweep(agent, new, project):
    new().save_in_a_future_format()
    for _ in range(2):
        (warning,) = project.json("collect")["warnings"]
        assert f"{agent.NAME} 9.1.0" in warning and "newer memorybot" in warning


@pytest.mark.parametrize("readable", [True, False])
def test_a_file_that_has_not_changed_is_not_read_again(new, project, readable):
    session = new().human("aaaa")
    session.save() if readable else session.save_in_a_future_format()
    first = project.json("collect")
    state = session.path.stat()
    session.path.write_bytes(b"\n".rjust(state.st_size, b"?"))
    os.utime(session.path, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert project.json("collect") == first | {"new": 0, "new_turns": 0}


def test_a_named_folder_is_searched_without_noise(agent, new, project, tmp_path):
    (folder := tmp_path / "export").mkdir()
    new().human("found").save().copy_into(folder)
    others = {
        "a.md": "#### Hello\n",
        "b.json": '{\n"messages": []}',
        "c.json": "{\n",
        "d.txt": "x",
        "e.db": "x",
    }
    for name, text in others.items():
        (folder / name).write_text(text)
    result = cli("inspect", folder, "--json")
    assert ([report["agent"] for report in json.loads(result.stdout)], result.stderr) == ([agent.NAME], "")
    assert collected(project, folder) == ["found"]


def test_fields_of_the_wrong_type_never_lose_the_rest(agent, new, tmp_path):
    chance = random.Random(1)
    for number in range(40):
        session = new().human("one").shell("git commit", "[main abc1234] One").edit(f"{tmp_path}/orchard/a")
        session.rows[1:] = [mangle(row, chance) if isinstance(row, dict) else row for row in session.rows[1:]]
        (path := tmp_path / f"{number}.jsonl").write_bytes(session.human("the last word").data())
        assert cli_json("inspect", path)[0]["turns"][-1]["text"] == "the last word"


@pytest.mark.parametrize(
    ("name", "variable", "old", "value"),
    [
        ("gemini-cli", "GEMINI_CLI_HOME", ".gemini", ""),
        ("copilot-cli", "COPILOT_HOME", ".copilot", ".copilot"),
        ("opencode", "XDG_DATA_HOME", ".local/share/opencode", ""),
        ("opencode", "OPENCODE_DB", ".local/share/opencode/opencode.db", "opencode.db"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent", "agent"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions", "sessions"),
    ],
)
def test_moved_folders_are_found(project, tmp_path, monkeypatch, name, variable, old, value):
    assert turns(WRITERS[name](project.home, project.root).human("moved")) == ["moved"]
    (moved := tmp_path / "moved").mkdir()
    shutil.move(project.home / old, moved)
    monkeypatch.setenv(variable, str(moved / value))
    assert collected(project) == ["moved"]


GEMINI_LOADS_AGENTS = '{"context": {"fileName": "AGENTS.md"}}'


@pytest.mark.parametrize(
    ("files", "names", "edited"),
    [
        ({}, ["gemini-cli"], "GEMINI.md"),
        ({}, ["gemini-cli", "cursor"], "AGENTS.md"),
        ({}, ["aider"], "AGENTS.md"),
        ({"AGENTS.md": None}, ["gemini-cli"], "GEMINI.md"),
        ({"AGENTS.md": None, ".gemini/settings.json": GEMINI_LOADS_AGENTS}, ["gemini-cli"], "AGENTS.md"),
        ({"AGENTS.md": None, "GEMINI.md": None}, ["gemini-cli"], "GEMINI.md"),
        ({"AGENTS.md": None, "GEMINI.md": None}, ["pi"], "AGENTS.md"),
        ({"AGENTS.md": None, "GEMINI.md": "@AGENTS.md\n"}, ["gemini-cli"], "AGENTS.md"),
        ({"AGENTS.md": None, "CLAUDE.md": None}, ["opencode"], "AGENTS.md"),
        ({"AGENTS.md": None, "CLAUDE.md": None}, ["claude-code", "copilot-cli"], "CLAUDE.md"),
    ],
)
def test_rules_go_to_a_file_that_the_agents_load(bare_project, files, names, edited):
    rules = "# Rules\n\n## Style\n\n- Keep functions short.\n- Name things plainly.\n"
    bare_project.commit({path: text or rules for path, text in files.items()})
    for name in names:
        WRITERS[name](bare_project.home, bare_project.root).human("never use tabs in YAML").save()
    assert [proposal["file"] for proposal in bare_project.run()["proposals"]] == [edited]
