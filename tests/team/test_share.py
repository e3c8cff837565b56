"""Nothing leaves without consent, and then only sealed, and only to the agreed place."""

import json
import shutil
import sys
import zlib
from datetime import UTC, datetime, timedelta

import pytest

from memorybot.store.sealing import seal
from tests.support.hooks import end_session, executable, try_git, use_python
from tests.support.project import Project, git, texts
from tests.support.server import JsonServer
from tests.support.team import (
    add_settings,
    all_objects,
    fresh_clone,
    key_files,
    openings,
    public_key,
    shared_files,
    shared_refs,
)


def push(project, *arguments):
    project.commit({})
    project.git("push", "-q", *arguments)
    project.wait_for_worker()


def test_sharing_is_off_until_asked_for(project, origin):
    project.cli("init")
    project.say("hello")
    assert "Sharing is off" in project.cli("install").stdout
    push(project)
    assert "install --share" in project.cli("share", code=1).stderr
    assert "hello" in project.cli("share", "--dry-run").stdout
    assert shared_refs(origin) == []


def test_the_terms_are_stated_and_nothing_leaves_before_a_push(project, origin):
    project.cli("init")
    project.say("hello")
    said = project.cli("install", "--share").stdout
    assert all(
        words in said for words in ("Everything that you type", "redacted", "write access", str(origin))
    )
    project.commit({})
    end_session(project)
    project.wait_for_worker()
    assert shared_refs(origin) == []


def test_without_a_key_it_refuses_unless_plain_text_is_allowed(project, origin):
    project.say("hello")
    assert "memorybot init" in project.cli("install", "--share", code=1).stderr
    add_settings(project, "share_plain_text = true")
    assert "ANYONE" in project.cli("install", "--share").stdout
    shown = project.json("share", "--dry-run")["digests"]
    assert shared_refs(origin) == []
    ref = project.json("share")["ref"]
    assert [json.loads(git(origin, "show", f"{ref}:{path}")) for path in shared_files(origin)] == shown
    assert openings(project) == ["hello"]


@pytest.mark.parametrize("problem", ["rejects", "gone", "no remote", "two places"])
def test_without_push_access_it_explains_and_stays_local(project, origin, tmp_path, problem):
    project.cli("init")
    if problem == "rejects":
        executable(origin / "hooks/pre-receive", "#!/bin/sh\nexit 1\n")
    elif problem == "gone":
        project.git("remote", "set-url", "--push", "origin", str(tmp_path / "gone"))
    elif problem == "no remote":
        add_settings(project, 'share_remote = "team"')
    else:
        project.git("remote", "set-url", "--add", "origin", str(tmp_path / "mirror"))
    project.cli("install", "--share", code=1)
    assert "Sharing is off" in project.cli("share", code=1).stderr
    assert (project.root / ".git/hooks/post-commit").exists()


def test_a_push_anywhere_shares_to_the_one_remote_without_the_persons_hook(sharer, origin, tmp_path):
    fork = tmp_path / "fork.git"
    git(tmp_path, "init", "-q", "--bare", str(fork))
    hook = sharer.root / ".git/hooks/pre-push"
    hook.write_text(hook.read_text() + 'echo "$2" >>.git/checked\n')
    sharer.git("tag", "-a", "-m", "Private", "v1")
    sharer.git("config", "push.followTags", "true")
    sharer.say("hello")
    for _ in range(2):
        push(sharer, "--mirror", "--no-follow-tags", str(fork))
    assert (len(shared_refs(origin)), shared_refs(fork), shared_refs(origin, "refs/tags")) == (1, [], [])
    assert (sharer.root / ".git/checked").read_text().split() == [str(fork)] * 2
    assert b"hello" not in all_objects(origin)


