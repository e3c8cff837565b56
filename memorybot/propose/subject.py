"""Which part of the repository a lesson is about, going by what it names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from memorybot.knowledge.files import Files
from memorybot.knowledge.tree import folders_above
from memorybot.records import Lesson

EVERYWHERE = re.compile(
    r"\b(?:(?:in|for|across|throughout) (?:this|the|our) (?:whole |entire )?(?:repo|repository|monorepo|project"
    r"|codebase)\b(?!['\u2019]s| root)|(?:repo|repository|project)-wide|(?:every|any)where(?! (?:in|under|inside)\b)"
    r"|(?:every|all|any|each|other) (?:other )?(?:package|crate|folder|app)s?\b(?![.-]\w))",
    re.IGNORECASE,
)
_NAME = re.compile(r"`([^`\n]+)`|[\w@.][\w@./*-]*")
_PACKAGE_NAME = re.compile(r"""^[ \t\r{]*"?name"?\s*[:=]\s*["']([^"'\n]+)""", re.MULTILINE)
_KIND_OF_PART = re.compile(r" (?:package|crate|module|app|service|workspace|folder|directory)\b")
_CLAUSE_END = re.compile(r"[,;:.]\s(?!(?:not|never|or|and) (?:in|under|into)\b)")
# The words before a name, where they send an agent to that place and do not speak of work in it.
_SENDS = re.compile(
    r"(?:\b(?:put|place[ds]?|keep|kept|stored?|saved?|add(?:ed)?|created?|write|written|define[ds]?|register(?:ed)?"
    r"|document(?:ed)?|declared?|list(?:ed)?|look|find|found)\b.{0,400}\b(?:in|under|inside|at)"
    r"|\b(?:go(?:es)?|lives?|belongs?|is|are|stays?|sits?)(?: \w+)? (?:in|under|inside|at)"
    r"|\b(?:from|to|into|via|through|with|like|see|read|check|consult|follow|use|reuse|prefer|import|call|run"
    r"|update|regenerate|rebuild|build|install|instead of|not)"
    r"|\b(?:use|reuse|call|import) (?:the|our) .{0,400}\bin)"
    r"(?: (?:the|our|a))?\s*$",
    re.IGNORECASE,
)


class Subjects:
    def __init__(self, files: Files) -> None:
        self._files = files

    def of(self, lesson: Lesson) -> list[str]:
        """The files and folders that the lesson keeps to; none if it must be known everywhere."""
        said = " ".join([lesson.text, *(quote.text for quote in lesson.quotes)])
        if lesson.kind in ("pointer", "skill") or EVERYWHERE.search(said):
            return []
        touched = [f"/{file}" for quote in lesson.quotes for file in quote.origin.setting.files]
        named = self._named(lesson.text, [file.replace("\\", "/") for file in touched])
        return [path for path, sends in named if not sends]

    def folder_of(self, paths: Sequence[str]) -> str:
        """The deepest that holds them all."""
        folders = [path if self._files.inside(path) else posixpath.dirname(path) for path in paths]
        return posixpath.commonpath(folders) if folders else ""

    def _named(self, text: str, touched: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """Each path that the text names, and whether it sends the agent there."""
        for match in _NAME.finditer(text):
            name = (match[1] or match[0].rstrip(".")).removeprefix("./")
            is_marked = bool(match[1] or re.search(r"[/._]", name) or _KIND_OF_PART.match(text, match.end()))
            path = self._path(name) if is_marked else self._plain_word(name, touched)
            if path:
                yield path, bool(_SENDS.search(_CLAUSE_END.split(text[: match.start()])[-1]))

    def _plain_word(self, word: str, touched: Sequence[str]) -> str | None:
        """Such as "core" or "docs", which names a package only if the work was there."""
        folders = self._packages.get(word.lower(), set())
        folder = next(iter(folders)) if len(folders) == 1 else None
        is_confirmed = bool(touched) and all(f"/{folder}/" in file for file in touched)
        return folder if "-" in word or is_confirmed else None

    def _path(self, name: str) -> str | None:
        if "*" in name:
            name = posixpath.dirname(name.partition("*")[0]) + "/"
        path = name.strip("/")
        if "/" in name and (self._files.inside(path) or self._files.real(path)):
            return path
        found = self._packages.get(name.lower()) or {
            each
            for each in self._by_name.get(posixpath.basename(path), ())
            if f"/{each}".endswith(f"/{path}")
        }
        return next(iter(found)) if len(found) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, set[str]]:
        paths = defaultdict(set)
        for path in {each for file in self._files.ours for each in (file, *folders_above(file))}:
            paths[posixpath.basename(path)].add(path)
        return paths

    @cached_property
    def _packages(self) -> dict[str, set[str]]:
        """The folders that go by each name. The root's own name makes a package's ambiguous."""
        folders = defaultdict(set)
        for manifest in self._files.manifests:
            folder = posixpath.dirname(manifest)
            declared = _PACKAGE_NAME.search(self._files.content(manifest).decode(errors="replace"))
            for name in filter(None, (posixpath.basename(folder), declared and declared[1])):
                folders[name.lower()].add(folder)
        # A part of a package may repeat its name.
        return {
            name: {each for each in found if found.isdisjoint(folders_above(each))}
            for name, found in folders.items()
        }
