"""Finds a writer's own prose in Markdown: no quotations, checklists, tables, HTML or bots' sections."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memorybot.redact import redact
from memorybot.redact.pasted import without_pasted
from memorybot.text import one_line

_MARKUP = re.compile(
    # Code comes first, since a tag inside it is only mentioned.
    r"^ {0,3}(?P<fence>`{3,}+(?![^\n]*`)|~{3,}+).*?(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]+`"
    r"|(?P<comment><!--.*?(?:-->|\Z))"
    r"|<(?P<closes>/)?(?P<tag>details|blockquote|table|del|strike)(?:\s[^<>]*)?>"
    # What e-mail programs put above the message that is answered.
    r"|(?P<answered>^(?:On [^\n]{10,200}(?:\n[^\n]{0,100})?wrote:[ \t]*$"
    r"|-{3,}+ ?(?:Original|Forwarded) message|From: [^\n]+\n(?:Sent|Date): ))",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
# Bots fence their part of a description with two comments; the second often says that it is the end.
_BOT_START = re.compile(r"(?!.*(?<![a-z])end(?![a-z])).*(?:generated|summary|start|begin|_comment|_hidden)")
_BOT_END = re.compile(r"/|end(?![a-z])|.{0,60}(?<![^ _:-])(?:end|hidden)$")
_BOT_TO_THE_END = "this is an auto-generated"
_LONGEST_LABEL = 400

_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_SHORT_CODE = 200
# A shorter line was ended on purpose.
_WRAPPED = 40
# Past GitHub's own limit. Only the end is dropped: without its opening, a fold would read as prose.
_LONGEST_TEXT = 66_000
# Editors escape these inside a word, which splits a secret or an address in two.
_NEEDLESS_ESCAPE = re.compile(r"(?<=\w)\\(?=_|-\w)")
_NOT_OWN_SECTION = re.compile(
    r"\b(?:summary|description|generated|review) by \w|\bgreptile\b|\bcodesmith\b|^walkthrough$",
    re.IGNORECASE,
)
_CHECKLIST = re.compile(r"\bcheck ?list\b", re.IGNORECASE)
_TASK = re.compile(r"\[[ xX]?\](?:\s|$)")
_GENERATED = re.compile(
    r"[^\w>]*+(?:this \w+(?: \w+)? (?:was|is) )?(?:(?:ai|auto(?:matically)?)[- ])?"
    r"(?:generated|written|created|made|posted|sent) (?:with|by|using|from) "
    r"\W*(?:an? )?(?:ai|claude|codex|copilot|cursor|gemini|devin|opencode|amp|chatgpt)\b",
    re.IGNORECASE,
)
_FOOTER_MARKUP = re.compile(r"</?(?:sub|sup|small|i|em|p)>|_")
_TRAILER = re.compile(
    r"(?:[\w-]+-(?:by|id|to|checkpoint|session)|cc): |/[a-z][\w-]*(?: |$)|-{3,}$|sent from my \w+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ProseBlock:
    """A paragraph, list item or short piece of code. `line` counts from 0; `lead` introduces its list."""

    text: str
    line: int
    heading: str
    lead: str
    is_code: bool = False


def own_words(markdown: str) -> list[str]:
    """Return the text of each own block in a comment, a description or a commit message."""
    if len(markdown) > _LONGEST_TEXT:
        markdown = markdown[:_LONGEST_TEXT].rpartition(" ")[0]
    return [block.text for block in prose_blocks(markdown)]


def prose_blocks(markdown: str, skip_checklists: bool = True) -> Iterator[ProseBlock]:
    """Yield the writer's own blocks.

    The text is redacted first, while secrets' labels are there. Redact the blocks again: the parser decodes escapes.
    """
    safe = redact(_NEEDLESS_ESCAPE.sub("", markdown.replace("\r\n", "\n")))
    tokens = _PARSER.parse(without_hidden(safe))
    heading = lead = ""
    skipped_level = None
    excluded = 0
    for index, token in enumerate(tokens):
        if token.type in ("blockquote_open", "blockquote_close", "table_open", "table_close"):
            excluded += token.nesting
        elif excluded or not token.map:
            continue
        elif token.type == "heading_open":
            heading, lead = one_line(_inline_text(tokens[index + 1].children or [])), ""
            if skipped_level is None or token.tag <= skipped_level:
                is_checklist = skip_checklists and _CHECKLIST.search(heading)
                skipped_level = token.tag if is_checklist or _NOT_OWN_SECTION.search(heading) else None
        elif skipped_level is None and (text := _block_text(token, tokens[index + 1 : index + 2])):
            yield ProseBlock(text, token.map[0], heading, lead if token.level else "", token.type == "fence")
            if not token.level:
                lead = text.rpartition("\n")[2] if text.endswith(":") else ""


def is_generated(markdown: str) -> bool:
    """Return whether a line, outside quotations, says that an agent wrote the text."""
    return any(map(_GENERATED.match, _FOOTER_MARKUP.sub("", markdown).split("\n")))


def without_hidden(markdown: str) -> str:
    """Remove comments, folds, bots' sections and quoted e-mail. Every line keeps its number."""
    marks = list(_MARKUP.finditer(markdown))
    parts, position = [], 0
    for start, end in sorted([*_comment_spans(marks, len(markdown)), *_element_spans(marks, len(markdown))]):
        if end > position:
            parts += [markdown[position:start], "\n" * markdown.count("\n", max(start, position), end)]
            position = end
    return "".join(parts) + markdown[position:]


