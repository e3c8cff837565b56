"""Tells the faults that a change brings from those that its merge base had already."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

from memorybot.check.context import DEEPEN, UNFILTER, CheckContext, LocalFiles
from memorybot.check.repeats import Repeat
from memorybot.check.sizes import Oversize
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository
from memorybot.records import Finding
from memorybot.text import one_line

Fault = TypeVar("Fault", Finding, Repeat, Oversize)


class _Identity(NamedTuple):
    """How a fault is known again in another commit. `what` must stay, while its file and text may change."""

    what: Hashable
    file: str
    text: str


def merge_bases(repository: Repository, ref: str) -> list[str]:
    """Return the commits where HEAD left `ref`: none before the first commit, and two during a merge."""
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


def context_at(repository: Repository, base: str) -> CheckContext:
    try:
        return CheckContext(LocalFiles(repository, base))
    except GitError as error:
        if not repository.is_incomplete:
            raise
        raise MemorybotError(
            f"This clone lacks the files of the merge base, {base[:10]}.", UNFILTER
        ) from error


def new_faults(
    faults: Sequence[Fault],
    now: CheckContext,
    before: CheckContext,
    search: Callable[[CheckContext], Sequence[Fault]],
) -> list[Fault]:
    """Return the faults that `search` does not find `before`. Each old one excuses one new one at most."""
    new = {index: _identity(fault, now) for index, fault in enumerate(faults)}
    old = dict(enumerate(_identity(fault, before) for fault in search(before))) if new else {}
    _cancel_equal(new, old, lambda fault: fault)
    _cancel_equal(new, old, lambda fault: (fault.what, fault.text))
    _cancel_reworded(new, old, set(now.checked) ^ set(before.checked))
    return [faults[index] for index in new]


def _identity(fault: Finding | Repeat | Oversize, context: CheckContext) -> _Identity:
    if isinstance(fault, Finding):
        line = context.files.document(fault.file).text(fault.line - 1, fault.line)
        return _Identity(fault.reference, fault.file, one_line(line))
    if isinstance(fault, Repeat):
        return _Identity(one_line(fault.text), fault.file, "")
    if fault.unit == "tokens":  # The budget is for all files together, whichever is now the largest.
        return _Identity(fault.unit, "", "")
    return _Identity((fault.agent, fault.unit, fault.limit), fault.file, fault.file)


def _cancel_equal(
    new: dict[int, _Identity], old: dict[int, _Identity], key: Callable[[_Identity], Hashable]
) -> None:
    """Remove from both sides the faults that they share, going by the key."""
    shared = Counter(map(key, new.values())) & Counter(map(key, old.values()))
    for side in (new, old):
        left = shared.copy()
        for index, fault in list(side.items()):
            if left[key(fault)]:
                left[key(fault)] -= 1
                del side[index]


def _cancel_reworded(new: dict[int, _Identity], old: dict[int, _Identity], come_or_gone: set[str]) -> None:
    """Remove, for each old fault, the new one about the same thing whose line is most alike.

    A file that has come or gone may be another's new or old name, which git cannot tell until it is added.
    """
    candidates: dict[Hashable, dict[int, set[str]]] = defaultdict(dict)
    for index, fault in new.items():
        candidates[fault.what][index] = set(fault.text.split())
    for was in old.values():
        words = set(was.text.split())
        likeness = {
            index: (new[index].file == was.file, len(words & its_words))
            for index, its_words in candidates[was.what].items()
            if new[index].file == was.file or not come_or_gone.isdisjoint((new[index].file, was.file))
        }
        if likeness:
            closest = max(likeness, key=likeness.__getitem__)
            del new[closest], candidates[was.what][closest]
