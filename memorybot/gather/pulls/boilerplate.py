"""Text that a pull request's author did not write: templates, and what recurs word for word."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from memorybot.gather.prose import blocks
from memorybot.git import OFFLINE, Repository
from memorybot.wording import sentences

_TEMPLATE = re.compile(r"(?:\.github/|docs/)?pull_request_template(?:\.\w+|/[^/]+)?", re.IGNORECASE)
_VERSIONS = 10
# An organisation's template lies in another repository, and shows only by recurring.
RECURRENCES = 3


def _key(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def template_sentences(repository: Repository, base: str) -> set[str]:
    """Of earlier versions too, since a pull request may be older than the template's last edit."""
    paths = [path for path in repository.files(base, OFFLINE) if _TEMPLATE.fullmatch(path)]
    if not paths:
        return set()
    edits = repository.run("rev-list", f"--max-count={_VERSIONS}", base, "--", *paths, env=OFFLINE).split()
    versions = {repository.read(commit, path, OFFLINE) or b"" for commit in edits for path in paths}
    texts = (block.text for each in versions for block in blocks(each.decode(errors="replace"), False))
    return sentence_keys(texts)


def sentence_keys(paragraphs: Iterable[str]) -> set[str]:
    return {_key(each) for text in paragraphs for line in text.split("\n") for each in sentences(line)}


def recurring_sentences(texts: Iterable[Sequence[str]]) -> set[str]:
    """Each text is the paragraphs of one pull request."""
    counts = Counter(key for paragraphs in texts for key in sentence_keys(paragraphs))
    return {key for key, number in counts.items() if number >= RECURRENCES}


def without(known: set[str], paragraphs: Iterable[str]) -> list[str]:
    def own(line: str) -> str:
        return " ".join(each for each in sentences(line) if _key(each) not in known)

    kept = (
        text if text.startswith("```") else "\n".join(filter(None, map(own, text.split("\n"))))
        for text in paragraphs
    )
    return list(filter(None, kept))
