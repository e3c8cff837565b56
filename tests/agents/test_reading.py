"""What `inspect` makes of transcripts, sound and broken."""

import json
import random

import pytest
import zstandard

from tests.support.project import cli, cli_json
from tests.support.transcripts import DENIAL, mangle


def inspect(transcript, data=None):
    return cli_json("inspect", transcript.save(data).path)[0]


def turns(transcript, data=None):
    return [turn["text"] for turn in inspect(transcript, data)["turns"]]


def test_inspect_reports_turns_and_stores_nothing(project):
    session = project.claude().human("fix the parser").agent("Done.").human("never use tabs in YAML files")
    report = inspect(session)
    assert report.keys() == {"file", "agent", "session_id", "skipped_lines", "turns"}
    assert (report["agent"], report["session_id"], report["skipped_lines"]) == ("claude-code", session.id, 0)
    task, rule = report["turns"]
    assert (task["line"], rule["line"]) == (1, 3)
    assert 0 <= task["score"] < 0.3 < rule["score"] <= 1
    assert not (project.root / ".git/memorybot").exists()


def test_a_lone_surrogate_is_replaced(project):
    session = project.claude().human("half an emoji \udcb2 here").shell("ls", "\ud83d", failed=True).save()
    assert turns(session) == ["half an emoji \ufffd here"]
    project.cli("collect")
    assert project.sql("SELECT output FROM events WHERE kind = 'command'") == [("\ufffd",)]


def test_a_huge_line_loses_nothing_else(project):
    project.claude().human("before").shell("make", "start " + "word " * 3_200_000 + "end").human(
        "after"
    ).save()
    assert project.json("collect")["new_turns"] == 2
    ((output,),) = project.sql("SELECT output FROM events WHERE kind = 'command'")
    assert output.startswith("start") and output.endswith("end") and len(output) < 300


@pytest.mark.parametrize("separator", ["\u2028", "\u2029", "\u0085"])
def test_unicode_line_separators_do_not_end_a_line(project, separator):
    session = project.claude().human(f"one{separator}two")
    data = json.dumps(session.rows[0], ensure_ascii=False).encode() + b"\n"
    assert turns(session, data) == [f"one{separator}two"]


def test_a_row_split_over_lines_is_skipped_and_counted(project):
    session = project.claude().human("before").raw(b'{"type": "user", "text": "a\nb\nc"}\n').human("after")
    report = inspect(session)
    assert [(turn["line"], turn["text"]) for turn in report["turns"]] == [(1, "before"), (5, "after")]
    assert report["skipped_lines"] == 3


def test_an_unfinished_last_line_is_left_for_next_time(project):
    session = project.claude().human("first").human("second")
    session.save(session.data()[:-20])
    first = project.json("collect")
    assert (first["new_turns"], first["skipped"]) == (1, 0)
    session.save()
    assert project.json("collect")["new_turns"] == 1


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\n\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: zstandard.compress(text.encode()),
    ],
    ids=["bom", "utf-16", "utf-16-be", "crlf", "blank-lines", "no-final-newline", "zstandard"],
)
def test_other_encodings_read_the_same(project, rewrite):
    session = project.codex().human("café").human("日本語")
    report = inspect(
        session, rewrite("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in session.rows))
    )
    assert [turn["text"] for turn in report["turns"]] == ["café", "日本語"]
    assert report["skipped_lines"] == 0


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


def test_a_transcript_without_a_human_gets_a_warning(project):
    session = project.claude().agent("Hello?").save()
    assert "no human turn found in this claude-code 2.1.200" in cli("inspect", session.path).stderr


def test_a_file_of_another_kind_is_named_and_the_rest_is_read(project, tmp_path):
    (other := tmp_path / "notes.jsonl").write_bytes(b"\x00\xff plain text\n")
    good = project.say("hello")
    assert [report["agent"] for report in cli_json("inspect", other, good.path)] == [None, "claude-code"]
    assert "Skipped notes.jsonl" in cli("inspect", other, code=1).stderr


def test_fields_of_the_wrong_type_never_lose_the_rest_of_a_session(project):
    chance = random.Random(1)
    for _ in range(60):
        for session in (project.claude().queued("x"), project.codex().paginated("x")):
            session.human("one").shell("git commit", "[main abc1234] One").human("two").shell("ls", "a")
            session.rows[1:] = [mangle(row, chance) for row in session.rows[1:]]
            session.raw(b"[" * 5000 + b"\n").human("the last word").save()
    project.run()
    assert project.sql("SELECT count(*) FROM events WHERE text = 'the last word'") == [(120,)]


def test_a_codex_header_that_recurs_inside_turns_loses_none(project):
    session = project.codex()
    for turn in ("a", "b"):
        session.row("event_msg", type="task_started", turn_id=turn).raw(session.rows[0])
        session.row("event_msg", type="user_message", message="again please")
    assert turns(session) == ["again please", "again please"]
