"""What a commit holds of a batch's cleanup. It goes by lines, as those may be code, rows or headings."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, cached_property
from posixpath import dirname

from memorybot.git import Repository
from memorybot.instructions.edit import NoPlaceError, apply_edit
from memorybot.instructions.markdown import Document, texts_in
from memorybot.instructions.paths import is_safe_path, is_skill
from memorybot.instructions.skills import makes_skill
from memorybot.records import Batch, Edit, Passage, Proposal
from memorybot.text import CODE_SPAN, decoded, one_line, printable

# A file and a passage's text.
Line = tuple[str, str]
ALIKE = 0.5

_TOKEN = re.compile(r"\w+|\S")


def lines(passages: Iterable[Passage]) -> set[Line]:
    return {(each.file, each.text) for each in passages}


def among(passages: Iterable[Passage], wanted: Collection[Line]) -> list[Passage]:
    return [each for each in passages if (each.file, each.text) in wanted]


def written_by(*proposals: Proposal) -> set[Line]:
    """Without what makes room for them."""
    return {line for each in proposals for line in _written(each.edit)}


def _written(edit: Edit) -> set[Line]:
    if makes_skill(edit):
        return {(edit.file, _whole(edit.template))}
    texts = set(texts_in(edit.new)) - set(texts_in(edit.old)) if edit.verbatim else {edit.new}
    return {(edit.file, text) for text in texts}


def is_as_proposed(proposal: Proposal, there: set[Line]) -> bool:
    written = written_by(proposal)
    return bool(written) and written <= there and not proposal.is_cleanup


def stands(proposal: Proposal, there: set[Line]) -> bool:
    """A skill does so for as long as its file is there, whatever that says."""
    if makes_skill(proposal.edit):
        return any(file == proposal.edit.file for file, _ in there)
    return is_as_proposed(proposal, there)


def likeness(first: str, second: str) -> float:
    """From 0 to 1. Unlike `same_rule`, it sees emphasis and small words."""
    return SequenceMatcher(None, _TOKEN.findall(first), _TOKEN.findall(second), autojunk=False).ratio()


def _passages_at(repository: Repository, batch: Batch, commit: str) -> Iterator[Passage]:
    """Of the files that the lessons are for, under the names that they have there."""
    if commit in (batch.base.commit, batch.tip) and not repository.resolve(commit):
        return  # git has pruned it, with a branch that was deleted or rewritten.
    edits = {each.edit.file: each.edit for each in batch.learned if is_safe_path(each.edit.file)}
    for file, edit in sorted(edits.items()):
        content = repository.read(commit, file)
        if content is None and commit != batch.base.commit and repository.resolve(batch.base.commit):
            content = _under_another_name(repository, batch, edit, commit)
        if not makes_skill(edit):
            yield from Document(content or b"").passages(file)
        elif content:
            yield Passage(file=file, line=1, heading="", text=_whole(decoded(content, "replace")))


def lines_at(repository: Repository, batch: Batch, commit: str) -> set[Line]:
    return lines(_passages_at(repository, batch, commit))


def additions(repository: Repository, batch: Batch) -> Callable[[str], list[Passage]]:
    """For any commit, the passages that it has and the batch's base did not."""
    before = lines_at(repository, batch, batch.base.commit)
    return lambda commit: [
        each for each in _passages_at(repository, batch, commit) if (each.file, each.text) not in before
    ]


def _under_another_name(repository: Repository, batch: Batch, edit: Edit, commit: str) -> bytes | None:
    base = batch.base.commit
    if not makes_skill(edit):
        name = repository.renamed(edit.file, base, commit)
        return repository.read(commit, name) if name else None
    # git cannot follow a file that the base never had.
    taken = {each.edit.file for each in batch.proposals}
    for path in repository.changes(base, commit):
        if is_skill(path) and path not in taken and not repository.has_path(base, path):
            content = repository.read(commit, path) or b""
            if likeness(decoded(content, "replace"), edit.template) >= ALIKE:
                return content
    return None


def _whole(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.strip().splitlines())


# Blank lines, fences and rulers come and go with any change.
_SAYS_SOMETHING = re.compile(r"(?!```|~~~)\W*\w")
_WORD = re.compile(r"[\w./@:-]+")


@dataclass(frozen=True)
class LandedEdit:
    """Of the lines that a proposal removes, those that are `gone`; and of those that it adds, the `present`.

    `wording` is a line that has taken the place of one that is gone, and was not proposed.
    """

    gone: frozenset[Line]
    present: frozenset[Line]
    is_all_gone: bool
    is_as_proposed: bool
    wording: str

    @property
    def done(self) -> frozenset[Line]:
        return self.gone | self.present


@dataclass(frozen=True)
class _Text:
    """How often each line stands in a file, and under each heading."""

    lines: Counter[str]
    placed: Counter[tuple[str, str]]

    @classmethod
    def of(cls, data: bytes | None) -> "_Text":
        document = Document(data or b"")
        headings = {each.top: each.path for each in document.sections}
        heading, placed = "", []
        for number, raw in enumerate(document.lines):
            heading = headings.get(number, heading)
            if _SAYS_SOMETHING.match(line := one_line(printable(raw))):
                placed.append((heading, line))
        return cls(Counter(line for _, line in placed), Counter(placed))


