"""What other tools have marked as theirs in one Markdown file: blocks of it, or all of it."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from memorybot.text import CODE_SPAN, cut_middle, displayable, masked, one_line

_AUTO = r"(?:auto|automatically|machine)[- ]?"
_GENERATED = rf"(?:{_AUTO})?generated"
_ORIGIN = r"(?: automatically)?(?: (?:by|from|with|using|via|on|at)\b.*)?"
_ITSELF = r"this (?:file|document|skill)"
_PART = r"(?:this|the following) (?:section|block|table|list)|(?:the )?\w+ below"
_DO_NOT_EDIT = r"(?:please )?(?:do not|don't|never) (?:(?:hand|manually|directly)[- ])?(?:edit|modify)"
_HOW = r"(?: directly| manually| by hand)*"
_CLAUSE_END = re.compile(r"[.!:;,](?=\s|$)|[|()\u2013\u2014\n]| -+ ")
_DECORATION = re.compile(r"^[^\w@.]+|(?<!\W)\W+$")
_LABELS = ("", "note", "notice", "warning", "important", "caution")
_OF_A_PART = re.compile(
    rf"(?:{_PART}) (?:is|are|was) (?:{_GENERATED}|managed by)\b.*"
    rf"|(?:{_DO_NOT_EDIT}|{_GENERATED})\b.*\b(?:below|section|block|between)\b.*"
)
_OF_A_FILE = re.compile(
    rf"@generated\b.*|(?:code |file )?(?:{_AUTO}generated{_ORIGIN}|{_GENERATED} file{_ORIGIN})"
    rf"|(?:code |file )?generated (?:automatically\b|by |from ).*|{_DO_NOT_EDIT}(?: {_ITSELF})?{_HOW}"
)
# In visible text, these may be about anything.
_IN_A_COMMENT = re.compile(
    rf"(?:code )?generated{_ORIGIN}|(?:{_ITSELF} is )?(?:managed by|synced from) .*|ansible managed"
)
_LABELS_A_PATH = re.compile(r":[* ]{0,9}`")
_MAX_LENGTH = 2000

_HEAD_LINES = 10
_LONGEST_QUOTE = 240
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_TAG = re.compile(r"<(/?)([A-Za-z][\w:-]*)(?:\s[^<>\n]*)?(?<!/)>")
_LIST_OR_TABLE = re.compile(r"\s*(?:[-*+] |\d+[.)] |\|)")
_FRONT_MATTER_FIELD = re.compile(
    r"\s*(?:x-)?(?:auto[-_]?)?generated(?:[-_]?(?:by|from))?:(?!\s*[\"']?(?:false|no)\b)", re.IGNORECASE
)
_BEGINS, _ENDS = {"begin", "start"}, {"end", "stop"}
# Markers that do not say "begin" or "end" as a word: cog's and markdown-toc's.
_RESPELT = {"[[[cog": "begin cog", "[[[end]]]": "end cog", "tocstop": "end toc"}
# What stands between these markers is the team's.
_MANUAL, _FORMATTER = "manual", "prettier"
# Of Laravel Boost, claude-mem and OpenSkills. Their form does not tell them from a team's own tags.
_TOOLS_TAGS = ("laravel-boost-guidelines", "claude-mem-context", "skills_system")


@dataclass(frozen=True)
class Mark:
    """Some `text` that claims the `lines`, counted from 0, or stands on them."""

    lines: range
    text: str

    @property
    def quote(self) -> str:
        return cut_middle(one_line(displayable(self.text)), _LONGEST_QUOTE)


@dataclass(frozen=True)
class _Comment(Mark):
    @property
    def inner(self) -> str:
        return self.text[4:-3].strip()

    @cached_property
    def words(self) -> list[str]:
        line = self.inner.partition("\n")[0][:200].lower()
        line = next((new for old, new in _RESPELT.items() if line.startswith(old)), line)
        return re.findall(r"[^\W_]+", f"end {line}" if line.startswith("/") else line)

    @cached_property
    def role(self) -> str:
        """The word by which it begins or ends a block, if any. "BEGIN front-end" has both."""
        edges = [word for word in self.words[:1] + self.words[-1:] if word in _BEGINS | _ENDS]
        within = [word for word in self.words if word in _BEGINS | _ENDS]
        return edges[0] if edges else within[0] if len(within) == 1 else ""

    @cached_property
    def name(self) -> list[str]:
        return [word for word in self.words if word not in _BEGINS | _ENDS]


class Marks:
    """The marks in one file.

    `code` has the lines of code blocks, `headings` those of headings, and `body` is the first line after the
    front matter.
    """

    def __init__(self, lines: list[str], code: set[int], headings: Sequence[int], body: int) -> None:
        self._lines, self._code, self._headings, self._body = lines, code, headings, body
        self._text = "\n".join(lines)
        self._outside_spans = masked(CODE_SPAN, self._text)
        self._starts = list(accumulate((len(line) + 1 for line in lines), initial=0))

    @cached_property
    def blocks(self) -> list[Mark]:
        """The blocks that a tool writes again, with their markers."""
        blocks = list(self._parts)
        if self._manual is not None and (notice := self._notice("")):
            around = (range(self._manual.start), range(self._manual.stop, len(self._lines)))
            blocks += [Mark(lines, notice.text) for lines in around if lines]
        return blocks

    @cached_property
    def doubtful_lines(self) -> set[int]:
        """The lines between tags that are named as tools name theirs, but may be the team's."""
        return {line for name, tag in self._tags if "-" in name for line in tag.lines}

    @cached_property
    def end(self) -> int:
        """Where a new section can go: the file's end, unless a tool has all the rest."""
        if self._manual is not None and self._notice(""):
            return self._manual.stop
        last = len(self._lines)
        rest = (part for part in self._parts if part.lines.stop == last and _says_below(part))
        return min((part.lines.start for part in rest), default=last)

    def notice(self, name: str) -> Mark | None:
        """Return the notice that the whole file, of this name, is generated, unless it keeps a place for additions."""
        return None if self._manual is not None and self._notice("") else self._notice(name)

    @cached_property
    def _comments_in_prose(self) -> list[_Comment]:
        return [comment for comment in self._comments if comment.lines.start not in self._code]

    def _lines_of(self, start: int, end: int) -> range:
        return range(bisect(self._starts, start) - 1, bisect(self._starts, end - 1))

    @cached_property
    def _comments(self) -> list[_Comment]:
        spans = (match.span() for match in _COMMENT.finditer(self._outside_spans))
        return [_Comment(self._lines_of(start, end), self._text[start:end]) for start, end in spans]

    @cached_property
    def _pairs(self) -> list[tuple[_Comment, _Comment]]:
        """The comments that begin and end each block.

        An end counts inside code too, since a stray fence in a block does not hide it from its tool.
        """
        pairs = []
        # By each word of its name, the latest comment that could begin a block.
        begun: dict[str, _Comment] = {}
        plain: dict[str, _Comment] = {}
        named: dict[tuple[str, ...], _Comment] = {}
        closed = set()
        for comment in self._comments:
            name, in_code = comment.name, comment.lines.start in self._code
            if comment.role in _ENDS:
                openers = [named.get(tuple(name)), *map(begun.get, name or ["*"]), named.get(())]
                if name and (other := plain.get(name[0])) and other.name[: len(name)] == name:
                    openers.append(other)
                possible = openers[:1] if in_code else openers
                if first := next((opener for opener in possible if opener and opener not in closed), None):
                    closed.add(first)
                    pairs.append((first, comment))
            elif comment.role and not in_code:
                named[tuple(name)] = comment
                begun |= dict.fromkeys([*name, "*"], comment)
            elif name and not in_code and (name[0] not in plain or plain[name[0]] in closed):
                plain[name[0]] = comment
        return pairs

    @cached_property
    def _tags(self) -> list[tuple[str, Mark]]:
        """Each pair of tags, with its name. The opening tag starts a line."""
        pairs = []
        opened: dict[str, Mark] = {}
        for tag in _TAG.finditer(self._outside_spans):
            lines, name = self._lines_of(*tag.span()), tag[2].lower()
            if tag[1] and (first := opened.pop(name, None)):
                pairs.append((name, Mark(range(first.lines.start, lines.stop), first.text)))
            elif not (tag[1] or lines.start in self._code) and tag.start() - self._starts[lines.start] < 2:
                opened.setdefault(name, Mark(lines, tag[0]))
        return pairs

    @cached_property
    def _parts(self) -> list[Mark]:
        """The blocks that markers, tags or a single comment claim."""
        parts = [
            Mark(range(first.lines.start, last.lines.stop), first.text)
            for first, last in self._pairs
            if first.name[:1] not in ([_MANUAL], [_FORMATTER])
        ]
        marking = [
            comment
            for comment in self._comments_in_prose
            if _comment_marks_a_part(comment.inner) or _comment_has_mark(comment.inner)
        ]
        marked = {comment.lines.start for comment in marking if not _says_file_is_generated(comment.inner)}
        parts += [
            tag
            for name, tag in self._tags
            if name in _TOOLS_TAGS or not marked.isdisjoint(tag.lines[:_HEAD_LINES])
        ]
        taken = {line for part in parts for line in part.lines}
        for comment in marking:
            after = self._next_text(comment.lines.stop)
            if comment.lines.start not in taken and not self._is_about_the_file(comment):
                stop = len(self._lines) if _says_below(comment) else self._section_end(after)
                if after in taken:  # It only announces a block that has markers.
                    stop = comment.lines.stop
                parts.append(Mark(range(comment.lines.start, stop), comment.text))
                taken.update(parts[-1].lines)
        return parts

    def _next_text(self, line: int) -> int:
        return next(
            (later for later in range(line, len(self._lines)) if self._lines[later].strip()), len(self._lines)
        )

    def _section_end(self, line: int) -> int:
        later = bisect(self._headings, line)
        return self._headings[later] if later < len(self._headings) else len(self._lines)

    @cached_property
    def _introduction(self) -> range:
        """The first lines, as far as a heading that is not the title."""
        start = self._next_text(self._body)
        later = (line for line in self._headings if not self._lines[line].startswith("# "))
        return range(start, min(start + _HEAD_LINES, next(later, len(self._lines))))

    def _is_about_the_file(self, comment: _Comment) -> bool:
        is_last = self._next_text(comment.lines.stop) == len(self._lines)
        return _says_file_is_generated(comment.inner) or (
            (comment.lines.start in self._introduction or is_last)
            and _comment_has_mark(comment.inner)
            and not _comment_marks_a_part(comment.inner)
        )

    @cached_property
    def _manual(self) -> range | None:
        """Where a generator keeps what people add: between its markers, or after a single one."""
        for first, last in self._pairs:
            if first.name[:1] == [_MANUAL]:
                return range(first.lines.stop, max(last.lines.start, first.lines.stop))
        single = (comment for comment in self._comments_in_prose if comment.inner.startswith("MANUAL:"))
        return next((range(comment.lines.stop, len(self._lines)) for comment in single), None)

    def _notice(self, name: str) -> Mark | None:
        taken = {line for part in self._parts for line in part.lines}
        return next((notice for notice in self._notices(name) if notice.lines.start not in taken), None)

    def _notices(self, name: str) -> Iterator[Mark]:
        for number, line in enumerate(self._lines[: self._body]):
            if _FRONT_MATTER_FIELD.match(line) or (line.startswith("#") and _comment_has_mark(line)):
                yield Mark(range(number, number + 1), line)
        for index, comment in enumerate(self._comments_in_prose):
            if self._is_about_the_file(comment) or _says_file_is_generated(comment.inner, name):
                # The next one may name the source.
                later = self._comments_in_prose[index + 1 : index + 2]
                beside = (
                    other for other in later if other.lines.start == self._next_text(comment.lines.stop)
                )
                yield Mark(comment.lines, " ".join(part.text for part in (comment, *beside)))
        for paragraph in self._first_paragraphs():
            # In a list or under a later heading, "this file" is the one that is named there.
            text, start = paragraph.text, paragraph.lines.start
            can_open = start in self._introduction and not _LIST_OR_TABLE.match(text)
            if (can_open and _opens_with_mark(text)) or (
                (can_open or start in self._headings) and _says_file_is_generated(text, name)
            ):
                yield paragraph

    def _first_paragraphs(self) -> Iterator[Mark]:
        """Yield the paragraphs and headings in the first few lines."""
        start = self._introduction.start
        head = range(start, min(start + _HEAD_LINES, len(self._lines)))
        hidden = self._code.union(*(comment.lines for comment in self._comments_in_prose))
        paragraphs: list[list[int]] = []
        for line in (line for line in head if self._lines[line].strip() and line not in hidden):
            follows = paragraphs and paragraphs[-1][-1] == line - 1
            if not follows or line in self._headings or line - 1 in self._headings:
                paragraphs.append([])
            paragraphs[-1].append(line)
        for lines in paragraphs:
            text = " ".join(self._lines[line].lstrip("> ") for line in lines)
            yield Mark(range(lines[0], lines[-1] + 1), text)


