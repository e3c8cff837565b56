"""Writes the pull request's body."""

from collections.abc import Iterable, Sequence

from memorybot.assets import render
from memorybot.errors import MemorybotError
from memorybot.knowledge.skills import makes_skill
from memorybot.records import Batch, Origin, Proposal, Quote
from memorybot.review import markers, outline
from memorybot.review.inert import fenced, prose, span
from memorybot.tally import people_and_places, tally
from memorybot.text import count, cut_middle

# In bytes. GitHub allows 65,536 characters, and the status may need some.
MAX_LENGTH = 60_000

_QUOTES_SHOWN = 3


def body(batch: Batch, private_quotes: bool, undone: int | None = None) -> str:
    """Sheds long moved blocks, quotes, detail, and last the copy for the ledger, to stay in GitHub's size limit."""
    template = "pull_request/undo.md.j2" if batch.undoes else "pull_request/body.md.j2"
    quotes = [quote for each in batch.live for quote in (*each.lesson.quotes, *each.lesson.objections)]
    for shed in range(5):
        text = render(
            template,
            entries=[_entry(each, private_quotes, with_quotes=shed < 2) for each in batch.live],
            has_skill=any(makes_skill(each.edit) for each in batch.live),
            folds=shed < 1,
            detail=shed < 3,
            withheld=not private_quotes and any(quote.origin.private for quote in quotes),
            status=markers.status_block(""),
            record=markers.record(batch) if shed < 4 else "",
            undone=undone,
        )
        if len(text.encode()) <= MAX_LENGTH:
            return text
    raise MemorybotError(
        f"{count(len(batch.live), 'proposal')} are too many for one pull request.",
        "Put some off with `memorybot review`, and lower `max_proposals`.",
    )


def _entry(proposal: Proposal, private_quotes: bool, with_quotes: bool) -> dict[str, object]:
    lesson = proposal.lesson

    def evidence(quotes: Sequence[Quote]) -> list[str]:
        return [
            _cited(quote, with_quotes and (private_quotes or not quote.origin.private))
            for quote in quotes[-_QUOTES_SHOWN:]
        ]

    against = lesson.but(quotes=lesson.objections)
    return {
        "id": proposal.id,
        "box": markers.box(proposal.id, proposal.outcome == "chosen"),
        "label": outline.label(proposal),
        "rule": prose(cut_middle(proposal.edit.new, 400)),
        "change": _diff([outline.hunk(proposal.edit)]),
        "room": _room(outline.room(proposal)) if proposal.room else None,
        "reason": prose(proposal.reason),
        "tokens": proposal.load and outline.tokens(proposal.load),
        "seen": people_and_places(tally(lesson)),
        "evidence": evidence(lesson.quotes),
        "opposed": people_and_places(tally(against)) if against.quotes else "",
        "objections": evidence(against.quotes),
    }


def _diff(hunks: Iterable[outline.Hunk] = (), moves: Iterable[outline.Move] = ()) -> str:
    lines = []
    for move in moves:
        lines += [f"@@ moved to {move.destination} @@", *(f"  {line}" for line in move.lines)]
    for hunk in hunks:
        lines += [f"@@ {hunk.place} @@", *hunk.lines]
    return fenced("diff", lines) if lines else ""


def _room(room: outline.Room) -> dict[str, object]:
    return {
        "words": room.in_words(span),
        "folded": [(len(each.lines), _diff(moves=[each])) for each in room.moves if each.is_long],
        "change": _diff(room.rest, [each for each in room.moves if not each.is_long]),
    }


def _cited(quote: Quote, is_shown: bool) -> str:
    said = f": {span(cut_middle(quote.text, 400))}" if is_shown else ""
    return f"{quote.origin.at:%Y-%m-%d}, {_source(quote.origin)}{said}"


def _source(origin: Origin) -> str:
    """Names nobody, and links to nothing: a reference would show on the other pull request."""
    if origin.kind in ("turn", "call"):
        return f"{prose(origin.agent)} session"
    noun = {"commit": "commit message", "pull": "description", "review": "comment", "note": "note"}[
        origin.kind
    ]
    return f"{noun} on pull request {origin.pull}" if origin.pull else noun
