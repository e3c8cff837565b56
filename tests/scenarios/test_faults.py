"""After any fault, the next run finishes the job: no second pull request, and nothing lost."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.memory_pr import (
    DRAFTS,
    RULES,
    TABS,
    add_hook,
    ids_in,
    ledger,
    open_pulls,
    recorded,
    refuse_pushes,
    rules_on,
    runner,
    sync,
)
from tests.support.runs import whole_runs

JOB = ("run", "--publish", "--job")


@pytest.fixture(autouse=True)
def shared(sharer, github):
    sharer.say(*RULES)
    sharer.cli("share")


def start(github, command):
    arguments = [sys.executable, "-m", "memorybot", "-C", runner(github).root, *command]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


class Killer:
    """Ends a run at its first write, to git or to the API. So each run gets one step further than the last."""

    def __init__(self, github):
        self._github = github
        self._pid = github.bare / "victim"
        add_hook(github, "post-receive", '[ -f victim ] && kill -9 "$(cat victim)" && rm victim; exit 0')
        self._arm()

    def _arm(self):
        self._github.after("^(POST|PATCH)", self._kill)

    def _kill(self):
        if self._pid.exists():
            os.kill(int(self._pid.read_text()), signal.SIGKILL)
            self._pid.unlink()
        self._arm()

    def kills_until_done(self, *command):
        for kills in range(15):
            process = start(self._github, command)
            self._pid.write_text(str(process.pid))
            output, _ = process.communicate()
            self._pid.unlink(missing_ok=True)
            assert len(open_pulls(self._github)) <= 1
            if process.returncode != -signal.SIGKILL:
                assert process.returncode == 0, output
                return kills
        raise AssertionError("the runs make no progress")


def proposal_id(github, rule):
    line = next(line for line in github.pulls[0]["body"].splitlines() if rule in line)
    return line.split("`")[-2]


def test_a_kill_after_every_single_write(github):
    killer = Killer(github)
    assert killer.kills_until_done(*JOB) >= 6
    assert rules_on(github) == list(RULES) and recorded(github) == {"pending": 3}
    killed, _ = whole_runs(runner(github), fetch=True)[-1]
    assert (killed.end, killed.branch) == ("unfinished", github.pulls[0]["head"]["ref"])
    assert sorted(proposal.lesson.quotes[0].text for proposal in killed.funnel.proposals) == sorted(RULES)
    github.ready()
    for rule in (TABS, DRAFTS):
        github.tick(proposal_id(github, rule))
    assert killer.kills_until_done("sync") >= 4
    assert rules_on(github) == [TABS, DRAFTS] and not github.pulls[0]["draft"]
    github.tick(proposal_id(github, DRAFTS), " ")
    github.merge()
    assert killer.kills_until_done("sync") >= 4
    assert rules_on(github) == [TABS] and len(github.pulls) == 2
    told = [
        event["to"] for event in ledger(github) if event["type"] == "announced" and "undo" in event["branch"]
    ]
    assert told == ["reviewers", "slack"]
    assert recorded(github) == {"accepted": 1, "rejected": 2}


def test_a_kill_just_after_closing_does_not_turn_an_expiry_into_a_rejection(github):
    runner(github).cli(*JOB)
    assert Killer(github).kills_until_done("sync", "--as-of", "2100-01-01") == 2
    assert recorded(github) == {"expired": 3}


@pytest.mark.parametrize(
    ("match", "fault"),
    [
        ("GET .*/pulls$", {"status": "rate limit"}),
        ("POST .*/pulls$", {"status": 403}),
        ("POST .*/pulls$", {"status": 503}),
    ],
)
def test_the_next_job_finishes_what_github_refused(github, match, fault):
    github.fail(match, times=None, **fault)
    runner(github).cli(*JOB, code=1)
    github.heal()
    assert len(runner(github).json(*JOB)["proposals"]) == 3
    # Each quote has survived, and is its rule word for word.
    assert len(github.pulls) == 1 and github.pulls[0]["body"].count("session, in these words") == 3
    assert recorded(github) == {"pending": 3}
    (finished, _), (failed, _) = whole_runs(runner(github), fetch=True)
    assert finished.pull_url and failed.end == "failed" and "GitHub" in failed.funnel.error


@pytest.mark.parametrize("match", ["GET .*/comments", "GET .*/permission", "GET .*/pulls/1$", "^PATCH"])
def test_the_next_sync_finishes_what_github_refused(github, match):
    ids = ids_in(runner(github).json(*JOB))
    github.comment(f"/memorybot reject {ids[TABS]}")
    github.tick(ids[DRAFTS])
    github.fail(match, status="rate limit", times=None)
    assert "Wait for the limit" in runner(github).cli("sync", code=1).stderr
    github.heal()
    sync(github)
    assert rules_on(github) == [DRAFTS] and "Rejected:" in github.pulls[0]["body"]
    assert recorded(github) == {"rejected": 1, "pending": 2} and not github.pulls[0]["draft"]


def test_a_remote_that_refuses_the_ledger_gets_no_pull_request(github):
    refuse_pushes(github, "refs/memorybot/ledger")
    assert "contents: write" in runner(github).cli(*JOB, code=1).stderr
    assert github.pulls == []


def test_a_refused_branch_name_is_given_up_for_the_new_prefix(sharer, github):
    refuse_pushes(github, "refs/heads/memorybot/")
    runner(github).cli(*JOB, code=1)
    github.push(
        "main", {".memorybot.toml": 'branch_prefix = "bot/"\n' + github.git("show", "main:.memorybot.toml")}
    )
    result = runner(github).json(*JOB, "--as-of", "2100-01-01")
    assert result["branch"].startswith("bot/") and "a tick may start no job" in result["warnings"][0]
    assert recorded(github) == {"pending": 3}


@pytest.mark.parametrize("second", [JOB, ("run", "--publish", "--max-proposals", "1")])
def test_a_run_that_is_overtaken_opens_no_second_pull_request(github, second):
    """The second runs from start to end while the first waits for an answer."""
    sync(github)
    ends = []
    github.before("GET .*/pulls$", lambda: ends.append(start(github, second).wait()))
    runner(github).cli(*JOB)
    assert ends == [0] and len(github.pulls) == 1
    recorded_ends = [run.end for run, _ in whole_runs(runner(github), fetch=True)]
    assert recorded_ends == (["finished", "overtaken"] if second == JOB else ["finished"])


def test_runs_at_once_agree(github):
    def twice(*command):
        processes = [start(github, command) for _ in range(2)]
        outputs = [process.communicate()[0] for process in processes]
        assert [process.returncode for process in processes] == [0, 0], outputs

    twice(*JOB)
    github.tick(proposal_id(github, TABS))
    twice("sync")
    assert len(github.pulls) == 1 and rules_on(github) == [TABS] and not github.pulls[0]["draft"]
    github.tick(proposal_id(github, TABS), " ")
    github.tick(proposal_id(github, DRAFTS))
    github.merge()
    twice("sync")
    assert len(github.pulls) == 2 and recorded(github)["rejected"] >= 2
