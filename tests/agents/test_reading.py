"""What `inspect` makes of transcripts, sound and broken."""

import json
import random

import pytest
import zstandard

from tests.support.project import cli, cli_json
from tests.support.transcripts import mangle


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
    huge = "start " + "word " * 3_200_000 + "end"
    project.claude().human("before").shell("make", huge).human("after").save()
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
