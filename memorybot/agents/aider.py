"""Aider: one Markdown file in the work tree, to which every run is appended."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Literal

from memorybot.agents.end_hook import EndHook
from memorybot.agents.source import LocationClue, SessionLocation, Source, Transcript
from memorybot.agents.timeline import Timeline, TokenCounter, total, without_wrappers, wrappers
from memorybot.config import variable
from memorybot.git import common_dir_at
from memorybot.records import Session, SessionKind
from memorybot.text import fingerprint, one_line

Writer = Literal["person", "aider", "model"]

_FENCE = "```"
_REPORT = "> Tokens: "
_AFTER_REPLY = (_REPORT, "> ^C", "> Applied edit to ", "> Unexpected error")


@dataclass
class ChatBlock:
    """One prompt, one reply, or one of Aider's notices."""

    writer: Writer
    line: int
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def split(lines: Sequence[str], first_line: int) -> list[ChatBlock]:
    return _Splitter(lines, first_line).blocks


def _fenced(lines: Sequence[str]) -> set[int]:
    """The lines inside code blocks. A reply that is cut off leaves its block open, and that is none."""
    inside: set[int] = set()
    opening = None
    for index, line in enumerate(lines):
        if line.rstrip() == _FENCE and opening is not None:
            inside.update(range(opening, index))
            opening = None
        elif line.startswith(_FENCE):
            opening = index
        elif line.startswith(_AFTER_REPLY):
            opening = None
    return inside


def _headings(lines: Sequence[str]) -> set[int]:
    """The `####` lines that prose follows at once, which it never does after a prompt."""
    found = set()
    for index in reversed(range(len(lines) - 1)):
        following = lines[index + 1]
        is_prose = following.strip() and not following.startswith(("####", ">"))
        if lines[index].startswith("####") and (is_prose or index + 1 in found):
            found.add(index)
    return found


class _Splitter:
    def __init__(self, lines: Sequence[str], first_line: int) -> None:
        # An editor may have trimmed the spaces, and old versions do not report after each reply.
        self._has_spaces = any(line.startswith(("> ", "#### ")) and line.endswith("  ") for line in lines)
        self._has_reports = any(line.startswith(_REPORT) for line in lines)
        self._lines = lines
        self._first_line = first_line
        self._code = _fenced(lines)
        self._headings = _headings(lines) if self._has_spaces else set()
        self.blocks: list[ChatBlock] = []
        self._writer: Writer | None = None
        self._blanks = 1
        self._in_long_notice = self._after_long_notice = False
        for index, line in enumerate(lines):
            self._take(index, line)
            self._blanks = 0 if line.strip() else self._blanks + 1

    def _take(self, index: int, line: str) -> None:
        ended = line.endswith("  ") or not self._has_spaces
        is_marked = ended and line[:5].rstrip() == "####" and index not in self._headings
        if self._in_long_notice and not (is_marked and self._blanks):
            # Only the first line of a notice has the prefix, and only the last the spaces.
            self.blocks[-1].lines.append(line.rstrip())
            self._in_long_notice = not ended
        elif self._writer == "model" and (index in self._code or not line.strip()):
            self.blocks[-1].lines.append(line)
        elif is_marked and self._may_prompt(index):
            self._add("person", index, line[5:].rstrip(), continues=not self._blanks)
            self._after_long_notice = False
        elif line[:2].rstrip() == ">" and self._may_notify(line, ended):
            self._add("aider", index, line[2:].rstrip(), continues=False)
            self._in_long_notice = not ended
            self._after_long_notice = not (ended or line.startswith(_REPORT))
        elif line.strip():
            writer: Writer = "aider" if self._writer == "aider" and not self._blanks else "model"
            self._add(writer, index, line, continues=True)

    def _may_prompt(self, index: int) -> bool:
        if self._writer != "model":
            return True
        # Spaces at the end of a command's output line make the rest of that output pass for a reply.
        was_output = self._after_long_notice and self._lines[index - 2].endswith("  ")
        return self._blanks >= (2 if self._has_reports and not was_output else 1)

    def _may_notify(self, line: str, ended: bool) -> bool:
        if self._writer != "model":
            return ended or not self._blanks
        return self._blanks > 0 and (ended or line.startswith(_REPORT))

    def _add(self, writer: Writer, index: int, text: str, continues: bool) -> None:
        if not (continues and writer == self._writer):
            self.blocks.append(ChatBlock(writer, self._first_line + index))
            self._writer, self._in_long_notice = writer, False
        self.blocks[-1].lines.append(text)


