"""Finds whatever in a line could be a path, a link or an import. History tells which ones are."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from memorybot.check.context import CheckContext
from memorybot.check.lines import Line, Mention, home_of, matches
from memorybot.check.path_syntax import FILE_NAME, LETTER, links_in
from memorybot.instructions.markdown import SHELLS
from memorybot.instructions.tree import folders_above, is_within
from memorybot.text import CODE_SPAN

_ENTRY = re.compile(r"([\s\u2500-\u257f|`+\\-]*)([\w.][\w./@\[\]()+-]*)(?:$|\s)")
_BRANCH = re.compile(r"[\u251c\u2514]|[|`+]--")

_TOKEN = re.compile(rf"(?:{LETTER}|[./\\@+-])++")
# What follows one of these continues a glob, a variable or a placeholder.
_UNKNOWN_START = ("*", ">", "}", "]", ")", "$", "~", "%")
_UNKNOWN_END = ("*", "{", "<", "[", "$", "(")
_STRESS_ENDS = re.compile(r"(?<!\s)\*|</")
_LONGEST_STRESS = 300
_LONGEST_OPENING = 80
_ODD_PATH = re.compile(r"[\w./@()\[\] +$-]+")
_OPENS_AN_ENTRY = re.compile(r"(?:^\s*(?:[-*+]|\d+\.)|\|) [*`]{0,3}$")


@dataclass(frozen=True)
class PathMention(Mention):
    """A possible path, link or import. In a drawing of a tree, `drawn_in` has the folders above it."""

    drawn_in: str = ""

    @property
    def path(self) -> str:
        text = unquote(self.text) if self.kind == "link" else self.text.replace("\\", "/")
        return posixpath.normpath(posixpath.join(self.drawn_in, text.lstrip("/")))

    @property
    def is_bare(self) -> bool:
        """Whether it is a name alone, which says nothing of its folder."""
        return self.kind == "path" and not self.drawn_in and {"/", "\\"}.isdisjoint(self.text)

    @property
    def is_argument(self) -> bool:
        """Whether it follows other words in a code span or a line of shell."""
        before = self.line.text[: self.column]
        if self.line.language is None:
            return bool(before.count("`") % 2) and not before.endswith("`")
        return self.line.language in SHELLS and bool(before.strip()) and "#" not in before

    @property
    def is_entry(self) -> bool:
        """Whether it opens a list item or a table's cell, and so is listed and not spoken of."""
        opening = _OPENS_AN_ENTRY.search(self.line.text, max(self.column - _LONGEST_OPENING, 0), self.column)
        return self.line.language is None and "/" in self.path and bool(opening)

    @property
    def bases(self) -> list[str]:
        """The folders that it may start from, likeliest first. Agents also try a link from the root."""
        folder, home = posixpath.dirname(self.line.file), home_of(self.line.file)
        is_rooted = self.text.startswith("/") or self.line.text.endswith("mdc:", 0, self.column)
        above = folders_above(home) if self.kind == "path" else ()
        return list(dict.fromkeys([home if is_rooted else folder, home, *above, ""]))

    def under(self, base: str) -> str:
        """Return the path from the root that it means if it starts in that folder."""
        return posixpath.normpath(posixpath.join(base, self.path))

    def resolves(self, context: CheckContext) -> bool:
        """Return whether it leads somewhere from one of its bases."""
        return any(context.has(self.under(base)) for base in self.bases)

    def respelled(self, base: str, path: str) -> str | None:
        """Write a path from the root as this one is written. None if more of the line would have to change."""
        text = self.text.replace("\\", "/")
        start = posixpath.normpath(posixpath.join(base, self.drawn_in))
        is_inside = start == "." or is_within(path, start)
        if self.drawn_in and not is_inside:
            return None
        is_relative = is_inside or self.kind != "path" or text.startswith(("./", "../"))
        new = posixpath.relpath(f"/{path}", f"/{start}") if is_relative else path
        if self.kind == "link" and self.line.text[self.column - 1] != "<":
            new = new.translate({ord(mark): f"%{ord(mark):X}" for mark in "% ()"})
        elif " " in new and " " not in text:
            return None
        prefix = "./" if text.startswith("./") and not new.startswith("../") else "/" * text.startswith("/")
        new = prefix + new + "/" * text.endswith("/")
        return new if text == self.text else new.replace("/", "\\")


