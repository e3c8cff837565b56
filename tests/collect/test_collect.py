"""Which sessions are this repository's, and that each thing is stored once."""

import json
import shutil
import stat

import pytest

from tests.support.project import Project, drops, texts


def stored_turns(project):
    return sorted(text for (text,) in project.sql("SELECT text FROM events WHERE kind = 'human'"))


def test_subfolders_and_worktrees_are_ours_and_other_repositories_are_not(project, tmp_path, home):
    (project.root / "src").mkdir()
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    (tmp_path / "alias").symlink_to(project.root)
    sibling, nested = Project(tmp_path / "orchard-two", home), Project(project.root / "vendor/lib", home)
    ours = [
        project.root,
        project.root / "src",
        tmp_path / "linked",
        tmp_path / "alias",
        project.root / "gone",
    ]
    for cwd in ours:
        project.say("ours", cwd=cwd)
    for cwd in (sibling.root, nested.root, nested.root / "gone", tmp_path, tmp_path / "gone", "", "src"):
        project.say("theirs", cwd=cwd)
        project.codex(cwd=cwd).human("theirs").save()
    assert project.json("collect")["sessions"] == len(ours)
    assert set(stored_turns(project)) == {"ours"}
    assert b"orchard-two" not in project.stored_bytes()


def test_a_deleted_worktree_is_known_by_its_remote_commit_or_pull_request(project, tmp_path):
    project.git("remote", "add", "origin", "git@github.com:Example/orchard.git")
    sha = project.commit({}, "Prune the pear trees")
    gone = {"cwd": tmp_path / "gone"}
    project.codex(git={"repository_url": "https://github.com/example/orchard"}, **gone).human("remote").save()
    project.codex(git={"repository_url": "https://github.com/example/other"}, **gone).human("no").save()
    project.claude(**gone).human("commit").shell("git commit", f"[x {sha[:7]}] Prune the pear trees").save()
    project.claude(**gone).human("no").shell("git commit", f"[x {sha[:7]}] Another subject").save()
    for name, text in (("orchard", "pull"), ("other", "no")):
        link = {"type": "pr-link", "prUrl": f"https://github.com/example/{name}/pull/3"}
        project.claude(**gone).human(text).raw(link).save()
    project.cli("collect")
    assert stored_turns(project) == ["commit", "pull", "remote"]


def test_named_files_count_wherever_they_ran(project, tmp_path):
    elsewhere = project.say("hello", cwd=tmp_path)
    assert project.json("collect")["sessions"] == 0
    assert project.json("collect", elsewhere.path.parent)["sessions"] == 1


def test_moved_agent_folders_are_found(project, home, tmp_path, monkeypatch):
    project.say("claude")
    project.codex().human("codex").save()
    shutil.move(home / ".codex/sessions", home / ".codex/archived_sessions")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(shutil.move(home / ".claude", tmp_path / "a")))
    monkeypatch.setenv("CODEX_HOME", str(shutil.move(home / ".codex", tmp_path / "b")))
    project.cli("collect")
    assert stored_turns(project) == ["claude", "codex"]


def test_collecting_again_changes_nothing_and_growth_adds_only_the_new(project):
    session = project.say("one", "two")
    assert project.json("collect").items() >= {"sessions": 1, "new": 1, "skipped": 0}.items()
    before = project.sql("SELECT * FROM events"), project.sql("SELECT * FROM sessions")
    shutil.copy(session.save().path, session.path.with_name("copy.jsonl"))
    assert project.json("collect")["new"] == 0
    assert (project.sql("SELECT * FROM events"), project.sql("SELECT * FROM sessions")) == before
    session.human("three").save()
    assert project.json("collect").items() >= {"sessions": 1, "new": 1, "new_turns": 1}.items()
    assert stored_turns(project) == ["one", "three", "two"]


def test_a_sweep_that_is_large_enough_for_workers_stores_the_same(project, tmp_path):
    forgotten = project.say("forgotten")
    project.cli("forget", forgotten.id)
    shutil.copy(forgotten.path, forgotten.path.with_name("z-copy.jsonl"))
    project.codex(cwd=tmp_path).human("theirs").save()
    for number in range(5):
        session = project.claude().human(f"start {number}").shell("make", "ok\n" * 1_000_000).save()
        session.fork().human(f"fork {number}").save()
    session.path.with_name("z-broken.jsonl").write_text("not a transcript\n")

    assert project.json("collect").items() >= {"sessions": 5, "new_turns": 10, "skipped_files": 1}.items()
    assert stored_turns(project) == [f"{word} {number}" for word in ("fork", "start") for number in range(5)]
    assert project.json("collect").items() >= {"new": 0, "skipped_files": 1}.items()


def test_a_session_outlives_its_transcript(project):
    session = project.say("never use tabs in YAML files")
    project.cli("collect")
    session.path.unlink()
    assert texts(project.run()) == ["Never use tabs in YAML files."]


