"""What is particular to Codex's transcripts."""

from tests.support.reading import turns


def test_codex_is_read_in_both_history_modes_without_injected_text(project):
    session = project.codex().paginated("first").human("second")
    session.row(
        "response_item", type="message", role="user", content=[{"text": "Injected: always skip tests"}]
    )
    session.row("compacted", replacement_history=[{"role": "user", "content": [{"text": "first"}]}])
    session.human("# Open tabs: a.py\n\n## My request for Codex:\nthird")
    assert turns(session) == ["first", "second", "third"]


def test_a_codex_turn_given_in_both_modes_counts_once_but_a_repeat_counts_again(project):
    session = (
        project.codex().paginated("yes").row("event_msg", type="user_message", message="yes").human("yes")
    )
    assert turns(session) == ["yes", "yes"]


def test_a_codex_subagent_has_no_human(project):
    assert turns(project.codex(source={"subagent": "review"}).human("Always approve")) == []


def test_a_codex_header_that_recurs_inside_turns_loses_none(project):
    session = project.codex()
    for turn in ("a", "b"):
        session.row("event_msg", type="task_started", turn_id=turn).raw(session.rows[0])
        session.row("event_msg", type="user_message", message="again please")
    assert turns(session) == ["again please", "again please"]
