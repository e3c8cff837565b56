"""Checks the work tree's instruction files. It reads only: no store, no index refresh, no network."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from memorybot.check.repeats import Repeat, repeats
from memorybot.check.sizes import Oversize, oversized
from memorybot.check.stale import IgnoreRules, stale_references
from memorybot.check.subject import (
    DEEPEN,
    UNFILTER,
    CheckContext,
    LocalFiles,
    gaps_in_history,
    misread,
    unread,
)
from memorybot.config import SETTINGS_FILE, Settings, load_settings, parse_settings
from memorybot.errors import MemorybotError
from memorybot.git import REMOTE, GitError, Repository
from memorybot.instructions.files import Files
from memorybot.records import Finding
from memorybot.text import count, one_line

Fault = TypeVar("Fault")


@dataclass(frozen=True)
class BreakingCommit:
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


def subject_at(repository: Repository, base: str) -> CheckContext:
    try:
        return CheckContext(LocalFiles(repository, base))
    except GitError as error:
        if not repository.is_incomplete:
            raise
        raise MemorybotError(
            f"This clone lacks the files of the merge base, {base[:10]}.", UNFILTER
        ) from error


def line_at(subject: CheckContext, file: str, number: int) -> str:
    return one_line(subject.files.document(file).text(number - 1, number))


def added(
    faults: Sequence[Fault],
    now: CheckContext,
    before: CheckContext,
    search: Callable[[CheckContext], Sequence[Fault]],
    trace: Callable[[CheckContext, Fault], BreakingCommit],
) -> list[Fault]:
    """Those of `faults` that `search` does not find `before`. Each old one excuses one new one at most."""
    new = {index: trace(now, fault) for index, fault in enumerate(faults)}
    old = dict(enumerate(trace(before, fault) for fault in search(before))) if new else {}
    _strike_equal(new, old, lambda each: each)
    _strike_equal(new, old, lambda each: (each.what, each.text))
    _strike_reworded(new, old, set(now.checked) ^ set(before.checked))
    return [faults[index] for index in new]


def _strike_equal(
    new: dict[int, BreakingCommit], old: dict[int, BreakingCommit], key: Callable[[BreakingCommit], Hashable]
) -> None:
    shared = Counter(map(key, new.values())) & Counter(map(key, old.values()))
    for side in (new, old):
        left = shared.copy()
        for index, each in list(side.items()):
            if left[key(each)]:
                left[key(each)] -= 1
                del side[index]


def _strike_reworded(
    new: dict[int, BreakingCommit], old: dict[int, BreakingCommit], come_or_gone: set[str]
) -> None:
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


@dataclass(frozen=True)
class Faults:
    findings: list[Finding]
    duplicates: list[Repeat]
    oversized: list[Oversize]

    def __bool__(self) -> bool:
        return bool(self.findings or self.duplicates or self.oversized)


@dataclass(frozen=True)
class Report:
    """`commits` has a line about each that broke something. `older` counts the findings that `base` has too.

    The instruction files that were `passed_over` are silenced, or could not be read.
    """

    root: Path
    checked: list[str]
    passed_over: list[str]
    has_history: bool
    faults: Faults
    commits: dict[str, str]
    unchecked: list[str]
    base: str | None
    older: int


@dataclass(frozen=True)
class _Searches:
    settings: Settings

    def findings(self, subject: CheckContext) -> list[Finding]:
        return stale_references(subject, self.settings.check_ignore)

    def duplicates(self, subject: CheckContext) -> list[Repeat]:
        silence = IgnoreRules(subject.files, self.settings.check_ignore)
        return [
            each
            for each in repeats(subject)
            if not silence.covers(each.file, each.line)
            and not silence.covers(each.first_file, each.first_line)
        ]

    def oversized(self, subject: CheckContext) -> list[Oversize]:
        silence = IgnoreRules(subject.files, self.settings.check_ignore)
        found = oversized(subject, self.settings.token_budget)
        return [each for each in found if not silence.covers(each.file)]

    def since(self, before: CheckContext, now: CheckContext, faults: Faults) -> Faults:
        return Faults(
            added(faults.findings, now, before, self.findings, _trace_of_finding),
            added(faults.duplicates, now, before, self.duplicates, _trace_of_repeat),
            added(faults.oversized, now, before, self.oversized, _trace_of_size),
        )


def check(folder: Path, base: str | None, tracked_only: bool) -> Report:
    repository = Repository(folder, offline=True)
    # First, so that a bad ref shows on the day it is written and not on the day of the first finding.
    bases = [] if base is None else merge_bases(repository, base)
    files = LocalFiles(repository, None)
    now = CheckContext(files)
    if tracked_only:
        tracked = set(repository.run("ls-files", "-z").split("\0"))
        now.checked = [path for path in now.checked if path in tracked]
    searches = _Searches(_settings(files))
    faults = everything = Faults(searches.findings(now), searches.duplicates(now), searches.oversized(now))
    skipped, gaps = unread(now), list(gaps_in_history(now))
    unchecked = [f"`{path}` was not read, as {why}." for path, why in skipped.items()]
    unchecked += misread(now)
    silence = IgnoreRules(files, searches.settings.check_ignore)
    if others := sorted(files.lacking.difference(now.checked)):
        unchecked.append(
            f"This partial clone lacks {count(len(others), 'file')} that the check needs, such as `{others[0]}`."
        )
    for commit in bases:
        if faults:
            before = subject_at(repository, commit)
            faults = searches.since(before, now, faults)
            unchecked += [
                f"`{path}` was not read at the merge base, as {why}, so its findings may be old."
                for path, why in unread(before).items()
                if any(each.file == path for each in faults.findings)
            ]
    return Report(
        root=repository.root,
        checked=[path for path in now.checked if path not in skipped and not silence.covers(path)],
        passed_over=[path for path in now.checked if path in skipped or silence.covers(path)],
        has_history=not (gaps and repository.is_incomplete),
        faults=faults,
        commits=repository.headlines({each.commit for each in faults.findings if each.commit}),
        unchecked=[*unchecked, *gaps],
        base=base if bases else None,
        older=len(everything.findings) - len(faults.findings),
    )


def _settings(files: Files) -> Settings:
    """A sparse checkout may leave them out, and git may ignore them."""
    repository, entry = files.repository, files.entries.get(SETTINGS_FILE)
    if entry and not (repository.root / SETTINGS_FILE).exists():
        return parse_settings(repository.blob(entry.sha))
    return load_settings(repository.root)


def _trace_of_finding(subject: CheckContext, finding: Finding) -> BreakingCommit:
    return BreakingCommit(finding.reference, finding.file, line_at(subject, finding.file, finding.line))


def _trace_of_repeat(_subject: CheckContext, repeat: Repeat) -> BreakingCommit:
    return BreakingCommit(one_line(repeat.text), repeat.file, "")


def _trace_of_size(_subject: CheckContext, size: Oversize) -> BreakingCommit:
    if size.unit == "tokens":  # The budget is for all files together, whichever is now the largest.
        return BreakingCommit(size.unit, "", "")
    return BreakingCommit((size.agent, size.unit, size.limit), size.file, size.file)
