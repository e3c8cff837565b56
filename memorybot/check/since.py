"""Tells what a branch broke from what was wrong before it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from memorybot.check.gaps import DEEPEN, UNFILTER, LocalFiles
from memorybot.check.subject import Subject
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository
from memorybot.text import one_line

Fault = TypeVar("Fault")


@dataclass(frozen=True)
class Trace:
    """How a fault is known again in another commit. `what` must stay, while its file and text may change."""

    what: Hashable
    file: str
    text: str


def merge_bases(repository: Repository, ref: str) -> list[str]:
    """There is none before the first commit. During a merge, what the other side brings has a base of its own."""
    head, merging = repository.resolve("HEAD"), repository.resolve("MERGE_HEAD")
    if ref == "HEAD":
        return list(filter(None, (head, merging)))
    other = _commit_of(repository, ref)
    if base := head and repository.merge_base(other, head):
        return list(dict.fromkeys(filter(None, (base, merging and repository.merge_base(other, merging)))))
    if repository.is_shallow():
        raise MemorybotError(f"This shallow clone lacks the commit where HEAD left `{ref}`.", DEEPEN)
    raise MemorybotError(
        f"HEAD and `{ref}` have no commit in common.", "Give --base the branch that this one started from."
    )


def _commit_of(repository: Repository, ref: str) -> str:
    # For a pull request, actions/checkout makes no local branch.
    if commit := repository.resolve(ref) or repository.resolve(f"refs/remotes/{REMOTE}/{ref}"):
        return commit
    remedy = f"Give a branch, tag or commit, such as {REMOTE}/main, and fetch it first."
    if repository.is_shallow():
        # A shallow clone follows one branch, so --unshallow alone would not bring another.
        remedy = (
            f"This clone is shallow. Run `git fetch --unshallow {REMOTE} '+refs/heads/*:refs/remotes/{REMOTE}/*'`,"
            " or give actions/checkout `fetch-depth: 0`."
        )
    raise MemorybotError(f"--base `{ref}` names no commit in this clone.", remedy)


def subject_at(repository: Repository, base: str) -> Subject:
    try:
        return Subject(LocalFiles(repository, base))
    except GitError as error:
        if not repository.is_incomplete:
            raise
        raise MemorybotError(
            f"This clone lacks the files of the merge base, {base[:10]}.", UNFILTER
        ) from error


def line_at(subject: Subject, file: str, number: int) -> str:
    return one_line(subject.files.document(file).text(number - 1, number))


def added(
    faults: Sequence[Fault],
    now: Subject,
    before: Subject,
    search: Callable[[Subject], Sequence[Fault]],
    trace: Callable[[Subject, Fault], Trace],
) -> list[Fault]:
    """Those of `faults` that `search` does not find `before`. Each old one excuses one new one at most."""
    new = {index: trace(now, fault) for index, fault in enumerate(faults)}
    old = dict(enumerate(trace(before, fault) for fault in search(before))) if new else {}
    _strike_equal(new, old, lambda each: each)
    _strike_equal(new, old, lambda each: (each.what, each.text))
    _strike_reworded(new, old, set(now.checked) ^ set(before.checked))
    return [faults[index] for index in new]


def _strike_equal(new: dict[int, Trace], old: dict[int, Trace], key: Callable[[Trace], Hashable]) -> None:
    shared = Counter(map(key, new.values())) & Counter(map(key, old.values()))
    for side in (new, old):
        left = shared.copy()
        for index, each in list(side.items()):
            if left[key(each)]:
                left[key(each)] -= 1
                del side[index]


def _strike_reworded(new: dict[int, Trace], old: dict[int, Trace], come_or_gone: set[str]) -> None:
    """A file that has come or gone may be another's new or old name, which git cannot tell until it is added."""
    rivals: dict[Hashable, dict[int, set[str]]] = defaultdict(dict)
    for index, each in new.items():
        rivals[each.what][index] = set(each.text.split())
    for was in old.values():
        words = set(was.text.split())
        likeness = {
            index: (new[index].file == was.file, len(words & its_words))
            for index, its_words in rivals[was.what].items()
            if new[index].file == was.file or not come_or_gone.isdisjoint((new[index].file, was.file))
        }
        if likeness:
            heir = max(likeness, key=likeness.__getitem__)
            del new[heir], rivals[was.what][heir]
