"""What a proposal changes, from its edits alone, for the pull request, the terminal and its commit."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations, product

from memorybot.instructions.markdown import last_title
from memorybot.instructions.paths import is_skill
from memorybot.instructions.skills import makes_skill
from memorybot.records import Edit, Load, Proposal, ProposalKind
from memorybot.text import count

_SHORT_MOVE = 5

_LABELS: dict[ProposalKind, str] = {
    "rule": "",
    "command": "Command",
    "pointer": "Pointer",
    "skill": "New skill",
    "rewrite": "Rewrite",
    "sharpen": "Sharper wording",
    "dispute": "Disputed",
    "fix": "Fix",
    "removal": "Remove",
    "merge": "Merge",
    "resolve": "Resolve",
    "retire": "Retire",
    "move": "Move",
    "decision": "Decision record",
}
_BULLET = re.compile(r"^\s*[-*+] +")


@dataclass
class Hunk:
    file: str
    place: str
    removed: list[str]
    added: list[str]

    @property
    def lines(self) -> list[str]:
        return [*(f"- {line}" for line in self.removed), *(f"+ {line}" for line in self.added)]


@dataclass(frozen=True)
class SectionMove:
    source: str
    destination: str
    lines: list[str]

    @property
    def is_long(self) -> bool:
        return len(self.lines) > _SHORT_MOVE


@dataclass(frozen=True)
class ExtraEdits:
    """`rest` is every changed line that is not simply moved."""

    moves: list[SectionMove]
    rest: list[Hunk]

    def in_words(self, path: Callable[[str], str] = str) -> str:
        """It completes "To make room, it"."""
        deeds = [
            f"moves {count(len(each.lines), 'line')} from {path(each.source)} to {path(each.destination)}"
            for each in self.moves
        ]
        cut = Counter(each.file for each in self.rest if not each.added for _ in each.removed)
        deeds += [f"cuts {count(lines, 'line')} from {path(file)}" for file, lines in cut.items()]
        return " and ".join(deeds) or f"also changes {', '.join(sorted({path(h.file) for h in self.rest}))}"


def label(proposal: Proposal) -> str:
    """Empty for a plain rule."""
    kind = "skill" if makes_skill(proposal.edit) and not proposal.is_cleanup else proposal.kind
    return _LABELS[kind] or ("Skill edit" if is_skill(proposal.edit.file) else "")


def place(edit: Edit) -> str:
    if edit.template:
        return f"{edit.file} (new file)"
    return " > ".join(filter(None, (edit.file, last_title(edit.heading))))


def hunk(edit: Edit) -> Hunk:
    old, new = (
        text.splitlines() if edit.verbatim else [text] if text else [] for text in (edit.old, edit.new)
    )
    template = edit.template.splitlines()
    is_in_template = set(map(_bare, new)) <= set(map(_bare, template))
    return Hunk(edit.file, place(edit), old, template if is_in_template else [*template, *new])


def room(proposal: Proposal) -> ExtraEdits:
    return _with_moves(proposal.room)


def cleanup(proposal: Proposal) -> ExtraEdits:
    """Its edits, without the lines that only say where they go."""
    if proposal.kind == "move":
        return _with_moves(proposal.edits)
    files = list(dict.fromkeys(each.file for each in proposal.edits))
    # A file's references are edited from its end up.
    edits = proposal.edits[::-1] if proposal.is_about_references else proposal.edits
    hunks = sorted(map(hunk, edits), key=lambda each: files.index(each.file))
    for each, end in product(hunks, (0, -1)):
        while each.removed and each.added and each.removed[end] == each.added[end]:
            del each.removed[end], each.added[end]
    return ExtraEdits([], [each for each in hunks if each.lines])


def _with_moves(edits: Sequence[Edit]) -> ExtraEdits:
    hunks = list(map(hunk, edits))
    for each in hunks:
        each.removed, each.added = (
            [line for line in side if line.strip()] for side in (each.removed, each.added)
        )
        _take_common(each, each)
    moved: dict[tuple[str, str], list[str]] = {}
    for source, destination in permutations(hunks, 2):
        if lines := _take_common(source, destination):
            moved.setdefault((source.file, destination.file), []).extend(lines)
    return ExtraEdits(
        [SectionMove(*files, lines) for files, lines in moved.items()], [each for each in hunks if each.lines]
    )


def _take_common(source: Hunk, destination: Hunk) -> list[str]:
    """The lines that the one removes and the other adds, which are taken out of both."""
    common, left = [], []
    for line in source.removed:
        twin = next((each for each in destination.added if _bare(each) == _bare(line)), None)
        if twin is None:
            left.append(line)
        else:
            common.append(twin)
            destination.added.remove(twin)
    source.removed = left
    return common


def _bare(line: str) -> str:
    return _BULLET.sub("", line).strip()


def tokens(load: Load) -> str:
    """Give the change in what is always loaded, and the total against the budget."""
    change = load.after - load.before
    words = f"{'+' if change > 0 else '-'}{count(abs(change), 'token')}" if change else "no change"
    standing = "over" if load.after > load.budget else "within"
    budget = f", {standing} the budget of {load.budget:,}" if load.budget else ""
    return f"{words}, making {load.after:,} in all{budget}"
