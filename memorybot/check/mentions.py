"""What a line names, and the finding if that is stale."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from memorybot.check.lines import Line
from memorybot.knowledge.markdown import last_title
from memorybot.records import Finding, Problem, ReferenceKind
from memorybot.text import CODE_SPAN, blotted

URL = re.compile(r"\b[a-z][a-z+]{1,12}://[^\s`]+|\bwww\.[^\s`]+")
# The one rule that reads words. A ban holds without the thing that it bans, and a ban on skipping it does not.
_NEGATION = re.compile(
    r"(?:\b(?:never|not|no(?: longer)?|avoid|instead of|rather than|nicht|nie|jamais|nunca|\u043d\u0435)\b"
    r"|n['\u2019]t\b|\u274c|\u4e0d\u8981|\u7981\u6b62)"
    r"(?:[^\w.;!?|()\u2013\u2014]*+(?!skip|bypass|forget|without|until|before|outside)\w++){0,3}"
    r"(?:[^\w.;!?|()\u2013\u2014]++|\b(?:or|and|nor)\b)*+$",
    re.IGNORECASE,
)
_NEGATION_REACH = 200
_LINES_BACK = 8
_LONGEST_LINE = 4000
_FOLDER = re.compile(r"\.?\w[\w./-]*")


@dataclass(frozen=True)
class Mention:
    line: Line
    column: int
    text: str
    kind: ReferenceKind

    @property
    def end(self) -> int:
        return self.column + len(self.text)

    @property
    def is_negated(self) -> bool:
        """Whether the few words before it deny or forbid it, or those that introduce its list."""
        line = self.line
        if (
            line.language is not None
        ):  # A cross marks a wrong example, in its own line or in a comment above it.
            stretch = takewhile(
                str.strip, line.block[max(line.index - _LINES_BACK, 0) : line.index + 1][::-1]
            )
            if "\u274c" in next((text for text in stretch if "\u274c" in text or "\u2705" in text), ""):
                return True
        above = line.block[max(line.index - 1, 0) : line.index] if line.language is None else ()
        before = " ".join((*above, line.text[max(self.column - _LONGEST_LINE, 0) : self.column]))
        texts, lead = [before], line.lead.rpartition("\n")[2]
        if lead.rstrip("*_").endswith(":"):
            texts.append(lead)
        elif line.language is None and not any(map(str.isalpha, before)):
            texts.append(last_title(line.heading))
        return any(_NEGATION.search(_words(text)[-_NEGATION_REACH:]) for text in texts)

    def finding(
        self, problem: Problem, what: str, fix: str | None = None, commit: str | None = None
    ) -> Finding:
        return Finding(
            file=self.line.file,
            line=self.line.number,
            column=self.column,
            reference=self.text,
            kind=self.kind,
            problem=problem,
            fix=fix,
            commit=commit,
            message=f"`{self.text}` {what}.",
        )


def _words(text: str) -> str:
    """Leave out code, and the code span that the text ends in."""
    return blotted(CODE_SPAN, text).partition("`")[0]


def matches(pattern: re.Pattern[str], line: Line) -> Iterator[tuple[re.Match[str], bool]]:
    """Yield each match outside URLs, and whether it is in code."""
    text = blotted(URL, line.text) if "//" in line.text or "www." in line.text else line.text
    marked = blotted(CODE_SPAN, line.text, "`")
    for found in pattern.finditer(text):
        yield found, line.language is not None or marked[found.start()] == "`"


def named_folders(folders: Iterable[str], text: str) -> set[str]:
    """Return those that a text names: by their last parts, or through something that is in them."""
    words = {word.rstrip("./") for word in _FOLDER.findall(text.lower())}
    return {
        folder
        for folder in folders
        for own in [folder.lower()]
        if any(f"/{own}".endswith(f"/{word}") or word.startswith(f"{own}/") for word in words)
    }
