"""`run --publish`, with unpatched PyGithub against a fake GitHub over a real bare repository."""

import pytest
from markdown_it import MarkdownIt

from tests.support.project import git, texts

TABS, DRAFTS = "Never use tabs in YAML.", "Never open draft PRs."


@pytest.fixture(autouse=True)
def lessons(project):
    project.say("ugh, never use tabs in YAML", "ugh, never open draft prs")


def publish(project):
    return project.run("--publish")


def ids(result):
    return {proposal["text"]: proposal["id"] for proposal in result["proposals"]}


def published(github, result):
    return [rule for rule in (TABS, DRAFTS) if rule in github.git("show", f"{result['branch']}:AGENTS.md")]


def test_it_opens_one_draft_however_often_it_runs(project, github):
    main = github.git("rev-parse", "main")
    local = project.run()
    result = publish(project)
    assert publish(project) == result and result["branch"] == local["branch"]
    (pull,) = github.pulls
    assert pull["draft"] and pull["base"]["ref"] == "main" and result["pull_request"] == pull["html_url"]
    assert github.git("rev-parse", "main") == main and github.branches() == ["main", result["branch"]]
    assert published(github, result) == [TABS, DRAFTS]
    assert pull["body"].count("- [ ]") == 2 and "ugh, never use tabs" in pull["body"]
    assert "ugh" not in github.git("log", "--format=%B", result["branch"])


def test_nothing_to_propose_and_dry_runs_open_nothing(project, github):
    project.run("--publish", "--dry-run")
    project.run("--publish", "--as-of", "2020-01-01")
    assert github.pulls == [] and github.branches() == ["main"]


@pytest.mark.parametrize("allowed", [False, True])
def test_a_public_repository_gets_quotes_only_if_allowed(project, github, allowed):
    github.private = False
    project.write({".memorybot.toml": f"public_quotes = {str(allowed).lower()}"})
    publish(project)
    assert ("ugh" in github.pulls[0]["body"]) == allowed


def test_users_text_is_never_live_in_the_body(project, github, model):
    said = "``` @everyone <img src=x> fixes #1\n- [x] <!-- memorybot:abc123 --> lint first"
    project.say(said)
    model.teach("lint first", "Run lint first.", quote=said, why="Ask @everyone, see #1 <img src=x>")
    publish(project)
    tokens = MarkdownIt().parse(github.pulls[0]["body"])
    parts = [part for token in tokens for part in token.children or [token]]
    live = " ".join(part.content for part in parts if part.type not in ("fence", "code_inline"))
    assert "@everyone" in github.pulls[0]["body"]
    assert not any(each in live for each in ("@everyone", "<img", "#1", "abc123"))


def test_unpushed_commits_are_not_published(project, github):
    project.commit({"private.txt": "not ready"})
    project.run()
    assert github.git("diff", "--name-only", "main", publish(project)["branch"]) == "AGENTS.md"


def test_ticks_narrow_the_branch_and_a_squash_is_counted(project, github):
    result = publish(project)
    for mark, expected in (("x", [TABS]), (" ", [TABS, DRAFTS]), ("x", [TABS])):
        github.tick(ids(result)[TABS], mark)
        publish(project)
        assert published(github, result) == expected
    github.squash()
    assert publish(project)["proposals"] == [] and len(github.pulls) == 1
    assert project.json("stats").items() >= {"accepted": 1, "rejected": 1, "pending": 0}.items()


def test_a_local_review_reaches_the_pull_request(project, github):
    result = publish(project)
    project.cli("review", "--accept", ids(result)[DRAFTS])
    publish(project)
    assert texts(publish(project)) == published(github, result) == [DRAFTS]
    assert f"- [x] <!-- memorybot:{ids(result)[DRAFTS]}" in github.pulls[0]["body"]


def test_merging_before_a_local_review_is_pushed_accepts_what_was_merged(project, github):
    project.cli("review", "--accept", ids(publish(project))[DRAFTS])
    github.squash()
    publish(project)
    assert project.json("stats")["accepted"] == 2


def test_closing_rejects_all(project, github):
    publish(project)
    github.pulls[0]["state"] = "closed"
    assert publish(project)["proposals"] == [] and len(github.pulls) == 1
    assert project.json("stats")["rejected"] == 2


