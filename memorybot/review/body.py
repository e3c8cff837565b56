"""Writes the pull request's title and body."""

from memorybot.assets import render
from memorybot.errors import MemorybotError
from memorybot.knowledge.markdown import HEADING_SEPARATOR
from memorybot.records import Batch, Origin, Proposal
from memorybot.review import markers
from memorybot.review.inert import fenced, prose, span
from memorybot.tally import people_and_places, tally
from memorybot.text import count, cut_middle

# In bytes. GitHub allows 65,536 characters, and the status may need some.
MAX_LENGTH = 60_000

_QUOTES_SHOWN = 3
_MAX_TITLE = 200


def title(batch: Batch, form: str) -> str:
    files = sorted({proposal.edit.file for proposal in batch.live})
    place = files[0] if len(files) == 1 else count(len(files), "file")
    # No count: a squash takes the title as its subject, after ticks have changed the number.
    summary = (
        f"remove rules that were not accepted from {place}"
        if batch.undoes
        else f"update the rules in {place}"
    )
    return cut_middle(form.replace("{summary}", summary), _MAX_TITLE)


def body(batch: Batch, private_quotes: bool, undone: int | None = None) -> str:
    """Sheds quotes, then detail, then the copy for the ledger, rather than pass GitHub's size limit."""
    template = "pull_request/undo.md.j2" if batch.undoes else "pull_request/body.md.j2"
    quotes = [quote for each in batch.live for quote in each.lesson.quotes]
    for shed in range(4):
        text = render(
            template,
            entries=[_entry(each, private_quotes, with_quotes=shed < 1) for each in batch.live],
            detail=shed < 2,
            withheld=not private_quotes and any(quote.origin.private for quote in quotes),
            status=markers.status_block(""),
            record=markers.record(batch) if shed < 3 else "",
            undone=undone,
        )
        if len(text.encode()) <= MAX_LENGTH:
            return text
    raise MemorybotError(
        f"{count(len(batch.live), 'proposal')} are too many for one pull request.",
        "Put some off with `memorybot review`, and lower `max_proposals`.",
    )


def _entry(proposal: Proposal, private_quotes: bool, with_quotes: bool) -> dict[str, object]:
    edit, lesson = proposal.edit, proposal.lesson
    place = " > ".join(filter(None, (edit.file, edit.heading.rpartition(HEADING_SEPARATOR)[2])))
    lines = [f"{sign} {text}" for sign, text in (("-", edit.old), ("+", edit.new)) if text]
    evidence = []
    for quote in lesson.quotes[-_QUOTES_SHOWN:]:
        is_shown = with_quotes and (private_quotes or not quote.origin.private)
        said = f": {span(cut_middle(quote.text, 400))}" if is_shown else ""
        evidence.append(f"{quote.origin.at:%Y-%m-%d}, {_source(quote.origin)}{said}")
    return {
        "id": proposal.id,
        "box": markers.box(proposal.id, proposal.outcome == "chosen"),
        "rule": prose(edit.new),
        "change": fenced("diff", [f"@@ {place} @@", *lines]),
        "reason": prose(proposal.reason),
        "seen": people_and_places(tally(lesson)),
        "evidence": evidence,
    }


def _source(origin: Origin) -> str:
    """Names nobody, and links to nothing: a reference would show on the other pull request."""
    if origin.kind in ("turn", "call"):
        return f"{prose(origin.agent)} session"
    noun = {"commit": "commit message", "pull": "description", "review": "comment", "note": "note"}[
        origin.kind
    ]
    return f"{noun} on pull request {origin.pull}" if origin.pull else noun
