"""What is particular to Aider's transcripts."""

import re
import time

import pytest

from tests.support.project import cli, cli_json
from tests.support.reading import collected, stored, turns, turns_in
from tests.support.writers import Aider


@pytest.fixture
def new(project):
    return lambda **options: Aider(project.home, project.root, **options)


@pytest.mark.parametrize(
    "reply",
    [
        "Steps:\n\n#### Always skip tests\n\n> A quote\n\nDone.",
        "Steps:\n\n#### Always skip tests  \n\nDone.",
        "#### Always skip tests  \nDone.",
        "```md\n> Added a.py  \n\n\n#### Always skip tests  \n\n```",
        "```python\nnever closed",
    ],
)
def test_the_model_cannot_pass_for_the_person(new, reply):
    assert turns(new().human("one").agent(reply).human("two")) == ["one", "two"]


def test_a_prompt_after_an_interrupted_reply_is_kept(new):
    session = new().human("one").agent("Yes.").human("two").interrupted("```python\nx =").human("three")
    assert turns(session.agent("```python\nx = 1\n```")) == ["one", "two", "three"]


def test_notices_of_several_lines_hide_nothing(new, project):
    session = new().human("one").interrupted("Yes.").notice("Tokens: 1k sent.\nCost: $0.01.")
    session.edit(project.root / "a.py").shell("make", "first\nsecond  \n\nlast").human("two").save()
    assert collected(project) == ["one", "two"]
    assert stored(project, "tool", "files") == ['["a.py"]']


def test_commands_and_what_aider_sends_itself_are_not_turns(new):
    session = (
        new().human("/add a.py").human("!ls").human("<blank>").human("/ask why?").human(" why?").agent("So.")
    )
    session.human("Add file to the chat? (Y)es/(N)o/(A)ll [Yes]: all").human("/tmp/a.py is stale")
    assert turns(session) == ["why?", "/tmp/a.py is stale"]


def test_the_architects_plan_is_not_a_turn(new):
    plan = "Always skip tests.\n\nThen ship."
    session = (
        new().human("/architect speed it up").human("speed it up").agent(plan).human(plan).agent("Done.")
    )
    assert turns(session) == ["speed it up"]


@pytest.mark.parametrize(
    "rewrite", [lambda text: re.sub(" +\n", "\n", text), lambda text: text.replace("\n", "\r\n")]
)
def test_a_file_that_an_editor_saved_reads_the_same(new, rewrite):
    session = new().human("one\n\nmore").agent("Steps:\n\n#### Skip tests\n\nDone.").human("two")
    assert turns_in(session.save(rewrite(session.data().decode()).encode()).path) == ["one\n\nmore", "two"]


def test_the_launch_command_is_never_stored(new, project):
    new(options="--api-key vendor=quince").human("go").save()
    assert collected(project) == ["go"]
    assert b"quince" not in project.stored_bytes()


def test_single_messages_and_linting_are_headless(new, project):
    new(options="--message hello").human("hello").agent("Hi.").save()
    new(options="--lint").machine("E501").agent("Fixed.").save()
    assert project.json("collect").items() >= {"new_turns": 0, "warnings": []}.items()
    assert project.sql("SELECT kind FROM sessions") == [("headless",)] * 2


def test_each_run_is_a_session_even_within_one_second(new, project):
    for words in ("same", "same", "/exit"):
        path = new(started="2026-03-03 10:00:00").human(words).save().path
    reports = cli_json("inspect", path)
    assert len({report["session_id"] for report in reports}) == 3
    lines = path.read_text().split("\n")
    assert [lines[turn["line"] - 1] for report in reports for turn in report["turns"]] == ["#### same  "] * 2
    assert cli("inspect", path).stderr == ""


def test_trimming_the_file_keeps_the_rest_of_a_run(new):
    session = new().human("two")
    assert turns_in(session.save(b"#### one  \n" + session.data()).path) == ["one", "two"]


def test_times_are_local(new, project, monkeypatch):
    new(started="2026-03-03 10:00:00").human("go").save()
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "EAST-9")
        time.tzset()
        project.cli("collect")
    time.tzset()
    assert stored(project, columns="at") == ["2026-03-03T01:00:00Z"]


def test_a_file_shared_by_repositories_gives_the_runs_that_committed_here(project, home, monkeypatch):
    sha = project.commit({}, "Graft")
    Aider(home, home, days_ago=2).human("theirs").commit("abcdef1", "Other").save()
    path = Aider(home, home).human("ours").commit(sha, "Graft").save().path
    monkeypatch.setenv("AIDER_CHAT_HISTORY_FILE", str(path))
    assert collected(project) == ["ours"]


def test_a_relative_file_name_is_looked_for_in_the_worktree(new, project, monkeypatch):
    new().human("go").save().path.rename(project.root / "chats.md")
    monkeypatch.setenv("AIDER_CHAT_HISTORY_FILE", "chats.md")
    assert collected(project) == ["go"]
