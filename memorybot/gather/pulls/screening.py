"""Which pull requests and comments can be evidence at all, before GitHub is asked who wrote them."""

import re

from memorybot.gather.prose import own_words
from memorybot.github.history import Comment, Pull
from memorybot.records import BOX_MARK
from memorybot.redact import excerpt

_COMMAND = re.compile(r"\s*(?:/memorybot\b|@(?:dependabot|renovate)\b)", re.IGNORECASE)
# Their words are a program's, or a copy of another pull request's, whoever's token opened them.
_MACHINE_BRANCH = re.compile(
    r"(?:dependabot|renovate|depfu|changeset-release)/|release-pl(?:ease|z)|snyk-|pre-commit-ci|revert-\d"
    r"|(?:.*/)?(?:backport|cherry-pick)"
)
_COPY_TITLE = re.compile(r"\W*(?:backport|cherry[- ]pick|reapply|reland|revert)\b|.*[(\[]backport\b", re.I)
_COMMENT_LIMIT = 2_000
# "LGTM" and "done, thanks" are not worth a request.
_FEWEST_WORDS = 3


def is_memory_pull(pull: Pull, branch_prefix: str) -> bool:
    return not pull.is_from_fork and (BOX_MARK in pull.body or pull.branch.startswith(branch_prefix))


def has_own_description(pull: Pull) -> bool:
    is_copy = BOX_MARK in pull.body or _MACHINE_BRANCH.match(pull.branch) or _COPY_TITLE.match(pull.title)
    return pull.is_by_person and not is_copy


def comment_text(comment: Comment) -> str:
    """Redacted, or empty if there is nothing in it to learn from."""
    if not comment.is_by_person or BOX_MARK in comment.body or _COMMAND.match(comment.body):
        return ""
    text = "\n".join(own_words(comment.body))
    has_enough = len(text.split()) >= _FEWEST_WORDS or not text.isascii()
    return excerpt(text, _COMMENT_LIMIT) if has_enough else ""