_MODEL = re.compile(r"(?:Main model|Models?): (\w[^\s⚡]{0,200})")
_FIGURE = re.compile(
    r"(?<= )(\d[\d,]{0,14}(?:\.\d)?)(k?) (sent|received|cache write|cache hit|cached)\b", re.ASCII
)


class TokenReports:
    def __init__(self, meter: TokenCounter) -> None:
        self._meter = meter
        self._model = ""

    def take(self, identity: str, notice: str) -> None:
        if named := _MODEL.match(notice):
            self._model = named[1]
        elif notice.startswith("Tokens: "):
            counts = {
                name: round(float(number.replace(",", "")) * (1000 if thousands else 1))
                for number, thousands, name in _FIGURE.findall(notice)
            }
            read, write = counts.get("cache hit", counts.get("cached")), counts.get("cache write")
            sent, cached = counts.get("sent"), total(read, write) or 0
            self._meter.note(
                identity,
                self._model,
                # Some versions leave the cache's share out of what was sent.
                fresh=sent - cached if sent and sent >= cached else sent,
                output=counts.get("received"),
                cache_read=read,
                cache_write=write,
            )


NAME = "aider"

_VERSION = re.compile(r"Aider v(\S{1,60})")
_ONE_MESSAGE = re.compile(r" (?:-m|-f|--msg|--message(?:-file)?)[ =]")
_COMMIT = re.compile(r"Commit ([0-9a-f]{7,64}) (.+)")
_EDIT = re.compile(r"Applied edit to (.+)")
_COMMAND = re.compile(r"(!|/[\w-]++(?=\s|$))\s*+(.*)", re.DOTALL)
_REASONING = wrappers(r"thinking-content-\w{1,64}")
_WITH_WORDS = ("/architect", "/ask", "/code", "/context", "/help")
_SHELLS = {"!": "", "/run": "", "/test": "", "/git": "git "}
# Aider logs what it sends in the person's name as if they had typed it.
_MACHINE_PROMPTS = ("# Fix any errors below", "# Question: ", "I ran this command:", "<blank>")
_QUESTION = "? (Y)es/(N)o"
_BAD_EDIT = "The LLM did not conform to the edit format."


@dataclass(frozen=True)
class AiderRun:
    """`started` is a local time, and `repeat` counts the runs of a file that started in that second."""

    started: str
    repeat: int
    first_line: int
    lines: Sequence[str]

    def read(self, cwd: str, fallback_time: datetime) -> Session:
        blocks = split(self.lines, self.first_line)
        banner = [block.text for block in takewhile(lambda block: block.writer != "person", blocks)]
        headless = any(_ONE_MESSAGE.search(text.partition("\n")[0]) for text in banner)
        # Worktrees can start runs in the same second, so the first thing done is part of the id.
        opening = next(
            (each.text for each in blocks if each.writer == "person" or _COMMIT.match(each.text)), ""
        )
        own_id = f"{NAME}-{self.started.replace(' ', 'T')}-{fingerprint(self.repeat, opening, length=8)}"
        timeline = Timeline(fallback_time)
        with suppress(ValueError, OverflowError, OSError):
            timeline.move_to(self.first_line, datetime.fromisoformat(self.started).astimezone().isoformat())
        reader = _Reader(timeline, own_id, headless)
        reader.take(blocks)
        version = next((found[1] for text in banner if (found := _VERSION.match(text))), "")
        kind: SessionKind = "headless" if headless or reader.only_aider_prompted else "interactive"
        size = sum(len(line.encode()) + 1 for line in self.lines)
        return timeline.session(Session(agent=NAME, id=own_id, kind=kind, version=version, cwd=cwd), size)


