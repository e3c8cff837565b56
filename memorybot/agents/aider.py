"""Reads Aider: one Markdown file in the worktree, to which every run is appended."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Literal

from memorybot.agents.jsonl import Row
from memorybot.agents.prompts import opening_tags, without_elements
from memorybot.agents.source import SessionLocation, Source, Transcript
from memorybot.agents.timeline import Timeline
from memorybot.agents.tokens import total
from memorybot.config import variable
from memorybot.git import common_dir_at
from memorybot.records import Session, SessionKind
from memorybot.text import fingerprint, one_line

NAME = "aider"
TITLE = "Aider"
PROGRAM = "aider"
VARIABLES = ("AIDER_CHAT_HISTORY_FILE",)
SESSION_VARIABLES = ()
END_HOOK = None

_HEADER = re.compile(r"^# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t\r]*+$", re.MULTILINE)
_FENCE = "```"
_TOKEN_REPORT = "> Tokens: "
_AFTER_REPLY = (_TOKEN_REPORT, "> ^C", "> Applied edit to ", "> Unexpected error")

# In Aider's notices.
_VERSION = re.compile(r"Aider v(\S{1,60})")
_ONE_MESSAGE_FLAG = re.compile(r" (?:-m|-f|--msg|--message(?:-file)?)[ =]")
_COMMIT = re.compile(r"Commit ([0-9a-f]{7,64}) (.+)")
_EDIT = re.compile(r"Applied edit to (.+)")
_BAD_EDIT = "The LLM did not conform to the edit format."
_MODEL = re.compile(r"(?:Main model|Models?): (\w[^\s⚡]{0,200})")
_TOKEN_COUNT = re.compile(
    r"(?<= )(\d[\d,]{0,14}(?:\.\d)?)(k?) (sent|received|cache write|cache hit|cached)\b", re.ASCII
)

# In prompts and replies.
_COMMAND = re.compile(r"(!|/[\w-]++(?=\s|$))\s*+(.*)", re.DOTALL)
_CHAT_COMMANDS = ("/architect", "/ask", "/code", "/context", "/help")
_SHELL_COMMANDS = {"!": "", "/run": "", "/test": "", "/git": "git "}
# Aider logs what it sends in the person's name as if they had typed it.
_MACHINE_PROMPTS = ("# Fix any errors below", "# Question: ", "I ran this command:", "<blank>")
_QUESTION = "? (Y)es/(N)o"
_REASONING_TAGS = opening_tags(r"thinking-content-\w{1,64}")

_Author = Literal["person", "aider", "model"]


def home() -> Path:
    return Path.home() / ".aider"


def folders(worktrees: Sequence[Path]) -> list[Path]:
    names = filter(None, (".aider.chat.history.md", variable("AIDER_CHAT_HISTORY_FILE")))
    return list(dict.fromkeys(worktree / Path(name).expanduser() for name in names for worktree in worktrees))


def files(folder: Path) -> list[Path]:
    return []  # Its `folders` are all files.


def filed_under(source: Source) -> str:
    folder = source.path.parent
    return str(folder) if folder.is_absolute() and common_dir_at(folder) else ""


def recognises(source: Source, row: Row) -> bool:
    return not row and "# aider chat" in source.start and bool(_HEADER.search(source.start))


def transcripts(source: Source, row: Row) -> Iterator[Transcript]:
    lines, cwd = source.text_lines(), filed_under(source)
    # A file outside any repository takes the runs of all.
    location = SessionLocation(cwd or None)
    headers = [(index, header[1]) for index, line in enumerate(lines) if (header := _HEADER.match(line))]
    if not headers:
        return
    read_run = partial(_read_run, cwd, source.modified)
    # A file that was trimmed starts in the middle of a run.
    index, started = headers[0]
    remnant = read_run(lines[:index], first_line=1, started=started, repeat=0)
    if any(event.kind == "human" for event in remnant.events):
        yield Transcript(location, lambda: remnant, "start", lambda: remnant.id)
    repeats: Counter[str] = Counter()
    ends = [*(index for index, _ in headers[1:]), len(lines)]
    for (index, started), end in zip(headers, ends, strict=True):
        repeats[started] += 1
        run = lines[index + 1 : end]
        yield Transcript(
            location,
            partial(read_run, run, first_line=index + 2, started=started, repeat=repeats[started]),
            part=f"{started} {repeats[started]}",
            revision=partial(fingerprint, "\n".join(run).rstrip()),
        )


@dataclass
class _ChatBlock:
    """One prompt, one reply, or one of Aider's notices. `index` is that of its first line in the run."""

    author: _Author
    index: int
    lines: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def _read_run(
    cwd: str, fallback_time: datetime, lines: Sequence[str], first_line: int, started: str, repeat: int
) -> Session:
    """Read one run. `started` is a local time, and `repeat` counts the file's runs that started then."""
    blocks = _ChatSplitter(lines).blocks
    banner = [block.text for block in takewhile(lambda block: block.author != "person", blocks)]
    version = next((match[1] for text in banner if (match := _VERSION.match(text))), "")
    headless = any(_ONE_MESSAGE_FLAG.search(text.partition("\n")[0]) for text in banner)
    # Worktrees can start runs in the same second, so the first thing done is part of the id.
    actions = (block.text for block in blocks if block.author == "person" or _COMMIT.match(block.text))
    own_id = f"{NAME}-{started.replace(' ', 'T')}-{fingerprint(repeat, next(actions, ''), length=8)}"
    timeline = Timeline(fallback_time)
    with suppress(ValueError, OverflowError, OSError):
        timeline.move_to(first_line, datetime.fromisoformat(started).astimezone().isoformat())
    reader = _AiderReader(timeline, headless)
    for number, block in enumerate(blocks):
        timeline.move_to(first_line + block.index, None)
        reader.add(f"{own_id}:{number}", block, (blocks[later] for later in range(number + 1, len(blocks))))
    # Under `--lint`, only Aider prompts.
    kind: SessionKind = "headless" if headless or reader.prompters == {"aider"} else "interactive"
    size = sum(len(line.encode()) + 1 for line in lines)
    return timeline.session(Session(agent=NAME, id=own_id, kind=kind, version=version, cwd=cwd), size)


