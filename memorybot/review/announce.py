"""Tells people about a new pull request, and about rules that wait to be released. No failure here stops a run."""

import html
from collections.abc import Callable
from urllib.parse import urlsplit

from memorybot.config import url_variable
from memorybot.errors import MemorybotError
from memorybot.github.connection import GitHubError
from memorybot.github.pulls import PullRequest
from memorybot.knowledge.paths import is_skill
from memorybot.records import Audience, Batch
from memorybot.review.desk import Desk
from memorybot.review.reviewers import reviewers
from memorybot.text import count

_WEBHOOK = "MEMORYBOT_SLACK_WEBHOOK"

_SLACK_SECONDS = 15


def announce(desk: Desk, batch: Batch, pull: PullRequest, held: int) -> list[Audience]:
    """Returns who need not be told again. Asking for a review twice would keep a pull request from being idle."""
    ways: dict[Audience, Callable[[], bool]] = {
        "reviewers": lambda: _ask(desk, batch, pull),
        "slack": lambda: _tell_slack(desk, lambda: _notice(desk, batch, pull, reviewers(desk, batch), held)),
    }
    return [each for each, tell in ways.items() if each not in batch.announced and tell()]


def announce_held(desk: Desk, held: int) -> None:
    """For a week with no new pull request to announce."""
    _tell_slack(desk, lambda: f"memorybot, for {desk.github.name}: {held_notice(held)}")


def held_notice(held: int) -> str:
    return (
        f"{count(held, 'private rule')} from sessions or notes {'waits' if held == 1 else 'wait'} to be read,"
        " since the repository is public. While no memory pull request is open,"
        " run `memorybot run --publish` in a terminal that has the team's key."
    )


def _ask(desk: Desk, batch: Batch, pull: PullRequest) -> bool:
    for name in (each for each in reviewers(desk, batch) if each.lower() != pull.author.login.lower()):
        try:
            desk.pulls.request_review(pull, name)
        except MemorybotError as error:
            desk.warn(f"{name} was not asked to review. {error.cause}")
            if not (isinstance(error, GitHubError) and error.is_final):
                return False
    return True


def _tell_slack(desk: Desk, text: Callable[[], str]) -> bool:
    try:
        if url := url_variable(_WEBHOOK):
            _post(url, text())
    except MemorybotError as error:
        desk.warn(f"Slack was not told. {error}")
        return False
    return True


def _notice(desk: Desk, batch: Batch, pull: PullRequest, people: list[str], held: int) -> str:
    """It holds no proposal: a channel may have other readers than the repository."""
    ids = {name.removeprefix("@").lower(): each for name, each in desk.settings.slack_ids.items()}
    tags = [_tag(ids[name.lower()]) if name.lower() in ids else name for name in people]
    is_mixed = any(each.is_upkeep or is_skill(each.edit.file) for each in batch.live)
    rules = count(len(batch.live), "change" if is_mixed else "rule")
    verb = "take back" if any(each.is_upkeep for each in batch.live) else "remove"
    news = f"would {verb} {rules} merged without being accepted" if batch.undoes else f"proposes {rules}"
    link = f"<{html.escape(pull.url, quote=False)}|{desk.github.name} #{pull.number}>"
    lines = (
        f"memorybot {news}: {link}",
        tags and f"To review: {', '.join(tags)}",
        held and held_notice(held),
    )
    return "\n".join(line for line in lines if line)


def _tag(slack_id: str) -> str:
    return f"<!subteam^{slack_id}>" if slack_id.startswith("S") else f"<@{slack_id}>"


def _post(url: str, text: str) -> None:
    import requests  # Slow to load, and most runs post nothing.

    # The URL is a secret, and the errors of requests repeat it.
    remedy = f"Check {_WEBHOOK}; the next weekly run tries again."
    try:
        reply = requests.post(url, json={"text": text}, timeout=_SLACK_SECONDS, allow_redirects=False)
    except requests.RequestException:
        raise MemorybotError(f"{urlsplit(url).hostname} could not be reached.", remedy) from None
    if reply.status_code >= 300:
        raise MemorybotError(f"It answered {reply.status_code}.", remedy)
