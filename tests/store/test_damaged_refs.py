"""Any writer can put anything in memorybot's refs, and no run may fail or stall for it."""

import json
import subprocess
import zlib
from datetime import UTC, datetime
from random import Random

import pytest

from memorybot.git import Repository
from memorybot.records import Digest
from memorybot.store.job_state import StateRef
from memorybot.store.outbox import within_limits
from memorybot.store.sealing import seal
from tests.support import damage
from tests.support.damage import broken, with_one_fault
from tests.support.evidence import CORRECTION, STANDING, day
from tests.support.memory_pr import DRAFTS, SEEDS, TABS, ledger, runner
from tests.support.project import git, texts
from tests.support.team import fresh_clone, openings, public_key

STATE, LEDGER = "refs/memorybot/state", "refs/memorybot/ledger"


def plumb(remote, *arguments, stdin):
    return subprocess.check_output(["git", "-C", remote, *arguments], input=stdin).decode().strip()


def blob(remote, content):
    return "100644 blob " + plumb(remote, "hash-object", "-w", "--stdin", stdin=content)


def tree(remote, entries):
    listing = "".join(f"{entry}\t{name}\n" for name, entry in entries.items())
    return "040000 tree " + plumb(remote, "mktree", stdin=listing.encode())


def plant(remote, ref, entries):
    git(
        remote,
        "update-ref",
        ref,
        git(remote, "commit-tree", "-m", "Plant", tree(remote, entries).split()[-1]),
    )


def plant_digests(remote, contents):
    files = (
        b"M 100644 inline digests/%d\ndata %d\n%b\n" % (number, len(data), data)
        for number, data in enumerate(contents)
    )
    header = b"commit refs/memorybot/sessions/stranger\ncommitter S <s@example.com> 1 +0000\ndata 0\n"
    plumb(remote, "fast-import", "--quiet", stdin=b"".join([header, *files]))


def digest(topic, commit="abc1234"):
    """Three sessions of one topic give a lesson of each kind. Each has its own name in place of @@."""
    at = {"line": 1, "at": day(1)}
    steps = [at | {"text": f"./{topic}-{step}.sh", "after": ["README.md"]} for step in ("a", "b", "c")]
    setting = {"skill": "sow", "turns_ago": 1, "files": ["README.md"]}
    turn = at | {"before": "Done.", "setting": setting}
    return {
        "format": 1,
        "collected": day(0),
        "session": "s@@",
        "family": "f@@",
        "agent": "codex",
        "kind": "interactive",
        "person": "git:@@",
        "turns": [
            turn | {"key": "0@@", "text": f"Never import {topic} in `src/`.", "steps": []},
            turn | {"key": "1@@", "text": f"refresh the {topic}", "steps": steps},
        ],
        "commits": [{"sha": commit, "message": f"Always pin {topic}", "at": day(1), "became": [commit]}],
        "pull_requests": ["https://example.com/acme/orchard/pull/1"],
        "ran": ["make test"],
        "files": ["src/app.py"],
        "failures": [
            at | {"text": f"{topic} --all", "error": "option", "mark": "--all", "fix": f"{topic} -a"}
        ],
        "searches": [at | {"text": topic, "file": f"{topic}.py"}],
    }


@pytest.mark.parametrize("seed", damage.SEEDS)
def test_no_digest_stops_a_run(project, origin, seed):
    head = project.commit({".memorybot.toml": "share_plain_text = true\n"})
    random, contents = Random(seed), []
    for number in range(8):
        sample = digest("".join(random.choices("bcdfgklmnp", k=8)), head)
        damaged = json.dumps(with_one_fault(with_one_fault(sample, random), random)).encode()
        contents += [damaged.replace(b"@@", b"%d-%d" % (number, copy)) for copy in range(3)]
        contents.append(broken(sample, random))
    plant_digests(origin, contents)
    project.say(TABS)
    result = project.run("--max-proposals", "100", "--dry-run")
    assert TABS in texts(result)
    assert result["warnings"] and all("of clone stranger" in warning for warning in result["warnings"])


@pytest.mark.parametrize("seed", damage.SEEDS)
def test_no_line_of_the_ledger_stops_the_job_or_undoes_a_rejection(project, github, seed):
    project.say(TABS, DRAFTS)
    project.run("--publish")
    github.close()
    project.cli("sync")
    random, events = Random(seed), ledger(github)
    lines = [json.dumps(event).encode() for event in events]
    for number in range(15):
        branch = f"memorybot/2020-01-01-{number:04x}"
        copies = [event | {"branch": branch, "id": f"{number}-{event['id']}"} for event in events]
        text = json.dumps(copies).replace("tabs", f"tabs{number}").replace("draft PRs", f"drafts{number}")
        for proposal in events[0]["proposals"]:
            text = text.replace(proposal["id"], f"{proposal['id']}{number:02x}")
        lines += [json.dumps(event).encode() for event in with_one_fault(json.loads(text), random)]
        lines.append(broken(copies[0], random))
    plant(github.bare, LEDGER, {"events.jsonl": blob(github.bare, b"\n".join(lines))})
    clone = runner(github)
    clone.say(TABS, SEEDS)
    result = clone.run("--publish", "--job")
    assert TABS not in texts(result) and SEEDS in json.dumps(result)
    assert any("damaged lines" in warning for warning in result["warnings"])
    assert clone.json("stats")["rejected"] >= 2