class _AiderReader:
    def __init__(self, timeline: Timeline, headless: bool) -> None:
        self.prompters: set[_Author] = set()
        self._timeline = timeline
        self._headless = headless
        self._expected_echo = self._last_reply = self._model = ""
        self._has_architect = False

    def add(self, identity: str, block: _ChatBlock, later_blocks: Iterator[_ChatBlock]) -> None:
        text = block.text
        if block.author == "model":
            self._last_reply, self._expected_echo = without_elements(text, _REASONING_TAGS), ""
            self._timeline.agent(identity, self._last_reply)
            return
        self._has_architect |= text.startswith("/architect") or "architect edit format" in text
        if block.author == "aider":
            self._add_notice(identity, text)
        elif (command := _COMMAND.match(text)) and command[1] in _SHELL_COMMANDS:
            self.prompters.add("person")
            notices = takewhile(lambda later: later.author == "aider", later_blocks)
            output = "\n".join(notice.text for notice in notices)
            self._timeline.command(identity, _SHELL_COMMANDS[command[1]] + command[2], output, failed=False)
        else:
            self._add_prompt(identity, text, command)

    def _add_prompt(self, identity: str, text: str, command: re.Match[str] | None) -> None:
        # `/ask` logs its question again, and the architect's reply is logged as the editor's prompt.
        is_plan = self._has_architect and one_line(text) == one_line(self._last_reply)
        is_echo = is_plan or text == self._expected_echo
        self._expected_echo = ""
        if is_echo or text.startswith(_MACHINE_PROMPTS) or _QUESTION in text.partition("\n")[0]:
            self.prompters.add("aider")
            return
        self.prompters.add("person")
        if command:
            text = self._expected_echo = command[2] if command[1] in _CHAT_COMMANDS else ""
        self._timeline.human(identity, text, self._headless)

    def _add_notice(self, identity: str, text: str) -> None:
        if commit := _COMMIT.match(text):
            self._timeline.commit(identity, commit[1], commit[2])
        elif edit := _EDIT.match(text):
            self._timeline.tool(identity, f"edit {edit[1]}", "", failed=False, changed=[edit[1]])
        elif text.startswith("Running "):
            self._timeline.command(identity, text.removeprefix("Running "), "", failed=False)
        elif text == _BAD_EDIT:
            self._timeline.tool(identity, "edit", text, failed=True)
        elif model := _MODEL.match(text):
            self._model = model[1]
        elif text.startswith("Tokens: "):
            self._note_tokens(identity, text)

    def _note_tokens(self, identity: str, report: str) -> None:
        counts = {
            name: round(float(number.replace(",", "")) * (1000 if thousands else 1))
            for number, thousands, name in _TOKEN_COUNT.findall(report)
        }
        read, write = counts.get("cache hit", counts.get("cached")), counts.get("cache write")
        sent, cached = counts.get("sent"), total(read, write) or 0
        self._timeline.tokens.note(
            identity,
            self._model,
            # Some versions leave the cache's share out of what was sent.
            fresh=sent - cached if sent and sent >= cached else sent,
            output=counts.get("received"),
            cache_read=read,
            cache_write=write,
        )


