"""What git or GitHub could not give is never taken for absent."""

import re
import zlib
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from memorybot.errors import MemorybotError
from memorybot.git import GitError, Repository, remote
from memorybot.review.context import connect
from memorybot.review.decisions import team_settings
from memorybot.store.job_state import StateRef
from memorybot.store.ledger import Ledger
from tests.support.hooks import executable
from tests.support.memory_pr import DRAFTS, RULES, TABS, ids_in, ledger, recorded, runner, sync
from tests.support.project import Project

LEDGER, STATE = "refs/memorybot/ledger", "refs/memorybot/state"
FILTERS = ["blob:none", "tree:0"]
NOWHERE = "1234567890" * 4


def partial(github, kind):
    github.git("config", "uploadpack.allowFilter", "true")
    return Project(github.bare.with_name("partial"), Path.home(), github.bare.as_uri(), [f"--filter={kind}"])


def fetch_thinly(clone, ref):
    clone.git("fetch", "-q", "origin", f"+{ref}:{ref.replace('memorybot/', 'memorybot-remote/')}")


@contextmanager
def withheld(github, *names, once=False):
    """The remote answers, but fails each request for one of these objects, or only the first."""
    wanted = "|".join(github.git("rev-parse", name) for name in names)
    hook = Path.home() / "withhold"
    fail = f"mkdir '{hook}.fired' && exit 1" if once else "exit 1"
    script = f'asked=$(cat); echo "$asked" | grep -qE "{wanted}" && {fail}; echo "$asked" | "$@"'
    executable(hook, f"#!/bin/sh\n{script}\n")
    github.git("config", "--global", "uploadpack.packObjectsHook", str(hook))
    yield
    github.git("config", "--global", "--unset", "uploadpack.packObjectsHook")


@contextmanager
def gone(github):
    away = github.bare.rename(github.bare.with_name("away"))
    try:
        yield
    finally:
        away.rename(github.bare)


def spoil(project, name, content=None):
    """Deletes a loose object, or puts other bytes in its place."""
    sha = project.git("rev-parse", name)
    file = project.root / ".git/objects" / sha[:2] / sha[2:]
    file.unlink()
    if content is not None:
        file.write_bytes(content)


@pytest.fixture
def ids(project, github):
    project.say(*RULES)
    return ids_in(project.run("--publish"))


def test_one_failed_read_in_a_blobless_clone_drops_no_event(github, ids):
    github.close()
    sync(github)
    before, clone = ledger(github), partial(github, "blob:none")
    clone.say("never prune in frost")
    with withheld(github, f"{LEDGER}:events.jsonl", once=True):
        clone.run("--publish")
    assert ledger(github)[: len(before)] == before and recorded(github)["rejected"] == 3


@pytest.mark.parametrize("kind", FILTERS)
def test_a_ledger_that_cannot_be_read_loses_no_event(github, ids, kind):
    github.comment(f"/memorybot reject {ids[TABS]}")
    sync(github)
    before, clone = ledger(github), partial(github, kind)
    fetch_thinly(clone, LEDGER)
    github.edit_body("no copy of the event")
    with withheld(github, f"{LEDGER}:events.jsonl", f"{LEDGER}^{{tree}}"):
        assert "A partial clone needs" in clone.cli("sync", code=1).stderr
        clone.say("never prune in frost")
        clone.cli("run", "--publish", code=1)
    assert ledger(github) == before
    clone.cli("sync")
    assert ledger(github)[: len(before)] == before and recorded(github)["rejected"] == 1


@pytest.mark.parametrize("kind", FILTERS)
def test_a_partial_clone_reads_the_ledger_that_it_fetched_when_the_remote_has_gone(github, ids, kind):
    clone = partial(github, kind)
    remote.fetch(Repository(clone.root), LEDGER)
    with gone(github):
        assert len(Ledger(Repository(clone.root)).batches()) == 1


@pytest.mark.parametrize(
    "content", [None, b"junk", zlib.compress(b"blob 1\0\n")], ids=["lost", "junk", "other"]
)
def test_the_ledger_is_only_ever_added_to(project, github, ids, content):
    before = ledger(github)
    (batch,) = Ledger(Repository(project.root)).batches()
    spoil(project, "refs/memorybot-remote/ledger:events.jsonl", content)
    with pytest.raises(GitError, match="git fsck"):
        Ledger(Repository(project.root)).record([batch.but(branch="memorybot/2030-01-01-abcd")])
    assert ledger(github) == before


