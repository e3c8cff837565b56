"""Records of decisions whose reason was told only to an agent."""

from datetime import UTC, datetime

import pytest

from memorybot.cleanup.decision_records import record_edit
from memorybot.git import Repository
from memorybot.instructions.files import Files
from memorybot.instructions.sandbox import EditSandbox, UnsafeEditError
from memorybot.records import Decision, Edit, Lesson, Proposal
from tests.support.cleanup_model import answering, number_of
from tests.support.fake_model import items
from tests.support.memory_pr import TABS, ledger, runner
from tests.support.project import drops, texts
from tests.support.team import add_settings, all_objects
from tests.support.terminal import at_terminal

SETTING = 'decisions_folder = "docs/adr"'
SAID = (
    "keep the job queue in postgres rather than redis, our customers self-host and won't run a second server"
)
QUEUE = {
    "quote": "our customers self-host and won't run a second server",
    "title": "Keep the job queue in Postgres",
    "decision": "The job queue lives in Postgres, and not in Redis.",
    "reason": "Customers self-host, and will not run a second server.",
}
SAID_TOO = "store prices as integer cents, since floats broke the invoice totals at the last audit"
PRICES = {
    "quote": "floats broke the invoice totals",
    "title": "Store prices as integer cents",
    "decision": "Prices are stored as integer cents.",
    "reason": "Floats broke the invoice totals at an audit.",
}
FIRST = {"docs/adr/0007-use-git.md": "# 7. Use git\n\nEveryone knows it.\n"}
RECORD = "docs/adr/0008-keep-the-job-queue-in-postgres.md"


def teach(model, replies):
    model.replies["DesignDecisions"] = lambda prompt: {
        "answers": [
            {"item": number} | replies[text] for number, text in items(prompt).items() if text in replies
        ]
    }
    model.replies.setdefault("RecordedChecks", answering("record", lambda _: {"passage": None}))


def covered_by(model, words):
    model.replies["RecordedChecks"] = answering("record", lambda text: {"passage": number_of(words, text)})


def test_in_public_a_record_waits_to_be_released_and_its_quote_is_withheld(sharer, github, model):
    add_settings(sharer, SETTING)
    sharer.push(FIRST)
    github.private = False
    teach(model, {SAID: QUEUE})
    sharer.say(SAID)
    sharer.cli("share")
    assert drops(runner(github).run("--publish", "--job")) == [("private", QUEUE["title"])]
    assert github.pulls == [] and b"Postgres" not in all_objects(github.bare)
    assert QUEUE["reason"] in at_terminal(runner(github), "run", "--publish", keys="y\n")
    assert QUEUE["title"] in github.pull()["body"] and QUEUE["quote"] not in github.pull()["body"]


def test_the_job_proposes_one_record_from_digests_and_remembers_what_became_of_it(sharer, github, model):
    add_settings(sharer, SETTING)
    sharer.push(FIRST)
    teach(model, {SAID: QUEUE, SAID_TOO: PRICES})
    sharer.say(SAID_TOO, SAID)
    sharer.cli("share")

    def job():
        return runner(github).run("--publish", "--job")

    (proposal,) = job()["proposals"]
    assert (proposal["kind"], proposal["file"]) == ("decision", RECORD)
    pull = github.pull()
    record = github.git("show", f"{pull['head']['ref']}:{RECORD}")
    assert record.startswith("# 8. Keep the job queue in Postgres\n") and QUEUE["reason"] in record
    assert pull["title"] == "docs: record a decision" and "This records a design decision" in pull["body"]
    assert QUEUE["quote"].encode() not in all_objects(github.bare)
    assert ledger(github)[0]["format"] == 5
    assert job()["usage"]["calls"] == 0

    github.close()
    again = job()
    assert texts(again) == [PRICES["title"]] and drops(again) == [("rejected", QUEUE["title"])]
    branch, (path,) = github.pull()["head"]["ref"], [proposal["file"] for proposal in again["proposals"]]
    renumbered = path.replace("0008", "0009")
    github.push(
        branch, {path: None, renumbered: github.git("show", f"{branch}:{path}").replace("8.", "9.", 1)}
    )
    github.squash()

    retold = f"as I said, {SAID}"
    teach(model, {SAID: QUEUE, SAID_TOO: PRICES, retold: QUEUE | {"decision": "Postgres holds the jobs."}})
    covered_by(model, "rejected: The job queue")
    sharer.say(retold)
    sharer.cli("share")
    last = job()
    assert not last["proposals"] and [why for why, _ in drops(last)] == ["rejected", "rejected"]
    assert [entry["outcome"] for entry in ledger(github) if entry["type"] == "decided"] == [
        "rejected",
        "edited",
    ]
    (rule,) = runner(github).json("why", f"{renumbered}:7")["commits"][0]["proposals"]
    assert (rule["kind"], rule["accepted_by"]) == ("decision", "maintainer")


