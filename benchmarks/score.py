"""Prints how many labelled lessons are in the top tenth of turns by `memorybot inspect` score.

Borderline and unlabelled turns are left out. A tie at the cut goes against the lesson. Nothing in the score is
fitted, so there is no project to hold out. It runs with an empty HOME, and reads no agent logs, settings or keys.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Turn(NamedTuple):
    score: float
    is_lesson: bool


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with a folder of transcripts for each project")
    parser.add_argument("labels", type=Path, help='JSON Lines of {"project", "file", "line", "label"}')
    return parser.parse_args()


def scored_turns(folder: Path, labels: dict[tuple[str, int], str]) -> list[Turn]:
    with tempfile.TemporaryDirectory() as home:
        inspected = subprocess.run(
            [sys.executable, "-m", "memorybot", "inspect", str(folder.resolve()), "--json"],
            cwd=home,
            env={"HOME": home, "PATH": os.environ["PATH"]},
            stdout=subprocess.PIPE,
            check=False,
        )
    if inspected.returncode:
        sys.exit(f"Could not inspect {folder}. The corpus needs a folder for each project in the labels.")
    scores = {
        (Path(session["file"]).name, turn["line"]): turn["score"]
        for session in json.loads(inspected.stdout)
        for turn in session["turns"]
    }
    # A labelled turn that was not read has no score, and so ranks last.
    return [
        Turn(scores.get(place, 0), label == "durable")
        for place, label in labels.items()
        if label != "borderline"
    ]


def report(name: str, turns: list[Turn]) -> None:
    ranked = sorted(turns, key=lambda turn: (-turn.score, turn.is_lesson))
    found = sum(turn.is_lesson for turn in ranked[: len(turns) // 10])
    lessons = sum(turn.is_lesson for turn in turns)
    share = f" ({found / lessons:.0%})" if lessons else ""
    print(f"{name}: {found} of {lessons} lessons{share} in the top {len(turns) // 10} of {len(turns)} turns")


def main() -> None:
    arguments = parse_arguments()
    labels: dict[str, dict[tuple[str, int], str]] = {}
    for row in map(json.loads, arguments.labels.read_text(encoding="utf-8").splitlines()):
        labels.setdefault(row["project"], {})[row["file"], row["line"]] = row["label"]
    pooled = []
    for project, its_labels in sorted(labels.items()):
        turns = scored_turns(arguments.corpus / project, its_labels)
        report(project, turns)
        pooled += turns
    report("pooled", pooled)


if __name__ == "__main__":
    main()
