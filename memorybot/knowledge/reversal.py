"""The edit that takes back an applied one."""

from collections.abc import Iterator
from contextlib import suppress

from memorybot.knowledge.edit import NoPlaceError, apply_edit, headings_over, makes_file
from memorybot.knowledge.markdown import Document
from memorybot.records import Edit


def reversal(content: bytes, edit: Edit) -> Edit | None:
    """None if the edit no longer stands in `content`, or cannot be taken out cleanly.

    Taking back the making of a file leaves no bytes, which stands for deleting it.
    """
    for reverse in _candidates(Document(content), edit):
        with suppress(NoPlaceError):
            apply_edit(content, reverse)
            return reverse
    return None


def _candidates(document: Document, edit: Edit) -> Iterator[Edit]:
    reverse = Edit(file=edit.file, heading=edit.heading, old=edit.new, new=edit.old, verbatim=edit.verbatim)
    if edit.template and document.text() == Document(apply_edit(b"", edit)).text():
        yield Edit(file=edit.file, heading="", old=document.text() + "\n", new="", verbatim=True)
    elif makes_file(edit):
        return  # Someone has worked on the file since.
    elif edit.new:
        headings = sorted(headings_over(document, edit), key=lambda each: each != edit.heading)
        yield from (reverse.but(heading=heading) for heading in headings)
    elif edit.heading not in headings_over(document, reverse):
        yield reverse
