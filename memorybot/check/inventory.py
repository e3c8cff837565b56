"""Tells whether a commit has what a new rule refers to."""

import posixpath
import re
from functools import cache, cached_property

from memorybot.check.history import TreeHistory
from memorybot.check.listing import Listing, UnlistedPaths
from memorybot.check.manifests import defines, is_manifest, mise_scripts, runners_of, tasks_defined_in
from memorybot.check.path_syntax import FILE_NAME
from memorybot.check.references import Reference, references
from memorybot.instructions.paths import is_safe_path, is_vendored
from memorybot.instructions.tree import FileTree
from memorybot.text import CODE_SPAN

# Names that projects give to scripts, and packages hardly ever to programs.
_SCRIPT_NAME = re.compile(
    r"(?:build|check|clean|dev|e2e|fix|fmt|format|generate|lint|test|type-?check|validate|verify)(?:-|$)|.*:"
)
# These have tasks named like `db:migrate` too.
_OTHER_RUNNERS = re.compile(
    r"(?:^|/)(?:Rakefile|artisan|composer\.json|deno\.jsonc?|nx\.json|gradlew|pom\.xml)$"
)
_PAST_VERSIONS = 20


# A path that starts with one of these is not a package's or a branch's name.
_SOURCE_FOLDERS = frozenset(
    "app apps bin cmd crates docs internal lib packages pkg scripts src test tests tools".split()  # noqa: SIM905
)
_PATH_LIKE = re.compile(r"\w[./]")
_MOST_NAMES = 6
_HOLDERS_NAMED = 2
_MOST_SKIPPED = 200


class Inventory:
    """The paths and tasks of one commit. Most names that do not resolve are fine, so a doubtful one passes."""

    def __init__(self, tree: FileTree) -> None:
        self._tree = tree
        self._now = Listing(tree.entries)
        self._unlisted = UnlistedPaths(tree)
        self._history = TreeHistory(tree)
        self._tasks = cache(self._read_tasks)

    def lacks(self, reference: Reference) -> bool:
        """Return whether the line needs the thing, and it surely is not there."""
        if not reference.expected:
            return False
        return self._lacks_task(reference) if reference.kind == "task" else self._lacks_path(reference)

    def once_had(self, reference: Reference) -> bool:
        """Return whether an earlier commit had a thing that is lacking, as far as this clone's history goes."""
        if reference.kind != "task":
            return bool(self._gone.meant_by(reference.name))
        runners = runners_of(reference.runner or "any")
        return any(self._once_defined(runner, reference.name) for runner in runners)

    def describe(self, line: str) -> list[str]:
        """Return what the commit has of each name in the line's code spans, as facts for a model. No content."""
        missing = [task.text for task in references(line) if task.kind == "task" and self.lacks(task)]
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
            if paths := self._now.ending_in(path):
                return f"is the path {min(paths, key=_shallowest_first)}"
            if is_safe_path(path) and self._unlisted.is_ignored(path):
                return "would be ignored by git, as a path"
        if len(self._absent) > _MOST_SKIPPED:
            return "could not be looked for"
        tree = self._tree
        holders = tree.repository.files_holding(tree.commit or "HEAD", name.removesuffix("()"), self._absent)
        nearest = sorted(holders, key=_shallowest_first)[:_HOLDERS_NAMED]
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

    def _lacks_task(self, reference: Reference) -> bool:
        name, runners = reference.name, runners_of(reference.runner or "any")
        known = [tasks for runner in runners if (tasks := self._tasks(runner)) is not None]
        patterns = set().union(*known)
        if not known or defines(patterns, name):
            return False
        match reference.runner:
            case "any":
                family = name.partition(":")[0]
                has_family = any(pattern.partition(":")[0] == family for pattern in patterns)
                return has_family and not any(map(_OTHER_RUNNERS.search, self._tree.paths))
            case "package-or-program":
                manifests = map(self._tree.content, self._manifests("package"))
                is_installed = any(f'"{name}"'.encode() in manifest for manifest in manifests)
                return not is_installed and bool(_SCRIPT_NAME.match(name) or self.once_had(reference))
        return True

    def _manifests(self, runner: str) -> list[str]:
        return [path for path in self._tree.paths if is_manifest(runner, path) and not is_vendored(path)]

    def _read_tasks(self, runner: str) -> set[str] | None:
        """Return the tasks of all workspaces, as a line seldom says where it runs. None if it is not in use."""
        tree = self._tree
        tasks = [
            tasks_defined_in(runner, path, tree.entries, tree.content) for path in self._manifests(runner)
        ]
        if runner == "mise" and (scripts := mise_scripts(tree.paths, tree.content)):
            tasks.append(scripts)
        return set().union(*tasks) if tasks else None

    def _once_defined(self, runner: str, name: str) -> bool:
        if runner == "mise" and name in mise_scripts(self._history.deleted, lambda _: b""):
            return True
        paths = (*self._tree.paths, *self._history.deleted)
        globs = sorted({f"**/{posixpath.basename(path)}" for path in paths if is_manifest(runner, path)})
        # `--pickaxe-regex -S` keeps the commits that change how often the name stands alone.
        search = ("--pickaxe-regex", f"-S(^|[^[:alnum:]_-]){name}[^[:alnum:]_-]", f"-{_PAST_VERSIONS}")
        for _, path, old, _ in self._history.log(*search, paths=globs, magic="glob") if globs else []:
            before = {path: self._tree.repository.blob(old) if old else b""}
            if is_manifest(runner, path) and name in tasks_defined_in(
                runner, path, before, before.__getitem__
            ):
                return True
        return False


def _shallowest_first(path: str) -> tuple[int, str]:
    return path.count("/"), path
