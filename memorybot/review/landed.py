"""What a commit holds of a batch. A new skill counts as one passage, whose text is its whole file."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from difflib import SequenceMatcher

from memorybot.git import Repository
from memorybot.knowledge.markdown import Document, texts_in
from memorybot.knowledge.paths import is_safe_path, is_skill
from memorybot.knowledge.skills import makes_skill
from memorybot.records import Batch, Edit, Passage, Proposal
from memorybot.text import decoded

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
    return bool(written) and written <= there and not proposal.is_upkeep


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
