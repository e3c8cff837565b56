"""Counts the API requests of a busy week's job, and times it, against the tests' fake GitHub on loopback.

It works in temporary repositories with an empty HOME, so it reads no agent logs, settings or keys.
Run it from the project's root, as `python -m benchmarks.weekly_job`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from memorybot.review.markers import boxes
from tests.support.evidence import busy_week
from tests.support.fake_github import FakeGitHub
from tests.support.memory_pr import runner
from tests.support.project import Project

WEEKLY = (("sync",), ("run", "--publish", "--job"))


def measure(github: FakeGitHub, name: str, *commands: tuple[str, ...]) -> None:
    folder = runner(github).root
    github.requests.clear()
    started = time.perf_counter()
    for command in commands:
        subprocess.run(
            [sys.executable, "-m", "memorybot", *command], cwd=folder, check=True, capture_output=True
        )
    print(f"{name}: {len(github.requests)} requests, {time.perf_counter() - started:.1f} s")


def main(scratch: Path) -> None:
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch), GIT_CONFIG_NOSYSTEM="1", MEMORYBOT_EMBEDDINGS="0")
    project = Project(scratch / "project", scratch)
    project.commit({"AGENTS.md": "# Rules\n"})
    project.git("clone", "-q", "--bare", ".", str(scratch / "origin.git"))
    with FakeGitHub(scratch / "origin.git") as github:
        os.environ.update(GITHUB_API_URL=github.url, GITHUB_REPOSITORY=github.name, GITHUB_TOKEN=github.token)
        github.requires_signatures = True
        busy_week(github)
        measure(github, "The first job, after 200 merged pull requests", *WEEKLY)
        measure(github, "The next job, with nothing new", *WEEKLY)
        github.tick(next(iter(boxes(github.pulls[-1]["body"]))))
        measure(github, "A tick", ("sync",))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
