"""Publishing, against a server that does not share this project's reading of GitHub's API."""

from tests.support.project import git


def test_it_opens_one_draft_however_often_it_runs(project, origin, emulated):
    project.say("ugh, never use tabs in YAML")
    result = project.run("--publish")
    assert project.run("--publish") == result
    (pull,) = emulated.get_pulls(state="all")
    assert (pull.state, pull.draft, pull.base.ref, pull.head.ref) == ("open", True, "main", result["branch"])
    assert result["pull_request"] == pull.html_url
    assert f"- [ ] <!-- memorybot:{result['proposals'][0]['id']} -->" in pull.body
    assert "Never use tabs in YAML." in git(origin, "show", f"{result['branch']}:AGENTS.md")
