"""The first page: whether the bot earns its place."""

from flask import Blueprint

from memorybot.viewer import charts
from memorybot.viewer.page import current_site, page
from memorybot.viewer.paging import Pagination
from memorybot.viewer.proposals import latest_offers

pages = Blueprint("scorecard", __name__)

_RULES_A_PAGE = 15
_REASONS_A_PAGE = 6
_GLANCE_SECONDS = 0.3


@pages.get("/")
def index() -> str:
    site = current_site()
    # Where counting is known to be slow, it waits only to learn whether anything has changed.
    is_slow = site.patience is not None and site.scorecard.seconds > site.patience
    site.counting.run(_GLANCE_SECONDS if is_slow else site.patience)
    is_counting, card = site.counting.is_running, site.scorecard.latest
    if card is None:
        return page("counting")
    return page(
        "scorecard",
        card=card,
        is_counting=is_counting,
        pending=latest_offers(site.batches.get(site.repository()), "pending"),
        weeks=charts.acceptance(card.by_week),
        tokens=charts.tokens(card.tokens, card.token_budget),
        rule_pages=Pagination.asked(len(card.rules), _RULES_A_PAGE),
        reason_pages=Pagination.asked(len(card.rejections), _REASONS_A_PAGE, "reasons"),
    )
