"""Turns stale references into fixes and removals."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from memorybot.check.history import TreeHistory
from memorybot.cleanup.blocks import Block, Patch, blocks_of, other_mentions, removable, rewrite_patch
from memorybot.cleanup.fix_groups import bare_path, fact_about, group_patches, reason_for, summary_of
from memorybot.cleanup.plain_edits import is_dead_entry, rename_patches
from memorybot.instructions.edit import NoPlaceError, apply_edit, document_of, is_found_at
from memorybot.instructions.files import Files
from memorybot.instructions.paths import file_kind, is_editable
from memorybot.records import Cleanup, Edit, Finding
from memorybot.redact import needs_redaction
from memorybot.text import fingerprint

MAX_EDITS = 12

# Why a finding gets no edit.
REJECTED = "it was rejected before"
NOT_OURS = "another tool writes that text"
NEEDS_A_PERSON = "it needs a person: no edit is sure to keep what the text means"
IN_PART = "it needs a person: the file has it in another place too, where no edit is sure"
NO_PLACE = "its line cannot be edited safely"
WAITING = "it waits for the edits before it to be reviewed"

# How often agents read a file of each kind.
_REACH = {"root": 2, "nested": 1, "path_rule": 1}

# For each block that a model has answered about, its new text, the same if that is right, or None to leave it.
Rewrites = Mapping[Block, str | None]


def reference_key(finding: Finding) -> str:
    """Return the key under which a decision about this reference in this file is remembered."""
    return fingerprint("stale", finding.file, finding.reference)


def fixes_for(
    findings: Sequence[Finding],
    files: Files,
    is_settled: Callable[[str], bool],
    reword: Callable[[list[Block]], Rewrites] = lambda _: {},
    refusal: Callable[[Cleanup], str | None] = lambda _: None,
) -> tuple[list[Cleanup], list[tuple[Finding, str]]]:
    """Return cleanups, most valuable first, and the findings that get no edit, each with the reason.

    `refusal` is asked about each edit alone, since one that fails later would hold back all of its group.
    """
    ordered = sorted(set(findings), key=lambda finding: (-_reach(finding.file), _position(finding)))
    left = {
        finding: why
        for finding in ordered
        if (why := REJECTED if is_settled(reference_key(finding)) else _why_closed(finding, files))
    }
    blocks = list(_blocks([finding for finding in ordered if finding not in left], files))
    rewrites = reword(blocks)
    patches = list(_patches(blocks, rewrites, files))
    # A line that may not be repeated in a pull request holds back no other.
    blocks = [block for block in blocks if not needs_redaction(block.text)]
    while partial := _partial_fixes(patches, blocks, rewrites):
        left |= dict.fromkeys(_findings(partial), IN_PART)
        patches = [patch for patch in patches if patch not in partial]

    fixes = [patch for patch in patches if patch.new]
    # A decision holds by file and reference, so only one open proposal may be about each.
    keys = set(map(reference_key, _findings(fixes)))
    removals = []
    for patch in patches:
        if not patch.new and keys.isdisjoint(map(reference_key, patch.findings)):
            removals.append(patch)
        elif not patch.new:
            left |= dict.fromkeys(patch.findings, WAITING)

    groups = []
    for group in group_patches(fixes, removals):
        edits, unplaced = _edits(group, files, refusal)
        left |= unplaced
        if edits:
            groups.append(edits)
    fixed = {_position(finding) for edits in groups for finding in _findings(edits)}
    unfixed = [finding for finding in ordered if _position(finding) not in fixed]
    cleanups = [_cleanup(edits) for edits in sorted(groups, key=_value, reverse=True)]
    return cleanups, [(finding, left.get(finding, NEEDS_A_PERSON)) for finding in unfixed]


def _reach(file: str) -> int:
    return _REACH.get(file_kind(file), 0)


def _position(finding: Finding) -> tuple[str, int, int]:
    return finding.file, finding.line, finding.column


def _findings(patches: Iterable[Patch]) -> list[Finding]:
    return [finding for patch in patches for finding in patch.findings]


def _why_closed(finding: Finding, files: Files) -> str | None:
    if why := files.why_line_is_generated(finding.file, finding.line - 1):
        return f"{NOT_OURS}: {why}"
    document = files.document(finding.file)
    is_there = document.text(finding.line - 1, finding.line).startswith(finding.reference, finding.column)
    is_open = is_there and is_editable(finding.file) and finding.line > document.front_matter_end
    return None if is_open else NO_PLACE


def _blocks(findings: list[Finding], files: Files) -> Iterator[Block]:
    """Yield the blocks around the findings, and around their files' other mentions of the same references."""
    for file, in_file in groupby(findings, lambda finding: finding.file):
        document, reported = files.document(file), list(in_file)
        others = (
            mention for mention in other_mentions(document, reported) if not _why_closed(mention, files)
        )
        yield from blocks_of(document, [*reported, *others])


