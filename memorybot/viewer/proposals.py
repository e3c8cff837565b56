"""The list of proposals, and a proposal with its diff, evidence and decisions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from flask import Blueprint, request

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.records import Batch, Proposal
from memorybot.review import outline
from memorybot.review.local import offers
from memorybot.review.stats import counted_offers
from memorybot.store.memory import Offered, effective_offers
from memorybot.tally import people_and_places, tally
from memorybot.viewer.page import NotFoundError, Pagination, current_site, link_quote, page

pages = Blueprint("proposals", __name__)

_PROPOSALS_A_PAGE = 25
_QUOTES_A_PAGE = 10
_STATES = ("pending", "accepted", "rejected", "expired")
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_WORDS = re.compile(r"\w+|\W")


@dataclass
class DiffRow:
    sign: str  # "+", "-", " ", or empty between two hunks.
    text: str = ""
    old: int | None = None
    new: int | None = None
    changed: tuple[int, int] = (0, 0)  # The span of `text` that differs from the line that it pairs with.


@dataclass
class FileDiff:
    name: str
    rows: list[DiffRow]

    def count(self, sign: str) -> int:
        return sum(row.sign == sign for row in self.rows)


@pages.get("/proposals")
def index() -> str:
    site = current_site()
    batches, state = site.batches.get(site.repository()), request.args.get("state", "")
    chosen = latest_offers(batches, state)
    paging = Pagination(len(chosen), _PROPOSALS_A_PAGE)
    tabs = [(name, name.capitalize() or "All", len(latest_offers(batches, name))) for name in ("", *_STATES)]
    return page("proposals", offers=paging.of(chosen), pages=paging, state=state, states=tabs)


@pages.get("/proposals/<name:proposal>")
def detail(proposal: str) -> str:
    site = current_site()
    repository = site.repository()
    if not (history := offers_by_id(site.batches.get(repository)).get(proposal)):
        raise NotFoundError(
            f"No proposal has the id {proposal}.",
            "If it was published in the last five minutes, start `memorybot ui` again.",
        )
    latest = history[-1]
    lesson = latest.proposal.lesson
    with site.store() as store:
        runs = site.runs(repository, store)
        said = sorted(lesson.quotes or runs.quotes(proposal), key=lambda quote: quote.origin.at, reverse=True)
        paging = Pagination(len(lesson.objections) + len(said), _QUOTES_A_PAGE)
        evidence = [link_quote(site, store, quote) for quote in paging.of([*lesson.objections, *said])]
        run = runs.proposing(proposal)
    files, problem = _diffs(repository, latest)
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


def offers_by_id(batches: Sequence[Batch]) -> dict[str, list[Offered]]:
    """Return every time that each proposal was put to people, oldest first."""
    histories: dict[str, list[Offered]] = {}
    for offer in sorted(effective_offers(batches), key=lambda offer: offer.batch.created):
        histories.setdefault(offer.proposal.id, []).append(offer)
    return histories


def latest_offers(batches: Sequence[Batch], state: str) -> list[Offered]:
    """Return each proposal's latest offer, newest first, in this state or, if that is empty, in any."""
    latest = [history[-1] for history in offers_by_id(batches).values()]
    latest.sort(key=lambda offer: offer.batch.created, reverse=True)
    if not state:
        return latest
    # One whose pull request was replaced, or that came back under another id, is in no state.
    current = {offer.name for offer in counted_offers(batches)}
    return [offer for offer in latest if offer.name in current and _state(offer.proposal) == state]


def _state(proposal: Proposal) -> str:
    if proposal.was_merged:
        return "accepted"
    return proposal.outcome if proposal.outcome in _STATES else "pending"


@pages.app_template_filter("kind")
def _kind(proposal: Proposal) -> str:
    return outline.label(proposal) or "Rule"


@pages.app_template_filter("seen")
def _seen(proposal: Proposal) -> str:
    seen = tally(proposal.lesson)
    return "" if seen.is_empty else people_and_places(seen)


pages.add_app_template_filter(outline.place, "place")
pages.add_app_template_filter(outline.describe_load, "load")


def _diffs(repository: Repository, offered: Offered) -> tuple[list[FileDiff], str]:
    """Return the diff against the commit that the proposal was built on, or else its bare edits and why."""
    proposal, problem = offered.proposal, ""
    if not proposal.is_forgotten:
        alone = offered.batch.but(proposals=(proposal.decided("open", offered.batch.created),), end=None)
        try:
            (offer,) = offers(repository, alone)
        except MemorybotError as error:
            problem = error.cause.removesuffix(".")
        else:
            if not offer.problem:
                return parse_patch(offer.diff), ""
            problem = offer.problem
    return [
        FileDiff(hunk.place, _mark_changes([DiffRow(line[0], line[2:]) for line in hunk.lines]))
        for hunk in map(outline.hunk, proposal.edits)
    ], problem


def parse_patch(patch: str) -> list[FileDiff]:
    files: list[FileDiff] = []
    lines = (line for line in patch.split("\n") if not line.startswith("\\"))
    for line in lines:
        if line.startswith("--- "):
            was, now = (header[4:].removesuffix("\t") for header in (line, next(lines)))
            name = f"{was[2:]} (deleted)" if now == "/dev/null" else now[2:]
            files.append(FileDiff(f"{name} (new file)" if was == "/dev/null" else name, []))
        elif header := _HUNK.match(line):
            rows = files[-1].rows
            rows += [DiffRow("")] if rows else []
            rows += _mark_changes(list(_hunk_rows(header, lines)))
    return files


def _hunk_rows(header: re.Match[str], lines: Iterator[str]) -> Iterator[DiffRow]:
    # The header's counts say where it ends, as a removed line may look like a file's header.
    old, old_count, new, new_count = (int(digits or 1) for digits in header.groups())
    ends = old + old_count, new + new_count
    while (old, new) != ends:
        line = next(lines)
        sign = line[0]
        yield DiffRow(sign, line[1:], None if sign == "+" else old, None if sign == "-" else new)
        old, new = old + (sign != "+"), new + (sign != "-")


def _mark_changes(rows: list[DiffRow]) -> list[DiffRow]:
    """Mark what differs in each pair of lines, wherever as many are added as removed."""
    for _, group in groupby(rows, lambda row: row.sign == " "):
        run = list(group)
        removed, added = ([row for row in run if row.sign == sign] for sign in "-+")
        for before, after in zip(removed, added, strict=True) if len(removed) == len(added) else ():
            start = _common_start(before.text, after.text)
            kept = _common_start(before.text[start:][::-1], after.text[start:][::-1])
            if start + kept > min(len(before.text), len(after.text)) / 3:
                before.changed, after.changed = ((start, len(row.text) - kept) for row in (before, after))
    return rows


def _common_start(first: str, second: str) -> int:
    """Return how many characters, in whole words, the two start with in common."""
    pairs = zip(_WORDS.findall(first), _WORDS.findall(second), strict=False)
    return sum(len(word) for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
