"""What a digest keeps of the agent's own work, and how that is stored, shared and erased."""

import json

import pytest

from memorybot.shell import commands_in, parse_command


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
    commands = commands_in(line)
    assert [command.text for command in commands] == expected
    assert tuple(map(parse_command, expected)) == commands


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
    assert [(failure["error"], failure["mark"], failure["fix"]) for failure in digest["failures"]] == [
        ("option", "--ripe", fix)
    ]
    assert [(search["text"], search["file"]) for search in digest["searches"]] == [("PEAR_QUOTA", "caps.py")]
    assert (digest["ran"], digest["files"]) == (["tally rows --state ripe"], ["count.py"])
    assert "gardener" not in json.dumps(digest)
    shown = project.cli("share", "--dry-run").output
    assert all(text in shown for text in (fix, "tally rows --ripe", "PEAR_QUOTA", "count.py"))


def test_an_incomplete_digest_is_completed_from_the_archive_and_its_retention_stands(project):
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


PASTED = [
    "REGION=north\nexport SHED=seven",
    "name: cider\npress:\n  speed: 4\n  # Faster cracks the pips.\n"
    "  filter: muslin\n\n  barrels:\n    - oak\n  lid: shut",
    '{\n  "variety": "bosc pear",\n  "rows": [1, 2]\n}',
    "[press]\nspeed = 4\nfilter = muslin",
    "<press>\n  <speed>4</speed>\n</press>",
    "row,variety,age\n1,bosc,4\n2,comice,9",
]
TYPED = [
    "Rules:\n- never prune in frost\n- tests: pytest\n- lint: ruff\n- types: mypy\n1. label every crate",
    "Note: never prune in frost\nnote: label every crate\nWarning: the press is slow",
    "Frontend: pnpm\nBackend: uv\nDocs: mkdocs",
    "before each commit run\n```sh\nmake lint\nCI=1 make test\n```",
    "always set\n```\nPRESS_SPEED=4\n```",
    "add these to AGENTS.md\n```md\n# Pruning\n" + "- Never prune the young trees in frost.\n" * 12 + "```",
    "注意:不要在霜冻时修剪,也不要浇水\n规则:每个箱子都要贴标签,谢谢\n还有:先运行测试,再提交",
]


def digested(project, message):
    project.claude().agent(message).human(message).save()
    (digest,) = project.json("share", "--dry-run")["digests"]
    assert project.turns() == [message]
    return digest["turns"][0]


@pytest.mark.parametrize("fence", ["", "```\n"])
@pytest.mark.parametrize("block", PASTED)
def test_pasted_data_is_left_out_and_the_words_around_it_stay(project, block, fence):
    turn = digested(project, f"why does this fail?\n{fence}{block}\n{fence}Note: never prune in frost")
    assert turn["text"] == f"why does this fail?\n{fence}[pasted lines]\n{fence}Note: never prune in frost"
    assert turn["before"].split() == turn["text"].split()


@pytest.mark.parametrize("message", TYPED)
def test_what_a_person_typed_stays(project, message):
    assert digested(project, message)["text"] == message


def test_a_rule_beside_a_block_is_proposed_and_the_model_never_sees_the_block(project, model):
    project.say(f"never prune in frost\n{PASTED[1]}")
    model.teach("never prune in frost", "Never prune in frost.")
    assert [proposal["text"] for proposal in project.run()["proposals"]] == ["Never prune in frost."]
    assert "muslin" not in repr(model.requests)
