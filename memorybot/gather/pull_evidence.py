"""Turns what was read of pull requests into evidence. Only the words of those with write access get here."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, product

from memorybot.gather.commits import is_memory_commit
from memorybot.gather.prose import is_generated, own_words, prose_blocks
from memorybot.gather.pull_reader import PullActivity, Remark, has_own_description
from memorybot.gather.work import pull_sighting
from memorybot.git import OFFLINE, LogEntry, Repository
from memorybot.github.history import PastPull
from memorybot.records import Evidence, Origin
from memorybot.redact import excerpt
from memorybot.text import cut_middle, decoded, fingerprint, one_line, sentences

_TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.\w+|/[^/]+)?", re.IGNORECASE)
_TEMPLATE_VERSIONS = 10
# An organisation's template lies in another repository, and shows only by recurring.
_RECURRENCES = 3
_MOST_REMEMBERED = 1_000

_TEXT_LIMIT = 2_000
_REPLIED_TO_LIMIT = 240
_MOST_COMMITS = 30
# Two descriptions of this length do not agree by chance: one is a copy.
_COPY_LENGTH = 200
# A program may greet every pull request from an ordinary account.
_CANNED_LENGTH = 300
_PLAIN_PATH = re.compile(r"[\w./@+()\[\]-]{1,120}")
_NOT_OWN_MESSAGE = re.compile(r"^(?:Revert|Reapply|fixup!|squash!) |\(cherry picked from commit")


class RecurringText:
    """The text that several pull requests of one run share. It is remembered, as the next may see only one."""

    def __init__(self, remembered: Iterable[str]) -> None:
        self._known = dict.fromkeys(remembered)

    @property
    def remembered(self) -> tuple[str, ...]:
        return tuple(self._known)[-_MOST_REMEMBERED:]

    def among(self, keys_by_pull: Iterable[set[str]]) -> set[str]:
        """Return the keys that recur among these pull requests or did before, and remember them."""
        counts = Counter(key for keys in keys_by_pull for key in sorted(keys))
        recurring = [key for key, number in counts.items() if number >= _RECURRENCES or key in self._known]
        for key in recurring:
            self._known[key] = self._known.pop(key, None)  # To the end, which is forgotten last.
        return set(recurring)


def template_sentences(repository: Repository, base: str) -> set[str]:
    """Return the keys of the pull request template's sentences, those of its last versions included."""
    paths = [path for path in repository.files(base, OFFLINE) if _TEMPLATE.fullmatch(path)]
    if not paths:
        return set()
    # The present one is fetched if need be, or its sentences would pass for each author's own.
    versions = {repository.read(base, path) or b"" for path in paths}
    with repository.suppress_if_incomplete():
        edits = repository.commit_ids(base, f"--max-count={_TEMPLATE_VERSIONS}", paths=paths, offline=True)
        for commit, path in product(edits, paths):
            versions.add(repository.read(commit, path, OFFLINE) or b"")
    texts = (decoded(version, "replace") for version in versions)
    return _sentence_keys(block.text for text in texts for block in prose_blocks(text, skip_checklists=False))


def comment_evidence(reading: PullActivity, recurring: RecurringText) -> Iterator[Evidence]:
    """Yield the comments of those with write access, less the canned ones."""
    canned = recurring.among(
        {_text_key(remark.text) for remark in thread.remarks if len(remark.text) >= _CANNED_LENGTH}
        for thread in reading.threads
    )
    for thread in reading.threads:
        earlier: dict[int, Remark] = {}
        for remark in sorted(
            thread.remarks, key=lambda remark: (remark.comment.created_at, remark.comment.id)
        ):
            comment = remark.comment
            is_trusted = reading.writers.get(comment.login) and _text_key(remark.text) not in canned
            root = comment.in_reply_to_id or comment.id
            replied_to = earlier.pop(root, None) if comment.path else None
            if is_trusted:
                yield _comment(thread.pull, remark, replied_to)
                if comment.path:
                    earlier[root] = remark


