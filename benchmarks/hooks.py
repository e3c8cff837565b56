"""Times what memorybot's hooks add to a commit and to a session's end, beside a bare `python -c pass`.

It works in temporary repositories with an empty HOME, so it reads no agent logs, settings or keys.
Where the hooks go depends on the version of the `git` on PATH, so run it with one before 2.54 and one since.
Each hook is timed twice: when it must start the real worker, and when that is already running.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from memorybot.setup.worker import is_working

COMMIT = ("git", "commit", "--quiet", "--allow-empty", "--message", "Work")
BY_AGENT = ("env", "CLAUDE_CODE_SESSION_ID=session", *COMMIT)
PAYLOAD = json.dumps(
    {"session_id": "0" * 36, "transcript_path": "/gone.jsonl", "last_assistant_message": "word " * 4000}
).encode()


class Bench:
    def __init__(self, scratch: Path) -> None:
        self._env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
        (scratch / ".gitconfig").write_text("[user]\nname = Developer\nemail = developer@example.com\n")
        self.bare, self.hooked = scratch / "bare", scratch / "hooked"
        for folder in (self.bare, self.hooked):
            self.time(scratch, "git", "init", "--quiet", str(folder))
        self.time(self.hooked, sys.executable, "-m", "memorybot", "install")
        settings = json.loads((self.hooked / ".claude/settings.local.json").read_text())
        self.session_end = ("/bin/sh", "-c", settings["hooks"]["SessionEnd"][0]["hooks"][0]["command"])

    def time(self, folder: Path, *command: str) -> float:
        """In milliseconds, until its output closes, which is how long an agent would wait."""
        started = time.perf_counter()
        subprocess.run(
            command,
            cwd=folder,
            env=self._env,
            input=b"" if "git" in command else PAYLOAD,
            capture_output=True,
            check=True,
        )
        return (time.perf_counter() - started) * 1000

    def wait_for_worker(self) -> None:
        while is_working(self.hooked / ".git/memorybot"):
            time.sleep(0.05)
        health = json.loads((self.hooked / ".git/memorybot/health.json").read_text())
        if health["failures"]:
            sys.exit(f"The worker failed: {health['failures']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        for _ in range(rounds):
            times["python -c pass"].append(bench.time(bench.bare, sys.executable, "-c", "pass"))
            # A session's end is timed whole, the agent's own shell included.
            commands = {
                "a commit": COMMIT,
                "an agent's commit": BY_AGENT,
                "a session's end": bench.session_end,
            }
            for name, command in commands.items():
                for case in ("starting the worker", "worker running"):
                    without = bench.time(bench.bare, *command) if "git" in command else 0
                    times[f"added to {name}, {case}"].append(bench.time(bench.hooked, *command) - without)
                    time.sleep(0.2)
                bench.wait_for_worker()
    python = statistics.median(times["python -c pass"])
    print(f"{f'{rounds} rounds':<52}{'median':>10}{'90th pct':>11}{'of python':>11}")
    for name, values in times.items():
        median, high = statistics.median(values), statistics.quantiles(values, n=10)[-1]
        print(f"{name:<52}{median:>7.1f} ms{high:>8.1f} ms{median / python:>11.2f}")


if __name__ == "__main__":
    main()