def path_mentions(line: Line, context: CheckContext) -> Iterator[PathMention]:
    """Yield whatever in the line could be a path, a link or an import."""
    if line.language is not None and (drawn := _tree_drawing(line.block).get(line.index)):
        column, name, folders = drawn
        top, _, rest = folders.partition("/")
        # A drawing may hang from the name of the repository's own folder.
        is_ours = context.now.ending_in(top) or context.past.gone.ending_in(top)
        yield PathMention(line, column, name, "path", folders if is_ours else rest)
        return
    taken: list[range] = []
    for start, target, whole in links_in(line.text) if line.language is None else ():
        taken.append(whole)  # Only a link's target must exist, whatever its label says.
        if target:
            yield PathMention(line, start, target, "link")
    for span in CODE_SPAN.finditer(line.text) if line.language is None else ():
        start, text = span.start() + 1, span[0][1:-1]
        is_name = text.isalpha() and text[0].isupper()
        is_odd = "/" in text and _ODD_PATH.fullmatch(text) and not _TOKEN.fullmatch(text)
        if (is_name or is_odd) and not any(start in part for part in taken):
            odd = PathMention(line, start, text, "path")
            if is_name or context.now.ending_in(odd.path) or context.past.gone.ending_in(odd.path):
                taken.append(range(*span.span()))
                yield odd
    for match, is_code in () if line.is_sample else matches(_TOKEN, line):
        if not any(match.start() in part for part in taken) and (mention := _mention(line, match, is_code)):
            yield mention


def _mention(line: Line, match: re.Match[str], is_code: bool) -> PathMention | None:
    start, text = match.start(), match[0].rstrip(".")
    may_be_stressed = not is_code and text[:1] != "/"
    is_stressed = may_be_stressed and _STRESS_ENDS.search(
        line.text, match.end(), match.end() + _LONGEST_STRESS
    )
    if line.text.endswith(_UNKNOWN_START, 0, start) and not is_stressed:
        return None
    if is_code and line.text.startswith(_UNKNOWN_END, match.end()):
        text = text[: text.rfind("/") + 1]
    is_import = text.startswith("@") and not is_code
    start, text = (start + 1, text[1:]) if is_import else (start, text)
    # With a slash in front or a backslash, anything but a file is as likely a route, a command or an escape.
    is_doubtful = text.startswith("/") or "\\" in text
    if not (FILE_NAME.search(text) if is_doubtful else re.search(r"[./]", text) and text.strip("./")):
        return None
    return PathMention(line, start, text, "import" if is_import else "path")


@lru_cache(maxsize=4)
def _tree_drawing(block: Sequence[str]) -> dict[int, tuple[int, str, str]]:
    """Return, by line, where its name starts, the name, and the folders drawn above it. Empty if it is no tree."""
    entries = {index: entry for index, text in enumerate(block) if (entry := _ENTRY.match(text))}
    folders = sum(entry[2].endswith("/") for entry in entries.values())
    is_indented = folders and len({entry.start(2) for entry in entries.values()}) > 1
    is_listed = 2 * sum(bool(re.search(r"/|\.\w", entry[2])) for entry in entries.values()) > len(block)
    if not ((is_indented and is_listed) or any(map(_BRANCH.search, block))):
        return {}
    drawn = {}
    above: list[tuple[int, str]] = []
    for index, entry in entries.items():
        column, name = entry.start(2), entry[2]
        above = [folder for folder in above if folder[0] < column]
        drawn[index] = (column, name, above[-1][1] if above else "")
        above.append((column, posixpath.normpath(posixpath.join(drawn[index][2], name))))
    return drawn