def authors_evidence(
    reading: PullActivity,
    commits: Mapping[int, Sequence[LogEntry]],
    linked: Collection[str],
    template: set[str],
    recurring: RecurringText,
) -> Iterator[Evidence]:
    """Yield descriptions and commit messages. `linked` commits are evidence already, through their sessions."""
    whole = (thread.pull for thread in reading.threads if thread.whole)
    pulls = {pull.number: pull for pull in whole if has_own_description(pull)}
    bodies = {number: own_words(pull.body) for number, pull in pulls.items()}
    messages = {
        number: [(commit, own_words(commit.message)) for commit in _own_commits(brought)]
        for number, brought in commits.items()
    }
    boilerplate = template | recurring.among(
        _sentence_keys(chain(bodies.get(number, []), *(message for _, message in messages.get(number, []))))
        for number in sorted({*bodies, *messages})
    )
    seen: set[str] = set()
    for number, pull in pulls.items():
        if reading.writers.get(pull.login):
            item = _description(pull, _without_sentences(boilerplate, bodies[number]))
            if item.origin.id not in seen:
                seen.add(item.origin.id)
                yield item
    for number, written in messages.items():
        # A squash commit repeats the title and the description.
        author = pulls.get(number)
        repeated = [author.title, f"{author.title} (#{number})", *bodies[number]] if author else []
        known = boilerplate | _sentence_keys(repeated)
        for commit, message in written:
            text = excerpt("\n".join(_without_sentences(known, message)), _TEXT_LIMIT)
            if text and commit.sha not in linked and commit.message not in seen:
                seen.add(commit.message)
                origin = _origin(number, commit.committed, author.login if author else "").but(
                    id=commit.sha, source=f"commit {commit.sha[:10]}, in pull request {number}", kind="commit"
                )
                yield Evidence(origin=origin, text=text)


def _text_key(text: str) -> str:
    """Return a hash of a text's words, since the bookmark may keep it."""
    return fingerprint(*re.findall(r"\w+", text.casefold()), length=10)


def _sentence_keys(paragraphs: Iterable[str]) -> set[str]:
    return {
        _text_key(sentence)
        for text in paragraphs
        for line in text.split("\n")
        for sentence in sentences(line)
    }


def _without_sentences(known: set[str], paragraphs: Iterable[str]) -> list[str]:
    def own(line: str) -> str:
        return " ".join(sentence for sentence in sentences(line) if _text_key(sentence) not in known)

    kept = (
        text if text.startswith("```") else "\n".join(filter(None, map(own, text.split("\n"))))
        for text in paragraphs
    )
    return list(filter(None, kept))


def _comment(pull: PastPull, remark: Remark, replied_to: Remark | None) -> Evidence:
    comment = remark.comment
    noun = "review" if comment.is_summary else "review comment" if comment.path else "comment"
    # With its text in its id, an edited comment is read again, as the same sighting.
    origin = _origin(pull.number, comment.created_at, comment.login).but(
        id=fingerprint(noun, comment.id, remark.text),
        source=f"{noun} on pull request {pull.number}, by {comment.login}",
        speaker="agent" if is_generated(comment.body) else "human",
        kind="review",
    )
    # An outsider may have named the file.
    place = f"on {excerpt(comment.path, 120)}" if _PLAIN_PATH.fullmatch(comment.path) else ""
    reply = f"in reply to: {cut_middle(one_line(replied_to.text), _REPLIED_TO_LIMIT)}" if replied_to else ""
    return Evidence(origin=origin, text=remark.text, context=", ".join(filter(None, (place, reply))))


def _description(pull: PastPull, paragraphs: Sequence[str]) -> Evidence:
    body = "\n".join(paragraphs)
    text = excerpt(f"{one_line(pull.title)}\n{body}".strip(), _TEXT_LIMIT)
    origin = _origin(pull.number, pull.merged_at or pull.created_at, pull.login).but(
        id=fingerprint("pull", body) if len(body) >= _COPY_LENGTH else fingerprint("pull", pull.number, text),
        source=f"description of pull request {pull.number}, by {pull.login}",
    )
    return Evidence(origin=origin, text=text)


def _own_commits(brought: Sequence[LogEntry]) -> list[LogEntry]:
    """Return the author's own commits, oldest first.

    Git cannot say who has write access, so commits by several people may include an outsider's: none counts.
    """
    by_people = (commit for commit in brought if "[bot]" not in f"{commit.author} {commit.author_email}")
    work = [commit for commit in by_people if len(commit.parents) < 2]
    if len({commit.author for commit in work}) > 1:
        return []
    own = (commit for commit in reversed(work) if not _NOT_OWN_MESSAGE.search(commit.message))
    return [commit for commit in own if not is_memory_commit(commit.message)][:_MOST_COMMITS]


def _origin(number: int, at: datetime, login: str) -> Origin:
    return Origin(
        id="",
        source="",
        sighting=pull_sighting(number),
        agent="github",
        speaker="agent",
        at=at,
        kind="pull",
        person=f"github:{login}" if login else "",
        pull=number,
        private=False,
    )
