"""Kills collect, share, run and sync at seeded random points, and runs them at once from several worktrees.

After each, the next run must leave what an undisturbed one leaves. It works in temporary repositories with an
empty HOME, a bare remote and the tests' fake GitHub, so it reads no agent logs, settings or keys. Linux only.
Run it from the project's root, as `python -m benchmarks.faults`. It exits 1 if any state differs.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.fake_github import FakeGitHub
from tests.support.kills import Victim, run_again, start
from tests.support.project import Project
from tests.support.story import Story, differences
from tests.support.team import shared_refs

Command = tuple[str, ...]

SCENES, SESSIONS, WORKERS = 9, 20, 2
OUTPUT_LINES = 40_000  # Over 10 MB in all, so that the first `collect` starts its worker processes.
WAYS = {"in start-up": 1, "the process alone": 8, "with its children": 8, "while git holds a lock": 3}


@contextmanager
def new_story(scratch: Path) -> Iterator[Story]:
    path, home = os.environ["PATH"], scratch / "home"
    home.mkdir()
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), TMPDIR=str(scratch), XDG_CACHE_HOME=str(scratch / "cache"))
    os.environ.update(GIT_CONFIG_NOSYSTEM="1", GIT_ALLOW_PROTOCOL="file", MEMORYBOT_EMBEDDINGS="0")
    project = Project(scratch / "project", home)
    project.commit({"AGENTS.md": "# Rules\n"})
    project.git("clone", "-q", "--bare", ".", str(scratch / "origin.git"))
    project.git("remote", "add", "origin", str(scratch / "origin.git"))
    with FakeGitHub(scratch / "origin.git") as github:
        story = Story(project, github, SESSIONS, OUTPUT_LINES)
        os.environ.update(GITHUB_API_URL=github.url, GITHUB_REPOSITORY=github.name, GITHUB_TOKEN=github.token)
        yield story


class Scene:
    def __init__(self, story: Story, name: str, command: Command, tally: Counter[str]) -> None:
        self._story, self._name, self._command, self._tally = story, name, command, tally
        self._go_back = story.mark()
        story.project.cli(*command)  # This also fills the caches, which would lengthen the timed run.
        self._expected = story.state()
        self._go_back()
        began, victim = time.monotonic(), Victim(story.project, command)
        victim.wait_until("started")
        self._start_up = time.monotonic() - began
        victim.process.communicate()
        self._work = time.monotonic() - began - self._start_up
        self._locks = victim.locks_taken()

    def kill(self, chance: random.Random) -> bool:
        (way,) = chance.choices(list(WAYS), list(WAYS.values()))
        if way == "while git holds a lock" and not self._locks:
            way = "with its children"
        hold_at = chance.randint(1, self._locks) if way == "while git holds a lock" else 0
        self._go_back()
        victim = Victim(self._story.project, self._command, hold_at)
        if way != "in start-up":
            victim.wait_until("held" if hold_at else "started")
        delay = chance.random() * (self._start_up if way == "in start-up" else self._work)
        time.sleep(0 if hold_at else delay)
        has_landed = victim.kill(children_too=way != "the process alone")
        locks = self._story.git_locks() if way != "the process alone" else []
        self._tally.update(["tried", *[way, "landed"] * has_landed, *["left locks"] * bool(locks)])
        self._tally["differed"] += self._differs(
            f"killed {way}, at {hold_at or f'{delay:.3f} s'}", victim.outlive
        )
        return has_landed

    def crowd(self, worktrees: list[Path], others: list[Command]) -> None:
        """The command from each worktree, beside others that do nothing which it does not."""
        self._go_back()
        commands = [*((folder, self._command) for folder in worktrees), *zip(worktrees, others, strict=False)]
        for process in [start(folder, command) for folder, command in commands]:
            complaint = process.communicate()[1]
            self._tally.update(["at once", *["failed at once"] * bool(process.returncode)])
            if process.returncode:
                print(f"{self._name}, at once: {complaint}", file=sys.stderr)
        self._tally["crowds"] += 1
        self._tally["crowds differed"] += self._differs("at once")

    def _differs(self, how: str, settle: Callable[[], None] = lambda: None) -> bool:
        try:
            result = run_again(self._story.project, self._command)
            assert result.exit_code == 0, result.output
            settle()
            parts = differences(self._story.state(), self._expected)
        except AssertionError as error:
            parts = [f"the next run failed: {error}"]
        if parts:
            print(f"{self._name}, {how}: {', '.join(parts)}", file=sys.stderr)
        return bool(parts)

    def end(self) -> None:
        self._go_back()
        self._story.project.cli(*self._command)


def spoil(story: Story, tally: Counter[str]) -> None:
    """The control: each of these must be noticed, in the part that it spoils."""
    project, github = story.project, story.github
    (shared,) = shared_refs(github.bare, "refs/memorybot/sessions")
    spoilers: dict[str, Callable[[], Any]] = {
        "events": lambda: project.sql("DELETE FROM events WHERE rowid = 7"),
        "sessions": lambda: project.sql(
            "UPDATE sessions SET digest = json_set(digest, '$.commits', json('[]'))"
        ),
        "decisions": lambda: project.sql("UPDATE batches SET batch = replace(batch, 'rejected', 'open')"),
        "shared digests": lambda: github.git("update-ref", "refs/memorybot/sessions/twin", shared),
        "ledger": lambda: github.git("update-ref", "refs/memorybot/ledger", "refs/memorybot/ledger^"),
        "job's state": lambda: github.git("update-ref", "-d", "refs/memorybot/state"),
        "branches": lambda: github.push("main", {"AGENTS.md": ""}),
        "pull requests": lambda: github.edit_body("spoilt"),
        "git's locks": (project.root / ".git/packed-refs.lock").touch,
    }
    expected, go_back = story.state(), story.mark()
    for part, spoiler in spoilers.items():
        spoiler()
        tally.update(["spoilt", *["noticed"] * (part in differences(story.state(), expected))])
        go_back()


def play(worker: int, kills: int, seed: int) -> Counter[str]:
    """Workers play the same story, and share out each scene's kills."""
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch, new_story(Path(scratch)) as story:
        worktrees = [story.project.root, *(Path(scratch, name) for name in ("second", "third"))]
        for folder in worktrees[1:]:
            story.project.git("worktree", "add", "-q", str(folder))
        for number, (name, command) in enumerate(story.scenes()):
            scene = Scene(story, name, command, tally)
            for kill in range(number, kills, SCENES)[worker::WORKERS]:
                tries = (random.Random(f"{seed} {kill} {again}") for again in itertools.count())
                next(filter(scene.kill, tries))
            if number % WORKERS == worker:
                scene.crowd(worktrees, [("collect",), *[("sessions", "--team")] * (number > 0)])
            scene.end()
        if worker == 0:
            spoil(story, tally)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="how many must land before their command ends")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ProcessPoolExecutor(WORKERS) as pool:
        plays = [pool.submit(play, worker, options.kills, options.seed) for worker in range(WORKERS)]
        tally = sum((future.result() for future in plays), Counter[str]())
    print(f"Kills: {tally['landed']} of {tally['tried']} landed before the command ended")
    print(
        f"  {'; '.join(f'{tally[way]} {way}' for way in WAYS)}; {tally['left locks']} left git's lock files"
    )
    print(f"  states that differed after the next run: {tally['differed']}")
    print(f"At once from 3 worktrees: {tally['at once']} commands in {tally['crowds']} rounds")
    print(
        f"  commands that failed: {tally['failed at once']}; states that differed: {tally['crowds differed']}"
    )
    print(f"Control: {tally['noticed']} of {tally['spoilt']} states that were spoilt on purpose were noticed")
    faults = tally["differed"] + tally["crowds differed"] + tally["failed at once"]
    sys.exit(1 if faults or tally["noticed"] < tally["spoilt"] else 0)


if __name__ == "__main__":
    main()
