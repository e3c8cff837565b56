"""The cuts and moves that could make room in always-loaded text. None loses anything."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

from memorybot.knowledge.edit import is_found_at
from memorybot.knowledge.lists import is_catalogue, is_introduced
from memorybot.knowledge.markdown import HEADING_SEPARATOR, Document, Section, prose_of, span
from memorybot.knowledge.paths import is_for_agents
from memorybot.knowledge.tree import slug
from memorybot.propose.placement import REFERENCE_TITLE, choose_heading, speaks_for_all
from memorybot.propose.places import Places
from memorybot.propose.reference import Reference, references, relinked
from memorybot.records import Edit

Lines = frozenset[tuple[str, int]]

# A shorter line may be there twice by chance.
_MIN_WORDS = 4
# A doc of a line or two is not worth its pointer.
_MIN_TIMES_POINTER = 3
_LEANS_ON_ITS_PLACE = re.compile(r"\]\(|\]\[|(?<!\S)@\w|\b(?:above|below|here|this|these)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Room:
    """Its first edit takes the lines `cuts` out of a file. It is right only while the lines `needs` stay."""

    edits: tuple[Edit, ...]
    cuts: Lines
    needs: Lines = frozenset()


@dataclass(frozen=True)
class _Rule:
    """A list item with nothing below it. Its `sibling` keeps the list from ending up empty."""

    cut: Edit
    text: str
    span: tuple[int, int]
    list_span: tuple[int, int]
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


def rooms(places: Places, docs_folder: str) -> list[list[Room]]:
    """By kind, safest first."""
    files = sorted(filter(places.is_instruction_file, set().union(*places.loading.always.values())))
    rules = [rule for file in files for rule in _rules(file, places.files.document(file))]
    return [
        list(_repeats(rules, places)),
        list(_rule_moves(rules, places)),
        list(_section_moves(files, places, docs_folder)),
    ]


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


def _section_moves(files: list[str], places: Places, docs_folder: str) -> Iterator[Room]:
    owners: dict[str, Section] = {}
    for file in files:
        document = places.files.document(file)
        for found in references(document):
            names = (posixpath.join(docs_folder, f"{name}.md") for name in _names(found.section))
            # Behind a symlink it would be outside `docs_folder`, where the guard lets nothing move.
            vacant = (
                name for name in names if not is_for_agents(name) and places.files.vacancy(name) == name
            )
            # Of one section's moves only one is taken, so they can share a name.
            free = (each for each in vacant if owners.setdefault(each, found.section) is found.section)
            if doc := next(free, None):
                yield from _section_move(file, document, found, doc)


def _names(section: Section) -> list[str]:
    own = slug(section.title) or "reference"
    return [own, slug(" ".join(section.path.split(HEADING_SEPARATOR)[-2:])) or own, f"{own}-2", f"{own}-3"]


def _section_move(file: str, document: Document, found: Reference, doc: str) -> Iterator[Room]:
    section, text = found.section, document.text(found.start, found.end)
    pointer, moved = f"See `{doc}` for the details.", relinked(text, file, doc)
    cut = Edit(file=file, heading=section.path, old=text, new=pointer, verbatim=True)
    if len(text) >= _MIN_TIMES_POINTER * len(pointer) and is_found_at(document, cut, found.start):
        made = Edit(
            file=doc, heading="", new=moved, template=f"# {section.title}\n\n{moved}\n", verbatim=True
        )
        # With its heading, by which a proposal that adds to the section is known.
        lines = lines_of(file, section.top, section.start) | lines_of(file, found.start, found.end)
        yield Room((cut, made), lines)
