"""The instruction files and docs at one commit, and which of them a new rule belongs in."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from memorybot.errors import MemorybotError
from memorybot.git import Repository
from memorybot.knowledge.markdown import Document
from memorybot.records import Passage

CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md")
AGENTS_FILES = ("AGENTS.override.md", "AGENTS.md")
GEMINI_FILES = ("GEMINI.md",)

_INSTRUCTIONS = re.compile(
    r"(?:^|/)(?:(?:claude|agents|agents\.override|gemini|skill|copilot-instructions)\.md|\.cursorrules"
    r"|\.(?:claude|cursor)/rules/.*\.mdc?|[^/]*\.instructions\.md)$",
    re.IGNORECASE,
)
_FOR_PEOPLE = re.compile(r"^(?:\.github/)?(?:readme|contributing)(?:\.(?:md|rst|txt))?$", re.IGNORECASE)
_DOCS = re.compile(rf"{_FOR_PEOPLE.pattern}|^docs?/.*\.mdx?$", re.IGNORECASE)
_NOT_OURS = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|fixtures|testdata)/")
_EDITABLE = re.compile(r"(?:\.(?:md|mdc|markdown|txt)|(?:^|/)\.\w*rules)$", re.IGNORECASE)
# Given both files, these load only AGENTS.md. Copilot loads both, and Gemini CLI and Aider neither.
_AGENTS_FILE_READERS = ("codex", "cursor", "opencode", "pi")
_NEW_FILES = {"claude-code": "CLAUDE.md", "gemini-cli": "GEMINI.md"}
_MAX_HOPS = 5
_MAX_BYTES = 4 << 20


def is_editable(path: str) -> bool:
    parts = path.lower().split("/")
    return bool(_EDITABLE.search(path)) and {"", ".", "..", ".git"}.isdisjoint(parts)


class Files:
    def __init__(self, repository: Repository, commit: str) -> None:
        self._repository = repository
        self._tree = repository.files(commit)
        # Choosing the target asks about the same few files again and again.
        self._document = lru_cache(maxsize=16)(self._parse)

    def read(self, path: str) -> bytes | None:
        return self._repository.blob(self._tree[path].sha) if path in self._tree else None

    def _parse(self, path: str) -> Document:
        data = self.read(path) or b""
        return Document(data if len(data) <= _MAX_BYTES else b"")

    def _real(self, path: str, hops: int = _MAX_HOPS) -> str | None:
        """Follows symlinks, in folders too. None if the path ends outside the committed files."""
        parts = posixpath.normpath(path).split("/")
        for depth in range(1, len(parts) + 1):
            prefix = "/".join(parts[:depth])
            if prefix in self._tree and self._tree[prefix].is_symlink:
                link = (self.read(prefix) or b"").decode(errors="replace")
                onward = posixpath.join(posixpath.dirname(prefix), link, *parts[depth:])
                return self._real(onward, hops - 1) if hops else None
        return "/".join(parts) if "/".join(parts) in self._tree else None

    def _imported(self, path: str) -> list[str]:
        named = (posixpath.join(posixpath.dirname(path), each) for each in self._document(path).imports())
        return [real for each in named if (real := self._real(each)) and _EDITABLE.search(real)]

    def _loaded(self, paths: Sequence[str]) -> list[str]:
        """These files, and all that they import."""
        loaded = list(paths)
        for path in loaded:
            loaded.extend(each for each in self._imported(path) if each not in loaded)
        return loaded

    def passages(self) -> Iterator[Passage]:
        """Instruction files first. Edits that are not committed yet count as written."""
        ours = [path for path in self._tree if not _NOT_OURS.search(path)]
        instructions = [real for path in ours if _INSTRUCTIONS.search(path) and (real := self._real(path))]
        docs = [real for path in ours if _DOCS.search(path) and (real := self._real(path))]
        for path in dict.fromkeys([*self._loaded(instructions), *docs]):
            yield from self._document(path).passages(path)
        for path, data in self._uncommitted().items():
            yield from Document(data).passages(path)

    def _uncommitted(self) -> dict[str, bytes]:
        changed = {}
        for path in (*CLAUDE_FILES, *AGENTS_FILES, *GEMINI_FILES):
            file = self._repository.root / path
            is_shared = file.is_file() and file.resolve() == file and not self._repository.is_ignored(path)
            if is_shared and (data := file.read_bytes()) != self.read(path):
                changed[path] = data
        return changed

    def _entry_points(self, names: Sequence[str]) -> list[str]:
        """Any letter case counts: on macOS and Windows a second spelling would be the same file."""
        found = []
        for name in names:
            spellings = [name] if name in self._tree else [p for p in self._tree if p.lower() == name.lower()]
            path = spellings[0] if spellings else name
            real = self._real(path)
            if spellings and not (real and _EDITABLE.search(real)):
                raise MemorybotError(
                    f"{path} is a symlink that does not lead to a committed Markdown file in this repository.",
                    "Point it at one, or replace it with a regular file, and commit that.",
                )
            if real:
                found.append(real)
        return found

    def _behind_shim(self, path: str) -> str:
        imported = self._imported(path)
        is_shim = len(imported) == 1 and self._document(path).is_shim()
        return imported[0] if is_shim and not _FOR_PEOPLE.search(imported[0]) else path

    def target(self, agents: Sequence[str]) -> str:
        """The file to edit, given the agent of each session. A new one is made only if there is none."""
        claude, neutral = self._entry_points(CLAUDE_FILES), self._entry_points(AGENTS_FILES)
        if 2 * agents.count("gemini-cli") > len(agents) and (gemini := self._entry_points(GEMINI_FILES)):
            loaded = self._loaded(gemini)
            shared = (
                path for path in (*neutral, *claude) if path in loaded or self._points_to(gemini[0], path)
            )
            return self._behind_shim(next(shared, gemini[0]))
        if not (claude or neutral):
            return self._new_file(agents)
        if not (claude and neutral):
            return self._behind_shim((claude or neutral)[0])
        if neutral[0] in self._loaded(claude) or self._points_to(claude[0], neutral[0]):
            return claude[0] if self._points_to(neutral[0], claude[0]) else self._behind_shim(neutral[0])
        neutral_readers = sum(agent in _AGENTS_FILE_READERS for agent in agents)
        if self._points_to(neutral[0], claude[0]) or agents.count("claude-code") > neutral_readers:
            return self._behind_shim(claude[0])
        return self._behind_shim(neutral[0])

    def _new_file(self, agents: Sequence[str]) -> str:
        own = [path for agent, path in _NEW_FILES.items() if set(agents) == {agent}]
        # An ignored file is someone's own, and a merge would overwrite it without a word.
        for path in (*self._uncommitted(), *own, "AGENTS.md", "CLAUDE.md"):
            if not self._repository.is_ignored(path):
                return path
        raise MemorybotError(
            "git ignores both CLAUDE.md and AGENTS.md here, so there is no file to propose rules for.",
            "Commit the one that the team should share, and run this again.",
        )

    def _points_to(self, path: str, other: str) -> bool:
        document = self._document(path)
        return document.is_shim() and posixpath.basename(other) in "".join(document.lines)
