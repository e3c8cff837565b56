"""Replays one project's labelled transcripts through the real command line, and prints what came of it.

It works in a temporary clone with an empty HOME, so it reads no agent logs, settings or keys.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

Place = tuple[str, int]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone of the project")
    parser.add_argument("commit", help="its commit before the first session")
    parser.add_argument("transcripts", type=Path, help="a folder of its transcripts")
    parser.add_argument("labels", type=Path, help='JSON Lines of {"file", "line", "label"}')
    parser.add_argument("--api-base", help="use the model engine, with this keyless OpenAI-compatible server")
    parser.add_argument("--model", default="openai/local", help="the model's litellm name")
    return parser.parse_args()


class Replay:
    def __init__(self, scratch: Path, arguments: argparse.Namespace) -> None:
        self._clone = scratch / "clone"
        self._env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
        if arguments.api_base:
            self._env |= {"MEMORYBOT_MODEL": arguments.model, "MEMORYBOT_API_BASE": arguments.api_base}
            self._env["OPENAI_API_KEY"] = "none"
        self._call("git", "clone", "-q", "--shared", "--no-checkout", arguments.repository, self._clone)
        self._call("git", "-C", self._clone, "update-ref", "--no-deref", "HEAD", arguments.commit)

    def _call(self, *command: str | Path) -> bytes:
        done = subprocess.run(command, env=self._env, capture_output=True, check=False)
        if done.returncode:
            sys.exit(done.stderr.decode(errors="replace"))
        return done.stdout

    def memorybot(self, *arguments: str | Path) -> Any:
        return json.loads(
            self._call(sys.executable, "-m", "memorybot", "-C", self._clone, *arguments, "--json")
        )


def bare_decoding_seconds(folder: Path) -> float:
    started = time.perf_counter()
    for path in folder.glob("*.jsonl"):
        with path.open("rb") as lines:
            for line in lines:
                try:
                    json.loads(line)
                except ValueError:
                    continue
    return time.perf_counter() - started


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        replay = Replay(Path(scratch), arguments)
        reports = replay.memorybot("inspect", arguments.transcripts)  # Also compiles the scanner's rules.
        started = time.perf_counter()
        collected = replay.memorybot("collect", arguments.transcripts)
        seconds = time.perf_counter() - started
        result = replay.memorybot("run", "--dry-run")

    names = {Path(report["file"]).name for report in reports}
    rows = map(json.loads, arguments.labels.read_text(encoding="utf-8").splitlines())
    labels: dict[Place, str] = {
        (row["file"], row["line"]): row["label"] for row in rows if row["file"] in names
    }
    found = {(Path(report["file"]).name, turn["line"]) for report in reports for turn in report["turns"]}
    human = {place for place, label in labels.items() if label != "machine"}
    durable = {place for place, label in labels.items() if label == "durable"}

    def places(item: dict[str, Any]) -> set[Place]:
        cited = (re.search(r"session (\S+), line (\d+)", each["source"]) for each in item["evidence"])
        return {
            (Path(report["file"]).name, int(match[2]))
            for match in filter(None, cited)
            for report in reports
            if report["session_id"] == match[1]
        }

    ready = [
        *result["proposals"],
        *(each for each in result["dropped"] if each["why"] in ("covered", "over_cap")),
    ]
    reached = durable & {place for item in ready for place in places(item)}
    ratio = seconds / bare_decoding_seconds(arguments.transcripts)
    print(f"sessions: {collected['sessions']}; collect: {seconds:.1f} s, {ratio:.1f} times a bare json.loads")
    print(f"labelled human turns recognised: {len(human & found)} of {len(human)}")
    print(f"durable turns proposed, over the cap or dropped as covered: {len(reached)} of {len(durable)}")
    print(f"dropped: {dict(Counter(each['why'] for each in result['dropped']))}; usage: {result['usage']}")
    for proposal in result["proposals"]:
        basis = sorted({labels.get(place, "unlabelled") for place in places(proposal)})
        print(f"  {proposal['text']}  [{', '.join(basis)}]")


if __name__ == "__main__":
    main()
