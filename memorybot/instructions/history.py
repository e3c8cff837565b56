"""What git's history knows of the repository's writing."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import accumulate

from memorybot.git import OFFLINE, Repository
from memorybot.instructions.markdown import Document
from memorybot.records import Passage


class InstructionHistory:
    def __init__(self, repository: Repository, base: str) -> None:
        self._repository = repository
        self._base = base
        self._passages = cache(self._read)
        self._parsed = cache(_passages_in)
        self._changed: dict[str, list[str]] = {}

    def _read(self, commit: str, file: str) -> list[Passage]:
        return self._parsed(self._repository.read(commit, file) or b"", file)

    @cached_property
    def _mainline(self) -> tuple[list[str], list[int]]:
        """Oldest first, each with the earliest date from there on, since clocks differ."""
        rows = self._repository.run("rev-list", "--first-parent", "--timestamp", self._base, "--").split()
        return rows[1::2][::-1], list(accumulate(map(int, rows[::2]), min))[::-1]

    def had(self, file: str, sentence: str, moment: datetime) -> bool:
        """Whether the base branch said this by then. Before its first commit there is no telling, so it did."""
        commits, dates = self._mainline
        if not (before := bisect_right(dates, moment.timestamp())):
            return True
        commit = commits[before - 1]
        if not self._passages(commit, file):
            file = self._repository.renamed(file, self._base, commit) or file
        return any(sentence in each.text for each in self._passages(commit, file))

    def written_by(self, commits: Sequence[str]) -> Iterator[Passage]:
        """What these commits, oldest first, added to Markdown files and left there, and the base lacks."""
        touched: dict[str, list[str]] = {}
        self._list_changed([each for each in commits if each not in self._changed])
        for commit in commits:
            for file in self._changed[commit]:
                touched.setdefault(file, []).append(commit)
        for file, its_commits in touched.items():
            first, last = its_commits[0], its_commits[-1]
            if self._repository.is_ancestor(last, self._base):
                continue
            known = {each.text for at in (f"{first}^", self._base) for each in self._passages(at, file)}
            yield from (
                each.but(commit=last) for each in self._passages(last, file) if each.text not in known
            )

    def _list_changed(self, commits: Sequence[str]) -> None:
        """Nothing, for a commit that this clone does not have."""
        if not commits:
            return
        self._changed |= {each: [] for each in commits}
        wanted = "".join(f"{each}^{{commit}}\n" for each in commits).encode()
        with self._repository.suppress_if_incomplete():
            ids = self._repository.run("cat-file", "--batch-check=%(objectname)", stdin=wanted, env=OFFLINE)
            known = {each: sha for each, sha in zip(commits, ids.split("\n"), strict=True) if " " not in sha}
            found: dict[str, list[str]] = {sha: [] for sha in known.values()}
            listing = ("diff-tree", "--stdin", "-r", "-z", "--name-only", "--", "*.md", "*.mdc", "*.mdx")
            fields = self._repository.run(*listing, stdin="\n".join([*found, ""]).encode(), env=OFFLINE)
            files: list[str] = []
            for field in fields.split("\0")[:-1]:  # A commit's id, and then its files.
                if field in found:
                    files = found[field]
                else:
                    files.append(field)
            self._changed |= {each: found[sha] for each, sha in known.items()}


def _passages_in(content: bytes, file: str) -> list[Passage]:
    return list(Document(content).passages(file))