def test_the_remedy_for_a_lost_copy_of_the_ledger_works(project, github, ids):
    spoil(project, "refs/memorybot-remote/ledger:events.jsonl")
    (remedy,) = re.findall(r"`git (update-ref .+?)`", project.cli("sync", code=1).stderr)
    project.git(*remedy.split())
    project.cli("sync")


@pytest.mark.parametrize("kind", FILTERS)
def test_a_state_that_cannot_be_read_is_not_replaced(sharer, github, kind):
    sharer.say(*RULES)
    sharer.cli("share")
    runner(github).cli("run", "--publish", "--job")
    before, clone = github.git("rev-parse", STATE), partial(github, kind)
    fetch_thinly(clone, STATE)
    with withheld(github, f"{STATE}:state", f"{STATE}^{{tree}}"):
        clone.cli("run", "--publish", "--job", code=1)
        with pytest.raises(GitError):
            StateRef(Repository(clone.root), [])
    assert github.git("rev-parse", STATE) == before


def test_settings_that_cannot_be_read_are_not_the_defaults(github):
    clone = partial(github, "blob:none")
    github.push("main", {".memorybot.toml": 'base_branch = "release"\n'})
    repository = Repository(clone.root)
    with withheld(github, "main:.memorybot.toml"), pytest.raises(GitError):
        team_settings(repository, connect(repository))
    assert team_settings(repository, connect(repository)).base_branch == "release"


def test_an_instruction_file_that_cannot_be_read_is_not_written_anew(github):
    clone = partial(github, "blob:none")
    github.push("main", {"AGENTS.md": "# Orchard\n\n- Be kind.\n"})
    clone.say(TABS)
    with withheld(github, "main:AGENTS.md"):
        assert "cannot read AGENTS.md" in clone.cli("run", "--publish", code=1).stderr
    assert github.pulls == [] and clone.branches() == []
    assert "Be kind" in github.git("show", f"{clone.run('--publish')['branch']}:AGENTS.md")


@pytest.mark.parametrize("content", [None, b"junk"])
def test_a_damaged_instruction_file_stops_a_run(project, content):
    project.say(TABS)
    spoil(project, "HEAD:AGENTS.md", content)
    assert "git fsck" in project.cli("run", code=1).stderr and project.branches() == []


@pytest.mark.parametrize("name", ["main:AGENTS.md", "main^{tree}"])
def test_a_merged_file_that_cannot_be_read_rejects_nothing(github, ids, name):
    clone = partial(github, "blob:none" if ":" in name else "tree:0")
    github.squash()
    with withheld(github, name):
        clone.cli("sync", code=1)
    assert recorded(github) == {"pending": 3}
    clone.cli("sync")
    assert recorded(github) == {"accepted": 3}


def test_a_head_that_cannot_be_fetched_does_not_turn_a_late_tick_into_a_rejection(github, ids):
    github.tick(ids[TABS])
    sync(github)
    github.tick(ids[DRAFTS])
    github.merge()
    clone = Project(github.bare.with_name("whole"), Path.home(), github.bare.as_uri())
    with withheld(github, "refs/pull/1/head"):
        assert "git fetch origin" in clone.cli("sync", code=1).stderr
    clone.cli("sync")
    assert [event["outcome"] for event in ledger(github) if event.get("proposal") == ids[DRAFTS]][
        -1
    ] == "later"


def test_a_merge_is_judged_though_the_remote_has_lost_its_base(project, github, ids):
    branch, base = github.pull()["head"]["ref"], project.git("rev-parse", "main")
    project.git("commit", "-q", "--amend", "-m", "Rewritten")
    project.git("rebase", "-q", "--onto", "main", base, branch)
    project.git("push", "-qf", "origin", "main", branch)
    github.squash()
    github.git("gc", "-q", "--prune=now")
    sync(github)
    assert recorded(github) == {"accepted": 3}


