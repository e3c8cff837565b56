"""Which commits a session is tied to, and what becomes of the tie when history is rewritten."""

import re
import shutil

import pytest

from tests.support.linking import TEAMMATE, Day
from tests.support.project import Project, drops, git

RULE = "Never edit the generated client by hand."
LINES = "".join(f"line {number}\n" for number in range(30))


def start(project, monkeypatch):
    day = Day(project, monkeypatch)
    day.commit({"shared.txt": LINES}, "Start")
    day.git("checkout", "-q", "-b", "work")
    return day


@pytest.fixture
def day(tmp_path, home, monkeypatch):
    return start(Project(tmp_path / "orchard", home), monkeypatch)


def move_main(day, files=None):
    day.git("checkout", "-q", "main")
    day.commit(files or {"other.txt": str(day.now)}, "Other work")
    day.git("checkout", "-q", "work")


def squash(day, message=None):
    day.git("checkout", "-q", "main")
    day.git("merge", "-q", "--squash", "work")
    sha = day.git(*TEAMMATE, "commit", "-q", *(("-m", message) if message else ("--no-edit",)))
    day.git("branch", "-q", "-D", "work")
    return sha


def teammate_commits(day, name):
    theirs = day.clone("theirs")
    (theirs / name).write_text("theirs\n")
    git(theirs, "add", "-A")
    sha = day.git(*TEAMMATE, "commit", "-q", "-m", "Their change", folder=theirs)
    day.git("fetch", "-q", str(theirs), "work:refs/remotes/origin/theirs")
    return sha


@pytest.mark.parametrize(
    ("command", "subject"),
    [
        ('git commit -qm "Say \\"hi\\" twice"', 'Say "hi" twice'),
        ("git -C . commit -q --message='Don'\\''t stall'", "Don't stall"),
        ("git commit -q -m \"$(cat <<'EOF'\nAdd pears\n\nWhy.\nEOF\n)\" | tail -1", "Add pears"),
        (f"git add {'a.py ' * 200} && git commit -qm Pears && echo {'done ' * 200}", "Pears"),
    ],
)
def test_a_quiet_commit_is_known_by_its_subject_and_time(day, command, subject):
    day.commit({"a.py": "earlier"}, subject)
    session = day.session(cwd="/elsewhere/orchard")
    sha = session.edit("a.py").commit(subject, command=command, quiet=True)
    day.commit({"a.py": "later"}, subject)
    assert day.links(session, session.path) == [("transcript", sha)]


@pytest.mark.parametrize(
    ("command", "linked"), [("git commit -q -F note", True), ("grep 'git commit' docs", False), ("ls", False)]
)
def test_a_quiet_commit_without_a_subject_is_the_one_made_during_the_command(day, command, linked):
    session = day.session()
    sha = session.commit("Add pears", command=command, quiet=True)
    assert day.links(session) == [("transcript", sha)] * linked


def test_a_rebase_does_not_make_the_replayed_commits_the_sessions(day):
    sha = day.commit({"a.py": "1"}, "Older work")
    session = day.session().shell("git rebase --continue", f"[detached HEAD {sha[:7]}] Older work").save()
    assert day.links(session) == []


@pytest.mark.parametrize("sweep_often", [False, True])
def test_a_link_follows_amend_rebase_and_squash_without_hooks(day, sweep_often):
    session = day.session()
    forms = [session.edit("a.py").commit("Add pears\n\nThey sell.")]

    def became(sha):
        forms.append(sha)
        if sweep_often:
            assert day.links(session) == [("transcript", *forms)]

    became(day.commit({"b.py": "1"}, "Add pears and plums", "--amend"))
    move_main(day)
    became(day.git("rebase", "-q", "main"))
    became(squash(day, "Sell more fruit (#7)"))
    assert day.links(session) == [("transcript", *forms)]
    day.prune()
    session.human("thanks").save()
    assert day.links(session) == [("transcript", *forms)]
    assert day.entries(session)[0].message == "Add pears\n\nThey sell."