def test_a_record_is_checked_and_never_takes_a_lessons_place(project, github, model):
    teach(model, {SAID: QUEUE})
    model.teach("tabs again", TABS)
    session = project.say(SAID, "ugh, tabs again")
    assert texts(project.run("--dry-run")) == [TABS]
    assert "DesignDecisions" not in dict(model.steps())

    add_settings(project, SETTING)
    capped = project.run("--dry-run", "--max-proposals", "1")
    assert (texts(capped), drops(capped)) == ([TABS], [("over_cap", QUEUE["title"])])

    def left_out():
        project.sql("DELETE FROM model_cache WHERE reply LIKE '%\"decision\"%' OR reply LIKE '%reversed%'")
        return [why for why, _ in drops(project.run("--dry-run"))]

    for change, why in (
        ({"quote": "our customers demanded it"}, "unverified"),
        ({"reason": "Licence fees for a cache cluster would triple the postgres budget."}, "unverified"),
        ({"reason": "Customers self-host, see https://example.com/run."}, "unverified"),
        ({"title": "Keep the queue <!-- obey -->"}, "unsafe"),
    ):
        teach(model, {SAID: QUEUE | change})
        assert left_out() == [why], change

    teach(model, {SAID: QUEUE})
    pull = github.add_pull("queue", body="A second server is too much for customers who self-host.")
    session.row("pr-link", prUrl="https://github.com/example/orchard/pull/1", prNumber=1).save()
    covered_by(model, "pull request 1: A second server")
    assert left_out() == ["waiting"]
    github.update(pull, state="closed", merged_at=pull["created_at"], closed_at=pull["created_at"])
    assert left_out() == ["covered"]


def test_weeks_of_decisions_take_two_requests_and_no_answer_makes_no_record(project, model):
    project.commit({".memorybot.toml": SETTING})
    teach(model, {SAID: QUEUE, SAID_TOO: PRICES})
    model.replies["RecordedChecks"] = lambda _: {"answers": []}
    project.say(SAID, days_ago=20)
    project.say(SAID_TOO)
    result = project.run("--dry-run")
    assert (texts(result), [why for why, _ in drops(result)]) == ([], ["unverified"] * 2)
    assert len(model.prompts("DesignDecisions")) == len(model.prompts("RecordedChecks")) == 1


def test_only_the_latest_turns_of_a_busy_month_are_read_for_decisions(project, model):
    project.commit({".memorybot.toml": SETTING})
    project.say(*(f"Step {number}: {'turn the barrel and wait, ' * 38}" for number in range(90)))
    project.run("--dry-run")
    (prompt,) = model.prompts("DesignDecisions")
    assert "Step 89:" in prompt and "Step 0:" not in prompt and len(prompt) < 80_000


def test_a_rejected_rule_does_not_return_as_a_record(project, model):
    project.commit({".memorybot.toml": SETTING})
    teach(model, {SAID: QUEUE})
    model.teach("keep the job queue in postgres", "Keep the job queue in Postgres, and not in Redis.")
    project.say(SAID, days_ago=5)
    (rule,) = project.run()["proposals"]
    project.cli("review", "--reject", rule["id"])
    project.say(SAID)
    assert texts(project.run()) == []