def _patches(blocks: list[Block], rewrites: Rewrites, files: Files) -> Iterator[Patch]:
    """Yield a model's edits, and where it has not answered only the plain ones."""
    history, dead = TreeHistory(files), []
    for block in blocks:
        if block not in rewrites:
            yield from rename_patches(block)
            if is_dead_entry(block, history):
                dead.append(block)
        elif (text := rewrites[block]) == "":
            dead.append(block)
        elif text and (patch := rewrite_patch(block, text)):
            yield patch
    for block, lines in removable(dead):
        yield Patch(lines, (), block.findings, engine="model" if block in rewrites else "builtin")


def _partial_fixes(patches: list[Patch], blocks: list[Block], rewrites: Rewrites) -> set[Patch]:
    """Return those that fix what stays in doubt elsewhere in their file, which would then contradict itself."""
    fixed = set(map(_position, _findings(patches)))
    in_doubt: set[tuple[str, str]] = set()
    for block in blocks:
        unfixed = [finding for finding in block.findings if _position(finding) not in fixed]
        # A model vouches for all of a block that it kept or rewrote.
        text = rewrites.get(block)
        if not (text == block.text or (text and len(unfixed) < len(block.findings))):
            in_doubt.update(map(_thing_named, unfixed))
    return {patch for patch in patches if not in_doubt.isdisjoint(map(_thing_named, patch.findings))}


def _thing_named(finding: Finding) -> tuple[str, str]:
    name = finding.reference.split()[0] if finding.kind == "tool" else bare_path(finding.reference)
    return finding.file, name


def _edits(
    group: list[Patch], files: Files, refusal: Callable[[Cleanup], str | None]
) -> tuple[dict[Patch, Edit], dict[Finding, str]]:
    """Return the edits that can be made together, and why the other patches' findings get none."""
    edits: dict[Patch, Edit] = {}
    left: dict[Finding, str] = {}
    edited: dict[str, bytes] = {}
    # From the end of each file up, so that none moves a line or changes a heading that the next is found by.
    for patch in sorted(group, key=lambda patch: (-_reach(patch.file), patch.file, -patch.lines.start)):
        edit = patch.edit(files.document(patch.file))
        if why := WAITING if len(edits) == MAX_EDITS else refusal(_cleanup({patch: edit})):
            left |= dict.fromkeys(patch.findings, why)
            continue
        data = edited.get(patch.file) or files.content(patch.file)
        try:
            if not is_found_at(document_of(data), edit, patch.lines.start):
                raise NoPlaceError
            edited[patch.file], edits[patch] = apply_edit(data, edit), edit
        except NoPlaceError:
            left |= dict.fromkeys(patch.findings, NO_PLACE)
    return edits, left


def _cleanup(edits: dict[Patch, Edit]) -> Cleanup:
    findings, is_fix = _findings(edits), any(patch.new for patch in edits)
    return Cleanup(
        kind="fix" if is_fix else "removal",
        summary=summary_of(findings, is_fix),
        reason=reason_for(findings),
        edits=tuple(edits.values()),
        keys=tuple(sorted(set(map(reference_key, findings)))),
        facts=tuple(map(fact_about, sorted(findings, key=_position))),
        engine=max(patch.engine for patch in edits),
    )


def _value(edits: dict[Patch, Edit]) -> tuple[int, bool, bool, int]:
    """Rank a group of edits. A fix is surer than a removal, and a broken import hides a whole file."""
    findings, is_fix = _findings(edits), any(patch.new for patch in edits)
    has_import = any(finding.kind == "import" for finding in findings)
    return max(_reach(patch.file) for patch in edits), is_fix, has_import, len(findings)