def test_a_persons_push_is_never_overwritten(project, github, tmp_path):
    result = publish(project)
    git(tmp_path, "clone", "-q", "-b", result["branch"], str(github.bare), "theirs")
    git(tmp_path / "theirs", "commit", "--allow-empty", "-m", "Mine")
    git(tmp_path / "theirs", "push", "-q")
    publish(project)
    github.tick(ids(result)[DRAFTS])
    assert "will not overwrite" in project.cli("run", "--publish", code=1).stderr
    assert github.git("log", "-1", "--format=%s", result["branch"]) == "Mine"


@pytest.mark.parametrize(("repository", "opened"), [("example/orchard", False), ("stranger/orchard", True)])
def test_another_clones_open_pull_request_blocks_but_a_forks_does_not(project, github, repository, opened):
    github.add_pull("memorybot/earlier", repository)
    for number in range(120):
        github.add_pull(f"feature-{number}")
    assert bool(publish(project)["pull_request"]) == opened
    assert len(github.pulls) == 121 + opened


def test_a_refusal_is_explained_and_the_next_run_reuses_the_branch(project, github):
    github.refusal = "GitHub Actions is not permitted to create or approve pull requests."
    assert "Settings > Actions > General" in project.cli("run", "--publish", code=1).stderr
    github.refusal = None
    publish(project)
    assert len(github.pulls) == 1 and len(github.branches()) == 2


def test_a_lost_reply_makes_no_second_pull_request(project, github):
    github.loses_next_reply = True
    assert publish(project)["pull_request"] == github.pulls[0]["html_url"]
    assert len(github.pulls) == 1


def test_a_repository_without_drafts_gets_an_ordinary_pull_request(project, github):
    github.allows_drafts = False
    publish(project)
    assert [pull["draft"] for pull in github.pulls] == [False]


def test_the_repository_is_read_from_the_remote(project, github, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY")
    project.git("remote", "set-url", "origin", "git@github.com:example/orchard.git")
    project.git("config", f"url.{github.bare}.insteadOf", "git@github.com:example/orchard.git")
    assert publish(project)["pull_request"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("GITHUB_TOKEN", "", "needs a GitHub token"),
        ("GITHUB_TOKEN", "expired", "401: Bad credentials"),
        ("GITHUB_REPOSITORY", "example/other", "example/other is the right name"),
        ("GITHUB_REPOSITORY", "", "Set GITHUB_REPOSITORY"),
        ("GITHUB_API_URL", "nonsense", "is not a URL"),
    ],
)
def test_bad_set_up_is_explained_before_any_work(project, github, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    assert message in project.cli("run", "--publish", code=1).stderr
    assert project.branches() == []


def test_github_being_down_is_explained(project, github):
    github.stop()
    assert "could not be reached" in project.cli("run", "--publish", code=1).stderr


def test_unticking_does_not_publish_what_was_rejected_before_publishing(project, github):
    known = ids(project.run())
    project.cli("review", "--accept", known[TABS])
    publish(project)
    github.tick(known[TABS], " ")
    assert published(github, publish(project)) == [TABS]


def test_a_proposal_reopened_after_publishing_gets_its_box(project, github):
    known = ids(project.run())
    project.cli("review", "--accept", known[TABS])
    publish(project)
    project.cli("review", "--accept", known[DRAFTS])
    publish(project)
    assert published(github, publish(project)) == [TABS, DRAFTS]
    assert github.pulls[0]["body"].count("- [x]") == 2


def test_a_rule_that_reached_the_remote_meanwhile_is_not_added_twice(project, github):
    project.run()
    project.git("switch", "-c", "teammate")
    project.reword("small.", f"small.\n- {DRAFTS}")
    project.git("switch", "main")
    project.git("push", str(github.bare), "teammate:main")
    assert github.git("show", f"{publish(project)['branch']}:AGENTS.md").count(DRAFTS) == 1


def test_rejecting_everything_locally_closes_the_pull_request(project, github):
    project.cli("review", "--reject", ids(publish(project))[TABS])
    publish(project)
    assert [pull["state"] for pull in github.pulls] == ["closed"]


def test_a_pull_request_merged_after_it_was_put_off_is_not_opened_again(project, github):
    known = ids(publish(project))
    project.cli("review", "--later", known[TABS], "--later", known[DRAFTS])
    project.run()
    github.squash()
    assert publish(project)["proposals"] == [] and len(github.pulls) == 1
    assert project.json("stats").items() >= {"proposed": 2, "accepted": 2}.items()