class _ChatSplitter:
    """Splits a run into `blocks`.

    Aider starts a prompt's lines with `####` and a notice with `>`, and ends both with two spaces.
    A reply has no mark, and may hold lines that look like either.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self.blocks: list[_ChatBlock] = []
        # An editor may have trimmed the spaces, and old versions do not report tokens after each reply.
        self._has_spaces = any(line.startswith(("> ", "#### ")) and line.endswith("  ") for line in lines)
        self._has_reports = any(line.startswith(_TOKEN_REPORT) for line in lines)
        self._lines = lines
        self._code = _fenced_lines(lines)
        self._headings = _heading_lines(lines) if self._has_spaces else set()
        self._author: _Author | None = None
        self._blanks = 1
        self._in_long_notice = self._after_long_notice = False
        for index, line in enumerate(lines):
            self._read_line(index, line)
            self._blanks = 0 if line.strip() else self._blanks + 1

    def _read_line(self, index: int, line: str) -> None:
        ended = line.endswith("  ") or not self._has_spaces
        has_prompt_mark = ended and line[:5].rstrip() == "####" and index not in self._headings
        if self._in_long_notice and not (has_prompt_mark and self._blanks):
            # Only the first line of a notice has the prefix, and only the last the spaces.
            self.blocks[-1].lines.append(line.rstrip())
            self._in_long_notice = not ended
        elif self._author == "model" and (index in self._code or not line.strip()):
            self.blocks[-1].lines.append(line)
        elif has_prompt_mark and self._may_be_prompt(index):
            self._add("person", index, line[5:].rstrip(), continues=not self._blanks)
            self._after_long_notice = False
        elif line[:2].rstrip() == ">" and self._may_be_notice(line, ended):
            self._add("aider", index, line[2:].rstrip(), continues=False)
            self._in_long_notice = not ended
            self._after_long_notice = not (ended or line.startswith(_TOKEN_REPORT))
        elif line.strip():
            author: _Author = "aider" if self._author == "aider" and not self._blanks else "model"
            self._add(author, index, line, continues=True)

    def _may_be_prompt(self, index: int) -> bool:
        if self._author != "model":
            return True
        # Spaces at the end of a command's output line make the rest of that output pass for a reply.
        was_output = self._after_long_notice and self._lines[index - 2].endswith("  ")
        return self._blanks >= (2 if self._has_reports and not was_output else 1)

    def _may_be_notice(self, line: str, ended: bool) -> bool:
        if self._author != "model":
            return ended or not self._blanks
        return self._blanks > 0 and (ended or line.startswith(_TOKEN_REPORT))

    def _add(self, author: _Author, index: int, text: str, continues: bool) -> None:
        if not (continues and author == self._author):
            self.blocks.append(_ChatBlock(author, index, []))
            self._author, self._in_long_notice = author, False
        self.blocks[-1].lines.append(text)


def _fenced_lines(lines: Sequence[str]) -> set[int]:
    """Return the indexes of the lines in code blocks, less a block that a cut-off reply left open."""
    fenced: set[int] = set()
    opening = None
    for index, line in enumerate(lines):
        if line.rstrip() == _FENCE and opening is not None:
            fenced.update(range(opening, index))
            opening = None
        elif line.startswith(_FENCE):
            opening = index
        elif line.startswith(_AFTER_REPLY):
            opening = None
    return fenced


def _heading_lines(lines: Sequence[str]) -> set[int]:
    """Return the indexes of the `####` lines that prose follows at once, which it never does after a prompt."""
    headings = set()
    for index in reversed(range(len(lines) - 1)):
        following = lines[index + 1]
        is_prose = following.strip() and not following.startswith(("####", ">"))
        if lines[index].startswith("####") and (is_prose or index + 1 in headings):
            headings.add(index)
    return headings