def test_a_push_that_ran_no_hook_is_noticed_at_the_next(sharer, origin):
    sharer.say("hello")
    state = sharer.state / "sharing.json"
    earlier = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    state.write_text(json.dumps(json.loads(state.read_text()) | {"checked_at": earlier}))
    sharer.git("-c", "core.hooksPath=/dev/null", "commit", "--allow-empty", "-m", "Unseen")
    sharer.git("push", "--no-verify")
    end_session(sharer)
    sharer.wait_for_worker()
    assert len(shared_files(origin)) == 1


def test_offline_it_tries_later(sharer, origin):
    sharer.say("hello")
    away = origin.rename(origin.with_name("away"))
    sharer.git("push", "-q", str(away), "main")
    sharer.wait_for_worker()
    assert "Could not share" in (sharer.state / "health.json").read_text()
    away.rename(origin)
    end_session(sharer)
    sharer.wait_for_worker()
    assert openings(sharer) == ["hello"]
    assert "Could not share" not in (sharer.state / "health.json").read_text()


def test_it_never_asks_for_credentials(project, tmp_path, monkeypatch):
    class Locked(JsonServer):
        def handle(self, *_):
            return 401, {}, {"WWW-Authenticate": 'Basic realm="git"'}

    asker = executable(tmp_path / "asker", f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file:http")
    monkeypatch.setenv("GIT_ASKPASS", str(asker))
    project.git("config", "core.askPass", str(asker))
    project.cli("init")
    with Locked() as server:
        project.git("remote", "add", "origin", f"{server.url}/orchard.git")
        assert "stay on this machine" in project.cli("install", "--share", code=1).stderr
        assert not (tmp_path / "asked").exists()
        try_git(project.root, "fetch")
    assert (tmp_path / "asked").exists()


def test_the_ref_is_one_commit_and_only_what_changed_is_sealed_again(sharer, origin):
    sharer.say("steady")
    growing = sharer.say("growing")
    ref = sharer.json("share")["ref"]
    first, tip = set(git(origin, "ls-tree", "-r", ref).splitlines()), git(origin, "rev-parse", ref)
    assert (sharer.json("share")["digests"], git(origin, "rev-parse", ref)) == ([], tip)
    growing.human("more").save()
    assert [digest["session"] for digest in sharer.json("share")["digests"]] == [growing.id]
    second = set(git(origin, "ls-tree", "-r", ref).splitlines())
    assert (len(first & second), len(second), git(origin, "rev-list", "--count", ref)) == (1, 2, "1")
    git(origin, "update-ref", "-d", ref)
    sharer.cli("share")
    assert openings(sharer) == ["growing", "steady"]


@pytest.mark.parametrize("change", ["key", "plain text", "remote", "url", "prefix"])
def test_changed_terms_pause_sharing_until_the_developer_agrees(sharer, origin, tmp_path, change):
    other = tmp_path / "other.git"
    git(tmp_path, "init", "-q", "--bare", str(other))
    sharer.say("before")
    sharer.cli("share")
    if change == "key":
        sharer.cli("init", "--rotate-key")
    elif change == "plain text":
        sharer.write({".memorybot.toml": "share_plain_text = true"})
    elif change == "remote":
        sharer.git("remote", "add", "other", str(other))
        add_settings(sharer, 'share_remote = "other"')
    elif change == "url":
        sharer.git("config", f"url.{other}.insteadOf", str(origin))
    else:
        add_settings(sharer, 'share_prefix = "refs/heads/memorybot-sessions"')
    sharer.say("after")
    assert "paused" in sharer.cli("share", code=1).stderr
    assert (len(shared_files(origin)), shared_refs(other)) == (1, [])
    assert len(sharer.json("share", "--dry-run")["digests"]) == 2
    sharer.cli("install", "--share")
    sharer.cli("share")
    sharer.git("fsck")
    assert openings(sharer) == ["after", "before"]
    assert len(shared_refs(origin)) == (change not in ("remote", "prefix"))


def test_the_worker_pauses_too_and_a_commit_says_so(sharer, origin):
    sharer.say("hello")
    sharer.cli("init", "--rotate-key")
    push(sharer)
    assert shared_refs(origin) == []
    assert "sharing is paused" in try_git(sharer.root, "commit", "--allow-empty", "-qm", "Next").stderr


@pytest.mark.parametrize(
    "line", ['share_remote = "https://example.com/x.git"', 'share_prefix = "refs/heads"']
)
def test_the_settings_cannot_name_a_url_or_all_branches(project, line):
    add_settings(project, line)
    assert line.split()[0] in project.cli("share", code=1).stderr


@pytest.mark.parametrize("command", [("install", "--no-share"), ("uninstall",)])
def test_turning_it_off(sharer, origin, command):
    sharer.cli("install")
    sharer.cli("share")
    sharer.cli(*command)
    sharer.cli("install")
    sharer.say("hello")
    push(sharer)
    assert shared_refs(origin) == []


def test_after_a_rotation_the_new_secret_opens_old_digests_and_the_old_one_no_new(
    sharer, origin, home, monkeypatch
):
    sharer.say("hello")
    sharer.cli("share")
    sharer.cli("init", "--rotate-key")
    old, new = (path.read_text() for path in key_files(home))
    shutil.rmtree(home / ".config")
    monkeypatch.setenv("MEMORYBOT_KEY", new)
    assert openings(sharer) == ["hello"]
    assert "What you shared before stays" in sharer.cli("install", "--share").stdout
    sharer.cli("share")
    assert openings(sharer) == ["hello"]
    monkeypatch.setenv("MEMORYBOT_KEY", old)
    assert openings(sharer) == []


def test_a_copied_clone_takes_a_ref_of_its_own(sharer, origin, tmp_path, home):
    sharer.say("both")
    sharer.cli("share")
    copy = Project(tmp_path / "copy", home)
    shutil.copytree(sharer.root, copy.root, dirs_exist_ok=True)
    for clone, words in ((sharer, "original"), (copy, "copy"), (sharer, "original again")):
        clone.say(words)
        clone.cli("share")
    assert len(shared_refs(origin)) == 2
    assert openings(sharer) == ["both", "copy", "original", "original again"]
    assert "may remain there" in copy.cli("forget", copy.json("sessions")[0]["session_id"]).stderr


def test_a_mirror_for_reading_does_not_stop_later_shares(sharer, origin, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "cache.git")
    sharer.git("config", f"url.{tmp_path}/cache.git.insteadOf", str(origin))
    sharer.git("config", f"url.{origin}.pushInsteadOf", str(origin))
    for words in ("one", "two"):
        sharer.say(words)
        sharer.cli("share")
    assert len(shared_files(origin)) == 2


@pytest.mark.parametrize("url", ["https://u:{}@[::1]:1/x.git", "helper::https://u:p@{}@host.invalid/x"])
def test_a_remotes_credentials_are_not_shown(project, url):
    project.cli("init")
    project.git("remote", "add", "origin", url.format("swordfish"))
    assert "swordfish" not in project.cli("install", "--share", code=1).output


def collected_days_ago(project, session, days):
    moment = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    project.sql(f"UPDATE sessions SET collected_at = '{moment}' WHERE id = '{session.id}'")


def test_retention_counts_from_collection_on_both_sides(sharer, origin):
    sharer.say("said long ago, collected today", days_ago=400)
    sessions = {days: sharer.say(f"{days} days") for days in (40, 91)}
    sharer.cli("collect")
    for days, session in sessions.items():
        collected_days_ago(sharer, session, days)
    add_settings(sharer, "retention_days = 1000")  # Only a new agreement can lengthen it.
    sharer.cli("share")
    assert len(shared_files(origin)) == 2
    job = fresh_clone(sharer, origin)
    add_settings(job, "retention_days = 30")
    assert openings(job) == ["said long ago, collected today"]


def test_the_archive_expires_only_by_the_default_branchs_setting(project):
    old, _ = project.say("don't mock the pear tree"), project.say("recent")
    project.run()
    collected_days_ago(project, old, 31)
    project.git("switch", "-qc", "unreviewed")
    project.commit({".memorybot.toml": "archive_days = 30"})
    assert project.json("collect")["sessions"] == 2
    project.git("branch", "-f", "main")
    assert project.json("collect")["sessions"] == 1
    assert b"pear tree" not in project.stored_bytes()
    old.human("resumed").save()
    project.cli("collect")
    assert project.turns() == ["recent", "resumed"]


def test_bad_digests_are_skipped_and_reported_and_the_rest_is_read(sharer, origin, tmp_path, home):
    sharer.say("never use tabs in YAML files")
    (good,) = sharer.json("share")["digests"]

    def sealed(content):
        return seal(zlib.compress(json.dumps(content).encode()), public_key(sharer))

    undated = good | {"session": "x", "turns": [good["turns"][0] | {"at": "2026-01-01T00:00:00"}]}
    planted = {
        "damaged": [
            sealed(good)[:-5],
            sealed([]),
            sealed({"format": 1}),
            sealed(undated),
            seal(b"", public_key(sharer)),
        ],
        "damaged, or not sealed": [json.dumps(good | {"session": "forged"}).encode()],
        "from a newer memorybot": [sealed({"format": 2}), b"memorybot-sealed 2 x\n"],
        "larger than 4 MB": [sealed("x" * 50_000_000), b"x" * 4_000_001],
    }
    stranger = Project(tmp_path / "stranger", home)
    stranger.commit(
        {
            f"digests/{why}{index}": content
            for why, files in planted.items()
            for index, content in enumerate(files)
        }
    )
    stranger.git("push", str(origin), "HEAD:refs/memorybot/sessions/stranger")
    result = fresh_clone(sharer, origin).run()
    assert texts(result) == ["Never use tabs in YAML files."]
    assert sorted(warning.replace("digests", "digest") for warning in result["warnings"]) == sorted(
        f"Skipped {len(files)} digest of clone stranger: {why}." for why, files in planted.items()
    )


def test_a_tombstone_with_a_bad_name_is_reported(sharer, origin, tmp_path, home):
    stranger = Project(tmp_path / "stranger", home)
    stranger.commit({"forgotten/ab\udcff": ""})
    stranger.git("push", str(origin), "HEAD:refs/memorybot/sessions/stranger")
    assert "clone stranger" in sharer.run()["warnings"][0]


def test_an_oversized_digest_stays_local_and_is_reported(sharer, origin):
    sharer.say(*(f"{number} " + "words " * 330 for number in range(2100)))
    sharer.say("small")
    assert "larger than 4 MB" in sharer.cli("share").stderr
    assert openings(sharer) == ["small"]


def test_a_run_goes_on_offline_with_what_was_fetched(sharer, origin):
    sharer.say("never use tabs in YAML files")
    sharer.cli("share")
    job = fresh_clone(sharer, origin)
    job.run("--dry-run")
    shutil.rmtree(origin)
    result = job.run()
    assert texts(result) == ["Never use tabs in YAML files."]
    assert "not fetched" in result["warnings"][0]


def test_if_redaction_fails_nothing_is_stored_or_sent(sharer, origin, tmp_path):
    broken = tmp_path / "broken"
    broken.mkdir()
    (broken / "kingfisher_sdk.py").write_text("def Scanner(*_, **__): raise RuntimeError")
    use_python(sharer.state, f'shift\nPYTHONPATH={broken} exec {sys.executable} "$@"\n')
    sharer.say("hello")
    push(sharer)
    assert shared_refs(origin) == []
    assert b"hello" not in sharer.stored_bytes()
    assert "scanner failed" in (sharer.state / "health.json").read_text()
