"""A session, its commits and its pull request are one sighting, and none if the work was given up."""

import pytest

from tests.support.evidence import CORRECTION, CORRECTION_RULE, bookmark, gathered, pulled
from tests.support.project import drops, texts

TYPED = "Use the logger instead of print."
ABANDONED = [("abandoned", CORRECTION_RULE)]


@pytest.fixture(autouse=True)
def _taught(inferring):
    inferring.teach("Never use `var`.", "Never use `var`.")


def address(github, number):
    return f"https://github.com/{github.name}/pull/{number}"


def session_for(project, url):
    return project.claude().human(TYPED).shell("gh pr create --fill", f"{url}\n").save()


def committing_session(project, name):
    session = project.claude(days_ago=0).human(TYPED)
    sha = project.commit({f"{name}.py": f"{name}\n"}, f"Add {name}")
    session.shell(f"git commit -am 'Add {name}'", f"[main {sha[:7]}] Add {name}\n 1 file changed").save()
    return sha


def branch_with_session(project, github, name):
    project.git("switch", "-qc", name)
    committing_session(project, name)
    project.commit({f"{name}_test.py": "\n"}, f"Test {name}")
    project.git("push", "-q", "origin", name)
    project.git("switch", "-q", "main")
    return github.add_pull(name)


def revert(project, *arguments):
    project.git("revert", "--no-edit", *arguments)


@pytest.mark.parametrize("method", ["squash", "merge", "rebase"])
def test_a_pull_request_is_joined_by_its_commits_and_falls_with_them(project, github, method):
    branch_with_session(project, github, "trees")
    github.review_comment(CORRECTION)
    before = project.git("rev-parse", "HEAD")
    github.merge(method)
    result = pulled(project).run()
    assert [(drop["why"], len(drop["evidence"])) for drop in result["dropped"]] == [("waiting", 2)]
    revert(project, *(("-m1", "HEAD") if method == "merge" else (f"{before}..HEAD",)))
    project.say(TYPED)
    assert drops(project.run()) == ABANDONED


def test_a_pull_request_is_joined_by_its_address_in_this_repository_only(project, github):
    github.merged_pull("Add a page")
    github.review_comment(CORRECTION)
    session_for(project, address(github, 1))
    assert texts(project.run("--dry-run")) == []
    session_for(project, "https://github.com/example/other/pull/1")
    assert texts(project.run()) == [CORRECTION_RULE]


def test_a_digest_that_comes_after_its_pull_request_was_read_is_no_second_sighting(project, github):
    github.merged_pull("Add a page")
    github.review_comment(CORRECTION)
    project.run()
    session_for(project, address(github, 1))
    assert drops(project.run()) == [("waiting", CORRECTION_RULE)]


def test_a_squash_joins_a_session_whose_commit_it_lists(project, github):
    project.git("switch", "-qc", "mine")
    committing_session(project, "the pear trees")
    project.cli("collect")
    project.git("switch", "-q", "main")
    github.merged_pull("Plant", message="Plant (#1)\n\n* Add the pear trees\n\n* Water them")
    github.review_comment(CORRECTION)
    assert len({item.origin.sighting for item in gathered(pulled(project)).evidence}) == 1


def test_late_and_several_sessions_are_one_sighting_even_after_their_digests_are_gone(project, github):
    github.merged_pull("Add a page")
    github.review_comment(CORRECTION)
    first = gathered(project)
    sessions = [session_for(project, address(github, 1)) for _ in range(2)]
    project.cli("collect")
    second = gathered(project, first.bookmark)
    origins = [item.origin for item in (*first.evidence, *second.evidence)]
    assert len({origin.sighting for origin in origins}) == 3
    assert {second.work.current(origin).sighting for origin in origins} == {
        min(session.id for session in sessions)
    }
    assert not any(session.id in second.bookmark for session in sessions)
    project.sql("DELETE FROM sessions")
    third = gathered(project, second.bookmark)
    assert {third.work.current(origin).sighting for origin in origins} == {"pull:1"}


def test_work_that_was_closed_unmerged_is_dropped_until_it_is_reopened(project, github):
    branch_with_session(project, github, "trees")
    session_for(project, address(github, 1))
    github.close()
    project.say(TYPED, "Never use `var`.")
    assert drops(project.run("--dry-run")) == ABANDONED
    github.reopen()
    assert CORRECTION_RULE in texts(project.run())


