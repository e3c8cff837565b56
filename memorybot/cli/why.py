"""`memorybot why`: prints the commit, session or proposal behind a line or a file."""

import re
from pathlib import Path

import click
from rich.table import Table

from memorybot.cli.options import folder_option, json_option
from memorybot.cli.terminal import Styled, out, print_json, say, styled, text_width
from memorybot.git import Repository
from memorybot.report.why.answer import WhyAnswer, WhyChange, WhyExchange, WhyPull, WhyRule
from memorybot.report.why.why import explain
from memorybot.text import CUT_MARK, count, cut_middle, one_line

_LINE_LENGTH = 90
_LONGEST_WORD = 20
_QUOTES_SHOWN = 3
# How many lines of each text are shown, for PATH:LINE and for a PATH alone.
_LINES, _FEW_LINES = 8, 3
# Not every `Some-Key:` is a trailer: "Trade-off: it is slower". GitHub puts dashes above those of a squash.
_TRAILER = re.compile(r"^(?:[A-Z]\w*(?:-\w+)*-(?i:by): .*|[A-Z]\w*(?:-\w+)+: \S+|-{9})$", re.MULTILINE)
# Where a commit message was wrapped: after a long line, and before more of its sentence.
_WRAP = re.compile(r"(?<=[^\n]{50})\n(?=[^\W\d])")
_LINKS = {
    "transcript": "Its transcript shows it making {}",
    "hook": "The commit hook saw it at work on {}",
    "inferred": "A guess: the first commit to its files after it edited them was {}",
    "pull": "It opened the pull request of {}",
    "files": "A guess: it has no link, but most of what it had just edited is in {}",
}


@click.command("why")
@click.argument("place", metavar="PATH[:LINE]")
@json_option
@folder_option
def command(place: str, as_json: bool, folder: Path) -> None:
    """For code: the commit, its pull request, and what was asked and concluded in the session that wrote it.
    For a rule: its proposal, its evidence, and who accepted it. A path alone gives its three latest commits.
    """
    answer = explain(Repository(folder), folder, place)
    if as_json:
        print_json(answer.model_dump(mode="json"))
        return
    say((answer.file + (f":{answer.line}" if answer.line else ""), "bold"))
    if answer.text:
        say("  ", (_start(answer.text, 2), "cyan"))
    for change in answer.commits:
        say()
        _ChangeTable(answer).show(change)
    if answer.notes:
        say()
    for note in answer.notes:
        say((note, "dim"))


