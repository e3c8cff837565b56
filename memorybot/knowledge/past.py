"""What git's history knows of the repository's writing."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache

from memorybot.git import OFFLINE, GitError, Repository
from memorybot.knowledge.markdown import Document
from memorybot.records import Passage


class Past:
    def __init__(self, repository: Repository, base: str) -> None:
        self._repository = repository
        self._base = base
        self._passages = cache(self._read)
        self._changed = cache(self._list_changed)

    def _read(self, commit: str, file: str) -> list[Passage]:
        return list(Document(self._repository.read(commit, file) or b"").passages(file))

    def had(self, file: str, sentence: str, moment: datetime) -> bool:
        """Whether the base branch said this by then. Before its first commit there is no telling, so it did."""
        commit = self._repository.as_it_was(self._base, moment)
        if commit is None:
            return True
        if not self._passages(commit, file):
            file = self._repository.renamed(file, self._base, commit) or file
        return any(sentence in each.text for each in self._passages(commit, file))

    def written_by(self, commits: Sequence[str]) -> Iterator[Passage]:
        """What these commits, oldest first, added to Markdown files and left there, and the base lacks."""
        touched: dict[str, list[str]] = {}
        for commit in commits:
            for file in self._changed(commit):
                touched.setdefault(file, []).append(commit)
        for file, its_commits in touched.items():
            first, last = its_commits[0], its_commits[-1]
            if self._repository.is_ancestor(last, self._base):
                continue
            known = {each.text for at in (f"{first}^", self._base) for each in self._passages(at, file)}
            yield from (
                each.but(commit=last) for each in self._passages(last, file) if each.text not in known
            )

    def _list_changed(self, commit: str) -> list[str]:
        """Nothing, if this clone does not have the commit."""
        listing = ("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--end-of-options", commit)
        try:
            changed = self._repository.run(*listing, "--", "*.md", "*.mdc", "*.mdx", env=OFFLINE)
        except GitError:
            return []
        return changed.split("\0")[:-1]
