"""Scores a replay against its labels."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from memorybot.wording import terms

Row = dict[str, Any]

_FOUND = ("proposed", "covered")
# Of the shorter text's stemmed words: with more than this share in common, two texts are taken to state one rule.
_SAME_RULE = 0.5


def states_same_rule(one: str, other: str) -> bool:
    return len(terms(one) & terms(other)) > _SAME_RULE * min(len(terms(one)), len(terms(other)))


class Outcome:
    """One project's `run`, and the labels of its turns."""

    def __init__(
        self, name: str, sessions: int, labels: list[Row], inspected: list[Row], run: Row, rerun_calls: int
    ) -> None:
        self.name, self.sessions, self.run, self.rerun_calls = name, sessions, run, rerun_calls
        by_place = {(row["file"], row["line"]): row for row in labels}
        self.turns = [
            by_place[place] | {"score": turn["score"], "place": (report["session_id"], turn["line"])}
            for report in inspected
            for turn in report["turns"]
            if (place := (Path(report["file"]).name, turn["line"])) in by_place
        ]
        read = {(turn["file"], turn["line"]): turn for turn in self.turns}
        self.lessons = [read.get(place, row) for place, row in by_place.items() if row["label"] == "durable"]

    def cited(self, sources: Sequence[str]) -> list[Row]:
        matches = (re.search(r"session (\S+), line (\d+)", source) for source in sources)
        places = {(match[1], int(match[2])) for match in matches if match}
        return [turn for turn in self.turns if turn["place"] in places]

    def turns_of(self, item: Row) -> list[Row]:
        return self.cited([each["source"] for each in item["evidence"]])

    def fate(self, lesson: Row) -> str:
        """ "proposed", "covered", or the furthest point that it reached."""
        if "place" not in lesson:
            return "reading"
        if any(lesson in self.turns_of(each) for each in self.run["proposals"]):
            return "proposed"
        drops = [each for each in self.run["dropped"] if lesson in self.turns_of(each)]
        citations = [
            each["passage"]["text"] for each in drops if each["why"] == "covered" and each["passage"]
        ]
        if citations:
            is_stated = any(states_same_rule(lesson["rule"], each) for each in citations)
            return "covered" if is_stated else "compare (doubtful citation)"
        if drops:
            return f"dropped as {drops[0]['why']}"
        return "extract" if lesson in self.cited(self.run["no_lesson"]) else "triage"

    def basis(self, proposal: Row) -> str:
        labels = {turn["label"] for turn in self.turns_of(proposal)}
        best = next((label for label in ("durable", "borderline") if label in labels), None)
        return best or ("wrong" if labels else "unlabelled")

    def rules(self) -> list[list[Row]]:
        """The lessons, grouped by the rule that their labels state."""
        groups: list[list[Row]] = []
        for lesson in sorted(self.lessons, key=lambda each: len(terms(each["rule"]))):
            if group := next((g for g in groups if states_same_rule(lesson["rule"], g[0]["rule"])), None):
                group.append(lesson)
            else:
                groups.append([lesson])
        return groups


def share(part: float, whole: float) -> str:
    return f"{part:g} of {whole:g}" + (f" ({part / whole:.0%})" if whole else "")


def table_row(name: str, outcomes: Sequence[Outcome]) -> str:
    fates = [each.fate(lesson) for each in outcomes for lesson in each.lessons]
    rules = [any(o.fate(each) in _FOUND for each in rule) for o in outcomes for rule in o.rules()]
    bases = Counter(each.basis(proposal) for each in outcomes for proposal in each.run["proposals"])
    tokens = sum(each.run["usage"]["input_tokens"] for each in outcomes) / sum(o.sessions for o in outcomes)
    costs = [each.run["usage"]["cost"] for each in outcomes]
    cells = (
        name,
        share(sum(fate in _FOUND for fate in fates), len(fates)),
        share(sum(rules), len(rules)),
        share(bases["durable"], bases["durable"] + bases["wrong"]),
        f"{bases['borderline']} + {bases['unlabelled']}",
        f"{tokens:,.0f}",
        "price unknown" if None in costs else f"${sum(costs):.2f}",
        sum(each.rerun_calls for each in outcomes),
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def print_report(engine: str, outcomes: Sequence[Outcome], details: bool) -> None:
    print(f"\n## {engine}\n")
    print(
        "| Project | Lessons found, by turn | By rule | Proposals on a lesson | Borderline + unlabelled",
        end="",
    )
    print(" | Input tokens a session | Cost | Calls on a rerun |\n" + "|---" * 8 + "|")
    for each in outcomes:
        print(table_row(each.name, [each]))
    print(table_row("All", outcomes))
    fates = Counter(each.fate(lesson) for each in outcomes for lesson in each.lessons)
    print("\nFound:", ", ".join(f"{fates[fate]} {fate}" for fate in _FOUND))
    print(
        "Lost at:",
        ", ".join(f"{fate} {n}" for fate, n in fates.most_common() if fate not in _FOUND) or "none",
    )
    if engine == "builtin":
        for each in outcomes:
            print_ranking(each.name, [each])
        print_ranking("all projects as one", outcomes)
    else:
        print_spending([step for each in outcomes for step in each.run["steps"]])
    for each in outcomes if details else ():
        print_details(each)


def print_ranking(name: str, outcomes: Sequence[Outcome]) -> None:
    """Borderline turns are left out, and a tie goes against the lesson."""
    turns = [turn for each in outcomes for turn in each.turns]
    scored = [(-turn["score"], turn["label"] == "durable") for turn in turns if turn["label"] != "borderline"]
    lessons = [is_lesson for _, is_lesson in sorted(scored)]
    print(
        f"Lessons in the top tenth by score, {name}:",
        share(sum(lessons[: len(lessons) // 10]), sum(len(each.lessons) for each in outcomes)),
    )


def print_spending(steps: list[Row]) -> None:
    for key in ("calls", "input_tokens", "cost"):
        small, total = (
            sum(s[key] or 0 for s in steps if each in (None, s["step"])) for each in ("triage", None)
        )
        print(f"The small model's share of {key.replace('_', ' ')}:", share(round(small, 3), round(total, 3)))


def print_details(outcome: Outcome) -> None:
    print(f"\n### {outcome.name}")
    for each in outcome.run["proposals"]:
        print(f"+ [{outcome.basis(each)}; {each['kind']}; {each['file']}] {each['text']}")
    for each in outcome.run["dropped"]:
        if each["why"] != "waiting" or outcome.basis(each) == "durable":
            print(f"- [{outcome.basis(each)}; {each['why']}] {each['text']}\n    {each['detail']}")
    for rule in outcome.rules():
        print("= " + "\n  ".join(f"[{outcome.fate(each)}] {each['rule']}" for each in rule))
