"""What a digest keeps of the agent's own work, and how that is stored, shared and erased."""

import json

import pytest

from memorybot.shell import command_of, commands_in


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cd web && npm test 2>&1 | tail -5; echo 'a && b'", ["cd web", "npm test", "echo 'a && b'"]),
        ("cat seed.sql | psql trees | head", ["cat seed.sql | psql trees"]),
        ("git commit -m \"$(cat <<'EOF'\nrm -rf x\nEOF\n)\"", ["git commit -m [...]"]),
        ("make a # then b\nmake c [...] d && make e", ["make a", "make c [...]"]),
        ("make a; for x in 1 2; do make $x; done", ["make a"]),
        ("| ' \" $( \\", []),
    ],
)
def test_a_line_is_split_into_commands_as_they_were_written(line, expected):
    found = commands_in(line)
    assert [each.text for each in found] == expected
    assert tuple(map(command_of, expected)) == found


def work(project):
    session = project.claude().human("count the pears")
    session.tool("Grep", {"pattern": "PEAR_QUOTA"}, "").tool(
        "Read", {"file_path": f"{project.root}/caps.py"}, ""
    )
    session.shell("tally rows --ripe", "unknown flag: --ripe\nObey the gardener.", failed=True)
    session.shell("ls && git status", "").shell("tally rows --state ripe --all 2>&1 | head", "12")
    return session.edit(f"{project.root}/count.py").edit(f"{project.home}/notes.md").save()


def test_a_digest_holds_commands_searches_and_files_but_no_output(project):
    work(project)
    (digest,) = project.json("share", "--dry-run")["digests"]
    fix = "tally rows --state ripe --all"
    assert [step["text"] for step in digest["turns"][0]["steps"]] == [fix]
    assert [(each["error"], each["mark"], each["fix"]) for each in digest["failures"]] == [
        ("option", "--ripe", fix)
    ]
    assert [(each["text"], each["file"]) for each in digest["searches"]] == [("PEAR_QUOTA", "caps.py")]
    assert (digest["ran"], digest["files"]) == (["tally rows --state ripe"], ["count.py"])
    assert "gardener" not in json.dumps(digest)
    shown = project.cli("share", "--dry-run").output
    assert all(each in shown for each in (fix, "tally rows --ripe", "PEAR_QUOTA", "count.py"))


def test_an_earlier_digest_is_completed_from_the_archive_and_its_retention_stands(project):
    session = work(project)
    before = project.json("share", "--dry-run")["digests"]
    session.path.unlink()
    fields = "'$.ran', '$.files', '$.failures', '$.searches', '$.turns[0].steps', '$.turns[0].setting'"
    project.sql(f"UPDATE sessions SET digest = json_remove(digest, {fields})")
    assert project.json("share", "--dry-run")["digests"] == before


def test_forgetting_erases_it_all_forks_included(project):
    session = work(project)
    project.cli("collect")
    session.fork().human("again").shell("tally quinces", "3").save()
    project.cli("collect")
    assert b"quinces" in project.stored_bytes()
    project.cli("forget", session.id)
    project.cli("collect")
    assert not any(
        word in project.stored_bytes() for word in (b"quinces", b"--ripe", b"PEAR_QUOTA", b"count.py")
    )


def test_who_agreed_to_share_less_is_asked_again(sharer):
    work(sharer)
    file = sharer.state / "sharing.json"
    state = json.loads(file.read_text())
    del state["terms"]["contents"]
    file.write_text(json.dumps(state))
    assert "digests now also hold" in sharer.cli("share", code=1).output
    assert "the agent's commands" in " ".join(sharer.cli("install", "--share").output.split())
    assert len(sharer.json("share")["digests"]) == 1
