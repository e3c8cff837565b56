"""Why another tool would undo an edit, in words for the person whose lesson is left out."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

from memorybot.knowledge.generators import configured_source
from memorybot.knowledge.globs import matcher
from memorybot.knowledge.markdown import Document
from memorybot.knowledge.marks import Mark
from memorybot.knowledge.paths import is_markdown
from memorybot.knowledge.tree import Tree, folders_above
from memorybot.text import decoded

# Ruler puts this above the text of each source. Most of its outputs have no other mark.
_RULER_SOURCE = re.compile(r"(?:<!-- )?Source: ((?:\S+/)?\.ruler/.+?|ruler/.+?)(?: -->)?")
_ATTRIBUTE = re.compile(r"([-!]?)linguist-generated(?:=(\S+))?")
_PATH = re.compile(r"[\w./-]+")
_SOURCES_NAMED = 3


def why_generated(tree: Tree, path: str, document: Document) -> str | None:
    """None if people write the file, or a part of it. It need not exist yet."""
    attributes, is_marked = _attribute(tree, path)
    if attributes and not is_marked:
        return None
    from_ruler = {
        Mark(range(number, number + 1), line): found[1]
        for number, line in enumerate(document.text().split("\n"))
        if (found := _RULER_SOURCE.fullmatch(line.rstrip())) and number not in document.lines_in_code
    }
    configured = configured_source(tree, path)
    sources = [*from_ruler.values(), *(configured.sources if configured else ())]
    if notice := document.marks.notice(posixpath.basename(path)) or next(iter(from_ruler), None):
        mark = f'line {notice.lines.start + 1} says "{notice.quote}"'
        sources = sources or _sources_in(notice.text, tree, path)
    elif configured:
        mark = configured.evidence
    elif attributes:
        mark = f"{attributes} marks it linguist-generated"
    else:
        return None
    named = ", ".join(list(dict.fromkeys(sources))[:_SOURCES_NAMED])
    remedy = f"make the change in {named}" if named else "make the change in its source"
    return f"{path} is generated ({mark}), so an edit would be lost; {remedy}"


def in_block(path: str, document: Document, lines: Iterable[int]) -> str | None:
    """None if no other tool's block holds one of these lines."""
    blocks = (block for line in lines for block in document.marks.blocks if line in block.lines)
    return next((_about(path, block) for block in blocks), None)


def changed_block(path: str, before: Document, after: Document) -> str | None:
    """None if each block of another tool is still one, with the same text."""
    kept = Counter(_text_of(after, block) for block in after.marks.blocks)
    for block in before.marks.blocks:
        kept.subtract([text := _text_of(before, block)])
        if kept[text] < 0:
            return _about(path, block)
    return None


def _text_of(document: Document, block: Mark) -> str:
    return document.text(block.lines.start, block.lines.stop).strip()


def _about(path: str, block: Mark) -> str:
    return (
        f'lines {block.lines.start + 1}-{block.lines.stop} of {path} are another tool\'s block ("{block.quote}"), '
        "so an edit would be lost; make the change in that tool's source"
    )


def _sources_in(notice: str, tree: Tree, path: str) -> list[str]:
    """The repository's Markdown files and folders that it names."""
    named = (each.removeprefix("./").rstrip(".") for each in _PATH.findall(notice))
    return [
        each
        for each in named
        if ((each.startswith(".") or "/" in each) and tree.inside(each.rstrip("/")))
        or (is_markdown(each) and tree.real(each) not in (None, path))
    ]


def _attribute(tree: Tree, path: str) -> tuple[str | None, bool]:
    """Where linguist-generated is given, and its value. As in git, the nearest file and its last line decide."""
    for folder in (*folders_above(path), ""):
        file = posixpath.join(folder, ".gitattributes")
        for line in reversed(decoded(tree.content(file), "replace").splitlines()):
            glob, *attributes = line.split() or [""]
            setting = next(filter(None, map(_ATTRIBUTE.fullmatch, reversed(attributes))), None)
            if setting and matcher([glob]).match_file(path.removeprefix(f"{folder}/")):
                return None if setting[1] == "!" else file, not (setting[1] or setting[2] == "false")
    return None, False
