"""Which paths a proposal may change. Any writer can add to the ledger, and a model may misbehave."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from memorybot.git import Repository
from memorybot.knowledge.markdown import Document

_INSTRUCTIONS = re.compile(
    r"(?:^|/)(?:(?:claude|agents|agents\.override|gemini|skill)\.md|\.(?:cursor|cline|windsurf)?rules"
    r"|\.(?:claude|cursor)/rules/.+\.mdc?|\.github/(?:copilot-|instructions/.+\.)instructions\.md)$",
    re.IGNORECASE,
)
_IN_AGENTS_FOLDER = re.compile(r"(?:^|/)\.(?:claude|cursor|github)(?:/|$)")
_MARKDOWN = re.compile(r"\.(?:md|mdc|markdown)$", re.IGNORECASE)
# Windows drops a name's last dots and spaces, and knows `.git` as `git~1` too.
_BAD_PART = re.compile(r"(?:\.git|git~1)?[. ]*|.*[\\:].*", re.IGNORECASE)
_MAX_HOPS = 5


def is_inside(path: str) -> bool:
    """Whether every system takes it for a place in the work tree."""
    return path.isprintable() and not any(map(_BAD_PART.fullmatch, path.split("/")))


class Guard:
    """For the files of one commit."""

    def __init__(self, repository: Repository, commit: str, docs_folder: str) -> None:
        self._repository = repository
        self._tree = repository.entries(commit)
        self._docs = f"{docs_folder.rstrip('/')}/"

    def problem_with(self, path: str, makes_room: bool, made: Iterable[str] = ()) -> str | None:
        """`made` are the files that earlier edits have written."""
        if not is_inside(path):
            return "its path is not inside the repository"
        if obstacle := self._in_the_way(path, made):
            return obstacle
        is_doc = makes_room and path.startswith(self._docs) and _MARKDOWN.search(path)
        if is_doc or _INSTRUCTIONS.search(path) or (_MARKDOWN.search(path) and self._is_loaded(path)):
            return None
        return f"{path} is not a file that memorybot edits"

    def _in_the_way(self, path: str, made: Iterable[str]) -> str | None:
        if entry := self._tree.get(path):
            return None if entry.is_file else f"{path} is a symlink or a submodule"
        # On macOS and Windows, a second spelling is the same file.
        ours = f"{path.casefold()}/"
        for other in (*self._tree, *made):
            theirs = f"{other.casefold()}/"
            if other != path and (ours.startswith(theirs) or theirs.startswith(ours)):
                return f"{path} cannot be made, as {other} is in its way"
        return None

    def _is_loaded(self, path: str) -> bool:
        """Under another name, through a symlinked folder; or through a symlink or an import."""
        for link, entry in self._tree.items():
            if entry.is_symlink and _IN_AGENTS_FOLDER.search(link):
                folder = self._real(link)
                if path.startswith(f"{folder}/") and _INSTRUCTIONS.search(link + path.removeprefix(folder)):
                    return True
        return path in self._reached

    @cached_property
    def _reached(self) -> list[str]:
        reached = [self._real(path) for path in self._tree if _INSTRUCTIONS.search(path)]
        for path in reached:
            for name in Document(self._content(path)).imports():
                real = self._real(posixpath.join(posixpath.dirname(path), name))
                if real in self._tree and real not in reached and _MARKDOWN.search(real):
                    reached.append(real)
        return [path for path in reached if path in self._tree]

    def _content(self, path: str) -> bytes:
        entry = self._tree.get(path)
        return (entry and not entry.is_submodule and self._repository.blob(entry.sha)) or b""

    def _real(self, path: str, hops: int = _MAX_HOPS) -> str:
        parts = posixpath.normpath(path).split("/")
        for depth in range(1, len(parts) + 1):
            prefix = "/".join(parts[:depth])
            if hops and prefix in self._tree and self._tree[prefix].is_symlink:
                link = self._content(prefix).decode(errors="replace")
                return self._real(posixpath.join(posixpath.dirname(prefix), link, *parts[depth:]), hops - 1)
        return "/".join(parts)
