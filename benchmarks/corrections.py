"""Measures how well the scorecard finds corrections: each labelled rule is looked for in every turn of its project."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from memorybot.report.scorecard.corrections import MessageIndex


def human_turns(transcripts: Path) -> dict[tuple[str, int], str]:
    with tempfile.TemporaryDirectory() as home:
        command = (sys.executable, "-m", "memorybot", "inspect", "--json", transcripts.resolve())
        sessions = json.loads(
            subprocess.check_output(command, cwd=home, env={"HOME": home, "PATH": os.environ["PATH"]})
        )
    return {
        (Path(session["file"]).name, turn["line"]): turn["text"]
        for session in sessions
        for turn in session["turns"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, help="turn-labels.jsonl")
    parser.add_argument(
        "transcripts", type=Path, help="a folder with a folder of transcripts for each project"
    )
    parser.add_argument(
        "--details", action="store_true", help="list each rule, and the turns that it matched"
    )
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.labels.read_text(encoding="utf-8").splitlines()]
    rules = [row for row in rows if row["label"] == "durable"]
    heard, others = 0, Counter[str]()
    for project in sorted({row["project"] for row in rules}):
        turns = human_turns(arguments.transcripts / project)
        labels = {
            turns.get((row["file"], row["line"])): row["label"] for row in rows if row["project"] == project
        }
        index = MessageIndex(turns.values())
        for row in (rule for rule in rules if rule["project"] == project):
            own, matched = turns.get((row["file"], row["line"])), index.saying(row["rule"])
            heard += own in matched
            others.update(labels.get(text, "unlabelled") for text in matched - {own})
            if arguments.details:
                print("heard " if own in matched else "missed", row["rule"])
                print(
                    "".join(f"    {labels.get(text)}: {text[:200]!r}\n" for text in matched - {own}), end=""
                )
    print(f"Heard in the turn that it was written from: {heard} of {len(rules)} rules")
    print(f"Other turns matched, by label: {dict(others)}")


if __name__ == "__main__":
    main()