@pytest.mark.parametrize("quiet", [False, True])
def test_a_commit_that_the_clone_has_only_rebased_is_linked(day, quiet):
    session = day.session()
    sha = session.edit("a.py").commit("Add pears\n\nThey sell.", quiet=quiet)
    move_main(day)
    rebased = day.git("rebase", "-q", "main")
    day.prune()
    assert day.links(session) == [("transcript", rebased) if quiet else ("transcript", sha[:7], rebased)]
    assert day.entries(session)[0].message == "Add pears\n\nThey sell."


@pytest.mark.parametrize("message", [None, "Fruit (#7)\n\n* Add pears\n\n* Fix tests", "Add pears (#7)"])
@pytest.mark.parametrize("seen", [False, True])
def test_a_squash_is_known_by_its_message_after_the_commits_are_gone(day, message, seen):
    session = day.session()
    shas = [session.edit("a.py").commit(subject) for subject in ("Add pears", "Fix tests")]
    if seen:
        day.links(session)
    day.commit({"a.py": "reviewed"}, "Last touch")
    squashed = squash(day, message)
    day.prune()
    assert day.links(session) == [("transcript", sha if seen else sha[:7], squashed) for sha in shas]
    assert [entry.message for entry in day.entries(session)] == ["Add pears", "Fix tests"]


def test_a_squash_is_known_by_the_pull_request_that_the_session_opened(day):
    session = day.session()
    sha = session.edit("a.py").commit("Add pears")
    session.shell("gh pr create --fill", "https://github.com/example/orchard/pull/7").save()
    squashed = squash(day, "Quite another title (#7)")
    day.commit({"a.py": "more"}, "A later change (#8)")
    day.prune()
    assert day.links(session) == [("transcript", sha[:7], squashed)]


def test_a_squash_is_known_by_its_patch_when_the_base_changed_the_same_file(day):
    session = day.session()
    first = session.edit("shared.txt", content=f"{LINES}pears\n").commit("Add pears")
    second = session.edit("shared.txt", content=f"{LINES}pears\nplums\n").commit("Add plums")
    move_main(day, {"shared.txt": f"heading\n{LINES}"})
    day.git("checkout", "-q", "main")
    day.commit({"shared.txt": f"title\nheading\n{LINES}"}, "Same file, another change")
    squashed = squash(day, "Fruit")
    assert day.links(session) == [("transcript", first, squashed), ("transcript", second, squashed)]


def test_another_branchs_squash_with_the_same_common_subject_is_not_followed(day):
    session = day.session()
    shas = [session.edit("a.py").commit(subject) for subject in ("Add pears", "Fix tests")]
    day.git("checkout", "-q", "main")
    day.commit({"a.py": "plums"}, "Plums (#9)\n\n* Add plums\n\n* Fix tests")
    assert day.links(session) == [("transcript", sha) for sha in shas]


def test_a_fixup_joins_its_target_and_the_commit_between_them_stays_apart(day):
    session = day.session()
    pears = session.edit("a.py").commit("Add pears")
    plums = session.edit("b.py").commit("Add plums")
    fixup = session.edit("a.py").commit("fixup! Add pears")
    day.git("-c", "sequence.editor=true", "rebase", "-q", "-i", "--autosquash", "main")
    new_plums, new_pears = day.project.git("rev-list", "main..").split()
    latest = {entry.sha: entry.latest for entry in day.entries(session)}
    assert latest == {pears: new_pears, plums: new_plums, fixup: new_pears}


def test_commits_made_in_one_second_keep_their_own_rewrites(day):
    session = day.session()
    shas = []
    for subject in ("Add pears", "Add plums"):
        shas.append(session.edit("a.py", content=subject).commit(subject))
        day.wait(-6)
    move_main(day)
    day.git("rebase", "-q", "main")
    rebased = day.project.git("rev-list", "--reverse", "main..").split()
    assert sorted(day.links(session)) == sorted(
        ("transcript", *pair) for pair in zip(shas, rebased, strict=True)
    )


def test_an_undone_amend_and_a_backport_are_not_what_a_commit_became(day):
    session = day.session()
    sha = session.edit("a.py").commit("Add pears")
    day.commit({}, "Oops", "--amend")
    day.git("reset", "-q", "--hard", sha)
    assert day.links(session) == [("transcript", sha)]
    day.git("checkout", "-q", "-b", "release", "main")
    day.git("branch", "-f", "main", sha)
    day.git("cherry-pick", sha)
    assert day.links(session) == [("transcript", sha)]


