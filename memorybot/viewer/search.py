"""The search form and its hits."""

from datetime import date

from flask import Blueprint, request

from memorybot.report.search.search import Filters
from memorybot.viewer.evidence import turn_url
from memorybot.viewer.page import current_site, page
from memorybot.viewer.paging import Pagination

pages = Blueprint("search", __name__)

_HITS_A_PAGE = 15


@pages.get("/search")
def index() -> tuple[str, int]:
    site = current_site()
    form = {name: request.args.get(name, "").strip() for name in ("q", "file", "agent", "since", "until")}
    with site.store() as store:
        agents = store.catalog.agents()
    shown = {"form": form, "agents": agents, "found": None, "problem": ""}
    try:
        since, until = (date.fromisoformat(form[name]) if form[name] else None for name in ("since", "until"))
    except ValueError:
        return page("search", **shown | {"problem": "Give each date as YYYY-MM-DD."}), 400
    if any(form.values()):
        site.indexing.run(site.patience)
        is_whole = not site.indexing.is_running
        filters = Filters(file=form["file"], agent=form["agent"], since=since, until=until)
        offset = (max(request.args.get("page", 1, type=int), 1) - 1) * _HITS_A_PAGE
        found = site.search.find(form["q"], filters, offset, _HITS_A_PAGE)
        paging = Pagination.asked(found.total, _HITS_A_PAGE)
        if paging.offset != offset:  # It asked for a page past the last.
            found = site.search.find(form["q"], filters, paging.offset, _HITS_A_PAGE)
        shown |= {"found": found, "pages": paging, "is_whole": is_whole}
    return page("search", turn_url=turn_url, **shown), 200
