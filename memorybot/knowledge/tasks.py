"""Which of a project's own tasks there are, and were."""

import posixpath
import re
from functools import cache

from memorybot.knowledge.history import History
from memorybot.knowledge.manifests import defined, defines, is_manifest, mise_scripts, runners_of
from memorybot.knowledge.paths import is_vendored
from memorybot.knowledge.references import Reference
from memorybot.knowledge.tree import Tree

# Names that projects give to scripts, and packages hardly ever to programs.
_SCRIPT_NAME = re.compile(
    r"(?:build|check|clean|dev|e2e|fix|fmt|format|generate|lint|test|type-?check|validate|verify)(?:-|$)|.*:"
)
# These have tasks named like `db:migrate` too.
_OTHER_RUNNERS = re.compile(
    r"(?:^|/)(?:Rakefile|artisan|composer\.json|deno\.jsonc?|nx\.json|gradlew|pom\.xml)$"
)
_PAST_VERSIONS = 20


class Tasks:
    def __init__(self, tree: Tree, history: History) -> None:
        self._tree = tree
        self._read = tree.content
        self._history = history
        self._tasks = cache(self._read_tasks)

    def once_had(self, reference: Reference) -> bool:
        return any(
            self._once_defined(runner, reference.name) for runner in runners_of(reference.runner or "any")
        )

    def _manifests(self, runner: str) -> list[str]:
        return [path for path in self._tree.paths if is_manifest(runner, path) and not is_vendored(path)]

    def _read_tasks(self, runner: str) -> set[str] | None:
        """Of all workspaces, since a line seldom says where it runs. None if the project has no such runner."""
        found = [defined(runner, path, self._tree.entries, self._read) for path in self._manifests(runner)]
        if runner == "mise" and (scripts := mise_scripts(self._tree.paths, self._read)):
            found.append(scripts)
        return set().union(*found) if found else None

    def lacks(self, reference: Reference) -> bool:
        name = reference.name
        known = [
            tasks
            for runner in runners_of(reference.runner or "any")
            if (tasks := self._tasks(runner)) is not None
        ]
        patterns = set().union(*known)
        if not known or defines(patterns, name):
            return False
        match reference.runner:
            case "any":
                family = name.partition(":")[0]
                has_kin = any(pattern.partition(":")[0] == family for pattern in patterns)
                return has_kin and not any(map(_OTHER_RUNNERS.search, self._tree.paths))
            case "package-or-program":
                is_installed = any(f'"{name}"'.encode() in self._read(p) for p in self._manifests("package"))
                is_script = _SCRIPT_NAME.match(name) or self.once_had(reference)
                return bool(is_script) and not is_installed
        return True

    def _once_defined(self, runner: str, name: str) -> bool:
        if runner == "mise" and name in mise_scripts(self._history.deleted, lambda _: b""):
            return True
        paths = sorted(
            {path for path in (*self._tree.paths, *self._history.deleted) if is_manifest(runner, path)}
        )
        names = sorted({f"**/{posixpath.basename(path)}" for path in paths})
        # `--pickaxe-regex -S` keeps the commits that change how often the name stands alone.
        search = ("--pickaxe-regex", f"-S(^|[^[:alnum:]_-]){name}[^[:alnum:]_-]", f"-{_PAST_VERSIONS}")
        for _, path, old, _ in self._history.log(*search, paths=names, magic="glob") if names else []:
            before = {path: (old and self._tree.repository.blob(old)) or b""}
            if is_manifest(runner, path) and name in defined(runner, path, before, before.__getitem__):
                return True
        return False
