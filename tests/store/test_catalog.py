"""The stored sessions as the viewer reads them."""

from datetime import datetime

from memorybot.store import read_store
from memorybot.text import around_cut
from tests.support.secrets import GITHUB_TOKEN
from tests.support.writers.pi import Pi


def test_pages_of_sessions_and_events_and_where_a_turn_lies(project):
    sha = project.commit({}, "Prune the pears")
    old = project.claude(days_ago=9).agent("Hello.").human("prune them").commit(sha, "Prune the pears").save()
    middle = project.codex(days_ago=5).human("graft them").save()
    new = project.say("water them", days_ago=1)
    project.say("a subagent's work", isSidechain=True, sessionId=old.id, agentId="a1")
    project.cli("collect")
    old.human("and the plums").save()
    project.cli("collect")
    with read_store(project.root / ".git") as store:
        catalog = store.catalog

        def page(*arguments):
            listing = catalog.sessions(*arguments)
            return [summary.id for summary in listing.sessions], listing.total

        assert page(0, 2) == ([new.id, middle.id], 3)
        assert page(2, 2) == ([old.id], 3)
        assert page(1, 5, "claude-code") == ([old.id], 2)
        assert page(10**30, 5) == ([], 3)
        assert catalog.agents() == {"claude-code": 2, "codex": 1}

        stored = catalog.session(old.id)
        summary = stored.summary
        assert (summary.turns, summary.opening, stored.events) == (2, "prune them", 4)
        assert [summary.began, summary.ended] == [
            datetime.fromisoformat(old.rows[row]["timestamp"]).replace(microsecond=0) for row in (0, -1)
        ]
        assert [commit.sha for commit in summary.commits] == [sha]
        assert [relative.id for relative in stored.relatives] == [f"{old.id}/a1"]
        events = catalog.events(old.id)
        assert stored.transcript_bytes == old.path.stat().st_size
        assert stored.kept_bytes == sum(len(event.text + event.output) for event in events)

        position = catalog.locate(stored.digest.turns[1].key)
        assert (position.session, position.index) == (old.id, 3)
        assert [event.text for event in catalog.events(old.id, position.index, 1)] == ["and the plums"]
        assert catalog.session("none") is catalog.locate("none") is None


def test_each_cut_says_where_and_how_much(project):
    # One text for each of the three limits that it can meet, and one with the mark in its own words.
    texts = ["pear " * words + "end" for words in (420, 1_000, 20_000)] + [
        "a [...] b " + "fig " * 900 + "end"
    ]
    session = project.claude().human(f"a [...] quote, and {GITHUB_TOKEN}")
    for text in texts:
        session.agent(text)
    session.shell("make", texts[2]).shell("cat .env", texts[2]).tool(
        "Read", {"file_path": "a"}, "12345"
    ).save()
    private = Pi(project.home, project.root).human("go")
    private.message("bashExecution", command="cat diary", output="dear", excludeFromContext=True).save()
    project.cli("collect")
    with read_store(project.root / ".git") as store:
        human, *replies, make, secret, read = store.catalog.events(session.id)
        _, diary = store.catalog.events(private.id)
    assert (human.text, human.text_cut) == ("a [...] quote, and [redacted]", 0)
    kept = [*((event.text, event.text_cut) for event in replies), (make.output, make.output_cut)]
    for whole, (text, cut) in zip([*texts, texts[2]], kept, strict=True):
        head, tail = around_cut(text)
        assert cut > 0 and (whole[: len(head)], whole[len(head) + cut :]) == (head, tail)
    assert [(event.output, event.output_cut, event.withheld) for event in (secret, read, diary)] == [
        ("", len(texts[2]), True),
        ("", 5, False),
        ("", 4, True),
    ]