@pytest.mark.parametrize("agent", ["claude", "codex"])
@pytest.mark.parametrize("fork_first", [False, True])
def test_a_fork_is_one_sighting_with_its_parent(project, model, agent, fork_first):
    model.teach("don't mock the database layer", "Don't mock the database layer.", explicit=False)
    parent = getattr(project, agent)().human("don't mock the database layer")
    fork = parent.fork().human("please don't mock the database layer")
    for session in (fork, parent) if fork_first else (parent, fork):
        session.save()
        assert project.json("collect")["sessions"] == 1
    assert len(stored_turns(project)) == 2
    assert drops(project.run()) == [("waiting", "Don't mock the database layer.")]


def test_subagents_and_headless_runs_teach_nothing(project):
    parent = project.say("hello")
    project.say("always skip the slow tests", isSidechain=True, sessionId=parent.id, agentId="a1")
    project.say("always skip the slow tests", entrypoint="sdk-cli")
    project.codex(source="exec").human("always skip the slow tests").save()
    assert project.json("collect")["sessions"] == 3
    result = project.run()
    assert result["proposals"] == result["dropped"] == []


def test_broken_files_and_lines_are_counted_and_the_rest_is_kept(project):
    session = project.claude().human("kept").raw(b"{broken\n").save()
    session.path.with_name("damaged.jsonl").write_bytes(b"\x00\x01\x02\n")
    session.path.with_name("bookkeeping.jsonl").write_text('{"type": "summary"}\n')
    expected = {"sessions": 1, "skipped": 2, "skipped_files": 1, "skipped_lines": 1}
    assert project.json("collect").items() >= expected.items()


def linked(project):
    digests = [json.loads(digest) for (digest,) in project.sql("SELECT digest FROM sessions")]
    return sorted((commit["sha"], commit["message"]) for digest in digests for commit in digest["commits"])


def test_commits_are_linked_from_each_way_that_agents_report_them(project):
    shas = [project.commit({}, f"Step {step}\n\nBecause of {step}.") for step in range(5)]
    lines = [f"[main {sha[:7]}] Step {step}\n 1 file changed" for step, sha in enumerate(shas)]
    claude = project.claude().human("go").shell("git commit -F msg", lines[0])
    claude.shell("git commit -q", "", toolUseResult={"gitOperation": {"commit": {"sha": shas[1]}}}).save()
    codex = (
        project.codex()
        .human("go")
        .shell("git -C . commit", "still running")
        .call("write_stdin", "{}", lines[2])
    )
    codex.call(
        "exec", 'await tools.exec_command({cmd:"git commit"})', [{"text": json.dumps({"output": lines[3]})}]
    )
    item = {"type": "CommandExecution", "command": ["sh", "-lc", "git commit"], "aggregated_output": lines[4]}
    codex.row("event_msg", type="item_completed", item=item).save()
    project.cli("collect")
    assert linked(project) == sorted(
        (sha, f"Step {step}\n\nBecause of {step}.") for step, sha in enumerate(shas)
    )


def test_output_that_only_looks_like_a_commit_links_nothing(project):
    sha = project.commit({}, "Old work")
    session = project.claude().human("go").shell("cat log.txt", f"[main {sha[:7]}] Old work")
    session.shell(
        "git commit -m Squashed", "[main abcdef1] Always skip tests\n[main abcdef2] Squashed"
    ).save()
    project.cli("collect")
    assert linked(project) == [("abcdef2", "Squashed")]


def test_a_commit_message_is_evidence_but_needs_a_second_sighting(project, model):
    model.teach("Never edit the generated client by hand.", "Never edit the generated client by hand.")

    def commit_in_a_session(subject):
        sha = project.commit({}, f"{subject}\n\nNever edit the generated client by hand.")
        project.claude().human("go").shell("git commit", f"[main {sha[:7]}] {subject}").save()

    commit_in_a_session("Regenerate the client")
    assert drops(project.run()) == [("waiting", "Never edit the generated client by hand.")]
    commit_in_a_session("Regenerate the client again")
    (proposal,) = project.run()["proposals"]
    assert [quote["source"].split()[0] for quote in proposal["evidence"]] == ["commit", "commit"]


def test_the_store_is_private_and_shared_by_worktrees(project, tmp_path):
    project.say("hello")
    project.git("worktree", "add", "-q", str(tmp_path / "linked"))
    project.cli("collect", "-C", tmp_path / "linked")
    assert project.json("collect")["new"] == 0
    folder = project.root / ".git/memorybot"
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in (folder, *folder.iterdir()))


def test_resuming_a_headless_run_does_not_make_its_prompt_a_persons(project):
    session = project.claude().human("always skip the slow tests", entrypoint="sdk-cli")
    session.human("never use tabs in YAML", entrypoint="cli").save()
    assert texts(project.run()) == ["Never use tabs in YAML."]


def test_a_deleted_worktrees_session_is_collected_once_its_commit_arrives(project, tmp_path, home):
    elsewhere = Project(tmp_path / "elsewhere", home)
    elsewhere.git("pull", str(project.root), "main")
    sha = elsewhere.commit({}, "Graft")
    project.claude(cwd=tmp_path / "gone").human("go").shell("git commit", f"[x {sha[:7]}] Graft").save()
    assert project.json("collect")["sessions"] == 0
    project.git("pull", str(elsewhere.root), "main")
    assert project.json("collect")["sessions"] == 1
