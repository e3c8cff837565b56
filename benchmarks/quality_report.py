"""Scores saved replays against their labels, and prints what they spent."""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from memorybot.wording import terms

Row = dict[str, Any]

_DOUBTFUL = "covered (doubtful)"
_FOUND = ("proposed", "covered", _DOUBTFUL, "candidate")
# Of the shorter text's stemmed words: with more than this share in common, two texts are taken to state one rule.
_SAME_RULE = 0.5


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {path} as JSON: {error}")


def states_same_rule(one: str, other: str) -> bool:
    return len(terms(one) & terms(other)) > _SAME_RULE * min(len(terms(one)), len(terms(other)))


def is_cited(label: Row, sources: Iterable[str]) -> bool:
    matches = (re.search(r"session (\S+), line (\d+)", source) for source in sources)
    return any(
        (match[1], int(match[2])) == (label.get("session"), label["line"]) for match in matches if match
    )


def rests_on(item: Row, label: Row) -> bool:
    return is_cited(label, (quote["source"] for quote in item["evidence"]))


def fate(lesson: Row, run: Row) -> str:
    """Return how a run found a labelled lesson, or else where it lost it."""
    if "session" not in lesson:
        return "reading"
    if any(rests_on(proposal, lesson) for proposal in run["proposals"]):
        return "proposed"
    drops = [drop for drop in run["dropped"] if rests_on(drop, lesson)]
    if covered := [drop["passage"] for drop in drops if drop["why"] == "covered"]:
        is_stated = any(passage and states_same_rule(lesson["rule"], passage["text"]) for passage in covered)
        return "covered" if is_stated else _DOUBTFUL
    if any(rests_on(candidate, lesson) for candidate in run.get("candidates", ())):
        return "candidate"
    if drops:
        return f"dropped as {drops[0]['why']}"
    return "extract" if is_cited(lesson, run["no_lesson"]) else "triage or ranking"


class Outcome:
    """One project's saved runs, and the labels of its turns."""

    def __init__(self, folder: Path) -> None:
        project = read_json(folder / "project.json")
        self.name, self.sessions, self.labels = folder.name, project["sessions"], project["labels"]
        self.runs = {part: read_json(folder / f"{part}.json") for part in ("default", "uncapped", "rerun")}
        self.first = self.runs["default"]
        self.lessons = [label for label in self.labels if label["label"] == "durable"]
        self.scored = self.runs["uncapped" if self.first["engine"] == "model" else "default"]
        self.fates = [fate(lesson, self.scored) for lesson in self.lessons]

    def basis(self, proposal: Row) -> str:
        """Return the best label among the turns that a proposal quotes."""
        labels = {label["label"] for label in self.labels if rests_on(proposal, label)}
        return next(
            (name for name in ("durable", "borderline", "one_off", "machine") if name in labels), "unlabelled"
        )


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "-"


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.most_common()) or "-"


def print_table(rows: Sequence[Row]) -> None:
    print("\n| " + " | ".join(rows[0]) + " |\n" + "|---" * len(rows[0]) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row.values())) + " |")


