"""Which names the code has now."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from memorybot.check.symbols.languages import SOURCE_GLOBS, language_of
from memorybot.git import OFFLINE, GitError
from memorybot.knowledge import work_tree
from memorybot.knowledge.tree import Tree

# PCRE limits the size of a pattern.
_NAMES_AT_ONCE = 1000
_MATCH = re.compile(r"([^\0]{1,1000})\0(\d+)\0(\w+)\n?")
# Prose, data and media. They are most of a repository's bytes, so git does not even open them.
_UNREAD = "md mdx mdc markdown rst adoc txt log jsonl snap patch diff map svg lock png jpg jpeg gif webp mp4 pdf wasm"
_UNREAD_GLOBS = tuple(f"*.{each}" for each in _UNREAD.split())
_NOT_LIVE = re.compile(
    r"(?:^|/)(?:docs?/|(?:change(?:log|s)|history|news|readme)[^/]*$|\.\w+(?:rules|ignore)$)"
    r"|(?:^|/)_*(?:fixtures?|test_?data|snapshots)_*/|(?:^|/)\.(?:\w*lint|golangci)[^/]*$",
    re.IGNORECASE,
)


class Present:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._texts: dict[str, str] = {}

    def text(self, path: str) -> str:
        self._load([path])
        return self._texts[path]

    def _load(self, paths: Sequence[str]) -> None:
        tree, stored = self._tree, {}
        for path in paths:
            if path not in self._texts:
                data = None if tree.commit else work_tree.read(tree.repository, path)
                self._texts[path] = (data or b"").decode(errors="replace")
                if data is None and path in tree.entries:
                    stored[path] = tree.entries[path].sha
        blobs = tree.repository.blobs(stored.values())
        self._texts |= {path: blobs.get(sha, b"").decode(errors="replace") for path, sha in stored.items()}

    def unused(self, names: Collection[str]) -> set[str]:
        """Those that no tracked source file has, outside comments."""
        holders = self._holders(names, SOURCE_GLOBS)
        # The first file nearly always settles it.
        self._load([paths[0] for paths in holders.values()])
        return {name for name in names if not any(self._uses(path, name) for path in holders.get(name, ()))}

    def elsewhere(self, names: Collection[str]) -> set[str]:
        """Those that are in what `unused` leaves out: new files, settings, templates, other languages."""
        holders = self._holders(names, [f":!{glob}" for glob in (*SOURCE_GLOBS, *_UNREAD_GLOBS)])
        return {
            name
            for name in names
            if any(self._uses(path, name) for path in (*holders.get(name, ()), *self._unsearched))
        }

    def defined(self, names: Collection[str]) -> set[str]:
        holders = self._holders(names, SOURCE_GLOBS)
        return {
            name
            for name in names
            for path in (*holders.get(name, ()), *self._unsearched)
            if (language := language_of(path)) and language.definition_of(self.text(path), name)
        }

    @cached_property
    def _unsearched(self) -> list[str]:
        """`git grep` passes over untracked files, and those that a sparse checkout leaves out."""
        if self._tree.commit:
            return []
        rows = self._tree.repository.run("ls-files", "-z", "-t").split("\0")
        searched = {row[2:] for row in rows if not row.startswith("S")}
        paths = [path for path in self._tree.paths if path not in searched and language_of(path)]
        self._load(paths)
        return paths

    def _uses(self, path: str, name: str) -> bool:
        if language := language_of(path):
            return language.uses(self.text(path), name)
        if _NOT_LIVE.search(path):
            return False
        if path.endswith(".json"):  # A key or a whole value, and no word in a description.
            return f'"{name}"' in self.text(path)
        lines = (line.strip() for line in self.text(path).split("\n") if name in line)
        return any(not line.startswith(("#", "//", "--", "*", "/*", "<!--")) for line in lines)

    def _holders(self, names: Collection[str], pathspecs: Sequence[str]) -> dict[str, list[str]]:
        """Those that have it nearest their top come first, as a file is read up to there to tell a comment."""
        ordered, holders = sorted(names), dict[str, list[str]]()
        for start in range(0, len(ordered), _NAMES_AT_ONCE):
            for path, name in self._grep(ordered[start : start + _NAMES_AT_ONCE], pathspecs):
                holders.setdefault(name, []).append(path)
        return holders

    def _grep(self, names: list[str], pathspecs: Sequence[str]) -> Iterator[tuple[str, str]]:
        commit = self._tree.commit
        # Generated code is often marked as binary.
        binary = "--text" if pathspecs is SOURCE_GLOBS else "-I"
        where = (binary, "-f", "-", *([commit] if commit else []), "--", *pathspecs)
        try:
            found = self._search("-P", *where, pattern=rf"\b{_trie(names)}\b")
        except GitError:  # This git was built without PCRE, which is ten times as fast.
            found = self._search("-E", "-w", *where, pattern="|".join(names))
        first = {(path, name): number for path, number, name in reversed(_MATCH.findall(found))}
        for path, name in sorted(first, key=lambda each: int(first[each])):
            yield path.removeprefix(f"{commit}:") if commit else path, name

    def _search(self, *arguments: str, pattern: str) -> str:
        plain = ("--no-color", "--line-number", "--no-column", "--no-recurse-submodules", "--no-textconv")
        env = OFFLINE | {"LC_ALL": "C"}
        return (
            self._tree.repository.ask("grep", "-o", "-z", *plain, *arguments, stdin=pattern.encode(), env=env)
            or ""
        )


def _trie(names: list[str]) -> str:
    """A pattern for sorted names that tries each start once. Its groups would be slow if they captured."""
    if len(names) == 1:
        return names[0]
    groups = groupby(names, lambda name: name[:1])
    return f"(?:{'|'.join(first + _trie([name[1:] for name in group]) for first, group in groups)})"