@pytest.mark.parametrize("seed", damage.SEEDS)
def test_no_state_stops_the_job(github, seed):
    github.merged_pull("Add a column")
    github.review_comment(STANDING)
    github.review_comment(CORRECTION)
    runner(github).run("--publish", "--job")
    random, state = Random(seed), json.loads(github.git("show", f"{STATE}:state"))
    reading = state["engines"]["builtin"]
    bookmark = json.dumps(with_one_fault(json.loads(reading["bookmark"]), random))
    lessons = with_one_fault(state["lessons"], random)
    changes = ({"lessons": lessons}, {"engines": {"builtin": reading | {"bookmark": bookmark}}})
    contents = [
        json.dumps(document).encode()
        for document in (with_one_fault(state, random), *(state | change for change in changes))
    ]
    for content in (*contents, broken(state, random)):
        plant(github.bare, STATE, {"state": blob(github.bare, content)})
        runner(github).run("--publish", "--job")
        assert json.loads(github.git("show", f"{STATE}:state"))["engines"]


def test_a_put_off_rule_that_is_no_line_of_text_does_not_return(project, github):
    project.say(TABS, DRAFTS, SEEDS)
    project.run("--publish")
    github.close()
    project.cli("sync")
    text = json.dumps(ledger(github)).replace('"rejected"', '"later"').replace("tabs in", "tabs\\nin")
    events = json.loads(text.replace("draft PRs", "draft\\u0000PRs").replace('"builtin"', '"a\\u0000"'))
    lines = [*map(json.dumps, events), json.dumps(events[-2] | {"id": "x", "reason": "\ud800"})]
    plant(github.bare, LEDGER, {"events.jsonl": blob(github.bare, "\n".join(lines).encode())})
    result = runner(github).run("--publish", "--job")
    assert texts(result) == [SEEDS] and "1 damaged line" in result["warnings"][0]


@pytest.mark.parametrize(
    "change", [{"id": "--all"}, {"confidence": 10**400}, {"recalled": {"last": "2026-01-01T00:00"}}]
)
def test_a_state_with_a_lesson_that_no_run_could_use_is_damaged(project, origin, change):
    lesson = {"id": "abcd", "text": TABS, "confidence": 1, "engine": "builtin", "quotes": []}

    def problem(lesson):
        plant(origin, STATE, {"state": blob(origin, json.dumps({"format": 1, "lessons": [lesson]}).encode())})
        return StateRef(Repository(project.root), []).found.problem

    assert (problem(lesson), problem(lesson | change)) == ("", "damaged")


def test_a_ref_beyond_the_limits_is_refused_and_the_others_are_read(sharer, origin):
    sharer.say(TABS)
    sharer.cli("share")

    def sealed(content, changed=bytes):
        return blob(origin, seal(changed(zlib.compress(content)), public_key(sharer)))

    empty = endless = blob(origin, b"")
    for _ in range(5):
        endless = tree(origin, dict.fromkeys(range(100), endless))
    sample = digest("figs")
    wordy = json.dumps(sample | {"searches": sample["searches"] * 30_000}).encode()
    padded = sealed(b"{}", lambda stream: stream + bytes(3_900_000))
    spoiled = sealed(b" " * 3_900_000, lambda stream: stream[:-4] + bytes(4))  # In its checksum.
    folders = {
        "endless": endless,
        "crowded": tree(origin, dict.fromkeys(range(20_001), empty)),
        "heavy": tree(origin, dict.fromkeys(range(10_000), sealed(b" " * 5_000_000))),
        "padded": tree(origin, dict.fromkeys(range(100), padded)),
        "spoiled": tree(origin, dict.fromkeys(range(100), spoiled)),
        "wordy": tree(origin, dict.fromkeys(range(7), sealed(wordy))),
    }
    for clone, folder in folders.items():
        plant(origin, f"refs/memorybot/sessions/{clone}", {"digests": folder})
    result = fresh_clone(sharer, origin).run("--dry-run")
    assert texts(result) == [TABS]
    assert [warning.partition(":")[0] for warning in result["warnings"]] == [
        "Skipped clone crowded",
        "Skipped 100 digests of clone endless",
        "Skipped clone heavy",
        "Skipped clone padded",
        "Skipped clone spoiled",
        "Skipped clone wordy",
    ]


def test_an_expired_copy_of_a_session_does_not_hide_one_that_is_still_shared(project, origin):
    project.commit({".memorybot.toml": "share_plain_text = true\n"})
    expired = digest("figs") | {"collected": "2001-01-01T00:00:00Z"}
    current = digest("figs") | {"commits": []}
    plant_digests(origin, [json.dumps(copy).encode() for copy in (expired, current)])
    assert openings(project) == ["Never import figs in `src/`."]


def test_a_clone_with_too_much_to_share_keeps_back_its_oldest():
    large = Digest.model_validate(digest("figs")).but(ran=("x" * 3_900_000,))
    sessions = [
        large.but(session=str(number), collected=datetime(2026, 1, number, tzinfo=UTC))
        for number in range(1, 15)
    ]
    kept, (warning,) = within_limits(sessions)
    assert kept == sessions[2:] and "the oldest 2 sessions" in warning
