"""Pushes a batch that the ledger knows, and opens its pull request. Each step is safe to repeat."""

import html
import re
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from memorybot.config import url_variable
from memorybot.errors import MemorybotError
from memorybot.git import remote
from memorybot.github.connection import GitHubError
from memorybot.github.pulls import PullRequest
from memorybot.instructions.paths import is_skill, matcher
from memorybot.records import Audience, Batch
from memorybot.review import body, branch, markers
from memorybot.review.branch import has_persons_commits
from memorybot.review.context import PullRequestContext
from memorybot.review.remote_branch import look, push
from memorybot.text import count, decoded

_PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")
_OWNER = re.compile(r"@[\w-]+(?:/[\w.-]+)?")


def reviewers(desk: PullRequestContext, batch: Batch) -> list[str]:
    """Logins, and teams as `organisation/name`."""
    names = desk.settings.reviewers
    if names is None:
        found = (desk.repository.read(desk.base.commit, place) for place in _PLACES)
        data = next((each for each in found if each is not None), b"")
        text = decoded(data, "replace")
        files = (edit.file for each in batch.proposals for edit in each.edits)
        names = [name for file in files for name in owners_of(text, file)]
    return list(dict.fromkeys(name.removeprefix("@") for name in names))


def owners_of(text: str, path: str) -> list[str]:
    """The last line that matches decides. Owners given by e-mail address cannot be asked."""
    matching = [owners for pattern, owners in _rules(text) if _matches(pattern, path)]
    return [name for name in matching[-1] if _OWNER.fullmatch(name)] if matching else []


def _rules(text: str) -> Iterator[tuple[str, list[str]]]:
    for line in text.splitlines():
        if words := re.findall(r"(?:\\.|\S)+", re.split(r"(?:^|\s)#", line)[0]):
            yield words[0], words[1:]


def _matches(pattern: str, path: str) -> bool:
    # Unlike in .gitignore, `docs/*` stops at the folder's own files, and neither `!` nor `[ ]` works.
    if pattern.startswith("!") or "[" in pattern:
        return False
    if pattern.endswith("/*") and "**" not in pattern and path.count("/") != pattern.lstrip("/").count("/"):
        return False
    return matcher([pattern]).match_file(path)


_WEBHOOK = "MEMORYBOT_SLACK_WEBHOOK"

_SLACK_SECONDS = 15


def announce(desk: PullRequestContext, batch: Batch, pull: PullRequest, held: int) -> list[Audience]:
    """Returns who need not be told again. Asking for a review twice would keep a pull request from being idle."""
    ways: dict[Audience, Callable[[], bool]] = {
        "reviewers": lambda: _ask(desk, batch, pull),
        "slack": lambda: _tell_slack(desk, lambda: _notice(desk, batch, pull, reviewers(desk, batch), held)),
    }
    return [each for each, tell in ways.items() if each not in batch.announced and tell()]


def announce_held(desk: PullRequestContext, held: int) -> None:
    """For a week with no new pull request to announce."""
    _tell_slack(desk, lambda: f"memorybot, for {desk.github.name}: {held_notice(held)}")


def held_notice(held: int) -> str:
    return (
        f"{count(held, 'private rule')} from sessions or notes {'waits' if held == 1 else 'wait'} to be read,"
        " since the repository is public. While no memory pull request is open,"
        " run `memorybot run --publish` in a terminal that has the team's key."
    )


def _ask(desk: PullRequestContext, batch: Batch, pull: PullRequest) -> bool:
    for name in (each for each in reviewers(desk, batch) if each.lower() != pull.author.login.lower()):
        try:
            desk.pulls.request_review(pull, name)
        except MemorybotError as error:
            desk.warn(f"{name} was not asked to review. {error.cause}")
            if not (isinstance(error, GitHubError) and error.is_final):
                return False
    return True


def _tell_slack(desk: PullRequestContext, text: Callable[[], str]) -> bool:
    try:
        if url := url_variable(_WEBHOOK):
            _post(url, text())
    except MemorybotError as error:
        desk.warn(f"Slack was not told. {error}")
        return False
    return True


def _notice(desk: PullRequestContext, batch: Batch, pull: PullRequest, people: list[str], held: int) -> str:
    """It holds no proposal: a channel may have other readers than the repository."""
    ids = {name.removeprefix("@").lower(): each for name, each in desk.settings.slack_ids.items()}
    tags = [_tag(ids[name.lower()]) if name.lower() in ids else name for name in people]
    is_mixed = any(each.is_cleanup or is_skill(each.edit.file) for each in batch.live)
    rules = count(len(batch.live), "change" if is_mixed else "rule")
    verb = "take back" if any(each.is_cleanup for each in batch.live) else "remove"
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


def open_pull(desk: PullRequestContext, batch: Batch, text: str) -> PullRequest:
    pushed = look(desk, batch)
    if pushed.tip is None and has_persons_commits(desk.repository, batch):
        remote.push_branch(desk.repository, desk.repository.tip(batch.branch), batch.branch, expected=None)
    elif pushed.is_ours and pushed.ids != batch.offered_ids:
        push(desk, batch, pushed)
    title = branch.title(batch, desk.settings.pr_title)
    return desk.pulls.open(batch.branch, desk.base_branch, title, text, draft=not batch.undoes)


def with_boxes(desk: PullRequestContext, pull: PullRequest, text: str) -> PullRequest:
    """For one that a person opened from the pushed branch, or whose boxes were all deleted."""

    def joined(theirs: str) -> str:
        both = f"{text}\n{theirs}"
        return theirs if markers.boxes(theirs) or len(both.encode()) > body.MAX_LENGTH else both

    return desk.pulls.edit(pull.number, joined)
