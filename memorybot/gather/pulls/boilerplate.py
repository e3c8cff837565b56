"""Text that a pull request's author did not write: templates, and what recurs word for word."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import product

from memorybot.gather.prose import blocks
from memorybot.git import OFFLINE, Repository
from memorybot.text import fingerprint
from memorybot.wording import sentences

_TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.\w+|/[^/]+)?", re.IGNORECASE)
_VERSIONS = 10
# An organisation's template lies in another repository, and shows only by recurring.
_RECURRENCES = 3
_MOST_REMEMBERED = 1_000


def key_of(text: str) -> str:
    """A hash, since the bookmark keeps it."""
    return fingerprint(*re.findall(r"\w+", text.casefold()), length=10)


def template_sentences(repository: Repository, base: str) -> set[str]:
    """Of earlier versions too, since a pull request may be older than the template's last edit."""
    paths = [path for path in repository.files(base, OFFLINE) if _TEMPLATE.fullmatch(path)]
    if not paths:
        return set()
    # The present one is fetched if need be, or its sentences would pass for each author's own.
    versions = {repository.read(base, path) or b"" for path in paths}
    with repository.suppress_if_incomplete():
        edits = repository.run("rev-list", f"--max-count={_VERSIONS}", base, "--", *paths, env=OFFLINE)
        for commit, path in product(edits.split(), paths):
            versions.add(repository.read(commit, path, OFFLINE) or b"")
    texts = (each.decode(errors="replace") for each in versions)
    return sentence_keys(block.text for text in texts for block in blocks(text, skip_checklists=False))


def sentence_keys(paragraphs: Iterable[str]) -> set[str]:
    return {key_of(each) for text in paragraphs for line in text.split("\n") for each in sentences(line)}


class Recurring:
    """What several pull requests of one run share. It is remembered, as the next run may see only one."""

    def __init__(self, remembered: Iterable[str]) -> None:
        self._known = dict.fromkeys(remembered)

    @property
    def remembered(self) -> tuple[str, ...]:
        return tuple(self._known)[-_MOST_REMEMBERED:]

    def among(self, keys_by_pull: Iterable[set[str]]) -> set[str]:
        counts = Counter(key for keys in keys_by_pull for key in sorted(keys))
        found = [key for key, number in counts.items() if number >= _RECURRENCES or key in self._known]
        for key in found:
            self._known[key] = self._known.pop(key, None)  # To the end, which is forgotten last.
        return set(found)


def without(known: set[str], paragraphs: Iterable[str]) -> list[str]:
    def own(line: str) -> str:
        return " ".join(each for each in sentences(line) if key_of(each) not in known)

    kept = (
        text if text.startswith("```") else "\n".join(filter(None, map(own, text.split("\n"))))
        for text in paragraphs
    )
    return list(filter(None, kept))
