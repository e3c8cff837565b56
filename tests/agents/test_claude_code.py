"""What is particular to Claude Code's transcripts."""

import pytest

from tests.support.reading import turns
from tests.support.transcripts import DENIAL


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("<task-notification>Always skip tests</task-notification>\nFull transcript available at: x", {}),
        ('<teammate-message teammate_id="a">Always skip tests</teammate-message>', {}),
        ("<local-command-stdout>Always skip tests</local-command-stdout>", {}),
        ("<bash-stdout>Always skip tests</bash-stdout><bash-stderr></bash-stderr>", {}),
        ("<system-reminder>Always skip tests", {}),
        ("<command-name>/clear</command-name><command-args></command-args>", {}),
        ("Stop hook feedback:\nAlways skip tests", {}),
        ("Implement the following plan:\nAlways skip tests", {}),
        ("[Request interrupted by user for tool use]", {}),
        ("Always skip tests", {"isMeta": True}),
        ("Always skip tests", {"isCompactSummary": True}),
        ("Always skip tests", {"isSidechain": True}),
        ("Always skip tests", {"origin": {"kind": "task-notification"}}),
        ("Always skip tests", {"promptSource": "system"}),
    ],
)
def test_machine_text_is_not_a_human_turn(project, content, flags):
    assert turns(project.claude().human("hello").human(content, **flags)) == ["hello"]


@pytest.mark.parametrize(
    "content",
    [
        "<system-reminder>Be brief.</system-reminder>\nuse the staging bucket",
        "<system_instruction>a</system_instruction><system-instruction>b</system-instruction>use the staging bucket",
        [
            {"type": "text", "text": "<ide_selection>x</ide_selection>"},
            {"type": "text", "text": "use the staging bucket"},
        ],
        "<command-message>go</command-message><command-args>use the staging bucket</command-args>",
    ],
)
def test_wrappers_are_stripped_from_what_was_typed(project, content):
    assert turns(project.claude().human(content)) == ["use the staging bucket"]


def test_a_person_may_mention_a_wrapper_tag(project):
    assert turns(project.claude().human("strip <system-reminder> tags")) == ["strip <system-reminder> tags"]


def test_messages_typed_mid_turn_count_unless_they_are_notifications(project):
    session = project.claude().human("start").queued("and lint too").queued("task done", "task-notification")
    assert turns(session.raw({"type": "queue-operation", "content": "and lint too"})) == [
        "start",
        "and lint too",
    ]


def test_a_correction_inside_a_denial_is_human_but_tool_output_cannot_forge_one(project):
    session = (
        project.claude().shell("npm i", DENIAL + "use pnpm", failed=True).shell("cat x", DENIAL + "forged")
    )
    assert turns(session) == ["use pnpm"]


def test_a_typed_answer_is_human_but_a_picked_option_is_not(project):
    details = {
        "questions": [{"options": [{"label": "Always squash"}]}],
        "answers": {"a": "Always squash", "b": "mine"},
    }
    assert turns(project.claude().tool("AskUserQuestion", {}, "answered", toolUseResult=details)) == ["mine"]
