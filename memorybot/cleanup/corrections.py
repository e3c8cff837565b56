"""Has a model correct the text around stale references, and checks what it writes."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import unified_diff

from memorybot.assets import render
from memorybot.check.context import CheckContext, is_code
from memorybot.check.existence import CorrectionChecker
from memorybot.cleanup.blocks import Block
from memorybot.cleanup.fixes import Rewrites
from memorybot.cleanup.pairs import STEP
from memorybot.cleanup.replies import Correction, Corrections
from memorybot.engine.requests import BatchedRequests
from memorybot.engine.verify import has_new_risk
from memorybot.llm.client import Client
from memorybot.records import Finding
from memorybot.redact import PLACEHOLDERS, needs_redaction
from memorybot.text import cut_middle

# Each answer repeats its text, and the reply has a limit.
_MOST_AT_ONCE = 30
_MOST_BLOCKS = 90
_LINES_AROUND = 5
# Of a commit, for each finding.
_MOST_FILES = 8
_MOST_HUNKS = 2
# In characters.
_MESSAGE = 600
_HUNK = 700
_AROUND = 600
_MOST_GROWTH = 200

_OPENING = re.compile(r"\A[ \t>]*+(?:[-*+|] |#+ |\d+[.)] )?")
_STEP = re.compile(r"(?m)^[ \t]*+(\d+)[.)] ")
_FENCES_MEET = re.compile(r"```\w*+\s*+```")


@dataclass(frozen=True)
class _Fault:
    """A finding as a model sees it: its message, its commit's, and the parts of the commit that bear on it."""

    message: str
    commit: str = ""
    changes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _StaleText:
    """A block as a model sees it."""

    file: str
    heading: str
    before: str
    text: str
    after: str
    faults: tuple[_Fault, ...]


def model_rewrites(client: Client, context: CheckContext, blocks: list[Block]) -> Rewrites:
    """Return a model's text for the first blocks. The rest get only the plain edits, until those are fixed."""
    asked = [block for block in blocks if not needs_redaction(block.text)][:_MOST_BLOCKS]
    texts = [_stale_text(block, context) for block in asked]
    requests = BatchedRequests(client, STEP, _prompt, Corrections, lambda text: text.file, most=_MOST_AT_ONCE)
    answers = requests.answers(texts, lambda reply: reply.answers, required=True)
    existence = CorrectionChecker(context)
    return {
        block: _new_text(block, corrections[0], existence)
        for block, corrections in zip(asked, answers, strict=True)
        if corrections
    }


def _prompt(texts: Sequence[_StaleText]) -> str:
    commits: dict[str, dict[str, None]] = {}
    for fault in (fault for text in texts for fault in text.faults if fault.commit):
        commits.setdefault(fault.commit, {}).update(dict.fromkeys(fault.changes))
    return render("prompts/correct.j2", texts=texts, commits=commits, numbers=list(commits))


def _new_text(block: Block, correction: Correction, existence: CorrectionChecker) -> str | None:
    """Return the block's text after the correction, "" if it goes, or None if it is left or the text is unsound."""
    if correction.action != "replace":
        return {"remove": "", "keep": block.text}.get(correction.action)
    old, new = block.text, (correction.text or "").strip("\n")
    is_small = 0 < len(new.strip()) <= len(old) + _MOST_GROWTH and new.count("\n") <= old.count("\n")
    is_safe = not (has_new_risk(new, old) or any(mark in new and mark not in old for mark in PLACEHOLDERS))
    if not (is_small and is_safe and _keeps_its_form(old, new)):
        return None
    is_in_code = block.lines.start in block.document.lines_in_code
    return None if existence.unknown(block.file, old, new, is_in_code) else new


def _keeps_its_form(old: str, new: str) -> bool:
    """Return whether it opens with the same marks, and leaves no code open or empty and no gap in steps."""
    steps = _STEP.findall(new)
    return (
        _OPENING.findall(new) == _OPENING.findall(old)
        and (new.count("```"), new.count("`") % 2) == (old.count("```"), old.count("`") % 2)
        and len(_FENCES_MEET.findall(new)) <= len(_FENCES_MEET.findall(old))
        and steps == _STEP.findall(old)[: len(steps)]
    )


def _stale_text(block: Block, context: CheckContext) -> _StaleText:
    document, lines = block.document, block.lines
    section = document.section_at(lines.start)
    before = document.text(max(lines.start - _LINES_AROUND, min(section.start, lines.start)), lines.start)
    after = document.text(lines.stop, lines.stop + _LINES_AROUND)
    faults = dict.fromkeys(_fault(finding, context) for finding in block.findings)
    before, after = (cut_middle(text.strip("\n"), _AROUND) for text in (before, after))
    return _StaleText(block.file, section.path, before, block.text, after, tuple(faults))


def _fault(finding: Finding, context: CheckContext) -> _Fault:
    if not (finding.commit and (commit := context.files.repository.message(finding.commit))):
        return _Fault(finding.message)
    sha, message = commit
    return _Fault(finding.message, cut_middle(message, _MESSAGE), tuple(_changes(sha, finding, context)))


def _changes(commit: str, finding: Finding, context: CheckContext) -> Iterator[str]:
    """Yield what the commit did to the files of that name, what it added, and how it changed other mentions."""
    history = context.history
    name = finding.reference.strip("./ ").split(" ")[-1 if finding.kind == "task" else 0]
    changes, renames = history.diff(commit), history.renames(commit)
    own = [change.path for change in changes if not change.new and f"/{name}/" in f"/{change.path}/"]
    for path in own[:_MOST_FILES]:
        yield f"Renamed {path} to {renames[path][0]}" if path in renames else f"Deleted {path}"
    added = {change.path for change in changes if not change.old} - {new for new, _ in renames.values()}
    near = set("".join(own[:1]).split("/"))
    nearest = sorted(added, key=lambda path: (-len(near.intersection(path.split("/"))), path))
    yield from (f"Added {path}" for path in nearest[:_MOST_FILES])
    if own and not history.rewrites(commit, name):  # An import leaves out the folder and the extension.
        name = posixpath.splitext(posixpath.basename(name))[0]
    files = history.rewrites(commit, name)
    files.sort(key=lambda file: (file.path not in finding.message, not is_code(file.path), len(file.old)))
    for file in files[:_MOST_HUNKS]:
        diff = "\n".join(unified_diff(file.old.split("\n"), file.new.split("\n"), lineterm="", n=1))
        hunks = (hunk.partition("\n")[2] for hunk in diff.split("\n@@")[1:])
        about = [hunk for hunk in hunks if any(line[:1] == "-" and name in line for line in hunk.split("\n"))]
        yield from (f"In {file.path}:\n{cut_middle(hunk, _HUNK)}" for hunk in about[:_MOST_HUNKS])
