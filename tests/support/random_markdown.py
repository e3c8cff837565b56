"""A seeded Markdown file in any form, with changes to it whose outcome is known line by line."""

import random
from dataclasses import dataclass, field
from itertools import count

from memorybot.records import Edit, Finding

WORDS = ["pears", "sap", "прививка", "接ぎ木", "شجرة", "🍎", "cafe\u0301", "a\u2028b", "a\x85b", "a\xa0b"]
UNSTORABLE = ["a\x0cb", "caf\udce9"]
CODECS = [("utf-8", "")] * 4 + [("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
ENDINGS = [["\n"], ["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"], ["\n", "\r\n", "\r"]]


@dataclass
class Intent:
    """`lines` has what takes each changed line's place. `added` goes under the heading on line `under`."""

    edits: tuple[Edit, ...] = ()
    lines: dict[int, list[str]] = field(default_factory=dict)
    added: str = ""
    under: int | None = None


class RandomMarkdown:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.file = f"seed{seed}/AGENTS.md"
        self.codec, self.bom = self.random.choice(CODECS)
        self.errors = "surrogateescape" if self.codec == "utf-8" else "surrogatepass"
        self.texts = []
        self.headings = []
        self.intents = []
        self.findings = {}
        self.lone = 0
        self._numbers = count()
        self._above = []
        self._rules = []
        self._write()
        endings = self.random.choice(ENDINGS)
        self.lines = []
        for text in self.texts:
            # After a lone CR, an empty line that ends in LF would be no line.
            is_risky = not text and self.lines and self.lines[-1].endswith("\r")
            self.lines.append(text + ("\r" if is_risky else self.random.choice(endings)))
        if self._maybe(0.3):
            self.lines[-1] = self.texts[-1]
        self.data = (self.bom + "".join(self.lines)).encode(self.codec, self.errors)

    def _maybe(self, chance):
        return self.random.random() < chance

    def _phrase(self):
        word = self.random.choice(UNSTORABLE if self._maybe(0.04) else WORDS)
        return f"Tend {word} n{next(self._numbers)}n"

    def _name(self):
        return f"n{next(self._numbers)}n"

    def _put(self, *texts):
        self.texts += texts
        return range(len(self.texts) - len(texts), len(self.texts))

    def _gap(self, chance=1):
        if self.texts and self._maybe(chance):
            self._put(*self.random.choice([[""]] * 8 + [["", ""], ["  "]]))

    def _edit(self, **fields):
        return Edit(**{"file": self.file, "heading": " > ".join(title for _, title in self._above)} | fields)

    def _write(self):
        if self._maybe(0.3):
            self._put("---", "description: pears", "# not a heading", "- Tend it", "---")
        if self._maybe(0.4):
            self._blocks()
        for number in range(self.random.randint(1, 4)):
            self._heading(self.random.choice([2, 2, 3]) if number else 1)
            self._blocks()
            if self._maybe(0.15):
                self._heading(3, is_plain=True)
                self._put("")
                self._lone()
        if self._maybe(0.4):
            self._add("Conventions", None)
            self._add("Conventions", None)

    def _heading(self, level, is_plain=False):
        is_setext = level < 3 and self._maybe(0.25)
        self._gap(1 if is_setext else 0.7)
        name, start = self._name(), len(self.texts)
        is_stale = not is_plain and self._maybe(0.15)
        title = f"In `old/{name}/`" if is_stale else f"Pears {name}"
        self._put(*([title, "=-"[level - 1] * 3] if is_setext else [f"{'#' * level} {title}"]))
        self._above = [*(each for each in self._above if each[0] < level), (level, title)]
        self.headings.append(start)
        self._rules = []
        if is_stale:
            self._stale(start, f"old/{name}/", f"new/{name}/")
        for _ in range(self.random.randint(0, 2)):
            self._add(self._edit(new="").heading, start)
        return start

    def _add(self, heading, under):
        text = f"Add 🍐 {self._name()}."
        self.intents.append(Intent((self._edit(heading=heading, new=text),), added=text, under=under))

    def _blocks(self):
        kinds = [self._list, self._list, self._paragraph, self._table, self._fence, self._quote, self._steps]
        last = None
        for _ in range(self.random.randint(1, 3)):
            kind = self.random.choice(kinds)
            # These can follow each other with no blank line.
            is_close = last in (None, self._fence) or kind == self._fence
            is_close = is_close or (last, kind) == (self._paragraph, self._list)
            self._gap(0.5 if is_close and kind != self._table else 1)
            start, last = len(self.texts), kind
            kind()
            self._cut_or_move(range(start, len(self.texts)))
        if self._maybe(0.15):
            self._put("", self.random.choice(["***", "<!-- note -->", "\x0c"]))
        if self._maybe(0.15):
            self._put("", f"> {self._phrase()}.", "")
            self._lone()

    def _cut_or_move(self, lines, can_move=True):
        old = "\n".join(self.texts[n] for n in lines)
        gone = {n: [] for n in lines}
        if can_move and self._maybe(0.3):
            doc = f"docs/agents/{self._name()}.md"
            moved = Edit(file=doc, heading="", new=old, template=f"# Moved\n\n{old}\n", verbatim=True)
            edits = (self._edit(old=old, new=f"Read `{doc}`.", verbatim=True), moved)
            self.intents.append(Intent(edits, gone | {lines[0]: [f"Read `{doc}`."]}))
        elif self._maybe(0.35):
            self.intents.append(Intent((self._edit(old=old, new="", verbatim=True),), gone))

    def _rule(self, mark, indent):
        """A paragraph, perhaps wrapped, a copy of another, or with a path that has moved."""
        trail = self.random.choice(["", "", "", " ", "  ", "\t"])
        if self._maybe(0.2):
            name = self.random.choice(["twin", self._name()])
            lines = self._put(f"{mark}Keep 接ぎ木 🍎 in `old/{name}.py`.{trail}")
            self._stale(lines[0], f"old/{name}.py", f"new/{name}.py")
            return lines
        if self._rules and self._maybe(0.25):
            return self._put(mark + self.random.choice(self._rules))
        parts = [self._phrase() for _ in range(self.random.choice([1, 1, 2]))]
        lines = self._put(mark + parts[0], *(indent + part for part in parts[1:]))
        self.texts[-1] += trail
        if self._maybe(0.35):
            new = self.random.choice([f"Prune {self._name()}.", f"Tend it n{next(self._numbers) + 1}n"])
            edit = self._edit(old=" ".join(" ".join(parts).split()), new=new)
            self.intents.append(Intent((edit,), {n: [] for n in lines} | {lines[0]: [mark + new + trail]}))
        elif self._rules and self._maybe(0.3):
            new, old = mark + self.random.choice(self._rules), "\n".join(self.texts[n] for n in lines)
            edit = self._edit(old=old, new=new, verbatim=True)
            self.intents.append(Intent((edit,), {n: [] for n in lines} | {lines[0]: [new]}))
        else:
            self._rules.append(parts[0])
        return lines

    def _paragraph(self):
        self._rule("", "")

    def _quote(self):
        self._rule("> ", "> ")
        self._put(">")
        self._rule("> - ", ">   ")

    def _steps(self):
        for number in range(1, self.random.randint(2, 3)):
            self._rule(f"{number}. ", "   ")

    def _list(self, indent=""):
        mark, is_loose = indent + self.random.choice(["- ", "- ", "* ", "+   "]), self._maybe(0.2)
        inner = " " * len(mark)
        for number in range(self.random.randint(1, 3)):
            self._gap(is_loose and number > 0)
            start = self._rule(mark, inner).start
            if not indent and self._maybe(0.2):
                self._list(inner)
            elif self._maybe(0.1):
                self._fence(inner)
            self._cut_or_move(range(start, len(self.texts)), can_move=False)
            if self._maybe(0.15):
                name = f"gone/{self._name()}/"
                lines = self._put(f"{mark}`{name}` - прививка", *[f"{inner}and more 🍎"] * self._maybe(0.5))
                self._stale(lines[0], name, None, lines)

    def _table(self):
        self._put("| Where | What |", "|---|:-:|")
        for _ in range(self.random.randint(1, 3)):
            self._cut_or_move(self._put(f"| {self._phrase()} | a \\| b |"), can_move=False)
            if self._maybe(0.3):
                name = f"gone/{self._name()}/"
                lines = self._put(f"| `{name}` | 接ぎ木 |")
                self._stale(lines[0], name, None, lines)

    def _fence(self, indent=""):
        mark = self.random.choice(["```", "~~~", "````"])
        self._put(f"{indent}{mark}sh", f"{indent}# not a heading", f"{indent}- Tend it", f"{indent}ls")
        if self._maybe(0.4):
            name = f"old/{self._name()}.sh"
            self._stale(self._put(f"{indent}sh {name}")[0], name, "new.sh")
        if self._maybe(0.3):
            name = f"gone/{self._name()}.sh"
            lines = self._put(f"{indent}# Presses", f"{indent}sh {name} --all")
            self._stale(lines[1], name, None, lines)
        self._put(indent + mark)

    def _lone(self):
        """A dead line that is all of its block, so that it can seldom go."""
        self.lone += 1
        name = f"gone/{self._name()}.sh"
        shapes = [
            ["Scripts:", "", f"- `{name}`: presses"],
            ["To press:", "~~~", f"./{name}", "~~~"],
            ["| Script | Does |", "|-|-|", f"| `{name}` | presses |"],
            [f"See [the press]({name}) for more."],
            [f"    bash {name}"],
        ]
        lines = self._put(*self.random.choice(shapes))
        line = next(n for n in lines if name in self.texts[n])
        self._stale(line, name, None, [line])

    def _stale(self, line, reference, fix, goes=()):
        finding = Finding(
            file=self.file,
            line=line + 1,
            column=self.texts[line].index(reference),
            reference=reference,
            kind="path",
            problem="moved" if fix else "deleted",
            fix=fix,
            commit=self.random.choice([None, "a" * 40, "b" * 40]),
            message="It is not there.",
        )
        fixed = {line: [self.texts[line].replace(reference, fix)]} if fix else {}
        self.findings[finding] = fixed or {n: [] for n in goes}
