"""Applies proposals to the files of one commit, in memory. Every edit's path and content are checked here."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from memorybot.git import LITERAL, OFFLINE, Repository
from memorybot.instructions.edit import NoPlaceError, apply_edit
from memorybot.instructions.files import Files
from memorybot.instructions.footprint import EditFootprint, footprint
from memorybot.instructions.loading import MECHANISMS
from memorybot.instructions.markdown import Document
from memorybot.instructions.paths import is_command, is_for_agents, is_markdown, is_safe_path, is_skill
from memorybot.instructions.safety import hidden_in, problem_in_skill
from memorybot.instructions.skills import makes_skill
from memorybot.instructions.tree import Tree
from memorybot.records import Batch, Edit, Proposal

_IN_AGENTS_FOLDER = re.compile(r"(?:^|/)\.(?:claude|cursor|github)(?:/|$)")


class PathGuard:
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


# With its scheme, if it has one, so that no part of a URL is taken for a path.
_TARGET = re.compile(r"([\w./%@+~\\-]+(?::[\w./%@+~\\:-]+)?)")
_POINTS = re.compile(r"@|\][(:]|<[A-Za-z]")


def repointed_parts(gone: Sequence[str], gained: Sequence[str], file: str, tree: Tree) -> set[str]:
    """The hidden parts of the gained lines that each take the place of one that was there."""
    old, new = (
        Counter(part for _, part in hidden_in(lines) if _POINTS.match(part)) for lines in (gone, gained)
    )
    spare = list((old - new).elements())
    found = set()
    for part in (new - old).elements():
        if dead := next((each for each in spare if is_repointed(each, part, file, tree)), None):
            spare.remove(dead)
            found.add(part)
    return found


def is_repointed(old: str, new: str, file: str, tree: Tree) -> bool:
    before, after = _TARGET.split(old), _TARGET.split(new)
    if len(before) != len(after) or before[::2] != after[::2]:
        return False
    changed = [pair for pair in zip(before[1::2], after[1::2], strict=True) if pair[0] != pair[1]]
    return bool(changed) and all(_succeeds(*pair, file, tree) for pair in changed)


def _succeeds(old: str, new: str, file: str, tree: Tree) -> bool:
    is_import = new.startswith("@")
    if is_import != old.startswith("@"):
        return False
    old, new = (unquote(each.removeprefix("@").removeprefix("mdc:")).rstrip(".") for each in (old, new))
    if re.search(r"[:\\]|^~|^//", new) or (is_import and (new.startswith("/") or not _is_alike(old, new))):
        return False
    if not re.search(r"[/.]", old) and old.lower() != posixpath.basename(new).lower():  # A word, and no path.
        return False
    folder = posixpath.dirname(file)
    is_dead = not _exists(posixpath.join(folder, old), tree)
    return is_dead and (_exists(posixpath.join(folder, new), tree) or _exists(new.removeprefix("/"), tree))


def _is_alike(old: str, new: str) -> bool:
    """An import is read into every session, so a dead one must not become any file at all."""
    names = [posixpath.basename(each).lower() for each in (old, new)]
    suffix = posixpath.splitext(names[0])[1]
    return names[0] == names[1] or bool(suffix and (names[1].endswith(suffix) or is_markdown(new)))


def _exists(path: str, tree: Tree) -> bool:
    real = tree.followed(path)
    return bool(real and (real in tree.entries or tree.inside(real)))


_SKILL_FRONT_MATTER = re.compile(r"---\nname: [\w'-]+\ndescription: (?!.*---).+\n---")
_PATH_FIELDS = "|".join(each.field for each in MECHANISMS)
_RULE_FRONT_MATTER = re.compile(rf"---\n(?:(?:{_PATH_FIELDS}|alwaysApply):.*\n|  - .*\n)+---")


@dataclass(frozen=True)
class Changed:
    """A file that stays. One that is `in_skill` may be so through a symlink."""

    path: str
    before: Document
    after: Document
    in_skill: bool


def problem_with_content(
    files: Iterable[Changed], tree: Tree, is_restored: Callable[[str, str], bool]
) -> str | None:
    """What is only moved, or kept from a line that is rewritten, was the team's own.

    So is a line that `is_restored` to a path, and one whose dead paths now lead to the `tree`'s files.
    """
    files = list(files)
    lost = Counter(line for each in files for line in _beyond(each.before, each.after))
    titles = (section.title for each in files for section in each.before.sections)
    own = {hidden for _, hidden in hidden_in([*lost, *titles])}
    for each in files:
        if not _has_plain_front_matter(each):
            return f"it writes front matter that memorybot does not, in {each.path}"
        gained, gone = _beyond(each.after, each.before), _beyond(each.before, each.after)
        for line in gained if each.in_skill else ():
            problem = problem_in_skill(line)
            is_corrected = problem and any(is_repointed(old, line, each.path, tree) for old in gone)
            if problem and not is_corrected and not is_restored(each.path, line):
                return problem
        corrected = repointed_parts(gone, gained, each.path, tree)
        for line, hidden in hidden_in(list(Counter(gained) - lost)):
            if hidden not in own and hidden not in corrected and not is_restored(each.path, line):
                return f"it writes hidden text, an import or a command to {each.path}"
    return None


def _beyond(document: Document, other: Document) -> list[str]:
    ours, theirs = (Counter(each.text().split("\n")) for each in (document, other))
    return list((ours - theirs).elements())


def _front_matter(document: Document) -> str:
    """With what a more forgiving reader might take for its start."""
    text = document.text(0, document.front_matter_end)
    return text or ("---" if document.text().lstrip().startswith("---") else "")


def _has_plain_front_matter(file: Changed) -> bool:
    """It can grant tools and run hooks."""
    written = _front_matter(file.after)
    if written == _front_matter(file.before):
        return True
    if file.before.lines:
        return False
    return bool((_SKILL_FRONT_MATTER if is_skill(file.path) else _RULE_FRONT_MATTER).fullmatch(written))


# By path. None is a file that is not there.
Contents = Mapping[str, bytes | None]


class RefusedError(NoPlaceError):
    pass


class EditSandbox:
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
    def of(cls, repository: Repository, batch: Batch) -> "EditSandbox":
        return cls(
            repository, batch.base.commit, batch.docs_folder, bool(batch.undoes), batch.decisions_folder
        )

    @cached_property
    def _files(self) -> Files:
        if self._repository.resolve(self._commit) is None:
            raise NoPlaceError("this clone lacks the commit that it is built on")
        return Files(self._repository, self._commit)

    @cached_property
    def _guard(self) -> PathGuard:
        return PathGuard(self._files, self._docs_folder)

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
        earlier: list[EditFootprint] = []
        for proposal in proposals:
            try:
                if files and not self._undoes:
                    self.apply(proposal)
                changed = self.apply(proposal, files)
                own = EditFootprint() if self._undoes else footprint(proposal.edits, self.read)
                if any(map(own.clashes_with, earlier)):
                    raise NoPlaceError("an earlier proposal changes what it is found by")
            except NoPlaceError as error:
                yield proposal, error
            else:
                files |= changed
                earlier.append(own)
                yield proposal, None