def _comment_spans(marks: Sequence[re.Match[str]], end: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each comment, and of what a bot wrote between two of them."""
    opened: list[tuple[int, str]] = []
    for match in (mark for mark in marks if mark["comment"]):
        yield match.span()
        label = " ".join(match[0][4:_LONGEST_LABEL].removesuffix("-->").lower().split())
        if opened and _BOT_END.match(label):
            yield opened[0][0], match.end()
            opened = []
        elif _BOT_START.match(label):
            opened.append((match.start(), label))
    yield from ((start, end) for start, label in opened if label.startswith(_BOT_TO_THE_END))


def _element_spans(marks: Sequence[re.Match[str]], end: int) -> Iterator[tuple[int, int]]:
    """Yield the outermost folds, quotations and the like, and the e-mail that a reply carries along."""
    tag, depth, opened = "", 0, 0
    for match in marks:
        name = (match["tag"] or "").lower()
        if depth and name == tag:
            depth += -1 if match["closes"] else 1
            if not depth:
                yield opened, match.end()
        elif not depth and match["answered"]:
            yield match.start(), end
        elif not depth and name and not match["closes"] and _is_element(name, match):
            tag, depth, opened = name, 1, match.start()
    if depth:
        yield opened, end


def _is_element(name: str, match: re.Match[str]) -> bool:
    """Return whether a tag is HTML, unlike the placeholder in "run migrate <table>"."""
    return name != "table" or match.string[match.start() - 1 : match.start()] != " "


def _block_text(token: Token, following: Sequence[Token]) -> str:
    if token.type == "fence":
        is_kept = len(token.content) <= _SHORT_CODE and not token.info.startswith(("suggestion", "diff"))
        code = token.content.strip()
        return without_pasted(f"```\n{code}\n```") if is_kept and "```" not in code else ""
    if token.type != "paragraph_open" or _TASK.match(following[0].content):
        return ""
    lines = without_pasted(_inline_text(following[0].children or [])).split("\n")
    kept = (line for line in map(one_line, lines) if not (_GENERATED.match(line) or _TRAILER.match(line)))
    return _unwrapped([line for line in kept if line])


def _inline_text(tokens: Sequence[Token]) -> str:
    parts = []
    struck = 0
    for token in tokens:
        if token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif struck:
            continue
        elif token.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif token.type == "code_inline":
            parts.append(f"`{token.content}`")
        elif token.type == "text" or (token.type == "html_inline" and not _is_tag(token.content)):
            parts.append(token.content)
        elif token.markup in ("__", "*"):
            # Likelier part of a name or a glob than emphasis.
            parts.append(token.markup)
    return "".join(parts)


def _is_tag(html: str) -> bool:
    """Return whether inline HTML is markup, unlike the placeholder in "branches are named <topic>"."""
    return bool(re.match(r"</|<(?:[abip]|br|code|em|img|kbd|picture|source|span|strong|su[bp])\b", html))


def _unwrapped(lines: Sequence[str]) -> str:
    """Join wrapped lines, or one that happens to start with "never" would read as a sentence."""
    parts = list(lines[:1])
    for before, line in pairwise(lines):
        runs_on = len(before) >= _WRAPPED and before[-1] not in ".!?" and not re.match(r"[A-Z][a-z']+ ", line)
        parts += [" " if runs_on else "\n", line]
    return "".join(parts)
