"""Turns stale references into fixes and removals."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Literal

from memorybot.knowledge.edit import NoPlaceError, apply_edit, document_of, is_found_at
from memorybot.knowledge.files import Files
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.paths import file_kind, is_editable
from memorybot.propose.upkeep import captions
from memorybot.propose.upkeep.correction import corrected
from memorybot.propose.upkeep.patch import Patch
from memorybot.propose.upkeep.related import related, with_small_ones_joined
from memorybot.propose.upkeep.removal import removals
from memorybot.records import Edit, Finding, Upkeep
from memorybot.text import fingerprint

MAX_EDITS = 12

REJECTED = "it was rejected before"
NOT_OURS = "another tool writes that text"
NEEDS_A_PERSON = "it needs a person: no successor is known, and the text around it may still hold"
NO_PLACE = "its line cannot be edited safely"
WAITING = "it waits for the edits before it to be reviewed"

_Kind = Literal["fix", "removal"]
# How often agents read a file of each kind.
_REACH = {"root": 2, "nested": 1, "path_rule": 1}


def key_of(finding: Finding) -> str:
    return fingerprint("stale", finding.file, finding.reference)


def mend(
    findings: Sequence[Finding], files: Files, is_settled: Callable[[str], bool]
) -> tuple[list[Upkeep], list[tuple[Finding, str]]]:
    """Upkeeps, most valuable first, and the findings that get no edit, each with the reason."""
    ordered = sorted(set(findings), key=lambda each: (each.file, each.line, each.column, each.reference))
    left = {each: REJECTED for each in ordered if is_settled(key_of(each))}
    fixes: list[Patch] = []
    cuts: list[Patch] = []
    for file, in_file in groupby((each for each in ordered if each not in left), lambda each: each.file):
        document, found = files.document(file), list(in_file)
        left |= _out_of_reach(files, file, found)
        found = [each for each in found if each not in left]
        fixed = list(_fixes(document, found))
        taken = {patch.lines.start for patch in fixed}
        fixes += fixed
        for patch in removals(document, [each for each in found if each.line - 1 not in taken]):
            if taken.isdisjoint(patch.lines):
                cuts.append(patch)
            else:
                left |= dict.fromkeys(patch.findings, WAITING)
    groups: list[tuple[_Kind, list[Patch]]] = [
        ("fix", each) for each in with_small_ones_joined(related(fixes))
    ]
    groups += [("removal", each) for each in related(cuts)]
    upkeeps, mended = [], set()
    for kind, group in groups:
        edits, unplaced = _edits(group, files)
        left |= unplaced
        if edits:
            upkeeps.append((_value(kind, list(edits)), _upkeep(kind, edits)))
            mended |= {each for patch in edits for each in patch.findings}
    upkeeps.sort(key=lambda each: each[0], reverse=True)
    unmended = [(each, left.get(each, NEEDS_A_PERSON)) for each in ordered if each not in mended]
    return [upkeep for _, upkeep in upkeeps], unmended


def _out_of_reach(files: Files, file: str, findings: list[Finding]) -> dict[Finding, str]:
    document, reasons = files.document(file), {}
    for each in findings:
        is_there = document.text(each.line - 1, each.line).startswith(each.reference, each.column)
        if why := files.why_closed(file, each.line - 1):
            reasons[each] = f"{NOT_OURS}: {why}"
        elif not (is_there and is_editable(file)) or each.line <= document.front_matter_end:
            reasons[each] = NO_PLACE
    return reasons


def _fixes(document: Document, findings: list[Finding]) -> Iterator[Patch]:
    for number, on_line in groupby(findings, lambda each: each.line):
        found = list(on_line)
        if fixed := tuple(each for each in found if each.fix):
            new = corrected(document.text(number - 1, number), fixed)
            yield Patch(
                range(number - 1, number), (new,), fixed, tuple(each for each in found if not each.fix)
            )


def _edits(group: list[Patch], files: Files) -> tuple[dict[Patch, Edit], dict[Finding, str]]:
    """From the end of each file up, so that none moves a line or changes a heading that the next is found by."""
    edits: dict[Patch, Edit] = {}
    left: dict[Finding, str] = {}
    edited: dict[str, bytes] = {}
    for patch in sorted(group, key=lambda each: (-_reach(each.file), each.file, -each.lines.start)):
        if len(edits) == MAX_EDITS:
            left |= dict.fromkeys(patch.findings, WAITING)
            continue
        data, edit = (
            edited.get(patch.file) or files.content(patch.file),
            patch.edit(files.document(patch.file)),
        )
        try:
            if not is_found_at(document_of(data), edit, patch.lines.start):
                raise NoPlaceError
            edited[patch.file], edits[patch] = apply_edit(data, edit), edit
        except NoPlaceError:
            left |= dict.fromkeys(patch.findings, NO_PLACE)
    return edits, left


def _upkeep(kind: _Kind, edits: dict[Patch, Edit]) -> Upkeep:
    findings = [each for patch in edits for each in patch.findings]
    return Upkeep(
        kind=kind,
        summary=captions.summary(findings),
        reason=captions.reason(findings),
        edits=tuple(edits.values()),
        keys=tuple(sorted(set(map(key_of, findings)))),
        facts=captions.facts(list(edits)),
    )


def _reach(file: str) -> int:
    return _REACH.get(file_kind(file), 0)


def _value(kind: _Kind, patches: list[Patch]) -> tuple[int, bool, bool, int]:
    """A broken import hides a whole file, and a fix is surer than a removal."""
    findings = [each for patch in patches for each in patch.findings]
    has_import = any(each.kind == "import" for each in findings)
    return max(_reach(each.file) for each in patches), kind == "fix", has_import, len(findings)