def test_a_rewrite_gives_no_new_evidence_even_when_another_session_makes_it(day, model):
    model.teach(RULE, RULE)
    first = day.session()
    first.edit("a.py").commit(f"Regenerate\n\n{RULE}")
    assert drops(day.project.run()) == [("waiting", RULE)]
    second = day.session()
    amended = second.edit("b.py").commit(f"Regenerate\n\n{RULE}", "--amend")
    move_main(day)
    rebased = day.git("rebase", "-q", "main")
    assert day.links(second) == [("transcript", amended, rebased)]
    assert day.project.run()["proposals"] == []


def test_a_backport_by_another_session_is_no_second_sighting(day, model):
    model.teach(RULE, RULE)
    sha = day.session().edit("a.py").commit(f"Regenerate\n\n{RULE}")
    day.git("checkout", "-q", "-b", "release", "main")
    day.git("branch", "-f", "main", sha)
    copy = day.git("cherry-pick", "-x", sha)
    second = day.session().shell(f"git cherry-pick -x {sha}", f"[release {copy[:7]}] Regenerate").save()
    assert day.links(second) == [("transcript", copy)]
    assert drops(day.project.run()) == [("waiting", RULE)]


def test_a_session_whose_activity_was_lost_keeps_its_links(day):
    session = day.session()
    sha = session.commit("Add pears\n\nThey sell.", command="git commit -F note")
    before = day.entries(session)
    day.git("reset", "-q", "--hard", "main")
    day.prune()
    for table in ("link_activity", "link_commits", "link_marks", "link_survey"):
        day.project.sql(f"DELETE FROM {table}")
    assert day.entries(session) == before
    assert before[0].sha == sha


def test_a_broken_branch_does_not_stop_linking(day):
    session = day.session()
    sha = session.commit("Add pears")
    (day.project.root / ".git/refs/heads/broken").write_text("f" * 40 + "\n")
    assert day.links(session) == [("transcript", sha)]


def test_a_hint_waits_for_its_session_and_may_come_twice(day):
    session = day.session()
    session.path.unlink()
    sha = day.commit({"a.py": "1"}, "Add pears")
    day.hint(commits=((sha, session.id),) * 2)
    session.save()
    assert day.links(session) == day.links(session, commits=((sha, session.id),)) == [("hook", sha)]


def test_a_stale_or_malformed_hint_links_nothing(day):
    session = day.session()
    day.wait(600)
    sha = day.commit({"a.py": "1"}, "By hand, in an old terminal")
    day.wait(600)
    session.human("resumed").save()
    junk = ("--all", "HEAD", "f" * 40, "")
    hints = {"commits": tuple((commit, session.id) for commit in (sha, *junk)), "rewrites": ((sha, "--all"),)}
    assert day.links(session, **hints) == []


def test_the_transcript_outranks_a_hint(day):
    outer, inner = day.session(), day.session()
    sha = inner.commit("Add pears")
    assert day.links(outer, commits=((sha, outer.id), (sha, inner.id))) == []
    assert day.links(inner) == [("transcript", sha)]


def test_reported_rewrites_are_followed_where_nothing_else_shows_them(day):
    session = day.session()
    old = [session.edit(name).commit(f"Add {name}") for name in ("a.py", "b.py")]
    day.git("reset", "-q", "--hard", "main")
    new = day.commit({"c.py": "1"}, "Nothing alike")
    day.prune()
    rewrites = tuple((sha, new) for sha in old) * 2
    assert day.links(session, rewrites=rewrites) == [("transcript", sha[:7], new) for sha in old]


def test_old_hints_are_dropped_unless_they_are_in_use(day):
    session = day.session()
    sha = day.commit({}, "Add pears")
    day.links(
        session, commits=((sha, session.id), (sha, "never collected")), rewrites=(("a" * 40, "b" * 40),)
    )
    for table in ("link_hints", "link_rewrites"):
        day.project.sql(f"UPDATE {table} SET seen = 0")
    day.commit({}, "Later")
    assert day.links(session) == [("hook", sha)]
    assert day.project.sql("SELECT count(*) FROM link_hints") == [(1,)]
    assert day.project.sql("SELECT * FROM link_rewrites") == []


