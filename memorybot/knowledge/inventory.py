"""Whether a commit has what a new line refers to. Most names that do not resolve are fine, so doubt means yes."""

import re
from functools import cached_property

from memorybot.knowledge.history import History
from memorybot.knowledge.listing import Listing
from memorybot.knowledge.paths import is_safe_path
from memorybot.knowledge.references import FILE_NAME, Reference, references
from memorybot.knowledge.tasks import Tasks
from memorybot.knowledge.tree import Tree
from memorybot.knowledge.unlisted import Unlisted
from memorybot.text import CODE_SPAN

# A path that starts with one of these is not a package's or a branch's name.
_SOURCE_FOLDERS = frozenset(
    "app apps bin cmd crates docs internal lib packages pkg scripts src test tests tools".split()  # noqa: SIM905
)
_PATH_LIKE = re.compile(r"\w[./]")
_MOST_NAMES = 6
_HOLDERS_NAMED = 2
_MOST_SKIPPED = 200


class Inventory:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._now = Listing(tree.entries)
        self._unlisted = Unlisted(tree)
        self._history = History(tree)
        self._tasks = Tasks(tree, self._history)

    def lacks(self, reference: Reference) -> bool:
        """True only if the line needs the thing, and it surely is not there."""
        if not reference.expected:
            return False
        return self._tasks.lacks(reference) if reference.kind == "task" else self._lacks_path(reference)

    def once_had(self, reference: Reference) -> bool:
        """Whether an earlier commit had it, as far as this clone's history goes. Ask it of what is lacking."""
        if reference.kind != "task":
            return bool(self._gone.meant_by(reference.name))
        return self._tasks.once_had(reference)

    def describe(self, line: str) -> list[str]:
        """Return what the commit has of each name in the line's code spans, as facts for a model. No content."""
        missing = [each.text for each in references(line) if each.kind == "task" and self.lacks(each)]
        spans = (span.strip("`").split() for span in CODE_SPAN.findall(line))
        # Of a command, only its paths: the files need not spell it the same way.
        names = [word for words in spans for word in words if len(words) == 1 or _PATH_LIKE.search(word)]
        return [
            *(f"`{text}` is not a task here" for text in missing),
            *(f"`{name}` {self._whereabouts(name)}" for name in list(dict.fromkeys(names))[:_MOST_NAMES]),
        ]

    def _whereabouts(self, name: str) -> str:
        path = name.removeprefix("./").rstrip("/")
        if path in self._now or _PATH_LIKE.search(name):
            if found := self._now.ending_in(path):
                return f"is the path {min(found, key=lambda each: (each.count('/'), each))}"
            if is_safe_path(path) and self._unlisted.is_ignored(path):
                return "would be ignored by git, as a path"
        if len(self._absent) > _MOST_SKIPPED:
            return "could not be looked for"
        tree = self._tree
        holders = tree.repository.files_holding(tree.commit or "HEAD", name.removesuffix("()"), self._absent)
        nearest = sorted(holders, key=lambda each: (each.count("/"), each))[:_HOLDERS_NAMED]
        return f"is mentioned in {', '.join(nearest)}" if nearest else "is in no file, and is no path"

    @cached_property
    def _absent(self) -> list[str]:
        """The files whose content this clone lacks, as a partial one may."""
        blobs = {path: entry.sha for path, entry in self._tree.entries.items() if entry.is_file}
        present = self._tree.repository.sizes(set(blobs.values()))
        return [path for path, sha in blobs.items() if sha not in present]

    @cached_property
    def _gone(self) -> Listing:
        return Listing(self._history.deleted)

    def _lacks_path(self, reference: Reference) -> bool:
        name = reference.name
        # A file's name alone may be a kind of file, of which there is none just now.
        if "/" not in reference.text or self._now.meant_by(name) or self._unlisted.may_hide(name):
            return False
        first = name.partition("/")[0]
        # Tools look in their hidden folders for files that a project may or may not have.
        is_ours = first in self._now and (first == ".github" or not first.startswith("."))
        is_anchored = is_ours or first in _SOURCE_FOLDERS
        is_shaped = FILE_NAME.search(name) or (reference.text.endswith("/") and "/" in name)
        return reference.kind == "script" or bool(is_anchored and is_shaped) or name in self._gone
