"""The lines of an instruction file, each with the text around it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from markdown_it.tree import SyntaxTreeNode

from memorybot.knowledge.markdown import CODE, SHELLS, Document, code_language, code_lines, prose_of, span

# The parser makes no block of these.
_LINK_DEFINITION = re.compile(r" {0,3}\[[^\]]+\]: ")
_AGENTS_FOLDER = re.compile(
    r"(?:^|/)\.(?:claude|cursor|agents|codex|gemini|opencode|pi|github|windsurf|clinerules)(?:/.*)?$"
)
_LINES_BACK = 50


@dataclass(frozen=True)
class Line:
    """`language` is None outside a code block, and "" in one that names none.

    `block` is the paragraph, table row or code block, of which this is line `index`.
    `lead` is what introduces that: the list items above it, the paragraph before, or a table's head.
    """

    file: str
    number: int
    heading: str
    lead: str
    block: tuple[str, ...]
    index: int
    language: str | None

    @property
    def text(self) -> str:
        return self.block[self.index]

    @property
    def is_shell(self) -> bool:
        return self.language in (*SHELLS, "")

    @property
    def is_data(self) -> bool:
        return self.language in ("json", "jsonc", "toml", "yaml", "yml", "ini", "env")

    @property
    def is_sample(self) -> bool:
        """Whether it is in a programming language, where paths and variables are made up as often as not."""
        return self.language not in (None, "text", "txt", "plaintext", "tree") and not (
            self.is_shell or self.is_data
        )

    @property
    def context(self) -> str:
        """The text above it that may say which folder it speaks of: in code, only a `cd`."""
        above = self.block[max(self.index - _LINES_BACK, 0) : self.index]
        return " ".join(
            (self.heading, self.lead, *(text for text in above if self.language is None or "cd " in text))
        )


@cache
def home_of(file: str) -> str:
    """Return the folder that an instruction file speaks for."""
    return _AGENTS_FOLDER.sub("", posixpath.dirname(file))


def lines_in(file: str, document: Document) -> Iterator[Line]:
    """Without front matter, HTML comments and the marks that fence code."""
    for section in document.sections:
        if section.level:
            title = (document.text(section.top, section.top + 1),)
            yield Line(file, section.top + 1, section.path, "", title, 0, None)
    parsed, leads = set(range(document.front_matter_end)), _leads(document)
    for section, node in document.nodes("paragraph", "tr", *CODE, "html_block"):
        parsed.update(range(*span(node)))
        if node.type == "html_block" and node.content.lstrip().startswith("<!--"):
            continue
        lines, language = code_lines(node), code_language(node)
        block, lead = tuple(document.text(lines.start, lines.stop).split("\n")), leads[node]
        for index, text in enumerate(block):
            if text.strip():
                yield Line(file, lines.start + index + 1, section.path, lead, block, index, language)
    for index, text in enumerate(document.lines):
        if index not in parsed and _LINK_DEFINITION.match(text):
            yield Line(file, index + 1, document.section_at(index).path, "", (text.rstrip(),), 0, None)


def _leads(document: Document) -> dict[SyntaxTreeNode, str]:
    """What introduces each block: outermost first, one to a line."""
    leads = {}

    def visit(blocks: list[SyntaxTreeNode], above: tuple[str, ...]) -> None:
        before = None
        for block in blocks:
            kind, lead = block.type, above
            if kind == "tbody" and before:
                lead += (document.text(span(before)[0], span(before)[0] + 1),)
            elif kind != "paragraph" and before and before.type == "paragraph":
                lead += (prose_of(before),)
            leads[block], before = "\n".join(lead), block
            if kind not in ("paragraph", "tr"):
                visit(block.children, lead)

    for section in document.sections:
        visit(section.blocks, ())
    return leads
