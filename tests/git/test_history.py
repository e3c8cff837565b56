"""Reading `git log`, the reflog and `git blame`."""

import pytest

from memorybot.git import GitError, Repository


def test_log_gives_each_commits_facts_newest_first(project):
    first = project.commit({"a.txt": "a\n"}, "Add a (#7)\n\nBecause.\n\nSee-Also: one\nsee-also: two")
    second = project.commit({"b.txt": "b\n"}, "Add b")

    newer, older = Repository(project.root).log("HEAD", "-2")

    assert (newer.sha, newer.parents, newer.message) == (second, (first,), "Add b")
    assert (older.subject, older.named_pull) == ("Add a (#7)", 7)
    assert older.trailers("See-Also") == ["one", "two"]
    assert (older.author, older.committer_email) == ("Developer", "developer@example.com")
    assert older.tree == project.git("rev-parse", f"{first}^{{tree}}")


def test_log_takes_many_revisions_or_none_and_literal_paths(project):
    star, plain = project.commit({"*.txt": "a\n"}), project.commit({"b.txt": "b\n"})
    repository = Repository(project.root)

    assert repository.commit_ids([plain, f"^{star}"]) == [plain]
    assert repository.commit_ids("HEAD", paths=["*.txt"]) == [star]
    assert repository.log([], "--no-walk") == []
    assert repository.log("f" * 40, "--ignore-missing") == []
    with pytest.raises(GitError):
        repository.log("f" * 40)


def test_log_uses_the_mailmap_only_when_asked(project):
    project.commit({".mailmap": "Ada <developer@example.com>\n"})
    repository = Repository(project.root)

    assert repository.log("HEAD", "-1")[0].author == "Developer"
    assert repository.log("HEAD", "-1", mailmap=True)[0].author == "Ada"


def test_reflog_names_the_ref_and_why_it_moved(project):
    sha = project.commit({}, "Start")
    repository = Repository(project.root)

    [entry] = repository.reflog("-1", refs=["refs/heads/main"])

    assert (entry.sha, entry.ref, entry.name) == (sha, "refs/heads/main", "Developer")
    assert entry.message.endswith(": Start")
    assert repository.reflog("--remotes") == []


def test_blame_follows_a_rename_and_passes_over_ignored_commits(project):
    first = project.commit({"é.txt": "one\ntwo\n"})
    project.git("mv", "é.txt", "new.txt")
    project.commit({})
    second = project.commit({"new.txt": "one\ntwo!\n"})
    project.write({"new.txt": "one\ntwo!\nthree"})
    repository = Repository(project.root)

    assert [(line.number, line.text, line.sha, line.path) for line in repository.blame("new.txt")] == [
        (1, "one", first, "é.txt"),
        (2, "two!", second, "new.txt"),
        (3, "three", None, "new.txt"),
    ]
    assert [line.sha for line in repository.blame("new.txt", "-L2,2", ignored=[second, "f" * 40])] == [first]