class LandedEditFinder:
    def __init__(self, repository: Repository, batch: Batch) -> None:
        self._repository = repository
        self._batch = batch
        self._cleanup = [each for each in batch.proposals if each.is_cleanup]
        self._read = cache(repository.read)
        self._texts: dict[tuple[str, str], _Text] = {}

    def at(self, commit: str) -> dict[str, LandedEdit]:
        """By id, for those of which it holds anything."""
        base = self._batch.base.commit
        if commit == base or not self._cleanup:
            return {}
        if not all(map(self._repository.resolve, (base, commit))):  # git has pruned one, with its branch.
            return {}
        # A line is not gone from a branch that never had it.
        fork = self._repository.merge_base(base, commit) or (base if self._repository.is_shallow() else None)
        traces = {each.id: self._trace(each, commit, fork) for each in self._cleanup}
        return {name: trace for name, trace in traces.items() if trace.done}

    def made(self, commit: str) -> set[str]:
        """The ids of those that it holds as proposed."""
        return {name for name, trace in self.at(commit).items() if trace.is_as_proposed}

    def _trace(self, proposal: Proposal, commit: str, fork: str | None) -> LandedEdit:
        removed, added, gone, present, wordings = set(), set(), set(), set(), []
        for file, wanted in self._wanted[proposal.id].items():
            before, after = self._text(self._batch.base.commit, file), self._text(commit, file)
            cut, new = before.lines - wanted.lines, wanted.lines - before.lines
            removed |= {(file, line) for line in cut}
            added |= {(file, line) for line in new}
            here = {line for line in new if after.lines[line] > before.lines[line]}
            present |= {(file, line) for line in here}
            others = [line for line in after.lines - before.lines if (file, line) not in self._proposed]
            for line in _gone(before, wanted, after):
                if any(likeness(line, each) >= ALIKE for each in here):
                    gone.add((file, line))
                elif fork and self._text(fork, file).lines[line] >= before.lines[line]:
                    if proposal.is_about_references and _lingers(line, list(new), others):
                        continue
                    gone.add((file, line))
                    wordings += [each for each in others if likeness(line, each) >= ALIKE]
        is_as_proposed = (gone, present) == (removed, added) and not wordings
        return LandedEdit(
            frozenset(gone), frozenset(present), gone == removed, is_as_proposed, "".join(wordings[:1])
        )

    @cached_property
    def _wanted(self) -> dict[str, dict[str, _Text]]:
        """By id, each file as that proposal alone would leave it."""
        return {each.id: self._applied(each) for each in self._batch.proposals}

    def _applied(self, proposal: Proposal) -> dict[str, _Text]:
        files: dict[str, bytes] = {}
        try:
            for edit in (each for each in proposal.edits if is_safe_path(each.file)):
                if edit.file not in files:
                    files[edit.file] = self._read(self._batch.base.commit, edit.file) or b""
                files[edit.file] = apply_edit(files[edit.file], edit)
        except NoPlaceError:
            return {}
        return {file: _Text.of(data) for file, data in files.items()}

    @cached_property
    def _proposed(self) -> set[Line]:
        return {
            (file, line)
            for files in self._wanted.values()
            for file, text in files.items()
            for line in text.lines - self._text(self._batch.base.commit, file).lines
        }

    def _text(self, commit: str, file: str) -> _Text:
        if (commit, file) not in self._texts:
            repository, base = self._repository, self._batch.base.commit
            data = self._read(commit, file)
            if data is None and commit != base and (name := repository.renamed(file, base, commit)):
                data = repository.read(commit, name)
            elif data is None and commit != base:
                data = self._renumbered(commit, file)
            self._texts[commit, file] = _Text.of(data)
        return self._texts[commit, file]

    def _renumbered(self, commit: str, file: str) -> bytes | None:
        """A decision record under another name. git cannot follow a file that the base never had."""
        edits = (each.edit for each in self._cleanup if each.kind == "decision" and each.edit.file == file)
        for edit in edits:
            for path in self._repository.changes(self._batch.base.commit, commit):
                data = self._read(commit, path) if dirname(path) == dirname(file) else None
                if data and edit.new in _Text.of(data).lines:
                    return data
        return None


def _gone(before: _Text, wanted: _Text, after: _Text) -> list[str]:
    """The file has fewer copies of each, and so has the section that was to lose one."""
    places = before.placed - wanted.placed
    return [
        line
        for line in before.lines - wanted.lines
        if after.lines[line] <= wanted.lines[line]
        and any(after.placed[place] < before.placed[place] for place in places if place[1] == line)
    ]


def _lingers(line: str, proposed: list[str], others: list[str]) -> bool:
    """Whether it was only reworded, and still names all that the proposal would take out of it."""
    stale = _names(line).difference(*map(_names, proposed))
    return bool(stale) and any(stale <= _names(each) for each in others)


def _names(line: str) -> set[str]:
    """Its code, and what looks like a path."""
    code = _WORD.findall(" ".join(CODE_SPAN.findall(line)))
    words = (each.rstrip(".:") for each in _WORD.findall(line))
    return {*code, *(each for each in words if "/" in each or "." in each)}