def _clauses(text: str) -> list[str]:
    """Split text into its clauses. A mark is a whole one: "Do not edit", but not "Do not edit generated files"."""
    parts = _CLAUSE_END.split(re.sub(r"[`*]|\[!\w+\]", "", text[:_MAX_LENGTH].lower()))
    bare = (_DECORATION.sub("", one_line(part)).strip("_") for part in parts)
    return [clause for clause in bare if clause not in _LABELS]


def _says_file_is_generated(text: str, name: str = "") -> bool:
    """Return whether the text says that "this file", or the file of that name, is generated."""
    itself = f"{_ITSELF}|(?:this )?{re.escape(name.lower())}" if name else _ITSELF
    form = rf"(?:{itself}) (?:is|was|has been) (?:an? )?(?:{_GENERATED}|automatically compiled)\b"
    return any(clause.startswith("@generated") or re.match(form, clause) for clause in _clauses(text))


def _opens_with_mark(prose: str) -> bool:
    """Return whether the prose starts by marking its file. After a colon, a mark is about what follows."""
    introduces = prose.rstrip("* ").endswith(":") or (
        _LABELS_A_PATH.search(prose) and "generated" not in prose.lower()
    )
    return not introduces and any(map(_OF_A_FILE.fullmatch, _clauses(prose)[:1]))


def _comment_has_mark(comment: str) -> bool:
    return any(
        _OF_A_FILE.fullmatch(clause) or _IN_A_COMMENT.fullmatch(clause) for clause in _clauses(comment)
    )


def _comment_marks_a_part(comment: str) -> bool:
    return any(map(_OF_A_PART.fullmatch, _clauses(comment)))


def _says_below(mark: Mark) -> bool:
    return "below this" in mark.text.lower()
