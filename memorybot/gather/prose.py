"""A writer's own prose in a piece of Markdown: no quotations, checklists, tables, HTML or bots' sections."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from memorybot.gather.hidden import without_hidden
from memorybot.redact import redact
from memorybot.redact.pasted import without_pasted
from memorybot.text import one_line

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
class Block:
    """A paragraph, list item or short piece of code. `line` counts from 0; `lead` introduces its list."""

    text: str
    line: int
    heading: str
    lead: str
    is_code: bool = False


def blocks(markdown: str, skip_checklists: bool = True) -> Iterator[Block]:
    """Redacted while secrets' labels are there. Redact them again: the parser decodes escapes."""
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
            heading, lead = one_line(_inline(tokens[index + 1].children or [])), ""
            if skipped_level is None or token.tag <= skipped_level:
                is_skipped = _NOT_OWN_SECTION.search(heading) or (
                    skip_checklists and _CHECKLIST.search(heading)
                )
                skipped_level = token.tag if is_skipped else None
        elif skipped_level is None and (text := _text(token, tokens[index + 1 : index + 2])):
            yield Block(text, token.map[0], heading, lead if token.level else "", token.type == "fence")
            if not token.level:
                lead = text.rpartition("\n")[2] if text.endswith(":") else ""


def own_words(markdown: str) -> list[str]:
    """The blocks of a comment, a description or a commit message."""
    if len(markdown) > _LONGEST_TEXT:
        markdown = markdown[:_LONGEST_TEXT].rpartition(" ")[0]
    return [block.text for block in blocks(markdown)]


def is_generated(markdown: str) -> bool:
    """Whether a line of it, outside quotations, says that an agent wrote it."""
    return any(map(_GENERATED.match, _FOOTER_MARKUP.sub("", markdown).split("\n")))


def _text(token: Token, following: Sequence[Token]) -> str:
    if token.type == "fence":
        is_kept = len(token.content) <= _SHORT_CODE and not token.info.startswith(("suggestion", "diff"))
        return (
            without_pasted(f"```\n{token.content.strip()}\n```")
            if is_kept and "```" not in token.content
            else ""
        )
    if token.type != "paragraph_open" or _TASK.match(following[0].content):
        return ""
    lines = without_pasted(_inline(following[0].children or [])).split("\n")
    kept = (line for line in map(one_line, lines) if not (_GENERATED.match(line) or _TRAILER.match(line)))
    return _unwrapped([line for line in kept if line])


def _inline(tokens: Sequence[Token]) -> str:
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
    """Unlike the placeholder in "branches are named <topic>"."""
    return bool(re.match(r"</|<(?:[abip]|br|code|em|img|kbd|picture|source|span|strong|su[bp])\b", html))


def _unwrapped(lines: Sequence[str]) -> str:
    """Else a line that happens to start with "never" would read as a sentence."""
    parts = list(lines[:1])
    for before, line in pairwise(lines):
        runs_on = len(before) >= _WRAPPED and before[-1] not in ".!?" and not re.match(r"[A-Z][a-z']+ ", line)
        parts += [" " if runs_on else "\n", line]
    return "".join(parts)