class _ChangeTable:
    """The labelled rows that describe one commit."""

    def __init__(self, answer: WhyAnswer) -> None:
        self._file = answer.file
        self._is_line = answer.line is not None
        self._lines = _LINES if self._is_line else _FEW_LINES
        self._rows = Table.grid(padding=(0, 2))
        self._rows.add_column(style="bold", width=len("Concluded"))
        self._rows.add_column(overflow="fold")

    def show(self, change: WhyChange) -> None:
        # A rule's line leads with its proposal. In a list of commits, the commit comes first.
        for rule in change.proposals if self._is_line else ():
            self._rule(rule)
            self._add("")
        self._commit(change)
        for rule in () if self._is_line else change.proposals:
            self._add("")
            self._rule(rule)
        for index, exchange in enumerate(change.exchanges):
            self._add("")
            self._exchange(exchange, "Or" if index else "Session")
        # Printed a line at a time, without the table's trailing spaces.
        for line in out.render_lines(self._rows, out.options.update_width(text_width()), pad=False):
            text = styled(*((part.text, str(part.style or "")) for part in line))
            text.rstrip()
            out.print(text, soft_wrap=True)

    def _add(self, label: str, *parts: Styled) -> None:
        self._rows.add_row(label, styled(*parts))

    def _text(self, label: str, text: str | None) -> None:
        if text and text.strip():
            self._add(label, _start(text, self._lines))

    def _commit(self, change: WhyChange) -> None:
        subject, _, body = change.message.partition("\n")
        was = f", in {change.file}" if change.file != self._file else ""
        self._add("Commit", (change.sha[:10], "cyan"), f" {subject}")
        self._add("", (f"{change.author}, {change.at:%Y-%m-%d}{was}", "dim"))
        if not change.proposals:
            self._text("", _WRAP.sub(" ", _TRAILER.sub("", body.replace("\r\n", "\n"))))
        pull, linked = change.pull, [rule.url or "" for rule in change.proposals]
        if pull and not any(url.endswith(f"/pull/{pull.number}") for url in linked):
            self._pull(pull)

    def _pull(self, pull: WhyPull) -> None:
        self._add("PR", (f"#{pull.number}", "cyan"), f" {one_line(pull.title or '')}")
        if pull.url:
            self._add("", (pull.url, "dim"))
        self._text("", pull.body)

    def _exchange(self, exchange: WhyExchange, label: str) -> None:
        facts = f"{exchange.agent}, {exchange.at:%Y-%m-%d}{', shared' if exchange.shared else ''}"
        commit = "this commit"
        if exchange.linked_as:
            commit = f"{exchange.linked_as[:10]}, since rebased or squashed into this one"
        self._add(label, (exchange.session_id, "cyan"), (f", line {exchange.line}", "dim"))
        self._add("", (f"{facts}. {_LINKS[exchange.link].format(commit)}.", "dim"))
        if not exchange.edited:
            caveat = "It shows no edit of this file for this commit, so this is only its nearest exchange."
            self._add("", (caveat, "yellow"))
        self._text("Asked", exchange.asked and _both_ends(exchange.asked, self._lines))
        if not (exchange.asked or exchange.offered):
            self._add("Asked", ("The request is not on record, as the session began without one.", "dim"))
        self._text("Offered" if exchange.agreed else "Plan", exchange.offered)
        self._text("Agreed", exchange.agreed)
        self._text("Concluded", exchange.concluded)

    def _rule(self, rule: WhyRule) -> None:
        self._add("Proposal", (rule.id, "cyan"), f" {rule.text}")
        self._add("", (", ".join(filter(None, (rule.kind, f"{rule.engine} engine", rule.seen))), "dim"))
        self._text("Why", rule.reason)
        self._text("Facts", "\n".join(rule.facts))
        for said in rule.evidence[-_QUOTES_SHOWN:]:
            source = f"\n{said.at:%Y-%m-%d}, {said.source}"
            self._add("Said", (f'"{_start(one_line(said.quote), _FEW_LINES)}"', "italic"), (source, "dim"))
        if (more := len(rule.evidence) - _QUOTES_SHOWN) > 0:
            self._add("", (f"and {count(more, 'earlier quote')}, which --json lists", "dim"))
        if rule.accepted_at:
            by = f" by {rule.accepted_by}" if rule.accepted_by else ""
            edits = ", with edits" if rule.outcome == "edited" else ""
            self._add("Accepted", f"{rule.accepted_at:%Y-%m-%d}{by}{edits}")
        else:
            self._add(rule.outcome.capitalize(), "It is not merged.")
        if rule.url:
            self._add("", (rule.url, "dim"))


def _both_ends(text: str, lines: int) -> str:
    """Return the text's start and end, since a person's own words often follow what they pasted."""
    rows = list(filter(str.strip, cut_middle(text, lines * (_LINE_LENGTH - 10)).splitlines()))
    half = (lines - 1) // 2
    return "\n".join(rows if len(rows) <= lines else [*rows[:half], CUT_MARK.strip(), *rows[-half:]])


def _start(text: str, lines: int) -> str:
    """Return as much of the text as fills about that many lines of a terminal."""
    whole = "\n".join(filter(None, map(str.rstrip, text.strip().splitlines())))
    rows = "\n".join(whole.split("\n")[:lines])
    kept = rows[: lines * _LINE_LENGTH]
    if kept != rows and (space := kept.rfind(" ", -_LONGEST_WORD)) > 0:
        kept = kept[:space]
    return whole if kept == whole else kept + CUT_MARK.rstrip()