def test_only_the_remote_can_say_that_it_lacks_a_commit(project, github):
    assert not remote.fetch_commit(Repository(project.root), NOWHERE)
    with gone(github), pytest.raises(GitError):
        remote.fetch_commit(Repository(project.root), NOWHERE)


def test_a_local_merge_that_cannot_be_read_rejects_nothing(project):
    project.say(TABS)
    branch = project.run()["branch"]
    project.git("merge", "-q", branch)
    project.git("branch", "-d", branch)
    spoil(project, "HEAD:AGENTS.md")
    project.cli("stats", code=1)
    project.git("hash-object", "-w", "AGENTS.md")
    assert project.json("stats")["accepted"] == 1


def test_a_branch_and_a_base_that_git_has_pruned_stop_nothing(project):
    project.say(TABS)
    project.git("branch", "-D", project.run()["branch"])
    project.git("commit", "-q", "--amend", "-m", "Rewritten")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert project.run()["proposals"] == [] and project.json("stats")["rejected"] == 1


@pytest.mark.parametrize("content", ["", f"{NOWHERE}\n"])
def test_a_broken_memory_branch_is_not_a_deleted_one(project, content):
    project.say(TABS)
    ref = project.root / ".git/refs/heads" / project.run()["branch"]
    tip = ref.read_text()
    ref.write_text(content)
    project.cli("stats", code=1)
    ref.write_text(tip)
    assert project.json("stats")["pending"] == 1


def test_a_tombstone_that_cannot_be_read_is_not_passed_over(sharer, github):
    session = sharer.say(TABS)
    sharer.cli("share")
    sharer.cli("forget", session.id)
    reader = Project(github.bare.with_name("reader"), Path.home(), github.bare.as_uri())
    reader.cli("sessions", "--team")
    (ref,) = reader.git("for-each-ref", "--format=%(refname)", "refs/memorybot-remote/sessions").split()
    spoil(reader, f"{ref}:forgotten")
    with gone(github):
        assert "git fsck" in reader.cli("sessions", "--team", code=1).stderr


def test_nothing_is_published_while_the_tombstones_cannot_be_fetched(sharer, github):
    session = sharer.say(TABS)
    sharer.cli("share")
    job = Project(github.bare.with_name("job"), Path.home(), github.bare.as_uri())
    job.cli("sessions", "--team")
    sharer.cli("forget", session.id)
    (ref,) = github.git("for-each-ref", "--format=%(refname)", "refs/memorybot/sessions").split()
    with withheld(github, ref):
        assert "forgotten session" in job.cli("run", "--publish", "--job", code=1).stderr
    assert github.pulls == []


def test_check_does_not_pass_on_damaged_history(project):
    project.commit({"AGENTS.md": "- See `graft.py`.\n", "graft.py": "pass\n"})
    project.git("rm", "-q", "graft.py")
    project.commit({})
    assert "graft.py" in project.cli("check", code=1).stdout
    spoil(project, "HEAD~^{tree}")
    assert "git fsck" in project.cli("check", code=1).stderr


def test_check_does_not_take_settings_that_it_lacks_for_the_defaults(project):
    project.commit({".memorybot.toml": "token_budget = 1\n"})
    clone = project.clone("thin", "--filter=blob:none", "--no-checkout")
    clone.git("sparse-checkout", "set", "--no-cone", "/AGENTS.md")
    clone.git("checkout", "-q")
    assert "A partial clone needs" in clone.cli("check", code=1).stderr


def test_git_s_own_no_is_still_an_answer(project):
    first = project.git("rev-list", "--max-parents=0", "HEAD")
    (project.root / "link").symlink_to("docs")
    odd = {"docs/a b.md": "spaced", "docs/line\nbreak/x.md": "broken", "docs/empty.md": "", ":colon": "c"}
    head, repository = project.commit(odd), Repository(project.root)
    assert {path: repository.read(head, path).decode() for path in odd} == odd
    for path in ("nothing", "docs", "docs/nothing", "README.md/x", "link/empty.md", "../x", "/x", ""):
        assert repository.read(head, path) is None, path
    assert repository.read(f"{first}^", "README.md") is None
    assert [repository.has_path(head, path) for path in ("", "docs", "docs/*", "../x")] == [
        True,
        True,
        False,
        False,
    ]
    assert not any(map(repository.is_ignored, ("README.md", "link/x", "../x", ":!x")))
    assert not repository.is_ancestor(head, first) and not repository.is_ancestor(NOWHERE, head)
    assert repository.resolve(NOWHERE) is repository.message(NOWHERE) is repository.message("abcdef0") is None
    assert repository.push_urls("nowhere") == [] and repository.tips("nowhere") == ()
    assert not repository.merges_cleanly(b"a\n", b"b\n", b"c\n")
    assert not repository.merges_cleanly(b"\0a\n", b"\0b\n", b"\0b\n")