def test_forgetting_a_session_erases_its_activity_and_hints(day):
    session = day.session()
    day.links(session, commits=((day.commit({}, "Add pears"), session.id),))
    count = "SELECT (SELECT count(*) FROM link_activity), (SELECT count(*) FROM link_hints)"
    assert day.project.sql(count) == [(1, 1)]
    day.project.cli("forget", session.id)
    assert day.project.sql(count) == [(0, 0)]


def test_a_later_commit_by_hand_is_inferred_once_and_followed(day):
    session = day.session(gitBranch="work").edit("src/a.py")
    assert day.links(session) == []
    day.wait(16 * 60)
    day.git("checkout", "-q", "-b", "renamed")
    sha = day.commit({}, "Add pears")
    day.commit({"src/a.py": "mine"}, "My own change")
    move_main(day)
    day.git("rebase", "-q", "main", "renamed")
    assert day.links(session) == [("inferred", sha, day.project.git("rev-parse", "HEAD^"))]


def test_edits_amended_in_by_hand_are_inferred_and_a_mere_reword_is_not(day):
    day.commit({"a.py": "1"}, "Add pears")
    session = day.session().edit("a.py")
    day.git("commit", "-q", "--amend", "-m", "Add ripe pears")
    assert day.links(session) == []
    amended = day.commit({}, "Add ripe pears", "--amend")
    assert day.links(session) == [("inferred", amended)]


@pytest.mark.parametrize("difference", ["file", "folder", "branch", "time", "person", "bot", "stash", "tool"])
def test_other_commits_are_not_inferred(day, difference):
    session = day.session(gitBranch="elsewhere" if difference == "branch" else "work")
    session.edit({"file": "b.py", "folder": "docs/a.py"}.get(difference, "a.py"))
    day.project.git("clean", "-fdq")
    day.wait(10_000 if difference == "time" else 1)
    day.project.write({"a.py": "1"})
    if difference == "person":
        teammate_commits(day, "a.py")
    elif difference == "stash":
        day.git("stash", "-u")
    else:
        if difference == "tool":
            day.git("checkout", "-q", "-b", "entire/abc123")
        day.commit(
            {}, "Change", *["--author=memorybot <memorybot@memorybot.invalid>"] * (difference == "bot")
        )
    assert day.links(session) == []


def test_a_named_session_from_elsewhere_may_be_a_teammates(day):
    session = day.session(cwd="/elsewhere/orchard").edit("a.py")
    sha = teammate_commits(day, "a.py")
    assert day.links(session, session.path) == [("inferred", sha)]


def test_naming_a_session_that_ran_here_does_not_make_it_a_teammates(day):
    session = day.session().edit("a.py")
    teammate_commits(day, "a.py")
    assert day.links(session, session.path) == []


def test_a_guess_is_withdrawn_when_the_commits_maker_arrives_and_was_never_evidence(day, model):
    model.teach(RULE, RULE)
    model.teach("don't edit the generated client by hand", RULE)
    bystander = day.session().edit("a.py")
    maker = day.session().human("don't edit the generated client by hand").edit("a.py")
    sha = maker.commit(f"Regenerate\n\n{RULE}")
    maker.path.unlink()
    assert day.links(bystander) == [("inferred", sha)]
    assert day.project.run()["dropped"] == []
    maker.save()
    assert (day.links(bystander), day.links(maker)) == ([], [("transcript", sha)])
    (proposal,) = day.project.run()["proposals"]
    assert {quote["source"].partition("session ")[2][:36] for quote in proposal["evidence"]} == {maker.id}


@pytest.mark.parametrize("cwd", [None, "/elsewhere/orchard"])
def test_sessions_in_one_folder_share_a_commit_that_another_made_of_their_edits(day, cwd):
    editors = [day.session(cwd=cwd).edit(f"{number}.py") for number in range(6)]
    apart = day.session(cwd="/elsewhere/other").edit("0.py")
    maker = day.session(cwd=cwd)
    sha = maker.commit("Commit what is there")
    for session in editors:
        assert day.links(session, maker.path.parent) == [("inferred", sha)]
    assert day.links(apart, apart.path) == []