def test_a_codespaces_variable_does_not_part_a_session_from_its_pull_request(project, github, monkeypatch):
    branch_with_session(project, github, "trees")
    github.close()
    project.run()
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GITHUB_REPOSITORY", "example/other")
    project.git("remote", "set-url", "origin", "https://github.com/example/orchard")
    session_for(project, address(github, 1))
    project.say(TYPED)
    assert drops(project.run()) == ABANDONED


def test_a_closure_is_remembered_for_a_digest_that_comes_later(project, github, monkeypatch):
    branch_with_session(project, github, "trees")
    github.close()
    project.run()
    monkeypatch.delenv("GITHUB_TOKEN")
    project.claude().human("Never use `var`.").raw({"type": "pr-link", "prUrl": address(github, 1)}).save()
    session_for(project, address(github, 1))
    project.say(TYPED)
    result = project.run()
    assert (texts(result), drops(result)) == (["Never use `var`."], ABANDONED)
    assert "trees" not in bookmark(project)


def test_work_that_was_merged_through_another_pull_request_stands(project, github):
    branch_with_session(project, github, "trees")
    session_for(project, address(github, 1))
    github.close()
    github.push("trees", {"more.py": "\n"})
    github.add_pull("trees")
    github.merge()
    project.say(TYPED)
    assert texts(project.run()) == [CORRECTION_RULE]


def test_a_late_revert_of_a_pull_request_drops_its_lesson_and_reverting_that_restores_it(project, github):
    github.merged_pull("Add a page")
    github.review_comment(CORRECTION)
    pulled(project).run()
    github.merged_pull("Take it back", message='Revert "Add a page" (#2)\n\nReverts example/orchard#1')
    github.merged_pull("Add a form")
    github.review_comment(CORRECTION)
    assert drops(pulled(project).run()) == ABANDONED
    github.merged_pull("Restore it", message='Revert "Revert "Add a page"" (#4)\n\nReverts example/orchard#2')
    assert texts(pulled(project).run()) == [CORRECTION_RULE]


def test_reverts_count_without_a_token(project):
    sha = committing_session(project, "trees")
    project.run()
    revert(project, sha)
    project.say(TYPED)
    assert drops(project.run()) == ABANDONED
    revert(project, "HEAD")
    assert texts(project.run()) == [CORRECTION_RULE]


def test_a_session_stands_while_some_of_its_work_does(project):
    session = project.claude(days_ago=0).human(TYPED)
    for name in ("trees", "fruit"):
        sha = project.commit({f"{name}.py": "\n"}, f"Add {name}")
        session.shell(f"git commit -am 'Add {name}'", f"[main {sha[:7]}] Add {name}\n 1 file changed").save()
    revert(project, "HEAD")
    project.say(TYPED)
    assert texts(project.run()) == [CORRECTION_RULE]


def test_digests_name_their_person_and_pull_requests(project):
    url = "https://github.com/example/orchard/pull/7"
    project.git("config", "user.email", "Developer@Example.com")
    session = session_for(project, url)
    (digest,) = project.json("share", "--dry-run")["digests"]
    assert (digest["pull_requests"], len(digest["person"])) == ([url], len("git:") + 8)
    assert digest["person"] in project.cli("share", "--dry-run").output

    project.git("config", "user.email", "developer@example.com")
    project.sql("UPDATE sessions SET digest = json_remove(digest, '$.person')")
    assert project.json("share", "--dry-run")["digests"] == [digest]
    session.raw({"type": "pr-link", "prUrl": f"{url}8"}).save()
    assert project.json("share", "--dry-run")["digests"][0]["pull_requests"] == [url, f"{url}8"]
    project.sql("UPDATE sessions SET imported = 1, digest = json_remove(digest, '$.person')")
    project.cli("collect")
    assert project.sql("SELECT json_extract(digest, '$.person') FROM sessions") == [(None,)]


def test_a_commit_dated_in_milliseconds_does_not_stop_a_run(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "@1790000000000 +0000")
        project.commit({"imported.py": "\n"})
    committing_session(project, "trees")
    project.say(TYPED)
    assert texts(project.run()) == [CORRECTION_RULE]