@pytest.mark.parametrize("content", [None, b"junk"])
@pytest.mark.parametrize(
    ("name", "question"),
    [
        ("HEAD:docs", lambda repository: repository.read("HEAD", "docs/a.md")),
        ("HEAD:docs", lambda repository: repository.has_path("HEAD", "docs/a.md")),
        ("HEAD:docs", lambda repository: repository.changes("HEAD~", "HEAD")),
        ("HEAD:docs", lambda repository: repository.renamed("README.md", "HEAD~", "HEAD")),
        ("HEAD", lambda repository: repository.read("HEAD", "README.md")),
        ("HEAD", lambda repository: repository.resolve("HEAD")),
        ("HEAD", lambda repository: repository.tips("main")),
        ("HEAD~", lambda repository: repository.is_ancestor("first", "HEAD")),
        ("HEAD~", lambda repository: repository.merge_base("first", "HEAD")),
    ],
)
def test_no_question_about_a_damaged_object_is_answered_with_no(project, name, question, content):
    project.git("tag", "first", "HEAD~")
    project.commit({"docs/a.md": "a\n"})
    spoil(project, name, content)
    with pytest.raises(GitError, match="git fsck"):
        question(Repository(project.root))


def test_settings_that_git_cannot_parse_do_not_mean_that_there_is_no_remote(project, origin):
    repository = Repository(project.root)
    project.write({".git/config": "[broken"})
    for question in (repository.remote_urls, repository.current_branch, repository.default_branch):
        with pytest.raises(GitError):
            question()


def test_a_404_for_an_open_pull_request_does_not_end_it(github, ids):
    github.fail("GET .*/pulls/1$", status=404)
    sync(github)
    assert "ended" not in {event["type"] for event in ledger(github)}
    github.fail("GET .*/pulls(/1)?$", status=404, times=None)
    runner(github).cli("run", "--publish", code=1)
    github.heal()
    assert github.pull()["state"] == "open" and recorded(github) == {"pending": 3}


@pytest.mark.parametrize("status", [403, 404])
@pytest.mark.parametrize("match", ["/permission$", "/comments$"])
def test_a_refused_lookup_loses_no_writers_decision(github, ids, match, status):
    github.comment(f"/memorybot later {ids[TABS]}")
    github.close()
    github.fail(match, status=status, times=None)
    runner(github).cli("sync", code=1)
    github.heal()
    assert recorded(github) == {"pending": 3}


def test_an_account_that_github_says_is_none_may_not_write(project, github):
    assert not connect(Repository(project.root)).may_write("ghost")
    github.fail("/permission$", status=404)
    with pytest.raises(MemorybotError):
        connect(Repository(project.root)).may_write("maintainer")


def test_rules_that_the_token_may_not_read_are_not_taken_for_none(project, github):
    github.fail("/rules/branches/", status=403, times=None)
    project.say(TABS)
    assert "must be signed" in project.run("--publish")["warnings"][0]


def test_a_rebuild_restores_what_a_commit_dropped_from_the_ledger(github, ids):
    clone = runner(github)
    clone.cli("review", "--later", ids[TABS])
    clone.cli("sync")
    github.close()
    sync(github)
    before = ledger(github)
    emptied = Repository(clone.root)
    clone.git("fetch", "-q", "origin", LEDGER)
    commit = emptied.commit_file(
        clone.git("rev-parse", "FETCH_HEAD"), "events.jsonl", b"", "Lose", datetime.now(UTC)
    )
    clone.git("push", "-q", "origin", f"{commit}:{LEDGER}")
    sync(github, "--rebuild")
    assert ledger(github) == before and recorded(github) == {"rejected": 2, "pending": 1}