@pytest.mark.parametrize("detached", [False, True])
def test_a_commit_in_a_linked_worktree_is_inferred_and_survives_its_removal(day, tmp_path, detached):
    tree = tmp_path / "linked"
    day.git("worktree", "add", "-q", *["--detach"] * detached, str(tree))
    session = day.session(cwd=tree).edit("a.py")
    shutil.move(day.project.root / "a.py", tree)
    git(tree, "add", "a.py")
    assert day.links(session) == []
    sha = day.git("commit", "-qm", "Add pears", folder=tree)
    if detached:  # Only the worktree's own reflog knows of this commit.
        day.links(session)
    day.git("worktree", "remove", str(tree))
    assert day.links(session) == [("inferred", sha)]
    day.prune()
    assert day.links(session) == [("inferred", sha)]


def test_messages_are_redacted_and_cut_and_nothing_else_is_stored_in_clear(day):
    session = day.session().edit("a.py")
    secret = "https://deploy:hunter2hunter2@example.com/x"
    day.commit({"unrelated-name.txt": "1"}, f"Use {secret}\n\n{'Words. ' * 2_000}")
    (entry,) = day.entries(session)
    assert "[redacted]" in entry.message and len(entry.message) < 2_100
    assert not re.search(b"hunter2|developer@|unrelated-name", day.project.stored_bytes())


def test_the_users_settings_encodings_and_sha256_change_nothing(tmp_path, home, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    day = start(Project(tmp_path / "orchard", home), monkeypatch)
    session = day.session().edit("dossier é/a b.py")
    (tmp_path / "message").write_bytes("Café".encode("latin-1"))
    day.project.git("add", "-A")
    sha = day.git("-c", "i18n.commitEncoding=latin1", "commit", "-qF", str(tmp_path / "message"))
    day.git("notes", "add", "-m", "A note")
    move_main(day)
    rebased = day.git("rebase", "-q", "main")
    settings = (
        "log.showSignature=true diff.renames=copies color.ui=always log.date=relative log.decorate=full"
    )
    for setting in f"{settings} i18n.logOutputEncoding=UTF-16 diff.external=false format.pretty=raw".split():
        day.project.git("config", *setting.split("="))
    assert day.links(session) == [("inferred", sha, rebased)]
    assert (len(sha), day.entries(session)[0].message) == (64, "Café")


def test_an_empty_repository_links_its_first_commit_later(tmp_path, home, monkeypatch):
    day = Day(Project(tmp_path / "orchard", home), monkeypatch)
    session = day.session().edit("a.py")
    assert day.links(session) == []
    sha = day.commit({}, "Start")
    assert day.links(session) == [("inferred", sha)]


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_shallow_and_partial_clones_are_linked_without_fetching(day, option):
    session = day.session()
    session.edit("a.py").commit("Add pears")
    sha = session.edit("a.py").commit("Add plums")
    day.project.git("config", "uploadpack.allowFilter", "true")
    day.project.root = day.clone("thin", "--no-checkout", option)
    before = day.project.git("count-objects", "-v")
    links = day.links(session, session.path, commits=(("f" * 40, session.id),))
    assert links[-1] == ("transcript", sha)
    assert day.project.git("count-objects", "-v") == before


def test_the_number_of_git_processes_does_not_grow_with_the_commits(day, tmp_path, monkeypatch):
    def processes():
        trace = tmp_path / "trace"
        with monkeypatch.context() as patch:
            patch.setenv("GIT_TRACE", str(trace))
            day.project.cli("collect")
        number = trace.read_text().count("built-in: git")
        trace.unlink()
        return number

    session = day.session()
    session.edit("a.py").commit("One")
    for_one = processes()
    for number in range(12):
        session.edit("a.py").commit(f"Step {number}")
    assert processes() <= for_one + 1
    assert processes() <= for_one / 2
    assert len(day.links(session)) == 13
