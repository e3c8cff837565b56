"""Whether a commit has what a line refers to. Most names that do not resolve are fine, so doubt means yes."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property

from pathspec import GitIgnoreSpec

from memorybot.git import OFFLINE, GitError, Repository, TreeEntry
from memorybot.knowledge.manifests import ANY, RUNNERS, defined, is_manifest, mise_scripts
from memorybot.knowledge.references import FILE_NAME, Reference
from memorybot.text import decoded

_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|out|target|coverage|tmp|\.?venv|\.git|\.env[^/]*)(?:/|$)"
)
# A path that starts with one of these is not a package's or a branch's name.
_SOURCE_FOLDERS = frozenset(
    "app apps bin cmd crates docs internal lib packages pkg scripts src test tests tools".split()  # noqa: SIM905
)
# Names that projects give to scripts, and packages hardly ever to programs.
_SCRIPT_NAME = re.compile(
    r"(?:build|check|clean|dev|e2e|fix|fmt|format|generate|lint|test|type-?check|validate|verify)(?:-|$)|.*:"
)
# These have tasks named like `db:migrate` too.
_OTHER_RUNNERS = re.compile(
    r"(?:^|/)(?:Rakefile|artisan|composer\.json|deno\.jsonc?|nx\.json|gradlew|pom\.xml)$"
)
_NOT_OURS = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|testdata)/")
_PAST_VERSIONS = 20


class Inventory:
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._commit = commit
        self._tasks = cache(self._read_tasks)

    def lacks(self, reference: Reference) -> bool:
        """True only if the line needs the thing, and it surely is not there."""
        if not reference.expected:
            return False
        return self._lacks_task(reference) if reference.kind == "task" else self._lacks_path(reference)

    def once_had(self, reference: Reference) -> bool:
        """Whether an earlier commit had it, as far as this clone's history goes. Ask it of what is lacking."""
        if reference.kind != "task":
            return _has(self._deleted_listing, reference.name)
        return any(self._once_defined(runner, reference.name) for runner in _runners(reference))

    @cached_property
    def _entries(self) -> dict[str, TreeEntry]:
        return self._repository.entries(self._commit)

    @cached_property
    def _listing(self) -> str:
        return _listed(self._entries)

    @cached_property
    def _deleted(self) -> list[str]:
        return self._log("--name-only", "--diff-filter=D", self._commit, "--")

    @cached_property
    def _deleted_listing(self) -> str:
        return _listed(self._deleted)

    def _log(self, *arguments: str) -> list[str]:
        options = ("--format=", "-z", "--no-renames", "--no-show-signature")
        try:
            return self._repository.run("log", *options, *arguments, env=OFFLINE).split("\0")[:-1]
        except GitError:  # A partial clone lacks old trees or files.
            return []

    def _read(self, path: str) -> bytes:
        return self._repository.blob(self._entries[path].sha) or b""

    def _lacks_path(self, reference: Reference) -> bool:
        name = reference.name
        # A file's name alone may be a kind of file, of which there is none just now.
        if "/" not in reference.text or _has(self._listing, name) or self._is_out_of_sight(name):
            return False
        first = name.partition("/")[0]
        # Tools look in their hidden folders for files that a project may or may not have.
        is_ours = f"\0/{first}/" in self._listing and (first == ".github" or not first.startswith("."))
        is_anchored = is_ours or first in _SOURCE_FOLDERS
        is_shaped = FILE_NAME.search(name) or (reference.text.endswith("/") and "/" in name)
        if reference.kind == "script" or (is_anchored and is_shaped):
            return True
        return f"\0/{name}/" in self._deleted_listing

    def _is_out_of_sight(self, name: str) -> bool:
        """Whether it could be there without git listing it."""
        links = (posixpath.basename(path) for path, entry in self._entries.items() if not entry.is_file)
        if _GENERATED.search(name) or not set(name.split("/")[:-1]).isdisjoint(links):
            return True
        # The line may be about any package, so each .gitignore has its say.
        return any(
            spec.match_file(path) or spec.match_file(f"{path}/")
            for folder, spec in self._ignores
            for path in [name.removeprefix(f"{folder}/")]
            if path != name or not folder or not spec.match_file("any-name-at-all")
        )

    @cached_property
    def _ignores(self) -> list[tuple[str, GitIgnoreSpec]]:
        specs = []
        for path in self._entries:
            if posixpath.basename(path) == ".gitignore":
                lines = decoded(self._read(path), "replace").splitlines()
                specs.append((posixpath.dirname(path), GitIgnoreSpec.from_lines(filter(_is_pattern, lines))))
        return specs

    def _manifests(self, runner: str) -> list[str]:
        return [path for path in self._entries if is_manifest(runner, path) and not _NOT_OURS.search(path)]

    def _read_tasks(self, runner: str) -> set[str] | None:
        """Of all workspaces, since a line seldom says where it runs. None if the project has no such runner."""
        found = [defined(runner, path, self._entries, self._read) for path in self._manifests(runner)]
        if runner == "mise" and (scripts := mise_scripts(self._entries, self._read)):
            found.append(scripts)
        return set().union(*found) if found else None

    def _lacks_task(self, reference: Reference) -> bool:
        name = reference.name
        known = [tasks for runner in _runners(reference) if (tasks := self._tasks(runner)) is not None]
        patterns = set().union(*known)
        if not known or _defines(patterns, name):
            return False
        match reference.runner:
            case "any":
                family = name.partition(":")[0]
                has_kin = any(pattern.partition(":")[0] == family for pattern in patterns)
                return has_kin and not any(map(_OTHER_RUNNERS.search, self._entries))
            case "package-or-program":
                is_installed = any(f'"{name}"'.encode() in self._read(p) for p in self._manifests("package"))
                is_script = _SCRIPT_NAME.match(name) or self.once_had(reference)
                return bool(is_script) and not is_installed
        return True

    def _once_defined(self, runner: str, name: str) -> bool:
        if runner == "mise" and name in mise_scripts(self._deleted, lambda _: b""):
            return True
        paths = sorted({path for path in (*self._entries, *self._deleted) if is_manifest(runner, path)})
        names = sorted({f":(glob)**/{posixpath.basename(path)}" for path in paths})
        # `--pickaxe-regex -S` keeps the commits that change how often the name stands alone.
        search = ("--pickaxe-regex", f"-S(^|[^[:alnum:]_-]){name}[^[:alnum:]_-]", f"-{_PAST_VERSIONS}")
        rows = self._log("--raw", "--no-abbrev", *search, self._commit, "--", *names) if names else []
        for facts, path in zip(rows[::2], rows[1::2], strict=True):
            before = {path: self._repository.blob(facts.split()[2]) or b""}
            if is_manifest(runner, path) and name in defined(runner, path, before, before.__getitem__):
                return True
        return False


def _runners(reference: Reference) -> tuple[str, ...]:
    runner = reference.runner or "any"
    return RUNNERS if runner == "any" else (runner.removesuffix("-or-program"),)


def _defines(patterns: set[str], name: str) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns if ANY in pattern)


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _listed(paths: Iterable[str]) -> str:
    return "".join(f"\0/{path}/" for path in paths)


def _has(listing: str, name: str) -> bool:
    """As a file or folder at any depth. Imports leave the extension out, or write `.js` for `.ts`."""
    module = re.sub(r"\.[cm]?jsx?$", "", name)
    is_module = module != name or not FILE_NAME.search(name)
    return f"/{name}/" in listing or (is_module and f"/{module}." in listing)