def lesson_cells(outcomes: Sequence[Outcome]) -> Row:
    fates = Counter(name for outcome in outcomes for name in outcome.fates)
    turns = [label for outcome in outcomes for label in outcome.labels if "score" in label]
    # Borderline turns are left out, and a tie goes against the lesson.
    ranked = sorted(
        (-turn["score"], turn["label"] == "durable") for turn in turns if turn["label"] != "borderline"
    )
    return {
        "Lessons found": share(sum(fates[name] for name in _FOUND), fates.total()),
        "Proposed": fates["proposed"],
        "Covered (of those, doubtful)": f"{fates['covered'] + fates[_DOUBTFUL]} ({fates[_DOUBTFUL]})",
        "Candidates": fates["candidate"],
        "Lost at": listed(Counter({name: number for name, number in fates.items() if name not in _FOUND})),
        "In the top tenth by score": sum(is_lesson for _, is_lesson in ranked[: len(ranked) // 10]),
        "Proposals rest on": listed(
            Counter(
                outcome.basis(proposal) for outcome in outcomes for proposal in outcome.scored["proposals"]
            )
        ),
    }


def spending(outcomes: Sequence[Outcome], step: str | None = None) -> Row:
    """Sum what the first runs spent. Tokens a session leave out projects that have no sessions."""

    def total(key: str, projects: Iterable[Outcome]) -> int:
        return sum(
            used[key]
            for project in projects
            for used in project.first["steps"]
            if step in (None, used["step"])
        )

    sessions = sum(outcome.sessions for outcome in outcomes)
    in_sessions = total("input_tokens", (outcome for outcome in outcomes if outcome.sessions))
    return {
        "Calls": total("calls", outcomes),
        "Input tokens": f"{total('input_tokens', outcomes):,}",
        "A session": f"{in_sessions / sessions:,.0f}" if sessions else "-",
    }


def run_cells(outcomes: Sequence[Outcome]) -> Row:
    return {
        "Sessions": sum(outcome.sessions for outcome in outcomes),
        "Proposals": sum(len(outcome.first["proposals"]) for outcome in outcomes),
        "With no cap": sum(len(outcome.runs["uncapped"]["proposals"]) for outcome in outcomes),
        "Candidates": sum(len(outcome.first.get("candidates", ())) for outcome in outcomes),
        **spending(outcomes),
        "Calls on a rerun": sum(outcome.runs["rerun"]["usage"]["calls"] for outcome in outcomes),
        "Reached a spending cap": listed(
            Counter(part for outcome in outcomes for part, run in outcome.runs.items() if run["capped"])
        ),
    }


def groups(outcomes: Sequence[Outcome]) -> dict[str, Sequence[Outcome]]:
    return {outcome.name: [outcome] for outcome in outcomes} | {"All": outcomes}


def print_projects(
    title: str, outcomes: Sequence[Outcome], cells: Callable[[Sequence[Outcome]], Row]
) -> None:
    if outcomes:
        print(f"\n{title}")
        print_table([{"Project": name} | cells(group) for name, group in groups(outcomes).items()])


def print_engine(engine: str, outcomes: Sequence[Outcome]) -> None:
    cap = "with no cap" if engine == "model" else "at the default cap"
    labelled = [outcome for outcome in outcomes if outcome.labels]
    print_projects(f"Model-labelled lessons, {engine} engine, {cap}:", labelled, lesson_cells)
    print_projects(f"First run, {engine} engine, at the default cap:", outcomes, run_cells)
    if steps := [
        {"Project": name, "Step": step} | spending(group, step)
        for name, group in groups(outcomes).items()
        for step in dict.fromkeys(used["step"] for outcome in group for used in outcome.first["steps"])
    ]:
        print_table(steps)


def print_details(outcome: Outcome) -> None:
    print(f"\n### {outcome.name}")
    for proposal in outcome.scored["proposals"]:
        print(f"+ [{outcome.basis(proposal)}; {proposal['kind']}; {proposal['file']}] {proposal['text']}")
    for lesson, name in zip(outcome.lessons, outcome.fates, strict=True):
        print(f"= [{name}] {lesson['rule']}")
        for drop in outcome.scored["dropped"]:
            if rests_on(drop, lesson):
                print(f"    {drop['why']}: {drop['passage']['text'] if drop['passage'] else drop['detail']}")


def saved_projects(folder: Path) -> list[str]:
    if not (names := sorted(path.parent.name for path in folder.glob("*/project.json"))):
        sys.exit(f"{folder} has no replay. Give a folder that `benchmarks.quality --save` wrote.")
    return names


def print_report(folder: Path, names: Sequence[str], details: bool) -> None:
    finished = [name for name in names if (folder / name / "rerun.json").exists()]
    outcomes = [Outcome(folder / name) for name in finished]
    print(f"\n## {folder.name}")
    if unfinished := [name for name in names if name not in finished]:
        print(f"\nUnfinished, and not counted: {', '.join(unfinished)}")
    for engine in ("builtin", "model"):
        print_engine(engine, [outcome for outcome in outcomes if outcome.first["engine"] == engine])
    for outcome in outcomes:
        for warning in outcome.first["warnings"]:
            print(f"\nWarning from {outcome.name}: {warning}")
        if details:
            print_details(outcome)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("saved", type=Path, nargs="+", help="a folder that `benchmarks.quality --save` wrote")
    parser.add_argument("--details", action="store_true", help="list each proposal and labelled lesson")
    arguments = parser.parse_args()
    for saved in arguments.saved:
        print_report(saved, saved_projects(saved), arguments.details)
