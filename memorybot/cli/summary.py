"""The weekly job's report. A log may be public, so it has counts and never anyone's words."""

from collections import Counter
from pathlib import Path

from memorybot.assets import render
from memorybot.cli.run_output import describe_cost
from memorybot.cli.terminal import say
from memorybot.config import variable
from memorybot.errors import MemorybotError
from memorybot.review.body import prose
from memorybot.review.publish import held_notice
from memorybot.run import RunOptions
from memorybot.run_result import RunResult
from memorybot.text import count


def report(result: RunResult, options: RunOptions) -> None:
    rows = _rows(result, options)
    say((_headline(result, options), "bold"))
    for name, value in rows.items():
        say(f"  {name}: {value}")
    warnings = [prose(each) for each in result.warnings]
    _summarise(_headline(result, options), rows, warnings)


def report_failure(error: MemorybotError) -> None:
    _summarise(f"**Failed:** {prose(str(error))}", {}, [])


def _summarise(headline: str, rows: dict[str, str], warnings: list[str]) -> None:
    if path := variable("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(render("summary.md.j2", headline=headline, rows=rows, warnings=warnings))


def _headline(result: RunResult, options: RunOptions) -> str:
    batch, proposals = result.batch, count(len(result.offers), "proposal")
    if batch and batch.pull_url:
        return f"{proposals} in {batch.pull_url}" if result.is_new else f"Still open: {batch.pull_url}"
    if result.offers:
        return f"{proposals}, not published{' in a dry run' if options.dry_run else ''}."
    if result.is_capped:
        return "Stopped at the spending cap."
    return (
        f"Nothing published; {count(result.private, 'private rule')} to read."
        if result.private
        else "Nothing to propose."
    )


def _rows(result: RunResult, options: RunOptions) -> dict[str, str]:
    def listed(counts: Counter[str]) -> str:
        return (
            ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in counts.most_common())
            or "none"
        )

    rows = {
        "Sessions": f"{result.collected.sessions + result.shared:,}",
        "Pull requests read": f"{result.pulls:,}",
        "Notes": f"{result.documents:,}",
        "New messages": f"{result.read:,}",
        "Left out": listed(Counter(each.why for each in result.left_out)),
        "Cost": describe_cost(result.usage, options),
    }
    if result.candidates:
        rows["Candidates"] = f"{len(result.candidates):,}; to word them, run `memorybot run` in a clone"
    if result.private:
        rows["Waiting"] = held_notice(result.private)
    if result.ended:
        rows["Ended"] = ", ".join(f"{each.pull_url} ({each.end})" for each in result.ended)
    if (stats := result.stats) and stats.acceptance_rate is not None:
        rows["Accepted so far"] = stats.in_words
    return rows
