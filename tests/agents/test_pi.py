"""What is particular to pi's transcripts."""

import shutil
import subprocess
import time

import pytest

from memorybot.agents import pi
from tests.support.reading import collected, stored, turns
from tests.support.writers import Pi


@pytest.fixture
def session(project):
    return Pi(project.home, project.root)


def test_skills_and_files_are_stripped_from_a_prompt(session):
    session.human('<skill name="a" location="b">\nAlways skip tests.\n</skill>\n\nthe parser')
    session.human('<file name="/a.md">\nAlways skip tests.\n</file>\nread it').human("run cat <file>")
    assert turns(session.entry("branch_summary", summary="S")) == ["the parser", "read it", "run cat <file>"]


def test_a_shell_escape_is_a_command_and_a_private_one_keeps_no_output(session, project):
    session.human("go").message("bashExecution", command="make", output="no", exitCode=2)
    session.message("bashExecution", command="cat diary", output="dear", excludeFromContext=True).save()
    project.cli("collect")
    assert stored(project, "command", "text, output, failed") == [("make", "no", 1), ("cat diary", "", 0)]


@pytest.mark.parametrize("number", [1_772_532_000_000, 1_772_532_999, True, 10**30])
def test_a_number_is_a_time_only_in_milliseconds(session, project, number):
    session.rows[0]["timestamp"] = "2026-03-03T10:00:00Z"
    session.human("go").rows[1]["timestamp"] = number
    session.save()
    project.cli("collect")
    assert stored(project, columns="at") == ["2026-03-03T10:00:00Z"]


def test_upgrading_a_file_that_had_no_ids_adds_nothing(session, project):
    upgraded = session.human("one").shell("ls", "a").data()
    session.rows[1:] = [{key: row[key] for key in row.keys() - {"id"}} for row in session.rows[1:]]
    session.save()
    assert collected(project) == ["one"]
    session.save(upgraded)
    assert project.json("collect")["new"] == 0


@pytest.mark.parametrize("copied", [0, 1])
def test_a_fork_is_one_session_with_its_parent(session, project, copied):
    fork = Pi(project.home, project.root, days_ago=1, parentSession=str(session.human("one").save().path))
    fork.rows += session.rows[1 : 1 + copied]
    fork.human("two").save()
    assert project.json("collect").items() >= {"sessions": 1, "new_turns": 2}.items()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("folder", [".", "gone"])
def test_the_extension_runs_its_command_without_input_and_never_throws(home, folder):
    (home / "extension.mjs").write_text(
        pi.END_HOOK.source("""cat; echo "it's over" > draft; mv draft ended""")
    )
    host = f"""
        const extension = await import("./extension.mjs");
        extension.default({{on: (name, run) => name === "session_shutdown" && run({{}}, {{cwd: "{folder}"}})}});
    """
    done = subprocess.run(["node", "--input-type=module", "-e", host], cwd=home, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    if folder == ".":
        deadline = time.monotonic() + 60
        while not (home / "ended").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert (home / "ended").read_text() == "it's over\n"
