"""Finds the sections of an instruction file that only describe, and can be read from a doc at need."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it.tree import SyntaxTreeNode

from memorybot.knowledge.markdown import Document, Section, prose_of, span
from memorybot.propose.placement import REFERENCE_TITLE, titles_of
from memorybot.text import CODE_SPAN

_RULE_WORDS = re.compile(
    r"\b(?:must|never|always|do not|don['\u2019]t|should|shall|avoid|ensure|make sure|prefer\w*|critical"
    r"|important(?! files)|warning|caution|careful|beware|danger\w*|mandatory|required?"
    r"|forbidden|cannot|needs? to|ha(?:ve|s) to|instead"
    r"|wrong|bad|go(?:es)? in|belongs?|by hand|not allowed)\b|(?-i:\b(?:NOT?|ONLY)\b)|[\u26a0\u274c\u26d4\U0001f6ab]",
    re.IGNORECASE,
)
_ORDER = re.compile(
    r"(?:^|[.:,|] )[\s>*+\d.)-]*(?:use|run|keep|put|place|add|write|follow|call|update|edit|check|remember|import"
    r"|name|set|ask|leave|treat|stop|no|only|when|before|after) (?!\|)",
    re.IGNORECASE | re.MULTILINE,
)
_COMMAND = re.compile(
    r"(?:^|`)\s*(?:\$ |\./\w|(?:npm|npx|pnpm|yarn|bunx?|deno|node|make|just|mise|cargo|go|uvx?|pip|poetry|python3?"
    r"|pytest|git|gh|docker|mvn|gradle|dotnet|bundle|rake|composer|cd) [\w.-])",
    re.MULTILINE,
)
_RULE_TITLE = re.compile(
    r"\b(?:rules?|conventions?|guidelines?|standards?|polic(?:y|ies)|commands?|workflows?|security|style|checklist"
    r"|practices|patterns?|notes?|gotchas?|pitfalls?|mistakes?|do)\b",
    re.IGNORECASE,
)
_SHELLS = ("bash", "sh", "shell", "zsh", "console", "fish", "powershell")
_EXAMPLE = re.compile(r"\bexamples?\b", re.IGNORECASE)
_BRANCH = re.compile(r"[\u251c\u2514]|^\s*[\w.-]+/(?:\s|$)", re.MULTILINE)
_TARGET = re.compile(rf"{CODE_SPAN.pattern}|(?<=\]\()(?![a-z][\w+.-]*:|/)([^)\s]+)", re.IGNORECASE)
_DEFINITION = re.compile(r"^ {0,3}(\[[^\]]+\]):", re.MULTILINE)
_DESCRIPTIVE_TITLE = re.compile(
    rf"{REFERENCE_TITLE.pattern}|\b(?:examples?|flows?|lifecycle|stages|internals|concepts|components|modules"
    r"|packages?|state machine|details|implementation|data model|history)\b",
    re.IGNORECASE,
)
# Without a telling title, this much of a section must be tables and trees.
_MIN_SHARE_OF_FIGURES = 0.7
# A shorter one is not worth parting from the text around it.
_MIN_LINES_OF_FIGURE = 8


@dataclass(frozen=True)
class Reference:
    """All the lines under a heading, with its subsections, or one long table, tree or example there."""

    section: Section
    start: int
    end: int


def references(document: Document) -> Iterator[Reference]:
    sections = document.open_sections()
    for section in sections:
        later = (
            each.top for each in document.sections if each.top > section.top and each.level <= section.level
        )
        stop = next(later, len(document.lines))
        parts = [each for each in document.sections[1:] if section.top <= each.top < stop]
        blocks = [*(block for each in parts[:-1] for block in each.blocks), *document.own_blocks(parts[-1])]
        is_whole_file = len(parts) == len(sections) and section.level == 1
        if not blocks or is_whole_file:
            continue
        start = next(n for n in range(section.start, stop) if document.lines[n].strip())
        end = document.content_end(start, max(span(blocks[-1])[1], parts[-1].start))
        found = Reference(section, start, end)
        if _is_reference(document, found, parts, blocks) and _can_move(document, found, parts, blocks):
            yield found
        else:
            yield from _figures(document, section)


def _figures(document: Document, section: Section) -> Iterator[Reference]:
    if _RULE_TITLE.search(section.title) or _RULE_WORDS.search(section.path):
        return
    for block in document.own_blocks(section):
        found = Reference(section, *span(block))
        lead = prose_of(block.previous_sibling) if block.previous_sibling else ""
        is_example = block.type == "fence" and _EXAMPLE.search(f"{section.title} {lead}")
        is_figure = _is_figure(block) and not _RULE_TITLE.search(" ".join(titles_of(document, section)))
        if (
            (is_example or is_figure)
            and found.end - found.start >= _MIN_LINES_OF_FIGURE
            and not (_RULE_WORDS.search(lead) or _ORDER.search(lead))
            and _only_describes(document, found, [block])
            and _can_move(document, found, [section], [block])
        ):
            yield found


def _is_figure(block: SyntaxTreeNode) -> bool:
    """Other code may show how things are to be done."""
    return block.type == "table" or (block.type == "fence" and bool(_BRANCH.search(block.content)))


def _is_reference(
    document: Document, found: Reference, parts: list[Section], blocks: list[SyntaxTreeNode]
) -> bool:
    section = found.section
    if any(_RULE_TITLE.search(each.title) for each in parts) or _RULE_WORDS.search(section.path):
        return False
    above = " ".join(titles_of(document, section)[:-1])
    size = sum(len(document.text(*span(each))) for each in blocks if _is_figure(each))
    is_figures = size >= _MIN_SHARE_OF_FIGURES * len(document.text(found.start, found.end))
    by_title = REFERENCE_TITLE.search(section.title) or _EXAMPLE.search(section.title)
    by_signs = is_figures or _DESCRIPTIVE_TITLE.search(section.title) or REFERENCE_TITLE.search(above)
    return bool(by_title or (by_signs and not _RULE_TITLE.search(above))) and _only_describes(
        document, found, blocks
    )


def _only_describes(document: Document, found: Reference, blocks: list[SyntaxTreeNode]) -> bool:
    text = document.text(found.start, found.end)
    nodes = [node for block in blocks for node in block.walk()]
    prose = "\n".join(node.content.replace("**", "") for node in nodes if node.type == "inline")
    is_shell = any(node.type == "fence" and node.info.strip() in _SHELLS for node in nodes)
    return not (is_shell or _RULE_WORDS.search(text) or _ORDER.search(prose) or _COMMAND.search(text))


def _can_move(
    document: Document, found: Reference, parts: list[Section], blocks: list[SyntaxTreeNode]
) -> bool:
    """Not if an import, a link or another tool depends on where it stands."""
    text, whole = document.text(found.start, found.end), document.text()
    anchors = (re.sub(r"[^\w -]", "", each.title.lower()).replace(" ", "-") for each in parts[1:])
    return not (
        Document(text.encode()).imports()
        or not document.managed_lines.isdisjoint(range(found.start, found.end))
        or any(node.type == "html_block" for block in blocks for node in block.walk())
        or re.search(r"\]\(<|\b(?:href|src)=|\b(?:above|below)\b", text)
        or any(label.lower() in text.lower() for label in _DEFINITION.findall(whole))
        or any(f"#{anchor})" in whole for anchor in anchors)
    )


def relinked(text: str, source: str, destination: str) -> str:
    """The text of one file, with its relative links as they must be in another."""

    def moved(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        path, mark, anchor = match[1].partition("#")
        target = posixpath.join(posixpath.dirname(source), path) if path else source
        relative = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(destination)}")
        return relative + ("/" if path.endswith("/") else "") + mark + anchor

    code = {n for _, node in Document(text.encode()).nodes("fence", "code_block") for n in range(*span(node))}
    return "\n".join(
        line if n in code else _TARGET.sub(moved, line) for n, line in enumerate(text.split("\n"))
    )
