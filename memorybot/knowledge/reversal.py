"""The edit that takes back an applied one."""

from collections.abc import Iterator
from contextlib import suppress

from memorybot.knowledge.edit import NoPlaceError, apply_edit, headings_over, is_found_at, makes_file
from memorybot.knowledge.markdown import Document, texts_in
from memorybot.knowledge.skills import makes_skill
from memorybot.knowledge.splice import shared_start
from memorybot.records import Edit
from memorybot.text import printable

# Lines above and below a change, fewest first. A cut is found again by the line above it, if that will do.
_CONTEXTS = [(above, below) for below in range(6) for above in range(6)]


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
    for above, below in _CONTEXTS:
        first, rest = max(start - above, 0), max(tail - below, 0)
        old, new = (
            "".join(f"{line}\n" for line in each[first : len(each) - rest]) for each in (after, before)
        )
        reverse = Edit(file=edit.file, heading=edited.section_at(first).path, old=old, new=new, verbatim=True)
        if old.strip() and printable(new) == new and is_found_at(edited, reverse, first):
            yield reverse
            return
