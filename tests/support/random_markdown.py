"""Hypothesis strategies for Markdown files in any form, with changes whose outcome is known line by line.

A strategy gives lines, which `DrawnPage` lays out. There a `§` becomes a name that no other line has.
"""

from dataclasses import dataclass, field, replace

from hypothesis import strategies as st

from memorybot.records import Edit, Finding

FILE = "AGENTS.md"
FRONT_MATTER = ("---", "description: pears", "# not a heading", "- Tend it", "---")
WORDS = ["pears", "sap", "прививка", "接ぎ木", "شجرة", "🍎", "cafe\u0301", "a\u2028b", "a\x85b", "a\xa0b"]
UNSTORABLE = ["a\x0cb", "caf\udce9"]
CODECS = [("utf-8", "")] * 4 + [("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
ENDINGS = [["\n"], ["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\n", "\r\n", "\r"]]
# A dead line that is all of its block, so that it can seldom go.
LONE_BLOCKS = [
    ["Scripts:", "", "- `gone/§.sh`: presses"],
    ["To press:", "~~~", "./gone/§.sh", "~~~"],
    ["| Script | Does |", "|-|-|", "| `gone/§.sh` | presses |"],
    ["See [the press](gone/§.sh) for more."],
    ["    bash gone/§.sh"],
]


@dataclass(frozen=True)
class LineChange:
    """A change to the `size` lines that start at its own.

    A `cut` removes them, a `move` takes them to a doc, and a `swap` puts the line `new` in their place.
    A `reword` makes `new` the text after the paragraph's `mark`. An `add` is a rule under this heading.
    """

    kind: str
    size: int = 1
    new: str = ""
    mark: str = ""


@dataclass(frozen=True)
class DrawnLine:
    """One line. If it names a `dead` path, that has a `fix`, or else the lines at the offsets `goes` should go."""

    text: str
    changes: tuple[LineChange, ...] = ()
    level: int = 0
    dead: str = ""
    fix: str = ""
    goes: tuple[int, ...] = (0,)
    commit: str | None = None
    is_lone: bool = False


@dataclass
class Intent:
    """Edits, and the `lines` that replace each changed one. `added` goes under the heading on line `under`."""

    edits: tuple[Edit, ...] = ()
    lines: dict[int, list[str]] = field(default_factory=dict)
    added: str = ""
    under: int | None = None


class DrawnPage:
    """A file's bytes, the `intents` to change it, and its `findings`, each with the lines that it should change."""

    def __init__(self, lines, codec=CODECS[0], endings=("\n",), is_ended=True, new_section_rules=0):
        self.codec, self.bom = codec
        self.errors = "surrogateescape" if self.codec == "utf-8" else "surrogatepass"
        self.texts = [line.text.replace("§", f"n{number}n") for number, line in enumerate(lines)]
        self.headings = [number for number, line in enumerate(lines) if line.level]
        self.lone = sum(line.is_lone for line in lines)
        self.lines = []
        for number, text in enumerate(self.texts):
            # After a lone CR, an empty line that ends in LF would be no line.
            is_risky = not text and self.lines and self.lines[-1].endswith("\r")
            self.lines.append(text + ("\r" if is_risky else endings[number % len(endings)]))
        if not is_ended:
            self.lines[-1] = self.texts[-1]
        self.data = (self.bom + "".join(self.lines)).encode(self.codec, self.errors)
        self.intents, self.findings, titles = [], {}, {}
        for number, line in enumerate(lines):
            if line.level:
                titles = {level: title for level, title in titles.items() if level < line.level}
                titles[line.level] = self.texts[number].lstrip("# ")
            for change in line.changes:
                self.intents.append(self._intent(change, number, " > ".join(titles.values())))
            if line.dead:
                self._add_finding(line, number)
        for _ in range(new_section_rules):
            self.intents.append(self._addition("Conventions", None))

    def __repr__(self):
        return f"DrawnPage({self.data!r})"

    def _addition(self, heading, under):
        text = f"Add 🍐 r{len(self.intents)}r."
        return Intent((Edit(file=FILE, heading=heading, new=text),), added=text, under=under)

    def _intent(self, change, start, heading):
        if change.kind == "add":
            return self._addition(heading, start)
        numbers = range(start, start + change.size)
        old, gone = "\n".join(self.texts[number] for number in numbers), {number: [] for number in numbers}
        new = change.new.replace("§", f"n{start}n")
        edit = Edit(file=FILE, heading=heading, old=old, new=new, verbatim=True)
        if change.kind == "reword":
            words = [word for number in numbers for word in self.texts[number][len(change.mark) :].split()]
            line = change.mark + new + old[len(old.rstrip()) :]
            return Intent((edit.but(old=" ".join(words), verbatim=False),), gone | {start: [line]})
        if change.kind == "move":
            doc = f"docs/agents/n{start}n.md"
            moved = Edit(file=doc, heading="", new=old, template=f"# Moved\n\n{old}\n", verbatim=True)
            return Intent((edit.but(new=f"Read `{doc}`."), moved), gone | {start: [f"Read `{doc}`."]})
        return Intent((edit,), gone | {start: [new] if new else []})

    def _add_finding(self, line, number):
        reference, fix = (path.replace("§", f"n{number}n") for path in (line.dead, line.fix))
        finding = Finding(
            file=FILE,
            line=number + 1,
            column=self.texts[number].index(reference),
            reference=reference,
            kind="path",
            problem="moved" if fix else "deleted",
            fix=fix or None,
            commit=line.commit,
            message="It is not there.",
        )
        fixed = {number: [self.texts[number].replace(reference, fix)]}
        self.findings[finding] = fixed if fix else {number + offset: [] for offset in line.goes}


def plain(*texts):
    return [DrawnLine(text) for text in texts]


def with_change(lines, kind, **fields):
    """Return the lines, with a change to all of them."""
    first = replace(lines[0], changes=(*lines[0].changes, LineChange(kind, len(lines), **fields)))
    return [first, *lines[1:]]


def one_in(times):
    return st.sampled_from([False] * (times - 1) + [True])


def dead_line(text, path, **fields):
    commits = st.sampled_from([None, "a" * 40, "b" * 40])
    return commits.map(lambda commit: DrawnLine(text, dead=path, commit=commit, **fields))


GAPS = st.sampled_from([[""]] * 8 + [["", ""], ["  "]]).map(lambda texts: plain(*texts))
PHRASES = st.sampled_from(WORDS * 4 + UNSTORABLE).map("Tend {} §".format)
# These may stand in a file more than once.
COPIES = st.sampled_from(["Tend it", "Tend it twice"])


@st.composite
def maybe_cut(draw, lines, kinds=("cut",)):
    kind = draw(st.sampled_from([None, None, *kinds]))
    return with_change(lines, kind) if kind else lines


@st.composite
def rules(draw, mark="", indent=""):
    """A paragraph: perhaps wrapped, a copy of another, or with a path that has moved."""
    trail = draw(st.sampled_from(["", "", "", " ", "  ", "\t"]))
    kind = draw(st.sampled_from(["plain", "reword", "reword", "swap", "copy", "moved"]))
    if kind == "moved":
        name = draw(st.sampled_from(["twin.py", "§.py"]))
        return [
            draw(dead_line(f"{mark}Keep 接ぎ木 🍎 in `old/{name}`.{trail}", f"old/{name}", fix=f"new/{name}"))
        ]
    if kind == "copy":
        return plain(mark + draw(COPIES))
    texts = [mark + draw(PHRASES), *([indent + draw(PHRASES)] if draw(one_in(3)) else [])]
    lines = plain(*texts[:-1], texts[-1] + trail)
    if kind == "reword":
        return with_change(lines, kind, new=draw(st.sampled_from(["Prune §.", "Tend it §"])), mark=mark)
    return with_change(lines, kind, new=mark + draw(COPIES)) if kind == "swap" else lines


@st.composite
def quotes(draw):
    return [*draw(rules("> ", "> ")), DrawnLine(">"), *draw(rules("> - ", ">   "))]


@st.composite
def steps(draw):
    return [line for step in range(draw(st.integers(1, 2))) for line in draw(rules(f"{step + 1}. ", "   "))]


@st.composite
def fences(draw, indent=""):
    mark = indent + draw(st.sampled_from(["```", "~~~", "````"]))
    lines = plain(f"{mark}sh", f"{indent}# not a heading", f"{indent}- Tend it", f"{indent}ls")
    if draw(one_in(3)):
        lines.append(draw(dead_line(f"{indent}sh old/§.sh", "old/§.sh", fix="new.sh")))
    if draw(one_in(3)):
        command = dead_line(f"{indent}sh gone/§.sh --all", "gone/§.sh", goes=(-1, 0))
        lines += [DrawnLine(f"{indent}# Presses"), draw(command)]
    return [*lines, DrawnLine(mark)]


@st.composite
def bullet_lists(draw, indent=""):
    mark, is_loose = indent + draw(st.sampled_from(["- ", "- ", "* ", "+   "])), draw(one_in(5))
    inner, lines = " " * len(mark), []
    for _ in range(draw(st.integers(1, 3))):
        lines += draw(GAPS) if is_loose and lines else []
        item = draw(rules(mark, inner))
        if not indent and draw(one_in(5)):
            item += draw(bullet_lists(inner))
        elif draw(one_in(10)):
            item += draw(fences(inner))
        lines += draw(maybe_cut(item))
        if draw(one_in(6)):
            more = plain(f"{inner}and more 🍎") if draw(st.booleans()) else []
            entry = dead_line(f"{mark}`gone/§/` - прививка", "gone/§/", goes=(0, 1) if more else (0,))
            lines += [draw(entry), *more]
    return lines


@st.composite
def tables(draw):
    lines = plain("| Where | What |", "|---|:-:|")
    for phrase in draw(st.lists(PHRASES, min_size=1, max_size=3)):
        lines += draw(maybe_cut(plain(f"| {phrase} | a \\| b |")))
        if draw(one_in(3)):
            lines.append(draw(dead_line("| `gone/§/` | 接ぎ木 |", "gone/§/")))
    return lines


@st.composite
def lone_blocks(draw):
    return [
        draw(dead_line(text, "gone/§.sh", is_lone=True)) if "§" in text else DrawnLine(text)
        for text in draw(st.sampled_from(LONE_BLOCKS))
    ]


@st.composite
def bodies(draw):
    """The blocks of one section."""
    kinds = st.sampled_from([bullet_lists, bullet_lists, rules, tables, fences, quotes, steps])
    lines, last = [], None
    for kind in draw(st.lists(kinds, min_size=1, max_size=3)):
        # These can follow each other with no blank line.
        can_touch = last in (None, fences) or kind is fences or (last, kind) == (rules, bullet_lists)
        lines += [] if can_touch and kind is not tables and draw(st.booleans()) else draw(GAPS)
        lines += draw(maybe_cut(draw(kind()), ("cut", "move")))
        last = kind
    if draw(one_in(6)):
        lines += plain("", draw(st.sampled_from(["***", "<!-- note -->", "\x0c"])))
    if draw(one_in(6)):
        lines += [*plain("", f"> {draw(PHRASES)}.", ""), *draw(lone_blocks())]
    return lines


@st.composite
def headings(draw, level, may_be_stale=True):
    is_setext = level < 3 and draw(one_in(4))
    gap = draw(GAPS) if is_setext or not draw(one_in(3)) else []
    marks = "" if is_setext else "#" * level + " "
    fields = {"level": level, "changes": (LineChange("add"),) * draw(st.integers(0, 2))}
    if may_be_stale and draw(one_in(6)):
        title = draw(dead_line(f"{marks}In `old/§/`", "old/§/", fix="new/§/", **fields))
    else:
        title = DrawnLine(f"{marks}Pears §", **fields)
    return [*gap, title, *(plain("=-"[level - 1] * 3) if is_setext else [])]


@st.composite
def pages(draw):
    lines = plain(*FRONT_MATTER) if draw(one_in(3)) else []
    if draw(one_in(3)):
        lines += draw(bodies())
    for level in (1, *draw(st.lists(st.sampled_from([2, 2, 3]), max_size=3))):
        lines += [*draw(headings(level)), *draw(bodies())]
        if draw(one_in(6)):
            lines += [*draw(headings(3, may_be_stale=False)), DrawnLine(""), *draw(lone_blocks())]
    endings = draw(st.lists(st.sampled_from(draw(st.sampled_from(ENDINGS))), min_size=1, max_size=7))
    codec, is_ended = draw(st.sampled_from(CODECS)), not draw(one_in(3))
    return DrawnPage(lines, codec, endings, is_ended, new_section_rules=draw(st.sampled_from([0, 0, 2])))
