"""The list of proposals, and one with its diff, evidence and decisions."""

from collections.abc import Sequence

from flask import Blueprint, request

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.records import Batch, Proposal
from memorybot.review import outline
from memorybot.review.local import offers
from memorybot.review.stats import counted
from memorybot.store.memory import Offered, standing
from memorybot.tally import people_and_places, tally
from memorybot.viewer import diffs
from memorybot.viewer.evidence import cited
from memorybot.viewer.page import MissingError, current_site, page
from memorybot.viewer.paging import Pagination

pages = Blueprint("proposals", __name__)

_PROPOSALS_A_PAGE = 25
_QUOTES_A_PAGE = 10
_STATES = ("pending", "accepted", "rejected", "expired")


@pages.get("/proposals")
def index() -> str:
    site = current_site()
    batches, state = site.batches.get(site.repository()), request.args.get("state", "")
    chosen = latest_offers(batches, state)
    paging = Pagination.asked(len(chosen), _PROPOSALS_A_PAGE)
    return page(
        "proposals",
        offers=paging.of(chosen),
        pages=paging,
        state=state,
        states=[
            (each, each.capitalize() or "All", len(latest_offers(batches, each))) for each in ("", *_STATES)
        ],
    )


@pages.get("/proposals/<name:proposal>")
def one(proposal: str) -> str:
    site = current_site()
    repository = site.repository()
    if not (history := by_id(site.batches.get(repository)).get(proposal)):
        raise MissingError(
            f"No proposal has the id {proposal}.",
            "If it was published in the last five minutes, start `memorybot ui` again.",
        )
    latest = history[-1]
    lesson = latest.proposal.lesson
    with site.store() as store:
        runs = site.runs(repository, store)
        said = sorted(lesson.quotes or runs.quotes(proposal), key=lambda each: each.origin.at, reverse=True)
        paging = Pagination.asked(len(lesson.objections) + len(said), _QUOTES_A_PAGE)
        evidence = cited(site, store, paging.of([*lesson.objections, *said]))
        run = runs.proposing(proposal)
    files, problem = _change(repository, latest)
    return page(
        "proposal",
        proposal=latest.proposal,
        batch=latest.batch,
        history=history,
        run=run,
        files=files,
        problem=problem,
        evidence=evidence,
        pages=paging,
    )


def by_id(batches: Sequence[Batch]) -> dict[str, list[Offered]]:
    """Every time that each was put to people, oldest first."""
    found: dict[str, list[Offered]] = {}
    for offer in sorted(standing(batches), key=lambda each: each.batch.created):
        found.setdefault(offer.proposal.id, []).append(offer)
    return found


def latest_offers(batches: Sequence[Batch], state: str) -> list[Offered]:
    """Newest first, in one state or in any."""
    latest = sorted(
        (each[-1] for each in by_id(batches).values()), key=lambda each: each.batch.created, reverse=True
    )
    if not state:
        return latest
    # One whose pull request was replaced, or that came back under another id, is in no state.
    current = {each.name for each in counted(batches)}
    return [each for each in latest if each.name in current and _state(each.proposal) == state]


def _state(proposal: Proposal) -> str:
    if proposal.was_merged:
        return "accepted"
    return proposal.outcome if proposal.outcome in _STATES else "pending"


def _change(repository: Repository, offered: Offered) -> tuple[list[diffs.FileDiff], str]:
    """The diff against the commit that it was built on; or else its edits alone, and why."""
    if offered.proposal.is_forgotten:
        return diffs.from_edits(offered.proposal), ""
    alone = offered.batch.but(proposals=(offered.proposal.decided("open", offered.batch.created),), end=None)
    try:
        (offer,) = offers(repository, alone)
    except MemorybotError as error:
        return diffs.from_edits(offered.proposal), error.cause.removesuffix(".")
    if offer.problem:
        return diffs.from_edits(offered.proposal), offer.problem
    return diffs.from_patch(offer.diff), ""


@pages.app_template_filter("kind")
def _kind(proposal: Proposal) -> str:
    return outline.label(proposal) or "Rule"


@pages.app_template_filter("seen")
def _seen(proposal: Proposal) -> str:
    seen = tally(proposal.lesson)
    return "" if seen.is_empty else people_and_places(seen)


pages.add_app_template_filter(outline.place, "place")
pages.add_app_template_filter(outline.tokens, "load")
