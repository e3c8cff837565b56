"""Times each of the viewer's pages on a made-up store of 10,000 sessions, beside one of 100.

It works in temporary repositories with an empty HOME, so it reads no agent logs, settings or keys.
Run it from the project's root, as `python -m benchmarks.viewer`. Pages are asked for in process, without HTTP,
and each waits for all its work, which the real viewer leaves to the background after four seconds.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from memorybot.collect.digest import build_digest
from memorybot.git import Repository
from memorybot.records import Event, Session
from memorybot.store import open_store
from memorybot.viewer.access import Access
from memorybot.viewer.app import create_app
from memorybot.viewer.site import Site
from tests.support.memory_pr import RULES
from tests.support.project import Project

EXCHANGES = 5
LONG_EXCHANGES = 1_000
REPEATS = 5
_STEPS = (("human", 20), ("command", 5), ("tool", 3), ("command", 5), ("agent", 60))
_WORDS = [
    "".join(letters)
    for letters in product("bcdfgklmnprst", ("a", "e", "io", "u"), ("ble", "nt", "rk", "sh", "mp"))
]
_WORDS += "the a and to in for it we use not please should always test fix add".split() * 8  # noqa: SIM905


def made_up(name: str, exchanges: int, began: datetime, chance: random.Random) -> Session:
    events = (
        Event(
            key=f"{name}-{line}",
            kind=kind,
            line=line,
            at=began + timedelta(seconds=line),
            text=" ".join(chance.choices(_WORDS, k=words)),
        )
        for line, (kind, words) in enumerate(_STEPS * exchanges, 1)
    )
    return Session(agent=chance.choice(("claude-code", "codex")), id=name, events=tuple(events))


def build(folder: Path, sessions: int) -> tuple[Project, str]:
    """Merge a real run's three rules, and add a year's sessions. Return the project and a proposal's id."""
    project = Project(folder, folder.parent)
    project.commit({"AGENTS.md": "# Rules\n"})
    project.say(*RULES)
    result = project.run()
    project.git("merge", "-q", result["branch"])
    chance, now = random.Random(0), datetime.now(UTC)
    with open_store(folder / ".git") as store:
        for number in range(sessions):
            began = now - timedelta(days=1 + 365 * number / sessions)
            session = made_up(f"s{number}", EXCHANGES if number else LONG_EXCHANGES, began, chance)
            store.archive.add(session, build_digest(session, session.id, session.events), ())
    return project, result["proposals"][0]["id"]


def measure(folder: Path, sessions: int, clock: Callable[[], float]) -> dict[str, tuple[float, float]]:
    """Return, for each page, the milliseconds of its first visit, and the median of the next few."""
    project, proposal = build(folder, sessions)
    site = Site(Repository(folder), patience=None)
    access = Access()
    client = create_app(site, access).test_client()
    client.get(f"/icon.svg?token={access.token}").close()  # For the cookie.
    started = clock()
    site.search.update()
    indexing = (clock() - started) * 1000
    pages = {
        "Scorecard": "/",
        "Proposals": "/proposals",
        "A proposal": f"/proposals/{proposal}",
        "Runs": "/runs",
        "A run": f"/runs/{project.sql('SELECT id FROM runs')[0][0]}",
        "Sessions": "/sessions",
        "Sessions, last page": f"/sessions?page={sessions}",
        "A session": "/sessions/s1",
        "The last turn of 5,000 steps": f"/sessions/s0?at=s0-{(LONG_EXCHANGES - 1) * len(_STEPS) + 1}",
        "Search": "/search?q=bable+dent+stump",
    }

    def visit(url: str) -> float:
        started = clock()
        response = client.get(url)
        assert response.status_code == 200, response.text
        return (clock() - started) * 1000

    times = {
        name: (visit(url), statistics.median(visit(url) for _ in range(REPEATS)))
        for name, url in pages.items()
    }
    print(f"The search index of {sessions:,} sessions took {indexing:,.0f} ms, once.", flush=True)
    return times


def cpu_time() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument(
        "--cpu", action="store_true", help="count CPU time, git's included, as on a busy machine"
    )
    options = parser.parse_args()
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(scratch), GIT_CONFIG_NOSYSTEM="1", MEMORYBOT_EMBEDDINGS="0")
    clock = cpu_time if options.cpu else time.perf_counter
    small, large = measure(scratch / "small", 100, clock), measure(scratch / "large", options.sessions, clock)
    print(f"| Page, in ms | 100 sessions: first | again | {options.sessions:,} sessions: first | again |")
    print("|---|---|---|---|---|")
    for name in small:
        print(
            f"| {name} | {' | '.join(f'{milliseconds:,.0f}' for milliseconds in (*small[name], *large[name]))} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
