"""Groups the patches for stale references into cleanups, and describes each group."""

import posixpath
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from memorybot.cleanup.blocks import Patch
from memorybot.records import Finding
from memorybot.text import count

_SMALL_GROUP = 3
_NOUNS = {"task": "command", "symbol": "name"}
_SHORT_ID = 7
_MAX_SUMMARY = 72


def group_patches(fixes: Sequence[Patch], removals: Sequence[Patch]) -> list[list[Patch]]:
    """Group patches with one cause, fixes apart from removals. Small groups of fixes in one file are joined."""
    related_fixes = _joined([[patch] for patch in fixes], _ties)
    return _joined(related_fixes, _file_if_small) + _joined([[patch] for patch in removals], _ties)


def bare_path(path: str) -> str:
    """Return the part of a path that is the same from any folder that links to it."""
    return "/".join(part for part in path.removeprefix("@").split("/") if part not in ("", ".", ".."))


def _joined(
    groups: list[list[Patch]], ties_of: Callable[[list[Patch]], Iterable[Hashable]]
) -> list[list[Patch]]:
    """Join the groups that share a tie, directly or through others."""
    joined: dict[frozenset[Hashable], list[Patch]] = {}
    for number, group in enumerate(groups):
        ties = frozenset([number, *ties_of(group)])  # The number keeps groups without ties apart.
        tied = [other for other in joined if other & ties]
        joined[ties.union(*tied)] = [patch for other in tied for patch in joined.pop(other)] + group
    return list(joined.values())


def _ties(group: list[Patch]) -> Iterator[Hashable]:
    """Yield what relates patches: lines that touch, one reference, one commit or one moved folder."""
    for patch in group:
        yield "edge", patch.file, patch.lines.start
        yield "edge", patch.file, patch.lines.stop
        for finding in patch.findings:
            yield "reference", bare_path(finding.reference)
            if finding.commit:
                yield "commit", finding.commit
            if folders := _moved_between(finding):
                yield "move", folders


def _file_if_small(group: list[Patch]) -> set[str]:
    files = {patch.file for patch in group}
    return files if len(files) == 1 and len(group) <= _SMALL_GROUP else set()


def _moved_between(finding: Finding) -> tuple[str, str] | None:
    """Return the folders from and to which a file went under its own name. The root is ""."""
    if not finding.fix or finding.kind not in ("path", "link", "import") or finding.problem == "case":
        return None
    old, new = (bare_path(path).split("/") for path in (finding.reference, finding.fix))
    if old[-1] != new[-1]:
        return None
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join(old), "/".join(new)


def summary_of(findings: Sequence[Finding], is_fix: bool) -> str:
    """Return the most telling summary that is short enough."""
    first = findings[0]
    plain = f"Update {_counted(findings, 'stale ')}" if is_fix else f"Remove {_counted(findings, 'dead ')}"
    choices = list(_fix_summaries(findings)) if is_fix else []
    if not is_fix and all(finding.reference == first.reference for finding in findings):
        mentions = "the mention" if len(findings) == 1 else count(len(findings), "mention")
        choices.append(f"Remove {mentions} of `{first.reference}`")
    if all(finding.file == first.file for finding in findings):
        choices.append(f"{plain} in `{first.file}`")
    return next((choice for choice in choices if len(choice) <= _MAX_SUMMARY), plain)


def _fix_summaries(findings: Sequence[Finding]) -> Iterator[str]:
    first, fixes = findings[0], [finding.fix or "" for finding in findings]
    if len({(finding.reference, finding.fix) for finding in findings}) == 1:
        if first.fix:
            yield f"Change `{first.reference}` to `{first.fix}`"
        yield f"Correct the {_NOUNS.get(first.kind, first.kind)} `{first.reference}`"
    elif all(map(_moved_between, findings)) and not any(fix.startswith(("../", "/")) for fix in fixes):
        went = "that moved to" if all(finding.problem == "moved" for finding in findings) else "to point into"
        if folder := posixpath.commonpath([posixpath.dirname(fix.rstrip("/")) for fix in fixes]):
            yield f"Update {_counted(findings)} {went} `{folder}/`"


def _counted(findings: Sequence[Finding], adjective: str = "") -> str:
    nouns = {_NOUNS.get(finding.kind, finding.kind) for finding in findings}
    return count(len(findings), adjective + (nouns.pop() if len(nouns) == 1 else "reference"))


def reason_for(findings: Sequence[Finding]) -> str:
    it = "it" if len({finding.reference for finding in findings}) == 1 else "them"
    problems = {finding.problem for finding in findings}
    problem = problems.pop() if len(problems) == 1 else ""
    commits = {finding.commit for finding in findings}
    if problem == "case":
        return f"The letter case is wrong, so agents on Linux do not find {it}."
    if problem == "disabled":
        return f"Punctuation keeps Claude Code from loading {it}."
    if len(commits) == 1 and (commit := commits.pop()):
        did = {"moved": "moved or renamed", "deleted": "removed"}.get(problem, "changed")
        return f"Commit {commit[:_SHORT_ID]} {did} {it}, and the instructions still name {it}."
    return "The instructions no longer match the repository."


def fact_about(finding: Finding) -> str:
    fact, commit = f"{finding.file}:{finding.line}: {finding.message}", (finding.commit or "")[:_SHORT_ID]
    return fact if commit in finding.message else f"{fact.removesuffix('.')} ({commit})."
