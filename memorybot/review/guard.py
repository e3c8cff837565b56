"""Which paths a proposal may change. Any writer can add to the ledger, and a model may misbehave."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from memorybot.knowledge.files import Files
from memorybot.knowledge.paths import is_command, is_for_agents, is_markdown, is_safe_path

_IN_AGENTS_FOLDER = re.compile(r"(?:^|/)\.(?:claude|cursor|github)(?:/|$)")


class Guard:
    """For the files of one commit."""

    def __init__(self, files: Files, docs_folder: str) -> None:
        self._files = files
        self._tree = files.entries
        self._docs = f"{docs_folder.rstrip('/')}/"

    def problem_with(self, path: str, makes_room: bool, made: Iterable[str] = ()) -> str | None:
        """`made` are the files that earlier edits have written."""
        if not is_safe_path(path):
            return "its path is not inside the repository"
        if obstacle := self._in_the_way(path, made):
            return obstacle
        is_doc = makes_room and path.startswith(self._docs) and is_markdown(path)
        if is_doc or is_for_agents(path) or is_command(path) or (is_markdown(path) and self._is_loaded(path)):
            return None
        return f"{path} is not a file that memorybot edits"

    def problem_with_record(
        self, path: str, folder: str | None, undoes: bool, made: Iterable[str]
    ) -> str | None:
        """A decision record is a new file, right in its folder, that no agent loads."""
        if not (
            folder
            and is_safe_path(path)
            and is_markdown(path)
            and posixpath.dirname(path) == folder.rstrip("/")
        ):
            return f"{path} is not in the folder that `decisions_folder` names"
        if is_for_agents(path) or self._is_loaded(path):
            return f"agents would load {path}"
        if path in self._tree and not undoes:
            return f"{path} exists already"
        return self._in_the_way(path, made)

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
        for link in self._links:
            folder = self._files.followed(link)
            if folder and path.startswith(f"{folder}/") and is_for_agents(link + path.removeprefix(folder)):
                return True
        return path in self._reached

    @cached_property
    def _links(self) -> list[str]:
        return [
            path for path, entry in self._tree.items() if entry.is_symlink and _IN_AGENTS_FOLDER.search(path)
        ]

    @cached_property
    def _reached(self) -> list[str]:
        named = map(self._files.real, filter(is_for_agents, self._files.paths))
        linked = (
            real for link in self._links for shown, real in self._files.walk(link) if is_for_agents(shown)
        )
        return self._files.loaded(list(filter(None, (*named, *linked, *self._files.configured_files))))
