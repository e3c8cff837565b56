"""The batch that takes back what was merged unticked, with every line in its old place."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import product

from memorybot.instructions.edit import NoPlaceError, apply_edit, headings_over, is_found_at, makes_file
from memorybot.instructions.markdown import Document, texts_in
from memorybot.instructions.sandbox import EditSandbox
from memorybot.instructions.skills import makes_skill
from memorybot.instructions.splice import shared_start
from memorybot.records import Batch, Decision, Edit, Proposal
from memorybot.redact import needs_redaction
from memorybot.review.branch import under
from memorybot.review.context import PullRequestContext
from memorybot.text import printable

# Lines above and below a change, fewest first. A cut is found again by the line above it, if that will do.
_REVERSAL_CONTEXTS = [(above, below) for below in range(6) for above in range(6)]


def reversal(content: bytes, edit: Edit, original: bytes | None) -> Edit | None:
    """None if the edit no longer stands in `content`, or cannot be taken out cleanly.

    `original` is the file that the edit was made for, or None if there was none.
    Taking back the making of a file leaves no bytes, which stands for deleting it.
    """
    for reverse in _candidates(Document(content), edit, original):
        with suppress(NoPlaceError):
            apply_edit(content, reverse)
            return reverse
    return None


def _candidates(document: Document, edit: Edit, original: bytes | None) -> Iterator[Edit]:
    if original is None and document.lines and _holds_only(document, edit):
        yield Edit(file=edit.file, heading="", old=printable(f"{document.text()}\n"), new="", verbatim=True)
    if makes_file(edit):
        return
    if original and edit.old:
        with suppress(NoPlaceError):
            yield from _as_it_stood(document, edit, original)
    reverse = Edit(file=edit.file, heading=edit.heading, old=edit.new, new=edit.old, verbatim=edit.verbatim)
    if edit.new:
        headings = sorted(headings_over(document, edit), key=lambda each: each != edit.heading)
        yield from (reverse.but(heading=heading) for heading in headings)
    elif edit.heading not in headings_over(document, reverse):
        yield reverse


def _holds_only(document: Document, edit: Edit) -> bool:
    """Whether no other proposal or person has put a line there. A skill goes whole in any case."""
    own = {edit.new, *texts_in(edit.new), *texts_in(edit.template)}
    return makes_skill(edit) or all(each.text in own for each in document.passages(edit.file))


def _as_it_stood(document: Document, edit: Edit, original: bytes) -> Iterator[Edit]:
    """Swapping `old` and `new` would put a cut line last in its section, and leave a wrapped one unwrapped.

    It takes in as many of the lines around as tell its place from another's.
    """
    edited = Document(apply_edit(original, edit))
    before, after = (each.text().split("\n") for each in (Document(original), edited))
    start = shared_start(before, after)
    tail = shared_start(before[start:][::-1], after[start:][::-1])
    lost = before[start : len(before) - tail]
    if edit.new and not edit.verbatim and len(lost) == 1 and len(after) == len(before):
        return
    if not edit.new:
        now = document.text().split("\n")
        if all(now.count(line) >= before.count(line) for line in lost if line.strip()):
            return
    for above, below in _REVERSAL_CONTEXTS:
        first, rest = max(start - above, 0), max(tail - below, 0)
        old, new = (
            "".join(f"{line}\n" for line in each[first : len(each) - rest]) for each in (after, before)
        )
        reverse = Edit(file=edit.file, heading=edited.section_at(first).path, old=old, new=new, verbatim=True)
        if old.strip() and printable(new) == new and is_found_at(edited, reverse, first):
            yield reverse
            return


# How many lines above and below may be named to say where a change goes, fewest first.
_CONTEXTS = sorted(product(range(4), repeat=2), key=lambda each: (sum(each), each[1]))

# From, to, and the lines that go there.
_Splice = tuple[int, int, list[str]]


def undoing(desk: PullRequestContext, batch: Batch, slipped: list[Proposal]) -> Batch | None:
    """The batch that takes back those that still stand."""
    if not slipped:
        return None
    base = desk.base_now()
    batch = under(desk.settings, batch)
    bench = EditSandbox.of(desk.repository, batch.but(base=base, undoes=batch.branch))
    original = EditSandbox.of(desk.repository, batch)
    opened = (Decision(outcome="open", at=desk.now),)
    files: dict[str, bytes | None] = {}
    proposals = []
    for each in slipped:
        if edits := (_restoring if each.is_cleanup else _taking_back)(bench, dict(files), each, original):
            lesson = each.lesson.but(quotes=(), objections=())
            undo = each.but(edit=edits[0], room=tuple(edits[1:]), load=None, decisions=opened, lesson=lesson)
            with suppress(NoPlaceError):
                files |= bench.apply(undo, files)
                proposals.append(undo)
    if not proposals:
        return None
    return Batch(
        branch=f"{batch.branch}-undo",
        base=base,
        created=desk.now,
        proposals=tuple(proposals),
        in_ledger=True,
        undoes=batch.branch,
    )


def _taking_back(
    bench: EditSandbox, files: dict[str, bytes | None], proposal: Proposal, original: EditSandbox
) -> list[Edit]:
    """The edits that do so, with its own first. `original` has the files that it was made for."""
    edits = []

    def take_back(edit: Edit) -> bool:
        content = bench.read(edit.file, files)
        if content is None:  # It may have gone whole, for an earlier edit.
            return edit.file in files
        reverse = reversal(content, edit, original.read(edit.file))
        if reverse:
            files[edit.file] = bench.edited(content, reverse)
            edits.append(reverse)
        return reverse is not None

    if not take_back(proposal.edit):
        return []
    restored = [take_back(edit) for edit in proposal.room if edit.old]
    if all(restored):  # Or else a moved line would be in neither place.
        for edit in reversed(proposal.room):
            if not edit.old:
                take_back(edit)
    return edits


def _restoring(
    bench: EditSandbox, files: dict[str, bytes | None], proposal: Proposal, original: EditSandbox
) -> list[Edit]:
    """None at all if a line cannot be put back. `original` has the files that it was made for."""
    try:
        changed = original.apply(proposal)
        edits: list[Edit] = []
        for file, applied in changed.items():
            content, before = bench.read(file, files), original.read(file)
            if content and before:
                edits += _restored(file, content, Document(before), Document(applied or b""))
            elif before:
                return []
    except NoPlaceError:
        return []
    for edit in (each for each in proposal.edits if original.read(each.file) is None):
        content = bench.read(edit.file, files)
        if content and (reverse := reversal(content, edit, None)):
            files[edit.file] = bench.edited(content, reverse)
            edits.append(reverse)
    return edits


def _lines(document: Document) -> list[str]:
    return document.text().split("\n")


def _restored(file: str, content: bytes, before: Document, applied: Document) -> Iterator[Edit]:
    """From the end up, so that none moves the lines of the next."""
    for splice in reversed(list(_splices(_lines(before), _lines(applied), _lines(Document(content))))):
        edit = _edit(file, content, splice)
        content = apply_edit(content, edit)
        yield edit


def _splices(before: list[str], applied: list[str], now: list[str]) -> Iterator[_Splice]:
    """Other proposals and people may have changed the file too."""
    blocks = SequenceMatcher(None, applied, now, autojunk=False).get_matching_blocks()
    moved = {-1: -1, len(applied): len(now)}
    moved |= {first + n: second + n for first, second, size in blocks for n in range(size)}
    for tag, start, end, first, last in SequenceMatcher(None, applied, before, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        if start == end:
            # A row or an item follows the line above it, and a block whatever has been added to that.
            above = max(n for n in moved if n < start)
            follows = above == start - 1 and before[first].strip()
            at = moved[above] + 1 if follows or start not in moved else moved[start]
        else:
            at = moved.get(start, len(now))
        if now[at : at + end - start] != applied[start:end]:
            raise NoPlaceError("its lines have changed since")
        yield at, at + end - start, before[first:last]


def _edit(file: str, content: bytes, splice: _Splice) -> Edit:
    document, (start, end, restored) = Document(content), splice
    lines = _lines(document)
    wanted = [*lines[:start], *restored, *lines[end:]]
    for above, below in _CONTEXTS:
        top = max(start - above, 0)
        old, new = (
            "".join(f"{line}\n" for line in (*lines[top:start], *middle, *lines[end : end + below]))
            for middle in (lines[start:end], restored)
        )
        edit = Edit(file=file, heading=document.section_at(top).path, old=old, new=new, verbatim=True)
        if (
            old.strip()
            and printable(old + new) == old + new
            and not needs_redaction(edit.heading + "\n" + old)
        ):
            with suppress(NoPlaceError):
                if _lines(Document(apply_edit(content, edit))) == wanted:
                    return edit
    raise NoPlaceError("its place cannot be named")
