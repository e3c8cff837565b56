"""A teammate's clone, which has no session of its own."""

from memorybot.store import open_store
from memorybot.store.erasure import session_name
from tests.support.memory_pr import TABS, runner
from tests.support.team import key_files
from tests.support.viewing import Viewer


def test_the_key_opens_shared_sessions_and_the_jobs_runs(sharer, github, home):
    session = sharer.say("tidy the config", "please never use tabs in YAML")
    sharer.cli("share")
    runner(github).run("--publish", "--job")
    clone = runner(github)
    viewer = Viewer(clone)

    assert "tidy the config Shared" in viewer.get("/sessions").text
    proposal = viewer.get("/proposals").follow(TABS)
    assert ("#1", github.pulls[0]["html_url"]) in proposal.links and "lines around it" not in proposal.text
    turn = proposal.follow("Open the turn")
    assert "Shared by the team" in turn.text and "Understood." in turn.text
    assert f"Evidence for {TABS}" in turn.here and turn.marks == ["please never use tabs in YAML"]
    (run,) = (viewer.get(url) for _, url in proposal.links if url.startswith("/runs/"))
    assert "Weekly job" in run.text and "New messages 2" in run.text
    assert not (clone.state / "store.db").exists()

    github.bare.rename(away := github.bare.with_name("away"))
    offline = Viewer(clone).get("/sessions").text
    assert "tidy the config" in offline and "were not fetched" in offline
    away.rename(github.bare)

    with open_store(clone.root / ".git") as store:  # As a run does that meets its tombstone.
        store.erasure.mark([session_name(session.id)], "obeyed")
    assert "tidy the config" not in viewer.get("/sessions").text
    assert "Open the turn" not in viewer.get(proposal.url).text
    viewer.get(turn.url, 404)

    for key in key_files(home):
        key.unlink()
    keyless = Viewer(runner(github))
    assert "No session yet" in (text := keyless.get("/sessions").text) and "not on this machine" in text
    assert "runs are not shown" in keyless.get("/runs").text
    assert "No quote is stored here" in keyless.get(proposal.url).text
