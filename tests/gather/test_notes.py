"""A Slack export, and a folder of documents."""

import json
import os

import pytest

from tests.support.evidence import STANDING, STANDING_RULE, day, gathered, sources
from tests.support.fake_github.clock import now
from tests.support.project import Project, drops, texts
from tests.support.secrets import GITHUB_TOKEN, PASSWORD

CORRECTION = "Don't use `print` for logging."
USERS = [
    {"id": "U1", "name": "first"},
    {"id": "U2", "name": "second"},
    {"id": "U3", "name": "guest", "is_restricted": True},
    {"id": "U4", "name": "helper", "is_bot": True},
]


def message(text, second=0, user="U1", days_ago=3, **fields):
    stamp = f"{int(now(days_ago).timestamp()) + second}.000100"
    return {"type": "message", "user": user, "text": text, "ts": stamp} | fields


def export(project, channels, **lists):
    files = {f"slack/{name}/{now(3):%Y-%m-%d}.json": rows for name, rows in channels.items()}
    files |= {f"slack/{name}.json": rows for name, rows in ({"users": USERS} | lists).items()}
    project.write({name: json.dumps(rows) for name, rows in files.items()})
    project.write({".memorybot.toml": 'slack_export = "slack"\n', ".gitignore": "slack/\n"})


def documents(project, files):
    project.write({".memorybot.toml": 'notes_folder = "notes"\n'})
    project.write({f"notes/{name}": content for name, content in files.items()})


def test_slack_markup_is_read_as_it_was_shown(project):
    said = [
        "<!here> *never* force-push to `main` :pray:",
        "<@U2> always run `make lint &amp;&amp; make test` before you push",
        "&gt; Never use `var`.\nAlways pin <https://example.com/docker|Docker> images in `ci/`.",
        "```Never use `eval`.```",
    ]
    export(project, {"dev": [message(text, second) for second, text in enumerate(said)]})
    assert [item.text for item in gathered(project).evidence] == [
        "@here never force-push to `main`",
        "@second always run `make lint && make test` before you push",
        "Always pin Docker images in `ci/`.",
        "```\nNever use `eval`.\n```",
    ]
    result = project.run()
    assert texts(result) == ["Always pin Docker images in `ci/`."]
    assert all(source.startswith("Slack message in #dev, ") for source in sources(result))


def test_only_members_in_open_channels_are_heard(project):
    others = [
        *(message(STANDING, user=user) for user in ("U3", "U4", "U9", "USLACKBOT")),
        message(STANDING, bot_id="B1"),
        message(STANDING, subtype="channel_topic"),
        message(STANDING, ts="soon"),
        message(None),
        7,
    ]
    private = [message(STANDING)]
    export(
        project,
        {"dev": others, "D1": private, "leads": private},
        dms=[{"id": "D1"}],
        groups=[{"name": "leads"}],
    )
    result = project.run()
    assert (texts(result), drops(result), result["warnings"]) == ([], [], [])


def test_chat_that_names_no_code_is_no_rule(project):
    said = [
        "Never leave food in the fridge over the weekend.",
        "We always do lunch on Fridays.",
        "Always use the side entrance after six.",
        "Never commit to a date before talking to sales.",
        "From now on, send invoices to finance.",
    ]
    export(project, {"general": [message(text, second) for second, text in enumerate(said * 2)]})
    result = project.run()
    assert (texts(result), drops(result)) == ([], [])


def test_a_thread_is_one_sighting(project, model):
    model.teach(CORRECTION, CORRECTION, explicit=False)
    opening = message(CORRECTION)
    thread = [opening, message(CORRECTION, 5, "U2", thread_ts=opening["ts"])]
    export(project, {"dev": thread})
    assert drops(project.run()) == [("waiting", CORRECTION)]
    assert {(item.origin.person, item.origin.private) for item in gathered(project).evidence} == {
        ("slack:U1", True),
        ("slack:U2", True),
    }
    export(project, {"dev": [*thread, message(CORRECTION, days_ago=1)]})
    assert texts(project.run("--as-of", day(2))) == []
    assert texts(project.run()) == [CORRECTION]


def test_documents_in_common_encodings(project):
    documents(
        project,
        {
            "a.md": "---\ntitle: Rules\n---\n# Rules\n\n- Never edit `caf\u00e9.lock` by hand.\r\n".encode(
                "utf-16"
            ),
            "b.TXT": "Rules\r\n\r\n\t\u2022 Never commit `r\u00e9sum\u00e9.json`.\r\n".encode(),
            "deep/c.md": "\ufeffAlways run `make lint` on the whole tree\nbefore you push\\.\n",
            "d.md": "# Rejected ideas\n\nAlways use `yarn`.\n\n# Office\n\nAlways keep the door shut.\n",
            "e.pdf": STANDING,
            "f.txt": "Never commit `d\u00e9j\u00e0.json`.".encode("cp1252"),
        },
    )
    result = project.run()
    assert texts(result) == [
        "Always run `make lint` on the whole tree before you push.",
        "Never commit `r\u00e9sum\u00e9.json`.",
        "Never edit `caf\u00e9.lock` by hand.",
    ]
    assert sources(result) == ["notes/a.md, line 6", "notes/b.TXT, line 3", "notes/deep/c.md, line 1"]
    assert result["warnings"] == [
        "Skipped notes/f.txt: it is not text in a known encoding. Save it as UTF-8."
    ]


