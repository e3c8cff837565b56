"""Turns stale references into fixes and removals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal

from memorybot.knowledge.edit import NoPlaceError, apply_edit, document_of, is_found_at
from memorybot.knowledge.files import Files
from memorybot.knowledge.history import History
from memorybot.knowledge.paths import file_kind, is_editable
from memorybot.propose.upkeep import captions, plain
from memorybot.propose.upkeep.blocks import Block, blocks_of, removable, repeats
from memorybot.propose.upkeep.patch import Patch, rewritten
from memorybot.propose.upkeep.related import bare_path, related, with_small_ones_joined
from memorybot.records import Edit, Finding, Upkeep
from memorybot.redact import needs_redaction
from memorybot.text import fingerprint

MAX_EDITS = 12

REJECTED = "it was rejected before"
NOT_OURS = "another tool writes that text"
NEEDS_A_PERSON = "it needs a person: no edit is sure to keep what the text means"
IN_PART = "it needs a person: the file has it in another place too, where no edit is sure"
NO_PLACE = "its line cannot be edited safely"
WAITING = "it waits for the edits before it to be reviewed"

_Kind = Literal["fix", "removal"]
# For each block that a model has answered about, its new text, the same if that is right, or None to leave it.
Wording = Mapping[Block, str | None]
# How often agents read a file of each kind.
_REACH = {"root": 2, "nested": 1, "path_rule": 1}


def key_of(finding: Finding) -> str:
    return fingerprint("stale", finding.file, finding.reference)


def mend(
    findings: Sequence[Finding],
    files: Files,
    is_settled: Callable[[str], bool],
    reword: Callable[[list[Block]], Wording] = lambda _: {},
    refusal: Callable[[Upkeep], str | None] = lambda _: None,
) -> tuple[list[Upkeep], list[tuple[Finding, str]]]:
    """Return upkeeps, most valuable first, and the findings that get no edit, each with the reason.

    `refusal` is asked about each edit alone, since one that fails later would hold back all of its group.
    """
    ordered = sorted(
        set(findings), key=lambda found: (-_reach(found.file), found.file, found.line, found.column)
    )
    left = {
        found: why
        for found in ordered
        if (why := REJECTED if is_settled(key_of(found)) else _closed(files, found))
    }
    by_file = groupby((found for found in ordered if found not in left), lambda found: found.file)
    blocks = [block for _, in_file in by_file for block in _blocks(list(in_file), files)]
    wording = reword(blocks)
    patches = list(_patches(blocks, wording, files))
    # A line that may not be repeated in a pull request holds back no other.
    blocks = [block for block in blocks if not needs_redaction(block.text)]
    while partial := _in_part(patches, blocks, wording):
        left |= {finding: IN_PART for patch in partial for finding in patch.findings}
        patches = [patch for patch in patches if patch not in partial]
    fixes, cuts = ([patch for patch in patches if bool(patch.new) == is_fix] for is_fix in (True, False))
    # A decision holds by file and reference, so only one open proposal may be about each.
    fixed = {key_of(finding) for patch in fixes for finding in patch.findings}
    waiting = [patch for patch in cuts if not fixed.isdisjoint(map(key_of, patch.findings))]
    left |= {finding: WAITING for patch in waiting for finding in patch.findings}
    cuts = [patch for patch in cuts if patch not in waiting]
    upkeeps, mended = [], set()
    for group in (*with_small_ones_joined(related(fixes)), *related(cuts)):
        edits, unplaced = _edits(group, files, refusal)
        left |= unplaced
        if edits:
            upkeeps.append((_value(list(edits)), _upkeep(edits)))
            mended |= {finding for patch in edits for finding in patch.findings}
    upkeeps.sort(key=lambda ranked: ranked[0], reverse=True)
    places = set(map(_place, mended))
    unmended = [(found, left.get(found, NEEDS_A_PERSON)) for found in ordered if _place(found) not in places]
    return [upkeep for _, upkeep in upkeeps], unmended


def _closed(files: Files, finding: Finding) -> str | None:
    if why := files.why_closed(finding.file, finding.line - 1):
        return f"{NOT_OURS}: {why}"
    document = files.document(finding.file)
    is_there = document.text(finding.line - 1, finding.line).startswith(finding.reference, finding.column)
    return (
        None
        if is_there and is_editable(finding.file) and finding.line > document.front_matter_end
        else NO_PLACE
    )


def _place(finding: Finding) -> tuple[str, int, int]:
    return finding.file, finding.line, finding.column


def _blocks(findings: list[Finding], files: Files) -> list[Block]:
    document = files.document(findings[0].file)
    others = (found for found in repeats(document, findings) if not _closed(files, found))
    return blocks_of(document, [*findings, *others])


def _in_part(patches: list[Patch], blocks: list[Block], wording: Wording) -> set[Patch]:
    """Return those that mend what stays in doubt elsewhere in their file, which would then contradict itself."""

    def subject(finding: Finding) -> tuple[str, str]:
        return finding.file, finding.reference.split()[0] if finding.kind == "tool" else bare_path(
            finding.reference
        )

    mended = {_place(finding) for patch in patches for finding in patch.findings}
    doubted = {
        subject(finding)
        for block in blocks
        for unmended in [[found for found in block.findings if _place(found) not in mended]]
        # A model vouches for all of a block that it kept or rewrote.
        if not (wording.get(block) == block.text or (wording.get(block) and unmended != [*block.findings]))
        for finding in unmended
    }
    return {patch for patch in patches if not doubted.isdisjoint(map(subject, patch.findings))}


def _patches(blocks: list[Block], wording: Wording, files: Files) -> Iterator[Patch]:
    """Where a model has not answered, only the plain edits are made."""
    history, cuts = History(files), []
    for block in blocks:
        if block not in wording:
            yield from plain.renames(block)
            cuts += [block] if plain.is_dead_entry(block, history) else []
        elif text := wording[block]:
            yield from rewritten(block, text)
        elif text == "":
            cuts.append(block)
    for block, lines in removable(cuts):
        yield Patch(lines, (), block.findings, engine="model" if block in wording else "builtin")


def _edits(
    group: list[Patch], files: Files, refusal: Callable[[Upkeep], str | None]
) -> tuple[dict[Patch, Edit], dict[Finding, str]]:
    """From the end of each file up, so that none moves a line or changes a heading that the next is found by."""
    edits: dict[Patch, Edit] = {}
    left: dict[Finding, str] = {}
    edited: dict[str, bytes] = {}
    for patch in sorted(group, key=lambda patch: (-_reach(patch.file), patch.file, -patch.lines.start)):
        if len(edits) == MAX_EDITS:
            left |= dict.fromkeys(patch.findings, WAITING)
            continue
        data, edit = (
            edited.get(patch.file) or files.content(patch.file),
            patch.edit(files.document(patch.file)),
        )
        if why := refusal(_upkeep({patch: edit})):
            left |= dict.fromkeys(patch.findings, why)
            continue
        try:
            if not is_found_at(document_of(data), edit, patch.lines.start):
                raise NoPlaceError
            edited[patch.file], edits[patch] = apply_edit(data, edit), edit
        except NoPlaceError:
            left |= dict.fromkeys(patch.findings, NO_PLACE)
    return edits, left


def _upkeep(edits: dict[Patch, Edit]) -> Upkeep:
    findings = [finding for patch in edits for finding in patch.findings]
    kind: _Kind = "fix" if next(iter(edits)).new else "removal"
    return Upkeep(
        kind=kind,
        summary=captions.summary(findings, kind == "fix"),
        reason=captions.reason(findings),
        edits=tuple(edits.values()),
        keys=tuple(sorted(set(map(key_of, findings)))),
        facts=captions.facts(findings),
        engine=max(patch.engine for patch in edits),
    )


def _reach(file: str) -> int:
    return _REACH.get(file_kind(file), 0)


def _value(patches: list[Patch]) -> tuple[int, bool, bool, int]:
    """A broken import hides a whole file, and a fix is surer than a removal."""
    findings = [finding for patch in patches for finding in patch.findings]
    has_import = any(finding.kind == "import" for finding in findings)
    return max(_reach(patch.file) for patch in patches), bool(patches[0].new), has_import, len(findings)
