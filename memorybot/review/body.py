"""Writes the pull request's body."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from memorybot.assets import render
from memorybot.errors import MemorybotError
from memorybot.instructions.skills import makes_skill
from memorybot.records import Batch, Origin, Proposal, Quote
from memorybot.review import markers, outline
from memorybot.tally import people_and_places, tally
from memorybot.text import CODE_SPAN, count, cut_middle, one_line, printable

_SPACE = re.compile(r"\s")
_WORD = re.compile(rf"(?:{CODE_SPAN.pattern}|\S)+")
# "GH-12", "TICKET-12" and commit ids become links, and so may anything with a full stop inside it.
_HARMLESS = re.compile(r"(?!.*(?:[^\W\d]-\d|[0-9a-f]{7}))(?:[^\W_]|[,;'\"()%?/-])*+[.:!]?['\")]*")


def _unmarked(text: str) -> str:
    """Even in code, nothing may look like one of our markers."""
    return text.replace("<!--", "<!- -")


def _plain(text: str) -> str:
    return _unmarked(one_line(printable(text)))


def _ticks(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))


def span(text: str) -> str:
    text = _plain(text)
    padding = " " if "`" in text else ""
    return f"{_ticks(text)}{padding}{text}{padding}{_ticks(text)}"


def fenced(language: str, lines: Iterable[str]) -> str:
    """Spaces are kept, since they nest a list."""
    content = "\n".join(_unmarked(_SPACE.sub(" ", printable(line))).rstrip() for line in lines)
    fence = _ticks(content).ljust(3, "`")
    return f"{fence}{language}\n{content}\n{fence}"


def prose(text: str) -> str:
    """For the middle of a line. A word that might come alive is shown as code."""

    def shown(word: str) -> str:
        if "``" not in word and _HARMLESS.fullmatch(CODE_SPAN.sub("x", word)):
            return word
        core = word.rstrip(".,;:") or word
        return span(core) + word[len(core) :]

    return " ".join(map(shown, _WORD.findall(_plain(text))))


# In bytes. GitHub allows 65,536 characters, and the status may need some.
MAX_LENGTH = 60_000

_QUOTES_SHOWN = 3


def body(batch: Batch, private_quotes: bool, undone: int | None = None, score: str = "") -> str:
    """Sheds long moved blocks, quotes, detail, and last the copy for the ledger, to stay in GitHub's size limit."""
    template = "pull_request/undo.md.j2" if batch.undoes else "pull_request/body.md.j2"
    quotes = [quote for each in batch.live for quote in (*each.lesson.quotes, *each.lesson.objections)]
    cleanup = [each for each in batch.live if each.is_cleanup and each.kind != "decision"]
    for shed in range(5):
        text = render(
            template,
            entries=[_entry(each, private_quotes, with_quotes=shed < 2) for each in batch.live],
            has_skill=any(makes_skill(each.edit) for each in batch.live),
            has_lessons=any(not each.is_cleanup for each in batch.live),
            has_cleanup=bool(cleanup),
            has_record=any(each.kind == "decision" for each in batch.live),
            only_references=all(each.is_about_references for each in cleanup),
            folds=shed < 1,
            detail=shed < 3,
            withheld=not private_quotes and any(quote.origin.private for quote in quotes),
            status=markers.status_block(""),
            record=markers.record(batch) if shed < 4 else "",
            undone=undone,
            score=score,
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
    is_said = not proposal.is_cleanup or not tally(lesson).is_empty
    seen = (
        is_said and people_and_places(tally(lesson)),
        lesson.facts and count(len(lesson.facts), "checked fact"),
    )
    return {
        "id": proposal.id,
        "box": markers.box(proposal.id, proposal.outcome == "chosen"),
        "headline": _headline(proposal),
        "cleanup": _room(outline.cleanup(proposal)) if proposal.is_cleanup else None,
        "change": _diff([outline.hunk(proposal.edit)]),
        "room": _room(outline.room(proposal)) if proposal.room and not proposal.is_cleanup else None,
        "reason": prose(proposal.reason),
        "tokens": proposal.load and outline.tokens(proposal.load),
        "seen": "; ".join(each for each in seen if each),
        "facts": [prose(cut_middle(each, 400)) for each in lesson.facts if with_quotes],
        "is_said": is_said,
        "evidence": evidence(lesson.quotes),
        "opposed": people_and_places(tally(against)) if against.quotes else "",
        "objections": evidence(against.quotes),
    }


def _headline(proposal: Proposal) -> str:
    label, text = outline.label(proposal), prose(cut_middle(proposal.text, 400))
    if proposal.is_cleanup and text.startswith(f"{label} "):
        return f"**{label}**{text.removeprefix(label)}"
    return f"**{label}:** {text}" if label else text


def _diff(hunks: Iterable[outline.Hunk] = (), moves: Iterable[outline.SectionMove] = ()) -> str:
    lines = []
    for move in moves:
        lines += [f"@@ moved to {move.destination} @@", *(f"  {line}" for line in move.lines)]
    for place, there in groupby(hunks, lambda each: each.place):
        lines += [f"@@ {place} @@", *(line for hunk in there for line in hunk.lines)]
    return fenced("diff", lines) if lines else ""


def _room(room: outline.ExtraEdits) -> dict[str, object]:
    return {
        "words": room.in_words(span),
        "has_moves": bool(room.moves),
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
