"""What a set of edits changes and is found by, which tells whether another set could lead it astray."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from memorybot.instructions.edit import apply_edit, document_of, makes_file, splice_for
from memorybot.instructions.markdown import Document, Section
from memorybot.instructions.splice import Splice
from memorybot.records import Edit
from memorybot.text import one_line


@dataclass
class EditFootprint:
    """Each member is a file, with a line's number as it first stood or with some text.

    The edits change the lines `taken`, are found by the lines `needs`, and look for the text `sought`.
    """

    taken: set[tuple[str, int]] = field(default_factory=set)
    needs: set[tuple[str, int]] = field(default_factory=set)
    sought: set[tuple[str, str]] = field(default_factory=set)
    written: set[tuple[str, str]] = field(default_factory=set)

    def clashes_with(self, earlier: "EditFootprint") -> bool:
        is_misled = any(
            file == other and text in written
            for file, text in self.sought
            for other, written in earlier.written
        )
        return is_misled or bool(self.taken & (earlier.taken | earlier.needs) or self.needs & earlier.taken)


def footprint(edits: Iterable[Edit], read: Callable[[str], bytes | None]) -> EditFootprint:
    """Raises NoPlaceError if they do not apply."""
    found = EditFootprint()
    files: dict[str, bytes] = {}
    # Where each line first stood. A written one stood nowhere.
    origins: dict[str, dict[int, int]] = {}
    for edit in edits:
        file = edit.file
        data = files.setdefault(file, read(file) or b"")
        document, files[file] = document_of(data), apply_edit(data, edit)
        if not data or makes_file(edit):
            origins[file] = {}
            continue
        splice = splice_for(document, edit)
        origin = origins.get(file, {n: n for n, line in enumerate(document.lines) if line.strip()})
        found.taken |= {(file, origin[n]) for n in range(splice.start, splice.end) if n in origin}
        for section in _over(document, splice, edit):
            if section.top in origin:
                found.needs.add((file, origin[section.top]))
                found.sought.add((file, one_line(document.text(section.top, section.start))))
        if edit.old.strip():
            longest = max(map(one_line, edit.old.split("\n")), key=len)
            found.sought.add((file, longest))
            found.needs |= {
                (file, origin[n]) for n in _rivals(document, splice, edit, longest) if n in origin
            }
        found.written.add((file, one_line(" ".join(splice.new))))
        shift = len(splice.new) - (splice.end - splice.start)
        origins[file] = {
            n + shift * (n >= splice.end): first
            for n, first in origin.items()
            if not splice.start <= n < splice.end
        }
    return found


def _rivals(document: Document, splice: Splice, edit: Edit, longest: str) -> range:
    """The later lines, if a change to them could complete a copy of the several that it takes."""
    later = range(splice.end, len(document.lines)) if "\n" in edit.old.strip() else range(0)
    copies = (document.section_at(n).path for n in later if one_line(document.lines[n]) == longest)
    return later if any(path.startswith(edit.heading) for path in copies) else range(0)


def _over(document: Document, splice: Splice, edit: Edit) -> Iterator[Section]:
    """The headings that the edit is found by: none, if it makes its own."""
    line = next((n for n in range(splice.start, splice.end) if document.lines[n].strip()), splice.start - 1)
    sections = [each for each in document.sections[1:] if each.top <= line]
    level = 7 if sections and edit.heading.endswith(sections[-1].title) else 0
    for section in reversed(sections):
        if section.level < level:
            level = section.level
            yield section
