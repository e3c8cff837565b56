"""Turns stale references into fixes and removals."""

import posixpath
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal

from memorybot.check.history import History
from memorybot.cleanup import plain
from memorybot.cleanup.blocks import Block, Patch, blocks_of, removable, repeats, rewritten
from memorybot.instructions.edit import NoPlaceError, apply_edit, document_of, is_found_at
from memorybot.instructions.files import Files
from memorybot.instructions.paths import file_kind, is_editable
from memorybot.records import Cleanup, Edit, Finding
from memorybot.redact import needs_redaction
from memorybot.text import count, fingerprint

_SMALL = 3


def related(patches: Sequence[Patch]) -> list[list[Patch]]:
    """Those of one reference, one commit or one moved folder, and those whose lines touch."""
    return _joined([[each] for each in patches], _ties)


def with_small_ones_joined(groups: list[list[Patch]]) -> list[list[Patch]]:
    def only_file(group: list[Patch]) -> set[str]:
        files = {each.file for each in group}
        return files if len(files) == 1 and len(group) <= _SMALL else set()

    return _joined(groups, only_file)


def move_of(finding: Finding) -> tuple[str, str] | None:
    """The folders from and to which it went under its own name. The root is ""."""
    if not finding.fix or finding.kind not in ("path", "link", "import") or finding.problem == "case":
        return None
    old, new = (bare_path(each).split("/") for each in (finding.reference, finding.fix))
    if old[-1] != new[-1]:
        return None
    while old and new and old[-1] == new[-1]:
        del old[-1], new[-1]
    return "/".join(old), "/".join(new)


def bare_path(path: str) -> str:
    """The same from any folder that links to it."""
    return "/".join(part for part in path.removeprefix("@").split("/") if part not in ("", ".", ".."))


def _ties(group: list[Patch]) -> Iterator[Hashable]:
    yield from (
        ("edge", patch.file, line) for patch in group for line in (patch.lines.start, patch.lines.stop)
    )
    for finding in (each for patch in group for each in patch.findings):
        yield "reference", bare_path(finding.reference)
        if finding.commit:
            yield "commit", finding.commit
        if move := move_of(finding):
            yield "move", move


def _joined(
    groups: list[list[Patch]], ties_of: Callable[[list[Patch]], Iterable[Hashable]]
) -> list[list[Patch]]:
    joined: list[tuple[set[Hashable], list[Patch]]] = []
    for group in groups:
        ties = set(ties_of(group))
        near = [each for each in joined if each[0] & ties]
        joined = [each for each in joined if not each[0] & ties]
        patches = [*(patch for _, earlier in near for patch in earlier), *group]
        joined.append((ties.union(*(each for each, _ in near)), patches))
    return [patches for _, patches in joined]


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


def fixes_for(
    findings: Sequence[Finding],
    files: Files,
    is_settled: Callable[[str], bool],
    reword: Callable[[list[Block]], Wording] = lambda _: {},
    refusal: Callable[[Cleanup], str | None] = lambda _: None,
) -> tuple[list[Cleanup], list[tuple[Finding, str]]]:
    """Return cleanups, most valuable first, and the findings that get no edit, each with the reason.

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
    cleanups, mended = [], set()
    for group in (*with_small_ones_joined(related(fixes)), *related(cuts)):
        edits, unplaced = _edits(group, files, refusal)
        left |= unplaced
        if edits:
            cleanups.append((_value(list(edits)), _cleanup(edits)))
            mended |= {finding for patch in edits for finding in patch.findings}
    cleanups.sort(key=lambda ranked: ranked[0], reverse=True)
    places = set(map(_place, mended))
    unmended = [(found, left.get(found, NEEDS_A_PERSON)) for found in ordered if _place(found) not in places]
    return [cleanup for _, cleanup in cleanups], unmended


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
    group: list[Patch], files: Files, refusal: Callable[[Cleanup], str | None]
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
        if why := refusal(_cleanup({patch: edit})):
            left |= dict.fromkeys(patch.findings, why)
            continue
        try:
            if not is_found_at(document_of(data), edit, patch.lines.start):
                raise NoPlaceError
            edited[patch.file], edits[patch] = apply_edit(data, edit), edit
        except NoPlaceError:
            left |= dict.fromkeys(patch.findings, NO_PLACE)
    return edits, left


def _cleanup(edits: dict[Patch, Edit]) -> Cleanup:
    findings = [finding for patch in edits for finding in patch.findings]
    kind: _Kind = "fix" if next(iter(edits)).new else "removal"
    return Cleanup(
        kind=kind,
        summary=summary(findings, kind == "fix"),
        reason=reason(findings),
        edits=tuple(edits.values()),
        keys=tuple(sorted(set(map(key_of, findings)))),
        facts=facts(findings),
        engine=max(patch.engine for patch in edits),
    )


def _reach(file: str) -> int:
    return _REACH.get(file_kind(file), 0)


def _value(patches: list[Patch]) -> tuple[int, bool, bool, int]:
    """A broken import hides a whole file, and a fix is surer than a removal."""
    findings = [finding for patch in patches for finding in patch.findings]
    has_import = any(finding.kind == "import" for finding in findings)
    return max(_reach(patch.file) for patch in patches), bool(patches[0].new), has_import, len(findings)
