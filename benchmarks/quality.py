"""Replays a labelled corpus through the real command line, and prints what each engine found, lost and spent.

The corpus folder has projects.json and turn-labels.jsonl. Each project is replayed in a temporary clone with
an empty HOME, so no agent logs, settings or keys are read.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.quality_report import Outcome, print_report


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder with projects.json and turn-labels.jsonl")
    parser.add_argument(
        "transcripts", type=Path, help="a folder with a folder of transcripts for each project"
    )
    parser.add_argument("clones", help="where each project is cloned, such as 'clones/{owner}/{name}'")
    parser.add_argument("--project", action="append", help="only this one; may be repeated")
    parser.add_argument(
        "--at", default="commit_before_first_session", help="the commit's key in projects.json"
    )
    parser.add_argument(
        "--api-base", help="also run the model engine, on this keyless OpenAI-compatible server"
    )
    parser.add_argument("--model", default="openai/local", help="its litellm name, which sets the price")
    parser.add_argument("--small-model", help="the same for triage")
    parser.add_argument("--embeddings", type=Path, help="a folder with the embedding model; without it, none")
    parser.add_argument("--details", action="store_true", help="list each proposal, citation and lost lesson")
    parser.add_argument("--save", type=Path, help="a folder for each run's JSON")
    return parser.parse_args()


class Replay:
    def __init__(self, scratch: Path, repository: str, commit: str, variables: dict[str, str]) -> None:
        self._clone = scratch / "clone"
        self._env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"} | variables
        self._call("git", "clone", "-q", "--shared", "--no-checkout", repository, self._clone)
        self._call("git", "-C", self._clone, "update-ref", "--no-deref", "HEAD", commit)

    def _call(self, *command: str | Path) -> bytes:
        done = subprocess.run(command, env=self._env, capture_output=True, check=False)
        if done.returncode:
            sys.exit(done.stderr.decode(errors="replace"))
        return done.stdout

    def memorybot(self, *arguments: str | Path) -> Any:
        command = (sys.executable, "-m", "memorybot", "-C", self._clone, *arguments, "--json")
        return json.loads(self._call(*command))


def engines(arguments: argparse.Namespace) -> dict[str, dict[str, str]]:
    common = {"MEMORYBOT_EMBEDDINGS": str(arguments.embeddings.resolve()) if arguments.embeddings else "0"}
    if not arguments.api_base:
        return {"builtin": common}
    model = {
        "MEMORYBOT_MODEL": arguments.model,
        "MEMORYBOT_SMALL_MODEL": arguments.small_model or arguments.model,
        "MEMORYBOT_API_BASE": arguments.api_base,
        "MEMORYBOT_PRICE": "0",
        "OPENAI_API_KEY": "none",
    }
    return {"builtin": common, "model": common | model}


def replay_project(
    arguments: argparse.Namespace, name: str, facts: dict[str, str], variables: dict[str, str]
) -> Outcome:
    owner, repository = facts["repo"].split("/")
    transcripts = (arguments.transcripts / name).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        source = arguments.clones.format(owner=owner, name=repository)
        replay = Replay(Path(scratch), source, facts[arguments.at], variables)
        inspected = replay.memorybot("inspect", transcripts)
        sessions = replay.memorybot("collect", transcripts)["sessions"]
        first, second = (replay.memorybot("run", "--max-proposals", "1000") for _ in range(2))
    if first["capped"]:
        sys.exit(f"{name} reached the spending cap, so its figures would mean nothing.")
    rows = map(json.loads, (arguments.corpus / "turn-labels.jsonl").read_text(encoding="utf-8").splitlines())
    labels = [row for row in rows if row["project"] == name]
    return Outcome(name, sessions, labels, inspected, first, second["usage"]["calls"])


def main() -> None:
    arguments = parse_arguments()
    projects = json.loads((arguments.corpus / "projects.json").read_text(encoding="utf-8"))
    if unknown := set(arguments.project or ()) - set(projects):
        sys.exit(f"No such project: {', '.join(sorted(unknown))}. Choose from {', '.join(projects)}.")
    for engine, variables in engines(arguments).items():
        with ThreadPoolExecutor(4) as pool:
            names = arguments.project or projects
            futures = [pool.submit(replay_project, arguments, n, projects[n], variables) for n in names]
        outcomes = [future.result() for future in futures]
        print_report(engine, outcomes, arguments.details)
        for outcome in outcomes if arguments.save else ():
            arguments.save.mkdir(parents=True, exist_ok=True)
            (arguments.save / f"{engine}-{outcome.name}.json").write_text(json.dumps(outcome.run, indent=1))


if __name__ == "__main__":
    main()
