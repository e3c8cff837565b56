"""Checks the work tree's instruction files. It reads only: no store, no index refresh, no network."""

from dataclasses import dataclass
from pathlib import Path

from memorybot.check.gaps import LocalFiles, gaps_in_history, misread, unread
from memorybot.check.repeats import Repeat, repeats
from memorybot.check.silence import Silence
from memorybot.check.since import Trace, added, line_at, merge_bases, subject_at
from memorybot.check.sizes import Oversize, oversized
from memorybot.check.stale import stale_references
from memorybot.check.subject import Subject
from memorybot.config import SETTINGS_FILE, Settings, load_settings, parse_settings
from memorybot.git import Repository
from memorybot.knowledge.files import Files
from memorybot.records import Finding
from memorybot.text import count, one_line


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

    def findings(self, subject: Subject) -> list[Finding]:
        return stale_references(subject, self.settings.check_ignore)

    def duplicates(self, subject: Subject) -> list[Repeat]:
        silence = Silence(subject.files, self.settings.check_ignore)
        return [
            each
            for each in repeats(subject)
            if not silence.covers(each.file, each.line)
            and not silence.covers(each.first_file, each.first_line)
        ]

    def oversized(self, subject: Subject) -> list[Oversize]:
        silence = Silence(subject.files, self.settings.check_ignore)
        found = oversized(subject, self.settings.token_budget)
        return [each for each in found if not silence.covers(each.file)]

    def since(self, before: Subject, now: Subject, faults: Faults) -> Faults:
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
    now = Subject(files)
    if tracked_only:
        tracked = set(repository.run("ls-files", "-z").split("\0"))
        now.checked = [path for path in now.checked if path in tracked]
    searches = _Searches(_settings(files))
    faults = everything = Faults(searches.findings(now), searches.duplicates(now), searches.oversized(now))
    skipped, gaps = unread(now), list(gaps_in_history(now))
    unchecked = [f"`{path}` was not read, as {why}." for path, why in skipped.items()]
    unchecked += misread(now)
    silence = Silence(files, searches.settings.check_ignore)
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


def _trace_of_finding(subject: Subject, finding: Finding) -> Trace:
    return Trace(finding.reference, finding.file, line_at(subject, finding.file, finding.line))


def _trace_of_repeat(_subject: Subject, repeat: Repeat) -> Trace:
    return Trace(one_line(repeat.text), repeat.file, "")


def _trace_of_size(_subject: Subject, size: Oversize) -> Trace:
    if size.unit == "tokens":  # The budget is for all files together, whichever is now the largest.
        return Trace(size.unit, "", "")
    return Trace((size.agent, size.unit, size.limit), size.file, size.file)
