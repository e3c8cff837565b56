"""The list of runs, one as a funnel, and one of its model calls."""

import json
from contextlib import suppress

from flask import Blueprint, request

from memorybot.propose.drops import DROP_TITLES, with_id
from memorybot.records import Funnel, Quote, Run
from memorybot.report.runs import KnownRuns
from memorybot.viewer.evidence import cited
from memorybot.viewer.page import MissingError, current_site, page
from memorybot.viewer.paging import Pagination
from memorybot.viewer.proposals import by_id

pages = Blueprint("runs", __name__)

_RUNS_A_PAGE = 30
_ITEMS_A_PAGE = 10
_CALLS_A_PAGE = 15


@pages.get("/runs")
def index() -> str:
    site = current_site()
    with site.store() as store:
        runs = site.runs(site.repository(), store)
        paging = Pagination.asked(runs.count(), _RUNS_A_PAGE)
        return page(
            "runs", runs=runs.newest(paging.size, paging.offset), warnings=runs.warnings, pages=paging
        )


@pages.get("/runs/<name:run>")
def one(run: str) -> str:
    site, why = current_site(), request.args.get("why", "")
    repository = site.repository()
    offered = by_id(site.batches.get(repository))
    with site.store() as store:
        runs = site.runs(repository, store)
        found = _found(runs, run)
        funnel = found.funnel or Funnel()
        settled = {each.id for each in funnel.proposals} | {each.lesson.id for each in funnel.dropped}
        order = list(DROP_TITLES)
        left_out = (with_id(drop) for drop in funnel.dropped if drop.why != "candidate")
        dropped = (drop for drop in left_out if why in ("", drop.why))
        passed_over = {lesson.id for lesson in store.memory.lessons() if lesson.is_passed}
        lists = {
            "proposals": funnel.proposals,
            "candidates": [drop.lesson for drop in funnel.dropped if drop.why == "candidate"],
            "warnings": funnel.warnings,
            "dropped": sorted(dropped, key=lambda each: order.index(each.why)),
            "lessons": [each for each in funnel.lessons if each.id not in settled],
            "passed": [Quote(text=each.text, origin=each.origin, explicit=False) for each in funnel.passed],
        }
        paging = {name: Pagination.asked(len(items), _ITEMS_A_PAGE, name) for name, items in lists.items()}
        calls = runs.calls(run)
        paging["calls"] = Pagination.asked(len(calls), _CALLS_A_PAGE, "calls")
        return page(
            "run",
            run=found,
            funnel=funnel,
            lists=lists | {"calls": calls},
            pages=paging,
            why=why,
            offered=offered,
            passed_over=passed_over,
            cited=lambda quotes: cited(site, store, quotes),
        )


@pages.get("/runs/<name:run>/calls/<int(min=1, max=1000000):number>")
def call(run: str, number: int) -> str:
    site = current_site()
    with site.store() as store:
        runs = site.runs(site.repository(), store)
        found, calls = _found(runs, run), runs.calls(run, limit=2, offset=number - 1)
    if not calls:
        raise MissingError(
            f"This run has no model call {number:,}.", "The run's page lists those that are kept."
        )
    return page(
        "call",
        run=found,
        call=calls[0],
        reply=_indented(calls[0].reply),
        number=number,
        is_last=not calls[1:],
    )


def _found(runs: KnownRuns, run: str) -> Run:
    if found := runs.get(run):
        return found
    raise MissingError(f"No run has the id {run}.", "The weekly job keeps only its recent runs.")


def _indented(reply: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(reply), indent=2, ensure_ascii=False)
    return reply
