"""The cuts and moves that could make room in always-loaded text. None loses anything."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice, permutations

from memorybot.knowledge.edit import is_found_at
from memorybot.knowledge.lists import is_catalogue, is_introduced
from memorybot.knowledge.markdown import HEADING_SEPARATOR, Document, Span, prose_of, span
from memorybot.knowledge.paths import is_for_agents, slug
from memorybot.propose.excerpts import Excerpt, Excerpts, Rank
from memorybot.propose.placement import REFERENCE_TITLE, choose_heading, speaks_for_all
from memorybot.propose.places import Places
from memorybot.propose.reference import can_move, relinked
from memorybot.records import Edit

Lines = frozenset[tuple[str, int]]

# A shorter line may be there twice by chance.
_MIN_WORDS = 4
# A doc of a line or two is not worth its pointer.
_MIN_TIMES_POINTER = 3
_MAX_DOCS_OF_A_NAME = 200
# What bars a few names that no commit has, such as a pattern in .gitignore, bars the rest too.
_MAX_NAMES_TRIED = 3
_UNUSED_NAME = "anynewdocument"
# Of these the last in the file go first, and of the others the smallest.
_FROM_THE_END = (Rank.PARAGRAPHS, Rank.ROWS, Rank.TOPICAL_PART, Rank.GENERAL_PROSE, Rank.LAST_RULES)
_LEANS_ON_ITS_PLACE = re.compile(r"\]\(|\]\[|(?<!\S)@\w|\b(?:above|below|here|this|these)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Room:
    """It takes the lines `cuts` out of a file. It is right only while the lines `needs` stay."""

    edits: tuple[Edit, ...]
    cuts: Lines
    needs: Lines = frozenset()


@dataclass(frozen=True)
class _Rule:
    """A list item with nothing below it. Its `sibling` keeps the list from ending up empty."""

    cut: Edit
    text: str
    span: Span
    list_span: Span
    sibling: Lines
    speaks_for_all: bool

    @property
    def file(self) -> str:
        return self.cut.file

    @property
    def lines(self) -> Lines:
        return lines_of(self.file, *self.span)


def lines_of(file: str, start: int, end: int) -> Lines:
    return frozenset((file, number) for number in range(start, end))


class Rooms:
    def __init__(self, places: Places, docs_folder: str) -> None:
        self._places = places
        self._docs_folder = docs_folder
        # Each answer may cost a git process, and each proposal asks about the same names.
        self._can_make = cache(self._is_vacant)
        self.can_make_docs = self._can_make(posixpath.join(docs_folder, f"{_UNUSED_NAME}.md"))
        self._taken = {path.lower() for path in places.files.inside(docs_folder.rstrip("/"))}
        files = sorted(filter(places.is_instruction_file, places.loading.always_by_any))
        rules = [rule for file in files for rule in _rules(file, places.files.document(file))]
        self._of_one_line = [
            room
            for kind in (_repeats(rules, places), _rule_moves(rules, places))
            # Of two copies of a line, the later goes first.
            for room in sorted(kind, key=lambda each: (len(each.edits[0].old), -min(each.cuts)[1]))
        ]
        self._excerpts = {file: Excerpts(places.files.document(file), docs_folder) for file in files}

    def offers(self, size: int, is_free: Callable[[Lines, Lines], bool], made: set[str]) -> Iterator[Room]:
        """Safest first, those that may save `size` bytes. No doc takes a name that is `made` already."""
        yield from (room for room in self._of_one_line if is_free(room.cuts, room.needs))
        if not self.can_make_docs:
            return
        found = [(file, each) for file, excerpts in self._excerpts.items() for each in excerpts.saving(size)]
        for file, excerpt in sorted(found, key=lambda each: self._order(*each)):
            document = self._places.files.document(file)
            cuts, needs = _lines(file, document, excerpt)
            if (
                self._size(file, excerpt) > size
                and is_free(cuts, needs)
                and (doc := self._doc(excerpt, made))
                and (edits := _move(file, document, excerpt, doc))
            ):
                yield Room(edits, cuts, needs)

    def _size(self, file: str, excerpt: Excerpt) -> int:
        document = self._places.files.document(file)
        return sum(len(document.text(*each).encode(errors="replace")) for each in excerpt.spans)

    def _order(self, file: str, excerpt: Excerpt) -> tuple[int, int, int]:
        size = 0 if excerpt.rank in _FROM_THE_END else self._size(file, excerpt)
        return excerpt.rank, size, -excerpt.spans[-1][1]

    def _doc(self, excerpt: Excerpt, made: set[str]) -> str | None:
        titles = re.sub(r"\(.{0,400}?\)", "", excerpt.section.path).split(HEADING_SEPARATOR)
        own = slug(excerpt.title or titles[-1]) or "reference"
        longer = slug(" ".join(titles[-2:])) if excerpt.is_whole else ""
        if "-" not in own and excerpt.section.level > 2:  # Such as "Usage", which says little alone.
            own = longer or own
        names = (own, longer or own, *(f"{own}-{n}" for n in range(2, _MAX_DOCS_OF_A_NAME)))
        paths = (posixpath.join(self._docs_folder, f"{name}.md") for name in names)
        free = (each for each in paths if not (is_for_agents(each) or each in made))
        untaken = dict.fromkeys(each for each in free if each.lower() not in self._taken)
        return next(filter(self._can_make, islice(untaken, _MAX_NAMES_TRIED)), None)

    def _is_vacant(self, path: str) -> bool:
        # Behind a symlink it would be outside `docs_folder`, where the guard lets nothing move.
        return self._places.files.vacancy(path) == path


def _rules(file: str, document: Document) -> Iterator[_Rule]:
    for section in document.sections:
        is_general = speaks_for_all(document, section)
        for block in document.own_blocks(section):
            if block.type != "bullet_list" or is_catalogue(block) or is_introduced(block):
                continue
            for item in block.children:
                if len(item.children) != 1 or len(prose_of(item).split()) < _MIN_WORDS:
                    continue
                lines = span(item.children[0])
                cut = Edit(file=file, heading=section.path, old=document.text(*lines), new="", verbatim=True)
                other = next((each for each in block.children if each is not item), None)
                sibling = lines_of(file, *span(other)) if other else frozenset()
                yield _Rule(cut, prose_of(item), lines, span(block), sibling, is_general)


def _can_cut(rule: _Rule, places: Places) -> bool:
    return bool(rule.sibling) and is_found_at(places.files.document(rule.file), rule.cut, rule.span[0])


def _repeats(rules: list[_Rule], places: Places) -> Iterator[Room]:
    copies: dict[str, list[_Rule]] = {}
    for rule in rules:
        copies.setdefault(rule.text.removesuffix("."), []).append(rule)
    for kept, cut in (pair for each in copies.values() for pair in permutations(each[:5], 2)):
        # Under two headings, the same words may be said of two things.
        holds = (kept.file, kept.list_span) == (cut.file, cut.list_span) or (
            kept.speaks_for_all and not REFERENCE_TITLE.search(cut.cut.heading)
        )
        # Agents outside the team may load one file and not the other, unless it imports it.
        is_seen = kept.file in places.files.loaded([cut.file]) and all(
            kept.file in paths for paths in places.loading.always.values() if cut.file in paths
        )
        if holds and is_seen and _can_cut(cut, places):
            yield Room((cut.cut,), cut.lines, kept.lines | cut.sibling)


def _rule_moves(rules: list[_Rule], places: Places) -> Iterator[Room]:
    for rule in rules:
        stands_alone = rule.speaks_for_all and not _LEANS_ON_ITS_PLACE.search(rule.text)
        home = places.home_of(rule.text) if rule.file == places.target and stands_alone else None
        if home and _can_cut(rule, places):
            document = places.files.document(home)
            added = Edit(file=home, heading=choose_heading(rule.text, document), new=rule.text)
            yield Room((rule.cut, added), rule.lines, rule.sibling)


def _lines(file: str, document: Document, excerpt: Excerpt) -> tuple[Lines, Lines]:
    """Those that it cuts, and those above its later spans, by which an undo finds their places."""
    cuts = frozenset().union(*(lines_of(file, *each) for each in excerpt.spans))
    if excerpt.is_whole:  # With its heading, by which a proposal that adds to the section is known.
        cuts |= lines_of(file, excerpt.section.top, excerpt.section.start)
    return cuts, frozenset((file, document.content_end(0, start) - 1) for start, _ in excerpt.spans[1:])


def _move(file: str, document: Document, excerpt: Excerpt, doc: str) -> tuple[Edit, ...]:
    """The pointer takes the place of the first span. No edits if the text cannot be moved."""
    section, pointer = excerpt.section, doc.join(excerpt.pointer)
    cuts = [
        Edit(
            file=file, heading=section.path, old=document.text(*each), new="" if n else pointer, verbatim=True
        )
        for n, each in enumerate(excerpt.spans)
    ]
    text = "\n".join(each.old for each in cuts)
    if len(text) < _MIN_TIMES_POINTER * len(pointer) or not all(
        is_found_at(document, cut, lines[0]) and can_move(document, lines)
        for cut, lines in zip(cuts, excerpt.spans, strict=True)
    ):
        return ()
    moved, title = relinked(text.join(excerpt.frame), file, doc), excerpt.title or section.title or "Notes"
    template = f"# {title}\n\n{moved}\n".replace("\n", document.newline)
    return (*cuts, Edit(file=doc, heading="", new=moved, template=template, verbatim=True))
