"""Applies proposals to the files of one commit, in memory. Every edit's path and content are checked here."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from memorybot.git import LITERAL, OFFLINE, Repository
from memorybot.knowledge.edit import NoPlaceError, apply_edit
from memorybot.knowledge.files import Files
from memorybot.knowledge.footprint import Footprint, footprint
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.paths import is_command, is_skill
from memorybot.knowledge.skills import makes_skill
from memorybot.records import Batch, Edit, Proposal
from memorybot.review.content import Changed, problem_with_content
from memorybot.review.guard import Guard

# By path. None is a file that is not there.
Contents = Mapping[str, bytes | None]


class RefusedError(NoPlaceError):
    pass


class Workbench:
    def __init__(
        self,
        repository: Repository,
        commit: str,
        docs_folder: str,
        undoes: bool = False,
        decisions_folder: str | None = None,
    ) -> None:
        self._repository = repository
        self._commit = commit
        self._docs_folder = docs_folder
        self._decisions_folder = decisions_folder
        self._undoes = undoes
        self._read: dict[str, bytes | None] = {}

    @classmethod
    def of(cls, repository: Repository, batch: Batch) -> "Workbench":
        return cls(
            repository, batch.base.commit, batch.docs_folder, bool(batch.undoes), batch.decisions_folder
        )

    @cached_property
    def _files(self) -> Files:
        if self._repository.resolve(self._commit) is None:
            raise NoPlaceError("this clone lacks the commit that it is built on")
        return Files(self._repository, self._commit)

    @cached_property
    def _guard(self) -> Guard:
        return Guard(self._files, self._docs_folder)

    def read(self, path: str, earlier: Contents | None = None) -> bytes | None:
        if earlier and path in earlier:
            return earlier[path]
        if path not in self._read:
            self._read[path] = self._repository.read(self._commit, path)
        return self._read[path]

    def check_paths(self, proposal: Proposal, made: Iterable[str] = ()) -> None:
        files = [*made, *(edit.file for edit in proposal.edits)]
        for index, edit in enumerate(proposal.edits):
            if proposal.kind == "decision":
                folder = self._decisions_folder if index == 0 else None
                problem = self._guard.problem_with_record(edit.file, folder, self._undoes, files)
            else:
                problem = self._guard.problem_with(edit.file, makes_room=index > 0, made=files)
            if problem:
                raise RefusedError(problem)
            # No refusal, as it may be proposed again once the file is written by hand.
            if reason := self._files.why_generated(edit.file):
                raise NoPlaceError(reason)

    def apply(self, proposal: Proposal, earlier: Contents | None = None) -> Contents:
        """The files that it changes, on top of those that earlier proposals did."""
        earlier = earlier or {}
        self.check_paths(proposal, earlier)
        files = dict(earlier)
        for edit in proposal.edits:
            files[edit.file] = self.edited(self.read(edit.file, files), edit)
        if changed := {path: data for path, data in files.items() if data != self.read(path, earlier)}:
            self._check_content(changed, earlier)
            return changed
        raise NoPlaceError("it changes nothing")

    def _check_content(self, changed: Contents, earlier: Contents) -> None:
        files = (
            Changed(
                path,
                Document(self.read(path, earlier) or b""),
                Document(data),
                in_skill=is_skill(path) or is_command(path) or path in self._files.skills,
            )
            for path, data in changed.items()
            if data is not None
        )
        if problem := problem_with_content(files, self._files, self._is_restored):
            raise RefusedError(problem)

    def _is_restored(self, path: str, line: str) -> bool:
        """Whether this batch undoes another, and the file once had the line."""
        if not self._undoes or "\0" in line:
            return False
        search = ("log", "-1", "--format=%H", "--no-show-signature", f"-S{line}", self._commit, "--", path)
        with self._repository.suppress_if_incomplete():
            return bool(self._repository.run(*search, env=OFFLINE | LITERAL))
        return False

    def edited(self, content: bytes | None, edit: Edit) -> bytes | None:
        if is_skill(edit.file) and makes_skill(edit) != (content is None):
            raise NoPlaceError(f"{edit.file} {'is not there' if content is None else 'is there already'}")
        edited = apply_edit(content or b"", edit)
        if not (edited or self._undoes):
            raise RefusedError(f"it would leave nothing of {edit.file}")
        return edited or None

    def sift(self, proposals: Iterable[Proposal]) -> Iterator[tuple[Proposal, NoPlaceError | None]]:
        """Each with why it does not fit. It must do the same alone as after any of those before it that do."""
        files: dict[str, bytes | None] = {}
        earlier: list[Footprint] = []
        for proposal in proposals:
            try:
                if files and not self._undoes:
                    self.apply(proposal)
                changed = self.apply(proposal, files)
                own = Footprint() if self._undoes else footprint(proposal.edits, self.read)
                if any(map(own.clashes_with, earlier)):
                    raise NoPlaceError("an earlier proposal changes what it is found by")
            except NoPlaceError as error:
                yield proposal, error
            else:
                files |= changed
                earlier.append(own)
                yield proposal, None
