"""What git's history knows of the repository's writing."""

from collections.abc import Iterator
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

    def _read(self, commit: str, file: str) -> list[Passage]:
        return list(Document(self._repository.read(commit, file) or b"").passages(file))

    def had(self, passage: Passage, moment: datetime) -> bool:
        """Whether the base branch said this by then. Before its first commit there is no telling, so it did."""
        commit = self._repository.as_it_was(self._base, moment)
        if commit is None:
            return True
        file = passage.file
        if not self._passages(commit, file):
            file = self._repository.renamed(file, self._base, commit) or file
        return any(each.text == passage.text for each in self._passages(commit, file))

    def written_by(self, commit: str) -> Iterator[Passage]:
        """What a commit added to Markdown files; nothing if this clone does not have it."""
        listing = ("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--diff-filter=AM", commit)
        try:
            changed = self._repository.run(*listing, "--", "*.md", "*.mdc", "*.mdx", env=OFFLINE)
        except GitError:
            return
        for file in filter(None, changed.split("\0")):
            known = {each.text for at in (f"{commit}^", self._base) for each in self._passages(at, file)}
            yield from (
                each.but(commit=commit) for each in self._passages(commit, file) if each.text not in known
            )
