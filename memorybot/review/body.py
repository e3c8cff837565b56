"""The pull request's text. Users' words go in code fences, where nothing in them is live."""

import re
from collections.abc import Collection

from memorybot.assets import render
from memorybot.records import Batch, Proposal
from memorybot.text import count, cut_middle, one_line

_MAX_LENGTH = 60_000
_QUOTES_SHOWN = 3
# Each line of users' text is indented or prefixed, so none can start as a box does.
_BOX = re.compile(r"^[-*] \[([ xX])\] (<!-- memorybot:([0-9a-f]+) -->)", re.MULTILINE)


def title(batch: Batch) -> str:
    return f"docs: {count(len(batch.live), 'proposed rule')} for {batch.live[0].edit.file}"


def body(batch: Batch, with_quotes: bool) -> str:
    """Sheds quotes, then all detail, rather than pass GitHub's size limit."""
    for quotes, detail in ((with_quotes, True), (False, True), (False, False)):
        entries = [_entry(proposal, quotes) for proposal in batch.live]
        text = render("pull_request.md.j2", entries=entries, quotes=quotes, detail=detail)
        if len(text.encode()) <= _MAX_LENGTH:
            break
    return text


def _entry(proposal: Proposal, with_quotes: bool) -> dict[str, object]:
    edit, lesson = proposal.edit, proposal.lesson
    change = [f"@@ {edit.heading} @@", *([f"- {edit.old}"] if edit.old else []), f"+ {edit.new}"]
    if with_quotes:
        evidence = [f'"{cut_middle(one_line(quote.text), 400)}"' for quote in lesson.quotes[-_QUOTES_SHOWN:]]
    else:
        evidence = [
            f"{quote.origin.at:%Y-%m-%d}, {quote.origin.agent}" for quote in lesson.quotes[-_QUOTES_SHOWN:]
        ]
    return {
        "id": proposal.id,
        "ticked": proposal.outcome == "chosen",
        "file": _span(edit.file),
        "change": _fenced("diff", change),
        "reason": _inert(proposal.reason),
        "seen": count(lesson.sightings, "session"),
        "evidence": _fenced("text", evidence),
    }


def _ticks(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))


def _span(text: str) -> str:
    return f"{_ticks(text)} {one_line(text)} {_ticks(text)}"


def _fenced(language: str, lines: list[str]) -> str:
    content = "\n".join(map(one_line, lines))
    fence = _ticks(content).ljust(3, "`")
    return f"{fence}{language}\n{content}\n{fence}"


def _inert(text: str) -> str:
    """Prose stays prose while it has only harmless characters; otherwise it is shown as code."""
    harmless = re.fullmatch(r"[^\W_](?:[^\W_]|[ ,'\"()]|[.:;](?!\S)|(?<!GH)-)*", text)
    return text if harmless else _span(text)


def boxes(text: str) -> dict[str, bool]:
    """Whether each id is ticked. Any writer can edit the body, so nothing else is taken from it."""
    return {match[3]: match[1] != " " for match in _BOX.finditer(text)}


def with_ticks(text: str, ids: Collection[str]) -> str:
    return _BOX.sub(lambda match: f"- [{'x' if match[3] in ids else ' '}] {match[2]}", text)