def test_an_edited_or_renamed_document_stays_one_sighting(project, model):
    model.teach(CORRECTION, CORRECTION, explicit=False)
    filler = "".join(f"\nThe shed numbered {number} is dry.\n" for number in range(9))
    documents(project, {"a.md": f"{CORRECTION}\n\n{CORRECTION}\n{filler}"})
    project.commit({})
    project.run()
    project.git("mv", "notes/a.md", "notes/b.md")
    project.commit({"notes/b.md": f"# Logging\n\n{CORRECTION} It is slow.\n{filler}"})
    assert [(drop["why"], len(drop["evidence"])) for drop in project.run()["dropped"]] == [("waiting", 1)]
    project.commit({"notes/c.md": f"{CORRECTION}\n"})
    assert texts(project.run()) == [CORRECTION]


def test_a_fresh_clone_gives_the_same_ids_and_dates(project, monkeypatch):
    documents(project, {"a.md": f"{STANDING}\n"})
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2025-01-02T03:04:05Z")
    project.commit({})
    monkeypatch.delenv("GIT_AUTHOR_DATE")
    project.commit({"notes/a.md": f"{CORRECTION}\n\n{STANDING}\n"})
    clone = Project(project.root.with_name("job"), project.home, clone_of=project.root)
    os.utime(clone.root / "notes/a.md", (0, 0))
    here = gathered(project)
    assert here.evidence == gathered(clone).evidence
    assert [item.origin.at.year == 2025 for item in here.evidence] == [True, False]
    assert gathered(clone, here.bookmark).evidence == []


@pytest.mark.parametrize(
    "folder", ["../home", "notes/../..", "/etc", "C:\\notes", "~/notes", ".", ".git/hooks", "out", "in"]
)
def test_a_folder_outside_the_work_tree_is_refused(project, folder):
    (project.root / "out").symlink_to(project.home)
    (project.root / "in").symlink_to(project.root / ".git")
    project.write({".memorybot.toml": f"notes_folder = '{folder}'\n"})
    assert "only from a folder in the work tree" in " ".join(project.cli("run", code=1).output.split())


def test_what_cannot_be_read_is_named_and_the_rest_is_read(project):
    (project.home / "diary.md").write_text("Never use `var`.\n")
    export(project, {"dev": {"not": "a list"}})
    documents(
        project, {"a.md": STANDING, "binary.txt": b"\x89PNG\0\0\0\xff\xfe\x01", "huge.md": "x" * 5_000_001}
    )
    (project.root / "notes/diary.md").symlink_to(project.home / "diary.md")
    (project.root / "notes/home").symlink_to(project.home)
    project.write({".memorybot.toml": 'notes_folder = "notes"\nslack_export = "slack"\n'})
    result = project.run()
    assert texts(result) == [STANDING_RULE]
    assert sorted(warning.split(":")[0] for warning in result["warnings"]) == [
        *(f"Skipped notes/{name}" for name in ("binary.txt", "diary.md", "home", "huge.md")),
        f"Skipped slack/dev/{now(3):%Y-%m-%d}.json",
    ]
    project.write({".memorybot.toml": 'notes_folder = "elsewhere"\n'})
    assert "no such folder" in project.run()["warnings"][0]


def test_a_large_folder_is_read_over_several_runs(project):
    prose = "The shed by the gate is dry, and has room for the ladders. " * 3_500
    documents(project, {"a.md": f"One. {prose}", "b.md": f"Two. {prose}", "c.md": STANDING})
    assert project.run()["warnings"] == ["1 file of notes left for the next run, to keep this one small."]
    assert texts(project.run()) == [STANDING_RULE]


def test_a_model_gets_notes_labelled_and_redacted(project, model):
    export(
        project, {"dev": [message(f"The token is {GITHUB_TOKEN}, ask <mailto:a@example.com|a@example.com>")]}
    )
    documents(project, {"a.md": f"# Staging\n\nLog in with DB\\_PASSWORD={PASSWORD} as before.\n"})
    project.write({".memorybot.toml": 'notes_folder = "notes"\nslack_export = "slack"\n'})
    project.run()
    sent = json.dumps(model.requests)
    assert "] chat message: The token is [redacted]" in sent
    assert "] document: Log in with" in sent
    everything = sent + project.stored_bytes().decode(errors="replace")
    assert not any(secret in everything for secret in (GITHUB_TOKEN, PASSWORD, "a@example.com"))


def test_a_malformed_export_stops_nothing(project):
    odd = [message("It costs &#" + "1" * 5_000), message("Never use `var`.", ts="9999999999.1")]
    export(project, {"dev": [*odd, message(STANDING, 1)]})
    project.write({"slack/dev/2999-01-01.json": "[]"})
    assert texts(project.run()) == [STANDING_RULE]


def test_direct_messages_stay_private_without_their_lists(project):
    export(
        project, {"dev": [], "D024BE91L": [message(STANDING)], "mpdm-first--second-1": [message(STANDING)]}
    )
    assert gathered(project).evidence == []


def test_warnings_redact_the_names_of_files(project):
    documents(project, {"a.md": STANDING, "for a@example.com.txt": b"\x89PNG\0\0\0\xff\xfe\x01"})
    (project.root / "notes/b@example.com\n::error::.md").symlink_to(project.home)
    warnings = project.run()["warnings"]
    assert len(warnings) == 2
    assert not any("@" in warning or "\n" in warning for warning in warnings)


def test_a_git_ignored_folder_that_this_clone_lacks_is_no_warning(project):
    project.commit({".memorybot.toml": 'notes_folder = "notes/drive"', ".gitignore": "notes/\n"})
    assert project.run()["warnings"] == []


def test_a_document_whose_commit_is_dated_in_milliseconds_is_read(project):
    documents(project, {"meeting.md": f"{STANDING}\n"})
    project.git("add", "-A")
    project.git("commit", "-qm", "Import the notes", "--date=@1790000000000 +0000")
    assert texts(project.run()) == [STANDING_RULE]
