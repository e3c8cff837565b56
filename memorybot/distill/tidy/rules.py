"""The paragraphs and list items of an instruction file, and the edits that shorten or remove one."""

import re
from dataclasses import dataclass, field

from markdown_it.tree import SyntaxTreeNode

from memorybot.knowledge.edit import is_found_at
from memorybot.knowledge.markdown import LISTS, Document, is_numbered, outwards, prose_of, span
from memorybot.knowledge.safety import hidden_in
from memorybot.records import Edit
from memorybot.redact import needs_redaction
from memorybot.text import cut_middle, one_line
from memorybot.wording import sentences, terms

_LONGEST = 1_500
_NEIGHBOUR = 200
_LABEL = re.compile(r"\*\*[^*]{1,40}(?::\*\*|\*\*:) ")
_PLAIN = ("paragraph", "list_item", *LISTS)


@dataclass(frozen=True)
class Rule:
    """It stands on the 0-based lines from `start` up to `end`. `lead` introduces the list that it is in."""

    file: str
    heading: str
    text: str
    lead: str
    start: int
    end: int
    document: Document = field(compare=False, repr=False)
    node: SyntaxTreeNode = field(compare=False, repr=False)

    @property
    def where(self) -> str:
        return f"{self.file}:{self.start + 1}"

    @property
    def is_step(self) -> bool:
        return is_numbered(self.node)

    @property
    def neighbours(self) -> tuple[str, str]:
        """The text just before and after it."""
        section = self.document.section_at(self.start)
        before = self.document.text(max(section.start, self.start - 2), self.start)
        after = self.document.text(self.end, self.end + 2)
        return cut_middle(one_line(before), _NEIGHBOUR), cut_middle(one_line(after), _NEIGHBOUR)

    def whole_sentences(self, words: str | None) -> str | None:
        """These words less the line's label, if they are one or more of its sentences in a row."""
        body, wanted = unlabelled(self.text), unlabelled(one_line(words or ""))
        parts = sentences(body)
        for first in range(len(parts)):
            run = " ".join(parts[first : first + len(sentences(wanted))])
            is_balanced = not (run.count("`") % 2 or run.count("**") % 2) and run.count("(") == run.count(")")
            if wanted and run.rstrip(".") == wanted.rstrip(".") and (is_balanced or run == body):
                return run
        return None

    def removal(self) -> Edit | None:
        """None if other text hangs from it. Its heading goes too, if nothing else stands there."""
        item = self.node.parent if self.node.parent and self.node.parent.type == "list_item" else None
        is_last_of_its_lead = item and _introduces(self.lead) and len(item.siblings) == 1
        following = self.node.next_sibling
        has_example = following is not None and following.type in ("fence", "code_block")
        if _introduces(self.text) or has_example or is_last_of_its_lead or (item and len(item.children) > 1):
            return None
        return self._edit("", self.document.cut_start(self.start, self.end))

    def without(self, run: str) -> Edit | None:
        """Takes out what `whole_sentences` gave. The other words keep their lines."""
        if run == unlabelled(self.text):
            return self.removal()
        words, gone = self._words(), run.split()
        texts = [each[0] for each in words]
        starts = [n for n in range(len(words)) if texts[n : n + len(gone)] == gone]
        if len(starts) != 1 or _introduces(run):
            return None
        first, after, source = starts[0], starts[0] + len(gone), words[0].string
        starts_a_line = not first or "\n" in source[words[first - 1].end() : words[first].start()]
        if starts_a_line and after < len(words):
            return self._edit(source[: words[first].start()] + source[words[after].start() :], self.start)
        return self._edit(source[: words[first - 1].end()] + source[words[after - 1].end() :], self.start)

    def _words(self) -> list[re.Match[str]]:
        """Where each word of its text stands in its lines, after any list marker."""
        wanted = self.text.split()
        found = list(re.finditer(r"\S+", self.document.text(self.start, self.end)))[-len(wanted) :]
        return found if [each[0] for each in found] == wanted else []

    def _edit(self, new: str, start: int) -> Edit | None:
        old = self.document.text(start, self.end)
        # An import or a comment does more than its words say, and a secret must not be shown again.
        if any(hidden_in([self.text.replace("\ufe0f", "")])) or needs_redaction(old):
            return None
        edit = Edit(
            file=self.file, heading=self.heading, old=f"{old}\n", new=new and f"{new}\n", verbatim=True
        )
        return edit if is_found_at(self.document, edit, start) else None


def unlabelled(text: str) -> str:
    label = _LABEL.match(text)
    return text[label.end() :] if label else text


def rules_in(file: str, document: Document) -> list[Rule]:
    """Not what is quoted, or what another tool writes."""
    found = []
    for section, node in document.nodes("paragraph"):
        text, (start, end) = prose_of(node), span(node)
        is_plain = all(each.type in _PLAIN for each in outwards(node)) and start not in document.managed_lines
        if is_plain and len(text) <= _LONGEST and len(terms(text)) > 1:
            found.append(Rule(file, section.path, text, _lead(node), start, end, document, node))
    return found


def _lead(node: SyntaxTreeNode) -> str:
    items = next((each for each in outwards(node) if each.type in LISTS), None)
    text = prose_of(items.previous_sibling) if items and items.previous_sibling else ""
    return cut_middle(text, _LONGEST)


def _introduces(text: str) -> bool:
    return text.rstrip("*").endswith(":")
