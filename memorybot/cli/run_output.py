"""A run's result, as JSON and for a person."""

from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from memorybot.cli.show import folder_flag, show_next_steps, show_offer, show_outcomes
from memorybot.cli.terminal import MAX_WIDTH, indented, say, show_where_looked, styled
from memorybot.collect.sweep import agent_folders
from memorybot.git import Repository
from memorybot.propose.drops import DROP_TITLES
from memorybot.records import Batch, Dropped, Lesson, Quote, Usage
from memorybot.run import RunOptions
from memorybot.run_result import RunResult
from memorybot.text import count, cut_middle, one_line

_DROPS_SHOWN = 4


def _evidence(quotes: Sequence[Quote]) -> list[dict[str, str]]:
    return [{"quote": quote.text, "source": quote.origin.source} for quote in quotes]


def _grounds(lesson: Lesson) -> list[dict[str, str]]:
    return [
        *({"quote": fact, "source": "the repository"} for fact in lesson.facts),
        *_evidence(lesson.quotes),
    ]


def run_document(result: RunResult, options: RunOptions) -> dict[str, object]:
    return {
        "proposals": [
            {
                "id": offer.proposal.id,
                "kind": offer.proposal.kind,
                "file": offer.proposal.edit.file,
                "files": list(dict.fromkeys(edit.file for edit in offer.proposal.edits)),
                "text": offer.proposal.text,
                "reason": offer.proposal.reason,
                "diff": offer.diff,
                "evidence": _grounds(offer.proposal.lesson),
                "objections": _evidence(offer.proposal.lesson.objections),
                "tokens": offer.proposal.load and offer.proposal.load.model_dump(),
            }
            for offer in result.offers
        ],
        "candidates": [
            {"id": lesson.id, "text": lesson.text, "evidence": _evidence(lesson.quotes)}
            for lesson in result.candidates
        ],
        "dropped": [
            {
                "id": each.lesson.id,
                "text": each.lesson.text,
                "why": each.why,
                "detail": each.detail,
                "evidence": _grounds(each.lesson),
                "passage": each.passage
                and {"file": each.passage.file, "line": each.passage.line, "text": each.passage.in_full},
            }
            for each in result.left_out
        ],
        "no_lesson": [origin.source for origin in result.barren],
        "branch": result.batch and result.batch.branch,
        "pull_request": result.batch and result.batch.pull_url,
        "engine": "model" if options.models else "builtin",
        "warnings": result.warnings,
        "usage": result.usage.model_dump(),
        "steps": [each.model_dump() for each in result.steps],
        "capped": result.is_capped,
    }


def show_run(result: RunResult, options: RunOptions, folder: Path) -> None:
    collected = result.collected
    read = (collected.sessions, result.shared, result.pulls, result.documents)
    if not (any(read) or result.batch or result.offers or result.dropped or result.settled):
        say("Nothing to propose: no agent session has run in this repository.")
        show_where_looked(agent_folders(Repository(folder)))
        return
    sessions = f"{count(collected.sessions, 'session')} collected"
    if result.shared:
        sessions += f" and {result.shared:,} shared by the team"
    for number, noun in ((result.pulls, "pull request"), (result.documents, "note")):
        sessions += f", {count(number, noun)} read" if number else ""
    say(f"{sessions}; {count(result.read, 'new message')} to learn from.")
    show_outcomes(result.settled)
    for batch in result.ended:
        say(f"{batch.pull_url}: {batch.end}")
    say()
    for offer in result.offers:
        show_offer(offer)
        say()
    _show_dropped(result.left_out)
    _show_candidates(result.candidates, folder)
    say(("Cost: ", "bold"), describe_cost(result.usage, options))
    proposals = count(len(result.offers), "proposal")
    if result.batch and result.batch.undoes:
        say(
            "New lessons wait for the pull request that takes back what was not accepted: ",
            result.batch.pull_url or "",
        )
    elif not result.offers:
        _show_nothing(result, options, folder)
    elif result.batch is None:
        say((f"Dry run: {proposals}", "bold"), ", and no branch written. Run without --dry-run to write it.")
    else:
        _show_branch(result, result.batch, folder)


def _show_nothing(result: RunResult, options: RunOptions, folder: Path) -> None:
    say(("Nothing to propose: ", "bold"), _why_nothing(result))
    if not options.models:
        say(
            "The builtin engine knows only plainly worded rules. To have a model look, set MEMORYBOT_MODEL:",
            " claude-cli or codex-cli uses your own subscription, and needs no API key.",
        )
    if result.candidates:
        show_next_steps(None, folder, has_candidates=True)


def _show_branch(result: RunResult, batch: Batch, folder: Path) -> None:
    where = "on" if result.is_new else "still waiting on"
    say((f"{count(len(result.offers), 'proposal')} {where} {batch.branch}", "bold green"))
    if held := sum(each.why == "waiting" and batch.branch in each.detail for each in result.dropped):
        say(f"It holds back {held:,} more: merge or reject it, and run this again.")
    show_next_steps(batch, folder, bool(result.candidates))


def _why_nothing(result: RunResult) -> str:
    if result.is_capped:
        return "the run reached its cap. The next one goes on from there."
    if result.candidates:
        return f"no new rule could be taken as typed, but {count(len(result.candidates), 'message')} may hold one."
    if result.dropped:
        return "everything was left out, for the reasons above."
    if unanswered := result.trace.unanswered:
        return f"the model gave no answer for {count(unanswered, 'message')}. Another model would be asked afresh."
    if result.read:
        return "no message stated a standing rule."
    return "nothing new has been said since the last run."


def _show_dropped(dropped: Sequence[Dropped]) -> None:
    for why, title in DROP_TITLES.items():
        if group := [each for each in dropped if each.why == why]:
            say((f"Left out: {title[0].lower()}{title[1:]}", "bold"), (f" ({len(group)})", "dim"))
            for each in group[-_DROPS_SHOWN:]:
                _show_row(each.lesson, each.detail)
            if len(group) > _DROPS_SHOWN:
                indented(styled((f"and {len(group) - _DROPS_SHOWN} more, which --json lists", "dim")))
            say()


def _show_candidates(candidates: Sequence[Lesson], folder: Path) -> None:
    if not candidates:
        return
    say(
        ("Candidates: messages that may hold a rule, if you word it", "bold"),
        (f" ({len(candidates)})", "dim"),
    )
    for lesson in candidates:
        _show_row(lesson)
    say(
        "To take one: ",
        (f'memorybot{folder_flag(folder)} review --edit ID "The rule, in your words."', "cyan"),
    )
    say()


def _show_row(lesson: Lesson, detail: str = "") -> None:
    row = Table.grid(padding=(0, 2))
    row.add_column(no_wrap=True)
    row.add_column(overflow="fold", max_width=MAX_WIDTH - 12)
    text = cut_middle(one_line(lesson.text), 200)
    row.add_row(styled((lesson.id, "cyan")), styled(text, (f"\n{detail}" if detail else "", "dim")))
    indented(row)


def describe_cost(usage: Usage, options: RunOptions) -> str:
    if not options.models:
        return "none, with the builtin engine"
    price = "price unknown" if usage.cost is None else f"${usage.cost:.4f}"
    if usage.assumed_cost:
        price += f"; ${usage.assumed_cost:.4f} assumed and counted against max_cost"
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{count(usage.calls, 'model call')} ({usage.cached:,} more from the cache), {tokens}, {price}"
