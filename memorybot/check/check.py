"""Checks the work tree's instruction files. It reads only: no store, no index refresh, no network."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from memorybot.check.baseline import context_at, merge_bases, new_faults
from memorybot.check.context import CheckContext, LocalFiles, encoding_warnings, gaps_in_history, unread_files
from memorybot.check.repeats import Repeat, find_repeats
from memorybot.check.sizes import Oversize, find_oversized
from memorybot.check.stale import IgnoreRules, stale_references
from memorybot.config import SETTINGS_FILE, Settings, load_settings, parse_settings
from memorybot.git import Repository
from memorybot.instructions.files import Files
from memorybot.records import Finding
from memorybot.text import count


@dataclass(frozen=True)
class InstructionFaults:
    findings: list[Finding]
    duplicates: list[Repeat]
    oversized: list[Oversize]

    def __bool__(self) -> bool:
        return bool(self.findings or self.duplicates or self.oversized)


@dataclass(frozen=True)
class CheckReport:
    """The outcome of a check. The files that were `passed_over` are ignored, or could not be read.

    `commits` has a line about each that broke something. `older` counts the findings that `base` has too.
    """

    root: Path
    checked: list[str]
    passed_over: list[str]
    has_history: bool
    faults: InstructionFaults
    commits: dict[str, str]
    unchecked: list[str]
    base: str | None
    older: int


def check(folder: Path, base: str | None, tracked_only: bool) -> CheckReport:
    """Check the work tree. With a `base`, report only the faults that its merge base does not have."""
    repository = Repository(folder, offline=True)
    # First, so that a bad ref shows on the day it is written and not on the day of the first finding.
    bases = [] if base is None else merge_bases(repository, base)
    files = LocalFiles(repository, None)
    now = CheckContext(files)
    if tracked_only:
        tracked = set(repository.run("ls-files", "-z").split("\0"))
        now.checked = [path for path in now.checked if path in tracked]
    settings = _settings(files)
    stale = partial(stale_references, ignore=settings.check_ignore)
    repeats, sizes = partial(_repeats, settings=settings), partial(_sizes, settings=settings)
    faults = everything = InstructionFaults(stale(now), repeats(now), sizes(now))
    skipped, gaps = unread_files(now), list(gaps_in_history(now))
    unchecked = [f"`{path}` was not read, as {why}." for path, why in skipped.items()]
    unchecked += encoding_warnings(now)
    if others := sorted(files.lacking.difference(now.checked)):
        unchecked.append(
            f"This partial clone lacks {count(len(others), 'file')} that the check needs, such as `{others[0]}`."
        )
    for commit in bases:
        if faults:
            before = context_at(repository, commit)
            faults = InstructionFaults(
                new_faults(faults.findings, now, before, stale),
                new_faults(faults.duplicates, now, before, repeats),
                new_faults(faults.oversized, now, before, sizes),
            )
            unchecked += [
                f"`{path}` was not read at the merge base, as {why}, so its findings may be old."
                for path, why in unread_files(before).items()
                if any(finding.file == path for finding in faults.findings)
            ]
    ignored = IgnoreRules(files, settings.check_ignore)
    passed_over = [path for path in now.checked if path in skipped or ignored.covers(path)]
    return CheckReport(
        root=repository.root,
        checked=[path for path in now.checked if path not in passed_over],
        passed_over=passed_over,
        has_history=not (gaps and repository.is_incomplete),
        faults=faults,
        commits=repository.headlines({finding.commit for finding in faults.findings if finding.commit}),
        unchecked=[*unchecked, *gaps],
        base=base if bases else None,
        older=len(everything.findings) - len(faults.findings),
    )


def _repeats(context: CheckContext, settings: Settings) -> list[Repeat]:
    ignores = IgnoreRules(context.files, settings.check_ignore).covers
    return [
        repeat
        for repeat in find_repeats(context)
        if not (ignores(repeat.file, repeat.line) or ignores(repeat.first_file, repeat.first_line))
    ]


def _sizes(context: CheckContext, settings: Settings) -> list[Oversize]:
    ignores = IgnoreRules(context.files, settings.check_ignore).covers
    return [size for size in find_oversized(context, settings.token_budget) if not ignores(size.file)]


def _settings(files: Files) -> Settings:
    """Return the settings, which a sparse checkout may leave out and git may ignore."""
    repository, entry = files.repository, files.entries.get(SETTINGS_FILE)
    if entry and not (repository.root / SETTINGS_FILE).exists():
        return parse_settings(repository.blob(entry.sha))
    return load_settings(repository.root)