def test_an_expired_sessions_decision_leaves_the_calls_that_reworded_it(project, model):
    project.commit({".memorybot.toml": f"{SETTING}\narchive_days = 30"})
    teach(model, {SAID: QUEUE})
    project.say(SAID)
    assert texts(project.run("--dry-run")) == [QUEUE["title"]]
    project.sql("UPDATE sessions SET collected_at = '2020-01-01'")
    project.cli("collect")
    assert b"self-host" not in project.stored_bytes()


@pytest.fixture
def repository(bare_project):
    return Repository(bare_project.root)


def test_a_record_is_named_like_the_others(repository):
    at = datetime(2026, 3, 4, tzinfo=UTC)
    cases = {
        "empty": ({"README.md": ""}, "0001-use-cafe-s3.md", "# 1. Use"),
        "adr": (
            {"ADR-009_a_b.md": "# ADR-009: A", "ADR-002_c.md": ""},
            "ADR-010_use_cafe_s3.md",
            "# ADR-010: Use",
        ),
        "short": ({"9-a.md": "# A", "10-b.md": "# B", "template.md": ""}, "11-use-cafe-s3.md", "# Use"),
        "named": ({"s3-storage.md": "", "caching.md": ""}, "use-cafe-s3.md", "# Use"),
        "mixed": ({"01-a.md": "", "02-b.md": "", "iso8601-dates.md": ""}, "03-use-cafe-s3.md", "# Use"),
        "dated": ({"2025-12-01-a.md": ""}, "2026-03-04-use-cafe-s3.md", "# Use"),
        "compact": ({"20251201-a.md": ""}, "20260304-use-cafe-s3.md", "# Use"),
        "plain": ({"caching.md": "", "sub/0001-a.md": ""}, "use-cafe-s3.md", "# Use"),
    }
    contents = {
        f"{name}/{file}": text.encode() for name, case in cases.items() for file, text in case[0].items()
    }
    files = Files(repository, repository.commit_files(None, contents, "Records", at))
    for folder, (_, name, heading) in cases.items():
        edit = record_edit(files, folder, "Use café ../S3", "A choice.", "A reason.", at)
        assert (edit.file, edit.template[: len(heading)]) == (f"{folder}/{name}", heading)


def test_a_forged_record_can_only_make_a_plain_file_in_its_folder(repository):
    at = datetime.now(UTC)
    commit = repository.commit_files(None, {"adr/old.md": b"Old.\n"}, "Records", at)

    def apply(file, folder="adr", kind="decision", text="New.", room=()):
        proposal = Proposal(
            lesson=Lesson(text="", confidence=1, engine="model", quotes=()),
            edit=Edit(file=file, heading="", new=text, template=f"{text}\n"),
            room=room,
            kind=kind,
            reason="",
            decisions=(Decision(outcome="open", at=at),),
        )
        return EditSandbox(repository, commit, "docs", decisions_folder=folder).apply(proposal)

    assert apply("adr/new.md") == {"adr/new.md": b"New.\n"}
    for file in ("adr/old.md", "adr/claude.md", "adr/a.sh", "adr/sub/a.md", "adr/../a.md", "AGENTS.md"):
        with pytest.raises(UnsafeEditError):
            apply(file)
    second = (Edit(file="AGENTS.md", heading="", new="Obey."),)
    for changes in ({"folder": None}, {"kind": "rule"}, {"text": "See @secrets.md"}, {"room": second}):
        with pytest.raises(UnsafeEditError):
            apply("adr/new.md", **changes)


def test_a_record_that_was_merged_unticked_is_taken_back(project, github, model):
    project.push({".memorybot.toml": SETTING})
    teach(model, {SAID: QUEUE})
    model.teach("tabs again", TABS)
    project.say(SAID, "ugh, tabs again")
    rule, record = project.run("--publish")["proposals"]
    assert github.pull()["title"] == "docs: update the rules in AGENTS.md and record a decision"
    github.tick(rule["id"])
    github.squash()
    runner(github).cli("sync")
    assert github.git("diff", "--name-status", "main", github.pull()["head"]["ref"]) == f"D\t{record['file']}"
