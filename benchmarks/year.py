"""Runs the weekly job for a year with the same load each week, and prints what some of those weeks cost.

GitHub and the model are the tests' fakes on loopback, and the sessions and reviews are made up. More rules are
stated than are decided, so a backlog forms. It works in temporary repositories with an empty HOME, so it reads
no agent logs, settings or keys. Run it from the project's root, as `python -m benchmarks.year`.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import time_machine

from memorybot.review.markers import boxes
from tests.support.evidence import with_writers
from tests.support.fake_github import FakeGitHub
from tests.support.fake_model import FakeModel
from tests.support.memory_pr import open_pulls, runner
from tests.support.project import Project
from tests.support.team import key_files, shared_refs

CLONES, SESSIONS_A_CLONE, TURNS, PULLS, ACCEPTED = 2, 6, 8, 8, 3
WEEKLY = (("sync",), ("run", "--publish", "--job"))
# Retention first removes a session in week 14, and an old review's lesson in week 27.
SHOWN = (4, 14, 27, 40)
_AT = "import time_machine; time_machine.travel({}).start(); from memorybot.__main__ import start; start()"


class Team:
    def __init__(self, github: FakeGitHub, model: FakeModel, clones: list[Project]) -> None:
        self._github, self._model, self._clones = github, model, clones
        self._random = random.Random(0)
        self._rules: list[str] = []
        self._words = ["".join(self._random.choices("aeioubdgklmnprst", k=7)) for _ in range(3_000)]

    def work(self) -> None:
        for clone in self._clones:
            for number in range(SESSIONS_A_CLONE):
                said = self._new_rule(explicit=number < 3) if number < 5 else self._random.choice(self._rules)
                clone.say(*(self._remark() for _ in range(TURNS - 1)), said, days_ago=0)
            clone.cli("share")
        for number in range(PULLS):
            self._github.merged_pull(self._remark(), self._remark())
            self._github.review_comment(self._remark())
            self._github.review_comment(self._new_rule(explicit=number == 0))

    def decide(self) -> None:
        (pull,) = open_pulls(self._github)
        for proposal in list(boxes(pull["body"]))[:ACCEPTED]:
            self._github.tick(proposal, number=pull["number"])
        run_job(self._github, ("sync",))
        self._github.merge(number=pull["number"])

    def _some(self, number: int) -> list[str]:
        return self._random.sample(self._words, number)

    def _remark(self) -> str:
        return "Look at how the {} {} reads its {}, and move the {} into the {} {}".format(*self._some(6))

    def _new_rule(self, explicit: bool) -> str:
        rule = f"{'Never' if explicit else 'Do not'} import {{}} from {{}} in {{}}.".format(*self._some(3))
        self._model.teach(rule, rule, explicit=explicit)
        self._rules.append(rule)
        return rule


def run_job(github: FakeGitHub, *commands: tuple[str, ...], apart: bool = False) -> float:
    """On an empty runner. Only a job that is run `apart`, in processes of its own, has its CPU time counted."""
    seconds = 0.0
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, HOME=home):
        clone = runner(github)
        for command in commands:
            if apart:
                start = (sys.executable, "-P", "-c", _AT.format(time.time()), *command)
                quiet = subprocess.DEVNULL
                _, status, usage = os.wait4(
                    subprocess.Popen(start, cwd=clone.root, stdout=quiet, stderr=quiet).pid, 0
                )
                assert not status, "the job failed"
                seconds += usage.ru_utime + usage.ru_stime
            else:
                clone.cli(*command)
    shutil.rmtree(clone.root)
    return seconds


def weight(github: FakeGitHub, name: str) -> dict[str, float]:
    """What a runner fetches of these refs."""
    refs = shared_refs(github.bare, f"refs/memorybot/{name}")
    packing = ["git", "-C", github.bare, "pack-objects", "-q", "--revs", "--stdout"]
    pack = subprocess.check_output(packing, input="".join(f"{ref}\n" for ref in refs).encode())
    commits = int(github.git("rev-list", "--count", *refs))
    return {f"{name}, kB": len(pack) / 1000, f"{name}, commits": commits}


def measure(github: FakeGitHub, model: FakeModel) -> dict[str, float]:
    github.requests.clear()
    model.requests.clear()
    seconds = run_job(github, *WEEKLY, apart=True)
    prompts = "".join(request["messages"][0]["content"] for request in model.requests)
    return {
        "CPU seconds": seconds,
        "API requests": len(github.requests),
        "model calls": len(model.requests),
        "tokens sent (characters / 4)": len(prompts) / 4,
        **{k: v for name in ("sessions", "state", "ledger") for k, v in weight(github, name).items()},
    }


def live(github: FakeGitHub, model: FakeModel, first: Project, weeks: int) -> dict[int, dict[str, float]]:
    first.git("remote", "add", "origin", str(github.bare))
    first.cli("init", "--from", "git+https://example.com/memorybot@v1")
    first.commit({})
    first.git("push", "-q", "origin", "main")
    os.environ.update(GITHUB_API_URL=github.url, GITHUB_REPOSITORY=github.name, GITHUB_TOKEN=github.token)
    os.environ.update(MEMORYBOT_KEY=key_files(first.home)[0].read_text(), OPENAI_API_KEY=model.key)
    os.environ.update(
        MEMORYBOT_MODEL="openai/main", MEMORYBOT_API_BASE=f"{model.url}/v1", MEMORYBOT_PRICE="0"
    )
    clones = [runner(github) for _ in range(CLONES)]
    for clone in clones:
        clone.cli("install", "--share")
    team, figures = Team(with_writers(github), model, clones), {}
    with time_machine.travel(datetime.now(UTC)) as clock:
        for week in range(1, weeks + 1):
            team.work()
            clock.shift(timedelta(days=1))
            if week in (*SHOWN, weeks):
                figures[week] = measure(github, model)
            else:
                run_job(github, WEEKLY[-1])
            team.decide()
            clock.shift(timedelta(days=6))
            print(f"week {week}", end="\r", file=sys.stderr)
    return figures


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=52)
    weeks = parser.parse_args().weeks
    path, root = os.environ["PATH"], str(Path(__file__).parents[1])
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch), PYTHONPATH=root, GIT_CONFIG_NOSYSTEM="1")
    os.environ.update(MEMORYBOT_EMBEDDINGS="0", KF_RULE_CACHE_DIR=str(scratch / "rules"))
    project = Project(scratch / "project", scratch)
    project.commit({"AGENTS.md": "# Rules\n\n## Imports\n\n- Sort imports.\n"})
    project.git("clone", "-q", "--bare", ".", str(scratch / "origin.git"))
    with FakeGitHub(scratch / "origin.git") as github, FakeModel() as model:
        figures = live(github, model, project, weeks)
    print(f"Each week: {CLONES * SESSIONS_A_CLONE} sessions, {PULLS} merged pull requests, 5 decisions.")
    print("week".ljust(30) + "".join(f"{week:10}" for week in figures) + "   last / first")
    for name, first in next(iter(figures.values())).items():
        row = "".join(f"{figure[name]:10,.{1 if 'seconds' in name else 0}f}" for figure in figures.values())
        print(f"{name:30}{row}{figures[weeks][name] / first:15.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
