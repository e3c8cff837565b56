"""The edits that take no judgement: a sure rename, and the removal of an entry for something that is simply gone."""

import re
from collections.abc import Iterator, Sequence

from memorybot.check.history import TreeHistory
from memorybot.cleanup.blocks import Block, Patch
from memorybot.instructions.markdown import prose_before
from memorybot.records import Finding

# What stands between a link's label and its target. Cursor writes `mdc:path`.
_LABEL = re.compile(r"\[([^\[\]]{1,300})\]\(<?(?:mdc:)?(?:\.?/)?$")
_UPWARDS = re.compile(r"^(?:\.{0,2}/)+")
# With a NUL for the reference: a bullet or a row that opens with it, and then has a mark and a few plain words.
_ENTRY = re.compile(
    r"\s*(?:[-*+] |\| *)?\**(?:`\0(?:\(\))?`|\[(?P<label>[^\]]*)\]\((?:mdc:)?\0\)|@?\0)"
    r"(?:[* ]*+[-:|\u2013\u2014\uff1a][* ]*+(?P<caption>[\w ,/'&-]{0,80}+)\.?)?[ *|]*+"
)
_COLUMN_GAP = re.compile(r"(`?)( {2,})(?=\S)")
_MOST_WORDS = 8
# A few words can still be a rule. These only ever keep a line, and so does any that is not ASCII.
_MAY_BE_A_RULE = re.compile(
    r"\b(?:never|not|no|nie|nicht|always|must|should|only|required|mandatory|before|after|every|each)\b|n't\b",
    re.IGNORECASE,
)


def rename_patches(block: Block) -> Iterator[Patch]:
    """Yield a patch for each line whose stale references have all moved for sure. Half fixed, it would mislead."""
    for line in sorted({finding.line - 1 for finding in block.findings}):
        findings = tuple(finding for finding in block.findings if finding.line - 1 == line)
        is_sure = all(finding.fix and finding.problem in ("moved", "case") for finding in findings)
        # A sample that uses a renamed name may need another import or other arguments as well.
        is_sample = line in block.document.lines_in_code and any(
            finding.kind == "symbol" for finding in findings
        )
        if is_sure and not is_sample:
            renamed = _renamed(block.document.text(line, line + 1), findings)
            yield Patch(range(line, line + 1), (renamed,), findings)


def is_dead_entry(block: Block, history: TreeHistory) -> bool:
    """Return whether it is nothing but a reference and a caption, and nothing came in the place of what it names."""
    finding, *others = block.findings
    if others or len(block.lines) > 1 or finding.problem != "deleted" or not (block.node and finding.commit):
        return False
    line = block.text
    entry = _ENTRY.fullmatch(f"{line[: finding.column]}\0{line[finding.column + len(finding.reference) :]}")
    is_listed = block.node.type in ("list_item", "tr") or line == f"@{finding.reference}"
    # Git cannot tell a folder that is gone from one that is empty for now.
    name = _UPWARDS.sub("", finding.reference).rstrip("/")
    is_folder = finding.kind in ("path", "link") and any(
        f"/{name}/" in f"/{change.path}" for change in history.diff(finding.commit)
    )
    if not (entry and is_listed) or is_folder:
        return False
    caption = f"{entry['label'] or ''} {entry['caption'] or ''}"
    lead = prose_before(block.node.parent) if block.node.type == "list_item" and block.node.parent else ""
    title = block.document.section_at(block.lines.start).title
    is_caption = caption.isascii() and len(caption.split()) <= _MOST_WORDS
    may_be_a_rule = _MAY_BE_A_RULE.search(f"{caption} {title} {lead if lead.endswith(':') else ''}")
    return is_caption and not may_be_a_rule and history.only_takes_away(finding.commit)


def _renamed(line: str, findings: Sequence[Finding]) -> str:
    swaps = {swap for finding in findings for swap in _swaps(line, finding)}
    for start, end, new in sorted(swaps, reverse=True):
        rest = line[end:]
        if gap := _COLUMN_GAP.match(rest):  # What follows keeps its column.
            rest = gap[1] + " " * max(len(gap[2]) + end - start - len(new), 1) + rest[gap.end() :]
        line = line[:start] + new + rest
    return line


def _swaps(line: str, finding: Finding) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and new text of the reference, and of a link's label that repeats it or its end."""
    assert finding.fix
    yield finding.column, finding.column + len(finding.reference), finding.fix
    if not (label := _LABEL.search(line, max(finding.column - 320, 0), finding.column)):
        return
    for old, new in _spellings(finding.reference, finding.fix):
        match = re.search(rf"(?<![\w./-]){re.escape(old)}(?![\w-]|[./]\w)", label[1])
        # Among other words, a name with no dot or slash is one of them.
        if old and match and (re.search("[./]", old) or label[1].strip("`*/") == old):
            yield label.start(1) + match.start(), label.start(1) + match.end(), new
            return


def _spellings(reference: str, fix: str) -> Iterator[tuple[str, str]]:
    """Yield each way to write the old path, longest first, with the new path written the same way."""
    old, new = (path.partition("#")[0].removeprefix("mdc:").rstrip("/") for path in (reference, fix))
    yield old, new
    old_parts, new_parts = (_UPWARDS.sub("", path).split("/") for path in (old, new))
    for depth in range(len(old_parts), 0, -1):
        is_whole = depth == len(old_parts) > 1
        yield "/".join(old_parts[-depth:]), "/".join(new_parts if is_whole else new_parts[-depth:])
