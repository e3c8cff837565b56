"""Applies proposals to the files of one commit, in memory. Every edit passes the guard here."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from memorybot.git import Repository
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.records import Batch, Edit, Proposal
from memorybot.review.guard import Guard

# By path. None is a file that is not there.
Contents = Mapping[str, bytes | None]


class RefusedPathError(NoPlaceError):
    pass


def is_skill(path: str) -> bool:
    return posixpath.basename(path).lower() == "skill.md"


def makes_skill(edit: Edit) -> bool:
    return is_skill(edit.file) and bool(edit.template)


def deletion(file: str, content: bytes) -> Edit:
    """A cut of every line, which deletes the file in a batch that undoes another."""
    return Edit(file=file, heading="", old=content.decode(errors="replace"), new="", verbatim=True)


class Workbench:
    def __init__(self, repository: Repository, commit: str, docs_folder: str, undoes: bool = False) -> None:
        self._repository = repository
        self._commit = commit
        self._docs_folder = docs_folder
        self._undoes = undoes
        self._read: dict[str, bytes | None] = {}

    @classmethod
    def of(cls, repository: Repository, batch: Batch) -> "Workbench":
        return cls(repository, batch.base.commit, batch.docs_folder, bool(batch.undoes))

    @cached_property
    def _guard(self) -> Guard:
        if self._repository.resolve(self._commit) is None:
            raise NoPlaceError("this clone lacks the commit that it is built on")
        return Guard(self._repository, self._commit, self._docs_folder)

    def read(self, path: str, earlier: Contents | None = None) -> bytes | None:
        if earlier and path in earlier:
            return earlier[path]
        if path not in self._read:
            self._read[path] = self._repository.read(self._commit, path)
        return self._read[path]

    def check_paths(self, proposal: Proposal, made: Iterable[str] = ()) -> None:
        files = [*made, *(edit.file for edit in proposal.edits)]
        for index, edit in enumerate(proposal.edits):
            if problem := self._guard.problem_with(edit.file, makes_room=index > 0, made=files):
                raise RefusedPathError(problem)

    def apply(self, proposal: Proposal, earlier: Contents | None = None) -> Contents:
        """The files that it changes, on top of those that earlier proposals did."""
        earlier = earlier or {}
        self.check_paths(proposal, earlier)
        files = dict(earlier)
        for edit in proposal.edits:
            files[edit.file] = self.edited(self.read(edit.file, files), edit)
        if changed := {path: data for path, data in files.items() if data != self.read(path, earlier)}:
            return changed
        raise NoPlaceError("it changes nothing")

    def edited(self, content: bytes | None, edit: Edit) -> bytes | None:
        if self._undoes and content and edit == deletion(edit.file, content):
            return None
        if is_skill(edit.file) and makes_skill(edit) != (content is None):
            raise NoPlaceError(f"{edit.file} {'is not there' if content is None else 'is there already'}")
        return apply_edit(content or b"", edit)

    def sift(self, proposals: Iterable[Proposal]) -> Iterator[tuple[Proposal, NoPlaceError | None]]:
        """Each with why it does not fit. It must do so alone, and after those before it that do."""
        files: dict[str, bytes | None] = {}
        for proposal in proposals:
            try:
                if files and not self._undoes:
                    self.apply(proposal)
                files |= self.apply(proposal, files)
            except NoPlaceError as error:
                yield proposal, error
            else:
                yield proposal, None