class _Reader:
    def __init__(self, timeline: Timeline, session: str, headless: bool) -> None:
        self._timeline = timeline
        self._reports = TokenReports(timeline.meter)
        self._session = session
        self._headless = headless
        self._echo = self._reply = ""
        self._has_architect = False
        self._prompters: set[str] = set()

    @property
    def only_aider_prompted(self) -> bool:
        """As under `--lint`."""
        return self._prompters == {"aider"}

    def take(self, blocks: Sequence[ChatBlock]) -> None:
        for number, block in enumerate(blocks):
            self._timeline.move_to(block.line, None)
            identity, text = f"{self._session}:{number}", block.text
            if block.writer == "model":
                self._reply, self._echo = without_wrappers(text, _REASONING), ""
                self._timeline.agent(identity, self._reply)
                continue
            self._has_architect |= text.startswith("/architect") or "architect edit format" in text
            if block.writer == "aider":
                self._take_notice(identity, text)
                self._reports.take(identity, text)
            elif (command := _COMMAND.match(text)) and command[1] in _SHELLS:
                self._prompters.add("person")
                following = (blocks[each] for each in range(number + 1, len(blocks)))
                output = "\n".join(each.text for each in takewhile(lambda b: b.writer == "aider", following))
                self._timeline.command(identity, _SHELLS[command[1]] + command[2], output, failed=False)
            else:
                self._take_prompt(identity, text, command)

    def _take_prompt(self, identity: str, text: str, command: re.Match[str] | None) -> None:
        # `/ask` logs its question again, and the architect's reply is logged as the editor's prompt.
        is_echo = text == self._echo or (self._has_architect and one_line(text) == one_line(self._reply))
        self._echo = ""
        if is_echo or text.startswith(_MACHINE_PROMPTS) or _QUESTION in text.partition("\n")[0]:
            self._prompters.add("aider")
            return
        self._prompters.add("person")
        if command:
            text = self._echo = command[2] if command[1] in _WITH_WORDS else ""
        self._timeline.human(identity, text, self._headless)

    def _take_notice(self, identity: str, text: str) -> None:
        if commit := _COMMIT.match(text):
            self._timeline.commit(identity, commit[1], commit[2])
        elif edit := _EDIT.match(text):
            self._timeline.tool(identity, f"edit {edit[1]}", "", failed=False, changed=[edit[1]])
        elif text.startswith("Running "):
            self._timeline.command(identity, text.removeprefix("Running "), "", failed=False)
        elif text == _BAD_EDIT:
            self._timeline.tool(identity, "edit", text, failed=True)


TITLE = "Aider"
PROGRAM = "aider"
VARIABLES: tuple[str, ...] = ("AIDER_CHAT_HISTORY_FILE",)
SESSION_VARIABLES: tuple[str, ...] = ()
END_HOOK: EndHook | None = None

_HEADER = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t\r]*+$", re.MULTILINE)


def home() -> Path:
    return Path.home() / ".aider"


def folders(worktrees: Sequence[Path]) -> list[Path]:
    names = filter(None, (".aider.chat.history.md", variable("AIDER_CHAT_HISTORY_FILE")))
    return list(dict.fromkeys(worktree / Path(name).expanduser() for name in names for worktree in worktrees))


def files(folder: Path) -> Iterable[Path]:
    return []  # Each of its places is a file.


def filed_under(source: Source) -> str:
    folder = source.path.parent
    return str(folder) if folder.is_absolute() and common_dir_at(folder) else ""


def recognises(clue: LocationClue) -> bool:
    return "# aider chat" in clue.text and bool(_HEADER.search(clue.text))


def transcripts(source: Source, clue: LocationClue) -> Iterator[Transcript]:
    lines, cwd = source.text_lines(), filed_under(source)
    # A file outside any repository takes the runs of all.
    place = SessionLocation(cwd or None)
    headers = [(number, found[1]) for number, line in enumerate(lines) if (found := _HEADER.match(line))]
    if not headers:
        return
    # A file that was trimmed starts in the middle of a run.
    first, started = headers[0]
    remnant = AiderRun(started, 0, 1, lines[:first]).read(cwd, source.modified)
    if any(event.kind == "human" for event in remnant.events):
        yield Transcript(place, lambda: remnant, "start", lambda: remnant.id)
    repeats: Counter[str] = Counter()
    ends = [*(number for number, _ in headers[1:]), len(lines)]
    for (number, started), end in zip(headers, ends, strict=True):
        repeats[started] += 1
        run = AiderRun(started, repeats[started], number + 2, lines[number + 1 : end])
        revision = partial(fingerprint, "\n".join(run.lines).rstrip())
        yield Transcript(place, partial(run.read, cwd, source.modified), f"{started} {run.repeat}", revision)
