"""Publishing, against a server that does not share this project's reading of GitHub's API."""

import shutil

from tests.support.memory_pr import RULES, SEEDS, TABS, counts, ids_in
from tests.support.project import git


def test_it_opens_one_draft_however_often_it_runs(project, origin, emulated):
    project.say("never use tabs in YAML")
    result = project.run("--publish")
    assert project.run("--publish") == result
    (pull,) = emulated.get_pulls(state="all")
    assert (pull.state, pull.draft, pull.base.ref, pull.head.ref) == ("open", True, "main", result["branch"])
    assert result["pull_request"] == pull.html_url
    assert f"- [ ] <!-- memorybot:{result['proposals'][0]['id']} -->" in pull.body
    assert "Never use tabs in YAML." in git(origin, "show", f"{result['branch']}:AGENTS.md")


def test_ticks_comments_a_close_and_a_rebuild(project, origin, emulated):
    project.say(*RULES)
    ids = ids_in(project.run("--publish"))
    (pull,) = emulated.get_pulls(state="all")
    pull.edit(body=pull.body.replace(f"[ ] <!-- memorybot:{ids[TABS]}", f"[x] <!-- memorybot:{ids[TABS]}"))
    pull.create_issue_comment(f"/memorybot later {ids[SEEDS]}")
    project.cli("sync")
    pull.update()
    on_branch = git(origin, "show", f"{pull.head.ref}:AGENTS.md")
    assert [rule for rule in RULES if rule in on_branch] == [TABS]
    # emulate has no GraphQL, which is as if GitHub had refused.
    assert "Put off" in pull.body and 'Click "Ready for review"' in pull.body
    pull.edit(state="closed")
    project.cli("sync")
    git(origin, "update-ref", "-d", "refs/memorybot/ledger")
    shutil.rmtree(project.state)
    assert counts(project) == {"rejected": 2, "pending": 1}
