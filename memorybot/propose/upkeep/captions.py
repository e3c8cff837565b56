"""What a fix or a removal says of itself."""

import posixpath
from collections.abc import Iterator, Sequence

from memorybot.propose.upkeep.related import move_of
from memorybot.records import Finding
from memorybot.text import count

_NOUNS = {"task": "command", "symbol": "name"}
_SHORT_ID = 7
_MAX_SUMMARY = 72


def summary(findings: Sequence[Finding], is_fix: bool) -> str:
    """The most telling one that is short enough."""
    first = findings[0]
    plain = f"Update {_things(findings, 'stale ')}" if is_fix else f"Remove {_things(findings, 'dead ')}"
    choices = list(_of_fixes(findings) if is_fix else _of_removals(findings))
    if len({each.file for each in findings}) == 1:
        choices.append(f"{plain} in `{first.file}`")
    return next((each for each in choices if len(each) <= _MAX_SUMMARY), plain)


def _of_fixes(findings: Sequence[Finding]) -> Iterator[str]:
    first = findings[0]
    if len({(each.reference, each.fix) for each in findings}) == 1:
        if first.fix:
            yield f"Change `{first.reference}` to `{first.fix}`"
        yield f"Correct the {_NOUNS.get(first.kind, first.kind)} `{first.reference}`"
    elif folder := _destination(findings):
        went = "that moved to" if all(each.problem == "moved" for each in findings) else "to point into"
        yield f"Update {_things(findings)} {went} `{folder}/`"


def _of_removals(findings: Sequence[Finding]) -> Iterator[str]:
    if len({each.reference for each in findings}) == 1:
        mentions = "the mention" if len(findings) == 1 else count(len(findings), "mention")
        yield f"Remove {mentions} of `{findings[0].reference}`"


def reason(findings: Sequence[Finding]) -> str:
    is_one = len({each.reference for each in findings}) == 1
    it, commits = "it" if is_one else "them", {each.commit for each in findings}
    problems = {each.problem for each in findings}
    if problems == {"case"}:
        return f"The letter case is wrong, so agents on Linux do not find {it}."
    if problems == {"disabled"}:
        return f"Punctuation keeps Claude Code from loading {it}."
    if len(commits) == 1 and (commit := commits.pop()):
        did = {"moved": "moved or renamed", "deleted": "removed"}.get(
            min(problems) * (len(problems) == 1), "changed"
        )
        return f"Commit {commit[:_SHORT_ID]} {did} {it}, and the instructions still name {it}."
    return "The instructions no longer match the repository."


def facts(findings: Sequence[Finding]) -> tuple[str, ...]:
    return tuple(
        map(_fact, sorted(findings, key=lambda finding: (finding.file, finding.line, finding.column)))
    )


def _fact(finding: Finding) -> str:
    fact, commit = f"{finding.file}:{finding.line}: {finding.message}", (finding.commit or "")[:_SHORT_ID]
    return fact if commit in finding.message else f"{fact.removesuffix('.')} ({commit})."


def _things(findings: Sequence[Finding], adjective: str = "") -> str:
    nouns = {_NOUNS.get(each.kind, each.kind) for each in findings}
    return count(len(findings), adjective + (nouns.pop() if len(nouns) == 1 else "reference"))


def _destination(findings: Sequence[Finding]) -> str:
    """The folder that they all moved to, if there is one."""
    moves = {move_of(each) for each in findings}
    if None in moves or any((each.fix or "").startswith(("../", "/")) for each in findings):
        return ""
    return posixpath.commonpath([posixpath.dirname((each.fix or "").rstrip("/")) for each in findings])
